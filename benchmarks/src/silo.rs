//! A silo on a runtime of its own, as the host of a load.

use std::sync::Arc;

use anyhow::{Context, Result};
use orleans::{QueueKind, Silo, SiloBuilder, SiloConfig};
use tokio::runtime::Runtime;

use crate::flag;
use crate::load::{self, Host, SiloCounts, Task};
use crate::machine::cores;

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
        let runtime = load::runtime(self.workers)?;
        let starting = async { builder.config(self.config()).start().await };
        let silo = runtime.block_on(starting).context("cannot start a silo")?;
        Ok(Arc::new(SiloHost { silo, runtime }))
    }
}

impl serde::Serialize for SiloFlags {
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
}

impl Host for Arc<SiloHost> {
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
