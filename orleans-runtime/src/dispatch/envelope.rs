//! The callee's half of a call, and what it carries.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use orleans_core::queue::{Callee, Deadline, Finished, Spare, Ticket};
use orleans_core::{Error, ErrorKind, Outcome};
use tokio::time::Instant;

use super::{Ledger, ledger, wake};
use crate::Peer;
use crate::activation::{Job, Waiter, contain};
use crate::call::Headers;
use crate::cluster::Travel;
use crate::interface::{Method, Parcel, Reply};

/// A method and its arguments.
pub(crate) struct Request {
    pub(crate) method: &'static Method,
    pub(crate) arguments: Parcel,
    /// Whether the caller waits only for [`Reply::Done`], which says that the mailbox has it.
    pub(crate) one_way: bool,
}

/// All that a caller decides about a call.
pub(crate) struct Outgoing {
    pub(crate) request: Request,
    pub(crate) headers: Headers,
    /// On the clock of the target's [`Ledger`].
    pub(crate) deadline: Deadline,
    /// The turn that waits for the reply.
    pub(crate) waiter: Option<Arc<Waiter>>,
    /// Who sent it, if it came over a connection. Only filters need it.
    pub(crate) peer: Option<Arc<Peer>>,
    pub(crate) travel: Travel,
}

/// The contents of a call's cell: first the request, and then the reply.
#[derive(Default)]
pub(crate) struct Letter {
    pub(crate) body: Body,
    pub(crate) headers: Headers,
    pub(crate) waiter: Option<Arc<Waiter>>,
    pub(crate) peer: Option<Arc<Peer>>,
    pub(crate) admission: Admission,
    pub(crate) travel: Travel,
}

impl Letter {
    /// Like an assignment, but quick when the old body is empty, and safe from its destructor.
    #[inline(always)]
    pub(crate) fn set_body(&mut self, body: Body) {
        self.set_body_with(|| body);
    }

    /// The same for a body that can be made in place.
    #[inline(always)]
    pub(crate) fn set_body_with(&mut self, body: impl FnOnce() -> Body) {
        if !matches!(self.body, Body::Empty) {
            self.drop_body();
        }
        mem::forget(mem::replace(&mut self.body, body()));
    }

    #[cold]
    fn drop_body(&mut self) {
        let body = mem::take(&mut self.body);
        contain(|| drop(body));
    }

    /// Makes it as new, touching only what was used.
    #[inline(always)]
    pub(super) fn clear(&mut self) {
        self.set_body(Body::Empty);
        self.headers = Headers::default();
        self.waiter = None;
        self.peer = None;
        self.admission = Admission::Uncounted;
        self.travel = Travel::default();
    }
}

#[derive(Default)]
#[repr(u64)] // A whole word, so that the tag is never read wider than it was just written.
pub(crate) enum Body {
    #[default]
    Empty,
    Request(Request),
    /// A turn that the runtime asks for, such as a timer's.
    Job(Box<Job>),
    /// Asks the activation to fail a queued call with this error.
    Refusal(Ticket<Letter>, Error),
    /// Asks the activation to start a queued `&self` call, for which a `&self` turn of its own waits.
    Precedence(Ticket<Letter>),
    Reply(Reply),
}

/// How a letter stands with its mailbox's bound.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Admission {
    /// It is a signal, or it found the activation idle and so waits behind nothing.
    #[default]
    Uncounted,
    Counted,
    /// A one-way call past the bound. It is counted and has its place, but its sender still waits.
    AwaitingRoom,
}

/// A call in the hands of whoever must answer it.
///
/// If it is dropped unanswered, the caller gets `ShuttingDown`.
pub(crate) struct Envelope(pub(crate) Callee<Letter>);

impl Envelope {
    /// Wraps a letter that nobody waits for.
    pub(crate) fn unattended(body: Body, headers: Headers) -> Self {
        let mut cell = ledger::unwatched_cell();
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
        self.request()?;
        match self.take_body() {
            Body::Request(request) => Some(request),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn take_body(&mut self) -> Body {
        mem::take(&mut self.0.body)
    }

    pub(crate) fn headers(&self) -> &Headers {
        &self.0.headers
    }

    /// The turn that made this call, if a turn did.
    pub(crate) fn waiter(&self) -> Option<&Arc<Waiter>> {
        self.0.waiter.as_ref()
    }

    /// Whether a turn of this silo made it.
    pub(crate) fn is_from_turn_here(&self) -> bool {
        self.waiter().is_some_and(|waiter| waiter.turn().is_some())
    }

    pub(crate) fn ticket(&self) -> Ticket<Letter> {
        self.0.ticket()
    }

    /// When the caller stops waiting. `ledger` must be that of the call's target.
    pub(crate) fn deadline(&self, ledger: &Ledger) -> Option<Instant> {
        ledger.instant(self.0.deadline(|| ledger.default_deadline()))
    }

    /// How much longer the caller will wait. `ledger` must be that of the call's target.
    #[inline]
    pub(crate) fn time_left(&self, ledger: &Ledger, now: Instant) -> Duration {
        let now = ledger.time(now);
        let deadline = self.0.deadline(|| ledger.default_deadline_from(now));
        Duration::from_nanos(deadline.saturating_sub(now))
    }

    /// Whether the caller has dropped the call or been told that it timed out.
    pub(crate) fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }

    /// Whether the deadline has passed, even if the sweeper has yet to notice.
    #[inline]
    pub(crate) fn is_overdue(&self, ledger: &Ledger) -> bool {
        let deadline = self.0.stamped_deadline();
        deadline.is_some_and(|deadline| deadline <= ledger.now())
    }

    /// Records that the call may run from here on. A cancelled or overdue one is answered instead.
    #[inline]
    pub(crate) fn start(self, ledger: &Ledger) -> Option<Self> {
        if !self.is_overdue(ledger) && self.0.start() {
            return Some(self);
        }
        self.fail(expired_in_queue());
        None
    }

    /// Takes back [`start`](Self::start), on learning that the call did not run after all.
    pub(crate) fn unstart(&self) {
        self.0.unstart();
    }

    /// Gives a one-way call to `enqueue`, in an envelope of its own, and then tells its sender.
    ///
    /// Gives `None` if the sender has stopped waiting.
    pub(crate) fn accept<T>(self, ledger: &Ledger, enqueue: impl FnOnce(Self) -> T) -> Option<T> {
        let mut sent = self.start(ledger)?;
        let mut accepted = Self::unattended(sent.take_body(), mem::take(&mut sent.0.headers));
        accepted.0.peer = sent.0.peer.take();
        accepted.0.admission = Admission::Counted;
        let enqueued = enqueue(accepted);
        sent.reply(Reply::Done);
        Some(enqueued)
    }

    /// Completes the call.
    #[inline(always)]
    pub(crate) fn reply(mut self, reply: Reply) {
        self.0.set_body(Body::Reply(reply));
        let unattended = self.0.is_unattended();
        match self.0.finish() {
            Finished::Delivered(None) => {}
            Finished::Delivered(Some(caller)) => wake(caller),
            Finished::Unclaimed(cell) => discard(cell, unattended),
        }
    }

    #[cold]
    pub(crate) fn fail(self, error: Error) {
        self.reply(Reply::Error(error));
    }
}

/// Drops a reply that nobody waits for, whose destructor may panic.
#[inline(never)]
fn discard(cell: Spare<Letter>, is_unwatched: bool) {
    contain(|| match is_unwatched {
        true => ledger::recycle_unwatched(cell),
        false => drop(cell),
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
