//! Streams as server-sent events.

use std::convert::Infallible;

use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use bytes::Bytes;
use futures::future::{BoxFuture, Shared};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use orleans_core::{Error, ErrorKind, Outcome, Result};
use orleans_runtime::__private::inspect::json::JsonEvent;

use crate::problem::Problem;

pub(crate) type EndOfStreams = Shared<BoxFuture<'static, ()>>;

pub(crate) fn of_updates(items: BoxStream<'static, Result<Bytes>>, end: EndOfStreams) -> Response {
    respond(items.map_ok(|text| data(&text)).boxed(), end)
}

pub(crate) fn of_topic(
    events: BoxStream<'static, Result<JsonEvent>>,
    end: EndOfStreams,
) -> Response {
    let events = events.map_ok(|event| {
        let missed = (event.missed > 0).then(|| {
            Event::default()
                .event("missed")
                .data(event.missed.to_string())
        });
        stream::iter(
            missed
                .into_iter()
                .chain([data(&event.text).id(event.offset.to_string())])
                .map(Ok),
        )
    });
    respond(events.try_flatten().boxed(), end)
}

/// JSON has line breaks only between its tokens.
fn data(json: &[u8]) -> Event {
    Event::default().data(String::from_utf8_lossy(json).replace(['\r', '\n'], " "))
}

/// The last event is `end` or `error`, so a reader can tell either from a lost connection.
fn respond(events: BoxStream<'static, Result<Event>>, end: EndOfStreams) -> Response {
    let events = stream::unfold(Some((events, end)), |state| async {
        let (mut events, mut end) = state?;
        let next = tokio::select! {
            biased;
            () = &mut end => Some(Err(Error::new(ErrorKind::ShuttingDown, Outcome::Ran, "the gateway is stopping"))),
            next = events.next() => next,
        };
        Some(match next {
            Some(Ok(event)) => (event, Some((events, end))),
            Some(Err(error)) => (
                data(Problem::from(error).to_json().as_bytes()).event("error"),
                None,
            ),
            None => (data(b"null").event("end"), None),
        })
    });
    // Some proxies hold the head of a response back until its body has begun.
    let events = stream::iter([Event::default().comment("")]).chain(events);
    Sse::new(events.map(Ok::<_, Infallible>))
        .keep_alive(KeepAlive::new())
        .into_response()
}
