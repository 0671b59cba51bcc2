//! Times a lane's batch, and finds the activations that are too slow for a lane.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::Runnable;
use crate::support::{CachedNow, Clock};

/// After this many nanoseconds a batch ends, and what is left is worth sharing with another lane.
const BATCH_TIME: u64 = 100_000;
/// An activation that runs this long at a stretch is kept out of the lanes until it speeds up.
pub(super) const SLOW_RUN: u64 = 1_000_000;

static IGNORES_TIME: AtomicBool = AtomicBool::new(false);

/// Has no batch in this process end for its time. Under valgrind every batch would, at a point that
/// depends on the machine, and `orleans-bench` could not count a call's instructions.
pub fn stop_timing_batches() {
    IGNORES_TIME.store(true, Relaxed);
}

/// Times one batch. It reads the clock only after 1, 4, 16... runs, since a silo without a lease or
/// counters has no other use for the time.
pub(super) struct Stopwatch<'a> {
    clock: &'a Clock,
    began: u64,
    /// Whether to read the clock after every run, to find the activation that made the last batch
    /// long.
    times_each_run: bool,
    runs: u64,
    /// After how many runs the last reading was taken, and the next will be.
    last_reading: u64,
    next_reading: u64,
    elapsed: u64,
    is_over: bool,
}

impl<'a> Stopwatch<'a> {
    #[inline]
    pub(super) fn start(clock: &'a Clock, began: u64, times_each_run: bool) -> Self {
        Self {
            clock,
            // No time passes for a batch that begins in the far future.
            began: if IGNORES_TIME.load(Relaxed) {
                u64::MAX / 2
            } else {
                began
            },
            times_each_run,
            runs: 0,
            last_reading: 0,
            next_reading: 1,
            elapsed: 0,
            is_over: false,
        }
    }

    #[inline]
    pub(super) fn count_run(&mut self) {
        self.runs += 1;
    }

    pub(super) fn runs(&self) -> u64 {
        self.runs
    }

    #[inline]
    pub(super) fn is_over(&self) -> bool {
        self.is_over
    }

    /// Whether less than half of the batch's time has passed.
    pub(super) fn is_early(&self, now: &mut CachedNow) -> bool {
        now.get(self.clock) < self.began + BATCH_TIME / 2
    }

    /// Reads the clock if that is due. `was_stuck` says that the watchdog has given the lane to
    /// another task meanwhile.
    #[inline(always)]
    pub(super) fn note_end_of_run(
        &mut self,
        ran: &impl Runnable,
        now: &mut CachedNow,
        was_stuck: bool,
    ) {
        if was_stuck || self.runs >= self.next_reading {
            self.read(ran, now, was_stuck);
        }
    }

    #[inline(never)]
    fn read(&mut self, ran: &impl Runnable, now: &mut CachedNow, was_stuck: bool) {
        let elapsed = now.get(self.clock).saturating_sub(self.began);
        let took = elapsed.saturating_sub(std::mem::replace(&mut self.elapsed, elapsed));
        let is_one_run = self.times_each_run || self.runs == 1;
        if was_stuck || is_one_run && took >= SLOW_RUN {
            ran.set_slow(true);
        }
        self.is_over = was_stuck || elapsed >= BATCH_TIME;
        self.last_reading = self.runs;
        self.next_reading = if self.times_each_run {
            0
        } else {
            4 * self.runs
        };
    }

    /// Gives whether the batch took too long.
    #[inline]
    pub(super) fn stop(&self, now: &mut CachedNow) -> bool {
        let has_run_since = self.runs > self.last_reading;
        self.is_over || has_run_since && now.get(self.clock) >= self.began + BATCH_TIME
    }
}
