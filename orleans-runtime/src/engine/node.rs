//! What all references of one silo or client share.

use std::any::Any;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use orleans_core::key::MAX_KEY_BYTES;
use orleans_core::queue::Contentions;
use tokio::runtime::Handle;

use super::trace::Tracer;
use super::{Envelope, Filters, GrainEntry, SiloState, Timeouts};
use crate::message::Interface;
use crate::support::Clock;
use crate::support::simulation::random_number;

/// Takes calls to grains that are not hosted here.
pub(crate) trait Router: Send + Sync {
    /// Takes over a request. It must not block, and must keep the order of calls to one grain.
    fn submit(&self, target: &Arc<GrainEntry>, envelope: Envelope);

    /// Hints that the caller of some call to `target` has dropped it or timed out.
    fn note_cancellation(&self, target: &GrainEntry);

    /// Whether it holds as many calls as it should. Accepted one-way calls are taken even so.
    fn is_full(&self) -> bool {
        false
    }

    /// What is known to keep calls to `target` waiting, for the error of one that has timed out.
    fn explain_delay(&self, _target: &GrainEntry) -> Option<String> {
        None
    }
}

/// A client has a router and no `silo`. A silo has a router if it has a store.
pub(crate) struct Node {
    /// A random number, by which its posts are kept in order.
    pub(crate) id: u64,
    pub(crate) timeouts: Arc<Timeouts>,
    pub(crate) contentions: Contentions,
    pub(crate) silo: Option<SiloState>,
    pub(crate) filters: Filters,
    pub(crate) tracer: Tracer,
    /// Set after the node is made, since a router needs the node to decode references.
    pub(crate) router: OnceLock<Arc<dyn Router>>,
    /// The runtime that it was made on.
    pub(crate) runtime: Handle,
    /// A client's queue of posts, which a higher layer makes for the first one.
    pub(crate) outbox: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Node {
    /// Makes a node on the current runtime.
    pub(crate) fn new(
        silo: Option<SiloState>,
        filters: Filters,
        tracer: Tracer,
        call_timeout: Duration,
        contentions: Contentions,
    ) -> Arc<Self> {
        let clock = silo
            .as_ref()
            .map_or_else(Clock::start_exact, |silo| silo.clock);
        Arc::new(Self {
            id: random_number(),
            timeouts: Timeouts::start(clock, call_timeout),
            contentions,
            silo,
            filters,
            tracer,
            router: OnceLock::new(),
            runtime: Handle::current(),
            outbox: OnceLock::new(),
        })
    }

    /// The entry of a grain, given the text form of its key.
    #[inline]
    pub(crate) fn entry(
        self: &Arc<Self>,
        interface: &'static Interface,
        key: &[u8],
    ) -> Arc<GrainEntry> {
        let hosted = self
            .silo
            .as_ref()
            .and_then(|silo| silo.find(interface.name));
        match hosted {
            Some(grain_type) if key.len() <= MAX_KEY_BYTES => grain_type.entry(self, key, 0),
            _ => GrainEntry::unhosted(self, interface, key),
        }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.timeouts.close();
    }
}
