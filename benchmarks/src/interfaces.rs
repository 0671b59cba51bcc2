//! `interfaces`: how long a silo with hundreds of interfaces takes to start and to drain.

use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use concurrent_ping::{PingGrain, PingRef};
use orleans::__private::{host_as, is_placed};
use orleans::{Client, Silo};
use orleans_bench::report::{Output, Report, Table, figure};
use orleans_bench::silo::SiloFlags;
use orleans_bench::{flag, load};
use serde::Serialize;
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::database::{Database, Kind};

/// How long the shards may take to reach their owners.
const PATIENCE: Duration = Duration::from_secs(600);
/// The grains that are called in turn, and the pause after each call.
const GRAINS: u64 = 1000;
const PAUSE: Duration = Duration::from_millis(5);

/// The flags of `interfaces`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The number of interfaces that each silo hosts
    #[arg(long, value_name = "N", default_value_t = 500, value_parser = flag::count(1..=10_000))]
    interfaces: usize,
    /// The databases, each made afresh in the temporary directory
    #[arg(
        long,
        value_name = "KIND",
        value_delimiter = ',',
        default_value = "sqlite,postgres"
    )]
    store: Vec<Kind>,
    #[command(flatten)]
    silo: SiloFlags,
    #[command(flatten)]
    output: Output,
}

/// One start or drain. Its times count from when that began.
#[derive(Serialize)]
struct Step {
    name: String,
    /// Until the silo was ready, or had stopped.
    seconds: f64,
    /// Until the shards were with their owners. None has one after the last silo has stopped.
    placed_seconds: Option<f64>,
    calls: u64,
    slowest_call_seconds: Option<f64>,
}

/// Measures each database, and publishes the report.
pub fn run(args: &Args) -> Result<()> {
    let mut report = Report::new(format!("{} interfaces", args.interfaces));
    let mut steps = Vec::new();
    for database in Database::each_of(&args.store, &mut report)? {
        let deploy = Deploy {
            args,
            database: &database,
        };
        steps.extend(load::runtime(args.silo.workers)?.block_on(deploy.run())?);
    }
    let mut table = Table::new(["step", "ready or drained", "all placed", "slowest call"]);
    let time = |seconds: Option<f64>| figure::nanos(seconds.unwrap_or(f64::NAN) * 1e9);
    for step in &steps {
        let times = [
            Some(step.seconds),
            step.placed_seconds,
            step.slowest_call_seconds,
        ];
        table.row([step.name.clone()].into_iter().chain(times.map(time)));
    }
    report.table(table);
    report.results(&steps)?;
    let settings = json!({ "interfaces": args.interfaces, "silo": args.silo });
    report.field("settings", settings)?;
    args.output.publish(&report)
}

struct Deploy<'a> {
    args: &'a Args,
    database: &'a Database,
}

impl Deploy<'_> {
    /// One silo starts, a second joins it, the first drains, and then the second.
    async fn run(&self) -> Result<[Step; 4]> {
        let began = Instant::now();
        let first = self.start().await?;
        let seconds = began.elapsed().as_secs_f64();
        let placing = async { Ok((seconds, self.place(&[&first]).await?)) };
        let start = self.step("start-alone", began, &first, placing).await?.0;

        let began = Instant::now();
        let joining = async {
            let second = self.start().await?;
            let seconds = began.elapsed().as_secs_f64();
            self.place(&[&first, &second]).await?;
            Ok((seconds, second))
        };
        let (join, second) = self.step("join", began, &first, joining).await?;

        let began = Instant::now();
        let draining = async {
            first.shutdown().await?;
            Ok((began.elapsed().as_secs_f64(), self.place(&[&second]).await?))
        };
        let drain = self
            .step("drain-to-peer", began, &second, draining)
            .await?
            .0;

        let began = Instant::now();
        second.shutdown().await?;
        let stop = Step {
            name: format!("{}/drain-alone", self.database.name()),
            seconds: began.elapsed().as_secs_f64(),
            placed_seconds: None,
            calls: 0,
            slowest_call_seconds: None,
        };
        Ok([start, join, drain, stop])
    }

    /// The interface that is called comes last, so its shards are the last to move by themselves.
    async fn start(&self) -> Result<Silo> {
        let others = (1..self.args.interfaces).map(|number| format!("other-{number}"));
        let builder = others.fold(Silo::builder(), host_as::<PingGrain>);
        let builder = builder.grain::<PingGrain>().config(self.args.silo.config());
        let builder = builder.store(self.database.url()).listen("127.0.0.1:0");
        builder.start().await.context("cannot start a silo")
    }

    /// Waits for `change`, which gives the step's `seconds`, while a client of `silo` makes calls.
    async fn step<T>(
        &self,
        name: &str,
        began: Instant,
        silo: &Silo,
        change: impl Future<Output = Result<(f64, T)>>,
    ) -> Result<(Step, T)> {
        let client = Client::connect(silo.local_addr().context("the silo has no port")?).await?;
        let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
        let calling = tokio::spawn(call_until(client, stopped));
        let (seconds, value) = change.await?;
        let placed_seconds = Some(began.elapsed().as_secs_f64());
        let _ = stop.send(());
        let (calls, slowest) = calling.await?.context("a call failed")?;
        let step = Step {
            name: format!("{}/{name}", self.database.name()),
            seconds,
            placed_seconds,
            calls,
            slowest_call_seconds: Some(slowest.as_secs_f64()),
        };
        Ok((step, value))
    }

    /// Waits until every shard is with the one of `silos` that should own it.
    async fn place(&self, silos: &[&Silo]) -> Result<()> {
        let placed = timeout(PATIENCE, async {
            while !silos.iter().all(|silo| is_placed(silo, silos.len())) {
                sleep(Duration::from_millis(50)).await;
            }
        });
        ensure!(placed.await.is_ok(), "the shards were not placed in time");
        Ok(())
    }
}

/// Gives the number of calls, and the time of the slowest.
async fn call_until(
    client: Client,
    mut stopped: tokio::sync::oneshot::Receiver<()>,
) -> orleans::Result<(u64, Duration)> {
    let (mut calls, mut slowest) = (0, Duration::ZERO);
    loop {
        let began = Instant::now();
        client.grain::<PingRef>(calls % GRAINS).ping().await?;
        (calls, slowest) = (calls + 1, slowest.max(began.elapsed()));
        if timeout(PAUSE, &mut stopped).await.is_ok() {
            return Ok((calls, slowest));
        }
    }
}
