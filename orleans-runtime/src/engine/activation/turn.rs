//! What the runtime knows of a turn, apart from its future.

use std::cell::{Cell, OnceCell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use orleans_core::Error;
use orleans_core::queue::Callee;
use tracing::Span;

use super::{Access, Generation, SharedWaiter, TurnFuture, Waiter};
use crate::engine::survey::{Sighting, Wait};
use crate::engine::{Envelope, GrainEntry, Message, TransactionTurn};
use crate::message::{Headers, Method, Reply, TurnKind};
use crate::support::{Block, catch_panic};

type Begin = dyn for<'a> FnOnce(Access<'a>) -> TurnFuture<'a> + Send;

/// A turn that is not a call to a method of the interface.
pub(crate) struct Job {
    /// The name that errors and logs show in place of a method's.
    pub(crate) name: &'static str,
    pub(crate) kind: TurnKind,
    pub(crate) exclusive: bool,
    /// The instance that the job is for. With `None` it runs on any instance, activates the grain
    /// if need be, and counts as use of the grain.
    pub(crate) generation: Option<Generation>,
    /// Whether it runs in place of an instance. Any that there is goes first, without its hook, and the
    /// next is made only afterwards.
    pub(crate) replaces_instance: bool,
    /// Makes the turn's future, just before its first poll.
    pub(crate) begin: Box<Begin>,
}

/// Why a turn runs, which decides what happens when it ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// A call, or a job for any instance. It counts as use of the grain, which puts off idle
    /// collection.
    Call,
    Background,
    Activate,
    Deactivate,
    /// A job in place of an instance.
    Replace,
}

pub(super) struct TurnInfo {
    pub(super) envelope: Envelope,
    pub(super) name: &'static str,
    pub(super) exclusive: bool,
    pub(super) purpose: Purpose,
    kind: TurnKind,
    /// Whether the turn has been polled. Kept only for a turn that overlaps an earlier one.
    pub(super) has_begun: bool,
    /// The method's index in the interface, or `u16::MAX` if the turn is not a method.
    pub(super) method: u16,
    /// When the turn began, if it is counted.
    pub(super) began: Option<u64>,
    /// Made on first use, so that `TurnInfo` stays cheap to move.
    extras: OnceCell<Block<Extras>>,
}

