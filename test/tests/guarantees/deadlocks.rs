//! Calls that would wait for themselves fail, and no others do.

use crate::rig::*;

everywhere!(
    a_call_to_oneself_fails_at_once,
    a_call_back_names_the_chain,
    only_shared_into_shared_may_come_back,
    a_shared_call_back_runs_ahead_of_queued_calls,
    activate_is_part_of_the_chain,
    on_deactivate_is_part_of_the_chain,
    a_timer_is_part_of_its_own_chain,
    separate_chains_lose_exactly_one_call,
    a_dropped_call_is_no_longer_waited_for,
    an_ended_turn_waits_for_nothing,
    one_way_calls_start_a_fresh_chain,
    a_long_chain_needs_no_stack,
);
in_paused_time!(
    a_ring_of_chains_is_found_within_two_seconds,
    a_queued_writer_can_close_the_cycle,
    a_long_wait_is_no_deadlock,
    a_timed_out_call_is_no_longer_waited_for,
);

fn writes(key: &'static str, then: Act) -> Act {
    try_act(move |me| me.probe(key).write(then))
}

fn reads(key: &'static str, then: Act) -> Act {
    try_act(move |me| me.probe(key).read(then))
}

fn after(gate: Gate, key: &'static str) -> Act {
    try_act(move |me| async move {
        gate.pass().await;
        me.probe(key).read(nothing()).await
    })
}

async fn a_call_to_oneself_fails_at_once(plan: Plan) {
    let rig = plan.start().await;
    let calls_itself = act(|me| async move {
        assert_fails(me.cx.this().instance().await, Deadlock, NotRun);
    });
    rig.active("a").await.write(calls_itself).await.unwrap();
}

async fn a_call_back_names_the_chain(plan: Plan) {
    let rig = plan.start().await;
    for _cold_and_then_active in 0..2 {
        let round_trip = reads("b", writes("c", reads("a", nothing())));
        let message = assert_fails(rig.probe("a").write(round_trip).await, Deadlock, Ran);
        let chain = "probe/a.write -> probe/b.read -> probe/c.write -> probe/a.read";
        assert_mentions(&message, &[chain]);
    }
}

async fn only_shared_into_shared_may_come_back(plan: Plan) {
    let rig = plan.options(|o| o.max_overlap(1)).start().await;
    let a = rig.active("a").await;
    a.read(writes("b", reads("a", nothing()))).await.unwrap();
    let exclusive = a.read(writes("b", writes("a", nothing())));
    assert_fails(exclusive.await, Deadlock, Ran);
}

async fn a_shared_call_back_runs_ahead_of_queued_calls(plan: Plan) {
    let (rig, gate, log) = (plan.start().await, Gate::new(), Log::default());
    let a = rig.active("a").await;
    let outer = sent(a.read(try_act(move |me| async move {
        gate.pass().await;
        me.probe("b").write(reads("a", log.act("back"))).await
    })));
    let queued = sent(a.write(log.act("queued")));
    rig.settle().await;
    gate.open();
    outer.await.unwrap();
    queued.await.unwrap();
    assert_eq!(log.events(), ["back", "queued"]);
}

async fn activate_is_part_of_the_chain(plan: Plan) {
    let calls_a = |me: Me| async move {
        if me.is("b") {
            me.probe("a").instance().await?;
        }
        Ok(())
    };
    let rig = plan.on_activate(calls_a).start().await;
    let result = rig.probe("a").write(writes("b", nothing())).await;
    let message = assert_fails(result, ActivationFailed, Ran);
    let chain = "probe/a.write -> probe/b.activate -> probe/a.instance";
    assert_mentions(&message, &["deadlock", chain]);
}

async fn on_deactivate_is_part_of_the_chain(plan: Plan) {
    let log = Log::default();
    let calls_itself = move |me: Me| async move {
        log.push(assert_fails(
            me.cx.this().instance().await,
            Deadlock,
            NotRun,
        ));
        Ok(())
    };
    let rig = plan.on_deactivate(calls_itself).start().await;
    let ends = act(|me| async move { me.cx.deactivate() });
    rig.probe("a").write(ends).await.unwrap();
    rig.lives.sees("a#1 dropped").await;
    assert_mentions(&log.events()[0], &["probe/a.on_deactivate -> probe/a"]);
}

async fn a_timer_is_part_of_its_own_chain(plan: Plan) {
    let (rig, log) = (plan.start().await, Log::default());
    let arms = act(move |me| async move {
        me.cx.after(ms(0), async move |grain: &mut ProbeGrain| {
            let result = grain.me.probe("b").write(reads("a", nothing())).await;
            log.push(assert_fails(result, Deadlock, Ran));
            log.push("fired");
        });
    });
    rig.probe("a").write(arms).await.unwrap();
    log.sees("fired").await;
    assert_mentions(&log.events()[0], &["probe/a.timer -> probe/b.write"]);
}

#[track_caller]
fn assert_one_victim(results: Vec<Result<u64>>) -> String {
    let mut failures: Vec<_> = results.into_iter().filter(Result::is_err).collect();
    assert_eq!(failures.len(), 1, "{failures:?}");
    assert_fails(failures.remove(0), Deadlock, Ran)
}

