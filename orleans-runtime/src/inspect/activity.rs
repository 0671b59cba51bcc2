//! What a silo has done and has waiting. The fields are on the wire.

use std::time::Duration;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Inspection;
use crate::engine::survey::Sighting;
use crate::engine::{MailboxStats, MethodStats, Node};
use crate::support::memory;

/// A silo's counters at one moment.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    /// The moment, counted from the silo's start.
    pub uptime: Duration,
    /// Active grains.
    pub activations: u64,
    /// Calls in all mailboxes.
    pub waiting: u64,
    /// Every hosted method.
    pub methods: Vec<MethodActivity>,
    /// The deepest mailboxes of each interface.
    pub mailboxes: Vec<Mailbox>,
    /// Items that it has taken from the IO queue.
    pub work_items: u64,
    /// Acquisitions of its locks whose first try failed.
    pub lock_contentions: u64,
    /// Its process's memory, in bytes.
    pub resident_bytes: u64,
    /// How much of its budget for the network is in use, and that budget.
    pub network_bytes: (u64, u64),
}

/// As [`MethodStats`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MethodActivity {
    /// The interface's name.
    pub interface: String,
    /// The method's name.
    pub method: String,
    /// Calls that have ended.
    pub calls: u64,
    /// Those of them that ran.
    pub turns: u64,
    /// Those of them that failed.
    pub errors: u64,
    /// The time of all turns together.
    pub busy: Duration,
    /// Its turns that are running now.
    pub running: u64,
    /// The age of the oldest of those.
    pub oldest: Duration,
}

/// A mailbox in which calls wait.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mailbox {
    /// The interface's name.
    pub interface: String,
    /// The text form of the grain's key.
    pub key: String,
    /// How many calls wait.
    pub depth: u64,
}

impl Activity {
    pub(super) fn of(node: &Node, interfaces: &[MailboxStats], turns: &[Sighting]) -> Self {
        let mut running = HashMap::<_, (u64, Duration)>::default();
        for Sighting {
            entry, turn, age, ..
        } in turns
        {
            running
                .entry((entry.interface().name, *turn))
                .or_insert((0, *age))
                .0 += 1;
        }
        let method = |stats: &MethodStats| {
            let found = running.get(&(stats.interface(), stats.method()));
            MethodActivity::of(stats, found.copied().unwrap_or_default())
        };
        let (stats, budget) = (node.stats(), node.silo.as_ref().map(|silo| &silo.budget));
        let mailboxes = interfaces.iter().flat_map(|of| {
            of.deepest().map(|(key, depth)| Mailbox {
                interface: of.interface().to_owned(),
                key: key.to_owned(),
                depth,
            })
        });
        let started = node.silo.as_ref().map(|silo| Inspection::of(silo).started);
        Self {
            uptime: started.map(|at| at.elapsed()).unwrap_or_default(),
            activations: interfaces.iter().map(MailboxStats::activations).sum(),
            waiting: interfaces.iter().map(MailboxStats::waiting).sum(),
            methods: node.method_stats().iter().map(method).collect(),
            mailboxes: mailboxes.collect(),
            work_items: stats.completed_work_items(),
            lock_contentions: stats.lock_contentions(),
            resident_bytes: memory::resident().unwrap_or(0) as u64,
            network_bytes: budget.map_or((0, 0), |it| (it.used() as u64, it.limit() as u64)),
        }
    }
}

impl MethodActivity {
    fn of(stats: &MethodStats, (running, oldest): (u64, Duration)) -> Self {
        Self {
            running,
            oldest,
            interface: stats.interface().to_owned(),
            method: stats.method().to_owned(),
            calls: stats.calls(),
            turns: stats.turns(),
            errors: stats.errors().map(|(_, count)| count).sum(),
            busy: stats.total_latency(),
        }
    }
}
