//! A store that times another.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use orleans_core::Result;
use orleans_core::store::{
    ClusterView, Commit, Cursor, DueQuery, Inbox, IncarnationId, Item, ItemQuery, LateCommits,
    Member, PartialLoad, PostCounts, PostQuery, PostRecord, PostUpdate, RecordKey, Released,
    ReminderRecord, ReminderWrite, Renewal, ShardEpoch, ShardRecord, StateRecord, StateReload,
    StateWrite, Store, Upkeep, Verdict, async_trait,
};
use tokio::time::Instant;

use super::exposition::Page;

/// The upper bounds of the buckets, in microseconds. One more bucket takes the rest.
const BOUNDS: [u64; 12] = [
    250, 500, 1_000, 2_500, 5_000, 10_000, 25_000, 50_000, 100_000, 250_000, 1_000_000, 5_000_000,
];

#[derive(Debug, Default)]
struct Times {
    buckets: [AtomicU64; BOUNDS.len() + 1],
    micros: AtomicU64,
    failures: AtomicU64,
}

impl Times {
    async fn of<T: Answer>(&self, operation: impl Future<Output = T>) -> T {
        let mut timing = Timing {
            times: self,
            start: Instant::now(),
            has_failed: true,
        };
        let answer = operation.await;
        timing.has_failed = answer.has_failed();
        answer
    }
}

/// Counts when it is dropped, so that an operation that was given up on is counted too.
struct Timing<'a> {
    times: &'a Times,
    start: Instant,
    has_failed: bool,
}

impl Drop for Timing<'_> {
    fn drop(&mut self) {
        let micros = self.start.elapsed().as_micros() as u64;
        let bucket = BOUNDS.partition_point(|&bound| bound < micros);
        self.times.buckets[bucket].fetch_add(1, Relaxed);
        self.times.micros.fetch_add(micros, Relaxed);
        (self.times.failures).fetch_add(self.has_failed.into(), Relaxed);
    }
}

trait Answer {
    fn has_failed(&self) -> bool;
}

impl<T> Answer for Result<T> {
    fn has_failed(&self) -> bool {
        self.is_err()
    }
}

impl<T> Answer for Vec<Result<T>> {
    fn has_failed(&self) -> bool {
        self.iter().any(Result::is_err)
    }
}

#[derive(Debug)]
struct TimedStore {
    inner: Arc<dyn Store>,
    times: Arc<StoreTimes>,
}

macro_rules! operations {
    ($($name:ident($($argument:ident: $type:ty),*) -> $answer:ty;)*) => {
        /// How long each of a store's operations has taken.
        #[derive(Debug, Default)]
        pub(crate) struct StoreTimes {
            $($name: Times),*
        }

        impl StoreTimes {
            fn operations(&self) -> impl Iterator<Item = (&'static str, &Times)> {
                [$((stringify!($name), &self.$name)),*].into_iter()
            }
        }

        // A method that `Store` gains must be passed on, even if it has a default body.
        #[deny(clippy::missing_trait_methods)]
        #[async_trait]
        impl Store for TimedStore {
            fn upkeep(&self) -> Option<&dyn Upkeep> {
                self.inner.upkeep()
            }
            $(async fn $name(&self, $($argument: $type),*) -> $answer {
                self.times.$name.of(self.inner.$name($($argument),*)).await
            })*

            async fn load_states_within(
                &self,
                keys: &[RecordKey],
                bytes: usize,
            ) -> Vec<Result<PartialLoad>> {
                let load = self.inner.load_states_within(keys, bytes);
                self.times.load_states.of(load).await
            }

            async fn commit_with_late(
                &self,
                commits: Arc<[Commit]>,
                late: LateCommits,
            ) -> Vec<Result<Verdict<()>>> {
                self.times.commit.of(self.inner.commit_with_late(commits, late)).await
            }
        }
    };
}

operations! {
    shard_count(proposed: u32) -> Result<u32>;
    join(member: &Member) -> Result<()>;
    renew(id: IncarnationId) -> Result<Renewal>;
    drain(id: IncarnationId) -> Result<()>;
    leave(id: IncarnationId) -> Result<()>;
    evict(id: IncarnationId, renewals: u64) -> Result<bool>;
    poll(since: Cursor) -> Result<ClusterView>;
    claim(owner: IncarnationId, shards: &[ShardEpoch]) -> Result<Vec<ShardRecord>>;
    release(owner: IncarnationId, shards: &[ShardEpoch]) -> Result<()>;
    load_states(keys: &[RecordKey]) -> Vec<Result<StateRecord>>;
    reload_states(reloads: &[StateReload]) -> Vec<Result<Verdict<StateRecord>>>;
    write_states(writes: &[StateWrite]) -> Vec<Result<Verdict<u64>>>;
    write_reminders(writes: &[ReminderWrite]) -> Vec<Result<Verdict<()>>>;
    list_reminders(interface: &str, key: &str) -> Result<Vec<ReminderRecord>>;
    due_reminders(query: &DueQuery) -> Result<Vec<ReminderRecord>>;
    prepare_commits() -> Result<()>;
    commit(commits: &[Commit]) -> Vec<Result<Verdict<()>>>;
    read_items(queries: &[ItemQuery]) -> Vec<Result<Vec<Item>>>;
    sweep_items(now: SystemTime, limit: usize) -> Result<usize>;
    due_posts(interfaces: &[Arc<str>], after: Option<&Inbox>, limit: usize) -> Result<Vec<Inbox>>;
    dead_inboxes(interfaces: &[Arc<str>], after: Option<&Inbox>, limit: usize) -> Result<Vec<Inbox>>;
    read_posts(queries: &[PostQuery]) -> Vec<Result<Vec<PostRecord>>>;
    release_posts(now: SystemTime, limit: usize) -> Result<Released>;
    update_posts(updates: &[PostUpdate]) -> Vec<Result<bool>>;
    count_posts() -> Result<Vec<PostCounts>>;
}

impl StoreTimes {
    pub(crate) fn around(self: &Arc<Self>, inner: Arc<dyn Store>) -> Arc<dyn Store> {
        let times = self.clone();
        Arc::new(TimedStore { inner, times })
    }

    pub(super) fn write(&self, page: &mut Page) {
        let help = "The time of an operation on the store. A batch counts once.";
        let family = page.histogram("store_seconds", help);
        for (name, times) in self.operations() {
            let mut count = 0;
            let counts = times.buckets.each_ref().map(|bucket| {
                count += bucket.load(Relaxed);
                count
            });
            let buckets = BOUNDS.into_iter().map(Duration::from_micros).zip(counts);
            let sum = Duration::from_micros(times.micros.load(Relaxed));
            family.distribution(&[("operation", name)], buckets, count, sum);
        }
        let help = "Operations on the store that failed, for any row, or were given up on.";
        let family = page.counter("store_errors_total", help);
        for (name, times) in self.operations() {
            family.sample(&[("operation", name)], times.failures.load(Relaxed));
        }
    }
}
