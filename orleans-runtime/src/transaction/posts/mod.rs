//! Posts: one-way calls that are stored, and take effect once.
//!
//! ```text
//! Post --staged in a transaction, or stored at once--> the receiver's inbox, in the store
//!                 \--hint--> inboxes <--looks each second-- store
//!                               \--delivery, a transaction that deletes the post--> grain
//! ```

mod delivery;
mod inboxes;
mod letters;
mod outbox;
mod post;
pub(crate) mod requests;
mod stored;
mod writer;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use orleans_core::Result;
use orleans_core::queue::Contentions;
use orleans_core::store::{NewPost, PostCounts, PostQuery, PostRecord, PostUpdate};
use tokio::time::{Instant, sleep};

use self::inboxes::Inboxes;
pub(super) use self::inboxes::{announce, wake};
pub(super) use self::letters::letters_of;
pub use self::letters::{DeadLetter, change_letter, dead_inboxes, dead_letters};
pub(crate) use self::letters::{describe, purge_inbox};
pub use self::post::Post;
pub(super) use self::stored::{HOOK, StoredCall};
pub(crate) use self::writer::finish;
pub(super) use self::writer::stage;
use super::{Transactions, cluster_of, hash_of, silo_of};
use crate::engine::{GrainEntry, GrainType, Node};
use crate::state::{Batcher, Destination};

/// Counting reads every post, so its result is kept for this long.
const COUNTS_KEPT: Duration = Duration::from_secs(10);
/// No further pages are read while a silo holds this many bytes of them.
const MOST_HELD_BYTES: usize = 64 << 20;
/// After a batch of so many reads the next waits for the timer's next tick, a millisecond apart,
/// unless the store was quicker than [`QUICK_READ`].
const SMALL_BATCH: Range<usize> = 2..64;
const QUICK_READ: Duration = Duration::from_micros(100);
const SLOW_READ: Duration = Duration::from_millis(20);
const LONGEST_REST: Duration = Duration::from_secs(3);

/// What the posts of one silo share.
pub(super) struct Posts {
    inboxes: Inboxes,
    writes: Batcher<NewPost, ()>,
    /// Each post that waits for `writes` holds a clone.
    unwritten: Arc<()>,
    reads: Batcher<PostQuery, Vec<PostRecord>>,
    /// Those that pass over held senders' posts, of which there may be millions.
    skipping_reads: Batcher<PostQuery, Vec<PostRecord>>,
    /// Of the pages that are being read or delivered.
    held_posts: AtomicUsize,
    held_bytes: AtomicUsize,
    /// How many inboxes have been purged here. A page from before a purge is read again.
    purges: AtomicUsize,
    updates: Batcher<PostUpdate, bool>,
    counts: tokio::sync::Mutex<Option<(Instant, Vec<PostCounts>)>>,
}

impl Posts {
    pub(super) fn new(contentions: &Contentions) -> Self {
        Self {
            inboxes: Inboxes::new(contentions),
            writes: Batcher::new(contentions),
            unwritten: Arc::default(),
            reads: Batcher::new(contentions),
            skipping_reads: Batcher::new(contentions),
            held_posts: AtomicUsize::new(0),
            held_bytes: AtomicUsize::new(0),
            purges: AtomicUsize::new(0),
            updates: Batcher::new(contentions),
            counts: tokio::sync::Mutex::default(),
        }
    }

    fn of(node: &Node) -> &Self {
        &Transactions::of(node).posts
    }
}

/// Grains and clients are told apart by the highest bit, so that no client can hold up a grain's posts.
fn grain_as_sender(grain: &GrainEntry) -> u64 {
    hash_of(grain) >> 1
}

fn client_as_sender(id: u64) -> u64 {
    id | 1 << 63
}

/// Whether grains of this type can be posted to.
pub(super) fn takes_posts(of: &GrainType) -> bool {
    of.vtable.on_topic.is_some() || of.interface.methods.iter().any(|it| it.is_transactional())
}

