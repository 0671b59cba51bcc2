//! One instance's lock, and the changes that it has yet to save.
//!
//! A value is read from the lock's holder, or else from the latest sealed transaction that changed
//! it, or else from its slot.

use std::any::Any;
use std::collections::VecDeque;
use std::iter;
use std::sync::Arc;
use std::time::Duration;

use orleans_core::queue::Mutex;
use orleans_core::store::Part;
use orleans_core::store::limits::{BATCH_BYTES, BATCH_ROWS};
use orleans_core::{Error, ErrorKind, Result};
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::changes::{self, Changes};
use super::slot::{Slot, Value};
use super::{Transactions, branches};
use crate::engine::{
    Generation, GrainEntry, Lock, LockState, Stop, Unsaved, instance_ended, with_running,
};
use crate::message::{RemotePart, Ticket};
use crate::support::simulation::HashMap;

/// How long a transaction may keep other calls from a grain on which it has no turn running.
pub(super) const LOCK_LIMIT: Duration = Duration::from_secs(5);
/// With this many slots, those that nothing uses are dropped.
const KEPT_SLOTS: usize = 64;

pub(super) struct Ledger {
    pub(super) entry: Arc<GrainEntry>,
    pub(super) generation: Generation,
    /// The record that guards the grain's items.
    pub(super) head: OnceCell<Arc<Slot>>,
    inner: Mutex<Inner>,
}

#[derive(Default)]
pub(super) struct Inner {
    slots: HashMap<Arc<str>, Arc<Slot>>,
    holder: Option<Holder>,
    /// By the id of the transaction, in the order of their seals.
    sealed: VecDeque<(u64, Changes)>,
    sealed_bytes: usize,
    backdated_to: Option<u64>,
    /// Whether the instance has ended, or must, since it can't know what is stored.
    is_void: bool,
}

struct Holder {
    ticket: Ticket,
    /// Differs each time that a grain is locked.
    number: u64,
    turns: u32,
    /// When its last turn ended, or its first began.
    since: Instant,
    /// Those of its latest turn.
    terms: Terms,
    /// Whether its first turn could see changes that were not yet committed.
    began_on_unsaved: bool,
    changes: Changes,
    is_running: bool,
    /// Whether the transaction is over, so that the lock ends with the running turn.
    is_over: bool,
    /// Whether it has built on changes that were then undone.
    is_void: bool,
    has_waiter: bool,
    is_wounded: bool,
}

/// What decides when a lock must give way.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    /// When the root's caller gives up.
    pub(super) deadline: Instant,
    /// As in [`LockState`].
    pub(super) is_urgent: bool,
}

/// What a transaction is about to seal in one grain.
pub(super) struct Size {
    pub(super) rows: usize,
    pub(super) bytes: usize,
    pub(super) has_changes: bool,
    pub(super) builds_on_unsaved: bool,
}

/// Changes that have left a ledger. Dropping them runs users' code, so do it with no mutex held.
pub(super) type Dropped = Vec<Changes>;

impl Ledger {
    /// The ledger of the instance `generation`.
    pub(super) fn of(entry: &Arc<GrainEntry>, generation: Generation) -> Result<Arc<Self>> {
        let contentions = &entry.node().contentions;
        let new = || -> Arc<dyn Lock> {
            Arc::new(Self {
                entry: entry.clone(),
                generation,
                head: OnceCell::new(),
                inner: Mutex::new(Inner::default(), contentions),
            })
        };
        let lock = (entry.lifecycle).with_resources(generation, contentions, |resources| {
            resources.lock.get_or_insert_with(new).clone()
        });
        let lock: Arc<dyn Any + Send + Sync> = lock.ok_or_else(instance_ended)?;
        Ok(lock.downcast().expect("every lock is a ledger"))
    }

    pub(super) fn transactions(&self) -> &Transactions {
        Transactions::of(self.entry.node())
    }

    pub(super) fn slot(&self, name: &str) -> Option<Arc<Slot>> {
        let mut inner = self.inner.lock();
        let found = inner.slots.get(name).cloned();
        let is_crowded = found.is_none() && inner.slots.len() >= KEPT_SLOTS;
        if is_crowded && inner.slots.len().is_power_of_two() {
            let unused = (inner.slots).extract_if(|_, slot| Arc::strong_count(slot) == 1);
            let unused = Vec::from_iter(unused);
            drop(inner);
            drop(unused);
        }
        found
    }

