//! Topics: stored sequences of events, which each subscriber applies once and in order.
//!
//! A topic with its key is a built-in grain, so it has one writer. Publishing posts to it. It keeps one
//! batch of events posted to each subscriber, which applies it and posts an acknowledgement in one
//! transaction.

mod batch;
mod grain;
mod lag;
mod reader;
mod recent;

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use orleans_core::key::{self, AnyKey, Key, KeyText};
use orleans_core::queue::{Contentions, Mutex};
use orleans_core::{Error, ErrorKind, Result, codec};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(super) use self::batch::{MOST_EVENTS, deliver, passing_over};
pub(crate) use self::grain::TopicGrain;
use self::grain::{LogRef, Subscriber};
pub(crate) use self::lag::Lags;
use self::reader::Manner;
use super::posts::{DeadLetter, Post, letters_of};
use crate::call::reference::{GrainRef, Reference};
use crate::client::Client;
use crate::engine::Node;
use crate::grain::{Context, Grain, TopicEvent};
#[cfg(feature = "json")]
use crate::message::json;
use crate::message::{Interface, Updates};

/// What the name of a topic's interface begins with.
const PREFIX: &str = "$topic.";
const LONGEST_NAME: usize = 128;
/// An event leaves room in its post for its headers, and for the names of its topic and subscriber.
const LARGEST_EVENT: usize = 960 << 10;

/// Names a kind of event stream, and the type of its events. Each key has a stream of its own.
///
/// ```
/// # use orleans::prelude::*;
/// use orleans::{Durable, Topic, TopicEvent};
///
/// const PAID: Topic<u64> = Topic::new("paid");
///
/// # #[orleans::interface(name = "audit", key = String)]
/// # trait Audit { async fn total(&self) -> u64; }
/// struct AuditGrain {
///     total: Durable<u64>,
/// }
///
/// impl Grain for AuditGrain {
///     type Ref = AuditRef;
///
///     async fn activate(cx: Context<Self>) -> Result<Self> {
///         Ok(Self { total: cx.durable("total").await? })
///     }
///
///     async fn on_topic(&mut self, event: TopicEvent) -> Result<()> {
///         let sum: u64 = event.decode()?;
///         self.total.update(|it| *it += sum)
///     }
/// }
/// # impl Audit for AuditGrain {
/// #     async fn total(&self) -> u64 { *self.total.get() }
/// # }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<()> {
/// let silo = Silo::builder().grain::<AuditGrain>().topic(PAID.implicit::<AuditRef>());
/// let silo = silo.store("memory:").start().await?;
/// silo.client().topic(&PAID, "ada".to_owned()).publish(5).await?;
/// # while silo.client().grain::<AuditRef>("ada").total().await? != 5 {}
/// # silo.shutdown().await }
/// ```
pub struct Topic<T> {
    pub(crate) settings: Settings,
    events: PhantomData<fn() -> T>,
}

/// What a silo knows of a topic that it hosts.
#[derive(Clone)]
pub(crate) struct Settings {
    name: &'static str,
    retain: Duration,
    /// The interfaces whose grain of the same key subscribes.
    implicit: Vec<&'static str>,
    /// Set by the silo that hosts it.
    #[cfg(feature = "json")]
    pub(crate) json: Option<JsonEvents>,
}

/// What knows a topic's type of event as JSON.
#[cfg(feature = "json")]
#[derive(Clone, Copy)]
pub(crate) struct JsonEvents {
    pub(crate) subject: json::Subject,
    convert: fn(&[u8], &mut Vec<u8>) -> Result<()>,
}

