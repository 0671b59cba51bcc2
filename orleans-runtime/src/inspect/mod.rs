//! What a silo tells the `orleans` command about itself.
//!
//! Questions are ordinary calls to the interface `$silo`, a name that no grain can have. The silo
//! that reads one answers it, even while it drains, if its checks and incoming filters let it.

mod activity;
mod backlog;
mod data;
mod interfaces;
#[cfg(feature = "json")]
pub mod json;
pub(crate) mod keys;
pub(crate) mod mending;
mod questions;
mod silos;
mod status;
pub(crate) mod stored;
pub(crate) mod turns;
mod watchers;

use std::future::ready;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use futures::FutureExt;
use futures::future::BoxFuture;
use orleans_core::queue::Contentions;
use orleans_core::{Error, ErrorKind, Outcome};

use tokio::sync::Semaphore;
use tokio::time::Instant;

pub use self::activity::{Activity, Mailbox, MethodActivity};
pub use self::backlog::{Backlog, DueReminder, PostBacklog};
pub use self::interfaces::{ArgumentInfo, InterfaceInfo, KeyForm, MethodInfo};
use self::questions::METHODS;
pub(crate) use self::questions::{NoArguments, Question};
pub use self::silos::{SiloRef, cluster_interfaces};
pub use self::status::{Member, State, Status};
use self::watchers::Watchers;
use crate::call::future::Call;
use crate::client::Client;
use crate::engine::filter::{
    Arguments, CallInfo, ChainState, CheckedCall, Direction, Next, Source,
};
use crate::engine::{Envelope, MailboxStats, Node, SiloState, SystemTarget, filter};
pub use crate::message::shape;
use crate::message::{AnyValue, Caller, Failure, Headers, Interface, Reply, Value};
use crate::support::panicked;
use crate::transaction::notices;
use crate::transaction::posts::requests;
pub use crate::transaction::posts::{change_letter, dead_inboxes, dead_letters};

pub(crate) static INTERFACE: Interface = Interface::new::<String>("$silo", 1, "String", &METHODS);

/// Asks the connected silo how it stands in its cluster.
pub fn status(client: &Client) -> Call<Status> {
    call(
        client,
        &INTERFACE,
        "",
        Question::Status as usize,
        NoArguments {},
    )
}

/// Asks the connected silo what it hosts.
pub fn interfaces(client: &Client) -> Call<Vec<InterfaceInfo>> {
    call(
        client,
        &INTERFACE,
        "",
        Question::Interfaces as usize,
        NoArguments {},
    )
}

/// Asks the connected silo what it has done. It counts each method's calls from then on, for as
/// long as this connection lasts.
pub fn activity(client: &Client) -> Call<Activity> {
    call(
        client,
        &INTERFACE,
        "",
        Question::Activity as usize,
        NoArguments {},
    )
}

/// Calls a method that was described at run time, given the text form of the grain's key.
pub fn call<A: Send + 'static, T: Value, E: Failure>(
    client: &Client,
    interface: &'static Interface,
    key: &str,
    method: usize,
    arguments: A,
) -> Call<T, E> {
    let entry = client.node.entry(interface, key.as_bytes());
    let method = &interface.methods[method];
    Call::new(
        Ok(entry),
        method,
        AnyValue::new(arguments),
        Reply::into_result,
    )
}

/// What a silo keeps in order to answer.
pub(crate) struct Inspection {
    started: Instant,
    /// One permit, so that only one scan of the catalog takes a thread at a time.
    scan: Arc<Semaphore>,
    watchers: Watchers,
    interfaces: OnceLock<Vec<InterfaceInfo>>,
}

impl Inspection {
    fn of(silo: &SiloState) -> &Self {
        let kept = silo.extensions.get::<Arc<Self>>();
        kept.expect("every silo is built with one")
    }

    pub(crate) fn new(contentions: &Contentions) -> Self {
        Self {
            started: Instant::now(),
            scan: Arc::new(Semaphore::new(1)),
            watchers: Watchers::new(contentions),
            interfaces: OnceLock::new(),
        }
    }
}

impl SystemTarget for Inspection {
    fn interface(&self) -> &'static Interface {
        &INTERFACE
    }

    fn answer(&self, node: &Arc<Node>, envelope: Envelope) {
        answer(node, envelope);
    }
}

