//! The reminders of one interface that are due soon, and what to do about them next.
//!
//! This has no clock and does no IO. Every write to an owned shard goes through this silo and is
//! reported here, so the store is never polled: it is read only when the earliest reminder that is
//! not in memory comes near.
//!
//! # Invariant
//!
//! Every stored reminder of an owned shard is among the entries, skipped by them, at or after the
//! start of the read in flight, at or after `unread`, or `deferred`.

mod entries;
mod position;
mod reads;

use std::collections::BTreeSet;
use std::sync::Arc;

use orleans_core::store::{Fence, RecordKey, ReminderRecord, ReminderWrite};

use self::entries::Entries;
use self::position::Position;
pub(super) use self::reads::Read;
use self::reads::{Reading, SHORTEST_PAGE};

/// How far ahead reminders are kept in memory, in milliseconds. Reads begin half of it ahead.
const WINDOW: i64 = 6_000;
/// The most reminders in memory, besides two for each tick under way: its own and its grain's next.
/// Any more wait in the store, however overdue they are.
const MAX_ENTRIES: usize = 32_768;
/// The most of those that are waiting to be retried, so that they can't crowd out the rest.
const MAX_FAILING: usize = MAX_ENTRIES / 2;
/// The most that wait behind another of their grain, for the same reason.
const MAX_EXTRA: usize = MAX_ENTRIES / 4;

/// The most ticks under way that began within the last [`SLOW_TICK`] milliseconds. So a backlog is
/// let in as fast as it is handled, but slow handlers can't keep the others out.
const MAX_RECENT_TICKS: usize = 4096;
const SLOW_TICK: i64 = 250;
/// The most ticks under way, slow ones included. Each is on a grain of its own.
const MAX_TICKS: usize = 131_072;

const FIRST_BACKOFF: i64 = 1_000;
const LONGEST_BACKOFF: i64 = 60_000;

/// The pause in milliseconds after `failures` failures in a row.
pub(super) fn backoff(failures: u32) -> i64 {
    (FIRST_BACKOFF << failures.saturating_sub(1).min(16)).min(LONGEST_BACKOFF)
}

/// A write that changes nothing. Once it succeeds, no earlier write can take effect.
pub(super) fn barrier(key: &RecordKey, fence: Fence) -> ReminderWrite {
    let never_stored = ReminderRecord::new(key.clone(), 0, 0, i64::MIN, Vec::new());
    ReminderWrite::advance(&never_stored, fence, None)
}

/// One attempt to deliver a reminder.
#[derive(Clone, Debug)]
pub(super) struct Tick {
    pub(super) record: ReminderRecord,
    pub(super) fence: Fence,
    /// The `serial` of the entry that the tick is for.
    serial: u64,
    began: i64,
}

/// Failing reminders that there was no room for.
struct Deferred {
    earliest_due: i64,
    until: i64,
}

pub(super) struct ReminderQueue {
    interface: Arc<str>,
    /// The owned shards, in order. Where a fence has changed, another silo may have had the shard
    /// meanwhile.
    shards: Arc<[Fence]>,
    entries: Entries,
    ticks: usize,
    /// When each tick under way began, and its serial. Slow ones are dropped as room is needed.
    recent_ticks: BTreeSet<(i64, u64)>,
    deferred: Option<Deferred>,
    unread: Option<Position>,
    /// Where the last refill ended. They go round in order, so that each grain has its turn.
    refilled_to: Position,
    /// Refills and reads of `unread` take turns.
    was_last_a_refill: bool,
    barrier: Option<ReminderWrite>,
    reading: Option<Reading>,
    page: usize,
    no_read_before: i64,
}

impl ReminderQueue {
    pub(super) fn new(interface: &str) -> Self {
        Self {
            interface: interface.into(),
            shards: Arc::default(),
            entries: Entries::default(),
            ticks: 0,
            recent_ticks: BTreeSet::new(),
            deferred: None,
            unread: None,
            refilled_to: Position::start(),
            was_last_a_refill: false,
            barrier: None,
            reading: None,
            page: SHORTEST_PAGE,
            no_read_before: i64::MIN,
        }
    }

    /// Follows a change of ownership. The `fences` are in the order of their shards.
    pub(super) fn own(&mut self, fences: Arc<[Fence]>) {
        if fences == self.shards {
            return;
        }
        let before = std::mem::replace(&mut self.shards, fences.clone());
        let is_lost = |shard| fence_in(&before, shard) != fence_in(&fences, shard);
        self.entries.remove_shards(is_lost);
        let mut old = before.iter().peekable();
        let has_gained = fences.iter().any(|fence| {
            while old.next_if(|old| old.shard < fence.shard).is_some() {}
            old.peek() != Some(&fence)
        });
        if has_gained {
            self.unread = Some(Position::start());
        }
        if let Some(reading) = &mut self.reading {
            reading.is_void = true;
        }
    }

    /// Notes a committed write, after which the store holds `record` under `key`.
    pub(super) fn stored(&mut self, key: &RecordKey, record: Option<ReminderRecord>, now: i64) {
        self.forget(key);
        match record {
            Some(record) if is_near(&record, now) && self.room() > 0 => self.offer(record),
            Some(record) => self.rewind(Position::of(&record)),
            None => {}
        }
    }

