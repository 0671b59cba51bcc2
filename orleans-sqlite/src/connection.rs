//! One connection, used from tokio's blocking pool by one caller at a time.
//!
//! Waits are measured on the real clock, inside blocking tasks, which hold tokio's paused time still.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use orleans_core::{Error, ErrorKind, Outcome, Result};
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};
use tokio::sync::Mutex;

use crate::locks::LockDirectory;

/// How long a call waits for another connection's write to end.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);
/// How long a writer waits at the turnstile, whose holder may be frozen, before going round it.
const TURNSTILE_PATIENCE: Duration = Duration::from_millis(250);

/// A connection and the queue for it. Calls run in the order in which they came.
pub(crate) struct Lane {
    path: Arc<Path>,
    locks: Arc<LockDirectory>,
    /// Empty before the first use and after a failure, which a fresh connection may not have.
    link: Arc<Mutex<Option<Link>>>,
}

struct Link {
    db: Connection,
    turnstile: Option<File>,
}

impl Lane {
    pub(crate) fn new(path: &Arc<Path>, locks: &Arc<LockDirectory>) -> Self {
        Self {
            path: path.clone(),
            locks: locks.clone(),
            link: Arc::default(),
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
            transaction.commit().map_err(|cause| {
                // With no room, the frame that marks the commit was never written whole. After any
                // other failure it may be in the log, and count at the next recovery.
                let full = cause.sqlite_error_code() == Some(ErrorCode::DiskFull);
                let outcome = if full {
                    Outcome::NotRun
                } else {
                    Outcome::Unknown
                };
                failure(path, cause).with_outcome(outcome)
            })?;
            Ok(output)
        })
        .await
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Link, &Path) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        // The task owns the guard, so a caller that gives up keeps its place in the order.
        let mut slot = self.link.clone().lock_owned().await;
        let (path, locks) = (self.path.clone(), self.locks.clone());
        blocking(move || {
            let mut link = match slot.take() {
                Some(link) => link,
                None => Link {
                    db: connect(&path, OpenFlags::empty())
                        .map_err(|cause| failure(&path, cause))?,
                    turnstile: locks.turnstile(),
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
    db.set_prepared_statement_cache_capacity(32);
    // `fullfsync` matters on macOS, whose plain `fsync` stops at the drive's cache.
    db.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 67108864",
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
    Error::not_run(ErrorKind::Storage, message)
}
