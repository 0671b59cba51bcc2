//! The store of a silo that is to be frozen, which makes sure that some of its writes come late.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use orleans::store::*;
use orleans::{Error, Result};
use serde::{Deserialize, Serialize};

use super::grains::counters::Witness;
use super::journal::{Deed, Instance};

/// Connections may have been closed during the freeze, and each fails one try.
const TRIES: usize = 8;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Lateness {
    /// A batch is held up if it has a counter with this key, or a higher one.
    pub(super) first_key: u64,
    pub(super) hold: Duration,
    /// Applies each write that the real store refuses, whatever its fence and version, which shows
    /// that the check can fail.
    pub(super) without_fencing: bool,
}

/// A thawed silo soon learns that it was evicted, and then writes no more. Fencing is for the
/// writes that were already on their way, so this keeps some on their way until the freeze.
#[derive(Debug)]
pub(super) struct LateWrites {
    pub(super) store: Box<dyn Store>,
    pub(super) lateness: Lateness,
    pub(super) witness: Arc<Witness>,
}

fn key_of(write: &StateWrite) -> u64 {
    write.key.key.parse().unwrap_or(0)
}

impl LateWrites {
    fn note(&self, write: &StateWrite, deed: Deed) {
        let (silo, serial) = (self.witness.silo, 0);
        // The agent waits for these notes, and so reports their absence.
        let _ = (self.witness.journal).note(key_of(write), Instance { silo, serial }, deed);
    }

    async fn write_late(&self, writes: &[StateWrite]) -> Vec<Result<Verdict<u64>>> {
        for write in writes {
            self.note(write, Deed::WriteHeld);
        }
        tokio::time::sleep(self.lateness.hold).await;
        for _ in 1..TRIES {
            let verdicts = self.store.write_states(writes).await;
            if verdicts.iter().any(Result::is_ok) {
                return verdicts;
            }
        }
        self.store.write_states(writes).await
    }

    /// Writes in the name of the shard's present owner, over the record's present version.
    async fn force(&self, mut write: StateWrite) -> Result<Verdict<u64>> {
        for _ in 0..100 {
            let rows = self.poll(Cursor::default()).await?.shards;
            let is_its = |row: &&ShardRecord| {
                row.interface == write.key.interface && row.shard == write.fence.shard
            };
            let fence = rows.iter().find(is_its).and_then(ShardRecord::fence);
            write.fence = fence.unwrap_or(write.fence);
            let mut records = self.load_states(std::slice::from_ref(&write.key)).await;
            write.expected = records.remove(0)?.version;
            let mut verdicts = self.store.write_states(std::slice::from_ref(&write)).await;
            if let applied @ Verdict::Applied(_) = verdicts.remove(0)? {
                return Ok(applied);
            }
        }
        Err(Error::failed("the write could not be forced"))
    }
}

#[async_trait]
impl Store for LateWrites {
    async fn write_states(&self, writes: &[StateWrite]) -> Vec<Result<Verdict<u64>>> {
        let is_late = |write| key_of(write) >= self.lateness.first_key;
        let mut verdicts = if writes.iter().any(is_late) {
            self.write_late(writes).await
        } else {
            self.store.write_states(writes).await
        };
        let mut refused = Vec::new();
        for (write, verdict) in writes.iter().zip(&mut verdicts) {
            if let Ok(Verdict::Fenced | Verdict::Stale) = verdict {
                refused.push(write);
                if self.lateness.without_fencing {
                    *verdict = self.force(write.clone()).await;
                }
            }
        }
        for write in refused {
            self.note(write, Deed::WriteRefused);
        }
        verdicts
    }

    async fn shard_count(&self, proposed: u32) -> Result<u32> {
        self.store.shard_count(proposed).await
    }

    async fn join(&self, member: &Member) -> Result<()> {
        self.store.join(member).await
    }

    async fn renew(&self, id: IncarnationId) -> Result<Renewal> {
        self.store.renew(id).await
    }

    async fn drain(&self, id: IncarnationId) -> Result<()> {
        self.store.drain(id).await
    }

    async fn leave(&self, id: IncarnationId) -> Result<()> {
        self.store.leave(id).await
    }

    async fn evict(&self, id: IncarnationId, renewals: u64) -> Result<bool> {
        self.store.evict(id, renewals).await
    }

    async fn poll(&self, since: Cursor) -> Result<ClusterView> {
        self.store.poll(since).await
    }

    async fn claim(&self, owner: IncarnationId, shards: &[ShardEpoch]) -> Result<Vec<ShardRecord>> {
        self.store.claim(owner, shards).await
    }

    async fn release(&self, owner: IncarnationId, shards: &[ShardEpoch]) -> Result<()> {
        self.store.release(owner, shards).await
    }

    async fn load_states(&self, keys: &[RecordKey]) -> Vec<Result<StateRecord>> {
        self.store.load_states(keys).await
    }

    async fn reload_states(&self, reloads: &[StateReload]) -> Vec<Result<Verdict<StateRecord>>> {
        self.store.reload_states(reloads).await
    }

    async fn write_reminders(&self, writes: &[ReminderWrite]) -> Vec<Result<Verdict<()>>> {
        self.store.write_reminders(writes).await
    }

    async fn list_reminders(&self, interface: &str, key: &str) -> Result<Vec<ReminderRecord>> {
        self.store.list_reminders(interface, key).await
    }

    async fn due_reminders(&self, query: &DueQuery) -> Result<Vec<ReminderRecord>> {
        self.store.due_reminders(query).await
    }

    async fn prepare_commits(&self) -> Result<()> {
        self.store.prepare_commits().await
    }

    async fn commit(&self, commits: &[Commit]) -> Vec<Result<Verdict<()>>> {
        self.store.commit(commits).await
    }

    async fn read_items(&self, queries: &[ItemQuery]) -> Vec<Result<Vec<Item>>> {
        self.store.read_items(queries).await
    }

    async fn sweep_items(&self, now: SystemTime, limit: usize) -> Result<usize> {
        self.store.sweep_items(now, limit).await
    }

    async fn due_posts(
        &self,
        interfaces: &[Arc<str>],
        after: Option<&Inbox>,
        limit: usize,
    ) -> Result<Vec<Inbox>> {
        self.store.due_posts(interfaces, after, limit).await
    }

    async fn dead_inboxes(
        &self,
        interfaces: &[Arc<str>],
        after: Option<&Inbox>,
        limit: usize,
    ) -> Result<Vec<Inbox>> {
        self.store.dead_inboxes(interfaces, after, limit).await
    }

    async fn read_posts(&self, queries: &[PostQuery]) -> Vec<Result<Vec<PostRecord>>> {
        self.store.read_posts(queries).await
    }

    async fn release_posts(&self, now: SystemTime, limit: usize) -> Result<Released> {
        self.store.release_posts(now, limit).await
    }

    async fn update_posts(&self, updates: &[PostUpdate]) -> Vec<Result<bool>> {
        self.store.update_posts(updates).await
    }

    async fn count_posts(&self) -> Result<Vec<PostCounts>> {
        self.store.count_posts().await
    }
}
