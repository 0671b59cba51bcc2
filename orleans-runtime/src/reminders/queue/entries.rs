//! The reminders that are in memory, and how grains share that memory.
//!
//! A grain has one tick under way at most, and can always have its next reminder in memory. Any more
//! are *extra*. Those that don't fit are *skipped*: they stay in the store, and the grain keeps the
//! span that they lie in. When its next reminder may be one of them, it needs a *refill*.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use orleans_core::store::{RecordKey, ReminderRecord};

use super::position::{Position, Span};
use super::{MAX_EXTRA, MAX_FAILING, backoff};

/// A grain may have this fraction of the room that is left for extra reminders.
const SHARES: usize = 32;

pub(super) struct Entry {
    pub(super) record: ReminderRecord,
    /// Tells it from earlier entries of the same key.
    pub(super) serial: u64,
    /// Whether its handler is running, or has succeeded.
    pub(super) is_being_handled: bool,
    /// Its time in its grain's `waiting` or `retries`, unless its tick is under way.
    queued_at: Option<i64>,
    failures: u32,
}

/// Reminders' names, by time.
type Names = BTreeSet<(i64, Arc<str>)>;

struct Grain {
    shard: u32,
    /// Those that have yet to be tried.
    waiting: Names,
    retries: Names,
    is_ticking: bool,
    /// When its last tick ended. Its next goes behind those of other grains that were due by then.
    rested_since: i64,
    skipped: Option<Span>,
}

impl Grain {
    fn tick_time(&self) -> Option<i64> {
        let firsts = self.waiting.first().into_iter().chain(self.retries.first());
        let (time, _) = firsts.min().filter(|_| !self.is_ticking)?;
        Some(self.rested_since.max(*time))
    }

    fn refill_from(&self) -> Option<Position> {
        let first = &self.skipped.as_ref()?.first;
        let is_next = self.waiting.first().is_none_or(|(due, _)| first.due < *due);
        is_next.then(|| first.clone())
    }

    fn extra(&self) -> usize {
        self.waiting.len().saturating_sub(1)
    }

    fn is_needed(&self) -> bool {
        let has_entries = !self.waiting.is_empty() || !self.retries.is_empty();
        has_entries || self.is_ticking || self.skipped.is_some()
    }
}

/// A reminder that was left in the store, with its shard.
pub(super) struct Skipped(Position, u32);

#[derive(Default)]
pub(super) struct Entries {
    all: HashMap<RecordKey, Entry>,
    grains: HashMap<Arc<str>, Grain>,
    /// Each grain at its [`tick_time`](Grain::tick_time).
    by_time: BTreeSet<(i64, Arc<str>)>,
    /// Each grain at its [`refill_from`](Grain::refill_from).
    refills: BTreeSet<(Position, Arc<str>)>,
    extra: usize,
    failing: usize,
    serial: u64,
}

impl Entries {
    /// How many have failed at their last try, and each with how often it has.
    pub(super) fn failing(&self) -> (usize, impl Iterator<Item = (&ReminderRecord, u32)>) {
        let failing = self
            .all
            .values()
            .filter(|it| it.failures > 0)
            .take(self.failing);
        (self.failing, failing.map(|it| (&it.record, it.failures)))
    }
    /// How many there are, with one for each grain that needs a refill.
    pub(super) fn len(&self) -> usize {
        self.all.len() + self.refills.len()
    }

    pub(super) fn get(&self, key: &RecordKey) -> Option<&Entry> {
        self.all.get(key)
    }

    pub(super) fn get_mut(&mut self, key: &RecordKey) -> Option<&mut Entry> {
        self.all.get_mut(key)
    }

    /// Adds a reminder, unless it is here already. If its grain has had its share, that or a later
    /// one of the grain is skipped.
    pub(super) fn offer(&mut self, record: ReminderRecord) -> Option<Skipped> {
        if self.all.contains_key(&record.key) {
            return None;
        }
        let (position, shard) = (Position::of(&record), record.shard);
        let mut later = None;
        if let Some(grain) = self.grains.get(&position.key) {
            let is_full = grain.waiting.len() > MAX_EXTRA.saturating_sub(self.extra) / SHARES;
            later = (grain.waiting.last().cloned()).filter(|(due, _)| is_full && *due > record.due);
            let is_behind = grain
                .skipped
                .as_ref()
                .is_some_and(|it| it.first <= position);
            if is_behind || (is_full && later.is_none()) {
                return Some(self.skip(Skipped(position, shard)));
            }
        }
        let skipped = later.map(|(due, name)| {
            let (interface, key) = (record.key.interface.clone(), position.key.clone());
            self.remove(&RecordKey::new(interface, key.clone(), name.clone()));
            self.skip(Skipped(Position { due, key, name }, shard))
        });
        let Position { due, key, name } = position;
        self.update(&key, shard, |grain| grain.waiting.insert((due, name)));
        self.serial += 1;
        let entry = Entry {
            serial: self.serial,
            is_being_handled: false,
            queued_at: Some(due),
            failures: 0,
            record,
        };
        self.all.insert(entry.record.key.clone(), entry);
        skipped
    }

    pub(super) fn skip(&mut self, skipped: Skipped) -> Skipped {
        let Skipped(position, shard) = &skipped;
        self.update(&position.key, *shard, |grain| {
            grain.skipped = Some(Span::widen(grain.skipped.take(), position.clone()));
        });
        skipped
    }

    pub(super) fn remove(&mut self, key: &RecordKey) {
        let Some(entry) = self.all.remove(key) else {
            return;
        };
        self.failing -= usize::from(entry.failures > 0);
        if let Some(time) = entry.queued_at {
            let queued = (time, key.name.clone());
            self.update(&key.key, entry.record.shard, |grain| match entry.failures {
                0 => grain.waiting.remove(&queued),
                _ => grain.retries.remove(&queued),
            });
        }
    }

