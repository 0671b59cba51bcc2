//! The records that a write may yet change behind a reader's back.
//!
//! A record is entered before its write is sent, and leaves when the store's verdict is known. So
//! it stays if the write times out, or is abandoned in any way. Its next load must raise its
//! version, which shuts that write out. This belongs to the silo, because entries are collected.
//!
//! Only that version keeps the write out. So its grain is a *suspect* for as long as the fence holds,
//! and none of its rows may be deleted, which would start their versions again.

use foldhash::HashMap;
use orleans_core::key::stable_hash;
use orleans_core::store::{Fence, RecordKey};

use super::batcher::LARGEST_SMALL_ROW;

/// How many records are remembered. After more than that, every record counts as unsettled.
const MAX_RECORDS: usize = 1 << 20;

/// One write or reload of a record.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Attempt(u64);

#[derive(Default)]
pub(super) struct InDoubtWrites {
    /// The latest attempt on each record, the most bytes that its value may have, and its fence.
    records: HashMap<RecordKey, (Attempt, usize, Fence)>,
    latest: Attempt,
    overflowed: bool,
    /// By the hash of the grain. Once it is full, every grain is one.
    suspects: HashMap<u64, Fence>,
}

fn grain_of(key: &RecordKey) -> u64 {
    stable_hash(key.interface.as_bytes()).rotate_left(32) ^ stable_hash(key.key.as_bytes())
}

impl InDoubtWrites {
    /// About how large the record's value is, if it is in doubt.
    pub(super) fn size_of(&self, key: &RecordKey) -> Option<usize> {
        let size = self.records.get(key).map(|&(_, bytes, _)| bytes);
        size.or(self.overflowed.then_some(LARGEST_SMALL_ROW))
    }

    /// Whether it knows which grains are suspects.
    pub(super) fn is_exact(&self) -> bool {
        !self.overflowed && self.suspects.len() < MAX_RECORDS
    }

    /// Whether every write of the record under `fence` has had its verdict.
    pub(super) fn may_delete(&self, key: &RecordKey, fence: Fence) -> bool {
        self.is_exact()
            && self.suspects.get(&grain_of(key)) != Some(&fence)
            && self.records.get(key).is_none_or(|it| it.2 != fence)
    }

    /// The same for each record of the grain of `any`. If so it forgets them, since a reload would give
    /// them rows again.
    pub(super) fn may_purge(&mut self, any: &RecordKey, fence: Fence) -> bool {
        let is_own = |key: &RecordKey| key.key == any.key && key.interface == any.interface;
        let may = self.may_delete(any, fence)
            && self
                .records
                .iter()
                .all(|(key, it)| !is_own(key) || it.2 != fence);
        if may {
            self.records.retain(|key, _| !is_own(key));
        }
        may
    }

    pub(super) fn begin(&mut self, key: &RecordKey, bytes: usize, fence: Fence) -> Attempt {
        self.latest.0 += 1;
        if self.records.len() >= MAX_RECORDS {
            tracing::warn!("too many writes have an unknown outcome; every load will now write");
            self.records = HashMap::default();
            self.overflowed = true;
        }
        if !self.overflowed
            && let Some((.., earlier)) = self
                .records
                .insert(key.clone(), (self.latest, bytes, fence))
            && (earlier == fence || (earlier.owner == fence.owner && earlier.epoch > fence.epoch))
            && self.is_exact()
        {
            self.suspects.insert(grain_of(key), earlier);
        }
        self.latest
    }

    /// Notes that `attempt` has had all the effect that it ever will.
    pub(super) fn settle(&mut self, key: &RecordKey, attempt: Attempt) {
        if self.records.get(key).is_some_and(|it| it.0 == attempt) {
            self.records.remove(key);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_attempt_settles_a_record() {
        let (mut in_doubt, key) = (InDoubtWrites::default(), RecordKey::new("i", "k", "n"));
        let (write, reload) = (
            in_doubt.begin(&key, 7, fence(1)),
            in_doubt.begin(&key, 7, fence(1)),
        );
        in_doubt.settle(&key, write);
        assert_eq!(in_doubt.size_of(&key), Some(7));
        in_doubt.settle(&key, reload);
        assert_eq!(in_doubt.size_of(&key), None);
    }

    fn fence(epoch: u64) -> Fence {
        Fence::new(0, orleans_core::store::IncarnationId::from_u128(1), epoch)
    }

    #[test]
    fn a_write_that_had_no_verdict_keeps_its_grains_rows_until_the_next_fence() {
        let mut in_doubt = InDoubtWrites::default();
        let [key, sibling, other] =
            [("k", "n"), ("k", "m"), ("l", "n")].map(|(k, n)| RecordKey::new("i", k, n));
        let answered = in_doubt.begin(&key, 7, fence(1));
        in_doubt.settle(&key, answered);
        assert!(in_doubt.may_delete(&key, fence(1)));

        in_doubt.begin(&key, 7, fence(1));
        assert!(!in_doubt.may_delete(&key, fence(1)) && !in_doubt.may_purge(&sibling, fence(1)));
        let reload = in_doubt.begin(&key, 7, fence(1));
        in_doubt.settle(&key, reload);
        assert!(!in_doubt.may_delete(&key, fence(1)) && !in_doubt.may_purge(&sibling, fence(1)));
        assert!(in_doubt.may_purge(&other, fence(1)) && in_doubt.may_purge(&key, fence(2)));
    }
}
