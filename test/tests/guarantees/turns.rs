//! Which turns may overlap.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use tokio::task::coop::consume_budget;

use crate::rig::*;

everywhere!(
    an_exclusive_turn_overlaps_nothing,
    shared_turns_overlap,
    a_waiting_exclusive_turn_is_not_starved,
    overlap_is_bounded,
    a_busy_shared_turn_starves_no_sibling,
    stateless_workers_are_added_up_to_their_limit,
    an_idle_stateless_worker_is_reused,
    a_stateless_worker_can_call_its_own_key,
);

async fn an_exclusive_turn_overlaps_nothing(plan: Plan) {
    let (rig, log) = (plan.start().await, Log::default());
    let (a, gate, held) = rig.held("a").await;
    let behind = [
        sent(a.read(log.act("read"))),
        sent(a.write(log.act("write"))),
    ];
    rig.settle().await;
    log.push("opened");
    gate.open();
    held.await.unwrap();
    join_all(behind).await;
    assert_eq!(log.events(), ["opened", "read", "write"]);
}

async fn shared_turns_overlap(plan: Plan) {
    let (rig, gate) = (plan.start().await, Gate::new());
    let a = rig.active("a").await;
    let reads: Vec<_> = (0..300).map(|_| sent(a.read(gate.act()))).collect();
    gate.reached(300).await;
    gate.open();
    assert!(join_all(reads).await.iter().all(Result::is_ok));
}

async fn a_waiting_exclusive_turn_is_not_starved(plan: Plan) {
    let (rig, gate, log) = (plan.start().await, Gate::new(), Log::default());
    let a = rig.active("a").await;
    let calls = [
        sent(a.read(gate.act())),
        sent(a.write(log.act("write"))),
        sent(a.read(log.act("later read"))),
    ];
    rig.settle().await;
    log.push("opened");
    gate.open();
    join_all(calls).await;
    assert_eq!(log.events(), ["opened", "write", "later read"]);
}

async fn overlap_is_bounded(plan: Plan) {
    let rig = plan.options(|o| o.max_overlap(3)).start().await;
    let (a, first, rest) = (rig.active("a").await, Gate::new(), Gate::new());
    let mut calls = vec![sent(a.read(first.act()))];
    calls.extend((0..5).map(|_| sent(a.read(rest.act()))));
    rest.reached(2).await;
    rig.settle().await;
    assert_eq!(rest.arrivals(), 2);
    first.open();
    rest.reached(3).await;
    rig.settle().await;
    assert_eq!(rest.arrivals(), 3);
    rest.open();
    assert!(join_all(calls).await.iter().all(Result::is_ok));
}

/// Overlapping turns share one task's budget, and the busy one spends all of it on every poll.
async fn a_busy_shared_turn_starves_no_sibling(plan: Plan) {
    let rig = plan.start().await;
    let a = rig.active("a").await;
    for busy_one in 0..2 {
        let (done, both) = (forever(AtomicBool::new(false)), Gate::new());
        let turn = |index| {
            a.read(act(move |_| async move {
                both.pass().await;
                while index == busy_one && !done.load(SeqCst) {
                    consume_budget().await;
                }
                sleep(ms(5)).await;
                done.store(true, SeqCst);
            }))
        };
        let calls = [sent(turn(0)), sent(turn(1))];
        both.reached(2).await;
        both.open();
        assert!(join_all(calls).await.iter().all(Result::is_ok));
    }
}

async fn stateless_workers_are_added_up_to_their_limit(plan: Plan) {
    let rig = plan.options(|o| o.stateless_workers(3)).start().await;
    let (a, gate) = (rig.probe("a"), Gate::new());
    let calls: Vec<_> = (0..9).map(|_| sent(a.write(gate.act()))).collect();
    gate.reached(3).await;
    rig.settle().await;
    assert_eq!(gate.arrivals(), 3);
    gate.open();
    let results = join_all(calls).await.into_iter();
    let mut instances: Vec<_> = results.map(Result::unwrap).collect();
    instances.sort_unstable();
    instances.dedup();
    assert_eq!(instances, [1, 2, 3]);
}

async fn an_idle_stateless_worker_is_reused(plan: Plan) {
    let rig = plan.options(|o| o.stateless_workers(64)).start().await;
    for _ in 0..200 {
        rig.active("a").await;
    }
    // A caller can hear of the reply just before the worker is idle again.
    assert!(rig.silo.stats().activations() <= 8);
}

async fn a_stateless_worker_can_call_its_own_key(plan: Plan) {
    let rig = plan.options(|o| o.stateless_workers(2)).start().await;
    let again = try_act(|me| me.cx.this().instance());
    rig.probe("a").write(again).await.unwrap();
    assert_eq!(rig.silo.stats().activations(), 2);
}
