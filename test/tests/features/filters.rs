//! Incoming and outgoing filters.

use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all};
use orleans::ErrorKind::{Denied, Failed, Panicked, Timeout};
use orleans::Outcome::{NotRun, Ran, Unknown};
use orleans::prelude::*;
use orleans::{Filter, FilteredCall, SiloBuilder, call};
use tokio::time::{sleep, timeout};

use crate::rig::*;

const SECOND: Duration = Duration::from_secs(1);

#[orleans::interface(name = "till", key = (String, u64))]
trait Till {
    /// Gives how many calls of it have run to their end.
    async fn ring(&mut self, taking: Duration) -> u64;
    async fn ring_and_panic(&mut self);
    async fn fail(&self, as_app: bool) -> Result<(), CallError<String>>;
    async fn header(&self, name: String, hops: u64) -> Result<Option<String>>;
}

struct TillGrain(Context<Self>, u64);

impl Grain for TillGrain {
    type Ref = TillRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self(cx, 0))
    }
}

impl Till for TillGrain {
    async fn ring_and_panic(&mut self) {
        self.1 += 1;
        panic!("jammed");
    }
    async fn ring(&mut self, taking: Duration) -> u64 {
        sleep(taking).await;
        self.1 += 1;
        self.1
    }

    async fn fail(&self, as_app: bool) -> Result<(), CallError<String>> {
        Err(match as_app {
            true => CallError::App("mine".to_owned()),
            false => Error::failed("broken").into(),
        })
    }

    async fn header(&self, name: String, hops: u64) -> Result<Option<String>> {
        let next: TillRef = self.0.grain(("next".to_owned(), hops));
        match hops {
            0 => Ok(call::header(&name)),
            _ => next.header(name, hops - 1).await,
        }
    }
}

type Log = Arc<Mutex<Vec<String>>>;

/// Notes what it sees, before and after.
struct Witness(&'static str, Log);

impl Witness {
    async fn watch(&self, direction: &str, call: FilteredCall<'_>) -> Result<()> {
        let note = |text| {
            self.1
                .lock()
                .unwrap()
                .push(format!("{} {direction} {text}", self.0))
        };
        let arrow = if call.is_one_way() { "->" } else { "<->" };
        note(format!(
            "{arrow} {}/{}.{}",
            call.interface(),
            call.key(),
            call.method()
        ));
        let result = call.proceed().await;
        note(format!("{:?}", result.as_ref().map_err(Error::kind)));
        result
    }
}

#[orleans::async_trait]
impl Filter for Witness {
    async fn incoming(&self, call: FilteredCall<'_>) -> Result<()> {
        self.watch("in", call).await
    }

    async fn outgoing(&self, call: FilteredCall<'_>) -> Result<()> {
        self.watch("out", call).await
    }
}

/// Does what the header `in` or `out` says.
struct Obedient;

fn obey<'a>(header: &str, mut call: FilteredCall<'a>) -> BoxFuture<'a, Result<()>> {
    let order = call.header(header).unwrap_or_default().to_owned();
    Box::pin(async move {
        match &*order {
            "refuse" => Err(Error::denied("no entry")),
            "ignore" => Ok(()),
            "hang" => pending().await,
            "linger" => call.proceed().await.and(pending().await),
            "panic" => panic!("boom"),
            "regret" => call
                .proceed()
                .await
                .and(Err(Error::denied("on second thoughts"))),
            "forgive" => call.proceed().await.or(Ok(())),
            "catch" => (AssertUnwindSafe(call.proceed()).catch_unwind().await).unwrap_or(Ok(())),
            "give up" => {
                let timed = timeout(SECOND, call.proceed()).await;
                timed.unwrap_or_else(|_| Err(Error::denied("too slow")))
            }
            "dawdle" => {
                sleep(SECOND).await;
                call.proceed().await
            }
            "stamp" => {
                let earlier = call.header("stamps").unwrap_or_default();
                call.set_header("stamps", format!("{earlier}*"))?;
                call.proceed().await
            }
            _ => call.proceed().await,
        }
    })
}

