//! The contract between a silo and its database, and an implementation in memory.
//!
//! A [`Store`] keeps three things for one cluster: who is in it and owns which shard, grains'
//! state, and reminders. Ownership fences the other two.
//!
//! ```
//! # use std::time::Duration;
//! # use orleans_core::store::*;
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> orleans_core::Result<()> {
//! let store = MemoryStore::new();
//! let me = IncarnationId::random();
//! store.join(&Member::new(me, Duration::from_secs(10))).await?;
//!
//! let rows = store.claim(me, &[ShardEpoch::new("Account", 7, 0)]).await?;
//! let fence = rows[0].fence().expect("nobody else wanted the shard");
//!
//! let key = RecordKey::new("Account", "alice", "balance");
//! let write = StateWrite::put(key, fence, 0, StateValue::new(1, vec![42]));
//! assert_eq!(store.write_states(&[write]).await.remove(0)?, Verdict::Applied(1));
//! # Ok(()) }
//! ```

mod commit;
#[cfg(any(test, feature = "conformance"))]
pub mod conformance;
mod failure;
mod item;
pub mod limits;
mod membership;
mod memory;
mod post;
mod record;
mod reminder;
mod state;
#[doc(hidden)]
pub mod upkeep;

use std::fmt::Debug;
use std::sync::Arc;
use std::time::SystemTime;

pub use async_trait::async_trait;

#[doc(hidden)]
pub use self::commit::LateCommits;
pub use self::commit::{Commit, Part, StateChange};
#[doc(hidden)]
pub use self::failure::is_transient;
pub use self::failure::lasting_failure;
#[doc(hidden)]
pub use self::item::unix_millis;
pub use self::item::{Item, ItemChange, ItemQuery, ItemRange};
pub use self::membership::{
    ClusterView, Cursor, Hosted, IncarnationId, Member, Renewal, ShardEpoch, ShardRecord,
};
pub use self::memory::MemoryStore;
pub use self::post::{
    Inbox, NewPost, PostChange, PostCounts, PostQuery, PostRecord, PostUpdate, Released, TakenPost,
};
#[doc(hidden)]
pub use self::post::{from_unix_millis, inbox_starts, unix_millis_up};
pub use self::record::{Fence, RecordKey, Verdict};
pub use self::reminder::{DueQuery, ReminderChange, ReminderRecord, ReminderWrite};
pub use self::state::{PartialLoad, StateRecord, StateReload, StateValue, StateWrite};
pub use self::upkeep::Upkeep;
use crate::Result;

/// The database of one cluster. Every silo of the cluster opens its own handle on it.
///
/// # Rules for every method
///
/// - **Durable and current.** What a method reports as done is committed, and every call that
///   starts later, on any handle, sees it.
/// - **Errors.** A database that fails or can't be reached is [`Storage`](crate::ErrorKind::Storage).
///   Input past one of the [`limits`] is [`TooLarge`](crate::ErrorKind::TooLarge), and other bad
///   input [`Config`](crate::ErrorKind::Config). The outcome is [`NotRun`](crate::Outcome::NotRun)
///   if nothing was or ever will be committed, which holds for every read. Otherwise it is
///   [`Unknown`](crate::Outcome::Unknown): the change may have been committed, *or may be committed
///   later*. Dropping a method's future is the same as `Unknown`. Messages name the cause but not
///   the grain, and never hold a password.
/// - **Retries.** A silo sends a grain's load or write again if it fails as `Storage` and `NotRun`,
///   until the grain's time is up. It does not retry a [`lasting_failure`], or a panic, which it
///   takes for a `Storage` error.
/// - **Bounded.** A method gives up by itself when the database does not answer, and the handle
///   works again once the database does.
/// - **Batches** of records give one result per row, in the rows' order. Rows take effect as if
///   one at a time, in order, and a bad row fails alone. A batch is not atomic, but up to
///   [`limits::BATCH_ROWS`] distinct records of up to [`limits::BATCH_BYTES`] share one commit.
///   Several batches may be in flight at once.
/// - **Fencing.** A row with a [`Fence`] is applied only if the shard has that owner and that
///   epoch and the owner is alive; otherwise it is [`Verdict::Fenced`]. It can't commit after a
///   later [`claim`](Store::claim) of the shard has returned.
///
/// # Atomic commits
///
/// [`prepare_commits`](Store::prepare_commits) and the methods after it go together. Their default
/// bodies fail as `Config`, and a store that keeps those serves every grain that uses no
/// transactions.
///
/// # Posts
///
/// A commit stores posts, and a later one takes them. In between a post is *waiting* in its inbox,
/// *delayed* until its due time, or *dead*, and it keeps its id throughout. Commits that run at
/// once may become visible out of the order of their ids. Only
/// [`count_posts`](Store::count_posts) may cost more for posts that it is not asked about.
///
/// Methods added in later releases will have default bodies too.
#[async_trait]
pub trait Store: Debug + Send + Sync + 'static {
    /// The cluster's number of shards per interface. The first call ever made fixes it at
    /// `proposed`, which must be from 1 to [`limits::SHARDS`].
    async fn shard_count(&self, proposed: u32) -> Result<u32>;

    /// Adds a live incarnation, with its renewal counter at 0.
    ///
    /// Safe to repeat: an id that is already known is left as it is, so one that has ended stays
    /// ended, as [`renew`](Store::renew) will tell.
    async fn join(&self, member: &Member) -> Result<()>;

    /// Raises the incarnation's renewal counter by one, if it is alive.
    ///
    /// This has a connection of its own, and never queues for one behind other calls.
    async fn renew(&self, id: IncarnationId) -> Result<Renewal>;

    /// Sets the incarnation's [`draining`](Member::draining) flag, for good. It stays alive.
    async fn drain(&self, id: IncarnationId) -> Result<()>;

    /// Ends one's own incarnation, for good. Its shards can be claimed at once. Safe to repeat.
    async fn leave(&self, id: IncarnationId) -> Result<()>;

    /// Ends another incarnation for good, if its counter still stands at `renewals`.
    ///
    /// Call this only after watching the counter stand still for the member's whole
    /// [`lease`](Member::lease), on your own clock. Of an eviction and a renewal that race, exactly
    /// one succeeds. Returns whether the incarnation is now dead, by this call or otherwise.
    async fn evict(&self, id: IncarnationId, renewals: u64) -> Result<bool>;

    /// One snapshot of all live members, and of the shard rows that changed after `since`.
    ///
    /// Start from [`Cursor::default`], then pass each view's [`cursor`](ClusterView::cursor). No
    /// change is ever skipped.
    ///
    /// A store that can prove an incarnation dead, as SQLite does by a file lock, first ends it, so
    /// that nobody waits out its lease. On such a store, dropping the handle that joined is death.
    async fn poll(&self, since: Cursor) -> Result<ClusterView>;

    /// Takes each shard that is still at the given epoch and has no live owner other than `owner`,
    /// and raises its epoch by one. An `owner` that is not alive takes nothing.
    ///
    /// Returns the row of every shard asked for, in order, as it stands afterwards: a shard is
    /// yours if its row names you. One that a dead owner's write still holds may be passed over, so
    /// try again. Load a shard's records only after seeing its row name you.
    ///
    /// Since it is conditional on the epoch, a repeated or late claim does no harm. Claiming your
    /// own shard again shuts out all that you sent under the old epoch, such as a
    /// [`release`](Store::release) whose outcome is unknown.
    async fn claim(&self, owner: IncarnationId, shards: &[ShardEpoch]) -> Result<Vec<ShardRecord>>;

    /// Gives up each shard that `owner` holds at the given epoch, and raises its epoch by one.
    /// Other shards are left alone, so this is safe to repeat.
    async fn release(&self, owner: IncarnationId, shards: &[ShardEpoch]) -> Result<()>;

    /// Reads state records. One that was never written has version 0 and no value.
    async fn load_states(&self, keys: &[RecordKey]) -> Vec<Result<StateRecord>>;

    /// Reads state records, but may give only the sizes of values that would take the answer past
    /// about `bytes`. The silo asks for those later, in batches that it bounds by their sizes.
    ///
    /// The default leaves nothing out. Override it if large values are slow to fetch.
    async fn load_states_within(
        &self,
        keys: &[RecordKey],
        bytes: usize,
    ) -> Vec<Result<PartialLoad>> {
        let _ = bytes;
        let records = self.load_states(keys).await.into_iter();
        records.map(|it| it.map(PartialLoad::Record)).collect()
    }

    /// Raises each record's version by one, keeps its value, and reads it. Never
    /// [`Stale`](Verdict::Stale).
    ///
    /// After a write whose outcome is unknown, the record's next load under the same fence must be
    /// this one: the write is then either in what is returned or can never be applied. If this
    /// fails, the next load must again be this one.
    async fn reload_states(&self, reloads: &[StateReload]) -> Vec<Result<Verdict<StateRecord>>>;

    /// Puts or erases each record that is still at the expected version, and returns its new
    /// version, which is one higher. An erased record keeps its version, so this reuses none.
    async fn write_states(&self, writes: &[StateWrite]) -> Vec<Result<Verdict<u64>>>;

    /// Sets, cancels and advances reminders.
    ///
    /// A call whose outcome is unknown never takes effect after a call that was started later on
    /// the same handle and succeeded. So a lost `Cancel` can't undo the `Set` that followed it, and
    /// any change can simply be sent again.
    async fn write_reminders(&self, writes: &[ReminderWrite]) -> Vec<Result<Verdict<()>>>;

    /// All the reminders of one grain, in the byte order of their names.
    async fn list_reminders(&self, interface: &str, key: &str) -> Result<Vec<ReminderRecord>>;

    /// One page of due reminders, ordered by due time, then by the bytes of key and name. A page
    /// shorter than the query's limit is the last. Reminders due outside the query's window add
    /// nothing to the cost.
    async fn due_reminders(&self, query: &DueQuery) -> Result<Vec<ReminderRecord>>;

    /// What the commands of `orleans::operator` need. A store that
    /// wraps another should pass this on. Without it they fail as `Config`, and an erased state keeps
    /// its row.
    fn upkeep(&self) -> Option<&dyn Upkeep> {
        None
    }

    /// Adds to the database what commits, items and posts need, if it is not there. Call it before
    /// the methods below. Safe to repeat and to race, and releases without commits go on working on
    /// the database.
    async fn prepare_commits(&self) -> Result<()> {
        Err(commit::unsupported())
    }

    /// Applies each commit whole or not at all, as if one at a time, in order.
    ///
    /// A commit is [`Fenced`](Verdict::Fenced) if any part's fence does not hold, and otherwise
    /// [`Stale`](Verdict::Stale) if any of its states is not at the expected version, or a post
    /// that it takes is not waiting. All that it checked still holds when it commits, whatever runs
    /// beside it, even of a record that was never written or is only checked. Any handle may send
    /// any silo's part, and batches from several handles never deadlock.
    ///
    /// After a commit whose outcome is unknown, [`reload_states`](Store::reload_states) of any one
    /// of its states settles it: it has then been applied, or never can be.
    async fn commit(&self, commits: &[Commit]) -> Vec<Result<Verdict<()>>> {
        commits.iter().map(|_| Err(commit::unsupported())).collect()
    }

    /// As [`commit`](Store::commit), for a store whose writers take turns. It may call `late` when
    /// its turn comes. What that gives is then the end of the batch, and gets results too.
    #[doc(hidden)]
    async fn commit_with_late(
        &self,
        commits: Arc<[Commit]>,
        late: LateCommits,
    ) -> Vec<Result<Verdict<()>>> {
        drop(late);
        self.commit(&commits).await
    }

    /// Reads a page of items for each query, in the byte order of their keys.
    ///
    /// A page is short of its limit only at the collection's end, or if its last item took its
    /// values to [`limits::PAGE_BYTES`] or more. It shows each commit whole or not at all. Items
    /// that have expired are read until they are swept.
    async fn read_items(&self, queries: &[ItemQuery]) -> Vec<Result<Vec<Item>>> {
        queries.iter().map(|_| Err(commit::unsupported())).collect()
    }

    /// Deletes up to `limit` of the cluster's items that expired at or before `now`, and returns
    /// how many. It needs no fence. An item that a commit is writing may be passed over, and one
    /// that a commit has given a later expiry is never deleted for its earlier one.
    async fn sweep_items(&self, now: SystemTime, limit: usize) -> Result<usize> {
        let _ = (now, limit);
        Err(commit::unsupported())
    }

    /// Up to `limit` inboxes of these interfaces that have a waiting post, in order, from the first
    /// above `after`. The limit is at most [`limits::PAGE_ROWS`], and a shorter page is the last.
    /// The cost follows the page, however many posts its inboxes hold.
    async fn due_posts(
        &self,
        interfaces: &[Arc<str>],
        after: Option<&Inbox>,
        limit: usize,
    ) -> Result<Vec<Inbox>> {
        let _ = (interfaces, after, limit);
        Err(commit::unsupported())
    }

    /// As [`due_posts`](Store::due_posts), for the inboxes that have a dead post.
    async fn dead_inboxes(
        &self,
        interfaces: &[Arc<str>],
        after: Option<&Inbox>,
        limit: usize,
    ) -> Result<Vec<Inbox>> {
        let _ = (interfaces, after, limit);
        Err(commit::unsupported())
    }

    /// Reads a page of posts for each query, in the order of their ids. A page shows each commit
    /// whole or not at all.
    async fn read_posts(&self, queries: &[PostQuery]) -> Vec<Result<Vec<PostRecord>>> {
        queries.iter().map(|_| Err(commit::unsupported())).collect()
    }

    /// Makes up to `limit` delayed posts wait that are due at or before `now`, the earliest first.
    ///
    /// It needs no fence, and writes nothing if none is due. Of calls that run at once, only one
    /// releases a post, and the others may count it as still delayed.
    async fn release_posts(&self, now: SystemTime, limit: usize) -> Result<Released> {
        let _ = (now, limit);
        Err(commit::unsupported())
    }

    /// Applies each update whose post is in its inbox, waiting or dead as the change requires, and
    /// tells whether it did. It needs no fence.
    async fn update_posts(&self, updates: &[PostUpdate]) -> Vec<Result<bool>> {
        updates.iter().map(|_| Err(commit::unsupported())).collect()
    }

    /// Counts the posts of each interface that has any, in the byte order of their names. It may
    /// read every post.
    async fn count_posts(&self) -> Result<Vec<PostCounts>> {
        Err(commit::unsupported())
    }
}
