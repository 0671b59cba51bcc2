//! Calls that join a transaction or carry a `once` key. Their arguments travel encoded, inside
//! [`Wrapped`].

use std::pin::pin;
use std::sync::Arc;

use futures::future::{Either, select};
use orleans_core::queue::Deadline;
use orleans_core::store::limits::KEY_BYTES;
use orleans_core::{Error, ErrorKind, Outcome, Result};

use super::future::named;
use super::reference::decoding_for;
use super::{filtered, translation};
use crate::engine::filter::{self, Arguments, CallInfo, ChainState, Direction, Next};
use crate::engine::{GrainEntry, Running, TransactionTurn, TurnFuture, Unsent, with_running};
use crate::message::{
    AnyValue, Cause, Encoded, Headers, JoinedReply, Method, Reply, Report, Wrapped,
    is_loss_of_grain,
};

/// Stands in for the arguments of a wrapped call until it is sent.
struct Prepared {
    /// In the caller's definition of the interface.
    method: &'static Method,
    arguments: AnyValue,
    once: Option<String>,
    link: Option<Link>,
}

/// A joined call's tie to the turn that made it. Dropping it undoes the transaction.
pub(crate) struct Link {
    turn: Arc<dyn TransactionTurn>,
    /// What the turn is told when this is dropped.
    report: Report,
    has_ended: bool,
}

impl Drop for Link {
    fn drop(&mut self) {
        let mut report = std::mem::take(&mut self.report);
        if !self.has_ended {
            let message = "a call that joined it was dropped before its reply";
            let error = Error::new(ErrorKind::Aborted, Outcome::Unknown, message);
            report.failure.get_or_insert(Cause(error));
        }
        self.turn.joins().end_call(report);
    }
}

/// Makes a call that the `running` turn has just created a part of that turn's transaction, if it
/// has one.
pub(super) fn join(call: &mut Unsent, running: &Running<'_>) {
    if let Some(turn) = running.transaction() {
        turn.joins().begin_call();
        let link = Link {
            turn: turn.clone(),
            report: Report::default(),
            has_ended: false,
        };
        prepare(call, |prepared| prepared.link = Some(link));
    }
}

pub(crate) fn check_once_key(key: &str) -> Result<()> {
    if key.is_empty() {
        return Err(Error::not_run(ErrorKind::Config, "the `once` key is empty"));
    }
    if key.len() > KEY_BYTES {
        let message = format_args!("the `once` key is over {KEY_BYTES} bytes long");
        return Err(Error::not_run(ErrorKind::TooLarge, message));
    }
    Ok(())
}

pub(super) fn set_once(call: &mut Unsent, key: String) -> Result<()> {
    check_once_key(&key)?;
    if !call.method.is_transactional() {
        let message = "`once` needs a method that is marked `#[orleans(transaction)]`";
        return Err(Error::not_run(ErrorKind::Config, message));
    }
    prepare(call, |prepared| prepared.once = Some(key));
    Ok(())
}

/// Has a call to a transactional method sent wrapped, which takes it off the plain path.
fn prepare(call: &mut Unsent, change: impl FnOnce(&mut Prepared)) {
    let request = call.take_request();
    let mut prepared = request
        .arguments
        .try_open()
        .unwrap_or_else(|arguments| Prepared {
            method: request.method,
            arguments,
            once: None,
            link: None,
        });
    change(&mut prepared);
    call.method = (prepared.method.wrapper(false)).expect("the method is transactional");
    call.arguments = Some(AnyValue::new(prepared));
}

/// As [`filtered::take`], for a call that has been prepared.
pub(super) fn take(target: Arc<GrainEntry>, mut call: Unsent) -> TurnFuture<'static> {
    let limit = target.timeouts().fix(&mut call.deadline);
    let prepared = call.take_request().arguments.open::<Prepared>();
    let mut prepared = prepared.expect("only `prepare` wraps a call");
    TurnFuture::new(async move {
        let (target, method, mut link) = (&target, prepared.method, prepared.link.take());
        let info = CallInfo {
            direction: Direction::Outgoing,
            entry: target,
            method,
            one_way: call.one_way,
            peer: None,
        };
        let abort = link.as_ref().map(|it| it.turn.joins().abort.clone());
        let reply = match wrap(target, &mut call, prepared, link.as_ref()) {
            Err(error) => Reply::Error(error),
            Ok(()) => {
                let headers = call.headers.take();
                let sending = Sending {
                    inner: filtered::Sending::new(target, call),
                    target,
                    method,
                    report: link.as_mut().map(|link| &mut link.report),
                };
                let mut state = ChainState::new(headers, sending);
                let sent = pin!(filter::apply(&info, &mut state, |_| limit));
                match &abort {
                    None => sent.await,
                    Some(abort) => match select(sent, pin!(abort.signalled())).await {
                        Either::Left((reply, _)) => reply,
                        Either::Right((cause, _)) => Reply::Error(cause),
                    },
                }
            }
        };
        let reply = named(target, method, reply);
        if let Some(link) = &mut link {
            link.end(target, method, &reply);
        }
        reply
    })
}

