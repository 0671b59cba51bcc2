//! One connection, used by one caller at a time.
//!
//! Whatever may wait runs on tokio's blocking pool. Waits are measured on the real clock, inside
//! blocking tasks, which hold tokio's paused time still.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use orleans_core::store::lasting_failure;
use orleans_core::{Error, ErrorKind, Outcome, Result};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};
use tokio::runtime::Handle;
use tokio::sync::Mutex;

use crate::locks::LockDirectory;

/// How long a call waits for another connection's write to end.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);
/// How long a writer waits at the turnstile, whose holder may be frozen, before going round it.
const TURNSTILE_PATIENCE: Duration = Duration::from_millis(250);
/// The way to the blocking pool and back takes tens of microseconds. It is worth saving only while
/// commits take less than this.
const QUICK_COMMIT: Duration = Duration::from_micros(300);
/// After so many commits a connection checkpoints the log, however short it is. Small commits then
/// reuse the start of the file, and one that makes the file longer takes several times as long.
const COMMITS_PER_CHECKPOINT: u32 = 1000;

/// The most memory that a connection keeps pages in. It is SQLite's default.
const CACHE_KIB: i64 = 2000;
/// The same for the writer, which must read each page that it changes while it holds up all others.
const WRITER_CACHE_KIB: i64 = 16 << 10;

/// A connection and the queue for it. Calls run in the order in which they came.
pub(crate) struct Lane {
    path: Arc<Path>,
    locks: Arc<LockDirectory>,
    cache_kib: i64,
    /// Empty before the first use and after a failure, which a fresh connection may not have.
    link: Arc<Mutex<Option<Link>>>,
}

struct Link {
    db: Connection,
    turnstile: Option<File>,
    /// A moving average. It starts high, so a disk has to prove itself quick.
    commit_time: Duration,
    /// Since the last checkpoint that it asked for.
    commits: u32,
}

impl Lane {
    pub(crate) fn new(path: &Arc<Path>, locks: &Arc<LockDirectory>) -> Self {
        Self {
            path: path.clone(),
            locks: locks.clone(),
            cache_kib: CACHE_KIB,
            link: Arc::default(),
        }
    }

    /// The lane for grains' writes.
    pub(crate) fn writer(path: &Arc<Path>, locks: &Arc<LockDirectory>) -> Self {
        Self {
            cache_kib: WRITER_CACHE_KIB,
            ..Self::new(path, locks)
        }
    }

    /// Runs `work` on one snapshot.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let read = move |link: &mut Link, path: &Path| {
            let snapshot = link
                .db
                .transaction()
                .map_err(|cause| failure(path, cause))?;
            work(&snapshot).map_err(|cause| failure(path, cause))
        };
        self.run(read)
            .await
            .map_err(|error| error.with_outcome(Outcome::NotRun))
    }

    /// Runs `work` and commits what it did.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let deadline = Instant::now() + PATIENCE;
        self.run(move |link, path| {
            let transaction = link.begin(deadline).map_err(|cause| failure(path, cause))?;
            let output = work(&transaction).map_err(|cause| failure(path, cause))?;
            let start = Instant::now();
            let committed = transaction.commit();
            link.note_commit(start);
            committed.map_err(|cause| commit_failure(path, cause))?;
            link.checkpoint_if_due();
            Ok(output)
        })
        .await
    }

    /// Runs one short `statement`, which commits by itself, on the calling thread.
    ///
    /// Gives `None`, with nothing changed, if that could hold up the runtime: it has no other
    /// worker, commits have been slow, a checkpoint is due, or another writer is at work or waiting.
    pub(crate) fn try_write_in_place<T>(
        &self,
        statement: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Option<Result<T>> {
        let mut slot = self.link.try_lock().ok()?;
        let link = slot.as_mut()?;
        let may_run = link.commit_time < QUICK_COMMIT
            && link.commits < COMMITS_PER_CHECKPOINT
            && Handle::current().metrics().num_workers() > 1
            && link.pass_turnstile();
        if !may_run {
            return None;
        }
        let start = Instant::now();
        // The next `begin` restores it.
        link.db.busy_timeout(Duration::ZERO).ok()?;
        match statement(&link.db) {
            Ok(output) => {
                link.note_commit(start);
                Some(Ok(output))
            }
            Err(cause) if is_busy(&cause) => None,
            Err(cause) => {
                *slot = None;
                Some(Err(commit_failure(&self.path, cause)))
            }
        }
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Link, &Path) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        // The task owns the guard, so a caller that gives up keeps its place in the order.
        let mut slot = self.link.clone().lock_owned().await;
        let (path, locks, cache_kib) = (self.path.clone(), self.locks.clone(), self.cache_kib);
        let set_cache = move |db: Connection| {
            db.pragma_update(None, "cache_size", -cache_kib)?;
            Ok(db)
        };
        blocking(move || {
            let mut link = match slot.take() {
                Some(link) => link,
                None => Link {
                    db: connect(&path, OpenFlags::empty())
                        .and_then(set_cache)
                        .map_err(|cause| failure(&path, cause))?,
                    turnstile: locks.turnstile(),
                    commit_time: 4 * QUICK_COMMIT,
                    commits: 0,
                },
            };
            let output = work(&mut link, &path)?;
            *slot = Some(link);
            Ok(output)
        })
        .await
    }
}

