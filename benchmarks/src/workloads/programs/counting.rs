//! Savina's counting: in one turn, a producer floods a counter and then asks for the count.

use orleans::SiloBuilder;
use orleans::prelude::*;
use orleans_bench::load::Caller;

use super::Program;
use super::counter::{Count, CounterActor, CounterGrain, CounterRef};
use crate::workloads::actor::{Actor, Address, Library};
use crate::workloads::latch::Latch;

const INCREMENTS: u64 = 20_000;

#[derive(Clone, Copy)]
pub struct Counting;

impl Program for Counting {
    fn messages(self) -> u64 {
        INCREMENTS + 2
    }

    fn register(silo: SiloBuilder) -> SiloBuilder {
        silo.grain::<ProducerGrain>().grain::<CounterGrain>()
    }

    async fn grains(self, client: Client, _: Latch) -> anyhow::Result<Vec<impl Caller>> {
        Ok(vec![client.grain::<ProducerRef>(0_u64)])
    }

    async fn actors<L: Library>(self, library: L, _: Latch) -> anyhow::Result<Vec<impl Caller>> {
        let counter = Address::spawn(&library, 1, CounterActor::default()).await?;
        Ok(vec![
            Address::spawn(&library, 0, ProducerActor { counter }).await?,
        ])
    }
}

fn check(count: u64) -> anyhow::Result<()> {
    anyhow::ensure!(
        count == INCREMENTS,
        "{count} of {INCREMENTS} messages were counted"
    );
    Ok(())
}

#[orleans::interface(name = "producer", key = u64)]
trait Producer {
    /// Returns what the counter counted.
    async fn produce(&mut self) -> Result<u64>;
}

struct ProducerGrain {
    counter: CounterRef,
}

impl Grain for ProducerGrain {
    type Ref = ProducerRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self {
            counter: cx.grain(*cx.key()),
        })
    }
}

impl Producer for ProducerGrain {
    async fn produce(&mut self) -> Result<u64> {
        for _ in 0..INCREMENTS {
            self.counter.increment().send().await?;
        }
        self.counter.take().await
    }
}

impl Caller for ProducerRef {
    async fn call(&mut self) -> anyhow::Result<()> {
        check(self.produce().await?)
    }
}

struct ProducerActor<L: Library> {
    counter: Address<L, CounterActor>,
}

impl<L: Library> Actor for ProducerActor<L> {
    type Message = ();
    type Reply = anyhow::Result<u64>;

    fn waits(&self) -> bool {
        true
    }

    async fn handle(&mut self, (): ()) -> anyhow::Result<u64> {
        for _ in 0..INCREMENTS {
            self.counter.tell(Count::Increment)?;
        }
        self.counter.ask(Count::Take).await
    }
}

impl<L: Library> Caller for Address<L, ProducerActor<L>> {
    async fn call(&mut self) -> anyhow::Result<()> {
        check(self.ask(()).await??)
    }
}
