//! The longer way for a call: through outgoing filters, or through translation.

use std::future::poll_fn;
use std::mem;
use std::sync::Arc;
use std::task::Poll;

use futures::future::BoxFuture;
use orleans_core::queue::{Deadline, Spare};

use super::future::{named, send};
use super::translation;
use crate::dispatch::{Body, Letter, Pending, Slot};
use crate::filter::{self, Direction, Subject};
use crate::interface::{Method, Reply};

#[inline]
pub(super) fn is_needed(target: &Slot, method: &Method) -> bool {
    !target.hub().filters.is_empty() || !target.speaks(method)
}

/// Makes the call in `cell`. Unless a filter holds it back, it is sent on the first poll.
pub(super) fn take(
    target: Arc<Slot>,
    method: &'static Method,
    mut cell: Spare<Letter>,
    mut deadline: Deadline,
) -> BoxFuture<'static, Reply> {
    // The filters' time counts against the deadline.
    let limit = target.ledger().fix(&mut deadline);
    let subject = Subject {
        direction: Direction::Outgoing,
        slot: target.clone(),
        method,
        one_way: matches!(&cell.body, Body::Request(request) if request.one_way),
        peer: None,
    };
    Box::pin(async move {
        let headers = mem::take(&mut cell.headers);
        let filtered = filter::apply(subject, filter::past(limit), headers, |headers| {
            cell.headers = headers;
            translated(&target, method, cell, deadline)
        });
        named(&target, method, filtered.await)
    })
}

async fn translated(
    target: &Arc<Slot>,
    method: &'static Method,
    mut cell: Spare<Letter>,
    deadline: Deadline,
) -> Reply {
    let is_foreign = !target.speaks(method);
    if let Body::Request(request) = &mut cell.body
        && is_foreign
        && let Err(error) = translation::request(target, request)
    {
        return Reply::Error(error);
    }
    let waker = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
    let mut sent = None;
    let reply = match (send(target, cell, deadline, &waker, &mut sent), sent) {
        (Some(value), _) => Reply::Value(value),
        (None, caller) => Pending::new(target.clone(), caller).await,
    };
    match reply {
        reply if is_foreign => translation::reply(target, method, reply),
        reply => reply,
    }
}
