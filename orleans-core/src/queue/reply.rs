//! The reusable cell that carries a call out and its reply back.
//!
//! A [`Spare`] cell is opened into a [`Caller`] and a [`Callee`]. Whichever of the two lets go last
//! gets the `Spare` back, so a call costs no allocation and no reference count. Bystanders, such as
//! the sweeper that times calls out, hold an `Arc<ReplySlot>` or a [`Ticket`] across reuses.
//!
//! # Who may touch what
//!
//! - `value` belongs to the `Spare`, or to the `Callee` while there is one. The `Caller` never
//!   touches it: it gets a `Spare` once `FINISHED` is set.
//! - `next` belongs to whoever owns the `Callee`.
//! - The waker belongs to whoever clears `HAS_WAKER`. Its two words are read *before* that
//!   compare-and-swap, because the cell may be reused right after it. Only the `Caller` writes them,
//!   only while the bit is clear, and it advances the version each time, so a stale read never wins.
#![allow(unsafe_code)]

use std::mem::{self, ManuallyDrop};
use std::ops::{Deref, DerefMut};
use std::pin::pin;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::task::{RawWakerVTable, Waker};

use tokio::sync::Notify;

use super::sync::UnsafeCell;
use super::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use super::sync::atomic::{AtomicPtr, AtomicU64};

/// The method may have begun to run.
const STARTED: u64 = 1;
/// The callee has let go.
const FINISHED: u64 = 1 << 1;
/// The caller has let go.
const ABANDONED: u64 = 1 << 2;
/// The deadline has passed.
const EXPIRED: u64 = 1 << 3;
/// The call never had a caller, so it can't be cancelled.
const UNATTENDED: u64 = 1 << 4;
const HAS_WAKER: u64 = 1 << 5;
const CANCELLED: u64 = ABANDONED | EXPIRED;
/// Bits 6 to 31 count the wakers of one call.
const VERSION_ONE: u64 = 1 << 6;
const VERSION: u64 = GENERATION_ONE - VERSION_ONE;
/// Bits 32 to 63 count the calls that the cell has carried.
const GENERATION_ONE: u64 = 1 << 32;
const GENERATION: u64 = !(GENERATION_ONE - 1);

/// Marks a deadline that is not fixed yet. The rest of the word is then the call's generation.
const UNSTAMPED: u64 = 1 << 63;

/// When a call expires, in the ticks of a clock that its owner chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deadline {
    /// At this time, which is clamped to [`Deadline::LATEST`].
    At(u64),
    /// At a time that the first to ask will fix. This keeps the clock off the path of a call.
    Unstamped,
}

impl Deadline {
    /// A time that never comes.
    pub const LATEST: u64 = UNSTAMPED - 1;
}

/// The cell itself, as bystanders see it.
#[repr(align(16))] // The mailbox keeps four flags in the low bits of a pointer to it.
pub struct ReplySlot<T> {
    state: AtomicU64,
    waker_data: AtomicPtr<()>,
    waker_vtable: AtomicPtr<RawWakerVTable>,
    deadline: AtomicU64,
    pub(super) next: AtomicPtr<Self>,
    value: UnsafeCell<T>,
    cancellation: Notify,
}

// SAFETY: a shared reference gives no access to `value`; see "Who may touch what".
unsafe impl<T: Send> Sync for ReplySlot<T> {}

/// What the sweeper found in a cell.
#[derive(Debug)]
#[must_use]
pub enum Sweep {
    /// Nobody is waiting for a reply.
    Idle,
    /// The caller waits until this time.
    Waiting(u64),
    /// The call has now expired, and this waker must be woken.
    Expired(Option<Waker>),
}

fn is_awaited(state: u64) -> bool {
    state & (FINISHED | CANCELLED | UNATTENDED) == 0
}

impl<T> ReplySlot<T> {
    /// Expires the call in this cell if its deadline is not after `now`.
    ///
    /// An unstamped deadline is fixed at `default` first.
    pub fn sweep(&self, now: u64, default: u64) -> Sweep {
        // Acquire pairs with the store in `open`, which publishes the deadline.
        let mut state = self.state.load(Acquire);
        while is_awaited(state) {
            let deadline = self.stamp(|| default);
            if deadline > now {
                return Sweep::Waiting(deadline);
            }
            match self.replace_taking_waker(state, state | EXPIRED) {
                Ok(waker) => {
                    self.cancellation.notify_waiters();
                    return Sweep::Expired(waker);
                }
                Err(actual) => state = actual,
            }
        }
        Sweep::Idle
    }

