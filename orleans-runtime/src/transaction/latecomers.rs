//! Lets the transactions that are sealed while a batch waits for the store's lock join that batch.
//!
//! They are a second batch in flight, which happens to share the first one's trip to the disk.

use std::sync::Arc;

use orleans_core::queue::Mutex;
use orleans_core::store::LateCommits;

use super::Transactions;
use super::ledger::Dropped;
use super::queue::{Batch, Load, Shipment};
use crate::engine::Node;

/// An offer to the store, which it may take up on any thread until this is closed or dropped.
pub(super) struct Latecomers(Arc<Mutex<Offer>>);

enum Offer {
    /// With the size of the first batch.
    Open(Arc<Node>, Load),
    /// What was undone or dropped waits here too, so that no user's code runs under the store's lock.
    Taken(Batch, Shipment, Dropped),
    Closed,
}

impl Latecomers {
    pub(super) fn behind(first: &Batch, node: &Arc<Node>) -> Self {
        let offer = match first.has_more {
            true => Offer::Closed,
            false => Offer::Open(node.clone(), first.load),
        };
        Self(Arc::new(Mutex::new(offer, &node.contentions)))
    }

    pub(super) fn offer(&self) -> LateCommits {
        let offer = self.0.clone();
        Box::new(move || {
            let mut offer = offer.lock();
            let Offer::Open(node, load) = &*offer else {
                return Arc::default();
            };
            let mut dropped = Dropped::new();
            let mut batch = (Transactions::of(node).queue.lock()).take_batch(*load, &mut dropped);
            let shipment = Shipment::of(&mut batch.groups);
            let commits = shipment.commits.clone();
            *offer = Offer::Taken(batch, shipment, dropped);
            commits
        })
    }

    /// Gives what the store has taken, if anything.
    pub(super) fn close(&self) -> Option<(Batch, Shipment)> {
        let offer = std::mem::replace(&mut *self.0.lock(), Offer::Closed);
        match offer {
            Offer::Taken(batch, shipment, _dropped) => Some((batch, shipment)),
            Offer::Open(..) | Offer::Closed => None,
        }
    }
}

impl Drop for Latecomers {
    fn drop(&mut self) {
        self.close();
    }
}
