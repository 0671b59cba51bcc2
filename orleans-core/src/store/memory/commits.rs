//! Commits and items in memory.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use super::Tables;
use super::upkeep::is_of;
use crate::Result;
use crate::store::{
    Commit, Inbox, Item, ItemChange, ItemQuery, ItemRange, Part, RecordKey, StateChange,
    StateRecord, StateValue, Verdict, limits, unix_millis,
};

#[derive(Default)]
pub(super) struct Items {
    collections: HashMap<RecordKey, BTreeMap<Arc<str>, Stored>>,
    by_expiry: BTreeSet<(i64, RecordKey, Arc<str>)>,
}

struct Stored {
    value: StateValue,
    expires: Option<i64>,
}

impl Items {
    pub(super) fn names(&self, grain: &Inbox) -> Vec<String> {
        let own = self
            .collections
            .iter()
            .filter(|(key, items)| is_of(key, grain) && !items.is_empty());
        own.map(|(key, _)| key.name.to_string()).collect()
    }

    /// Gives how many it deleted.
    pub(super) fn purge(&mut self, grain: &Inbox) -> usize {
        self.by_expiry.retain(|(_, key, _)| !is_of(key, grain));
        self.collections
            .extract_if(|key, _| is_of(key, grain))
            .map(|(_, items)| items.len())
            .sum()
    }
}

impl Tables {
    pub(super) fn commit(&mut self, commit: &Commit) -> Result<Verdict<()>> {
        commit.check()?;
        let parts = &commit.parts;
        if !parts.iter().all(|it| self.holds(&it.interface, it.fence)) {
            return Ok(Verdict::Fenced);
        }
        if !parts.iter().all(|it| self.is_current(it))
            || !commit.taken.iter().all(|it| self.posts.has(it))
        {
            return Ok(Verdict::Stale);
        }
        for part in parts {
            for state in part.states.iter().filter(|it| it.value.is_some()) {
                let record = StateRecord::new(state.expected + 1, state.value.clone());
                self.states.insert(part.record(&state.name), record);
            }
            for change in &part.items {
                self.items.change(part.record(&change.name), change);
            }
        }
        commit.taken.iter().for_each(|it| self.posts.take(it));
        commit.posts.iter().for_each(|post| self.posts.add(post));
        Ok(Verdict::Applied(()))
    }

    fn is_current(&self, part: &Part) -> bool {
        part.states
            .iter()
            .all(|StateChange { name, expected, .. }| {
                let record = self.states.get(&part.record(name));
                record.map_or(0, |it| it.version) == *expected
            })
    }
}

impl Items {
    fn change(&mut self, key: RecordKey, change: &ItemChange) {
        self.remove(&key, &change.item);
        let Some(value) = change.value.clone() else {
            return;
        };
        let (item, expires) = (change.item.clone(), change.expires.map(unix_millis));
        if let Some(expires) = expires {
            self.by_expiry.insert((expires, key.clone(), item.clone()));
        }
        let collection = self.collections.entry(key).or_default();
        collection.insert(item, Stored { value, expires });
    }

    fn remove(&mut self, key: &RecordKey, item: &Arc<str>) {
        let Some(collection) = self.collections.get_mut(key) else {
            return;
        };
        if let Some(expires) = collection.remove(item).and_then(|old| old.expires) {
            self.by_expiry.remove(&(expires, key.clone(), item.clone()));
        }
        if collection.is_empty() {
            self.collections.remove(key);
        }
    }

    pub(super) fn read(&self, query: &ItemQuery) -> Result<Vec<Item>> {
        query.check()?;
        let (range, limit) = match &query.range {
            ItemRange::One(item) => ((Included(&**item), Included(&**item)), 1),
            ItemRange::After(after, limit) => {
                let start = after.as_deref().map_or(Unbounded, Excluded);
                ((start, Unbounded), *limit)
            }
        };
        let collection = self.collections.get(&query.key).into_iter();
        let (mut page, mut bytes) = (Vec::new(), 0);
        for (item, stored) in collection.flat_map(|it| it.range::<str, _>(range)) {
            if page.len() == limit || bytes >= limits::PAGE_BYTES {
                break;
            }
            bytes += stored.value.bytes.len();
            page.push(Item::new(item.clone(), stored.value.clone()));
        }
        Ok(page)
    }

    pub(super) fn sweep(&mut self, now: i64, limit: usize) -> usize {
        let expired = self.by_expiry.iter().take_while(|it| it.0 <= now);
        let expired = Vec::from_iter(expired.take(limit).cloned());
        for (_, key, item) in &expired {
            self.remove(key, item);
        }
        expired.len()
    }
}