impl Link {
    fn note_commit(&mut self, start: Instant) {
        self.commit_time = (15 * self.commit_time + start.elapsed()) / 16;
        self.commits += 1;
    }

    fn checkpoint_if_due(&mut self) {
        if self.commits >= COMMITS_PER_CHECKPOINT {
            self.commits = 0;
            // The commit stands, whatever comes of this.
            let _ = self.db.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
        }
    }

    /// Gives `false` if another writer waits there.
    fn pass_turnstile(&self) -> bool {
        let pass = |turnstile: &File| turnstile.try_lock().is_ok() && turnstile.unlock().is_ok();
        self.turnstile.as_ref().is_none_or(pass)
    }

    /// Takes SQLite's write lock, which has no queue: a busy writer would take it again before a
    /// sleeping one looks, and starve another silo's lease. So whoever waits holds a turnstile,
    /// which the busy writer must pass first.
    fn begin(&self, deadline: Instant) -> rusqlite::Result<Transaction<'_>> {
        self.db.busy_timeout(Duration::ZERO)?;
        if let Some(turnstile) = &self.turnstile {
            let deadline = deadline.min(Instant::now() + TURNSTILE_PATIENCE);
            let held = |error: &_| matches!(error, TryLockError::WouldBlock);
            // It serves fairness only, so go on without it if need be.
            let _ = retry(deadline, held, || turnstile.try_lock());
        }
        let begin = || Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate);
        let transaction = while_busy(deadline, begin);
        if let Some(turnstile) = &self.turnstile {
            let _ = turnstile.unlock();
        }
        self.db.busy_timeout(PATIENCE)?;
        transaction
    }
}

pub(crate) fn connect(path: &Path, flags: OpenFlags) -> rusqlite::Result<Connection> {
    let flags = flags | OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let db = Connection::open_with_flags(path, flags)?;
    // SQLite falls back to reading. Going on would make a log that is read-only too, and would stay
    // so after the file was mended.
    if db.is_readonly(rusqlite::MAIN_DB)? {
        let code = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_READONLY);
        return Err(rusqlite::Error::SqliteFailure(
            code,
            Some("the file is read-only".into()),
        ));
    }
    db.busy_timeout(PATIENCE)?;
    db.set_prepared_statement_cache_capacity(48);
    // Otherwise SQLite plans a statement anew each time that its parameters are bound.
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    // `fullfsync` matters on macOS, whose plain `fsync` stops at the drive's cache. A checkpoint
    // copies each page once however often the log has it, so fewer of them copy less.
    db.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 67108864;
         PRAGMA wal_autocheckpoint = 8192",
    )?;
    Ok(db)
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .unwrap_or_else(|cause| {
            let message = format_args!("the SQLite store's task ended early: {cause}");
            Err(Error::new(ErrorKind::Storage, Outcome::Unknown, message))
        })
}

pub(crate) fn while_busy<T>(
    deadline: Instant,
    attempt: impl FnMut() -> rusqlite::Result<T>,
) -> rusqlite::Result<T> {
    retry(deadline, is_busy, attempt)
}

fn is_busy(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
}

/// Tries at least once. The pause is short, as a commit is, and grows only in a long wait.
fn retry<T, E>(
    deadline: Instant,
    passes: impl Fn(&E) -> bool,
    mut attempt: impl FnMut() -> Result<T, E>,
) -> Result<T, E> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(error) if passes(&error) && Instant::now() < deadline => {
                thread::sleep(Duration::from_micros(100) + start.elapsed() / 256);
            }
            result => return result,
        }
    }
}

/// An error from before any commit.
pub(crate) fn failure(path: &Path, cause: rusqlite::Error) -> Error {
    let hint = if is_busy(&cause) {
        " (is a process that writes to it frozen?)"
    } else {
        ""
    };
    let message = format_args!("SQLite failed on {}: {cause}{hint}", path.display());
    if may_pass(&cause) {
        Error::not_run(ErrorKind::Storage, message)
    } else {
        lasting_failure(message)
    }
}

/// Not so for a full disk, a read-only or damaged file, or a bad row: someone has to mend those.
fn may_pass(error: &rusqlite::Error) -> bool {
    use ErrorCode::*;
    matches!(
        error.sqlite_error_code(),
        Some(
            DatabaseBusy
                | DatabaseLocked
                | FileLockingProtocolFailed
                | CannotOpen
                | SystemIoFailure
                | OutOfMemory
        )
    )
}

fn commit_failure(path: &Path, cause: rusqlite::Error) -> Error {
    // With no room, the frame that marks the commit was never written whole. After any other
    // failure it may be in the log, and count at the next recovery.
    let outcome = match cause.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => Outcome::NotRun,
        _ => Outcome::Unknown,
    };
    failure(path, cause).with_outcome(outcome)
}

