//! The SQLite store of Orleans for Rust: the embedded default, which several silos on one machine
//! can also share.
//!
//! A silo opens it by itself, given a `sqlite://` URL. Depend on this crate only to wrap the store
//! in one of your own, and then on the same version as `orleans`.

mod commits;
mod connection;
mod locks;
mod membership;
mod posts;
mod records;
mod schema;
mod upkeep;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use async_trait::async_trait;
use orleans_core::queue::Contentions;
use orleans_core::store::{
    ClusterView, Commit, Cursor, DueQuery, Inbox, IncarnationId, Item, ItemQuery, LateCommits,
    Member, PartialLoad, PostCounts, PostQuery, PostRecord, PostUpdate, RecordKey, Released,
    ReminderRecord, ReminderWrite, Renewal, ShardEpoch, ShardRecord, StateRecord, StateReload,
    StateWrite, Store, Upkeep, Verdict, from_unix_millis, inbox_starts, limits, unix_millis,
};
use orleans_core::{Error, ErrorKind, Outcome, Result};

use crate::commits::Committer;
use crate::connection::{Lane, blocking, failure};
use crate::locks::LockDirectory;
use crate::membership::{KnownMembers, TIMELINE, Tables};

/// The largest state that may be written without going to the blocking pool.
const IN_PLACE_BYTES: usize = 16 << 10;

/// A [`Store`] in one SQLite file, with a write-ahead log that is synced at every commit.
///
/// Its work is done on tokio's blocking pool, so it neither stalls a worker nor lets paused time
/// jump. The exception is a lone small write of state while commits average under 0.3 ms, which is
/// made in place if the runtime has several workers and no lock has to be waited for.
///
/// An incarnation that joined through this handle is dead once the handle is dropped.
pub struct SqliteStore {
    path: Arc<Path>,
    cluster: i64,
    locks: Arc<LockDirectory>,
    members: Arc<KnownMembers>,
    reader: Lane,
    writer: Lane,
    lease: Lane,
    /// For reads that may pass over every post, and would hold up the others.
    scanner: Lane,
}

impl SqliteStore {
    /// Opens the cluster named `cluster` in the file `sqlite://PATH`, creating either if need be.
    ///
    /// `PATH` is taken as written: `sqlite://bank.db` is relative, `sqlite:///var/bank.db` absolute.
    ///
    /// # Errors
    ///
    /// [`Config`](ErrorKind::Config) for a bad URL or name, or a file from a newer release;
    /// [`Storage`](ErrorKind::Storage) if the file can't be written or is not a database.
    pub async fn open(url: &str, cluster: &str) -> Result<Self> {
        limits::check_cluster_name(cluster)?;
        let (path, name) = (path_in(url)?.to_owned(), cluster.to_owned());
        blocking(move || {
            let unusable = |cause| {
                let message = format_args!("can't open {}: {cause}", path.display());
                Error::not_run(ErrorKind::Storage, message)
            };
            // Absolute, or SQLite would take a name that starts with `file:` for a URI.
            let cluster = schema::prepare(&std::path::absolute(&path).map_err(unusable)?, &name)?;
            let path: Arc<Path> = path.canonicalize().map_err(unusable)?.into();
            let locks = Arc::new(LockDirectory::beside(&path, cluster));
            let [reader, lease, scanner] = [(); 3].map(|()| Lane::new(&path, &locks));
            let writer = Lane::writer(&path, &locks);
            Ok(Self {
                path,
                cluster,
                locks,
                members: Arc::new(KnownMembers::new(BTreeMap::new(), &Contentions::default())),
                reader,
                writer,
                lease,
                scanner,
            })
        })
        .await
    }

    async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(Tables<'_>) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let cluster = self.cluster;
        self.reader
            .read(move |db| work(Tables { db, cluster }))
            .await
    }

    async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(Tables<'_>) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let cluster = self.cluster;
        self.writer
            .write(move |db| work(Tables { db, cluster }))
            .await
    }

