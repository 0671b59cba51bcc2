//! Runs one call through the filters, and decides what its caller is told.

use std::future::poll_fn;
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicUsize};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use orleans_core::{Error, ErrorKind, Outcome, Result};
use tokio::time::{Instant, Sleep, sleep_until};

use super::{Arguments, Direction, Filter, FilteredCall};
use crate::engine::GrainEntry;
use crate::message::{Caller, Headers, Method, Peer, Reply};

/// How long after its deadline filters may hold a call, so that they can see it time out.
const GRACE: Duration = Duration::from_millis(100);
/// The value of `timed_waker` when there is none.
const NO_WAKER: usize = usize::MAX;

/// What doesn't change as a call passes the filters.
pub(crate) struct CallInfo<'a> {
    pub(crate) direction: Direction,
    pub(crate) entry: &'a Arc<GrainEntry>,
    pub(crate) method: &'static Method,
    pub(crate) one_way: bool,
    pub(crate) peer: Option<Arc<Peer>>,
}

/// What the innermost filter's `proceed` runs: the method, or the sending of the call.
pub(crate) trait Next: Send {
    /// Called once for each try, with the headers that the filters have left.
    fn begin(&mut self, headers: Headers);

    fn poll_reply(&mut self, cx: &mut Context<'_>) -> Poll<Reply>;

    /// Polls, and writes the reply to `reply`. That saves moving it through a `dyn` call.
    fn poll(&mut self, cx: &mut Context<'_>, reply: &mut Option<Reply>) -> Poll<()> {
        match ready!(self.poll_reply(cx)) {
            // Moved word by word, as in `apply`.
            Reply::Value(value) => *reply = Some(Reply::Value(value)),
            other => *reply = Some(other),
        }
        Poll::Ready(())
    }

    /// The call's arguments, until it has begun.
    fn arguments(&self) -> Arguments<'_>;

    /// Who made the call, unless that is whoever runs the filters.
    fn caller(&self) -> Option<Caller> {
        None
    }

    /// Keeps what [`rewind`](Self::rewind) needs. Gives `false` if the call gets one try.
    fn keep(&mut self) -> bool {
        false
    }

    /// Makes a call that did not run ready to begin again.
    fn rewind(&mut self) -> Result<()> {
        Ok(())
    }

    /// Called if the filter stops waiting before the reply has come.
    fn abandon(&mut self) {}

    /// Whether, after `Pending`, it is sure to wake its task by the call's deadline.
    fn times_out(&self) -> bool {
        false
    }
}

/// How far a call has come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    Held,
    Proceeding,
    /// A filter has dropped the future of `proceed`.
    Abandoned,
    Replied,
}

/// What [`apply`] can see of a call while the filters borrow it. The fields are atomic only to be
/// `Sync`.
pub(super) struct SharedProgress {
    progress: AtomicU8,
    /// The address of the waker that [`Next`] will wake by the deadline, as of the filters' current
    /// poll. A task with that waker needs no timer.
    timed_waker: AtomicUsize,
}

impl SharedProgress {
    fn progress(&self) -> Progress {
        use Progress::{Abandoned, Held, Proceeding, Replied};
        [Held, Proceeding, Abandoned, Replied][usize::from(self.progress.load(Relaxed))]
    }

    fn set(&self, progress: Progress) {
        self.progress.store(progress as u8, Relaxed);
    }
}

/// What changes as a call passes the filters. They get a reference to it, which keeps
/// `FilteredCall` small.
pub(crate) struct ChainState<N: ?Sized> {
    pub(super) headers: Headers,
    /// How many filters the call has reached or gone past.
    pub(super) reached: usize,
    reply: Option<Reply>,
    pub(crate) next: N,
}

impl<N: Next> ChainState<N> {
    #[inline(always)]
    pub(crate) fn new(headers: Headers, next: N) -> Self {
        Self {
            headers,
            reached: 0,
            reply: None,
            next,
        }
    }
}

