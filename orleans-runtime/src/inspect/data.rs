//! Reads a grain's rows from the store, without running any of its code.

use std::sync::Arc;

use orleans_core::Result;
use orleans_core::store::{ItemQuery, PostQuery, PostRecord, StateValue, from_unix_millis, limits};

use super::stored::{
    EntryQuery, GrainName, PostStatus, StoredCollection, StoredGrain, StoredPost, StoredReminder,
    StoredValue,
};
use crate::cluster::{Cluster, GuardedStore};
use crate::engine::SiloState;
use crate::transaction::posts;

/// How many values, collections and reminders of a grain are told of.
const MOST_NAMES: usize = 1000;
/// How many entries of each collection, and posts of each kind, at first.
const FIRST_PAGE: usize = 100;
const LATER_PAGE: usize = 1000;
/// What each of those counts for beside its value.
const OVERHEAD: usize = 100;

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
