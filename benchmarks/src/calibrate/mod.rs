//! `calibrate`: how often does `compare` flag a known slowdown, and how often identical builds?

mod experiment;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use orleans_bench::flag;
use orleans_bench::report::{IntervalPlot, Output, Report, Table, figure};
use orleans_bench::statistics::Mean;
use serde_json::{Value, json};

use self::experiment::{Experiment, Run};
use crate::compare::builds::{Binaries, Builds};
use crate::compare::gate::Verdict;
use crate::compare::{Criteria, subjects};
use crate::ping::Mode;

/// The flags of `calibrate`.
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Exit status: 0 if at least 9 in 10 slowed runs (all, with --instructions) and at most 1 in 20 identical ones were flagged, 1 if not, 2 error."
)]
pub struct Args {
    /// Test what the manual claims: 1.5% by time, 1% by instructions, and naming the slowed method
    #[arg(long, conflicts_with_all = ["slowdown", "work_ns", "instructions", "threshold", "max_seconds"])]
    claims: bool,
    /// Compare two builds, of the working tree and of this revision, which should be the same source
    #[arg(long, value_name = "REV")]
    base: Option<String>,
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
    #[arg(long, value_name = "N", value_parser = flag::number(0.0..=1e9), conflicts_with = "instructions")]
    work_ns: Option<f64>,
    #[command(flatten)]
    criteria: Criteria,
    #[command(flatten)]
    output: Output,
}

impl Args {
    fn experiments(&self) -> Vec<Experiment> {
        let &Self {
            mode,
            criteria,
            slowdown,
            slowed,
            identical,
            ..
        } = self;
        let asked = Experiment {
            mode,
            criteria,
            slowdown,
            slowed,
            identical,
        };
        if !self.claims {
            return vec![asked];
        }
        let max_seconds = Duration::from_secs(60);
        let sharp = Criteria {
            instructions: false,
            threshold: 0.005,
            max_seconds,
        };
        let counted = Criteria {
            instructions: true,
            ..sharp
        };
        vec![
            Experiment {
                criteria: sharp,
                slowdown: 0.015,
                ..asked
            },
            // Counts repeat, so a few runs say as much as many.
            Experiment {
                criteria: counted,
                slowdown: 0.01,
                identical: identical.min(3),
                ..asked
            },
            Experiment {
                mode: Mode::Relayed,
                identical: 0,
                ..asked
            },
        ]
    }
}

/// Runs the experiments and publishes the report.
pub fn run(args: &Args) -> Result<ExitCode> {
    let builds = Builds::make(args.base.as_deref(), &[])?;
    let is_ours = matches!(builds.binaries, Binaries::ConcurrentPing(_));
    ensure!(is_ours, "--base needs a checkout of Orleans for Rust");
    let mut report = Report::new("The regression gate");
    if args.base.is_some() {
        let choice = subjects::choose(&builds, &Default::default(), &[args.mode.to_string()])?;
        let (is_same, [before, after]) = (choice.is_same_program()?, &builds.labels);
        let bytes = if is_same {
            "are the same, byte for byte"
        } else {
            "differ"
        };
        report.note(format!("Before: {before}. After: {after}. They {bytes}."));
        report.field("same_program", is_same)?;
    }

    let (mut settings, mut results, mut all_met) = (Vec::new(), Vec::new(), true);
    for (index, experiment) in args.experiments().iter().enumerate() {
        let work = match args.work_ns {
            Some(work_ns) => work_ns,
            None if experiment.slowed == 0 => 0.0,
            None => experiment.search(&builds, args.search_seconds)?,
        };
        let runs = experiment.run(&builds, work)?;
        let is_met = is_met(experiment, &runs);
        all_met &= is_met;
        settings.push(describe(experiment, work, &runs, is_met, &mut report)?);
        for run in runs {
            let mut result = serde_json::to_value(run)?;
            result["experiment"] = index.into();
            results.push(result);
        }
    }
    report.results(&results)?;
    report.field("settings", &settings[0])?;
    report.field("experiments", settings)?;
    args.output.publish(&report)?;
    Ok(ExitCode::from(u8::from(!all_met)))
}

fn count(runs: &[Run], name: &str, verdict: Verdict) -> usize {
    runs.iter()
        .filter(|run| run.name == name && run.verdict == verdict)
        .count()
}

/// The slowed runs that listed some method first, and those that listed the right one.
fn named(runs: &[Run]) -> (usize, usize) {
    let slowed = || {
        runs.iter()
            .filter(|run| run.name == "slowed")
            .filter_map(|run| run.names_the_method)
    };
    (
        slowed().count(),
        slowed().filter(|&is_right| is_right).count(),
    )
}

fn is_met(experiment: &Experiment, runs: &[Run]) -> bool {
    let in_ten = if experiment.criteria.instructions {
        10
    } else {
        9
    };
    let (listed, right) = named(runs);
    count(runs, "slowed", Verdict::Regression) * 10 >= experiment.slowed * in_ten
        && count(runs, "identical", Verdict::Regression) * 20 <= experiment.identical
        && right * 10 >= listed * 9
}

/// Adds one experiment to `report`, and gives its settings for the JSON.
fn describe(
    experiment: &Experiment,
    work: f64,
    runs: &[Run],
    is_met: bool,
    report: &mut Report,
) -> Result<Value> {
    let Experiment { mode, criteria, .. } = experiment;
    let Criteria {
        instructions,
        threshold,
        max_seconds,
    } = *criteria;
    let meter = if instructions { "Instructions" } else { "Time" };
    report.note(format!(
        "{meter} in {mode}, slowed with {} {work}. Threshold: {}, within {max_seconds:?}.",
        experiment.work_flag(),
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
    if let (listed @ 1.., right) = named(runs) {
        report.note(format!(
            "The slowed method was listed first in {right} of {listed} runs."
        ));
    }
    report.note(if is_met {
        "That is within the floor."
    } else {
        "That MISSES the floor."
    });

    let plot = IntervalPlot::new("Each comparison's interval", "rate after / before")
        .mark("threshold", 1.0 - threshold);
    report.intervals(
        &runs
            .iter()
            .fold(plot, |plot, run| plot.row(run.name, run.ratio)),
    )?;
    Ok(json!({
        "mode": mode.to_string(), "meter": criteria.meter(), "threshold": threshold, "met": is_met,
        "work_ns": (!instructions).then_some(work), "work_steps": instructions.then_some(work),
    }))
}