#[cfg(test)]
mod tests {
    use orleans_core::store::{
        Fence, IncarnationId, Member, RecordKey, ShardEpoch, StateRecord, StateValue, StateWrite,
        Store, Verdict,
    };
    use tempfile::TempDir;

    use super::*;
    use crate::SqliteStore;

    fn key() -> RecordKey {
        RecordKey::new("A", "a", "")
    }

    fn put(fence: Fence, expected: u64) -> StateWrite {
        StateWrite::put(key(), fence, expected, StateValue::new(7, "x"))
    }

    /// A store whose one record is at version 1.
    async fn setup() -> (TempDir, SqliteStore, Fence) {
        let directory = TempDir::new().unwrap();
        let url = format!("sqlite://{}/a.db", directory.path().display());
        let store = SqliteStore::open(&url, "test").await.unwrap();
        let me = Member::new(IncarnationId::random(), PATIENCE);
        store.join(&me).await.unwrap();
        let rows = store.claim(me.id, &[ShardEpoch::new("A", 0, 0)]).await;
        let fence = rows.unwrap()[0].fence().unwrap();
        let first = StateWrite::erase(key(), fence, 0);
        assert!(store.write_states(&[first]).await[0].is_ok());
        (directory, store, fence)
    }

    /// Whether `write` is applied in place if commits have been taking `commit_time`.
    fn is_applied(store: &SqliteStore, commit_time: Duration, write: &StateWrite) -> bool {
        let mut link = store.writer.link.try_lock().unwrap();
        link.as_mut().unwrap().commit_time = commit_time;
        drop(link);
        let verdict = store.try_write_in_place(write).map(Result::unwrap);
        verdict
            .inspect(|&it| assert_eq!(it, Verdict::Applied(write.expected + 1)))
            .is_some()
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
    async fn a_write_in_place_needs_the_version_and_the_fence() {
        let (_directory, store, fence) = setup().await;
        let applies = |write| is_applied(&store, Duration::ZERO, &write);
        let stored = async || store.load_states(&[key()]).await.remove(0).unwrap();
        assert!(applies(put(fence, 1)));
        assert_eq!(stored().await, StateRecord::new(2, put(fence, 1).value));
        assert!(applies(StateWrite::erase(key(), fence, 2)));

        let Fence { owner, epoch, .. } = fence;
        assert!(!applies(put(fence, 2)));
        assert!(!applies(put(Fence::new(1, owner, epoch), 3)));
        assert!(!applies(put(Fence::new(0, owner, epoch + 1), 3)));
        assert!(!applies(put(
            Fence::new(0, IncarnationId::random(), epoch),
            3
        )));
        store.leave(owner).await.unwrap();
        assert!(!applies(put(fence, 3)));
        assert_eq!(stored().await, StateRecord::new(3, None));
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
    async fn a_write_that_could_wait_is_not_made_in_place() {
        let (_directory, store, fence) = setup().await;
        let write = put(fence, 1);
        assert!(!is_applied(&store, QUICK_COMMIT, &write));

        let other = connect(&store.path, OpenFlags::empty()).unwrap();
        other.execute_batch("BEGIN IMMEDIATE").unwrap();
        assert!(!is_applied(&store, Duration::ZERO, &write));
        drop(other);

        let turnstile = store.locks.turnstile().unwrap();
        turnstile.lock().unwrap();
        assert!(!is_applied(&store, Duration::ZERO, &write));
        drop(turnstile);
        assert!(is_applied(&store, Duration::ZERO, &write));
    }

    #[tokio::test(flavor = "multi_thread", worker_threads = 2)]
    async fn small_commits_reuse_a_short_log() {
        let (directory, store, fence) = setup().await;
        let mut lengths = Vec::new();
        for version in 1..=u64::from(2 * COMMITS_PER_CHECKPOINT) {
            let written = store.write_states(&[put(fence, version)]).await.remove(0);
            assert_eq!(written.unwrap(), Verdict::Applied(version + 1));
            let log = directory.path().join("a.db-wal");
            lengths.push(log.metadata().unwrap().len());
        }
        assert_eq!(lengths.last(), lengths.get(lengths.len() / 2));
    }

    #[tokio::test]
    async fn a_statement_is_planned_once() {
        let (_directory, store, _) = setup().await;
        let db = connect(&store.path, OpenFlags::empty()).unwrap();
        let sql = "SELECT 1 FROM orleans_shards JOIN orleans_silos USING (cluster)
                   WHERE cluster = ?1 AND interface = 'A' AND shard = ?2";
        let mut select = db.prepare(sql).unwrap();
        for shard in 0..3 {
            assert_eq!(select.exists((store.cluster, shard)), Ok(shard == 0));
        }
        assert_eq!(select.get_status(rusqlite::StatementStatus::RePrepare), 0);
    }

    #[tokio::test]
    async fn the_only_worker_is_never_used() {
        let (_directory, store, fence) = setup().await;
        assert!(!is_applied(&store, Duration::ZERO, &put(fence, 1)));
    }
}
