//! The futures that a reference's methods return.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use orleans_core::queue::{Caller, Deadline, Spare};
use orleans_core::{Error, ErrorKind, Result};
use tokio::task::coop;

use super::detour;
use crate::activation::{Running, with_running};
use crate::dispatch::{Body, Letter, Request, Slot};
use crate::interface::{Method, Parcel, Reply};

/// A call to a grain. Await it for the method's result.
///
/// Nothing is sent before its first poll, and calls from one task to one grain start in the order
/// of their first polls. It takes its headers and its deadline from the turn that created it.
/// Dropping it cancels it: a queued call never starts, and a running one
/// [can see](crate::call::is_cancelled) that nobody waits.
#[must_use = "nothing is sent until a call is awaited"]
pub struct Call<T, E = Error> {
    erased: ErasedCall,
    restore_type: fn(Reply) -> Result<T, E>,
}

/// A call whose result nobody waits for. It completes once the grain's mailbox has the call.
#[must_use = "nothing is sent until a call is awaited"]
pub struct OneWay(ErasedCall);

/// The request waits in its cell from the start, so that this stays small and little is moved.
struct ErasedCall {
    /// `None` if the reference is detached.
    target: Option<Arc<Slot>>,
    method: &'static Method,
    /// At most one of these three is set, in this order, and none once the call has completed.
    unsent: Option<Spare<Letter>>,
    sent: Option<Caller<Letter>>,
    /// It has failed already, or is on a way that most calls don't take. Boxed twice to stay thin.
    detour: Option<Box<BoxFuture<'static, Reply>>>,
    deadline: Deadline,
    /// Whether the deadline came from [`Call::timeout`] rather than from the running call.
    has_own_deadline: bool,
}

#[cold]
fn replied(reply: Reply) -> Option<Box<BoxFuture<'static, Reply>>> {
    Some(Box::new(Box::pin(std::future::ready(reply))))
}

impl<T, E> Call<T, E> {
    #[inline]
    pub(crate) fn new(
        target: &Arc<Slot>,
        method: &'static Method,
        arguments: impl Send + 'static,
        restore_type: fn(Reply) -> Result<T, E>,
    ) -> Self {
        let mut cell = target.ledger().cell();
        cell.set_body_with(|| {
            Body::Request(Request {
                method,
                arguments: Parcel::new(arguments),
                one_way: false,
            })
        });
        let deadline = with_running(|running| match running {
            None => Deadline::Unstamped,
            Some(running) => inherit(running, target, &mut cell),
        });
        let erased = ErasedCall {
            target: Some(target.clone()),
            method,
            unsent: Some(cell),
            sent: None,
            detour: None,
            deadline,
            has_own_deadline: false,
        };
        Self {
            erased,
            restore_type,
        }
    }

    #[cold]
    pub(crate) fn detached(
        grain: &str,
        method: &'static Method,
        restore_type: fn(Reply) -> Result<T, E>,
    ) -> Self {
        let cause = "the reference was decoded outside the runtime; pass it to `Client::attach`";
        let message = format_args!("{grain}.{}: {cause}", method.name);
        let erased = ErasedCall {
            target: None,
            method,
            unsent: None,
            sent: None,
            detour: replied(Reply::Error(Error::not_run(ErrorKind::Config, message))),
            deadline: Deadline::Unstamped,
            has_own_deadline: false,
        };
        Self {
            erased,
            restore_type,
        }
    }

    /// Gives up after `timeout`, counted from now, in place of the inherited or default deadline.
    ///
    /// It has no effect after the first poll.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        if let Some(target) = &self.erased.target {
            self.erased.deadline = target.ledger().deadline_in(timeout);
            self.erased.has_own_deadline = true;
        }
        self
    }

    /// Sets a header, which the grain and every grain that it calls
    /// [can read](crate::call::header).
    ///
    /// A call with over 64 headers, or over 16 KiB of them, fails as `TooLarge`. It has no effect
    /// after the first poll.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let call = &mut self.erased;
        if let (Some(target), Some(cell)) = (&call.target, &mut call.unsent)
            && let Err(error) = cell.headers.set(name.into(), value.into())
        {
            call.unsent = None;
            call.detour = replied(Reply::Error(target.name_in(error, call.method.name)));
        }
        self
    }

    /// Makes the call one-way: done once the mailbox has it, whatever the method then does.
    ///
    /// It keeps the headers. If the mailbox is full it waits for room, for as long as
    /// [`timeout`](Self::timeout) or the default allows. Once accepted, it doesn't expire.
    pub fn send(mut self) -> OneWay {
        let call = &mut self.erased;
        if let Some(cell) = &mut call.unsent
            && let Body::Request(request) = &mut cell.body
        {
            request.one_way = true;
        }
        if !call.has_own_deadline {
            call.deadline = Deadline::Unstamped;
        }
        OneWay(self.erased)
    }
}

/// Gives `letter` the running call's headers, and gives its deadline on the clock of `target`.
#[inline(never)]
fn inherit(running: &Running<'_>, target: &Slot, letter: &mut Letter) -> Deadline {
    letter.headers = running.headers();
    let deadline = running.deadline();
    deadline.map_or(Deadline::Unstamped, |at| target.ledger().deadline(at))
}