    pub(super) fn add_slot(&self, slot: &Arc<Slot>) {
        (self.inner.lock().slots).insert(slot.name.clone(), slot.clone());
    }

    /// Whether this thread is running the turn of the transaction that holds the lock.
    fn is_in_transaction(&self) -> bool {
        with_running(|running| {
            let here = running.filter(|it| Arc::ptr_eq(it.entry(), &self.entry));
            here.is_some_and(|it| it.transaction().is_some())
        })
    }

    /// Shows `look` what the running transaction has yet to save, latest first, and records that it
    /// has read `slot`. Any other code is shown nothing, and so sees only what is committed.
    pub(super) fn read<T>(
        &self,
        slot: &Arc<Slot>,
        look: impl FnOnce(&mut dyn DoubleEndedIterator<Item = &Changes>) -> T,
    ) -> T {
        if self.is_in_transaction() {
            let Inner { holder, sealed, .. } = &mut *self.inner.lock();
            if let Some(holder) = holder.as_mut().filter(|it| it.is_running) {
                holder.changes.touch(slot);
                let earlier = sealed.iter().rev().map(|(_, changes)| changes);
                return look(&mut iter::once(&holder.changes).chain(earlier));
            }
        }
        look(&mut iter::empty())
    }

    pub(super) fn value(&self, slot: &Arc<Slot>) -> Value {
        self.read(slot, |mut unsaved| {
            let changed = Iterator::find_map(&mut unsaved, |changes| changes.value_of(slot));
            changed.cloned().unwrap_or_else(|| slot.committed())
        })
    }

    /// Gives `change` the running transaction's changes.
    pub(super) fn write<T>(&self, change: impl FnOnce(&mut Changes) -> Result<T>) -> Result<T> {
        if !self.is_in_transaction() {
            let message = "only a method that is marked `#[orleans(transaction)]` can change it";
            return Err(Error::not_run(ErrorKind::Config, message));
        }
        let mut inner = self.inner.lock();
        let holder = inner.holder.as_mut().filter(|it| it.is_running);
        change(&mut holder.ok_or_else(instance_ended)?.changes)
    }

    /// Changes the value of `slot`, which is a `T`. A transaction's first change clones it.
    pub(super) fn update<T, R>(&self, slot: &Arc<Slot>, f: impl FnOnce(&mut T) -> R) -> Result<R>
    where
        T: Clone + Send + Sync + 'static,
    {
        /// Puts the value back, even after a panic.
        struct Taken<'a, T: Send + Sync + 'static>(&'a Ledger, &'a Arc<Slot>, Option<Arc<T>>);

        impl<T: Send + Sync + 'static> Drop for Taken<'_, T> {
            fn drop(&mut self) {
                let _or_ended = self.0.write(|changes| {
                    let touched = changes.touch(self.1);
                    touched.value = self.2.take().map(|value| value as Value);
                    touched.encoded = None;
                    Ok(())
                });
            }
        }

        let own = self.write(|changes| Ok(changes.touch(slot).value.take()))?;
        let value = own.unwrap_or_else(|| self.value(slot)).downcast();
        let mut taken = Taken(self, slot, value.ok());
        let value = taken.2.as_mut().expect("the slot was lent for this type");
        Ok(f(Arc::make_mut(value)))
    }

    /// Gives the time that the next root is taken to have come at, if it has had to wait.
    pub(super) fn take_backdate(&self) -> Option<u64> {
        self.inner.lock().backdated_to.take()
    }

    /// Begins a turn of `ticket`, which the activation has let in. Gives whether the lock is new.
    pub(super) fn begin_turn(&self, ticket: Ticket, terms: Terms) -> bool {
        self.entry.lifecycle.set_locked(true);
        let mut inner = self.inner.lock();
        let began_on_unsaved = !inner.sealed.is_empty();
        let holder = inner.holder.get_or_insert_with(|| Holder {
            ticket,
            number: self.transactions().number(),
            turns: 0,
            since: Instant::now(),
            terms,
            began_on_unsaved,
            changes: Changes::default(),
            is_running: false,
            is_over: false,
            is_void: false,
            has_waiter: false,
            is_wounded: false,
        });
        assert!(holder.ticket.id == ticket.id, "a grain was locked twice");
        (holder.is_running, holder.turns) = (true, holder.turns.saturating_add(1));
        // The waiter may have been this call. The activation tells of any other again.
        (holder.terms, holder.has_waiter) = (terms, false);
        holder.turns == 1
    }

