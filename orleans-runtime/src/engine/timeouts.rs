//! The cells that carry calls, and the one coarse timer that times all of them out.
//!
//! The sweeper learns of a cell when it is made. The cell is then reused from a per-thread pool. So a
//! call registers with no timer, and one with the default timeout doesn't even read the clock: the
//! sweeper fixes its deadline if it ever finds it waiting. Such a deadline is up to one tick late,
//! and never early.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, fence};
use std::task::Poll;
use std::time::Duration;

use crossbeam_queue::SegQueue;
use futures::task::AtomicWaker;
use orleans_core::queue::{Deadline, FreeCell, ReplySlot, Sweep};
use tokio::time::{Instant, sleep_until};

use super::Message;
use super::cell_pool::{self, SharedCells};
use crate::support::{Clock, catch_panic, nanos, share_last_woken, wake};

/// Times here are nanoseconds since the clock's epoch.
const NEVER: u64 = Deadline::LATEST;
/// How often the sweeper looks while calls keep coming.
const TICK: u64 = 20_000_000;
/// The pause after a sweep, for each cell that it checked. It keeps sweeping to a few percent of a
/// core.
const REST_PER_CELL: u64 = 1_000;

/// The clock and the calls in flight of one silo or client.
pub(crate) struct Timeouts {
    id: u64,
    pub(crate) clock: Clock,
    default_timeout: u64,
    /// Whether a call has been made since the last sweep began.
    has_new_calls: AtomicBool,
    /// The earliest deadline that the sweeper knows of.
    due: AtomicU64,
    closed: AtomicBool,
    sweeper: AtomicWaker,
    /// Cells that the sweeper has yet to take into its list.
    new_cells: SegQueue<Arc<ReplySlot<Message>>>,
    shared: SharedCells,
}

impl Timeouts {
    /// Starts the sweeper on the current runtime.
    pub(crate) fn start(clock: Clock, default_timeout: Duration) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(cell_pool::UNWATCHED + 1);
        let timeouts = Arc::new(Self {
            id: NEXT_ID.fetch_add(1, Relaxed),
            clock,
            default_timeout: nanos(default_timeout),
            has_new_calls: AtomicBool::new(false),
            due: AtomicU64::new(NEVER),
            closed: AtomicBool::new(false),
            sweeper: AtomicWaker::new(),
            new_cells: SegQueue::new(),
            shared: SharedCells::new(),
        });
        let sweeper = Sweeper {
            timeouts: timeouts.clone(),
            cells: Vec::new(),
        };
        tokio::spawn(sweeper.run());
        timeouts
    }

    pub(crate) fn now(&self) -> u64 {
        self.clock.exact()
    }

    pub(crate) fn call_timeout(&self) -> Duration {
        Duration::from_nanos(self.default_timeout)
    }

    pub(super) fn default_deadline(&self) -> u64 {
        self.default_deadline_from(self.clock.now_or_later())
    }

    pub(super) fn default_deadline_from(&self, now: u64) -> u64 {
        now.saturating_add(self.default_timeout)
    }

    pub(crate) fn deadline(&self, at: Instant) -> Deadline {
        Deadline::At(self.time(at))
    }

    fn time(&self, at: Instant) -> u64 {
        nanos(at.saturating_duration_since(self.clock.epoch()))
    }

    pub(crate) fn deadline_in(&self, timeout: Duration) -> Deadline {
        Self::deadline_from(self.now(), timeout)
    }

    pub(crate) fn deadline_from(now: u64, timeout: Duration) -> Deadline {
        Deadline::At(now.saturating_add(nanos(timeout)))
    }

    /// Sets an unstamped `deadline` to the default, and gives the deadline as a time, or `None` for
    /// never.
    pub(crate) fn fix(&self, deadline: &mut Deadline) -> Option<Instant> {
        let time = match *deadline {
            Deadline::At(time) => time,
            Deadline::Unstamped => self.default_deadline(),
        };
        *deadline = Deadline::At(time);
        self.instant(time)
    }

    pub(super) fn instant(&self, time: u64) -> Option<Instant> {
        let at = self.clock.epoch().checked_add(Duration::from_nanos(time));
        at.filter(|_| time < NEVER)
    }

    /// An empty cell that the sweeper knows of.
    #[inline(always)]
    pub(crate) fn cell(&self) -> FreeCell<Message> {
        match cell_pool::take(self.id, &self.shared) {
            Some(cell) => cell,
            None => self.new_cell(),
        }
    }

    /// Keeps a cell for this thread's next call. `this` gives the cell's `Timeouts`, and is called
    /// only if the thread's list has no room.
    #[inline(always)]
    pub(super) fn recycle<'a>(cell: FreeCell<Message>, this: impl FnOnce() -> &'a Self) {
        cell_pool::put(cell, || &this().shared);
    }

    #[cold]
    fn new_cell(&self) -> FreeCell<Message> {
        let cell = FreeCell::new(Message {
            pool: self.id,
            ..Message::default()
        });
        if !self.is_closed() {
            self.new_cells.push(cell.watch());
        }
        cell
    }

    /// Makes sure that the sweeper will look, in time, at a call that has just been opened.
    #[inline]
    pub(crate) fn announce(&self, deadline: Deadline) {
        let deadline = match deadline {
            Deadline::At(time) => time,
            Deadline::Unstamped => NEVER,
        };
        if !self.has_new_calls.load(Relaxed) || deadline < self.due.load(Relaxed) {
            self.alert_sweeper(deadline);
        }
    }

    #[cold]
    fn alert_sweeper(&self, deadline: u64) {
        self.has_new_calls.store(true, SeqCst);
        self.due.fetch_min(deadline, SeqCst);
        if let Some(sweeper) = self.sweeper.take() {
            wake(sweeper);
            // A direct turn may follow and block this thread, so let another worker take the
            // sweeper.
            share_last_woken();
        }
    }

    /// Fails every waiting and future call as `ShuttingDown`, and ends the sweeper.
    pub(crate) fn close(&self) {
        self.closed.store(true, SeqCst);
        self.sweeper.wake();
    }

    #[inline]
    pub(crate) fn is_closed(&self) -> bool {
        self.closed.load(SeqCst)
    }
}

