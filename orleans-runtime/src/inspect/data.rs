//! Which grains there are, and what the store has of one. The fields are on the wire.

use std::collections::BinaryHeap;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use orleans_core::store::{
    Inbox, ItemQuery, PostQuery, PostRecord, RecordKey, StateValue, from_unix_millis, limits,
};
use orleans_core::{Error, Result, codec};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::cluster::{Cluster, GuardedStore};
use crate::engine::{GrainEntry, Node, SiloState};
use crate::transaction::posts;

/// How many values, collections and reminders of a grain are told of.
const MOST_NAMES: usize = 1000;
/// How many entries of each collection, and posts of each kind, at first.
const FIRST_PAGE: usize = 100;
const LATER_PAGE: usize = 1000;
/// What each of those counts for beside its value.
const OVERHEAD: usize = 100;

/// Which grains of an interface to list.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[must_use]
pub struct GrainQuery {
    interface: String,
    prefix: String,
    after: Option<String>,
    limit: usize,
    pub(crate) only_active: bool,
}

impl GrainQuery {
    /// The first 1,000.
    pub fn new(interface: impl Into<String>) -> Self {
        Self {
            interface: interface.into(),
            prefix: String::new(),
            after: None,
            limit: 1000,
            only_active: false,
        }
    }

    /// Only those whose key's text form begins so.
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self {
            prefix: prefix.into(),
            ..self
        }
    }

    /// Only those after this key, such as the last of the page before.
    pub fn after(self, key: impl Into<String>) -> Self {
        Self {
            after: Some(key.into()),
            ..self
        }
    }

    /// How many a page has at most, from 1 to 10,000.
    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// Only those that are active, without asking the store.
    pub fn only_active(self, only_active: bool) -> Self {
        Self {
            only_active,
            ..self
        }
    }

    pub(crate) fn page_size(&self) -> usize {
        self.limit.clamp(1, limits::PAGE_ROWS)
    }

    /// The least key that it may list.
    fn start(&self) -> String {
        let next = self.after.as_ref().map(|key| format!("{key}\0"));
        next.unwrap_or_default().max(self.prefix.clone())
    }
}

