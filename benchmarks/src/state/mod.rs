//! `state`: the rate of durable writes, and the cost of a million reminders, on real databases.

mod baseline;
pub mod reminders;
mod writes;

use std::time::Duration;

use anyhow::Result;
use orleans_bench::report::{Output, Report};
use orleans_bench::silo::SiloFlags;
use orleans_bench::{flag, rounds};
use serde_json::json;

use crate::database::{Database, Kind};

/// The flags of `state`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The databases, each made afresh in the temporary directory
    #[arg(
        long,
        value_name = "KIND",
        value_delimiter = ',',
        default_value = "sqlite,postgres"
    )]
    store: Vec<Kind>,
    /// Run just this workload
    #[arg(long, value_name = "WORKLOAD")]
    only: Option<Workload>,
    /// The number of grains that write, each with one caller
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = flag::count(1..=100_000))]
    grains: usize,
    /// The size of each write
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = flag::count(8..=1 << 20))]
    bytes: usize,
    /// How long to measure each kind of write, and for how long reminders come due
    #[arg(long, default_value = "3", value_parser = flag::seconds(0.01))]
    seconds: Duration,
    /// The number of stored reminders that are not due
    #[arg(long, value_name = "N", default_value_t = 1_000_000, value_parser = flag::count(1..=1_000_000_000))]
    reminders: usize,
    /// The number of reminders that come due each second
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = flag::count(1..=1_000_000))]
    due_per_second: usize,
    #[command(flatten)]
    silo: SiloFlags,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Workload {
    Writes,
    Reminders,
}

/// Measures each database, and publishes the report.
pub fn run(args: &Args) -> Result<()> {
    let mut report = Report::new("State and reminders");
    let databases = Database::each_of(&args.store, &mut report)?;

    let mut series = Vec::new();
    if args.only != Some(Workload::Reminders) {
        series = writes::measure(&databases, args, &mut report)?;
    }
    if args.only != Some(Workload::Writes) {
        reminders::measure(&databases, args, &mut report)?;
    }
    let settings = json!({
        "grains": args.grains,
        "bytes": args.bytes,
        "reminders": args.reminders,
        "due_per_second": args.due_per_second,
        "silo": args.silo,
    });
    report.field("settings", settings)?;
    args.output.publish(&report)?;
    rounds::require_answers(&series)
}
