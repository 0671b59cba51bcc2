//! Asks every silo how it does, at an interval, so that a page that opens has a history to plot.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::convert::Infallible;
use std::time::{Duration, SystemTime};

use axum::body::Bytes;
use futures::future::join_all;
use orleans_core::{Error, ErrorKind, Result};
use orleans_runtime::__private::inspect::{Activity, Backlog, Member, SiloRef, Status};
use orleans_runtime::Client;
use orleans_runtime::operator::RunningTurn;
use serde::Serialize;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::frame::{Frame, STUCK, Totals};
use crate::turns::{self, Turn};

/// How long one question may hold up a sample.
pub(super) const PATIENCE: Duration = Duration::from_secs(3);
const MOST_POINTS: usize = 900;
const MOST_TURNS: usize = 200;
/// For how long, and how many, silos are still shown once they are no longer members.
const GONE_SHOWN: Duration = Duration::from_secs(600);
const MOST_GONE: usize = 50;

pub(super) struct Sampler {
    client: Client,
    interval: Duration,
    /// Each silo's last counters, by its id.
    counters: HashMap<String, Activity>,
    sample: Sample,
    latest: watch::Sender<Bytes>,
}

/// What the page shows of the cluster. While no silo answers, it is the last that was known.
#[derive(Default, Serialize)]
struct Sample {
    name: String,
    at: Millis,
    interval_ms: u128,
    stuck_seconds: u64,
    /// Why no silo answers.
    error: Option<String>,
    silos: Vec<Silo>,
    gone: VecDeque<Gone>,
    frame: Frame,
    turns: Vec<Turn>,
    /// Why turns and backlogs are missing.
    denied: Option<String>,
    backlog: Backlog,
    history: VecDeque<Point>,
}

/// Since the Unix epoch.
type Millis = u128;

#[derive(Default, Serialize)]
struct Silo {
    id: String,
    address: Option<String>,
    state: String,
    /// Why it is unreachable, or can't use its store.
    error: Option<String>,
    shards: BTreeMap<String, u32>,
    activations: Option<u64>,
    uptime_seconds: Option<u64>,
    resident_bytes: Option<u64>,
    network_bytes: Option<(u64, u64)>,
}

#[derive(Serialize)]
struct Gone {
    #[serde(flatten)]
    last: Silo,
    at: Millis,
}

#[derive(Serialize)]
struct Point {
    at: Millis,
    #[serde(flatten)]
    totals: Totals,
}

struct Answers {
    member: Member,
    vitals: Result<(Status, Activity)>,
    /// These are for operators, and a silo of the first release lacks them.
    turns: Result<Vec<RunningTurn>>,
    backlog: Result<Backlog>,
}

pub(super) async fn members(client: &Client) -> Result<Vec<(Member, SiloRef)>> {
    let silent = |_| Err(Error::not_run(ErrorKind::Timeout, "no silo answers"));
    timeout(PATIENCE, SiloRef::all(client))
        .await
        .unwrap_or_else(silent)
}

impl Answers {
    async fn of((member, silo): (Member, SiloRef)) -> Self {
        let vitals = async {
            tokio::try_join!(
                silo.status().timeout(PATIENCE),
                silo.activity().timeout(PATIENCE)
            )
        };
        let (vitals, turns, backlog) = tokio::join!(
            vitals,
            silo.turns().timeout(PATIENCE),
            silo.backlog(false).timeout(PATIENCE)
        );
        Self {
            member,
            vitals,
            turns,
            backlog,
        }
    }
}

impl Sampler {
    /// Takes the first sample, and gives the latest as JSON.
    pub(super) async fn start(
        client: Client,
        interval: Duration,
    ) -> (Self, watch::Receiver<Bytes>) {
        let (latest, receiver) = watch::channel(Bytes::new());
        let sample = Sample {
            interval_ms: interval.as_millis(),
            stuck_seconds: STUCK.as_secs(),
            ..Sample::default()
        };
        let mut sampler = Self {
            client,
            interval,
            counters: HashMap::new(),
            sample,
            latest,
        };
        sampler.sample().await;
        // It has no rates.
        sampler.sample.history.clear();
        (sampler, receiver)
    }

