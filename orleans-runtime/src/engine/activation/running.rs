//! The turn that a thread is polling, for the code inside it to ask about.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::Arc;
use std::task::Waker;

use orleans_core::Error;
use orleans_core::queue::Deadline;
use tokio::time::Instant;
use tracing::Span;

use super::SharedWaiter;
use super::turn::{Purpose, TurnInfo};
use crate::engine::waker::is_grain_waker;
use crate::engine::{Envelope, GrainEntry, TransactionTurn};
use crate::message::{Caller, Headers, Method, TurnKind};
use crate::support::panicked;

thread_local! {
    static RUNNING: Cell<*const Running<'static>> = const { Cell::new(ptr::null()) };
}

/// Gives `f` the turn that this thread is polling, if it is polling one.
#[inline(always)]
pub(crate) fn with_running<T>(f: impl FnOnce(Option<&Running<'_>>) -> T) -> T {
    // SAFETY: the pointer is set only while `Running::enter`, further up this stack, borrows its
    // target. `f` takes any lifetime, so it can't keep the reference.
    f(unsafe { RUNNING.get().as_ref() })
}

/// A turn's [`TurnInfo`], or the means to make it when it is first asked for.
pub(super) trait HasTurnInfo {
    fn info(&self) -> &TurnInfo;
}

/// A turn that is being given its first poll.
pub(super) trait NewTurn: HasTurnInfo {
    /// Takes the turn's info. Call it once at most.
    fn take_info(&mut self) -> TurnInfo;

    /// As [`Headers::wants_span`], for its call.
    fn wants_span(&self) -> bool;
}

impl HasTurnInfo for Option<TurnInfo> {
    #[inline]
    fn info(&self) -> &TurnInfo {
        self.as_ref().expect("it is taken after the poll")
    }
}

impl NewTurn for Option<TurnInfo> {
    #[inline(always)]
    fn take_info(&mut self) -> TurnInfo {
        self.take().expect("it is taken once")
    }

    #[inline(always)]
    fn wants_span(&self) -> bool {
        self.info().envelope.headers().wants_span()
    }
}

impl HasTurnInfo for TurnInfo {
    fn info(&self) -> &TurnInfo {
        self
    }
}

pub(crate) struct Running<'a> {
    entry: &'a Arc<GrainEntry>,
    turn: &'a dyn HasTurnInfo,
    has_sent: Cell<bool>,
}

impl<'a> Running<'a> {
    #[inline(always)]
    pub(super) fn new(entry: &'a Arc<GrainEntry>, turn: &'a dyn HasTurnInfo) -> Self {
        let has_sent = Cell::new(false);
        Self {
            entry,
            turn,
            has_sent,
        }
    }

    /// Whether this is the poll's first one-way call, which is not charged to tokio's budget. The
    /// lane counts the turn already, and each of its yields may cost a system call.
    #[inline(always)]
    pub(crate) fn take_free_send(&self) -> bool {
        !self.has_sent.replace(true)
    }

    /// Runs `poll` with this as the running turn. A panic is given as an error.
    #[inline(always)]
    pub(super) fn poll<T>(&self, method: u16, poll: impl FnOnce() -> T) -> Result<T, Error> {
        self.entry.lifecycle.note_poll(method);
        self.enter(poll)
    }

    /// As [`poll`](Self::poll), for code that may run beside the grain's turns.
    #[inline(always)]
    pub(super) fn enter<T>(&self, poll: impl FnOnce() -> T) -> Result<T, Error> {
        let outer = RUNNING.with(|running| running.replace(ptr::from_ref(self).cast()));
        let polled = catch_unwind(AssertUnwindSafe(poll));
        RUNNING.with(|running| running.set(outer));
        polled.map_err(panicked)
    }

    pub(crate) fn envelope(&self) -> &Envelope {
        &self.turn.info().envelope
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        self.envelope().deadline(self.entry.timeouts())
    }

    /// The deadline and headers of a call that this turn makes to `target`.
    #[inline]
    pub(crate) fn inherited_by(&self, target: &GrainEntry) -> (Deadline, Headers) {
        let (turn, own) = (self.turn.info(), self.entry.timeouts());
        let deadline = match turn.envelope.deadline_nanos(own) {
            Deadline::LATEST => Deadline::Unstamped,
            time if ptr::eq(own, target.timeouts()) => Deadline::At(time),
            _ => (self.deadline()).map_or(Deadline::Unstamped, |at| target.timeouts().deadline(at)),
        };
        (deadline, turn.headers())
    }

    /// Sets the span that every later poll of this turn enters.
    pub(crate) fn set_span(&self, span: Span) -> &Span {
        self.turn.info().set_span(span)
    }

    pub(crate) fn entry(&self) -> &Arc<GrainEntry> {
        self.entry
    }

    pub(crate) fn transaction(&self) -> Option<&Arc<dyn TransactionTurn>> {
        self.turn.info().transaction()
    }

    pub(crate) fn set_transaction(&self, transaction: Arc<dyn TransactionTurn>) {
        self.turn.info().set_transaction(transaction);
    }

    pub(crate) fn has_made_calls(&self) -> bool {
        self.turn.info().has_waiter()
    }

    pub(crate) fn kind(&self) -> TurnKind {
        self.turn.info().kind()
    }

    /// This turn as the maker of a call.
    #[inline]
    pub(crate) fn as_caller(&self) -> Caller {
        Caller::grain(
            self.entry.interface().name,
            self.entry.key_bytes(),
            self.kind(),
        )
    }

    pub(crate) fn is_activation(&self) -> bool {
        self.turn.info().purpose == Purpose::Activate
    }

    pub(crate) fn is_cancelled(&self) -> bool {
        self.envelope().is_cancelled() || self.envelope().is_overdue(self.entry.timeouts())
    }

    pub(crate) fn headers(&self) -> Headers {
        self.turn.info().headers()
    }

    pub(crate) fn set_headers(&self, headers: Headers) {
        self.turn.info().set_headers(headers);
    }

    /// Names a call that this turn is polling with `waker`, unless that can wait. A turn's first
    /// inspection polls again whatever has the grain's own waker.
    #[inline]
    pub(crate) fn note_poll_of(
        &self,
        grain: &Arc<GrainEntry>,
        method: &'static Method,
        waker: &Waker,
    ) {
        if !is_grain_waker(waker) || self.turn.info().is_watched() {
            self.note_call(grain, method);
        }
    }

    /// Names the call that this turn waits for, in case it proves slow.
    #[inline(never)]
    pub(crate) fn note_call(&self, grain: &Arc<GrainEntry>, method: &'static Method) {
        self.turn.info().note_call(grain, method);
    }

    /// This turn as the waiter for a call that it is making.
    #[inline]
    pub(crate) fn waiter(&self) -> SharedWaiter {
        let info = self.turn.info();
        info.waiter(self.entry, &info.envelope.0).clone()
    }
}
