//! Reminders.

use super::{Cluster, INTERFACE, ODD, all, kinds};
use crate::ErrorKind::TooLarge;
use crate::store::Verdict::{Applied, Fenced, Stale};
use crate::store::{
    DueQuery, Fence, RecordKey, ReminderRecord, ReminderWrite, ShardEpoch, StateRecord, Store,
    limits,
};

fn reminder(grain: &str, name: &str, generation: u64, due: i64) -> ReminderRecord {
    let key = RecordKey::new(INTERFACE, grain, name);
    ReminderRecord::new(key, 0, generation, due, name.to_owned())
}

fn set(reminder: &ReminderRecord, fence: Fence) -> ReminderWrite {
    let ReminderRecord {
        key,
        generation,
        due,
        schedule,
        ..
    } = reminder.clone();
    ReminderWrite::set(key, fence, generation, due, schedule)
}

async fn apply(store: &dyn Store, writes: &[ReminderWrite]) {
    assert_eq!(
        all(store.write_reminders(writes).await),
        vec![Applied(()); writes.len()]
    );
}

pub async fn set_replace_list_and_cancel(Cluster { store, peer, .. }: &Cluster) {
    let fence = store.owner().await;
    let (late, early) = (
        reminder("a", "z", u64::MAX, i64::MAX),
        reminder("a", "", 0, i64::MIN),
    );
    let neighbour = reminder("a\0", "z", 1, 5);
    apply(
        &**store,
        &[&late, &early, &neighbour].map(|new| set(new, fence)),
    )
    .await;
    let listed = peer.list_reminders(INTERFACE, "a").await.unwrap();
    assert_eq!(listed, [early.clone(), late.clone()]);
    let state = all(peer.load_states(std::slice::from_ref(&late.key)).await);
    assert_eq!(state, [StateRecord::default()]);

    let mut replaced = reminder("a", "z", 2, 7);
    replaced.schedule = "other".into();
    let cancel = ReminderWrite::cancel(early.key, fence);
    apply(&**store, &[set(&replaced, fence), cancel.clone(), cancel]).await;
    assert_eq!(
        peer.list_reminders(INTERFACE, "a").await.unwrap(),
        [replaced.clone()]
    );
    let due = DueQuery::new(INTERFACE, [0], i64::MAX, 10);
    assert_eq!(
        peer.due_reminders(&due).await.unwrap(),
        [neighbour, replaced]
    );
}

pub async fn an_advance_needs_the_delivered_occurrence(Cluster { store, peer, .. }: &Cluster) {
    let fence = store.owner().await;
    let (first, second) = (reminder("a", "tick", 1, 100), reminder("a", "tick", 1, 200));
    let is_stale = async |delivered: &ReminderRecord| {
        for next in [Some(999), None] {
            let advance = ReminderWrite::advance(delivered, fence, next);
            assert_eq!(all(store.write_reminders(&[advance]).await), [Stale]);
        }
    };
    is_stale(&first).await;
    apply(&**store, &[set(&first, fence)]).await;
    is_stale(&reminder("a", "tick", 2, 100)).await;
    let listed = peer.list_reminders(INTERFACE, "a").await.unwrap();
    assert_eq!(listed[0].occurrence(), first.occurrence());

    apply(
        &**store,
        &[ReminderWrite::advance(&first, fence, Some(200))],
    )
    .await;
    is_stale(&first).await;
    let due = DueQuery::new(INTERFACE, [0], 1000, 10);
    assert_eq!(
        peer.due_reminders(&due).await.unwrap(),
        std::slice::from_ref(&second)
    );
    assert_ne!(first.occurrence(), second.occurrence());

    apply(&**store, &[ReminderWrite::advance(&second, fence, None)]).await;
    is_stale(&second).await;
    assert_eq!(peer.due_reminders(&due).await.unwrap(), []);
}

pub async fn rows_are_fenced_ordered_and_fail_alone(Cluster { store, peer, .. }: &Cluster) {
    let old = store.owner().await;
    let fence = store.claimed(old.owner, 0, 1).await;
    let (first, second) = (reminder("a", "tick", 1, 100), reminder("a", "tick", 2, 100));
    let huge = vec![0; limits::SCHEDULE_BYTES + 1];
    let (writes, expected): (Vec<_>, Vec<_>) = [
        (set(&first, fence), Ok(Applied(()))),
        (
            ReminderWrite::cancel(first.key.clone(), fence),
            Ok(Applied(())),
        ),
        (set(&second, fence), Ok(Applied(()))),
        (ReminderWrite::advance(&first, fence, None), Ok(Stale)),
        (
            ReminderWrite::set(first.key.clone(), fence, 3, 0, huge),
            Err(TooLarge),
        ),
        (set(&first, old), Ok(Fenced)),
        (ReminderWrite::cancel(first.key.clone(), old), Ok(Fenced)),
        (ReminderWrite::advance(&second, old, None), Ok(Fenced)),
    ]
    .into_iter()
    .unzip();
    assert_eq!(kinds(store.write_reminders(&writes).await), expected);

    assert!(peer.evict(fence.owner, 0).await.unwrap());
    assert_eq!(
        all(store.write_reminders(&[set(&first, fence)]).await),
        [Fenced]
    );
    assert_eq!(peer.list_reminders(INTERFACE, "a").await.unwrap(), [second]);
}

pub async fn due_pages_hold_each_reminder_once(Cluster { store, peer, .. }: &Cluster) {
    let me = store.joined().await;
    let mut shards: Vec<_> = (0..3)
        .map(|shard| ShardEpoch::new(INTERFACE, shard, 0))
        .collect();
    shards.push(ShardEpoch::new("Other", 0, 0));
    store.claim(me, &shards).await.unwrap();

    let mut stored = Vec::new();
    for (grain, shard) in ODD.iter().zip((0..3).cycle()) {
        for (name, due) in ODD.iter().zip([5, 5, 5, -1, 9, 10].into_iter().cycle()) {
            stored.push(ReminderRecord {
                shard,
                ..reminder(grain, name, 1, due)
            });
        }
    }
    let mut writes: Vec<_> = stored
        .iter()
        .map(|new| set(new, Fence::new(new.shard, me, 1)))
        .collect();
    let other = RecordKey::new("Other", "a", "a");
    writes.push(ReminderWrite::set(other, Fence::new(0, me, 1), 1, 5, ""));
    apply(&**store, &writes).await;

    stored.retain(|reminder| reminder.shard != 1 && reminder.due < 10);
    stored.sort_by_key(|reminder| (reminder.due, reminder.key.clone()));
    for (since, limit) in [
        (i64::MIN, 1),
        (i64::MIN, 7),
        (5, 50),
        (6, limits::PAGE_ROWS),
    ] {
        let mut query = DueQuery::new(INTERFACE, [2, 0], 10, limit).since(since);
        let mut read = Vec::new();
        while read.len() <= stored.len() {
            let page = peer.due_reminders(&query).await.unwrap();
            assert!(page.len() <= limit);
            read.extend_from_slice(&page);
            match page.get(limit - 1) {
                Some(last) => query = query.after(last),
                None => break,
            }
        }
        assert_eq!(
            read,
            stored[stored.partition_point(|reminder| reminder.due < since)..]
        );
    }
    let no_shards = DueQuery::new(INTERFACE, [], 10, 10);
    assert_eq!(peer.due_reminders(&no_shards).await.unwrap(), []);
}
