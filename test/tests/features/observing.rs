//! Spans, warnings of slow turns, and counters.

use std::io;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use orleans::ErrorKind::{Failed, Overloaded, Panicked};
use orleans::prelude::*;
use orleans::{SiloBuilder, SiloConfig, call};
use serde_json::Value;
use tokio::time::sleep;
use tracing::Level;
use tracing_subscriber::fmt::format::FmtSpan;

use crate::rig::*;

const SECOND: Duration = Duration::from_secs(1);

/// Each test uses keys of its own, since all share the one subscriber that every thread sees.
static LOG: LazyLock<Log> = LazyLock::new(|| {
    let log = Log::default();
    let writer = log.clone();
    let json = tracing_subscriber::fmt()
        .json()
        .with_span_events(FmtSpan::NEW);
    json.with_max_level(Level::DEBUG)
        .with_writer(move || writer.clone())
        .init();
    log
});

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl io::Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(line);
        if text.contains("clerk/") {
            self.0.lock().unwrap().push(text.into_owned());
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Log {
    /// The `part` of each line that has that level, and names the grain there.
    fn find(&self, level: &str, part: &str, key: &str) -> Vec<Value> {
        let lines = self.0.lock().unwrap().clone().into_iter();
        let lines = lines.map(|line| serde_json::from_str::<Value>(&line).unwrap());
        let parts = lines
            .filter(|line| line["level"] == level)
            .map(|line| line[part].clone());
        parts
            .filter(|part| part["grain"] == format!("clerk/{key}"))
            .collect()
    }

    fn span(&self, key: &str, method: &str) -> Value {
        let mut spans = self.find("DEBUG", "span", key);
        spans.retain(|span| span["method"] == method);
        assert_eq!(spans.len(), 1, "{spans:?}");
        spans.remove(0)
    }

    fn warnings(&self, key: &str) -> Vec<Value> {
        self.find("WARN", "fields", key)
    }
}

#[orleans::interface(name = "clerk", key = String)]
trait Clerk {
    async fn nap(&mut self, time: Duration);
    async fn delegate(&mut self, to: String, time: Duration) -> Result<()>;
    /// As `delegate`, again and again. The calls may get wakers of their own after their first poll.
    async fn pester(&mut self, to: String, time: Duration, has_own_waker: bool) -> Result<()>;
    async fn block_until_reported(&mut self);
    async fn trace(&self) -> Option<String>;
    async fn ask_elsewhere(&self, key: String) -> Result<Option<String>>;
    async fn fail(&self, how: u8) -> Result<(), CallError<u8>>;
}

struct ClerkGrain(Context<Self>);

impl Grain for ClerkGrain {
    type Ref = ClerkRef;

    fn options() -> GrainOptions {
        GrainOptions::new().mailbox(5)
    }

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self(cx))
    }
}

impl Clerk for ClerkGrain {
    async fn nap(&mut self, time: Duration) {
        sleep(time).await;
    }

    async fn delegate(&mut self, to: String, time: Duration) -> Result<()> {
        self.0.grain::<ClerkRef>(to).nap(time).await
    }

    async fn pester(&mut self, to: String, time: Duration, has_own_waker: bool) -> Result<()> {
        loop {
            let mut nap = self.0.grain::<ClerkRef>(&*to).nap(time);
            assert!(futures::poll!(&mut nap).is_pending());
            match has_own_waker {
                true => FuturesUnordered::from_iter([nap]).next().await.unwrap()?,
                false => nap.await?,
            }
        }
    }

    async fn block_until_reported(&mut self) {
        for _ in 0..1000 {
            if LOG.warnings(self.0.key()).is_empty() {
                std::thread::sleep(Duration::from_millis(20));
            }
        }
    }

    async fn trace(&self) -> Option<String> {
        call::header("orleans-traceparent")
    }

    async fn ask_elsewhere(&self, key: String) -> Result<Option<String>> {
        self.0
            .service::<Client>()?
            .grain::<ClerkRef>(key)
            .trace()
            .await
    }

    async fn fail(&self, how: u8) -> Result<(), CallError<u8>> {
        match how {
            0 => Err(CallError::App(how)),
            1 => Err(Error::failed("broken").into()),
            _ => panic!("boom"),
        }
    }
}

fn clerks(config: SiloConfig) -> SiloBuilder {
    LazyLock::force(&LOG);
    Silo::builder().grain::<ClerkGrain>().config(config)
}

