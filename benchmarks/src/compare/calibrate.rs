//! `calibrate`: how often does `compare` flag a known slowdown, and how often identical builds?

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::gate::{Side, Verdict};
use super::trial::{Finding, Trial};
use super::{Limits, this_build};
use crate::flag;
use crate::ping::Mode;
use crate::progress::Progress;
use crate::report::{Interval, IntervalPlot, Output, Report, Table, figure};
use crate::statistics::Mean;

/// The shares of the search's time that its steps get. Later steps correct less, so need more.
const SEARCH_STEPS: [f64; 4] = [0.05, 0.15, 0.3, 0.5];

/// The flags of `calibrate`.
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Exit status: 0 if at least 9 in 10 slowed runs and at most 1 in 20 identical ones were flagged, 1 if not, 2 error."
)]
pub struct Args {
    /// The mode to compare
    #[arg(long, default_value = "hosted")]
    mode: Mode,
    /// Comparisons with a slowed build
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = flag::count(0..=10_000))]
    slowed: usize,
    /// Comparisons of identical builds
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = flag::count(0..=10_000))]
    identical: usize,
    /// The slowdown to search for
    #[arg(long, value_name = "PERCENT", default_value = "10", value_parser = flag::percent)]
    slowdown: f64,
    /// How long to search for the busy work that gives it
    #[arg(long, value_name = "SECONDS", default_value = "45", value_parser = flag::seconds(0.1))]
    search_seconds: Duration,
    /// Skip the search, and slow the build with this much busy work
    #[arg(long, value_name = "N", value_parser = flag::number(0.0..=1e9))]
    work_ns: Option<f64>,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Run {
    name: &'static str,
    verdict: Verdict,
    ratio: Interval,
    seconds: f64,
}

/// Finds the busy work that gives the slowdown, and runs the comparisons in random order.
pub fn run(args: &Args) -> Result<ExitCode> {
    let work_ns = match args.work_ns {
        Some(work_ns) => work_ns,
        None if args.slowed == 0 => 0.0,
        None => search(args)?,
    };
    let mut plan = [
        vec![("slowed", work_ns); args.slowed],
        vec![("identical", 0.0); args.identical],
    ]
    .concat();
    fastrand::shuffle(&mut plan);

    let mut progress = Progress::new(plan.len());
    let mut runs = Vec::new();
    for (name, work_ns) in plan {
        let finding = compare(args, work_ns, Duration::ZERO, args.limits.max_seconds)?;
        let (verdict, seconds) = (finding.verdict(), finding.time.as_secs_f64());
        progress.step(&format!(
            "{name}: {} in {seconds:.0} s, {}",
            verdict.words(),
            finding.change()
        ));
        runs.push(Run {
            name,
            verdict,
            ratio: finding.gate.ratio(),
            seconds,
        });
    }
    drop(progress);
    runs.sort_by_key(|run| run.name);

    let met = count(&runs, "slowed", Verdict::Regression) * 10 >= args.slowed * 9
        && count(&runs, "identical", Verdict::Regression) * 20 <= args.identical;
    args.output.publish(&report(args, work_ns, &runs)?)?;
    Ok(ExitCode::from(u8::from(!met)))
}

fn compare(args: &Args, work_ns: f64, min_time: Duration, max_time: Duration) -> Result<Finding> {
    let programs = [
        this_build("")?,
        this_build(&format!("--work-ns {work_ns}"))?,
    ];
    let trial = Trial {
        programs,
        modes: vec![args.mode],
        threshold: args.limits.threshold,
        min_time,
        max_time,
    };
    Ok(trial.run(|_, _| {})?.remove(0))
}

/// The time of a call grows about linearly with the work, so each step scales the work by how far
/// the last one fell short or overshot.
fn search(args: &Args) -> Result<f64> {
    let added_time = |rate_ratio: f64| 1.0 / rate_ratio - 1.0;
    let wanted = added_time(1.0 - args.slowdown);
    let mut progress = Progress::new(SEARCH_STEPS.len());
    let mut work_ns = 0.0;
    for share in SEARCH_STEPS {
        let time = args.search_seconds.mul_f64(share);
        let finding = compare(args, work_ns, time, time)?;
        progress.step(&format!(
            "--work-ns {work_ns:.1} changes the rate by {}",
            finding.change()
        ));
        work_ns = if work_ns == 0.0 {
            finding.totals[Side::Before as usize].cpu_ns_per_call() * wanted
        } else {
            let seen = added_time(finding.gate.ratio().estimate);
            work_ns * wanted / seen.clamp(wanted / 2.0, wanted * 4.0)
        };
    }
    Ok((work_ns * 10.0).round() / 10.0)
}

fn count(runs: &[Run], name: &str, verdict: Verdict) -> usize {
    runs.iter()
        .filter(|run| run.name == name && run.verdict == verdict)
        .count()
}

fn report(args: &Args, work_ns: f64, runs: &[Run]) -> Result<Report> {
    let threshold = args.limits.threshold;
    let mut report = Report::new(format!("The regression gate on {}", args.mode));
    report.note(format!(
        "Slowed with --work-ns {work_ns}. Threshold: {}.",
        figure::percent(threshold)
    ));
    let mut table = Table::new([
        "",
        "runs",
        "flagged",
        "passed",
        "can't tell",
        "mean change",
        "mean time",
        "longest",
    ]);
    for name in ["slowed", "identical"] {
        let named = || runs.iter().filter(|run| run.name == name);
        let change: Mean = named().map(|run| run.ratio.estimate.ln()).collect();
        let time: Mean = named().map(|run| run.seconds).collect();
        table.row([
            name.to_owned(),
            named().count().to_string(),
            count(runs, name, Verdict::Regression).to_string(),
            count(runs, name, Verdict::NoRegression).to_string(),
            count(runs, name, Verdict::CannotTell).to_string(),
            figure::change(change.value().exp()),
            figure::nanos(time.value() * 1e9),
            figure::nanos(named().map(|run| run.seconds).fold(f64::NAN, f64::max) * 1e9),
        ]);
    }
    report.table(table);
    let plot = IntervalPlot::new("Each comparison's interval", "rate after / before")
        .mark("threshold", 1.0 - threshold);
    report.intervals(
        &runs
            .iter()
            .fold(plot, |plot, run| plot.row(run.name, run.ratio)),
    )?;
    report.results(runs)?;
    report.field(
        "settings",
        json!({ "mode": args.mode.to_string(), "work_ns": work_ns, "threshold": threshold }),
    )?;
    Ok(report)
}
