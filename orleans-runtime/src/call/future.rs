//! The futures that a reference's methods return.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, mem};

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt};
use orleans_core::queue::Deadline;
use orleans_core::{Error, ErrorKind, Result};
use tokio::task::coop;

use super::{Headers, translation};
use crate::activation::with_running;
use crate::dispatch::{Outgoing, Pending, Request, Slot};
use crate::filter::{self, Direction, Subject};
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

struct ErasedCall {
    method: &'static Method,
    stage: Stage,
}

enum Stage {
    Unsent(Unsent),
    Sent(Pending),
    /// It is inside outgoing filters.
    Filtered(BoxFuture<'static, Reply>),
    /// It can't be sent. The error names the grain and the method already.
    Failed(Error),
    Finished,
}

struct Unsent {
    target: Arc<Slot>,
    outgoing: Outgoing,
    /// Whether the deadline came from [`Call::timeout`] rather than from the running call.
    has_own_deadline: bool,
}

impl<T, E> Call<T, E> {
    #[inline]
    pub(crate) fn new(
        target: &Arc<Slot>,
        method: &'static Method,
        arguments: Parcel,
        restore_type: fn(Reply) -> Result<T, E>,
    ) -> Self {
        let (headers, deadline) = inheritance(target);
        let request = Request {
            method,
            arguments,
            one_way: false,
        };
        let stage = Stage::Unsent(Unsent {
            target: target.clone(),
            outgoing: Outgoing {
                request,
                headers,
                deadline,
                waiter: None,
                peer: None,
            },
            has_own_deadline: false,
        });
        Self {
            erased: ErasedCall { method, stage },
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
        let stage = Stage::Failed(Error::not_run(ErrorKind::Config, message));
        Self {
            erased: ErasedCall { method, stage },
            restore_type,
        }
    }

    /// Gives up after `timeout`, counted from now, in place of the inherited or default deadline.
    ///
    /// It has no effect after the first poll.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        if let Stage::Unsent(unsent) = &mut self.erased.stage {
            unsent.outgoing.deadline = unsent.target.ledger().deadline_in(timeout);
            unsent.has_own_deadline = true;
        }
        self
    }

    /// Sets a header, which the grain and every grain that it calls
    /// [can read](crate::call::header).
    ///
    /// A call with over 64 headers, or over 16 KiB of them, fails as `TooLarge`. It has no effect
    /// after the first poll.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let ErasedCall { method, stage } = &mut self.erased;
        if let Stage::Unsent(unsent) = stage
            && let Err(error) = unsent.outgoing.headers.set(name.into(), value.into())
        {
            *stage = Stage::Failed(unsent.target.name_in(error, method.name));
        }
        self
    }

    /// Makes the call one-way: done once the mailbox has it, whatever the method then does.
    ///
    /// It keeps the headers. If the mailbox is full it waits for room, for as long as
    /// [`timeout`](Self::timeout) or the default allows. Once accepted, it doesn't expire.
    pub fn send(mut self) -> OneWay {
        if let Stage::Unsent(unsent) = &mut self.erased.stage {
            unsent.outgoing.request.one_way = true;
            if !unsent.has_own_deadline {
                unsent.outgoing.deadline = Deadline::Unstamped;
            }
        }
        OneWay(self.erased)
    }
}

/// What a call to `target` takes over from the running call.
#[inline]
fn inheritance(target: &Slot) -> (Headers, Deadline) {
    with_running(|running| match running {
        None => (Headers::default(), Deadline::Unstamped),
        Some(running) => {
            let deadline = running.deadline();
            let deadline = deadline.map_or(Deadline::Unstamped, |at| target.ledger().deadline(at));
            (running.headers(), deadline)
        }
    })
}

impl ErasedCall {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Reply> {
        if !matches!(self.stage, Stage::Sent(_)) {
            self.stage = match mem::replace(&mut self.stage, Stage::Finished) {
                Stage::Unsent(unsent) if unsent.target.hub().filters.is_empty() => {
                    unsent.send(self.method, cx)
                }
                Stage::Unsent(unsent) => Stage::Filtered(Box::pin(unsent.filter(self.method))),
                stage => stage,
            };
        }
        // Charged only after the call is on its way, since waiting before would reorder calls.
        let budget = ready!(coop::poll_proceed(cx));
        let reply = match &mut self.stage {
            Stage::Sent(pending) => {
                let reply = ready!(pending.poll_unpin(cx));
                as_seen_by_caller(pending.target(), self.method, reply)
            }
            Stage::Filtered(filters) => ready!(filters.poll_unpin(cx)),
            Stage::Failed(error) => Reply::Error(error.clone()),
            Stage::Unsent(_) | Stage::Finished => panic!("a call was polled after it completed"),
        };
        budget.made_progress();
        self.stage = Stage::Finished;
        Poll::Ready(reply)
    }
}

impl Unsent {
    /// Passes the call through the outgoing filters, whose time counts against its deadline.
    async fn filter(mut self, method: &'static Method) -> Reply {
        let target = self.target.clone();
        let deadline = target.ledger().fix(&mut self.outgoing.deadline);
        let subject = Subject {
            direction: Direction::Outgoing,
            slot: target.clone(),
            method,
            one_way: self.outgoing.request.one_way,
            peer: None,
        };
        let headers = mem::take(&mut self.outgoing.headers);
        let filtered = filter::apply(subject, deadline, headers, |headers| async move {
            self.outgoing.headers = headers;
            let mut unsent = Some(self);
            let mut call = ErasedCall {
                method,
                stage: Stage::Finished,
            };
            poll_fn(|cx| {
                if let Some(unsent) = unsent.take() {
                    call.stage = unsent.send(method, cx);
                }
                call.poll(cx)
            })
            .await
        });
        match filtered.await {
            Reply::Error(error) => Reply::Error(target.name_once_in(error, method.name)),
            reply => reply,
        }
    }

    #[inline]
    fn send(self, method: &'static Method, cx: &Context<'_>) -> Stage {
        let (target, mut outgoing) = (self.target, self.outgoing);
        if !target.speaks(method)
            && let Err(error) = translation::request(&target, &mut outgoing.request)
        {
            return Stage::Failed(target.name_in(error, method.name));
        }
        if !outgoing.request.one_way {
            // The turn that waits is the one that polls, which need not be the one that created it.
            outgoing.waiter =
                with_running(|running| Some(running?.waiter_for(&target, method.name)));
        }
        Stage::Sent(target.call_from_here(outgoing, cx.waker()))
    }
}

#[inline]
fn as_seen_by_caller(target: &Arc<Slot>, method: &'static Method, mut reply: Reply) -> Reply {
    if !target.speaks(method) {
        reply = translation::reply(target, method, reply);
    }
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