fn clerk(silo: &Silo, key: &str) -> ClerkRef {
    silo.client().grain(key)
}

#[tokio::test]
async fn spans_are_linked_across_tcp() {
    let (trace, outside) = ("0123456789abcdef0123456789abcdef", "00000000000000a1");
    let (_far, to_far) = listening(clerks(SiloConfig::new())).await;
    let (_near, client) = listening(clerks(SiloConfig::new()).service(to_far)).await;
    let call = client.grain::<ClerkRef>("near").ask_elsewhere("far".into());
    let seen = call.header("traceparent", format!("00-{trace}-{outside}-01"));
    let seen = seen.await.unwrap().unwrap();

    let (near, far) = (LOG.span("near", "ask_elsewhere"), LOG.span("far", "trace"));
    assert_eq!([&near["trace_id"], &far["trace_id"]], [trace; 2]);
    assert_eq!(near["parent_id"], outside);
    assert_eq!(far["parent_id"], near["span_id"]);
    assert_eq!(
        seen,
        format!("00-{trace}-{}-01", far["span_id"].as_str().unwrap())
    );
}

#[tokio::test]
async fn a_call_with_a_bad_parent_begins_a_trace_and_hooks_have_spans() {
    let silo = clerks(SiloConfig::new()).start().await.unwrap();
    let seen = clerk(&silo, "root")
        .trace()
        .header("traceparent", "nonsense");
    let seen = seen.await.unwrap().unwrap();
    let span = LOG.span("root", "trace");
    assert_eq!(span["parent_id"], Value::Null);
    assert!(seen.contains(span["trace_id"].as_str().unwrap()));
    assert_eq!(LOG.span("root", "activate")["name"], "turn");
}

