//! A topic's events on their way to a subscriber, and the transaction that applies them. The names of
//! the fields are on the wire and in the store.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use orleans_core::store::Inbox;
use orleans_core::{Error, ErrorKind, Result, codec};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use tracing::{Instrument, Span};

use super::PREFIX;
use super::grain::Subscriber;
use crate::engine::trace::{self, Side};
use crate::engine::{Access, GrainEntry, Job, Node, Pending, TurnFuture, with_running};
use crate::grain::TopicEvent;
use crate::message::{AnyValue, Headers, Method, Reply, TurnKind, Wrapped};
use crate::transaction::posts::requests::Request;
use crate::transaction::posts::{StoredCall, stage};
use crate::transaction::turn::run_hook;

/// The most events in a batch.
pub(in crate::transaction) const MOST_EVENTS: usize = 256;
/// A subscriber's transaction takes no further event after this long, so that it frees its locks.
const LONGEST_RUN: Duration = Duration::from_millis(100);

static ON_TOPIC: Method = Method::new::<(), (), Error>(usize::MAX, "on_topic", true, &[], "");

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Event {
    /// When it was published, in Unix milliseconds. Only its stored form has that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) at: Option<i64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) headers: Vec<(String, String)>,
    pub(super) value: Bytes,
}

impl Event {
    /// About its encoded size.
    pub(super) fn size(&self) -> usize {
        let headers = self.headers.iter().map(|it| it.0.len() + it.1.len() + 8);
        16 + self.value.len() + headers.sum::<usize>()
    }
}

/// Events that follow each other.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Events {
    /// The offset of the first. It is past the one that was asked for if events have expired.
    pub(super) first: u64,
    pub(super) events: Vec<Event>,
}

impl Events {
    /// Each event as users see it, given the offset that was asked for, and its headers.
    pub(super) fn unpack(
        self,
        node: &Arc<Node>,
        (topic, key): (&str, &str),
        from: u64,
    ) -> impl Iterator<Item = (TopicEvent, Vec<(String, String)>)> + use<> {
        let (topic, key) = (
            topic.strip_prefix(PREFIX).unwrap_or(topic).into(),
            key.into(),
        );
        let (source, node) = (Arc::new((topic, key)), node.clone());
        let mut missed = self.first.saturating_sub(from);
        let numbered = self.events.into_iter().zip(self.first..=u64::MAX);
        numbered.map(move |(event, offset)| {
            let unpacked = TopicEvent {
                source: source.clone(),
                offset,
                missed: std::mem::take(&mut missed),
                value: event.value,
                node: node.clone(),
            };
            (unpacked, event.headers)
        })
    }
}

/// What a subscriber is posted.
#[derive(Serialize, Deserialize)]
pub(super) struct Batch {
    /// The topic's interface.
    pub(super) topic: String,
    pub(super) key: String,
    pub(super) place: Place,
    pub(super) events: Events,
}

/// How far one subscription has come.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Place {
    /// Differs each time that a grain subscribes.
    pub(super) subscription: u64,
    /// The offset of the next event for it.
    pub(super) next: u64,
    /// How many of the stream's subscriptions had been ended when its batch was posted.
    pub(super) ended: u64,
}

/// The arguments of the topic's `_acknowledge`.
#[derive(Serialize)]
struct Acknowledgement {
    subscriber: Subscriber,
    place: Place,
    next: u64,
}

impl Batch {
    /// The post that says that `subscriber` is done with the first `count` events.
    fn acknowledgement(&self, subscriber: &Inbox, count: u64) -> Result<(Inbox, StoredCall)> {
        let acknowledgement = Acknowledgement {
            subscriber: Subscriber {
                interface: subscriber.interface.to_string(),
                key: subscriber.key.to_string(),
            },
            place: self.place,
            next: self.events.first.saturating_add(count),
        };
        let mut arguments = Vec::new();
        codec::encode(&acknowledgement, &mut arguments)?;
        let call = StoredCall::new("_acknowledge", arguments, &Headers::default());
        Ok((Inbox::new(&*self.topic, &*self.key), call))
    }
}

/// The post that has `subscriber` pass over the first `count` events of a batch, or all of its stream.
pub(in crate::transaction) fn passing_over(
    subscriber: &Inbox,
    batch: &[u8],
    count: Option<u64>,
) -> Result<(Inbox, StoredCall)> {
    codec::decode::<Batch>(batch)?.acknowledgement(subscriber, count.unwrap_or(u64::MAX))
}

/// Queues the transaction that applies up to `most` events of the batch in `call`.
pub(in crate::transaction) fn deliver(
    entry: &Arc<GrainEntry>,
    call: Wrapped,
    most: usize,
) -> Result<Pending> {
    let (batch, own) = (codec::decode::<Batch>(&call.arguments)?, entry.clone());
    let job = Job {
        name: ON_TOPIC.name,
        kind: TurnKind::Topic,
        exclusive: true,
        generation: None,
        replaces_instance: false,
        begin: Box::new(move |grain| {
            let applied = async move {
                let applied = apply(&own, grain, batch, most).await;
                applied.unwrap_or_else(|error| Reply::done(Err(error)))
            };
            run_hook(&ON_TOPIC, call, TurnFuture::new(applied))
        }),
    };
    Ok(entry.clone().run_job(job))
}

async fn apply(
    entry: &Arc<GrainEntry>,
    grain: Access<'_>,
    mut batch: Batch,
    most: usize,
) -> Result<Reply> {
    let hook = entry.home().and_then(|(_, of)| of.vtable.on_topic);
    let (Some(on_topic), Access::Exclusive(grain)) = (hook, grain) else {
        return Err(Error::not_run(
            ErrorKind::Config,
            "the grain has no `on_topic`",
        ));
    };
    let events = Events {
        first: batch.events.first,
        events: std::mem::take(&mut batch.events.events),
    };
    let events = events.unpack(entry.node(), (&batch.topic, &batch.key), batch.place.next);
    let (began, mut count) = (Instant::now(), 0);
    for (event, headers) in events.take(most) {
        let (offset, mut headers) = (event.offset, Headers::from_pairs(&headers)?);
        let span = match entry.node().tracer.is_on() && headers.wants_span() {
            true => trace::serving(entry, ON_TOPIC.name, Side::Consumer, &mut headers),
            false => Span::none(),
        };
        with_running(|running| running.map(|running| running.set_headers(headers)));
        let handled = on_topic(Access::Exclusive(&mut *grain), AnyValue::new(event));
        if let Reply::Error(error) = handled.instrument(span.clone()).await {
            trace::note_error(&span, &error);
            let (topic, key) = (&batch.topic, batch.key.escape_debug());
            return Err(error.context(format_args!("event {offset} of {topic}/{key}")));
        }
        count += 1;
        if began.elapsed() >= LONGEST_RUN {
            break;
        }
    }
    let (topic, call) =
        batch.acknowledgement(&Inbox::new(entry.interface().name, entry.key()), count)?;
    stage(Request::to(&topic, entry, call))?;
    Ok(Reply::Value(AnyValue::new(())))
}
