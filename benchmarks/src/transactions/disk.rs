//! Slows every commit inside the database, where it holds its locks as it would on a slow disk.
#![allow(unsafe_code, reason = "SQLite's hooks")]

use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use orleans_bench::load;
use orleans_bench::usage::sharpen_sleep;
use rusqlite::ffi;
use tokio::runtime::Runtime;
use tokio_postgres::Client;

use crate::database::{Database, alter_system, connect};

const PATIENCE: Duration = Duration::from_secs(30);

static SQLITE_DELAY_MS: AtomicU64 = AtomicU64::new(0);

pub(super) enum Disk {
    Sqlite,
    Postgres(Box<Client>, Runtime),
}

impl Disk {
    /// Prepares a database that nobody has opened yet.
    pub(super) fn under(database: &Database) -> Result<Self> {
        let Database::Throwaway(server) = database else {
            // SAFETY: the function has the signature of an entry point, and lasts for ever.
            let code = unsafe { ffi::sqlite3_auto_extension(Some(add_hook)) };
            ensure!(code == ffi::SQLITE_OK, "cannot hook SQLite's commits");
            return Ok(Self::Sqlite);
        };
        let runtime = load::runtime(1)?;
        let client = runtime.block_on(connect(server.url()))?;
        // With no siblings asked for, even a lone commit is delayed.
        runtime.block_on(alter_system(&client, "commit_siblings = 0"))?;
        Ok(Self::Postgres(Box::new(client), runtime))
    }

    pub(super) fn delay_commits(&self, millis: u64) -> Result<()> {
        let Self::Postgres(client, runtime) = self else {
            SQLITE_DELAY_MS.store(millis, Relaxed);
            return Ok(());
        };
        runtime.block_on(async {
            let (micros, since) = ((millis * 1000).to_string(), Instant::now());
            alter_system(client, &format!("commit_delay = {micros}")).await?;
            client.batch_execute("SELECT pg_reload_conf()").await?;
            // The delay comes before a flush, so there is none without `fsync`.
            let is_set = "SELECT current_setting('commit_delay') = $1 \
                          AND current_setting('fsync') = 'on'";
            while !client.query_one(is_set, &[&micros]).await?.try_get(0)? {
                ensure!(since.elapsed() < PATIENCE, "cannot delay the commits");
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
            Ok(())
        })
    }
}

/// SQLite runs this for each new connection in the process, the store's among them.
unsafe extern "C" fn add_hook(
    db: *mut ffi::sqlite3,
    _error: *mut *mut c_char,
    _api: *const ffi::sqlite3_api_routines,
) -> c_int {
    // SAFETY: `db` is the connection being opened, and the hook ignores its argument.
    unsafe { ffi::sqlite3_commit_hook(db, Some(wait), std::ptr::null_mut()) };
    ffi::SQLITE_OK
}

/// Runs with the write lock held. Zero lets the commit go on.
extern "C" fn wait(_: *mut c_void) -> c_int {
    let millis = SQLITE_DELAY_MS.load(Relaxed);
    if millis > 0 {
        sharpen_sleep();
        std::thread::sleep(Duration::from_millis(millis));
    }
    0
}
