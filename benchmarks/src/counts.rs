//! `counts`: the gate for CI. It checks what a call costs in counts, which no noise can move.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::ping::{Mode, Settings};
use crate::report::{Output, Report, Table, figure};
use crate::silo::SiloFlags;

const COMMITTED_LIMITS: &str = include_str!("../limits.json");
const CALLS: u64 = 4000;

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

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Limit {
    mode: String,
    concurrency: u16,
    allocs_per_call: f64,
    work_items_per_call: f64,
}

#[derive(Serialize)]
struct Row {
    name: String,
    allocs_per_call: f64,
    work_items_per_call: f64,
    within_limits: bool,
    limits: Limit,
}

/// Makes a fixed number of calls in each mode that has limits, and publishes the report.
pub fn run(args: &Args) -> Result<ExitCode> {
    let limits = match &args.limits {
        Some(path) => &std::fs::read_to_string(path)
            .with_context(|| format!("cannot read {}", path.display()))?,
        None => COMMITTED_LIMITS,
    };
    let limits: Vec<Limit> = serde_json::from_str(limits).context("cannot parse the limits")?;
    ensure!(!limits.is_empty(), "there are no limits to check");
    let rows: Vec<Row> = limits.into_iter().map(measure).collect::<Result<_>>()?;

    let mut table = Table::new([
        "",
        "callers",
        "allocs/call",
        "limit",
        "work items/call",
        "limit",
        "",
    ]);
    for row in &rows {
        table.row([
            row.name.clone(),
            row.limits.concurrency.to_string(),
            figure::decimal(row.allocs_per_call),
            figure::count(row.limits.allocs_per_call),
            figure::decimal(row.work_items_per_call),
            figure::count(row.limits.work_items_per_call),
            if row.within_limits {
                "ok"
            } else {
                "PAST A LIMIT"
            }
            .to_owned(),
        ]);
    }
    let mut report = Report::new("Counts for each call");
    report.table(table);
    report.results(&rows)?;
    args.output.publish(&report)?;
    Ok(ExitCode::from(u8::from(
        rows.iter().any(|row| !row.within_limits),
    )))
}

fn measure(limits: Limit) -> Result<Row> {
    let name = limits.mode.clone();
    let mode = Mode::from_str(&name, false).map_err(|_| anyhow!("there is no mode {name:?}"))?;
    ensure!(
        limits.concurrency > 0,
        "{name}: the concurrency must be at least 1"
    );
    // On one worker, tasks run in the same order however fast the machine is.
    let mut load = mode.start(&Settings::plain(
        limits.concurrency.into(),
        SiloFlags::with_workers(1),
    ))?;
    let each = CALLS.div_ceil(limits.concurrency.into());
    load.run_calls(each)?;
    let sample = load.run_calls(each)?;
    if let Some(failure) = &sample.first_failure {
        bail!("{name}: calls fail: {failure}");
    }
    let allocs_per_call = sample.per_call(sample.allocations);
    let work_items_per_call = sample.per_call(sample.silo.unwrap_or_default().completed_work_items);
    let within_limits = allocs_per_call <= limits.allocs_per_call + SLACK
        && work_items_per_call <= limits.work_items_per_call + SLACK;
    Ok(Row {
        name,
        allocs_per_call,
        work_items_per_call,
        within_limits,
        limits,
    })
}
