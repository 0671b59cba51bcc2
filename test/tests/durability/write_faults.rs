//! Writes that fail, time out, or are abandoned.

use std::time::Duration;

use orleans::prelude::*;
use orleans::store::{RecordKey, StateReload, Store};
use orleans::{ErrorKind::*, Outcome::*};
use tokio::join;
use tokio::time::sleep;

use crate::assert_error;
use crate::faulty_store::{Fault, LAG};
use crate::state::{setup, stored};
use crate::vault::{IDLE, VaultRef};

#[tokio::test(start_paused = true)]
async fn after_a_failed_write_queued_calls_get_a_fresh_instance() -> Result<()> {
    let (store, _silo, vault) = setup().await;
    vault.add(1).await?;
    vault.count_farewells().await?;
    store.inject(Fault::Refused);
    let (failed, queued_read, queued_write) = join!(vault.add(10), vault.get(), vault.add(100));
    assert_error(failed, Storage, Ran, &["`contents` of vault/a", "on fire"]);
    assert_eq!((queued_read?, queued_write?), (1, 101));
    assert_eq!(vault.farewells().await?, 0, "`on_deactivate` must not run");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_write_that_commits_but_times_out_is_unknown_and_then_served() -> Result<()> {
    let (store, _silo, vault) = setup().await;
    store.inject(Fault::Unacknowledged);
    assert_error(vault.add(10).await, Storage, Unknown, &["timed out"]);
    assert_eq!(vault.add(1).await?, 11);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_write_cannot_land_after_the_next_load() -> Result<()> {
    let (store, _silo, vault) = setup().await;
    store.inject(Fault::Late);
    assert_error(vault.add(10).await, Storage, Unknown, &["timed out"]);
    assert_eq!(vault.get().await?, 0);
    sleep(2 * LAG).await;
    assert_eq!(vault.add(1).await?, 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn doubt_outlives_the_slot_and_costs_one_reload() -> Result<()> {
    let (store, silo, vault) = setup().await;
    store.inject(Fault::Unacknowledged);
    vault.add(10).await.unwrap_err();
    drop(vault);
    sleep(3 * IDLE).await;
    let vault = silo.client().grain::<VaultRef>("a");
    for _ in 0..2 {
        assert_eq!(vault.get().await?, 10);
        assert_eq!(stored(&store, "contents").await.version, 2);
        vault.restart().await?;
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_write_that_is_dropped_half_way_counts_as_failed() -> Result<()> {
    let (store, _silo, vault) = setup().await;
    store.inject(Fault::Slow);
    assert!(!vault.add_impatiently(10).await?);
    assert_eq!(vault.get().await?, 0);
    sleep(2 * LAG).await;
    assert_eq!(vault.add(1).await?, 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_turn_may_handle_the_failure_but_not_write_again() -> Result<()> {
    let (store, _silo, vault) = setup().await;
    store.inject(Fault::Refused);
    let [first, second] = vault.add_stubbornly(10).await?;
    assert!(first.unwrap().contains("on fire"));
    assert!(second.unwrap().contains("an earlier write failed"));
    assert_eq!(vault.get().await?, 0);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_overlapping_turn_does_not_serve_the_unsaved_value() -> Result<()> {
    let (store, _silo, vault) = setup().await;
    store.inject(Fault::Refused);
    let (failed, overlapping) = join!(vault.add_overlapping(10), vault.get());
    assert_error(failed, Storage, Ran, &["on fire"]);
    assert_error(overlapping, Storage, Ran, &["withheld", "on fire"]);
    assert_eq!(vault.get().await?, 0);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_failed_write_fails_the_activation_that_ignores_it() -> Result<()> {
    let (store, silo, _) = setup().await;
    let vault = silo.client().grain::<VaultRef>("careless");
    store.inject(Fault::Refused);
    assert_error(vault.get().await, ActivationFailed, NotRun, &["on fire"]);
    assert!(vault.exists().await?);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn state_that_outlives_its_instance_cannot_write() -> Result<()> {
    let (store, _silo, vault) = setup().await;
    // The first write begins after its instance has ended, and the second is then in flight.
    for delay in [LAG, Duration::ZERO] {
        if delay.is_zero() {
            store.inject(Fault::Slow);
        }
        vault.add_posthumously(100, delay).await?;
        let served = vault.get().await?;
        sleep(2 * LAG).await;
        assert_eq!(vault.add(1).await?, served + 1);
    }
    assert_eq!(vault.get().await?, 2);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_record_that_someone_else_changed_is_a_conflict() -> Result<()> {
    let (store, _silo, vault) = setup().await;
    vault.add(1).await?;
    let shards = store.poll(Default::default()).await?.shards;
    let shard = shards.iter().find(|shard| &*shard.interface == "vault");
    let key = RecordKey::new("vault", "a", "contents");
    let reload = StateReload::new(key, shard.unwrap().fence().unwrap());
    store.reload_states(&[reload]).await;
    assert_error(vault.add(10).await, Conflict, Ran, &["vault/a", "changed"]);
    assert_eq!(vault.add(1).await?, 2);
    Ok(())
}
