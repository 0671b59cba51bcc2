//! Keeps a busy connection's task running through the short gap between two batches.
//!
//! A worker that finds nothing to do steals tasks from another, and then sleeps. The next batch pays
//! for both: for waking it, and for calls whose memory is in another core's cache. So after a batch the
//! task wakes itself for a moment, behind any other task that can run. If that doesn't catch the next
//! batch, it tries less and less often.

use std::time::{Duration, Instant};

use tokio::runtime::Handle;

/// Fewer calls than this are no batch.
const LEAST_CALLS: usize = 8;
/// How long the task polls for each call of the last batch, and at most.
const PER_CALL: Duration = Duration::from_micros(2);
const LONGEST: Duration = Duration::from_micros(100);

pub(super) struct BusyPoll {
    /// A lone worker has nobody to steal from, and its time may be paused.
    has_other_workers: bool,
    state: State,
    /// How many batches the last miss was punished with. It halves with each hit.
    penalty: u8,
}

#[derive(Clone, Copy)]
enum State {
    /// So many batches must pass before the next try.
    Resting(u8),
    /// A batch has come, and has earned so much polling.
    Earned(Duration),
    PollingUntil(Instant),
}

impl BusyPoll {
    pub(super) fn new() -> Self {
        Self {
            has_other_workers: Handle::current().metrics().num_workers() > 1,
            state: State::Resting(0),
            penalty: 0,
        }
    }

    /// Call it at the end of a poll that has read so many `calls` or replies. Gives whether the task
    /// should wake itself.
    #[inline]
    pub(super) fn goes_on(&mut self, calls: usize) -> bool {
        self.has_other_workers && self.step(calls, Instant::now)
    }

    fn step(&mut self, calls: usize, now: impl Fn() -> Instant) -> bool {
        let is_batch = calls >= LEAST_CALLS;
        let earned = || State::Earned(PER_CALL.saturating_mul(calls as u32).min(LONGEST));
        self.state = match self.state {
            State::PollingUntil(limit) if now() > limit => {
                self.penalty = self.penalty.saturating_mul(2).saturating_add(1);
                State::Resting(self.penalty)
            }
            State::PollingUntil(_) if is_batch => {
                self.penalty /= 2;
                earned()
            }
            State::Resting(0) | State::Earned(_) if is_batch => earned(),
            State::Resting(left) if is_batch => State::Resting(left - 1),
            State::Earned(time) => State::PollingUntil(now() + time),
            unchanged => unchanged,
        };
        matches!(self.state, State::PollingUntil(_))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many microseconds are spent polling, if a batch of `calls` comes after each of `gaps`.
    fn polled(calls: usize, gaps: impl IntoIterator<Item = u64>) -> u64 {
        let (mut busy, mut now, mut polls) = (BusyPoll::new(), Instant::now(), 0);
        for gap in gaps {
            assert!(!busy.step(calls, || now));
            for _ in 0..gap {
                polls += u64::from(busy.step(0, || now));
                now += Duration::from_micros(1);
            }
        }
        polls
    }

    #[tokio::test]
    async fn short_gaps_between_batches_are_polled_through() {
        assert_eq!(polled(50, [90; 100]), 9000);
        assert_eq!(polled(LEAST_CALLS, [15; 100]), 1500);
        assert_eq!(polled(LEAST_CALLS - 1, [5; 100]), 0);
    }

    #[tokio::test]
    async fn long_gaps_are_soon_left_alone_and_short_ones_noticed_again() {
        // The first tries come after 1, 3, 7 and so on batches, and the rest after 255.
        assert_eq!(polled(1000, [200; 1100]), 11 * 101);
        let recovered = polled(1000, [200; 1100].into_iter().chain([10; 1000])) - 11 * 101;
        assert!(recovered >= 10 * (1000 - 255), "{recovered}");
    }

    #[tokio::test]
    async fn a_lone_worker_never_polls() {
        let mut busy = BusyPoll::new();
        assert!(!busy.goes_on(100) && !busy.goes_on(0));
    }
}
