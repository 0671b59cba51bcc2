//! The half of a call that runs it.

use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;
use std::task::Waker;

use super::state::{ABANDONED, CANCELLED, FINISHED, STARTED, UNATTENDED};
use super::{CallHandle, FreeCell, ReplySlot, SlotRef};
use crate::queue::sync::atomic::Ordering::Relaxed;

/// The side that runs the call. It dereferences to the value. Dropping it finishes the call.
#[repr(transparent)]
pub struct Callee<T: Default>(pub(super) SlotRef<T>);

/// What is left to do after a [`Callee`] has finished.
#[must_use]
pub enum Finished<T: Default> {
    /// The caller has the cell now, and this waker must be woken.
    Delivered(Option<Waker>),
    /// There is no caller, so here is the cell.
    Unclaimed(FreeCell<T>),
}

impl<T: Default> Callee<T> {
    /// Records that the method is about to run. On `false` the call is cancelled, and must not.
    #[inline]
    #[must_use]
    pub fn start(&self) -> bool {
        let start = |state| (state & CANCELLED == 0).then_some(state | STARTED);
        // The flag guards no data, and the word's own order settles a race with expiry.
        let state = &self.0.slot().state.word;
        let seen = state.load(Relaxed);
        if seen & (STARTED | UNATTENDED) != 0 {
            return seen & CANCELLED == 0;
        }
        state.fetch_update(Relaxed, Relaxed, start).is_ok()
    }

    /// Starts to fetch what starting or answering the call will touch.
    #[inline]
    pub fn prefetch(&self) {
        ReplySlot::prefetch(self.0.0.as_ptr());
    }

    /// Takes back [`start`](Self::start), on learning that the method did not run after all.
    pub fn unstart(&self) {
        let state = &self.0.slot().state.word;
        if state.load(Relaxed) & STARTED != 0 {
            state.fetch_and(!STARTED, Relaxed);
        }
    }

    /// Whether the caller has gone or the deadline has been seen to pass.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.0.slot().state.word.load(Relaxed) & CANCELLED != 0
    }

    /// Whether the call was opened without a caller.
    #[inline]
    pub fn is_unattended(&self) -> bool {
        self.0.slot().state.word.load(Relaxed) & UNATTENDED != 0
    }

    /// The deadline, which is fixed at `default()` if it was not yet.
    pub fn deadline(&self, default: impl FnOnce() -> u64) -> u64 {
        self.0.slot().deadline.stamp(default)
    }

    /// The deadline, if it is fixed and can come.
    #[inline]
    pub fn stamped_deadline(&self) -> Option<u64> {
        self.0.slot().deadline.stamped()
    }

    /// An observer's handle on this call.
    pub fn handle(&self) -> CallHandle<T> {
        CallHandle::of(self.0.to_arc())
    }

    /// Hands the cell, with whatever is in it, to the caller.
    #[inline]
    pub fn finish(self) -> Finished<T> {
        ManuallyDrop::new(self).release()
    }

    #[inline]
    fn release(&mut self) -> Finished<T> {
        if !self.is_unattended() {
            let (before, waker) = self.0.slot().state.release(FINISHED);
            if before & ABANDONED == 0 {
                return Finished::Delivered(waker);
            }
        }
        Finished::Unclaimed(FreeCell(SlotRef(self.0.0)))
    }

    pub(in crate::queue) fn into_raw(self) -> NonNull<ReplySlot<T>> {
        ManuallyDrop::new(self).0.0
    }

    /// # Safety
    ///
    /// `slot` must come from `into_raw`, and be passed here only once.
    pub(in crate::queue) unsafe fn from_raw(slot: NonNull<ReplySlot<T>>) -> Self {
        Self(SlotRef(slot))
    }
}

impl<T: Default> Drop for Callee<T> {
    fn drop(&mut self) {
        if let Finished::Delivered(Some(waker)) = self.release() {
            // The waker is the caller's code, and whoever drops a call may be running an actor.
            let _ = catch_unwind(AssertUnwindSafe(|| waker.wake()));
        }
    }
}
