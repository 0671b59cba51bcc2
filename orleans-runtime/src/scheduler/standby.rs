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
use orleans_core::queue::Notified;

use super::LaneState;
use crate::support::Clock;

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
    pub(super) fn is_due<T>(&self, own: &LaneState<T>, last_began: u64, now: u64) -> bool {
        self.0.is_some()
            && now < last_began + IDLE_GAP
            && CALLED.get().is_none()
            && own.lane.oldest().is_none()
    }

    /// Waits a moment for the activation's run to end, and takes it if it is next in another lane.
    #[inline(never)]
    pub(super) fn take_over<T>(
        &self,
        lanes: &[LaneState<T>],
        own: &LaneState<T>,
        clock: &Clock,
    ) -> Option<Notified<T>> {
        let activation = self.0?;
        let is_next = |it: &LaneState<T>| it.lane.oldest().map(<*const T>::addr) == self.0;
        let mut others = lanes.iter().filter(|it| it.id != own.id);
        let other = others.find(|it| it.current_run.is(activation) || is_next(it))?;
        let limit = clock.now() + PATIENCE;
        while other.current_run.is(activation) {
            if clock.now() > limit {
                return None;
            }
            spin_loop();
        }
        // The pop may give another activation, which runs as well here.
        is_next(other).then(|| other.lane.pop())?
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use orleans_core::QueueKind;
    use orleans_core::queue::{Actor, Contentions, Guarded, Lane, Mailbox};

    use super::*;

    #[derive(Default)]
    struct Idle(Mailbox<()>, Guarded<()>);

    // SAFETY: both methods give a field of `self`.
    #[allow(unsafe_code)]
    unsafe impl Actor for Idle {
        type Message = ();
        type State = ();

        fn mailbox(&self) -> &Mailbox<()> {
            &self.0
        }

        fn state(&self) -> &Guarded<()> {
            &self.1
        }
    }

    fn lanes(kind: QueueKind) -> [LaneState<Idle>; 2] {
        [0, 1].map(|id| LaneState {
            id,
            lane: Lane::with_kind(kind, 4, &Contentions::default()),
            worker: Default::default(),
            current_run: CurrentRun::default(),
        })
    }

    fn standing_by_for(activation: &Idle) -> Standby {
        let mut standby = Standby::default();
        assert!(note_call(activation) && !note_call(activation));
        assert!(standby.renew());
        standby
    }

    #[test]
    fn only_the_awaited_activation_is_taken_and_only_between_runs() {
        for &kind in QueueKind::ALL {
            let (lanes, clock) = (lanes(kind), Clock::start_exact());
            let (awaited, other) = (Arc::<Idle>::default(), Arc::<Idle>::default());
            let standby = standing_by_for(&awaited);
            let take_over = || standby.take_over(&lanes, &lanes[0], &clock);
            for activation in [&other, &awaited] {
                let _ = lanes[1].lane.push(Mailbox::wake(activation).unwrap());
            }
            assert!(take_over().is_none());

            drop(lanes[1].lane.pop());
            lanes[1].current_run.set(&*awaited);
            assert!(take_over().is_none());

            lanes[1].current_run.clear();
            assert!(ptr::eq(take_over().unwrap().actor(), &*awaited));
            assert!(lanes[1].lane.is_empty());
        }
    }

    #[test]
    fn a_lane_stands_by_once_and_only_on_an_idle_worker() {
        let ([own, _], awaited) = (lanes(QueueKind::Ring), Arc::<Idle>::default());
        let mut standby = standing_by_for(&awaited);
        assert!(standby.is_due(&own, 0, IDLE_GAP - 1));
        assert!(!standby.is_due(&own, 0, IDLE_GAP));

        note_call(&*awaited);
        assert!(!standby.is_due(&own, 0, 0));
        assert!(standby.renew());
        let _ = own.lane.push(Mailbox::wake(&awaited).unwrap());
        assert!(!standby.is_due(&own, 0, 0));

        drop(own.lane.pop());
        assert!(!standby.renew() && !standby.is_due(&own, 0, 0));
    }
}
