//! When a caller runs the turn itself, and when it doesn't.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use crate::rig::*;

cases!(a_caller_runs_an_idle_grain_only_if_it_asks:
    queued = Queued on OneThread, direct = Direct on OneThread, tcp = Tcp on OneThread);
cases!(a_loop_of_direct_turns_lets_other_tasks_run: direct = Direct on OneThread);
cases!(a_caller_on_another_runtime_never_runs_the_turn: direct = Direct on Workers);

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
