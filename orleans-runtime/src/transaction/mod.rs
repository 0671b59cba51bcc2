//! Transactions across grains, and the stored values that they change.
//!
//! ```text
//! turn --locks--> ledger <--reads and changes-- Durable, DurableMap, Journal
//!   \--seals--> queue --batches--> committer --> store
//!                                      \--verdicts--> ledgers here, and notices to other silos
//! ```
//!
//! The store checks each commit's fences and versions, so the order of commits is a serial order.
//! Locks only save work that would be wasted.
//!
//! Mutexes are taken in this order: a batch's latecomers, the queue, the branches, a ledger, a slot.
//! No grain is woken and none of the users' code runs while one is held.

mod branches;
mod changes;
mod committer;
mod durable;
mod gathering;
mod items;
mod journal;
mod latecomers;
mod ledger;
mod map;
pub(crate) mod notices;
pub(crate) mod posts;
mod queue;
mod receipts;
mod root;
mod slot;
pub(crate) mod topics;
mod turn;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use orleans_core::Result;
use orleans_core::queue::{Contentions, Mutex};
use orleans_core::store::{Item, ItemQuery};
use tokio::sync::{Notify, OnceCell};

use self::branches::Branches;
pub(crate) use self::committer::serve_commits;
pub use self::durable::Durable;
pub use self::journal::{Fold, Journal};
pub use self::map::DurableMap;
use self::posts::Posts;
use self::queue::Queue;
use self::topics::Lags;
pub use self::turn::run_transactional;
use crate::cluster::Cluster;
use crate::engine::{GrainEntry, GrainType, Node, SiloState};
use crate::state::Batcher;
use crate::support::simulation::random_number;

/// What the transactions of one silo share.
pub(crate) struct Transactions {
    branches: Branches,
    queue: Mutex<Queue>,
    has_sealed: Notify,
    reads: Batcher<ItemQuery, Vec<Item>>,
    posts: Posts,
    lags: Lags,
    /// Set once the store has its tables for commits.
    prepared: OnceCell<()>,
    /// Numbers runs and locks. It starts at random, so that silos differ.
    next_number: AtomicU64,
}

impl Transactions {
    pub(crate) fn new(contentions: &Contentions) -> Self {
        Self {
            branches: Branches::new(contentions),
            queue: Mutex::new(Queue::default(), contentions),
            has_sealed: Notify::new(),
            reads: Batcher::new(contentions),
            posts: Posts::new(contentions),
            lags: Lags::new(contentions),
            prepared: OnceCell::new(),
            next_number: AtomicU64::new(random_number()),
        }
    }

    fn of(node: &Node) -> &Self {
        let kept = silo_of(node).extensions.get();
        kept.expect("every silo is built with them")
    }

    fn number(&self) -> u64 {
        self.next_number.fetch_add(1, Relaxed)
    }

    async fn prepare_store(&self, silo: &SiloState) -> Result<()> {
        let prepare = async || (Cluster::required(silo)?.store().await?.prepare_commits()).await;
        self.prepared.get_or_try_init(prepare).await.copied()
    }
}

fn silo_of(node: &Node) -> &SiloState {
    node.silo.as_ref().expect("only a silo runs transactions")
}

/// The silo's cluster, which [`prepare`] has shown that it has.
fn cluster_of(node: &Node) -> &Arc<Cluster> {
    Cluster::of(silo_of(node)).expect("a silo with transactions has a store")
}

/// An interface that has a transaction, and that one's name.
fn first_transactional(types: &[GrainType]) -> Option<(&str, &str)> {
    let of = types.iter().find(|of| posts::takes_posts(of))?;
    let method = of.interface.methods.iter().find(|it| it.is_transactional());
    Some((of.interface.name, method.map_or("on_topic", |it| it.name)))
}

/// Makes sure that the silo can commit, if it hosts a transactional method.
pub(crate) async fn prepare(node: &Node) -> Result<()> {
    let silo = silo_of(node);
    let Some((interface, method)) = first_transactional(&silo.types) else {
        return Ok(());
    };
    let prepared = Transactions::of(node).prepare_store(silo).await;
    prepared.map_err(|error| error.context(format_args!("`{interface}.{method}` is a transaction")))
}

/// Reads items, ends locks that are too old, and sweeps receipts, until it is dropped.
pub(crate) async fn serve(node: Arc<Node>) {
    let upkeep = async {
        if first_transactional(&silo_of(&node).types).is_some() {
            tokio::join!(branches::expire_locks(&node), receipts::sweep(&node));
        }
    };
    tokio::join!(items::serve_reads(&node), upkeep);
}

/// Stands for a grain, in any silo.
fn grain_hash(interface: &str, key: &str) -> u64 {
    use orleans_core::key::stable_hash;
    stable_hash(key.as_bytes()) ^ stable_hash(interface.as_bytes()).rotate_left(32)
}

fn hash_of(entry: &GrainEntry) -> u64 {
    grain_hash(entry.interface().name, entry.key())
}