    /// Gives whether the transaction still has the lock, and may commit what it did.
    pub(super) fn end_turn(&self) -> bool {
        let mut inner = self.inner.lock();
        let is_void = inner.is_void;
        let holder = inner
            .holder
            .as_mut()
            .expect("a running turn keeps its lock");
        (holder.is_running, holder.since) = (false, Instant::now());
        let is_sound = !(is_void || holder.is_void || holder.is_over);
        let _released = inner.holder.take_if(|holder| holder.is_over);
        drop(inner);
        is_sound
    }

    /// Whether the transaction `id` has the lock, has had only one turn under it, and that could see
    /// only what is committed.
    pub(super) fn has_shown_nothing(&self, id: u64) -> bool {
        let is_new = |it: &Holder| it.ticket.id == id && it.turns == 1 && !it.began_on_unsaved;
        self.inner.lock().holder.as_ref().is_some_and(is_new)
    }

    /// The holder's part, for a root in another silo. It is empty unless `is_sound`.
    pub(super) fn remote_part(&self, id: u64, silo: u64, is_sound: bool) -> Option<RemotePart> {
        let inner = self.inner.lock();
        let holder = inner.holder.as_ref().filter(|it| it.ticket.id == id)?;
        Some(RemotePart::new(
            (self.entry.interface().name, self.entry.key()),
            (silo, holder.number, holder.turns),
            changes::to_part(iter::once(&holder.changes)).filter(|_| is_sound),
        ))
    }

    /// Undoes what the transaction `id` has done under its lock, and unlocks.
    pub(super) fn release(&self, id: u64) {
        let released = self.inner.lock().unlock(id);
        drop(released);
        self.entry.wake();
    }

    /// Keeps what the transaction `id` has done, which another silo has committed, and unlocks.
    pub(super) fn commit_held(&self, id: u64) {
        let mut inner = self.inner.lock();
        let mut released = inner.unlock(id);
        changes::apply(released.iter_mut());
        drop(inner);
        drop(released);
        self.entry.wake();
    }

    /// Gives `None` if the transaction `id` can't commit, because of what happened to this grain.
    pub(super) fn size(&self, id: u64) -> Option<Size> {
        let inner = self.inner.lock();
        let is_sound = |it: &&Holder| it.ticket.id == id && !it.is_void && !inner.is_void;
        let changes = &inner.holder.as_ref().filter(is_sound)?.changes;
        Some(Size {
            rows: changes.rows(),
            bytes: changes.bytes(),
            has_changes: changes.has_changes(),
            builds_on_unsaved: !inner.sealed.is_empty(),
        })
    }

    /// Unlocks, and lets later transactions build on what `id` has done. The grain must be woken.
    pub(super) fn seal(&self, id: u64, keeps_changes: bool, dropped: &mut Dropped) {
        let mut inner = self.inner.lock();
        let reads = (inner.holder.as_ref()).filter(|_| !keeps_changes);
        let reads = reads.map(|holder| holder.changes.reads());
        let mut changes = inner.unlock(id);
        let kept = reads.or_else(|| changes.take()).unwrap_or_default();
        dropped.extend(changes);
        inner.sealed_bytes += kept.bytes();
        inner.sealed.push_back((id, kept));
    }

    pub(super) fn has_sealed(&self, id: u64) -> bool {
        self.inner.lock().sealed.iter().any(|it| it.0 == id)
    }

    /// The part that stores the first `count` sealed transactions together.
    pub(super) fn part(&self, count: usize) -> Option<Part> {
        let inner = self.inner.lock();
        changes::to_part(inner.sealed.iter().take(count).rev().map(|it| &it.1))
    }

    /// Records that the first `count` sealed transactions are committed. The grain must be woken.
    pub(super) fn commit_sealed(&self, count: usize, dropped: &mut Dropped) {
        let (mut inner, first) = (self.inner.lock(), dropped.len());
        inner.take_sealed(0..count, dropped);
        changes::apply(dropped[first..].iter_mut());
    }

    /// Undoes the sealed transaction `id`, and all that build on it. The grain must be woken.
    pub(super) fn undo_sealed(&self, id: u64, dropped: &mut Dropped) {
        let mut inner = self.inner.lock();
        if let Some(first) = inner.sealed.iter().position(|it| it.0 == id) {
            inner.take_sealed(first..usize::MAX, dropped);
            if let Some(holder) = &mut inner.holder {
                holder.is_void = true;
            }
        }
    }

