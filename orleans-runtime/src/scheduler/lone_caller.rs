//! Keeps a lone caller and its lane from waking a second worker.
//!
//! Each of the two wakes the other, and tokio runs it next. After three such handovers tokio queues
//! the task instead, and wakes another worker to steal it, which costs more than several calls. But
//! when a task has spent its cooperative budget, tokio queues the one that it woke, wakes nobody, and
//! starts the count afresh.

use std::cell::Cell;
use std::mem::{ManuallyDrop, replace};
use std::task::{Context, Poll};

use tokio::task::coop::{self, RestoreOnPending};

use crate::support::held_wakes::Woken;

/// A caller that is back within this many nanoseconds has not waited behind many tasks. It allows for
/// the time that it takes to wake a worker.
const QUICK_RETURN: u64 = 25_000;
/// More than tokio's budget. It ends the loop in a task that has no limit.
const MAX_UNITS: usize = 256;

thread_local! {
    /// The guard of a budget's last unit. Dropping it leaves any task with one unit, which is far
    /// quicker than spending the others.
    static LAST_UNIT: Cell<Option<ManuallyDrop<RestoreOnPending>>> = const { Cell::new(None) };
}

/// Tells a lone caller by the tasks that a lane's batches wake.
#[derive(Default)]
pub(super) struct LoneCaller {
    /// The one task that the batch before the last woke.
    earlier_task: Option<usize>,
    /// Whether the last batch came quickly after that one.
    was_quick: bool,
}

impl LoneCaller {
    /// Whether a batch that began `gap` nanoseconds after the last one served a lone caller.
    #[inline]
    pub(super) fn note_batch(&mut self, last_woken: Woken, woken: Woken, gap: u64) -> bool {
        let (last, is_quick) = (last_woken.only_task(), gap < QUICK_RETURN);
        let earlier = replace(&mut self.earlier_task, last);
        let was_quick = replace(&mut self.was_quick, is_quick);
        match woken.only_task() {
            None => false,
            task if task == last => is_quick,
            // A call that uses the store wakes the store's task, waits, and then wakes its caller.
            task => task == earlier && is_quick != was_quick,
        }
    }
}

/// Spends the rest of the task's budget. Call it after any wake-ups, at the end of a poll.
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

#[cfg(test)]
mod tests {
    use std::future::poll_fn;

    use tokio::sync::mpsc;

    use super::*;

    #[test]
    fn a_caller_is_lone_while_it_calls_again_at_once_and_nobody_else_does() {
        use Woken::{None, One, Several};
        let (mut lone_caller, mut last) = (LoneCaller::default(), None);
        for (woken, is_soon, is_lone) in [
            (One(1), true, false),
            (One(1), true, true),
            (One(1), false, false),
            // With the store's task.
            (One(2), true, false),
            (One(1), false, true),
            (One(2), true, true),
            // Two callers.
            (One(1), true, false),
            (One(2), true, false),
            (Several, true, false),
            (Several, true, false),
            (None, true, false),
            (None, true, false),
        ] {
            let gap = if is_soon { 0 } else { QUICK_RETURN };
            assert_eq!(lone_caller.note_batch(last, woken, gap), is_lone);
            last = woken;
        }
    }

    /// This is tokio's behaviour that the module rests on.
    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn the_last_task_woken_is_queued_and_gets_a_whole_budget() {
        for (keeps, order) in [(false, [2, 1]), (true, [1, 2]), (true, [1, 2])] {
            let (ran, mut runs) = mpsc::unbounded_channel();
            tokio::spawn(poll_fn(move |cx| {
                for (task, ran) in [(1, ran.clone()), (2, ran.clone())] {
                    tokio::spawn(async move {
                        coop::consume_budget().await;
                        ran.send((task, coop::has_budget_remaining()))
                    });
                }
                if keeps {
                    keep_on_this_worker(cx);
                }
                Poll::Ready(())
            }));
            for task in order {
                assert_eq!(runs.recv().await, Some((task, true)));
            }
        }
    }
}