#[tokio::test(start_paused = true)]
async fn a_slow_turn_is_reported_once_with_what_it_waits_for() {
    let silo = clerks(SiloConfig::new().slow_turn(2 * SECOND))
        .start()
        .await
        .unwrap();
    for _ in 0..20 {
        clerk(&silo, "brisk").nap(SECOND * 19 / 10).await.unwrap();
    }
    assert_eq!(LOG.warnings("brisk"), [Value::Null; 0]);

    let call = tokio::spawn(clerk(&silo, "boss").delegate("idler".into(), 20 * SECOND));
    sleep(SECOND * 31 / 10).await;
    assert_eq!(LOG.warnings("boss").len(), 1);
    call.await.unwrap().unwrap();
    for (key, turn, cause) in [
        ("boss", "delegate", "clerk/idler.nap"),
        ("idler", "nap", "other than a call"),
    ] {
        let [warning] = &LOG.warnings(key)[..] else {
            panic!("{:?}", LOG.warnings(key));
        };
        assert_eq!(warning["turn"], turn);
        assert!(
            warning["waiting_for"].as_str().unwrap().contains(cause),
            "{warning}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_turns_first_inspection_and_later_ones_find_its_call_however_that_is_polled() {
    struct PassOn;
    #[orleans::async_trait]
    impl orleans::Filter for PassOn {
        async fn outgoing(&self, call: orleans::FilteredCall<'_>) -> Result<()> {
            call.proceed().await
        }
    }

    for (has_own_waker, has_filter) in [(false, false), (true, false), (false, true)] {
        let silo = clerks(SiloConfig::new());
        let silo = if has_filter {
            silo.filter(PassOn)
        } else {
            silo
        };
        let silo = silo.start().await.unwrap();
        let pest = clerk(&silo, "pest").pester("victim".into(), 2 * SECOND, has_own_waker);
        let _pest = tokio::spawn(pest);
        for _ in 0..3 {
            sleep(SECOND * 5 / 2).await;
            let turns = silo.client().turns().await.unwrap();
            let pest = turns.iter().find(|it| it.key == "pest").unwrap();
            let awaited = pest.waits_for.as_ref().map(|it| &*it.key);
            assert_eq!(awaited, Some("victim"), "{has_own_waker} {has_filter}");
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_turn_that_blocks_a_worker_is_reported_while_it_does() {
    let key = "blocker";
    let silo = clerks(SiloConfig::new().slow_turn(SECOND / 10))
        .start()
        .await
        .unwrap();
    clerk(&silo, key).block_until_reported().await.unwrap();
    let [warning] = &LOG.warnings(key)[..] else {
        panic!("{:?}", LOG.warnings(key));
    };
    assert_eq!(warning["turn"], "block_until_reported");
    assert!(
        warning["waiting_for"]
            .as_str()
            .unwrap()
            .contains("blocking")
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn grains_that_wait_for_a_blocked_worker_are_not_reported() {
    let silo = clerks(SiloConfig::new().slow_turn(SECOND / 10));
    let silo = silo.start().await.unwrap();
    let (blocker, queued) = (clerk(&silo, "hog"), clerk(&silo, "queued"));
    blocker.trace().await.unwrap();
    queued.trace().await.unwrap();
    let (blocked, waited) = tokio::join!(blocker.block_until_reported(), queued.trace());
    blocked.and(waited).unwrap();
    assert_eq!(LOG.warnings("hog").len(), 1);
    assert_eq!(LOG.warnings("queued"), [Value::Null; 0]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_silo_that_reported_a_blocked_turn_is_freed() {
    struct Owned(#[expect(dead_code)] Arc<()>);
    impl orleans::Filter for Owned {}

    let owned = Arc::new(());
    let silo = clerks(SiloConfig::new().slow_turn(SECOND / 10)).filter(Owned(owned.clone()));
    let silo = silo.start().await.unwrap();
    clerk(&silo, "leak").block_until_reported().await.unwrap();
    silo.shutdown().await.unwrap();
    until(async || Arc::strong_count(&owned) == 1).await;
}

#[tokio::test]
async fn a_silo_counts_for_an_onlooker_only_while_it_is_connected() {
    let (silo, onlooker) = listening(clerks(SiloConfig::new())).await;
    assert!(silo.method_stats().is_empty());
    orleans::__private::inspect::activity(&onlooker)
        .await
        .unwrap();
    clerk(&silo, "watched").nap(Duration::ZERO).await.unwrap();
    assert_eq!(silo.method_stats()[0].calls(), 1);
    drop(onlooker);
    until(async || silo.method_stats().is_empty()).await;
}

#[tokio::test(start_paused = true)]
async fn methods_count_their_calls_errors_and_latency() {
    let uncounted = clerks(SiloConfig::new()).start().await.unwrap();
    assert!(uncounted.method_stats().is_empty());

    let silo = clerks(SiloConfig::new().method_stats(true))
        .start()
        .await
        .unwrap();
    let clerk = clerk(&silo, "counted");
    for how in [0, 1, 1, 2] {
        clerk.fail(how).await.unwrap_err();
    }
    let running = tokio::spawn(clerk.nap(2 * SECOND));
    sleep(SECOND).await;
    futures::future::join_all([(); 7].map(|()| clerk.nap(SECOND / 5))).await;
    running.await.unwrap().unwrap();

    let all = silo.method_stats();
    let of = |method| {
        all.iter()
            .find(|it| (it.interface(), it.method()) == ("clerk", method))
    };
    let (fail, nap) = (of("fail").unwrap(), of("nap").unwrap());
    assert_eq!((fail.calls(), fail.turns()), (4, 4));
    assert_eq!(Vec::from_iter(fail.errors()), [(Panicked, 1), (Failed, 2)]);
    assert_eq!((nap.calls(), nap.turns()), (8, 6));
    assert_eq!(Vec::from_iter(nap.errors()), [(Overloaded, 2)]);
    assert_eq!(nap.total_latency(), 3 * SECOND);
    let within = |time| nap.latency_buckets().find(|it| it.0 == time).unwrap().1;
    assert_eq!([SECOND / 10, SECOND / 4, 5 * SECOND].map(within), [0, 5, 6]);
    assert_eq!(of("trace").unwrap().calls(), 0);
}

#[tokio::test(start_paused = true)]
async fn mailboxes_are_listed_deepest_first() {
    let silo = clerks(SiloConfig::new()).start().await.unwrap();
    for (key, waiting) in [("none", 0), ("some", 2), ("many", 4)] {
        tokio::spawn(clerk(&silo, key).nap(SECOND));
        sleep(SECOND / 10).await;
        for _ in 0..waiting {
            tokio::spawn(clerk(&silo, key).nap(SECOND));
        }
    }
    sleep(SECOND / 10).await;
    let stats = silo.mailbox_stats().remove(0);
    assert_eq!(
        (stats.interface(), stats.activations(), stats.waiting()),
        ("clerk", 3, 6)
    );
    assert_eq!(Vec::from_iter(stats.deepest()), [("many", 4), ("some", 2)]);
    sleep(10 * SECOND).await;
    assert_eq!(silo.mailbox_stats()[0].waiting(), 0);
}