impl ErasedCall {
    /// Takes the short way as far as it goes, and gives the value if that is where it ends. After
    /// `None`, [`poll_rest`](Self::poll_rest) is next.
    #[inline(always)]
    fn poll_value(&mut self, cx: &mut Context<'_>) -> Option<Parcel> {
        if self.unsent.is_some() {
            return self.send(cx);
        }
        let caller = self.sent.take_if(|caller| caller.is_finished())?;
        self.receive(caller, cx)
    }

    #[inline(never)]
    fn send(&mut self, cx: &mut Context<'_>) -> Option<Parcel> {
        let (target, cell) = (self.target.as_ref()?, self.unsent.take()?);
        if detour::is_needed(target, self.method) {
            let mut detour = detour::take(target.clone(), self.method, cell, self.deadline);
            // This poll sends it, and so can't wait for the budget as later ones do.
            self.detour = match detour.poll_unpin(cx) {
                Poll::Ready(reply) => replied(reply),
                Poll::Pending => Some(Box::new(detour)),
            };
            return None;
        }
        // A call that completes at once is charged to the budget, but only after it has been sent:
        // waiting before that would reorder calls.
        let value = send(target, cell, self.deadline, cx.waker(), &mut self.sent)?;
        if charge(cx).is_pending() {
            self.detour = replied(Reply::Value(value));
            return None;
        }
        Some(value)
    }

    #[inline(never)]
    fn receive(&mut self, caller: Caller<Letter>, cx: &Context<'_>) -> Option<Parcel> {
        let target = self.target.as_ref()?;
        match target.poll_reply(caller, cx.waker()) {
            Ok(Reply::Value(value)) => return Some(value),
            Ok(reply) => self.detour = replied(named(target, self.method, reply)),
            Err(caller) => self.sent = Some(caller),
        }
        None
    }

    #[inline(always)]
    fn poll_rest(&mut self, cx: &mut Context<'_>) -> Poll<Reply> {
        if let (Some(target), Some(caller)) = (&self.target, &self.sent)
            && caller.will_wake(cx.waker())
            && !target.ledger().is_closed()
        {
            return Poll::Pending;
        }
        self.poll_otherwise(cx)
    }

    #[inline(never)]
    fn poll_otherwise(&mut self, cx: &mut Context<'_>) -> Poll<Reply> {
        let budget = ready!(coop::poll_proceed(cx));
        let reply = if let (Some(target), Some(caller)) = (&self.target, self.sent.take()) {
            match target.poll_reply(caller, cx.waker()) {
                Ok(reply) => named(target, self.method, reply),
                Err(caller) => {
                    self.sent = Some(caller);
                    return Poll::Pending;
                }
            }
        } else {
            let detour = self.detour.as_mut();
            ready!(
                detour
                    .expect("a call was polled after it completed")
                    .poll_unpin(cx)
            )
        };
        self.detour = None;
        budget.made_progress();
        Poll::Ready(reply)
    }
}

impl Drop for ErasedCall {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(caller) = self.sent.take()
            && let Some(target) = &self.target
        {
            target.abandon(caller);
        }
    }
}

#[inline]
fn charge(cx: &mut Context<'_>) -> Poll<()> {
    coop::poll_proceed(cx).map(|budget| budget.made_progress())
}

/// As [`Slot::call_from_here`], with the running turn as the waiter.
#[inline(always)]
pub(super) fn send(
    target: &Arc<Slot>,
    mut cell: Spare<Letter>,
    deadline: Deadline,
    waker: &Waker,
    sent: &mut Option<Caller<Letter>>,
) -> Option<Parcel> {
    // The turn that waits is the one that polls, which need not be the one that created the call.
    with_running(|running| {
        if let Some(running) = running
            && let Body::Request(request) = &cell.body
            && !request.one_way
        {
            cell.waiter = Some(running.waiter_for(target, request.method.name));
        }
    });
    target.call_from_here(cell, deadline, waker, sent)
}

/// Puts the names of the grain and the method into any error in `reply`.
#[inline(never)]
pub(super) fn named(target: &Arc<Slot>, method: &'static Method, reply: Reply) -> Reply {
    match reply {
        Reply::Error(error) => Reply::Error(target.name_in(error, method.name)),
        Reply::Stream(items) => {
            let target = target.clone();
            let named = items.map(move |item| item.map_err(|e| target.name_in(e, method.name)));
            Reply::Stream(named.boxed())
        }
        reply => reply,
    }
}

impl<T: 'static, E> Future for Call<T, E> {
    type Output = Result<T, E>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        match self.erased.poll_value(cx).map(Parcel::try_open) {
            Some(Ok(value)) => Poll::Ready(Ok(value)),
            Some(Err(other)) => Poll::Ready((self.restore_type)(Reply::Value(other))),
            None => self.erased.poll_rest(cx).map(self.restore_type),
        }
    }
}

impl Future for OneWay {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        if self.0.unsent.is_some() {
            // A one-way call is never run directly, so it gives no value.
            self.0.send(cx);
        }
        self.0.poll_rest(cx).map(|reply| match reply {
            Reply::Error(error) => Err(error),
            _ => Ok(()),
        })
    }
}

impl<T, E> fmt::Debug for Call<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let method = self.erased.method.name;
        f.debug_tuple("Call").field(&method).finish()
    }
}

impl fmt::Debug for OneWay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OneWay").field(&self.0.method.name).finish()
    }
}
