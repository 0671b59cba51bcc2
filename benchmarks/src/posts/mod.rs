//! `posts`: posts and topics, beside a queue in a table.

pub(crate) mod backlog;
mod grains;
mod queue;

use std::time::Duration;

use anyhow::{Context, Result};
use orleans_bench::flag;
use orleans_bench::report::{Output, Report};
use orleans_bench::rounds;
use orleans_bench::silo::SiloFlags;
use serde_json::json;

use self::grains::Offices;
use self::queue::Queue;
use crate::database::{Database, Kind};
use crate::transactions::results::{Aims, Results, Sides};

const AIMS: Aims = (Some(1.5), Some(5.0));

/// A window of posts takes about as long as a usual round.
const ROUND: Duration = Duration::from_millis(500);

/// The flags of `posts`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The workloads [default: all]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    workload: Vec<Workload>,
    /// The databases, each made afresh in the temporary directory
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    #[arg(default_value = "sqlite,postgres")]
    store: Vec<Kind>,
    /// Measured time for each row
    #[arg(long, default_value = "2", value_parser = flag::seconds(0.01))]
    seconds: Duration,
    /// The number of callers
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = flag::count(1..=500))]
    concurrency: usize,
    /// How many posts a caller sends, one after another, before it waits for their effects
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = flag::count(1..=1000))]
    window: usize,
    /// The number of grains that post to each other
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = flag::count(2..=100_000))]
    grains: usize,
    /// The number of the topic's subscribers
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = flag::count(1..=1000))]
    subscribers: usize,
    /// The number of posts in a backlog
    #[arg(long, value_name = "N", default_value_t = 1_000_000, value_parser = flag::count(1..=100_000_000))]
    backlog: usize,
    #[command(flatten)]
    silo: SiloFlags,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
enum Workload {
    /// Posts from any grain to any other
    Posts,
    /// Events that every subscriber applies
    Topic,
    /// One post every 20 ms, for its latency
    Idle,
    /// A silo's start, memory and latency with very many waiting posts
    Backlog,
}

/// Measures each workload on each database, and publishes the report.
pub fn run(args: &Args) -> Result<()> {
    let workloads = match &args.workload[..] {
        [] => clap::ValueEnum::value_variants().to_vec(),
        named => flag::distinct(named),
    };
    let mut report = Report::new("Posts");
    let (mut results, mut backlogs) = (Results::in_rounds_of(ROUND), Vec::new());
    for database in Database::each_of(&args.store, &mut report)? {
        database.allow_connections(args.concurrency)?;
        for &workload in &workloads {
            let name = format!("{}-{}", database.name(), flag::name(&workload));
            let measured = match workload {
                Workload::Backlog => {
                    backlog::measure(&database, args).map(|it| backlogs.extend(it))
                }
                _ => measure(&name, workload, &database, args, &mut results),
            };
            measured.context(name)?;
        }
    }
    report.note(format!(
        "A call is {} posts, one post in `idle`, or one event with its {} deliveries, from sending \
         to effect. Every row stored each effect once. CPU is this process's, without PostgreSQL's.",
        args.window, args.subscribers
    ));
    results.describe(&mut report)?;
    backlog::describe(&backlogs, args, &mut report)?;
    let settings = json!({
        "concurrency": args.concurrency,
        "window": args.window,
        "grains": args.grains,
        "subscribers": args.subscribers,
        "silo": args.silo,
    });
    report.field("settings", settings)?;
    args.output.publish(&report)
}

fn measure(
    name: &str,
    workload: Workload,
    database: &Database,
    args: &Args,
    results: &mut Results,
) -> Result<()> {
    let (is_topic, cluster) = (workload == Workload::Topic, flag::name(&workload));
    let receivers = if is_topic {
        args.subscribers
    } else {
        args.grains
    } as u64;
    let offices = Offices::start(database, &cluster, receivers, is_topic, args)?;
    if workload == Workload::Idle {
        let loads = vec![(name.to_owned(), offices.trickle().without_failures())];
        results.add(rounds::interleave(loads, args.seconds)?);
        return offices.check();
    }
    let window = if is_topic { 1 } else { args.window as u64 };
    let queue = Queue::create(database, receivers, is_topic)?;
    let (baseline, tuning) = queue.best_pool(window, args)?;
    let sides = Sides {
        ours: offices.load(args.concurrency, window),
        baseline,
        large: None,
        pool: Some(tuning),
    };
    results.measure(name, AIMS, sides, args.seconds)?;
    offices.check().context("the grains")?;
    queue.check().context("the baseline")
}
