//! A caller's task: the loop whose cost is added to every call measured.
#![allow(
    clippy::disallowed_types,
    reason = "the harness's locks must not count as the silo's"
)]

use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::Thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use crossbeam_utils::CachePadded;
use thread_local::ThreadLocal;
use tokio::sync::{Notify, watch};

use super::{Pace, Sample};
use crate::latency::Latencies;

/// How long after its round an open loop still works off its backlog.
const BACKLOG_GRACE: Duration = Duration::from_secs(1);

/// One of the concurrent callers.
pub trait Caller: Send + 'static {
    /// Makes one call and waits for its answer.
    fn call(&mut self) -> impl Future<Output = Result<()>> + Send;
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Round {
    pub start: Instant,
    pub length: Duration,
    pub calls_each: u64,
    /// `None` if no call is timed.
    pub longest_stride: Option<u32>,
}

impl Round {
    pub fn scheduled_calls(&self, rate: f64) -> u64 {
        ((self.length.as_secs_f64() * rate).round() as u64).max(1)
    }

    pub fn due(&self, call: u64, rate: f64) -> Instant {
        self.start + Duration::from_secs_f64(call as f64 / rate)
    }
}

/// What the callers share with the thread that conducts the rounds.
pub(super) struct Shared {
    pub pace: Pace,
    pub stop: CachePadded<AtomicBool>,
    pub running: CachePadded<AtomicUsize>,
    pub seats: Box<[CachePadded<Seat>]>,
    latencies: ThreadLocal<CachePadded<Mutex<Latencies>>>,
    conductor: Thread,
}

/// One caller's place.
#[derive(Default)]
pub(super) struct Seat {
    pub due: Notify,
    tally: Mutex<Tally>,
}

#[derive(Default)]
struct Tally {
    calls: u64,
    failures: u64,
    unsent: u64,
    first_failure: Option<anyhow::Error>,
    elapsed: Duration,
}

impl Tally {
    #[inline]
    fn count(&mut self, outcome: Result<()>) -> bool {
        let Err(error) = outcome else {
            self.calls += 1;
            return true;
        };
        self.failures += 1;
        self.first_failure.get_or_insert(error);
        false
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shared {
    pub fn new(callers: usize, pace: Pace) -> Self {
        Self {
            pace,
            stop: CachePadded::default(),
            running: CachePadded::default(),
            seats: (0..callers).map(|_| CachePadded::default()).collect(),
            latencies: ThreadLocal::new(),
            conductor: std::thread::current(),
        }
    }

    /// Moves what the callers counted in the round that just ended into `sample`.
    pub fn collect_into(&self, sample: &mut Sample) {
        for seat in &self.seats {
            let tally = std::mem::take(&mut *lock(&seat.tally));
            sample.calls += tally.calls;
            sample.failures += tally.failures;
            sample.unsent += tally.unsent;
            sample.elapsed = sample.elapsed.max(tally.elapsed);
            sample.calls_by_caller.push(tally.calls);
            if let Some(error) = tally.first_failure {
                sample
                    .first_failure
                    .get_or_insert_with(|| format!("{error:#}"));
            }
        }
        for latencies in &self.latencies {
            sample
                .latencies
                .merge(&std::mem::take(&mut *lock(latencies)));
        }
    }

    fn end_round(&self, index: usize, round: Round, mut tally: Tally) {
        tally.elapsed = round.start.elapsed();
        *lock(&self.seats[index].tally) = tally;
        // Pairs with the `Acquire` load in `wait_for_callers`.
        if self.running.fetch_sub(1, Release) == 1 {
            self.conductor.unpark();
        }
    }

    fn record(&self, latency: Duration) {
        lock(self.latencies.get_or_default()).record(latency);
    }
}

/// A caller's part in the rounds. If the caller panics, this fails each round in its place, or the
/// round would wait in vain. Catching the panic would add to every call.
struct Attendance {
    index: usize,
    shared: Arc<Shared>,
    rounds: watch::Receiver<Round>,
}

impl Drop for Attendance {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            return;
        }
        let Ok(runtime) = tokio::runtime::Handle::try_current() else {
            return;
        };
        let (index, shared, mut rounds) = (self.index, self.shared.clone(), self.rounds.clone());
        rounds.mark_changed();
        runtime.spawn(async move {
            while rounds.changed().await.is_ok() {
                let mut tally = Tally::default();
                tally.count(Err(anyhow!("a caller panicked")));
                shared.end_round(index, *rounds.borrow(), tally);
            }
        });
    }
}

pub(super) async fn serve(
    mut caller: impl Caller,
    index: usize,
    shared: Arc<Shared>,
    rounds: watch::Receiver<Round>,
) {
    let mut attendance = Attendance {
        index,
        shared,
        rounds,
    };
    let Attendance { shared, rounds, .. } = &mut attendance;
    let mut random = fastrand::Rng::new();
    while rounds.changed().await.is_ok() {
        let round = *rounds.borrow();
        let tally = match shared.pace {
            Pace::Open(rate) => open_loop(&mut caller, shared, round, index, rate).await,
            Pace::Closed => closed_loop(&mut caller, shared, round, &mut random).await,
        };
        shared.end_round(index, round, tally);
    }
}

async fn closed_loop(
    caller: &mut impl Caller,
    shared: &Shared,
    round: Round,
    random: &mut fastrand::Rng,
) -> Tally {
    let mut stride = || {
        round
            .longest_stride
            .map_or(u32::MAX, |longest| random.u32(1..=longest))
    };
    let mut tally = Tally::default();
    let mut until_timed = stride();
    for _ in 0..round.calls_each {
        until_timed -= 1;
        let began = (until_timed == 0).then(Instant::now);
        let succeeded = tally.count(caller.call().await);
        if let Some(began) = began {
            if succeeded {
                shared.record(began.elapsed());
            }
            until_timed = stride();
        }
        if shared.stop.load(Relaxed) {
            break;
        }
    }
    tally
}

async fn open_loop(
    caller: &mut impl Caller,
    shared: &Shared,
    round: Round,
    index: usize,
    rate: f64,
) -> Tally {
    let mut tally = Tally::default();
    let (total, seats) = (round.scheduled_calls(rate), shared.seats.len());
    let give_up = round.start + round.length + BACKLOG_GRACE;
    let mut now = Instant::now();
    for call in (index as u64..total).step_by(seats) {
        let due = round.due(call, rate);
        while now < due {
            shared.seats[index].due.notified().await;
            now = Instant::now();
        }
        if now > give_up {
            tally.unsent = (total - call).div_ceil(seats as u64);
            break;
        }
        let succeeded = tally.count(caller.call().await);
        now = Instant::now();
        if succeeded {
            shared.record(now - due);
        }
    }
    tally
}
