//! This build against the samples in `golden/`, which every release must read.

mod archive;
mod commits;
mod databases;
mod exported;
#[expect(unused_imports, reason = "they only have to resolve")]
#[path = "../../golden/exports.rs"]
mod exports;
mod keys;
mod making;
mod shop;
mod tables;

use std::path::{Path, PathBuf};

use orleans_tests::until;

fn golden(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("golden")
        .join(name)
}

/// A plain connection to PostgreSQL.
async fn connect(url: &str) -> tokio_postgres::Client {
    let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls)
        .await
        .unwrap();
    tokio::spawn(connection);
    client
}
