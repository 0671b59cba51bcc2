//! Does what one interface's queue says: reads the store, runs ticks, and sleeps.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::StreamExt;
use futures::future::{Either, OptionFuture};
use futures::stream::FuturesUnordered;
use orleans_core::store::{ReminderRecord, ReminderWrite};
use orleans_core::{ErrorKind, Result};

use super::queue::{Read, Tick, backoff};
use super::schedule::Recurrence;
use super::{ReminderService, SharedQueue, clock, writer};
use crate::cluster::Cluster;
use crate::engine::{GrainEntry, GrainType, Job, Node, SiloState, TurnFuture};
use crate::message::{Reminder, Reply, TurnKind};

pub(super) async fn drive(node: &Arc<Node>, silo: &SiloState, grain_type: &GrainType) {
    let can_have_reminders = grain_type.options.stateless_workers.is_none();
    let Some(cluster) = Cluster::of(silo).filter(|_| can_have_reminders) else {
        return;
    };
    let mut owned = cluster.owned_shards(grain_type);
    owned.mark_changed();
    let shared = ReminderService::of(silo).queue_of(grain_type);
    let mut under_way = FuturesUnordered::new();
    loop {
        let (ticks, read, wake_time) = {
            let (now, mut queue) = (clock::now_millis(), shared.queue.lock());
            let ticks: Vec<_> = std::iter::from_fn(|| queue.next_tick(now)).collect();
            (ticks, queue.next_read(now), queue.wake_time())
        };
        for tick in ticks {
            let entry = grain_type.entry(node, tick.record.key.key.as_bytes(), 0);
            let shared = shared.clone();
            under_way.push(Either::Left(Delivery::new(entry, shared, tick).run()));
        }
        under_way.extend(read.map(|read| Either::Right(read_page(silo, shared, read))));

        tokio::select! {
            biased;
            Ok(()) = owned.changed() => {
                let shards = owned.borrow_and_update().clone();
                shared.queue.lock().own(shards);
            }
            Some(()) = under_way.next() => {}
            () = shared.changed.notified() => {}
            Some(()) = OptionFuture::from(wake_time.map(clock::sleep_towards)) => {}
        }
        tokio::task::coop::consume_budget().await;
    }
}

async fn read_page(silo: &SiloState, shared: &Arc<SharedQueue>, Read { barrier, query }: Read) {
    let page = async {
        if let Some(barrier) = barrier {
            let _any_verdict = writer::submit(silo, shared, barrier, None).await?;
        }
        Cluster::required(silo)?
            .store()
            .await?
            .due_reminders(&query)
            .await
    };
    let page = page.await.inspect_err(|error| {
        tracing::warn!(interface = &*query.interface, %error, "cannot read reminders");
    });
    let now = clock::now_millis();
    shared.queue.lock().read_ended(page.ok(), now);
}

/// One tick on its way to its grain, and from there to the store.
struct Delivery {
    entry: Arc<GrainEntry>,
    shared: Arc<SharedQueue>,
    tick: Tick,
    /// The next occurrence, if there is one. It is set once the handler has succeeded.
    handled: OnceLock<Option<i64>>,
}

impl Delivery {
    fn new(entry: Arc<GrainEntry>, shared: Arc<SharedQueue>, tick: Tick) -> Arc<Self> {
        Arc::new(Self {
            entry,
            shared,
            tick,
            handled: OnceLock::new(),
        })
    }

    async fn run(self: Arc<Self>) {
        let mut result = self.deliver().await;
        let mut failures = 0;
        while let Err(error) = result {
            // A grain that is moving gets its tick from its next silo.
            let is_leaving = error.kind() == ErrorKind::ShuttingDown
                || (error.kind() == ErrorKind::Unavailable && self.entry.is_moving());
            if !is_leaving && self.is_current() {
                let reminder = self.tick.record.key.name.escape_debug();
                let grain = &self.entry;
                tracing::warn!(%grain, %reminder, error = %format_args!("{error:#}"), "a reminder failed, and will be retried");
            }
            // A handler that has succeeded need not run again just because the store is down.
            let Some(&next) = self.handled.get() else {
                break;
            };
            failures += 1;
            tokio::time::sleep(Duration::from_millis(backoff(failures).unsigned_abs())).await;
            if !self.is_current() {
                break;
            }
            result = self.advance(next).await;
        }
        let now = clock::now_millis();
        self.shared.queue.lock().tick_ended(&self.tick, now);
    }

    async fn deliver(self: &Arc<Self>) -> Result<()> {
        let recurrence = Recurrence::decode(&self.tick.record.schedule)?;
        let Some(remind) = self.entry.home().map(|(_, of)| of.vtable.remind) else {
            return Ok(());
        };
        // Otherwise it could activate a grain that has just been purged.
        if !self.is_current() {
            return Ok(());
        }
        let this = self.clone();
        let job = Job {
            name: "on_reminder",
            kind: TurnKind::Reminder,
            exclusive: true,
            generation: None,
            replaces_instance: false,
            begin: Box::new(move |grain| {
                let turn = async move {
                    // A turn may have cancelled the reminder while this one was queued.
                    if !this.is_current() {
                        return Ok(());
                    }
                    let _handling = Handling::begin(&this);
                    let record = &this.tick.record;
                    let coverage = recurrence.cover(record.due, clock::now_millis())?;
                    if let Reply::Error(e) =
                        remind(grain, Reminder::of(record, coverage.missed)).await
                    {
                        return Err(e);
                    }
                    // Within the turn, so that a drain or a handoff waits for it and repeats no tick.
                    this.advance(*this.handled.get_or_init(|| coverage.next))
                        .await
                };
                TurnFuture::new(async { Reply::done(turn.await) })
            }),
        };
        match self.entry.clone().run_job(job).await {
            Reply::Error(error) => Err(error),
            _ => Ok(()),
        }
    }

    async fn advance(&self, next: Option<i64>) -> Result<()> {
        let Tick { record, fence, .. } = &self.tick;
        let advanced = next.map(|due| {
            let mut advanced: ReminderRecord = record.clone();
            advanced.due = due;
            advanced
        });
        let write = ReminderWrite::advance(record, *fence, next);
        let committed = writer::commit(&self.entry, write, advanced).await;
        committed.map_err(|error| error.context("cannot record that it was delivered"))
    }

    fn is_current(&self) -> bool {
        self.shared.queue.lock().is_current(&self.tick)
    }
}

/// Lasts as long as a tick's turn, however that ends.
struct Handling<'a>(&'a Delivery);

impl<'a> Handling<'a> {
    fn begin(delivery: &'a Delivery) -> Self {
        let mut queue = delivery.shared.queue.lock();
        queue.set_being_handled(&delivery.tick, true);
        Self(delivery)
    }
}

impl Drop for Handling<'_> {
    fn drop(&mut self) {
        let Self(delivery) = self;
        let has_succeeded = delivery.handled.get().is_some();
        let mut queue = delivery.shared.queue.lock();
        queue.set_being_handled(&delivery.tick, has_succeeded);
    }
}
