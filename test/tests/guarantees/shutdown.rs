//! How a silo ends, in good order or not.

use std::sync::{Arc, OnceLock};

use crate::rig::*;

everywhere!(
    shutdown_finishes_what_it_has_and_admits_nothing_new,
    on_deactivate_may_call_other_grains,
    the_drain_deadline_cuts_turns_short,
    dropping_the_silo_shuts_it_down,
    nothing_outlives_the_silo,
    every_accepted_send_runs_before_shutdown_ends,
);
in_paused_time!(shutdown_is_bounded_by_its_timeouts);

async fn shutdown_finishes_what_it_has_and_admits_nothing_new(plan: Plan) {
    let (rig, gate, log) = (plan.start().await, Gate::new(), Log::default());
    let (a, bystander) = (rig.active("a").await, rig.probe("bystander"));
    let running = sent(a.write(try_act(move |me| async move {
        gate.pass().await;
        me.probe("cold").write(log.act("awaited")).await
    })));
    let queued = sent(a.write(log.act("queued")));
    a.write(log.act("one-way")).send().await.unwrap();
    let shutdown = sent(rig.silo.shutdown().boxed());
    for refused in [
        bystander.instance().await.map(drop),
        bystander.instance().send().await,
    ] {
        // A client that has been told to go away finds the port closed.
        let is_closed = refused.as_ref().is_err_and(|e| e.kind() == Unavailable);
        let kind = if rig.route == Route::Tcp && is_closed {
            Unavailable
        } else {
            ShuttingDown
        };
        assert_fails(refused, kind, NotRun);
    }
    gate.open();
    shutdown.await.unwrap();
    assert_eq!((running.await.unwrap(), queued.await.unwrap()), (1, 1));
    assert_eq!(log.events(), ["awaited", "queued", "one-way"]);
    for event in ["a#1 deactivated: Shutdown", "a#1 dropped", "cold#1 dropped"] {
        assert!(rig.lives.has(event), "{event}");
    }
}

async fn on_deactivate_may_call_other_grains(plan: Plan) {
    let log = Log::default();
    let reports = move |me: Me| async move {
        if !me.is("registry") {
            me.probe("registry").write(log.act("told")).await?;
        }
        Ok(())
    };
    let rig = plan.on_deactivate(reports).start().await;
    join_all(["registry", "a", "b", "c"].map(|key| rig.active(key))).await;
    rig.silo.shutdown().await.unwrap();
    assert_eq!(log.events(), ["told"; 3]);
}

async fn the_drain_deadline_cuts_turns_short(plan: Plan) {
    let rig = plan.config(|c| c.drain_timeout(ms(20))).start().await;
    let (a, _gate, held) = rig.held("a").await;
    let queued = sent(a.instance());
    rig.settle().await;
    rig.silo.shutdown().await.unwrap();
    assert_fails(held.await, ShuttingDown, Unknown);
    assert_fails(queued.await, ShuttingDown, NotRun);
    assert!(rig.lives.has("a#1 dropped") && !rig.lives.has("a#1 deactivated: Shutdown"));
    assert!(rig.lives.has("bystander#1 deactivated: Shutdown"));
}

async fn dropping_the_silo_shuts_it_down(plan: Plan) {
    let rig = plan.start().await;
    rig.active("a").await;
    let local: ProbeRef = rig.silo.client().grain("a");
    drop(rig.silo);
    rig.lives.sees("a#1 deactivated: Shutdown").await;
    assert_fails(local.instance().await, ShuttingDown, NotRun);
}

async fn nothing_outlives_the_silo(plan: Plan) {
    /// A service that refers back to its silo.
    struct Directory(OnceLock<ProbeRef>, #[expect(dead_code)] Arc<()>);

    let token = Arc::new(());
    let directory = Directory(OnceLock::new(), token.clone());
    let plan = plan.config(|c| c.drain_timeout(ms(20)));
    let rig = plan.silo(|s| s.service(directory)).start().await;
    let held = token.clone();
    let tangles = act(|me| async move {
        let directory = me.cx.service::<Directory>().unwrap();
        directory.0.set(me.cx.this()).unwrap();
        let kept = (held.clone(), me.clone());
        me.cx
            .every(secs(1000), async move |_: &ProbeGrain| drop(kept));
        let then = async |_: &mut ProbeGrain, _| {};
        me.cx.spawn(pending::<()>().map(|()| held), then);
    });
    rig.probe("a").write(tangles).await.unwrap();
    let held = token.clone();
    let hangs = act(|me| pending::<()>().map(|()| drop((me, held))));
    rig.probe("b").read(hangs).send().await.unwrap();
    rig.silo.shutdown().await.unwrap();
    drop(rig.client);
    until(|| Arc::strong_count(&token) == 1).await;
    let tasks = tokio::runtime::Handle::current().metrics();
    until(|| tasks.num_alive_tasks() == 0).await;
}

async fn every_accepted_send_runs_before_shutdown_ends(plan: Plan) {
    let (rig, log) = (plan.start().await, Log::default());
    let senders = ["a", "b", "c"].map(|key| {
        let probe = rig.probe(key);
        tokio::spawn(async move {
            for accepted in 0.. {
                if let Err(error) = probe.write(log.act(key)).send().await {
                    return (key, accepted, error.outcome());
                }
            }
            unreachable!()
        })
    });
    log.sees("c").await;
    rig.silo.shutdown().await.unwrap();
    let events = log.events();
    for sender in senders {
        let (key, accepted, last) = sender.await.unwrap();
        let ran = events.iter().filter(|event| *event == key).count();
        assert!(ran == accepted || (last == Unknown && ran == accepted + 1));
    }
}

async fn shutdown_is_bounded_by_its_timeouts(plan: Plan) {
    let rig = plan.on_deactivate(|_| pending()).start().await;
    let (_held, _idle) = (rig.held("a").await, rig.active("b").await);
    let began = Instant::now();
    rig.silo.shutdown().await.unwrap();
    assert_eq!(began.elapsed().as_secs(), 60);
    assert!(rig.lives.has("a#1 dropped") && rig.lives.has("b#1 dropped"));
}

#[test]
fn dropping_the_runtime_fails_waiting_callers() {
    unless_hung(|| {
        for flavour in [Flavour::Workers, Flavour::OneThread] {
            for route in [Route::Queued, Route::Direct] {
                let runtime = flavour.runtime();
                let rig = runtime.block_on(Plan::new(route).start());
                let (a, _gate, held) = runtime.block_on(rig.held("a"));
                let (queued, cold) = (
                    sent(a.instance()),
                    begun(rig.probe("b").write(act(|_| pending()))),
                );
                let waiting = std::thread::spawn(|| futures::executor::block_on(held));
                drop(runtime);
                assert_fails(waiting.join().unwrap(), ShuttingDown, Unknown);
                futures::executor::block_on(async {
                    assert_fails(queued.await, ShuttingDown, NotRun);
                    assert_eq!(cold.await.unwrap_err().kind(), ShuttingDown);
                    assert_fails(a.instance().await, ShuttingDown, NotRun);
                    assert!(rig.lives.has("a#1 dropped"));
                    rig.silo.shutdown().await.unwrap();
                });
            }
        }
    });
}
