//! How long calls wait in mailboxes. Reading the clock for each would slow a flood of them, so a thread
//! that queues over a thousand a second times one in several, and counts it for them all.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::engine::{GrainType, SiloState};
use crate::message::Headers;

/// The upper bounds of the buckets, in microseconds. One more bucket takes the rest.
const BOUNDS: [u64; 10] = [
    100,
    1_000,
    5_000,
    25_000,
    100_000,
    250_000,
    1_000_000,
    5_000_000,
    30_000_000,
    300_000_000,
];
const LEAST_GAP_NANOS: u64 = 1_000_000;
const MOST_SKIPPED: u32 = 4095;

thread_local! {
    static LEFT_TO_SKIP: Cell<u32> = const { Cell::new(0) };
    /// When this thread last timed a call, and how many it has skipped since.
    static LAST: Cell<(u64, u32)> = const { Cell::new((0, 0)) };
}

#[derive(Default)]
pub(crate) struct MailboxTimes {
    buckets: [AtomicU64; BOUNDS.len() + 1],
    micros: AtomicU64,
}

/// Perhaps notes the time in the headers of a call that is counted into a mailbox.
#[inline(always)]
pub(in crate::engine) fn time_arrival(silo: &SiloState, of: &GrainType, headers: &mut Headers) {
    if of.counters.is_enabled() {
        match LEFT_TO_SKIP.get().checked_sub(1) {
            // `LocalKey::set` is not inlined.
            Some(left) => LEFT_TO_SKIP.with(|it| it.set(left)),
            None => stamp(silo, headers),
        }
    }
}

#[cold]
fn stamp(silo: &SiloState, headers: &mut Headers) {
    let (now, (then, skipped)) = (silo.clock.exact(), LAST.get());
    headers.set_arrival(now, skipped + 1);
    let skip = match now.abs_diff(then) / LEAST_GAP_NANOS {
        0 => (2 * skipped + 1).min(MOST_SKIPPED),
        gaps => u32::try_from(u64::from(skipped) / gaps).unwrap_or(0),
    };
    LEFT_TO_SKIP.set(skip);
    LAST.set((now, skip));
}

impl MailboxTimes {
    #[cold]
    pub(in crate::engine) fn count(&self, nanos: u64, calls: u32) {
        let (micros, calls) = (nanos / 1000, u64::from(calls));
        self.buckets[BOUNDS.partition_point(|&bound| bound < micros)].fetch_add(calls, Relaxed);
        self.micros.fetch_add(micros.saturating_mul(calls), Relaxed);
    }

    /// Each bound with the calls that waited at most that long, then all calls, and their total wait.
    pub(crate) fn read(&self) -> (impl Iterator<Item = (Duration, u64)>, u64, Duration) {
        let mut count = 0;
        let counts = self.buckets.each_ref().map(|bucket| {
            count += bucket.load(Relaxed);
            count
        });
        let buckets = BOUNDS.into_iter().map(Duration::from_micros).zip(counts);
        (
            buckets,
            count,
            Duration::from_micros(self.micros.load(Relaxed)),
        )
    }
}
