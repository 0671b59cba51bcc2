//! Transfers and audits that go on through every fault, each a transaction across silos.

mod check;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use orleans::store::{ItemQuery, RecordKey, Store};
use orleans::{Client, GrainRef, Outcome};
use orleans_bench::report::Report;
use orleans_core::codec;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};

use super::args::Args;
use super::grains::accounts::{APPLIED, AccountRef, BALANCE, MAIL, Mail};
use super::traffic::{PAUSE_AFTER_FAILURE, Traffic};

const ACCOUNTS: u64 = 8;
const PAYERS: u64 = 4;
/// Under `--rate`, the payers together make this share of it, on top of it.
const RATE_SHARE: f64 = 0.2;
const PAGE: usize = 10_000;

#[derive(Clone, Copy, Debug)]
struct Order {
    id: u64,
    from: u64,
    to: u64,
    sum: i64,
}

/// What a payer or the auditor saw.
#[derive(Debug)]
enum Seen {
    Asked(Order),
    Acknowledged(u64),
    /// A transfer failed, and will be asked for again.
    Failed(Outcome),
    Total(i64),
}

/// An account as the database holds it.
#[derive(Debug, Default)]
struct Stored {
    balance: i64,
    /// How often each transfer was applied.
    applied: BTreeMap<u64, u64>,
    mail: Mail,
}

/// All that is known of a run's transfers.
#[derive(Debug)]
pub(super) struct Transfers {
    seen: Vec<Seen>,
    accounts: Vec<Stored>,
}

/// The payers and the auditor at work. They end with the traffic.
pub(super) struct UnderWay(mpsc::UnboundedReceiver<Seen>);

#[derive(Clone)]
struct Clerk {
    traffic: Arc<Traffic>,
    record: mpsc::UnboundedSender<Seen>,
    period: Duration,
    timeout: Duration,
}

impl Clerk {
    /// Repeats `work`, for the last time after the traffic has stopped and all faults have healed.
    async fn repeat<F: Future<Output = ()>>(&self, work: impl Fn(u64) -> F) {
        sleep(self.period.mul_f64(fastrand::f64())).await;
        for round in 0.. {
            let (is_last, next) = (self.traffic.is_over(), Instant::now() + self.period);
            work(round).await;
            if is_last {
                return;
            }
            sleep_until(next).await;
        }
    }

    /// The client may have been replaced since the last try.
    async fn client(&self) -> Option<Client> {
        self.traffic.client(fastrand::usize(..)).await
    }

    fn note(&self, seen: Seen) {
        let _ = self.record.send(seen);
    }

    async fn pay(&self, id: u64) {
        let (from, sum) = (fastrand::u64(..ACCOUNTS), fastrand::i64(1..=1000));
        let to = (from + fastrand::u64(1..ACCOUNTS)) % ACCOUNTS;
        self.note(Seen::Asked(Order { id, from, to, sum }));
        while let Some(client) = self.client().await {
            let (payer, payee) = (client.grain::<AccountRef>(from), client.grain(to));
            let payment = payer.pay(id, payee, sum).once(id.to_string());
            match payment.timeout(self.timeout).await {
                Ok(()) => return self.note(Seen::Acknowledged(id)),
                Err(error) => self.note(Seen::Failed(error.outcome())),
            }
            sleep(PAUSE_AFTER_FAILURE).await;
        }
    }

    async fn audit(&self, root: u64) {
        while let Some(client) = self.client().await {
            let others = (0..ACCOUNTS).filter(|&key| key != root);
            let others = others.map(|key| client.grain(key)).collect();
            let total = client.grain::<AccountRef>(root).total(others);
            if let Ok(total) = total.timeout(self.timeout).await {
                return self.note(Seen::Total(total));
            }
            sleep(PAUSE_AFTER_FAILURE).await;
        }
    }
}

impl UnderWay {
    pub(super) fn start(traffic: &Arc<Traffic>, args: &Args) -> Self {
        let (record, seen) = mpsc::unbounded_channel();
        let period = |rate| Duration::from_secs_f64(PAYERS as f64 / (rate * RATE_SHARE));
        let clerk = Clerk {
            traffic: traffic.clone(),
            record,
            period: args.rate.map_or(Duration::ZERO, period),
            timeout: args.lease(),
        };
        for payer in 0..PAYERS {
            let clerk = clerk.clone();
            tokio::spawn(async move { clerk.repeat(|it| clerk.pay(it * PAYERS + payer)).await });
        }
        tokio::spawn(async move { clerk.repeat(|it| clerk.audit(it % ACCOUNTS)).await });
        Self(seen)
    }

    /// Gathers the evidence, once the silos are gone.
    pub(super) async fn finish(mut self, store: &dyn Store) -> Result<Transfers> {
        let seen = std::iter::from_fn(|| self.0.try_recv().ok()).collect();
        let mut accounts = Vec::new();
        for account in 0..ACCOUNTS {
            accounts.push(Stored::read(store, account).await?);
        }
        Ok(Transfers { seen, accounts })
    }
}

impl Stored {
    async fn read(store: &dyn Store, account: u64) -> Result<Self> {
        let key = |name| RecordKey::new(AccountRef::INTERFACE, account.to_string(), name);
        let (mut stored, mut after) = (Self::default(), None);
        if let Some(value) = store.load_states(&[key(BALANCE)]).await.remove(0)?.value {
            stored.balance = codec::decode(&value.bytes)?;
        }
        if let Some(value) = store.load_states(&[key(MAIL)]).await.remove(0)?.value {
            stored.mail = codec::decode(&value.bytes)?;
        }
        loop {
            let query = [ItemQuery::after(key(APPLIED), after, PAGE)];
            let page = store.read_items(&query).await.remove(0)?;
            let Some(last) = page.last() else {
                return Ok(stored);
            };
            after = Some(last.item.clone());
            for item in page {
                (stored.applied).insert(item.item.parse()?, codec::decode(&item.value.bytes)?);
            }
        }
    }
}

impl Transfers {
    pub(super) fn report(&self, report: &mut Report) -> Result<()> {
        let count = |is: fn(&Seen) -> bool| self.seen.iter().filter(|it| is(it)).count();
        let acknowledged = count(|it| matches!(it, Seen::Acknowledged(_)));
        let repeats = count(|it| matches!(it, Seen::Failed(_)));
        let unknown = count(|it| matches!(it, Seen::Failed(Outcome::Unknown)));
        let audits = count(|it| matches!(it, Seen::Total(_)));
        let mail = || self.accounts.iter().map(|it| &it.mail);
        let posts: u64 = mail()
            .flat_map(|it| it.posts.values())
            .map(|it| it.count)
            .sum();
        let events: u64 = mail()
            .flat_map(|it| it.events.values())
            .map(|it| it.count)
            .sum();
        report.note(format!(
            "Transfers: {acknowledged}. Repeats after an error: {repeats}, of which {unknown} \
             after `Unknown`. Audits of the total: {audits}. Posts that took effect: {posts}, and \
             events: {events}."
        ));
        let counts = json!({
            "acknowledged": acknowledged, "repeats": repeats, "unknown": unknown, "audits": audits,
            "posts": posts, "events": events,
        });
        report.field("transfers", counts)
    }
}
