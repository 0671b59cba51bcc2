//! A wrong setting stops a silo from starting, and names itself.

use crate::rig::*;

#[tokio::test]
async fn a_wrong_setting_is_named() {
    let plan = || Plan::new(Route::Queued);
    for (name, plan) in [
        ("mailbox", plan().options(|o| o.mailbox(0))),
        ("max_overlap", plan().options(|o| o.max_overlap(0))),
        ("idle_after", plan().options(|o| o.idle_after(ms(0)))),
        (
            "stateless_workers",
            plan().options(|o| o.stateless_workers(0)),
        ),
        ("call_timeout", plan().config(|c| c.call_timeout(ms(0)))),
        ("max_activations", plan().config(|c| c.max_activations(0))),
        ("lanes", plan().config(|c| c.lanes(0))),
        ("`probe`", plan().silo(SiloBuilder::grain::<ProbeGrain>)),
    ] {
        let result = plan.try_start().await.map(drop);
        assert_mentions(&assert_fails(result, Config, NotRun), &[name]);
    }
}

#[tokio::test]
async fn no_port_is_opened_unasked() {
    assert_eq!(Silo::builder().start().await.unwrap().local_addr(), None);
}
