//! What stored reminders cost a silo's start and its memory, and how late the due ones come.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context as _, ensure};
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use orleans::prelude::*;
use orleans::{Reminder, Schedule, SiloBuilder};
use orleans_bench::latency::Latencies;
use orleans_bench::progress::Progress;
use orleans_bench::report::{Report, Table, figure};
use orleans_bench::silo::SiloFlags;
use orleans_bench::{load, usage};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::Args;
use crate::database::Database;

/// Passes the store to the probe, and keeps its password off the command line.
const STORE_VARIABLE: &str = "ORLEANS_BENCH_STORE";
/// A cluster of its own, which the silos of the other workload are no part of.
const CLUSTER: &str = "reminders";
const DISTANT_PER_GRAIN: usize = 10;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const STARTS: usize = 3;

#[orleans::interface(name = "sleeper", key = u64)]
trait Sleeper {
    /// Sets one reminder for each time, and deactivates.
    async fn set(&self, times: Vec<SystemTime>) -> Result<()>;
    async fn count(&self) -> Result<usize>;
}

struct SleeperGrain(Context<Self>);

/// Takes how late each tick was.
struct Lateness(mpsc::UnboundedSender<Duration>);

impl Grain for SleeperGrain {
    type Ref = SleeperRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self(cx))
    }

    async fn on_reminder(&mut self, reminder: Reminder) -> Result<()> {
        let late = reminder.due().elapsed().map_err(Error::failed)?;
        self.0
            .service::<Lateness>()?
            .0
            .send(late)
            .map_err(Error::failed)
    }
}

impl Sleeper for SleeperGrain {
    async fn set(&self, times: Vec<SystemTime>) -> Result<()> {
        let reminders = &self.0.reminders();
        let set = |(index, time): (usize, _)| async move {
            reminders.set(&index.to_string(), Schedule::at(time)).await
        };
        try_join_all(times.into_iter().enumerate().map(set)).await?;
        self.0.deactivate();
        Ok(())
    }

    async fn count(&self) -> Result<usize> {
        Ok(self.0.reminders().list().await?.len())
    }
}

fn silo(url: &str, flags: &SiloFlags) -> SiloBuilder {
    let silo = Silo::builder().grain::<SleeperGrain>().store(url);
    silo.config(flags.config().cluster(CLUSTER))
}

/// One start of a silo, in a process of its own.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Start {
    /// Until the first answer that needed the store.
    start_ms: f64,
    /// Half a second later.
    rss_bytes: u64,
}

#[derive(Serialize)]
struct Row {
    name: &'static str,
    empty: Start,
    full: Start,
    sets_per_s: f64,
    ticks: usize,
    p50_late_us: f64,
    p99_late_us: f64,
    max_late_us: f64,
}

pub(super) fn measure(
    databases: &[Database],
    args: &Args,
    report: &mut Report,
) -> anyhow::Result<()> {
    let runtime = load::runtime(args.silo.workers)?;
    let mut progress = Progress::new(3 * databases.len());
    let mut rows = Vec::new();
    for database in databases {
        let (name, url) = (database.name(), &database.url());
        progress.step(&format!("storing reminders in {name}"));
        let empty = median_start(url, &args.silo)?;
        let sets_per_s = runtime.block_on(store_distant(url, args))?;
        progress.step(&format!("starting on {name}"));
        let full = median_start(url, &args.silo)?;
        progress.step(&format!("waiting for ticks from {name}"));
        let ticks = (args.due_per_second as f64 * args.seconds.as_secs_f64()).ceil() as usize;
        let lead = Duration::from_secs_f64(1.0 + 10.0 * ticks as f64 / sets_per_s);
        let late = runtime.block_on(time_ticks(url, args, ticks, lead))?;
        rows.push(Row {
            name,
            empty,
            full,
            sets_per_s,
            ticks,
            p50_late_us: late.micros(0.5),
            p99_late_us: late.micros(0.99),
            max_late_us: late.micros(1.0),
        });
    }
    report.note(format!(
        "A silo with no reminders, and with {} stored. Then {} a second come due beside those, \
         each on an inactive grain.",
        args.reminders, args.due_per_second
    ));
    report.table(table(&rows));
    report.field("reminders", rows)
}

