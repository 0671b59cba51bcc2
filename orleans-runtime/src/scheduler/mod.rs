//! The silo's IO queue: activations that have something to do, in one lane per worker.
//!
//! A thread pushes to its own lane, and tokio runs a woken task on the thread that woke it. So a
//! call, its turn and its reply tend to stay on one core. Work moves to another lane only when
//! there is enough of it to pay for the move, or when that lane's callers all wait for it.

mod lone_caller;
mod standby;
mod stopwatch;
mod thread_counts;
mod watchdog;
mod worker;

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use arc_swap::ArcSwapOption;
use orleans_core::Result;
use orleans_core::queue::{Actor, Contentions, Lane, Notified, ToWake};
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::task::coop;

use self::standby::CurrentRun;
pub use self::stopwatch::stop_timing_batches;
use self::thread_counts::{OutsideRun, ThreadCounts, Threads};
pub(crate) use self::watchdog::StuckThreadsObserver;
use self::watchdog::Watchdog;
use self::worker::LaneWorker;
use crate::config::SiloConfig;
use crate::support::{CachedNow, Clock};

/// How many activations a lane's ring holds before it spills.
const RING_CAPACITY: usize = 8192;
/// How deeply direct turns may nest on one thread's stack.
const MAX_DIRECT_DEPTH: u64 = 16;

/// What the queue holds and runs.
pub(crate) trait Runnable: Actor + Send + Sync + 'static {
    /// Runs as far as `allowance` lets it, and then `afterwards`.
    fn run(
        notified: Notified<Self>,
        allowance: Allowance<'_>,
        now: &mut CachedNow,
        afterwards: impl FnOnce(&Self, &mut CachedNow),
    ) -> Ran<Self>;

    /// Whether its last run was long enough to hold up a lane.
    fn is_slow(&self) -> bool;

    fn set_slow(&self, is_slow: bool);

    /// Starts to fetch what a run touches. The pointer may dangle.
    fn prefetch(this: *const Self);
}

/// The result of one run.
#[must_use]
pub(crate) struct Ran<T> {
    /// How many turns began.
    pub(crate) turns: usize,
    /// Set if the activation must be queued again.
    pub(crate) again: Option<Notified<T>>,
}

/// How many turns one run may begin.
#[derive(Clone, Copy)]
pub(crate) struct Allowance<'a> {
    turns: usize,
    /// Set when the run's lane has been given to another task.
    is_replaced: &'a AtomicBool,
}

impl Allowance<'_> {
    /// For a run outside the lanes.
    pub(crate) fn of(turns: usize) -> Self {
        static NEVER: AtomicBool = AtomicBool::new(false);
        let is_replaced = &NEVER;
        Self { turns, is_replaced }
    }

    /// Whether a run that has `begun` so many turns may begin another.
    #[inline(always)]
    pub(crate) fn allows_more(self, begun: usize) -> bool {
        // Turns share the task's cooperative budget. Once it is spent, more polls would be wasted.
        let may_follow = || coop::has_budget_remaining() && !self.is_replaced.load(Relaxed);
        begun < self.turns && (begun == 0 || may_follow())
    }
}

/// What a queue has counted since it started.
#[derive(Default)]
pub(crate) struct QueueCounts {
    pub(crate) work_items: u64,
    pub(crate) direct_turns: u64,
    pub(crate) ring_retries: u64,
    pub(crate) overflows: u64,
}

pub(crate) struct IoQueue<T> {
    id: usize,
    lanes: Box<[LaneState<T>]>,
    /// How many threads have been given a lane of their own.
    assigned: AtomicUsize,
    /// Whether slow activations may run outside the lanes, which a cap on lanes forbids.
    may_detach: bool,
    closed: AtomicBool,
    threads: Threads,
    watchdog: Watchdog,
    runtime: Handle,
    runtime_id: tokio::runtime::Id,
    clock: Clock,
}

/// A lane, and the task that drains it.
struct LaneState<T> {
    /// Unlike its address, this is never used again in the process.
    id: usize,
    lane: Lane<T, Notified<T>>,
    worker: ArcSwapOption<LaneWorker>,
    current_run: CurrentRun,
}

