//! The work that waits in the store, as one silo sees it. The fields are on the wire.

use std::collections::BTreeMap;
use std::time::Duration;

use orleans_core::Result;
use orleans_core::store::{DueQuery, ReminderRecord};
use serde::{Deserialize, Serialize};

use crate::cluster::Cluster;
use crate::engine::{Node, SiloState};
use crate::reminders::{self, wall_time};
use crate::transaction::posts;
use crate::transaction::topics::Lags;

/// Of each interface.
const MOST_REMINDERS: usize = 20;

/// Posts, topics and reminders.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Backlog {
    /// The whole cluster's, by interface.
    pub posts: BTreeMap<String, PostBacklog>,
    /// By topic, the most events that a subscriber lacks of a stream that is active here.
    pub lags: BTreeMap<String, u64>,
    /// How many reminders failed at their last try here.
    pub failing_reminders: usize,
    /// Some of those, and if they were asked for, the next that are due here.
    pub reminders: Vec<DueReminder>,
}

/// One interface's posts.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[allow(missing_docs)]
pub struct PostBacklog {
    pub waiting: u64,
    pub delayed: u64,
    pub dead: u64,
    /// How long the oldest has waited.
    pub oldest: Duration,
}

/// A reminder.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct DueReminder {
    pub interface: String,
    pub key: String,
    pub name: String,
    /// In Unix milliseconds.
    pub due: i64,
    /// How many tries in a row have failed.
    pub failures: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct BacklogQuery {
    pub(super) with_next_reminders: bool,
}

impl DueReminder {
    fn of(ReminderRecord { key, due, .. }: ReminderRecord, failures: u32) -> Self {
        Self {
            interface: key.interface.to_string(),
            key: key.key.to_string(),
            name: key.name.to_string(),
            due,
            failures,
        }
    }
}

pub(super) async fn backlog(node: &Node, silo: &SiloState, query: BacklogQuery) -> Result<Backlog> {
    let mut backlog = Backlog::default();
    let (Some(store), Some(cluster)) = (Cluster::store_if_open(silo).await?, Cluster::of(silo))
    else {
        return Ok(backlog);
    };
    for of in posts::counts(node).await? {
        let oldest = of
            .oldest
            .and_then(|it| wall_time().duration_since(it).ok())
            .unwrap_or_default();
        let posts = PostBacklog {
            waiting: of.waiting,
            delayed: of.delayed,
            dead: of.dead,
            oldest,
        };
        backlog.posts.insert(of.interface.to_string(), posts);
    }
    backlog.lags.extend(
        Lags::of(node)
            .read()
            .into_iter()
            .map(|(topic, lag)| (topic.to_owned(), lag)),
    );
    for of in &silo.types {
        let (count, mut listed) = reminders::failing(silo, of, MOST_REMINDERS);
        backlog.failing_reminders += count;
        let shards = Vec::from_iter(
            cluster
                .owned_shards(of)
                .borrow()
                .iter()
                .map(|fence| fence.shard),
        );
        if query.with_next_reminders && !shards.is_empty() {
            let mut next = store
                .due_reminders(&DueQuery::new(
                    of.interface.name,
                    shards,
                    i64::MAX,
                    MOST_REMINDERS,
                ))
                .await?;
            next.retain(|record| listed.iter().all(|(failing, _)| failing.key != record.key));
            listed.extend(next.into_iter().map(|record| (record, 0)));
        }
        backlog.reminders.extend(
            listed
                .into_iter()
                .map(|(record, failures)| DueReminder::of(record, failures)),
        );
    }
    Ok(backlog)
}
