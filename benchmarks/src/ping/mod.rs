//! `concurrent-ping`: many callers, each awaiting an empty method again and again.

mod clustered;
mod grains;
mod mode;
mod relayed;
mod tcp_echo;
pub(crate) mod tokio_actor;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use clap::ValueEnum;
use concurrent_ping::Work;
use orleans_bench::load::Pace;
use orleans_bench::network::TlsFlags;
use orleans_bench::report::{Output, Report, figure};
use orleans_bench::silo::SiloFlags;
use orleans_bench::{flag, rounds, slices};
use serde::Serialize;

pub use mode::Mode;

/// Half the default limit on a message, which leaves ample room for the rest of it.
const LARGEST_PAYLOAD: u64 = 8 << 20;

/// Each mode and the row that it is read against.
const RATIOS: [(Mode, Mode); 11] = [
    (Mode::Deployed, Mode::TokioActor),
    (Mode::Filtered, Mode::TokioActor),
    (Mode::DeployedHot, Mode::TokioHot),
    (Mode::Hosted, Mode::TokioActor),
    (Mode::HostedDirect, Mode::TokioActor),
    (Mode::Hot, Mode::TokioHot),
    (Mode::FreshReference, Mode::Hosted),
    (Mode::Client, Mode::TcpEcho),
    (Mode::DeployedClient, Mode::Client),
    (Mode::SiloToSilo, Mode::Client),
    (Mode::TwoSilos, Mode::Client),
];

/// The flags of `concurrent-ping`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The rows to measure
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "deployed,filtered,deployed-hot,hosted,hosted-direct,hot,client,silo-to-silo,two-silos,fresh-reference,tokio-actor,tokio-hot"
    )]
    mode: Vec<Mode>,
    /// Measure only a client of the silos at these addresses, which must host the ping grain
    #[arg(
        long,
        value_name = "ADDR",
        value_delimiter = ',',
        conflicts_with_all = ["mode", "work_ns", "queue", "lanes"]
    )]
    connect: Vec<String>,
    /// How long to measure each mode
    #[arg(long, default_value = "3", value_parser = flag::seconds(0.01))]
    seconds: Duration,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    output: Output,
}

/// Everything that shapes a mode's load. `compare` takes these flags for each side.
#[derive(Clone, Debug, Serialize, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Settings {
    /// The number of callers
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = flag::count(1..=1_000_000))]
    pub concurrency: usize,
    /// Send this many bytes with each call, and get them back
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = flag::count(0..=LARGEST_PAYLOAD))]
    pub payload_bytes: usize,
    /// Busy work in the grain for each call, in nanoseconds
    #[arg(long, value_name = "N", default_value_t = 0.0, value_parser = flag::number(0.0..=1e9))]
    pub work_ns: f64,
    /// The same in steps, which `calibrate` needs where instructions are counted.
    #[arg(long, hide = true, conflicts_with = "work_ns")]
    #[serde(skip)]
    pub work_steps: Option<u64>,
    /// Open loop: make this many calls a second in all, and time each from when it was due
    #[arg(long, value_name = "R", value_parser = flag::number(10.0..=1e9))]
    pub rate: Option<f64>,
    /// Give the silo a check that reads each call's caller, key and a header
    #[arg(long)]
    #[serde(skip)]
    pub check: bool,
    /// The silo's flags.
    #[command(flatten)]
    #[serde(flatten)]
    pub silo: SiloFlags,
    /// For `--connect` and the mode `deployed-client`.
    #[command(flatten)]
    #[serde(skip)]
    pub tls: TlsFlags,
}

impl Settings {
    /// Empty calls in a closed loop.
    pub fn plain(concurrency: usize, silo: SiloFlags) -> Self {
        Self {
            concurrency,
            payload_bytes: 0,
            work_ns: 0.0,
            work_steps: None,
            rate: None,
            check: false,
            silo,
            tls: TlsFlags::default(),
        }
    }

    /// What a grain does for each call.
    fn work(&self) -> Work {
        self.work_steps
            .map_or_else(|| Work::lasting(self.work_ns), Work::of_steps)
    }

    /// When the callers call.
    pub fn pace(&self) -> Pace {
        self.rate.map_or(Pace::Closed, Pace::Open)
    }

    /// A new payload. Each caller needs its own, or they would all write one reference count.
    pub fn payload(&self) -> Bytes {
        vec![0xa5; self.payload_bytes].into()
    }

    /// The settings as a sentence.
    pub fn describe(&self) -> String {
        let Self {
            concurrency,
            payload_bytes,
            work_ns,
            rate,
            silo,
            tls,
            ..
        } = self;
        let parts = [
            Some(format!(
                "{concurrency} callers on {} workers, {} queue",
                silo.workers, silo.queue
            )),
            tls.is_on()
                .then(|| "TLS in deployed-client and connect".to_owned()),
            self.check.then(|| "a check".to_owned()),
            silo.lanes.map(|lanes| format!("{lanes} lanes")),
            (*payload_bytes > 0).then(|| format!("{payload_bytes} bytes each way")),
            (*work_ns > 0.0).then(|| format!("{} of work a call", figure::nanos(*work_ns))),
            rate.map(|rate| format!("open loop at {} calls/s", figure::count(rate))),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ") + "."
    }
}

/// Measures the modes side by side and publishes the report.
pub fn run(args: &Args) -> Result<()> {
    let start = |mode: Mode| Ok((mode.to_string(), mode.start(&args.settings).context(mode)?));
    let loads = if args.connect.is_empty() {
        let modes = flag::distinct(&args.mode).into_iter();
        modes.map(start).collect::<Result<_>>()?
    } else {
        let load = clustered::elsewhere(&args.settings, &args.connect)?;
        vec![("connect".to_owned(), load)]
    };
    let series = rounds::interleave(loads, args.seconds)?;

    let mut report = Report::new("ConcurrentPing");
    report.note(args.settings.describe());
    report.field("settings", &args.settings)?;
    rounds::describe(&series, &mut report)?;
    if args.settings.rate.is_none() {
        let pairs = RATIOS.map(|(mode, reference)| (mode.to_string(), reference.to_string()));
        rounds::describe_ratios(&series, &pairs, &mut report)?;
    }
    args.output.publish(&report)?;
    rounds::require_answers(&series)
}

/// The hidden `slices` subcommand, which `compare` runs.
pub fn serve_slices(settings: &Settings) -> Result<()> {
    ensure!(
        settings.rate.is_none(),
        "--rate fixes the very rate that compare compares"
    );
    slices::serve(|name| Some(Mode::from_str(name, false).ok()?.start(settings)))
}
