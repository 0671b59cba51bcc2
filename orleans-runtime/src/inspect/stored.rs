//! What the store has of one grain, as an operator is told it. The fields are on the wire.

use std::time::SystemTime;

use bytes::Bytes;
use orleans_core::store::{Inbox, RecordKey};
use orleans_core::{Error, Result, codec};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct GrainName {
    pub(super) interface: String,
    pub(super) key: String,
}

impl GrainName {
    pub(crate) fn new(interface: &str, key: &str) -> Self {
        Self {
            interface: interface.to_owned(),
            key: key.to_owned(),
        }
    }

    pub(super) fn record(&self, name: &str) -> RecordKey {
        RecordKey::new(&*self.interface, &*self.key, name)
    }

    pub(super) fn inbox(&self) -> Inbox {
        Inbox::new(&*self.interface, &*self.key)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct EntryQuery {
    pub(crate) grain: GrainName,
    pub(crate) collection: String,
    pub(crate) after: Option<String>,
}

/// What the store has of one grain.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredGrain {
    /// Its `Persistent` and `Durable` values.
    pub values: Vec<StoredValue>,
    /// Its maps and journals, and its receipts under the name `$once`.
    pub collections: Vec<StoredCollection>,
    /// Its reminders.
    pub reminders: Vec<StoredReminder>,
    /// The posts to it, up to 100 of each status.
    pub posts: Vec<StoredPost>,
    /// Whether any of those four lists is cut short.
    pub has_more: bool,
}

/// A value as it is stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredValue {
    /// Its name, or an entry's key. A journal's event has its number in hexadecimal, and its snapshot `-`.
    pub name: String,
    /// The `version` that the application wrote it under.
    pub version: u32,
    /// In bytes.
    pub size: usize,
    /// `None` if it would not fit in the answer.
    pub(super) bytes: Option<Bytes>,
}

impl StoredValue {
    /// Decodes it, as its own type or as one that takes any value. It fails as `TooLarge` if it was left
    /// out, which values are once they near the silo's `max_message`.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T> {
        let message = format_args!(
            "it has {} bytes, which did not fit in the answer",
            self.size
        );
        codec::decode(
            self.bytes
                .as_ref()
                .ok_or_else(|| Error::not_run(orleans_core::ErrorKind::TooLarge, message))?,
        )
    }
}

/// A page of a map or a journal.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredCollection {
    /// Its name.
    pub name: String,
    /// In the byte order of their keys.
    pub entries: Vec<StoredValue>,
    /// Whether [`Client::entries`](crate::Client::entries) may give more.
    pub has_more: bool,
}

/// A reminder as it is stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredReminder {
    /// Its name.
    pub name: String,
    /// Its next tick.
    pub due: SystemTime,
}

/// A post that has yet to take effect.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StoredPost {
    /// Its number.
    pub id: u64,
    /// What it waits for.
    pub status: PostStatus,
    /// The method that it calls, or `on_topic`.
    pub method: String,
    /// The arguments, unless it carries a topic's events.
    pub arguments: Option<StoredValue>,
    /// When it is due, if it is delayed or is to be tried again.
    pub due: Option<SystemTime>,
    /// How often it has failed.
    pub tries: u32,
    /// Why it last failed.
    pub error: Option<String>,
}

/// What a stored post waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PostStatus {
    /// Its turn.
    Waiting,
    /// Its time.
    Delayed,
    /// Somebody to retry or discard it.
    Dead,
}
