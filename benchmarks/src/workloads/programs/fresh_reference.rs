//! Callers that find one of many live actors by its key for every call, as a server does.

use std::collections::HashMap;
use std::sync::Arc;

use orleans::SiloBuilder;
use orleans::prelude::*;
use orleans_bench::load::Caller;

use super::Program;
use crate::workloads::actor::{Actor, Address, Library};
use crate::workloads::latch::Latch;

const CALLERS: usize = 100;
const LIVE: u64 = 100_000;

#[derive(Clone, Copy)]
pub struct FreshReference;

impl Program for FreshReference {
    fn messages(self) -> u64 {
        1
    }

    fn register(silo: SiloBuilder) -> SiloBuilder {
        silo.grain::<NamedGrain>()
    }

    async fn grains(self, client: Client, _: Latch) -> anyhow::Result<Vec<impl Caller>> {
        for key in 0..LIVE {
            client.grain::<NamedRef>(key).identify().await?;
        }
        Ok(callers(&client))
    }

    async fn actors<L: Library>(self, library: L, _: Latch) -> anyhow::Result<Vec<impl Caller>> {
        let mut actors = HashMap::new();
        for key in 0..LIVE {
            actors.insert(
                key,
                Address::spawn(&library, key as usize, NamedActor(key)).await?,
            );
        }
        Ok(callers(&Registry::new(actors.into())))
    }
}

struct Finder<T> {
    directory: T,
    keys: fastrand::Rng,
}

fn callers<T: Clone>(directory: &T) -> Vec<Finder<T>> {
    let finder = |_| Finder {
        directory: directory.clone(),
        keys: fastrand::Rng::new(),
    };
    (0..CALLERS).map(finder).collect()
}

fn check(called: u64, answered: u64) -> anyhow::Result<()> {
    anyhow::ensure!(called == answered, "{answered} answered a call to {called}");
    Ok(())
}

#[orleans::interface(name = "named", key = u64)]
trait Named {
    /// Returns its key.
    async fn identify(&mut self) -> u64;
}

struct NamedGrain(u64);

impl Grain for NamedGrain {
    type Ref = NamedRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self(*cx.key()))
    }
}

impl Named for NamedGrain {
    async fn identify(&mut self) -> u64 {
        self.0
    }
}

impl Caller for Finder<Client> {
    async fn call(&mut self) -> anyhow::Result<()> {
        let key = self.keys.u64(..LIVE);
        check(key, self.directory.grain::<NamedRef>(key).identify().await?)
    }
}

#[allow(clippy::disallowed_types, reason = "this is not the silo's lock")]
type Registry<L> = Arc<std::sync::RwLock<HashMap<u64, Address<L, NamedActor>>>>;

struct NamedActor(u64);

impl Actor for NamedActor {
    type Message = ();
    type Reply = u64;

    async fn handle(&mut self, (): ()) -> u64 {
        self.0
    }
}

impl<L: Library> Caller for Finder<Registry<L>> {
    async fn call(&mut self) -> anyhow::Result<()> {
        let key = self.keys.u64(..LIVE);
        let actor = self.directory.read().expect("nothing writes")[&key].clone();
        check(key, actor.ask(()).await?)
    }
}
