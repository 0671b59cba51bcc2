//! Naming a store, and a cluster on a shared SQLite file.

use std::time::Duration;

use orleans::prelude::*;

use crate::grains::{CellGrain, CellRef};
use crate::rig::*;

#[tokio::test]
async fn a_bad_url_is_refused_without_showing_it() {
    let started = Silo::builder().store("mysql://me:hunter2@db").start().await;
    let error = started.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
    assert!(!format!("{error:?}").contains("hunter2"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn on_sqlite_nobody_waits_out_a_dead_silos_lease() {
    let (rig, dir) = (
        Rig::new(Duration::from_secs(3600)),
        tempfile::tempdir().unwrap(),
    );
    let url = format!("sqlite://{}", dir.path().join("cluster.db").display());
    let start = |name| rig.builder(name).grain::<CellGrain>().store(&url).start();
    let (a, b) = (start("a").await.unwrap(), start("b").await.unwrap());
    settle(&[&a, &b]).await;
    let key = *cell_on(&b.client(), "a").await.key();
    a.kill().await;
    b.kill().await;
    let c = start("c").await.unwrap();
    assert_eq!(c.client().grain::<CellRef>(key).silo().await.unwrap(), "c");
}

#[tokio::test]
async fn a_store_that_is_not_needed_is_not_created() {
    let (rig, dir) = (Rig::new(LONG_LEASE), tempfile::tempdir().unwrap());
    let path = dir.path().join("orleans.db");
    let silo = rig
        .builder("a")
        .grain::<CellGrain>()
        .store_when_needed(&path);
    let silo = silo.start().await.unwrap();
    client_of(&silo)
        .await
        .grain::<CellRef>(1_u64)
        .add()
        .await
        .unwrap();
    silo.shutdown().await.unwrap();
    assert!(!path.exists());
}
