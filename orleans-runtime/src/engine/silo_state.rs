//! The part of a node that runs grains.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU8, AtomicU64, AtomicUsize};

use foldhash::HashMap;
use orleans_core::queue::Contentions;
use orleans_core::{Error, ErrorKind, Result};

use super::activation::Detector;
use super::leaving::CascadeLimit;
use super::survey::Survey;
use super::{
    Budget, Envelope, Gate, GrainEntry, GrainType, Node, ShardAccess, TransactionCounters,
};
use crate::config::SiloConfig;
use crate::message::Interface;
use crate::scheduler::IoQueue;
use crate::support::{Clock, TypeMap};

/// An interface that the silo answers itself, with no grain and no turn.
pub(crate) trait SystemTarget: Send + Sync {
    fn interface(&self) -> &'static Interface;

    /// Takes over a request. It must not block.
    fn answer(&self, node: &Arc<Node>, envelope: Envelope);
}

/// How far a silo is through its life. It only moves forward.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Serving,
    /// Only calls that a leaving grain's turn waits for are admitted, from here or another silo.
    Draining,
    /// As `Draining`, and each activation is deactivated as soon as it has nothing to do.
    Deactivating,
    /// As `Deactivating`, but no call from another silo is admitted.
    Sealed,
    /// Nothing runs. An activation that gets to run drops its turns and its instance.
    Stopped,
}

pub(crate) struct SiloState {
    pub(crate) config: SiloConfig,
    /// Deadlines, the lease, counters and lanes all use this clock, so that one reading serves them
    /// all.
    pub(crate) clock: Clock,
    pub(crate) types: Box<[GrainType]>,
    by_interface: HashMap<&'static str, usize>,
    /// Emptied when the silo stops, since a service may hold a reference into it.
    pub(crate) services: arc_swap::ArcSwap<TypeMap>,
    pub(crate) io_queue: Arc<IoQueue<GrainEntry>>,
    pub(crate) budget: Arc<Budget>,
    pub(crate) deadlocks: Detector,
    pub(crate) survey: Survey,
    pub(crate) system: Arc<dyn SystemTarget>,
    /// `None` if the silo has no store.
    pub(crate) shards: Option<Arc<ShardAccess>>,
    /// What the layers above the engine keep for the silo.
    pub(crate) extensions: TypeMap,
    /// Instances that exist or are being made.
    pub(crate) activations: AtomicUsize,
    /// Grains whose turns or hooks a drain or a handoff has cut short.
    pub(crate) cut_short: AtomicU64,
    /// Activations that were ended to free memory.
    pub(crate) shed: AtomicU64,
    pub(crate) cascade_limit: CascadeLimit,
    pub(crate) transactions: TransactionCounters,
    phase: AtomicU8,
}

impl SiloState {
    pub(crate) fn new(
        config: SiloConfig,
        types: Box<[GrainType]>,
        services: TypeMap,
        system: Arc<dyn SystemTarget>,
        clock: Clock,
        contentions: &Contentions,
    ) -> Result<Self> {
        if config.method_stats {
            clock.expect_heavy_use();
        }
        let names = types.iter().map(|grain_type| grain_type.interface.name);
        Ok(Self {
            by_interface: names.zip(0..).collect(),
            io_queue: IoQueue::start(&config, clock, contentions)?,
            budget: Budget::new(config.limits.max_network_bytes),
            deadlocks: Detector::new(contentions),
            survey: Survey::new(contentions),
            system,
            shards: None,
            extensions: TypeMap::default(),
            activations: AtomicUsize::new(0),
            cut_short: AtomicU64::new(0),
            shed: AtomicU64::new(0),
            cascade_limit: CascadeLimit::default(),
            transactions: TransactionCounters::default(),
            phase: AtomicU8::new(Phase::Serving as u8),
            config,
            clock,
            types,
            services: arc_swap::ArcSwap::from_pointee(services),
        })
    }

    #[inline]
    pub(crate) fn find(&self, interface: &str) -> Option<&GrainType> {
        Some(&self.types[*self.by_interface.get(interface)?])
    }

    /// The gate of a grain's shard, if the grain has one owner in a cluster.
    #[inline]
    pub(crate) fn gate(&self, of: &GrainType, entry: &GrainEntry) -> Option<&Gate> {
        self.shards.as_ref()?.gate(of, entry.key_hash)
    }

    /// The error for a call to an interface that [`find`](Self::find) doesn't find.
    #[cold]
    pub(crate) fn unknown_interface(&self, name: &str) -> Error {
        let known: Vec<_> = self.types.iter().map(|t| t.interface.name).collect();
        let known = known.join(", ");
        let message = format_args!("the silo hosts no interface `{name}`; it hosts: {known}");
        Error::not_run(ErrorKind::UnknownInterface, message)
    }

    #[inline(always)]
    pub(crate) fn is_serving(&self) -> bool {
        self.phase.load(SeqCst) == Phase::Serving as u8
    }

    #[inline]
    pub(crate) fn phase(&self) -> Phase {
        match self.phase.load(SeqCst) {
            0 => Phase::Serving,
            1 => Phase::Draining,
            2 => Phase::Deactivating,
            3 => Phase::Sealed,
            _ => Phase::Stopped,
        }
    }

    pub(crate) fn advance_to(&self, phase: Phase) {
        self.phase.fetch_max(phase as u8, SeqCst);
    }
}
