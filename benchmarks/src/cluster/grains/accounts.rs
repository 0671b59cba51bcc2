//! Accounts that record each transfer that they take part in, as often as it is applied. A payer
//! also tells its payee by a post, and a topic's subscribers by an event.

use std::collections::BTreeMap;

use orleans::prelude::*;
use orleans::{Durable, DurableMap, SiloBuilder, Topic, TopicEvent};
use serde::{Deserialize, Serialize};

pub(in crate::cluster) const BALANCE: &str = "balance";
pub(in crate::cluster) const APPLIED: &str = "applied";
pub(in crate::cluster) const MAIL: &str = "mail";
/// The accounts below this subscribe to [`PAID`] with their first payment, from its start.
pub(in crate::cluster) const SUBSCRIBERS: u64 = 2;
/// A payer, and how many payments it has made.
const PAID: Topic<(u64, u64)> = Topic::new("paid");

pub(in crate::cluster) fn host(silo: SiloBuilder) -> SiloBuilder {
    silo.grain::<AccountGrain>().topic(PAID)
}

/// An account's posts and events, each of which is numbered from 1 for its sender and receiver.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(in crate::cluster) struct Mail {
    /// By payee.
    pub(in crate::cluster) posted: BTreeMap<u64, u64>,
    /// By payer.
    pub(in crate::cluster) posts: BTreeMap<u64, Heard>,
    pub(in crate::cluster) events: BTreeMap<u64, Heard>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::cluster) struct Heard {
    pub(in crate::cluster) count: u64,
    /// How many did not have the next number.
    pub(in crate::cluster) out_of_order: u64,
}

impl Heard {
    fn add(&mut self, number: u64) {
        self.count += 1;
        self.out_of_order += u64::from(number != self.count);
    }
}

impl Mail {
    pub(in crate::cluster) fn published(&self) -> u64 {
        self.posted.values().sum()
    }
}

/// All begin at 0 and may go below it, so their total is always 0.
#[orleans::interface(name = "account", key = u64)]
pub(in crate::cluster) trait Account {
    #[orleans(transaction)]
    async fn pay(&mut self, transfer: u64, to: AccountRef, sum: i64) -> Result<()>;
    #[orleans(transaction)]
    async fn add(&mut self, transfer: u64, sum: i64) -> Result<()>;
    #[orleans(transaction)]
    async fn hear(&mut self, payer: u64, number: u64) -> Result<()>;
    /// This balance and those of `others` together.
    #[orleans(transaction)]
    async fn total(&self, others: Vec<AccountRef>) -> Result<i64>;
}

struct AccountGrain {
    cx: Context<Self>,
    mail: Durable<Mail>,
    balance: Durable<i64>,
    applied: DurableMap<u64, u64>,
}

impl Grain for AccountGrain {
    type Ref = AccountRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self {
            balance: cx.durable(BALANCE).await?,
            applied: cx.map(APPLIED).await?,
            mail: cx.durable(MAIL).await?,
            cx,
        })
    }

    async fn on_topic(&mut self, event: TopicEvent) -> Result<()> {
        let (payer, number) = event.decode()?;
        (self.mail).update(|it| it.events.entry(payer).or_default().add(number))
    }
}

impl Account for AccountGrain {
    async fn pay(&mut self, transfer: u64, to: AccountRef, sum: i64) -> Result<()> {
        self.add(transfer, -sum).await?;
        (self.mail).update(|it| *it.posted.entry(*to.key()).or_default() += 1)?;
        let (payer, mail, paid) = (*self.cx.key(), self.mail.get(), self.cx.topic(&PAID, ()));
        if payer < SUBSCRIBERS && mail.published() == 1 {
            paid.subscribe(&self.cx.this(), Some(0)).await?;
        }
        // These come first, so that runs which are undone have made them.
        to.hear(payer, mail.posted[to.key()]).post().await?;
        paid.publish((payer, mail.published())).await?;
        to.add(transfer, sum).await
    }

    async fn hear(&mut self, payer: u64, number: u64) -> Result<()> {
        (self.mail).update(|it| it.posts.entry(payer).or_default().add(number))
    }

    async fn add(&mut self, transfer: u64, sum: i64) -> Result<()> {
        let times = self.applied.get(&transfer).await?.unwrap_or(0);
        self.applied.insert(&transfer, &(times + 1))?;
        self.balance.update(|it| *it += sum)
    }

    async fn total(&self, others: Vec<AccountRef>) -> Result<i64> {
        let mut total = *self.balance.get();
        for other in others {
            total += other.total(Vec::new()).await?;
        }
        Ok(total)
    }
}
