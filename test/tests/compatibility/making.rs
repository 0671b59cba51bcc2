//! Makes the sample databases, once for each version of the schema or of an addition to it.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use orleans::SiloConfig;
use orleans::prelude::*;
use orleans::store::{Renewal, Store};
use orleans_postgres::{PostgresStore, Throwaway};
use orleans_sqlite::SqliteStore;

use crate::archive::*;
use crate::{commits, connect, golden, shop};

const VERSION: &str = "SELECT version FROM orleans_schema";
const COMMITS_VERSION: &str = "SELECT version FROM orleans_features WHERE name = 'commits'";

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
    add_sqlite_sample(&path, "schema", VERSION);
}

#[tokio::test]
#[ignore = "it writes to golden/, and is for a new version of the tables for commits"]
async fn a_sqlite_file_with_commits() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("orleans.db");
    commits::fill(&commits::sqlite_copy("schema-1.sqlite", &path).await).await;
    shop::fill(&format!("sqlite://{}", path.display())).await;
    add_sqlite_sample(&path, "commits", COMMITS_VERSION);
}

#[tokio::test]
#[ignore = "it writes to golden/, and is for a new version of exports"]
async fn an_export() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("orleans.db");
    fs::copy(golden("commits-1.sqlite"), &path).unwrap();
    let url = format!("sqlite://{}", path.display());
    let (export, _) = Client::export(&url, "shop", Vec::new(), drop)
        .await
        .unwrap();
    add_sample(
        &format!("export-{}.bin", char::from(export["orleans export ".len()])),
        &export,
    );
}

fn add_sqlite_sample(path: &Path, name: &str, version: &str) {
    let db = rusqlite::Connection::open(path).unwrap();
    let version: i32 = db.query_row(version, [], |row| row.get(0)).unwrap();
    let is_busy = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
    assert_eq!(is_busy, Ok(false));
    add_sample(
        &format!("{name}-{version}.sqlite"),
        &fs::read(path).unwrap(),
    );
}

#[tokio::test]
#[ignore = "it writes to golden/, and is for a new version of the schema"]
async fn a_postgres_dump() {
    let server = Throwaway::private().unwrap();
    let other = PostgresStore::open(server.url(), "other").await.unwrap();
    fill_and_crash(server.url(), other).await;
    add_postgres_sample(&server, "schema", VERSION).await;
}

#[tokio::test]
#[ignore = "it writes to golden/, and is for a new version of the tables for commits"]
async fn a_postgres_dump_with_commits() {
    let server = Throwaway::private().unwrap();
    commits::fill(&commits::postgres_copy("schema-1.sql", server.url()).await).await;
    shop::fill(server.url()).await;
    add_postgres_sample(&server, "commits", COMMITS_VERSION).await;
}

async fn add_postgres_sample(server: &Throwaway, name: &str, version: &str) {
    let version = connect(server.url()).await.query_one(version, &[]).await;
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
    add_sample(&format!("{name}-{version}.sql"), dump.as_bytes());
}
