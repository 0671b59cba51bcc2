//! The report of a run.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use orleans_bench::latency::Latencies;
use orleans_bench::report::{LinePlot, Report, Table, figure};
use serde::Serialize;
use serde_json::json;

use super::args::Args;
use super::check::Verdict;
use super::clock::{Time, seconds_between};
use super::history::History;
use super::journal::Deed;
use super::soak::{self, Soak};
use super::transfers::Transfers;

const TIMELINE_STEPS: f64 = 200.0;
const SHORTEST_STEP_S: f64 = 0.25;
/// How many violations, and how many wordings of one kind of failure, are shown.
const EXAMPLES: usize = 10;

/// The failed calls of one kind and outcome.
#[derive(Default, Serialize)]
struct Failures<'a> {
    kind: &'a str,
    outcome: &'a str,
    count: usize,
    /// When the last of them was made.
    last_began_s: f64,
    /// The silos that had last answered for their counters, leaving out relayed calls.
    silos: BTreeSet<usize>,
    messages: Vec<&'a str>,
}

#[derive(Clone, Copy, Default, Serialize)]
struct Step {
    at_s: f64,
    calls_per_s: f64,
    failures_per_s: f64,
}

impl History {
    fn second(&self, time: Time) -> f64 {
        seconds_between(self.span.start, time)
    }

    fn count(&self, deed: Deed) -> usize {
        self.journal.iter().filter(|it| it.deed == deed).count()
    }

    fn failures(&self) -> Vec<Failures<'_>> {
        let (mut groups, mut homes) = (BTreeMap::<_, Failures>::new(), HashMap::new());
        let wording = |message: &str| message.replace(|it: char| it.is_ascii_hexdigit(), "");
        let mut wordings = BTreeSet::new();
        for call in &self.calls {
            let failure = match &call.answer {
                Ok(receipt) => {
                    homes.insert(call.key, receipt.instance.silo);
                    continue;
                }
                Err(failure) => failure,
            };
            let name = (&*failure.kind, &*failure.outcome);
            let group = groups.entry(name).or_default();
            (group.kind, group.outcome) = name;
            group.count += 1;
            group.last_began_s = group.last_began_s.max(self.second(call.began));
            (group.silos).extend(homes.get(&call.key).filter(|_| !call.is_relayed));
            if group.messages.len() < EXAMPLES && wordings.insert((name, wording(&failure.message)))
            {
                group.messages.push(&failure.message);
            }
        }
        groups.into_values().collect()
    }

    /// Calls count in the step in which they ended. The last, partial step is left out.
    fn timeline(&self) -> Vec<Step> {
        let seconds = self.second(self.span.end);
        let length = (seconds / TIMELINE_STEPS).max(SHORTEST_STEP_S);
        let step = |index| Step {
            at_s: (index as f64 + 0.5) * length,
            ..Step::default()
        };
        let mut steps = Vec::from_iter((0..(seconds / length) as usize).map(step));
        for call in &self.calls {
            match steps.get_mut((self.second(call.ended) / length) as usize) {
                Some(step) if call.answer.is_ok() => step.calls_per_s += 1.0 / length,
                Some(step) => step.failures_per_s += 1.0 / length,
                None => {}
            }
        }
        steps
    }
}

pub(super) fn report(
    args: &Args,
    store: &str,
    history: &History,
    soak: Option<&Soak>,
    transfers: Option<&Transfers>,
    verdict: &Verdict,
) -> Result<Report> {
    let mut report = Report::new(format!("Cluster: {}", args.scenario));
    let &Args {
        silos,
        workers,
        concurrency,
        rate,
        lease,
        without_fencing,
        leak,
        ..
    } = args;
    let pace = rate.map_or(String::new(), |rate| format!(", {rate} calls/s at most"));
    let fencing = if without_fencing { ", NO FENCING" } else { "" };
    report.note(format!(
        "{silos} silos on {store} with a lease of {lease} s{fencing}; {concurrency} callers{pace}."
    ));
    let settings = json!({
        "store": store, "silos": silos, "workers": workers, "concurrency": concurrency,
        "rate": rate, "lease_s": lease, "without_fencing": without_fencing, "leak_bytes": leak,
    });
    report.field("settings", settings)?;
    let latencies = totals(args, history, verdict, &mut report)?;
    if let Some(soak) = soak {
        soak::findings::report(history, soak, &mut report)?;
    }
    if let Some(transfers) = transfers {
        transfers.report(&mut report)?;
    }
    violations(verdict, &mut report)?;
    timeline(history, soak, &mut report)?;
    failures(history, &mut report)?;
    let plot = LinePlot::latencies("Latency of acknowledged calls");
    report.lines(&plot.series("calls", latencies.curve()))?;
    Ok(report)
}

