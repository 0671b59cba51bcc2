//! `workloads`: the programs of `orleans-bench workloads`, on each actor library too.

mod actix;
mod kameo;
mod ractor;
mod xtra;

use anyhow::Result;
use benchmarks::workloads::{self, Contender, Settings};
use clap::ValueEnum;
use orleans_bench::silo::Setup;
use orleans_bench::{flag, load};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The silo to measure
    #[arg(long, default_value = "deployed")]
    silo: Setup,
    /// What to measure it against
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "tokio,actix,actix-single,ractor,kameo,xtra"
    )]
    peer: Vec<Peer>,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, ValueEnum)]
enum Peer {
    /// Hand-written actors
    Tokio,
    /// With an arbiter for each worker
    Actix,
    /// With one arbiter, so that no message crosses threads
    ActixSingle,
    Ractor,
    Kameo,
    Xtra,
}

impl Peer {
    fn contender(self, workers: usize) -> Contender {
        let runtime = move || load::runtime(workers);
        Contender::new(&flag::name(&self), move |workload| match self {
            Self::Tokio => workload.on_tokio(workers),
            Self::Actix => actix::start(workload, workers),
            Self::ActixSingle => actix::start(workload, 1),
            Self::Ractor => workload.on_library(ractor::Ractor, runtime()?),
            Self::Kameo => workload.on_library(kameo::Kameo, runtime()?),
            Self::Xtra => workload.on_library(xtra::Xtra, runtime()?),
        })
    }
}

pub fn run(args: &Args) -> Result<()> {
    let flags = &args.settings.flags;
    let peers = flag::distinct(&args.peer).into_iter();
    let peers = Vec::from_iter(peers.map(|peer| peer.contender(flags.workers)));
    workloads::compare(&args.settings, &[Contender::silo(flags, args.silo)], &peers)
}