/// A grain in a list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ListedGrain {
    /// Its key, in the text form.
    pub key: String,
    /// Whether it has an instance.
    pub is_active: bool,
    /// Whether it has a value, a collection or a reminder, if the store was asked.
    pub is_stored: Option<bool>,
}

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

    fn record(&self, name: &str) -> RecordKey {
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
    bytes: Option<Bytes>,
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

/// It looks at every grain of the interface, off the workers, and holds one page.
pub(super) async fn active_keys(node: Arc<Node>, query: GrainQuery) -> Result<Vec<String>> {
    let scan = tokio::task::spawn_blocking(move || {
        let (start, limit, mut least) = (
            query.start(),
            query.page_size(),
            BinaryHeap::<String>::new(),
        );
        let note = |entry: &GrainEntry| {
            let (key, is_full) = (entry.key(), least.len() == limit);
            let is_wanted =
                entry.lifecycle.is_active() && key >= &*start && key.starts_with(&query.prefix);
            // A stateless worker's further activations have the same key.
            if is_wanted
                && entry.is_first_of_key()
                && !(is_full && least.peek().is_some_and(|last| key >= &**last))
            {
                least.push(key.to_owned());
                is_full.then(|| least.pop());
            }
            false
        };
        if let Some(of) = node
            .silo
            .as_ref()
            .and_then(|silo| silo.find(&query.interface))
        {
            of.catalog.select(note).for_each(drop);
        }
        least.into_sorted_vec()
    });
    scan.await.map_err(Error::failed)
}

pub(super) async fn stored_keys(silo: &SiloState, query: GrainQuery) -> Result<Vec<String>> {
    Inbox::new(&*query.interface, "").check()?;
    let Some(store) = Cluster::store_if_open(silo).await? else {
        return Ok(Vec::new());
    };
    let keys = store
        .upkeep()?
        .list_keys(&query.interface, &query.start(), query.page_size())
        .await?;
    Ok(keys
        .into_iter()
        .take_while(|key| key.starts_with(&query.prefix))
        .collect())
}

/// Reads one answer, within the bytes that it may have.
struct Reader {
    store: Arc<GuardedStore>,
    grain: GrainName,
    room: usize,
}

impl Reader {
    async fn open(silo: &SiloState, grain: GrainName) -> Result<Option<Self>> {
        grain.inbox().check()?;
        if let Some(of) = silo.find(&grain.interface) {
            (of.interface.check_key)(&grain.key)?;
        }
        let room = silo.config.limits.max_message / 4 * 3;
        Ok(Cluster::store_if_open(silo)
            .await?
            .map(|store| Self { store, grain, room }))
    }

    fn take(&mut self, bytes: usize) -> bool {
        self.room
            .checked_sub(bytes + OVERHEAD)
            .map(|left| self.room = left)
            .is_some()
    }

    fn value(&mut self, name: &str, StateValue { format, bytes, .. }: StateValue) -> StoredValue {
        let fits = self.take(name.len() + bytes.len());
        StoredValue {
            name: name.to_owned(),
            version: format,
            size: bytes.len(),
            bytes: fits.then_some(bytes),
        }
    }

    async fn values(&mut self, all: &mut StoredGrain) -> Result<()> {
        let rows = self
            .store
            .upkeep()?
            .list_states(&self.grain.record(""), MOST_NAMES + 1)
            .await?;
        let own = Vec::from_iter(
            rows.into_iter()
                .take_while(|row| *row.key.key == self.grain.key),
        );
        all.has_more |= own.len() > MOST_NAMES;
        for row in own.into_iter().filter(|row| &*row.key.name != "$head") {
            let name = row.key.name.to_string();
            match row.size {
                Some(size) if size > self.room => all.values.push(StoredValue {
                    name,
                    version: 0,
                    size,
                    bytes: None,
                }),
                Some(_) => {
                    let record = self.store.load_states(&[row.key]).await.remove(0)?;
                    all.values
                        .extend(record.value.map(|value| self.value(&name, value)));
                }
                None => {}
            }
        }
        Ok(())
    }

    async fn collection(
        &mut self,
        name: String,
        after: Option<String>,
        limit: usize,
    ) -> Result<StoredCollection> {
        let query = ItemQuery::after(self.grain.record(&name), after.map(Arc::from), limit + 1);
        let page = self.store.read_items(&[query]).await.remove(0)?;
        let is_cut = page
            .iter()
            .map(|item| item.value.bytes.len())
            .sum::<usize>()
            >= limits::PAGE_BYTES;
        let (found, mut entries) = (page.len(), Vec::new());
        for item in page.into_iter().take(limit) {
            // The next page has room for it. One that no page has room for is shown without its value.
            if item.item.len() + item.value.bytes.len() + OVERHEAD > self.room
                && (!entries.is_empty() || limit == FIRST_PAGE)
            {
                break;
            }
            entries.push(self.value(&item.item, item.value));
        }
        Ok(StoredCollection {
            name,
            has_more: is_cut || entries.len() < found,
            entries,
        })
    }

    async fn posts(&mut self, all: &mut StoredGrain) -> Result<()> {
        let (inbox, limit) = (self.grain.inbox(), FIRST_PAGE + 1);
        let delayed = self.store.upkeep()?.delayed_posts(&inbox, limit).await?;
        let queries = [
            PostQuery::waiting(inbox.clone(), limit, limits::PAGE_BYTES),
            PostQuery::dead(inbox, 0, limit, limits::PAGE_BYTES),
        ];
        let mut pages = self.store.read_posts(&queries).await.into_iter();
        let mut next = || pages.next().unwrap_or(Ok(Vec::new()));
        let delayed = delayed.into_iter().map(|(due, mut post): (_, PostRecord)| {
            post.retry_at = Some(from_unix_millis(due));
            post
        });
        for (status, page) in [
            (PostStatus::Waiting, next()?),
            (PostStatus::Delayed, delayed.collect()),
            (PostStatus::Dead, next()?),
        ] {
            all.has_more |= page.len() == limit
                || page.iter().map(|it| it.call.len()).sum::<usize>() >= limits::PAGE_BYTES;
            for post in page.into_iter().take(FIRST_PAGE) {
                let (method, arguments) = posts::describe(&post);
                let arguments = (!arguments.is_empty())
                    .then(|| self.value("arguments", StateValue::new(0, arguments)));
                let PostRecord {
                    id,
                    tries,
                    retry_at,
                    error,
                    ..
                } = post;
                let due = retry_at.filter(|_| status != PostStatus::Dead);
                all.posts.push(StoredPost {
                    id,
                    status,
                    method,
                    arguments,
                    due,
                    tries,
                    error,
                });
            }
        }
        Ok(())
    }
}

pub(super) async fn state(silo: &SiloState, grain: GrainName) -> Result<StoredGrain> {
    let mut all = StoredGrain::default();
    let Some(mut reader) = Reader::open(silo, grain).await? else {
        return Ok(all);
    };
    reader.values(&mut all).await?;
    let (store, inbox) = (reader.store.clone(), reader.grain.inbox());
    let reminders = store.list_reminders(&inbox.interface, &inbox.key).await?;
    all.has_more |= reminders.len() > MOST_NAMES;
    let reminders = reminders.into_iter().take(MOST_NAMES);
    all.reminders.extend(reminders.map(|it| StoredReminder {
        name: it.key.name.to_string(),
        due: from_unix_millis(it.due),
    }));
    if store.upkeep()?.has_commits().await? {
        reader.posts(&mut all).await?;
        let names = store.upkeep()?.list_collections(&inbox, MOST_NAMES).await?;
        all.has_more |= names.len() == MOST_NAMES;
        for name in names {
            all.collections
                .push(reader.collection(name, None, FIRST_PAGE).await?);
        }
    }
    Ok(all)
}

pub(super) async fn entries(
    silo: &SiloState,
    EntryQuery {
        grain,
        collection,
        after,
    }: EntryQuery,
) -> Result<StoredCollection> {
    match Reader::open(silo, grain).await? {
        Some(mut reader) => reader.collection(collection, after, LATER_PAGE).await,
        None => Ok(StoredCollection {
            name: collection,
            entries: Vec::new(),
            has_more: false,
        }),
    }
}
