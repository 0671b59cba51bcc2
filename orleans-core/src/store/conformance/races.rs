//! Two handles at once. A pass can't prove that a race is absent, but a store that has one rarely
//! gets through.

use std::collections::BTreeMap;

use futures::future::join_all;
use tokio::join;
use tokio::task::yield_now;

use super::{Cluster, all, key, put, seen};
use crate::store::Verdict::{Applied, Fenced, Stale};
use crate::store::{Cursor, Renewal};

const ROUNDS: u32 = 25;

pub async fn one_of_many_claims_wins(Cluster { store, peer, .. }: &Cluster) {
    let claims = [store, peer, store, peer]
        .into_iter()
        .enumerate()
        .map(async |(n, store)| {
            let mut wanted: Vec<_> = (0..200).map(|shard| seen(shard, 0)).collect();
            wanted.rotate_left(n * 50);
            let mut rows = store.claim(store.joined().await, &wanted).await.unwrap();
            rows.sort_by_key(|row| row.shard);
            rows
        });
    let answers = join_all(claims).await;
    assert!(
        answers[0]
            .iter()
            .all(|row| row.epoch == 1 && row.owner.is_some())
    );
    assert!(answers.iter().all(|rows| *rows == answers[0]));
}

pub async fn one_of_a_renewal_and_an_eviction_wins(Cluster { store, peer, .. }: &Cluster) {
    for _ in 0..ROUNDS {
        let id = store.joined().await;
        let (evicted, renewal) = join!(peer.evict(id, 0), store.renew(id));
        assert_eq!(evicted.unwrap(), renewal.unwrap() == Renewal::Evicted);
    }
}

pub async fn no_write_lands_after_the_next_owner_loads(Cluster { store, peer, .. }: &Cluster) {
    let heir = peer.joined().await;
    for shard in 0..ROUNDS {
        let fence = store.claimed(store.joined().await, shard, 0).await;
        let grain = shard.to_string();
        let write_until_fenced = async {
            let mut version = 0;
            loop {
                match store.written(put(&grain, fence, version, "old")).await {
                    Applied(next) => version = next,
                    Fenced => return version,
                    Stale => panic!("nobody else writes this record"),
                }
                yield_now().await;
            }
        };
        let take_over = async {
            assert!(peer.evict(fence.owner, 0).await.unwrap());
            while peer.claim(heir, &[seen(shard, 1)]).await.unwrap()[0].owner != Some(heir) {}
            peer.loaded(&grain).await.version
        };
        let (acknowledged, inherited) = join!(write_until_fenced, take_over);
        assert_eq!(acknowledged, inherited);
    }
}

pub async fn crossed_batches_do_not_deadlock(Cluster { store, peer, .. }: &Cluster) {
    let fence = store.owner().await;
    for version in 0..u64::from(ROUNDS) {
        let up: Vec<_> = (0..100)
            .map(|n| put(&n.to_string(), fence, version, "x"))
            .collect();
        let down: Vec<_> = up.iter().rev().cloned().collect();
        let (up, down) = join!(store.write_states(&up), peer.write_states(&down));
        for pair in all(up).into_iter().zip(all(down).into_iter().rev()) {
            let won = Applied(version + 1);
            assert!(pair == (won, Stale) || pair == (Stale, won), "{pair:?}");
        }
    }
    let last = all(store.load_states(&[key("0")]).await);
    assert_eq!(last[0].version, u64::from(ROUNDS));
}

pub async fn polls_miss_no_change(Cluster { store, peer, .. }: &Cluster) {
    let claims = [store, peer, store, peer]
        .into_iter()
        .zip(0..)
        .map(async |(store, lane)| {
            let me = store.joined().await;
            for round in 0..ROUNDS {
                store.claimed(me, lane * ROUNDS + round, 0).await;
                yield_now().await;
            }
        });
    let mut claims = std::pin::pin!(futures::future::maybe_done(join_all(claims)));
    let (mut cursor, mut known) = (Cursor::default(), BTreeMap::new());
    let mut last_poll = false;
    while !last_poll {
        last_poll = claims.as_mut().output_mut().is_some();
        let mut poll = peer.poll(cursor);
        let view = tokio::select! {
            biased;
            () = &mut claims, if !last_poll => poll.await,
            view = &mut poll => view,
        };
        let view = view.unwrap();
        for row in view.shards {
            let owner = row.owner.expect("nothing was released");
            assert!(
                view.members.iter().any(|member| member.id == owner),
                "not one snapshot"
            );
            known.insert(row.shard, owner);
        }
        cursor = view.cursor;
        yield_now().await;
    }
    assert_eq!(known.len(), 4 * ROUNDS as usize);
}
