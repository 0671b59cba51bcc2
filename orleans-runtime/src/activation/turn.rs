//! What the runtime knows of a turn, apart from its future.

use std::cell::{Cell, OnceCell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use orleans_core::Error;
use tokio::time::Instant;

use super::{Access, Generation, TurnFuture, Waiter};
use crate::call::Headers;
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
    /// Its place in the interface, if it is a method.
    pub(super) method: Option<usize>,
    /// Those of its call, unless a filter or its span has changed them.
    headers: RefCell<Headers>,
    /// The grain and method of the latest call that it waited for.
    latest_call: Cell<Option<(Arc<Slot>, &'static str)>>,
    /// How often the search for slow turns has seen it.
    sightings: Cell<u8>,
}

/// A turn that is seen this often, half a period apart, has run for a whole period.
const SLOW_SIGHTINGS: u8 = 3;

impl TurnInfo {
    #[inline]
    pub(super) fn new(
        mut envelope: Envelope,
        name: &'static str,
        exclusive: bool,
        purpose: Purpose,
    ) -> Self {
        Self {
            headers: RefCell::new(std::mem::take(&mut envelope.0.headers)),
            envelope,
            name,
            exclusive,
            purpose,
            waiter: OnceCell::new(),
            method: None,
            latest_call: Cell::new(None),
            sightings: Cell::new(0),
        }
    }

    /// Counts one sighting by the search for slow turns, and warns once if the turn is one.
    pub(super) fn inspect(&self, slot: &Slot, period: Duration) {
        self.sightings.set(self.sightings.get().saturating_add(1));
        if self.sightings.get() != SLOW_SIGHTINGS {
            return;
        }
        // Each call that is still out holds the waiter.
        let has_calls_out = self.waiter.get().is_some_and(|w| Arc::strong_count(w) > 1);
        let waiting_for = match self.latest_call.take().filter(|_| has_calls_out) {
            Some((grain, method)) => format!("calls that it made, the latest to {grain}.{method}"),
            None => "something other than a call, such as the store, a timer or IO".to_owned(),
        };
        tracing::warn!(grain = %slot, turn = self.name, waiting_for, "a turn has run for over {period:?}");
    }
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

    pub(crate) fn headers(&self) -> Headers {
        self.info.headers.borrow().clone()
    }

    pub(crate) fn set_headers(&self, headers: Headers) {
        self.info.headers.replace(headers);
    }

    /// This turn as the waiter for a call that it is making to `method` of `grain`.
    pub(crate) fn waiter_for(&self, grain: &Arc<Slot>, method: &'static str) -> Arc<Waiter> {
        let info = self.info;
        info.latest_call.set(Some((grain.clone(), method)));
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
