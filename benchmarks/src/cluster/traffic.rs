//! The callers, and their record of every call.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use orleans::{Client, Outcome};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep, sleep_until};

use super::args::Args;
use super::clock::{Time, now};
use super::grains::counters::{Answers, CounterRef, RelayRef};
use super::history::Call;
use super::scenario::Scenario;

/// How many counters one call of `fanout` reaches.
const FANOUT: u64 = 8;
/// The length of a turn in `overload`, which fixes what the cluster can serve.
pub(super) const OVERLOAD_HOLD: Duration = Duration::from_millis(200);
/// Keeps a caller whose calls fail at once from spinning.
pub(super) const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(50);

/// One request, and how it is made.
#[derive(Clone)]
pub(super) struct Request {
    pub(super) caller: usize,
    /// One key, unless it is relayed.
    pub(super) keys: Range<u64>,
    pub(super) is_relayed: bool,
    pub(super) hold: Duration,
    pub(super) timeout: Duration,
}

impl Request {
    pub(super) fn direct(args: &Args, key: u64, hold: Duration) -> Self {
        Self {
            caller: 0,
            keys: key..key + 1,
            is_relayed: false,
            hold,
            timeout: args.lease() * 3,
        }
    }

    /// What the caller with this number asks for, again and again.
    fn of_caller(args: &Args, caller: usize) -> Self {
        let counters = args.counters();
        let key = caller as u64 / 2 % counters;
        let mut request = Self::direct(args, key, Duration::ZERO);
        request.caller = caller;
        request.is_relayed = caller % 4 == 3;
        match args.scenario {
            Scenario::Ping => request.is_relayed = false,
            Scenario::Fanout => {
                let first = key.min(counters.saturating_sub(FANOUT));
                (request.keys, request.is_relayed) = (first..counters.min(first + FANOUT), true);
            }
            Scenario::Overload => request.hold = OVERLOAD_HOLD,
            Scenario::PeerPartition => request.is_relayed = caller % 2 == 1,
            // Some give up early, to show what errors say.
            Scenario::DatabaseOutage | Scenario::DatabasePartition | Scenario::Unreachable
                if caller.is_multiple_of(2) =>
            {
                request.timeout = args.lease() / 2;
            }
            _ => {}
        }
        request
    }
}

pub(super) struct Traffic {
    /// Callers are dealt to these in turn, and wait while there are none.
    pub(super) clients: watch::Sender<Vec<Client>>,
    /// For each counter of the steady load, when its latest acknowledged turn began.
    latest_turns: Vec<AtomicU64>,
    pub(super) acknowledged: AtomicU64,
    next_id: AtomicU64,
    is_over: AtomicBool,
    record: mpsc::UnboundedSender<Call>,
}

impl Traffic {
    pub(super) fn new(args: &Args) -> (Arc<Self>, mpsc::UnboundedReceiver<Call>) {
        let (record, calls) = mpsc::unbounded_channel();
        let traffic = Self {
            clients: watch::Sender::default(),
            latest_turns: (0..args.counters()).map(|_| 0.into()).collect(),
            acknowledged: 0.into(),
            next_id: 0.into(),
            is_over: false.into(),
            record,
        };
        (Arc::new(traffic), calls)
    }

    /// Starts the steady load. Each task that calls holds a clone of `self` until it is done.
    pub(super) fn start(self: &Arc<Self>, args: &Args) {
        let period = args
            .counters_rate()
            .map_or(0.0, |rate| args.concurrency as f64 / rate);
        let period = Duration::from_secs_f64(period);
        for caller in 0..args.concurrency {
            let request = Request::of_caller(args, caller);
            let traffic = self.clone();
            tokio::spawn(async move {
                sleep(period.mul_f64(fastrand::f64())).await;
                while !traffic.is_over() {
                    let next = Instant::now() + period;
                    if !traffic.make(&request).await {
                        sleep(PAUSE_AFTER_FAILURE).await;
                    }
                    if !period.is_zero() {
                        sleep_until(next).await;
                    }
                }
            });
        }
    }

    pub(super) fn stop(&self) {
        self.is_over.store(true, Relaxed);
    }

    pub(super) fn is_over(&self) -> bool {
        self.is_over.load(Relaxed)
    }

    /// Waits until there is a client for this caller.
    pub(super) async fn client(&self, caller: usize) -> Option<Client> {
        let mut clients = self.clients.subscribe();
        let clients = clients.wait_for(|clients| !clients.is_empty()).await.ok()?;
        Some(clients[caller % clients.len()].clone())
    }

    /// Makes the request without waiting for its answer.
    pub(super) fn fire(self: &Arc<Self>, request: Request) {
        let traffic = self.clone();
        tokio::spawn(async move { traffic.make(&request).await });
    }

    /// Makes and records the request. Returns whether all of it was acknowledged.
    pub(super) async fn make(&self, request: &Request) -> bool {
        let Some(client) = self.client(request.caller).await else {
            return false;
        };
        let keys = request.keys.clone();
        let first_id = self.next_id.fetch_add(keys.end - keys.start, Relaxed);
        let began = now();
        let answers = ask(&client, request, first_id).await;
        let (ended, is_whole) = (now(), answers.iter().all(Result::is_ok));
        for ((key, id), answer) in keys.zip(first_id..).zip(answers) {
            if let (Ok(receipt), Some(latest)) = (&answer, self.latest_turns.get(key as usize)) {
                latest.fetch_max(receipt.began, Relaxed);
                self.acknowledged.fetch_add(1, Relaxed);
            }
            let _ = self.record.send(Call {
                id,
                key,
                is_relayed: request.is_relayed,
                began,
                ended,
                answer,
            });
        }
        is_whole
    }

    /// Whether every counter of the steady load has acknowledged a turn that began after `time`.
    pub(super) fn all_answered_since(&self, time: Time) -> bool {
        self.latest_turns.iter().all(|it| it.load(Relaxed) > time)
    }
}

async fn ask(client: &Client, request: &Request, first_id: u64) -> Answers {
    let (keys, hold, timeout) = (request.keys.clone(), request.hold, request.timeout);
    if !request.is_relayed {
        let add = client.grain::<CounterRef>(keys.start).add(first_id, hold);
        return vec![add.timeout(timeout).await.map_err(Into::into)];
    }
    let relay = client.grain::<RelayRef>(request.caller as u64);
    let spread = relay.spread(keys.clone(), first_id, hold).timeout(timeout);
    spread.await.unwrap_or_else(|error| {
        // That the relay ran says nothing of the counters.
        let error = match error.outcome() {
            Outcome::Ran => error.with_outcome(Outcome::Unknown),
            _ => error,
        };
        keys.map(|_| Err(error.clone().into())).collect()
    })
}
