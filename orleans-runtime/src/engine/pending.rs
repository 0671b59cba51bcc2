//! The caller's half of a call.

use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use orleans_core::queue::{Caller, ReplyStatus};
use orleans_core::{Error, ErrorKind, Outcome};

use super::envelope::{expired_in_queue, expired_unanswered};
use super::{Body, GrainEntry, Message, Timeouts, with_running};
use crate::message::{AnyValue, Reply};

/// A call that has been sent. It times out by itself, and dropping it cancels it.
///
/// Its errors don't name the grain or the method.
pub(crate) struct Pending {
    target: Arc<GrainEntry>,
    /// `None` once the reply has been given out.
    caller: Option<Caller<Message>>,
}

impl Pending {
    #[inline]
    pub(crate) fn new(target: Arc<GrainEntry>, caller: Caller<Message>) -> Self {
        let caller = Some(caller);
        Self { target, caller }
    }

    /// Takes the receipt of a request that has been answered.
    #[inline]
    pub(crate) fn take_receipt(&mut self) -> Option<super::Receipt> {
        self.caller.as_mut()?.reply()?.peer.take()
    }

    /// Cancels the call if it has yet to start, and says whether it did. If so, poll it no more.
    pub(crate) fn withdraw(&mut self) -> bool {
        let Some(caller) = self.caller.take() else {
            return false;
        };
        self.caller = caller.withdraw().err();
        if self.caller.is_none() {
            self.target.note_cancellation();
        }
        self.caller.is_none()
    }
}

/// Ends the call if its reply has come and is a value, as most are. It seldom touches the entry,
/// whose cache line other cores may be writing.
#[inline(always)]
pub(crate) fn take_value(
    target: &GrainEntry,
    caller: &mut Option<Caller<Message>>,
) -> Option<AnyValue> {
    let value = caller.as_mut()?.reply()?.take_value()?;
    Timeouts::recycle(caller.take()?.into_free_cell(), || target.timeouts());
    Some(value)
}

impl GrainEntry {
    /// Polls a call to this grain. With no reply yet, it registers `waker` and gives `caller` back.
    #[inline(never)]
    pub(crate) fn poll_reply(
        self: &Arc<Self>,
        caller: Caller<Message>,
        waker: &Waker,
    ) -> Result<Reply, Caller<Message>> {
        if !caller.is_finished() && !caller.will_wake(waker) {
            // A call that a turn has moved to another task no longer holds that turn up.
            caller.set_detached(with_running(|turn| {
                turn.is_none_or(|it| !it.has_made_calls())
            }));
        }
        Ok(match caller.poll(waker) {
            ReplyStatus::Finished { mut cell, started } => {
                let reply = match mem::take(&mut cell.body) {
                    Body::Reply(reply) => reply,
                    _ => self.unanswered(started, false),
                };
                Timeouts::recycle(cell, || self.timeouts());
                reply
            }
            ReplyStatus::Expired { started } => {
                self.note_cancellation();
                self.unanswered(started, true)
            }
            // The last sweep may have come too early for this call, and there won't be another.
            ReplyStatus::Waiting(caller) if self.timeouts().is_closed() => {
                self.unanswered(caller.abandon(), false)
            }
            ReplyStatus::Waiting(caller) => return Err(caller),
        })
    }

    /// Cancels a call to this grain.
    #[cold]
    pub(crate) fn abandon(self: &Arc<Self>, caller: Caller<Message>) {
        drop(caller);
        self.note_cancellation();
    }

    /// Adds the cause of a timeout, if the router knows of one.
    #[cold]
    pub(crate) fn explained(&self, timeout: Error) -> Error {
        let router = self.node().router.get();
        match router.and_then(|router| router.explain_delay(self)) {
            Some(cause) => Error::new(
                timeout.kind(),
                timeout.outcome(),
                format_args!("{timeout}: {cause}"),
            ),
            None => timeout,
        }
    }

    /// The error for a call that ended without a reply.
    #[cold]
    fn unanswered(&self, started: bool, expired: bool) -> Reply {
        let timed_out = expired && !self.timeouts().is_closed();
        let (kind, outcome, message) = match (timed_out, started) {
            (true, false) => return Reply::Error(self.explained(expired_in_queue())),
            (true, true) => return Reply::Error(self.explained(expired_unanswered())),
            (false, false) => (
                ErrorKind::ShuttingDown,
                Outcome::NotRun,
                "the silo or its runtime stopped before the call could start",
            ),
            (false, true) => (
                ErrorKind::ShuttingDown,
                Outcome::Unknown,
                "the silo or its runtime stopped before the reply came",
            ),
        };
        Reply::Error(Error::new(kind, outcome, message))
    }
}

impl Future for Pending {
    type Output = Reply;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Reply> {
        let Self { target, caller } = &mut *self;
        if let Some(value) = take_value(target, caller) {
            return Poll::Ready(Reply::Value(value));
        }
        let caller = self.caller.take().expect("polled after completion");
        match self.target.poll_reply(caller, cx.waker()) {
            Ok(reply) => Poll::Ready(reply),
            Err(caller) => {
                self.caller = Some(caller);
                Poll::Pending
            }
        }
    }
}

impl Drop for Pending {
    #[inline]
    fn drop(&mut self) {
        if let Some(caller) = self.caller.take() {
            self.target.abandon(caller);
        }
    }
}
