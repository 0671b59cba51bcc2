//! Commits, and the tables that they add.

use orleans_core::store::{Commit, ItemChange, Part, StateChange};

use super::*;

#[tokio::test]
async fn conforms() {
    let (_directory, path) = scratch();
    let url = format!("sqlite://{}", path.display());
    conformance::run_commits(async |name| SqliteStore::open(&url, name).await.unwrap()).await;
}

#[tokio::test]
async fn a_commit_that_fails_halfway_stores_nothing() {
    let (_directory, path) = scratch();
    let store = open(&path).await.unwrap();
    let value = StateValue::new(1, "x");
    let mut part = Part::new("A", "a", own(&store).await);
    part.states.push(StateChange::put("", 0, value.clone()));
    part.items.push(ItemChange::put("", "", value));
    let commit = [Commit::new(vec![part])];

    // The state is put first, and then the items turn out to have no table.
    let error = store.commit(&commit).await.remove(0).unwrap_err();
    assert_not_run(error, ErrorKind::Storage, "orleans_items");
    assert_eq!(load(&store).await, StateRecord::default());
    store.prepare_commits().await.unwrap();
    assert_eq!(store.commit(&commit).await.remove(0).unwrap(), Applied(()));
}

#[tokio::test]
async fn late_commits_end_the_batch_and_share_its_failure() {
    let (_directory, path) = scratch();
    let store = open(&path).await.unwrap();
    let fence = own(&store).await;
    let commit = |expected, has_item: bool| {
        let (mut part, value) = (Part::new("A", "a", fence), StateValue::new(1, "x"));
        (part.states).push(StateChange::put("", expected, value.clone()));
        (part.items).extend(has_item.then(|| ItemChange::put("", "", value)));
        Commit::new(vec![part])
    };
    let send = || {
        let late = [commit(0, false), commit(1, true)].into();
        store.commit_with_late([commit(0, false)].into(), Box::new(|| late))
    };

    let results = send().await;
    assert_eq!(results.len(), 3);
    for result in results {
        assert_not_run(result.unwrap_err(), ErrorKind::Storage, "orleans_items");
    }
    store.prepare_commits().await.unwrap();
    let verdicts = Vec::from_iter(send().await.into_iter().map(Result::unwrap));
    assert_eq!(verdicts, [Applied(()), Verdict::Stale, Applied(())]);
}

#[tokio::test]
async fn newer_tables_are_refused_but_not_other_additions() {
    let (_directory, path) = scratch();
    let store = open(&path).await.unwrap();
    store.prepare_commits().await.unwrap();
    let db = Connection::open(&path).unwrap();
    (db.execute_batch("INSERT INTO orleans_features VALUES ('unheard of', 7)")).unwrap();
    store.prepare_commits().await.unwrap();

    (db.execute_batch("UPDATE orleans_features SET version = 2")).unwrap();
    let error = store.prepare_commits().await.unwrap_err();
    assert_not_run(error, ErrorKind::Config, "newer release");
    let store = open(&path).await.unwrap();
    assert_eq!(
        put(&store, own(&store).await, 0, 1).await.unwrap(),
        Applied(1)
    );
}
