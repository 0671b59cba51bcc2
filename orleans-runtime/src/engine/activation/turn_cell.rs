//! A grain's instance together with the futures that borrow it.
//!
//! # Invariant
//!
//! Every future in a [`TurnCell`] is dropped, or leaked, before the instance. There is either one
//! future made from a `&mut` to the instance, or any number made from a `&`. While there is any, the
//! cell forms no conflicting reference of its own, which is why the instance is behind a raw pointer.
#![allow(unsafe_code)]

use std::mem::{self, ManuallyDrop};
use std::pin::Pin;
use std::ptr::NonNull;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use orleans_core::Error;
use orleans_core::queue::prefetch;
use tokio::task::coop;
use tracing::Span;

use super::instance::{self, Instance};
use super::running::NewTurn;
use super::turn::{Ended, TurnInfo};
use super::turn_future::Launched;
use super::{Launch, Running, TurnFuture};
use crate::engine::waker::waker_ref;
use crate::engine::{Envelope, GrainEntry};
use crate::message::{AnyValue, Reply};
use crate::support::{Block, catch_panic};

/// A turn's borrow of its grain's instance.
pub enum Access<'a> {
    /// For a `&mut self` turn.
    Exclusive(&'a mut Instance),
    /// For a `&self` turn.
    Shared(&'a Instance),
    /// For `activate`, which makes the instance.
    None,
}

impl<'a> Access<'a> {
    /// # Safety
    ///
    /// For all of `'a` the instance must live, and no other reference to it may conflict.
    #[inline(always)]
    unsafe fn to(mut instance: NonNull<Instance>, exclusive: bool) -> Self {
        // SAFETY: as the caller promises.
        unsafe {
            match exclusive {
                true => Self::Exclusive(instance.as_mut()),
                false => Self::Shared(instance.as_ref()),
            }
        }
    }

    #[inline]
    pub(crate) fn exclusive<G: 'static>(self) -> &'a mut G {
        let grain = match self {
            Self::Exclusive(grain) => instance::downcast_mut(grain),
            _ => None,
        };
        grain.expect("an exclusive turn was started on its own type of grain")
    }

    #[inline]
    pub(crate) fn shared<G: 'static>(self) -> &'a G {
        let grain = match self {
            Self::Shared(grain) => instance::downcast_ref(grain),
            _ => None,
        };
        grain.expect("a shared turn was started on its own type of grain")
    }
}

/// A turn that has begun. Its future is not really `'static`: see the module's invariant.
struct Turn {
    /// `None` once it has returned.
    future: Option<TurnFuture<'static>>,
    info: TurnInfo,
}

/// What came of polling a turn.
#[must_use]
pub(super) enum Polled {
    Returned(AnyValue),
    /// The turn is waiting, and the `TurnCell` now holds its future and its info.
    Suspended,
    /// The turn gave a reply that is not a value, or panicked.
    Ended(Block<Result<Reply, Error>>),
}

impl Polled {
    /// How the turn ended, if it has.
    pub(super) fn into_result(self) -> Option<Result<Reply, Error>> {
        match self {
            Self::Returned(value) => Some(Ok(Reply::Value(value))),
            Self::Suspended => None,
            Self::Ended(result) => Some(result.into_inner()),
        }
    }
}

impl Turn {
    #[inline(always)]
    fn poll(&mut self, entry: &Arc<GrainEntry>, cx: &mut Context<'_>) -> Polled {
        let future = self.future.as_mut().expect("it has yet to return");
        let (future, turn) = (Pin::new(future), &self.info);
        // The reply is read where the future wrote it, since moving a `Reply` whole stalls the
        // processor.
        let mut polled = ManuallyDrop::new(Poll::Pending);
        let poll = || match turn.span() {
            None => polled = ManuallyDrop::new(future.poll(cx)),
            Some(span) => polled = ManuallyDrop::new(poll_in_span(future, span, cx)),
        };
        let panic = Running::new(entry, turn).poll(turn.method, poll).err();
        match (panic, &mut *polled) {
            (Some(panic), _) => Polled::Ended(Block::new(Err(panic))),
            (None, Poll::Pending) => Polled::Suspended,
            (None, Poll::Ready(Reply::Value(value))) => Polled::Returned(value.move_out()),
            (None, Poll::Ready(other)) => {
                Polled::Ended(Block::new(Ok(mem::replace(other, Reply::Done))))
            }
        }
    }

    /// Drops the future, which must be gone before the turn is reported as ended.
    #[inline(always)]
    fn finish(self) -> TurnInfo {
        let Self { future, info } = self;
        catch_panic(|| drop(future));
        info
    }
}

#[inline(never)]
fn poll_in_span(
    future: Pin<&mut TurnFuture<'_>>,
    span: &Span,
    cx: &mut Context<'_>,
) -> Poll<Reply> {
    span.in_scope(|| future.poll(cx))
}

/// A `&self` turn among others, with a waker of its own.
struct Overlapping(Arc<GrainEntry>, Option<Turn>);

impl Future for Overlapping {
    type Output = Ended;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Ended> {
        // A first poll is never put off, since later calls could then start before it.
        let has_begun =
            (self.1.as_mut()).is_some_and(|t| std::mem::replace(&mut t.info.has_begun, true));
        if has_begun && !coop::has_budget_remaining() {
            // With no budget the turn can make no progress. Waking itself also makes
            // `FuturesUnordered` stop polling the others.
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let Self(entry, turn) = &mut *self;
        let polled = turn
            .as_mut()
            .and_then(|it| it.poll(entry, cx).into_result());
        polled.map_or(Poll::Pending, |result| {
            let info = turn.take().expect("it was just polled").finish();
            Poll::Ready(Ended { info, result })
        })
    }
}

/// Turns that are waiting to be woken.
struct Suspended {
    /// The turn that began when no other was running. The entry itself is its waker.
    first: Option<Turn>,
    /// Made only when turns do overlap, since it allocates.
    others: Option<FuturesUnordered<Overlapping>>,
    is_exclusive: bool,
    others_due: bool,
}

impl Suspended {
    #[inline(never)]
    fn overlap(&mut self, entry: &Arc<GrainEntry>, turn: Turn) {
        let others = self.others.get_or_insert_default();
        others.push(Overlapping(entry.clone(), Some(turn)));
    }

    fn len(&self) -> usize {
        usize::from(self.first.is_some()) + self.others.as_ref().map_or(0, FuturesUnordered::len)
    }
}

/// The instance, if there is one, and its unfinished turns.
#[derive(Default)]
pub(super) struct TurnCell {
    /// `None` when no turn is unfinished.
    suspended: Option<Block<Suspended>>,
    /// An owned `Box`.
    instance: Option<NonNull<Instance>>,
}

// SAFETY: the instance is `Send + Sync`, and the futures are `Send`.
unsafe impl Send for TurnCell {}

impl TurnCell {
    #[inline]
    pub(super) fn has_instance(&self) -> bool {
        self.instance.is_some()
    }

    #[inline]
    pub(super) fn is_idle(&self) -> bool {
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

    /// Starts a turn, and polls it in place. It enters the cell only if it has to wait.
    ///
    /// One that overlaps others is not polled here, since it needs a waker of its own: follow this
    /// with [`poll_others`](Self::poll_others).
    #[inline(always)]
    pub(super) fn start<T: NewTurn>(
        &mut self,
        entry: &Arc<GrainEntry>,
        turn: &mut T,
        (exclusive, method): (bool, u16),
        begin: impl for<'a> FnOnce(Access<'a>, &mut Launch<'a, '_>) -> Option<AnyValue>,
    ) -> Polled {
        assert!(self.admits(exclusive, usize::MAX), "turns would conflict");
        let access = match self.instance {
            // SAFETY: the assertion above shows that no turn conflicts. The reference goes only
            // into the launch, as `begin` takes any lifetime, and a future that is left there is
            // dropped before this returns or else kept in the cell.
            Some(instance) => unsafe { Access::to(instance, exclusive) },
            None => Access::None,
        };
        let waker = waker_ref(entry);
        let mut launch = Launch::new(self.is_idle().then_some(&*waker));
        let running = Running::new(entry, turn);
        let result = match running.poll(
            method,
            #[inline(always)]
            || begin(access, &mut launch),
        ) {
            Ok(Some(value)) => {
                launch.finish_with_value();
                return Polled::Returned(value);
            }
            Ok(None) => match launch.finish() {
                Launched::Unfinished(future) => {
                    self.suspend(entry, future, turn, exclusive);
                    return Polled::Suspended;
                }
                Launched::Replied(reply) => Ok(reply),
            },
            Err(panic) => Err(panic),
        };
        Polled::Ended(Block::new(result))
    }

    /// Starts to fetch the instance, which a turn is soon to touch.
    #[inline(always)]
    pub(super) fn prefetch(&self) {
        if let Some(instance) = self.instance {
            prefetch(instance.cast::<u8>().as_ptr());
        }
    }

    #[inline(always)]
    fn suspend(
        &mut self,
        entry: &Arc<GrainEntry>,
        future: TurnFuture<'static>,
        turn: &mut impl NewTurn,
        is_exclusive: bool,
    ) {
        // The turn is made where it stays, since moving it there stalls the processor. With no
        // destructor to run on a panic, the future stays in registers until then.
        let future = ManuallyDrop::new(future);
        let make = || Turn {
            info: turn.take_info(),
            future: Some(ManuallyDrop::into_inner(future)),
        };
        match &mut self.suspended {
            Some(suspended) => suspended.overlap(entry, make()),
            none @ None => {
                *none = Some(Block::new_with(|| Suspended {
                    first: Some(make()),
                    others: None,
                    is_exclusive,
                    others_due: false,
                }));
            }
        }
    }

    /// Whether any turn has overlapped another since the cell last had no unfinished turn.
    #[inline]
    pub(super) fn has_others(&self) -> bool {
        self.suspended
            .as_ref()
            .is_some_and(|it| it.others.is_some())
    }

    /// Polls the turn that began alone. If it has ended, it must be ended or taken next.
    #[inline(always)]
    pub(super) fn poll_first(&mut self, entry: &Arc<GrainEntry>) -> Polled {
        let Some(turn) = self.suspended.as_mut().and_then(|it| it.first.as_mut()) else {
            return Polled::Suspended;
        };
        turn.poll(entry, &mut Context::from_waker(&waker_ref(entry)))
    }

    /// Drops the future of the first turn, which has returned. If `may_end` agrees, it also ends the
    /// turn and gives its call. The info is read in place, since moving it stalls the processor.
    #[inline(always)]
    pub(super) fn end_first(
        &mut self,
        may_end: impl FnOnce(&TurnInfo) -> bool,
    ) -> Option<Envelope> {
        let first = &mut self.suspended.as_mut()?.first;
        let future = first.as_mut()?.future.take();
        catch_panic(|| drop(future));
        if !may_end(&first.as_ref()?.info) {
            return None;
        }
        let Turn { future, info } = first.take()?;
        mem::forget(future);
        let call = info.end();
        self.note_end();
        Some(call)
    }

    pub(super) fn take_first(&mut self) -> TurnInfo {
        let first = self.suspended.as_mut().and_then(|it| it.first.take());
        self.note_end();
        first.expect("it has just ended").finish()
    }

    #[inline(always)]
    fn note_end(&mut self) {
        if let Some(running) = &self.suspended
            && running.first.is_none()
            && running
                .others
                .as_ref()
                .is_none_or(FuturesUnordered::is_empty)
        {
            self.suspended = None;
        }
    }

    /// Polls the other turns that were woken, until one ends.
    pub(super) fn poll_others(&mut self, entry: &Arc<GrainEntry>) -> Option<Ended> {
        let others = self.suspended.as_mut()?.others.as_mut()?;
        let waker = waker_ref(entry);
        let Poll::Ready(ended) = others.poll_next_unpin(&mut Context::from_waker(&waker)) else {
            return None;
        };
        self.note_end();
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
        let turns = self
            .suspended
            .take()
            .into_iter()
            .map(Block::into_inner)
            .flat_map(|suspended| {
                let others = suspended.others.into_iter().flatten();
                let others = others.filter_map(|overlapping| overlapping.1);
                suspended.first.into_iter().chain(others)
            });
        let cut_short = turns.map(Turn::finish).collect();
        if let Some(instance) = mem::take(&mut self.instance) {
            // SAFETY: `install` leaked this box, and the futures that borrowed it are gone.
            catch_panic(|| drop(unsafe { Box::from_raw(instance.as_ptr()) }));
        }
        cut_short
    }
}

impl Drop for TurnCell {
    #[inline]
    fn drop(&mut self) {
        if self.has_instance() || !self.is_idle() {
            self.clear();
        }
    }
}