    fn stamp(&self, default: impl FnOnce() -> u64) -> u64 {
        // Acquire pairs with `open`: whoever sees a later call's deadline sees the earlier one end.
        let seen = self.deadline.load(Acquire);
        if seen & UNSTAMPED == 0 {
            return seen;
        }
        let stamp = default().min(Deadline::LATEST);
        match self.deadline.compare_exchange(seen, stamp, AcqRel, Acquire) {
            Err(theirs) if theirs & UNSTAMPED == 0 => theirs,
            _ => stamp,
        }
    }

    /// Moves the state from `from` to `to`, and takes the waker if there is one.
    #[inline]
    fn replace_taking_waker(&self, from: u64, to: u64) -> Result<Option<Waker>, u64> {
        let data = self.waker_data.load(Relaxed);
        let vtable = self.waker_vtable.load(Relaxed);
        // Every change of hands goes through here: Release gives up `value` and ends the two reads
        // above, and Acquire takes `value` over from the side that let go first.
        self.state
            .compare_exchange(from, to & !HAS_WAKER, AcqRel, Acquire)?;
        // SAFETY: `from` was acquired after `store_waker` wrote the parts of a waker that it then
        // forgot. The version has not moved since, and clearing the bit made that waker ours.
        Ok((from & HAS_WAKER != 0).then(|| unsafe { Waker::new(data, &*vtable) }))
    }

    /// Sets `flag`, and gives the state before that and the waker.
    #[inline]
    fn let_go(&self, flag: u64) -> (u64, Option<Waker>) {
        let mut state = self.state.load(Acquire);
        loop {
            match self.replace_taking_waker(state, state | flag) {
                Ok(waker) => return (state, waker),
                Err(actual) => state = actual,
            }
        }
    }

    /// Keeps `waker` in the cell. The caller then sets `HAS_WAKER` or drops it.
    #[inline]
    fn store_waker(&self, waker: Waker) -> ManuallyDrop<Waker> {
        self.waker_data.store(waker.data().cast_mut(), Relaxed);
        let vtable = ptr::from_ref(waker.vtable());
        self.waker_vtable.store(vtable.cast_mut(), Relaxed);
        ManuallyDrop::new(waker)
    }

    fn holds(&self, waker: &Waker) -> bool {
        ptr::eq(self.waker_data.load(Relaxed), waker.data())
            && ptr::eq(self.waker_vtable.load(Relaxed), waker.vtable())
    }
}

/// The one strong count that a `Spare` owns, or that a `Caller` and its `Callee` share.
struct Share<T>(NonNull<ReplySlot<T>>);

// SAFETY: it stands for an `Arc<ReplySlot<T>>`, and its owner may move a `T` through it.
unsafe impl<T: Send> Send for Share<T> {}
// SAFETY: `Spare` and `Callee` hand out `&T` through it.
unsafe impl<T: Send + Sync> Sync for Share<T> {}

impl<T> Share<T> {
    #[inline]
    fn slot(&self) -> &ReplySlot<T> {
        // SAFETY: the count is only released by a `Spare`, and there is none while a half lives.
        unsafe { self.0.as_ref() }
    }

    fn to_arc(&self) -> Arc<ReplySlot<T>> {
        // SAFETY: the pointer came from `Arc::into_raw`, and its count is still held.
        unsafe {
            Arc::increment_strong_count(self.0.as_ptr());
            Arc::from_raw(self.0.as_ptr())
        }
    }

    fn ticket(&self) -> Ticket<T> {
        Ticket {
            generation: self.slot().state.load(Relaxed) & GENERATION,
            slot: self.to_arc(),
        }
    }
}

/// A cell that is not carrying a call. It dereferences to the value.
pub struct Spare<T: Default>(Share<T>);

impl<T: Default> Spare<T> {
    /// Allocates a cell.
    pub fn new(value: T) -> Self {
        let slot = Arc::new(ReplySlot {
            state: AtomicU64::new(FINISHED),
            waker_data: AtomicPtr::new(ptr::null_mut()),
            waker_vtable: AtomicPtr::new(ptr::null_mut()),
            deadline: AtomicU64::new(Deadline::LATEST),
            next: AtomicPtr::new(ptr::null_mut()),
            value: UnsafeCell::new(value),
            cancellation: Notify::new(),
        });
        // SAFETY: `Arc::into_raw` never gives null.
        let slot = unsafe { NonNull::new_unchecked(Arc::into_raw(slot).cast_mut()) };
        Self(Share(slot))
    }

    /// A handle for a bystander. Its strong count falls by one when the cell is dropped.
    pub fn watch(&self) -> Arc<ReplySlot<T>> {
        self.0.to_arc()
    }

    /// Starts a call. `waker` is woken when it finishes or expires.
    #[inline]
    pub fn open(self, deadline: Deadline, waker: Option<Waker>) -> (Caller<T>, Callee<T>) {
        let flags = waker.map_or(0, |waker| {
            let _ = self.0.slot().store_waker(waker);
            HAS_WAKER
        });
        let callee = self.begin(deadline, flags);
        (Caller(Share(callee.0.0)), callee)
    }

