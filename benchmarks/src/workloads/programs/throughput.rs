//! Savina's fork-join throughput: one-way messages are dealt to workers, which compute a little for each.

use orleans::SiloBuilder;
use orleans::prelude::*;
use orleans_bench::load::Caller;

use super::Program;
use super::job;
use crate::workloads::actor::{Actor, Address, Library};
use crate::workloads::latch::{Latch, Latched};

const WORKERS: u64 = 60;
const JOBS_EACH: u64 = 300;

#[derive(Clone, Copy)]
pub struct Throughput;

impl Program for Throughput {
    fn messages(self) -> u64 {
        WORKERS * JOBS_EACH
    }

    fn latch(self) -> Latch {
        Latch::new(WORKERS, WORKERS * job::sum_below(JOBS_EACH))
    }

    fn register(silo: SiloBuilder) -> SiloBuilder {
        silo.grain::<WorkerGrain>()
    }

    async fn grains(self, client: Client, latch: Latch) -> anyhow::Result<Vec<impl Caller>> {
        let workers = (0..WORKERS).map(|key| client.grain::<WorkerRef>(key));
        Ok(vec![Latched(Vec::from_iter(workers), latch)])
    }

    async fn actors<L: Library>(
        self,
        library: L,
        latch: Latch,
    ) -> anyhow::Result<Vec<impl Caller>> {
        let mut workers = Vec::new();
        for place in 0..WORKERS as usize {
            workers.push(Address::spawn(&library, place, Jobs::new(latch.clone())).await?);
        }
        Ok(vec![Latched(workers, latch)])
    }
}

/// A worker's state, which is also the actor.
struct Jobs {
    done: u64,
    sum: u64,
    latch: Latch,
}

impl Jobs {
    fn new(latch: Latch) -> Self {
        Self {
            done: 0,
            sum: 0,
            latch,
        }
    }

    fn run(&mut self, input: u64) {
        self.sum += job::compute(input);
        self.done += 1;
        if self.done == JOBS_EACH {
            self.done = 0;
            self.latch.arrive(std::mem::take(&mut self.sum));
        }
    }
}

#[orleans::interface(name = "worker", key = u64)]
trait Worker {
    async fn work(&mut self, input: u64);
}

struct WorkerGrain(Jobs);

impl Grain for WorkerGrain {
    type Ref = WorkerRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self(Jobs::new(Latch::clone(&*cx.service()?))))
    }
}

impl Worker for WorkerGrain {
    async fn work(&mut self, input: u64) {
        self.0.run(input);
    }
}

impl Caller for Latched<Vec<WorkerRef>> {
    async fn call(&mut self) -> anyhow::Result<()> {
        for input in 0..JOBS_EACH {
            for worker in &self.0 {
                worker.work(input).send().await?;
            }
        }
        self.1.wait().await
    }
}

impl Actor for Jobs {
    type Message = u64;
    type Reply = ();

    async fn handle(&mut self, input: u64) {
        self.run(input);
    }
}

impl<L: Library> Caller for Latched<Vec<Address<L, Jobs>>> {
    async fn call(&mut self) -> anyhow::Result<()> {
        for input in 0..JOBS_EACH {
            for worker in &self.0 {
                worker.tell(input)?;
            }
        }
        self.1.wait().await
    }
}
