//! State on a store that works.

use std::sync::Arc;

use futures::future::try_join_all;
use orleans::prelude::*;
use orleans::store::{RecordKey, StateRecord, Store, limits};
use orleans::{ErrorKind::*, Outcome::*};
use serde_json::{Value, json};

use crate::alarm::{AlarmRef, When};
use crate::faulty_store::{Fault, FaultyStore};
use crate::vault::VaultRef;
use crate::{assert_error, silo, start};

/// A silo, and its grain `a`.
pub async fn setup() -> (Arc<FaultyStore>, Silo, VaultRef) {
    let store = FaultyStore::new();
    let silo = start(silo(), store.clone()).await;
    let vault = silo.client().grain("a");
    (store, silo, vault)
}

pub async fn stored(store: &FaultyStore, name: &str) -> StateRecord {
    let key = RecordKey::new("vault", "a", name);
    store.load_states(&[key]).await.remove(0).unwrap()
}

#[tokio::test(start_paused = true)]
async fn only_what_is_written_outlives_the_silo() -> Result<()> {
    let (store, silo, vault) = setup().await;
    assert!(!vault.exists().await?);
    vault.add(5).await?;
    vault.add_unsaved(100).await?;
    assert_eq!((vault.get().await?, vault.exists().await?), (105, true));
    silo.shutdown().await?;

    let silo = start(crate::silo(), store).await;
    let vault = silo.client().grain::<VaultRef>("a");
    assert_eq!((vault.get().await?, vault.exists().await?), (5, true));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn erasing_resets_one_state_and_leaves_the_others() -> Result<()> {
    let (_, _silo, vault) = setup().await;
    vault.add(5).await?;
    vault.put("other".into(), json!("kept")).await?;
    vault.erase().await?;
    for _ in 0..2 {
        assert_eq!((vault.get().await?, vault.exists().await?), (0, false));
        vault.restart().await?;
    }
    assert_eq!(vault.fetch("other".into()).await?, json!("kept"));
    assert_eq!(vault.add(1).await?, 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn on_deactivate_can_write_during_shutdown() -> Result<()> {
    let (store, silo, vault) = setup().await;
    vault.count_farewells().await?;
    silo.shutdown().await?;
    assert_eq!(
        stored(&store, "farewells").await.value.unwrap().bytes,
        [1][..]
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_stored_reference_is_ready_to_call() -> Result<()> {
    let (_, silo, vault) = setup().await;
    let friend = silo.client().grain::<VaultRef>("b");
    friend.add(7).await?;
    vault.befriend(friend).await?;
    vault.restart().await?;
    assert_eq!(vault.ask_friend().await?, 7);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn older_versions_are_migrated_and_newer_ones_refused() -> Result<()> {
    let (store, _silo, vault) = setup().await;
    vault.put("v".into(), json!(3)).await?;
    assert_eq!(vault.upgrade("v".into(), 1, false).await?, "3 of v0");
    assert_eq!(vault.fetch("v".into()).await?, json!(3));
    assert_eq!(vault.upgrade("v".into(), 2, true).await?, "3 of v0");
    assert_eq!(vault.upgrade("v".into(), 2, false).await?, "3 of v0");

    let before = stored(&store, "v").await;
    let words = ["vault/a", "version 2, which is newer than this build's 1"];
    assert_error(vault.upgrade("v".into(), 1, true).await, Codec, Ran, &words);
    let words = ["migrating version 2", "cannot decode"];
    assert_error(vault.upgrade("v".into(), 3, true).await, Codec, Ran, &words);
    assert_eq!(stored(&store, "v").await, before);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn what_could_not_be_read_back_is_not_written() -> Result<()> {
    let (store, _silo, vault) = setup().await;
    vault.put_nested("v".into(), 128).await?;
    let before = stored(&store, "v").await;

    vault.add_unsaved(1).await?;
    let too_deep = vault.put_nested("v".into(), 129).await;
    assert_error(too_deep, Codec, Ran, &["`v` of vault/a", "128"]);
    assert_eq!(vault.get().await?, 0, "the instance must be dropped");

    vault.add_unsaved(1).await?;
    let too_long = vault.put_long("v".into(), limits::VALUE_BYTES).await;
    assert_error(too_long, TooLarge, Ran, &["`v` of vault/a", "16777216"]);
    assert_eq!(vault.get().await?, 0, "the instance must be dropped");

    assert_eq!(stored(&store, "v").await, before);
    assert!(vault.fetch("v".into()).await?.is_array());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_writes_of_many_grains_share_commits() -> Result<()> {
    let (store, silo, _) = setup().await;
    store.inject(Fault::Slow);
    store.inject(Fault::Slow);
    let vaults = (0..100).map(|i| silo.client().grain::<VaultRef>(i.to_string()));
    try_join_all(vaults.map(|vault| vault.add(1))).await?;
    let batches = store.batches.lock().unwrap();
    assert_eq!(batches.iter().sum::<usize>(), 100);
    assert!(batches.len() <= 3, "{batches:?}");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_instance_holds_a_name_once_and_within_its_limit() -> Result<()> {
    let (_, _silo, vault) = setup().await;
    let twice = vault.fetch("contents".into()).await;
    assert_error(twice, Config, Ran, &["`contents`", "holds it already"]);
    assert_error(vault.fetch("n".repeat(256)).await, TooLarge, Ran, &["255"]);
    for _ in 0..2 {
        assert_eq!(vault.fetch("n".repeat(255)).await?, Value::Null);
    }
    Ok(())
}

#[tokio::test]
async fn without_a_store_there_is_no_state_and_no_reminder() -> Result<()> {
    let silo = silo().start().await?;
    let words = ["SiloBuilder::store"];
    let loaded = silo.client().grain::<VaultRef>("a").get().await;
    assert_error(loaded, ActivationFailed, NotRun, &words);
    let alarm = silo.client().grain::<AlarmRef>("a");
    let set = alarm.set("r".into(), When::After(Default::default())).await;
    assert_error(set, Config, Ran, &words);
    assert_error(alarm.list().await, Config, Ran, &words);
    Ok(())
}

#[orleans::interface(name = "worker", key = ())]
trait Worker {
    async fn load(&self) -> Result<()>;
    async fn cancel(&self) -> Result<()>;
}

struct WorkerGrain(Context<Self>);

impl Grain for WorkerGrain {
    type Ref = WorkerRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self(cx))
    }

    fn options() -> GrainOptions {
        GrainOptions::new().stateless_workers(2)
    }
}

impl Worker for WorkerGrain {
    async fn load(&self) -> Result<()> {
        self.0.load::<u64>("n").await.map(drop)
    }

    async fn cancel(&self) -> Result<()> {
        self.0.reminders().cancel("r").await
    }
}

#[tokio::test]
async fn a_stateless_worker_has_no_state_and_no_reminder() -> Result<()> {
    let silo = Silo::builder().grain::<WorkerGrain>().store("memory:");
    let silo = silo.start().await?;
    let worker = silo.client().grain::<WorkerRef>(());
    assert_error(worker.load().await, Config, Ran, &["stateless worker"]);
    assert_error(worker.cancel().await, Config, Ran, &["stateless worker"]);
    Ok(())
}
