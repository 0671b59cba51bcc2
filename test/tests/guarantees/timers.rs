//! Timers and spawned work.

use orleans::prelude::*;

use crate::rig::*;

in_paused_time!(
    every_form_of_turn_runs,
    ticks_do_not_drift,
    ticks_do_not_pile_up,
    cancelling_stops_a_timer_even_with_a_tick_queued,
    timers_do_not_keep_a_grain,
    timers_that_never_let_a_grain_rest_do_not_keep_it,
    ticks_that_overlap_without_a_break_do_not_keep_a_grain,
    a_timer_that_sets_the_next_before_it_ends_does_not_keep_a_grain,
    a_call_brings_back_the_ticks_of_a_grain_that_was_about_to_go,
    timers_and_work_end_with_their_instance,
    a_panic_in_a_timer_or_in_work_costs_the_instance,
    a_timer_has_no_caller,
);
everywhere!(work_runs_outside_turns, a_tick_waits_for_an_exclusive_turn);

#[orleans::interface(name = "clock", key = ())]
trait Clock {
    async fn fired(&self) -> Vec<String>;
}

struct ClockGrain {
    cx: Context<Self>,
    log: Log,
    laps: u32,
}

impl Grain for ClockGrain {
    type Ref = ClockRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        cx.after(secs(1), Self::exclusive);
        cx.after(secs(2), Self::shared);
        cx.after(secs(3), Self::exclusive_fails);
        cx.every(secs(4), Self::shared_fails);
        let text = String::from("closure");
        cx.after(secs(5), async move |g: &mut Self| g.log.push(text));
        let text = String::from("repeated closure");
        cx.every(secs(6), async move |g: &Self| g.log.push(text));
        cx.spawn(sleep(secs(7)).map(|()| "work"), Self::done);
        cx.after(secs(9), Self::lap);
        cx.after(Duration::MAX, Self::exclusive);
        cx.every(Duration::MAX, Self::exclusive);
        let log = Log::default();
        Ok(Self { cx, log, laps: 0 })
    }
}

impl ClockGrain {
    async fn exclusive(&mut self) {
        self.log.push("exclusive");
    }

    async fn shared(&self) {
        self.log.push("shared");
    }

    async fn exclusive_fails(&mut self) -> Result<()> {
        self.log.push("exclusive fails");
        Err(Error::failed("only logged"))
    }

    async fn shared_fails(&self) -> Result<()> {
        self.log.push("shared fails");
        Err(Error::failed("only logged"))
    }

    async fn done(&mut self, output: &'static str) {
        self.log.push(output);
    }

    fn arm(&self) {
        self.cx.after(secs(1), Self::lap);
    }

    async fn lap(&mut self) {
        self.laps += 1;
        self.log.push(format!("lap {}", self.laps));
        self.arm();
    }
}

impl Clock for ClockGrain {
    async fn fired(&self) -> Vec<String> {
        self.log.events()
    }
}

async fn every_form_of_turn_runs(plan: Plan) {
    let rig = plan.silo(|s| s.grain::<ClockGrain>()).start().await;
    let clock: ClockRef = rig.client.grain(());
    assert!(clock.fired().await.unwrap().is_empty());
    sleep(ms(10_500)).await;
    let expected = "exclusive, shared, exclusive fails, shared fails, closure, repeated closure, \
                    work, shared fails, lap 1, lap 2";
    assert_eq!(clock.fired().await.unwrap().join(", "), expected);
}

/// Ticks every second, and logs when each tick began, in tenths of a second.
fn ticks(log: Log, each_takes: Duration) -> Act {
    act(move |me| async move {
        let began = Instant::now();
        me.cx.every(secs(1), async move |_: &mut ProbeGrain| {
            log.push(began.elapsed().as_millis() / 100);
            sleep(each_takes).await;
        });
    })
}

async fn ticks_do_not_drift(plan: Plan) {
    let (rig, log) = (plan.start().await, Log::default());
    rig.probe("a").write(ticks(log, ms(300))).await.unwrap();
    sleep(ms(4500)).await;
    assert_eq!(log.events(), ["10", "20", "30", "40"]);
}

async fn ticks_do_not_pile_up(plan: Plan) {
    let (rig, log) = (plan.start().await, Log::default());
    let a = rig.probe("a");
    a.write(ticks(log, ms(0))).await.unwrap();
    a.write(act(|_| sleep(ms(10_500)))).await.unwrap();
    sleep(secs(2)).await;
    // The tick that was queued, and one for the nine that were missed behind it.
    assert_eq!(log.events(), ["105", "105", "110", "120"]);
}

async fn cancelling_stops_a_timer_even_with_a_tick_queued(plan: Plan) {
    let (rig, log) = (plan.start().await, Log::default());
    let cancels = act(move |me| async move {
        let fire = async move |_: &mut ProbeGrain| log.push("fired");
        let timers = [
            me.cx.every(secs(1), fire),
            me.cx.after(secs(1), fire),
            me.cx.after(secs(3), fire),
        ];
        sleep(secs(2)).await;
        timers.iter().for_each(orleans::Timer::cancel);
    });
    rig.probe("a").write(cancels).await.unwrap();
    sleep(secs(10)).await;
    assert!(!log.has("fired"));
}

async fn timers_do_not_keep_a_grain(plan: Plan) {
    let rig = plan.options(|o| o.idle_after(secs(10))).start().await;
    let log = Log::default();
    rig.probe("a").write(ticks(log, ms(0))).await.unwrap();
    sleep(secs(60)).await;
    assert!((10..=13).contains(&log.events().len()));
    assert_collected(&rig);
}

