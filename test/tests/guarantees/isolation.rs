//! A grain that blocks its thread, or is never idle, holds up no other.
//!
//! Each test holds a turn blocked until the others have made progress, so a fault shows as a hang.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use orleans::store::MemoryStore;
use tokio::runtime::Handle;
use tokio::task::coop::consume_budget;
use tokio::task::{JoinHandle, block_in_place};

use crate::rig::*;

on_workers!(
    calls_timers_and_timeouts_pass_a_blocked_turn,
    one_free_worker_is_enough,
    calls_that_wait_for_a_blocked_turn_hold_up_nobody,
    a_single_lane_is_no_bottleneck,
    grains_queued_behind_a_blocked_turn_run,
    a_reply_does_not_wait_for_the_next_turn,
    a_slow_grains_reply_does_not_wait_for_its_next_turn,
    a_timer_set_just_before_a_blocked_turn_fires,
    a_slow_grain_queued_just_before_a_blocked_turn_runs,
    a_deadlock_met_just_before_a_blocked_turn_is_broken,
    a_callee_runs_while_its_caller_blocks,
    a_turn_may_block_on_a_write_long_after_its_lane_was_replaced,
);
everywhere!(
    busy_grains_starve_no_quiet_one,
    a_spent_budget_ends_the_batch
);

/// Blocks a turn of `key`, from a task, since a direct turn blocks its caller.
async fn block(rig: &Rig, key: &str, gate: Gate) -> JoinHandle<Result<u64>> {
    let probe = rig.active(key).await;
    // Long enough for the silo's own tasks and its watchdog to fall asleep.
    sleep(ms(150)).await;
    let call = tokio::spawn(probe.write(gate.blocking_act()));
    gate.blocked();
    call
}

