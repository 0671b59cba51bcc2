//! Transactions that want the same grains neither deadlock nor starve.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use futures::future::{join_all, try_join_all};
use orleans::Stats;
use orleans::prelude::*;
use tokio::time::{Instant, sleep};

use crate::cell::RelayRef;
use crate::cell::Step::{self, *};
use crate::{Rig, add_to, and, assert_error, ms};

orleans_tests::in_clusters!(
    the_younger_of_a_cycle_runs_again,
    transfers_keep_their_total_at_every_read,
    a_hot_root_shares_commits,
    no_kind_of_call_starves_on_a_hot_grain,
    a_call_back_is_a_deadlock,
    a_plain_call_to_a_locked_grain_is_a_deadlock,
    a_cycle_through_a_plain_turn_is_a_deadlock,
    a_cycle_through_a_plain_turns_transaction_is_a_deadlock,
    a_long_turn_does_not_use_up_its_lock,
    a_lock_that_others_wait_for_ends_after_five_seconds,
    a_long_transaction_that_is_in_nobodys_way_commits,
    a_sent_transaction_that_can_never_commit_gives_up,
    the_workers_of_one_key_share_commits,
);

async fn the_younger_of_a_cycle_runs_again(rig: Rig) {
    let began = Instant::now();
    let mut running = Vec::new();
    for key in 0..6 {
        let next = Join((key + 1) % 6, vec![Add(1)]);
        let steps = vec![Count(key.to_string()), Add(1), Sleep(ms(20)), next];
        running.push(tokio::spawn(rig.cell(key).run(steps)));
        sleep(ms(1)).await;
    }
    for result in try_join_all(running).await.unwrap() {
        result.unwrap();
    }
    assert!(began.elapsed() < ms(240));
    assert_eq!(rig.stored_numbers(6).await, [2; 6]);
    assert!(rig.total(Stats::transaction_reruns) > 0 && rig.total(Stats::lock_waits) > 0);
}

async fn transfers_keep_their_total_at_every_read(rig: Rig) {
    const CELLS: u64 = 6;
    let (rig, began) = (&rig, Instant::now());
    let transfers = (0..20).map(|seed| async move {
        let (mut random, mut moved) = (fastrand::Rng::with_seed(seed), [0; CELLS as usize]);
        for _ in 0..25 {
            let mut keys = Vec::from_iter(0..CELLS);
            random.shuffle(&mut keys);
            let (sum, fails) = (random.i64(1..100), random.u8(..8) == 0);
            let mut pause = || Sleep(ms(random.u64(..3)));
            let last = Join(keys[2], vec![Add(sum), if fails { Refuse } else { Read }]);
            let steps = vec![
                Add(-2 * sum),
                pause(),
                Join(keys[1], vec![Add(sum), pause(), last]),
            ];
            match rig.cell(keys[0]).run(steps).await {
                Err(CallError::App(_)) if fails => continue,
                result => assert!(result.is_ok() && !fails, "{result:?}"),
            }
            for (key, times) in keys.iter().zip([-2, 1, 1]) {
                moved[*key as usize] += times * sum;
            }
        }
        moved
    });
    let audits = async {
        for _ in 0..100 {
            assert_eq!(rig.cell(0).total((1..CELLS).collect()).await.unwrap(), 0);
            sleep(ms(3)).await;
        }
    };
    let (moved, ()) = tokio::join!(join_all(transfers), audits);
    let expected = (0..CELLS as usize).map(|key| moved.iter().map(|it| it[key]).sum::<i64>());
    assert_eq!(rig.stored_numbers(CELLS).await, Vec::from_iter(expected));
    assert!(began.elapsed() < ms(4900), "a lock had to expire");
}

async fn a_hot_root_shares_commits(rig: Rig) {
    rig.numbers(1).await;
    let calls = (0..3000).map(|_| rig.cell(0).run(vec![Add(1), Append(1)]));
    try_join_all(calls).await.unwrap();
    assert!(rig.total(Stats::commit_batches) < 300);
    assert_eq!(rig.stored_numbers(1).await, [3000]);
    assert_eq!(rig.cell(0).plain(vec![Folded]).await.unwrap(), [3000, 3000]);
}

async fn no_kind_of_call_starves_on_a_hot_grain(rig: Rig) {
    let stop = Arc::new(AtomicBool::new(false));
    let work = || vec![Sleep(ms(1))];
    let kinds = (0..30).map(|caller| {
        let (hot, other, stop) = (rig.cell(0), rig.cell(caller + 1), stop.clone());
        tokio::spawn(async move {
            let mut slowest = ms(0);
            while !stop.load(SeqCst) {
                let began = Instant::now();
                match caller % 3 {
                    0 => hot.plain(work()).await,
                    1 => hot.run(and(work(), Join(99, add_to([])))).await,
                    _ => other.run(vec![Join(0, and(work(), Add(1)))]).await,
                }
                .unwrap();
                slowest = slowest.max(began.elapsed());
            }
            slowest
        })
    });
    let callers = Vec::from_iter(kinds);
    sleep(ms(2000)).await;
    stop.store(true, SeqCst);
    let slowest = try_join_all(callers).await.unwrap();
    assert!(slowest.iter().all(|it| *it < ms(250)), "{slowest:?}");
}

async fn assert_deadlock(rig: &Rig, steps: Vec<Step>, words: &str) {
    let began = Instant::now();
    assert_error(rig.cell(0).run(steps).await, ErrorKind::Deadlock, words);
    assert!(began.elapsed() < ms(2000));
    assert_eq!(rig.numbers(6).await, [0; 6]);
}

