//! The Before/After report.

use anyhow::Result;
use orleans_bench::load::Sample;
use orleans_bench::report::{Interval, IntervalPlot, LinePlot, Report, Table, figure};
use serde::Serialize;
use serde_json::json;

use super::gate::Verdict;
use super::meter::Meter;
use super::methods::{self, Change};
use super::subjects::Choice;
use super::trial::{ALPHA, Finding, Trial};

/// One side of one mode.
#[derive(Serialize)]
struct Figures {
    calls: u64,
    failures: u64,
    calls_per_s: f64,
    p95_us: f64,
    cpu_ns_per_call: f64,
    work_items_per_call: f64,
    lock_contentions_per_million_calls: f64,
    allocs_per_call: f64,
    instructions_per_call: Option<f64>,
}

impl Figures {
    fn of(total: &Sample, instructions: u64) -> Self {
        Self {
            calls: total.calls,
            failures: total.failures,
            calls_per_s: total.rate(),
            p95_us: total.latencies.micros(0.95),
            cpu_ns_per_call: total.cpu_ns_per_call(),
            work_items_per_call: total.silo_per_call(|silo| silo.completed_work_items),
            lock_contentions_per_million_calls: total.silo_per_call(|silo| silo.lock_contentions)
                * 1e6,
            allocs_per_call: total.per_call(total.allocations),
            instructions_per_call: (instructions > 0).then(|| total.per_call(instructions)),
        }
    }
}

#[derive(Serialize)]
struct Row {
    name: String,
    verdict: Verdict,
    ratio: Interval,
    typical_ratio: Interval,
    allocates_more: bool,
    process_starts: u32,
    seconds: f64,
    before: Figures,
    after: Figures,
    methods: Vec<Change>,
}

impl Row {
    fn of(finding: &Finding) -> Self {
        let [before, after] =
            [0, 1].map(|side| Figures::of(&finding.totals[side], finding.instructions[side]));
        Self {
            name: finding.name.clone(),
            verdict: finding.verdict(),
            ratio: finding.gate.ratio(),
            typical_ratio: finding.gate.typical_ratio(),
            allocates_more: finding.gate.allocates_more(),
            process_starts: finding.gate.starts(),
            seconds: finding.time.as_secs_f64(),
            before,
            after,
            methods: methods::most_changed(&finding.totals),
        }
    }

    fn table(&self, finding: &Finding, meter: Meter) -> Table {
        let mut table = Table::new([&self.name, "Before", "After", "Change"]);
        let sides = [&self.before, &self.after];
        let (name, [before, after], change) = match meter {
            Meter::Time => (
                "calls/s",
                sides.map(|it| figure::count(it.calls_per_s)),
                finding.change(),
            ),
            Meter::Instructions => {
                let show =
                    |it: &Figures| figure::decimal(it.instructions_per_call.unwrap_or(f64::NAN));
                (
                    "instructions/call",
                    sides.map(show),
                    finding.change_in_cost(),
                )
            }
        };
        table.row([name.to_owned(), before, after, change]);
        let mut line = |name: &str, value: fn(&Figures) -> f64, show: fn(f64) -> String| {
            let (before, after) = (value(&self.before), value(&self.after));
            // A percentage of next to nothing would only alarm.
            let ratio = if before < 0.005 {
                f64::NAN
            } else {
                after / before
            };
            table.row([
                name.to_owned(),
                show(before),
                show(after),
                figure::change(ratio),
            ]);
        };
        // Times under valgrind say nothing.
        if meter == Meter::Time {
            line("p95", |side| side.p95_us, figure::micros);
            line("CPU/call", |side| side.cpu_ns_per_call, figure::nanos);
        }
        line(
            "work items/call",
            |side| side.work_items_per_call,
            figure::decimal,
        );
        line(
            "lock contentions/M calls",
            |side| side.lock_contentions_per_million_calls,
            figure::count,
        );
        line("allocs/call", |side| side.allocs_per_call, figure::decimal);
        table
    }
}

/// All that the report says.
pub struct Summary<'a> {
    pub title: &'static str,
    pub labels: [String; 2],
    pub is_same_program: bool,
    pub choice: &'a Choice,
    pub trial: &'a Trial,
    pub findings: &'a [Finding],
    pub verdict: Verdict,
}

impl Summary<'_> {
    fn heading(&self) -> Report {
        let [before, after] = &self.labels;
        let mut report = Report::new(format!("{} compared: {}", self.title, self.verdict.words()));
        report.note(format!(
            "Before: {before}. After: {after}. Threshold: {}.",
            figure::percent(self.trial.threshold)
        ));
        if self.is_same_program {
            report.note("The two builds are the same, byte for byte.");
        }
        for (side, names) in [
            ("Before", &self.choice.only_before),
            ("After", &self.choice.only_after),
        ] {
            if !names.is_empty() {
                report.note(format!(
                    "Only on the {side} side, and so skipped: {}.",
                    names.join(", ")
                ));
            }
        }
        report
    }

    pub fn report(&self) -> Result<Report> {
        let Self {
            labels: [before, after],
            trial,
            findings,
            ..
        } = self;
        let mut report = self.heading();
        let rows: Vec<_> = findings.iter().map(Row::of).collect();
        let mut changes = IntervalPlot::new(
            "Change in rate, with its confidence interval",
            "after against before, %",
        )
        .mark("no change", 0.0)
        .mark("threshold", -100.0 * trial.threshold);
        for Row { name, ratio, .. } in &rows {
            let [estimate, low, high] =
                [ratio.estimate, ratio.low, ratio.high].map(|ratio| (ratio - 1.0) * 100.0);
            changes = changes.row(
                name,
                Interval {
                    estimate,
                    low,
                    high,
                },
            );
        }
        report.intervals(&changes)?;

        let mut latencies = LinePlot::latencies("Latency distribution");
        for (finding, row) in findings.iter().zip(&rows) {
            let Row {
                name,
                process_starts,
                seconds,
                ..
            } = row;
            report.table(row.table(finding, trial.meter));
            let cause = match finding.failure() {
                Some(failure) => format!(" Calls fail: {failure}"),
                None if row.allocates_more => " It allocates more.".to_owned(),
                None if row.verdict == Verdict::Regression && trial.meter == Meter::Time => {
                    format!(
                        " Leaving stalls aside, the rate changes by {}.",
                        finding.typical_change()
                    )
                }
                None => String::new(),
            };
            let verdict = row.verdict.words();
            report.note(format!("{name}: {verdict}, after {process_starts} starts of each side in {seconds:.0} s.{cause}"));
            if row.verdict == Verdict::Regression && !row.methods.is_empty() {
                report.table(methods::table(&row.methods));
            }
            for (side, total) in ["before", "after"].iter().zip(&finding.totals) {
                latencies = latencies.series(&format!("{name} {side}"), total.latencies.curve());
            }
        }
        if trial.meter == Meter::Time {
            report.lines(&latencies)?;
        }

        report.results(&rows)?;
        report.field("skipped", &self.choice.only_after)?;
        report.field("removed", &self.choice.only_before)?;
        report.field("same_program", self.is_same_program)?;
        report.field("verdict", self.verdict)?;
        let settings = json!({
            "before": before, "after": after, "threshold": trial.threshold,
            "confidence": 1.0 - ALPHA, "meter": trial.meter,
        });
        report.field("settings", settings)?;
        Ok(report)
    }
}
