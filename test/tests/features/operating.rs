//! Listing, reading, evicting and purging grains, and seeing their turns.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use orleans::operator::{GrainQuery, PostStatus, StoredGrain};
use orleans::prelude::*;
use orleans::testing::TestCluster;
use orleans_tests::customers::{self, Controls, CustomerRef, OFFERS, fill, jam};
use orleans_tests::{in_clusters, until};
use tokio::time::sleep;

const SECOND: Duration = Duration::from_secs(1);
const NAME: &str = CustomerRef::INTERFACE;

struct Rig {
    cluster: TestCluster,
    client: Client,
    controls: Arc<Controls>,
}

impl Rig {
    async fn start(silos: usize) -> Self {
        let controls = Arc::<Controls>::default();
        let shared = controls.clone();
        let cluster = TestCluster::builder(move || customers::silo(&shared)).silos(silos);
        let cluster = cluster.start().await.unwrap();
        Self {
            client: cluster.client(),
            cluster,
            controls,
        }
    }

    fn ada(&self) -> CustomerRef {
        self.client.grain("ada")
    }

    async fn state(&self) -> StoredGrain {
        self.client.state(NAME, "ada").await.unwrap()
    }

    /// Ada must stay without rows and without an instance.
    async fn assert_gone(&self) {
        let activations = self.controls.activations.load(SeqCst);
        sleep(20 * SECOND).await;
        assert_eq!(
            format!("{:?}", self.state().await),
            format!("{:?}", StoredGrain::default())
        );
        assert_eq!(
            self.client
                .grains(&GrainQuery::new(NAME).prefix("ada"))
                .await
                .unwrap(),
            []
        );
        assert_eq!(self.controls.activations.load(SeqCst), activations);
    }
}

in_clusters!(
    grains_are_listed_in_pages,
    state_is_read_of_a_grain_that_cannot_activate,
    a_purge_leaves_nothing_and_spares_others,
    ticks_and_posts_behind_a_stuck_turn_do_not_undo_a_purge,
    a_grain_that_hangs_in_activate_is_purged,
    a_late_commit_does_not_undo_a_purge,
    a_purged_subscriber_gets_later_events_only,
    purges_at_once_both_succeed,
    eviction_waits_for_a_turn_unless_it_is_forced,
    turns_tell_what_they_wait_for,
);

async fn grains_are_listed_in_pages(rig: Rig) {
    for key in ["b1", "a", "b3", "c"] {
        rig.client
            .grain::<CustomerRef>(key)
            .rename(key.into(), 0)
            .await
            .unwrap();
    }
    rig.client.grain::<CustomerRef>("b2").name().await.unwrap();
    assert!(rig.client.evict(NAME, "b3").await.unwrap());
    let list = async |query: GrainQuery| {
        let page = rig
            .client
            .grains(&query.prefix("b"))
            .await
            .unwrap()
            .into_iter();
        Vec::from_iter(page.map(|it| format!("{} {} {:?}", it.key, it.is_active, it.is_stored)))
    };
    let query = GrainQuery::new(NAME).limit(2);
    assert_eq!(
        list(query.clone()).await,
        ["b1 true Some(true)", "b2 true Some(false)"]
    );
    assert_eq!(
        list(query.clone().after("b2")).await,
        ["b3 false Some(true)"]
    );
    assert_eq!(list(query.clone().after("b3")).await, [""; 0]);
    assert_eq!(
        list(query.after("b1").only_active(true)).await,
        ["b2 true None"]
    );
}

async fn state_is_read_of_a_grain_that_cannot_activate(rig: Rig) {
    fill(&rig.client, "ada").await.unwrap();
    for number in 0..120 {
        rig.ada().order(format!("z{number:03}"), 1).await.unwrap();
    }
    rig.client.evict(NAME, "ada").await.unwrap();
    rig.controls.fails_to_activate.store(true, SeqCst);
    assert_eq!(
        rig.ada().name().await.unwrap_err().kind(),
        ErrorKind::ActivationFailed
    );

    let state = rig.state().await;
    assert_eq!(
        state.values[0].decode::<serde_json::Value>().unwrap()["name"],
        "Ada"
    );
    assert_eq!(state.reminders[0].name, "birthday");
    assert_eq!(
        Vec::from_iter(state.posts.iter().map(|it| it.status)),
        [PostStatus::Delayed, PostStatus::Dead]
    );
    let orders = &state.collections[0];
    assert_eq!(
        (&*orders.name, orders.entries[0].decode::<u64>().unwrap()),
        ("orders", 250)
    );
    let rest = rig.client.entries(NAME, "ada", orders).await.unwrap();
    assert_eq!(
        [orders, &rest].map(|it| (it.entries.len(), it.has_more)),
        [(100, true), (21, false)]
    );
}

async fn a_purge_leaves_nothing_and_spares_others(rig: Rig) {
    for key in ["ada", "ad", "bo"] {
        fill(&rig.client, key).await.unwrap();
    }
    assert_eq!(rig.client.purge(NAME, "ada").await.unwrap(), 7);
    rig.assert_gone().await;
    assert_eq!(rig.controls.farewells.load(SeqCst), 0);
    assert_eq!(
        (
            rig.ada().name().await.unwrap(),
            rig.ada().spent().await.unwrap()
        ),
        (String::new(), 0)
    );
    fill(&rig.client, "ada").await.unwrap();
    for key in ["ada", "ad", "bo"] {
        assert_eq!(rig.client.purge(NAME, key).await.unwrap(), 7);
    }
    assert_eq!(
        rig.client.purge("nobody", "ada").await.unwrap_err().kind(),
        ErrorKind::UnknownInterface
    );
}

