//! Idle collection.

use tokio::task::coop;

use super::life::IDLE_SWEEPS;
use crate::dispatch::Slot;
use crate::grain::GrainType;

/// Deactivates grains of one type between 1 and 1.25 times their idle time after their last call,
/// and forgets the slots that nobody needs.
pub(crate) async fn collect_idle(grain_type: &GrainType) {
    let period = grain_type.options.idle_after / u32::from(IDLE_SWEEPS - 1);
    let is_due = |slot: &Slot| {
        slot.life.note_sweep();
        slot.life.is_active() && slot.life.is_collectable()
    };
    loop {
        tokio::time::sleep(period).await;
        let catalog = &grain_type.catalog;
        for (due, ()) in catalog.select(is_due).zip(catalog.purge()) {
            // The activation decides for itself, since a call may be on its way.
            due.iter().for_each(Slot::rouse);
            coop::consume_budget().await;
        }
    }
}
