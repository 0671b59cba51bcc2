//! Stored counters that note all they do, and a grain that calls them from inside the cluster.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::future::join_all;
use orleans::DeactivationReason;
use orleans::prelude::*;

use crate::cluster::clock::{Time, now};
use crate::cluster::history::{Failure, Receipt};
use crate::cluster::journal::{Deed, Instance, Journal};

/// The name of a counter's state.
pub(in crate::cluster) const STATE: &str = "count";

/// The service that a silo's counters share.
#[derive(Debug)]
pub(in crate::cluster) struct Witness {
    pub(in crate::cluster) silo: usize,
    pub(in crate::cluster) journal: Journal,
    pub(in crate::cluster) activations: AtomicU64,
}

#[orleans::interface(name = "counter", key = u64)]
pub(in crate::cluster) trait Counter {
    /// Takes `hold`, a quarter of it with its thread blocked, and then stores one more.
    async fn add(&mut self, call: u64, hold: Duration) -> Result<Receipt>;
}

pub(in crate::cluster) struct CounterGrain {
    key: u64,
    instance: Instance,
    witness: Arc<Witness>,
    count: Persistent<u64>,
}

impl CounterGrain {
    fn note(&self, deed: Deed) -> Result<Time> {
        let noted = self.witness.journal.note(self.key, self.instance, deed);
        noted.map_err(Error::failed)
    }
}

impl Grain for CounterGrain {
    type Ref = CounterRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        let (key, witness) = (*cx.key(), cx.service::<Arc<Witness>>()?);
        let instance = Instance {
            silo: witness.silo,
            serial: witness.activations.fetch_add(1, Relaxed),
        };
        let noted = witness.journal.note(key, instance, Deed::Activated);
        noted.map_err(Error::failed)?;
        Ok(Self {
            key,
            instance,
            witness: Arc::clone(&witness),
            count: cx.load(STATE).await?,
        })
    }

    async fn on_deactivate(&mut self, _: DeactivationReason) -> Result<()> {
        self.note(Deed::Deactivated).map(drop)
    }
}

impl Counter for CounterGrain {
    async fn add(&mut self, call: u64, hold: Duration) -> Result<Receipt> {
        let began = self.note(Deed::Ran(call))?;
        if !hold.is_zero() {
            std::thread::sleep(hold / 4);
            tokio::time::sleep(hold - hold / 4).await;
        }
        *self.count += 1;
        self.count.write().await?;
        Ok(Receipt {
            count: *self.count,
            instance: self.instance,
            began,
            ended: now(),
        })
    }
}

/// What came of each of a relay's calls.
pub(in crate::cluster) type Answers = Vec<Result<Receipt, Failure>>;

#[orleans::interface(name = "relay", key = u64)]
pub(in crate::cluster) trait Relay {
    /// Adds to all the counters at once, with call ids that count up from `first_call`.
    async fn spread(&self, keys: Range<u64>, first_call: u64, hold: Duration) -> Answers;
}

pub(in crate::cluster) struct RelayGrain(Context<Self>);

impl Grain for RelayGrain {
    type Ref = RelayRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self(cx))
    }
}

impl Relay for RelayGrain {
    async fn spread(&self, keys: Range<u64>, first_call: u64, hold: Duration) -> Answers {
        let add = |(key, call): (u64, u64)| self.0.grain::<CounterRef>(key).add(call, hold);
        let answers = join_all(keys.zip(first_call..).map(add)).await;
        Vec::from_iter(answers.into_iter().map(|it| it.map_err(Failure::from)))
    }
}
