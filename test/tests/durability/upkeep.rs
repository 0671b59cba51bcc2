//! Erased and purged rows go and stay gone, and a cluster's data moves between databases.

use std::io::Cursor;
use std::sync::Arc;
use std::time::Duration;

use orleans::operator::GrainQuery;
use orleans::prelude::*;
use orleans::store::{Fence, IncarnationId, Member, RecordKey, ShardEpoch, StateWrite, Store};
use orleans::{ErrorKind::*, Outcome::*, SiloConfig};
use orleans_tests::customers::{self, CustomerRef, fill};
use orleans_tests::until;
use tokio::time::sleep;

use crate::faulty_store::{Fault, FaultyStore, LAG};
use crate::process::Database;
use crate::vault::VaultRef;
use crate::{assert_error, silo, start};

const NAME: &str = CustomerRef::INTERFACE;

async fn rows(store: &FaultyStore) -> usize {
    let from = RecordKey::new("vault", "", "");
    store
        .upkeep()
        .unwrap()
        .list_states(&from, 9)
        .await
        .unwrap()
        .len()
}

#[tokio::test(start_paused = true)]
async fn an_erased_value_leaves_no_row_and_can_be_written_again() -> Result<()> {
    let store = FaultyStore::new();
    let silo = start(silo(), store.clone()).await;
    let vault = silo.client().grain::<VaultRef>("a");
    for _ in 0..2 {
        assert_eq!((vault.add(1).await?, rows(&store).await), (1, 1));
        vault.erase().await?;
        assert_eq!(rows(&store).await, 0);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_late_write_lands_on_no_erased_purged_or_recreated_record() -> Result<()> {
    // The late write expects no row, or the version that a recreated one has.
    for (writes_before, is_purged, writes_after) in
        [(0, false, 0), (1, false, 1), (0, true, 0), (1, true, 1)]
    {
        let store = FaultyStore::new();
        let silo = start(silo(), store.clone()).await;
        let vault = silo.client().grain::<VaultRef>("a");
        for _ in 0..writes_before {
            vault.add(1).await?;
        }
        store.inject(Fault::Late);
        vault.add(100).await.unwrap_err();
        let began = tokio::time::Instant::now();
        match is_purged {
            true => drop(silo.client().purge("vault", "a").await?),
            false => vault.erase().await?,
        }
        for _ in 0..writes_after {
            vault.add(1).await?;
        }
        assert!(began.elapsed() < LAG, "the write is no longer late");
        sleep(2 * LAG).await;
        vault.restart().await?;
        assert_eq!(vault.get().await?, writes_after);
        if is_purged {
            assert_eq!(rows(&store).await as u64, writes_after);
        }
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_erased_rows_of_the_first_release_are_swept() -> Result<()> {
    let (store, old) = (
        FaultyStore::new(),
        Member::new(IncarnationId::random(), Duration::from_secs(10)),
    );
    store.shard_count(1).await?;
    store.join(&old).await?;
    store
        .claim(old.id, &[ShardEpoch::new("vault", 0, 0)])
        .await?;
    let erasure = StateWrite::erase(
        RecordKey::new("vault", "gone", "contents"),
        Fence::new(0, old.id, 1),
        0,
    );
    assert_eq!(
        store.write_states(&[erasure]).await.remove(0)?,
        orleans::store::Verdict::Applied(1)
    );
    store.leave(old.id).await?;

    let silo = start(silo(), store.clone()).await;
    let vault = silo.client().grain::<VaultRef>("kept");
    assert_eq!((vault.add(1).await?, rows(&store).await), (1, 2));
    sleep(Duration::from_secs(120)).await;
    assert_eq!((rows(&store).await, vault.get().await?), (1, 1));
    Ok(())
}

async fn export(database: &Database) -> Vec<u8> {
    Client::export(&database.url, &database.cluster, Vec::new(), drop)
        .await
        .unwrap()
        .0
}

async fn import(database: &Database, export: &[u8]) -> Result<u64> {
    let imported = Client::import(
        &database.url,
        &database.cluster,
        Cursor::new(export.to_vec()),
        drop,
    );
    Ok(imported.await?.rows)
}

/// The rows of every table that have `key`.
async fn rows_with(database: &Database, key: &str) -> i64 {
    let count = |table| format!("(SELECT count(*) FROM orleans_{table} WHERE key = $1)");
    let sql = format!(
        "SELECT {}",
        ["states", "reminders", "items", "posts"]
            .map(count)
            .join(" + ")
    );
    if database.server.is_none() {
        let db = rusqlite::Connection::open(database.file()).unwrap();
        return db
            .query_row(&sql, [key.as_bytes()], |row| row.get(0))
            .unwrap();
    }
    let (db, connection) = tokio_postgres::connect(&database.url, tokio_postgres::NoTls)
        .await
        .unwrap();
    tokio::spawn(connection);
    db.query_one(&sql, &[&key.as_bytes()]).await.unwrap().get(0)
}

#[tokio::test]
async fn no_table_keeps_the_key_of_a_purged_or_erased_grain() -> Result<()> {
    for database in Database::each() {
        let silo = database.start(customers::silo(&Arc::default())).await;
        let (client, key) = (silo.client(), format!("ada\0@{}", fastrand::u64(..)));
        fill(&client, &key).await?;
        fill(&client, "other").await?;
        let listed = client.grains(&GrainQuery::new(NAME).prefix("ada")).await?;
        assert_eq!(
            Vec::from_iter(listed.iter().map(|it| (&it.key, it.is_stored))),
            [(&key, Some(true))]
        );
        assert_eq!(
            (
                rows_with(&database, &key).await,
                client.purge(NAME, &key).await?
            ),
            (7, 7)
        );
        assert_eq!(rows_with(&database, &key).await, 0);

        let customer = client.grain::<CustomerRef>(&key);
        customer.rename("Ada".into(), 0).await?;
        customer.erase().await?;
        assert_eq!(rows_with(&database, &key).await, 0);
        assert_eq!(client.purge(NAME, "other").await?, 7);
        silo.shutdown().await?;
    }
    Ok(())
}

/// All that operators see of a grain, but for the numbers of its posts.
async fn described(client: &Client, key: &str) -> String {
    let mut state = client.state(NAME, key).await.unwrap();
    state.posts.iter_mut().for_each(|post| post.id = 0);
    format!("{state:?}")
}

#[tokio::test]
async fn data_moves_from_each_database_to_each() -> Result<()> {
    for source in Database::each() {
        let first = source.start(customers::silo(&Arc::default())).await;
        fill(&first.client(), "ada\0é").await?;
        first
            .client()
            .grain::<CustomerRef>("bo")
            .remind("soon".into(), Duration::from_secs(1))
            .await?;
        let (before, whole) = (
            described(&first.client(), "ada\0é").await,
            export(&source).await,
        );
        assert_error(import(&source, &whole).await, Conflict, NotRun, &["silos"]);
        first.shutdown().await?;

        for target in Database::each() {
            let mut flipped = whole.clone();
            flipped[whole.len() - 1] ^= 1;
            assert_error(
                import(&target, &whole[..whole.len() - 20]).await,
                Codec,
                NotRun,
                &["cut short"],
            );
            assert_error(
                import(&target, &flipped).await,
                Codec,
                NotRun,
                &["checksum"],
            );
            assert_eq!(import(&target, &whole).await?, 8);
            assert_error(import(&target, &whole).await, Conflict, NotRun, &["data"]);

            let controls = Arc::default();
            let second = target.start(customers::silo(&controls)).await;
            until(async || {
                controls
                    .activations
                    .load(std::sync::atomic::Ordering::SeqCst)
                    == 1
            })
            .await;
            assert_eq!(described(&second.client(), "ada\0é").await, before);
            let ada = second.client().grain::<CustomerRef>("ada\0é");
            ada.order("jam".into(), 1).post().await?;
            until(async || ada.spent().await.unwrap() == 251).await;
            second.shutdown().await?;
        }
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn an_export_under_load_is_one_snapshot() -> Result<()> {
    for source in Database::each() {
        let silo = source.start(customers::silo(&Arc::default())).await;
        let ada = silo.client().grain::<CustomerRef>("ada");
        let (own, ordering) = (ada.clone(), async |ada: CustomerRef| {
            for number in 0_u64.. {
                ada.order(format!("{number:09}"), 1).await.unwrap();
            }
        });
        let ordering = tokio::spawn(ordering(own));
        until(async || ada.spent().await.unwrap() >= 20).await;
        let (snapshot, target) = (export(&source).await, Database::sqlite());
        ordering.abort();
        let rows = import(&target, &snapshot).await?;
        let copy = customers::silo(&Arc::default())
            .config(SiloConfig::new())
            .store(&target.url)
            .start()
            .await?;
        // Each order is an entry and an event, and there is one row for both collections.
        let orders = copy.client().grain::<CustomerRef>("ada").spent().await?;
        assert_eq!(rows, 2 * orders + 1 + u64::from(orders >= 1000));
    }
    Ok(())
}