/// The future of [`FilteredCall::proceed`].
pub(super) struct Proceed<'a> {
    /// Stays here unless a later filter takes it.
    call: Option<FilteredCall<'a>>,
    later_filter: Option<BoxFuture<'a, Result<()>>>,
    /// Whether the call has passed every filter, and [`Next`] has begun.
    is_at_end: bool,
}

impl<'a> Proceed<'a> {
    #[inline(always)]
    pub(super) fn new(call: FilteredCall<'a>) -> Self {
        Self {
            call: Some(call),
            later_filter: None,
            is_at_end: false,
        }
    }
}

impl Future for Proceed<'_> {
    type Output = Result<()>;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        let Self {
            call,
            later_filter,
            is_at_end,
        } = &mut *self;
        if let Some(waiting) = call
            && !*is_at_end
        {
            match waiting.next_filter() {
                Some(filter) => *later_filter = call.take().map(|call| call.hand_to(filter)),
                None => {
                    *is_at_end = true;
                    waiting.begin_next();
                }
            }
        }
        match (later_filter, call) {
            (Some(filter), _) => filter.poll_unpin(cx),
            (None, Some(call)) => call.poll_next(cx),
            (None, None) => panic!("`proceed` was polled after a panic"),
        }
    }
}

impl Drop for Proceed<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(call) = &mut self.call
            && self.is_at_end
            && call.state.reply.is_none()
        {
            call.shared.set(Progress::Abandoned);
            call.state.next.abandon();
        }
    }
}

impl<'a> FilteredCall<'a> {
    /// Moves on to the next filter that wants the call, if there is one.
    #[inline(always)]
    fn next_filter(&mut self) -> Option<&'a dyn Filter> {
        let (info, state) = (self.info, &mut *self.state);
        let filters = &info.entry.node().filters.all;
        while let Some(installed) = filters.get(state.reached) {
            state.reached += 1;
            if installed.is_for(info.direction) {
                return Some(&*installed.filter);
            }
        }
        None
    }

    #[inline(always)]
    fn hand_to(self, filter: &'a dyn Filter) -> BoxFuture<'a, Result<()>> {
        match self.info.direction {
            Direction::Incoming => filter.incoming(self),
            Direction::Outgoing => filter.outgoing(self),
        }
    }

    #[inline(always)]
    fn begin_next(&mut self) {
        self.shared.set(Progress::Proceeding);
        let state = &mut *self.state;
        state.next.begin(mem::take(&mut state.headers));
    }

    #[inline(always)]
    fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        let Self { shared, state, .. } = self;
        assert!(
            state.reply.is_none(),
            "`proceed` was polled after it completed"
        );
        if state.next.poll(cx, &mut state.reply).is_pending() {
            if state.next.times_out() {
                let waker = cx.waker().data().addr();
                shared.timed_waker.store(waker, Relaxed);
            }
            return Poll::Pending;
        }
        shared.set(Progress::Replied);
        Poll::Ready(match &state.reply {
            Some(Reply::Error(error)) => Err(error.clone()),
            _ => Ok(()),
        })
    }
}

/// See [`FilteredCall::proceed_retrying`].
pub(super) async fn retry(
    FilteredCall {
        info,
        shared,
        state,
    }: FilteredCall<'_>,
    mut pause: impl FnMut(&Error, u32) -> Option<Duration>,
) -> Result<()> {
    let (reached, headers, is_kept) = (state.reached, state.headers.clone(), state.next.keep());
    let mut tries = 0_u32;
    loop {
        let attempt = FilteredCall {
            info,
            shared,
            state: &mut *state,
        };
        let Err(error) = attempt.proceed().await else {
            return Ok(());
        };
        // An inner filter may have put an error of its own in place of a call's that ran.
        let has_not_run = match &state.reply {
            Some(Reply::Error(own)) => {
                own.outcome() == Outcome::NotRun && own.kind() != ErrorKind::Timeout
            }
            Some(_) => false,
            None => shared.progress() == Progress::Held,
        };
        tries = tries.saturating_add(1);
        let Some(pause) = (is_kept && has_not_run)
            .then(|| pause(&error, tries))
            .flatten()
        else {
            return Err(error);
        };
        state.next.rewind()?;
        (state.reached, state.headers, state.reply) = (reached, headers.clone(), None);
        shared.set(Progress::Held);
        // Even with no pause, so that the deadline gets a look.
        tokio::task::yield_now().await;
        tokio::time::sleep(pause).await;
    }
}

