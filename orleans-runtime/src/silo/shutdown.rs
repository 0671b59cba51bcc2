//! How a silo stops: in good order if there is time, and at once if its runtime is dropped.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::task::coop;

use crate::activation::Stop;
use crate::dispatch::{Host, Hub, Phase, Slot};

/// Finishes the calls that the silo has, and then deactivates its grains.
pub(super) async fn drain(host: &Host) {
    // No grain goes until all are quiet, since a running turn may yet call any of them.
    host.advance_to(Phase::Draining);
    let is_busy = |slot: &Slot| slot.occupancy() > 0 || !slot.mailbox.is_idle();
    // A call can move to a part of the catalog that has been looked at, so look twice.
    let is_quiet = || (0..2).all(|_| slots(host, is_busy).all(|found| found.is_empty()));
    if !wait_until(host.config.drain_timeout, is_quiet).await {
        for slot in slots(host, is_busy).flatten() {
            tracing::warn!(grain = %slot, "still busy at the drain deadline");
            if let Some(generation) = slot.life.generation()
                && slot.life.request(generation, Stop::Abort)
            {
                slot.rouse();
            }
        }
    }

    host.advance_to(Phase::Deactivating);
    for active in slots(host, |slot| slot.life.is_active()) {
        active.iter().for_each(Slot::rouse);
        coop::consume_budget().await;
    }
    let is_empty = || host.activations.load(Relaxed) == 0 && is_quiet();
    if !wait_until(host.config.deactivate_timeout, is_empty).await {
        let left = host.activations.load(Relaxed);
        tracing::warn!(left, "some grains did not deactivate in time");
    }
}

fn slots(
    host: &Host,
    wanted: impl Fn(&Slot) -> bool + Copy,
) -> impl Iterator<Item = Vec<Arc<Slot>>> {
    host.types
        .iter()
        .flat_map(move |t| t.catalog.select(wanted))
}

/// Polls `condition`, less and less often. Gives `false` if it didn't hold within `timeout`.
async fn wait_until(timeout: Duration, condition: impl Fn() -> bool) -> bool {
    let waiting = async {
        let mut pause = Duration::from_millis(1);
        while !condition() {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_millis(50));
        }
    };
    tokio::time::timeout(timeout, waiting).await.is_ok()
}

/// Stops a silo when its task ends or is dropped: fails its callers, and frees its grains.
pub(super) struct StopOnDrop(pub(super) Arc<Hub>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        let Some(host) = &self.0.host else { return };
        host.advance_to(Phase::Stopped);
        host.cluster.iter().for_each(|cluster| cluster.stop());
        host.io_queue.close();
        for slot in host.types.iter().flat_map(|t| t.catalog.close()) {
            // The queue is closed, so this runs the activation here and now.
            slot.rouse();
        }
        host.deadlocks.forget();
        host.slow_turns.take();
        self.0.ledger.close();
        crate::activation::contain(|| host.services.store(Arc::default()));
    }
}
