//! Grains that count the posts and events that they get, and callers that wait for each to count.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::ensure;
use futures::future::try_join_all;
use orleans::prelude::*;
use orleans::{Durable, SiloBuilder, Topic, TopicEvent};
use orleans_bench::load::{Caller, Load, Pace};
use tokio::sync::Semaphore;

use super::Args;
use crate::database::Database;
use crate::transactions::silos::Silos;

const SILOS: usize = 3;
const COUNT: &str = "count";
/// An event is the number of its caller.
const NEWS: Topic<usize> = Topic::new("news");
/// Posts a second, on a cluster that is otherwise idle.
const TRICKLE: f64 = 50.0;

#[orleans::interface(name = "office", key = u64)]
pub(super) trait Office {
    #[orleans(transaction)]
    async fn send_to(&mut self, other: OfficeRef, caller: usize) -> Result<()>;
    /// Fails for a caller that there is not.
    #[orleans(transaction)]
    async fn receive(&mut self, caller: usize) -> Result<()>;
    /// It waits for the commits of all that the grain has received.
    async fn count(&self) -> u64;
}

struct OfficeGrain {
    cx: Context<Self>,
    count: Durable<u64>,
    arrivals: Arrivals,
}

/// For each caller, a permit for each of its deliveries that has run.
#[derive(Clone)]
pub(super) struct Arrivals(Arc<[Semaphore]>);

impl Arrivals {
    pub(super) fn new(callers: usize) -> Self {
        Self((0..callers).map(|_| Semaphore::new(0)).collect())
    }

    pub(super) fn host(&self, silo: SiloBuilder) -> SiloBuilder {
        (silo.grain::<OfficeGrain>().topic(NEWS)).service(self.clone())
    }

    pub(super) async fn wait(&self, caller: usize, count: u64) -> anyhow::Result<()> {
        let permits = self.0[caller].acquire_many(count as u32).await?;
        permits.forget();
        Ok(())
    }
}

impl Grain for OfficeGrain {
    type Ref = OfficeRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self {
            count: cx.durable(COUNT).await?,
            arrivals: Arrivals::clone(&*cx.service::<Arrivals>()?),
            cx,
        })
    }

    async fn on_topic(&mut self, event: TopicEvent) -> Result<()> {
        self.receive(event.decode()?).await
    }
}

impl Office for OfficeGrain {
    async fn send_to(&mut self, other: OfficeRef, caller: usize) -> Result<()> {
        other.receive(caller).post().await
    }

    async fn receive(&mut self, caller: usize) -> Result<()> {
        let unknown = || Error::failed(format!("office {} has no such caller", self.cx.key()));
        (self.arrivals.0.get(caller).ok_or_else(unknown)?).add_permits(1);
        self.count.update(|it| *it += 1)
    }

    async fn count(&self) -> u64 {
        *self.count.get()
    }
}

struct Shared {
    arrivals: Arrivals,
    offices: u64,
    is_topic: bool,
    deliveries: AtomicU64,
}

struct Sender {
    shared: Arc<Shared>,
    client: Client,
    number: usize,
    window: u64,
}

impl Caller for Sender {
    async fn call(&mut self) -> anyhow::Result<()> {
        let Shared { offices, .. } = *self.shared;
        let any = || self.client.grain::<OfficeRef>(fastrand::u64(..offices));
        let (mut receiver, mut deliveries) = (any(), 0);
        for _ in 0..self.window {
            receiver = any();
            match self.shared.is_topic {
                true => self.client.topic(&NEWS, ()).publish(self.number).await?,
                false => any().send_to(receiver.clone(), self.number).await?,
            }
            deliveries += if self.shared.is_topic { offices } else { 1 };
        }
        self.shared.deliveries.fetch_add(deliveries, Relaxed);
        self.shared.arrivals.wait(self.number, deliveries).await?;
        Ok(receiver.count().await.map(drop)?)
    }
}

pub(super) struct Offices {
    shared: Arc<Shared>,
    silos: Arc<Silos>,
}

impl Offices {
    pub(super) fn start(
        database: &Database,
        cluster: &str,
        offices: u64,
        is_topic: bool,
        args: &Args,
    ) -> anyhow::Result<Self> {
        let arrivals = Arrivals::new(args.concurrency);
        let silos = Silos::start(SILOS, |it| arrivals.host(it), database, cluster, &args.silo)?;
        let news = silos.clients()[0].topic(&NEWS, ());
        let open = async |office: OfficeRef| {
            if is_topic {
                news.subscribe(&office, Some(0)).await?;
            }
            office.count().await
        };
        silos.block_on(try_join_all((0..offices).map(|key| open(silos.grain(key)))))?;
        let shared = Arc::new(Shared {
            arrivals,
            offices,
            is_topic,
            deliveries: AtomicU64::new(0),
        });
        Ok(Self { shared, silos })
    }

    fn senders(&self, count: usize, window: u64) -> impl Iterator<Item = Sender> {
        let clients = self.silos.clients().into_iter().cycle();
        clients.zip(0..count).map(move |(client, number)| Sender {
            shared: self.shared.clone(),
            client,
            number,
            window,
        })
    }

    pub(super) fn load(&self, callers: usize, window: u64) -> Load {
        self.silos.load(self.senders(callers, window))
    }

    pub(super) fn trickle(&self) -> Load {
        Load::new(
            self.silos.clone(),
            self.senders(1, 1).collect(),
            Pace::Open(TRICKLE),
        )
    }

    /// Fails unless the stored counts add up to what was sent.
    pub(super) fn check(&self) -> anyhow::Result<()> {
        let (sent, began) = (self.shared.deliveries.load(Relaxed), Instant::now());
        // A delivery that ran twice has let its caller go on early.
        while self.silos.waiting_posts()? > 0 {
            ensure!(began.elapsed().as_secs() < 60, "posts are still waiting");
            std::thread::sleep(Duration::from_millis(10));
        }
        let count = |key| self.silos.stored::<OfficeRef, u64>(key, COUNT);
        let stored: anyhow::Result<u64> = (0..self.shared.offices).map(count).sum();
        let stored = stored?;
        ensure!(stored == sent, "{stored} deliveries are stored, not {sent}");
        Ok(())
    }
}
