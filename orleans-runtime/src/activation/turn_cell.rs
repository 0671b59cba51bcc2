//! A grain's instance together with the futures that borrow it.
//!
//! # Invariant
//!
//! Every future in a [`TurnCell`] is dropped before the instance. There is either one future made
//! from a `&mut` to the instance, or any number made from a `&`. While there is any, the cell forms
//! no conflicting reference of its own, which is why the instance is behind a raw pointer.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::any::Any;
use std::cell::Cell;
use std::marker::PhantomData;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use futures::task::waker_ref;
use orleans_core::Error;
use tokio::task::coop;

use super::turn::{Ended, Running, TurnInfo};
use super::{contain, panicked};
use crate::blocks;
use crate::dispatch::Slot;
use crate::interface::Reply;

/// A grain with its type erased.
pub(crate) type Instance = dyn Any + Send + Sync;

/// A turn's hold on its grain.
pub enum Access<'a> {
    /// For a `&mut self` turn.
    Exclusive(&'a mut Instance),
    /// For a `&self` turn.
    Shared(&'a Instance),
    /// For `activate`, which makes the instance.
    None,
}

impl<'a> Access<'a> {
    #[inline]
    pub(crate) fn exclusive<G: 'static>(self) -> &'a mut G {
        let grain = match self {
            Self::Exclusive(grain) => grain.downcast_mut(),
            _ => None,
        };
        grain.expect("an exclusive turn was started on its own type of grain")
    }

    #[inline]
    pub(crate) fn shared<G: 'static>(self) -> &'a G {
        let grain = match self {
            Self::Shared(grain) => grain.downcast_ref(),
            _ => None,
        };
        grain.expect("a shared turn was started on its own type of grain")
    }
}

thread_local! {
    static RUNNING: Cell<*const Running<'static>> = const { Cell::new(ptr::null()) };
}

type ErasedFuture<'a> = dyn Future<Output = Reply> + Send + 'a;

/// A `Pin<Box<dyn Future>>` whose allocation is reused if the future is small.
pub struct TurnFuture<'a> {
    future: NonNull<ErasedFuture<'a>>,
    owns: PhantomData<Box<ErasedFuture<'a>>>,
}

// SAFETY: it owns a future that is `Send`.
unsafe impl Send for TurnFuture<'_> {}

impl<'a> TurnFuture<'a> {
    #[inline]
    pub(crate) fn new<F: Future<Output = Reply> + Send + 'a>(future: F) -> Self {
        Self {
            future: blocks::allocate(future),
            owns: PhantomData,
        }
    }

    #[cold]
    pub(crate) fn failed(error: Error) -> Self {
        Self::new(std::future::ready(Reply::Error(error)))
    }
}

impl Future for TurnFuture<'_> {
    type Output = Reply;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Reply> {
        // SAFETY: we own the future, and it stays where it is until it is dropped.
        unsafe { Pin::new_unchecked(self.future.as_mut()) }.poll(cx)
    }
}

impl Drop for TurnFuture<'_> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: `new` allocated the future, and nothing uses it after this.
        unsafe {
            let layout = Layout::for_value(self.future.as_ref());
            self.future.drop_in_place();
            blocks::free(self.future.cast(), layout);
        }
    }
}

