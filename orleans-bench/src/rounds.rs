//! Measures several systems side by side, in short rounds of random order.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::Serialize;

use crate::load::{Load, Sample, SiloCounts};
use crate::progress::Progress;
use crate::report::{Interval, IntervalPlot, LinePlot, Report, Table, figure};
use crate::statistics::Mean;

/// How long a round is, unless calls are slow.
pub const ROUND: Duration = Duration::from_millis(100);
const WARM_UP_ROUNDS: usize = 3;
const FEWEST_ROUNDS: usize = 3;

/// All the rounds of one system.
#[derive(Debug)]
pub struct Series {
    /// The name of its row.
    pub name: String,
    /// Its rounds added up.
    pub total: Sample,
    rates: Vec<f64>,
}

/// Warms up every load, and then runs each for `time` in all.
pub fn interleave(loads: Vec<(String, Load)>, time: Duration) -> Result<Vec<Series>> {
    interleave_in(ROUND, loads, time)
}

/// As [`interleave`], in rounds of about `round`. That must be several calls long, since callers
/// leave one by one as a round ends.
pub fn interleave_in(
    round: Duration,
    mut loads: Vec<(String, Load)>,
    time: Duration,
) -> Result<Vec<Series>> {
    let rounds = (time.div_duration_f64(round).round() as usize).max(FEWEST_ROUNDS);
    let length = time / rounds as u32;
    let mut series: Vec<_> = loads.iter().map(|(name, _)| Series::new(name)).collect();
    let mut order: Vec<usize> = (0..loads.len()).collect();
    let mut progress = Progress::new((WARM_UP_ROUNDS + rounds) * loads.len());
    for round in 0..WARM_UP_ROUNDS + rounds {
        let warming = round < WARM_UP_ROUNDS;
        fastrand::shuffle(&mut order);
        for &index in &order {
            let (name, load) = &mut loads[index];
            progress.step(&format!(
                "{} {name}",
                if warming { "warming up" } else { "measuring" }
            ));
            if warming {
                load.warm_up(length).with_context(|| name.clone())?;
            } else {
                series[index].add(&load.run_for(length).with_context(|| name.clone())?);
            }
        }
    }
    Ok(series)
}

/// A row of the JSON's `results`.
#[derive(Debug, Serialize)]
pub struct Row<'a> {
    name: &'a str,
    calls: u64,
    failures: u64,
    unsent: u64,
    seconds: f64,
    calls_per_s: f64,
    calls_per_s_error: f64,
    cpu_ns_per_call: f64,
    p50_us: f64,
    p95_us: f64,
    p99_us: f64,
    #[serde(flatten)]
    silo: SiloCounts,
    context_switches: u64,
    allocs_per_call: f64,
    bytes_per_call: f64,
    slowest_caller_share: f64,
}

impl Series {
    /// A series without rounds.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            total: Sample::default(),
            rates: Vec::new(),
        }
    }

    /// Adds a round.
    pub fn add(&mut self, sample: &Sample) {
        self.total.merge(sample);
        self.rates.push(sample.rate());
    }

    /// The rate, with a 95% interval from the spread of the rounds.
    pub fn rate(&self) -> Interval {
        let estimate = self.total.rate();
        let error = self.rates.iter().copied().collect::<Mean>().error();
        Interval {
            estimate,
            low: estimate - error,
            high: estimate + error,
        }
    }

    /// This rate over `other`'s, paired round by round, with a 95% interval.
    pub fn ratio_to(&self, other: &Self) -> Interval {
        let pairs = self.rates.iter().zip(&other.rates);
        let logs: Mean = pairs.map(|(ours, theirs)| (ours / theirs).ln()).collect();
        logs.exp_interval(logs.error())
    }

    /// The series as the JSON shows it.
    pub fn row(&self) -> Row<'_> {
        let (total, rate) = (&self.total, self.rate());
        Row {
            name: &self.name,
            calls: total.calls,
            failures: total.failures,
            unsent: total.unsent,
            seconds: total.elapsed.as_secs_f64(),
            calls_per_s: rate.estimate,
            calls_per_s_error: rate.high - rate.estimate,
            cpu_ns_per_call: total.cpu_ns_per_call(),
            p50_us: total.latencies.micros(0.50),
            p95_us: total.latencies.micros(0.95),
            p99_us: total.latencies.micros(0.99),
            silo: total.silo.unwrap_or_default(),
            context_switches: total.context_switches,
            allocs_per_call: total.per_call(total.allocations),
            bytes_per_call: total.per_call(total.allocated_bytes),
            slowest_caller_share: total.slowest_share(),
        }
    }
}

