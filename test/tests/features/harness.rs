//! `orleans::testing`.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use futures::future::try_join_all;
use orleans::ErrorKind::{ActivationFailed, Config, Storage};
use orleans::prelude::*;
use orleans::testing::{TestCluster, TestClusterBuilder};
use orleans::{DeactivationReason, Reminder, Schedule};
use tokio::time::sleep;

use crate::rig::*;

const HOUR: Duration = Duration::from_secs(60 * 60);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

#[orleans::interface(name = "meter", key = u64)]
trait Meter {
    async fn add(&mut self, amount: u64) -> Result<u64>;
    async fn add_daily(&mut self) -> Result<()>;
    async fn add_hourly_for(&mut self, time: Duration);
    async fn cost(&self) -> Result<u64>;
}

/// How many meters have been deactivated in good order.
type Goodbyes = Arc<AtomicU64>;

struct MeterGrain {
    cx: Context<Self>,
    total: Persistent<u64>,
}

impl Grain for MeterGrain {
    type Ref = MeterRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        let total = cx.load("total").await?;
        Ok(Self { cx, total })
    }

    async fn on_reminder(&mut self, _: Reminder) -> Result<()> {
        self.tick().await
    }

    async fn on_deactivate(&mut self, _: DeactivationReason) -> Result<()> {
        self.cx.service::<Goodbyes>()?.fetch_add(1, SeqCst);
        Ok(())
    }
}

impl MeterGrain {
    async fn tick(&mut self) -> Result<()> {
        self.add(1).await.map(drop)
    }
}

impl Meter for MeterGrain {
    async fn add(&mut self, amount: u64) -> Result<u64> {
        *self.total += amount;
        self.total.write().await?;
        Ok(*self.total)
    }

    async fn add_daily(&mut self) -> Result<()> {
        self.cx.reminders().set("daily", Schedule::every(DAY)).await
    }

    async fn add_hourly_for(&mut self, time: Duration) {
        self.cx.every(HOUR, Self::tick);
        self.cx.keep_alive(time);
    }

    async fn cost(&self) -> Result<u64> {
        Ok(*self.total * self.cx.grain::<TariffRef>(()).price().await?)
    }
}

#[orleans::interface(name = "tariff", key = ())]
trait Tariff {
    async fn price(&self) -> u64;
}

struct Priced<const PRICE: u64>;

impl<const PRICE: u64> Grain for Priced<PRICE> {
    type Ref = TariffRef;

    async fn activate(_: Context<Self>) -> Result<Self> {
        Ok(Self)
    }
}

impl<const PRICE: u64> Tariff for Priced<PRICE> {
    async fn price(&self) -> u64 {
        PRICE
    }
}

fn app(goodbyes: &Goodbyes) -> TestClusterBuilder {
    let goodbyes = goodbyes.clone();
    TestCluster::builder(move || {
        let grains = Silo::builder().grain::<MeterGrain>().grain::<Priced<10>>();
        grains.service(goodbyes.clone())
    })
}

fn meters(cluster: &TestCluster, count: u64) -> Vec<MeterRef> {
    (0..count).map(|key| cluster.client().grain(key)).collect()
}

async fn add_to_all(meters: &[MeterRef], amount: u64) -> Vec<u64> {
    try_join_all(meters.iter().map(|meter| meter.add(amount)))
        .await
        .unwrap()
}

fn activations(cluster: &TestCluster) -> Vec<u64> {
    cluster
        .silos()
        .map(|silo| silo.stats().activations())
        .collect()
}

fn incarnations(cluster: &TestCluster) -> Vec<Vec<String>> {
    let seen_by = |silo: &Silo| {
        let view = silo.cluster().unwrap();
        view.members().iter().map(|it| it.id().to_owned()).collect()
    };
    cluster.silos().map(seen_by).collect()
}

