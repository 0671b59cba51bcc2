//! A silo on a runtime of its own, as the host of a load.

use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::ValueEnum;
use orleans::{Filter, FilteredCall, QueueKind, Silo, SiloBuilder, SiloConfig};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::flag;
use crate::load::{self, Host, MethodCounts, Methods, SiloCounts, Task};
use crate::machine::cores;

/// What a silo has turned on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Setup {
    /// No store and no port
    Bare,
    /// A SQLite file, a listener and the admin port
    Deployed,
    /// The same, and an incoming filter that passes each call on
    Filtered,
}

impl fmt::Display for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&flag::name(self))
    }
}

struct PassOn;

#[orleans::async_trait]
impl Filter for PassOn {
    async fn incoming(&self, call: FilteredCall<'_>) -> orleans::Result<()> {
        call.proceed().await
    }
}

/// The flags that shape a benchmark's silo.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct SiloFlags {
    /// Threads of the tokio runtime, which callers and silo share
    #[arg(long, value_name = "N", default_value_t = cores(), value_parser = flag::count(1..=1024))]
    pub workers: usize,
    /// The IO queue: ring, mutex, spin or hybrid
    #[arg(long, value_name = "KIND", default_value_t)]
    pub queue: QueueKind,
    /// Lanes of the IO queue [default: one for each worker]
    #[arg(long, value_name = "N", value_parser = flag::count(1..=1024))]
    pub lanes: Option<usize>,
}

impl SiloFlags {
    /// The defaults, on `workers` threads.
    pub fn with_workers(workers: usize) -> Self {
        Self {
            workers,
            queue: QueueKind::default(),
            lanes: None,
        }
    }

    /// The silo settings that the flags stand for.
    pub fn config(&self) -> SiloConfig {
        let config = SiloConfig::new().queue(self.queue);
        match self.lanes {
            Some(lanes) => config.lanes(lanes),
            None => config,
        }
    }

    /// The flags as a command line.
    pub fn to_args(&self) -> Vec<String> {
        let always = [
            format!("--workers={}", self.workers),
            format!("--queue={}", self.queue),
        ];
        always
            .into_iter()
            .chain(self.lanes.map(|lanes| format!("--lanes={lanes}")))
            .collect()
    }

    /// Starts `builder`'s silo on a new runtime.
    pub fn start(&self, builder: SiloBuilder) -> Result<Arc<SiloHost>> {
        self.start_as(Setup::Bare, builder)
    }

    /// Adds what `setup` has to `builder`, and starts its silo on a new runtime.
    pub fn start_as(&self, setup: Setup, builder: SiloBuilder) -> Result<Arc<SiloHost>> {
        self.start_configured(setup, builder, |config| config)
    }

    /// As [`start_as`](Self::start_as), with what `change` makes of [`config`](Self::config).
    pub fn start_configured(
        &self,
        setup: Setup,
        mut builder: SiloBuilder,
        change: impl FnOnce(SiloConfig) -> SiloConfig,
    ) -> Result<Arc<SiloHost>> {
        let mut store_directory = None;
        if setup != Setup::Bare {
            let (directory, url) = temporary_store()?;
            builder = builder
                .store(url)
                .listen("127.0.0.1:0")
                .admin("127.0.0.1:0");
            store_directory = Some(directory);
        }
        if setup == Setup::Filtered {
            builder = builder.filter(PassOn);
        }
        let builder = builder.config(change(self.config()));
        SiloHost::start(load::runtime(self.workers)?, builder, store_directory)
    }

    /// Starts `builder`'s silo on a new runtime, with `config` in place of [`config`](Self::config).
    pub fn start_with(&self, config: SiloConfig, builder: SiloBuilder) -> Result<Arc<SiloHost>> {
        SiloHost::start(load::runtime(self.workers)?, builder.config(config), None)
    }
}

fn temporary_store() -> Result<(TempDir, String)> {
    let directory = tempfile::tempdir().context("cannot make a directory for the store")?;
    let url = format!("sqlite://{}", directory.path().join("silo.db").display());
    Ok((directory, url))
}

impl Serialize for SiloFlags {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self {
            workers,
            queue,
            lanes,
        } = self;
        serde_json::json!({ "workers": workers, "queue": queue.to_string(), "lanes": lanes })
            .serialize(serializer)
    }
}

/// A running silo and the runtime that it shares with its callers.
pub struct SiloHost {
    /// The silo.
    pub silo: Silo,
    /// Its runtime, which is dropped after it.
    pub runtime: Runtime,
    _store_directory: Option<TempDir>,
}

impl SiloHost {
    /// Starts a user's silo with its own settings, in a cluster of its own, and with the admin port.
    pub(crate) fn deploy(runtime: Runtime, builder: SiloBuilder) -> Result<Arc<Self>> {
        let (directory, url) = temporary_store()?;
        let cluster = format!("bench-{:016x}", fastrand::u64(..));
        let builder = builder.__isolate(cluster, url).admin("127.0.0.1:0");
        Self::start(runtime, builder, Some(directory))
    }

    fn start(
        runtime: Runtime,
        builder: SiloBuilder,
        store_directory: Option<TempDir>,
    ) -> Result<Arc<Self>> {
        let starting = async { builder.start().await };
        let silo = runtime.block_on(starting).context("cannot start a silo")?;
        Ok(Arc::new(Self {
            silo,
            runtime,
            _store_directory: store_directory,
        }))
    }
}

impl Host for SiloHost {
    fn methods(&self) -> Methods {
        let methods = self.silo.method_stats().into_iter();
        let counts = methods.map(|it| {
            let name = format!("{}.{}", it.interface(), it.method());
            (
                name,
                MethodCounts {
                    turns: it.turns(),
                    time: it.total_latency(),
                },
            )
        });
        counts.collect()
    }
    fn spawn(&self, _caller: usize, task: Task) {
        self.runtime.spawn(task);
    }

    fn counts(&self) -> Option<SiloCounts> {
        Some(counts(&self.silo))
    }
}

/// Reads `silo`'s counters.
pub fn counts(silo: &Silo) -> SiloCounts {
    let stats = silo.stats();
    SiloCounts {
        completed_work_items: stats.completed_work_items(),
        direct_turns: stats.direct_turns(),
        lock_contentions: stats.lock_contentions(),
        ring_retries: stats.ring_retries(),
        overflows: stats.overflows(),
    }
}

#[cfg(test)]
mod tests {
    use concurrent_ping::{PingGrain, PingRef};

    use super::*;

    #[test]
    fn all_but_a_bare_silo_have_a_store_and_ports_and_count_their_methods() {
        for &setup in Setup::value_variants() {
            let builder = Silo::builder().grain::<PingGrain>();
            let host = SiloFlags::with_workers(1).start_as(setup, builder).unwrap();
            let grain = host.silo.client().grain::<PingRef>(1_u64);
            host.runtime.block_on(async { grain.ping().await }).unwrap();
            let directory = host._store_directory.as_ref();
            let features = [
                directory.is_some_and(|directory| directory.path().join("silo.db").exists()),
                host.silo.local_addr().is_some(),
                host.silo.admin_addr().is_some(),
                !host.silo.method_stats().is_empty(),
            ];
            assert_eq!(features, [setup != Setup::Bare; 4], "{setup}");
        }
    }
}
