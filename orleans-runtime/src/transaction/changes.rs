//! What one transaction has read and changed in one grain.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use orleans_core::Result;
use orleans_core::store::{ItemChange, Part, StateChange, StateValue};
use smallvec::SmallVec;

use super::slot::{Slot, Value};
use crate::engine::check_commit_size;
use crate::support::catch_panic;

#[derive(Default)]
pub(super) struct Changes {
    pub(super) slots: SmallVec<[Touched; 1]>,
    /// In the order of their keys.
    items: Vec<ItemChange>,
    /// Of the values in `items`.
    item_bytes: usize,
}

/// A slot that has been read, and perhaps changed.
pub(super) struct Touched {
    pub(super) slot: Arc<Slot>,
    pub(super) value: Option<Value>,
    /// `value` for the store. It is made when a turn ends.
    pub(super) encoded: Option<StateValue>,
}

fn length(value: &Option<StateValue>) -> usize {
    value.as_ref().map_or(0, |value| value.bytes.len())
}

/// The name of a map or journal, and an item of it.
fn key(change: &ItemChange) -> (&str, &str) {
    (&change.name, &change.item)
}

impl Changes {
    /// Records that `slot` has been read.
    pub(super) fn touch(&mut self, slot: &Arc<Slot>) -> &mut Touched {
        let known = self.slots.iter().position(|it| Arc::ptr_eq(&it.slot, slot));
        let place = known.unwrap_or_else(|| {
            self.slots.push(Touched {
                slot: slot.clone(),
                value: None,
                encoded: None,
            });
            self.slots.len() - 1
        });
        &mut self.slots[place]
    }

    pub(super) fn value_of(&self, slot: &Arc<Slot>) -> Option<&Value> {
        let touched = self.slots.iter().find(|it| Arc::ptr_eq(&it.slot, slot))?;
        touched.value.as_ref()
    }

    /// The change to an item of the map or journal `name`.
    pub(super) fn item(&self, name: &str, item: &str) -> Option<&ItemChange> {
        Some(&self.items[self.place_of((name, item)).ok()?])
    }

    fn place_of(&self, wanted: (&str, &str)) -> Result<usize, usize> {
        self.items.binary_search_by_key(&wanted, key)
    }

    /// Adds `change`, unless that would pass the limits of a commit.
    pub(super) fn change_item(&mut self, change: ItemChange) -> Result<()> {
        let place = self.place_of(key(&change));
        let replaced = place.map_or(0, |place| length(&self.items[place].value));
        let bytes = self.item_bytes + length(&change.value) - replaced;
        check_commit_size(self.rows() + usize::from(place.is_err()), bytes)?;
        self.item_bytes = bytes;
        match place {
            Ok(place) => self.items[place] = change,
            Err(place) => self.items.insert(place, change),
        }
        Ok(())
    }

    /// The changed items of `name` that come after `after`, in order.
    pub(super) fn items_after<'a>(
        &'a self,
        name: &'a str,
        after: Option<&str>,
    ) -> impl Iterator<Item = &'a ItemChange> + use<'a> {
        let is_before = |it: &ItemChange| (&*it.name, Some(&*it.item)) <= (name, after);
        let later = &self.items[self.items.partition_point(is_before)..];
        later.iter().take_while(move |it| *it.name == *name)
    }

    pub(super) fn rows(&self) -> usize {
        let records = self.slots.iter().filter(|it| it.slot.record().is_some());
        records.count() + self.items.len()
    }

    pub(super) fn bytes(&self) -> usize {
        let values = self.slots.iter().map(|it| length(&it.encoded));
        self.item_bytes + values.sum::<usize>()
    }

    pub(super) fn has_changes(&self) -> bool {
        self.slots.iter().any(|it| it.value.is_some())
    }

    /// The same reads, with no changes.
    pub(super) fn reads(&self) -> Self {
        let mut reads = Self::default();
        for touched in &self.slots {
            reads.touch(&touched.slot);
        }
        reads
    }
}

/// The part that stores `all` together, or `None` if nothing stored was used. They come latest
/// first. No other commit of the grain may be in flight, since the part expects the versions that the
/// slots have now.
pub(super) fn to_part<'a>(all: impl Iterator<Item = &'a Changes> + Clone) -> Option<Part> {
    let touched = all.clone().flat_map(|it| &it.slots);
    let record = touched.clone().find_map(|it| it.slot.record())?;
    let grain = record.key();
    let mut part = Part::new(grain.interface.clone(), grain.key.clone(), record.fence());
    for Touched { slot, encoded, .. } in touched.filter(|it| it.slot.record().is_some()) {
        let known = (part.states.iter()).position(|it| Arc::ptr_eq(&it.name, &slot.name));
        let place = known.unwrap_or_else(|| {
            let expected = slot.version.load(Relaxed);
            part.states
                .push(StateChange::check(slot.name.clone(), expected));
            part.states.len() - 1
        });
        if let unset @ None = &mut part.states[place].value {
            unset.clone_from(encoded);
        }
    }
    // The sort is stable, so the change that is kept for each item is the latest.
    let mut items = Vec::from_iter(all.flat_map(|it| &it.items));
    items.sort_by_key(|it| key(it));
    items.dedup_by_key(|it| key(it));
    part.items = items.into_iter().cloned().collect();
    Some(part)
}

/// Makes `all`, which were stored in one commit, the slots' committed values. It leaves the
/// replaced values in them, to be dropped when no mutex is held.
pub(super) fn apply<'a>(all: impl Iterator<Item = &'a mut Changes>) {
    let mut written = SmallVec::<[*const Slot; 4]>::new();
    for Touched { slot, value, .. } in all.flat_map(|changes| &mut changes.slots) {
        let Some(value) = value else { continue };
        slot.swap(value);
        if !written.contains(&Arc::as_ptr(slot)) {
            written.push(Arc::as_ptr(slot));
            slot.version.fetch_add(1, Relaxed);
        }
    }
}

impl Drop for Changes {
    fn drop(&mut self) {
        while let Some(touched) = self.slots.pop() {
            catch_panic(|| drop(touched));
        }
    }
}
