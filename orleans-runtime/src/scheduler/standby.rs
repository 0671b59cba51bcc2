//! Keeps two workers busy when their callers share one activation.
//!
//! A worker whose callers all wait for a run on another lane has nothing to do, and would sleep. But
//! the run ends within microseconds, and waking a thread takes longer. So its lane stands by: it waits
//! for that run to end, and takes the activation over if more calls have come. The two workers then
//! take turns at the activation, and each runs the callers that it has answered.
//!
//! All of this is advice. Whichever lane has an activation runs it, unless another takes it first.

use std::cell::Cell;
use std::hint::spin_loop;
use std::ptr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use crossbeam_utils::CachePadded;

use super::{IoQueue, LaneState, Runnable};

/// A lane's task that comes up again within this many nanoseconds has its worker to itself.
const IDLE_GAP: u64 = 2_000;
/// For how many nanoseconds a lane waits for a run: about what it costs to sleep and be woken.
const PATIENCE: u64 = 20_000;

/// Tells activations apart, and keeps none alive.
type Address = usize;

thread_local! {
    /// The latest busy activation that this thread has called since it last ran a lane.
    static CALLED: Cell<Option<Address>> = const { Cell::new(None) };
}

/// Notes a call to a busy activation. Gives whether it is the first since this thread ran a lane.
#[inline]
pub(super) fn note_call<T>(activation: &T) -> bool {
    let address = ptr::from_ref(activation).addr();
    CALLED.replace(Some(address)).is_none()
}

/// The activation that a lane's batch is running.
#[derive(Default)]
pub(super) struct CurrentRun(CachePadded<AtomicUsize>);

impl CurrentRun {
    #[inline(always)]
    pub(super) fn set<T>(&self, activation: &T) {
        self.0.store(ptr::from_ref(activation).addr(), Release);
    }

    #[inline(always)]
    pub(super) fn clear(&self) {
        self.0.store(0, Release);
    }

    fn is(&self, activation: Address) -> bool {
        // Whoever sees a run end also sees its activation queued again.
        self.0.load(Acquire) == activation
    }
}

/// The activation that a lane's task stands by for.
#[derive(Default)]
pub(super) struct Standby(Option<Address>);

impl Standby {
    /// Call it after each batch. On `true` the task must come up again, after the worker's others.
    #[inline]
    pub(super) fn renew(&mut self) -> bool {
        self.0 = CALLED.take();
        self.0.is_some()
    }

    /// Whether the worker has nothing to do but wait for the activation.
    #[inline]
    pub(super) fn is_due<T: Runnable>(
        &self,
        own: &LaneState<T>,
        last_began: u64,
        now: u64,
    ) -> bool {
        self.0.is_some()
            && now < last_began + IDLE_GAP
            && CALLED.get().is_none()
            && own.lane.len() == 0
    }

    /// Waits a moment for the activation's run to end, and moves it to `own` if it is next in a lane.
    #[inline(never)]
    pub(super) fn take_over<T: Runnable>(&self, queue: &IoQueue<T>, own: &LaneState<T>) {
        let Some(activation) = self.0 else { return };
        let is_next =
            |it: &LaneState<T>| it.lane.oldest().map(<*const T>::addr) == Some(activation);
        let has_it = |it: &&LaneState<T>| it.current_run.is(activation) || is_next(it);
        let mut others = queue.lanes.iter().filter(|it| it.id != own.id);
        let Some(other) = others.find(has_it) else {
            return;
        };
        let limit = queue.clock.now() + PATIENCE;
        while other.current_run.is(activation) {
            if queue.clock.now() > limit {
                return;
            }
            spin_loop();
        }
        // The pop may give another activation, which runs as well here.
        if is_next(other)
            && let Some(notified) = other.lane.pop()
        {
            queue.push_to(own, notified);
        }
    }
}
