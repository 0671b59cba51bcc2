//! Dead letters: posts that have failed for good, and wait for someone to decide.

use std::collections::BTreeSet;
use std::slice;
use std::sync::Arc;

use bytes::Bytes;
use orleans_core::store::{
    Commit, Inbox, NewPost, PostChange, PostQuery, PostRecord, PostUpdate, TakenPost, Verdict,
};
use orleans_core::{Error, ErrorKind, Result, key};
use serde::{Deserialize, Serialize};

use super::delivery::MOST_HELD;
use super::requests::{explained, silo_entry};
use super::stored::{HOOK, StoredCall};
use super::{Posts, client_as_sender, inboxes};
use crate::call::future::Call;
use crate::call::reference::GrainRef;
use crate::client::Client;
use crate::cluster::Cluster;
use crate::engine::{GrainEntry, Node};
use crate::message::{AnyValue, Peer, Reply, Value, audit};
use crate::reminders::wall_time;
use crate::transaction::notices::Notices;
use crate::transaction::{Transactions, cluster_of, silo_of, topics};

const PAGE: usize = 256;
const PAGE_BYTES: usize = 4 << 20;
/// The most letters that one call of `dead_letters` gives.
const MOST_LETTERS: usize = 10_000;

/// A post whose method gave an `App` error, or failed ten times. It is kept until it is
/// [retried](Client::retry_letter) or [discarded](Client::discard_letter).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeadLetter {
    interface: String,
    key: String,
    id: u64,
    method: String,
    error: String,
}

impl DeadLetter {
    /// Its number, which no other post of the cluster has.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The method that it calls, or `on_topic` for a topic's events.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// Why its last try failed.
    pub fn error(&self) -> &str {
        &self.error
    }
}

/// Asks for a page of one grain's dead letters.
#[derive(Serialize, Deserialize)]
pub(super) struct Letters {
    interface: String,
    key: String,
    after: u64,
}

/// Asks for a page of the keys that have any.
#[derive(Serialize, Deserialize)]
pub(super) struct Inboxes {
    interface: String,
    after: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Change {
    interface: String,
    key: String,
    id: u64,
    /// Otherwise it is discarded.
    retry: bool,
}

impl Client {
    /// The dead letters of one grain, oldest first, and at most 10,000.
    pub async fn dead_letters(&self, to: &impl GrainRef) -> Result<Vec<DeadLetter>> {
        fn interface<R: GrainRef>(_: &R) -> &'static str {
            R::INTERFACE
        }
        let key = key::KeyText::of(to.key());
        dead_letters(
            self,
            interface(to),
            &String::from_utf8_lossy(key.as_bytes()),
        )
        .await
    }

    /// Puts a dead letter back in its inbox, with ten more tries. Later posts of its sender have not
    /// waited for it. It fails as `Conflict` if the letter has been retried or discarded already.
    pub async fn retry_letter(&self, letter: &DeadLetter) -> Result<()> {
        change_letter(self, (&letter.interface, &letter.key), letter.id, true).await
    }

    /// Deletes a dead letter. For a topic's events, the subscriber then passes over the one that
    /// failed. It fails as [`retry_letter`](Self::retry_letter) does.
    pub async fn discard_letter(&self, letter: &DeadLetter) -> Result<()> {
        change_letter(self, (&letter.interface, &letter.key), letter.id, false).await
    }
}

async fn ask<T: Value>(client: &Client, name: &str, arguments: impl Send + 'static) -> Result<T> {
    let entry = silo_entry(&client.node);
    let (method, arguments) = (entry.interface().method(name)?, AnyValue::new(arguments));
    let call = Call::<T>::new(Ok(entry), method, arguments, Reply::into_result);
    call.await.map_err(explained)
}

/// As [`Client::dead_letters`], given the text form of the grain's key.
pub async fn dead_letters(client: &Client, interface: &str, key: &str) -> Result<Vec<DeadLetter>> {
    let mut all = Vec::<DeadLetter>::new();
    while all.len() < MOST_LETTERS {
        let question = Letters {
            interface: interface.to_owned(),
            key: key.to_owned(),
            after: all.last().map_or(0, DeadLetter::id),
        };
        match ask::<Vec<_>>(client, "dead_letters", question).await? {
            page if page.is_empty() => break,
            page => all.extend(page),
        }
    }
    all.truncate(MOST_LETTERS);
    Ok(all)
}

pub(in crate::transaction) async fn letters_of(grain: &GrainEntry) -> Result<Vec<DeadLetter>> {
    let node = grain.node().clone();
    dead_letters(&Client { node }, grain.interface().name, grain.key()).await
}

/// A page of the keys of `interface` that have dead letters, in order. An empty one is the last.
pub async fn dead_inboxes(
    client: &Client,
    interface: &str,
    after: Option<String>,
) -> Result<Vec<String>> {
    let interface = interface.to_owned();
    ask(client, "dead_inboxes", Inboxes { interface, after }).await
}

/// Retries or discards a dead letter.
pub async fn change_letter(
    client: &Client,
    (interface, key): (&str, &str),
    id: u64,
    retry: bool,
) -> Result<()> {
    let change = Change {
        interface: interface.to_owned(),
        key: key.to_owned(),
        id,
        retry,
    };
    if ask(client, "change_letter", change).await? {
        return Ok(());
    }
    let message = format_args!("{interface}/{} has no dead letter {id}", key.escape_debug());
    Err(Error::not_run(ErrorKind::Conflict, message))
}

async fn prepared(node: &Node) -> Result<&Posts> {
    Transactions::of(node).prepare_store(silo_of(node)).await?;
    Ok(Posts::of(node))
}

