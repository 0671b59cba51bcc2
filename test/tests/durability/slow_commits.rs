//! How transactions share the commits of a slow disk.

use std::time::Duration;

use futures::future::join_all;
use orleans::{CallError, ErrorKind, Outcome};
use orleans_tests::customers::{self, CustomerRef};
use tokio::time::{Instant, sleep};

use crate::flaky_store::{FlakyStore, Trouble};
use crate::start;

const MILLI: Duration = Duration::from_millis(1);
const COMMIT: Duration = Duration::from_millis(9);
const CALLS_EACH: u32 = 50;

#[tokio::test(start_paused = true)]
async fn callers_that_come_straight_back_share_one_commit_and_a_lone_one_waits_for_none() {
    let store = FlakyStore::new();
    let silo = start(customers::silo(&Default::default()), store.clone()).await;
    let customer = silo.client().grain::<CustomerRef>("ada");
    let order = || customer.order("tea".into(), 1);
    order().await.unwrap();
    store.set("commit", Trouble::Takes(COMMIT));

    // All but the first miss the first commit, so they begin as two crowds.
    let callers = (0..8).map(async |caller| {
        sleep(caller * MILLI).await;
        for _ in 0..CALLS_EACH {
            order().await.unwrap();
            sleep(MILLI).await;
        }
    });
    join_all(callers).await;
    let commits = store.troubled_calls() as u32;
    assert!((CALLS_EACH..CALLS_EACH + 5).contains(&commits), "{commits}");

    sleep(COMMIT).await;
    let began = Instant::now();
    for _ in 0..CALLS_EACH {
        order().await.unwrap();
    }
    assert_eq!(began.elapsed(), CALLS_EACH * COMMIT);
    assert_eq!(
        customer.spent().await.unwrap(),
        u64::from(1 + 9 * CALLS_EACH)
    );
}

#[tokio::test(start_paused = true)]
async fn those_sealed_while_a_batch_waits_for_its_turn_share_its_commit_and_its_failure() {
    let store = FlakyStore::taking_turns(COMMIT);
    let silo = start(customers::silo(&Default::default()), store.clone()).await;
    let customer = |number: u32| silo.client().grain::<CustomerRef>(number.to_string());
    let orders = || {
        join_all((0..8).map(async |number| {
            sleep(number * MILLI).await;
            customer(number).order("tea".into(), 1).await
        }))
    };

    store.set("commit", Trouble::Takes(Duration::ZERO));
    assert!(orders().await.iter().all(Result::is_ok));
    assert_eq!(store.troubled_calls(), 1);

    for trouble in [Trouble::Uncertain, Trouble::PanicsWhenPolled] {
        let before = store.troubled_calls();
        store.set("commit", trouble);
        for answer in orders().await {
            let Err(CallError::Runtime(error)) = answer else {
                panic!("{answer:?}");
            };
            assert_eq!(error.kind(), ErrorKind::Storage, "{error}");
            assert_eq!(error.outcome(), Outcome::Unknown, "{error}");
        }
        assert_eq!(store.troubled_calls(), before + 1);
    }

    store.heal();
    assert!(orders().await.iter().all(Result::is_ok));
    for number in 0..8 {
        assert_eq!(customer(number).spent().await.unwrap(), 2);
    }
}