    /// Reads a batch on one snapshot.
    async fn read_rows<R: Clone + Send + 'static, T: Send + 'static>(
        &self,
        lane: &Lane,
        rows: &[R],
        check: fn(&R) -> Result<()>,
        mut read: impl FnMut(Tables<'_>, &R) -> rusqlite::Result<T> + Send + 'static,
    ) -> Vec<Result<T>> {
        let (batch, path) = (rows.to_vec(), self.path.clone());
        let cluster = self.cluster;
        let loaded = lane.read(move |db| {
            let load = |row| {
                check(row)?;
                read(Tables { db, cluster }, row).map_err(|cause| failure(&path, cause))
            };
            Ok(batch.iter().map(load).collect())
        });
        loaded
            .await
            .unwrap_or_else(|error| fail_rows(rows, check, &error))
    }

    /// Applies the rows that pass `check`, in one commit.
    async fn write_rows<R: Clone + Send + 'static, T: Send + 'static>(
        &self,
        rows: &[R],
        check: fn(&R) -> Result<()>,
        apply: fn(Tables<'_>, &R) -> rusqlite::Result<T>,
    ) -> Vec<Result<T>> {
        if rows.is_empty() {
            return Vec::new();
        }
        let (batch, path) = (rows.to_vec(), self.path.clone());
        let committed = self.write(move |tables| {
            let result_of = |row| match check(row).map(|()| apply(tables, row)) {
                Err(refusal) => Ok(Err(refusal)),
                Ok(Ok(output)) => Ok(Ok(output)),
                // This may have rolled the whole transaction back.
                Ok(Err(cause @ rusqlite::Error::SqliteFailure(..))) => Err(cause),
                Ok(Err(unreadable)) => Ok(Err(
                    failure(&path, unreadable).with_outcome(Outcome::Unknown)
                )),
            };
            batch.iter().map(result_of).collect()
        });
        committed
            .await
            .unwrap_or_else(|error| fail_rows(rows, check, &error))
    }

    /// Gives `None` if the write was not applied and has to go the usual way.
    fn try_write_in_place(&self, write: &StateWrite) -> Option<Result<Verdict<u64>>> {
        if write.expected == 0 || write.size() > IN_PLACE_BYTES || write.check().is_err() {
            return None;
        }
        let cluster = self.cluster;
        let update = |db: &rusqlite::Connection| Tables { db, cluster }.update_state(write);
        match self.writer.try_write_in_place(update)? {
            Ok(is_applied) => is_applied.then(|| Ok(Verdict::Applied(write.expected + 1))),
            Err(error) => Some(Err(error)),
        }
    }

    async fn end(&self, id: IncarnationId, renewals: Option<u64>) -> Result<bool> {
        let dead = self.write(move |tables| tables.end(id, renewals)).await?;
        if dead {
            self.forget(id).await;
        }
        Ok(dead)
    }

    async fn forget(&self, id: IncarnationId) {
        let locks = self.locks.clone();
        // A file that stays behind does no harm.
        let _ = tokio::task::spawn_blocking(move || locks.forget(id)).await;
    }
}

fn fail_rows<R, T>(rows: &[R], check: fn(&R) -> Result<()>, error: &Error) -> Vec<Result<T>> {
    rows.iter()
        .map(|row| check(row).and(Err(error.clone())))
        .collect()
}

fn path_in(url: &str) -> Result<&Path> {
    let problem = match url
        .strip_prefix("sqlite:")
        .map(|rest| rest.strip_prefix("//").unwrap_or(rest))
    {
        None | Some("") => "a SQLite URL has the form sqlite://PATH",
        Some(":memory:") => "for a store in memory, use the URL `memory:`",
        Some(path) if path.contains('?') => "a SQLite URL takes no parameters after `?`",
        Some(path) => return Ok(Path::new(path)),
    };
    Err(Error::not_run(ErrorKind::Config, problem))
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqliteStore")
            .field("path", &self.path)
            .finish_non_exhaustive()
    }
}

#[async_trait]
impl Store for SqliteStore {
    fn upkeep(&self) -> Option<&dyn Upkeep> {
        Some(self)
    }
    async fn shard_count(&self, proposed: u32) -> Result<u32> {
        limits::check_shard_count(proposed)?;
        self.write(move |tables| tables.shard_count(proposed)).await
    }