/// Stores and delivers posts, until it is dropped.
pub(crate) async fn serve(node: Arc<Node>) {
    let (posts, to) = (Posts::of(&node), ToStore(&node));
    let paced = Paced(ToStore(&node));
    let batchers = async {
        // One batch of writes at a time keeps a sender's posts in order.
        let writes = posts.writes.serve(1, &to);
        tokio::join!(
            writes,
            posts.reads.serve(1, &to),
            posts.skipping_reads.serve(1, &paced),
            posts.updates.serve(1, &to)
        );
    };
    tokio::join!(
        silo_of(&node).io_queue.watched(batchers),
        inboxes::watch(&node)
    );
}

/// Has a silo of a test cluster, which loses no hint unseen, look for posts this seldom.
pub(crate) fn look_only_every(node: &Node, period: Duration) {
    Posts::of(node).inboxes.set_period(period);
}

/// The cluster's posts for each interface that this silo can deliver them to.
pub(crate) async fn counts(node: &Node) -> Result<Vec<PostCounts>> {
    if !silo_of(node).types.iter().any(takes_posts) {
        return Ok(Vec::new());
    }
    let mut kept = Posts::of(node).counts.lock().await;
    if let Some((_, counts)) = kept.as_ref().filter(|it| it.0.elapsed() < COUNTS_KEPT) {
        return Ok(counts.clone());
    }
    let counted = cluster_of(node).store().await?.count_posts().await?;
    let count = |of: &GrainType| {
        let found = counted
            .iter()
            .find(|it| *it.interface == *of.interface.name);
        found.map_or_else(|| PostCounts::new(of.interface.name), Clone::clone)
    };
    let counts = silo_of(node).types.iter().filter(|of| takes_posts(of));
    let counts = counts.map(count).collect();
    Ok(kept.insert((Instant::now(), counts)).1.clone())
}

struct ToStore<'a>(&'a Arc<Node>);

impl Destination<PostQuery, Vec<PostRecord>> for ToStore<'_> {
    /// A guess, which puts 128 pages in a batch.
    fn weigh(&self, _: &PostQuery) -> usize {
        8 << 10
    }

    async fn send(&self, queries: &[PostQuery]) -> Result<Vec<Result<Vec<PostRecord>>>> {
        while Posts::of(self.0).held_bytes.load(Relaxed) > MOST_HELD_BYTES {
            sleep(Duration::from_millis(5)).await;
        }
        Ok(cluster_of(self.0).store().await?.read_posts(queries).await)
    }

    /// Most of a small batch's cost is fixed. So while reads come in company, the next few gather.
    fn rest_after(&self, queries: usize, took: Duration) -> Duration {
        match SMALL_BATCH.contains(&queries) && took >= QUICK_READ {
            true => QUICK_READ,
            false => Duration::ZERO,
        }
    }
}

/// Rests after a slow batch of reads, so that others get the store.
struct Paced<'a>(ToStore<'a>);

impl Destination<PostQuery, Vec<PostRecord>> for Paced<'_> {
    fn weigh(&self, query: &PostQuery) -> usize {
        self.0.weigh(query) + 8 * query.skipped_senders.len()
    }

    async fn send(&self, queries: &[PostQuery]) -> Result<Vec<Result<Vec<PostRecord>>>> {
        self.0.send(queries).await
    }

    fn rest_after(&self, _: usize, took: Duration) -> Duration {
        match took > SLOW_READ {
            true => LONGEST_REST.min(9 * took),
            false => Duration::ZERO,
        }
    }
}

impl Destination<PostUpdate, bool> for ToStore<'_> {
    fn weigh(&self, _: &PostUpdate) -> usize {
        1 << 10
    }

    async fn send(&self, updates: &[PostUpdate]) -> Result<Vec<Result<bool>>> {
        Ok(cluster_of(self.0)
            .store()
            .await?
            .update_posts(updates)
            .await)
    }
}