struct Sweeper {
    timeouts: Arc<Timeouts>,
    cells: Vec<Arc<ReplySlot<Message>>>,
}

impl Sweeper {
    async fn run(mut self) {
        while !self.timeouts.is_closed() {
            // `announce` uses no fence, so a call that raced with this sweep may be missed by it.
            // One more sweep follows every one that began with `has_new_calls` set.
            let linger = self.timeouts.has_new_calls.swap(false, SeqCst);
            self.timeouts.due.store(NEVER, SeqCst);
            if !linger {
                // No call has come since the last sweep, so free the cells that a burst left
                // behind.
                self.timeouts.shared.clear();
            }
            let now = self.timeouts.now();
            let earliest = self.sweep(now);
            self.timeouts.due.fetch_min(earliest, SeqCst);
            self.rest(now, linger).await;
        }
    }

    /// Expires the calls that are due, and gives the earliest deadline among the rest.
    fn sweep(&mut self, now: u64) -> u64 {
        self.cells
            .extend(std::iter::from_fn(|| self.timeouts.new_cells.pop()));
        let default = now.saturating_add(self.timeouts.default_timeout);
        let mut earliest = NEVER;
        self.cells.retain(|cell| {
            catch_panic(|| match cell.sweep(now, default) {
                Sweep::Idle | Sweep::Expired(None) => {}
                Sweep::Waiting(deadline) => earliest = earliest.min(deadline),
                Sweep::Expired(Some(caller)) => caller.wake(),
            });
            Arc::strong_count(cell) > 1
        });
        self.cells.shrink_to(self.cells.len() * 4);
        earliest
    }

    /// Waits until there is reason to sweep again. With no call in flight, it sets no timer.
    async fn rest(&mut self, swept_at: u64, linger: bool) {
        let timeouts = &*self.timeouts;
        let not_before = swept_at + self.cells.len() as u64 * REST_PER_CELL;
        let mut timer = pin!(sleep_until(timeouts.clock.epoch()));
        poll_fn(|cx| {
            timeouts.sweeper.register(cx.waker());
            if timeouts.is_closed() {
                return Poll::Ready(());
            }
            let mut next = timeouts.due.load(SeqCst);
            if linger || timeouts.has_new_calls.load(SeqCst) {
                next = next.min(swept_at + TICK.min(timeouts.default_timeout / 8));
            }
            let Some(next) = timeouts.instant(next.max(not_before)) else {
                return Poll::Pending;
            };
            timer.as_mut().reset(next);
            timer.as_mut().poll(cx)
        })
        .await;
    }
}

impl Drop for Sweeper {
    /// This also runs when the runtime is dropped, so that no caller is left hanging.
    fn drop(&mut self) {
        self.timeouts.closed.store(true, SeqCst);
        // Pairs with `is_closed` after a call is posted: the caller sees the flag, or we its call.
        fence(SeqCst);
        self.sweep(NEVER);
    }
}
