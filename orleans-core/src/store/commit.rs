//! Atomic commits, which change the records and items of several grains at once.

use std::sync::Arc;

use super::{Fence, ItemChange, NewPost, RecordKey, StateValue, TakenPost, limits};
use crate::{Error, ErrorKind, Result};

/// A row of [`Store::commit`](super::Store::commit): changes that are applied all or not at all.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Commit {
    /// One for each grain. Their fences may be those of different silos.
    pub parts: Vec<Part>,
    /// The posts to store. Their ids rise in this order, above those of every commit that had
    /// returned before this one was sent, or that comes earlier in its batch.
    pub posts: Vec<NewPost>,
    /// The posts to delete. The commit is stale unless each is in its inbox, waiting or dead as it says.
    pub taken: Vec<TakenPost>,
}

/// Gives the commits that have become ready since their batch was sent. It waits for nothing, and they
/// keep the batch within its limits.
pub type LateCommits = Box<dyn FnOnce() -> Arc<[Commit]> + Send>;

impl Commit {
    /// A commit of `parts`, which may be none, with no posts yet.
    pub fn new(parts: Vec<Part>) -> Self {
        Self {
            parts,
            posts: Vec::new(),
            taken: Vec::new(),
        }
    }

    /// The states, items and posts that this adds to a batch, toward [`limits::BATCH_ROWS`].
    pub fn rows(&self) -> usize {
        self.parts.iter().map(Part::rows).sum::<usize>() + self.posts.len() + self.taken.len()
    }

    /// The bytes of values and calls that this adds to a batch, toward [`limits::BATCH_BYTES`].
    pub fn size(&self) -> usize {
        let calls = self.posts.iter().map(|it| it.call.len());
        self.parts.iter().map(Part::size).chain(calls).sum()
    }

    /// Checks this against the [`limits`], and that it names no grain, state, item or post twice. It
    /// may have [`limits::BATCH_ROWS`] rows, as many parts, and [`limits::BATCH_BYTES`] of values.
    pub fn check(&self) -> Result<()> {
        limits::check_count("the commit", self.rows(), "rows", limits::BATCH_ROWS)?;
        limits::check_count("the commit", self.parts.len(), "grains", limits::BATCH_ROWS)?;
        limits::check_size("the commit", self.size(), limits::BATCH_BYTES)?;
        self.parts.iter().try_for_each(Part::check)?;
        self.posts.iter().try_for_each(NewPost::check)?;
        self.taken.iter().try_for_each(|it| it.inbox.check())?;
        check_distinct("a post", &self.taken, |it| it.id)?;
        check_distinct("a grain", &self.parts, |it| (&it.key, &it.interface))
    }
}

/// What a [`Commit`] checks and changes of one grain.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Part {
    /// The name of the grain's interface.
    pub interface: Arc<str>,
    /// The grain's key.
    pub key: Arc<str>,
    /// The hold on the grain's shard of the silo that hosts it. It is checked even if the part has
    /// no rows.
    pub fence: Fence,
    /// The state records that were read or changed.
    pub states: Vec<StateChange>,
    /// The items that were changed.
    pub items: Vec<ItemChange>,
}

impl Part {
    /// A part with no rows yet.
    pub fn new(interface: impl Into<Arc<str>>, key: impl Into<Arc<str>>, fence: Fence) -> Self {
        Self {
            interface: interface.into(),
            key: key.into(),
            fence,
            states: Vec::new(),
            items: Vec::new(),
        }
    }

    /// The number of its states and items.
    pub fn rows(&self) -> usize {
        self.states.len() + self.items.len()
    }

    /// The bytes of its values.
    pub fn size(&self) -> usize {
        let states = self.states.iter().map(|it| &it.value);
        let items = self.items.iter().map(|it| &it.value);
        states.chain(items).flatten().map(|it| it.bytes.len()).sum()
    }

    pub(super) fn record(&self, name: &Arc<str>) -> RecordKey {
        RecordKey::new(self.interface.clone(), self.key.clone(), name.clone())
    }

    fn check(&self) -> Result<()> {
        limits::check_interface(&self.interface)?;
        limits::check_size("the key", self.key.len(), limits::KEY_BYTES)?;
        for state in &self.states {
            limits::check_size("the name", state.name.len(), limits::NAME_BYTES)?;
        }
        self.items.iter().try_for_each(ItemChange::check)?;
        check_distinct("a state", &self.states, |it| &it.name)?;
        check_distinct("an item", &self.items, |it| (&it.item, &it.name))
    }
}