fn answer(node: &Arc<Node>, envelope: Envelope) {
    let Some(request) = envelope.request() else {
        return;
    };
    let method = request.method;
    // No filter sees these, since one that refused them would leave grains locked.
    if method.index == Question::Transactions as usize {
        return notices::receive(node, envelope);
    }
    // Posts may be stored from here on, so no later error may say that the call did not run.
    let one_way = request.one_way;
    let Some(mut envelope) = envelope.start(&node.timeouts) else {
        return;
    };
    let peer = envelope.0.peer.as_ref().map(|it| it.peer().clone());
    let (node, headers, call) = (node.clone(), envelope.headers().clone(), envelope.handle());
    let caller = envelope.0.caller();
    let arguments = envelope.take_request().map(|it| it.arguments);
    let arguments = arguments.expect("it is a request");
    tokio::spawn(async move {
        let info = CallInfo {
            direction: Direction::Incoming,
            entry: &node.entry(&INTERFACE, b""),
            method,
            one_way,
            peer,
        };
        let (peer, filter) = (info.peer.as_ref(), |headers, step| {
            filtered(&info, &caller, headers, step)
        });
        let answering = async {
            if method.index != Question::Post as usize {
                let answer = questions::answer(&node, method, arguments, peer);
                return filter(
                    headers,
                    answer.map(|it| it.unwrap_or_else(Reply::Error)).boxed(),
                )
                .await;
            }
            // Each post in the call has headers of its own.
            let passes = |headers| filter(headers, ready(().into_reply()).boxed());
            let passes = |headers| passes(headers).map(Reply::into_result);
            (requests::store_posts(&node, arguments, peer, passes).await)
                .unwrap_or_else(Reply::Error)
        };
        let reply = tokio::select! {
            biased;
            reply = AssertUnwindSafe(answering).catch_unwind() => reply,
            () = call.cancelled() => {
                let message = "the call was dropped or timed out before its answer was ready";
                Ok(Reply::Error(Error::new(ErrorKind::Timeout, Outcome::Unknown, message)))
            }
        };
        envelope.reply(reply.unwrap_or_else(|panic| Reply::Error(panicked(panic))));
    });
}

async fn filtered(
    info: &CallInfo<'_>,
    caller: &Caller,
    headers: Headers,
    step: BoxFuture<'_, Reply>,
) -> Reply {
    let checked = CheckedCall {
        entry: info.entry,
        method: info.method,
        one_way: info.one_way,
        headers: &headers,
        arguments: None,
        source: Source::Known(caller, info.peer.as_deref()),
    }
    .run();
    if let Err(error) = checked {
        return Reply::Error(error);
    }
    let mut state = ChainState::new(headers, AnswerStep(step, caller));
    filter::apply(info, &mut state, |_| None).await
}

/// The step after the innermost filter: it makes the answer.
struct AnswerStep<'a>(BoxFuture<'a, Reply>, &'a Caller);

impl Next for AnswerStep<'_> {
    fn arguments(&self) -> Arguments<'_> {
        Arguments::Hidden
    }

    fn caller(&self) -> Option<Caller> {
        Some(self.1.clone())
    }
    fn begin(&mut self, _: Headers) {}

    fn poll_reply(&mut self, cx: &mut Context<'_>) -> Poll<Reply> {
        self.0.poll_unpin(cx)
    }
}

/// Looks at every grain, off the workers.
pub(crate) async fn mailboxes(node: &Arc<Node>) -> Vec<MailboxStats> {
    let Some(silo) = &node.silo else {
        return Vec::new();
    };
    let turn = Inspection::of(silo).scan.clone().acquire_owned().await;
    let node = node.clone();
    let scan = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        node.mailbox_stats()
    });
    scan.await.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::golden::assert_kept_by;

    #[test]
    fn the_questions_and_answers_are_fixed() {
        let names = METHODS.each_ref().map(|method| method.name);
        assert_eq!(INTERFACE.name, "$silo");
        assert_eq!(
            names,
            [
                "status",
                "interfaces",
                "activity",
                "transactions",
                "post",
                "dead_letters",
                "change_letter",
                "dead_inboxes",
                "active_keys",
                "stored_keys",
                "state",
                "entries",
                "turns",
                "backlog",
                "evict",
                "purge"
            ]
        );
        assert_kept_by::<Status>("status");
        assert_kept_by::<Vec<State>>("states");
        assert_kept_by::<Vec<InterfaceInfo>>("interfaces");
        assert_kept_by::<Activity>("activity");
    }

    #[test]
    fn so_are_those_of_operators() {
        assert_kept_by::<keys::GrainQuery>("keys-wanted");
        assert_kept_by::<stored::GrainName>("grain");
        assert_kept_by::<stored::EntryQuery>("entries-wanted");
        assert_kept_by::<stored::StoredGrain>("stored-grain");
        assert_kept_by::<Vec<turns::RunningTurn>>("turns");
        assert_kept_by::<backlog::BacklogQuery>("backlog-wanted");
        assert_kept_by::<Backlog>("backlog");
        assert_kept_by::<mending::Eviction>("eviction");
    }
}
