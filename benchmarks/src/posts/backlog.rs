//! What waiting posts cost a silo: its start, its memory, and the latency of other posts.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use orleans::Silo;
use orleans_bench::latency::Latencies;
use orleans_bench::report::{Report, Table, figure};
use orleans_bench::silo::SiloFlags;
use orleans_bench::{load, usage};
use serde::{Deserialize, Serialize};

use super::Args;
use super::grains::{Arrivals, OfficeRef};
use crate::database::Database;

/// Passes the store to the probe, and keeps its password off the command line.
const STORE_VARIABLE: &str = "ORLEANS_BENCH_STORE";
const CLUSTER_VARIABLE: &str = "ORLEANS_BENCH_CLUSTER";
/// The callers that posts name. Those of the last fail, since the probe has no such caller.
const PROBE: usize = 0;
const FILLER: usize = 1;
const POISON: usize = 2;
const PROBES: u64 = 200;
const PAUSE: Duration = Duration::from_millis(10);

/// One run of a silo, in a process of its own.
#[derive(Serialize, Deserialize)]
struct Run {
    /// Until the first answer that needed the store.
    start_ms: f64,
    /// The most that was seen.
    rss_bytes: u64,
    /// Of posts to other grains.
    p50_us: f64,
    p99_us: f64,
}

#[derive(Serialize)]
pub(super) struct Row {
    name: String,
    #[serde(flatten)]
    run: Run,
}

pub(super) fn measure(database: &Database, args: &Args) -> Result<Vec<Row>> {
    let (url, mut rows) = (database.url(), Vec::new());
    for (cluster, posts, grains, caller) in [
        ("none", 0, 1, FILLER),
        ("poisoned", args.backlog, 1, POISON),
        ("spread", args.backlog, args.grains, FILLER),
    ] {
        load::runtime(args.silo.workers)?.block_on(async {
            // It hosts nothing, so the posts wait.
            let silo = Silo::builder().config(args.silo.config().cluster(cluster));
            let silo = silo.store(&url).start().await?;
            let office = |n| {
                silo.client()
                    .grain::<OfficeRef>(PROBES + 1 + (n % grains) as u64)
            };
            let posts = stream::iter(0..posts).map(|n| office(n).receive(caller).post());
            posts.buffer_unordered(4096).try_collect::<()>().await?;
            silo.shutdown().await
        })?;
        let mut probe = Command::new(std::env::current_exe()?);
        probe.arg("posts-probe").args(args.silo.to_args());
        probe.envs([(STORE_VARIABLE, &*url), (CLUSTER_VARIABLE, cluster)]);
        let ended = probe.stderr(Stdio::inherit()).output()?;
        ensure!(ended.status.success(), "a silo ended with {}", ended.status);
        rows.push(Row {
            name: format!("{}-{cluster}", database.name()),
            run: serde_json::from_slice(&ended.stdout)?,
        });
    }
    Ok(rows)
}

/// Runs a silo on the store in the environment, and prints what it found.
pub fn probe(flags: &SiloFlags) -> Result<()> {
    let variable = |name| std::env::var(name).context(name);
    let config = flags.config().cluster(variable(CLUSTER_VARIABLE)?);
    let (arrivals, began) = (Arrivals::new(POISON), Instant::now());
    let silo = arrivals.host(Silo::builder().config(config));
    load::runtime(flags.workers)?.block_on(async {
        let silo = silo.store(variable(STORE_VARIABLE)?).start().await?;
        silo.client().grain::<OfficeRef>(PROBES).count().await?;
        let start_ms = began.elapsed().as_secs_f64() * 1e3;
        let (mut latencies, mut rss_bytes) = (Latencies::default(), 0);
        for key in 0..PROBES {
            let (office, began) = (silo.client().grain::<OfficeRef>(key), Instant::now());
            office.receive(PROBE).post().await?;
            arrivals.wait(PROBE, 1).await?;
            office.count().await?;
            latencies.record(began.elapsed());
            rss_bytes = usage::resident_bytes()?.max(rss_bytes);
            tokio::time::sleep(PAUSE).await;
        }
        let run = Run {
            start_ms,
            rss_bytes,
            p50_us: latencies.micros(0.5),
            p99_us: latencies.micros(0.99),
        };
        println!("{}", serde_json::to_string(&run)?);
        Ok(silo.shutdown().await?)
    })
}

pub(super) fn describe(rows: &[Row], args: &Args, report: &mut Report) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    report.note(format!(
        "A silo that starts with no posts waiting, with {} behind one that keeps failing, and with \
         as many for {} grains. The latencies are of {PROBES} posts to other grains meanwhile.",
        args.backlog, args.grains
    ));
    let mut table = Table::new(["backlog", "start", "most RSS", "p50", "p99"]);
    for Row { name, run } in rows {
        table.row([
            name.clone(),
            figure::micros(run.start_ms * 1e3),
            figure::bytes(run.rss_bytes as f64),
            figure::micros(run.p50_us),
            figure::micros(run.p99_us),
        ]);
    }
    report.table(table);
    report.field("backlogs", rows)
}
