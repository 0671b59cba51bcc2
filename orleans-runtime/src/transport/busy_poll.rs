//! Keeps a busy connection's task running through the short gap between two batches.
//!
//! A worker that finds nothing to do steals tasks from another, and then sleeps. The next batch pays
//! for both: for waking it, and for calls whose memory is in another core's cache. So after a batch the
//! task keeps waking itself, behind any other task that can run, for as long as its worker is mostly
//! at work. If that doesn't last until the next batch, it tries less and less often.

use std::time::{Duration, Instant};

use tokio::runtime::Handle;

/// Fewer calls than this are no batch.
const LEAST_CALLS: usize = 8;
/// The longest gap that is polled through, and the most credit that can be saved.
const LONGEST_GAP: Duration = Duration::from_micros(100);
/// Between polls that are closer than this, the worker has done nothing else.
const IDLE_POLL: Duration = Duration::from_micros(2);

pub(super) struct BusyPoll {
    /// A lone worker has nobody to steal from, and its time may be paused.
    has_other_workers: bool,
    polling: Option<Polling>,
    /// How many batches must pass before the next try.
    rest: u8,
    /// The rest after the last miss. It doubles with each miss, and halves with each batch that is caught.
    penalty: u8,
}

struct Polling {
    last_batch: Instant,
    last_poll: Instant,
    /// How long the worker may yet be idle. Work earns it.
    credit: Duration,
}

impl BusyPoll {
    pub(super) fn new() -> Self {
        Self {
            has_other_workers: Handle::current().metrics().num_workers() > 1,
            polling: None,
            rest: 0,
            penalty: 0,
        }
    }

    /// Whether to poll again, after a poll that has read so many `calls` or replies.
    #[inline]
    pub(super) fn goes_on(&mut self, calls: usize) -> bool {
        let has_news = calls >= LEAST_CALLS || self.polling.is_some();
        has_news && self.has_other_workers && self.step(calls, Instant::now())
    }

    fn step(&mut self, calls: usize, now: Instant) -> bool {
        let is_batch = calls >= LEAST_CALLS;
        match &mut self.polling {
            None if !is_batch => {}
            None if self.rest > 0 => self.rest -= 1,
            None => self.polling = Some(Polling::since(now)),
            Some(polling) => match polling.lasts(is_batch, now) {
                true if is_batch => self.penalty /= 2,
                true => {}
                false => {
                    self.penalty = self.penalty.saturating_mul(2).saturating_add(1);
                    (self.polling, self.rest) = (None, self.penalty);
                }
            },
        }
        // After a batch, its calls wake the task.
        self.polling.is_some() && calls == 0
    }
}

impl Polling {
    fn since(now: Instant) -> Self {
        Self {
            last_batch: now,
            last_poll: now,
            credit: LONGEST_GAP / 2,
        }
    }

    fn lasts(&mut self, is_batch: bool, now: Instant) -> bool {
        let (passed, gap) = (now - self.last_poll, now - self.last_batch);
        self.credit = match passed < IDLE_POLL {
            true => self.credit.saturating_sub(passed),
            false => LONGEST_GAP.min(self.credit + passed),
        };
        self.last_poll = now;
        if is_batch {
            self.last_batch = now;
        }
        gap <= LONGEST_GAP && !self.credit.is_zero()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many microseconds a worker polls for, if it works for `work` on each batch of `calls`,
    /// and then has nothing to do for one of `gaps`.
    fn polled(calls: usize, work: u64, gaps: impl IntoIterator<Item = u64>) -> u64 {
        let (mut busy, mut now, mut polls) = (BusyPoll::new(), Instant::now(), 0);
        for gap in gaps {
            assert!(!busy.step(calls, now));
            now += Duration::from_micros(work);
            for _ in 0..gap {
                polls += u64::from(busy.step(0, now));
                now += Duration::from_micros(1);
            }
        }
        polls
    }

    #[tokio::test]
    async fn gaps_that_are_shorter_than_the_work_are_polled_through() {
        assert_eq!(polled(LEAST_CALLS, 20, [15; 1000]), 15_000);
        assert_eq!(polled(LEAST_CALLS, 20, [5, 30].repeat(500)), 17_500);
        assert_eq!(polled(LEAST_CALLS - 1, 20, [15; 1000]), 0);
    }

    #[tokio::test]
    async fn longer_gaps_are_soon_left_alone() {
        for (work, gap) in [(5, 60), (10, 500), (90, 50)] {
            let share = polled(50, work, [gap; 10_000]) as f64 / (10_000 * work) as f64;
            assert!(share < 0.1, "{share} of the work, at {work} and {gap}");
        }
    }

    #[tokio::test]
    async fn short_gaps_are_noticed_again() {
        let before = polled(50, 20, [500; 1000]);
        let after = polled(50, 20, [[500; 1000], [10; 1000]].concat()) - before;
        assert!(after >= 10 * (1000 - u64::from(u8::MAX)), "{after}");
    }

    #[tokio::test]
    async fn a_lone_worker_never_polls() {
        let mut busy = BusyPoll::new();
        assert!(!busy.goes_on(100) && !busy.goes_on(0));
    }
}
