//! The built-in grain that keeps one stream's events and subscriptions. Its names and those of its
//! fields are on the wire and in the store.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use futures::stream;
use orleans_core::key::{AnyKey, stable_hash};
use orleans_core::store::{Inbox, from_unix_millis, unix_millis};
use orleans_core::{Error, Result, codec};
use serde::{Deserialize, Serialize};

use super::batch::{Batch, Event, Events, MOST_EVENTS, Place};
use super::lag::{Lag, MOST_FOLLOWED};
use super::recent::Recent;
use super::{Hosted, Settings, check_size};
use crate::engine::with_running;
use crate::grain::{Context, Grain};
use crate::message::{Headers, Updates};
use crate::reminders::wall_time;
use crate::support::watch;
use crate::transaction::posts::requests::Request;
use crate::transaction::posts::{HOOK, StoredCall, stage};
use crate::transaction::{Durable, DurableMap};

/// A batch takes no further event once it has this many bytes.
const BATCH_BYTES: usize = 32 << 10;
/// How many subscribers one transaction posts to, and how many bytes.
const FAN_OUT: usize = 256;
const FAN_OUT_BYTES: usize = 4 << 20;
/// How many expired events one transaction deletes.
const SWEPT: usize = 512;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Subscriber {
    pub(super) interface: String,
    pub(super) key: String,
}

impl Subscriber {
    fn inbox(&self) -> Inbox {
        Inbox::new(&*self.interface, &*self.key)
    }

    /// Its key in the topic's maps. Its own may be as long as a map allows already.
    fn id(&self) -> String {
        let [forwards, backwards] = [[&self.interface, &self.key], [&self.key, &self.interface]]
            .map(|[first, second]| stable_hash(format!("{first}/{second}").as_bytes()));
        format!("{forwards:016x}{backwards:016x}")
    }
}

/// Methods whose names begin with `_` are the runtime's own, and no filter sees them.
#[orleans_macros::interface(name = "topic", key = AnyKey)]
pub(crate) trait Log {
    #[orleans(transaction)]
    async fn publish(&mut self, event: Bytes) -> Result<()>;
    #[orleans(transaction)]
    async fn subscribe(&mut self, subscriber: Subscriber, from: Option<u64>) -> Result<()>;
    #[orleans(transaction)]
    async fn unsubscribe(&mut self, subscriber: Subscriber) -> Result<()>;
    /// A batch of the events from `from` on. It is empty if there are none yet.
    async fn read(
        &self,
        from: u64,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")] json: bool,
    ) -> Result<Events>;
    /// Gives one item once `read` may have something for `from`.
    async fn wait(&self, from: u64) -> Updates<()>;
    /// The subscriber at `place` has applied the events before `next`.
    #[orleans(transaction, name = "_acknowledge")]
    async fn acknowledge(&mut self, subscriber: Subscriber, place: Place, next: u64) -> Result<()>;
    /// Posts to the idle subscribers after `after`, in a round that began when `seen` were published.
    #[orleans(transaction, name = "_fan_out")]
    async fn fan_out(&mut self, after: Option<String>, seen: Option<u64>) -> Result<()>;
    #[orleans(transaction, name = "_sweep")]
    async fn sweep(&mut self) -> Result<()>;
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Head {
    /// The offsets of the oldest event that is kept, and of the next to be published.
    first: u64,
    next: u64,
    /// How many subscriptions there have been, and how many are idle now.
    subscriptions: u64,
    idle: u64,
    /// How many were ended while they had a batch on its way.
    ended: u64,
    /// Whether a `_fan_out` is posted, and a `_sweep`.
    is_fanning_out: bool,
    is_sweeping: bool,
    /// The interfaces whose implicit subscriptions have been made.
    implicit: Vec<String>,
}

pub(crate) struct TopicGrain {
    cx: Context<Self>,
    settings: Settings,
    head: Durable<Head>,
    events: DurableMap<String, Event>,
    /// The subscribers that have a batch on its way.
    busy: DurableMap<String, Place>,
    /// Those that have had every event.
    idle: DurableMap<String, (Subscriber, Place)>,
    /// The offset of the next event, counting those that may yet be undone.
    published: watch::Sender<u64>,
    recent: Recent,
    /// How many events are likely to fill a batch.
    per_batch: AtomicUsize,
    lag: Lag,
}

/// The key of an event. Their byte order is that of their offsets.
fn key_of(offset: u64) -> String {
    format!("{offset:016x}")
}

fn check_is_own() -> Result<()> {
    match with_running(|running| running.is_some_and(|it| it.envelope().0.peer.is_none())) {
        true => Ok(()),
        false => Err(Error::denied("only the runtime may call this method")),
    }
}

impl Grain for TopicGrain {
    type Ref = LogRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        let head = cx.durable::<Head>("head").await?;
        let settings = cx.service::<Hosted>()?.0[cx.entry.interface().name].clone();
        let grain = Self {
            published: watch::Sender::new(head.get().next),
            head,
            events: cx.map("events").await?,
            busy: cx.map("busy").await?,
            idle: cx.map("idle").await?,
            recent: Recent::default(),
            per_batch: AtomicUsize::new(MOST_EVENTS),
            lag: Lag::new(cx.entry.node(), settings.name),
            settings,
            cx,
        };
        grain.lag.set_next(grain.head.get().next);
        if grain.head.get().subscriptions > 0 {
            for (_, place) in grain.busy.scan(None, MOST_FOLLOWED).await? {
                grain.lag.set_busy(place.subscription, Some(place.next));
            }
        }
        Ok(grain)
    }
}