async fn separate_chains_lose_exactly_one_call(plan: Plan) {
    let (rig, gate, log) = (plan.start().await, Gate::new(), Log::default());
    let calls = [("a", "b"), ("b", "a")].map(|(from, to)| {
        sent(rig.probe(from).write(try_act(move |me| async move {
            gate.pass().await;
            let result = me.probe(to).write(log.act("ran")).await;
            result.inspect_err(|error| assert_eq!(error.outcome(), NotRun))
        })))
    });
    gate.reached(2).await;
    gate.open();
    let message = assert_one_victim(join_all(calls).await);
    assert_mentions(
        &message,
        &["probe/a.write -> probe/b", "probe/b.write -> probe/a"],
    );
    assert_eq!(log.events(), ["ran"]);
}

async fn a_ring_of_chains_is_found_within_two_seconds(plan: Plan) {
    let (rig, gate) = (plan.start().await, Gate::new());
    let ring = [("a", "b"), ("b", "c"), ("c", "d"), ("d", "a")];
    let calls = ring.map(|(from, to)| sent(rig.probe(from).write(after(gate, to))));
    gate.reached(4).await;
    gate.open();
    let began = Instant::now();
    assert_one_victim(join_all(calls).await);
    assert!(began.elapsed() <= secs(2));
}

/// The read of `a` could overlap the running one, were it not for the write queued between them.
async fn a_queued_writer_can_close_the_cycle(plan: Plan) {
    let (rig, gate) = (plan.start().await, Gate::new());
    let (a, b) = (rig.probe("a"), rig.probe("b"));
    let calls = [
        a.read(after(gate, "b")),
        b.write(after(gate, "a")),
        a.write(nothing()),
    ];
    let calls = calls.map(sent);
    gate.reached(2).await;
    gate.open();
    let began = Instant::now();
    assert_one_victim(join_all(calls).await);
    assert!(began.elapsed() <= secs(2));
}

async fn a_long_wait_is_no_deadlock(plan: Plan) {
    let rig = plan.start().await;
    let slow = sent(rig.probe("c").write(act(|_| sleep(secs(20)))));
    let waits = ["a", "b"].map(|key| rig.probe(key).write(writes("c", nothing())));
    assert!(join_all(waits).await.iter().all(Result::is_ok));
    slow.await.unwrap();
}

/// Once `gate` opens, calls `a`, which has stopped waiting for this turn.
fn calls_back(gate: Gate, log: Log) -> Act {
    act(move |me| async move {
        gate.pass().await;
        let call = me.probe("a").instance().timeout(secs(20));
        log.push(format!("{:?}", call.await));
    })
}

/// Checks that the call back waits for the turn that `a` is in, and then runs.
async fn assert_call_back_waits(rig: &Rig, in_a: Gate, in_b: Gate, log: Log) {
    in_a.reached(1).await;
    in_b.open();
    rig.settle().await;
    in_a.open();
    rig.active("b").await;
    assert_eq!(log.events(), ["Ok(1)"]);
}

async fn a_dropped_call_is_no_longer_waited_for(plan: Plan) {
    let (rig, in_a, in_b, log) = (plan.start().await, Gate::new(), Gate::new(), Log::default());
    let _outer = sent(rig.probe("a").write(act(move |me| async move {
        let call = sent(me.probe("b").write(calls_back(in_b, log)));
        in_b.reached(1).await;
        drop(call);
        in_a.pass().await;
    })));
    assert_call_back_waits(&rig, in_a, in_b, log).await;
}

async fn a_timed_out_call_is_no_longer_waited_for(plan: Plan) {
    let (rig, in_a, in_b, log) = (plan.start().await, Gate::new(), Gate::new(), Log::default());
    let _outer = sent(rig.probe("a").write(act(move |me| async move {
        let call = me.probe("b").write(calls_back(in_b, log)).timeout(secs(1));
        assert_fails(call.await, Timeout, Unknown);
        in_a.pass().await;
    })));
    assert_call_back_waits(&rig, in_a, in_b, log).await;
}

async fn an_ended_turn_waits_for_nothing(plan: Plan) {
    let (rig, in_a, in_b, log) = (plan.start().await, Gate::new(), Gate::new(), Log::default());
    let leaves_a_call = act(move |me| async move {
        tokio::spawn(sent(me.probe("b").write(calls_back(in_b, log))));
    });
    rig.probe("a").write(leaves_a_call).await.unwrap();
    let _next = sent(rig.probe("a").write(in_a.act()));
    assert_call_back_waits(&rig, in_a, in_b, log).await;
}

async fn one_way_calls_start_a_fresh_chain(plan: Plan) {
    let (rig, in_a, in_b, log) = (plan.start().await, Gate::new(), Gate::new(), Log::default());
    let _outer = sent(rig.probe("a").write(act(move |me| async move {
        let call = me.probe("b").write(calls_back(in_b, log));
        call.send().await.unwrap();
        in_a.pass().await;
    })));
    assert_call_back_waits(&rig, in_a, in_b, log).await;
}

async fn a_long_chain_needs_no_stack(plan: Plan) {
    fn descend(depth: u32) -> Act {
        try_act(move |me| match depth {
            0 => me.probe("top").instance(),
            _ => me.probe(&depth.to_string()).write(descend(depth - 1)),
        })
    }
    let rig = plan.start().await;
    for _cold_and_then_active in 0..2 {
        let result = rig.probe("top").write(descend(1500)).await;
        assert_fails(result, Deadlock, Ran);
    }
}
