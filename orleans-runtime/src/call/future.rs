//! The futures that a reference's methods return.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{fmt, mem};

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
    stage: Stage,
    deadline: Deadline,
    /// Whether the deadline came from [`Call::timeout`] rather than from the running call.
    has_own_deadline: bool,
}

enum Stage {
    Unsent(Spare<Letter>),
    Sent(Caller<Letter>),
    /// It has failed already, or is on a way that most calls don't take. Boxed twice to stay thin.
    Detour(Box<BoxFuture<'static, Reply>>),
    Finished,
}

impl Stage {
    #[cold]
    fn failed(error: Error) -> Self {
        Self::Detour(Box::new(Box::pin(std::future::ready(Reply::Error(error)))))
    }
}

impl<T, E> Call<T, E> {
    #[inline]
    pub(crate) fn new(
        target: &Arc<Slot>,
        method: &'static Method,
        arguments: Parcel,
        restore_type: fn(Reply) -> Result<T, E>,
    ) -> Self {
        let mut cell = target.ledger().cell();
        cell.set_body(Body::Request(Request {
            method,
            arguments,
            one_way: false,
        }));
        let deadline = with_running(|running| match running {
            None => Deadline::Unstamped,
            Some(running) => inherit(running, target, &mut cell),
        });
        let erased = ErasedCall {
            target: Some(target.clone()),
            method,
            stage: Stage::Unsent(cell),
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
            stage: Stage::failed(Error::not_run(ErrorKind::Config, message)),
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
        if let (Some(target), Stage::Unsent(cell)) = (&call.target, &mut call.stage)
            && let Err(error) = cell.headers.set(name.into(), value.into())
        {
            call.stage = Stage::failed(target.name_in(error, call.method.name));
        }
        self
    }

    /// Makes the call one-way: done once the mailbox has it, whatever the method then does.
    ///
    /// It keeps the headers. If the mailbox is full it waits for room, for as long as
    /// [`timeout`](Self::timeout) or the default allows. Once accepted, it doesn't expire.
    pub fn send(mut self) -> OneWay {
        let call = &mut self.erased;
        if let Stage::Unsent(cell) = &mut call.stage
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
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Reply> {
        let (target, caller) = match (&self.target, mem::replace(&mut self.stage, Stage::Finished))
        {
            (Some(target), Stage::Sent(caller)) => (target, caller),
            (Some(target), Stage::Unsent(cell)) if !detour::is_needed(target, self.method) => {
                let caller = send(target, cell, self.deadline, cx.waker());
                // A call that completes at once is charged to the budget, but only now that it has
                // been sent: waiting before that would reorder calls.
                if caller.is_finished() && charge(cx).is_pending() {
                    self.set_stage(Stage::Sent(caller));
                    return Poll::Pending;
                }
                (target, caller)
            }
            (_, stage) => return self.poll_detour(stage, cx),
        };
        match target.poll_reply(caller, cx.waker()) {
            Ok(Reply::Value(value)) => Poll::Ready(Reply::Value(value)),
            Ok(reply) => Poll::Ready(named(target, self.method, reply)),
            Err(caller) => {
                self.set_stage(Stage::Sent(caller));
                Poll::Pending
            }
        }
    }

    /// Replaces the `Finished` that `poll` left, which has nothing to drop.
    #[inline]
    fn set_stage(&mut self, stage: Stage) {
        mem::forget(mem::replace(&mut self.stage, stage));
    }

    #[inline(never)]
    fn poll_detour(&mut self, stage: Stage, cx: &mut Context<'_>) -> Poll<Reply> {
        let mut detour = match (&self.target, stage) {
            (_, Stage::Detour(detour)) => detour,
            (Some(target), Stage::Unsent(cell)) => Box::new(detour::take(
                target.clone(),
                self.method,
                cell,
                self.deadline,
            )),
            _ => panic!("a call was polled after it completed"),
        };
        match detour.poll_unpin(cx) {
            Poll::Ready(reply) if charge(cx).is_ready() => return Poll::Ready(reply),
            Poll::Ready(reply) => *detour = Box::pin(std::future::ready(reply)),
            Poll::Pending => {}
        }
        self.set_stage(Stage::Detour(detour));
        Poll::Pending
    }
}

impl Drop for ErasedCall {
    #[inline]
    fn drop(&mut self) {
        if matches!(self.stage, Stage::Sent(_))
            && let Stage::Sent(caller) = mem::replace(&mut self.stage, Stage::Finished)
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

#[inline(always)]
pub(super) fn send(
    target: &Arc<Slot>,
    mut cell: Spare<Letter>,
    deadline: Deadline,
    waker: &Waker,
) -> Caller<Letter> {
    // The turn that waits is the one that polls, which need not be the one that created the call.
    with_running(|running| {
        if let Some(running) = running
            && let Body::Request(request) = &cell.body
            && !request.one_way
        {
            cell.waiter = Some(running.waiter_for(target, request.method.name));
        }
    });
    target.call_from_here(cell, deadline, waker)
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

impl<T, E> Future for Call<T, E> {
    type Output = Result<T, E>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.erased.poll(cx).map(self.restore_type)
    }
}

impl Future for OneWay {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.poll(cx).map(|reply| match reply {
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