    async fn join(&self, member: &Member) -> Result<()> {
        member.check()?;
        let (member, locks) = (member.clone(), self.locks.clone());
        self.write(move |tables| {
            locks.hold(member.id);
            tables.join(&member)
        })
        .await
    }

    async fn renew(&self, id: IncarnationId) -> Result<Renewal> {
        let cluster = self.cluster;
        if self
            .lease
            .write(move |db| Tables { db, cluster }.renew(id))
            .await?
        {
            return Ok(Renewal::Renewed { timeline: TIMELINE });
        }
        self.forget(id).await;
        Ok(Renewal::Evicted)
    }

    async fn drain(&self, id: IncarnationId) -> Result<()> {
        self.write(move |tables| tables.drain(id)).await
    }

    async fn leave(&self, id: IncarnationId) -> Result<()> {
        self.end(id, None).await.map(drop)
    }

    async fn evict(&self, id: IncarnationId, renewals: u64) -> Result<bool> {
        self.end(id, Some(renewals)).await
    }

    async fn poll(&self, since: Cursor) -> Result<ClusterView> {
        let (locks, members) = (self.locks.clone(), self.members.clone());
        let looked = self.read(move |tables| {
            let view = tables.view(since, &members)?;
            let ids = view.members.iter().map(|member| member.id);
            Ok((
                ids.filter(|&id| locks.proves_dead(id)).collect::<Vec<_>>(),
                view,
            ))
        });
        let (dead, view) = looked.await?;
        if dead.is_empty() {
            return Ok(view);
        }
        for id in dead {
            if let Err(error) = self.end(id, None).await {
                tracing::warn!(%id, %error, "can't record that a silo is dead");
                break;
            }
        }
        let members = self.members.clone();
        self.read(move |tables| tables.view(since, &members)).await
    }

    async fn claim(&self, owner: IncarnationId, shards: &[ShardEpoch]) -> Result<Vec<ShardRecord>> {
        shards.iter().try_for_each(ShardEpoch::check)?;
        let shards = shards.to_vec();
        self.write(move |tables| tables.claim(owner, &shards)).await
    }

    async fn release(&self, owner: IncarnationId, shards: &[ShardEpoch]) -> Result<()> {
        shards.iter().try_for_each(ShardEpoch::check)?;
        let shards = shards.to_vec();
        self.write(move |tables| tables.release(owner, &shards))
            .await
    }

    async fn load_states(&self, keys: &[RecordKey]) -> Vec<Result<StateRecord>> {
        self.read_rows(&self.reader, keys, RecordKey::check, |tables, key| {
            tables.load_state(key)
        })
        .await
    }

    async fn load_states_within(
        &self,
        keys: &[RecordKey],
        mut bytes: usize,
    ) -> Vec<Result<PartialLoad>> {
        self.read_rows(&self.reader, keys, RecordKey::check, move |tables, key| {
            tables.load_state_within(key, &mut bytes)
        })
        .await
    }

    async fn reload_states(&self, reloads: &[StateReload]) -> Vec<Result<Verdict<StateRecord>>> {
        self.write_rows(
            reloads,
            |row| row.key.check(),
            |tables, row| tables.reload_state(row),
        )
        .await
    }

    async fn write_states(&self, writes: &[StateWrite]) -> Vec<Result<Verdict<u64>>> {
        if let [write] = writes
            && let Some(result) = self.try_write_in_place(write)
        {
            return vec![result];
        }
        self.write_rows(writes, StateWrite::check, |tables, row| {
            tables.write_state(row)
        })
        .await
    }

    async fn write_reminders(&self, writes: &[ReminderWrite]) -> Vec<Result<Verdict<()>>> {
        self.write_rows(writes, ReminderWrite::check, |tables, row| {
            tables.write_reminder(row)
        })
        .await
    }

    async fn list_reminders(&self, interface: &str, key: &str) -> Result<Vec<ReminderRecord>> {
        let grain = RecordKey::new(interface, key, "");
        grain.check()?;
        self.read(move |tables| tables.list_reminders(&grain)).await
    }

