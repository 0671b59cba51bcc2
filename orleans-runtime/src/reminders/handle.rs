//! A grain's handle on its reminders.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use orleans_core::store::{Fence, RecordKey, ReminderRecord, ReminderWrite};
use orleans_core::{Error, Outcome, Result};

use super::queue::barrier;
use super::schedule::Recurrence;
use super::{ReminderService, Schedule, clock, writer};
use crate::cluster::Cluster;
use crate::engine::{Generation, GrainEntry, instance_ended, with_running};
use crate::grain::{Context, Grain};
use crate::message::Reminder;
use crate::state::with_retries;

/// One grain's reminders, from [`Context::reminders`].
///
/// Its methods fail as `Config` if the silo has no store or the grain is a stateless worker, and as
/// `Unavailable` once the instance has ended. They ride out a short outage of the store, as state
/// does.
///
/// ```
/// # use orleans::prelude::*;
/// # use orleans::{Reminder, Schedule};
/// # use std::time::Duration;
/// # const HOUR: Duration = Duration::from_secs(60 * 60);
/// # #[orleans::interface(name = "offer", key = u64)]
/// # trait Offer { async fn open(&mut self) -> Result<()>; async fn has_expired(&self) -> bool; }
/// # struct OfferGrain { cx: Context<Self>, has_expired: Persistent<bool> }
/// impl Offer for OfferGrain {
///     async fn open(&mut self) -> Result<()> {
///         self.cx.reminders().set("expire", Schedule::after(HOUR)).await
///     }
/// #   async fn has_expired(&self) -> bool { *self.has_expired }
/// }
///
/// impl Grain for OfferGrain {
/// #   type Ref = OfferRef;
/// #   async fn activate(cx: Context<Self>) -> Result<Self> {
/// #       Ok(Self { has_expired: cx.load("has_expired").await?, cx })
/// #   }
///     async fn on_reminder(&mut self, _: Reminder) -> Result<()> {
///         *self.has_expired = true;
///         self.has_expired.write().await
///     }
/// }
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<()> {
/// # let silo = Silo::builder().grain::<OfferGrain>().store("memory:").start().await?;
/// # let offer = silo.client().grain::<OfferRef>(1_u64);
/// # offer.open().await?;
/// # assert!(!offer.has_expired().await?);
/// # tokio::time::sleep(HOUR + HOUR / 60).await;
/// # assert!(offer.has_expired().await?);
/// # silo.shutdown().await }
/// ```
#[derive(Clone)]
pub struct Reminders {
    entry: Arc<GrainEntry>,
    generation: Generation,
}

impl<G: Grain> Context<G> {
    /// This grain's reminders: stored timers that activate it and run [`Grain::on_reminder`].
    pub fn reminders(&self) -> Reminders {
        Reminders {
            entry: self.entry.clone(),
            generation: self.generation,
        }
    }
}

impl Reminders {
    /// Sets a reminder, in place of any other of that name, which is up to 255 bytes long.
    ///
    /// When this returns `Ok`, the database has committed it, and no tick of the one that it
    /// replaces will begin.
    ///
    /// In [`Grain::activate`] this acts as [`ensure`](Self::ensure). A grain may be activated at any
    /// time, by the reminder's own tick too, and that must not put the reminder off.
    pub async fn set(&self, name: &str, schedule: Schedule) -> Result<()> {
        if is_activating() {
            return self.ensure(name, schedule).await;
        }
        let key = self.key(name);
        let set = async {
            let due = schedule.first(clock::now())?;
            self.in_order(&key, self.store(&key, &schedule, due)).await
        };
        set.await.map_err(|error| self.failed("set", name, error))
    }

    /// Like [`set`](Self::set), but leaves an equal reminder as it is, with its next occurrence and
    /// any tick that is due. That takes no write.
    ///
    /// | Schedule | Is equal to a stored reminder that |
    /// |---|---|
    /// | `at`, `after` | Has the same time or delay, unless its handler is running |
    /// | `every`, `cron`, and with `starting_after` | Has the same period or pattern, and is due no later than this one or its next repeat would be |
    /// | With `starting_at` | Has the same period or pattern, and is in step with that start |
    pub async fn ensure(&self, name: &str, schedule: Schedule) -> Result<()> {
        let key = self.key(name);
        let ensure = async {
            let (mut due, encoded) = (schedule.first(clock::now())?, schedule.encode()?);
            if let Some(stored) = self.find(&key, &schedule).await? {
                if stored.schedule == encoded {
                    due = schedule.due_over(&stored, clock::now())?;
                    if due == stored.due {
                        return Ok(());
                    }
                }
                let now = clock::now_millis();
                if stored.due <= now && now + 1 < due && is_activating() {
                    let (grain, reminder) = (&self.entry, name.escape_debug());
                    tracing::info!(%grain, %reminder, "`activate` replaces a reminder that is due");
                }
            }
            self.store(&key, &schedule, due).await
        };
        let ensured = self.in_order(&key, ensure).await;
        ensured.map_err(|error| self.failed("set", name, error))
    }

    /// Cancels a reminder, if there is one. When this returns `Ok`, no tick of it will begin.
    pub async fn cancel(&self, name: &str) -> Result<()> {
        let key = self.key(name);
        let cancel = async {
            let (_, fence) = self.fence().await?;
            let write = ReminderWrite::cancel(key.clone(), fence);
            self.commit(write, None).await
        };
        let cancelled = self.in_order(&key, cancel).await;
        cancelled.map_err(|error| self.failed("cancel", name, error))
    }

    /// The next occurrence of each reminder, in the order of their names. None has `missed` any.
    pub async fn list(&self) -> Result<Vec<Reminder>> {
        let entry = &self.entry;
        let list = async {
            let store = self.fence().await?.0.store().await?;
            let attempt = || store.list_reminders(entry.interface().name, entry.key());
            with_retries("list_reminders", entry, self.generation, attempt).await
        };
        let failed = |e: Error| e.context(format_args!("cannot list the reminders of {entry}"));
        let records = list.await.map_err(failed)?;
        Ok(records.iter().map(|found| Reminder::of(found, 0)).collect())
    }

    /// The time that reminders go by. It is the system's, but follows tokio's clock where a test
    /// has paused that.
    pub fn now(&self) -> SystemTime {
        clock::now()
    }

    /// The reminder that is stored under `key`, unless it is about to be removed as delivered.
    async fn find(&self, key: &RecordKey, schedule: &Schedule) -> Result<Option<ReminderRecord>> {
        key.check()?;
        let (silo, grain_type) = self.entry.home().ok_or_else(instance_ended)?;
        let service = ReminderService::of(silo);
        let queue = &service.queue_of(grain_type).queue;
        let attempt = || async {
            let (cluster, fence) = self.fence().await?;
            let barrier = writer::commit(&self.entry, barrier(key, fence), None);
            // The barrier changes nothing, so it can be sent again whatever became of it.
            let settled = service.doubts.settle(barrier).await;
            settled.map_err(|error| error.with_outcome(Outcome::NotRun))?;
            if schedule.recurrence == Recurrence::Once && queue.lock().is_being_handled(key) {
                return Ok(None);
            }
            let in_memory = queue.lock().find(key, fence).cloned();
            if in_memory.is_some() {
                return Ok(in_memory);
            }
            let store = cluster.store().await?;
            let all = store.list_reminders(&key.interface, &key.key).await?;
            Ok(all.into_iter().find(|record| record.key == *key))
        };
        with_retries("list_reminders", &self.entry, self.generation, attempt).await
    }

    async fn store(&self, key: &RecordKey, schedule: &Schedule, due: i64) -> Result<()> {
        let (generation, encoded) = (schedule.fresh_generation(key), schedule.encode()?);
        let (_, fence) = self.fence().await?;
        let record = ReminderRecord::new(key.clone(), fence.shard, generation, due, encoded);
        let write =
            ReminderWrite::set(key.clone(), fence, generation, due, record.schedule.clone());
        self.commit(write, Some(record)).await
    }

    async fn commit(&self, write: ReminderWrite, result: Option<ReminderRecord>) -> Result<()> {
        let (silo, _) = self.entry.home().ok_or_else(instance_ended)?;
        let attempt = || async {
            // The instance may have ended during an earlier attempt.
            self.fence().await?;
            writer::commit(&self.entry, write.clone(), result.clone()).await
        };
        let commit = with_retries("write_reminders", &self.entry, self.generation, attempt);
        ReminderService::of(silo).doubts.watch(commit).await
    }

    async fn in_order(
        &self,
        key: &RecordKey,
        change: impl Future<Output = Result<()>> + Send,
    ) -> Result<()> {
        let (silo, _) = self.entry.home().ok_or_else(instance_ended)?;
        // Boxed, since each layer that wraps a future would otherwise hold a copy of it.
        let change = Box::pin(change);
        ReminderService::of(silo).locks.in_order(key, change).await
    }

    async fn fence(&self) -> Result<(&Arc<Cluster>, Fence)> {
        let (silo, _) = self.entry.home().ok_or_else(instance_ended)?;
        let cluster = Cluster::required(silo)?;
        let fence = cluster.fence(&self.entry).await?;
        let is_alive = self.entry.lifecycle.generation() == Some(self.generation);
        is_alive
            .then_some((cluster, fence))
            .ok_or_else(instance_ended)
    }

    fn key(&self, name: &str) -> RecordKey {
        RecordKey::new(self.entry.interface().name, self.entry.key(), name)
    }

    fn failed(&self, verb: &str, name: &str, error: Error) -> Error {
        let grain = &self.entry;
        error.context(format_args!(
            "cannot {verb} the reminder `{name}` of {grain}"
        ))
    }
}

fn is_activating() -> bool {
    with_running(|turn| turn.is_some_and(|turn| turn.is_activation()))
}

impl fmt::Debug for Reminders {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Reminders({})", self.entry)
    }
}