/// Gives `f` the turn that this thread is polling, if it is polling one.
#[inline]
pub(crate) fn with_running<T>(f: impl FnOnce(Option<&Running<'_>>) -> T) -> T {
    // SAFETY: the pointer is set only while `poll_as`, further up this stack, borrows its target.
    // `f` takes any lifetime, so it can't keep the reference.
    f(unsafe { RUNNING.get().as_ref() })
}

/// Polls a turn as the running one. A panic ends the turn, and is given as an error.
#[inline(always)]
fn poll_as(
    slot: &Arc<Slot>,
    info: &TurnInfo,
    future: &mut TurnFuture<'_>,
    cx: &mut Context<'_>,
) -> Poll<Result<Reply, Error>> {
    slot.life.note_poll(info.method);
    let running = Running::new(slot, info);
    let outer = RUNNING.replace(ptr::from_ref(&running).cast());
    let polled = catch_unwind(AssertUnwindSafe(|| Pin::new(future).poll(cx)));
    RUNNING.set(outer);
    match polled {
        Ok(polled) => polled.map(Ok),
        Err(payload) => Poll::Ready(Err(panicked(payload))),
    }
}

/// A turn that has begun. It is not `'static` in truth: see the invariant.
struct Turn {
    future: TurnFuture<'static>,
    info: TurnInfo,
}

impl Turn {
    fn poll(&mut self, slot: &Arc<Slot>, cx: &mut Context<'_>) -> Poll<Result<Reply, Error>> {
        poll_as(slot, &self.info, &mut self.future, cx)
    }

    /// Drops the future, which must be gone before the turn is reported as ended.
    #[inline(always)]
    fn finish(self) -> TurnInfo {
        let Self { future, info } = self;
        contain(|| drop(future));
        info
    }

    #[inline(always)]
    fn end(self, result: Result<Reply, Error>) -> Ended {
        let info = self.finish();
        Ended { info, result }
    }
}

/// A `&self` turn among others, with a waker of its own.
struct Overlapping(Arc<Slot>, Option<Turn>);

impl Future for Overlapping {
    type Output = Ended;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Ended> {
        // A first poll is never put off, since later calls could then start before it.
        let has_begun =
            (self.1.as_mut()).is_some_and(|t| std::mem::replace(&mut t.info.has_begun, true));
        if has_begun && !coop::has_budget_remaining() {
            // The turn could get nowhere. This also makes the set stop polling the others.
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let Self(slot, turn) = &mut *self;
        let polled = turn
            .as_mut()
            .map_or(Poll::Pending, |turn| turn.poll(slot, cx));
        polled.map(|result| turn.take().expect("it was just polled").end(result))
    }
}

/// Turns that are waiting to be woken.
struct Suspended {
    /// The turn that began when no other was running. The slot itself is its waker.
    first: Option<Turn>,
    /// Made only when turns do overlap, since it allocates.
    others: Option<FuturesUnordered<Overlapping>>,
    is_exclusive: bool,
    others_due: bool,
}

impl Suspended {
    fn len(&self) -> usize {
        usize::from(self.first.is_some()) + self.others.as_ref().map_or(0, FuturesUnordered::len)
    }
}

/// The instance, if there is one, and its unfinished turns.
#[derive(Default)]
pub(super) struct TurnCell {
    /// Never holds an empty set.
    suspended: Option<Box<Suspended>>,
    /// An owned `Box`.
    instance: Option<NonNull<Instance>>,
}

// SAFETY: the instance is `Send + Sync`, and the futures are `Send`.
unsafe impl Send for TurnCell {}

impl TurnCell {
    /// Moves the contents out. The instance and the futures themselves stay where they are.
    #[inline]
    pub(super) fn take(&mut self) -> Self {
        Self {
            suspended: self.suspended.take(),
            instance: self.instance.take(),
        }
    }

    #[inline]
    pub(super) fn swap(&mut self, other: &mut Self) {
        mem::swap(&mut self.suspended, &mut other.suspended);
        mem::swap(&mut self.instance, &mut other.instance);
    }

    #[inline]
    pub(super) fn has_instance(&self) -> bool {
        self.instance.is_some()
    }

    #[inline]
    pub(super) fn is_resting(&self) -> bool {
        self.suspended.is_none()
    }

    pub(super) fn unfinished(&self) -> impl Iterator<Item = &TurnInfo> {
        let turns = self.suspended.iter().flat_map(|suspended| {
            let others = suspended.others.iter().flatten();
            suspended
                .first
                .iter()
                .chain(others.filter_map(|overlapping| overlapping.1.as_ref()))
        });
        turns.map(|turn| &turn.info)
    }

    /// Whether a turn may start while at most `max_overlap` run at once.
    #[inline]
    pub(super) fn admits(&self, exclusive: bool, max_overlap: usize) -> bool {
        self.suspended.as_ref().is_none_or(|running| {
            !exclusive && !running.is_exclusive && running.len() < max_overlap
        })
    }

    /// Starts a turn and polls it once. Gives its end, or that of another that it overlaps.
    ///
    /// Unless the cell is resting afterwards, follow an end with [`poll_others`](Self::poll_others).
    #[inline(always)]
    pub(super) fn start(
        &mut self,
        slot: &Arc<Slot>,
        info: TurnInfo,
        begin: impl for<'a> FnOnce(Access<'a>) -> TurnFuture<'a>,
    ) -> Option<Ended> {
        assert!(
            self.admits(info.exclusive, usize::MAX),
            "turns would conflict"
        );
        let access: Access<'static> = match self.instance {
            // SAFETY: no other turn is running. The reference goes only into the future, as `begin`
            // takes any lifetime, and the cell keeps the invariant from there on.
            Some(mut instance) if info.exclusive => Access::Exclusive(unsafe { instance.as_mut() }),
            // SAFETY: as above, but other turns may be running, all of them with a `&`.
            Some(instance) => Access::Shared(unsafe { instance.as_ref() }),
            None => Access::None,
        };
        let mut future = begin(access);
        if self.suspended.is_some() {
            return self.overlap(slot, Turn { future, info });
        }
        let waker = waker_ref(slot);
        match poll_as(slot, &info, &mut future, &mut Context::from_waker(&waker)) {
            Poll::Ready(result) => Some(Turn { future, info }.end(result)),
            Poll::Pending => {
                self.suspend(Turn { future, info });
                None
            }
        }
    }

    #[inline(never)]
    fn suspend(&mut self, turn: Turn) {
        self.suspended = Some(Box::new(Suspended {
            is_exclusive: turn.info.exclusive,
            first: Some(turn),
            others: None,
            others_due: false,
        }));
    }

    #[inline(never)]
    fn overlap(&mut self, slot: &Arc<Slot>, turn: Turn) -> Option<Ended> {
        let others = self.suspended.as_mut()?.others.get_or_insert_default();
        others.push(Overlapping(slot.clone(), Some(turn)));
        self.poll_others(slot)
    }

    /// Polls the turn that began alone, and gives its end if it has come.
    pub(super) fn poll_first(&mut self, slot: &Arc<Slot>) -> Option<Ended> {
        let first = &mut self.suspended.as_mut()?.first;
        let waker = waker_ref(slot);
        let Poll::Ready(result) = first.as_mut()?.poll(slot, &mut Context::from_waker(&waker))
        else {
            return None;
        };
        let ended = first.take()?.end(result);
        self.suspended.take_if(|running| running.len() == 0);
        Some(ended)
    }

    /// Polls the other turns that were woken, until one ends.
    pub(super) fn poll_others(&mut self, slot: &Arc<Slot>) -> Option<Ended> {
        let others = self.suspended.as_mut()?.others.as_mut()?;
        let waker = waker_ref(slot);
        let Poll::Ready(ended) = others.poll_next_unpin(&mut Context::from_waker(&waker)) else {
            return None;
        };
        self.suspended.take_if(|running| running.len() == 0);
        ended
    }

    /// Whether the first turn spent the budget when it was last polled, ahead of the others.
    pub(super) fn take_others_due(&mut self) -> bool {
        let overlapping = self.suspended.as_mut().filter(|s| s.others.is_some());
        overlapping.is_some_and(|s| std::mem::take(&mut s.others_due))
    }

    /// Has the other turns polled ahead of the first next time.
    pub(super) fn set_others_due(&mut self) {
        if let Some(suspended) = &mut self.suspended {
            suspended.others_due = true;
        }
    }

    /// Takes the instance that `activate` made.
    pub(super) fn install(&mut self, instance: Box<Instance>) {
        assert!(self.instance.is_none(), "a grain was activated twice");
        self.instance = Some(NonNull::from(Box::leak(instance)));
    }

    /// Drops the unfinished turns and then the instance. Gives the turns, to be answered.
    pub(super) fn clear(&mut self) -> Vec<TurnInfo> {
        let turns = self.suspended.take().into_iter().flat_map(|suspended| {
            let others = suspended.others.into_iter().flatten();
            let others = others.filter_map(|overlapping| overlapping.1);
            suspended.first.into_iter().chain(others)
        });
        let cut_short = turns.map(Turn::finish).collect();
        if let Some(instance) = mem::take(&mut self.instance) {
            // SAFETY: `install` leaked this box, and the futures that borrowed it are gone.
            contain(|| drop(unsafe { Box::from_raw(instance.as_ptr()) }));
        }
        cut_short
    }
}

impl Drop for TurnCell {
    #[inline]
    fn drop(&mut self) {
        if self.has_instance() || !self.is_resting() {
            self.clear();
        }
    }
}
