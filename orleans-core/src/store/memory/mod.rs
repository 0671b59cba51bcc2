//! The store that lives in memory, which is also the shortest statement of the contract.

mod commits;
mod posts;
mod upkeep;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;

use self::commits::Items;
use self::posts::Posts;
use super::{
    ClusterView, Commit, Cursor, DueQuery, Fence, Inbox, IncarnationId, Item, ItemQuery, Member,
    PostCounts, PostQuery, PostRecord, PostUpdate, RecordKey, Released, ReminderChange,
    ReminderRecord, ReminderWrite, Renewal, ShardEpoch, ShardRecord, StateRecord, StateReload,
    StateWrite, Store, Verdict, inbox_starts, limits, unix_millis,
};
use crate::queue::{Contentions, Mutex};
use crate::{Error, ErrorKind, Result};

/// Memory never fails over.
const TIMELINE: u64 = 0;

/// A store for tests, which forgets everything when its last clone is dropped.
///
/// Clones share their contents, so silos in one process form a cluster by taking one each. It uses
/// no clock, task or thread, and so works under tokio's paused time.
#[derive(Clone)]
pub struct MemoryStore(Arc<Mutex<Tables>>);

#[derive(Default)]
struct Tables {
    shard_count: Option<u32>,
    members: BTreeMap<IncarnationId, Member>,
    ended: HashSet<IncarnationId>,
    shards: BTreeMap<Arc<str>, Shards>,
    revision: u64,
    states: BTreeMap<RecordKey, StateRecord>,
    items: Items,
    posts: Posts,
    reminders: BTreeMap<RecordKey, ReminderRecord>,
    by_due: BTreeSet<DueEntry>,
}

/// The shards of one interface.
#[derive(Default)]
struct Shards {
    /// By number, up to the highest that was ever claimed.
    rows: Vec<ShardRow>,
    /// The highest of any row, which lets a poll pass over the interface.
    revision: u64,
}

#[derive(Clone, Copy, Default)]
struct ShardRow {
    owner: Option<IncarnationId>,
    epoch: u64,
    /// The revision that last changed it.
    revision: u64,
}

/// Interface, due time, key and name.
type DueEntry = (Arc<str>, i64, Vec<u8>, Vec<u8>);

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(
            Tables::default(),
            &Contentions::default(),
        )))
    }

    /// An empty store, for the URL `memory:`. It shares nothing with any other, whatever its name.
    pub async fn open(url: &str, cluster: &str) -> Result<Self> {
        limits::check_cluster_name(cluster)?;
        if url != "memory:" {
            let message = "the URL of the memory store is `memory:`, with nothing after it";
            return Err(Error::not_run(ErrorKind::Config, message));
        }
        Ok(Self::new())
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").finish_non_exhaustive()
    }
}

impl Tables {
    fn end(&mut self, id: IncarnationId) {
        if self.members.remove(&id).is_some() {
            self.ended.insert(id);
        }
    }

    fn shard(&self, interface: &Arc<str>, shard: u32) -> ShardRecord {
        let row = (self.shards.get(interface)).and_then(|all| all.rows.get(shard as usize));
        let ShardRow { owner, epoch, .. } = row.copied().unwrap_or_default();
        ShardRecord::new(interface.clone(), shard, owner, epoch)
    }

    fn hand_over(&mut self, row: ShardRecord, owner: Option<IncarnationId>) {
        self.revision += 1;
        let (epoch, revision, shard) = (row.epoch + 1, self.revision, row.shard as usize);
        let all = self.shards.entry(row.interface).or_default();
        all.revision = revision;
        all.rows
            .resize(all.rows.len().max(shard + 1), ShardRow::default());
        all.rows[shard] = ShardRow {
            owner,
            epoch,
            revision,
        };
    }

    fn holds(&self, interface: &Arc<str>, fence: Fence) -> bool {
        self.members.contains_key(&fence.owner)
            && self.shard(interface, fence.shard).fence() == Some(fence)
    }

    fn reload_state(&mut self, reload: &StateReload) -> Result<Verdict<StateRecord>> {
        reload.key.check()?;
        if !self.holds(&reload.key.interface, reload.fence) {
            return Ok(Verdict::Fenced);
        }
        let record = self.states.entry(reload.key.clone()).or_default();
        record.version += 1;
        Ok(Verdict::Applied(record.clone()))
    }

    fn write_state(&mut self, write: &StateWrite) -> Result<Verdict<u64>> {
        write.check()?;
        if !self.holds(&write.key.interface, write.fence) {
            return Ok(Verdict::Fenced);
        }
        let record = self.states.entry(write.key.clone()).or_default();
        if record.version != write.expected {
            return Ok(Verdict::Stale);
        }
        *record = StateRecord::new(write.expected + 1, write.value.clone());
        Ok(Verdict::Applied(record.version))
    }