async fn a_call_back_is_a_deadlock(rig: Rig) {
    for key in 1..6 {
        assert_deadlock(&rig, vec![Add(1), Join(key, add_to([0]))], "cell/0.run").await;
    }
    let crossing = |key, other| (key, vec![Sleep(ms(5)), Join(other, add_to([]))]);
    let steps = vec![JoinAll(vec![crossing(1, 2), crossing(2, 1)])];
    assert_deadlock(&rig, steps, "wait for each other").await;
}

async fn a_plain_call_to_a_locked_grain_is_a_deadlock(rig: Rig) {
    for key in 2..6 {
        let read = Plain(key, vec![Read]);
        for read in [read.clone(), Plain(1, vec![read])] {
            assert_deadlock(&rig, and(add_to([key]), read), "#[orleans(transaction)]").await;
        }
    }
}

async fn a_cycle_through_a_plain_turn_is_a_deadlock(rig: Rig) {
    for key in 2..6 {
        let began = Instant::now();
        let transaction = vec![Join(key, vec![Read]), Sleep(ms(20)), Join(1, vec![Read])];
        let plain = vec![Sleep(ms(10)), Plain(key, vec![Read])];
        let results = tokio::join!(rig.cell(0).run(transaction), rig.cell(1).plain(plain));
        match results {
            (Ok(_), failed) | (failed, Ok(_)) => assert_error(failed, ErrorKind::Deadlock, "cell/"),
            both => panic!("{both:?}"),
        };
        assert!(began.elapsed() < ms(2000));
    }
}

/// The older transaction waits for a plain turn, which can't be made to give way.
async fn a_cycle_through_a_plain_turns_transaction_is_a_deadlock(rig: Rig) {
    for key in 2..6 {
        let began = Instant::now();
        let older = vec![Sleep(ms(20)), Join(key, vec![Read])];
        let plain = vec![Sleep(ms(10)), Join(1, vec![Join(0, vec![Read])])];
        let results = tokio::join!(rig.cell(0).run(older), rig.cell(key).plain(plain));
        match results {
            (Ok(_), failed) | (failed, Ok(_)) => assert_error(failed, ErrorKind::Deadlock, "cell/"),
            both => panic!("{both:?}"),
        };
        assert!(began.elapsed() < ms(2000));
    }
}

async fn a_long_turn_does_not_use_up_its_lock(rig: Rig) {
    let steps = vec![Join(1, vec![Add(1), Sleep(ms(6000))]), Sleep(ms(1000))];
    let long = tokio::spawn(rig.cell(0).run(steps));
    sleep(ms(100)).await;
    assert_eq!(rig.cell(1).number().await.unwrap(), 1);
    long.await.unwrap().unwrap();
    assert_eq!(rig.total(Stats::transaction_reruns), 0);
}

async fn a_lock_that_others_wait_for_ends_after_five_seconds(rig: Rig) {
    let stuck = rig.cell(0).run(and(add_to(1..6), Sleep(ms(8000))));
    let stuck = tokio::spawn(stuck.timeout(ms(60_000)));
    sleep(ms(100)).await;
    let began = Instant::now();
    let reads = (1..6).map(|key| rig.cell(key).number());
    assert_eq!(try_join_all(reads).await.unwrap(), [0; 5]);
    assert!((ms(4800)..ms(5500)).contains(&began.elapsed()));
    stuck.await.unwrap().unwrap();
    assert_eq!(rig.stored_numbers(6).await, [1; 6]);
}

async fn a_long_transaction_that_is_in_nobodys_way_commits(rig: Rig) {
    let twice = JoinAll(vec![(6, vec![Sleep(ms(1))]); 2]);
    let steps = [add_to(1..6), vec![twice, Sleep(ms(20_000))]].concat();
    rig.cell(0).run(steps).await.unwrap();
    assert_eq!(rig.total(Stats::transaction_reruns), 0);
}

async fn a_sent_transaction_that_can_never_commit_gives_up(rig: Rig) {
    let steps = and(add_to([1]), Sleep(ms(7000)));
    rig.cell(0).run(steps).send().await.unwrap();
    let (other, began) = (rig.cell(1), Instant::now());
    let reading = tokio::spawn(async move {
        while other.number().await.is_ok() {
            sleep(ms(500)).await;
        }
    });
    assert_eq!(rig.cell(0).number().timeout(ms(90_000)).await.unwrap(), 0);
    assert!(began.elapsed() > ms(30_000));
    reading.abort();
}

async fn the_workers_of_one_key_share_commits(rig: Rig) {
    rig.numbers(600).await;
    let relay = rig.cluster.client().grain::<RelayRef>(0_u64);
    let calls = (0..600).map(|key| relay.pass_and_rest(key, vec![Add(1)]));
    try_join_all(calls).await.unwrap();
    // Both workers end at each tick of the clock.
    assert_eq!(rig.total(Stats::commit_batches), 300);
    assert_eq!(rig.stored_numbers(600).await, [1; 600]);
}

#[tokio::test(start_paused = true)]
async fn a_transaction_that_a_handoff_waits_for_does_not_give_way_to_it() {
    for (silos, work) in [(1, ms(6000)), (2, ms(10))] {
        let mut rig = Rig::start(silos).await;
        let running = (0..4).map(|key| {
            let steps = and(add_to((0..6).map(|it| 10 * key + 11 + it)), Sleep(work));
            tokio::spawn(
                rig.cell(key)
                    .plain(vec![Sleep(ms(500)), Join(10 * key + 10, steps)]),
            )
        });
        let (running, began) = (Vec::from_iter(running), Instant::now());
        sleep(ms(100)).await;
        rig.cluster.stop(0).await.unwrap();
        for result in try_join_all(running).await.unwrap() {
            result.unwrap();
        }
        assert!(began.elapsed() < work + ms(4000), "{:?}", began.elapsed());
    }
}
