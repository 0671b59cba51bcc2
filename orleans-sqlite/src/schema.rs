//! Creates the tables on first use, and refuses those of a newer release.

use std::path::Path;
use std::time::Instant;

use orleans_core::{Error, ErrorKind, Result};
use rusqlite::{Connection, OpenFlags, TransactionBehavior};

use crate::connection::{PATIENCE, connect, failure, while_busy};

const VERSION: i64 = 1;
/// Of what `commits.sql` adds.
const COMMITS_VERSION: i64 = 1;

/// Readies the file at `path`, and returns the id of the cluster `name` in it.
pub(crate) fn prepare(path: &Path, name: &str) -> Result<i64> {
    let failed = |cause| failure(path, cause);
    let mut db = connect(path, OpenFlags::SQLITE_OPEN_CREATE).map_err(failed)?;
    // Even the change of journal mode would touch a newer file.
    check(path, version(&db).map_err(failed)?)?;

    // Two connections that both change the mode get `BUSY` without the busy handler being asked.
    let use_wal = || db.query_row("PRAGMA journal_mode = WAL", [], |row| row.get(0));
    let mode: String = while_busy(Instant::now() + PATIENCE, use_wal).map_err(failed)?;
    if mode != "wal" {
        let message = format_args!("SQLite can't keep a write-ahead log for {}", path.display());
        return Err(Error::not_run(ErrorKind::Storage, message));
    }

    let transaction = db
        .transaction_with_behavior(TransactionBehavior::Immediate)
        .map_err(failed)?;
    let found = version(&transaction).map_err(failed)?;
    check(path, found)?;
    if found.is_none() {
        create(&transaction).map_err(failed)?;
    }
    // Always a write, so that a read-only file is reported now.
    let sql = "INSERT INTO orleans_clusters (name) VALUES (?1)
               ON CONFLICT (name) DO UPDATE SET name = name RETURNING id";
    let id = transaction
        .query_row(sql, [name], |row| row.get(0))
        .map_err(failed)?;
    transaction.commit().map_err(failed)?;
    Ok(id)
}

fn version(db: &Connection) -> rusqlite::Result<Option<i64>> {
    if !has_table(db, "orleans_schema")? {
        return Ok(None);
    }
    db.query_row("SELECT version FROM orleans_schema", [], |row| row.get(0))
        .map(Some)
}

fn check(path: &Path, found: Option<i64>) -> Result<()> {
    match found {
        None | Some(VERSION) => Ok(()),
        Some(found) => Err(Error::not_run(
            ErrorKind::Config,
            format_args!(
                "{} has schema version {found}, and this release knows only version {VERSION}: \
                 use a newer release",
                path.display()
            ),
        )),
    }
}

fn create(db: &Connection) -> rusqlite::Result<()> {
    db.execute_batch(include_str!("schema.sql"))?;
    db.execute("INSERT INTO orleans_schema VALUES (?1)", [VERSION])
        .map(drop)
}

pub(crate) fn has_table(db: &Connection, name: &str) -> rusqlite::Result<bool> {
    (db.prepare("SELECT 1 FROM sqlite_schema WHERE name = ?1")?).exists([name])
}

/// Adds what commits need, in the caller's transaction, and returns the version of what is there.
/// `orleans_schema` stays as it is, since older releases refuse any other.
pub(crate) fn add_commits(db: &Connection) -> rusqlite::Result<i64> {
    if !has_table(db, "orleans_features")? {
        db.execute_batch(include_str!("commits.sql"))?;
    }
    let version = "SELECT version FROM orleans_features WHERE name = 'commits'";
    db.query_row(version, [], |row| row.get(0))
}

pub(crate) fn check_commits(path: &Path, found: i64) -> Result<()> {
    if found == COMMITS_VERSION {
        return Ok(());
    }
    let message = format_args!(
        "{} has version {found} of the tables for commits, and this release knows only version \
         {COMMITS_VERSION}: use a newer release",
        path.display()
    );
    Err(Error::not_run(ErrorKind::Config, message))
}