    fn write_reminder(&mut self, write: &ReminderWrite) -> Result<Verdict<()>> {
        write.check()?;
        let ReminderWrite { key, fence, change } = write;
        if !self.holds(&key.interface, *fence) {
            return Ok(Verdict::Fenced);
        }
        let new = match *change {
            ReminderChange::Set {
                generation,
                due,
                ref schedule,
            } => Some(ReminderRecord::new(
                key.clone(),
                fence.shard,
                generation,
                due,
                schedule.clone(),
            )),
            ReminderChange::Cancel => None,
            ReminderChange::Advance {
                generation,
                due,
                next,
            } => match self.reminders.get(key) {
                Some(old) if (old.generation, old.due) == (generation, due) => {
                    next.map(|due| ReminderRecord { due, ..old.clone() })
                }
                _ => return Ok(Verdict::Stale),
            },
        };
        if let Some(old) = self.reminders.remove(key) {
            self.by_due.remove(&due_entry(&old));
        }
        if let Some(new) = new {
            self.by_due.insert(due_entry(&new));
            self.reminders.insert(key.clone(), new);
        }
        Ok(Verdict::Applied(()))
    }
}

fn due_entry(reminder: &ReminderRecord) -> DueEntry {
    let RecordKey {
        interface,
        key,
        name,
    } = &reminder.key;
    (
        interface.clone(),
        reminder.due,
        key.as_bytes().into(),
        name.as_bytes().into(),
    )
}

#[async_trait]
impl Store for MemoryStore {
    fn upkeep(&self) -> Option<&dyn super::Upkeep> {
        Some(self)
    }
    async fn shard_count(&self, proposed: u32) -> Result<u32> {
        limits::check_shard_count(proposed)?;
        Ok(*self.0.lock().shard_count.get_or_insert(proposed))
    }

    async fn join(&self, member: &Member) -> Result<()> {
        member.check()?;
        let mut tables = self.0.lock();
        if !tables.ended.contains(&member.id) {
            tables.members.entry(member.id).or_insert_with(|| Member {
                lease: Duration::from_millis(member.lease_millis().cast_unsigned()),
                renewals: 0,
                ..member.clone()
            });
        }
        Ok(())
    }

    async fn renew(&self, id: IncarnationId) -> Result<Renewal> {
        let mut tables = self.0.lock();
        let Some(member) = tables.members.get_mut(&id) else {
            return Ok(Renewal::Evicted);
        };
        member.renewals += 1;
        Ok(Renewal::Renewed { timeline: TIMELINE })
    }

    async fn drain(&self, id: IncarnationId) -> Result<()> {
        if let Some(member) = self.0.lock().members.get_mut(&id) {
            member.draining = true;
        }
        Ok(())
    }

    async fn leave(&self, id: IncarnationId) -> Result<()> {
        self.0.lock().end(id);
        Ok(())
    }

    async fn evict(&self, id: IncarnationId, renewals: u64) -> Result<bool> {
        let mut tables = self.0.lock();
        let silent = tables
            .members
            .get(&id)
            .is_none_or(|member| member.renewals == renewals);
        if silent {
            tables.end(id);
        }
        Ok(silent)
    }

    async fn poll(&self, since: Cursor) -> Result<ClusterView> {
        let tables = self.0.lock();
        let cursor = Cursor::new(TIMELINE, tables.revision);
        let known = ClusterView::known_revision(since, cursor);
        let members = tables.members.values().cloned().collect();
        let mut shards = Vec::new();
        for (interface, all) in tables.shards.iter().filter(|it| it.1.revision > known) {
            for (shard, row) in (0..).zip(&all.rows).filter(|it| it.1.revision > known) {
                shards.push(ShardRecord::new(
                    interface.clone(),
                    shard,
                    row.owner,
                    row.epoch,
                ));
            }
        }
        Ok(ClusterView::new(since, cursor, members, shards))
    }

    async fn claim(&self, owner: IncarnationId, shards: &[ShardEpoch]) -> Result<Vec<ShardRecord>> {
        shards.iter().try_for_each(ShardEpoch::check)?;
        let mut tables = self.0.lock();
        for seen in shards {
            let row = tables.shard(&seen.interface, seen.shard);
            let alive = |id| tables.members.contains_key(&id);
            let taken = row
                .owner
                .is_some_and(|other| other != owner && alive(other));
            if alive(owner) && !taken && row.epoch == seen.epoch {
                tables.hand_over(row, Some(owner));
            }
        }
        let rows = shards
            .iter()
            .map(|seen| tables.shard(&seen.interface, seen.shard));
        Ok(rows.collect())
    }

    async fn release(&self, owner: IncarnationId, shards: &[ShardEpoch]) -> Result<()> {
        shards.iter().try_for_each(ShardEpoch::check)?;
        let mut tables = self.0.lock();
        for seen in shards {
            let row = tables.shard(&seen.interface, seen.shard);
            if row.owner == Some(owner) && row.epoch == seen.epoch {
                tables.hand_over(row, None);
            }
        }
        Ok(())
    }