    pub(super) async fn run(mut self) -> Infallible {
        loop {
            sleep(self.interval).await;
            self.sample().await;
        }
    }

    async fn sample(&mut self) {
        match members(&self.client).await {
            Ok(silos) => self.note(join_all(silos.into_iter().map(Answers::of)).await),
            Err(error) => self.sample.error = Some(error.to_string()),
        }
        let json = serde_json::to_vec(&self.sample).expect("its maps have text keys");
        self.latest.send_replace(json.into());
    }

    fn note(&mut self, all: Vec<Answers>) {
        let at = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_millis();
        let (sample, mut earlier) = (&mut self.sample, std::mem::take(&mut self.counters));
        let were = std::mem::take(&mut sample.silos);
        let (mut frame, mut running) = (Frame::default(), Vec::new());
        (sample.at, sample.error, sample.denied, sample.backlog) =
            (at, None, None, Backlog::default());
        for Answers {
            member,
            vitals,
            turns,
            backlog,
        } in all
        {
            let name = crate::cluster::name(&member).to_owned();
            sample.silos.push(Silo::of(&member, &vitals));
            if let Ok((status, now)) = vitals {
                frame.add(earlier.remove(&member.id).as_ref(), &now);
                self.counters.insert(member.id, now);
                sample.name = status.cluster;
            }
            if let Some(error) = turns
                .as_ref()
                .err()
                .filter(|it| it.kind() == ErrorKind::Denied)
            {
                sample.denied = Some(error.to_string());
            }
            for mut turn in turns.unwrap_or_default() {
                turn.silo.clone_from(&name);
                running.push(turn);
            }
            merge(&mut sample.backlog, backlog.unwrap_or_default());
        }
        sample.silos.sort_by(|a, b| a.address.cmp(&b.address));
        let is_member = |silo: &Silo| sample.silos.iter().any(|it| it.id == silo.id);
        sample
            .gone
            .extend(were.into_iter().map(|last| Gone { last, at }));
        sample
            .gone
            .retain(|it| !is_member(&it.last) && at.saturating_sub(it.at) < GONE_SHOWN.as_millis());
        sample
            .gone
            .drain(..sample.gone.len().saturating_sub(MOST_GONE));
        running.sort_by_key(|turn| Reverse(turn.age));
        sample.turns = turns::chained(&running);
        sample.turns.truncate(MOST_TURNS);
        frame.rank();
        sample.history.push_back(Point {
            at,
            totals: frame.totals(),
        });
        sample
            .history
            .drain(..sample.history.len().saturating_sub(MOST_POINTS));
        sample.frame = frame;
    }
}

/// Each silo counts the whole cluster's posts, but only its own reminders and streams.
pub(super) fn merge(all: &mut Backlog, silos: Backlog) {
    all.posts.extend(silos.posts);
    for (topic, lag) in silos.lags {
        let most = all.lags.entry(topic).or_default();
        *most = lag.max(*most);
    }
    all.failing_reminders = all
        .failing_reminders
        .saturating_add(silos.failing_reminders);
    all.reminders.extend(silos.reminders);
}

impl Silo {
    fn of(member: &Member, vitals: &Result<(Status, Activity)>) -> Self {
        let (id, address) = (member.id.clone(), member.address.clone());
        match vitals {
            Ok((status, activity)) => Self {
                id,
                address,
                state: status.state.to_string(),
                error: status.trouble.clone(),
                shards: status.shards.clone(),
                activations: Some(status.activations),
                uptime_seconds: Some(status.uptime.as_secs()),
                resident_bytes: Some(activity.resident_bytes),
                network_bytes: Some(activity.network_bytes),
            },
            Err(error) => Self {
                id,
                address,
                state: "unreachable".to_owned(),
                error: Some(error.to_string()),
                shards: member.shards.clone(),
                ..Self::default()
            },
        }
    }
}
