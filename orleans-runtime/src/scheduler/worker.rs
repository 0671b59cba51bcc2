//! The task that drains a lane. If it gets stuck, the watchdog starts another in its place.

use std::mem;
use std::pin::Pin;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, fence};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};

use orleans_core::queue::Notified;
use tokio::task::coop;

use super::lone_caller::{self, LoneCaller};
use super::standby::Standby;
use super::stopwatch::{SLOW_RUN, Stopwatch};
use super::{Allowance, IoQueue, LaneState, Runnable, WORKER_OF};
use crate::support::held_wakes::{HeldWakes, WakeProducer, Woken};
use crate::support::{CachedNow, held_wakes, spare_wakers};

/// How many turns a lane starts before it lets other tasks run.
const BATCH_TURNS: usize = 256;
/// The same, while its turns are quick and no caller waits for the batch to end. A lane that fell
/// behind its senders would find their messages gone from the cache.
const FLOOD_TURNS: usize = 4 * BATCH_TURNS;
/// How many turns one activation may start in one run.
const ACTIVATION_TURNS: usize = 128;
/// A lane that ends a batch with this many activations waiting, and no caller woken, shares them.
const SHARED_BACKLOG: usize = 4;
/// In a lane longer than this, what waits has left the processor's cache by the time it runs.
const LONG_LANE: usize = 128;
/// Two batches that begin within this many nanoseconds suggest that more callers are queued on the
/// worker.
const BUSY_GAP: u64 = 10_000;

/// The part of a lane's task that other threads see. Each new task gets a new one.
pub(super) struct LaneWorker {
    /// The [`LaneState::id`] of its lane.
    lane: usize,
    waker: OnceLock<Waker>,
    /// How many batches it has begun.
    batches: AtomicU64,
    is_retired: AtomicBool,
    /// Set once its task is gone. A thread that woke it may keep it for longer.
    has_ended: AtomicBool,
    held: Arc<HeldWakes>,
}

impl LaneWorker {
    /// Puts a new task in charge of a lane, and retires the old one, which it gives.
    pub(super) fn start<T: Runnable>(queue: &Arc<IoQueue<T>>, lane: usize) -> Option<Arc<Self>> {
        let (wake_producer, held) = held_wakes::new();
        let worker = Arc::new(Self {
            lane: queue.lanes[lane].id,
            waker: OnceLock::new(),
            batches: AtomicU64::new(0),
            is_retired: AtomicBool::new(false),
            has_ended: AtomicBool::new(false),
            held,
        });
        let old = queue.lanes[lane].worker.swap(Some(worker.clone()));
        if let Some(old) = &old {
            old.retire();
        }
        queue.runtime.spawn(LaneTask {
            queue: queue.clone(),
            lane,
            worker,
            wake_producer,
            times_each_run: false,
            last_batch: (0, Woken::None),
            standby: Standby::default(),
            lone_caller: LoneCaller::default(),
        });
        old
    }

    pub(super) fn retire(&self) {
        self.is_retired.store(true, SeqCst);
        self.held.stop_holding();
        self.held.try_release();
        self.wake();
    }

    pub(super) fn wake(&self) {
        // A task that has no waker yet is about to be polled for the first time.
        if let Some(waker) = self.waker.get() {
            waker.wake_by_ref();
        }
    }

    /// Whether this is the current worker of `lane`. If so, any successor has yet to be spawned,
    /// and will see what has been pushed by now.
    pub(super) fn is_in_charge_of<T>(&self, lane: &LaneState<T>) -> bool {
        self.lane == lane.id && !self.is_retired.load(SeqCst)
    }

    /// Releases the wake-ups that a stuck batch is holding.
    pub(super) fn release_wakes(&self) {
        self.held.try_release();
    }

    pub(super) fn has_ended(&self) -> bool {
        self.has_ended.load(Relaxed)
    }

    pub(super) fn batches(&self) -> u64 {
        self.batches.load(Relaxed)
    }

    fn is_retired(&self) -> bool {
        self.is_retired.load(Acquire)
    }
}

struct LaneTask<T> {
    queue: Arc<IoQueue<T>>,
    lane: usize,
    worker: Arc<LaneWorker>,
    wake_producer: WakeProducer,
    /// Set after a batch that took too long, to find the activation that is to blame.
    times_each_run: bool,
    /// When the last batch began, and whom it woke.
    last_batch: (u64, Woken),
    standby: Standby,
    lone_caller: LoneCaller,
}

impl<T> Drop for LaneTask<T> {
    fn drop(&mut self) {
        self.worker.has_ended.store(true, Relaxed);
    }
}

impl<T: Runnable> Future for LaneTask<T> {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = &mut *self;
        let (queue, worker) = (&this.queue, &*this.worker);
        let lane_state = &queue.lanes[this.lane];
        if worker.waker.get().is_none() {
            worker.waker.get_or_init(|| cx.waker().clone());
            // Whoever later finds the lane asleep, or retires this worker, must find the waker.
            fence(SeqCst);
        }
        spare_wakers::clear();
        if worker.is_retired() || queue.closed.load(SeqCst) {
            return Poll::Ready(());
        }
        queue.assign_lane();
        worker.batches.store(worker.batches() + 1, Relaxed);

        let mut now = CachedNow::default();
        let (standby, clock) = (&this.standby, &queue.clock);
        if standby.is_due(lane_state, this.last_batch.0, now.get(clock)) {
            if let Some(notified) = standby.take_over(&queue.lanes, lane_state, clock) {
                queue.push_to(lane_state, notified);
            }
            now.clear();
        }
        let began = now.get(&queue.clock);
        let batch = || run_batch(queue, lane_state, worker, now, this.times_each_run);
        this.times_each_run = this.wake_producer.during(batch);
        if this.times_each_run {
            share_backlog(queue, lane_state);
        }
        let woken = worker.held.release(WORKER_OF.get().map(|_| cx.waker()));
        // Grains that keep each other busy have no callers for tokio to spread over the workers.
        if !this.times_each_run && woken == Woken::None && lane_state.lane.len() >= SHARED_BACKLOG {
            share_backlog(queue, lane_state);
        }

