//! `hog`: the latency of quiet grains beside one that blocks its thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use concurrent_ping::{PingGrain, PingRef};
use orleans::prelude::*;
use orleans_bench::flag;
use orleans_bench::load::{Load, Pace, Sample, steps};
use orleans_bench::progress::Progress;
use orleans_bench::report::{Output, Report, figure};
use orleans_bench::rounds::{self, Series};
use orleans_bench::silo::{SiloFlags, SiloHost};
use serde_json::json;

/// Long enough to hold several of the hog's turns.
const ROUND: Duration = Duration::from_millis(500);

/// The flags of `hog`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// How long each of the hog's calls blocks its thread, in milliseconds
    #[arg(long, value_name = "N", default_value_t = 50, value_parser = flag::count(1..=10_000))]
    hog_ms: usize,
    /// The number of other grains, each with one caller
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = flag::count(1..=1_000_000))]
    concurrency: usize,
    /// Calls a second to those grains in all, each timed from when it was due
    #[arg(long, value_name = "R", default_value_t = 5000.0, value_parser = flag::number(10.0..=1e9))]
    rate: f64,
    /// How long to measure with the hog, and again without
    #[arg(long, default_value = "3", value_parser = flag::seconds(0.01))]
    seconds: Duration,
    #[command(flatten)]
    silo: SiloFlags,
    #[command(flatten)]
    output: Output,
}

#[orleans::interface(name = "hog", key = u64)]
trait Hog {
    /// Spins without yielding.
    async fn burn(&mut self, time: Duration);
}

struct HogGrain;

impl Grain for HogGrain {
    type Ref = HogRef;

    async fn activate(_: Context<Self>) -> Result<Self> {
        Ok(Self)
    }
}

impl Hog for HogGrain {
    async fn burn(&mut self, time: Duration) {
        let began = Instant::now();
        while began.elapsed() < time {}
    }
}

/// Measures rounds with and without the hog, and publishes the report.
///
/// The load is an open loop. In a closed one a stalled caller makes a single slow call, which
/// vanishes among the millions of fast ones.
pub fn run(args: &Args) -> anyhow::Result<()> {
    let &Args {
        hog_ms,
        concurrency,
        rate,
        ..
    } = args;
    let builder = Silo::builder().grain::<PingGrain>().grain::<HogGrain>();
    let host = args.silo.start(builder)?;
    let client = host.silo.client();
    let others = (0..concurrency as u64).map(|key| client.grain::<PingRef>(key));
    let others = steps(others, async |grain| Ok(grain.ping().await?));
    let mut load = Load::new(Arc::clone(&host), others, Pace::Open(rate));

    let count = args.seconds.div_duration_f64(ROUND).ceil().max(2.0) as u32;
    let length = args.seconds / count;
    let mut progress = Progress::new(count as usize);
    let mut series = [Series::new("alone"), Series::new("beside-hog")];
    let mut hog_calls = 0;
    load.run_for(length)?;
    for _ in 0..count {
        progress.step("measuring");
        series[0].add(&load.run_for(length)?);
        let (sample, calls) = beside_hog(&host, Duration::from_millis(hog_ms as u64), || {
            load.run_for(length)
        })?;
        series[1].add(&sample);
        hog_calls += calls;
    }
    drop(progress);

    let mut report = Report::new("Beside a hog");
    report.note(format!(
        "{concurrency} grains get {} calls/s on {} workers. The hog made {hog_calls} calls of {hog_ms} ms. They add to the CPU time and the counts, but not to the calls or latencies.",
        figure::count(rate),
        args.silo.workers
    ));
    rounds::describe(&series, &mut report)?;
    report.field("hog_calls", hog_calls)?;
    report.field(
        "settings",
        json!({ "hog_ms": hog_ms, "concurrency": concurrency, "rate": rate, "silo": args.silo }),
    )?;
    args.output.publish(&report)?;
    rounds::require_answers(&series)
}

/// Keeps the hog busy while `round` runs, and counts the hog's calls.
fn beside_hog(
    host: &SiloHost,
    burn: Duration,
    round: impl FnOnce() -> anyhow::Result<Sample>,
) -> anyhow::Result<(Sample, u64)> {
    let hog = host.silo.client().grain::<HogRef>(0_u64);
    let stop = Arc::new(AtomicBool::new(false));
    let stopped = Arc::clone(&stop);
    let feeder = host.runtime.spawn(async move {
        let mut calls = 0;
        while !stopped.load(Relaxed) {
            hog.burn(burn).await?;
            calls += 1;
        }
        anyhow::Ok(calls)
    });
    let sample = round();
    stop.store(true, Relaxed);
    Ok((sample?, host.runtime.block_on(feeder)??))
}
