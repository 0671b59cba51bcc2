//! `workloads`: whole programs on silos, each beside the same program as hand-written tokio actors.

pub mod actor;
mod latch;
mod programs;
mod results;
mod tokio_tasks;
mod workload;

use std::time::Duration;

use anyhow::{Context, Result};
use clap::ValueEnum;
use orleans_bench::load::Load;
use orleans_bench::report::{Output, Report};
use orleans_bench::silo::{Setup, SiloFlags};
use orleans_bench::{flag, rounds};

use results::Results;
pub use workload::{Suite, Workload};

/// The flags of `workloads`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The silos to measure beside tokio
    #[arg(long, value_delimiter = ',', default_value = "bare,deployed,filtered")]
    silo: Vec<Setup>,
    /// Run nothing but this contender, as for a profiler
    #[arg(long, value_name = "CONTENDER", conflicts_with = "silo")]
    alone: Option<Alone>,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Alone {
    Bare,
    Deployed,
    Filtered,
    Tokio,
}

/// The flags that `workloads` shares with the peers' command of that name.
#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Settings {
    /// The workloads to run [default: all]
    #[arg(long, value_delimiter = ',')]
    workload: Vec<Workload>,
    /// Run the workloads of this suite
    #[arg(long, conflicts_with = "workload")]
    suite: Option<Suite>,
    /// How long to measure each contender in each workload
    #[arg(long, default_value = "1", value_parser = flag::seconds(0.01))]
    seconds: Duration,
    /// The silo's flags. Every contender has its number of workers.
    #[command(flatten)]
    pub flags: SiloFlags,
    #[command(flatten)]
    output: Output,
}

impl Settings {
    /// The chosen workloads, in order.
    fn workloads(&self) -> Vec<Workload> {
        if !self.workload.is_empty() {
            return flag::distinct(&self.workload);
        }
        let all = Workload::value_variants().iter().copied();
        all.filter(|workload| self.suite.is_none_or(|suite| suite == workload.suite()))
            .collect()
    }
}

/// Something that can run every workload.
pub struct Contender {
    name: String,
    start: Box<dyn Fn(Workload) -> Result<Load>>,
}

impl Contender {
    /// A contender whose workloads `start` starts.
    pub fn new(name: &str, start: impl Fn(Workload) -> Result<Load> + 'static) -> Self {
        Self {
            name: name.to_owned(),
            start: Box::new(start),
        }
    }

    /// A silo, named after its `setup`.
    pub fn silo(flags: &SiloFlags, setup: Setup) -> Self {
        let flags = flags.clone();
        Self::new(&setup.to_string(), move |workload| {
            workload.on_silo(&flags, setup)
        })
    }

    /// Hand-written tokio actors.
    pub fn tokio(workers: usize) -> Self {
        Self::new("tokio", move |workload| workload.on_tokio(workers))
    }
}

/// Measures the workloads and publishes the report.
pub fn run(args: &Args) -> Result<()> {
    let settings = &args.settings;
    let silo = |setup| Contender::silo(&settings.flags, setup);
    let tokio = Contender::tokio(settings.flags.workers);
    let Some(alone) = args.alone else {
        let silos = Vec::from_iter(flag::distinct(&args.silo).into_iter().map(silo));
        return compare(settings, &silos, &[tokio]);
    };
    let contender = match alone {
        Alone::Bare => silo(Setup::Bare),
        Alone::Deployed => silo(Setup::Deployed),
        Alone::Filtered => silo(Setup::Filtered),
        Alone::Tokio => tokio,
    };
    compare(settings, &[contender], &[])
}

/// Measures all the contenders, and publishes the ratio of each of `ours` to each of `references`.
pub fn compare(settings: &Settings, ours: &[Contender], references: &[Contender]) -> Result<()> {
    let results = measure(settings, &Vec::from_iter(ours.iter().chain(references)))?;
    let mut pairs = Vec::new();
    for our in ours {
        pairs.extend(references.iter().map(|their| (&*our.name, &*their.name)));
    }

    let flags = &settings.flags;
    let mut report = Report::new("Workloads");
    report.note(format!("{} workers, {} queue.", flags.workers, flags.queue));
    report.field("settings", flags)?;
    results.describe(&mut report)?;
    results.describe_ratios(&pairs, &mut report)?;
    settings.output.publish(&report)
}

/// Measures one workload after another, with the contenders taking turns in each.
fn measure(settings: &Settings, contenders: &[&Contender]) -> Result<Results> {
    let mut results = Results::new(contenders.iter().map(|contender| &*contender.name));
    for workload in settings.workloads() {
        let start = |contender: &&Contender| {
            let name = format!("{workload}/{}", contender.name);
            let load = (contender.start)(workload).context(name.clone())?;
            Ok((name, load))
        };
        let loads = contenders.iter().map(start).collect::<Result<_>>()?;
        results.add(workload, rounds::interleave(loads, settings.seconds)?);
    }
    Ok(results)
}
