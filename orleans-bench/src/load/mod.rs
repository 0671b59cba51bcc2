//! Drives callers against a system in short rounds, and measures each round.
//!
//! Callers are long-lived tasks that sleep between rounds, so several systems can take turns in
//! one process and meet the same noise. During a round they share only lines that nobody writes.

mod caller;
mod sample;
mod steps;

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tokio::runtime::Runtime;
use tokio::sync::watch;

pub use caller::Caller;
use caller::{Round, Shared};
pub use sample::{MethodCounts, Methods, Sample, SiloCounts};
pub use steps::{Step, Steps, steps};

use crate::allocations::Allocations;
use crate::usage::{Usage, sharpen_sleep};

/// How long a round waits for its last calls. Longer than any call's time-out.
const PATIENCE: Duration = Duration::from_secs(120);

/// Strides between timed calls are uniform up to this, unless calls are slow. A fixed stride would
/// alias with tokio's budget.
const LONGEST_STRIDE: u32 = 127;

/// Slow calls are timed more often, to get about this many latencies a second.
const TIMED_PER_SECOND: f64 = 10_000.0;

/// A caller's task.
pub type Task = Pin<Box<dyn Future<Output = ()> + Send>>;

/// The system under load, and the threads that its callers run on. Dropping it stops it.
pub trait Host {
    /// Starts the task of the caller numbered `caller`.
    fn spawn(&self, caller: usize, task: Task);

    /// The counters of its silos, if it has any.
    fn counts(&self) -> Option<SiloCounts> {
        None
    }

    /// What its silo has counted for each method, if it does so.
    fn methods(&self) -> Methods {
        Methods::new()
    }
}

impl<H: Host> Host for Arc<H> {
    fn spawn(&self, caller: usize, task: Task) {
        H::spawn(self, caller, task);
    }

    fn counts(&self) -> Option<SiloCounts> {
        H::counts(self)
    }

    fn methods(&self) -> Methods {
        H::methods(self)
    }
}

impl Host for Runtime {
    fn spawn(&self, _caller: usize, task: Task) {
        Runtime::spawn(self, task);
    }
}

/// A multi-threaded tokio runtime with `workers` threads.
pub fn runtime(workers: usize) -> Result<Runtime> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder
        .worker_threads(workers)
        .enable_all()
        .build()
        .context("cannot start a tokio runtime")
}

/// When callers make their calls.
#[derive(Clone, Copy, Debug)]
pub enum Pace {
    /// Each call follows its caller's last. Some are timed, at a random stride.
    Closed,
    /// This many calls a second, dealt to the callers in turn. Each is timed from when it was
    /// due, so a stall shows in every call that it delayed.
    Open(f64),
}

/// Callers and the system that they call.
pub struct Load {
    // Dropped before `host`, which ends the callers' tasks.
    rounds: watch::Sender<Round>,
    shared: Arc<Shared>,
    host: Box<dyn Host>,
    longest_stride: Option<u32>,
    allows_failures: bool,
}

impl Load {
    /// Starts a task for each caller on `host`. They wait for the first round.
    pub fn new<C: Caller>(host: impl Host + 'static, callers: Vec<C>, pace: Pace) -> Self {
        let shared = Arc::new(Shared::new(callers.len(), pace));
        let idle = Round {
            start: Instant::now(),
            length: Duration::ZERO,
            calls_each: 0,
            longest_stride: None,
        };
        let (rounds, mut ordered) = watch::channel(idle);
        let (relay, relayed) = watch::channel(idle);
        for (index, caller) in callers.into_iter().enumerate() {
            let task = caller::serve(caller, index, Arc::clone(&shared), relayed.clone());
            host.spawn(index, Box::pin(task));
        }
        // Busy tokio workers take tasks woken from outside one at a time, which would stretch
        // the start of a round over milliseconds. So a task wakes the callers from inside.
        let relay = async move {
            while ordered.changed().await.is_ok() {
                relay.send_replace(*ordered.borrow());
            }
        };
        host.spawn(0, Box::pin(relay));
        Self {
            rounds,
            shared,
            host: Box::new(host),
            longest_stride: Some(LONGEST_STRIDE),
            allows_failures: true,
        }
    }

