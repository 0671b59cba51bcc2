//! What a silo tells the `orleans` command about itself.
//!
//! Questions are ordinary calls to the interface `$silo`, a name that no grain can have. The silo
//! that reads one answers it, even while it drains, and no filter sees it.

mod activity;
mod interfaces;
mod status;

use std::sync::Arc;

use orleans_core::{Error, Result};
use serde::{Deserialize, Serialize};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

pub use self::activity::{Activity, Mailbox, MethodActivity};
pub use self::interfaces::{ArgumentInfo, InterfaceInfo, MethodInfo};
pub use self::status::{Member, State, Status};
use crate::dispatch::{Envelope, Hub, Slot};
use crate::interface::{Failure, Interface, Method, Reply, Value};
use crate::{Call, Client, MailboxStats};

pub(crate) static INTERFACE: Interface = Interface::new::<()>("$silo", 1, "()", &METHODS);

/// Stands for that interface among the indices of grain types, of which there are fewer.
pub(crate) const NO_GRAIN_TYPE: u16 = u16::MAX;

const STATUS: usize = 0;
const INTERFACES: usize = 1;
const ACTIVITY: usize = 2;

static METHODS: [Method; 3] = [
    question::<Status>(STATUS, "status"),
    question::<Vec<InterfaceInfo>>(INTERFACES, "interfaces"),
    question::<Activity>(ACTIVITY, "activity"),
];

#[derive(Serialize, Deserialize)]
struct NoArguments {}

const fn question<T: Value>(index: usize, name: &'static str) -> Method {
    Method::new::<NoArguments, T, Error>(index, name, false, &[], "")
}

/// Asks the connected silo how it stands in its cluster.
pub fn status(client: &Client) -> Call<Status> {
    call(client, &INTERFACE, "", STATUS, NoArguments {})
}

/// Asks the connected silo what it hosts.
pub fn interfaces(client: &Client) -> Call<Vec<InterfaceInfo>> {
    call(client, &INTERFACE, "", INTERFACES, NoArguments {})
}

/// Asks the connected silo what it has done. It counts each method's calls from then on.
pub fn activity(client: &Client) -> Call<Activity> {
    call(client, &INTERFACE, "", ACTIVITY, NoArguments {})
}

/// Calls a method that was described at run time, given the text form of the grain's key.
pub fn call<A: Send + 'static, T: Value, E: Failure>(
    client: &Client,
    interface: &'static Interface,
    key: &str,
    method: usize,
    arguments: A,
) -> Call<T, E> {
    let slot = client.hub.slot(interface, key.as_bytes());
    let method = &interface.methods[method];
    Call::new(&slot, method, arguments, Reply::into_result)
}

/// What a silo keeps in order to answer.
pub(crate) struct Inspection {
    started: Instant,
    /// Looking at every grain takes a thread, so those who ask take turns.
    scan: Arc<Semaphore>,
}

impl Inspection {
    pub(crate) fn new() -> Self {
        Self {
            started: Instant::now(),
            scan: Arc::new(Semaphore::new(1)),
        }
    }
}

/// Whether calls to `slot` are questions for this silo to [`answer`].
pub(crate) fn is_question(slot: &Slot) -> bool {
    std::ptr::eq(slot.interface(), &INTERFACE) && slot.hub().host.is_some()
}

pub(crate) fn answer(hub: &Arc<Hub>, envelope: Envelope) {
    let (Some(host), Some(request)) = (&hub.host, envelope.request()) else {
        return;
    };
    match request.method.index {
        STATUS => reply(envelope, Status::of(hub, host)),
        INTERFACES => {
            let hosted = host.types.iter().map(|of| InterfaceInfo::of(of.interface));
            reply(envelope, hosted.collect::<Vec<_>>());
        }
        _ => {
            let hub = hub.clone();
            tokio::spawn(async move {
                hub.count_methods();
                let turn = turn_to_scan(&hub).await;
                if !envelope.is_cancelled() {
                    reply(envelope, Activity::of(&hub, &scan(&hub, turn).await));
                }
            });
        }
    }
}

fn reply<T: Value>(envelope: Envelope, value: T) {
    envelope.reply(Reply::of(Result::<T>::Ok(value)));
}

/// Looks at every grain, off the workers.
pub(crate) async fn mailboxes(hub: &Arc<Hub>) -> Vec<MailboxStats> {
    scan(hub, turn_to_scan(hub).await).await
}

async fn turn_to_scan(hub: &Hub) -> Option<OwnedSemaphorePermit> {
    let turns = hub.host.as_ref()?.inspection.scan.clone();
    turns.acquire_owned().await.ok()
}

async fn scan(hub: &Arc<Hub>, turn: Option<OwnedSemaphorePermit>) -> Vec<MailboxStats> {
    let hub = hub.clone();
    let scan = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        hub.mailbox_stats()
    });
    scan.await.unwrap_or_default()
}
