//! A store in memory whose next writes go wrong in ways that a test chooses.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use orleans::store::*;
use orleans::{Outcome, Result};

/// How long a slow write takes, and how long after its time-out a late one lands.
pub const LAG: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// It works, though slowly.
    Slow,
    /// After a while it fails, in a way that is not worth retrying, and nothing is committed.
    Refused,
    /// It is committed, but reports a time-out.
    Unacknowledged,
    /// It reports a time-out, and reaches the database afterwards.
    Late,
}

#[derive(Debug, Default)]
pub struct FaultyStore {
    pub memory: MemoryStore,
    faults: Mutex<VecDeque<Fault>>,
    /// The number of rows in each batch of state writes.
    pub batches: Mutex<Vec<usize>>,
}

impl FaultyStore {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    /// Applies `fault` to the next batch of writes that has none, of state or of reminders.
    pub fn inject(&self, fault: Fault) {
        self.faults.lock().unwrap().push_back(fault);
    }

    async fn write<T: Send + 'static>(
        &self,
        rows: usize,
        commit: impl Future<Output = Vec<Result<T>>> + Send + 'static,
    ) -> Vec<Result<T>> {
        let fault = self.faults.lock().unwrap().pop_front();
        let delayed = tokio::time::sleep(LAG);
        let (outcome, cause) = match fault {
            None => return commit.await,
            Some(Fault::Slow) => {
                delayed.await;
                return commit.await;
            }
            Some(Fault::Refused) => {
                delayed.await;
                (Outcome::NotRun, "the disk is on fire")
            }
            Some(Fault::Unacknowledged) => {
                commit.await;
                (Outcome::Unknown, "the database timed out")
            }
            Some(Fault::Late) => {
                tokio::spawn(async {
                    delayed.await;
                    commit.await
                });
                (Outcome::Unknown, "the database timed out")
            }
        };
        let error = lasting_failure(cause).with_outcome(outcome);
        (0..rows).map(|_| Err(error.clone())).collect()
    }
}

#[orleans::async_trait]
impl Store for FaultyStore {
    fn upkeep(&self) -> Option<&dyn Upkeep> {
        self.memory.upkeep()
    }

    async fn prepare_commits(&self) -> Result<()> {
        self.memory.prepare_commits().await
    }

    async fn read_posts(&self, queries: &[PostQuery]) -> Vec<Result<Vec<PostRecord>>> {
        self.memory.read_posts(queries).await
    }
    async fn write_states(&self, writes: &[StateWrite]) -> Vec<Result<Verdict<u64>>> {
        self.batches.lock().unwrap().push(writes.len());
        let (memory, rows) = (self.memory.clone(), writes.to_vec());
        let commit = async move { memory.write_states(&rows).await };
        self.write(writes.len(), commit).await
    }

    async fn write_reminders(&self, writes: &[ReminderWrite]) -> Vec<Result<Verdict<()>>> {
        let (memory, rows) = (self.memory.clone(), writes.to_vec());
        let commit = async move { memory.write_reminders(&rows).await };
        self.write(writes.len(), commit).await
    }

    async fn shard_count(&self, proposed: u32) -> Result<u32> {
        self.memory.shard_count(proposed).await
    }

    async fn join(&self, member: &Member) -> Result<()> {
        self.memory.join(member).await
    }

    async fn renew(&self, id: IncarnationId) -> Result<Renewal> {
        self.memory.renew(id).await
    }

    async fn drain(&self, id: IncarnationId) -> Result<()> {
        self.memory.drain(id).await
    }

    async fn leave(&self, id: IncarnationId) -> Result<()> {
        self.memory.leave(id).await
    }

    async fn evict(&self, id: IncarnationId, renewals: u64) -> Result<bool> {
        self.memory.evict(id, renewals).await
    }

    async fn poll(&self, since: Cursor) -> Result<ClusterView> {
        self.memory.poll(since).await
    }

    async fn claim(&self, owner: IncarnationId, shards: &[ShardEpoch]) -> Result<Vec<ShardRecord>> {
        self.memory.claim(owner, shards).await
    }

    async fn release(&self, owner: IncarnationId, shards: &[ShardEpoch]) -> Result<()> {
        self.memory.release(owner, shards).await
    }

    async fn load_states(&self, keys: &[RecordKey]) -> Vec<Result<StateRecord>> {
        self.memory.load_states(keys).await
    }

    async fn reload_states(&self, reloads: &[StateReload]) -> Vec<Result<Verdict<StateRecord>>> {
        self.memory.reload_states(reloads).await
    }

    async fn list_reminders(&self, interface: &str, key: &str) -> Result<Vec<ReminderRecord>> {
        self.memory.list_reminders(interface, key).await
    }

    async fn due_reminders(&self, query: &DueQuery) -> Result<Vec<ReminderRecord>> {
        self.memory.due_reminders(query).await
    }
}
