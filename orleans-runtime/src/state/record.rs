//! One stored record in the hands of one instance.

use std::sync::Arc;

use orleans_core::store::upkeep::ErasedRow;
use orleans_core::store::{
    Fence, RecordKey, StateRecord, StateReload, StateValue, StateWrite, Verdict,
};
use orleans_core::{Error, ErrorKind, Outcome, Result};

use super::in_doubt::Attempt;
use super::{States, with_retries};
use crate::cluster::Cluster;
use crate::engine::{Generation, GrainEntry, StateGuard, instance_ended};

pub(crate) struct Record {
    guard: StateGuard,
    key: RecordKey,
    fence: Fence,
    /// What the next write expects to find.
    version: u64,
    /// That of the value when it was last loaded or written.
    size: usize,
}

impl Record {
    pub(crate) async fn load(
        entry: &Arc<GrainEntry>,
        generation: Generation,
        name: &str,
    ) -> Result<(Self, Option<StateValue>)> {
        let guard = StateGuard::take(entry, generation, name)?;
        let key = RecordKey::new(entry.interface().name, entry.key(), guard.name.clone());
        key.check()?;
        let (silo, _) = entry.home().ok_or_else(instance_ended)?;
        let mut record = Self {
            guard,
            key,
            fence: Cluster::required(silo)?.fence(entry).await?,
            version: 0,
            size: 0,
        };
        let stored = with_retries("load_states", entry, generation, || {
            record.read(States::of(silo))
        })
        .await?;
        record.version = stored.version;
        record.size = length(&stored.value);
        Ok((record, stored.value))
    }

    pub(crate) fn key(&self) -> &RecordKey {
        &self.key
    }

    pub(crate) fn fence(&self) -> Fence {
        self.fence
    }

    pub(crate) fn version(&self) -> u64 {
        self.version
    }

    /// Has the record's next load shut out any commit that may yet change it.
    pub(crate) fn put_in_doubt(&self) {
        if let Some((silo, _)) = self.guard.entry.home() {
            States::of(silo)
                .in_doubt
                .lock()
                .begin(&self.key, self.size, self.fence);
        }
    }

    async fn read(&self, states: &States) -> Result<StateRecord> {
        let in_doubt = states.in_doubt.lock().size_of(&self.key);
        let Some(bytes) = in_doubt else {
            return states.load(&self.key).await;
        };
        let attempt = self.begin(states, bytes)?;
        let reload = StateReload::new(self.key.clone(), self.fence);
        let reloaded = states.reloads.submit((reload, bytes)).await;
        // It changes no value, so to the grain it is a read like any other.
        let verdict = reloaded.map_err(|error| error.with_outcome(Outcome::NotRun))?;
        let stored = self.accept(verdict)?;
        states.in_doubt.lock().settle(&self.key, attempt);
        Ok(stored)
    }

    /// An empty buffer that the next value is likely to fit.
    pub(super) fn buffer(&self) -> Vec<u8> {
        Vec::with_capacity(self.size + self.size / 8 + 16)
    }

    /// Puts or erases the value. Unless this ends in `Ok`, the instance is poisoned, and so it is if
    /// there is only the error from encoding the value.
    pub(super) async fn write(&mut self, value: Result<Option<StateValue>>) -> Result<()> {
        let size = value.as_ref().map_or(0, length);
        let mut unfinished = PoisonOnDrop(Some(self));
        let written = async { self.commit(value?).await }.await;
        unfinished.0 = None;
        drop(unfinished);
        self.version = written.map_err(|error| self.fail(error))?;
        self.size = size;
        Ok(())
    }

    async fn commit(&self, value: Option<StateValue>) -> Result<u64> {
        let (key, fence, expected) = (self.key.clone(), self.fence, self.version);
        let write = match value {
            Some(value) => StateWrite::put(key, fence, expected, value),
            None => StateWrite::erase(key, fence, expected),
        };
        write.check()?;
        let (entry, generation) = (&self.guard.entry, self.guard.generation);
        let (silo, _) = entry.home().ok_or_else(instance_ended)?;
        let attempt = || self.send(States::of(silo), &write);
        let version = with_retries("write_states", entry, generation, attempt).await?;
        match write.value {
            Some(_) => Ok(version),
            None => Box::pin(self.forget(States::of(silo), version)).await,
        }
    }

    /// Deletes the row that an erase has left at `version`, if that is safe. Gives the version after.
    async fn forget(&self, states: &States, version: u64) -> Result<u64> {
        let row = ErasedRow {
            key: self.key.clone(),
            fence: self.fence,
            version,
        };
        let is_gone = states.forget(row, || self.guard.check().is_ok()).await?;
        Ok(if is_gone { 0 } else { version })
    }

    async fn send(&self, states: &States, write: &StateWrite) -> Result<u64> {
        let attempt = self.begin(states, self.size.max(write.size()))?;
        let verdict = states.writes.submit(write.clone()).await;
        if !matches!(&verdict, Err(error) if error.outcome() != Outcome::NotRun) {
            states.in_doubt.lock().settle(&self.key, attempt);
        }
        self.accept(verdict?)
    }

    fn begin(&self, states: &States, bytes: usize) -> Result<Attempt> {
        // Checked under the lock that the next instance's load takes: either that load finds the
        // record unsettled, or this finds its own instance gone.
        let mut in_doubt = states.in_doubt.lock();
        self.guard.check()?;
        Ok(in_doubt.begin(&self.key, bytes, self.fence))
    }

    fn accept<T>(&self, verdict: Verdict<T>) -> Result<T> {
        match verdict {
            Verdict::Applied(applied) => Ok(applied),
            Verdict::Stale => {
                let message = "the stored record has changed since this instance loaded it";
                Err(Error::not_run(ErrorKind::Conflict, message))
            }
            Verdict::Fenced => Err(super::fenced(&self.guard.entry, self.fence)),
        }
    }

    #[cold]
    fn fail(&self, error: Error) -> Error {
        let StateGuard { entry, name, .. } = &self.guard;
        let error = error.context(format_args!("cannot write the state `{name}` of {entry}"));
        self.guard.poison(&error);
        error
    }
}

fn length(value: &Option<StateValue>) -> usize {
    value.as_ref().map_or(0, |value| value.bytes.len())
}

/// Fails a write whose future is dropped.
struct PoisonOnDrop<'a>(Option<&'a Record>);

impl Drop for PoisonOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(record) = self.0 {
            let message = "the write was dropped before the store answered";
            record.fail(Error::new(ErrorKind::Storage, Outcome::Unknown, message));
        }
    }
}