    async fn load_states(&self, keys: &[RecordKey]) -> Vec<Result<StateRecord>> {
        let tables = self.0.lock();
        let load = |key: &RecordKey| {
            key.check()?;
            Ok(tables.states.get(key).cloned().unwrap_or_default())
        };
        keys.iter().map(load).collect()
    }

    async fn reload_states(&self, reloads: &[StateReload]) -> Vec<Result<Verdict<StateRecord>>> {
        let mut tables = self.0.lock();
        reloads.iter().map(|row| tables.reload_state(row)).collect()
    }

    async fn write_states(&self, writes: &[StateWrite]) -> Vec<Result<Verdict<u64>>> {
        let mut tables = self.0.lock();
        writes.iter().map(|row| tables.write_state(row)).collect()
    }

    async fn write_reminders(&self, writes: &[ReminderWrite]) -> Vec<Result<Verdict<()>>> {
        let mut tables = self.0.lock();
        writes
            .iter()
            .map(|row| tables.write_reminder(row))
            .collect()
    }

    async fn list_reminders(&self, interface: &str, key: &str) -> Result<Vec<ReminderRecord>> {
        let first = RecordKey::new(interface, key, "");
        first.check()?;
        let tables = self.0.lock();
        let reminders = tables.reminders.range(first..);
        let own = reminders.take_while(|(id, _)| *id.interface == *interface && *id.key == *key);
        Ok(own.map(|(_, reminder)| reminder.clone()).collect())
    }

    async fn due_reminders(&self, query: &DueQuery) -> Result<Vec<ReminderRecord>> {
        query.check()?;
        let shards: HashSet<_> = query.shards.iter().collect();
        let (due, key, name) = query.start();
        let start = (query.interface.clone(), due, key.to_vec(), name.to_vec());
        let tables = self.0.lock();
        let page = tables
            .by_due
            .range(start..)
            .take_while(|(interface, due, ..)| *interface == query.interface && *due < query.before)
            .filter_map(|(interface, _, key, name)| {
                let (key, name) = (str::from_utf8(key).ok()?, str::from_utf8(name).ok()?);
                tables
                    .reminders
                    .get(&RecordKey::new(interface.clone(), key, name))
            })
            .filter(|reminder| shards.contains(&reminder.shard));
        Ok(page.take(query.limit).cloned().collect())
    }

    async fn prepare_commits(&self) -> Result<()> {
        Ok(())
    }

    async fn commit(&self, commits: &[Commit]) -> Vec<Result<Verdict<()>>> {
        let mut tables = self.0.lock();
        commits.iter().map(|it| tables.commit(it)).collect()
    }

    async fn read_items(&self, queries: &[ItemQuery]) -> Vec<Result<Vec<Item>>> {
        let tables = self.0.lock();
        queries.iter().map(|it| tables.items.read(it)).collect()
    }

    async fn sweep_items(&self, now: SystemTime, limit: usize) -> Result<usize> {
        Ok(self.0.lock().items.sweep(unix_millis(now), limit))
    }

    async fn due_posts(
        &self,
        interfaces: &[Arc<str>],
        after: Option<&Inbox>,
        limit: usize,
    ) -> Result<Vec<Inbox>> {
        let starts = inbox_starts(interfaces, after, limit)?;
        Ok(self.0.lock().posts.list(false, &starts, limit))
    }

    async fn dead_inboxes(
        &self,
        interfaces: &[Arc<str>],
        after: Option<&Inbox>,
        limit: usize,
    ) -> Result<Vec<Inbox>> {
        let starts = inbox_starts(interfaces, after, limit)?;
        Ok(self.0.lock().posts.list(true, &starts, limit))
    }

    async fn read_posts(&self, queries: &[PostQuery]) -> Vec<Result<Vec<PostRecord>>> {
        let tables = self.0.lock();
        queries.iter().map(|it| tables.posts.read(it)).collect()
    }

    async fn release_posts(&self, now: SystemTime, limit: usize) -> Result<Released> {
        Ok(self.0.lock().posts.release(unix_millis(now), limit))
    }

    async fn update_posts(&self, updates: &[PostUpdate]) -> Vec<Result<bool>> {
        let mut tables = self.0.lock();
        updates.iter().map(|it| tables.posts.update(it)).collect()
    }

    async fn count_posts(&self) -> Result<Vec<PostCounts>> {
        Ok(self.0.lock().posts.count())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;
    use crate::store::conformance;

    #[tokio::test]
    async fn conforms() {
        let clusters = RefCell::new(std::collections::HashMap::<String, MemoryStore>::new());
        let open = async |name: &str| {
            let mut clusters = clusters.borrow_mut();
            clusters.entry(name.into()).or_default().clone()
        };
        conformance::run(&open).await;
        conformance::run_commits(&open).await;
    }

    #[tokio::test]
    async fn opens_only_its_own_url() {
        assert!(MemoryStore::open("memory:", "a").await.is_ok());
        for (url, cluster) in [("memory:a", "a"), ("memory:", "")] {
            let error = MemoryStore::open(url, cluster).await.unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Config);
        }
    }
}
