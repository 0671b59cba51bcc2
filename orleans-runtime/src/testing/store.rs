//! A store in memory that fails on request.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::SystemTime;

use orleans_core::queue::{Contentions, Mutex};
use orleans_core::store::{
    ClusterView, Commit, Cursor, DueQuery, Inbox, IncarnationId, Item, ItemQuery, Member,
    MemoryStore, PostCounts, PostQuery, PostRecord, PostUpdate, RecordKey, Released,
    ReminderRecord, ReminderWrite, Renewal, ShardEpoch, ShardRecord, StateRecord, StateReload,
    StateWrite, Store, Verdict, async_trait, lasting_failure,
};
use orleans_core::{Error, ErrorKind, Outcome, Result};

/// A store in memory that fails on request, as `Storage`. Clones are the same store.
///
/// A [`TestCluster`](super::TestCluster) has one, and
/// [`SiloBuilder::custom_store`](crate::SiloBuilder::custom_store) takes one too.
#[derive(Clone, Debug, Default)]
pub struct TestStore {
    memory: MemoryStore,
    faults: Arc<Faults>,
}

#[derive(Debug, Default)]
struct Faults {
    is_down: AtomicBool,
    loads: Countdown,
    writes: Countdown,
    acknowledgements: Countdown,
    commits: Countdown,
    commit_acknowledgements: Countdown,
    commit_delays: Countdown,
    delayed: Delayed,
}

/// Commits that have not reached the store yet.
#[derive(Debug)]
struct Delayed(Mutex<Vec<Commit>>);

impl Default for Delayed {
    fn default() -> Self {
        Self(Mutex::new(Vec::new(), &Contentions::default()))
    }
}

#[derive(Debug, Default)]
struct Countdown(AtomicUsize);

impl Countdown {
    /// Fails, and counts down, unless it stands at zero.
    fn check(&self, outcome: Outcome) -> Result<()> {
        match self
            .0
            .fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1))
        {
            Ok(_) => Err(lasting_failure(FAILURE).with_outcome(outcome)),
            Err(_) => Ok(()),
        }
    }
}

const FAILURE: &str = "the test store was asked to fail";

impl TestStore {
    /// An empty store that works.
    pub fn new() -> Self {
        Self::default()
    }

    /// Fails the next `count` loads of grains' state or items. The silo does not retry them.
    pub fn fail_loads(&self, count: usize) {
        self.faults.loads.0.store(count, SeqCst);
    }

    /// Fails the next `count` writes of grains' state, and keeps none of them. The silo does not
    /// retry them.
    pub fn fail_writes(&self, count: usize) {
        self.faults.writes.0.store(count, SeqCst);
    }

    /// Keeps the next `count` writes of grains' state, but reports each as failed with an unknown
    /// outcome, as when a connection breaks after the commit.
    pub fn lose_acknowledgements(&self, count: usize) {
        self.faults.acknowledgements.0.store(count, SeqCst);
    }

    /// Fails the next `count` commits, and keeps nothing of them. The silo does not retry them.
    pub fn fail_commits(&self, count: usize) {
        self.faults.commits.0.store(count, SeqCst);
    }

    /// Lets the next `count` commits take effect, but reports each as failed with an unknown
    /// outcome.
    pub fn lose_commit_acknowledgements(&self, count: usize) {
        self.faults.commit_acknowledgements.0.store(count, SeqCst);
    }

    /// Reports the next `count` commits as failed with an unknown outcome, and holds them until
    /// [`deliver_commits`](Self::deliver_commits), as when a statement outlives its time-out.
    pub fn delay_commits(&self, count: usize) {
        self.faults.commit_delays.0.store(count, SeqCst);
    }

    /// Lets the commits that were delayed reach the store, in order, even while it is down. Returns
    /// their verdicts: one that a silo has since shut out is `Stale` or `Fenced`.
    pub async fn deliver_commits(&self) -> Vec<Result<Verdict<()>>> {
        let delayed = std::mem::take(&mut *self.faults.delayed.0.lock());
        self.memory.commit(&delayed).await
    }

    /// While it is down everything fails: state, commits, reminders and leases. The silo treats it
    /// as any outage, and retries loads and writes within their deadlines.
    pub fn set_down(&self, is_down: bool) {
        self.faults.is_down.store(is_down, SeqCst);
    }

    /// The same contents, with no faults.
    pub(super) fn sound(&self) -> &MemoryStore {
        &self.memory
    }

    fn reach(&self) -> Result<&MemoryStore> {
        match self.faults.is_down.load(SeqCst) {
            true => Err(Error::not_run(ErrorKind::Storage, FAILURE)),
            false => Ok(&self.memory),
        }
    }

    fn reach_unless(&self, fault: &Countdown) -> Result<&MemoryStore> {
        let memory = self.reach()?;
        fault.check(Outcome::NotRun).map(|()| memory)
    }

    async fn commit_one(&self, commit: &Commit) -> Result<Verdict<()>> {
        let faults = &self.faults;
        let memory = self.reach_unless(&faults.commits)?;
        (faults.commit_delays.check(Outcome::Unknown))
            .inspect_err(|_| faults.delayed.0.lock().push(commit.clone()))?;
        let verdict = memory.commit(std::slice::from_ref(commit)).await.remove(0);
        (faults.commit_acknowledgements.check(Outcome::Unknown)).and(verdict)
    }
}

