//! A type of grain as the silo holds it, with the type itself erased.

use std::sync::Arc;
use std::time::Duration;

use futures::task::AtomicWaker;
use orleans_core::queue::Contentions;

use super::activation::{Access, Generation, Instance, Launch, TurnFuture};
use super::observe::{MailboxTimes, MethodCounters, SlowTurns};
use super::{Catalog, GrainEntry, Node};
use crate::config::GrainOptions;
use crate::message::{AnyValue, DeactivationReason, Interface, Method, Reminder};

pub(crate) struct GrainType {
    /// Its index in `SiloState::types`.
    pub(crate) index: u16,
    pub(crate) interface: &'static Interface,
    pub(crate) options: GrainOptions,
    pub(crate) catalog: Catalog,
    /// The waker of this type's idle collection.
    pub(crate) collector: AtomicWaker,
    pub(crate) slow_turns: SlowTurns,
    pub(crate) counters: MethodCounters,
    pub(crate) mailbox_times: MailboxTimes,
    pub(crate) vtable: GrainVtable,
}

/// The functions that know a grain's real type.
pub(crate) struct GrainVtable {
    /// Its reply is a `Box<Instance>`.
    pub(crate) activate: fn(&Arc<GrainEntry>, Generation, Duration) -> TurnFuture<'static>,
    pub(crate) methods: Launcher,
    pub(crate) remind: fn(Access<'_>, Reminder) -> TurnFuture<'_>,
    /// It takes a `TopicEvent`. A grain that does not implement it has none.
    pub(crate) on_topic: Option<fn(Access<'_>, AnyValue) -> TurnFuture<'_>>,
    pub(crate) deactivate: fn(Access<'_>, DeactivationReason, Duration) -> TurnFuture<'_>,
}

/// Launches the method at an index. It has two functions, not one that takes an `Access`, so that the
/// arguments fit in registers.
#[derive(Clone, Copy)]
pub(crate) struct Launcher {
    pub(crate) exclusive:
        for<'a> fn(&'a mut Instance, usize, AnyValue, &mut Launch<'a, '_>) -> Option<AnyValue>,
    pub(crate) shared:
        for<'a> fn(&'a Instance, usize, AnyValue, &mut Launch<'a, '_>) -> Option<AnyValue>,
}

impl Launcher {
    /// Launches a method, and gives its value if it returned at once.
    #[inline(always)]
    pub(crate) fn call<'a>(
        &self,
        grain: Access<'a>,
        method: &Method,
        arguments: AnyValue,
        launch: &mut Launch<'a, '_>,
    ) -> Option<AnyValue> {
        match grain {
            Access::Exclusive(grain) => (self.exclusive)(grain, method.index, arguments, launch),
            Access::Shared(grain) => (self.shared)(grain, method.index, arguments, launch),
            Access::None => unreachable!("a method starts only on an instance"),
        }
    }
}

impl GrainType {
    pub(crate) fn new(
        index: u16,
        interface: &'static Interface,
        options: GrainOptions,
        vtable: GrainVtable,
        contentions: &Contentions,
    ) -> Self {
        Self {
            index,
            interface,
            options,
            catalog: Catalog::new(contentions),
            collector: AtomicWaker::new(),
            slow_turns: SlowTurns::new(contentions),
            counters: MethodCounters::new(interface),
            mailbox_times: MailboxTimes::default(),
            vtable,
        }
    }

    /// The entry for `key`, which must be in canonical form and within the length limit.
    #[inline]
    pub(crate) fn entry(&self, node: &Arc<Node>, key: &[u8], worker: u16) -> Arc<GrainEntry> {
        let make = || GrainEntry::hosted(node, self, key, worker);
        self.catalog.get_or_insert(key, worker, make)
    }
}