    /// Has the instance dropped, since it can't know what is stored. The next one's loads raise the
    /// records' versions, so a commit that is in doubt is either in what they read or never applies.
    /// The grain must be woken.
    pub(super) fn settle(&self) {
        self.void(true);
        let _or_ended = self.entry.lifecycle.request(self.generation, Stop::Discard);
    }

    /// Settles, if the transaction `id` has the lock.
    pub(super) fn settle_held(&self, id: u64) {
        if self.state().holder.is_some_and(|it| it.id == id) {
            self.settle();
            self.release(id);
        }
    }

    fn void(&self, is_in_doubt: bool) {
        let mut inner = self.inner.lock();
        inner.is_void = true;
        if is_in_doubt || inner.holder.is_some() || !inner.sealed.is_empty() {
            let slots = inner.slots.values().chain(self.head.get());
            (slots.filter_map(|slot| slot.record())).for_each(|record| record.put_in_doubt());
        }
    }

    /// Whether the transaction `id` has kept the grain from others for too long.
    pub(super) fn is_overdue(&self, id: u64, now: Instant) -> bool {
        let inner = self.inner.lock();
        inner.holder.as_ref().is_some_and(|holder| {
            // A root that is here ends its locks itself. One elsewhere may have crashed.
            let may_be_orphan = now >= holder.terms.deadline || self.entry.is_leaving();
            let is_wanted = holder.has_waiter || (may_be_orphan && !holder.ticket.is_at_root);
            let is_old = now.saturating_duration_since(holder.since) >= LOCK_LIMIT;
            holder.ticket.id == id && is_old && (inner.is_void || is_wanted && !holder.is_running)
        })
    }
}

impl Inner {
    /// Ends the lock of `id`, and gives its changes. A running turn keeps both until it ends.
    fn unlock(&mut self, id: u64) -> Option<Changes> {
        let holder = self.holder.as_mut().filter(|it| it.ticket.id == id)?;
        holder.is_over = true;
        Some(self.holder.take_if(|it| !it.is_running)?.changes)
    }

    fn take_sealed(&mut self, places: std::ops::Range<usize>, dropped: &mut Dropped) {
        let places = places.start..places.end.min(self.sealed.len());
        for (_, changes) in self.sealed.drain(places) {
            self.sealed_bytes -= changes.bytes();
            dropped.push(changes);
        }
        self.sealed.shrink_to(4 * self.sealed.len().max(1));
    }
}

impl Lock for Ledger {
    fn state(&self) -> LockState {
        let inner = self.inner.lock();
        let is_full = inner.sealed.len() >= BATCH_ROWS || inner.sealed_bytes >= BATCH_BYTES;
        LockState {
            holder: inner.holder.as_ref().map(|holder| holder.ticket),
            is_running: inner.holder.as_ref().is_some_and(|it| it.is_running),
            is_urgent: inner.holder.as_ref().is_some_and(|it| it.terms.is_urgent),
            unsaved: match inner.sealed.is_empty() {
                _ if is_full || inner.is_void => Unsaved::Full,
                true => Unsaved::Nothing,
                false => Unsaved::Some,
            },
        }
    }

    fn contend(&self, is_older: bool) {
        let mut inner = self.inner.lock();
        let must_give_way = is_older || inner.is_void;
        let Some(holder) = &mut inner.holder else {
            return;
        };
        holder.has_waiter = true;
        if !must_give_way {
            return;
        }
        let (ticket, was_wounded) = (
            holder.ticket,
            std::mem::replace(&mut holder.is_wounded, true),
        );
        // The running turn will now report a conflict, so the transaction can't commit. It is undone
        // here without asking its root, which may have crashed.
        let is_doomed = !ticket.is_at_root
            && holder.is_running
            && !std::mem::replace(&mut holder.is_over, true);
        drop(inner);
        if !was_wounded {
            branches::wound(self.entry.node(), ticket);
        }
        if is_doomed {
            branches::undo_joined(self.entry.node(), ticket.id);
        }
    }

    fn backdate(&self, micros: u64) {
        self.inner.lock().backdated_to = Some(micros);
    }

    fn end(&self) {
        self.void(false);
        // So that the next instance's values can be dropped before this ledger is.
        let slots = std::mem::take(&mut self.inner.lock().slots);
        crate::support::catch_panic(|| drop(slots));
    }
}