fn totals(
    args: &Args,
    history: &History,
    verdict: &Verdict,
    report: &mut Report,
) -> Result<Latencies> {
    let (mut latencies, mut calls) = (Latencies::default(), 0);
    for call in history.calls.iter().filter(|call| call.answer.is_ok()) {
        latencies.record_ns(call.ended.saturating_sub(call.began) * 1000);
        calls += 1;
    }
    let (failures, seconds) = (
        history.calls.len() - calls,
        history.second(history.span.end),
    );
    let (rate, stored) = (calls as f64 / seconds, history.stored.values().sum::<u64>());
    let [p50, p99, max] = [0.5, 0.99, 1.0].map(|quantile| latencies.micros(quantile));
    let mut table = Table::new([
        "Acknowledged",
        "Failed",
        "Stored",
        "Calls/s",
        "p50",
        "p99",
        "Slowest",
    ]);
    let counts = [calls, failures, stored as usize].map(|count| count.to_string());
    let speeds = [p50, p99, max].map(figure::micros);
    table.row((counts.into_iter().chain([figure::count(rate)])).chain(speeds));
    report.table(table);

    let (activations, refused) = (
        history.count(Deed::Activated),
        history.count(Deed::WriteRefused),
    );
    let (evictions, shards) = (history.evictions, &history.shards);
    report.note(format!(
        "Activations: {activations}. Silos that were evicted and \
         rejoined: {evictions}. Shards of each silo at the end: {shards:?}."
    ));
    let refused = history.freeze.as_ref().map(|_| refused);
    if let Some(refused) = refused {
        report.note(format!("Late writes that the database refused: {refused}."));
    }
    if let Some(overload) = history.overload.map(figure::times) {
        report.note(format!("The overload was {overload} what was served."));
    }
    report.results(&[json!({
        "name": args.scenario.to_string(), "calls": calls, "failures": failures, "stored": stored,
        "seconds": seconds, "calls_per_s": rate, "p50_us": p50, "p99_us": p99, "max_us": max,
        "activations": activations, "refused_writes": refused, "evictions": evictions,
        "excused_overlaps": verdict.excused_overlaps, "shards": shards,
        "overload": history.overload,
    })])?;
    Ok(latencies)
}

fn violations(verdict: &Verdict, report: &mut Report) -> Result<()> {
    report.note(match (verdict.violations.len(), verdict.excused_overlaps) {
        (0, 0) => "Passed: no write lost, none applied twice, no overlap.".to_owned(),
        (0, some) => format!("Passed: no write lost or doubled. Overlaps in the freeze: {some}."),
        (count, _) => format!("FAILED. Violations: {count}."),
    });
    for violation in verdict.violations.iter().take(EXAMPLES) {
        report.note(format!("{:?}: {}", violation.kind, violation.detail));
    }
    report.field("violations", &verdict.violations)
}

fn timeline(history: &History, soak: Option<&Soak>, report: &mut Report) -> Result<()> {
    let steps = history.timeline();
    let line = |rate: fn(&Step) -> f64| steps.iter().map(move |step| (step.at_s, rate(step)));
    let mut calls = LinePlot::new("Timeline", "seconds", "calls a second")
        .series("acknowledged", line(|step| step.calls_per_s))
        .series("failed", line(|step| step.failures_per_s));
    let samples = history.memory.iter().filter(|it| it.0 > history.span.start);
    let point = |(at, bytes): (Time, u64)| (history.second(at), bytes as f64);
    let samples = Vec::from_iter(samples.map(|(at, sizes)| point((*at, sizes.values().sum()))));
    let mut memory = LinePlot::new("Memory of the silos", "seconds", "resident bytes")
        .series("all together", samples.iter().copied());
    for silo in soak.iter().flat_map(|soak| 0..soak.lasting) {
        memory = memory.series(&format!("silo {silo}"), history.memory_of(silo).map(point));
    }

    let mut table = Table::new(["Event", "At", "Every counter had answered after"]);
    let mut events = Vec::new();
    for event in &history.events {
        let at = history.second(event.at);
        let recovery = event.recovered.map(|end| seconds_between(event.at, end));
        let shown = |seconds: f64| figure::nanos(seconds * 1e9);
        let recovered = shown(recovery.unwrap_or(f64::NAN));
        table.row([event.what.clone(), format!("{at:.2} s"), recovered]);
        events.push(json!({ "what": event.what, "at_s": at, "recovery_s": recovery }));
        (calls, memory) = (calls.mark(&event.what, at), memory.mark(&event.what, at));
    }
    if !events.is_empty() {
        report.table(table);
    }
    report.lines(&calls)?;
    report.lines(&memory)?;
    let sample = |&(at, bytes): &(f64, f64)| json!({ "at_s": at, "rss_bytes": bytes as u64 });
    report.field("memory", Vec::from_iter(samples.iter().map(sample)))?;
    report.field("events", events)?;
    report.field("timeline", &steps)
}

fn failures(history: &History, report: &mut Report) -> Result<()> {
    let groups = history.failures();
    if !groups.is_empty() {
        let mut table = Table::new(["Failure", "Outcome", "Calls"]);
        for group in &groups {
            table.row([group.kind, group.outcome, &group.count.to_string()]);
        }
        report.table(table);
    }
    for group in &groups {
        for message in &group.messages {
            report.note(format!("{}, {}: {message}", group.kind, group.outcome));
        }
    }
    report.field("failures", groups)
}
