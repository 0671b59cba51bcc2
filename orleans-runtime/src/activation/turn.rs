//! What the runtime knows of a turn, apart from its future.

use std::cell::OnceCell;
use std::sync::Arc;

use orleans_core::Error;
use tokio::time::Instant;

use super::{Access, Generation, TurnFuture, Waiter};
use crate::dispatch::{Envelope, Slot};
use crate::interface::Reply;

type Begin = dyn for<'a> FnOnce(Access<'a>) -> TurnFuture<'a> + Send;

/// A turn that is not a call to a method of the interface.
pub(crate) struct Job {
    /// Stands in messages where a method's name would.
    pub(crate) name: &'static str,
    pub(crate) exclusive: bool,
    /// The instance that it is for. With `None` it is for any, activates the grain if need be, and
    /// counts as use of the grain.
    pub(crate) generation: Option<Generation>,
    /// It runs on the lane with no guard against panics, so users' code belongs in the future.
    pub(crate) begin: Box<Begin>,
}

/// Why a turn runs, which decides what happens when it ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// It keeps the grain from idle collection.
    Call,
    Background,
    Activate,
    Deactivate,
}

pub(super) struct TurnInfo {
    pub(super) envelope: Envelope,
    pub(super) name: &'static str,
    pub(super) exclusive: bool,
    pub(super) purpose: Purpose,
    /// Made when the turn first waits for a call.
    pub(super) waiter: OnceCell<Arc<Waiter>>,
}

pub(super) struct Ended {
    pub(super) info: TurnInfo,
    /// An error if it panicked.
    pub(super) result: Result<Reply, Error>,
}

/// The turn that a thread is polling.
pub(crate) struct Running<'a> {
    slot: &'a Arc<Slot>,
    info: &'a TurnInfo,
}

impl<'a> Running<'a> {
    pub(super) fn new(slot: &'a Arc<Slot>, info: &'a TurnInfo) -> Self {
        Self { slot, info }
    }

    pub(crate) fn envelope(&self) -> &Envelope {
        &self.info.envelope
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.envelope().deadline(self.slot.ledger())
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.envelope().is_cancelled() || self.envelope().is_overdue(self.slot.ledger())
    }

    /// This turn as the waiter for a call that it makes.
    pub(crate) fn waiter(&self) -> Arc<Waiter> {
        let info = self.info;
        let make = || Waiter::new(self.slot, info.name, info.exclusive, &info.envelope);
        info.waiter.get_or_init(make).clone()
    }
}

impl Job {
    /// Whether the instance that it was meant for is still there.
    pub(super) fn is_for(&self, slot: &Slot) -> bool {
        self.generation.is_none() || self.generation == slot.life.generation()
    }
}
