//! The runtime's only way to call a store, which may be users' code.
//!
//! A panic in a method, in its future or in a destructor ends none of the runtime's tasks.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::SystemTime;

use futures::FutureExt;
use futures::future::BoxFuture;
use orleans_core::store::{
    Commit, DueQuery, Inbox, Item, ItemQuery, LateCommits, PartialLoad, PostCounts, PostQuery,
    PostRecord, PostUpdate, RecordKey, Released, ReminderRecord, ReminderWrite, StateRecord,
    StateReload, StateWrite, Store, Verdict, lasting_failure,
};
use orleans_core::{Error, ErrorKind, Outcome, Result};

use super::ownership::{Answer, Request};
use crate::support::{catch_panic, panicked};

/// A store whose panics are `Storage` errors, and whose batches have one result for each row.
pub(crate) struct GuardedStore(GuardedDrop<Arc<dyn Store>>);

impl GuardedStore {
    pub(super) fn new(store: Arc<dyn Store>) -> Self {
        Self(GuardedDrop(Some(store)))
    }

    pub(super) fn inner(&self) -> &Arc<dyn Store> {
        self.0.0.as_ref().expect("only `drop` takes it")
    }

    /// It needs no guard, since only this project's stores have one.
    pub(crate) fn upkeep(&self) -> Result<&dyn orleans_core::store::Upkeep> {
        let lacking = || {
            Error::not_run(
                ErrorKind::Config,
                "the store does not pass `Store::upkeep` on",
            )
        };
        self.inner().upkeep().ok_or_else(lacking)
    }

    pub(super) async fn shard_count(&self, proposed: u32) -> Result<u32> {
        guard(Outcome::Unknown, || self.inner().shard_count(proposed)).await?
    }

    pub(super) async fn ask(&self, request: &Request) -> Result<Answer> {
        guard(Outcome::Unknown, || request.put_to(&**self.inner()).boxed()).await?
    }

    pub(crate) async fn load_states(&self, keys: &[RecordKey]) -> Vec<Result<StateRecord>> {
        guard_batch(keys, Outcome::NotRun, || self.inner().load_states(keys)).await
    }

    pub(crate) async fn load_states_within(
        &self,
        keys: &[RecordKey],
        bytes: usize,
    ) -> Vec<Result<PartialLoad>> {
        let load = || self.inner().load_states_within(keys, bytes);
        guard_batch(keys, Outcome::NotRun, load).await
    }

    pub(crate) async fn reload_states(
        &self,
        rows: &[StateReload],
    ) -> Vec<Result<Verdict<StateRecord>>> {
        guard_batch(rows, Outcome::Unknown, || self.inner().reload_states(rows)).await
    }

    pub(crate) async fn write_states(&self, rows: &[StateWrite]) -> Vec<Result<Verdict<u64>>> {
        guard_batch(rows, Outcome::Unknown, || self.inner().write_states(rows)).await
    }

    pub(crate) async fn write_reminders(&self, rows: &[ReminderWrite]) -> Vec<Result<Verdict<()>>> {
        let write = || self.inner().write_reminders(rows);
        guard_batch(rows, Outcome::Unknown, write).await
    }

    pub(crate) async fn list_reminders(
        &self,
        interface: &str,
        key: &str,
    ) -> Result<Vec<ReminderRecord>> {
        let list = || self.inner().list_reminders(interface, key);
        guard(Outcome::NotRun, list).await?
    }

    pub(crate) async fn due_reminders(&self, query: &DueQuery) -> Result<Vec<ReminderRecord>> {
        guard(Outcome::NotRun, || self.inner().due_reminders(query)).await?
    }

    pub(crate) async fn prepare_commits(&self) -> Result<()> {
        guard(Outcome::Unknown, || self.inner().prepare_commits()).await?
    }

    pub(crate) async fn commit(&self, commits: &[Commit]) -> Vec<Result<Verdict<()>>> {
        guard_batch(commits, Outcome::Unknown, || self.inner().commit(commits)).await
    }

