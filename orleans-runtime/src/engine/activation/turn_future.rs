//! The future of a turn, with its type erased.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem;
use std::pin::Pin;
use std::ptr::NonNull;
use std::task::{Context, Poll, Waker};

use orleans_core::Error;

use crate::message::{AnyValue, Reply};
use crate::support::{Block, catch_panic};

/// A boxed future of a [`Reply`], in reused memory.
///
/// It has a vtable of its own because `dyn` can't give its layout without a shared reference to the
/// future, which would end the future's own exclusive borrows of itself.
pub struct TurnFuture<'a> {
    /// From `Block::<F>::into_raw`, for the `F` of the vtable.
    future: NonNull<()>,
    vtable: &'static Vtable,
    owns: PhantomData<Pin<Box<dyn Future<Output = Reply> + Send + 'a>>>,
}

struct Vtable {
    poll: unsafe fn(NonNull<()>, &mut Context<'_>) -> Poll<Reply>,
    drop: unsafe fn(NonNull<()>),
}

// SAFETY: it owns a future that is `Send`.
unsafe impl Send for TurnFuture<'_> {}

/// # Safety
///
/// `future` must be an `F` that nobody else is using, and that will not move before it is dropped.
#[inline(always)]
unsafe fn poll<F: Future>(future: NonNull<()>, cx: &mut Context<'_>) -> Poll<F::Output> {
    // SAFETY: as the caller promises.
    unsafe { Pin::new_unchecked(future.cast::<F>().as_mut()) }.poll(cx)
}

/// # Safety
///
/// `future` must come from `Block::<F>::into_raw`, and not be used again.
#[inline(always)]
unsafe fn release<F>(future: NonNull<()>) {
    // SAFETY: as the caller promises.
    drop(unsafe { Block::<F>::from_raw(future.cast()) });
}

/// A future in its final place, whose type is still known.
struct Typed<F>(NonNull<()>, PhantomData<F>);

impl<'a, F: Future<Output = Reply> + Send + 'a> Typed<F> {
    #[inline(always)]
    fn new(make: impl FnOnce() -> F) -> Self {
        Self(Block::new_with(make).into_raw().cast(), PhantomData)
    }

    #[inline(always)]
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Reply> {
        // SAFETY: we own the future, and it stays in its block until it is dropped.
        unsafe { poll::<F>(self.0, cx) }
    }

    #[inline(always)]
    fn erase(self) -> TurnFuture<'a> {
        TurnFuture {
            future: mem::ManuallyDrop::new(self).0,
            vtable: const {
                &Vtable {
                    poll: poll::<F>,
                    drop: release::<F>,
                }
            },
            owns: PhantomData,
        }
    }
}

impl<F> Drop for Typed<F> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: `new` made the block, and this is its last use.
        unsafe { release::<F>(self.0) };
    }
}

impl<'a> TurnFuture<'a> {
    #[inline(always)]
    pub(crate) fn new(future: impl Future<Output = Reply> + Send + 'a) -> Self {
        Typed::new(|| future).erase()
    }
}

impl Future for TurnFuture<'_> {
    type Output = Reply;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Reply> {
        // SAFETY: we own the future, which is of the vtable's type and stays in its block.
        unsafe { (self.vtable.poll)(self.future, cx) }
    }
}

impl Drop for TurnFuture<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: as for `poll`, and this is the last use.
        unsafe { (self.vtable.drop)(self.future) };
    }
}

/// Lets the code that knows a method's type also give its future the first poll. A method that
/// returns at once then costs one indirect call, and its value comes back in registers.
pub struct Launch<'a, 'w> {
    /// The waker for the first poll, or `None` to make the future without polling it.
    waker: Option<&'w Waker>,
    launched: Option<Launched<'a>>,
}

/// What came of a launch that gave no value.
pub(super) enum Launched<'a> {
    Unfinished(TurnFuture<'a>),
    Replied(Reply),
}

impl<'a, 'w> Launch<'a, 'w> {
    #[inline(always)]
    pub(super) fn new(waker: Option<&'w Waker>) -> Self {
        let launched = None;
        Self { waker, launched }
    }

    /// Gives the future that `start` launches, unpolled.
    #[inline(always)]
    pub(crate) fn unpolled(start: impl FnOnce(&mut Self) -> Option<AnyValue>) -> TurnFuture<'a> {
        let mut launch = Self::new(None);
        start(&mut launch);
        match launch.finish() {
            Launched::Unfinished(future) => future,
            Launched::Replied(reply) => TurnFuture::new(std::future::ready(reply)),
        }
    }

    /// Gives the future that `start` launches its first poll. If it must wait, it goes in `kept`.
    #[inline(always)]
    pub(crate) fn poll_first(
        waker: &'w Waker,
        kept: &mut Option<TurnFuture<'a>>,
        start: impl FnOnce(&mut Self) -> Option<AnyValue>,
    ) -> Poll<Reply> {
        let mut launch = Self::new(Some(waker));
        if let Some(value) = start(&mut launch) {
            launch.finish_with_value();
            return Poll::Ready(Reply::Value(value));
        }
        match launch.finish() {
            Launched::Replied(reply) => Poll::Ready(reply),
            Launched::Unfinished(future) => {
                *kept = Some(future);
                Poll::Pending
            }
        }
    }

    /// Makes a future, which must not panic, and polls it.
    #[inline(always)]
    pub(crate) fn start<F>(&mut self, make: impl FnOnce() -> F) -> Option<AnyValue>
    where
        F: Future<Output = Reply> + Send + 'a,
    {
        let mut future = Typed::new(make);
        let polled = self.poll(|cx| future.poll(cx));
        self.settle(polled, || future.erase())
    }

    /// As `start`, for a future whose type is already erased.
    pub(super) fn start_erased(&mut self, mut future: TurnFuture<'a>) -> Option<AnyValue> {
        let polled = self.poll(|cx| Pin::new(&mut future).poll(cx));
        self.settle(polled, || future)
    }

    #[inline(always)]
    fn poll(&self, poll: impl FnOnce(&mut Context<'_>) -> Poll<Reply>) -> Poll<Reply> {
        match self.waker {
            Some(waker) => poll(&mut Context::from_waker(waker)),
            None => Poll::Pending,
        }
    }

    #[inline(always)]
    fn settle(
        &mut self,
        polled: Poll<Reply>,
        keep: impl FnOnce() -> TurnFuture<'a>,
    ) -> Option<AnyValue> {
        let launched = match polled {
            Poll::Ready(Reply::Value(value)) => {
                // If the future's destructor panics, the caller still gets the value.
                catch_panic(|| drop(keep));
                return Some(value);
            }
            Poll::Ready(reply) => {
                catch_panic(|| drop(keep));
                Launched::Replied(reply)
            }
            Poll::Pending => Launched::Unfinished(keep()),
        };
        self.launched = Some(launched);
        None
    }

    #[cold]
    pub(crate) fn fail(&mut self, error: Error) -> Option<AnyValue> {
        self.launched = Some(Launched::Replied(Reply::Error(error)));
        None
    }

    /// Ends a launch that gave a value, and so holds nothing to drop.
    #[inline(always)]
    pub(super) fn finish_with_value(self) {
        debug_assert!(self.launched.is_none());
        mem::forget(self);
    }

    #[inline]
    pub(super) fn finish(self) -> Launched<'a> {
        self.launched
            .expect("a launch that gives no value leaves something else")
    }
}
