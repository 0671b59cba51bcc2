//! The totals of one round, or of several added up.

use std::collections::BTreeMap;
use std::ops::{Add, Sub};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::latency::Latencies;

/// What happened in a stretch of load. `compare` reads it from other revisions, so a field may be
/// added but must keep its meaning.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Sample {
    /// From the start until the last caller had its last answer.
    pub elapsed: Duration,
    /// Calls that succeeded.
    pub calls: u64,
    /// Calls that failed.
    pub failures: u64,
    /// Calls that an open loop scheduled and never got to.
    pub unsent: u64,
    /// The message of one failure.
    pub first_failure: Option<String>,
    /// `calls`, split by caller.
    pub calls_by_caller: Vec<u64>,
    /// The latencies of the successful calls that were timed.
    pub latencies: Latencies,
    /// The whole process's CPU time.
    pub cpu: Duration,
    /// The whole process's context switches.
    pub context_switches: u64,
    /// The whole process's allocations.
    pub allocations: u64,
    /// Their total size.
    pub allocated_bytes: u64,
    /// What the silo counted, if there is one.
    pub silo: Option<SiloCounts>,
    /// The methods that ran, if the silo counts them.
    pub methods: Methods,
}

impl Sample {
    /// Successful calls a second.
    pub fn rate(&self) -> f64 {
        self.calls as f64 / self.elapsed.as_secs_f64()
    }

    /// `total` for each successful call.
    pub fn per_call(&self, total: u64) -> f64 {
        total as f64 / self.calls as f64
    }

    /// CPU nanoseconds for each successful call.
    pub fn cpu_ns_per_call(&self) -> f64 {
        self.per_call(self.cpu.as_nanos() as u64)
    }

    /// One of the silo's counters for each successful call; NaN without a silo.
    pub fn silo_per_call(&self, counter: impl Fn(SiloCounts) -> u64) -> f64 {
        self.silo
            .map_or(f64::NAN, |counts| self.per_call(counter(counts)))
    }

    /// The calls of the caller that made the fewest, as a fraction of the mean.
    pub fn slowest_share(&self) -> f64 {
        let fewest = self.calls_by_caller.iter().min().copied().unwrap_or(0);
        self.per_call(fewest * self.calls_by_caller.len() as u64)
    }

    /// Adds another round of the same callers.
    pub fn merge(&mut self, other: &Self) {
        self.elapsed += other.elapsed;
        self.calls += other.calls;
        self.failures += other.failures;
        self.unsent += other.unsent;
        self.first_failure = self
            .first_failure
            .take()
            .or_else(|| other.first_failure.clone());
        self.calls_by_caller.resize(other.calls_by_caller.len(), 0);
        for (sum, calls) in self.calls_by_caller.iter_mut().zip(&other.calls_by_caller) {
            *sum += calls;
        }
        self.latencies.merge(&other.latencies);
        self.cpu += other.cpu;
        self.context_switches += other.context_switches;
        self.allocations += other.allocations;
        self.allocated_bytes += other.allocated_bytes;
        self.silo = other
            .silo
            .map(|counts| counts + self.silo.unwrap_or_default());
        for (name, counts) in &other.methods {
            let sum = self.methods.entry(name.clone()).or_default();
            sum.turns += counts.turns;
            sum.time += counts.time;
        }
    }
}

/// By `interface.method`.
pub type Methods = BTreeMap<String, MethodCounts>;

/// The turns of one method.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MethodCounts {
    /// How many have ended.
    pub turns: u64,
    /// Their time together, awaits included.
    pub time: Duration,
}

/// What has run between two readings.
pub(super) fn since(mut now: Methods, earlier: &Methods) -> Methods {
    now.retain(|name, counts| {
        let earlier = earlier.get(name).copied().unwrap_or_default();
        counts.turns = counts.turns.saturating_sub(earlier.turns);
        counts.time = counts.time.saturating_sub(earlier.time);
        counts.turns > 0
    });
    now
}

/// A silo's counters.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SiloCounts {
    /// Items taken from the IO queue and run.
    pub completed_work_items: u64,
    /// Turns run on their caller's thread.
    pub direct_turns: u64,
    /// Acquisitions of a lock whose first try failed.
    pub lock_contentions: u64,
    /// Pushes that had to try another slot of a ring.
    pub ring_retries: u64,
    /// Pushes that found a ring full.
    pub overflows: u64,
}

impl SiloCounts {
    fn combine(self, other: Self, with: fn(u64, u64) -> u64) -> Self {
        Self {
            completed_work_items: with(self.completed_work_items, other.completed_work_items),
            direct_turns: with(self.direct_turns, other.direct_turns),
            lock_contentions: with(self.lock_contentions, other.lock_contentions),
            ring_retries: with(self.ring_retries, other.ring_retries),
            overflows: with(self.overflows, other.overflows),
        }
    }
}

impl Add for SiloCounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }
}

impl Sub for SiloCounts {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        self.combine(earlier, u64::saturating_sub)
    }
}
