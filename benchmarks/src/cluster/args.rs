//! The flags of `cluster`, and what follows from them.

use std::path::PathBuf;
use std::time::Duration;

use orleans_bench::flag;
use orleans_bench::report::Output;

use super::scenario::Scenario;

/// The part of `--rate` that goes to the counters. Guests get the rest.
pub(super) const COUNTERS_SHARE: f64 = 0.25;

/// The flags of `cluster`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// What happens to the cluster
    #[arg(value_enum, default_value = "ping")]
    pub(super) scenario: Scenario,
    /// The database [default: a throwaway PostgreSQL if it is installed, or else a SQLite file]
    #[arg(long, value_name = "URL")]
    pub(super) store: Option<String>,
    /// Another release's orleans-bench, for `upgrade`
    #[arg(long, value_name = "FILE", required_if_eq("scenario", "upgrade"))]
    pub(super) other: Option<PathBuf>,
    /// Silo processes
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = flag::count(2..=8))]
    pub(super) silos: usize,
    /// Worker threads of each silo, and of the callers
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = flag::count(1..=1024))]
    pub(super) workers: usize,
    /// The number of callers. Each two share a counter
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = flag::count(2..=10_000))]
    pub(super) concurrency: usize,
    /// Make at most this many calls a second in all [default: no limit, or 200 in `soak`]
    #[arg(long, value_name = "R", value_parser = flag::number(10.0..=1e9))]
    #[arg(default_value_if("scenario", "soak", "200"))]
    pub(super) rate: Option<f64>,
    /// Steady load before the fault, and again after it; or the length of a run without one
    /// [default: 3, or 1200 in `soak`]
    #[arg(long, value_parser = flag::number(0.1..=86_400.0), hide_default_value = true)]
    #[arg(default_value = "3", default_value_if("scenario", "soak", "1200"))]
    pub(super) seconds: f64,
    /// The silos' lease in seconds. Time-outs keep their default proportion to it
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = flag::number(0.5..=600.0))]
    pub(super) lease: f64,
    /// How long an outage, a partition or an overload lasts [default: three leases]
    #[arg(long, value_name = "SECONDS", value_parser = flag::number(0.1..=600.0))]
    pub(super) fault_seconds: Option<f64>,
    /// Make the store accept writes that it should refuse, to see the check fail in `freeze`
    #[arg(long)]
    pub(super) without_fencing: bool,
    /// Make each guest leak this much, to see the check fail in `soak`
    #[arg(long, value_name = "BYTES", default_value_t = 0, value_parser = flag::count(0..=1 << 20))]
    pub(super) leak: usize,
    #[command(flatten)]
    pub(super) output: Output,
}

impl Args {
    /// The keys of the steady load are those below this.
    pub(super) fn counters(&self) -> u64 {
        match self.scenario {
            Scenario::SimultaneousStart => 1,
            _ => self.concurrency as u64 / 2,
        }
    }

    /// The calls a second of the steady load.
    pub(super) fn counters_rate(&self) -> Option<f64> {
        match self.scenario {
            Scenario::Soak => self.rate.map(|rate| rate * COUNTERS_SHARE),
            _ => self.rate,
        }
    }

    pub(super) fn lease(&self) -> Duration {
        Duration::from_secs_f64(self.lease)
    }

    pub(super) fn steady(&self) -> Duration {
        Duration::from_secs_f64(self.seconds)
    }

    pub(super) fn fault(&self) -> Duration {
        Duration::from_secs_f64(self.fault_seconds.unwrap_or(3.0 * self.lease))
    }
}
