//! Callers that each increment a counter, one call after another.

use orleans::SiloBuilder;
use orleans::prelude::*;
use orleans_bench::load::Caller;

use super::Program;
use super::counter::{Count, CounterActor, CounterGrain, CounterRef};
use crate::workloads::actor::{Address, Library};
use crate::workloads::latch::Latch;

pub const OWN: RepeatedCalls = RepeatedCalls {
    callers: 100,
    counters: 100,
};
pub const ONE_CALLER: RepeatedCalls = RepeatedCalls {
    callers: 1,
    counters: 1,
};
pub const HOT: RepeatedCalls = RepeatedCalls {
    callers: 100,
    counters: 1,
};
pub const YIELD: RepeatedCalls<true> = RepeatedCalls {
    callers: 100,
    counters: 100,
};

#[derive(Clone, Copy)]
pub struct RepeatedCalls<const YIELDS: bool = false> {
    callers: usize,
    counters: usize,
}

impl<const YIELDS: bool> Program for RepeatedCalls<YIELDS> {
    fn messages(self) -> u64 {
        1
    }

    fn register(silo: SiloBuilder) -> SiloBuilder {
        silo.grain::<CounterGrain>()
    }

    async fn grains(self, client: Client, _: Latch) -> anyhow::Result<Vec<impl Caller>> {
        let counter = |caller| client.grain::<CounterRef>((caller % self.counters) as u64);
        Ok((0..self.callers)
            .map(|caller| self.caller(counter(caller)))
            .collect())
    }

    async fn actors<L: Library>(self, library: L, _: Latch) -> anyhow::Result<Vec<impl Caller>> {
        let mut counters = Vec::new();
        for place in 0..self.counters {
            counters
                .push(Address::spawn(&library, place, CounterActor::<YIELDS>::default()).await?);
        }
        let dealt = counters.iter().cycle().take(self.callers);
        Ok(dealt.map(|counter| self.caller(counter.clone())).collect())
    }
}

impl<const YIELDS: bool> RepeatedCalls<YIELDS> {
    fn caller<T>(self, counter: T) -> Incrementer<T, YIELDS> {
        Incrementer {
            counter,
            is_shared: self.counters < self.callers,
            last: 0,
        }
    }
}

struct Incrementer<T, const YIELDS: bool> {
    counter: T,
    is_shared: bool,
    last: u64,
}

impl<T, const YIELDS: bool> Incrementer<T, YIELDS> {
    fn check(&mut self, count: u64) -> anyhow::Result<()> {
        let last = std::mem::replace(&mut self.last, count);
        anyhow::ensure!(
            count == last + 1 || (self.is_shared && count > last),
            "the count went from {last} to {count}"
        );
        Ok(())
    }
}

impl<const YIELDS: bool> Caller for Incrementer<CounterRef, YIELDS> {
    async fn call(&mut self) -> anyhow::Result<()> {
        let count = if YIELDS {
            self.counter.yield_and_increment().await?
        } else {
            self.counter.increment().await?
        };
        self.check(count)
    }
}

impl<L: Library, const YIELDS: bool> Caller
    for Incrementer<Address<L, CounterActor<YIELDS>>, YIELDS>
{
    async fn call(&mut self) -> anyhow::Result<()> {
        let count = self.counter.ask(Count::Increment).await?;
        self.check(count)
    }
}
