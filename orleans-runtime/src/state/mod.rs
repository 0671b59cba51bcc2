//! Grains' stored state: `Persistent -> Record -> batcher -> store`.

mod batcher;
mod persistent;
mod record;
mod tenancy;
mod unsettled;

use std::sync::Arc;

use orleans_core::queue::{Contentions, Mutex};
use orleans_core::store::{Fence, RecordKey, StateRecord, StateReload, StateWrite, Verdict};
use orleans_core::{Error, ErrorKind, Result};

pub(crate) use self::batcher::Batcher;
pub use self::persistent::{OldState, Persistent};
pub(crate) use self::tenancy::{Tenancy, failed_write, instance_ended, vet_reply};
use self::unsettled::Unsettled;
use crate::dispatch::{Hub, Slot};

/// How many batches of each kind may be with the store at once. A second keeps a slow batch from
/// holding up every grain, and more would only make the batches smaller.
const BATCHES_IN_FLIGHT: usize = 2;

/// What the states of one silo's grains share.
pub(crate) struct States {
    loads: Batcher<RecordKey, StateRecord>,
    reloads: Batcher<StateReload, Verdict<StateRecord>>,
    writes: Batcher<StateWrite, Verdict<u64>>,
    unsettled: Mutex<Unsettled>,
}

impl States {
    pub(crate) fn new(contentions: &Contentions) -> Self {
        Self {
            loads: Batcher::new(contentions),
            reloads: Batcher::new(contentions),
            writes: Batcher::new(contentions),
            unsettled: Mutex::new(Unsettled::default(), contentions),
        }
    }
}

/// Carries the silo's loads and writes to its store, until it is dropped.
pub(crate) async fn serve(hub: Arc<Hub>) {
    let Some(host) = &hub.host else { return };
    let states = &host.states;
    let loads = states.loads.serve(BATCHES_IN_FLIGHT, |rows| async move {
        Result::Ok(host.store().await?.load_states(&rows).await)
    });
    let reloads = states.reloads.serve(BATCHES_IN_FLIGHT, |rows| async move {
        Result::Ok(host.store().await?.reload_states(&rows).await)
    });
    let writes = states.writes.serve(BATCHES_IN_FLIGHT, |rows| async move {
        Result::Ok(host.store().await?.write_states(&rows).await)
    });
    tokio::join!(loads, reloads, writes);
}

/// Tells the cluster that the store refused a grain's write, and gives the error for the grain.
#[cold]
pub(crate) fn fenced(slot: &Slot, fence: Fence) -> Error {
    if let Some((host, grain_type)) = slot.home() {
        host.report_fenced(grain_type, fence);
    }
    let message = "the store refused it, because this silo no longer owns the grain";
    Error::not_run(ErrorKind::Unavailable, message)
}