pub(super) async fn read(node: &Node, question: Letters) -> Result<Vec<DeadLetter>> {
    let inbox = Inbox::new(&*question.interface, &*question.key);
    let query = PostQuery::dead(inbox, question.after, PAGE, PAGE_BYTES);
    let letter = |post: PostRecord| DeadLetter {
        interface: question.interface.clone(),
        key: question.key.clone(),
        id: post.id,
        method: describe(&post).0,
        error: post.error.unwrap_or_default(),
    };
    let page = prepared(node).await?.reads.submit(query).await?;
    Ok(page.into_iter().map(letter).collect())
}

pub(super) async fn list(node: &Node, question: Inboxes) -> Result<Vec<String>> {
    prepared(node).await?;
    let interface = Arc::<str>::from(question.interface);
    let after = (question.after).map(|key| Inbox::new(interface.clone(), key));
    let store = Cluster::required(silo_of(node))?.store().await?;
    let page = store
        .dead_inboxes(&[interface], after.as_ref(), PAGE)
        .await?;
    Ok(page.iter().map(|inbox| inbox.key.to_string()).collect())
}

pub(super) async fn change(node: &Arc<Node>, change: Change, asker: Option<&Peer>) -> Result<bool> {
    let action = format!(
        "{} dead letter {}",
        if change.retry { "retry" } else { "discard" },
        change.id
    );
    audit(asker, &action, &change.interface, &change.key);
    let (posts, inbox) = (
        prepared(node).await?,
        Inbox::new(change.interface, change.key),
    );
    let update = |how| {
        posts
            .updates
            .submit(PostUpdate::new(inbox.clone(), change.id, how))
    };
    if change.retry {
        let is_revived = update(PostChange::Revive).await?;
        let mut notices = Notices::default();
        inboxes::hint(node, &inbox, &mut notices);
        notices.send(node);
        return Ok(is_revived);
    }
    let query = PostQuery::dead(inbox.clone(), change.id.saturating_sub(1), 1, PAGE_BYTES);
    let found = posts.reads.submit(query).await?.pop();
    let Some(events) = found
        .filter(|it| it.id == change.id)
        .as_ref()
        .and_then(events_in)
    else {
        return update(PostChange::Discard).await;
    };
    pass_over(node, TakenPost::dead(inbox, change.id), &events, 1).await
}

/// Deletes a post of a topic's events, and has its subscription go on after the first `most` of them.
async fn pass_over(
    node: &Arc<Node>,
    post: TakenPost,
    events: &StoredCall,
    most: usize,
) -> Result<bool> {
    // In one commit, or its subscription could stay paused, or get the same events twice.
    let (topic, call) = topics::passing_over(&post.inbox, &events.arguments, most)?;
    let mut commit = Commit::new(Vec::new());
    let sender = client_as_sender(node.id);
    (commit.posts).push(NewPost::new(topic, sender, wall_time(), call.encode()?));
    commit.taken.push(post);
    let store = cluster_of(node).store().await?;
    let verdict = store.commit(slice::from_ref(&commit)).await.remove(0)?;
    let mut notices = Notices::default();
    inboxes::announce(node, &commit.posts, &mut notices);
    notices.send(node);
    Ok(verdict == Verdict::Applied(()))
}

/// Passes over the topics' events that wait for a grain, so that no subscription stays paused once the
/// grain's posts are deleted.
pub(crate) async fn pass_over_events(grain: &GrainEntry) -> Result<()> {
    if grain
        .home()
        .is_none_or(|(_, of)| of.vtable.on_topic.is_none())
    {
        return Ok(());
    }
    let (node, inbox) = (
        grain.node(),
        Inbox::new(grain.interface().name, grain.key()),
    );
    let posts = prepared(node).await?;
    let (mut waiting, mut after) = (PostQuery::waiting(inbox.clone(), PAGE, PAGE_BYTES), 0);
    // A topic sends nothing but events, one post at a time, so one post of each sender tells.
    while let page = posts.skipping_reads.submit(waiting.clone()).await?
        && !page.is_empty()
    {
        for post in &page {
            if let Some(events) = events_in(post) {
                pass_over(
                    node,
                    TakenPost::waiting(inbox.clone(), post.id),
                    &events,
                    usize::MAX,
                )
                .await?;
            }
        }
        let senders = BTreeSet::from_iter(page.iter().map(|post| post.sender));
        if waiting.skipped_senders.len() + senders.len() > MOST_HELD {
            break;
        }
        waiting.skipped_senders.extend(senders);
    }
    while let page = posts
        .reads
        .submit(PostQuery::dead(inbox.clone(), after, PAGE, PAGE_BYTES))
        .await?
        && let Some(last) = page.last()
    {
        after = last.id;
        for post in &page {
            if let Some(events) = events_in(post) {
                pass_over(
                    node,
                    TakenPost::dead(inbox.clone(), post.id),
                    &events,
                    usize::MAX,
                )
                .await?;
            }
        }
    }
    Ok(())
}

fn events_in(post: &PostRecord) -> Option<StoredCall> {
    StoredCall::decode(&post.call)
        .ok()
        .filter(|it| it.method == HOOK && it.peer.is_none())
}

/// The method that a stored post calls, and its arguments.
pub(crate) fn describe(post: &PostRecord) -> (String, Bytes) {
    match StoredCall::decode(&post.call) {
        Ok(call) if call.method == HOOK => ("on_topic".to_owned(), Bytes::new()),
        call => call.map(|it| (it.method, it.arguments)).unwrap_or_default(),
    }
}
