//! The future that makes a post.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use orleans_core::{Error, ErrorKind, Outcome, Result, key};
use tokio::time::timeout_at;
use tracing::Instrument;

use super::requests::Request;
use super::stored::StoredCall;
use super::writer::{self, Writer};
use super::{client_as_sender, grain_as_sender, outbox};
use crate::call::future::Call;
use crate::call::{Unposted, check_once_key};
use crate::engine::filter::{self, Arguments, CallInfo, ChainState, Direction, Next};
use crate::engine::{GrainEntry, trace, with_running};
use crate::message::{Headers, Reply};

/// A one-way call that is stored until it has taken effect, which it does once. Await it to store it.
///
/// In a transaction it is stored by that one's commit, and not at all if that is undone. Elsewhere it
/// is stored at once. The posts of one grain or client to one grain take effect in the order of their
/// first polls, apart from those that are delayed or that fail as `Unknown`.
///
/// ```
/// # use orleans::prelude::*;
/// # #[orleans::interface(name = "mailer", key = String)]
/// # trait Mailer {
/// #     #[orleans(transaction)]
/// #     async fn confirm(&mut self, order: u64);
/// # }
/// # struct MailerGrain(Context<Self>);
/// # impl Grain for MailerGrain {
/// #     type Ref = MailerRef;
/// #     async fn activate(cx: Context<Self>) -> Result<Self> { Ok(Self(cx)) }
/// # }
/// # impl Mailer for MailerGrain {
/// #     async fn confirm(&mut self, _: u64) { self.0.service::<tokio::sync::Notify>().unwrap().notify_one() }
/// # }
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<()> {
/// # let silo = Silo::builder().grain::<MailerGrain>().service(tokio::sync::Notify::new());
/// # let silo = silo.store("memory:").start().await?;
/// use std::time::Duration;
///
/// let mailer = silo.client().grain::<MailerRef>("ada");
/// mailer.confirm(17).post().await?;
/// mailer.confirm(18).post().after(Duration::from_secs(60)).once("order-18").await?;
/// # silo.shutdown().await }
/// ```
#[must_use = "nothing is stored until a post is awaited"]
pub struct Post(State);

enum State {
    Unpolled(Result<Box<Unposted>>, Duration),
    Polled(BoxFuture<'static, Result<()>>),
}

impl<T, E> Call<T, E> {
    /// Makes the call a [`Post`], which is one-way and survives crashes. It keeps the headers and the
    /// `once` key. It fails as `Config` unless the method is marked `#[orleans(transaction)]`.
    pub fn post(self) -> Post {
        Post::new(self.into_unposted())
    }
}

impl Post {
    pub(in crate::transaction) fn new(call: Result<Unposted>) -> Self {
        Self(State::Unpolled(call.map(Box::new), Duration::ZERO))
    }

    /// Holds the post back for `delay`, counted from its first poll. It then has no place in its
    /// sender's order. It has no effect after the first poll.
    pub fn after(mut self, delay: Duration) -> Self {
        if let State::Unpolled(_, own) = &mut self.0 {
            *own = delay;
        }
        self
    }

    /// As [`Call::once`]: of the posts to one grain with this key, one takes effect in 24 hours. That
    /// is checked as each is delivered. It has no effect after the first poll.
    pub fn once(mut self, key: impl Into<String>) -> Self {
        if let State::Unpolled(Ok(call), _) = &mut self.0 {
            call.once = Some(key.into());
        }
        self
    }
}

impl Future for Post {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<()>> {
        loop {
            match &mut self.0 {
                State::Polled(posting) => return posting.poll_unpin(cx),
                State::Unpolled(Err(error), _) => return Poll::Ready(Err(error.clone())),
                State::Unpolled(Ok(_), _) => {
                    let unused = State::Polled(std::future::pending().boxed());
                    if let State::Unpolled(Ok(call), delay) = std::mem::replace(&mut self.0, unused)
                    {
                        self.0 = State::Polled(traced(*call, delay).boxed());
                    }
                }
            }
        }
    }
}

async fn traced(mut call: Unposted, delay: Duration) -> Result<()> {
    let (target, method) = (&call.target, call.method);
    if target.interface().keeps_private(method) || !target.node().tracer.picks_call(&call.headers) {
        return post(call, delay).await;
    }
    let span = trace::calling(target, method.name, true, &mut call.headers);
    let posted = Box::pin(post(call, delay)).instrument(span.clone()).await;
    posted.inspect_err(|error| trace::note_error(&span, error))
}

async fn post(mut call: Unposted, delay: Duration) -> Result<()> {
    let (target, mut link) = (call.target.clone(), call.link.take());
    let info = CallInfo {
        direction: Direction::Outgoing,
        entry: &target,
        method: call.method,
        one_way: true,
        peer: None,
    };
    let limit = info.entry.timeouts().fix(&mut call.deadline);
    let (headers, is_in_place) = (
        call.headers.clone(),
        link.as_ref().is_none_or(|it| it.is_in_turn()),
    );
    let reply = match is_in_place {
        true if info.entry.interface().keeps_private(info.method) => {
            Reply::done(store(call, delay).await)
        }
        true => {
            let storing = Storing::Held(Some((call, delay)));
            filter::apply(&info, &mut ChainState::new(headers, storing), |_| limit).await
        }
        false => {
            let message = "a transaction's post must be awaited by the turn that made it";
            Reply::Error(Error::not_run(ErrorKind::Config, message))
        }
    };
    let result = match reply {
        Reply::Error(error) => Err(info.entry.name_in(error, info.method.name)),
        _ => Ok(()),
    };
    if let Some(link) = &mut link {
        link.end_with(result.as_ref().err().cloned());
    }
    result
}

/// The step after the innermost filter.
enum Storing {
    Held(Option<(Unposted, Duration)>),
    Begun(BoxFuture<'static, Result<()>>),
}

impl Next for Storing {
    fn begin(&mut self, headers: Headers) {
        if let Self::Held(held) = self
            && let Some((call, delay)) = held.take()
        {
            *self = Self::Begun(store(Unposted { headers, ..call }, delay).boxed());
        }
    }

    fn arguments(&self) -> Arguments<'_> {
        match self {
            Self::Held(Some((call, _))) => Arguments::Of(call.method, &call.arguments),
            _ => Arguments::Hidden,
        }
    }

    fn poll_reply(&mut self, cx: &mut Context<'_>) -> Poll<Reply> {
        let Self::Begun(storing) = self else {
            unreachable!("a step begins before it is polled");
        };
        (storing.poll_unpin(cx)).map(|result| result.map_or_else(Reply::Error, |()| Reply::Done))
    }
}

async fn store(mut call: Unposted, delay: Duration) -> Result<()> {
    let (target, node) = (&call.target, call.target.node());
    key::check_length(target.key_bytes())?;
    call.once.as_deref().map_or(Ok(()), check_once_key)?;
    let encoded = call.method.arguments.to_vec(&call.arguments);
    let arguments = encoded.map_err(|error| error.context("the arguments"))?;
    let mut stored = StoredCall::new(call.method.name, arguments, &call.headers);
    stored.once = call.once;
    if node.silo.is_some() && !target.interface().keeps_private(call.method) {
        stored.from = Some((&filter::caller_here(target, &call.headers)).into());
    }
    let request = Request {
        interface: target.interface().name.to_owned(),
        key: target.key().to_owned(),
        sender: sender(target),
        delay,
        call: stored,
    };
    if with_running(|running| running.is_some_and(|it| it.transaction().is_some())) {
        return writer::stage(request);
    }
    let storing = async {
        match node.silo {
            Some(_) => {
                trace::at_store(&node.tracer, "commit", Writer::admit(node)?.write(request)).await
            }
            None => outbox::post(node, request).await,
        }
    };
    let Some(limit) = node.timeouts.fix(&mut call.deadline) else {
        return storing.await;
    };
    let message = "the deadline passed before the post was known to be stored";
    let late = |_| Err(Error::new(ErrorKind::Timeout, Outcome::Unknown, message));
    timeout_at(limit, storing).await.unwrap_or_else(late)
}

/// Stands for the running turn's grain, or else for the client.
fn sender(target: &GrainEntry) -> u64 {
    let of_turn = with_running(|running| running.map(|it| grain_as_sender(it.entry())));
    of_turn.unwrap_or(client_as_sender(target.node().id))
}

impl fmt::Debug for Post {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Post").finish_non_exhaustive()
    }
}