/// Adds the results, their tables and their plots to `report`.
pub fn describe(series: &[Series], report: &mut Report) -> Result<()> {
    let mut speed = Table::new([
        "",
        "calls/s",
        "error",
        "p50",
        "p95",
        "p99",
        "CPU/call",
        "cores busy",
        "slowest caller",
        "failures",
    ]);
    let mut counts = Table::new([
        "",
        "work items",
        "lock contentions",
        "context switches",
        "allocs/call",
        "bytes/call",
    ]);
    let mut rates = IntervalPlot::new("Rate, with its 95% interval", "calls/s").mark("", 0.0);
    let mut latencies = LinePlot::latencies("Latency distribution");
    for one in series {
        let row = one.row();
        speed.row([
            one.name.clone(),
            figure::count(row.calls_per_s),
            figure::margin(row.calls_per_s_error, row.calls_per_s),
            figure::micros(row.p50_us),
            figure::micros(row.p95_us),
            figure::micros(row.p99_us),
            figure::nanos(row.cpu_ns_per_call),
            figure::decimal(one.total.cpu.div_duration_f64(one.total.elapsed)),
            figure::percent(row.slowest_caller_share),
            row.failures.to_string(),
        ]);
        let silo = |count| figure::count(one.total.silo.map_or(f64::NAN, |_| count as f64));
        counts.row([
            one.name.clone(),
            silo(row.silo.completed_work_items),
            silo(row.silo.lock_contentions),
            figure::count(row.context_switches as f64),
            figure::decimal(row.allocs_per_call),
            figure::bytes(row.bytes_per_call.round()),
        ]);
        rates = rates.row(&one.name, one.rate());
        latencies = latencies.series(&one.name, one.total.latencies.curve());
    }
    report.table(speed);
    report.table(counts);
    for Series { name, total, .. } in series {
        if let Some(failure) = &total.first_failure {
            report.note(format!(
                "{name}: {} calls failed, such as: {failure}",
                total.failures
            ));
        }
        if total.unsent > 0 {
            let unsent = total.unsent;
            report.note(format!("{name} fell behind and never made {unsent} calls, so its true latencies are higher."));
        }
    }
    report.intervals(&rates)?;
    report.lines(&latencies)?;
    report.results(&series.iter().map(Series::row).collect::<Vec<_>>())
}

/// Adds the ratio of each of `pairs` of names to `report`, where both were measured.
pub fn describe_ratios(
    series: &[Series],
    pairs: &[(String, String)],
    report: &mut Report,
) -> Result<()> {
    #[derive(Serialize)]
    struct Ratio<'a> {
        name: &'a str,
        reference: &'a str,
        #[serde(flatten)]
        interval: Interval,
    }
    let find = |name: &str| series.iter().find(|one| one.name == name);
    let ratios = pairs.iter().filter_map(|(name, reference)| {
        Some(Ratio {
            name,
            reference,
            interval: find(name)?.ratio_to(find(reference)?),
        })
    });
    let ratios: Vec<_> = ratios.collect();
    let mut table = Table::new(["rate ratio", "estimate", "95% interval"]);
    for Ratio {
        name,
        reference,
        interval,
    } in &ratios
    {
        let bounds = format!(
            "{} to {}",
            figure::times(interval.low),
            figure::times(interval.high)
        );
        table.row([
            format!("{name} / {reference}"),
            figure::times(interval.estimate),
            bounds,
        ]);
    }
    if !ratios.is_empty() {
        report.table(table);
    }
    report.field("ratios", ratios)
}

/// Fails if a system answered no call at all, which is a fault and not a slow result.
pub fn require_answers(series: &[Series]) -> Result<()> {
    match series.iter().find(|one| one.total.calls == 0) {
        Some(silent) => bail!("{} completed no call", silent.name),
        None => Ok(()),
    }
}
