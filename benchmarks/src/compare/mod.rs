//! `compare`: is one build, or one setting, slower than another?

pub mod builds;
mod callgrind;
mod cargo;
mod child;
pub mod gate;
pub mod meter;
pub mod methods;
mod revision;
pub mod subjects;
mod summary;
pub mod trial;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use orleans_bench::flag;
use orleans_bench::progress::Progress;
use orleans_bench::report::Output;

use self::builds::{Binaries, Builds};
use self::gate::{Side, Verdict};
use self::meter::Meter;
use self::summary::Summary;
use self::trial::{Finding, Trial};

/// The flags of `compare`.
#[derive(Debug, clap::Args)]
#[command(after_help = "Exit status: 0 no regression, 1 regression, 2 error, 3 can't tell.")]
pub struct Args {
    /// Build this git revision aside, and compare the working tree with it: on the workspace's
    /// scenarios, or on concurrent-ping in Orleans for Rust itself
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Compare the scenarios of these bench targets
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    bench: Vec<String>,
    /// The benchmark's flags for the Before side, such as '--queue mutex'
    #[arg(
        long,
        value_name = "FLAGS",
        allow_hyphen_values = true,
        default_value = "",
        hide_default_value = true
    )]
    base_args: String,
    /// The benchmark's flags for the After side
    #[arg(
        long,
        value_name = "FLAGS",
        allow_hyphen_values = true,
        default_value = "",
        hide_default_value = true
    )]
    args: String,
    /// The modes or scenarios to compare [default: every scenario, or the modes deployed, filtered,
    /// deployed-hot, hosted, hosted-direct, hot and client]
    #[arg(
        long,
        visible_alias = "scenario",
        value_delimiter = ',', value_parser = subjects::Name)]
    mode: Vec<String>,
    #[command(flatten)]
    criteria: Criteria,
    /// Sample each mode at least this long, for a narrower interval
    #[arg(long, value_name = "SECONDS", default_value = "0", value_parser = flag::seconds(0.0))]
    min_seconds: Duration,
    #[command(flatten)]
    output: Output,
}

/// What counts as a regression. `calibrate` takes these flags too.
#[derive(Clone, Copy, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Criteria {
    /// Count instructions under valgrind, on one worker, instead of measuring time
    #[arg(long)]
    pub instructions: bool,
    /// The slowdown that counts as a regression [default: 5, or 0.5 with --instructions]
    #[arg(long, value_name = "PERCENT", value_parser = flag::percent, hide_default_value = true)]
    #[arg(default_value = "5", default_value_if("instructions", "true", "0.5"))]
    pub threshold: f64,
    /// Give up on a mode after sampling it this long
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = flag::seconds(0.1))]
    pub max_seconds: Duration,
}

impl Criteria {
    pub fn meter(self) -> Meter {
        if self.instructions {
            Meter::Instructions
        } else {
            Meter::Time
        }
    }
}

/// Runs the comparison. The exit status is the worst verdict of any mode.
pub fn run(args: &Args) -> Result<ExitCode> {
    let Criteria {
        instructions,
        threshold,
        max_seconds,
    } = args.criteria;
    ensure!(
        args.min_seconds <= max_seconds,
        "--min-seconds is more than --max-seconds"
    );
    let split = |flags| shlex::split(flags).context("a quote is not closed");
    let flags = [
        split(&args.base_args).context("--base-args")?,
        split(&args.args).context("--args")?,
    ];
    if instructions {
        let sets_workers = flags.iter().flatten().any(|it| it.starts_with("--workers"));
        ensure!(
            !sets_workers,
            "--instructions always uses one worker, so leave out --workers"
        );
        callgrind::require()?;
    }

    let builds = Builds::make(args.base.as_deref(), &args.bench)?;
    let choice = subjects::choose(&builds, &flags, &args.mode)?;
    let trial = Trial {
        subjects: choice.subjects.clone(),
        meter: args.criteria.meter(),
        threshold,
        min_time: args.min_seconds,
        max_time: max_seconds,
    };
    let mut progress =
        Progress::new(max_seconds.as_secs_f64().ceil() as usize * trial.subjects.len());
    let findings = trial.run(|all, latest| {
        let spent: Duration = all.iter().map(|finding| finding.time).sum();
        progress.show(
            spent.as_secs() as usize,
            &format!("{} {}", latest.name, latest.change()),
        );
    })?;
    drop(progress);

    // The change that adds the first scenarios passes, but not one that renames them all.
    let of_nothing = if choice.only_before.is_empty() {
        Verdict::NoRegression
    } else {
        Verdict::CannotTell
    };
    let verdict = findings
        .iter()
        .map(Finding::verdict)
        .max()
        .unwrap_or(of_nothing);
    let summary = Summary {
        title: match builds.binaries {
            Binaries::ConcurrentPing(_) => "ConcurrentPing",
            Binaries::Suites(_) => "Scenarios",
        },
        labels: [Side::Before, Side::After]
            .map(|side| subjects::label(&builds, side, &flags[side as usize])),
        is_same_program: args.base.is_some() && choice.is_same_program()?,
        choice: &choice,
        trial: &trial,
        findings: &findings,
        verdict,
    };
    args.output.publish(&summary.report()?)?;
    Ok(ExitCode::from(verdict.exit_status()))
}