thread_local! {
    /// For a few queues, by id, the lane that this thread uses.
    static OWN_LANES: [Cell<(usize, usize)>; 8] = const { [const { Cell::new((0, 0)) }; 8] };
    /// Spreads threads that are not workers over the lanes.
    static SHARED_LANE: usize = fastrand::usize(..);
    /// The runtime that started this thread, once it has proved to be a worker.
    static WORKER_OF: Cell<Option<tokio::runtime::Id>> = const { Cell::new(None) };
    static IS_CLEARING: Cell<bool> = const { Cell::new(false) };
}

impl<T: Runnable> IoQueue<T> {
    /// Makes the queue, and starts its lanes on the current runtime.
    pub(crate) fn start(
        config: &SiloConfig,
        clock: Clock,
        contentions: &Contentions,
    ) -> Result<Arc<Self>> {
        static NEXT_ID: AtomicUsize = AtomicUsize::new(1);
        static NEXT_LANE_ID: AtomicUsize = AtomicUsize::new(0);
        let runtime = Handle::current();
        let workers = runtime.metrics().num_workers();
        let lanes = config.lanes.map_or(workers, |lanes| lanes.min(workers));
        let lane_state = |_| LaneState {
            id: NEXT_LANE_ID.fetch_add(1, Relaxed),
            lane: Lane::with_kind(config.queue, RING_CAPACITY, contentions),
            worker: ArcSwapOption::empty(),
            current_run: CurrentRun::default(),
        };
        let queue = Arc::new(Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            lanes: (0..lanes).map(lane_state).collect(),
            assigned: AtomicUsize::new(0),
            may_detach: lanes == workers && workers > 1,
            closed: AtomicBool::new(false),
            threads: Threads::default(),
            watchdog: Watchdog::new(contentions),
            runtime_id: runtime.id(),
            runtime,
            clock,
        });
        // With one thread there is no free worker to turn to.
        if queue.runtime.runtime_flavor() != RuntimeFlavor::CurrentThread {
            Watchdog::start(&queue)?;
        }
        for lane in 0..lanes {
            LaneWorker::start(&queue, lane);
        }
        Ok(queue)
    }

    /// Has the watchdog tell `observer` about threads that are stuck in a turn.
    pub(crate) fn report_stuck_threads_to(&self, observer: StuckThreadsObserver) {
        *self.watchdog.observer.lock() = Some(observer);
    }

    /// Queues an activation on this thread's lane.
    #[inline]
    pub(crate) fn push(&self, notified: Notified<T>) {
        self.push_to(self.own_lane(), notified);
    }

    /// Has this thread's lane stand by for an activation that was already queued or running when
    /// this thread called it.
    #[inline]
    pub(crate) fn stand_by_for(&self, activation: &T) {
        if self.lanes.len() > 1
            && let Some(own) = self.assigned_lane()
            && standby::note_call(activation)
        {
            let own = &self.lanes[own];
            self.wake_if_due(own, own.lane.rouse());
        }
    }

    #[inline(always)]
    fn wake_if_due(&self, lane_state: &LaneState<T>, to_wake: ToWake) {
        if to_wake == ToWake::Consumer {
            lane_state.wake();
            self.watchdog.alert();
        }
    }

    #[inline(always)]
    fn push_to(&self, lane_state: &LaneState<T>, notified: Notified<T>) {
        self.wake_if_due(lane_state, lane_state.lane.push(notified));
        // Pairs with the store in `close`: it finds this item, or we find the queue closed.
        if self.closed.load(SeqCst) {
            self.clear();
        }
    }

    #[inline]
    fn assigned_lane(&self) -> Option<usize> {
        let (queue, lane) = OWN_LANES.with(|lanes| lanes[self.id % lanes.len()].get());
        (queue == self.id).then_some(lane)
    }

    /// Gives the current thread, which has proved to be a worker, a lane of its own.
    fn assign_lane(&self) {
        if self.assigned_lane().is_none() {
            let lane = self.assigned.fetch_add(1, Relaxed) % self.lanes.len();
            OWN_LANES.with(|lanes| lanes[self.id % lanes.len()].set((self.id, lane)));
            // A current-thread runtime only borrows its thread, which may later run another
            // runtime.
            if self.runtime.runtime_flavor() == RuntimeFlavor::MultiThread {
                WORKER_OF.set(Some(self.runtime_id));
            }
        }
    }

    #[inline]
    fn own_lane(&self) -> &LaneState<T> {
        let shared = || SHARED_LANE.try_with(|p| *p).unwrap_or(0) % self.lanes.len();
        &self.lanes[self.assigned_lane().unwrap_or_else(shared)]
    }

    /// Registers a direct turn with the watchdog. Gives `None` if direct turns are nested too
    /// deeply, the task's budget is spent, or this thread is not on the silo's runtime.
    #[inline(always)]
    pub(crate) fn begin_direct_turn(&self) -> Option<OutsideRun<'_>> {
        let thread = self.threads.this_thread();
        let is_fit = thread.depth() < MAX_DIRECT_DEPTH
            && coop::has_budget_remaining()
            && self.is_current_runtime();
        is_fit.then(|| self.begin_outside(thread))
    }

    /// Registers each poll of `task` with the watchdog, so that timers and IO go on if a poll
    /// blocks.
    pub(crate) async fn watched<F: Future>(&self, task: F) -> F::Output {
        let mut task = std::pin::pin!(task);
        std::future::poll_fn(|cx| {
            let _run = self.begin_outside(self.threads.this_thread());
            task.as_mut().poll(cx)
        })
        .await
    }

    #[inline(always)]
    fn begin_outside<'a>(&self, thread: &'a ThreadCounts) -> OutsideRun<'a> {
        let run = thread.begin();
        self.watchdog.alert();
        run
    }

    /// Whether this thread is on the silo's runtime. On any other, a turn's timers and sockets
    /// would stop when that runtime does.
    #[inline(always)]
    fn is_current_runtime(&self) -> bool {
        WORKER_OF.get() == Some(self.runtime_id) || current_runtime() == Some(self.runtime_id)
    }

    /// Ends the lanes' tasks. The silo must have stopped, so that a run only drops things.
    pub(crate) fn close(&self) {
        self.closed.store(true, SeqCst);
        for lane_state in &self.lanes {
            if let Some(worker) = lane_state.worker.swap(None) {
                worker.retire();
            }
        }
        self.watchdog.unpark();
        self.clear();
    }

    /// Runs what is queued, on this thread, since no lane will.
    #[cold]
    fn clear(&self) {
        // Dropping one grain may wake another. The outermost call takes care of them all.
        if IS_CLEARING.replace(true) {
            return;
        }
        while let Some(lane_state) = self.lanes.iter().find(|s| !s.lane.is_empty()) {
            match lane_state.lane.pop() {
                Some(notified) => worker::run_out_of_line(self, notified, usize::MAX, &|_| ()),
                None => std::thread::yield_now(),
            }
        }
        IS_CLEARING.set(false);
    }

    pub(crate) fn runtime(&self) -> &Handle {
        &self.runtime
    }

    pub(crate) fn counts(&self) -> QueueCounts {
        let totals = self.threads.totals();
        let mut counts = QueueCounts {
            work_items: totals.work_items,
            direct_turns: totals.direct_turns,
            ..QueueCounts::default()
        };
        for state in &self.lanes {
            let lane = state.lane.stats();
            counts.ring_retries += lane.ring_retries;
            counts.overflows += lane.overflows;
        }
        counts
    }
}

/// The id of the current runtime. Getting the handle writes to a count that all workers share, so
/// workers check `WORKER_OF` first.
#[inline(never)]
fn current_runtime() -> Option<tokio::runtime::Id> {
    Handle::try_current().ok().map(|runtime| runtime.id())
}

impl<T> LaneState<T> {
    /// Wakes the lane's current task. Each thread caches the `LaneWorker` that it woke last, since
    /// loading one costs as much as waking it.
    fn wake(&self) {
        thread_local! {
            static LAST_WOKEN: Cell<Option<Arc<LaneWorker>>> = const { Cell::new(None) };
        }
        let last = LAST_WOKEN.try_with(Cell::take).ok().flatten();
        let last = last.filter(|worker| worker.is_in_charge_of(self));
        let worker = last.or_else(|| self.worker.load_full());
        worker.as_deref().inspect(|worker| worker.wake());
        // Any other thread may outlive the runtime, which the task's waker would keep alive.
        if WORKER_OF.get().is_some() {
            let _ = LAST_WOKEN.try_with(|last| last.set(worker));
        }
    }
}
