//! Listing and purging in memory.

use async_trait::async_trait;

use super::{MemoryStore, Tables, due_entry};
use crate::Result;
use crate::store::upkeep::{ErasedRow, StateRow, Upkeep};
use crate::store::{Fence, Inbox, PostRecord, RecordKey, Verdict};

pub(super) fn is_of(record: &RecordKey, grain: &Inbox) -> bool {
    record.interface == grain.interface && record.key == grain.key
}

impl Tables {
    fn forget(
        &mut self,
        ErasedRow {
            key,
            fence,
            version,
        }: &ErasedRow,
    ) -> bool {
        let is_as_seen = self
            .states
            .get(key)
            .is_some_and(|it| it.version == *version && it.value.is_none());
        is_as_seen && self.holds(&key.interface, *fence) && self.states.remove(key).is_some()
    }
}

#[async_trait]
impl Upkeep for MemoryStore {
    async fn has_commits(&self) -> Result<bool> {
        Ok(true)
    }
    async fn list_keys(&self, interface: &str, from: &str, limit: usize) -> Result<Vec<String>> {
        let (tables, from) = (self.0.lock(), RecordKey::new(interface, from, ""));
        let first_of = |records: &mut dyn Iterator<Item = &RecordKey>| {
            let mut keys = Vec::<String>::new();
            for record in records.take_while(|it| *it.interface == *interface) {
                if keys.last().is_none_or(|last| **last != *record.key) {
                    if keys.len() == limit {
                        break;
                    }
                    keys.push(record.key.to_string());
                }
            }
            keys
        };
        let mut states = tables
            .states
            .range(&from..)
            .filter(|(_, it)| it.value.is_some())
            .map(|it| it.0);
        let mut keys = [
            first_of(&mut states),
            first_of(&mut tables.reminders.range(&from..).map(|it| it.0)),
        ]
        .concat();
        keys.sort();
        keys.dedup();
        keys.truncate(limit);
        Ok(keys)
    }

    async fn list_states(&self, from: &RecordKey, limit: usize) -> Result<Vec<StateRow>> {
        let tables = self.0.lock();
        let records = tables
            .states
            .range(from..)
            .take_while(|(key, _)| key.interface == from.interface);
        let rows = records.take(limit).map(|(key, record)| StateRow {
            key: key.clone(),
            version: record.version,
            size: record.value.as_ref().map(|it| it.bytes.len()),
        });
        Ok(rows.collect())
    }

    async fn list_collections(&self, grain: &Inbox, limit: usize) -> Result<Vec<String>> {
        let mut names = self.0.lock().items.names(grain);
        names.sort();
        names.truncate(limit);
        Ok(names)
    }

    async fn delayed_posts(&self, grain: &Inbox, limit: usize) -> Result<Vec<(i64, PostRecord)>> {
        Ok(self.0.lock().posts.delayed_for(grain).take(limit).collect())
    }

    async fn forget_states(&self, rows: &[ErasedRow]) -> Result<Vec<bool>> {
        let mut tables = self.0.lock();
        Ok(rows.iter().map(|row| tables.forget(row)).collect())
    }

    async fn purge(&self, grain: &Inbox, fence: Fence) -> Result<Verdict<usize>> {
        let tables = &mut *self.0.lock();
        if !tables.holds(&grain.interface, fence) {
            return Ok(Verdict::Fenced);
        }
        let mut count = tables
            .states
            .extract_if(.., |key, _| is_of(key, grain))
            .count();
        for (_, reminder) in tables.reminders.extract_if(.., |key, _| is_of(key, grain)) {
            count += usize::from(tables.by_due.remove(&due_entry(&reminder)));
        }
        Ok(Verdict::Applied(
            count + tables.items.purge(grain) + tables.posts.purge(grain),
        ))
    }
}