#[async_trait]
impl Store for TestStore {
    fn upkeep(&self) -> Option<&dyn orleans_core::store::Upkeep> {
        self.memory.upkeep()
    }
    async fn shard_count(&self, proposed: u32) -> Result<u32> {
        self.reach()?.shard_count(proposed).await
    }

    async fn join(&self, member: &Member) -> Result<()> {
        self.reach()?.join(member).await
    }

    async fn renew(&self, id: IncarnationId) -> Result<Renewal> {
        self.reach()?.renew(id).await
    }

    async fn drain(&self, id: IncarnationId) -> Result<()> {
        self.reach()?.drain(id).await
    }

    async fn leave(&self, id: IncarnationId) -> Result<()> {
        self.reach()?.leave(id).await
    }

    async fn evict(&self, id: IncarnationId, renewals: u64) -> Result<bool> {
        self.reach()?.evict(id, renewals).await
    }

    async fn poll(&self, since: Cursor) -> Result<ClusterView> {
        self.reach()?.poll(since).await
    }

    async fn claim(&self, owner: IncarnationId, shards: &[ShardEpoch]) -> Result<Vec<ShardRecord>> {
        self.reach()?.claim(owner, shards).await
    }

    async fn release(&self, owner: IncarnationId, shards: &[ShardEpoch]) -> Result<()> {
        self.reach()?.release(owner, shards).await
    }

    async fn load_states(&self, keys: &[RecordKey]) -> Vec<Result<StateRecord>> {
        let mut results = Vec::new();
        for row in keys.chunks(1) {
            match self.reach_unless(&self.faults.loads) {
                Ok(memory) => results.extend(memory.load_states(row).await),
                Err(error) => results.push(Err(error)),
            }
        }
        results
    }

    async fn reload_states(&self, reloads: &[StateReload]) -> Vec<Result<Verdict<StateRecord>>> {
        let mut results = Vec::new();
        for row in reloads.chunks(1) {
            match self.reach_unless(&self.faults.loads) {
                Ok(memory) => results.extend(memory.reload_states(row).await),
                Err(error) => results.push(Err(error)),
            }
        }
        results
    }

    async fn write_states(&self, writes: &[StateWrite]) -> Vec<Result<Verdict<u64>>> {
        let acknowledge = |verdict| {
            self.faults
                .acknowledgements
                .check(Outcome::Unknown)
                .and(verdict)
        };
        let mut results = Vec::new();
        for row in writes.chunks(1) {
            match self.reach_unless(&self.faults.writes) {
                Ok(memory) => {
                    results.extend(memory.write_states(row).await.into_iter().map(acknowledge))
                }
                Err(error) => results.push(Err(error)),
            }
        }
        results
    }

    async fn write_reminders(&self, writes: &[ReminderWrite]) -> Vec<Result<Verdict<()>>> {
        match self.reach() {
            Ok(memory) => memory.write_reminders(writes).await,
            Err(error) => writes.iter().map(|_| Err(error.clone())).collect(),
        }
    }

    async fn list_reminders(&self, interface: &str, key: &str) -> Result<Vec<ReminderRecord>> {
        self.reach()?.list_reminders(interface, key).await
    }

    async fn due_reminders(&self, query: &DueQuery) -> Result<Vec<ReminderRecord>> {
        self.reach()?.due_reminders(query).await
    }

    async fn prepare_commits(&self) -> Result<()> {
        self.reach()?.prepare_commits().await
    }

    async fn commit(&self, commits: &[Commit]) -> Vec<Result<Verdict<()>>> {
        let mut results = Vec::new();
        for commit in commits {
            results.push(self.commit_one(commit).await);
        }
        results
    }

    async fn read_items(&self, queries: &[ItemQuery]) -> Vec<Result<Vec<Item>>> {
        let mut results = Vec::new();
        for row in queries.chunks(1) {
            match self.reach_unless(&self.faults.loads) {
                Ok(memory) => results.extend(memory.read_items(row).await),
                Err(error) => results.push(Err(error)),
            }
        }
        results
    }

    async fn sweep_items(&self, now: SystemTime, limit: usize) -> Result<usize> {
        self.reach()?.sweep_items(now, limit).await
    }

    async fn due_posts(
        &self,
        interfaces: &[Arc<str>],
        after: Option<&Inbox>,
        limit: usize,
    ) -> Result<Vec<Inbox>> {
        self.reach()?.due_posts(interfaces, after, limit).await
    }

    async fn dead_inboxes(
        &self,
        interfaces: &[Arc<str>],
        after: Option<&Inbox>,
        limit: usize,
    ) -> Result<Vec<Inbox>> {
        self.reach()?.dead_inboxes(interfaces, after, limit).await
    }

    async fn read_posts(&self, queries: &[PostQuery]) -> Vec<Result<Vec<PostRecord>>> {
        match self.reach() {
            Ok(memory) => memory.read_posts(queries).await,
            Err(error) => vec![Err(error); queries.len()],
        }
    }

    async fn release_posts(&self, now: SystemTime, limit: usize) -> Result<Released> {
        self.reach()?.release_posts(now, limit).await
    }

    async fn update_posts(&self, updates: &[PostUpdate]) -> Vec<Result<bool>> {
        match self.reach() {
            Ok(memory) => memory.update_posts(updates).await,
            Err(error) => vec![Err(error); updates.len()],
        }
    }

    async fn count_posts(&self) -> Result<Vec<PostCounts>> {
        self.reach()?.count_posts().await
    }
}
