//! Calls that get a span, or pass through outgoing filters or translation, before they are sent.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures::FutureExt;
use orleans_core::Result;
use tracing::Instrument;

use super::future::{dispatch, named, note_wait};
use super::reference::decoding_for;
use super::{transactional, translation};
use crate::engine::filter::{self, Arguments, CallInfo, ChainState, Direction, Next};
use crate::engine::{GrainEntry, Pending, Sent, TurnFuture, Unsent, trace};
use crate::message::{Headers, Method, Reply};

#[inline(always)]
pub(super) fn is_needed(target: &GrainEntry, method: &Method) -> bool {
    target.node().filters.any_for(Direction::Outgoing) || !target.defines_method(method)
}

/// As [`take`], in a span.
#[cold]
pub(super) fn trace(target: Arc<GrainEntry>, mut call: Unsent) -> TurnFuture<'static> {
    let span = trace::calling(
        &target,
        call.method.name,
        call.one_way,
        call.headers.get_mut(),
    );
    let made = take(target, call).instrument(span.clone());
    TurnFuture::new(made.inspect(move |reply| trace::note_reply(&span, reply)))
}

/// Makes `call`. Unless a filter holds it back, it is sent on the first poll.
pub(super) fn take(target: Arc<GrainEntry>, mut call: Unsent) -> TurnFuture<'static> {
    if call.method.role.is_wrapped() {
        return transactional::take(target, call);
    }
    // The filters' time counts against the deadline.
    let limit = target.timeouts().fix(&mut call.deadline);
    TurnFuture::new(async move {
        let (target, method, headers) = (&target, call.method, call.headers.take());
        let info = CallInfo {
            direction: Direction::Outgoing,
            entry: target,
            method,
            one_way: call.one_way,
            peer: None,
        };
        let sending = Sending::new(target, call);
        let reply = filter::apply(&info, &mut ChainState::new(headers, sending), |_| limit).await;
        named(target, method, reply)
    })
}

/// The step after the innermost filter: it sends the call and waits for the reply.
pub(super) struct Sending<'a> {
    target: &'a Arc<GrainEntry>,
    /// The method in the caller's definition of the interface, which may not be the hosted one.
    method: &'static Method,
    call: Unsent,
    pending: Option<Pending>,
    /// The arguments, encoded, if a filter may want another try.
    kept: Option<Vec<u8>>,
}

impl<'a> Sending<'a> {
    #[inline]
    pub(super) fn new(target: &'a Arc<GrainEntry>, call: Unsent) -> Self {
        Self {
            target,
            method: call.method,
            call,
            pending: None,
            kept: None,
        }
    }

    pub(super) fn poll_hosted(&mut self, cx: &mut Context<'_>) -> Poll<Reply> {
        let pending = match &mut self.pending {
            Some(pending) => {
                note_wait(self.target, self.call.method, cx.waker());
                pending
            }
            none @ None => match dispatch(self.target, &mut self.call, cx.waker()) {
                Sent::Returned(value) => return Poll::Ready(Reply::Value(value)),
                Sent::Accepted => return Poll::Ready(Reply::Done),
                Sent::Waiting(caller) | Sent::Unpolled(caller) => {
                    none.insert(Pending::new(self.target.clone(), caller))
                }
            },
        };
        pending.poll_unpin(cx)
    }
}

impl Next for Sending<'_> {
    fn begin(&mut self, headers: Headers) {
        self.call.headers.set(headers);
    }

    fn poll_reply(&mut self, cx: &mut Context<'_>) -> Poll<Reply> {
        if self.target.defines_method(self.method) {
            return self.poll_hosted(cx);
        }
        if self.pending.is_none()
            && let Err(error) = translation::request(self.target, &mut self.call)
        {
            return Poll::Ready(Reply::Error(error));
        }
        let reply = ready!(self.poll_hosted(cx));
        Poll::Ready(translation::reply(self.target, self.method, reply))
    }

    fn arguments(&self) -> Arguments<'_> {
        let arguments = self.call.arguments.as_ref();
        arguments.map_or(Arguments::Hidden, |it| Arguments::Of(self.method, it))
    }

    fn keep(&mut self) -> bool {
        if let (None, Some(arguments)) = (&self.kept, &self.call.arguments) {
            let mut bytes = Vec::new();
            let encoded = (self.method.arguments.encode)(arguments, &mut bytes);
            self.kept = encoded.ok().map(|()| bytes);
        }
        self.kept.is_some()
    }

    fn rewind(&mut self) -> Result<()> {
        let decode = || (self.method.arguments.decode)(self.kept.as_deref().unwrap_or_default());
        self.call.arguments = Some(decoding_for(self.target.node(), decode)?);
        (self.call.method, self.pending) = (self.method, None);
        Ok(())
    }

    fn abandon(&mut self) {
        self.pending = None;
    }

    fn times_out(&self) -> bool {
        true
    }
}