#[orleans::async_trait]
impl Filter for Obedient {
    async fn incoming(&self, call: FilteredCall<'_>) -> Result<()> {
        obey("in", call).await
    }

    async fn outgoing(&self, call: FilteredCall<'_>) -> Result<()> {
        obey("out", call).await
    }
}

fn tills() -> SiloBuilder {
    Silo::builder().grain::<TillGrain>()
}

fn till(client: &Client) -> TillRef {
    client.grain(("shop".to_owned(), 7))
}

async fn obedient() -> (Silo, TillRef) {
    let silo = tills().filter(Obedient).start().await.unwrap();
    let till = till(&silo.client());
    (silo, till)
}

#[tokio::test]
async fn the_first_filter_is_the_outermost_in_client_and_silo() {
    let log = Log::default();
    let witness = |name| Witness(name, log.clone());
    let (silo, _) = listening(tills().filter(witness("c")).filter(witness("d"))).await;
    let client = Client::builder().address(silo.local_addr().unwrap());
    let client = client.filter(witness("a")).filter(witness("b"));
    let till = till(&client.connect().await.unwrap());
    let take = || std::mem::take(&mut *log.lock().unwrap());

    let layers = ["a out", "b out", "c in", "d in"];
    for (as_app, seen) in [(true, "Ok(())"), (false, "Err(Failed)")] {
        let error = till.fail(as_app).await.unwrap_err();
        assert_eq!(matches!(error, CallError::App(_)), as_app);
        let there = layers.iter().map(|it| format!("{it} <-> till/shop/7.fail"));
        let back = layers.iter().rev().map(|it| format!("{it} {seen}"));
        assert_eq!(take(), there.chain(back).collect::<Vec<_>>());
    }

    till.ring(Duration::ZERO).send().await.unwrap();
    until(async || log.lock().unwrap().len() == 8).await;
    let one_way = |line: &&String| line.ends_with(" -> till/shop/7.ring");
    assert_eq!(take().iter().filter(one_way).count(), 4);
}

#[tokio::test(start_paused = true)]
async fn a_refusal_has_the_outcome_that_is_true_of_the_call() {
    for side in ["in", "out"] {
        let (_silo, till) = obedient().await;
        let ring = |order| till.ring(Duration::ZERO).header(side, order);
        assert_fails(
            ring("refuse").await,
            Denied,
            NotRun,
            "till/shop/7.ring: no entry",
        );
        assert_fails(ring("ignore").await, Denied, NotRun, "a filter");
        assert_fails(ring("regret").await, Denied, Ran, "second thoughts");
        assert_eq!(ring("").await.unwrap(), 2);
        let forgiven = till.fail(false).header(side, "forgive").await;
        assert_fails(forgiven.map_err(Error::from), Failed, Ran, "broken");
    }
}

