//! One stored record in the hands of one instance.

use std::sync::Arc;

use orleans_core::store::{Fence, RecordKey, StateReload, StateValue, StateWrite, Verdict};
use orleans_core::{Error, ErrorKind, Outcome, Result};

use super::States;
use super::tenancy::{Hold, instance_ended};
use super::unsettled::Attempt;
use crate::activation::Generation;
use crate::dispatch::Slot;

pub(super) struct Record {
    hold: Hold,
    key: RecordKey,
    fence: Fence,
    /// What the next write expects to find.
    version: u64,
}

impl Record {
    pub(super) async fn load(
        slot: &Arc<Slot>,
        generation: Generation,
        name: &str,
    ) -> Result<(Self, Option<StateValue>)> {
        let hold = Hold::take(slot, generation, name)?;
        let key = RecordKey::new(slot.interface().name, slot.key(), hold.name.clone());
        key.check()?;
        let (host, _) = slot.home().ok_or_else(instance_ended)?;
        let mut record = Self {
            hold,
            key,
            fence: host.fence(slot).await?,
            version: 0,
        };
        let (states, key) = (&host.states, record.key.clone());
        let is_unsettled = states.unsettled.lock().contains(&key);
        let stored = if is_unsettled {
            let attempt = record.begin(states)?;
            let reload = StateReload::new(key, record.fence);
            let reloaded = states.reloads.submit(reload, 0).await;
            // It changes no value, so to the grain it is a read like any other.
            let verdict = reloaded.map_err(|error| error.with_outcome(Outcome::NotRun))?;
            let stored = record.accept(verdict)?;
            states.unsettled.lock().settle(&record.key, attempt);
            stored
        } else {
            states.loads.submit(key, 0).await?
        };
        record.version = stored.version;
        Ok((record, stored.value))
    }

    /// Puts or erases the value. Unless this ends in `Ok`, the instance is doomed, and so it is if
    /// there is only the error from encoding the value.
    pub(super) async fn write(&mut self, value: Result<Option<StateValue>>) -> Result<()> {
        let mut unfinished = DoomOnDrop(Some(self));
        let written = async { self.commit(value?).await }.await;
        unfinished.0 = None;
        drop(unfinished);
        self.version = written.map_err(|error| self.fail(error))?;
        Ok(())
    }

    async fn commit(&self, value: Option<StateValue>) -> Result<u64> {
        let (key, fence, expected) = (self.key.clone(), self.fence, self.version);
        let write = match value {
            Some(value) => StateWrite::put(key, fence, expected, value),
            None => StateWrite::erase(key, fence, expected),
        };
        write.check()?;
        let (host, _) = self.hold.slot.home().ok_or_else(instance_ended)?;
        let (states, bytes) = (&host.states, write.size());
        let attempt = self.begin(states)?;
        let verdict = states.writes.submit(write, bytes).await;
        if !matches!(&verdict, Err(error) if error.outcome() != Outcome::NotRun) {
            states.unsettled.lock().settle(&self.key, attempt);
        }
        self.accept(verdict?)
    }

    fn begin(&self, states: &States) -> Result<Attempt> {
        // Checked under the lock that the next instance's load takes: either that load finds the
        // record unsettled, or this finds its own instance gone.
        let mut unsettled = states.unsettled.lock();
        self.hold.check()?;
        Ok(unsettled.begin(&self.key))
    }

    fn accept<T>(&self, verdict: Verdict<T>) -> Result<T> {
        match verdict {
            Verdict::Applied(applied) => Ok(applied),
            Verdict::Stale => {
                let message = "the stored record has changed since this instance loaded it";
                Err(Error::not_run(ErrorKind::Conflict, message))
            }
            Verdict::Fenced => Err(super::fenced(&self.hold.slot, self.fence)),
        }
    }

    #[cold]
    fn fail(&self, error: Error) -> Error {
        let Hold { slot, name, .. } = &self.hold;
        let error = error.context(format_args!("cannot write the state `{name}` of {slot}"));
        self.hold.doom(&error);
        error
    }
}

/// Fails a write whose future is dropped.
struct DoomOnDrop<'a>(Option<&'a Record>);

impl Drop for DoomOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(record) = self.0 {
            let message = "the write was dropped before the store answered";
            record.fail(Error::new(ErrorKind::Storage, Outcome::Unknown, message));
        }
    }
}
