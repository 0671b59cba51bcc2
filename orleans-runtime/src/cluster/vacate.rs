//! Empties the shards that are being handed off or have been lost, and reports each when it is.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::task::coop;
use tokio::time::{Instant, sleep};

use super::ownership::ShardId;
use super::{Cluster, Joined, Stance};
use crate::dispatch::{Host, Hub, Slot};

const SHORTEST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

pub(super) async fn run(cluster: Arc<Cluster>, hub: Arc<Hub>) {
    let work = async {
        let _ = (cluster
            .view
            .subscribe()
            .wait_for(|view| !view.silo.is_empty()))
        .await;
        let (joined, host) = (cluster.joined.get()?, hub.host.as_ref()?);
        loop {
            joined.has_leavers.notified().await;
            vacate(&cluster, joined, host).await;
        }
    };
    let _: Option<Option<()>> = cluster.stopped.run_until_cancelled(work).await;
}

/// Returns when no shard is leaving.
async fn vacate(cluster: &Cluster, joined: &Joined, host: &Host) {
    let gates = &joined.gates;
    let mut closing_since = BTreeMap::new();
    let mut pause = SHORTEST_PAUSE;
    loop {
        let is_leaving = |(_, stance): &(_, _)| !matches!(stance, Stance::Open | Stance::Away);
        let leaving: BTreeMap<_, _> = gates.iter().filter(is_leaving).collect();
        if leaving.is_empty() {
            return;
        }
        closing_since.retain(|id, _| leaving.contains_key(id));
        let began = Instant::now();
        let occupied = rouse_occupants(joined, host, &leaving).await;
        let search_time = began.elapsed();
        cluster.step(joined, |machine, _| {
            let mut fences = None;
            // A stance that has changed since the search began says nothing about what it found.
            for (&id, &stance) in leaving
                .iter()
                .filter(|(id, was)| gates.get(**id).stance() == **was)
            {
                let since = *closing_since.entry(id).or_insert(began);
                let is_overdue = began - since > host.config.drain_timeout;
                let next = match (stance, occupied.contains(&id)) {
                    (Stance::Closing, false) => Stance::Sealed,
                    (_, false) => Stance::Away,
                    (Stance::Lost, true) => continue,
                    (_, true) if is_overdue => Stance::Lost,
                    (_, true) => Stance::Closing,
                };
                gates.get(id).set(next);
                if next == Stance::Lost {
                    let interface = host.types[id.interface].interface.name;
                    tracing::warn!(interface, id.shard, "still busy at the drain deadline");
                } else if next == Stance::Away {
                    let fences = fences.get_or_insert_with(|| Vec::clone(&joined.fences.load()));
                    fences[id.interface][id.shard as usize] = None;
                    closing_since.remove(&id);
                    machine.ownership.vacated(id);
                }
                if next != stance {
                    pause = SHORTEST_PAUSE;
                }
            }
            if let Some(fences) = fences {
                joined.fences.store(Arc::new(fences));
            }
        });
        // With many grains, searching takes half of one worker's time at most.
        sleep(pause.max(search_time)).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

/// Has each grain of a leaving shard look at its gate, and gives the shards that had any.
async fn rouse_occupants(
    joined: &Joined,
    host: &Host,
    leaving: &BTreeMap<ShardId, Stance>,
) -> BTreeSet<ShardId> {
    let mut occupied = BTreeSet::new();
    for grain_type in &host.types {
        let mut is_leaving = vec![false; joined.gates.shards as usize];
        for id in leaving
            .keys()
            .filter(|id| id.interface == usize::from(grain_type.index))
        {
            is_leaving[id.shard as usize] = true;
        }
        if grain_type.options.stateless_workers.is_some() || !is_leaving.contains(&true) {
            continue;
        }
        let shard = |slot: &Slot| joined.gates.shard_of(grain_type.index, slot.key_hash);
        // The mailbox first: once it is idle, whatever its last run did to the life can be seen.
        let is_occupant = |slot: &Slot| {
            is_leaving[shard(slot).shard as usize]
                && (!slot.mailbox.is_idle() || slot.life.is_active())
        };
        std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
        for occupants in grain_type.catalog.select(is_occupant) {
            for slot in occupants {
                occupied.insert(shard(&slot));
                slot.rouse();
            }
            coop::consume_budget().await;
        }
    }
    occupied
}
