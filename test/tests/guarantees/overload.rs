//! What happens at each bound.

use crate::rig::*;

everywhere!(
    a_full_mailbox_refuses_calls_and_loses_none,
    a_send_waits_for_room_and_keeps_its_place,
    a_send_waits_only_until_its_deadline,
    replies_and_signals_pass_a_full_mailbox,
    activations_are_bounded,
);
in_paused_time!(
    the_default_bounds_are_as_documented,
    expired_calls_give_their_room_back,
);

async fn a_full_mailbox_refuses_calls_and_loses_none(plan: Plan) {
    let rig = plan.options(|o| o.mailbox(3)).start().await;
    for _room_comes_back in 0..3 {
        let (a, gate, _held) = rig.held("a").await;
        let queued = [(); 3].map(|()| sent(a.instance()));
        let message = assert_fails(a.instance().await, Overloaded, NotRun);
        assert_mentions(&message, &["probe/a.instance", "mailbox"]);
        rig.active("b").await;
        gate.open();
        assert!(join_all(queued).await.iter().all(Result::is_ok));
    }
}

async fn a_send_waits_for_room_and_keeps_its_place(plan: Plan) {
    let rig = plan.options(|o| o.mailbox(1)).start().await;
    let ((a, first, _held), second) = (rig.held("a").await, Gate::new());
    let log = Log::default();
    a.write(second.act()).send().await.unwrap();
    let mut sends = [0, 1, 2].map(|n| sent(a.write(log.act(n)).send()));
    rig.settle().await;
    sends.iter_mut().for_each(assert_waits);

    first.open();
    let [fits, mut waits, last] = sends;
    fits.await.unwrap();
    rig.settle().await;
    assert_waits(&mut waits);
    second.open();
    waits.await.unwrap();
    last.await.unwrap();
    log.sees("2").await;
    assert_eq!(log.events(), ["0", "1", "2"]);
}

async fn a_send_waits_only_until_its_deadline(plan: Plan) {
    let rig = plan.options(|o| o.mailbox(1)).start().await;
    let ((a, gate, _held), log) = (rig.held("a").await, Log::default());
    a.write(log.act("accepted")).send().await.unwrap();
    let late = a.write(log.act("late")).timeout(ms(20)).send().await;
    rig.assert_expired_in_queue(late).await;
    gate.open();
    a.write(log.act("last")).send().await.unwrap();
    log.sees("last").await;
    assert_eq!(log.events(), ["accepted", "last"]);
}

async fn replies_and_signals_pass_a_full_mailbox(plan: Plan) {
    let rig = plan.options(|o| o.mailbox(1)).start().await;
    let (a, gate) = (rig.active("a").await, Gate::new());
    let running = sent(a.write(try_act(move |me| async move {
        gate.pass().await;
        me.cx.deactivate();
        me.probe("b").instance().await
    })));
    gate.reached(1).await;
    let queued = sent(a.instance());
    assert_fails(a.instance().await, Overloaded, NotRun);
    gate.open();
    assert_eq!(running.await.unwrap(), 1);
    assert_eq!(queued.await.unwrap(), 2);
}

async fn activations_are_bounded(plan: Plan) {
    let rig = plan.config(|c| c.max_activations(2)).start().await;
    let (a, _b, c) = (rig.active("a").await, rig.active("b").await, rig.probe("c"));
    let message = assert_fails(c.instance().await, Overloaded, NotRun);
    assert_mentions(&message, &["max_activations"]);
    assert_fails(c.instance().send().await, Overloaded, NotRun);
    let ends = act(|me| async move { me.cx.deactivate() });
    a.write(ends).await.unwrap();
    until(|| rig.silo.stats().activations() == 1).await;
    assert_eq!(c.instance().await.unwrap(), 1);
}

async fn the_default_bounds_are_as_documented(plan: Plan) {
    let (rig, gate) = (plan.start().await, Gate::new());
    let a = rig.active("a").await;
    let _reads: Vec<_> = (0..1024).map(|_| sent(a.read(gate.act()))).collect();
    gate.reached(1024).await;
    let _one_more = sent(a.read(gate.act()));
    let _queued: Vec<_> = (1..65_536).map(|_| sent(a.instance())).collect();
    rig.settle().await;
    assert_eq!(gate.arrivals(), 1024);
    assert_fails(a.instance().await, Overloaded, NotRun);
}

async fn expired_calls_give_their_room_back(plan: Plan) {
    let rig = plan.options(|o| o.mailbox(2)).start().await;
    let (a, _gate, _held) = rig.held("a").await;
    for _ in 0..10 {
        assert_fails(a.instance().timeout(ms(5)).await, Timeout, NotRun);
    }
}
