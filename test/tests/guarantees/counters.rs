//! What a silo counts.

use orleans::QueueKind;

use crate::rig::*;

cases!(work_items_and_direct_turns_are_counted_apart:
    queued = Queued on OneThread, direct = Direct on OneThread);
cases!(a_full_ring_spills_and_loses_nothing: queued = Queued on OneThread);
everywhere!(silos_share_nothing);

async fn work_items_and_direct_turns_are_counted_apart(plan: Plan) {
    let rig = plan.start().await;
    let a = rig.active("a").await;
    let before = rig.silo.stats();
    for _ in 0..50 {
        a.instance().await.unwrap();
    }
    let after = rig.silo.stats();
    let work_items = after.completed_work_items() - before.completed_work_items();
    let expected = if rig.route == Route::Direct {
        (0, 50)
    } else {
        (50, 0)
    };
    assert_eq!((work_items, after.direct_turns()), expected);
    let collisions = (after.lock_contentions(), after.ring_retries());
    assert_eq!(collisions, (0, 0), "one thread has nobody to collide with");
}

async fn a_full_ring_spills_and_loses_nothing(plan: Plan) {
    let rig = plan.config(|c| c.queue(QueueKind::Ring)).start().await;
    let call = |key: u32| sent(rig.probe(&key.to_string()).instance());
    let calls: Vec<_> = (0..10_000).map(call).collect();
    assert!(rig.silo.stats().overflows() > 0);
    assert!(join_all(calls).await.iter().all(Result::is_ok));
    assert_eq!(rig.silo.stats().activations(), 10_000);
}

async fn silos_share_nothing(plan: Plan) {
    let (other, rig) = (Plan::new(plan.route).start().await, plan.start().await);
    let _held = other.held("a").await;
    assert_eq!(rig.silo.stats().completed_work_items(), 0);
    rig.active("a").await;
    rig.silo.shutdown().await.unwrap();
    other.active("b").await;
}
