//! The futures that a reference's methods return.

use std::cell::Cell;
use std::fmt;
use std::mem::{self, ManuallyDrop};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use orleans_core::queue::{Caller, Deadline};
use orleans_core::{Error, ErrorKind, Outcome, Result};
use tokio::task::coop;

use super::{filtered, transactional};
use crate::engine::{
    GrainEntry, Message, Running, Sent, TurnFuture, Unsent, take_value, with_running,
};
use crate::message::{AnyValue, Headers, Method, Reply};

/// A call to a grain. Await it for the method's result.
///
/// Nothing is sent before its first poll, and calls from one task to one grain start in the order
/// of their first polls. It takes its headers and its deadline from the turn that created it.
/// Dropping it cancels it: a queued call never starts, and a running one
/// [can see](crate::call::is_cancelled) that nobody waits.
///
/// ```
/// # use orleans::prelude::*;
/// # #[orleans::interface(name = "greeter", key = String)]
/// # trait Greeter {
/// #     async fn greet(&self) -> String;
/// # }
/// # struct GreeterGrain;
/// # impl Grain for GreeterGrain {
/// #     type Ref = GreeterRef;
/// #     async fn activate(_: Context<Self>) -> Result<Self> { Ok(Self) }
/// # }
/// # impl Greeter for GreeterGrain {
/// #     async fn greet(&self) -> String { "hello".to_owned() }
/// # }
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<()> {
/// # let silo = Silo::builder().grain::<GreeterGrain>().start().await?;
/// # let client = silo.client();
/// use std::time::Duration;
///
/// let greeter = client.grain::<GreeterRef>("ada");
/// assert_eq!(greeter.greet().timeout(Duration::from_secs(5)).await?, "hello");
///
/// // One-way: it is done once the mailbox has it.
/// greeter.greet().send().await?;
/// # silo.shutdown().await }
/// ```
#[must_use = "nothing is sent until a call is awaited"]
pub struct Call<T, E = Error> {
    erased: ErasedCall,
    restore_type: fn(Reply) -> Result<T, E>,
}

/// A call whose result nobody waits for. It completes once the grain's mailbox has the call.
#[must_use = "nothing is sent until a call is awaited"]
pub struct OneWay(ErasedCall);

struct ErasedCall {
    /// An error if the reference is detached.
    target: Result<Arc<GrainEntry>>,
    method: &'static Method,
    /// `ManuallyDrop`, so that dropping a finished call takes one check. `cancel` drops any other
    /// stage.
    stage: ManuallyDrop<Stage>,
    /// Whether the deadline came from [`Call::timeout`] rather than from the running call.
    has_own_deadline: bool,
}

#[repr(u64)] // A whole word, so that the tag is never read wider than it was just written.
enum Stage {
    Done,
    Unsent(Unsent),
    /// Waiting for the reply. The `Option` lets a poll take the `Caller` without moving the whole
    /// stage.
    Sent(Option<Caller<Message>>),
    /// As `Sent`, but no wake-up is sure to come, so the `Caller` must be polled first.
    Unpolled(Caller<Message>),
    /// The call has ended, and the next poll returns this reply.
    Ready(Reply),
    /// The call has its value, but the task's budget is spent, so the task yields before it gets
    /// the value.
    Yielding(AnyValue),
    /// The call has a span, or is passing through outgoing filters or translation.
    Filtered(TurnFuture<'static>),
}

impl<T, E> Call<T, E> {
    #[inline(always)]
    pub(crate) fn new(
        target: Result<Arc<GrainEntry>>,
        method: &'static Method,
        arguments: AnyValue,
        restore_type: fn(Reply) -> Result<T, E>,
    ) -> Self {
        let (deadline, headers) = with_running(|running| match (running, &target) {
            (Some(running), Ok(target)) => inherit(running, target),
            _ => (Deadline::Unstamped, Headers::default()),
        });
        let unsent = Unsent {
            method,
            arguments: Some(arguments),
            one_way: false,
            deadline,
            headers: Cell::new(headers),
            waiter: Cell::new(None),
        };
        let erased = ErasedCall {
            target,
            method,
            stage: ManuallyDrop::new(Stage::Unsent(unsent)),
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
        let call = &mut self.erased;
        if let (Ok(target), Stage::Unsent(unsent)) = (&call.target, &mut *call.stage) {
            unsent.deadline = target.timeouts().deadline_in(timeout);
            call.has_own_deadline = true;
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
        if let (Ok(target), Stage::Unsent(unsent)) = (&call.target, &mut *call.stage)
            && let Err(error) = unsent.headers.get_mut().set(name.into(), value.into())
        {
            call.put_reply(Reply::Error(target.name_in(error, call.method.name)));
        }
        self
    }

    /// Makes the call safe to repeat, even after an error whose outcome is `Unknown`. For 24 hours
    /// after it commits, a call to the same grain with the same `key` gets its reply and runs nothing.
    ///
    /// A call that fails leaves the key unused. It fails as `Config` if the method is not a
    /// transaction, if the grain is a stateless worker, or if the key has been used with another
    /// method or other arguments. A key has from 1 to 1,024 bytes. It has no effect after the first
    /// poll.
    pub fn once(mut self, key: impl Into<String>) -> Self {
        let call = &mut self.erased;
        if let (Ok(target), Stage::Unsent(unsent)) = (&call.target, &mut *call.stage)
            && let Err(error) = transactional::set_once(unsent, key.into())
        {
            call.put_reply(Reply::Error(target.name_in(error, call.method.name)));
        }
        self
    }

    /// Makes it a call from outside, although it is made in a silo's process.
    pub(crate) fn by_client(mut self) -> Self {
        if let (Ok(target), Stage::Unsent(unsent)) = (&self.erased.target, &mut *self.erased.stage)
            && target.node().silo.is_some()
        {
            unsent
                .headers
                .get_mut()
                .set_caller(crate::message::Caller::Client);
        }
        self
    }

    pub(crate) fn into_unposted(mut self) -> Result<transactional::Unposted> {
        let target = self.erased.target.clone()?;
        if matches!(
            *self.erased.stage,
            Stage::Unsent(_) | Stage::Ready(Reply::Error(_))
        ) {
            match self.erased.take_stage() {
                Stage::Unsent(unsent) => return transactional::unposted(target, unsent),
                Stage::Ready(Reply::Error(error)) => return Err(error),
                _ => {}
            }
        }
        let message = "a call that has been polled can't be posted";
        Err(Error::new(ErrorKind::Config, Outcome::Unknown, message))
    }

    /// Has a call to a transactional method join the running turn's transaction, if there is one.
    pub(crate) fn joining(mut self) -> Self {
        with_running(|running| {
            if let (Some(running), Stage::Unsent(unsent)) = (running, &mut *self.erased.stage) {
                transactional::join(unsent, running);
            }
        });
        self
    }

    /// Makes the call one-way: done once the mailbox has it, whatever the method then does.
    ///
    /// It keeps the headers. If the mailbox is full it waits for room, for as long as
    /// [`timeout`](Self::timeout) or the default allows. Once accepted, it doesn't expire.
    #[inline]
    pub fn send(mut self) -> OneWay {
        let call = &mut self.erased;
        if let Stage::Unsent(unsent) = &mut *call.stage {
            unsent.one_way = true;
            if !call.has_own_deadline {
                unsent.deadline = Deadline::Unstamped;
            }
        }
        OneWay(self.erased)
    }
}

#[inline(never)]
fn inherit(running: &Running<'_>, target: &GrainEntry) -> (Deadline, Headers) {
    running.inherited_by(target)
}

impl ErasedCall {
    #[inline(always)]
    fn take_stage(&mut self) -> Stage {
        mem::replace(&mut self.stage, Stage::Done)
    }

    /// Replaces a stage that holds nothing to drop.
    #[inline(always)]
    fn put_stage(&mut self, stage: Stage) {
        self.stage = ManuallyDrop::new(stage);
    }

    /// Gives the method's value, if the call has ended with one. After `None`, call
    /// [`poll_rest`](Self::poll_rest).
    #[inline(always)]
    fn poll_value(&mut self, cx: &mut Context<'_>) -> Poll<Option<AnyValue>> {
        Poll::Ready(match &*self.stage {
            Stage::Unsent(_) => ready!(self.poll_first(cx)),
            _ => self.receive(),
        })
    }

    #[inline(always)]
    fn poll_first(&mut self, cx: &mut Context<'_>) -> Poll<Option<AnyValue>> {
        match self.send_now(cx) {
            // In both stages a wake-up is sure to come, so there is no need to poll the cell.
            None if matches!(*self.stage, Stage::Sent(_) | Stage::Yielding(_)) => Poll::Pending,
            value => Poll::Ready(value),
        }
    }

    #[inline(never)]
    fn send_now(&mut self, cx: &mut Context<'_>) -> Option<AnyValue> {
        let (Ok(target), Stage::Unsent(unsent)) = (&self.target, &mut *self.stage) else {
            self.begin_filtered(cx, false);
            return None;
        };
        let is_traced = target.node().tracer.picks_call(unsent.headers.get_mut());
        if is_traced || filtered::is_needed(target, unsent.method) {
            self.begin_filtered(cx, is_traced);
            return None;
        }
        // A call that completes at once is charged to the budget, but only after it has been sent:
        // waiting before that would reorder calls.
        let value = match dispatch(target, unsent, cx.waker()) {
            Sent::Returned(value) => value,
            Sent::Accepted => {
                if with_running(|running| running.is_some_and(Running::take_free_send)) {
                    self.put_stage(Stage::Done);
                    return Some(AnyValue::new(()));
                }
                AnyValue::new(())
            }
            Sent::Waiting(caller) => {
                self.put_stage(Stage::Sent(Some(caller)));
                return None;
            }
            Sent::Unpolled(caller) => {
                self.put_stage(Stage::Unpolled(caller));
                return None;
            }
        };
        if charge(cx).is_pending() {
            self.put_stage(Stage::Yielding(value));
            return None;
        }
        self.put_stage(Stage::Done);
        Some(value)
    }

    #[cold]
    fn put_reply(&mut self, reply: Reply) {
        *self.stage = Stage::Ready(reply);
    }

    #[inline(never)]
    fn begin_filtered(&mut self, cx: &mut Context<'_>, is_traced: bool) {
        let mut filtered = match (self.take_stage(), &self.target) {
            (Stage::Unsent(unsent), Ok(target)) if is_traced => {
                filtered::trace(target.clone(), unsent)
            }
            (Stage::Unsent(unsent), Ok(target)) => filtered::take(target.clone(), unsent),
            (_, Err(detached)) => return self.put_reply(Reply::Error(detached.clone())),
            _ => unreachable!("a call is sent once"),
        };
        // The first poll sends the call, so it must not wait for the budget: that would reorder
        // calls.
        match filtered.poll_unpin(cx) {
            Poll::Ready(reply) => self.put_reply(reply),
            Poll::Pending => self.put_stage(Stage::Filtered(filtered)),
        }
    }

    #[inline(never)]
    fn receive(&mut self) -> Option<AnyValue> {
        let (Stage::Sent(caller), Ok(target)) = (&mut *self.stage, &self.target) else {
            return None;
        };
        let value = take_value(target, caller)?;
        self.put_stage(Stage::Done);
        Some(value)
    }

    #[inline(never)]
    fn poll_rest(&mut self, cx: &mut Context<'_>) -> Poll<Reply> {
        if let (Ok(target), Stage::Sent(_) | Stage::Unpolled(_)) = (&self.target, &*self.stage) {
            note_wait(target, self.method, cx.waker());
        }
        if let (Ok(target), Stage::Sent(Some(caller))) = (&self.target, &*self.stage)
            && caller.will_wake(cx.waker())
            && !target.timeouts().is_closed()
        {
            return Poll::Pending;
        }
        let budget = ready!(coop::poll_proceed(cx));
        let polled = match (self.take_stage(), &self.target) {
            (Stage::Sent(Some(caller)) | Stage::Unpolled(caller), Ok(target)) => {
                match target.poll_reply(caller, cx.waker()) {
                    Ok(reply) => Ok(named(target, self.method, reply)),
                    Err(caller) => Err(Stage::Sent(Some(caller))),
                }
            }
            (Stage::Ready(reply), _) => Ok(reply),
            (Stage::Yielding(value), _) => Ok(Reply::Value(value)),
            (Stage::Filtered(mut filtered), _) => match filtered.poll_unpin(cx) {
                Poll::Ready(reply) => Ok(reply),
                Poll::Pending => Err(Stage::Filtered(filtered)),
            },
            _ => panic!("a call was polled after it completed"),
        };
        match polled {
            Ok(reply) => {
                budget.made_progress();
                Poll::Ready(reply)
            }
            Err(stage) => {
                self.put_stage(stage);
                Poll::Pending
            }
        }
    }

    #[cold]
    fn cancel(&mut self) {
        if let (Stage::Sent(Some(caller)) | Stage::Unpolled(caller), Ok(target)) =
            (self.take_stage(), &self.target)
        {
            target.abandon(caller);
        }
    }
}

impl Drop for ErasedCall {
    #[inline(always)]
    fn drop(&mut self) {
        if !matches!(*self.stage, Stage::Done) {
            self.cancel();
        }
    }
}

#[inline(always)]
fn charge(cx: &mut Context<'_>) -> Poll<()> {
    if !coop::has_budget_remaining() {
        // Wake directly. Tokio's own yield would first let this worker steal, and it would steal a
        // lane whose messages are in another core's cache.
        cx.waker().wake_by_ref();
        return Poll::Pending;
    }
    // Dropping the guard would refund the unit of budget.
    coop::poll_proceed(cx).map(mem::forget)
}

/// As [`GrainEntry::call_from_here`], with the running turn as the waiter.
#[inline(always)]
pub(super) fn dispatch(target: &Arc<GrainEntry>, call: &mut Unsent, waker: &Waker) -> Sent {
    // The turn that waits is the one that polls, which need not be the one that created the call.
    with_running(|running| match running {
        Some(running) if !call.one_way => add_waiter(call, running, target, waker),
        Some(running) if target.node().filters.want_callers() => add_caller(call, running),
        _ => {}
    });
    target.call_from_here(call, waker)
}

#[inline(never)]
fn add_waiter(call: &mut Unsent, running: &Running<'_>, target: &Arc<GrainEntry>, waker: &Waker) {
    running.note_poll_of(target, call.method, waker);
    let waiter = running.waiter();
    if waiter.turn().is_none() {
        add_caller(call, running);
    }
    call.waiter.set(Some(waiter));
}

/// Tells the running turn, if there is one, of a call that it polls again.
pub(super) fn note_wait(target: &Arc<GrainEntry>, method: &'static Method, waker: &Waker) {
    with_running(|running| running.map(|it| it.note_poll_of(target, method, waker)));
}

/// Says who makes a call that no turn waits for.
#[inline(never)]
fn add_caller(call: &mut Unsent, running: &Running<'_>) {
    let headers = call.headers.get_mut();
    if headers.caller().is_none() {
        headers.set_caller(running.as_caller());
    }
}

/// Puts the names of the grain and the method into any error in `reply`.
#[inline(never)]
pub(super) fn named(target: &Arc<GrainEntry>, method: &'static Method, reply: Reply) -> Reply {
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
        match ready!(self.erased.poll_value(cx)).map(AnyValue::try_open) {
            Some(Ok(value)) => Poll::Ready(Ok(value)),
            Some(Err(other)) => Poll::Ready((self.restore_type)(Reply::Value(other))),
            None => self.erased.poll_rest(cx).map(self.restore_type),
        }
    }
}

impl Future for OneWay {
    type Output = Result<()>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        // A one-way call is never run directly, so any value says only that it was accepted.
        if matches!(*self.0.stage, Stage::Unsent(_))
            && let Some(accepted) = ready!(self.0.poll_first(cx))
        {
            mem::forget(accepted);
            return Poll::Ready(Ok(()));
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
