//! One token goes round a ring by one-way messages, and adds up the numbers of those it passes.

use std::sync::Arc;

use orleans::SiloBuilder;
use orleans::prelude::*;
use orleans_bench::load::Caller;

use super::Program;
use crate::workloads::actor::{Actor, Address, Group, Library};
use crate::workloads::latch::{Latch, Latched};

const HOPS: u64 = 10_000;

#[derive(Clone, Copy)]
pub struct Ring {
    pub size: u64,
}

impl Program for Ring {
    fn messages(self) -> u64 {
        HOPS
    }

    fn latch(self) -> Latch {
        Latch::new(1, (0..HOPS).map(|hop| hop % self.size).sum())
    }

    fn register(silo: SiloBuilder) -> SiloBuilder {
        silo.grain::<StationGrain>()
    }

    async fn grains(self, client: Client, latch: Latch) -> anyhow::Result<Vec<impl Caller>> {
        Ok(vec![Latched(
            client.grain::<StationRef>((self.size, 0_u64)),
            latch,
        )])
    }

    async fn actors<L: Library>(
        self,
        library: L,
        latch: Latch,
    ) -> anyhow::Result<Vec<impl Caller>> {
        let (ring, size) = (Group::<L, _>::new(), self.size as usize);
        // Only one station has work at a time, so all have one place.
        let station = |id| {
            (
                0,
                StationActor {
                    id: id as u64,
                    next: (id + 1) % size,
                    ring: ring.clone(),
                    latch: latch.clone(),
                },
            )
        };
        ring.fill(&library, size, station).await?;
        Ok(vec![Latched(ring.members()[0].clone(), latch)])
    }
}

/// The key is the size of the ring and the number of the station.
#[orleans::interface(name = "station", key = (u64, u64))]
trait Station {
    async fn pass(&mut self, hops: u64, sum: u64) -> Result<()>;
}

struct StationGrain {
    id: u64,
    next: StationRef,
    latch: Arc<Latch>,
}

impl Grain for StationGrain {
    type Ref = StationRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        let (size, id) = *cx.key();
        Ok(Self {
            id,
            next: cx.grain((size, (id + 1) % size)),
            latch: cx.service()?,
        })
    }
}

impl Station for StationGrain {
    async fn pass(&mut self, hops: u64, sum: u64) -> Result<()> {
        if hops == HOPS {
            self.latch.arrive(sum + self.id);
        } else {
            self.next.pass(hops + 1, sum + self.id).send().await?;
        }
        Ok(())
    }
}

impl Caller for Latched<StationRef> {
    async fn call(&mut self) -> anyhow::Result<()> {
        self.0.pass(1, 0).send().await?;
        self.1.wait().await
    }
}

struct StationActor<L: Library> {
    id: u64,
    next: usize,
    ring: Group<L, Self>,
    latch: Latch,
}

impl<L: Library> Actor for StationActor<L> {
    type Message = (u64, u64);
    type Reply = ();

    async fn handle(&mut self, (hops, sum): (u64, u64)) {
        if hops == HOPS {
            self.latch.arrive(sum + self.id);
        } else {
            self.ring.members()[self.next].post((hops + 1, sum + self.id));
        }
    }
}

impl<L: Library> Caller for Latched<Address<L, StationActor<L>>> {
    async fn call(&mut self) -> anyhow::Result<()> {
        self.0.tell((1, 0))?;
        self.1.wait().await
    }
}
