//! `transactions`: transactions across grains, beside the same work in SQL or with `Persistent`.

mod accounts;
mod bank;
mod counter;
mod disk;
mod map;
pub(crate) mod results;
pub(crate) mod silos;
pub(crate) mod sql;

use std::time::Duration;

use anyhow::{Context, Result};
use orleans_bench::flag;
use orleans_bench::report::{Output, Report};
use orleans_bench::rounds::ROUND;
use orleans_bench::silo::SiloFlags;
use serde_json::json;

use self::bank::Mix;
use self::disk::Disk;
use self::map::{Maps, Order};
use self::results::{Aims, Results, Sides};
use crate::database::{Database, Kind};

/// The flags of `transactions`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The workloads [default: all]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    workload: Vec<Workload>,
    /// The databases, each made afresh in the temporary directory
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    #[arg(default_value = "sqlite,postgres")]
    store: Vec<Kind>,
    /// What to add to each commit, on both sides. Every workload runs with each
    #[arg(long, value_name = "MS", value_delimiter = ',', default_value = "0,2")]
    #[arg(value_parser = flag::count(0..=100))]
    delay_ms: Vec<usize>,
    /// Measured time for each row
    #[arg(long, default_value = "2", value_parser = flag::seconds(0.01))]
    seconds: Duration,
    /// The number of callers
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = flag::count(1..=500))]
    concurrency: usize,
    /// The number of accounts
    #[arg(long, value_name = "N", default_value_t = 10_000, value_parser = flag::count(2..=1_000_000))]
    accounts: usize,
    /// The entries of a map. The large one has ten times as many
    #[arg(long, value_name = "N", default_value_t = 100_000, value_parser = flag::count(500..=1_000_000))]
    entries: usize,
    #[command(flatten)]
    silo: SiloFlags,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
enum Workload {
    /// Payments between any two accounts
    Transfers,
    /// Payments that all come from one account
    HotPayer,
    /// SmallBank's mix, over all accounts alike
    Smallbank,
    /// SmallBank's mix, with 90% of its choices among 1% of the accounts
    SmallbankSkewed,
    /// Increments of one counter
    HotCounter,
    /// Changes to one entry of a large map of numbers
    Map,
    /// The same, in a map of orders that take about 110 bytes each
    Orders,
}

/// The sides of one workload, set up on one database.
trait Contest {
    /// Fresh callers for each side, at the disk's present speed.
    fn sides(&self, args: &Args) -> Result<Sides>;

    /// Fails unless each side has stored exactly what its callers were told.
    fn check(&self) -> Result<()>;
}

impl Workload {
    fn aims(self, delay_ms: usize) -> Aims {
        match (self, delay_ms) {
            (Self::Transfers, 0 | 2) => (Some(1.5), Some(4.0)),
            (Self::HotPayer, 2) => (Some(3.0), Some(10.0)),
            (Self::HotCounter, 2) => (Some(20.0), Some(50.0)),
            (Self::Map | Self::Orders, 0 | 2) => (Some(100.0), None),
            _ => (None, None),
        }
    }

    fn set_up<'a>(self, database: &'a Database, args: &Args) -> Result<Box<dyn Contest + 'a>> {
        let cluster = flag::name(&self);
        let mix = match self {
            Self::Transfers => Mix::Transfers,
            Self::HotPayer => Mix::HotPayer,
            Self::Smallbank => Mix::SmallBank { is_skewed: false },
            Self::SmallbankSkewed => Mix::SmallBank { is_skewed: true },
            Self::HotCounter => {
                return Ok(Box::new(counter::Counters::new(database, &cluster, args)?));
            }
            Self::Map => return Ok(Box::new(Maps::<u64>::new(database, &cluster, args)?)),
            Self::Orders => return Ok(Box::new(Maps::<Order>::new(database, &cluster, args)?)),
        };
        Ok(Box::new(bank::Banks::new(mix, database, &cluster, args)?))
    }
}

/// Measures each workload on each database, and publishes the report.
pub fn run(args: &Args) -> Result<()> {
    let workloads = match &args.workload[..] {
        [] => clap::ValueEnum::value_variants().to_vec(),
        named => flag::distinct(named),
    };
    let mut report = Report::new("Transactions");
    let mut results = Results::in_rounds_of(ROUND);
    // Each is dropped before the next is measured, so that it does no chores meanwhile.
    for database in Database::each_of(&args.store, &mut report)? {
        database.allow_connections(args.concurrency)?;
        let disk = Disk::under(&database)?;
        for &workload in &workloads {
            let name = format!("{}-{}", database.name(), flag::name(&workload));
            let mut measure = || {
                let contest = workload.set_up(&database, args)?;
                for delay_ms in flag::distinct(&args.delay_ms) {
                    disk.delay_commits(delay_ms as u64)?;
                    let sides = contest.sides(args)?;
                    let name = match delay_ms {
                        0 => name.clone(),
                        _ => format!("{name}-{delay_ms}ms"),
                    };
                    results.measure(&name, workload.aims(delay_ms), sides, args.seconds)?;
                }
                disk.delay_commits(0)?;
                contest.check()
            };
            measure().with_context(|| name.clone())?;
        }
    }
    report.note(format!(
        "A call is one transaction, by one of {} callers. Every row stored what its callers were \
         told. CPU is this process's, without PostgreSQL's.",
        args.concurrency
    ));
    results.describe(&mut report)?;
    let settings = json!({
        "concurrency": args.concurrency,
        "accounts": args.accounts,
        "entries": args.entries,
        "silo": args.silo,
    });
    report.field("settings", settings)?;
    args.output.publish(&report)
}
