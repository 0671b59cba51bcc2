//! `counts`: the gate for CI. It checks what a call costs in counts, which no noise can move.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;
use orleans_bench::load::{Load, Sample};
use orleans_bench::report::{Output, Report, Table, figure};
use orleans_bench::silo::{Setup, SiloFlags};
use serde::{Deserialize, Serialize};

use crate::ping::{Mode, Settings};
use crate::workloads::Workload;

const COMMITTED_LIMITS: &str = include_str!("../limits.json");

/// The fewest calls in a round.
const CALLS: u64 = 4000;

/// How many rounds must be past a limit. A cost of each call shows in all of them, and the refilling
/// of a pool only in some.
const ROUNDS: usize = 5;

/// Room for what is paid now and then and not for each call: a heartbeat, a buffer that grows.
const SLACK: f64 = 0.05;

/// The flags of `counts`.
#[derive(Debug, clap::Args)]
#[command(after_help = "Exit status: 0 within the limits, 1 past one, 2 error.")]
pub struct Args {
    /// Check against this file instead of the committed benchmarks/limits.json
    #[arg(long, value_name = "FILE")]
    limits: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

/// An entry of the limits file.
#[derive(Debug, Serialize)]
#[serde(untagged)]
enum Limit {
    Mode(ModeLimit),
    Workload(WorkloadLimit),
}

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct ModeLimit {
    mode: String,
    concurrency: u16,
    allocs_per_call: f64,
    work_items_per_call: f64,
}

/// Each message of a workload counts as a call.
#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct WorkloadLimit {
    workload: Workload,
    silo: Setup,
    allocs_per_call: f64,
}

impl Limit {
    /// Picks the variant by hand, because serde's error for an untagged enum names no field.
    fn parse(entry: serde_json::Value) -> serde_json::Result<Self> {
        if entry.get("workload").is_some() {
            serde_json::from_value(entry).map(Self::Workload)
        } else {
            serde_json::from_value(entry).map(Self::Mode)
        }
    }

    fn name(&self) -> String {
        match self {
            Self::Mode(limit) => limit.mode.clone(),
            Self::Workload(limit) => format!("{}/{}", limit.workload, limit.silo),
        }
    }

    /// The most allocations and work items for each call.
    fn bounds(&self) -> (f64, f64) {
        match self {
            Self::Mode(limit) => (limit.allocs_per_call, limit.work_items_per_call),
            Self::Workload(limit) => (limit.allocs_per_call, f64::INFINITY),
        }
    }

    /// The load, and how many calls each of its callers makes in an iteration.
    fn start(&self) -> Result<(Load, u64)> {
        // On one worker, tasks run in the same order however fast the machine is.
        let flags = SiloFlags::with_workers(1);
        match self {
            Self::Mode(limit) => {
                let name = &limit.mode;
                let mode = Mode::from_str(name, false)
                    .map_err(|_| anyhow!("there is no mode {name:?}"))?;
                ensure!(limit.concurrency > 0, "the concurrency must be at least 1");
                let load = mode.start(&Settings::plain(limit.concurrency.into(), flags))?;
                Ok((load.without_failures(), 1))
            }
            Self::Workload(WorkloadLimit { workload, silo, .. }) => {
                Ok((workload.on_silo(&flags, *silo)?, workload.messages()))
            }
        }
    }

    /// Warms up, and gives the first round that is within the limits, or else the last.
    fn measure(&self) -> Result<Row<'_>> {
        let (mut load, calls_each) = self.start()?;
        let iterations = CALLS.div_ceil(load.callers() as u64 * calls_each);
        load.run_calls(iterations)?;
        let mut round = || anyhow::Ok(self.judge(&load.run_calls(iterations)?, calls_each));
        for _ in 1..ROUNDS {
            let row = round()?;
            if row.within_limits {
                return Ok(row);
            }
        }
        round()
    }

    fn judge(&self, sample: &Sample, calls_each: u64) -> Row<'_> {
        let per_call = |total| sample.per_call(total) / calls_each as f64;
        let allocs_per_call = per_call(sample.allocations);
        let work_items_per_call = per_call(sample.silo.unwrap_or_default().completed_work_items);
        let (most_allocs, most_work_items) = self.bounds();
        Row {
            name: self.name(),
            callers: sample.calls_by_caller.len(),
            allocs_per_call,
            work_items_per_call,
            within_limits: allocs_per_call <= most_allocs + SLACK
                && work_items_per_call <= most_work_items + SLACK,
            limits: self,
        }
    }
}

#[derive(Serialize)]
struct Row<'a> {
    name: String,
    #[serde(skip)]
    callers: usize,
    allocs_per_call: f64,
    work_items_per_call: f64,
    within_limits: bool,
    limits: &'a Limit,
}

/// Makes a fixed number of calls in each mode and workload that has limits, and publishes the report.
pub fn run(args: &Args) -> Result<ExitCode> {
    let limits = match &args.limits {
        Some(path) => &std::fs::read_to_string(path)
            .with_context(|| format!("cannot read {}", path.display()))?,
        None => COMMITTED_LIMITS,
    };
    let limits = parse(limits).context("cannot parse the limits")?;
    ensure!(!limits.is_empty(), "there are no limits to check");
    let rows = limits
        .iter()
        .map(|limit| limit.measure().context(limit.name()));
    let rows: Vec<_> = rows.collect::<Result<_>>()?;

    let mut report = Report::new("Counts for each call");
    report.table(table(&rows));
    report.results(&rows)?;
    args.output.publish(&report)?;
    Ok(ExitCode::from(u8::from(
        rows.iter().any(|row| !row.within_limits),
    )))
}

fn parse(limits: &str) -> Result<Vec<Limit>> {
    let entries: Vec<serde_json::Value> = serde_json::from_str(limits)?;
    let parse = |(entry, number)| Limit::parse(entry).with_context(|| format!("entry {number}"));
    entries.into_iter().zip(1..).map(parse).collect()
}

fn table(rows: &[Row<'_>]) -> Table {
    let mut table = Table::new([
        "",
        "callers",
        "allocs/call",
        "limit",
        "work items/call",
        "limit",
        "",
    ]);
    for row in rows {
        let (most_allocs, most_work_items) = row.limits.bounds();
        table.row([
            row.name.clone(),
            row.callers.to_string(),
            figure::decimal(row.allocs_per_call),
            figure::decimal(most_allocs),
            figure::decimal(row.work_items_per_call),
            figure::decimal(most_work_items),
            if row.within_limits {
                "ok"
            } else {
                "PAST A LIMIT"
            }
            .to_owned(),
        ]);
    }
    table
}
