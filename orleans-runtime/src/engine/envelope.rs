//! The callee's half of a call.

use std::mem::{self, ManuallyDrop};
use std::time::Duration;

use orleans_core::queue::{CallHandle, Callee, Finished, FreeCell};
use orleans_core::{Error, ErrorKind, Outcome};
use tokio::time::Instant;

use super::waker::is_grain_waker;
use super::{Admission, Body, Message, Request, Timeouts, cell_pool};
use crate::engine::activation::SharedWaiter;
use crate::message::{AnyValue, Headers, Reply};
use crate::support::{CachedNow, catch_panic, wake};

/// A call in the hands of whoever must answer it.
///
/// If it is dropped unanswered, the caller gets `ShuttingDown`.
pub(crate) struct Envelope(pub(crate) Callee<Message>);

impl Envelope {
    /// Wraps a message that nobody waits for.
    #[inline(always)]
    pub(crate) fn unattended(body: impl FnOnce() -> Body, headers: Headers) -> Self {
        let mut cell = cell_pool::take_unwatched();
        cell.set_body(body);
        cell.headers = headers;
        Self(cell.open_unattended())
    }

    /// The method and its arguments, unless this is a signal or the turn has taken them.
    #[inline]
    pub(crate) fn request(&self) -> Option<&Request> {
        match &self.0.body {
            Body::Request(request) => Some(request),
            _ => None,
        }
    }

    /// Takes the method and its arguments, and leaves any other body.
    #[inline(always)]
    pub(crate) fn take_request(&mut self) -> Option<Request> {
        self.0.take_request()
    }

    #[inline]
    pub(crate) fn take_body(&mut self) -> Body {
        mem::take(&mut self.0.body)
    }

    pub(crate) fn headers(&self) -> &Headers {
        &self.0.headers
    }

    /// The turn that made this call, if a turn did.
    pub(crate) fn waiter(&self) -> Option<&SharedWaiter> {
        self.0.waiter.as_ref()
    }

    /// Whether a turn of this silo made it.
    pub(crate) fn is_from_turn_here(&self) -> bool {
        self.waiter().is_some_and(|waiter| waiter.turn().is_some())
    }

    pub(crate) fn handle(&self) -> CallHandle<Message> {
        self.0.handle()
    }

    /// When the caller stops waiting. `timeouts` must belong to the call's target.
    pub(crate) fn deadline(&self, timeouts: &Timeouts) -> Option<Instant> {
        timeouts.instant(self.deadline_nanos(timeouts))
    }

    /// The deadline in nanoseconds on the clock of `timeouts`, or `Deadline::LATEST` for never.
    #[inline]
    pub(crate) fn deadline_nanos(&self, timeouts: &Timeouts) -> u64 {
        self.0.deadline(|| timeouts.default_deadline())
    }

    /// How much longer the caller will wait. `timeouts` must belong to the call's target.
    #[inline]
    pub(crate) fn time_left(&self, timeouts: &Timeouts, now: &mut CachedNow) -> Duration {
        let now = now.get(&timeouts.clock);
        let deadline = self.0.deadline(|| timeouts.default_deadline_from(now));
        Duration::from_nanos(deadline.saturating_sub(now))
    }

    /// Whether the caller has dropped the call or been told that it timed out.
    pub(crate) fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }

    /// Whether the deadline has passed, even if the sweeper has yet to notice.
    #[inline]
    pub(crate) fn is_overdue(&self, timeouts: &Timeouts) -> bool {
        let has_passed = |deadline| CachedNow::default().has_reached(deadline, &timeouts.clock);
        self.0.stamped_deadline().is_some_and(has_passed)
    }

    /// Records that the call may run from here on. A cancelled or overdue one is answered instead.
    #[inline]
    pub(crate) fn start(self, timeouts: &Timeouts) -> Option<Self> {
        if self.try_start(timeouts) {
            return Some(self);
        }
        self.expire(timeouts);
        None
    }

    /// As [`start`](Self::start), but after `false` the call has yet to be expired.
    #[inline]
    pub(crate) fn try_start(&self, timeouts: &Timeouts) -> bool {
        !self.is_overdue(timeouts) && self.0.start()
    }

    /// Fails a call that can no longer start. A sweeper that ends expires every call, whatever its
    /// deadline.
    #[cold]
    pub(crate) fn expire(self, timeouts: &Timeouts) {
        match timeouts.is_closed() {
            true => self.fail(super::shutting_down()),
            false => self.fail(expired_in_queue()),
        }
    }

    /// Takes back [`start`](Self::start), on learning that the call did not run after all.
    pub(crate) fn unstart(&self) {
        self.0.unstart();
    }

    /// Gives a one-way call to `enqueue`, in an envelope of its own, and then tells its sender.
    ///
    /// Gives `None` if the sender has stopped waiting.
    pub(crate) fn accept<T>(
        self,
        timeouts: &Timeouts,
        enqueue: impl FnOnce(Self) -> T,
    ) -> Option<T> {
        let mut sent = self.start(timeouts)?;
        let headers = mem::take(&mut sent.0.headers);
        let mut accepted = Self::unattended(|| sent.take_body(), headers);
        accepted.0.peer = sent.0.peer.take();
        accepted.0.admission = Admission::Counted;
        accepted.0.route.cascade = sent.0.route.cascade;
        let enqueued = enqueue(accepted);
        sent.reply(Reply::Done);
        Some(enqueued)
    }

    /// Completes the call.
    #[inline(always)]
    pub(crate) fn reply(self, reply: Reply) {
        self.reply_with(|| Body::Reply(reply), || ());
    }

    /// Completes the call with a method's value. If nobody takes the value, dropping it runs users'
    /// code, so `now` is cleared.
    #[inline(always)]
    pub(crate) fn reply_value(self, value: AnyValue, now: &mut CachedNow) {
        let value = ManuallyDrop::new(value);
        if self.0.is_unattended() && !value.needs_drop() {
            return self.reply_with(|| Body::Empty, || ());
        }
        let body = || Body::Reply(Reply::Value(ManuallyDrop::into_inner(value)));
        self.reply_with(body, || now.clear());
    }

    /// Completes the call with a body that is made in place. `on_discard` runs if no caller takes
    /// it.
    #[inline(always)]
    fn reply_with(mut self, body: impl FnOnce() -> Body, on_discard: impl FnOnce()) {
        self.0.set_body(body);
        match self.0.finish() {
            Finished::Delivered(None) => {}
            // Waking a grain only queues it, so it need not wait for the end of the batch.
            Finished::Delivered(Some(caller)) if is_grain_waker(&caller) => caller.wake(),
            Finished::Delivered(Some(caller)) => wake(caller),
            Finished::Unclaimed(cell) => {
                discard(cell);
                on_discard();
            }
        }
    }

    #[cold]
    pub(crate) fn fail(self, error: Error) {
        self.reply(Reply::Error(error));
    }
}

/// Drops a reply that nobody waits for, whose destructor may panic.
#[inline(never)]
fn discard(cell: FreeCell<Message>) {
    catch_panic(|| match cell.pool {
        cell_pool::UNWATCHED => cell_pool::put_unwatched(cell),
        _ => drop(cell),
    });
}

#[cold]
pub(crate) fn expired_in_queue() -> Error {
    let message = "the deadline passed before the call could start";
    Error::not_run(ErrorKind::Timeout, message)
}

#[cold]
pub(crate) fn expired_unanswered() -> Error {
    let message = "the deadline passed before the reply came";
    Error::new(ErrorKind::Timeout, Outcome::Unknown, message)
}