async fn ticks_and_posts_behind_a_stuck_turn_do_not_undo_a_purge(rig: Rig) {
    rig.ada().remind("soon".into(), SECOND).await.unwrap();
    let stuck = jam(&rig.client, &["ada"]).await;
    let behind = async {
        sleep(SECOND / 10).await;
        rig.ada().order("tea".into(), 1).post().await.unwrap();
    };
    let (purged, ()) = tokio::join!(rig.client.purge(NAME, "ada"), behind);
    assert_eq!(purged.unwrap(), 2);
    assert_eq!(
        stuck.await.unwrap().unwrap_err().outcome(),
        Outcome::Unknown
    );
    rig.assert_gone().await;
    assert_eq!(rig.controls.activations.load(SeqCst), 1);
}

async fn a_grain_that_hangs_in_activate_is_purged(rig: Rig) {
    rig.ada().remind("soon".into(), SECOND).await.unwrap();
    rig.controls.hangs_in_activate.store(true, SeqCst);
    rig.client.evict(NAME, "ada").await.unwrap();
    until(async || rig.controls.activations.load(SeqCst) == 2).await;
    assert_eq!(rig.client.purge(NAME, "ada").await.unwrap(), 1);
    rig.assert_gone().await;
}

async fn a_late_commit_does_not_undo_a_purge(rig: Rig) {
    rig.ada().name().await.unwrap();
    rig.cluster.store().delay_commits(1);
    let _in_doubt = rig.ada().order("tea".into(), 250).await;
    rig.client.purge(NAME, "ada").await.unwrap();
    assert_eq!(rig.cluster.store().deliver_commits().await.len(), 1);
    rig.assert_gone().await;
}

async fn a_purged_subscriber_gets_later_events_only(rig: Rig) {
    let (offers, stuck) = (
        rig.client.topic(&OFFERS, "ada".to_owned()),
        jam(&rig.client, &["ada"]).await,
    );
    // The first is on its way to the grain, and the others wait in the stream.
    for _ in 0..3 {
        offers.publish(1).await.unwrap();
        sleep(SECOND).await;
    }
    rig.client.purge(NAME, "ada").await.unwrap();
    stuck.await.unwrap().unwrap_err();
    rig.assert_gone().await;
    offers.publish(10).await.unwrap();
    until(async || rig.ada().spent().await.unwrap() > 0).await;
    assert_eq!(rig.ada().spent().await.unwrap(), 10);
}

async fn purges_at_once_both_succeed(rig: Rig) {
    fill(&rig.client, "ada").await.unwrap();
    let (first, second) =
        tokio::join!(rig.client.purge(NAME, "ada"), rig.client.purge(NAME, "ada"));
    assert_eq!(first.unwrap() + second.unwrap(), 7);
}

async fn eviction_waits_for_a_turn_unless_it_is_forced(rig: Rig) {
    assert!(!rig.client.evict(NAME, "ada").await.unwrap());
    rig.ada().rename("Ada".into(), 0).await.unwrap();
    assert!(rig.client.evict(NAME, "ada").await.unwrap());
    assert_eq!(rig.controls.farewells.load(SeqCst), 1);

    let stuck = jam(&rig.client, &["ada"]).await;
    let queued = tokio::spawn(rig.ada().name().into_future());
    let waited = rig.client.evict(NAME, "ada").await.unwrap_err();
    assert!(waited.to_string().contains("still running"), "{waited}");
    assert!(rig.client.force_evict(NAME, "ada").await.unwrap());
    let cut = stuck.await.unwrap().unwrap_err();
    assert_eq!(
        (cut.kind(), cut.outcome()),
        (ErrorKind::Unavailable, Outcome::Unknown)
    );
    assert_eq!(queued.await.unwrap().unwrap(), "Ada");
    assert_eq!(rig.controls.farewells.load(SeqCst), 1);
}

async fn turns_tell_what_they_wait_for(rig: Rig) {
    let _stuck = jam(&rig.client, &["ada", "bo", "cy"]).await;
    let _queued = tokio::spawn(rig.client.grain::<CustomerRef>("cy").name().into_future());
    sleep(10 * SECOND).await;
    let mut turns = rig.client.turns().await.unwrap();
    assert!(
        turns
            .iter()
            .all(|it| it.age >= 10 * SECOND && !it.holds_thread),
        "{turns:?}"
    );
    turns.sort_by_key(|it| it.key.clone());
    let seen = turns.iter().map(|it| {
        (
            &*it.key,
            it.waits_for.as_ref().map(|it| &*it.key),
            it.queued,
        )
    });
    assert_eq!(
        Vec::from_iter(seen),
        [
            ("ada", Some("bo"), 0),
            ("bo", Some("cy"), 0),
            ("cy", None, 1)
        ]
    );
}
