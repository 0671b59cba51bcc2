//! Idle collection.

use std::future::poll_fn;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Poll;

use orleans_core::heap;
use tokio::task::coop;

use super::idleness::IDLE_SWEEPS;
use crate::engine::{GrainEntry, GrainType, SiloState};
use crate::support::share_last_woken;

/// After this many grains have gone, their memory is worth giving back to the system.
const MANY_GRAINS: usize = 50_000;
/// Fewer grains than this keep too few pages in use to matter.
const FEW_GRAINS: usize = 100;

/// Says when memory is to be given back.
#[derive(Default)]
struct Trimming {
    /// The most grains since the last time.
    peak: usize,
    /// Many have gone, but those that were left then are spread over their pages.
    has_stragglers: bool,
}

impl Trimming {
    /// Notes a sweep that `found` some grains and has `left` some.
    fn is_due(&mut self, found: usize, left: impl FnOnce() -> usize) -> bool {
        self.peak = self.peak.max(found);
        let least_gone = if self.has_stragglers { 0 } else { MANY_GRAINS };
        let Some(most_left) = self.peak.checked_sub(least_gone) else {
            return false;
        };
        let left = left();
        let is_due = left <= most_left.min(self.peak / 2);
        if is_due {
            (self.peak, self.has_stragglers) = (left, left >= FEW_GRAINS);
        }
        is_due
    }
}

/// Deactivates grains of one type between 1 and 1.25 times their idle time after their last call,
/// and forgets the entries that nobody needs. It sets no timer while the silo has no activation.
pub(crate) async fn collect_idle(silo: &SiloState, grain_type: &GrainType) {
    let period = grain_type.options.idle_after / u32::from(IDLE_SWEEPS - 1);
    let (mut found_active, mut trimming) = (false, Trimming::default());
    loop {
        // Grains that the last sweep found may have gone since, and left their entries to purge.
        if !std::mem::take(&mut found_active) {
            any_activation(silo, grain_type).await;
        }
        tokio::time::sleep(period).await;
        let mut found = 0;
        let is_due = |entry: &GrainEntry| {
            found += 1;
            entry.lifecycle.idleness.note_sweep();
            found_active |= entry.lifecycle.is_active();
            entry.lifecycle.is_active() && entry.lifecycle.is_collectable()
        };
        for due in grain_type.catalog.sweep(is_due) {
            // The activation decides for itself, since a call may be on its way.
            due.iter().for_each(GrainEntry::wake);
            coop::consume_budget().await;
        }
        if trimming.is_due(found, || grain_type.catalog.len()) {
            tokio::task::spawn_blocking(heap::trim);
        }
    }
}

async fn any_activation(silo: &SiloState, grain_type: &GrainType) {
    poll_fn(|cx| {
        grain_type.collector.register(cx.waker());
        match silo.activations.load(SeqCst) {
            0 => Poll::Pending,
            _ => Poll::Ready(()),
        }
    })
    .await;
}

/// Wakes the collectors. Call it when a silo that had no activation gets one.
#[cold]
pub(super) fn resume_collection(silo: &SiloState) {
    silo.types.iter().for_each(|of| of.collector.wake());
    share_last_woken();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_goes_back_when_many_have_gone_and_again_when_the_rest_have() {
        let mut trimming = Trimming::default();
        for (found, left, is_due) in [
            (40_000, 0, false),
            (80_000, 45_000, false),
            (45_000, 25_000, true),
            (25_000, 20_000, false),
            (20_000, 0, true),
            (0, 0, false),
            (40_000, 0, false),
        ] {
            assert_eq!(trimming.is_due(found, || left), is_due, "{found} to {left}");
        }
    }
}
