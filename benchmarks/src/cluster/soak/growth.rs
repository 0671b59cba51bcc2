//! Whether a silo's memory stayed flat.

use std::ops::Range;

use serde::Serialize;

use crate::cluster::clock::Time;
use crate::cluster::history::History;

/// How much a flat series may grow, which leaves room for the allocator's own drift.
pub(super) const TOLERANCE: f64 = 0.05;

/// One silo's resident bytes. They are medians, which the peak of a handoff does not move.
#[derive(Clone, Copy, Debug, Serialize)]
pub(in crate::cluster) struct Growth {
    pub(in crate::cluster) silo: usize,
    /// In the second quarter of the run. The first is the warm-up.
    pub(super) early_bytes: Option<u64>,
    /// In the last quarter.
    pub(super) late_bytes: Option<u64>,
}

impl Growth {
    pub(super) fn of(history: &History, silo: usize, span: &Range<Time>) -> Self {
        let quarter = |index| median(history, silo, part(span, index, 4));
        Self {
            silo,
            early_bytes: quarter(1),
            late_bytes: quarter(3),
        }
    }

    /// Late over early, or NaN if either has no sample.
    pub(in crate::cluster) fn ratio(&self) -> f64 {
        let both = self.late_bytes.zip(self.early_bytes);
        both.map_or(f64::NAN, |(late, early)| late as f64 / early as f64)
    }

    /// What was not measured is not flat.
    pub(in crate::cluster) fn is_flat(&self) -> bool {
        self.ratio() <= 1.0 + TOLERANCE
    }
}

/// One of `count` equal parts of `span`.
pub(super) fn part(span: &Range<Time>, index: u64, count: u64) -> Range<Time> {
    let edge = |index| span.start + span.end.saturating_sub(span.start) * index / count;
    edge(index)..edge(index + 1)
}

pub(super) fn median(history: &History, silo: usize, during: Range<Time>) -> Option<u64> {
    let samples = history.memory_of(silo).filter(|it| during.contains(&it.0));
    let mut sizes = Vec::from_iter(samples.map(|(_, bytes)| bytes));
    sizes.sort_unstable();
    sizes.get(sizes.len() / 2).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MB: u64 = 1_000_000;
    const RUN: Range<Time> = 0..1200;

    /// Silo 1 follows `bytes`, beside a silo that never changes.
    fn is_flat(sampled: Range<Time>, bytes: impl Fn(Time) -> u64) -> bool {
        let sample = |at| (at, [(0, 90 * MB), (1, bytes(at))].into());
        let history = History {
            memory: sampled.map(sample).collect(),
            ..History::default()
        };
        Growth::of(&history, 1, &RUN).is_flat()
    }

    #[test]
    fn warm_up_noise_peaks_and_shrinking_are_flat() {
        assert!(is_flat(RUN, |at| 10 * MB + at.min(300) * MB / 30));
        assert!(is_flat(RUN, |at| 20 * MB + at % 7 * MB / 2));
        assert!(is_flat(RUN, |at| if at % 400 > 350 { 60 } else { 20 } * MB));
        assert!(is_flat(RUN, |at| 30 * MB - at * MB / 100));
    }

    #[test]
    fn a_slow_leak_a_late_step_and_a_rising_saw_are_growth() {
        assert!(!is_flat(RUN, |at| 20 * MB + at * 2000));
        assert!(!is_flat(RUN, |at| if at > 1000 { 22 } else { 20 } * MB));
        assert!(!is_flat(RUN, |at| 20 * MB + at % 30 * MB / 10 + at * 3000));
    }

    #[test]
    fn a_series_that_ends_early_is_not_flat() {
        assert!(!is_flat(0..800, |_| 20 * MB));
    }
}