    /// Makes a failed call an error of its round, even of a warm-up, instead of a count.
    pub fn without_failures(mut self) -> Self {
        self.allows_failures = false;
        self
    }

    /// Times no call from now on. How many are timed depends on the machine's speed, and would
    /// disturb a count of instructions.
    pub fn stop_timing(&mut self) {
        self.longest_stride = None;
    }

    /// How many callers it has.
    pub fn callers(&self) -> usize {
        self.shared.seats.len()
    }

    /// Runs a round that is not to be reported, and learns from it how many calls to time.
    pub fn warm_up(&mut self, length: Duration) -> Result<Sample> {
        let sample = self.run_for(length)?;
        let mean_stride = sample.rate() / TIMED_PER_SECOND;
        self.longest_stride = Some(((2.0 * mean_stride) as u32).clamp(1, LONGEST_STRIDE));
        Ok(sample)
    }

    /// Calls for `length`, and then waits for the calls under way.
    pub fn run_for(&mut self, length: Duration) -> Result<Sample> {
        self.measure(length, u64::MAX, |shared, round| {
            if let Pace::Open(rate) = shared.pace {
                release_on_schedule(shared, round, rate);
            }
            std::thread::sleep(length.saturating_sub(round.start.elapsed()));
            shared.stop.store(true, Relaxed);
        })
    }

    /// Has each caller make exactly `calls_each` calls, however long they take.
    pub fn run_calls(&mut self, calls_each: u64) -> Result<Sample> {
        ensure!(
            !matches!(self.shared.pace, Pace::Open(_)),
            "an open loop runs for a time"
        );
        self.measure(Duration::ZERO, calls_each, |_, _| {})
    }

    fn measure(
        &mut self,
        length: Duration,
        calls_each: u64,
        conduct: impl FnOnce(&Shared, Round),
    ) -> Result<Sample> {
        let shared = &*self.shared;
        // The callers see both through the watch channel's lock.
        shared.stop.store(false, Relaxed);
        shared.running.store(shared.seats.len(), Relaxed);

        let (methods, counts) = (self.host.methods(), self.host.counts());
        let (usage, allocations) = (Usage::now(), Allocations::now());
        let round = Round {
            start: Instant::now(),
            length,
            calls_each,
            longest_stride: self.longest_stride,
        };
        self.rounds.send_replace(round);
        conduct(shared, round);
        wait_for_callers(shared)?;
        let (usage, allocated) = (Usage::now() - usage, Allocations::now());

        let mut sample = Sample {
            elapsed: length,
            cpu: usage.cpu,
            context_switches: usage.context_switches(),
            allocations: allocated.count - allocations.count,
            allocated_bytes: allocated.bytes - allocations.bytes,
            silo: self
                .host
                .counts()
                .zip(counts)
                .map(|(after, before)| after - before),
            methods: sample::since(self.host.methods(), &methods),
            ..Sample::default()
        };
        shared.collect_into(&mut sample);
        match &sample.first_failure {
            Some(failure) if !self.allows_failures => bail!("{failure}"),
            _ => Ok(sample),
        }
    }
}

/// Wakes each caller when its call is due. tokio's timer would be up to a millisecond late, and
/// would stand still with the very workers whose stalls an open loop is meant to show.
fn release_on_schedule(shared: &Shared, round: Round, rate: f64) {
    sharpen_sleep();
    let (total, seats) = (round.scheduled_calls(rate), shared.seats.len() as u64);
    let mut next = 0;
    while next < total {
        std::thread::sleep(
            round
                .due(next, rate)
                .saturating_duration_since(Instant::now()),
        );
        let now = Instant::now();
        // Skipping whole laps is harmless: a woken caller makes all its calls that are due.
        let behind = (now.duration_since(round.start).as_secs_f64() * rate) as u64;
        next = next.max(behind.min(total).saturating_sub(seats + 1));
        while next < total && round.due(next, rate) <= now {
            shared.seats[(next % seats) as usize].due.notify_one();
            next += 1;
        }
    }
}

