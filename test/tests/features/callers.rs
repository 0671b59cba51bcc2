//! Checks, and what they and filters can learn of a call.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::{StreamExt, stream};
use orleans::prelude::*;
use orleans::testing::TestCluster;
use orleans::{
    Caller, DeactivationReason, Filter, FilteredCall, Reminder, Schedule, SiloBuilder, Topic,
    TopicEvent,
};
use orleans_tests::until;
use serde::Deserialize;

use crate::rig::{assert_fails, listening};

const NEWS: Topic<()> = Topic::new("news");

#[orleans::interface(name = "door", key = (String, u64))]
trait Door {
    async fn knock(&mut self, #[serde(alias = "label")] why: String, times: Option<u8>) -> String;
    #[orleans(transaction)]
    async fn note(&mut self, why: String) -> String;
}

struct DoorGrain;

impl Grain for DoorGrain {
    type Ref = DoorRef;

    async fn activate(_: Context<Self>) -> Result<Self> {
        Ok(Self)
    }
}

impl Door for DoorGrain {
    async fn knock(&mut self, why: String, _: Option<u8>) -> String {
        why
    }

    async fn note(&mut self, why: String) -> String {
        why
    }
}

#[orleans::interface(name = "visitor", key = (String, u64))]
trait Visitor {
    async fn go(&mut self) -> Result<Updates<()>>;
    #[orleans(transaction)]
    async fn posted(&mut self) -> Result<()>;
    async fn leave(&mut self);
}

struct VisitorGrain(Context<Self>);

/// Calls, sends and posts to enough doors that some are in other silos.
async fn visit(cx: &Context<VisitorGrain>, turn: &str) -> Result<()> {
    for number in 0..6 {
        let door = cx.grain::<DoorRef>(("north", number));
        door.knock(format!("{turn} call"), None).await?;
        door.knock(format!("{turn} send"), None).send().await?;
        door.note(format!("{turn} transaction")).await?;
        door.note(format!("{turn} post")).post().await?;
    }
    Ok(())
}

impl Grain for VisitorGrain {
    type Ref = VisitorRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        visit(&cx, "Activation").await.map(|()| Self(cx))
    }

    async fn on_deactivate(&mut self, _: DeactivationReason) -> Result<()> {
        visit(&self.0, "Deactivation").await
    }

    async fn on_reminder(&mut self, _: Reminder) -> Result<()> {
        visit(&self.0, "Reminder").await
    }

    async fn on_topic(&mut self, _: TopicEvent) -> Result<()> {
        visit(&self.0, "Topic").await
    }
}

impl Visitor for VisitorGrain {
    async fn go(&mut self) -> Result<Updates<()>> {
        let cx = self.0.clone();
        visit(&cx, "Method").await?;
        cx.after(Duration::ZERO, async |this: &mut Self| {
            visit(&this.0, "Timer").await
        });
        cx.reminders()
            .set("soon", Schedule::after(Duration::ZERO))
            .await?;
        cx.this().posted().post().await?;
        cx.topic(&NEWS, cx.key().clone()).publish(()).await?;
        Ok(Updates::try_new(stream::once(async move {
            visit(&cx, "Stream").await
        })))
    }

    async fn posted(&mut self) -> Result<()> {
        visit(&self.0, "Post").await
    }

    async fn leave(&mut self) {
        self.0.deactivate();
    }
}

/// Each call to a door, as its reason and who is said to have made it.
#[derive(Clone, Default)]
struct Seen(Arc<Mutex<BTreeSet<(String, String)>>>);

impl Seen {
    fn add(&self, why: String, caller: Caller) {
        let caller = match caller {
            Caller::Grain(grain) => {
                assert_eq!(
                    (grain.key_of::<VisitorRef>(), grain.key_of::<DoorRef>()),
                    (Some(("a/b".into(), 7)), None)
                );
                format!("{:?}", grain.turn())
            }
            other => format!("{other:?}"),
        };
        self.0.lock().unwrap().insert((why, caller));
    }

    fn count(&self) -> usize {
        let seen = self.0.lock().unwrap();
        seen.iter()
            .for_each(|(why, caller)| assert_eq!(why.split(' ').next().unwrap(), caller, "{why}"));
        seen.len()
    }
}

#[orleans::async_trait]
impl Filter for Seen {
    async fn incoming(&self, call: FilteredCall<'_>) -> Result<()> {
        if call.key_of::<DoorRef>().is_some() {
            self.add(call.argument("why")?, call.caller());
        }
        call.proceed().await
    }
}