/// The topics that a silo hosts, by the names of their interfaces. It is a service of the silo.
#[derive(Clone, Default)]
pub(crate) struct Hosted(pub(crate) BTreeMap<&'static str, Settings>);

impl<T> Topic<T> {
    /// A topic with this name, of 1 to 128 ASCII letters, digits, `_`, `-` or `.`.
    pub const fn new(name: &'static str) -> Self {
        let settings = Settings {
            name,
            retain: Duration::from_secs(7 * 24 * 60 * 60),
            implicit: Vec::new(),
            #[cfg(feature = "json")]
            json: None,
        };
        Self {
            settings,
            events: PhantomData,
        }
    }

    /// Deletes events once they are this old, or up to a tenth older, whether or not every subscriber
    /// has had them. The default is 7 days.
    pub const fn retain(mut self, age: Duration) -> Self {
        self.settings.retain = age;
        self
    }

    /// Subscribes, to each key's stream, the `R` with the same key. It gets the events that are
    /// published from the time that a silo hosts the topic so.
    pub fn implicit<R: GrainRef>(mut self) -> Self {
        self.settings.implicit.push(R::INTERFACE);
        self
    }
}

impl<T: Serialize + DeserializeOwned> Topic<T> {
    /// The settings of a silo that hosts it.
    pub(crate) fn hosted(self) -> Settings {
        Settings {
            #[cfg(feature = "json")]
            json: Some(JsonEvents {
                subject: json::subject::<T>(),
                convert: |stored, text| json::encode(&codec::decode::<T>(stored)?, text),
            }),
            ..self.settings
        }
    }
}

impl Settings {
    /// A stored event as JSON.
    fn to_json(&self, stored: &[u8]) -> Result<bytes::Bytes> {
        #[cfg(feature = "json")]
        if let Some(json) = self.json {
            let mut text = Vec::new();
            return (json.convert)(stored, &mut text).map(|()| text.into());
        }
        let _ = stored;
        Err(Error::not_run(
            ErrorKind::Config,
            "the topic's silo lacks the feature `json`",
        ))
    }
    pub(crate) fn check(&self) -> Result<()> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte);
        if (1..=LONGEST_NAME).contains(&self.name.len()) && self.name.bytes().all(is_allowed) {
            return Ok(());
        }
        let message = format_args!(
            "the topic `{}`: a name is 1 to 128 ASCII letters, digits, `_`, `-` or `.`",
            self.name
        );
        Err(Error::not_run(ErrorKind::Config, message))
    }

    /// The interface of this topic's grains. One is kept for each name, for good.
    pub(crate) fn interface(&self) -> &'static Interface {
        static ALL: LazyLock<Mutex<BTreeMap<&str, &Interface>>> =
            LazyLock::new(|| Mutex::new(BTreeMap::new(), &Contentions::default()));
        ALL.lock().entry(self.name).or_insert_with(|| {
            Box::leak(Box::new(Interface {
                name: [PREFIX, self.name].concat().leak(),
                ..*LogRef::__interface()
            }))
        })
    }
}

impl<T> Clone for Topic<T> {
    fn clone(&self) -> Self {
        Self {
            settings: self.settings.clone(),
            events: PhantomData,
        }
    }
}

impl<T> fmt::Debug for Topic<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Topic").field(&self.settings.name).finish()
    }
}

/// The stream of one topic and key. What it does is stored as a [`Post`], so it is a part of the
/// running transaction, and waits for a silo that hosts the topic if there is none yet.
pub struct TopicRef<T> {
    log: Result<LogRef>,
    manner: Manner,
    events: PhantomData<fn() -> T>,
}

impl<T> TopicRef<T> {
    fn new(node: &Arc<Node>, topic: &Topic<T>, key: &impl Key) -> Self {
        let key = KeyText::of(key);
        let log = topic.settings.check().map(|()| {
            let entry = node.entry(topic.settings.interface(), key.as_bytes());
            Reference::to(AnyKey::from(key), entry)
        });
        Self {
            log,
            manner: Manner::default(),
            events: PhantomData,
        }
    }