    /// Notes that the store does not hold this occurrence, though it may hold a later one.
    pub(super) fn superseded(&mut self, key: &RecordKey, generation: u64, due: i64) {
        let held = self.entries.get(key).map(|entry| &entry.record);
        if held.is_some_and(|held| (held.generation, held.due) == (generation, due)) {
            self.forget(key);
            self.rewind(Position::since(due));
        }
    }

    /// Notes a write that may or may not be committed, now or later.
    pub(super) fn note_in_doubt(&mut self, write: &ReminderWrite) {
        self.forget(&write.key);
        self.barrier = Some(barrier(&write.key, write.fence));
        self.unread = Some(Position::start());
    }

    /// The next tick to begin. Report its end to [`tick_ended`](Self::tick_ended).
    pub(super) fn next_tick(&mut self, now: i64) -> Option<Tick> {
        self.tick_time().filter(|&time| time <= now)?;
        let entry = self.entries.begin_tick(&self.interface)?;
        let tick = Tick {
            fence: fence_in(&self.shards, entry.record.shard)?,
            record: entry.record.clone(),
            serial: entry.serial,
            began: now,
        };
        if self.recent_ticks.len() >= MAX_RECENT_TICKS {
            self.recent_ticks.pop_first();
        }
        self.recent_ticks.insert((now, tick.serial));
        self.ticks += 1;
        Some(tick)
    }

    /// Whether the tick's reminder has not since been cancelled, set anew, advanced or given away.
    pub(super) fn is_current(&self, tick: &Tick) -> bool {
        let entry = self.entries.get(&tick.record.key);
        entry.is_some_and(|entry| entry.serial == tick.serial)
    }

    /// The stored reminder, if it is in memory and was read or written under `fence`.
    pub(super) fn find(&self, key: &RecordKey, fence: Fence) -> Option<&ReminderRecord> {
        let is_owned = fence_in(&self.shards, fence.shard) == Some(fence);
        Some(&self.entries.get(key).filter(|_| is_owned)?.record)
    }

    pub(super) fn is_being_handled(&self, key: &RecordKey) -> bool {
        self.entries.get(key).is_some_and(|it| it.is_being_handled)
    }

    /// Notes that the tick's handler has begun, or that it has failed.
    pub(super) fn set_being_handled(&mut self, tick: &Tick, is_being_handled: bool) {
        let entry = self.entries.get_mut(&tick.record.key);
        if let Some(entry) = entry.filter(|entry| entry.serial == tick.serial) {
            entry.is_being_handled = is_being_handled;
        }
    }

    /// If the tick is still wanted, it has failed, and is tried again later.
    pub(super) fn failing(&self) -> (usize, impl Iterator<Item = (&ReminderRecord, u32)>) {
        self.entries.failing()
    }

    pub(super) fn tick_ended(&mut self, tick: &Tick, now: i64) {
        self.ticks -= 1;
        self.recent_ticks.remove(&(tick.began, tick.serial));
        self.entries.end_tick(&tick.record, now);
        if self.is_current(tick) && !self.entries.retry(&tick.record.key, now) {
            let (earliest_due, until) = (tick.record.due, now + LONGEST_BACKOFF);
            let deferred = self.deferred.get_or_insert(Deferred {
                earliest_due,
                until,
            });
            deferred.earliest_due = deferred.earliest_due.min(earliest_due);
        }
    }

    /// When there will next be something to begin, unless something is reported first.
    pub(super) fn wake_time(&self) -> Option<i64> {
        self.tick_time().into_iter().chain(self.read_time()).min()
    }

    fn tick_time(&self) -> Option<i64> {
        let time = self
            .entries
            .tick_time()
            .filter(|_| self.ticks < MAX_TICKS)?;
        let is_full = self.recent_ticks.len() >= MAX_RECENT_TICKS;
        let oldest = self.recent_ticks.first().filter(|_| is_full);
        Some(oldest.map_or(time, |(began, _)| time.max(began + SLOW_TICK)))
    }

    /// How many more reminders fit in memory.
    fn room(&self) -> usize {
        (MAX_ENTRIES + 2 * self.ticks).saturating_sub(self.entries.len())
    }

    /// Notes that there may be a reminder at `position` that is not in memory.
    fn rewind(&mut self, position: Position) {
        self.unread = self.unread.take().into_iter().chain([position]).min();
    }

    fn offer(&mut self, record: ReminderRecord) {
        // If the shard is ours but `own` has yet to say so, the reminder is read from the store
        // when it does.
        if fence_in(&self.shards, record.shard).is_some()
            && let Some(skipped) = self.entries.offer(record)
            && let Some(reading) = &mut self.reading
        {
            reading.skipped.push(skipped);
        }
    }

    /// Drops what is known of a reminder, and what is being read of it.
    fn forget(&mut self, key: &RecordKey) {
        self.entries.remove(key);
        if let Some(reading) = &mut self.reading {
            reading.changed.insert(key.clone());
        }
    }
}

fn fence_in(fences: &[Fence], shard: u32) -> Option<Fence> {
    let place = fences.binary_search_by_key(&shard, |fence| fence.shard);
    Some(fences[place.ok()?])
}

fn is_near(record: &ReminderRecord, now: i64) -> bool {
    record.due < now.saturating_add(WINDOW)
}

#[cfg(test)]
mod tests;
