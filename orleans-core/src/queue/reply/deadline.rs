//! A call's deadline, which may be fixed only when someone first asks for it.

use crate::queue::sync::atomic::AtomicU64;
use crate::queue::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::queue::sync::overwrite;

/// Marks a deadline that is not fixed yet. The rest of the word is then the call's generation.
const UNSTAMPED: u64 = 1 << 63;

/// When a call expires, in the ticks of a clock that its owner chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deadline {
    /// At this time, which is clamped to [`Deadline::LATEST`].
    At(u64),
    /// At a time that the first to ask will fix. This keeps the clock off the path of a call.
    Unstamped,
}

impl Deadline {
    /// A time that never comes.
    pub const LATEST: u64 = UNSTAMPED - 1;
}

/// The deadline of whichever call a cell is carrying.
pub(super) struct DeadlineWord(AtomicU64);

impl DeadlineWord {
    pub(super) fn never() -> Self {
        Self(AtomicU64::new(Deadline::LATEST))
    }

    /// Sets the deadline for a new call. `generation` keeps a late stamp for the previous call from
    /// landing on this one.
    #[inline]
    pub(super) fn reset(&self, deadline: Deadline, generation: u64) {
        let word = match deadline {
            Deadline::At(time) => time.min(Deadline::LATEST),
            Deadline::Unstamped => UNSTAMPED | generation,
        };
        // Pairs with the load in `stamp`.
        overwrite(&self.0, word, Release);
    }

    /// The deadline, which is fixed at `default()` if it was not yet.
    #[inline]
    pub(super) fn stamp(&self, default: impl FnOnce() -> u64) -> u64 {
        // Acquire pairs with `reset`: whoever sees a later call's deadline sees the earlier one end.
        let seen = self.0.load(Acquire);
        if seen & UNSTAMPED == 0 {
            return seen;
        }
        let stamp = default().min(Deadline::LATEST);
        match self.0.compare_exchange(seen, stamp, AcqRel, Acquire) {
            Err(theirs) if theirs & UNSTAMPED == 0 => theirs,
            _ => stamp,
        }
    }

    /// The deadline, if it is fixed and can come.
    #[inline]
    pub(super) fn stamped(&self) -> Option<u64> {
        Some(self.0.load(Relaxed)).filter(|&time| time < Deadline::LATEST)
    }
}
