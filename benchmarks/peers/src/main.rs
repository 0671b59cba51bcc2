//! `cargo run --release --manifest-path benchmarks/peers/Cargo.toml`

mod actix;
mod arbiters;
mod kameo;
mod ractor;
mod tarpc;
mod tonic;
mod workloads;
mod xtra;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use benchmarks::ping::{Mode, Settings};
use clap::{Parser, Subcommand, ValueEnum};
use orleans_bench::allocations::CountingAllocator;
use orleans_bench::load::{self, Caller, Load};
use orleans_bench::report::{Output, Report};
use orleans_bench::{flag, rounds};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

/// Measures Orleans for Rust and its peers in one interleaved run, and prints our ratio to each.
#[derive(Debug, Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// The groups to measure [default: all, or tcp alone if there is a payload]
    #[arg(long, value_delimiter = ',')]
    group: Vec<Group>,
    /// How long to measure each row
    #[arg(long, default_value = "2", value_parser = flag::seconds(0.01))]
    seconds: Duration,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    output: Output,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Chains, trees, rings and the Savina programs, on a silo and on each actor library
    Workloads(workloads::Args),
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Group {
    /// In process, each caller with its own actor
    Own,
    /// In process, all callers with one actor
    Hot,
    /// Over loopback TCP
    Tcp,
}

/// Starts a library's callers, dealt over the given number of actors.
type Actors = fn(&Settings, usize) -> Result<Load>;

const ACTOR_LIBRARIES: [(&str, Actors); 4] = [
    ("actix", actix::load),
    ("ractor", ractor::load),
    ("kameo", kameo::load),
    ("xtra", xtra::load),
];

type Rows = Vec<(String, Load)>;

impl Group {
    /// Our rows, and theirs.
    fn start(self, settings: &Settings) -> Result<(Rows, Rows)> {
        let row =
            |name: String, load: Result<Load>| anyhow::Ok((name.clone(), load.context(name)?));
        let mode = |mode: Mode| row(mode.to_string(), mode.start(settings));
        let in_process = |tokio, suffix, actors| {
            let libraries = ACTOR_LIBRARIES
                .iter()
                .map(|(name, load)| row(format!("{name}{suffix}"), load(settings, actors)));
            [mode(tokio)]
                .into_iter()
                .chain(libraries)
                .collect::<Result<Rows>>()
        };
        Ok(match self {
            Self::Own => (
                vec![
                    mode(Mode::Deployed)?,
                    mode(Mode::Filtered)?,
                    mode(Mode::Hosted)?,
                    mode(Mode::HostedDirect)?,
                ],
                in_process(Mode::TokioActor, "", settings.concurrency)?,
            ),
            Self::Hot => (
                vec![mode(Mode::DeployedHot)?, mode(Mode::Hot)?],
                in_process(Mode::TokioHot, "-hot", 1)?,
            ),
            Self::Tcp => {
                let tarpc = row("tarpc".to_owned(), tarpc::load(settings))?;
                let tonic = row("tonic".to_owned(), tonic::load(settings))?;
                (
                    vec![
                        mode(Mode::DeployedClient)?,
                        mode(Mode::Client)?,
                        mode(Mode::SiloToSilo)?,
                        mode(Mode::TwoSilos)?,
                    ],
                    vec![tarpc, tonic, mode(Mode::TcpEcho)?],
                )
            }
        })
    }
}

/// The load of a library whose actors run on any tokio runtime. `spawn` starts one and gives its address.
fn on_tokio<C: Caller + Clone>(
    settings: &Settings,
    actors: usize,
    spawn: impl AsyncFn() -> Result<C>,
) -> Result<Load> {
    let runtime = load::runtime(settings.silo.workers)?;
    let addresses =
        runtime.block_on(futures::future::try_join_all((0..actors).map(|_| spawn())))?;
    let callers = addresses.iter().cycle().take(settings.concurrency).cloned();
    Ok(Load::new(runtime, callers.collect(), settings.pace()))
}

fn main() -> ExitCode {
    let args = Args::parse();
    let outcome = match &args.command {
        Some(Command::Workloads(args)) => workloads::run(args),
        None => run(&args),
    };
    orleans_bench::exit_code(outcome.map(|()| ExitCode::SUCCESS))
}

fn run(args: &Args) -> Result<()> {
    let settings = &args.settings;
    ensure!(
        settings.work_ns == 0.0,
        "--work-ns: the peers do no busy work"
    );
    let possible = |group: &Group| *group == Group::Tcp || settings.payload_bytes == 0;
    ensure!(
        args.group.iter().all(possible),
        "--payload-bytes applies to --group tcp alone"
    );
    let wanted =
        |group: &Group| possible(group) && (args.group.is_empty() || args.group.contains(group));

    let (mut loads, mut pairs) = (Vec::new(), Vec::new());
    for group in Group::value_variants().iter().copied().filter(wanted) {
        let (ours, theirs) = group.start(settings)?;
        for (our, _) in &ours {
            pairs.extend(theirs.iter().map(|(their, _)| (our.clone(), their.clone())));
        }
        loads.extend(ours.into_iter().chain(theirs));
    }
    let series = rounds::interleave(loads, args.seconds)?;

    let mut report = Report::new("Orleans for Rust and its peers");
    report.note(settings.describe());
    report.field("settings", settings)?;
    rounds::describe(&series, &mut report)?;
    if settings.rate.is_none() {
        rounds::describe_ratios(&series, &pairs, &mut report)?;
    }
    args.output.publish(&report)?;
    rounds::require_answers(&series)
}