        // A lane that sleeps is woken by the next caller and runs right after it, so that every
        // batch is one call. With signs of other callers it goes to the back of the worker's queue
        // instead, and finds all of their calls when it comes up again.
        let (last_began, last_woken) = mem::replace(&mut this.last_batch, (began, woken));
        let gap = began.saturating_sub(last_began);
        let has_lone_caller = this.lone_caller.note_batch(last_woken, woken, gap);
        let expects_more = match (last_woken, woken) {
            _ if has_lone_caller => false,
            (_, Woken::Several) => true,
            (Woken::One(last), Woken::One(now)) => last != now && gap < BUSY_GAP,
            _ => false,
        };
        let lingers = this.standby.renew() || expects_more;
        if lingers || worker.is_retired() || !lane_state.lane.try_sleep() {
            // This task or its successor, whichever is in charge by now.
            lane_state.wake();
        } else if has_lone_caller {
            lone_caller::keep_on_this_worker(cx);
        }
        if worker.is_retired() {
            return Poll::Ready(());
        }
        Poll::Pending
    }
}

/// Runs activations until the lane is empty or the batch has had its share. Gives whether it
/// took too long.
fn run_batch<T: Runnable>(
    queue: &Arc<IoQueue<T>>,
    lane_state: &LaneState<T>,
    worker: &LaneWorker,
    mut now: CachedNow,
    time_each: bool,
) -> bool {
    let mut stopwatch = Stopwatch::start(&queue.clock, now.get(&queue.clock), time_each);
    let allowance = Allowance {
        turns: ACTIVATION_TURNS,
        is_replaced: &worker.is_retired,
    };
    let is_long = lane_state.lane.len() > LONG_LANE;
    let mut turns = 0;
    let mut limit = BATCH_TURNS;
    while !stopwatch.is_over() && coop::has_budget_remaining() {
        if turns >= limit {
            if limit == FLOOD_TURNS || held_wakes::holds_any() || !stopwatch.is_early(&mut now) {
                break;
            }
            limit += BATCH_TURNS;
        }
        let popped = match is_long {
            true => lane_state.lane.pop_and_peek(|it| it.mailbox().prefetch()),
            false => lane_state.lane.pop(),
        };
        let Some(notified) = popped else {
            break;
        };
        stopwatch.count_run();
        if is_long && let Some(upcoming) = lane_state.lane.upcoming() {
            T::prefetch(upcoming);
        }
        if queue.may_detach && notified.actor().is_slow() {
            detach(queue, notified);
            now.clear();
            turns += 1;
            continue;
        }
        let note_time =
            |ran: &T, now: &mut _| stopwatch.note_end_of_run(ran, now, worker.is_retired());
        lane_state.current_run.set(notified.actor());
        let ran = T::run(notified, allowance, &mut now, note_time);
        turns += ran.turns.max(1);
        if let Some(again) = ran.again {
            let activation = ptr::from_ref(again.actor());
            queue.push(again);
            // Other cores could feed one activation until all of its callers were held here.
            if held_wakes::holds_any() && lane_state.lane.oldest() == Some(activation) {
                break;
            }
        }
    }
    lane_state.current_run.clear();
    (queue.threads.this_thread()).count_work_items(stopwatch.runs());
    stopwatch.stop(&mut now)
}

/// Runs an activation outside a batch. The rare callers share this one copy of the inlined loop.
#[inline(never)]
pub(super) fn run_out_of_line<T: Runnable>(
    queue: &IoQueue<T>,
    notified: Notified<T>,
    turns: usize,
    afterwards: &dyn Fn(&T),
) {
    let now = &mut CachedNow::default();
    let ran = T::run(notified, Allowance::of(turns), now, |ran, _| {
        afterwards(ran)
    });
    if let Some(again) = ran.again {
        queue.push(again);
    }
}

/// Gives a slow activation one turn in a task of its own, which any worker can take.
#[cold]
fn detach<T: Runnable>(queue: &Arc<IoQueue<T>>, notified: Notified<T>) {
    /// Puts the activation back on the queue if the runtime drops the task unpolled.
    struct Detached<T: Runnable>(Arc<IoQueue<T>>, Option<Notified<T>>);

    impl<T: Runnable> Drop for Detached<T> {
        fn drop(&mut self) {
            if let Some(notified) = self.1.take() {
                self.0.push(notified);
            }
        }
    }

    let mut detached = Detached(queue.clone(), Some(notified));
    queue.runtime.spawn(async move {
        let Detached(queue, notified) = &mut detached;
        let Some(notified) = notified.take() else {
            return;
        };
        let _run = queue.begin_outside(queue.threads.this_thread());
        let slow_from = queue.clock.now() + SLOW_RUN;
        run_out_of_line(queue, notified, 1, &|ran| {
            ran.set_slow(queue.clock.now() >= slow_from)
        });
    });
    held_wakes::share_last_woken();
}

/// Moves half of what waits in a lane to one that is asleep.
fn share_backlog<T: Runnable>(queue: &IoQueue<T>, busy: &LaneState<T>) {
    if busy.lane.is_empty() {
        return;
    }
    let Some(idle) = queue.lanes.iter().find(|s| !s.lane.is_working()) else {
        return;
    };
    let half = busy.lane.len().div_ceil(2);
    for notified in std::iter::from_fn(|| busy.lane.pop()).take(half) {
        queue.push_to(idle, notified);
    }
}