#[tokio::test]
async fn a_refusal_crosses_tcp_and_stops_a_one_way_call() {
    let (_silo, client) = listening(tills().filter(Obedient)).await;
    let refused = || till(&client).ring(Duration::ZERO).header("in", "refuse");
    assert_fails(refused().await, Denied, NotRun, "no entry");
    refused().send().await.unwrap();
    assert_eq!(till(&client).ring(Duration::ZERO).await.unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_header_that_a_filter_sets_goes_down_the_chain() {
    let (_silo, till) = obedient().await;
    for side in ["in", "out"] {
        let stamps = till.header("stamps".into(), 2).header(side, "stamp");
        assert_eq!(stamps.await.unwrap().unwrap(), "***");
        assert_eq!(till.header("stamps".into(), 2).await.unwrap(), None);
    }
}

#[tokio::test(start_paused = true)]
async fn a_filter_that_drops_proceed_does_not_cut_the_turn_short() {
    for side in ["in", "out"] {
        let (_silo, till) = obedient().await;
        let abandoned = till.ring(5 * SECOND).header(side, "give up").await;
        assert_fails(abandoned, Denied, Unknown, "too slow");
        assert_eq!(till.ring(Duration::ZERO).await.unwrap(), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_filter_that_hangs_times_the_call_out_and_frees_the_grain() {
    for (side, outcome) in [("out", NotRun), ("in", Unknown)] {
        let (_silo, till) = obedient().await;
        let hung = till
            .ring(Duration::ZERO)
            .header(side, "hang")
            .timeout(SECOND);
        assert_fails(soon(hung).await, Timeout, outcome, "deadline");
        assert_eq!(till.ring(Duration::ZERO).await.unwrap(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_filter_that_hangs_on_a_one_way_call_frees_the_grain() {
    let (_silo, till) = obedient().await;
    till.ring(Duration::ZERO)
        .header("in", "hang")
        .send()
        .await
        .unwrap();
    assert_eq!(
        till.ring(Duration::ZERO)
            .timeout(60 * SECOND)
            .await
            .unwrap(),
        1
    );
}

#[tokio::test(start_paused = true)]
async fn a_filter_that_hangs_after_the_method_frees_the_grain() {
    let (_silo, till) = obedient().await;
    let ring = |order| till.ring(SECOND).header("in", order).timeout(60 * SECOND);
    assert_fails(ring("linger").await, Timeout, Ran, "a filter");
    assert_eq!(ring("").await.unwrap(), 2);
}

#[tokio::test(start_paused = true)]
async fn filters_outlast_a_turn_that_outlasts_its_deadline() {
    let log = Log::default();
    let silo = tills()
        .filter(Witness("a", log.clone()))
        .start()
        .await
        .unwrap();
    let slow = till(&silo.client()).ring(5 * SECOND).timeout(SECOND);
    assert_fails(slow.await, Timeout, Unknown, "deadline");
    sleep(10 * SECOND).await;
    assert_eq!(
        log.lock().unwrap()[2..],
        ["a out Err(Timeout)", "a in Ok(())"]
    );
}

#[tokio::test(start_paused = true)]
async fn an_incoming_filter_that_waits_keeps_the_order_of_calls() {
    let (_silo, till) = obedient().await;
    let calls = ["dawdle", "", "dawdle", ""].map(|it| till.ring(SECOND).header("in", it));
    assert_eq!(try_join_all(calls).await.unwrap(), [1, 2, 3, 4]);
}

#[tokio::test(start_paused = true)]
async fn an_incoming_filter_that_panics_fails_only_its_call() {
    let (_silo, till) = obedient().await;
    let error = till.ring(SECOND).header("in", "panic").await.unwrap_err();
    assert_eq!(error.kind(), Panicked);
    assert_eq!(till.ring(SECOND).await.unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_filter_that_catches_a_panic_does_not_save_the_instance() {
    let (_silo, till) = obedient().await;
    let caught = till.ring_and_panic().header("in", "catch").await;
    assert_fails(caught, Panicked, Ran, "a filter caught the method's panic");
    assert_eq!(till.ring(SECOND).await.unwrap(), 1);
}

/// Has no method of its own.
struct Idle;

impl Filter for Idle {}

/// Refuses calls with the header `refuse`, and leaves the others to a filter that it wraps.
struct Wrapping(Idle);

#[orleans::async_trait]
impl Filter for Wrapping {
    async fn incoming(&self, call: FilteredCall<'_>) -> Result<()> {
        match call.header("refuse") {
            Some(_) => Err(Error::denied("no entry")),
            None => self.0.incoming(call).await,
        }
    }
}

#[tokio::test]
async fn a_filter_that_passes_calls_to_a_default_method_is_never_skipped() {
    let silo = tills().filter(Idle).filter(Wrapping(Idle)).filter(Idle);
    let silo = silo.start().await.unwrap();
    let till = till(&silo.client());
    for rung in 1..4 {
        assert_eq!(till.ring(Duration::ZERO).await.unwrap(), rung);
        let refused = till.ring(Duration::ZERO).header("refuse", "");
        assert_fails(refused.await, Denied, NotRun, "no entry");
    }
}
