//! Posts in memory.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Bound::{Excluded, Unbounded};

use crate::Result;
use crate::store::{
    Inbox, NewPost, PostChange, PostCounts, PostQuery, PostRecord, PostUpdate, Released, TakenPost,
    from_unix_millis, unix_millis_up,
};

#[derive(Default)]
pub(super) struct Posts {
    last_id: u64,
    by_id: HashMap<u64, Stored>,
    waiting: Inboxes,
    dead: Inboxes,
    /// Due times and ids.
    delayed: BTreeSet<(i64, u64)>,
}

struct Stored {
    inbox: Inbox,
    since: i64,
    record: PostRecord,
}

/// The ids in each inbox that has any.
#[derive(Default)]
struct Inboxes(BTreeMap<Inbox, BTreeSet<u64>>);

impl Inboxes {
    fn has(&self, inbox: &Inbox, id: u64) -> bool {
        self.0.get(inbox).is_some_and(|ids| ids.contains(&id))
    }

    fn add(&mut self, inbox: &Inbox, id: u64) {
        self.0.entry(inbox.clone()).or_default().insert(id);
    }

    fn remove(&mut self, inbox: &Inbox, id: u64) {
        if let Some(ids) = self.0.get_mut(inbox)
            && ids.remove(&id)
            && ids.is_empty()
        {
            self.0.remove(inbox);
        }
    }
}

impl Posts {
    pub(super) fn add(&mut self, post: &NewPost) {
        self.last_id += 1;
        let (id, since) = (self.last_id, post.since());
        if post.due.is_some() {
            self.delayed.insert((since, id));
        } else {
            self.waiting.add(&post.inbox, id);
        }
        let stored = Stored {
            inbox: post.inbox.clone(),
            since,
            record: PostRecord::new(id, post.sender, post.call.clone()),
        };
        self.by_id.insert(id, stored);
    }

    pub(super) fn delayed_for(&self, inbox: &Inbox) -> impl Iterator<Item = (i64, PostRecord)> {
        let delayed = self.delayed.iter().map(|(_, id)| &self.by_id[id]);
        delayed
            .filter(move |it| it.inbox == *inbox)
            .map(|it| (it.since, it.record.clone()))
    }

    /// Deletes the delayed ones, and gives their number.
    pub(super) fn purge(&mut self, inbox: &Inbox) -> usize {
        let purged = Vec::from_iter(
            self.delayed
                .extract_if(.., |(_, id)| self.by_id[id].inbox == *inbox),
        );
        purged
            .iter()
            .filter_map(|(_, id)| self.by_id.remove(id))
            .count()
    }

    pub(super) fn has(&self, post: &TakenPost) -> bool {
        self.inboxes(post.is_dead).has(&post.inbox, post.id)
    }

    pub(super) fn take(&mut self, post: &TakenPost) {
        self.by_id.remove(&post.id);
        self.waiting.remove(&post.inbox, post.id);
        self.dead.remove(&post.inbox, post.id);
    }

    pub(super) fn list(&self, is_dead: bool, starts: &[Inbox], limit: usize) -> Vec<Inbox> {
        let inboxes = starts.iter().flat_map(|start| {
            let later = self
                .inboxes(is_dead)
                .0
                .range(start..)
                .map(|(inbox, _)| inbox);
            later.take_while(|inbox| inbox.interface == start.interface)
        });
        inboxes.take(limit).cloned().collect()
    }

    fn inboxes(&self, is_dead: bool) -> &Inboxes {
        if is_dead { &self.dead } else { &self.waiting }
    }

    pub(super) fn read(&self, query: &PostQuery) -> Result<Vec<PostRecord>> {
        query.check()?;
        let ids = self.inboxes(query.is_dead).0.get(&query.inbox).into_iter();
        let ids = ids.flat_map(|ids| ids.range((Excluded(query.after), Unbounded)));
        let posts = ids.map(|id| &self.by_id[id].record);
        let skipped: HashSet<_> = query.skipped_senders.iter().collect();
        let posts = posts.filter(|post| !skipped.contains(&post.sender));
        let (mut page, mut bytes) = (Vec::new(), 0);
        for post in posts.take(query.limit) {
            page.push(post.clone());
            bytes += post.call.len();
            if bytes >= query.bytes {
                break;
            }
        }
        Ok(page)
    }

    pub(super) fn release(&mut self, now: i64, limit: usize) -> Released {
        let mut inboxes = Vec::new();
        while inboxes.len() < limit
            && self.delayed.first().is_some_and(|&(due, _)| due <= now)
            && let Some((_, id)) = self.delayed.pop_first()
        {
            let inbox = &self.by_id[&id].inbox;
            self.waiting.add(inbox, id);
            inboxes.push(inbox.clone());
        }
        let next_due = self.delayed.first().map(|&(due, _)| from_unix_millis(due));
        Released::new(inboxes, next_due)
    }

    pub(super) fn update(&mut self, update: &PostUpdate) -> Result<bool> {
        update.check()?;
        let (inbox, id, change) = (&update.inbox, update.id, &update.change);
        let applies = self.inboxes(change.is_for_dead()).has(inbox, id);
        let Some(Stored { record, .. }) = self.by_id.get_mut(&id).filter(|_| applies) else {
            return Ok(false);
        };
        (record.retry_at, record.error) = (None, change.error().map(Into::into));
        match *change {
            PostChange::Failed {
                tries, retry_at, ..
            } => {
                record.tries = tries;
                record.retry_at = Some(from_unix_millis(unix_millis_up(retry_at)));
            }
            PostChange::Dead { .. } => {
                self.waiting.remove(inbox, id);
                self.dead.add(inbox, id);
            }
            PostChange::Revive => {
                record.tries = 0;
                self.dead.remove(inbox, id);
                self.waiting.add(inbox, id);
            }
            PostChange::Discard => {
                self.dead.remove(inbox, id);
                self.by_id.remove(&id);
            }
        }
        Ok(true)
    }

    pub(super) fn count(&self) -> Vec<PostCounts> {
        let mut all = BTreeMap::new();
        for (&id, Stored { inbox, since, .. }) in &self.by_id {
            let none = || PostCounts::new(inbox.interface.clone());
            let counts = all.entry(&inbox.interface).or_insert_with(none);
            if self.waiting.has(inbox, id) {
                let since = from_unix_millis(*since);
                counts.waiting += 1;
                counts.oldest = Some(counts.oldest.map_or(since, |it| it.min(since)));
            } else if self.dead.has(inbox, id) {
                counts.dead += 1;
            } else {
                counts.delayed += 1;
            }
        }
        all.into_values().collect()
    }
}
