//! A silo's part in the cluster of all silos that share its store.
//!
//! ```text
//! store <-> driver <-> ownership --effects--> gates <-- admission, activations, vacate
//!                          \--view--> router, and followers on other machines
//! ```
//!
//! `ownership` decides, and knows no socket or clock. The rest carries its decisions out.

mod control;
mod deadlocks;
mod driver;
mod fences;
mod gateway;
mod guarded_store;
mod handoff;
mod map;
mod ownership;
mod router;
mod snapshot;
mod source;
mod test_hooks;
mod vacate;

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::{Arc, OnceLock};

use arc_swap::{ArcSwap, ArcSwapOption};
use orleans_core::queue::{Contentions, Mutex};
use orleans_core::store::{Fence, IncarnationId, Member};
use orleans_core::{Error, Result};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

pub(crate) use self::gateway::{Gateway, Reach};
pub(crate) use self::guarded_store::GuardedStore;
use self::map::View;
pub use self::ownership::Standing;
use self::ownership::{Ownership, Pace};
use self::router::ShardRouter;
pub use self::snapshot::{ClusterSnapshot, MemberSnapshot};
pub(crate) use self::source::{Source, open_url};
use crate::config::SiloConfig;
use crate::engine::{Gates, GrainType, Node, ShardAccess, ShardId, SiloState};
use crate::support::simulation::simulator;
use crate::support::{Clock, watch};
use crate::transport::Endpoint;

pub(crate) struct Cluster {
    source: Source,
    config: SiloConfig,
    /// The member that the first incarnation joins as.
    member: Member,
    /// Where the silo can reach its own port.
    own_address: Option<SocketAddr>,
    contentions: Contentions,
    runtime: tokio::runtime::Handle,
    /// The gates and the lease. The times that `ownership` is given count from its origin.
    pub(crate) access: Arc<ShardAccess>,
    /// Held while the store is being opened.
    opening: tokio::sync::Mutex<()>,
    /// Emptied when the silo stops, since on SQLite an open handle counts as alive.
    store: ArcSwapOption<GuardedStore>,
    /// Unset while the silo serves alone, with its store yet to be opened.
    joined: OnceLock<Joined>,
    router: OnceLock<Arc<ShardRouter>>,
    view: watch::Sender<View>,
    /// By grain type.
    owned: Box<[watch::Sender<Arc<[Fence]>>]>,
    stopped: CancellationToken,
}

/// What exists once the store has said how many shards there are.
struct Joined {
    /// The latest fence of each shard, by grain type and shard. It counts while the gate is held.
    fences: Box<[ArcSwap<Vec<Option<Fence>>>]>,
    /// In a large silo, the shards that calls have waited for since the last request to the store.
    awaited: Option<Mutex<BTreeSet<ShardId>>>,
    machine: Mutex<Machine>,
    /// Tells each store task that the ownership logic has had input.
    input: [Notify; 2],
    has_leavers: Notify,
}

struct Machine {
    ownership: Ownership,
    /// Why the last request of each task failed, if it did.
    failures: [Option<Error>; 2],
    /// The latest error of either task. Unlike `failures`, it outlasts the polls that succeed
    /// between two tries of a join or a claim.
    latest_failure: Option<Error>,
    /// When the last poll that succeeded was sent.
    polled: Option<Instant>,
}

impl Cluster {
    pub(crate) fn new(
        source: Source,
        config: &SiloConfig,
        types: &[GrainType],
        listening: Option<SocketAddr>,
        clock: Clock,
        contentions: &Contentions,
    ) -> Result<Arc<Self>> {
        let own_address = listening.map(reachable);
        let hosted = types.iter().map(|grain_type| grain_type.interface);
        let simulated = simulator().map(|it| IncarnationId::from_u128(it.random().into()));
        let id = simulated.unwrap_or_else(IncarnationId::random);
        let member = Member::new(id, config.lease);
        let mut member = hosted.fold(member, |member, it| member.hosting(it.name, it.version));
        member.address = own_address.map(|own| config.advertise.clone().unwrap_or(own.to_string()));
        member.check()?;
        if config.advertise.is_none() && own_address != listening {
            tracing::warn!(
                "silos on other machines can't reach this one unless `advertise` is set"
            );
        }
        Ok(Arc::new(Self {
            source,
            config: config.clone(),
            member,
            own_address,
            contentions: contentions.clone(),
            runtime: tokio::runtime::Handle::current(),
            access: Arc::new(ShardAccess::new(clock, contentions)),
            opening: tokio::sync::Mutex::default(),
            store: ArcSwapOption::empty(),
            joined: OnceLock::new(),
            router: OnceLock::new(),
            view: watch::Sender::default(),
            owned: types.iter().map(|_| watch::Sender::default()).collect(),
            stopped: CancellationToken::new(),
        }))
    }

