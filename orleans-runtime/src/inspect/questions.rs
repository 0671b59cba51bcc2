//! The methods of `$silo`, and what answers each. Their names are on the wire.

use std::sync::Arc;

use orleans_core::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::backlog::{self, Backlog, BacklogQuery};
use super::data;
use super::keys::{self, GrainQuery};
use super::mending::{self, Eviction};
use super::stored::{EntryQuery, GrainName, StoredCollection, StoredGrain};
use super::turns::{self, RunningTurn};
use super::{Activity, Inspection, InterfaceInfo, Status, mailboxes};
use crate::engine::Node;
use crate::engine::survey::running_turns;
use crate::message::{AnyValue, Method, Peer, Reply, Value};
use crate::transaction::notices;
use crate::transaction::posts::requests::{self, About};

/// Each method's index. Those from `ActiveKeys` on are for operators.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Question {
    Status,
    Interfaces,
    Activity,
    Transactions,
    Post,
    DeadLetters,
    ChangeLetter,
    DeadInboxes,
    ActiveKeys,
    StoredKeys,
    State,
    Entries,
    Turns,
    Backlog,
    Evict,
    Purge,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct NoArguments {}

const fn method<A: Serialize + DeserializeOwned + Send + 'static, T: Value>(
    question: Question,
    name: &'static str,
) -> Method {
    Method::new::<A, T, Error>(question as usize, name, false, &[], "")
}

pub(super) static METHODS: [Method; 16] = [
    method::<NoArguments, Status>(Question::Status, "status"),
    method::<NoArguments, Vec<InterfaceInfo>>(Question::Interfaces, "interfaces"),
    method::<NoArguments, Activity>(Question::Activity, "activity"),
    notices::method(Question::Transactions as usize),
    About::Post.method(Question::Post as usize),
    About::DeadLetters.method(Question::DeadLetters as usize),
    About::ChangeLetter.method(Question::ChangeLetter as usize),
    About::DeadInboxes.method(Question::DeadInboxes as usize),
    method::<GrainQuery, Vec<String>>(Question::ActiveKeys, "active_keys"),
    method::<GrainQuery, Vec<String>>(Question::StoredKeys, "stored_keys"),
    method::<GrainName, StoredGrain>(Question::State, "state"),
    method::<EntryQuery, StoredCollection>(Question::Entries, "entries"),
    method::<NoArguments, Vec<RunningTurn>>(Question::Turns, "turns"),
    method::<BacklogQuery, Backlog>(Question::Backlog, "backlog"),
    method::<Eviction, bool>(Question::Evict, "evict"),
    method::<GrainName, Option<u64>>(Question::Purge, "purge"),
];

/// Answers any but `transactions` and `post`.
pub(super) async fn answer(
    node: &Arc<Node>,
    method: &Method,
    arguments: AnyValue,
    asker: Option<&Arc<Peer>>,
) -> Result<Reply> {
    let (silo, peer) = (
        node.silo.as_ref().expect("only a silo is asked"),
        asker.map(|it| &**it),
    );
    if method.index >= Question::ActiveKeys as usize && peer.is_some_and(|it| !it.is_operator()) {
        return Err(Error::denied(
            "this needs an operator's certificate (`orleans certs --operator NAME`), or a silo that \
             listens on loopback without TLS",
        ));
    }
    let inspection = Inspection::of(silo);
    Ok(match method.name {
        "status" => Status::of(node, silo).into_reply(),
        "interfaces" => {
            let describe = || {
                silo.types
                    .iter()
                    .map(|of| InterfaceInfo::of(silo, of.interface))
                    .collect()
            };
            inspection
                .interfaces
                .get_or_init(describe)
                .clone()
                .into_reply()
        }
        "activity" => {
            if let Some(asker) = asker.filter(|_| !silo.config.method_stats) {
                inspection.watchers.add(node, asker);
            }
            let (turns, mailboxes) = (running_turns(node).await, mailboxes(node).await);
            Activity::of(node, &mailboxes, &turns).into_reply()
        }
        "active_keys" => {
            let _turn = inspection.scan.acquire().await;
            keys::active_keys(node.clone(), arguments.open()?)
                .await?
                .into_reply()
        }
        "stored_keys" => keys::stored_keys(silo, arguments.open()?)
            .await?
            .into_reply(),
        "state" => data::state(silo, arguments.open()?).await?.into_reply(),
        "entries" => data::entries(silo, arguments.open()?).await?.into_reply(),
        "turns" => turns::turns(node).await.into_reply(),
        "backlog" => backlog::backlog(node, silo, arguments.open()?)
            .await?
            .into_reply(),
        "evict" => mending::evict(node, silo, arguments.open()?, peer)
            .await?
            .into_reply(),
        "purge" => mending::purge(node, silo, arguments.open()?, peer)
            .await?
            .into_reply(),
        _ => requests::answer(node, method, arguments, peer).await?,
    })
}