    /// Once the store has answered, `close` must make `late` give nothing, and say how many commits
    /// it has given.
    pub(crate) async fn commit_with_late(
        &self,
        commits: &Arc<[Commit]>,
        late: LateCommits,
        close: impl FnOnce() -> usize,
    ) -> Vec<Result<Verdict<()>>> {
        let commit = || self.inner().commit_with_late(commits.clone(), late);
        let answer = guard(Outcome::Unknown, commit).await;
        one_for_each(commits.len() + close(), answer, Outcome::Unknown)
    }

    pub(crate) async fn read_items(&self, queries: &[ItemQuery]) -> Vec<Result<Vec<Item>>> {
        let read = || self.inner().read_items(queries);
        guard_batch(queries, Outcome::NotRun, read).await
    }

    pub(crate) async fn sweep_items(&self, now: SystemTime, limit: usize) -> Result<usize> {
        guard(Outcome::Unknown, || self.inner().sweep_items(now, limit)).await?
    }

    pub(crate) async fn due_posts(
        &self,
        interfaces: &[Arc<str>],
        after: Option<&Inbox>,
        limit: usize,
    ) -> Result<Vec<Inbox>> {
        let list = || self.inner().due_posts(interfaces, after, limit);
        guard(Outcome::NotRun, list).await?
    }

    pub(crate) async fn dead_inboxes(
        &self,
        interfaces: &[Arc<str>],
        after: Option<&Inbox>,
        limit: usize,
    ) -> Result<Vec<Inbox>> {
        let list = || self.inner().dead_inboxes(interfaces, after, limit);
        guard(Outcome::NotRun, list).await?
    }

    pub(crate) async fn read_posts(&self, queries: &[PostQuery]) -> Vec<Result<Vec<PostRecord>>> {
        let read = || self.inner().read_posts(queries);
        guard_batch(queries, Outcome::NotRun, read).await
    }

    pub(crate) async fn release_posts(&self, now: SystemTime, limit: usize) -> Result<Released> {
        guard(Outcome::Unknown, || self.inner().release_posts(now, limit)).await?
    }

    pub(crate) async fn update_posts(&self, updates: &[PostUpdate]) -> Vec<Result<bool>> {
        let update = || self.inner().update_posts(updates);
        guard_batch(updates, Outcome::Unknown, update).await
    }

    pub(crate) async fn count_posts(&self) -> Result<Vec<PostCounts>> {
        guard(Outcome::NotRun, || self.inner().count_posts()).await?
    }
}

/// Makes a call and awaits it. If it panics, the error has `outcome`.
async fn guard<'a, T>(outcome: Outcome, call: impl FnOnce() -> BoxFuture<'a, T>) -> Result<T> {
    let answer = async {
        let mut future = GuardedDrop(None);
        future.0.insert(call()).await
    };
    let answer = AssertUnwindSafe(answer).catch_unwind().await;
    answer.map_err(|payload| faulty(outcome, panicked(payload)))
}

async fn guard_batch<'a, R, T>(
    rows: &[R],
    outcome: Outcome,
    call: impl FnOnce() -> BoxFuture<'a, Vec<Result<T>>>,
) -> Vec<Result<T>> {
    one_for_each(rows.len(), guard(outcome, call).await, outcome)
}

fn one_for_each<T>(
    rows: usize,
    answer: Result<Vec<Result<T>>>,
    outcome: Outcome,
) -> Vec<Result<T>> {
    let error = match answer {
        Ok(results) if results.len() == rows => return results,
        Ok(results) => {
            let given = results.len();
            faulty(outcome, format_args!("{given} results for {rows} rows"))
        }
        Err(error) => error,
    };
    (0..rows).map(|_| Err(error.clone())).collect()
}

#[cold]
fn faulty(outcome: Outcome, fault: impl std::fmt::Display) -> Error {
    lasting_failure(format_args!("the store is faulty: {fault}")).with_outcome(outcome)
}

/// A value whose destructor may panic.
struct GuardedDrop<T>(Option<T>);

impl<T> Drop for GuardedDrop<T> {
    fn drop(&mut self) {
        catch_panic(|| drop(self.0.take()));
    }
}
