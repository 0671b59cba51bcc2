//! Reminders: timers that are stored, and so activate their grain and outlive the process.
//!
//! Each interface has a [`ReminderQueue`], which decides, and a driver, which does as it says.
//! Every change goes through one ordered writer, which tells the queue before it answers.

mod clock;
mod cron;
mod doubts;
mod driver;
mod ensure;
mod handle;
mod locks;
mod queue;
mod schedule;
mod writer;

use std::sync::Arc;

use orleans_core::Result;
use orleans_core::queue::{Contentions, Mutex};
use orleans_core::store::{Fence, RecordKey, ReminderRecord, ReminderWrite, Verdict};
use tokio::sync::Notify;

pub(crate) use self::clock::now as wall_time;
use self::doubts::Doubts;
pub use self::handle::Reminders;
use self::locks::ReminderLocks;
use self::queue::ReminderQueue;
pub use self::schedule::Schedule;
use self::writer::Change;
use crate::cluster::GuardedStore;
use crate::engine::{GrainEntry, GrainType, Node, SiloState};
use crate::message::Reminder;
use crate::state::Batcher;

impl Reminder {
    fn of(record: &ReminderRecord, missed: u64) -> Self {
        Self {
            name: record.key.name.clone(),
            due: clock::from_millis(record.due),
            missed,
            occurrence: record.occurrence(),
        }
    }
}

/// How long to wait after `failures` failures in a row.
pub(crate) fn pause_after(failures: u32) -> std::time::Duration {
    std::time::Duration::from_millis(queue::backoff(failures).unsigned_abs())
}

/// What the reminders of one silo's grains share.
pub(crate) struct ReminderService {
    /// In the order of the silo's grain types.
    queues: Box<[Arc<SharedQueue>]>,
    changes: Batcher<Change, Verdict<()>>,
    locks: ReminderLocks,
    doubts: Doubts,
}

/// A queue, and the way to tell its driver that it has changed.
struct SharedQueue {
    queue: Mutex<ReminderQueue>,
    changed: Notify,
}

impl ReminderService {
    fn of(silo: &SiloState) -> &Self {
        silo.extensions.get().expect("every silo is built with one")
    }

    pub(crate) fn new(types: &[GrainType], contentions: &Contentions) -> Self {
        let shared = |grain_type: &GrainType| SharedQueue {
            queue: Mutex::new(ReminderQueue::new(grain_type.interface.name), contentions),
            changed: Notify::new(),
        };
        Self {
            queues: types.iter().map(shared).map(Arc::new).collect(),
            changes: Batcher::new(contentions),
            locks: ReminderLocks::new(contentions),
            doubts: Doubts::default(),
        }
    }

    fn queue_of(&self, grain_type: &GrainType) -> &Arc<SharedQueue> {
        &self.queues[usize::from(grain_type.index)]
    }
}

/// Stores and delivers the silo's reminders, until it is dropped.
pub(crate) async fn serve(node: Arc<Node>) {
    let Some(silo) = &node.silo else { return };
    let drivers = silo.types.iter().map(|of| driver::drive(&node, silo, of));
    tokio::join!(writer::serve(silo), futures::future::join_all(drivers));
}

/// How many of an interface's reminders failed at their last try here, and up to `most` of them, each with
/// how often it has.
pub(crate) fn failing(
    silo: &SiloState,
    of: &GrainType,
    most: usize,
) -> (usize, Vec<(ReminderRecord, u32)>) {
    let queue = ReminderService::of(silo).queue_of(of).queue.lock();
    let (count, each) = queue.failing();
    (
        count,
        each.take(most)
            .map(|(record, failures)| (record.clone(), failures))
            .collect(),
    )
}

/// Cancels every reminder of a grain that has no instance, and gives their number.
pub(crate) async fn cancel_all(
    grain: &GrainEntry,
    store: &GuardedStore,
    fence: Fence,
) -> Result<usize> {
    let cancel = |key| writer::commit(grain, ReminderWrite::cancel(key, fence), None);
    // Any change shuts out the earlier ones whose outcome is unknown, so the list is then whole.
    cancel(RecordKey::new(grain.interface().name, grain.key(), "")).await?;
    let all = store
        .list_reminders(grain.interface().name, grain.key())
        .await?;
    futures::future::try_join_all(all.into_iter().map(|record| cancel(record.key)))
        .await
        .map(|all| all.len())
}
