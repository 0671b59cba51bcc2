//! Reads a topic from outside any subscription, as a stream that resumes by itself.

use futures::{StreamExt, TryStreamExt, stream};
use orleans_core::{Error, ErrorKind, Result};
use tokio::time::sleep;

use super::batch::Events;
use super::grain::LogRef;
use crate::call::future::Call;
use crate::call::reference::GrainRef;
use crate::grain::TopicEvent;
use crate::message::Updates;
use crate::transport::Backoff;

/// How the calls to a topic's grain are made.
#[derive(Clone, Default)]
pub(super) struct Manner {
    pub(super) headers: Vec<(String, String)>,
    pub(super) is_for_gateway: bool,
}

impl Manner {
    pub(super) fn apply<T>(&self, call: Call<T>) -> Call<T> {
        let call = if self.is_for_gateway {
            call.by_client()
        } else {
            call
        };
        (self.headers.iter()).fold(call, |call, (name, value)| call.header(name, value))
    }
}

pub(super) fn read(log: Result<LogRef>, manner: Manner, from: u64) -> Updates<TopicEvent> {
    let batches = stream::try_unfold((log, manner, from), |(log, manner, from)| async move {
        let own = log.as_ref().map_err(Error::clone)?;
        let events = next_events(own, &manner, from).await?;
        let next = events.first.saturating_add(events.events.len() as u64);
        let entry = own.__reference().attached_entry();
        let events = events.unpack(entry.node(), (entry.interface().name, entry.key()), from);
        let events = stream::iter(events.map(|(event, _)| Ok::<_, Error>(event)));
        Ok::<_, Error>(Some((events, (log, manner, next))))
    });
    Updates::try_new(batches.try_flatten())
}

/// Waits until there are events from `from` on.
async fn next_events(log: &LogRef, manner: &Manner, from: u64) -> Result<Events> {
    let mut backoff = Backoff::new();
    loop {
        let attempt = async {
            let events = manner.apply(log.read(from, manner.is_for_gateway)).await?;
            if events.events.is_empty() {
                manner
                    .apply(log.wait(from))
                    .await?
                    .next()
                    .await
                    .transpose()?;
            }
            Ok::<_, Error>(events)
        };
        match attempt.await {
            Ok(events) if events.events.is_empty() => backoff = Backoff::new(),
            Err(error) if may_pass(log, &error) => sleep(backoff.next_pause()).await,
            result => return result,
        }
    }
}

fn may_pass(log: &LogRef, error: &Error) -> bool {
    use ErrorKind::*;
    let has_stopped = log.__reference().attached_entry().timeouts().is_closed();
    let kinds = [
        Timeout,
        Overloaded,
        ActivationFailed,
        Unavailable,
        ShuttingDown,
        Storage,
    ];
    // Between two silos, none may host the topic.
    !has_stopped && (kinds.contains(&error.kind()) || error.kind() == UnknownInterface)
}