    /// Joins, unless that can wait until a grain needs the store.
    pub(crate) async fn start(
        self: &Arc<Self>,
        node: &Arc<Node>,
        endpoint: Endpoint,
    ) -> Result<()> {
        let router = ShardRouter::for_silo(self.clone(), endpoint);
        self.router.get_or_init(|| router.clone());
        node.router.get_or_init(|| router.clone());
        tokio::spawn(vacate::run(self.clone(), node.clone()));
        tokio::spawn(deadlocks::run(self.clone(), node.clone()));
        if !self.source.is_deferred() {
            self.open(false).await?;
            let view = self.view.borrow().clone();
            router.catch_up(view).await;
        }
        Ok(())
    }

    /// The silo's cluster, if it has a store.
    pub(crate) fn of(silo: &SiloState) -> Option<&Arc<Self>> {
        silo.extensions.get()
    }

    /// The shards' gates. The silo must have joined.
    fn gates(&self) -> &Gates {
        self.access.gates().expect("joining installs the gates")
    }

    pub(crate) fn has_opened_store(&self) -> bool {
        self.joined.get().is_some()
    }

    pub(crate) fn has_peers(&self) -> bool {
        self.view.borrow().map.silos.len() > 1
    }

    /// Hands off every shard that another silo can take. Calls are served or sent on meanwhile.
    pub(crate) async fn hand_off(&self) {
        let Some(joined) = self.joined.get() else {
            return;
        };
        self.step(joined, |machine, _| machine.ownership.drain());
        let mut view = self.view.subscribe();
        let is_running = view.wait_for(|view| view.standing != Standing::Paused);
        if timeout(self.config.lease, is_running).await.is_err() {
            return self.step(joined, |machine, _| machine.ownership.leave());
        }
        let is_drained = || joined.machine.lock().ownership.is_drained(self.now());
        let drained = async {
            while !is_drained() {
                tokio::time::sleep(Pace::of(self.config.lease).fast).await;
            }
        };
        let patience = self.config.drain_timeout.saturating_add(self.config.lease);
        if timeout(patience, drained).await.is_err() {
            tracing::warn!("some shards were not handed off in time");
        }
    }

    /// Ends the incarnation, and waits for the calls that the silo has sent elsewhere.
    pub(crate) async fn leave(&self) {
        let (Some(joined), Some(router)) = (self.joined.get(), self.router.get()) else {
            return;
        };
        self.step(joined, |machine, _| machine.ownership.leave());
        let mut view = self.view.subscribe();
        let has_left = view.wait_for(|view| view.standing == Standing::Left);
        if timeout(self.config.lease / 2, has_left).await.is_err() {
            tracing::warn!("could not leave the cluster, so the others will wait out the lease");
        }
        let finished = timeout(self.config.drain_timeout, router.finish()).await;
        if finished.is_err() {
            tracing::warn!("some calls to other silos were still unanswered at the drain deadline");
        }
    }

    /// Stops at once, with no word to the store.
    pub(crate) fn stop(&self) {
        self.stopped.cancel();
        self.store.store(None);
        for owned in &self.owned {
            owned.send_replace(Arc::default());
        }
        self.access.stop();
    }

    #[inline]
    fn now(&self) -> std::time::Duration {
        self.access.origin().elapsed()
    }
}

/// Replaces a wildcard address, such as `0.0.0.0`, with loopback, so that it can be dialled.
fn reachable(mut listening: SocketAddr) -> SocketAddr {
    if listening.ip().is_unspecified() {
        listening.set_ip(match listening {
            SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
            SocketAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
        });
    }
    listening
}