/// A state record in a [`Part`]. It is the record that
/// [`Store::write_states`](super::Store::write_states) writes under the same name.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StateChange {
    /// The name of the state.
    pub name: Arc<str>,
    /// The version that the grain last read or wrote.
    pub expected: u64,
    /// The new value, or `None` if the version is only checked.
    pub value: Option<StateValue>,
}

impl StateChange {
    /// Requires the record to be at `expected`, and leaves it there.
    pub fn check(name: impl Into<Arc<str>>, expected: u64) -> Self {
        Self {
            name: name.into(),
            expected,
            value: None,
        }
    }

    /// Requires the record to be at `expected`, stores `value`, and raises the version by one.
    pub fn put(name: impl Into<Arc<str>>, expected: u64, value: StateValue) -> Self {
        Self {
            value: Some(value),
            ..Self::check(name, expected)
        }
    }
}

fn check_distinct<'a, T, K: Ord>(what: &str, all: &'a [T], key: fn(&'a T) -> K) -> Result<()> {
    // Most lists are this short, and need no allocation.
    let has_repeat = match all {
        [] | [_] => false,
        [first, second] => key(first) == key(second),
        _ => {
            let mut keys = Vec::from_iter(all.iter().map(key));
            keys.sort_unstable();
            keys.windows(2).any(|pair| pair[0] == pair[1])
        }
    };
    if has_repeat {
        let message = format_args!("the commit names {what} twice");
        return Err(Error::not_run(ErrorKind::Config, message));
    }
    Ok(())
}

/// What a store answers if it leaves the methods for commits at their defaults.
#[cold]
pub(super) fn unsupported() -> Error {
    let message = "this store has no atomic commits: it does not implement `Store::commit` and \
                   the methods that go with it";
    Error::not_run(ErrorKind::Config, message)
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::collections::HashMap;
    use std::time::SystemTime;

    use crate::store::*;
    use crate::{ErrorKind, Outcome, Result};

    /// A store that was written before there were commits.
    #[derive(Clone, Debug, Default)]
    struct Earlier(MemoryStore);

    macro_rules! pass_on {
        ($($name:ident($($argument:ident: $type:ty),*) -> $answer:ty;)*) => {
            #[async_trait]
            impl Store for Earlier {
                $(async fn $name(&self, $($argument: $type),*) -> $answer {
                    self.0.$name($($argument),*).await
                })*
            }
        };
    }

    pass_on! {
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
    }

    #[tokio::test]
    async fn a_store_without_commits_conforms_and_says_that_it_has_none() {
        let clusters = RefCell::new(HashMap::<String, Earlier>::new());
        conformance::run(async |name| {
            let mut clusters = clusters.borrow_mut();
            clusters.entry(name.into()).or_default().clone()
        })
        .await;

        let store = Earlier::default();
        let query = ItemQuery::one(RecordKey::new("A", "a", ""), "");
        let inbox = Inbox::new("A", "a");
        let page = PostQuery::waiting(inbox.clone(), 1, 1);
        let update = PostUpdate::new(inbox, 1, PostChange::Revive);
        for error in [
            store.due_posts(&[], None, 1).await.unwrap_err(),
            store.dead_inboxes(&[], None, 1).await.unwrap_err(),
            store.read_posts(&[page]).await.remove(0).unwrap_err(),
            store.release_posts(SystemTime::now(), 1).await.unwrap_err(),
            store.update_posts(&[update]).await.remove(0).unwrap_err(),
            store.count_posts().await.unwrap_err(),
            store.prepare_commits().await.unwrap_err(),
            (store.commit(&[Commit::new(Vec::new())]).await.remove(0)).unwrap_err(),
            store.read_items(&[query]).await.remove(0).unwrap_err(),
            store.sweep_items(SystemTime::now(), 1).await.unwrap_err(),
        ] {
            let told = (error.kind(), error.outcome());
            assert_eq!(told, (ErrorKind::Config, Outcome::NotRun));
            assert!(error.to_string().contains("no atomic commits"), "{error}");
        }
    }
}