/// The first of `events` that make a batch.
fn batch_of(events: impl Iterator<Item = Event>) -> Vec<Event> {
    let mut bytes = 0;
    let fits = |event: &Event| {
        let is_first = bytes == 0;
        bytes += event.size();
        is_first || bytes <= BATCH_BYTES
    };
    let events = events.take(MOST_EVENTS).take_while(fits);
    events.map(|event| Event { at: None, ..event }).collect()
}

impl TopicGrain {
    async fn events_from(&self, from: u64) -> Result<Events> {
        let head = self.head.get();
        let first = from.max(head.first);
        let there_are = usize::try_from(head.next.saturating_sub(first)).unwrap_or(usize::MAX);
        if let Some(recent) = self.recent.from(first) {
            let events = batch_of(recent.take(there_are).cloned());
            return Ok(Events { first, events });
        }
        let limit = there_are.min(self.per_batch.load(Relaxed));
        let after = first.checked_sub(1).map(key_of);
        let page = (self.events.scan_within(after.as_ref(), limit, BATCH_BYTES)).await?;
        let bytes: usize = page.iter().map(|(_, event)| event.size()).sum();
        if let Some(fitting) = (BATCH_BYTES * page.len()).checked_div(bytes) {
            (self.per_batch).store(fitting.clamp(1, MOST_EVENTS), Relaxed);
        }
        let events = batch_of(page.into_iter().map(|(_, event)| event));
        Ok(Events { first, events })
    }

    /// Posts `events` to a subscriber that is in neither map, or else makes it idle. Gives the bytes
    /// that it posted.
    fn serve(&mut self, subscriber: Subscriber, mut place: Place, events: Events) -> Result<usize> {
        let (entry, id) = (&self.cx.entry, subscriber.id());
        if events.events.is_empty() {
            self.lag.set_busy(place.subscription, None);
            self.idle.insert(&id, &(subscriber, place))?;
            return self.head.update(|head| head.idle += 1).map(|()| 0);
        }
        self.lag.set_busy(place.subscription, Some(events.first));
        place.ended = self.head.get().ended;
        let batch = Batch {
            topic: entry.interface().name.to_owned(),
            key: entry.key().to_owned(),
            place,
            events,
        };
        let mut arguments = Vec::new();
        codec::encode(&batch, &mut arguments)?;
        let (bytes, inbox) = (arguments.len(), subscriber.inbox());
        let call = StoredCall::new(HOOK, arguments, &Headers::default());
        stage(Request::to(&inbox, entry, call))?;
        self.busy.insert(&id, &place).map(|()| bytes)
    }

    /// Ends the subscription `id` unless it `may_stay`. Gives whether one remains.
    async fn end_subscription(&mut self, id: &String, may_stay: bool) -> Result<bool> {
        match tokio::try_join!(self.busy.get(id), self.idle.get(id))? {
            (None, None) => {}
            _ if may_stay => return Ok(true),
            (None, Some(_)) => self.end_idleness(id)?,
            (Some(place), _) => {
                self.lag.set_busy(place.subscription, None);
                self.head.update(|head| head.ended += 1)?;
                self.busy.remove(id)?;
            }
        }
        Ok(false)
    }

    fn end_idleness(&mut self, id: &String) -> Result<()> {
        self.idle.remove(id)?;
        self.head.update(|it| it.idle = it.idle.saturating_sub(1))
    }

    async fn sweep_in(&mut self, delay: Duration) -> Result<()> {
        self.head.update(|head| head.is_sweeping = true)?;
        self.cx.this().sweep().post().after(delay).await
    }
}

impl Log for TopicGrain {
    async fn publish(&mut self, value: Bytes) -> Result<()> {
        check_size(&value)?;
        let headers = with_running(|running| running.map(|it| it.headers().to_pairs()));
        let event = Event {
            at: Some(unix_millis(wall_time())),
            headers: headers.unwrap_or_default(),
            value,
        };
        for interface in self.settings.implicit.clone() {
            if !self.head.get().implicit.iter().any(|it| it == interface) {
                let (interface, key) = (interface.to_owned(), self.cx.entry.key().to_owned());
                (self.head).update(|head| head.implicit.push(interface.clone()))?;
                self.subscribe(Subscriber { interface, key }, None).await?;
            }
        }
        let before = self.head.get();
        self.events.insert(&key_of(before.next), &event)?;
        self.head.update(|head| head.next += 1)?;
        self.published.send_replace(before.next + 1);
        self.lag.set_next(before.next + 1);
        let is_awaited = before.idle > 0 || self.lag.has_busy();
        self.recent.put(before.next, is_awaited.then_some(event));
        if before.idle > 0 && !before.is_fanning_out {
            self.head.update(|head| head.is_fanning_out = true)?;
            self.cx.this().fan_out(None, None).post().await?;
        }
        if !before.is_sweeping {
            self.sweep_in(self.settings.retain).await?;
        }
        Ok(())
    }

