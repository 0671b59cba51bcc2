//! Grains' stored state: `Persistent -> Record -> retry -> batcher -> store`.

mod batcher;
mod dropped_fields;
mod erased;
mod in_doubt;
mod persistent;
mod record;
mod retry;
mod versions;

use std::sync::Arc;

use futures::future::join4;
use orleans_core::queue::{Contentions, Mutex};
use orleans_core::store::upkeep::ErasedRow;
use orleans_core::store::{
    Fence, PartialLoad, RecordKey, StateRecord, StateReload, StateWrite, Verdict,
};
use orleans_core::{Error, ErrorKind, Result};

use self::batcher::SMALL_BATCH;
pub(crate) use self::batcher::{Batcher, Destination, LARGEST_SMALL_ROW};
pub(crate) use self::dropped_fields::DroppedFields;
pub(crate) use self::erased::{may_purge, sweep_erased};
use self::in_doubt::InDoubtWrites;
pub use self::persistent::Persistent;
pub(crate) use self::record::Record;
pub(crate) use self::retry::with_retries;
pub use self::versions::OldState;
use crate::cluster::Cluster;
use crate::engine::{GrainEntry, Node, SiloState};

/// How many batches of small rows of each kind may be with the store at once. A second keeps a slow
/// batch from holding up every grain, and more would only make the batches smaller.
const BATCHES_IN_FLIGHT: usize = 2;

/// A row, and about how many bytes its answer takes.
type WithSize<Row> = (Row, usize);

/// What the states of one silo's grains share.
pub(crate) struct States {
    /// First tries, which learn the sizes of the values that don't fit in their batch.
    loads: Batcher<RecordKey, PartialLoad>,
    left_out: Batcher<WithSize<RecordKey>, StateRecord>,
    reloads: Batcher<WithSize<StateReload>, Verdict<StateRecord>>,
    writes: Batcher<StateWrite, Verdict<u64>>,
    forgets: Batcher<ErasedRow, bool>,
    in_doubt: Mutex<InDoubtWrites>,
}

impl States {
    fn of(silo: &SiloState) -> &Self {
        silo.extensions
            .get()
            .expect("every silo is built with them")
    }

    pub(crate) fn new(contentions: &Contentions) -> Self {
        Self {
            loads: Batcher::new(contentions),
            left_out: Batcher::new(contentions),
            reloads: Batcher::new(contentions),
            writes: Batcher::new(contentions),
            forgets: Batcher::new(contentions),
            in_doubt: Mutex::new(InDoubtWrites::default(), contentions),
        }
    }

    async fn load(&self, key: &RecordKey) -> Result<StateRecord> {
        match self.loads.submit(key.clone()).await? {
            PartialLoad::Record(record) => Ok(record),
            PartialLoad::LeftOut(bytes) => self.left_out.submit((key.clone(), bytes)).await,
        }
    }
}

/// Carries the silo's loads to its store, until it is dropped.
pub(crate) async fn serve_loads(node: Arc<Node>) {
    let Some((silo, to)) = ToStore::of(&node) else {
        return;
    };
    let states = States::of(silo);
    let batchers = join4(
        states.forgets.serve(1, &to),
        states.loads.serve(BATCHES_IN_FLIGHT, &to),
        states.left_out.serve(1, &to),
        states.reloads.serve(BATCHES_IN_FLIGHT, &to),
    );
    batchers.await;
}

/// Carries the silo's writes to its store, until it is dropped. It needs a task of its own, since
/// SQLite commits in place on a quick disk, and any disk can stall.
pub(crate) async fn serve_writes(node: Arc<Node>) {
    let Some((silo, to)) = ToStore::of(&node) else {
        return;
    };
    let batcher = States::of(silo).writes.serve(BATCHES_IN_FLIGHT, &to);
    silo.io_queue.watched(batcher).await;
}

struct ToStore<'a>(&'a Arc<Cluster>);

impl<'a> ToStore<'a> {
    fn of(node: &'a Node) -> Option<(&'a SiloState, Self)> {
        let silo = node.silo.as_ref()?;
        Some((silo, Self(Cluster::of(silo)?)))
    }
}

fn without_sizes<Row: Clone>(rows: &[WithSize<Row>]) -> Vec<Row> {
    rows.iter().map(|(row, _)| row.clone()).collect()
}

impl Destination<RecordKey, PartialLoad> for ToStore<'_> {
    /// The store bounds the answer.
    fn weigh(&self, _: &RecordKey) -> usize {
        0
    }

    async fn send(&self, keys: &[RecordKey]) -> Result<Vec<Result<PartialLoad>>> {
        let store = self.0.store().await?;
        Ok(store.load_states_within(keys, SMALL_BATCH).await)
    }
}

impl Destination<WithSize<RecordKey>, StateRecord> for ToStore<'_> {
    fn weigh(&self, &(_, bytes): &WithSize<RecordKey>) -> usize {
        bytes
    }

    async fn send(&self, keys: &[WithSize<RecordKey>]) -> Result<Vec<Result<StateRecord>>> {
        let store = self.0.store().await?;
        Ok(store.load_states(&without_sizes(keys)).await)
    }
}

impl Destination<WithSize<StateReload>, Verdict<StateRecord>> for ToStore<'_> {
    fn weigh(&self, &(_, bytes): &WithSize<StateReload>) -> usize {
        bytes
    }

    async fn send(
        &self,
        reloads: &[WithSize<StateReload>],
    ) -> Result<Vec<Result<Verdict<StateRecord>>>> {
        let store = self.0.store().await?;
        Ok(store.reload_states(&without_sizes(reloads)).await)
    }
}

impl Destination<StateWrite, Verdict<u64>> for ToStore<'_> {
    fn weigh(&self, write: &StateWrite) -> usize {
        write.size()
    }

    async fn send(&self, writes: &[StateWrite]) -> Result<Vec<Result<Verdict<u64>>>> {
        Ok(self.0.store().await?.write_states(writes).await)
    }
}

/// Tells the cluster that the store refused a grain's write, and gives the error for the grain.
#[cold]
pub(crate) fn fenced(entry: &GrainEntry, fence: Fence) -> Error {
    if let Some((silo, grain_type)) = entry.home()
        && let Some(cluster) = Cluster::of(silo)
    {
        cluster.report_fenced(grain_type, fence);
    }
    let message = "the store refused it, because this silo no longer owns the grain";
    Error::not_run(ErrorKind::Unavailable, message)
}
