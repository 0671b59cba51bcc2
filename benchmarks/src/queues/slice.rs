//! One short measurement of one queue.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{OnceLock, mpsc};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use crossbeam_queue::ArrayQueue;
use crossbeam_utils::CachePadded;
use orleans_bench::latency::Latencies;
use orleans_bench::usage::Usage;
use orleans_core::cpus::CpuSet;
use orleans_core::queue::{Contentions, Lane, LockedQueue, QueueKind};

use super::contender::{Contender, Flagged, Parking, Receiver, Sender, Sleepy, TestAndSetQueue};
use super::tokens::{self, Arrivals, Share};
use super::{Load, Scenario, Settings};

const BURST: usize = 50;
/// Reading the clock costs more than a push, so at full speed only some items are timed.
const TIME_ONE_IN: u32 = 128;
/// How long past a slice's length a producer waits for its tokens.
const PATIENCE: Duration = Duration::from_secs(5);

/// What to measure.
pub(super) struct Plan<'a> {
    pub(super) settings: &'a Settings,
    pub(super) scenario: Scenario,
    pub(super) producers: usize,
}

/// What was measured, from the first push until the queue was empty again.
pub(super) struct Slice {
    pub(super) items: u64,
    pub(super) elapsed: Duration,
    pub(super) usage: Usage,
    pub(super) latencies: Latencies,
    /// Failed first tries, of a lock or of the ring. `None` if the queue does not count them.
    pub(super) contentions: Option<u64>,
}

/// Tells the threads when to push.
#[derive(Default)]
struct Signals {
    start: OnceLock<Instant>,
    stop: CachePadded<AtomicBool>,
}

/// Lets the threads end, however the slice does.
struct Stop<'a>(&'a Signals);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.stop.store(true, Relaxed);
        self.0.start.get_or_init(Instant::now);
    }
}

