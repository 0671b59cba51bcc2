//! The wakers of the tasks that this thread has just woken, kept for their next calls.
//!
//! Dropping a waker and cloning it again are two atomic writes. A task that has its reply often makes
//! another call at once, on the thread that woke it, and tasks run in the order of their wake-ups.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::task::Waker;

use super::catch_panic;

/// How many wakers a search may pass, whose tasks made no call.
const MAX_SKIPPED: usize = 4;

thread_local! {
    /// The oldest first, from one batch. If its lane's task moves to another thread, they stay until
    /// this one next runs a lane. Each keeps its task's memory and its runtime's handle.
    static SPARES: RefCell<VecDeque<Waker>> = const { RefCell::new(VecDeque::new()) };
}

/// Keeps a waker of tokio's until the next [`clear`]. Only a worker may, since any other thread may
/// outlive the runtime.
#[inline]
pub(super) fn keep(waker: Waker) {
    let _or_exiting = SPARES.try_with(|spares| spares.borrow_mut().push_back(waker));
}

#[inline]
pub(crate) fn clear() {
    catch_panic(|| _ = SPARES.try_with(|spares| spares.borrow_mut().clear()));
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

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::task::Wake;

    use super::*;

    struct Task;

    impl Wake for Task {
        fn wake(self: Arc<Self>) {}
    }

    #[test]
    fn a_task_gets_its_own_waker_and_those_passed_over_are_dropped() {
        let tasks: [_; 10] = std::array::from_fn(|_| Arc::new(Task));
        let wakers = tasks.clone().map(Waker::from);
        wakers.iter().cloned().for_each(keep);
        let spares = || tasks.each_ref().map(|it| Arc::strong_count(it) - 2);
        for (task, left) in [
            (9, [1, 1, 1, 1, 1, 1, 1, 1, 1, 0]),
            (0, [0, 1, 1, 1, 1, 1, 1, 1, 1, 0]),
            (6, [0, 1, 1, 1, 1, 1, 1, 1, 1, 0]),
            (5, [0, 0, 0, 0, 0, 0, 1, 1, 1, 0]),
        ] {
            assert!(clone_waker(&wakers[task]).will_wake(&wakers[task]));
            assert_eq!(spares(), left);
        }
        clear();
        assert_eq!(spares(), [0; 10]);
    }
}