/// Queues the calls on one lane, as one batch.
async fn in_one_batch<const N: usize>(rig: &Rig, calls: [(&'static str, Act); N]) {
    for (key, _) in &calls {
        rig.active(key).await;
    }
    let sends = act(move |me| async move {
        let sends = calls.map(|(key, act)| me.probe(key).write(act).send());
        assert!(join_all(sends).await.iter().all(Result::is_ok));
    });
    rig.probe("sender").write(sends).await.unwrap();
}

async fn assert_others_run(rig: &Rig) {
    for key in 0..4 {
        let naps = rig.probe(&key.to_string()).write(act(|_| sleep(ms(1))));
        tokio::spawn(naps).await.unwrap().unwrap();
    }
    let never = rig.probe("never").write(act(|_| pending())).timeout(ms(10));
    assert_eq!(never.await.unwrap_err().kind(), Timeout);
}

async fn calls_timers_and_timeouts_pass_a_blocked_turn(plan: Plan) {
    let (rig, gate) = (plan.start().await, Gate::new());
    let blocked = block(&rig, "a", gate).await;
    sleep(ms(1)).await;
    assert_others_run(&rig).await;
    let behind = rig.probe("a").instance().timeout(ms(10));
    rig.assert_expired_in_queue(behind.await).await;
    gate.open();
    blocked.await.unwrap().unwrap();
}

async fn one_free_worker_is_enough(plan: Plan) {
    let (rig, gates) = (plan.start().await, [Gate::new(), Gate::new()]);
    block(&rig, "a", gates[0]).await;
    block(&rig, "b", gates[1]).await;
    assert_others_run(&rig).await;
    gates.into_iter().for_each(Gate::open);
}

async fn calls_that_wait_for_a_blocked_turn_hold_up_nobody(plan: Plan) {
    let (rig, gate) = (plan.start().await, Gate::new());
    let blocked = block(&rig, "blocked", gate).await;
    let waiting = (0..8).map(|_| tokio::spawn(rig.probe("blocked").write(nothing())));
    let calls = Vec::from_iter(waiting.chain([blocked]));
    assert_others_run(&rig).await;
    gate.open();
    for call in calls {
        call.await.unwrap().unwrap();
    }
}

async fn a_single_lane_is_no_bottleneck(plan: Plan) {
    let (rig, gate) = (plan.config(|c| c.lanes(1)).start().await, Gate::new());
    block(&rig, "a", gate).await;
    assert_others_run(&rig).await;
    gate.open();
}

async fn grains_queued_behind_a_blocked_turn_run(plan: Plan) {
    let (rig, gate, log) = (plan.start().await, Gate::new(), Log::default());
    in_one_batch(&rig, [("a", gate.blocking_act()), ("b", log.act("ran"))]).await;
    log.sees("ran").await;
    gate.open();
}

async fn a_reply_does_not_wait_for_the_next_turn(plan: Plan) {
    let rig = plan.start().await;
    let ((a, start, _held), gates) = (rig.held("a").await, [(); 4].map(|()| Gate::new()));
    let calls = gates.map(|gate| tokio::spawn(sent(a.write(gate.blocking_act()))));
    rig.settle().await;
    start.open();
    for (gate, call) in gates.into_iter().zip(calls) {
        gate.blocked();
        assert_others_run(&rig).await;
        gate.open();
        call.await.unwrap().unwrap();
    }
}

/// Has the silo take a grain for one that is slow.
fn dawdle() {
    std::thread::sleep(ms(30));
}

async fn a_slow_grains_reply_does_not_wait_for_its_next_turn(plan: Plan) {
    let (rig, first, second) = (plan.start().await, Gate::new(), Gate::new());
    let a = rig.probe("a");
    let slow = tokio::spawn(a.write(act(move |_| async move {
        first.pass().await;
        dawdle();
        yield_now().await;
    })));
    first.reached(1).await;
    let _next = sent(a.write(second.blocking_act()));
    rig.settle().await;
    first.open();
    slow.await.unwrap().unwrap();
    second.open();
}

/// Whether two turns share a batch depends on how fast the first is, so tests try several times.
const TRIES: usize = 10;

async fn a_timer_set_just_before_a_blocked_turn_fires(plan: Plan) {
    let rig = plan.start().await;
    for _ in 0..TRIES {
        let (gate, log) = (Gate::new(), Log::default());
        let fire = async move |_: &mut ProbeGrain| log.push("fired");
        let arms_and_calls = act(move |me| async move {
            me.cx.after(ms(1), fire);
            let _ = me.probe("b").write(gate.blocking_act()).send().await;
        });
        rig.active("b").await;
        rig.probe("a").write(arms_and_calls).send().await.unwrap();
        log.sees("fired").await;
        gate.open();
    }
}

async fn a_slow_grain_queued_just_before_a_blocked_turn_runs(plan: Plan) {
    let rig = plan.start().await;
    for _ in 0..TRIES {
        let (gate, log) = (Gate::new(), Log::default());
        rig.active("b").await;
        let slow = rig.probe("a").write(act(|_| async { dawdle() }));
        slow.send().await.unwrap();
        sleep(ms(40)).await;
        let sends = act(move |me| async move {
            let _ = me.probe("a").write(log.act("ran")).send().await;
            let _ = me.probe("b").write(gate.blocking_act()).send().await;
        });
        rig.probe("sender").write(sends).await.unwrap();
        log.sees("ran").await;
        gate.open();
    }
}

async fn a_deadlock_met_just_before_a_blocked_turn_is_broken(plan: Plan) {
    let (rig, both, blocker) = (plan.start().await, Gate::new(), Gate::new());
    rig.active("c").await;
    let calls = [("a", "b"), ("b", "a")].map(|(from, to)| {
        sent(rig.probe(from).write(try_act(move |me| async move {
            both.pass().await;
            let call = sent(me.probe(to).instance());
            me.probe("c").write(blocker.blocking_act()).send().await?;
            call.await
        })))
    });
    both.reached(2).await;
    both.open();
    let results = join_all(calls).await;
    blocker.open();
    assert_eq!(results.iter().filter(|result| result.is_ok()).count(), 1);
}

async fn a_callee_runs_while_its_caller_blocks(plan: Plan) {
    let (rig, gate) = (plan.start().await, Gate::new());
    let waits_for_b = act(move |me| async move {
        let opens = act(move |_| async move { gate.open() });
        me.probe("b").write(opens).send().await.unwrap();
        gate.block();
    });
    let call = rig.active("a").await.write(waits_for_b);
    tokio::spawn(call).await.unwrap().unwrap();
}

async fn a_turn_may_block_on_a_write_long_after_its_lane_was_replaced(plan: Plan) {
    let store = Arc::new(MemoryStore::new());
    let rig = plan.silo(|silo| silo.custom_store(store)).start().await;
    let writes = |blocks: bool| {
        try_act(move |me| async move {
            let mut state = me.cx.load::<u64>("count").await?;
            *state += 1;
            if !blocks {
                return state.write().await;
            }
            std::thread::sleep(ms(50));
            block_in_place(|| Handle::current().block_on(state.write()))
        })
    };
    rig.probe("a").write(writes(true)).await.unwrap();
    rig.probe("b").write(writes(false)).await.unwrap();
}

async fn busy_grains_starve_no_quiet_one(plan: Plan) {
    fn sends_itself_more(stop: &'static AtomicBool) -> Act {
        act(move |me| async move {
            if !stop.load(SeqCst) {
                let _ = me.cx.this().write(sends_itself_more(stop)).send().await;
            }
        })
    }
    let (rig, stop) = (plan.start().await, forever(AtomicBool::new(false)));
    for n in 0..3 {
        let floods = rig.probe(&format!("floods {n}"));
        floods.write(sends_itself_more(stop)).await.unwrap();
        let called = rig.probe(&format!("called {n}"));
        tokio::spawn(async move { while called.instance().await.is_ok() && !stop.load(SeqCst) {} });
    }
    assert_others_run(&rig).await;
    stop.store(true, SeqCst);
}

/// A turn that is polled with no budget left gets nowhere, and must be polled again.
async fn a_spent_budget_ends_the_batch(plan: Plan) {
    let rig = plan.start().await;
    let calls = (0..100).map(|key| {
        rig.probe(&key.to_string()).write(act(|_| async {
            let mut work = std::pin::pin!(async {
                for _ in 0..1280 {
                    consume_budget().await;
                }
            });
            let mut polls = 0;
            std::future::poll_fn(|cx| {
                polls += 1;
                work.as_mut().poll(cx)
            })
            .await;
            assert!(polls <= 30, "{polls} polls for ten budgets of work");
        }))
    });
    for result in join_all(calls).await {
        result.unwrap();
    }
}