    async fn due_reminders(&self, query: &DueQuery) -> Result<Vec<ReminderRecord>> {
        query.check()?;
        let query = query.clone();
        self.read(move |tables| tables.due_reminders(&query)).await
    }

    async fn prepare_commits(&self) -> Result<()> {
        let found = self.write(|tables| schema::add_commits(tables.db)).await?;
        schema::check_commits(&self.path, found)
    }

    async fn commit(&self, commits: &[Commit]) -> Vec<Result<Verdict<()>>> {
        if commits.is_empty() {
            return Vec::new();
        }
        self.commit_with_late(commits.into(), Box::new(Arc::default))
            .await
    }

    async fn commit_with_late(
        &self,
        commits: Arc<[Commit]>,
        late: LateCommits,
    ) -> Vec<Result<Verdict<()>>> {
        let taken = Arc::new(OnceLock::new());
        let (first, rest) = (commits.clone(), taken.clone());
        // Unlike a write, a commit can fail halfway, so any failure of SQLite undoes the batch.
        let committed = self.write(move |tables| {
            let mut committer = Committer::new(tables)?;
            let mut result_of = |commit: &Commit| match commit.check() {
                Ok(()) => committer.commit(commit).map(Ok),
                Err(refusal) => Ok(Err(refusal)),
            };
            let mut results = first
                .iter()
                .map(&mut result_of)
                .collect::<rusqlite::Result<Vec<_>>>()?;
            for commit in rest.get_or_init(late).iter() {
                results.push(result_of(commit)?);
            }
            Ok(results)
        });
        committed.await.unwrap_or_else(|error| {
            let batches = [&commits].into_iter().chain(taken.get());
            (batches.flat_map(|it| fail_rows(it, Commit::check, &error))).collect()
        })
    }

    async fn read_items(&self, queries: &[ItemQuery]) -> Vec<Result<Vec<Item>>> {
        self.read_rows(&self.reader, queries, ItemQuery::check, |tables, query| {
            tables.read_items(query)
        })
        .await
    }

    async fn sweep_items(&self, now: SystemTime, limit: usize) -> Result<usize> {
        let now = unix_millis(now);
        self.write(move |tables| tables.sweep_items(now, limit))
            .await
    }

    async fn due_posts(
        &self,
        interfaces: &[Arc<str>],
        after: Option<&Inbox>,
        limit: usize,
    ) -> Result<Vec<Inbox>> {
        let starts = inbox_starts(interfaces, after, limit)?;
        self.read(move |tables| tables.inboxes(false, &starts, limit))
            .await
    }

    async fn dead_inboxes(
        &self,
        interfaces: &[Arc<str>],
        after: Option<&Inbox>,
        limit: usize,
    ) -> Result<Vec<Inbox>> {
        let starts = inbox_starts(interfaces, after, limit)?;
        self.read(move |tables| tables.inboxes(true, &starts, limit))
            .await
    }

    async fn read_posts(&self, queries: &[PostQuery]) -> Vec<Result<Vec<PostRecord>>> {
        let lane = match queries.iter().all(|it| it.skipped_senders.is_empty()) {
            true => &self.reader,
            false => &self.scanner,
        };
        self.read_rows(lane, queries, PostQuery::check, |tables, query| {
            tables.read_posts(query)
        })
        .await
    }

    async fn release_posts(&self, now: SystemTime, limit: usize) -> Result<Released> {
        let now = unix_millis(now);
        // Every silo asks often, and the writer's lock is taken only if there is work.
        let next_due = self.read(|tables| tables.next_due()).await?;
        if next_due.is_none_or(|due| due > now) {
            return Ok(Released::new(Vec::new(), next_due.map(from_unix_millis)));
        }
        self.write(move |tables| tables.release_posts(now, limit))
            .await
    }

    async fn update_posts(&self, updates: &[PostUpdate]) -> Vec<Result<bool>> {
        self.write_rows(updates, PostUpdate::check, |tables, row| {
            tables.update_post(row)
        })
        .await
    }

    async fn count_posts(&self) -> Result<Vec<PostCounts>> {
        let cluster = self.cluster;
        self.scanner
            .read(move |db| Tables { db, cluster }.count_posts())
            .await
    }
}