impl Plan<'_> {
    pub(super) fn run(&self, contender: Contender) -> Result<Slice> {
        let capacity = self.settings.capacity as usize;
        let contentions = Contentions::default();
        let lane = |kind| {
            let lane = Parking::new(Lane::with_kind(kind, capacity, &contentions));
            let mut slice = self.parking(&lane)?;
            slice.contentions = Some(contentions.get() + lane.queue.stats().ring_retries);
            Ok(slice)
        };
        match contender {
            Contender::Ring => lane(QueueKind::Ring),
            Contender::Mutex => lane(QueueKind::Mutex),
            Contender::Spin => lane(QueueKind::Spin),
            Contender::Hybrid => lane(QueueKind::Hybrid),
            Contender::Tas => {
                let queue: TestAndSetQueue = LockedQueue::new(capacity, &contentions);
                let mut slice = self.parking(&Parking::new(Flagged::new(queue)))?;
                slice.contentions = Some(contentions.get());
                Ok(slice)
            }
            Contender::Crossbeam => {
                self.parking(&Parking::new(Flagged::new(ArrayQueue::new(capacity))))
            }
            Contender::Tokio => {
                let (sender, receiver) = tokio::sync::mpsc::unbounded_channel();
                self.measure(sender, receiver)
            }
        }
    }

    fn parking(&self, channel: &Parking<impl Sleepy>) -> Result<Slice> {
        self.measure(channel.sender(), channel)
    }

    fn measure(&self, sender: impl Sender, receiver: impl Receiver) -> Result<Slice> {
        let is_light = self.scenario.load == Load::Light;
        let tokens = match self.scenario.load {
            Load::Burst => 16 * BURST,
            Load::Saturated | Load::Light => self.settings.capacity as usize,
        };
        let time_one_in = if is_light { 1 } else { TIME_ONE_IN };
        let (mut shares, mut arrivals) = tokens::deal(tokens, self.producers, time_one_in);
        let signals = &Signals::default();
        let (began, before, ended, after) = thread::scope(|scope| {
            let _stop = Stop(signals);
            let (finish, finished) = mpsc::channel();
            let finish = move || _ = finish.send((Instant::now(), Usage::now()));
            let arrivals = &mut arrivals;
            let (placed, placements) = mpsc::channel();
            if self.scenario.load == Load::Burst {
                let share = &mut shares[0];
                self.spawn(scope, 0, placed, move || {
                    signals.start.wait();
                    burst(sender, receiver, share, arrivals, signals);
                    finish();
                })?;
            } else {
                for (index, share) in shares.iter_mut().enumerate() {
                    let sender = sender.clone();
                    let producer = move || self.produce(index, sender, share, signals);
                    self.spawn(scope, 1 + index, placed.clone(), producer)?;
                }
                drop(sender);
                self.spawn(scope, 0, placed, move || {
                    consume(receiver, arrivals);
                    finish();
                })?;
            }
            // Ends when every thread is running.
            placements.iter().try_for_each(|pinned| pinned)?;
            let before = Usage::now();
            let began = *signals.start.get_or_init(Instant::now);
            thread::sleep(self.settings.slice());
            signals.stop.store(true, Relaxed);
            let (ended, after) = finished.recv().context("the consumer panicked")?;
            anyhow::Ok((began, before, ended, after))
        })?;
        Ok(Slice {
            items: arrivals.reconcile(&shares)?,
            // Light producers keep to a timetable, and leave when their last item is pushed.
            elapsed: (ended - began).max(self.settings.slice()),
            usage: after - before,
            latencies: arrivals.latencies,
            contentions: None,
        })
    }

    /// Pinned threads are dealt round the CPUs by `seat`, and tell `placed` how that went.
    fn spawn<'scope>(
        &self,
        scope: &'scope Scope<'scope, '_>,
        seat: usize,
        placed: mpsc::Sender<orleans_core::Result<()>>,
        work: impl FnOnce() + Send + 'scope,
    ) -> Result<()> {
        let cpus = self.scenario.pinned.then(CpuSet::allowed).transpose();
        let cpu = cpus.context("`--pinned no` runs without pinning")?;
        let thread = thread::Builder::new().spawn_scoped(scope, move || {
            let pin = |cpus: CpuSet| cpus.nth_wrapping(seat).pin_current_thread();
            let _ = placed.send(cpu.map_or(Ok(()), pin));
            drop(placed);
            work();
        });
        thread.map(drop).context("cannot start a thread")
    }

    fn produce(&self, index: usize, sender: impl Sender, share: &mut Share, signals: &Signals) {
        let start = *signals.start.wait();
        let is_light = self.scenario.load == Load::Light;
        // Under light load the producers take turns, evenly spaced.
        let gap = Duration::from_secs(1) / self.settings.rate;
        let mut due = gap * index as u32;
        loop {
            // Without tokens for this long, some were lost, which the count then reports.
            let Ok(batch) = share.batches.recv_timeout(self.settings.slice() + PATIENCE) else {
                return;
            };
            for token in batch {
                if is_light {
                    if due >= self.settings.slice() {
                        return;
                    }
                    thread::sleep(due.saturating_sub(start.elapsed()));
                    due += gap * self.producers as u32;
                }
                share.tally.depart(&token);
                sender.send(token);
                if !is_light && signals.stop.load(Relaxed) {
                    return;
                }
            }
        }
    }
}

fn consume(mut receiver: impl Receiver, arrivals: &mut Arrivals) {
    while let Some(token) = receiver.receive() {
        arrivals.accept(token);
    }
}

fn burst(
    sender: impl Sender,
    mut receiver: impl Receiver,
    share: &mut Share,
    arrivals: &mut Arrivals,
    signals: &Signals,
) {
    let mut waiting = 0;
    while let Ok(batch) = share.batches.try_recv() {
        for token in batch {
            share.tally.depart(&token);
            sender.send(token);
            waiting += 1;
            if waiting == BURST {
                let tokens = std::iter::from_fn(|| receiver.receive());
                tokens.take(BURST).for_each(|token| arrivals.accept(token));
                waiting = 0;
            }
        }
        if signals.stop.load(Relaxed) {
            break;
        }
    }
    drop(sender);
    consume(receiver, arrivals);
}
