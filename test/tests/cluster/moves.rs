//! What goes with a grain, and with its calls, to another silo.

use std::time::Duration;

use crate::grains::{CellGrain, CellRef};
use crate::rig::*;
use crate::script::Step::*;

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_reminder_ticks_only_where_its_grain_is() {
    let rig = Rig::new(LONG_LEASE);
    let ([on_a, on_b, _on_c], [a, b, _]) = rig.trio().await;
    let script = vec![Write(b, vec![RemindEvery(Duration::from_secs(1))])];
    on_a.client()
        .grain::<CellRef>(a)
        .write(script)
        .await
        .unwrap();
    let ticks_on = async |silo| {
        until("it ticks", async || {
            rig.journal.read().ticks.contains(&(silo, b))
        })
        .await;
    };
    ticks_on("b").await;
    on_b.shutdown().await.unwrap();
    ticks_on("c").await;
    let mut pages = rig.journal.read();
    pages.ticks.dedup();
    assert_eq!(
        (&*pages.ticks, pages.overlaps),
        (&[("b", b), ("c", b)][..], 0)
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn headers_and_cancellation_follow_queued_calls_through_a_handoff() {
    let rig = Rig::new(LONG_LEASE);
    let ([on_a, on_b, on_c], [a, b, _]) = rig.trio().await;
    let client = client_of(&on_a).await;
    let (near, moving) = (client.grain::<CellRef>(a), client.grain::<CellRef>(b));
    let held = tokio::spawn(moving.write(vec![Hold]));
    rig.held(1).await;
    // From a turn of another silo, from a client, and from the silo that is leaving.
    let own = on_b.client().grain::<CellRef>(b);
    let headers = [
        near.header(Some(moving.clone())),
        moving.header(None),
        own.header(None),
    ];
    let mut headers = headers.map(|call| call.header("tenant", "north"));
    for call in &mut headers {
        assert!(futures::poll!(call).is_pending());
    }
    let cancelled = [
        tokio::spawn(near.await_cancellation(Some(moving.clone()))),
        tokio::spawn(moving.await_cancellation(None)),
    ];
    let leaving = tokio::spawn(on_b.shutdown());
    until("one shard is left", async || {
        owned(&on_a, "cell") + owned(&on_c, "cell") == SHARDS - 1
    })
    .await;
    rig.journal.latch.add_permits(1);
    held.await.unwrap().unwrap();
    for call in headers {
        assert_eq!(call.await.unwrap().as_deref(), Some("north"));
    }
    rig.held(3).await;
    leaving.await.unwrap().unwrap();
    assert_eq!(rig.journal.read().cancelled, 0);
    cancelled.iter().for_each(|call| call.abort());
    until("all three turns hear of it", async || {
        rig.journal.read().cancelled == 3
    })
    .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn accepted_sends_wait_for_a_new_owner_that_is_full() {
    let rig = Rig::new(LONG_LEASE);
    let small = rig
        .builder("b")
        .config(rig.config.clone().max_activations(1));
    let (on_a, on_b) = (
        rig.silo("a").await,
        small.grain::<CellGrain>().start().await.unwrap(),
    );
    settle(&[&on_a, &on_b]).await;
    let client = on_b.client();
    let occupant = cell_on(&client, "b").await;
    let mut cells = (0..).map(|key: u64| client.grain::<CellRef>(key));
    let moving = loop {
        let cell = cells.next().unwrap();
        if cell.silo().await.is_ok_and(|silo| silo == "a") {
            break cell;
        }
    };
    let held = tokio::spawn(moving.write(vec![Hold]));
    rig.held(1).await;
    for number in 0..3 {
        moving.note(number).send().await.unwrap();
    }
    let leaving = tokio::spawn(on_a.shutdown());
    until("one shard is left", async || {
        owned(&on_b, "cell") == SHARDS - 1
    })
    .await;
    rig.journal.latch.add_permits(1);
    held.await.unwrap().unwrap();
    until("it has moved", async || owned(&on_b, "cell") == SHARDS).await;
    // Long enough for them to be refused.
    tokio::time::sleep(Duration::from_secs(1)).await;
    occupant.write(vec![Deactivate]).await.unwrap();
    leaving.await.unwrap().unwrap();
    moving.add().await.unwrap();
    let mut pages = rig.journal.read();
    pages.notes.sort_unstable();
    assert_eq!(pages.notes, [("b", 0), ("b", 1), ("b", 2)]);
}