async fn every_caller_is_named(silos: usize, watch: fn(SiloBuilder, Seen) -> SiloBuilder) {
    let seen = Seen::default();
    let own = seen.clone();
    let silo = move || {
        let silo = Silo::builder().grain::<DoorGrain>().grain::<VisitorGrain>();
        watch(silo.topic(NEWS.implicit::<VisitorRef>()), own.clone())
    };
    let cluster = TestCluster::builder(silo)
        .silos(silos)
        .start()
        .await
        .unwrap();
    for (name, client) in [
        ("Client", cluster.client()),
        ("Silo", cluster.silo(0).unwrap().client()),
    ] {
        for door in (0..6).map(|number| client.grain::<DoorRef>(("north", number))) {
            door.knock(format!("{name} call"), None).await.unwrap();
            door.knock(format!("{name} send"), None)
                .send()
                .await
                .unwrap();
            door.note(format!("{name} transaction"))
                .once(name)
                .await
                .unwrap();
            door.note(format!("{name} post")).post().await.unwrap();
        }
    }
    let visitor = cluster.client().grain::<VisitorRef>(("a/b", 7));
    visitor.go().await.unwrap().next().await.unwrap().unwrap();
    until(async || seen.count() == 4 * 9).await;
    visitor.leave().await.unwrap();
    until(async || seen.count() == 4 * 10).await;
    tokio::time::sleep(Duration::from_secs(5)).await;
    assert_eq!(seen.count(), 4 * 10);
}

