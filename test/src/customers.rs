//! A grain that has every kind of row, and can get stuck in several ways.
#![allow(missing_docs)]

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

use orleans::prelude::*;
use orleans::{
    DeactivationReason, DurableMap, Fold, Journal, Reminder, Schedule, SiloBuilder, Topic,
    TopicEvent,
};
use serde::{Deserialize, Serialize};

/// Each customer subscribes to the stream with its own key.
pub const OFFERS: Topic<u64> = Topic::new("offers");
pub const DAY: Duration = Duration::from_secs(24 * 3600);

/// What a test sets and sees of all customers.
#[derive(Default)]
pub struct Controls {
    pub fails_to_activate: AtomicBool,
    pub hangs_in_activate: AtomicBool,
    pub activations: AtomicU32,
    pub farewells: AtomicU32,
}

#[orleans::interface(name = "customer", key = String)]
pub trait Customer {
    async fn rename(&mut self, name: String, points: u64) -> Result<u64>;
    async fn name(&self) -> String;
    async fn erase(&mut self) -> Result<()>;
    /// It refuses an order of no cents.
    #[orleans(transaction)]
    async fn order(&mut self, item: String, cents: u64) -> Result<(), CallError<String>>;
    /// Of its orders and offers.
    async fn spent(&self) -> u64;
    /// The ticks of the reminder `dun` fail.
    async fn remind(&self, name: String, period: Duration) -> Result<()>;
    /// Has the first of `others` ask the rest. The last never answers.
    async fn ask(&mut self, others: Vec<String>) -> Result<()>;
}

#[derive(Default, Serialize, Deserialize)]
struct Profile {
    name: String,
    points: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Spent(u64);

impl Fold for Spent {
    type Event = u64;

    fn apply(&mut self, cents: &u64) {
        self.0 += cents;
    }
}

pub struct CustomerGrain {
    cx: Context<Self>,
    profile: Persistent<Profile>,
    orders: DurableMap<String, u64>,
    spent: Journal<Spent>,
}

impl Grain for CustomerGrain {
    type Ref = CustomerRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        let controls = cx.service::<Arc<Controls>>()?;
        controls.activations.fetch_add(1, SeqCst);
        if controls.fails_to_activate.load(SeqCst) {
            return Err(Error::failed("as asked"));
        }
        if controls.hangs_in_activate.load(SeqCst) {
            std::future::pending::<()>().await;
        }
        let (profile, orders, spent) = (
            cx.load("profile").await?,
            cx.map("orders").await?,
            cx.journal("spent").await?,
        );
        Ok(Self {
            cx,
            profile,
            orders,
            spent,
        })
    }

    async fn on_deactivate(&mut self, _: DeactivationReason) -> Result<()> {
        self.cx
            .service::<Arc<Controls>>()?
            .farewells
            .fetch_add(1, SeqCst);
        Ok(())
    }

    async fn on_reminder(&mut self, reminder: Reminder) -> Result<()> {
        match reminder.name() {
            "dun" => Err(Error::failed("the mail server is down")),
            _ => Ok(()),
        }
    }

    async fn on_topic(&mut self, event: TopicEvent) -> Result<()> {
        self.spent.append(event.decode()?).map(drop)
    }
}

impl Customer for CustomerGrain {
    async fn rename(&mut self, name: String, points: u64) -> Result<u64> {
        *self.profile = Profile { name, points };
        self.profile.write().await.map(|()| points)
    }

    async fn name(&self) -> String {
        self.profile.name.clone()
    }

    async fn erase(&mut self) -> Result<()> {
        self.profile.erase().await
    }

    async fn order(&mut self, item: String, cents: u64) -> Result<(), CallError<String>> {
        if cents == 0 {
            return Err(CallError::App(format!("{item} is not free")));
        }
        self.spent.append(cents)?;
        Ok(self.orders.insert(&item, &cents)?)
    }

    async fn spent(&self) -> u64 {
        self.spent.get().0
    }

    async fn remind(&self, name: String, period: Duration) -> Result<()> {
        self.cx
            .reminders()
            .set(&name, Schedule::every(period))
            .await
    }

    async fn ask(&mut self, others: Vec<String>) -> Result<()> {
        match others.split_first() {
            Some((first, rest)) => {
                self.cx
                    .grain::<CustomerRef>(first)
                    .ask(rest.to_vec())
                    .timeout(DAY)
                    .await
            }
            None => std::future::pending().await,
        }
    }
}

pub fn silo(controls: &Arc<Controls>) -> SiloBuilder {
    let silo = Silo::builder()
        .grain::<CustomerGrain>()
        .service(controls.clone());
    silo.topic(OFFERS.implicit::<CustomerRef>())
}

/// Gives a customer a value, an order of 250 cents, a reminder, a delayed post and a dead letter.
pub async fn fill(client: &Client, key: &str) -> Result<()> {
    let customer = client.grain::<CustomerRef>(key);
    customer.rename("Ada".into(), u64::MAX).await?;
    customer.order("tea".into(), 250).await?;
    customer.remind("birthday".into(), 365 * DAY).await?;
    customer
        .order("cake".into(), 400)
        .post()
        .after(30 * DAY)
        .await?;
    customer.order("air".into(), 0).post().await?;
    crate::until(async || !client.dead_letters(&customer).await.unwrap().is_empty()).await;
    Ok(())
}

/// Starts turns of `chain` that wait for each other in its order, and for ever, until all are running.
pub async fn jam(client: &Client, chain: &[&str]) -> tokio::task::JoinHandle<Result<()>> {
    let rest = Vec::from_iter(chain[1..].iter().map(|&key| key.to_owned()));
    let call = tokio::spawn(
        client
            .grain::<CustomerRef>(chain[0])
            .ask(rest)
            .timeout(DAY)
            .into_future(),
    );
    let asking = async || {
        client
            .turns()
            .await
            .unwrap()
            .iter()
            .filter(|it| it.method == "ask")
            .count()
    };
    crate::until(async || asking().await == chain.len()).await;
    call
}