fn wait_for_callers(shared: &Shared) -> Result<()> {
    let began = Instant::now();
    loop {
        // Pairs with each caller's `Release` decrement.
        let running = shared.running.load(Acquire);
        if running == 0 {
            return Ok(());
        }
        let left = PATIENCE.saturating_sub(began.elapsed());
        ensure!(
            !left.is_zero(),
            "{running} callers had no answer after {PATIENCE:?}"
        );
        std::thread::park_timeout(left);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct FailsEveryThird(u64);

    impl Caller for FailsEveryThird {
        async fn call(&mut self) -> Result<()> {
            self.0 += 1;
            ensure!(!self.0.is_multiple_of(3), "every third call fails");
            Ok(())
        }
    }

    struct StallsOnce(Option<Duration>);

    impl Caller for StallsOnce {
        async fn call(&mut self) -> Result<()> {
            if let Some(stall) = self.0.take() {
                tokio::time::sleep(stall).await;
            }
            Ok(())
        }
    }

    #[test]
    fn a_failed_call_is_not_throughput() {
        let callers = (0..4).map(|_| FailsEveryThird(0)).collect();
        let mut load = Load::new(runtime(2).unwrap(), callers, Pace::Closed);
        for _ in 0..2 {
            let sample = load.run_calls(30).unwrap();
            assert_eq!((sample.calls, sample.failures), (80, 40));
            assert_eq!(sample.calls_by_caller, [20; 4]);
            assert_eq!(
                sample.first_failure.as_deref(),
                Some("every third call fails")
            );
        }
    }

    #[test]
    fn a_step_that_panics_has_failed() {
        let callers = steps([0, 1], async |caller| {
            assert_eq!(*caller, 0);
            Ok(())
        });
        let mut load = Load::new(runtime(1).unwrap(), callers, Pace::Closed);
        for _round in 0..3 {
            let sample = load.run_calls(3).unwrap();
            assert_eq!((sample.calls, sample.failures), (3, 1));
            assert_eq!(sample.first_failure.as_deref(), Some("a caller panicked"));
        }
    }

    #[test]
    fn a_load_without_failures_fails_even_in_its_warm_up() {
        let load = Load::new(runtime(1).unwrap(), vec![FailsEveryThird(2)], Pace::Closed);
        let outcome = load.without_failures().warm_up(Duration::from_millis(1));
        assert_eq!(outcome.unwrap_err().to_string(), "every third call fails");
    }

    #[test]
    fn an_open_loop_accounts_for_every_scheduled_call_at_any_rate() {
        for (rate, scheduled) in [(10.0, 1), (2e3, 100), (1e9, 50_000_000)] {
            let callers = (0..3).map(|_| StallsOnce(None)).collect();
            let mut load = Load::new(runtime(2).unwrap(), callers, Pace::Open(rate));
            let sample = load.run_for(Duration::from_millis(50)).unwrap();
            assert_eq!(sample.calls + sample.unsent, scheduled);
        }
    }

    #[test]
    fn an_open_loop_charges_a_stall_to_every_call_it_delayed() {
        let caller = StallsOnce(Some(Duration::from_millis(200)));
        let mut load = Load::new(runtime(1).unwrap(), vec![caller], Pace::Open(1e3));
        let sample = load.run_for(Duration::from_millis(100)).unwrap();
        // All were due in the first 100 ms, and none could finish before 200 ms.
        assert!(sample.latencies.micros(0.0) >= 99_000.0);
    }
}
