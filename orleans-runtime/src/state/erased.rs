//! Deletes the rows of erased states: at once where that is safe, and otherwise in a slow sweep.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use orleans_core::store::upkeep::{ErasedRow, StateRow};
use orleans_core::store::{Fence, RecordKey};
use orleans_core::{Error, ErrorKind, Outcome, Result};
use tokio::time::sleep;

use super::{Destination, States, ToStore};
use crate::cluster::Cluster;
use crate::engine::{GrainEntry, GrainType, Node, SiloState};

/// By then a deploy has usually settled who owns what.
const FIRST_SWEEP: Duration = Duration::from_secs(60);
const BETWEEN_SWEEPS: Duration = Duration::from_secs(6 * 60 * 60);
/// A sweep reads this many rows after each pause.
const PAGE: usize = 1000;
const PAUSE: Duration = Duration::from_millis(100);

impl States {
    /// Deletes an erased row unless a write may yet land on it, and says whether it did. After an error
    /// that is not known. `is_held` says that no other instance has loaded the record.
    pub(super) async fn forget(
        &self,
        row: ErasedRow,
        is_held: impl FnOnce() -> bool,
    ) -> Result<bool> {
        let key = row.key.clone();
        // Under the lock that a load takes: a later one finds the record in doubt, and reloads it.
        let attempt = {
            let mut in_doubt = self.in_doubt.lock();
            if !(in_doubt.may_delete(&key, row.fence) && is_held()) {
                return Ok(false);
            }
            in_doubt.begin(&key, 0, row.fence)
        };
        let is_gone = match self.forgets.submit(row).await {
            Err(error) if error.outcome() == Outcome::NotRun => false,
            answer => answer?,
        };
        self.in_doubt.lock().settle(&key, attempt);
        Ok(is_gone)
    }
}

/// Whether no write of a grain that has no instance can land under `fence`.
pub(crate) fn may_purge(silo: &SiloState, grain: &GrainEntry, fence: Fence) -> Result<bool> {
    let mut in_doubt = States::of(silo).in_doubt.lock();
    if !in_doubt.is_exact() {
        let message =
            "the grain's silo has lost track of which writes may yet land; restart it first";
        return Err(Error::not_run(ErrorKind::Conflict, message));
    }
    Ok(in_doubt.may_purge(
        &RecordKey::new(grain.interface().name, grain.key(), ""),
        fence,
    ))
}

impl Destination<ErasedRow, bool> for ToStore<'_> {
    fn weigh(&self, _: &ErasedRow) -> usize {
        0
    }

    async fn send(&self, rows: &[ErasedRow]) -> Result<Vec<Result<bool>>> {
        Ok(self
            .0
            .store()
            .await?
            .upkeep()?
            .forget_states(rows)
            .await?
            .into_iter()
            .map(Ok)
            .collect())
    }
}

/// Sweeps the rows that the first release, or a write in doubt, has left. It runs until it is dropped.
pub(crate) async fn sweep_erased(node: Arc<Node>) {
    let Some(silo) = &node.silo else { return };
    sleep(FIRST_SWEEP).await;
    loop {
        for of in silo
            .types
            .iter()
            .filter(|it| it.options.stateless_workers.is_none())
        {
            if let Err(error) = sweep(&node, silo, of).await {
                tracing::debug!(interface = of.interface.name, %error, "erased rows were not swept");
            }
        }
        sleep(BETWEEN_SWEEPS).await;
    }
}

async fn sweep(node: &Arc<Node>, silo: &SiloState, of: &GrainType) -> Result<()> {
    let (Some(store), Some(cluster)) = (Cluster::store_if_open(silo).await?, Cluster::of(silo))
    else {
        return Ok(());
    };
    let mut from = RecordKey::new(of.interface.name, "", "");
    loop {
        let page = store.upkeep()?.list_states(&from, PAGE).await?;
        let erased = page
            .iter()
            .filter(|it| it.size.is_none() && cluster.serves(of, &it.key.key));
        let forgetting = erased.map(async |StateRow { key, version, .. }| {
            let entry = of.entry(node, key.key.as_bytes(), 0);
            let row = ErasedRow {
                key: key.clone(),
                fence: cluster.fence(&entry).await?,
                version: *version,
            };
            States::of(silo)
                .forget(row, || {
                    !entry.lifecycle.is_active() && entry.mailbox.is_idle()
                })
                .await
        });
        // A row that stays is for the next sweep.
        join_all(forgetting).await;
        match page.last() {
            Some(last) if page.len() == PAGE => from = last.key.clone(),
            _ => return Ok(()),
        }
        sleep(PAUSE).await;
    }
}
