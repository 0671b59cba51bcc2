//! Each silo's handle on the one store, with every failure that the `Store` contract allows.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::FutureExt;
use futures::future::BoxFuture;
use orleans::store::{
    ClusterView, Commit, Cursor, DueQuery, Inbox, IncarnationId, Item, ItemQuery, LateCommits,
    Member, MemoryStore, PostQuery, PostRecord, PostUpdate, RecordKey, Released, ReminderRecord,
    ReminderWrite, Renewal, ShardEpoch, ShardRecord, StateRecord, StateReload, StateWrite, Store,
    Verdict,
};
use orleans::{Error, ErrorKind, Outcome, Result, async_trait};
use tokio::time::sleep;

use super::ProcessId;
use super::context::{here, now, plan, random, sleep_until};
use crate::history::record;
use crate::plan::{Millis, StoreFault};

/// How long after its failure a request may still take effect.
const LATEST_EFFECT: Millis = 300;

thread_local! {
    /// Each fault, with its silo unless it is everyone's, and its end.
    static FAULTS: RefCell<Vec<(StoreFault, Option<ProcessId>, Millis)>> = RefCell::default();
    static LATE: RefCell<Vec<(Millis, BoxFuture<'static, ()>)>> = RefCell::default();
}

pub fn fail(fault: StoreFault, process: Option<ProcessId>, until: Millis) {
    FAULTS.with_borrow_mut(|faults| faults.push((fault, process, until)));
}

pub(super) fn apply_late_requests() {
    let now = now();
    LATE.with_borrow_mut(|late| {
        for (_, request) in late.extract_if(.., |(time, _)| *time <= now) {
            request.now_or_never().expect("memory never waits");
        }
    });
}

pub(super) fn forget_late_requests() {
    LATE.take();
}

fn fault() -> Option<(StoreFault, Millis)> {
    FAULTS.with_borrow(|faults| {
        let mut faults = faults.iter().rev();
        let found = faults.find(|it| it.2 > now() && it.1.is_none_or(|it| it == here()));
        found.map(|it| (it.0, it.2))
    })
}

/// One way to or from the database. It says whether the connection held.
async fn travel() -> bool {
    let longest = plan().settings.store_latency;
    // Half take no time, which costs less and lets requests overtake each other.
    let latency = random(|rng| rng.u64(..=2 * longest)).saturating_sub(longest);
    if latency > 0 {
        sleep(Duration::from_millis(latency)).await;
    }
    match fault() {
        None => true,
        Some((StoreFault::Down, _)) => false,
        Some((StoreFault::Flaky, _)) => random(|rng| rng.u8(..4) > 0),
        Some((StoreFault::Stalled, until)) => {
            sleep_until(until).await;
            true
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Read,
    Change,
    /// A change that can't take effect after a later one.
    OrderedChange,
}

#[derive(Debug)]
pub(super) struct FaultyStore(MemoryStore);

impl FaultyStore {
    pub(super) fn new(memory: MemoryStore) -> Self {
        Self(memory)
    }

    async fn ask<F>(&self, kind: Kind, request: impl FnOnce(MemoryStore) -> F) -> Result<F::Output>
    where
        F: Future + Send + 'static,
    {
        let lost = |outcome| Error::new(ErrorKind::Storage, outcome, "the connection was lost");
        let request = request(self.0.clone());
        if !travel().await {
            let is_flaky = matches!(fault(), Some((StoreFault::Flaky, _)));
            if kind != Kind::Change || !is_flaky || random(|rng| rng.bool()) {
                return Err(lost(Outcome::NotRun));
            }
            let time = now() + random(|rng| rng.u64(..LATEST_EFFECT));
            LATE.with_borrow_mut(|late| late.push((time, request.map(drop).boxed())));
            return Err(lost(Outcome::Unknown));
        }
        let answer = request.await;
        match (travel().await, kind) {
            (true, _) => Ok(answer),
            (false, Kind::Read) => Err(lost(Outcome::NotRun)),
            (false, _) => Err(lost(Outcome::Unknown)),
        }
    }
}

/// Asks the store in memory, with copies of the arguments that can outlive the caller.
macro_rules! ask {
    ($self:ident, $kind:ident, |$memory:ident $(, $borrowed:ident)*| $request:expr) => {{
        $(let $borrowed = $borrowed.to_owned();)*
        $self.ask(Kind::$kind, |$memory| async move { $request.await }).await
    }};
}

fn for_each_row<T>(rows: usize, answer: Result<Vec<Result<T>>>) -> Vec<Result<T>> {
    answer.unwrap_or_else(|error| (0..rows).map(|_| Err(error.clone())).collect())
}

fn note_moves(verb: &str, shards: &[ShardEpoch]) {
    for ShardEpoch { shard, .. } in shards.iter().filter(|it| &*it.interface == "keeper") {
        record(|history| {
            let at = history.note(format_args!("{verb} shard {shard}"));
            history.moves.push((at, *shard));
        });
    }
}

#[async_trait]
impl Store for FaultyStore {
    async fn shard_count(&self, proposed: u32) -> Result<u32> {
        ask!(self, Change, |it| it.shard_count(proposed))?
    }

    async fn join(&self, member: &Member) -> Result<()> {
        ask!(self, Change, |it, member| it.join(&member))?
    }

    async fn renew(&self, id: IncarnationId) -> Result<Renewal> {
        ask!(self, Change, |it| it.renew(id))?
    }

    async fn drain(&self, id: IncarnationId) -> Result<()> {
        ask!(self, Change, |it| it.drain(id))?
    }

    async fn leave(&self, id: IncarnationId) -> Result<()> {
        ask!(self, Change, |it| it.leave(id))?
    }

    async fn evict(&self, id: IncarnationId, renewals: u64) -> Result<bool> {
        ask!(self, Change, |it| it.evict(id, renewals))?
    }

    async fn poll(&self, since: Cursor) -> Result<ClusterView> {
        ask!(self, Read, |it| it.poll(since))?
    }

    async fn claim(&self, owner: IncarnationId, shards: &[ShardEpoch]) -> Result<Vec<ShardRecord>> {
        note_moves("claims", shards);
        ask!(self, Change, |it, shards| it.claim(owner, &shards))?
    }

    async fn release(&self, owner: IncarnationId, shards: &[ShardEpoch]) -> Result<()> {
        note_moves("releases", shards);
        ask!(self, Change, |it, shards| it.release(owner, &shards))?
    }

    async fn load_states(&self, keys: &[RecordKey]) -> Vec<Result<StateRecord>> {
        let answer = ask!(self, Read, |it, keys| it.load_states(&keys));
        for_each_row(keys.len(), answer)
    }

    async fn reload_states(&self, rows: &[StateReload]) -> Vec<Result<Verdict<StateRecord>>> {
        let answer = ask!(self, Change, |it, rows| it.reload_states(&rows));
        for_each_row(rows.len(), answer)
    }

    async fn write_states(&self, rows: &[StateWrite]) -> Vec<Result<Verdict<u64>>> {
        let answer = ask!(self, Change, |it, rows| it.write_states(&rows));
        for_each_row(rows.len(), answer)
    }

    async fn write_reminders(&self, rows: &[ReminderWrite]) -> Vec<Result<Verdict<()>>> {
        let answer = ask!(self, OrderedChange, |it, rows| it.write_reminders(&rows));
        for_each_row(rows.len(), answer)
    }

    async fn list_reminders(&self, name: &str, key: &str) -> Result<Vec<ReminderRecord>> {
        ask!(self, Read, |it, name, key| it.list_reminders(&name, &key))?
    }

    async fn due_reminders(&self, query: &DueQuery) -> Result<Vec<ReminderRecord>> {
        ask!(self, Read, |it, query| it.due_reminders(&query))?
    }

    async fn prepare_commits(&self) -> Result<()> {
        ask!(self, Change, |it| it.prepare_commits())?
    }

    async fn commit(&self, rows: &[Commit]) -> Vec<Result<Verdict<()>>> {
        let answer = match plan().flaw {
            None => ask!(self, Change, |it, rows| it.commit(&rows)),
            Some(flaw) => ask!(self, Change, |it, rows| flaw.commit(&it, rows)),
        };
        for_each_row(rows.len(), answer)
    }

    /// Half the batches wait for a turn and take latecomers, as those of SQLite do.
    async fn commit_with_late(
        &self,
        rows: Arc<[Commit]>,
        late: LateCommits,
    ) -> Vec<Result<Verdict<()>>> {
        if random(|rng| rng.bool()) {
            return self.commit(&rows).await;
        }
        travel().await;
        self.commit(&[rows, late()].concat()).await
    }

    async fn read_items(&self, queries: &[ItemQuery]) -> Vec<Result<Vec<Item>>> {
        let answer = ask!(self, Read, |it, queries| it.read_items(&queries));
        for_each_row(queries.len(), answer)
    }

    async fn due_posts(
        &self,
        interfaces: &[Arc<str>],
        after: Option<&Inbox>,
        limit: usize,
    ) -> Result<Vec<Inbox>> {
        let after = after.cloned();
        ask!(self, Read, |it, interfaces| {
            it.due_posts(&interfaces, after.as_ref(), limit)
        })?
    }

    async fn read_posts(&self, queries: &[PostQuery]) -> Vec<Result<Vec<PostRecord>>> {
        let answer = ask!(self, Read, |it, queries| it.read_posts(&queries));
        for_each_row(queries.len(), answer)
    }

    async fn release_posts(&self, now: SystemTime, limit: usize) -> Result<Released> {
        ask!(self, Change, |it| it.release_posts(now, limit))?
    }

    async fn update_posts(&self, updates: &[PostUpdate]) -> Vec<Result<bool>> {
        let answer = ask!(self, Change, |it, updates| it.update_posts(&updates));
        for_each_row(updates.len(), answer)
    }
}