    async fn subscribe(&mut self, subscriber: Subscriber, from: Option<u64>) -> Result<()> {
        subscriber.inbox().check()?;
        if (self.end_subscription(&subscriber.id(), from.is_none())).await? {
            return Ok(());
        }
        let place = self.head.update(|head| {
            head.subscriptions += 1;
            Place {
                subscription: head.subscriptions,
                next: from.unwrap_or(head.next),
                ended: head.ended,
            }
        })?;
        let events = self.events_from(place.next).await?;
        self.serve(subscriber, place, events).map(drop)
    }

    async fn unsubscribe(&mut self, subscriber: Subscriber) -> Result<()> {
        (self.end_subscription(&subscriber.id(), false).await).map(drop)
    }

    async fn read(&self, from: u64, json: bool) -> Result<Events> {
        // Nothing is unsaved now, and what was undone must not keep `wait` from waiting.
        self.published.send_if_modified(|published| {
            *published = self.head.get().next;
            false
        });
        let mut read = self.events_from(from).await?;
        // They may hold the publishers' credentials.
        read.events.iter_mut().for_each(|it| it.headers.clear());
        for (event, offset) in read
            .events
            .iter_mut()
            .zip(read.first..=u64::MAX)
            .filter(|_| json)
        {
            let text = self.settings.to_json(&event.value);
            event.value = text.map_err(|it| it.context(format_args!("event {offset}")))?;
        }
        Ok(read)
    }

    async fn wait(&self, from: u64) -> Updates<()> {
        let (mut published, from) = (self.published.subscribe(), from.max(self.head.get().first));
        Updates::new(stream::once(async move {
            let _or_ended = published.wait_for(|next| *next > from).await;
        }))
    }

    async fn acknowledge(&mut self, subscriber: Subscriber, place: Place, next: u64) -> Result<()> {
        check_is_own()?;
        let id = subscriber.id();
        // A batch is acknowledged once, so it is out of date only if its subscription has ended.
        if place.ended != self.head.get().ended && self.busy.get(&id).await? != Some(place) {
            return Ok(());
        }
        self.busy.remove(&id)?;
        let next = next.min(self.head.get().next);
        let events = self.events_from(next).await?;
        self.serve(subscriber, Place { next, ..place }, events)?;
        if !self.head.get().is_fanning_out && !self.lag.has_busy() {
            self.recent = Recent::default();
        }
        Ok(())
    }

    async fn fan_out(&mut self, after: Option<String>, seen: Option<u64>) -> Result<()> {
        check_is_own()?;
        let published = self.head.get().next;
        let page = self.idle.scan(after.as_ref(), FAN_OUT).await?;
        let (mut last, mut is_done) = (after, page.len() < FAN_OUT);
        // Idle subscribers are nearly all at the same offset.
        let (mut read, mut bytes) = (None::<(u64, Arc<Events>)>, 0);
        for (id, (subscriber, place)) in page {
            if bytes >= FAN_OUT_BYTES {
                is_done = false;
                break;
            }
            let events = match read.take().filter(|(from, _)| *from == place.next) {
                Some((_, events)) => events,
                None => Arc::new(self.events_from(place.next).await?),
            };
            if !events.events.is_empty() {
                self.end_idleness(&id)?;
                bytes += self.serve(subscriber, place, Events::clone(&events))?;
            }
            (read, last) = (Some((place.next, events)), Some(id));
        }
        let (this, seen) = (self.cx.this(), seen.unwrap_or(published));
        match is_done {
            false => this.fan_out(last, Some(seen)).post().await,
            // Subscribers that the round has passed may be idle, and lack the later events.
            true if seen < published => this.fan_out(None, None).post().await,
            true => self.head.update(|head| head.is_fanning_out = false),
        }
    }

    async fn sweep(&mut self) -> Result<()> {
        check_is_own()?;
        let (head, retain, now) = (self.head.get(), self.settings.retain, wall_time());
        let after = head.first.checked_sub(1).map(key_of);
        let page = self
            .events
            .scan_within(after.as_ref(), SWEPT, FAN_OUT_BYTES);
        let (mut first, mut next_due) = (head.first, None);
        for (key, event) in page.await? {
            let age = now
                .duration_since(from_unix_millis(event.at.unwrap_or(0)))
                .unwrap_or_default();
            if age < retain {
                next_due = Some(retain - age);
                break;
            }
            self.events.remove(&key)?;
            first += 1;
        }
        (self.head).update(|head| (head.first, head.is_sweeping) = (first, false))?;
        match next_due {
            Some(due) => self.sweep_in(due.max(retain / 10)).await,
            None if first < head.next => self.sweep_in(Duration::ZERO).await,
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::golden::assert_kept_by;

    #[test]
    fn the_messages_are_fixed() {
        assert_kept_by::<Batch>("topic-batch");
    }
}