/// Gives `call` the method and the arguments that it is sent with.
fn wrap(
    target: &GrainEntry,
    call: &mut Unsent,
    prepared: Prepared,
    link: Option<&Link>,
) -> Result<()> {
    let joins = link.map(|link| link.turn.joins());
    if let Some(joins) = joins {
        if call.one_way {
            let message =
                "a `send()` can't be undone with its transaction, so await the call or `post()` it";
            return Err(Error::not_run(ErrorKind::Config, message));
        }
        if !joins.is_open() {
            let message = "the turn that made it has ended, and its transaction is undone";
            return Err(Error::not_run(ErrorKind::Aborted, message));
        }
        if let Some(cause) = joins.abort.cause() {
            return Err(cause.clone().with_outcome(Outcome::NotRun));
        }
    }
    let mut hosted = prepared.method;
    if !target.defines_method(hosted) {
        (target.interface().check_key)(target.key())?;
        hosted = target.interface().method(hosted.name)?;
    }
    call.method = hosted.wrapper(joins.is_some())?;
    let encoded = prepared.method.arguments.to_vec(&prepared.arguments);
    let arguments = encoded.map_err(|error| error.context("the arguments"))?;
    call.arguments = Some(AnyValue::new(Wrapped {
        ticket: joins.map(|joins| joins.ticket),
        once: prepared.once,
        arguments: arguments.into(),
        ..Wrapped::default()
    }));
    Ok(())
}

/// A call that is to be a post.
pub(crate) struct Unposted {
    pub(crate) target: Arc<GrainEntry>,
    pub(crate) method: &'static Method,
    pub(crate) arguments: AnyValue,
    pub(crate) headers: Headers,
    pub(crate) deadline: Deadline,
    pub(crate) once: Option<String>,
    pub(crate) link: Option<Link>,
}

pub(super) fn unposted(target: Arc<GrainEntry>, mut call: Unsent) -> Result<Unposted> {
    if !call.method.is_transactional() {
        let message = "`post` needs a method that is marked `#[orleans(transaction)]`";
        let error = Error::not_run(ErrorKind::Config, message);
        return Err(target.name_in(error, call.method.name));
    }
    prepare(&mut call, |_| ());
    let Prepared {
        method,
        arguments,
        once,
        link,
    } = call.take_request().arguments.open()?;
    Ok(Unposted {
        target,
        method,
        arguments,
        headers: call.headers.take(),
        deadline: call.deadline,
        once,
        link,
    })
}

impl Link {
    /// Whether this thread is running the turn that made the call.
    pub(crate) fn is_in_turn(&self) -> bool {
        with_running(|running| {
            let turn = running.and_then(|running| running.transaction());
            turn.is_some_and(|turn| Arc::ptr_eq(turn, &self.turn))
        })
    }

    pub(crate) fn end_with(&mut self, failure: Option<Error>) {
        self.has_ended = true;
        self.report.failure = self.report.failure.take().or(failure.map(Cause));
    }

    fn end(&mut self, target: &GrainEntry, method: &Method, reply: &Reply) {
        self.has_ended = true;
        let failure = match reply {
            Reply::Error(error) => error.clone(),
            Reply::App(_) => {
                let error = Error::new(ErrorKind::Failed, Outcome::Ran, "it gave an `App` error");
                target.name_in(error, method.name)
            }
            _ => return,
        };
        if is_loss_of_grain(&failure) {
            self.report.conflict.get_or_insert(Cause(failure.clone()));
        }
        self.report.failure.get_or_insert(Cause(failure));
    }
}

/// The step after the innermost filter: it sends the call, and unwraps the reply.
struct Sending<'a> {
    inner: filtered::Sending<'a>,
    target: &'a Arc<GrainEntry>,
    method: &'static Method,
    /// `None` if the call joins nothing.
    report: Option<&'a mut Report>,
}

impl Sending<'_> {
    fn unwrap(&mut self, reply: Reply) -> Result<Reply> {
        let (target, method) = (self.target, self.method);
        let reply = match (reply, &mut self.report) {
            (Reply::Error(error), report) => {
                if let (Some(report), Outcome::NotRun) = (report, error.outcome()) {
                    report.has_strays = false;
                }
                return Err(explained(error));
            }
            (reply, None) if target.defines_method(method) => return Ok(reply),
            (reply, None) => return Ok(translation::reply(target, method, reply)),
            (reply, Some(report)) => {
                let JoinedReply { result, report: of } = reply.into_result::<_, Error>()?;
                **report = of;
                result
            }
        };
        let decoded = decoding_for(target.node(), || match reply {
            Encoded::Value(bytes) => (method.value.decode)(&bytes).map(Reply::Value),
            Encoded::App(bytes) => (method.app_error.decode)(&bytes).map(Reply::App),
            Encoded::Error(Cause(error)) => Ok(Reply::Error(error)),
        });
        decoded.map_err(|error| error.context("the result").with_outcome(Outcome::Ran))
    }
}

impl Next for Sending<'_> {
    fn begin(&mut self, headers: Headers) {
        self.inner.begin(headers);
        // Until its reply says which locks it took.
        if let Some(report) = &mut self.report {
            report.has_strays = true;
        }
    }

    fn poll_reply(&mut self, cx: &mut std::task::Context<'_>) -> std::task::Poll<Reply> {
        let reply = self.inner.poll_hosted(cx);
        reply.map(|reply| self.unwrap(reply).unwrap_or_else(Reply::Error))
    }

    fn arguments(&self) -> Arguments<'_> {
        self.inner.arguments()
    }

    /// A joined call that did not run is for its transaction to run again.
    fn keep(&mut self) -> bool {
        self.report.is_none() && self.inner.keep()
    }

    fn rewind(&mut self) -> Result<()> {
        self.inner.rewind()
    }

    fn abandon(&mut self) {
        self.inner.abandon();
    }

    fn times_out(&self) -> bool {
        true
    }
}

/// A build without transactions takes a wrapper for a method that it lacks.
fn explained(error: Error) -> Error {
    let is_unknown = (error.kind(), error.outcome()) == (ErrorKind::UnknownMethod, Outcome::NotRun);
    if !is_unknown || !Method::is_wrapper_in(&error.to_string()) {
        return error;
    }
    let message = "its silo runs a build without transactions; raise the interface's `version` \
                   so that its grains move to the new silos";
    Error::not_run(ErrorKind::Config, message)
}