async fn thirty_days_pass(silos: usize) {
    let goodbyes = Goodbyes::default();
    let cluster = app(&goodbyes).silos(silos).start().await.unwrap();
    let (members, meters) = (incarnations(&cluster), meters(&cluster, 9));
    meters[0].add_hourly_for(31 * DAY).await.unwrap();
    try_join_all(meters[1..].iter().map(|meter| meter.add_daily()))
        .await
        .unwrap();

    sleep(30 * DAY + HOUR / 2).await;
    // Each was collected after the call that set its reminder, and after every tick.
    assert_eq!(goodbyes.load(SeqCst), 8 * 31);
    assert_eq!(activations(&cluster).iter().sum::<u64>(), 1);
    assert_eq!(
        add_to_all(&meters, 0).await,
        [720, 30, 30, 30, 30, 30, 30, 30, 30]
    );
    assert_eq!((members[0].len(), incarnations(&cluster)), (silos, members));
    cluster.shutdown().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn thirty_days_pass_on_one_silo() {
    thirty_days_pass(1).await;
}

#[tokio::test(start_paused = true)]
async fn thirty_days_pass_on_three_silos_and_none_is_evicted() {
    thirty_days_pass(3).await;
}

async fn silos_come_and_go() {
    let goodbyes = Goodbyes::default();
    let mut cluster = app(&goodbyes).silos(3).start().await.unwrap();
    let meters = meters(&cluster, 100);
    assert_eq!(add_to_all(&meters, 1).await, [1; 100]);
    assert!(!activations(&cluster).contains(&0));

    cluster.kill(0).await.unwrap();
    assert_eq!(add_to_all(&meters, 1).await, [2; 100]);
    assert_eq!(goodbyes.load(SeqCst), 0);
    assert_fails(
        cluster.stop(0).await,
        Config,
        Outcome::NotRun,
        "silo 0 is not running",
    );

    let leaving = cluster.silo(1).unwrap().stats().activations();
    cluster.stop(1).await.unwrap();
    assert_eq!(goodbyes.load(SeqCst), leaving);
    assert_eq!(add_to_all(&meters, 1).await, [3; 100]);
    assert_eq!(activations(&cluster), [100]);

    cluster.kill(2).await.unwrap();
    assert_eq!(cluster.add_silo().await.unwrap(), 0);
    assert_eq!(cluster.add_silo().await.unwrap(), 1);
    assert_eq!(add_to_all(&meters, 1).await, [4; 100]);
    assert!(!activations(&cluster).contains(&0));
    soon(cluster.shutdown()).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn silos_come_and_go_in_paused_time() {
    silos_come_and_go().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn silos_come_and_go_in_real_time() {
    silos_come_and_go().await;
}

#[tokio::test(start_paused = true)]
async fn a_stand_in_replaces_the_grain_of_its_interface() {
    let goodbyes = Goodbyes::default();
    for (app, cost) in [
        (app(&goodbyes), 20),
        (app(&goodbyes).stand_in::<Priced<3>>(), 6),
    ] {
        let cluster = app.start().await.unwrap();
        let meter: MeterRef = cluster.client().grain(0_u64);
        meter.add(2).await.unwrap();
        assert_eq!(meter.cost().await.unwrap(), cost);
    }
}

#[tokio::test(start_paused = true)]
async fn the_store_fails_on_request() {
    let cluster = app(&Goodbyes::default()).start().await.unwrap();
    let (store, meter) = (cluster.store(), cluster.client().grain::<MeterRef>(0_u64));
    let add = async |amount| meter.add(amount).await.map_err(|error| error.kind());

    store.fail_loads(1);
    assert_eq!((add(1).await, add(1).await), (Err(ActivationFailed), Ok(1)));
    store.fail_writes(2);
    assert_eq!(
        [add(10).await, add(10).await, add(0).await],
        [Err(Storage), Err(Storage), Ok(1)]
    );
    store.lose_acknowledgements(1);
    assert_eq!((add(100).await, add(0).await), (Err(Storage), Ok(101)));

    store.set_down(true);
    assert_eq!(add(1000).await, Err(Storage));
    sleep(2 * HOUR).await;
    store.set_down(false);
    assert_eq!(add(0).await, Ok(101));
}
