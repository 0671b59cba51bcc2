//! One measurement of `activate`, in a process of its own: the hidden `probe` subcommand.

use std::sync::{Arc, OnceLock};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use concurrent_ping::Work;
use orleans::prelude::*;
use orleans_bench::allocations::Allocations;
use orleans_bench::load::{self, Caller, Load, Pace, Sample};
use orleans_bench::silo::SiloFlags;
use orleans_bench::usage::{Usage, resident_bytes};
use serde::{Deserialize, Serialize};

use crate::ping::tokio_actor::Actor;

/// Time for workers to park and for the last replies to be freed.
const SETTLE: Duration = Duration::from_millis(200);

/// A static, because a grain's options take no argument.
static COLLECT_AFTER: OnceLock<Duration> = OnceLock::new();

/// The arguments of `probe`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The plan, as JSON
    plan: String,
    #[command(flatten)]
    silo: SiloFlags,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Subject {
    Grain,
    TokioActor,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Plan {
    pub subject: Subject,
    pub count: usize,
    pub concurrency: usize,
    pub idle_for: Option<Duration>,
    pub collect_after: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Reading {
    pub sample: Sample,
    pub held: Memory,
    pub idle_cpu_share: Option<f64>,
    pub left: Option<Left>,
}

/// The memory that collected grains leave.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Left {
    pub collected: Memory,
    pub trimmed: Memory,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Memory {
    pub rss_bytes: u64,
    pub heap_bytes: u64,
}

impl Memory {
    fn above(empty: Self) -> anyhow::Result<Self> {
        Ok(Self {
            rss_bytes: resident_bytes()?.saturating_sub(empty.rss_bytes),
            heap_bytes: Allocations::now()
                .live_bytes()
                .saturating_sub(empty.heap_bytes),
        })
    }
}

#[orleans::interface(name = "idle", key = u64)]
trait Idle {
    /// Returns nothing.
    async fn wake(&mut self);
}

struct IdleGrain;

impl Grain for IdleGrain {
    type Ref = IdleRef;

    fn options() -> GrainOptions {
        match COLLECT_AFTER.get() {
            Some(&time) => GrainOptions::new().idle_after(time),
            None => GrainOptions::new(),
        }
    }

    async fn activate(_: Context<Self>) -> Result<Self> {
        Ok(Self)
    }
}

impl Idle for IdleGrain {
    async fn wake(&mut self) {}
}

/// Calls a new grain each time.
struct Activator {
    client: Client,
    next_key: u64,
}

impl Caller for Activator {
    async fn call(&mut self) -> anyhow::Result<()> {
        self.next_key += 1;
        Ok(self.client.grain::<IdleRef>(self.next_key).wake().await?)
    }
}

/// Spawns and calls a new tokio actor each time, and keeps it alive.
/// Keeps the actors that it has spawned alive.
struct Spawner(Vec<Actor<()>>);

impl Caller for Spawner {
    async fn call(&mut self) -> anyhow::Result<()> {
        let actor = Actor::spawn(Work::default());
        actor.ask(()).await?;
        self.0.push(actor);
        Ok(())
    }
}

/// Carries out the plan and prints the reading as JSON.
pub fn run(args: &Args) -> anyhow::Result<()> {
    let plan: Plan = serde_json::from_str(&args.plan)?;
    let callers = plan.concurrency.clamp(1, plan.count.max(1));
    let each = plan.count.div_ceil(callers);
    if let Some(time) = plan.collect_after {
        COLLECT_AFTER.get_or_init(|| time);
    }
    let (mut load, host) = match plan.subject {
        Subject::Grain => {
            let host = args.silo.start(Silo::builder().grain::<IdleGrain>())?;
            let activator = |caller| Activator {
                client: host.silo.client(),
                next_key: (caller * each) as u64,
            };
            (
                Load::new(
                    Arc::clone(&host),
                    (0..callers).map(activator).collect(),
                    Pace::Closed,
                ),
                Some(host),
            )
        }
        Subject::TokioActor => {
            let spawners = (0..callers).map(|_| Spawner(Vec::with_capacity(each)));
            (
                Load::new(
                    load::runtime(args.silo.workers)?,
                    spawners.collect(),
                    Pace::Closed,
                ),
                None,
            )
        }
    };

    let empty = Memory::above(Memory::default())?;
    let sample = load.run_calls(each as u64)?;
    if let Some(failure) = &sample.first_failure {
        bail!("{} activations failed, such as: {failure}", sample.failures);
    }
    sleep(SETTLE);
    let held = Memory::above(empty)?;
    let idle_cpu_share = plan.idle_for.map(|time| {
        let before = Usage::now();
        sleep(time);
        (Usage::now() - before).cpu.div_duration_f64(time)
    });
    let collected = host
        .zip(plan.collect_after)
        .map(|(host, time)| left_after_collection(&host.silo, time, empty));
    let reading = Reading {
        sample,
        held,
        idle_cpu_share,
        left: collected.transpose()?,
    };
    println!("{}", serde_json::to_string(&reading)?);
    // Dropping millions of actors one by one would take as long as the measurement.
    std::mem::forget(load);
    Ok(())
}

fn left_after_collection(silo: &Silo, idle_after: Duration, empty: Memory) -> anyhow::Result<Left> {
    let deadline = Instant::now() + idle_after * 4 + Duration::from_secs(60);
    while silo.stats().activations() > 0 {
        ensure!(Instant::now() < deadline, "idle grains were not collected");
        sleep(Duration::from_millis(50));
    }
    // A grain's slot outlives its instance until a later sweep.
    sleep(idle_after);
    let collected = Memory::above(empty)?;
    orleans_core::heap::trim();
    Ok(Left {
        collected,
        trimmed: Memory::above(empty)?,
    })
}
