//! Clients that come and go, and call ever new guests.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use orleans::{Client, Error, Result};
use serde::Serialize;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval};

use crate::cluster::args::{Args, COUNTERS_SHARE};
use crate::cluster::grains::guests::GuestRef;
use crate::cluster::history::Failure;

const CALLS_PER_VISIT: f64 = 2.0;
const VISITS_PER_CLIENT: usize = 100;
const ITEMS_PER_STREAM: usize = 2;

/// What the callers of guests saw.
#[derive(Debug, Default, Serialize)]
pub(super) struct Visits {
    pub(super) clients: u64,
    pub(super) guests: u64,
    /// Streams that gave all the items that were wanted.
    pub(super) streams_read: u64,
    /// Streams that ended in an error, as they do when their grain moves.
    pub(super) streams_cut: u64,
    /// Failed calls and connections, by kind and outcome.
    pub(super) failures: BTreeMap<String, Failures>,
}

#[derive(Debug, Serialize)]
pub(super) struct Failures {
    pub(super) count: u64,
    pub(super) first_message: String,
}

enum Stream {
    Read,
    Cut,
}

impl Visits {
    fn record(&mut self, visit: Result<Stream>) {
        self.guests += 1;
        match visit {
            Ok(Stream::Read) => self.streams_read += 1,
            Ok(Stream::Cut) => self.streams_cut += 1,
            Err(error) => self.fail(error),
        }
    }

    fn fail(&mut self, error: Error) {
        let failure = Failure::from(error);
        let name = format!("{}, {}", failure.kind, failure.outcome);
        let group = self.failures.entry(name).or_insert(Failures {
            count: 0,
            first_message: failure.message,
        });
        group.count += 1;
    }
}

/// Visits guests until `stop` closes, with a new client of each address of `doors` in turn.
pub(super) fn run(
    args: &Args,
    doors: Vec<String>,
    stop: oneshot::Receiver<()>,
) -> impl Future<Output = Visits> + use<> {
    let rate = args.rate.expect("a soak has a default rate") * (1.0 - COUNTERS_SHARE);
    let (period, leak) = (Duration::from_secs_f64(CALLS_PER_VISIT / rate), args.leak);
    async move {
        let (mut visits, mut under_way) = (Visits::default(), JoinSet::new());
        let (mut keys, mut pace) = (0.., interval(period));
        pace.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let come_and_go = async {
            for door in doors.iter().cycle() {
                pace.tick().await;
                let client = match Client::connect(door).await {
                    Ok(client) => client,
                    Err(error) => {
                        visits.fail(error);
                        continue;
                    }
                };
                visits.clients += 1;
                for key in keys.by_ref().take(VISITS_PER_CLIENT) {
                    under_way.spawn(visit(client.clone(), key, leak));
                    pace.tick().await;
                    while let Some(visit) = under_way.try_join_next() {
                        visits.record(visit.expect("a visit does not panic"));
                    }
                }
            }
        };
        tokio::select! {
            () = come_and_go => {}
            _ = stop => {}
        }
        for visit in under_way.join_all().await {
            visits.record(visit);
        }
        visits
    }
}

/// The stream is dropped while it is open, which is how most readers leave.
async fn visit(client: Client, key: u64, leak: usize) -> Result<Stream> {
    let guest = client.grain::<GuestRef>(key);
    guest.arrive(leak).await?;
    let ticks = guest.watch().await?.take(ITEMS_PER_STREAM);
    Ok(match ticks.try_collect::<Vec<_>>().await {
        Ok(_) => Stream::Read,
        Err(_) => Stream::Cut,
    })
}