#[tokio::test(start_paused = true)]
async fn checks_are_told_who_calls() {
    for silos in [1, 3] {
        every_caller_is_named(silos, |silo, seen| {
            silo.check(move |call| {
                if call.key_of::<DoorRef>().is_some() {
                    seen.add(call.argument("why")?, call.caller());
                }
                Ok(())
            })
        })
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn filters_are_told_who_calls() {
    for silos in [1, 3] {
        every_caller_is_named(silos, SiloBuilder::filter).await;
    }
}

#[tokio::test]
async fn a_refused_call_activates_nothing() {
    let silo = Silo::builder()
        .grain::<DoorGrain>()
        .store("memory:")
        .check(|call| match call.key_start::<String>()?.as_str() {
            "panic" => panic!("as asked"),
            _ => Err(Error::failed("no").with_kind(ErrorKind::Denied)),
        });
    let (silo, outside) = listening(silo).await;
    for client in [outside, silo.client()] {
        for door in (0..250).map(|number| client.grain::<DoorRef>(("north", number))) {
            let refused = |result| assert_fails(result, ErrorKind::Denied, Outcome::NotRun, ": no");
            refused(door.knock("a".into(), None).await.map(drop));
            refused(door.knock("a".into(), None).send().await);
            refused(door.note("a".into()).once("key").await.map(drop));
        }
        let call = client
            .grain::<DoorRef>(("panic", 0))
            .knock("a".into(), None);
        assert_fails(call.await, ErrorKind::Panicked, Outcome::NotRun, "as asked");
    }
    assert_eq!(silo.stats().activations(), 0);
}

#[tokio::test]
async fn a_check_reads_the_arguments_as_the_method_will() {
    #[orleans::interface(name = "door", key = (String, u64))]
    trait OldDoor {
        async fn knock(&mut self, label: String) -> String;
    }
    #[derive(Deserialize)]
    struct Knock {
        why: String,
    }
    let silo = Silo::builder()
        .grain::<DoorGrain>()
        .store("memory:")
        .check(|call| {
            assert_eq!(call.argument::<Option<u8>>("times")?, None);
            assert_fails(
                call.argument::<Option<u8>>("tmies"),
                ErrorKind::Codec,
                Outcome::NotRun,
                "no argument `tmies`",
            );
            assert_fails(
                call.argument::<u8>("why"),
                ErrorKind::Codec,
                Outcome::NotRun,
                "the argument `why`",
            );
            Err(Error::denied(call.arguments::<Knock>()?.why))
        });
    let (silo, outside) = listening(silo).await;
    for client in [outside, silo.client()] {
        let call = client
            .grain::<OldDoorRef>(("north", 1))
            .knock("by its alias".into());
        assert_fails(
            call.await,
            ErrorKind::Denied,
            Outcome::NotRun,
            "by its alias",
        );
    }
}

struct Retry;

#[orleans::async_trait]
impl Filter for Retry {
    async fn outgoing(&self, call: FilteredCall<'_>) -> Result<()> {
        let most = call.argument::<String>("why")?.parse().unwrap();
        call.proceed_retrying(|_, tries| (tries < most).then_some(Duration::from_millis(10)))
            .await
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_that_did_not_run_is_tried_again_within_its_deadline() {
    struct FailAfterwards;
    #[orleans::async_trait]
    impl Filter for FailAfterwards {
        async fn outgoing(&self, call: FilteredCall<'_>) -> Result<()> {
            let fails = call.header("fail").is_some();
            call.proceed().await?;
            if fails {
                Err(Error::denied("too late"))
            } else {
                Ok(())
            }
        }
    }
    let refusals = Arc::new(AtomicU32::new(0));
    let left = refusals.clone();
    let silo = Silo::builder()
        .grain::<DoorGrain>()
        .store("memory:")
        .filter(Retry)
        .filter(FailAfterwards);
    let silo =
        silo.check(
            move |_| match left.try_update(Relaxed, Relaxed, |it| it.checked_sub(1)) {
                Ok(_) => Err(Error::not_run(ErrorKind::Overloaded, "not now")),
                Err(_) => Ok(()),
            },
        );
    let silo = silo.start().await.unwrap();
    let door = silo.client().grain::<DoorRef>(("north", 1));
    let refuse = |count| refusals.store(count, Relaxed);

    refuse(2);
    assert_eq!(door.knock("3".into(), None).await.unwrap(), "3");
    refuse(2);
    assert_eq!(door.note("3".into()).once("key").await.unwrap(), "3");
    refuse(2);
    door.knock("3".into(), None).send().await.unwrap();
    refuse(5);
    assert_fails(
        door.knock("3".into(), None).await,
        ErrorKind::Overloaded,
        Outcome::NotRun,
        "not now",
    );
    assert_eq!(refusals.load(Relaxed), 2);

    refuse(u32::MAX);
    let endless = door
        .knock(u32::MAX.to_string(), None)
        .timeout(Duration::from_secs(1));
    assert_fails(
        endless.await,
        ErrorKind::Timeout,
        Outcome::NotRun,
        "deadline",
    );
    refuse(0);
    let ran = door.knock(u32::MAX.to_string(), None).header("fail", "");
    assert_fails(ran.await, ErrorKind::Denied, Outcome::Ran, "too late");
}

#[tokio::test]
async fn a_client_cannot_activate_a_topic_through_its_private_methods() {
    use orleans::__private::{Interface, Method, inspect};
    type Nothing = std::collections::BTreeMap<u8, u8>;
    static METHODS: [Method; 1] = [Method::new::<Nothing, (), Error>(
        0,
        "_sweep",
        true,
        &[],
        "",
    )];
    static TOPIC: Interface = Interface::new::<String>("$topic.news", 1, "", &METHODS);

    let (silo, client) = listening(
        Silo::builder()
            .topic(NEWS)
            .store("memory:")
            .check(|_| Ok(())),
    )
    .await;
    let call = inspect::call::<_, (), Error>(&client, &TOPIC, "a", 0, Nothing::new());
    assert_fails(
        call.await,
        ErrorKind::Denied,
        Outcome::NotRun,
        "only the runtime",
    );
    assert_eq!(silo.stats().activations(), 0);
}

/// As in the deploy that adds a check.
#[tokio::test(start_paused = true)]
async fn an_accepted_send_follows_its_grain_past_the_next_silos_check() {
    #[orleans::interface(name = "slow", key = u64)]
    trait Slow {
        async fn work(&mut self);
    }
    struct SlowGrain;
    impl Grain for SlowGrain {
        type Ref = SlowRef;
        async fn activate(_: Context<Self>) -> Result<Self> {
            Ok(Self)
        }
    }
    impl Slow for SlowGrain {
        async fn work(&mut self) {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
    let started = AtomicU32::new(0);
    let (counts, seen) = std::sync::mpsc::channel();
    let silo = move || {
        let is_old = started.fetch_add(1, Relaxed) == 0;
        let (silo, counts) = (Silo::builder().grain::<SlowGrain>(), counts.clone());
        match is_old {
            true => silo,
            false => silo
                .filter(Count(counts))
                .check(|_| Err(Error::denied("no"))),
        }
    };
    struct Count(std::sync::mpsc::Sender<()>);
    #[orleans::async_trait]
    impl Filter for Count {
        async fn incoming(&self, call: FilteredCall<'_>) -> Result<()> {
            self.0.send(()).unwrap();
            call.proceed().await
        }
    }
    let mut cluster = TestCluster::builder(silo).start().await.unwrap();
    let slow = cluster.silo(0).unwrap().client().grain::<SlowRef>(1_u64);
    for _ in 0..500 {
        slow.work().send().await.unwrap();
    }
    cluster.add_silo().await.unwrap();
    cluster.stop(0).await.unwrap();
    until(async || seen.try_recv().is_ok()).await;
}
