//! A silo starts on the database of each earlier schema, and carries on where a crashed one left off.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use orleans::prelude::*;
use orleans::store::{Cursor, RecordKey, StateValue, Store};
use orleans_postgres::{PostgresStore, Throwaway};
use orleans_sqlite::SqliteStore;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::archive::*;
use crate::{connect, golden, until};

fn samples(extension: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(golden(""))
        .unwrap()
        .map(|file| file.unwrap().path());
    let samples = Vec::from_iter(files.filter(|path| path.extension() == Some(extension.as_ref())));
    assert!(!samples.is_empty());
    samples
}

#[tokio::test]
async fn sqlite_files_open() {
    for sample in samples("sqlite") {
        let folder = tempfile::tempdir().unwrap();
        let copy = folder.path().join("orleans.db");
        fs::write(&copy, fs::read(sample).unwrap()).unwrap();
        let url = format!("sqlite://{}", copy.display());
        carry_on(&url, async |name| SqliteStore::open(&url, name).await).await;
    }
}

#[tokio::test]
async fn postgres_dumps_open() {
    for sample in samples("sql") {
        let Some(server) = Throwaway::private() else {
            return;
        };
        let (url, dump) = (server.url(), fs::read_to_string(sample).unwrap());
        connect(url).await.batch_execute(&dump).await.unwrap();
        carry_on(url, async |name| PostgresStore::open(url, name).await).await;
    }
}

async fn carry_on<S: Store>(url: &str, open: impl AsyncFn(&str) -> Result<S>) {
    let other = open("other").await.unwrap().poll(Cursor::default()).await;
    assert_eq!(other.unwrap().members, [stranger()]);

    let store = open("default").await.unwrap();
    let view = store.poll(Cursor::default()).await.unwrap();
    let [crashed] = &view.members[..] else {
        panic!("{view:?}");
    };
    let owners = Vec::from_iter(view.shards.iter().map(|shard| shard.owner));
    assert_eq!(owners, [Some(crashed.id); SHARDS as usize]);
    let stored = stored_form(&store).await;
    let reminders = store.list_reminders("archive", KEY_TEXT).await.unwrap();
    let generations = reminders.iter().map(|it| (&*it.key.name, it.generation));

    let (ticks, ticked) = unbounded_channel();
    let builder = Silo::builder()
        .grain::<ArchiveGrain>()
        .service::<Ticks>(ticks);
    let silo = builder.store(url).start().await.unwrap();
    until(async || {
        let cluster = silo.cluster().unwrap();
        matches!(cluster.members(), [it] if it.is_self() && it.shards("archive") == SHARDS)
    })
    .await;

    let archive: ArchiveRef = silo.client().grain(KEY);
    reminders_tick(&archive, ticked, generations.collect()).await;
    let assorted = archive.assorted().await.unwrap();
    assert_eq!(assorted, Assorted::sample(archive.clone()));
    assert_eq!(
        assorted.reference.unwrap().versioned().await.unwrap(),
        (2, 42)
    );
    assert!(!archive.has_erased_state().await.unwrap());

    // In a rolling deploy the older build reads what this one writes.
    archive.fill().await.unwrap();
    assert_eq!(stored_form(&store).await, stored);
    silo.shutdown().await.unwrap();
}

async fn stored_form(store: &impl Store) -> StateValue {
    let key = RecordKey::new("archive", KEY_TEXT, "assorted");
    let record = store.load_states(&[key]).await.remove(0);
    record.unwrap().value.unwrap()
}

async fn reminders_tick(
    archive: &ArchiveRef,
    mut ticked: UnboundedReceiver<orleans::Reminder>,
    generations: BTreeMap<&str, u64>,
) {
    let (start, before) = (
        new_year_2020(),
        SystemTime::now() - Duration::from_secs(600),
    );
    until(async || {
        archive
            .upcoming()
            .await
            .unwrap()
            .values()
            .all(|due| *due > before)
    })
    .await;

    let mut first_due = BTreeMap::new();
    while let Ok(tick) = ticked.try_recv() {
        let millis = tick
            .due()
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap()
            .as_millis();
        assert_eq!(
            tick.occurrence(),
            u128::from(generations[tick.name()]) << 64 | millis
        );
        first_due
            .entry(tick.name().to_owned())
            .or_insert(tick.due());
    }
    // 9:30 in Tokyo is 0:30 in UTC.
    let morning = start + Duration::from_secs(30 * 60);
    let expected = [
        ("daily", start + DAY),
        ("mornings", morning),
        ("once", start),
    ];
    assert_eq!(
        first_due,
        expected.map(|(name, due)| (name.to_owned(), due)).into()
    );

    let upcoming = archive.upcoming().await.unwrap();
    assert!(upcoming.keys().eq(["daily", "far", "mornings"]));
    assert_eq!(upcoming["far"], far_ahead());
    for (name, first) in [("daily", start), ("mornings", morning)] {
        let since = upcoming[name].duration_since(first).unwrap();
        assert_eq!(since.as_millis() % DAY.as_millis(), 0, "{name}");
    }
}
