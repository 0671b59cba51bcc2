//! Calls start once each, in the order of their first polls.

use tokio::task::coop::consume_budget;

use crate::rig::*;

everywhere!(
    nothing_is_sent_before_the_first_poll,
    the_first_poll_decides_the_order,
    a_spent_budget_reorders_nothing,
    a_spent_budget_reorders_nothing_behind_a_filter,
    order_holds_through_activation_and_deactivation,
    shared_turns_start_in_order_beside_a_busy_one,
    a_forgotten_call_runs_once,
);

fn numbers(count: usize) -> Vec<String> {
    (0..count).map(|n| n.to_string()).collect()
}

async fn nothing_is_sent_before_the_first_poll(plan: Plan) {
    let rig = plan.start().await;
    let unpolled = (rig.probe("a").instance(), rig.probe("a").instance().send());
    rig.settle().await;
    drop(unpolled);
    assert_eq!(rig.lives.events(), ["bystander#1 activated"]);
}

async fn the_first_poll_decides_the_order(plan: Plan) {
    let (rig, log) = (plan.start().await, Log::default());
    let a = rig.active("a").await;
    let (made_first, made_second) = (a.write(log.act(1)), a.write(log.act(0)));
    let (early, late) = (begun(made_second), begun(made_first));
    late.await.unwrap();
    early.await.unwrap();
    assert_eq!(log.events(), numbers(2));
}

async fn a_spent_budget_reorders_nothing(plan: Plan) {
    let (rig, log) = (plan.start().await, Log::default());
    let a = rig.active("a").await;
    let calls = (0..3000).map(move |n| match n % 7 {
        0 => a.read(log.act(n)).map(|result| result.map(drop)).boxed(),
        1 => a.write(log.act(n)).send().boxed(),
        _ => a.write(log.act(n)).map(|result| result.map(drop)).boxed(),
    });
    let results = tokio::spawn(join_all(calls)).await.unwrap();
    assert!(results.iter().all(Result::is_ok));
    assert_eq!(log.events(), numbers(3000));
}

async fn a_spent_budget_reorders_nothing_behind_a_filter(plan: Plan) {
    struct PassAll;
    impl orleans::Filter for PassAll {}

    a_spent_budget_reorders_nothing(plan.silo(|silo| silo.filter(PassAll))).await;
}

async fn order_holds_through_activation_and_deactivation(plan: Plan) {
    let slowly = |_| yield_now().map(Ok);
    let rig = plan.on_activate(slowly).on_deactivate(slowly).start().await;
    let (a, log) = (rig.probe("a"), Log::default());
    let calls = (0..500).map(|n| {
        a.write(act(move |me| async move {
            log.push(n);
            if n % 10 == 9 {
                me.cx.deactivate();
            }
        }))
    });
    for (n, instance) in (0..).zip(join_all(calls).await) {
        assert_eq!(instance.unwrap(), n / 10 + 1);
    }
    assert_eq!(log.events(), numbers(500));
}

async fn shared_turns_start_in_order_beside_a_busy_one(plan: Plan) {
    let (rig, log) = (plan.start().await, Log::default());
    let a = rig.active("a").await;
    let gate = Gate::new();
    let busy = sent(a.read(act(move |_| async move {
        for _ in 0..20_000 {
            consume_budget().await;
        }
        // It could otherwise end while this thread is preempted in `sent`.
        gate.pass().await;
    })));
    join_all((0..100).map(|n| a.read(log.act(n)))).await;
    gate.open();
    busy.await.unwrap();
    assert_eq!(log.events(), numbers(100));
}

async fn a_forgotten_call_runs_once(plan: Plan) {
    let (rig, log) = (plan.start().await, Log::default());
    let (a, gate, _held) = rig.held("a").await;
    let call = forever(std::sync::Mutex::new(None));
    *call.lock().unwrap() = Some(sent(a.write(log.act("forgotten"))));
    gate.open();
    a.write(log.act("next")).await.unwrap();
    assert_eq!(log.events(), ["forgotten", "next"]);
}
