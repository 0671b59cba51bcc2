//! The modes that call ping grains in a cluster.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use concurrent_ping::PingRef;
use orleans::store::MemoryStore;
use orleans::{Client, GrainRef, Silo, SiloBuilder};
use orleans_bench::load::{self, Host, Load, SiloCounts, Task};
use orleans_bench::silo::{SiloHost, counts};

use super::Settings;
use super::grains::{ping_silo, pingers};

const PATIENCE: Duration = Duration::from_secs(60);

/// Two silos on one runtime and one store in memory. The first hosts the ping grain.
struct Pair {
    second: Silo,
    first: Arc<SiloHost>,
}

impl Pair {
    fn start(settings: &Settings, second: SiloBuilder) -> Result<Self> {
        let store = MemoryStore::new();
        let join = |silo: SiloBuilder| {
            silo.custom_store(Arc::new(store.clone()))
                .listen("127.0.0.1:0")
        };
        let first = settings.silo.start(join(ping_silo::<false>(settings)))?;
        let second = join(second).config(settings.silo.config());
        let second = first.runtime.block_on(second.start())?;
        Ok(Self { second, first })
    }

    /// Waits until the second silo has been handed its half of the shards, roughly.
    fn balance(&self) -> Result<()> {
        let (since, mut earlier) = (Instant::now(), 0);
        loop {
            std::thread::sleep(Duration::from_millis(600));
            let cluster = self.second.cluster().context("the silo has no cluster")?;
            let own = cluster.members().iter().find(|member| member.is_self());
            let owned = own.map_or(0, |own| own.shards(PingRef::INTERFACE));
            if owned == earlier && owned > cluster.shards() * 2 / 5 {
                return Ok(());
            }
            ensure!(
                since.elapsed() < PATIENCE,
                "the silos did not share the shards"
            );
            earlier = owned;
        }
    }
}

impl Host for Pair {
    fn spawn(&self, caller: usize, task: Task) {
        self.first.spawn(caller, task);
    }

    fn counts(&self) -> Option<SiloCounts> {
        Some(counts(&self.first.silo) + counts(&self.second))
    }
}

pub(super) fn silo_to_silo(settings: &Settings) -> Result<Load> {
    let pair = Pair::start(settings, Silo::builder())?;
    let client = pair.second.client();
    Ok(pingers(pair, &client, settings, |caller| caller))
}

pub(super) fn two_silos(settings: &Settings) -> Result<Load> {
    let pair = Pair::start(settings, ping_silo::<false>(settings))?;
    pair.balance()?;
    let address = pair.second.local_addr();
    let address = address.context("the silo is not listening")?;
    let client = pair.first.runtime.block_on(Client::connect(address))?;
    Ok(pingers(pair, &client, settings, |caller| caller))
}

pub(super) fn elsewhere(settings: &Settings, addresses: &[String]) -> Result<Load> {
    let runtime = load::runtime(settings.silo.workers)?;
    let client = settings.tls.connect(&runtime, addresses)?;
    Ok(pingers(runtime, &client, settings, |caller| caller))
}
