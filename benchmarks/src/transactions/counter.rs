//! One hot counter, in a `Durable` and in a `Persistent`.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::ensure;
use orleans::prelude::*;
use orleans::{Durable, SiloBuilder};
use orleans_bench::load::Caller;

use super::silos::Silos;
use super::{Args, Contest, Sides};
use crate::database::Database;

const STATE: &str = "count";

/// Each side has a grain of its own, and uses one of the methods.
#[orleans::interface(name = "counter", key = u64)]
trait Counter {
    #[orleans(transaction)]
    async fn commit_one(&mut self) -> Result<()>;
    async fn write_one(&mut self) -> Result<()>;
}

#[derive(Clone, Copy, Debug)]
enum Side {
    Durable,
    Persistent,
}

enum CounterGrain {
    Durable(Durable<u64>),
    Persistent(Persistent<u64>),
}

impl Grain for CounterGrain {
    type Ref = CounterRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        match *cx.key() == Side::Durable as u64 {
            true => cx.durable(STATE).await.map(Self::Durable),
            false => cx.load(STATE).await.map(Self::Persistent),
        }
    }
}

impl Counter for CounterGrain {
    async fn commit_one(&mut self) -> Result<()> {
        let Self::Durable(count) = self else {
            return Err(Error::failed("this counter is written"));
        };
        count.update(|it| *it += 1)
    }

    async fn write_one(&mut self) -> Result<()> {
        let Self::Persistent(count) = self else {
            return Err(Error::failed("this counter is committed"));
        };
        **count += 1;
        count.write().await
    }
}

#[derive(Clone)]
struct Adder {
    side: Side,
    counter: CounterRef,
    acknowledged: Arc<AtomicU64>,
}

impl Caller for Adder {
    async fn call(&mut self) -> anyhow::Result<()> {
        match self.side {
            Side::Durable => self.counter.commit_one().await?,
            Side::Persistent => self.counter.write_one().await?,
        }
        self.acknowledged.fetch_add(1, Relaxed);
        Ok(())
    }
}

pub(super) struct Counters {
    adders: [Adder; 2],
    silos: Arc<Silos>,
}

impl Counters {
    pub(super) fn new(database: &Database, name: &str, args: &Args) -> anyhow::Result<Self> {
        let silos = Silos::start(
            1,
            SiloBuilder::grain::<CounterGrain>,
            database,
            name,
            &args.silo,
        )?;
        let adders = [Side::Durable, Side::Persistent].map(|side| Adder {
            side,
            counter: silos.grain(side as u64),
            acknowledged: Arc::default(),
        });
        Ok(Self { adders, silos })
    }
}

impl Contest for Counters {
    fn sides(&self, args: &Args) -> anyhow::Result<Sides> {
        let load = |adder| (self.silos).load(std::iter::repeat_n(adder, args.concurrency));
        let [ours, baseline] = self.adders.clone().map(load);
        Ok(Sides {
            ours,
            baseline,
            large: None,
            pool: None,
        })
    }

    fn check(&self) -> anyhow::Result<()> {
        for adder in &self.adders {
            let (side, told) = (adder.side, adder.acknowledged.load(Relaxed));
            let stored: u64 = self.silos.stored::<CounterRef, _>(side as u64, STATE)?;
            ensure!(stored == told, "the {side:?} count is {stored}, not {told}");
        }
        Ok(())
    }
}
