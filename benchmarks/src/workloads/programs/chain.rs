//! Callers that each call the head of their own chain, in which every link calls the next.

use orleans::SiloBuilder;
use orleans::prelude::*;
use orleans_bench::load::Caller;

use super::Program;
use crate::workloads::actor::{Actor, Address, Library};
use crate::workloads::latch::Latch;

const CHAINS: usize = 100;
const LENGTH: u64 = 4;

#[derive(Clone, Copy)]
pub struct Chains;

impl Program for Chains {
    fn messages(self) -> u64 {
        LENGTH
    }

    fn register(silo: SiloBuilder) -> SiloBuilder {
        silo.grain::<LinkGrain>()
    }

    async fn grains(self, client: Client, _: Latch) -> anyhow::Result<Vec<impl Caller>> {
        Ok((0..CHAINS as u64)
            .map(|chain| client.grain::<LinkRef>(chain * LENGTH))
            .collect())
    }

    async fn actors<L: Library>(self, library: L, _: Latch) -> anyhow::Result<Vec<impl Caller>> {
        let mut heads = Vec::new();
        for chain in 0..CHAINS {
            let mut head = None;
            for _ in 0..LENGTH {
                head = Some(Address::spawn(&library, chain, LinkActor::<L> { next: head }).await?);
            }
            heads.extend(head);
        }
        Ok(heads)
    }
}

fn check(length: u64) -> anyhow::Result<()> {
    anyhow::ensure!(length == LENGTH, "{length} of {LENGTH} links answered");
    Ok(())
}

#[orleans::interface(name = "link", key = u64)]
trait Link {
    /// Counts the links from this one on.
    async fn length(&mut self) -> Result<u64>;
}

struct LinkGrain {
    next: Option<LinkRef>,
}

impl Grain for LinkGrain {
    type Ref = LinkRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        let next = cx.key() + 1;
        Ok(Self {
            next: (!next.is_multiple_of(LENGTH)).then(|| cx.grain(next)),
        })
    }
}

impl Link for LinkGrain {
    async fn length(&mut self) -> Result<u64> {
        match &self.next {
            Some(next) => Ok(1 + next.length().await?),
            None => Ok(1),
        }
    }
}

impl Caller for LinkRef {
    async fn call(&mut self) -> anyhow::Result<()> {
        check(self.length().await?)
    }
}

struct LinkActor<L: Library> {
    next: Option<Address<L, Self>>,
}

impl<L: Library> Actor for LinkActor<L> {
    type Message = ();
    type Reply = anyhow::Result<u64>;

    fn waits(&self) -> bool {
        self.next.is_some()
    }

    async fn handle(&mut self, (): ()) -> anyhow::Result<u64> {
        match &self.next {
            Some(next) => Ok(1 + next.ask(()).await??),
            None => Ok(1),
        }
    }
}

impl<L: Library> Caller for Address<L, LinkActor<L>> {
    async fn call(&mut self) -> anyhow::Result<()> {
        check(self.ask(()).await??)
    }
}
