//! Deadlines, dropped calls and headers: what a turn knows of its caller.

use orleans::prelude::*;
use serde::{Deserialize, Serialize};

use crate::rig::*;

everywhere!(
    a_dropped_call_runs_on_and_sees_it,
    a_timed_out_call_runs_on_and_sees_it,
    a_queued_call_that_expired_never_starts,
    a_queued_call_that_was_dropped_never_starts,
    a_call_with_no_time_never_starts,
    a_one_way_call_does_not_expire,
    the_longest_timeout_is_no_timeout,
    headers_and_the_deadline_flow_down_the_chain,
    a_one_way_call_keeps_headers_but_not_the_deadline,
    a_call_inherits_from_where_it_was_created,
    each_poll_sees_its_own_call,
    a_spawned_task_has_no_running_call,
    headers_are_bounded,
    headers_that_nobody_read_do_not_reach_the_next_call,
);
in_paused_time!(calls_time_out_after_thirty_seconds, a_timeout_is_on_time);
cases!(a_call_that_expired_while_a_value_was_dropped_never_starts: queued = Queued on OneThread);

fn awaits_cancellation(gate: Gate, log: Log) -> Act {
    act(move |_| async move {
        gate.pass().await;
        call::cancelled().await;
        yield_now().await;
        log.push(format!("cancelled: {}", call::is_cancelled()));
    })
}

async fn a_dropped_call_runs_on_and_sees_it(plan: Plan) {
    let (rig, gate, log) = (plan.start().await, Gate::new(), Log::default());
    let a = rig.active("a").await;
    let attended = act(|_| async { assert!(!call::is_cancelled()) });
    a.write(attended).await.unwrap();
    gate.open();
    let call = sent(a.write(awaits_cancellation(gate, log)));
    gate.reached(1).await;
    drop(call);
    assert_eq!(a.instance().await.unwrap(), 1);
    assert_eq!(log.events(), ["cancelled: true"]);
}

async fn a_timed_out_call_runs_on_and_sees_it(plan: Plan) {
    let (rig, log) = (plan.start().await, Log::default());
    let a = rig.active("a").await;
    // On a loaded machine a short deadline can pass before the turn starts.
    for timeout in (0..).map(|doublings| ms(20 << doublings)) {
        let gate = Gate::new();
        let call = a.write(awaits_cancellation(gate, log)).timeout(timeout);
        let result = call.await;
        gate.open();
        assert_eq!(a.instance().await.unwrap(), 1);
        if gate.arrivals() == 1 {
            assert_mentions(&assert_fails(result, Timeout, Unknown), &["probe/a.write"]);
            break;
        }
    }
    assert_eq!(log.events(), ["cancelled: true"]);
}

async fn a_queued_call_that_expired_never_starts(plan: Plan) {
    let (rig, log) = (plan.start().await, Log::default());
    let (a, gate, _held) = rig.held("a").await;
    let live = sent(a.write(log.act("live")));
    let expired = a.write(log.act("expired")).timeout(ms(20)).await;
    rig.assert_expired_in_queue(expired).await;
    gate.open();
    live.await.unwrap();
    a.instance().await.unwrap();
    assert_eq!(log.events(), ["live"]);
}

async fn a_queued_call_that_was_dropped_never_starts(plan: Plan) {
    let (rig, gate, log) = (plan.start().await, Gate::new(), Log::default());
    let a = rig.active("a").await;
    let _held = sent(a.read(gate.act()));
    let dropped = sent(a.write(log.act("dropped")));
    let behind = sent(a.read(log.act("behind")));
    rig.settle().await;
    drop(dropped);
    behind.await.unwrap();
    gate.open();
    a.instance().await.unwrap();
    assert_eq!(log.events(), ["behind"]);
}

async fn a_call_with_no_time_never_starts(plan: Plan) {
    let (rig, log) = (plan.start().await, Log::default());
    let a = rig.active("a").await;
    let result = a.write(log.act("ran")).timeout(Duration::ZERO).await;
    assert_fails(result, Timeout, NotRun);
    a.instance().await.unwrap();
    assert!(!log.has("ran"));
}

async fn a_one_way_call_does_not_expire(plan: Plan) {
    let (rig, log) = (plan.start().await, Log::default());
    let (a, gate, _held) = rig.held("a").await;
    let mut timeout = ms(20);
    while a
        .write(log.act("ran"))
        .timeout(timeout)
        .send()
        .await
        .is_err()
    {
        timeout *= 2;
    }
    sleep(timeout * 2).await;
    gate.open();
    log.sees("ran").await;
}

async fn the_longest_timeout_is_no_timeout(plan: Plan) {
    let rig = plan.config(|c| c.call_timeout(Duration::MAX)).start().await;
    let nested = try_act(|me| me.probe("b").write(act(|_| sleep(ms(50)))));
    let call = rig.probe("a").write(nested).timeout(Duration::MAX);
    assert_eq!(call.await.unwrap(), 1);
}

async fn headers_and_the_deadline_flow_down_the_chain(plan: Plan) {
    let rig = plan.start().await;
    let outer = try_act(|me| async move {
        let deadline = call::deadline().unwrap();
        assert!(deadline > Instant::now() + secs(500));
        let inner = act(move |_| async move {
            assert_eq!(call::deadline(), Some(deadline));
            assert_eq!(call::header("user").unwrap(), "ada");
            assert_eq!(call::header("hop").unwrap(), "2");
            assert_eq!(call::header("absent"), None);
        });
        let result = me.probe("b").write(inner).header("hop", "2").await;
        assert_eq!(call::header("hop").unwrap(), "1");
        result
    });
    rig.active("b").await;
    let call = rig.active("a").await.write(outer).timeout(secs(600));
    call.header("user", "ada").header("hop", "1").await.unwrap();
}