    /// Sets a header on all that is done through this, as [`Call::header`](crate::Call::header) does.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.manner.headers.push((name.into(), value.into()));
        self
    }

    /// As [`read`](Self::read), for the gateway. The events' values are JSON.
    #[cfg(feature = "json")]
    pub(crate) async fn read_json(
        self,
        from: u64,
        headers: Vec<(String, String)>,
    ) -> Result<Updates<TopicEvent>> {
        let (log, manner) = (
            self.log?,
            Manner {
                headers,
                is_for_gateway: true,
            },
        );
        manner.apply(log.read(u64::MAX, true)).await?;
        Ok(reader::read(Ok(log), manner, from))
    }

    fn post(&self, make: impl FnOnce(&LogRef) -> Result<Post>) -> Post {
        let made = self.log.as_ref().map_err(Error::clone).and_then(make);
        made.unwrap_or_else(|error| Post::new(Err(error)))
    }

    /// Has `grain` get the events in [`on_topic`](Grain::on_topic): those from the offset `from`, or
    /// with `None` those that are published later.
    ///
    /// For a grain that subscribes already, `None` changes nothing, and an offset replays from there.
    pub fn subscribe(&self, grain: &impl GrainRef, from: Option<u64>) -> Post {
        self.post(|log| {
            Ok(self
                .manner
                .apply(log.subscribe(subscriber(grain)?, from))
                .post())
        })
    }

    /// Ends a subscription. Events that are on their way may still arrive.
    pub fn unsubscribe(&self, grain: &impl GrainRef) -> Post {
        self.post(|log| {
            Ok(self
                .manner
                .apply(log.unsubscribe(subscriber(grain)?))
                .post())
        })
    }

    /// The events from the offset `from` on, and then each as it is published. The first has offset 0.
    ///
    /// The stream goes on by itself, with no gap or repeat, when the topic moves or its silo crashes.
    /// It ends only with an error that trying again can't cure, such as `Denied`.
    pub fn read(&self, from: u64) -> Updates<TopicEvent> {
        reader::read(self.log.clone(), self.manner.clone(), from)
    }

    /// The posts to this stream that have failed for good, such as events that a filter refused. Those
    /// that a subscriber failed on are [that grain's](Client::dead_letters).
    pub async fn dead_letters(&self) -> Result<Vec<DeadLetter>> {
        letters_of(self.log.clone()?.__reference().attached_entry()).await
    }
}

impl<T: Serialize + DeserializeOwned> TopicRef<T> {
    /// Adds an event of up to 960 KiB. Subscribers get it with the headers that the post has.
    pub fn publish(&self, event: T) -> Post {
        self.post(|log| {
            let mut bytes = Vec::new();
            codec::encode_state(&event, &mut bytes, &mut codec::Structs::default())?;
            check_size(&bytes)?;
            Ok(self.manner.apply(log.publish(bytes.into())).post())
        })
    }
}

fn check_size(event: &[u8]) -> Result<()> {
    if event.len() <= LARGEST_EVENT {
        return Ok(());
    }
    let size = event.len();
    let message = format_args!("the event takes {size} bytes, over the limit of {LARGEST_EVENT}");
    Err(Error::not_run(ErrorKind::TooLarge, message))
}

fn subscriber<R: GrainRef>(grain: &R) -> Result<Subscriber> {
    let text = KeyText::of(grain.key());
    key::check_length(text.as_bytes())?;
    Ok(Subscriber {
        interface: R::INTERFACE.to_owned(),
        key: String::from_utf8_lossy(text.as_bytes()).into_owned(),
    })
}

impl<T> Clone for TopicRef<T> {
    fn clone(&self) -> Self {
        Self {
            log: self.log.clone(),
            manner: self.manner.clone(),
            events: PhantomData,
        }
    }
}

impl<T> fmt::Debug for TopicRef<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = self.log.as_ref().map(GrainRef::key);
        f.debug_tuple("TopicRef").field(&key).finish()
    }
}

impl<G: Grain> Context<G> {
    /// The stream of `topic` with this key.
    pub fn topic<T>(&self, topic: &Topic<T>, key: impl Key) -> TopicRef<T> {
        TopicRef::new(self.entry.node(), topic, &key)
    }
}

impl Client {
    /// The stream of `topic` with this key.
    pub fn topic<T>(&self, topic: &Topic<T>, key: impl Key) -> TopicRef<T> {
        TopicRef::new(&self.node, topic, &key)
    }
}
