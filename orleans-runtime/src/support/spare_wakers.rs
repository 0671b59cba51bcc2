//! The wakers of the tasks that this thread has just woken, kept for their next calls.
//!
//! Dropping a waker and cloning it again are two atomic writes. A task that has its reply often makes
//! another call at once, on the thread that woke it, and tasks run in the order of their wake-ups.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::task::Waker;

/// How many wakers a search may pass, whose tasks made no call.
const MAX_SKIPPED: usize = 4;

thread_local! {
    /// The oldest first. All are tokio's, so dropping one runs no user's code.
    static SPARES: RefCell<VecDeque<Waker>> = const { RefCell::new(VecDeque::new()) };
}

/// Keeps a waker of tokio's until the next [`clear`]. Only a worker may, since the waker keeps its
/// runtime's memory.
#[inline]
pub(super) fn keep(waker: Waker) {
    let _or_exiting = SPARES.try_with(|spares| spares.borrow_mut().push_back(waker));
}

#[inline]
pub(crate) fn clear() {
    let _or_exiting = SPARES.try_with(|spares| spares.borrow_mut().clear());
}

/// As `waker.clone()`.
#[inline(always)]
pub(crate) fn clone_waker(waker: &Waker) -> Waker {
    let spare = SPARES.try_with(|spares| {
        let mut spares = spares.try_borrow_mut().ok()?;
        match spares.front()?.will_wake(waker) {
            true => spares.pop_front(),
            false => search(&mut spares, waker),
        }
    });
    spare.ok().flatten().unwrap_or_else(|| waker.clone())
}

#[inline(never)]
fn search(spares: &mut VecDeque<Waker>, waker: &Waker) -> Option<Waker> {
    let is_same = |spare: &Waker| spare.will_wake(waker);
    // Tokio runs the last task that was woken first.
    if spares.back().is_some_and(is_same) {
        return spares.pop_back();
    }
    let skipped = spares.iter().take(MAX_SKIPPED + 1).position(is_same)?;
    spares.drain(..=skipped).next_back()
}
