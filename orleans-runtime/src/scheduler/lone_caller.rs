//! Keeps a lone caller and its lane from waking a second worker.
//!
//! Each of the two wakes the other, and tokio runs it next. After three such handovers tokio queues
//! the task instead, and wakes another worker to steal it, which costs more than several calls. But
//! when a task has spent its cooperative budget, tokio queues the one that it woke, wakes nobody, and
//! starts the count afresh.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::task::{Context, Poll};

use tokio::task::coop::{self, RestoreOnPending};

/// More than tokio's budget. It ends the loop in a task that has no limit.
const MAX_UNITS: usize = 256;

thread_local! {
    /// The guard of a budget's last unit. Dropping it leaves any task with one unit, which is far
    /// quicker than spending the others.
    static LAST_UNIT: Cell<Option<ManuallyDrop<RestoreOnPending>>> = const { Cell::new(None) };
}

/// Spends the rest of the task's budget. Call it after waking the caller, at the end of a poll.
pub(super) fn keep_on_this_worker(cx: &mut Context<'_>) {
    drop(LAST_UNIT.take().map(ManuallyDrop::into_inner));
    for _ in 0..MAX_UNITS {
        if !coop::has_budget_remaining() {
            return;
        }
        if let Poll::Ready(unit) = coop::poll_proceed(cx) {
            LAST_UNIT.set(Some(ManuallyDrop::new(unit)));
        }
    }
}