    /// Starts a call that nobody waits for. It neither expires nor can be cancelled.
    #[inline]
    pub fn open_unattended(self) -> Callee<T> {
        self.begin(Deadline::At(Deadline::LATEST), UNATTENDED)
    }

    #[inline]
    fn begin(self, deadline: Deadline, flags: u64) -> Callee<T> {
        let share = Share(ManuallyDrop::new(self).0.0);
        let slot = share.slot();
        let generation = (slot.state.load(Relaxed) & GENERATION).wrapping_add(GENERATION_ONE);
        let deadline = match deadline {
            Deadline::At(time) => time.min(Deadline::LATEST),
            Deadline::Unstamped => UNSTAMPED | generation >> 32,
        };
        // Both pair with the loads in `sweep`. Bystanders change only awaited states, so no update
        // can be lost under the plain store.
        slot.deadline.store(deadline, Release);
        slot.state.store(generation | flags, Release);
        Callee(share)
    }
}

impl<T: Default> Drop for Spare<T> {
    fn drop(&mut self) {
        // Bystanders may keep the cell for long, but must not keep what it carried.
        let _value = mem::take(&mut **self);
        // SAFETY: a `Spare` owns the count.
        unsafe { Arc::decrement_strong_count(self.0.0.as_ptr()) };
    }
}

/// The side that waits for the reply. Dropping it cancels the call.
pub struct Caller<T: Default>(Share<T>);

/// What a [`Caller`] found.
#[must_use]
pub enum Progress<T: Default> {
    /// No reply yet.
    Waiting(Caller<T>),
    /// The callee has let go, and its reply, if it gave one, is in the cell.
    Finished {
        /// The cell, ready for another call.
        cell: Spare<T>,
        /// Whether the method may have begun to run.
        started: bool,
    },
    /// The deadline passed first.
    Expired {
        /// Whether the method may have begun to run. If not, it never will.
        started: bool,
    },
}

impl<T: Default> Caller<T> {
    /// Looks for the reply, and arranges for `waker` to be woken if there is none yet.
    #[inline]
    pub fn poll(self, waker: &Waker) -> Progress<T> {
        // Acquire pairs with the callee's `let_go`, which publishes the reply.
        let mut state = self.0.slot().state.load(Acquire);
        loop {
            let started = state & STARTED != 0;
            if state & FINISHED != 0 {
                let cell = Spare(Share(ManuallyDrop::new(self).0.0));
                return Progress::Finished { cell, started };
            }
            if state & EXPIRED != 0 {
                return Progress::Expired { started };
            }
            match self.register(state, waker) {
                Ok(()) => return Progress::Waiting(self),
                Err(actual) => state = actual,
            }
        }
    }

    fn register(&self, mut state: u64, waker: &Waker) -> Result<(), u64> {
        let slot = self.0.slot();
        if state & HAS_WAKER != 0 {
            if slot.holds(waker) {
                return Ok(());
            }
            drop(slot.replace_taking_waker(state, state)?);
            state &= !HAS_WAKER;
        }
        let stored = slot.store_waker(waker.clone());
        let version = state.wrapping_add(VERSION_ONE) & VERSION;
        let registered = state & !VERSION | version | HAS_WAKER;
        // Release publishes the waker's words to `replace_taking_waker`.
        let result = slot
            .state
            .compare_exchange(state, registered, AcqRel, Acquire);
        if result.is_err() {
            drop(ManuallyDrop::into_inner(stored));
        }
        result.map(drop)
    }

    /// A bystander's handle on this call.
    pub fn ticket(&self) -> Ticket<T> {
        self.0.ticket()
    }
}

impl<T: Default> Drop for Caller<T> {
    fn drop(&mut self) {
        // The callee may free the cell as soon as the flag is set.
        let slot = self.0.to_arc();
        let (before, _waker) = slot.let_go(ABANDONED);
        if before & FINISHED != 0 {
            drop(Spare(Share(self.0.0)));
        } else {
            slot.cancellation.notify_waiters();
        }
    }
}

/// The side that runs the call. It dereferences to the value. Dropping it finishes the call.
pub struct Callee<T: Default>(Share<T>);

/// What a [`Callee`] owes after it has let go.
#[must_use]
pub enum Finished<T: Default> {
    /// The caller has the cell now, and this waker must be woken.
    Delivered(Option<Waker>),
    /// There is no caller, so here is the cell.
    Unclaimed(Spare<T>),
}

