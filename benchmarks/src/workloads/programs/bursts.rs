//! Senders that each flood their own counter with one-way messages, and then ask for the count.

use orleans::SiloBuilder;
use orleans::prelude::*;
use orleans_bench::load::Caller;

use super::Program;
use super::counter::{Count, CounterActor, CounterGrain, CounterRef};
use crate::workloads::actor::{Address, Library};
use crate::workloads::latch::Latch;

const SENDERS: usize = 8;
const BURST: u64 = 1000;

#[derive(Clone, Copy)]
pub struct Bursts;

impl Program for Bursts {
    fn messages(self) -> u64 {
        BURST + 1
    }

    fn register(silo: SiloBuilder) -> SiloBuilder {
        silo.grain::<CounterGrain>()
    }

    async fn grains(self, client: Client, _: Latch) -> anyhow::Result<Vec<impl Caller>> {
        Ok((0..SENDERS as u64)
            .map(|key| Sender(client.grain::<CounterRef>(key)))
            .collect())
    }

    async fn actors<L: Library>(self, library: L, _: Latch) -> anyhow::Result<Vec<impl Caller>> {
        let mut senders = Vec::new();
        for place in 0..SENDERS {
            senders.push(Sender(
                Address::spawn(&library, place, CounterActor::default()).await?,
            ));
        }
        Ok(senders)
    }
}

struct Sender<T>(T);

fn check(count: u64) -> anyhow::Result<()> {
    anyhow::ensure!(count == BURST, "{count} of {BURST} messages were counted");
    Ok(())
}

impl Caller for Sender<CounterRef> {
    async fn call(&mut self) -> anyhow::Result<()> {
        for _ in 0..BURST {
            self.0.increment().send().await?;
        }
        check(self.0.take().await?)
    }
}

impl<L: Library> Caller for Sender<Address<L, CounterActor>> {
    async fn call(&mut self) -> anyhow::Result<()> {
        for _ in 0..BURST {
            self.0.tell(Count::Increment)?;
        }
        check(self.0.ask(Count::Take).await?)
    }
}