/// Sets the reminders that are from a day to a year away, and gives how many it set a second.
async fn store_distant(url: &str, args: &Args) -> anyhow::Result<f64> {
    let silo = silo(url, &args.silo).start().await?;
    let (began, now) = (Instant::now(), SystemTime::now());
    let grains = (0..args.reminders).step_by(DISTANT_PER_GRAIN).map(|first| {
        let distant = |_| now + DAY + DAY.mul_f64(364.0 * fastrand::f64());
        let times = (first..args.reminders).take(DISTANT_PER_GRAIN).map(distant);
        (first, times.collect())
    });
    set_all(&silo, grains).await?;
    let rate = args.reminders as f64 / began.elapsed().as_secs_f64();
    silo.shutdown().await?;
    Ok(rate)
}

async fn set_all(
    silo: &Silo,
    grains: impl Iterator<Item = (usize, Vec<SystemTime>)>,
) -> Result<()> {
    let set = |(key, times)| silo.client().grain::<SleeperRef>(key as u64).set(times);
    let calls = stream::iter(grains).map(set).buffer_unordered(1024);
    calls.try_collect().await
}

/// Another silo sets the reminders, so the one that is measured has to read them from the store.
async fn time_ticks(
    url: &str,
    args: &Args,
    ticks: usize,
    lead: Duration,
) -> anyhow::Result<Latencies> {
    let (first, gap) = (SystemTime::now() + lead, 1.0 / args.due_per_second as f64);
    let due = |index| first + Duration::from_secs_f64(index as f64 * gap);
    let setter = silo(url, &args.silo).start().await?;
    set_all(
        &setter,
        (0..ticks).map(|i| (args.reminders + i, vec![due(i)])),
    )
    .await?;
    setter.shutdown().await?;

    let (lateness, mut reported) = mpsc::unbounded_channel();
    let silo = silo(url, &args.silo)
        .service(Lateness(lateness))
        .start()
        .await?;
    let mut latencies = Latencies::default();
    for came in 0..ticks {
        let next = tokio::time::timeout(lead + Duration::from_secs(60), reported.recv()).await;
        let missing = || format!("only {came} of {ticks} reminders came");
        latencies.record(next.ok().flatten().with_context(missing)?);
    }
    silo.shutdown().await?;
    Ok(latencies)
}

fn median_start(url: &str, flags: &SiloFlags) -> anyhow::Result<Start> {
    let mut starts = Vec::<Start>::new();
    for _ in 0..STARTS {
        let mut probe = Command::new(std::env::current_exe()?);
        probe
            .arg("state-probe")
            .args(flags.to_args())
            .env(STORE_VARIABLE, url);
        let ended = probe.stderr(Stdio::inherit()).output()?;
        ensure!(ended.status.success(), "a silo ended with {}", ended.status);
        starts.push(serde_json::from_slice(&ended.stdout)?);
    }
    starts.sort_by(|a, b| a.start_ms.total_cmp(&b.start_ms));
    Ok(starts[STARTS / 2])
}

/// Starts a silo on the store in the environment, and prints what that took.
pub fn probe(flags: &SiloFlags) -> anyhow::Result<()> {
    let url = std::env::var(STORE_VARIABLE).context(STORE_VARIABLE)?;
    load::runtime(flags.workers)?.block_on(async {
        let began = Instant::now();
        let silo = silo(&url, flags).start().await?;
        silo.client().grain::<SleeperRef>(0_u64).count().await?;
        let start_ms = began.elapsed().as_secs_f64() * 1e3;
        tokio::time::sleep(Duration::from_millis(500)).await;
        let rss_bytes = usage::resident_bytes()?;
        println!(
            "{}",
            serde_json::to_string(&Start {
                start_ms,
                rss_bytes
            })?
        );
        Ok(silo.shutdown().await?)
    })
}

fn table(rows: &[Row]) -> Table {
    let mut table = Table::new([
        "",
        "start, none",
        "start",
        "RSS, none",
        "RSS",
        "sets/s",
        "p50 late",
        "p99 late",
        "latest",
    ]);
    for row in rows {
        table.row([
            row.name.to_owned(),
            figure::micros(row.empty.start_ms * 1e3),
            figure::micros(row.full.start_ms * 1e3),
            figure::bytes(row.empty.rss_bytes as f64),
            figure::bytes(row.full.rss_bytes as f64),
            figure::count(row.sets_per_s),
            figure::micros(row.p50_late_us),
            figure::micros(row.p99_late_us),
            figure::micros(row.max_late_us),
        ]);
    }
    table
}