#[derive(Default)]
struct Extras {
    /// Made when the turn first waits for a call.
    waiter: OnceCell<SharedWaiter>,
    /// The grain and method of the latest call that it was seen to wait for.
    latest_call: Cell<Option<(Arc<GrainEntry>, &'static Method)>>,
    /// Replaces the call's headers, if a filter or the turn's span has changed them.
    headers: RefCell<Option<Headers>>,
    transaction: OnceCell<Arc<dyn TransactionTurn>>,
    /// Entered for each poll.
    span: OnceCell<Span>,
    /// When the search for slow turns first saw this turn.
    first_seen: OnceCell<u64>,
    is_logged_as_slow: Cell<bool>,
}

impl TurnInfo {
    #[inline]
    pub(super) fn new(
        envelope: Envelope,
        (name, kind): (&'static str, TurnKind),
        exclusive: bool,
        purpose: Purpose,
    ) -> Self {
        Self {
            envelope,
            name,
            exclusive,
            purpose,
            kind,
            has_begun: false,
            method: u16::MAX,
            began: None,
            extras: OnceCell::new(),
        }
    }

    #[inline(always)]
    pub(super) fn of_call(call: Envelope, method: &Method, began: Option<u64>) -> Self {
        Self {
            method: method.short_index(),
            began,
            ..Self::new(
                call,
                (method.name, TurnKind::Method),
                method.exclusive,
                Purpose::Call,
            )
        }
    }

    /// For code that runs outside turns and has only `headers`. It has no deadline, is never
    /// cancelled, and its calls start fresh chains.
    pub(super) fn outside_turns(headers: Headers) -> Self {
        let envelope = Envelope::unattended(Default::default, headers);
        let info = Self::new(
            envelope,
            ("stream", TurnKind::Stream),
            false,
            Purpose::Background,
        );
        (info.extras().waiter).get_or_init(|| SharedWaiter::new(Waiter::Nobody));
        info
    }

    #[inline]
    fn extras(&self) -> &Extras {
        self.extras.get_or_init(|| Block::new_with(Extras::default))
    }

    /// This turn as the waiter for its calls. The caller of `serving` waits for it in turn.
    #[inline]
    pub(super) fn waiter(
        &self,
        entry: &Arc<GrainEntry>,
        serving: &Callee<Message>,
    ) -> &SharedWaiter {
        let make = || Waiter::new(entry, (self.name, self.kind()), self.exclusive, serving);
        self.extras().waiter.get_or_init(make)
    }

    #[inline]
    pub(super) fn kind(&self) -> TurnKind {
        match (self.kind, self.transaction()) {
            (TurnKind::Method, Some(transaction)) if transaction.is_post() => TurnKind::Post,
            (kind, _) => kind,
        }
    }

    pub(super) fn has_waiter(&self) -> bool {
        (self.extras.get()).is_some_and(|it| it.waiter.get().is_some())
    }

    /// Whether the search for slow turns has seen it.
    #[inline]
    pub(super) fn is_watched(&self) -> bool {
        (self.extras.get()).is_some_and(|it| it.first_seen.get().is_some())
    }

    pub(super) fn note_call(&self, grain: &Arc<GrainEntry>, method: &'static Method) {
        self.extras().latest_call.set(Some((grain.clone(), method)));
    }

    #[inline]
    pub(super) fn headers(&self) -> Headers {
        let changed = self.extras.get().and_then(|it| it.headers.borrow().clone());
        changed.unwrap_or_else(|| self.envelope.headers().inherited().clone())
    }

    pub(super) fn set_headers(&self, headers: Headers) {
        if self.extras.get().is_some() || !headers.is_copy_of(self.envelope.headers()) {
            self.extras().headers.replace(Some(headers));
        }
    }

    pub(super) fn set_transaction(&self, transaction: Arc<dyn TransactionTurn>) {
        self.extras().transaction.get_or_init(|| transaction);
    }

    #[inline]
    pub(super) fn transaction(&self) -> Option<&Arc<dyn TransactionTurn>> {
        self.extras.get()?.transaction.get()
    }

    pub(super) fn set_span(&self, span: Span) -> &Span {
        self.extras().span.get_or_init(|| span)
    }

    #[inline]
    pub(super) fn span(&self) -> Option<&Span> {
        self.extras.get()?.span.get()
    }

    /// Ends the turn's waits and its span, and gives the call that it served.
    #[inline(always)]
    pub(super) fn end(self) -> Envelope {
        let Self {
            envelope, extras, ..
        } = self;
        if let Some(extras) = extras.into_inner() {
            drop_extras(extras);
        }
        envelope
    }

    /// Counts the turn's age from `now`, unless it has one.
    pub(super) fn watch(&self, now: u64) {
        self.extras().first_seen.get_or_init(|| now);
    }

    /// How long the turn has been watched, and so has run at least.
    pub(super) fn age(&self, now: u64) -> Duration {
        let first_seen = self.extras().first_seen.get().map_or(now, |it| *it);
        Duration::from_nanos(now.saturating_sub(first_seen))
    }

    /// The call that it was last seen to wait for, if any of its calls is unanswered.
    fn awaited_call(&self) -> Option<(Arc<GrainEntry>, &'static Method)> {
        let Extras {
            waiter,
            latest_call,
            ..
        } = self.extras();
        let latest = latest_call.take();
        latest_call.set(latest.clone());
        // Each unanswered call holds a clone of the waiter.
        latest.filter(|_| waiter.get().is_some_and(|it| !it.is_unique()))
    }

    pub(super) fn sighting(&self, entry: &Arc<GrainEntry>, now: u64) -> Sighting {
        let since_start = self
            .began
            .map(|began| Duration::from_nanos(now.saturating_sub(began)));
        Sighting {
            entry: entry.clone(),
            turn: self.name,
            age: self.age(now).max(since_start.unwrap_or_default()),
            wait: self
                .awaited_call()
                .map_or(Wait::Other, |(grain, method)| Wait::Call(grain, method)),
        }
    }

    /// Warns, once, that the turn has run for `period`.
    pub(super) fn log_as_slow(&self, entry: &GrainEntry, period: Duration) {
        if self.extras().is_logged_as_slow.replace(true) {
            return;
        }
        let waiting_for = match self.awaited_call() {
            Some((grain, method)) => {
                format!("calls that it made, such as one to {grain}.{}", method.name)
            }
            None => "something other than a call, such as the store, a timer or IO".to_owned(),
        };
        tracing::warn!(grain = %entry, turn = self.name, waiting_for, "a turn has run for over {period:?}");
    }
}

/// Catches a panic, since closing a span runs the subscriber's code.
#[inline(never)]
fn drop_extras(extras: Block<Extras>) {
    catch_panic(|| drop(extras));
}

impl Drop for Extras {
    /// Ends the waiter, so that calls which outlive the turn no longer link to it.
    fn drop(&mut self) {
        if let Some(waiter) = self.waiter.take() {
            Waiter::end(waiter);
        }
    }
}

pub(super) struct Ended {
    pub(super) info: TurnInfo,
    /// An error if it panicked.
    pub(super) result: Result<Reply, Error>,
}

impl Job {
    /// Whether the job may run on the entry's current instance.
    pub(super) fn is_for(&self, entry: &GrainEntry) -> bool {
        self.generation.is_none() || self.generation == entry.lifecycle.generation()
    }
}