    /// Forgets all that is known of the shards that are `lost`.
    pub(super) fn remove_shards(&mut self, is_lost: impl Fn(u32) -> bool) {
        let lost = self.all.iter().filter(|it| is_lost(it.1.record.shard));
        for key in lost.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.remove(&key);
        }
        let lost = self.grains.iter().filter(|it| is_lost(it.1.shard));
        for (key, shard) in lost
            .map(|it| (it.0.clone(), it.1.shard))
            .collect::<Vec<_>>()
        {
            self.update(&key, shard, |grain| grain.skipped = None);
        }
    }

    /// When the next tick can begin.
    pub(super) fn tick_time(&self) -> Option<i64> {
        Some(self.by_time.first()?.0)
    }

    /// Takes the next tick's entry out of the queue, and holds back its grain's others.
    pub(super) fn begin_tick(&mut self, interface: &Arc<str>) -> Option<&Entry> {
        let key = self.by_time.first()?.1.clone();
        let (_, name) = self.update(&key, self.grains.get(&key)?.shard, |grain| {
            grain.is_ticking = true;
            match (grain.waiting.first(), grain.retries.first()) {
                (Some(waiting), Some(retry)) if retry < waiting => grain.retries.pop_first(),
                (Some(_), _) => grain.waiting.pop_first(),
                (None, _) => grain.retries.pop_first(),
            }
        })?;
        let entry = (self.all).get_mut(&RecordKey::new(interface.clone(), key, name))?;
        entry.queued_at = None;
        Some(entry)
    }

    pub(super) fn end_tick(&mut self, record: &ReminderRecord, now: i64) {
        self.update(&record.key.key, record.shard, |grain| {
            (grain.is_ticking, grain.rested_since) = (false, now);
        });
    }

    /// Queues an entry whose tick has failed. If too many are failing, it is removed instead, and
    /// this gives `false`.
    #[must_use]
    pub(super) fn retry(&mut self, key: &RecordKey, now: i64) -> bool {
        let has_room = |entry: &&mut Entry| entry.failures > 0 || self.failing < MAX_FAILING;
        let Some(entry) = self.all.get_mut(key).filter(has_room) else {
            self.remove(key);
            return false;
        };
        self.failing += usize::from(entry.failures == 0);
        entry.failures = entry.failures.saturating_add(1);
        let (time, shard) = (now + backoff(entry.failures), entry.record.shard);
        entry.queued_at = Some(time);
        self.update(&key.key, shard, |grain| {
            grain.retries.insert((time, key.name.clone()))
        });
        true
    }

    pub(super) fn needs_refill(&self) -> bool {
        !self.refills.is_empty()
    }

    /// Where the next refill is to be read from: the first place from `start` on, or else the first.
    pub(super) fn next_refill(&self, start: &Position) -> Option<Position> {
        let later = self.refills.range((start.clone(), Arc::default())..).next();
        Some(later.or(self.refills.first())?.0.clone())
    }

    /// Offers again what was skipped in `page`, which is all that is stored from `start` up to `end`.
    pub(super) fn refill(
        &mut self,
        start: &Position,
        end: Option<&Position>,
        page: Vec<ReminderRecord>,
    ) {
        let is_in_page = |it: &Position| start <= it && end.is_none_or(|end| it < end);
        let needy = self.refills.range((start.clone(), Arc::default())..);
        let needy = needy.take_while(|(position, _)| is_in_page(position));
        let keys = needy
            .map(|it| &it.1)
            .chain(page.iter().map(|it| &it.key.key));
        let mut spans = HashMap::default();
        for key in keys.cloned().collect::<BTreeSet<_>>() {
            let Some(grain) = self.grains.get(&key) else {
                continue;
            };
            let Some(span) = grain.skipped.clone().filter(|it| is_in_page(&it.first)) else {
                continue;
            };
            let rest = end.filter(|end| **end <= span.last).map(|end| Span {
                first: end.clone(),
                last: span.last.clone(),
            });
            self.update(&key, grain.shard, |grain| grain.skipped = rest);
            spans.insert(key, span);
        }
        for record in page {
            let span = spans.get(&record.key.key);
            if span.is_some_and(|span| span.contains(&Position::of(&record))) {
                self.offer(record);
            }
        }
    }

    /// The one way to change a grain, which keeps the indexes and the count of extras right.
    fn update<T>(&mut self, key: &Arc<str>, shard: u32, change: impl FnOnce(&mut Grain) -> T) -> T {
        let grain = self.grains.entry(key.clone()).or_insert_with(|| Grain {
            shard,
            waiting: Names::new(),
            retries: Names::new(),
            is_ticking: false,
            rested_since: i64::MIN,
            skipped: None,
        });
        let (time, refill, extra) = (grain.tick_time(), grain.refill_from(), grain.extra());
        let result = change(grain);
        relist(&mut self.by_time, key, time, grain.tick_time());
        relist(&mut self.refills, key, refill, grain.refill_from());
        self.extra = self.extra + grain.extra() - extra;
        if !grain.is_needed() {
            self.grains.remove(key);
        }
        result
    }
}

fn relist<T: Ord>(
    index: &mut BTreeSet<(T, Arc<str>)>,
    key: &Arc<str>,
    old: Option<T>,
    new: Option<T>,
) {
    if old != new {
        if let Some(old) = old {
            index.remove(&(old, key.clone()));
        }
        index.extend(new.map(|new| (new, key.clone())));
    }
}
