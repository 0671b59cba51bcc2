//! Savina's fork-join creation: new actors each compute a little for one message, and end.

use orleans::SiloBuilder;
use orleans::prelude::*;
use orleans_bench::load::Caller;

use super::Program;
use super::job;
use crate::workloads::actor::{Actor, Address, Library};
use crate::workloads::latch::Latch;

const CREATED: u64 = 2000;

#[derive(Clone, Copy)]
pub struct Creation;

impl Program for Creation {
    fn messages(self) -> u64 {
        CREATED
    }

    fn latch(self) -> Latch {
        Latch::new(CREATED, job::sum_below(CREATED))
    }

    fn register(silo: SiloBuilder) -> SiloBuilder {
        silo.grain::<ForkGrain>()
    }

    async fn grains(self, client: Client, latch: Latch) -> anyhow::Result<Vec<impl Caller>> {
        Ok(vec![GrainCreator {
            client,
            last_key: 0,
            latch,
        }])
    }

    async fn actors<L: Library>(
        self,
        library: L,
        latch: Latch,
    ) -> anyhow::Result<Vec<impl Caller>> {
        Ok(vec![ActorCreator { library, latch }])
    }
}

/// A result that arrives when its actor is dropped, so that no actor outlives its iteration.
struct Pending {
    result: u64,
    latch: Latch,
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.latch.arrive(self.result);
    }
}

#[orleans::interface(name = "fork", key = u64)]
trait Fork {
    async fn work(&mut self, input: u64);
}

struct ForkGrain {
    cx: Context<Self>,
    pending: Pending,
}

impl Grain for ForkGrain {
    type Ref = ForkRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        let latch = Latch::clone(&*cx.service()?);
        Ok(Self {
            cx,
            pending: Pending { result: 0, latch },
        })
    }
}

impl Fork for ForkGrain {
    async fn work(&mut self, input: u64) {
        self.pending.result = job::compute(input);
        self.cx.deactivate();
    }
}

struct GrainCreator {
    client: Client,
    last_key: u64,
    latch: Latch,
}

impl Caller for GrainCreator {
    async fn call(&mut self) -> anyhow::Result<()> {
        for input in 0..CREATED {
            self.last_key += 1;
            let fork = self.client.grain::<ForkRef>(self.last_key);
            fork.work(input).send().await?;
        }
        self.latch.wait().await
    }
}

impl Actor for Pending {
    type Message = u64;
    type Reply = ();

    const HANDLES_ONE_MESSAGE: bool = true;

    async fn handle(&mut self, input: u64) {
        self.result = job::compute(input);
    }
}

struct ActorCreator<L> {
    library: L,
    latch: Latch,
}

impl<L: Library> Caller for ActorCreator<L> {
    async fn call(&mut self) -> anyhow::Result<()> {
        for input in 0..CREATED {
            let actor = Pending {
                result: 0,
                latch: self.latch.clone(),
            };
            // The job is smaller than a move to another thread, so each has its creator's place.
            Address::spawn(&self.library, 0, actor).await?.tell(input)?;
        }
        self.latch.wait().await
    }
}