async fn timers_that_never_let_a_grain_rest_do_not_keep_it(plan: Plan) {
    let rig = plan.options(|o| o.idle_after(secs(10))).start().await;
    for _ in 0..2 {
        let overruns = ticks(Log::default(), secs(2));
        rig.probe("a").write(overruns).await.unwrap();
    }
    sleep(secs(60)).await;
    assert_collected(&rig);
}

async fn ticks_that_overlap_without_a_break_do_not_keep_a_grain(plan: Plan) {
    let rig = plan.options(|o| o.idle_after(secs(10))).start().await;
    let starts = act(|me| async move {
        for length in [ms(1700), ms(2300), ms(3100)] {
            me.cx
                .every(ms(1), async move |_: &ProbeGrain| sleep(length).await);
        }
    });
    rig.probe("a").write(starts).await.unwrap();
    sleep(secs(17)).await;
    assert_collected(&rig);
}

async fn a_timer_that_sets_the_next_before_it_ends_does_not_keep_a_grain(plan: Plan) {
    fn arm(me: &Me) {
        me.cx.after(secs(1), async |grain: &ProbeGrain| {
            arm(&grain.me);
            sleep(secs(3)).await;
        });
    }
    let rig = plan.options(|o| o.idle_after(secs(10))).start().await;
    let starts = act(|me| async move { arm(&me) });
    rig.probe("a").write(starts).await.unwrap();
    sleep(secs(17)).await;
    assert_collected(&rig);
}

async fn a_call_brings_back_the_ticks_of_a_grain_that_was_about_to_go(plan: Plan) {
    let rig = plan.options(|o| o.idle_after(secs(10))).start().await;
    let log = Log::default();
    let starts = act(move |me| async move {
        let (lingers, fires) = (secs(100), secs(20));
        me.cx
            .after(secs(1), async move |_: &ProbeGrain| sleep(lingers).await);
        me.cx
            .after(fires, async move |_: &ProbeGrain| log.push("fired"));
    });
    rig.probe("a").write(starts).await.unwrap();
    sleep(secs(30)).await;
    assert!(!log.has("fired"));
    let waits_for_the_tick = act(move |_| async move { log.sees("fired").await });
    assert_eq!(rig.probe("a").read(waits_for_the_tick).await.unwrap(), 1);
}

#[track_caller]
fn assert_collected(rig: &Rig) {
    let ends = &rig.lives.events()[1..];
    assert_eq!(ends, ["a#1 deactivated: Idle", "a#1 dropped"]);
}

async fn timers_and_work_end_with_their_instance(plan: Plan) {
    let (rig, log) = (plan.start().await, Log::default());
    let starts_and_ends = act(move |me| async move {
        let held = log.on_drop("work dropped");
        let then = async move |_: &mut ProbeGrain, _| log.push("done");
        me.cx.spawn(sleep(secs(5)).map(|()| held), then);
        let fire = async move |_: &mut ProbeGrain| log.push("fired");
        me.cx.every(secs(1), fire);
        sleep(secs(2)).await;
        me.cx.deactivate();
    });
    rig.probe("a").write(starts_and_ends).await.unwrap();
    rig.active("a").await;
    sleep(secs(1)).await;
    assert_eq!(log.events(), ["work dropped"]);
    sleep(secs(10)).await;
    assert_eq!(log.events(), ["work dropped"]);
}

async fn a_panic_in_a_timer_or_in_work_costs_the_instance(plan: Plan) {
    async fn boom(_: &mut ProbeGrain) {
        panic!("boom");
    }
    let rig = plan.start().await;
    let timer = act(|me| async move { drop(me.cx.after(secs(1), boom)) });
    let work = act(|me| async move {
        let then = async |_: &mut ProbeGrain, ()| {};
        me.cx.spawn(async { panic!("boom") }, then);
    });
    for (instance, starts) in [(1, timer), (2, work), (3, nothing())] {
        assert_eq!(rig.probe("a").write(starts).await.unwrap(), instance);
        sleep(secs(2)).await;
    }
}

async fn a_timer_has_no_caller(plan: Plan) {
    let (rig, log) = (plan.start().await, Log::default());
    let arms = act(move |me| async move {
        me.cx.after(secs(1), async move |_: &ProbeGrain| {
            sleep(secs(60)).await;
            let seen = (call::header("user"), call::deadline(), call::is_cancelled());
            log.push(format!("{seen:?}"));
        });
    });
    let call = rig.probe("a").write(arms).header("user", "ada");
    call.await.unwrap();
    sleep(secs(100)).await;
    assert_eq!(log.events(), ["(None, None, false)"]);
}

async fn work_runs_outside_turns(plan: Plan) {
    let (rig, gate, log) = (plan.start().await, Gate::new(), Log::default());
    let spawns = act(move |me| async move {
        let this = me.cx.this();
        let work = gate.pass().then(move |()| this.instance());
        let then = async move |_: &mut ProbeGrain, output: Result<u64>| log.push(output.unwrap());
        me.cx.spawn(work, then);
    });
    rig.probe("a").write(spawns).await.unwrap();
    gate.reached(1).await;
    rig.active("a").await;
    gate.open();
    log.sees("1").await;
}

async fn a_tick_waits_for_an_exclusive_turn(plan: Plan) {
    let (rig, log) = (plan.start().await, Log::default());
    let arms = act(move |me| async move {
        me.cx
            .after(ms(0), async move |_: &ProbeGrain| log.push("tick"));
        sleep(ms(20)).await;
        log.push("turn");
    });
    rig.probe("a").write(arms).await.unwrap();
    log.sees("tick").await;
    assert_eq!(log.events(), ["turn", "tick"]);
}
