//! The command line: one subcommand for each benchmark.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use orleans_bench::report::{Output, Report};

use crate::{
    activate, calibrate, cluster, compare, counts, fanout, hog, interfaces, ping, posts, queues,
    state, transactions, workloads,
};

/// Benchmarks of Orleans for Rust.
#[derive(Debug, Parser)]
#[command(name = "orleans-bench", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Many callers each await an empty method, beside a hand-written tokio actor
    ConcurrentPing(ping::Args),
    /// Chains, trees, rings and the Savina programs, beside hand-written tokio actors
    Workloads(workloads::Args),
    /// Decide whether one revision, or one setting, is slower than another
    Compare(compare::Args),
    /// Measure how often compare flags a known slowdown, and how often identical builds
    Calibrate(calibrate::Args),
    /// Check allocations and work items for each call against limits, without timing anything
    Counts(counts::Args),
    /// Activations a second, memory and CPU of idle grains, and memory after collection
    Activate(activate::Args),
    /// Calls that spread through a tree of grains
    Fanout(fanout::Args),
    /// The latency of quiet grains beside one that blocks its thread
    Hog(hog::Args),
    /// The ring against locks and other queues, as producers outnumber cores
    Queues(queues::Args),
    /// Durable writes beside one commit for each write, and a million reminders
    State(state::Args),
    /// Transactions across grains, beside the same work in SQL or with Persistent
    Transactions(transactions::Args),
    /// Posts and topics, beside a queue in a table
    Posts(posts::Args),
    /// Silo processes under load and faults, with a check that no write is lost or doubled
    Cluster(cluster::Args),
    /// How long a silo with hundreds of interfaces takes to start and to drain
    Interfaces(interfaces::Args),
    /// Describe this machine as the reports do
    Machine(Output),
    /// Run slices of concurrent-ping on command, for compare
    #[command(hide = true)]
    Slices(ping::Settings),
    /// Take one measurement, for activate
    #[command(hide = true)]
    Probe(activate::probe::Args),
    /// Start a silo once, for state
    #[command(hide = true)]
    StateProbe(orleans_bench::silo::SiloFlags),
    /// Run a silo once, for posts
    #[command(hide = true)]
    PostsProbe(orleans_bench::silo::SiloFlags),
    /// Keep a core busy until standard input closes, for queues
    #[command(hide = true)]
    BusyProcess,
}

impl Command {
    fn run(self) -> Result<ExitCode> {
        match self {
            Self::ConcurrentPing(args) => ping::run(&args)?,
            Self::Workloads(args) => workloads::run(&args)?,
            Self::Compare(args) => return compare::run(&args),
            Self::Calibrate(args) => return calibrate::run(&args),
            Self::Cluster(args) => return cluster::run(&args),
            Self::Counts(args) => return counts::run(&args),
            Self::Activate(args) => activate::run(&args)?,
            Self::Fanout(args) => fanout::run(&args)?,
            Self::Hog(args) => hog::run(&args)?,
            Self::Interfaces(args) => interfaces::run(&args)?,
            Self::Queues(args) => queues::run(args)?,
            Self::BusyProcess => queues::spin_until_orphaned()?,
            Self::Slices(settings) => ping::serve_slices(&settings)?,
            Self::Probe(args) => activate::probe::run(&args)?,
            Self::State(args) => state::run(&args)?,
            Self::Transactions(args) => transactions::run(&args)?,
            Self::Posts(args) => posts::run(&args)?,
            Self::PostsProbe(flags) => posts::backlog::probe(&flags)?,
            Self::StateProbe(flags) => state::reminders::probe(&flags)?,
            Self::Machine(output) => output.publish(&Report::new("Machine"))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Runs the subcommand that the process's arguments name.
pub fn main() -> ExitCode {
    orleans_bench::exit_code(match std::env::var(cluster::silo::VARIABLE) {
        Ok(orders) => cluster::silo::serve(&orders),
        Err(_) => Cli::parse().command.run(),
    })
}
