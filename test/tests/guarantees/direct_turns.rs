//! When a caller runs the turn itself, and when it doesn't.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use crate::rig::*;

cases!(a_caller_runs_an_idle_grain_only_if_it_asks:
    queued = Queued on OneThread, direct = Direct on OneThread, tcp = Tcp on OneThread);
cases!(a_loop_of_direct_turns_lets_other_tasks_run: direct = Direct on OneThread);
cases!(a_caller_on_another_runtime_never_runs_the_turn: direct = Direct on Workers);
cases!(nor_does_a_blocking_task_that_has_moved_to_another: direct = Direct on Workers);

tokio::task_local! {
    static CALLER: ();
}

async fn a_caller_runs_an_idle_grain_only_if_it_asks(plan: Plan) {
    let (rig, log) = (plan.start().await, Log::default());
    let a = rig.active("a").await;
    let looks = || act(move |_| async move { log.push(CALLER.try_with(|()| ()).is_ok()) });
    CALLER.scope((), a.write(looks())).await.unwrap();
    CALLER.scope((), a.write(looks()).send()).await.unwrap();
    until(|| log.events().len() == 2).await;
    let is_direct = rig.route == Route::Direct;
    assert_eq!(log.events(), [is_direct.to_string(), false.to_string()]);
    assert_eq!(rig.silo.stats().direct_turns(), u64::from(is_direct));
}

async fn a_loop_of_direct_turns_lets_other_tasks_run(plan: Plan) {
    let (rig, stop) = (plan.start().await, forever(AtomicBool::new(false)));
    let a = rig.active("a").await;
    tokio::spawn(async { stop.store(true, SeqCst) });
    while !stop.load(SeqCst) {
        a.instance().await.unwrap();
    }
    assert!(rig.silo.stats().direct_turns() > 0);
}

async fn a_caller_on_another_runtime_never_runs_the_turn(plan: Plan) {
    let rig = plan.start().await;
    let a = rig.active("a").await;
    rig.settle().await;
    let call = a.write(act(|_| sleep(ms(50))));
    let briefly = || {
        Flavour::OneThread
            .runtime()
            .block_on(async { Some(begun(call)) })
    };
    let call = std::thread::spawn(briefly).join().unwrap().unwrap();
    assert_eq!(call.await.unwrap(), 1);
}

async fn nor_does_a_blocking_task_that_has_moved_to_another(plan: Plan) {
    let rig = plan.start().await;
    let (a, b) = (rig.active("a").await, rig.active("b").await);
    rig.settle().await;
    let (first, second) = (a.instance(), b.write(act(|_| sleep(ms(50)))));
    let on_both = || {
        tokio::runtime::Handle::current().block_on(first).unwrap();
        let briefly = Flavour::OneThread.runtime();
        briefly.block_on(async { Some(begun(second)) })
    };
    let second = tokio::task::spawn_blocking(on_both).await.unwrap();
    assert_eq!(second.unwrap().await.unwrap(), 1);
}
