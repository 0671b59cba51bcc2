//! The silos of one workload, on one runtime.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use orleans::store::{Cursor, RecordKey, Store};
use orleans::{GrainRef, Silo, SiloBuilder};
use orleans_bench::load::{Caller, Host, Load, Pace, SiloCounts, Task};
use orleans_bench::silo::{SiloFlags, SiloHost, counts};
use orleans_core::codec;
use serde::de::DeserializeOwned;

use crate::database::{Database, open_store};

const PATIENCE: Duration = Duration::from_secs(60);
/// Longer than the time between a silo's polls.
const CALM: Duration = Duration::from_millis(600);

pub(crate) struct Silos {
    /// A way past the silos, whose memory could hide a lost commit.
    store: Box<dyn Store>,
    others: Vec<Silo>,
    first: Arc<SiloHost>,
}

impl Silos {
    pub(crate) fn start(
        count: usize,
        grains: impl Fn(SiloBuilder) -> SiloBuilder,
        database: &Database,
        cluster: &str,
        flags: &SiloFlags,
    ) -> Result<Arc<Self>> {
        let (url, config) = (database.url(), flags.config().cluster(cluster));
        let builder = || grains(Silo::builder()).store(&url).listen("127.0.0.1:0");
        let first = flags.start_with(config.clone(), builder())?;
        let start = |_| (first.runtime).block_on(builder().config(config.clone()).start());
        let silos = Self {
            others: (1..count).map(start).collect::<Result<_, _>>()?,
            store: first.runtime.block_on(open_store(&url, cluster))?,
            first,
        };
        if count > 1 {
            silos.balance()?;
        }
        Ok(Arc::new(silos))
    }

    fn all(&self) -> impl Iterator<Item = &Silo> {
        self.others.iter().chain([&self.first.silo])
    }

    /// Waits until each silo has roughly its share of the shards, and none is moving.
    fn balance(&self) -> Result<()> {
        let (since, count, mut earlier) = (Instant::now(), self.all().count(), Vec::new());
        loop {
            let view = self.block_on(self.store.poll(Cursor::default()))?;
            let owned = |id| view.shards.iter().filter(|it| it.owner == Some(id)).count();
            let shares = Vec::from_iter(view.members.iter().map(|member| owned(member.id)));
            let is_even = shares.iter().all(|it| it * count * 2 > view.shards.len());
            if is_even && shares.len() == count && shares == earlier {
                return Ok(());
            }
            ensure!(since.elapsed() < PATIENCE, "the shards were not shared");
            earlier = shares;
            std::thread::sleep(CALM);
        }
    }

    /// The clients that are inside the silos, one for each.
    pub(crate) fn clients(&self) -> Vec<orleans::Client> {
        self.all().map(Silo::client).collect()
    }

    pub(crate) fn grain<R: GrainRef<Key = u64>>(&self, key: u64) -> R {
        self.first.silo.client().grain(key)
    }

    pub(crate) fn block_on<T>(&self, future: impl IntoFuture<Output = T>) -> T {
        self.first.runtime.block_on(async { future.await })
    }

    pub(crate) fn load(self: &Arc<Self>, callers: impl Iterator<Item = impl Caller>) -> Load {
        Load::new(self.clone(), callers.collect(), Pace::Closed)
    }

    /// Reads the state of this name, of the grain with this key, from the database.
    pub(crate) fn stored<R: GrainRef, T: DeserializeOwned + Default>(
        &self,
        key: u64,
        name: &str,
    ) -> Result<T> {
        let key = [RecordKey::new(R::INTERFACE, key.to_string(), name)];
        let record = self.block_on(self.store.load_states(&key)).remove(0)?;
        Ok(record
            .value
            .map_or(Ok(T::default()), |it| codec::decode(&it.bytes))?)
    }

    pub(crate) fn waiting_posts(&self) -> Result<u64> {
        let counts = self.block_on(self.store.count_posts())?;
        Ok(counts.iter().map(|it| it.waiting).sum())
    }
}

impl Host for Silos {
    fn spawn(&self, caller: usize, task: Task) {
        self.first.spawn(caller, task);
    }

    fn counts(&self) -> Option<SiloCounts> {
        self.all().map(counts).reduce(|sum, more| sum + more)
    }
}