/// Passes a call through its node's filters, and then to `state.next`.
///
/// `limit` gives the time until which filters may hold a call at each stage of its progress. It is
/// called, and a timer is set, only when nothing else would end the wait.
#[inline(always)]
pub(crate) async fn apply(
    info: &CallInfo<'_>,
    state: &mut ChainState<impl Next>,
    limit: impl Fn(Progress) -> Option<Instant>,
) -> Reply {
    let shared = &SharedProgress {
        progress: AtomicU8::new(Progress::Held as u8),
        timed_waker: AtomicUsize::new(NO_WAKER),
    };
    let result = {
        let mut filters = Proceed::new(FilteredCall {
            info,
            shared,
            state,
        });
        let mut timer = Timer::default();
        // Not tokio's `select!`, which polls nothing once the budget is spent, and so reorders calls.
        poll_fn(|cx| {
            shared.timed_waker.store(NO_WAKER, Relaxed);
            match filters.poll_unpin(cx) {
                Poll::Pending => timer.poll(shared, &limit, cx).map(Err),
                ready => ready,
            }
        })
        .await
    };
    match (result, &mut state.reply) {
        // Moved out word by word, as it was stored, since moving the whole `Reply` stalls the
        // processor.
        (Ok(()), Some(Reply::Value(value))) => Reply::Value(value.move_out()),
        (result, reply) => conclude(info, result, reply.take(), shared.progress()),
    }
}

/// The timer for the latest limit, and the progress that the limit was asked for.
#[derive(Default)]
struct Timer(Option<(Progress, Option<Pin<Box<Sleep>>>)>);

impl Timer {
    #[inline(never)]
    fn poll(
        &mut self,
        shared: &SharedProgress,
        limit: &dyn Fn(Progress) -> Option<Instant>,
        cx: &mut Context<'_>,
    ) -> Poll<Error> {
        let progress = shared.progress();
        if progress == Progress::Proceeding
            && shared.timed_waker.load(Relaxed) == cx.waker().data().addr()
        {
            return Poll::Pending;
        }
        self.0.take_if(|(asked_at, _)| *asked_at != progress);
        let (_, sleep) = self.0.get_or_insert_with(|| {
            let limit = limit(progress).and_then(|limit| limit.checked_add(GRACE));
            (progress, limit.map(|limit| Box::pin(sleep_until(limit))))
        });
        let slept = sleep
            .as_mut()
            .map_or(Poll::Pending, |it| it.as_mut().poll(cx));
        let message = "the deadline passed while a filter held the call";
        slept.map(|()| Error::not_run(ErrorKind::Timeout, message))
    }
}

/// The call's reply, or else the filters' error with the outcome that is true of the call.
#[inline(never)]
fn conclude(
    info: &CallInfo<'_>,
    result: Result<()>,
    reply: Option<Reply>,
    progress: Progress,
) -> Reply {
    let outcome = match (reply, progress) {
        (Some(reply), _) if result.is_ok() => return reply,
        (Some(Reply::Error(inner)), _) => inner.outcome(),
        (Some(_), _) if info.direction == Direction::Outgoing => {
            info.method.outcome_without_result()
        }
        (Some(_), _) => Outcome::Ran,
        (None, Progress::Held) => Outcome::NotRun,
        (None, _) => Outcome::Unknown,
    };
    let silent = || Error::not_run(ErrorKind::Denied, "a filter did not let the call finish");
    Reply::Error(result.err().unwrap_or_else(silent).with_outcome(outcome))
}