async fn a_one_way_call_keeps_headers_but_not_the_deadline(plan: Plan) {
    let (rig, log) = (plan.start().await, Log::default());
    let inner = act(move |_| async move {
        log.push(format!("{:?} {:?}", call::header("user"), call::deadline()));
    });
    let outer = try_act(|me| me.probe("b").write(inner).send());
    let call = rig.probe("a").write(outer).header("user", "ada");
    call.await.unwrap();
    rig.active("b").await;
    assert_eq!(log.events(), [r#"Some("ada") None"#]);
}

async fn a_call_inherits_from_where_it_was_created(plan: Plan) {
    let rig = plan.start().await;
    let outer = try_act(|me| async move {
        let deadline = call::deadline();
        let inner = act(move |_| async move {
            assert_eq!(call::header("user").unwrap(), "ada");
            assert_eq!(call::deadline(), deadline);
        });
        tokio::spawn(me.probe("b").write(inner)).await.unwrap()
    });
    let call = rig.probe("a").write(outer).header("user", "ada");
    call.await.unwrap();
}

async fn each_poll_sees_its_own_call(plan: Plan) {
    let rig = plan.start().await;
    let a = rig.active("a").await;
    let calls = (0..50).map(|n| {
        let check = act(move |me| async move {
            for _ in 0..5 {
                me.probe("b").instance().header("n", "inner").await.unwrap();
                assert_eq!(call::header("n").unwrap(), n.to_string());
                yield_now().await;
            }
        });
        a.read(check).header("n", n.to_string())
    });
    assert!(join_all(calls).await.iter().all(Result::is_ok));
    assert_eq!((call::header("n"), call::deadline()), (None, None));
}

async fn a_spawned_task_has_no_running_call(plan: Plan) {
    let rig = plan.start().await;
    let spawns = act(|_| async {
        let seen = tokio::spawn(async { (call::header("user"), call::deadline()) });
        assert_eq!(seen.await.unwrap(), (None, None));
    });
    let call = rig.active("a").await.write(spawns).header("user", "ada");
    call.await.unwrap();
}

async fn headers_that_nobody_read_do_not_reach_the_next_call(plan: Plan) {
    let rig = plan.start().await;
    let a = rig.active("a").await;
    for _ in 0..3 {
        a.instance().header("user", "ada").await.unwrap();
        let looks = act(|_| async { assert_eq!(call::header("user"), None) });
        a.write(looks).await.unwrap();
    }
}

async fn headers_are_bounded(plan: Plan) {
    let rig = plan.start().await;
    let a = rig.probe("a");
    let with = |count| (0..count).fold(a.instance(), |call, n: u32| call.header(n.to_string(), ""));
    with(64).await.unwrap();
    assert_fails(with(65).await, TooLarge, NotRun);
    let large = a.instance().header("large", "x".repeat(16 * 1024));
    assert_mentions(&assert_fails(large.await, TooLarge, NotRun), &["`large`"]);
}

async fn calls_time_out_after_thirty_seconds(plan: Plan) {
    let rig = plan.start().await;
    let a = rig.active("a").await;
    for pause in [ms(0), ms(7), secs(100)] {
        sleep(pause).await;
        let began = Instant::now();
        assert_fails(a.read(act(|_| pending())).await, Timeout, Unknown);
        assert!((secs(30)..ms(30_050)).contains(&began.elapsed()));
    }
}

async fn a_timeout_is_on_time(plan: Plan) {
    let rig = plan.start().await;
    let a = rig.active("a").await;
    let times = [500, 3, 90_000, 40].map(async |millis| {
        let began = Instant::now();
        let call = a.read(act(|_| pending())).timeout(ms(millis));
        assert_fails(call.await, Timeout, Unknown);
        assert!((ms(millis)..=ms(millis + 2)).contains(&began.elapsed()));
    });
    join_all(times).await;
}

#[derive(Debug, Serialize, Deserialize)]
struct SlowToDrop;

impl Drop for SlowToDrop {
    fn drop(&mut self) {
        std::thread::sleep(ms(50));
    }
}

#[orleans::interface(name = "giver", key = ())]
trait Giver {
    async fn give(&mut self) -> SlowToDrop;
    async fn gifts(&mut self) -> u32;
}

struct GiverGrain(u32);

impl Grain for GiverGrain {
    type Ref = GiverRef;

    async fn activate(_: Context<Self>) -> Result<Self> {
        Ok(Self(0))
    }
}

impl Giver for GiverGrain {
    async fn give(&mut self) -> SlowToDrop {
        self.0 += 1;
        SlowToDrop
    }

    async fn gifts(&mut self) -> u32 {
        self.0
    }
}

async fn a_call_that_expired_while_a_value_was_dropped_never_starts(plan: Plan) {
    // A silo with a store reads the clock as each turn ends, for its lease.
    let plan = plan.silo(|silo| silo.store("memory:").grain::<GiverGrain>());
    let rig = plan.start().await;
    let giver: GiverRef = rig.client.grain(());
    assert_eq!(giver.gifts().await.unwrap(), 0);
    giver.give().send().await.unwrap();
    assert_fails(giver.gifts().timeout(ms(40)).await, Timeout, NotRun);
    assert_eq!(giver.gifts().await.unwrap(), 1);
}
