//! Finds turns that have run for too long, without timing any turn.
//!
//! An activation that is left with unfinished turns joins a list, once. Twice in each period of
//! `slow_turn`, everything on the list is asked to look at its turns, and a turn that is there for
//! the third look is reported. A turn that blocks its thread can't be asked, so the watchdog
//! thread looks for those.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use orleans_core::queue::{Contentions, Mutex};
use tokio::sync::Notify;
use tokio::task::coop;

use crate::dispatch::{Host, Slot};

/// The activations that have had unfinished turns since the last look.
pub(crate) struct SlowTurns {
    watched: Mutex<Vec<Arc<Slot>>>,
    has_any: Notify,
}

impl SlowTurns {
    pub(crate) fn new(contentions: &Contentions) -> Self {
        Self {
            watched: Mutex::new(Vec::new(), contentions),
            has_any: Notify::new(),
        }
    }

    /// Says that `slot` is being left with unfinished turns.
    #[inline]
    pub(crate) fn watch(&self, slot: &Arc<Slot>) {
        let is_watched = &slot.life.is_watched;
        if is_watched.load(SeqCst) || is_watched.swap(true, SeqCst) {
            return;
        }
        let mut watched = self.watched.lock();
        if watched.is_empty() {
            self.has_any.notify_one();
            crate::dispatch::share_last_woken();
        }
        watched.push(slot.clone());
    }

    /// Takes the list, which refers to slots and so to the silo.
    pub(crate) fn take(&self) -> Vec<Arc<Slot>> {
        std::mem::take(&mut *self.watched.lock())
    }
}

/// Sets no timer while no turn is suspended.
pub(crate) async fn watch_slow_turns(host: &Host) {
    loop {
        host.slow_turns.has_any.notified().await;
        tokio::time::sleep(host.config.slow_turn / 2).await;
        for slot in host.slow_turns.take() {
            slot.life.is_watched.store(false, SeqCst);
            // If it still has a turn to report after this look, it joins the list again.
            if !slot.mailbox.is_idle() {
                slot.life.is_inspection_due.store(true, SeqCst);
                slot.rouse();
            }
            coop::consume_budget().await;
        }
    }
}

/// The turns that held a thread at the watchdog's last look.
#[derive(Default)]
pub(crate) struct BlockedTurns(Vec<Sighting>);

struct Sighting {
    slot: Arc<Slot>,
    poll: u32,
    is_reported: bool,
}

impl BlockedTurns {
    /// Reports each turn that has held its thread through two looks, which are half a `period`
    /// apart and begin half a period after some thread is first held.
    pub(crate) fn look(&mut self, host: &Host, period: Duration) {
        let is_running = |slot: &Slot| slot.mailbox.is_running();
        let running = host.types.iter().flat_map(|t| t.catalog.select(is_running));
        let sightings = running.flatten().map(|slot| {
            let poll = slot.life.last_poll();
            let same = |seen: &&Sighting| Arc::ptr_eq(&seen.slot, &slot) && seen.poll == poll;
            let before = self.0.iter().find(same);
            if before.is_some_and(|before| !before.is_reported) {
                tracing::warn!(
                    grain = %slot,
                    turn = slot.life.last_polled_turn(slot.interface()),
                    waiting_for = "nothing: it is blocking its thread or computing",
                    "a turn has run for over {period:?}"
                );
            }
            let is_reported = before.is_some();
            Sighting {
                slot,
                poll,
                is_reported,
            }
        });
        self.0 = sightings.collect();
    }
}
