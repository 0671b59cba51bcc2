//! Makes the sample databases, once for each version of the schema.

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;
use std::time::Duration;

use orleans::SiloConfig;
use orleans::prelude::*;
use orleans::store::{Renewal, Store};
use orleans_postgres::{PostgresStore, Throwaway};
use orleans_sqlite::SqliteStore;

use crate::archive::*;
use crate::{connect, golden};

const VERSION: &str = "SELECT version FROM orleans_schema";

async fn fill_and_crash(url: &str, other: impl Store) {
    let member = stranger();
    other.join(&member).await.unwrap();
    assert_ne!(other.renew(member.id).await.unwrap(), Renewal::Evicted);

    let config = SiloConfig::new()
        .shards(SHARDS)
        .lease(Duration::from_secs(2));
    let builder = Silo::builder().grain::<ArchiveGrain>().config(config);
    let silo = builder.store(url).start().await.unwrap();
    silo.client().grain::<ArchiveRef>(KEY).fill().await.unwrap();
    silo.kill().await;
}

fn add_sample(name: &str, contents: &[u8]) {
    let mut file = File::create_new(golden(name)).expect("a sample is never replaced");
    file.write_all(contents).unwrap();
}

#[tokio::test]
#[ignore = "it writes to golden/, and is for a new version of the schema"]
async fn a_sqlite_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("orleans.db");
    let url = format!("sqlite://{}", path.display());
    let other = SqliteStore::open(&url, "other").await.unwrap();
    fill_and_crash(&url, other).await;

    let db = rusqlite::Connection::open(&path).unwrap();
    let version: i32 = db.query_row(VERSION, [], |row| row.get(0)).unwrap();
    let is_busy = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
    assert_eq!(is_busy, Ok(false));
    add_sample(
        &format!("schema-{version}.sqlite"),
        &fs::read(path).unwrap(),
    );
}

#[tokio::test]
#[ignore = "it writes to golden/, and is for a new version of the schema"]
async fn a_postgres_dump() {
    let server = Throwaway::private().unwrap();
    let other = PostgresStore::open(server.url(), "other").await.unwrap();
    fill_and_crash(server.url(), other).await;

    let version = connect(server.url()).await.query_one(VERSION, &[]).await;
    let version: i32 = version.unwrap().get(0);
    let flags = [
        "--column-inserts",
        "--no-owner",
        "--no-privileges",
        server.url(),
    ];
    let dump = Command::new("pg_dump").args(flags).output().unwrap();
    assert!(dump.status.success());
    // Only SQL, so that restoring it needs no psql.
    let dump = String::from_utf8(dump.stdout).unwrap();
    let is_sql = |line: &&str| !line.starts_with(['\\', '\n']) && !line.starts_with("--");
    let dump: String = dump.split_inclusive('\n').filter(is_sql).collect();
    add_sample(&format!("schema-{version}.sql"), dump.as_bytes());
}
