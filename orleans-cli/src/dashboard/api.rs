//! What the page asks for. Each is a POST of JSON, which no other site can make, and keys are in their
//! text form.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::routing::post;
use axum::{Json, Router};
use futures::future::join_all;
use futures::{StreamExt, TryStreamExt};
use orleans_core::{Error, ErrorKind};
use orleans_http::Problem;
use orleans_runtime::__private::inspect::json::{JsonMethod, JsonReply};
use orleans_runtime::__private::inspect::{self, Backlog, DueReminder, InterfaceInfo};
use orleans_runtime::operator::{GrainQuery, ListedGrain};
use orleans_runtime::{Client, DeadLetter};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::sleep;

use super::sampler::{self, PATIENCE};
use crate::state;

/// How many grains, letters, entries of a collection or items of a stream one answer has.
const PAGE: usize = 100;
/// For how long a stream is followed.
const STREAM_TIME: Duration = Duration::from_secs(2);

pub(super) struct Cluster {
    pub(super) client: Client,
    /// The last sample, as JSON.
    pub(super) latest: watch::Receiver<Bytes>,
}

type Shared = State<Arc<Cluster>>;
type Answer<T> = Result<Json<T>, Problem>;

pub(super) fn routes() -> Router<Arc<Cluster>> {
    let sample = async |cluster: Shared| {
        (
            [(CONTENT_TYPE, "application/json")],
            cluster.latest.borrow().clone(),
        )
    };
    Router::new()
        .route("/sample", post(sample))
        .route("/interfaces", post(interfaces))
        .route("/reminders", post(reminders))
        .route("/grains", post(grains))
        .route("/state", post(state))
        .route("/letters", post(letters))
        .route("/letter", post(change_letter))
        .route("/call", post(call))
        .route("/evict", post(evict))
        .route("/purge", post(purge))
}

#[derive(Deserialize)]
struct Grain {
    interface: String,
    key: String,
}

async fn interfaces(cluster: Shared) -> Answer<Vec<InterfaceInfo>> {
    Ok(Json(
        inspect::cluster_interfaces(&cluster.client, PATIENCE)
            .await?
            .0,
    ))
}

/// Those that fail, and then the next that are due.
async fn reminders(cluster: Shared) -> Answer<Vec<DueReminder>> {
    let (silos, mut all) = (sampler::members(&cluster.client).await?, Backlog::default());
    let answers = join_all(
        silos
            .iter()
            .map(|(_, silo)| silo.backlog(true).timeout(PATIENCE)),
    )
    .await;
    answers
        .into_iter()
        .flatten()
        .for_each(|backlog| sampler::merge(&mut all, backlog));
    all.reminders.sort_by_key(|it| (it.failures == 0, it.due));
    Ok(Json(all.reminders))
}

#[derive(Deserialize)]
struct Search {
    interface: String,
    prefix: String,
    after: Option<String>,
    active: bool,
}

async fn grains(cluster: Shared, Json(search): Json<Search>) -> Answer<Vec<ListedGrain>> {
    let query = GrainQuery::new(search.interface)
        .prefix(search.prefix)
        .only_active(search.active)
        .limit(PAGE);
    Ok(Json(
        cluster
            .client
            .grains(&search.after.into_iter().fold(query, GrainQuery::after))
            .await?,
    ))
}

async fn state(
    cluster: Shared,
    Json(Grain { interface, key }): Json<Grain>,
) -> Answer<state::State> {
    Ok(Json(
        state::State::read(&cluster.client, &interface, &key, PAGE).await?,
    ))
}

#[derive(Deserialize)]
struct Letters {
    interface: String,
}

async fn letters(
    cluster: Shared,
    Json(Letters { interface }): Json<Letters>,
) -> Answer<Vec<DeadLetter>> {
    let mut all = Vec::new();
    for key in inspect::dead_inboxes(&cluster.client, &interface, None).await? {
        if all.len() < PAGE {
            all.extend(inspect::dead_letters(&cluster.client, &interface, &key).await?);
        }
    }
    all.truncate(PAGE);
    Ok(Json(all))
}

#[derive(Deserialize)]
struct LetterChange {
    #[serde(flatten)]
    grain: Grain,
    id: u64,
    retry: bool,
}

async fn change_letter(
    cluster: Shared,
    Json(LetterChange { grain, id, retry }): Json<LetterChange>,
) -> Answer<()> {
    Ok(Json(
        inspect::change_letter(&cluster.client, (&grain.interface, &grain.key), id, retry).await?,
    ))
}

#[derive(Deserialize)]
struct Call {
    #[serde(flatten)]
    grain: Grain,
    method: String,
    /// JSON text, like the results, since JavaScript would round large numbers.
    arguments: String,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Called {
    Value(String),
    App(String),
    Items(Vec<String>),
}

async fn call(
    cluster: Shared,
    Json(Call {
        grain,
        method,
        arguments,
    }): Json<Call>,
) -> Answer<Called> {
    let client = &cluster.client;
    let (all, _) = inspect::cluster_interfaces(client, PATIENCE).await?;
    let interface = all.iter().find(|it| it.name == grain.interface);
    let found =
        interface.and_then(|of| Some((of, of.methods.iter().find(|it| it.name == method)?)));
    let (interface, method) =
        found.ok_or_else(|| Error::not_run(ErrorKind::UnknownMethod, "no silo has that method"))?;
    let method = JsonMethod::new(client, interface, method)?;
    let text = |json: Bytes| String::from_utf8_lossy(&json).into_owned();
    Ok(Json(
        match method
            .call(client, &grain.key, arguments.into(), |call| call)
            .await?
        {
            JsonReply::Value(value) => Called::Value(text(value)),
            JsonReply::App(error) => Called::App(text(error)),
            JsonReply::Stream(items) => Called::Items(
                items
                    .take(PAGE)
                    .take_until(sleep(STREAM_TIME))
                    .map_ok(text)
                    .try_collect()
                    .await?,
            ),
        },
    ))
}

#[derive(Deserialize)]
struct Eviction {
    #[serde(flatten)]
    grain: Grain,
    force: bool,
}

async fn evict(cluster: Shared, Json(Eviction { grain, force }): Json<Eviction>) -> Answer<bool> {
    Ok(Json(match force {
        true => {
            cluster
                .client
                .force_evict(&grain.interface, &grain.key)
                .await?
        }
        false => cluster.client.evict(&grain.interface, &grain.key).await?,
    }))
}

async fn purge(cluster: Shared, Json(Grain { interface, key }): Json<Grain>) -> Answer<u64> {
    Ok(Json(cluster.client.purge(&interface, &key).await?))
}
