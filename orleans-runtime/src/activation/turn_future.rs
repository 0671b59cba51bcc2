//! The future of a turn, with its type erased.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::marker::PhantomData;
use std::pin::Pin;
use std::ptr::NonNull;
use std::task::{Context, Poll, Waker};

use orleans_core::Error;

use crate::blocks;
use crate::interface::{Parcel, Reply};

type ErasedFuture<'a> = dyn Future<Output = Reply> + Send + 'a;

/// A `Pin<Box<dyn Future>>` whose allocation is reused if the future is small.
pub struct TurnFuture<'a> {
    future: NonNull<ErasedFuture<'a>>,
    owns: PhantomData<Box<ErasedFuture<'a>>>,
}

// SAFETY: it owns a future that is `Send`.
unsafe impl Send for TurnFuture<'_> {}

impl<'a> TurnFuture<'a> {
    #[inline(always)]
    pub(crate) fn new<F: Future<Output = Reply> + Send + 'a>(future: F) -> Self {
        Self {
            future: blocks::allocate(future),
            owns: PhantomData,
        }
    }
}

impl Future for TurnFuture<'_> {
    type Output = Reply;

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Reply> {
        // SAFETY: we own the future, and it stays where it is until it is dropped.
        unsafe { Pin::new_unchecked(self.future.as_mut()) }.poll(cx)
    }
}

impl Drop for TurnFuture<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        /// Frees the memory even if the future's destructor panics.
        struct Memory(NonNull<u8>, Layout);

        impl Drop for Memory {
            #[inline(always)]
            fn drop(&mut self) {
                // SAFETY: `new` allocated it for a future of this layout, which is gone.
                unsafe { blocks::free(self.0, self.1) };
            }
        }

        // SAFETY: we own the future, and nothing uses it after this.
        unsafe {
            let _memory = Memory(self.future.cast(), Layout::for_value(self.future.as_ref()));
            self.future.drop_in_place();
        }
    }
}

/// Lets the code that knows a method's type also give its future the first poll. A method that
/// returns at once then costs one indirect call, and its value comes back in registers.
pub struct Launch<'a, 'w> {
    /// `None` if the future is only to be made.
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
    pub(super) fn polling(waker: &'w Waker) -> Self {
        Self {
            waker: Some(waker),
            launched: None,
        }
    }

    /// Gives the future that `start` launches, unpolled.
    pub(super) fn unpolled(start: impl FnOnce(&mut Self) -> Option<Parcel>) -> TurnFuture<'a> {
        let mut launch = Self {
            waker: None,
            launched: None,
        };
        start(&mut launch);
        match launch.finish() {
            Launched::Unfinished(future) => future,
            Launched::Replied(reply) => TurnFuture::new(std::future::ready(reply)),
        }
    }

    #[inline(always)]
    pub(crate) fn start(
        &mut self,
        future: impl Future<Output = Reply> + Send + 'a,
    ) -> Option<Parcel> {
        let mut future = TurnFuture::new(future);
        let poll = |waker| Pin::new(&mut future).poll(&mut Context::from_waker(waker));
        self.launched = Some(match self.waker.map(poll) {
            Some(Poll::Ready(Reply::Value(value))) => return Some(value),
            Some(Poll::Ready(reply)) => Launched::Replied(reply),
            Some(Poll::Pending) | None => Launched::Unfinished(future),
        });
        None
    }

    #[cold]
    pub(crate) fn fail(&mut self, error: Error) -> Option<Parcel> {
        self.launched = Some(Launched::Replied(Reply::Error(error)));
        None
    }

    pub(super) fn finish(self) -> Launched<'a> {
        self.launched
            .expect("a launch that gives no value leaves something else")
    }
}