impl<T: Default> Callee<T> {
    /// Records that the method is about to run. On `false` the call is cancelled, and must not.
    #[inline]
    #[must_use]
    pub fn start(&self) -> bool {
        let start = |state| (state & CANCELLED == 0).then_some(state | STARTED);
        // The flag guards no data, and the word's own order settles a race with expiry.
        let state = &self.0.slot().state;
        state.fetch_update(Relaxed, Relaxed, start).is_ok()
    }

    /// Takes back [`start`](Self::start), on learning that the method did not run after all.
    pub fn unstart(&self) {
        self.0.slot().state.fetch_and(!STARTED, Relaxed);
    }

    /// Whether the caller has gone or the deadline has been seen to pass.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.0.slot().state.load(Relaxed) & CANCELLED != 0
    }

    /// Whether the call was opened without a caller.
    #[inline]
    pub fn is_unattended(&self) -> bool {
        self.0.slot().state.load(Relaxed) & UNATTENDED != 0
    }

    /// The deadline, which is fixed at `default()` if it was not yet.
    pub fn deadline(&self, default: impl FnOnce() -> u64) -> u64 {
        self.0.slot().stamp(default)
    }

    /// The deadline, if it is fixed and can come.
    #[inline]
    pub fn stamped_deadline(&self) -> Option<u64> {
        Some(self.0.slot().deadline.load(Relaxed)).filter(|&time| time < Deadline::LATEST)
    }

    /// A bystander's handle on this call.
    pub fn ticket(&self) -> Ticket<T> {
        self.0.ticket()
    }

    /// Hands the cell, with whatever is in it, to the caller.
    #[inline]
    pub fn finish(self) -> Finished<T> {
        ManuallyDrop::new(self).let_go()
    }

    #[inline]
    fn let_go(&mut self) -> Finished<T> {
        if !self.is_unattended() {
            let (before, waker) = self.0.slot().let_go(FINISHED);
            if before & ABANDONED == 0 {
                return Finished::Delivered(waker);
            }
        }
        Finished::Unclaimed(Spare(Share(self.0.0)))
    }

    pub(super) fn into_raw(self) -> NonNull<ReplySlot<T>> {
        ManuallyDrop::new(self).0.0
    }

    /// # Safety
    ///
    /// `slot` must come from `into_raw`, and be passed here only once.
    pub(super) unsafe fn from_raw(slot: NonNull<ReplySlot<T>>) -> Self {
        Self(Share(slot))
    }
}

impl<T: Default> Drop for Callee<T> {
    fn drop(&mut self) {
        if let Finished::Delivered(Some(waker)) = self.let_go() {
            waker.wake();
        }
    }
}

macro_rules! owns_the_value {
    ($owner:ident) => {
        impl<T: Default> Deref for $owner<T> {
            type Target = T;

            #[inline]
            fn deref(&self) -> &T {
                // SAFETY: this handle owns the value; see "Who may touch what".
                self.0.slot().value.with(|value| unsafe { &*value })
            }
        }

        impl<T: Default> DerefMut for $owner<T> {
            #[inline]
            fn deref_mut(&mut self) -> &mut T {
                // SAFETY: as for `deref`, and the handle is borrowed exclusively.
                self.0.slot().value.with_mut(|value| unsafe { &mut *value })
            }
        }
    };
}

owns_the_value!(Spare);
owns_the_value!(Callee);

/// A bystander's handle on one call. It stays valid when the cell moves on to another.
pub struct Ticket<T> {
    slot: Arc<ReplySlot<T>>,
    generation: u64,
}

impl<T> Ticket<T> {
    fn state(&self) -> Option<u64> {
        Some(self.slot.state.load(Acquire)).filter(|state| state & GENERATION == self.generation)
    }

    /// Whether a caller is still waiting for the reply. Once false, it stays false.
    pub fn is_awaited(&self) -> bool {
        self.state().is_some_and(is_awaited)
    }

    /// Whether a caller is waiting, and the method has not begun.
    pub fn is_queued(&self) -> bool {
        self.state()
            .is_some_and(|state| is_awaited(state) && state & STARTED == 0)
    }

    /// Whether the caller has gone, or the deadline has passed, and the callee is still at work.
    pub fn is_cancelled(&self) -> bool {
        self.state()
            .is_some_and(|state| state & CANCELLED != 0 && state & FINISHED == 0)
    }

    /// Completes when [`is_cancelled`](Self::is_cancelled) holds, which may be never.
    pub async fn cancelled(&self) {
        loop {
            let notified = pin!(self.slot.cancellation.notified());
            if self.is_cancelled() {
                return;
            }
            notified.await;
        }
    }
}

impl<T> Clone for Ticket<T> {
    fn clone(&self) -> Self {
        Self {
            slot: self.slot.clone(),
            generation: self.generation,
        }
    }
}

impl<T> PartialEq for Ticket<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.slot, &other.slot) && self.generation == other.generation
    }
}
