//! Dead letters: posts that have failed for good, and wait for someone to decide.

use std::slice;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use orleans_core::store::{
    Commit, Inbox, NewPost, PostChange, PostQuery, PostRecord, PostUpdate, TakenPost, Verdict,
};
use orleans_core::{Error, ErrorKind, Result, key};
use serde::{Deserialize, Serialize};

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
    let mut commit = Commit::new(Vec::new());
    commit
        .posts
        .push(passing_over(node, &inbox, &events, Some(1))?);
    commit.taken.push(TakenPost::dead(inbox, change.id));
    apply(node, commit).await
}

/// The post that has a subscription go on after the first `count` of `events`, or after its whole stream.
/// It must be in the commit that deletes theirs, or the subscription could stay paused, or repeat them.
fn passing_over(
    node: &Node,
    inbox: &Inbox,
    events: &StoredCall,
    count: Option<u64>,
) -> Result<NewPost> {
    let (topic, call) = topics::passing_over(inbox, &events.arguments, count)?;
    Ok(NewPost::new(
        topic,
        client_as_sender(node.id),
        wall_time(),
        call.encode()?,
    ))
}

async fn apply(node: &Arc<Node>, commit: Commit) -> Result<bool> {
    let store = cluster_of(node).store().await?;
    let verdict = store.commit(slice::from_ref(&commit)).await.remove(0)?;
    let mut notices = Notices::default();
    inboxes::announce(node, &commit.posts, &mut notices);
    notices.send(node);
    Ok(verdict == Verdict::Applied(()))
}

/// Deletes the waiting and dead posts of a grain that takes none meanwhile, and gives their number.
pub(crate) async fn purge_inbox(node: &Arc<Node>, inbox: &Inbox) -> Result<usize> {
    let (posts, mut count) = (prepared(node).await?, 0);
    for is_dead in [false, true] {
        let (query, taken): (_, fn(_, _) -> _) = match is_dead {
            false => (
                PostQuery::waiting(inbox.clone(), PAGE, PAGE_BYTES),
                TakenPost::waiting,
            ),
            true => (
                PostQuery::dead(inbox.clone(), 0, PAGE, PAGE_BYTES),
                TakenPost::dead,
            ),
        };
        while let page = posts.reads.submit(query.clone()).await?
            && !page.is_empty()
        {
            let mut commit = Commit::new(Vec::new());
            for post in &page {
                commit.taken.push(taken(inbox.clone(), post.id));
                commit.posts.extend(
                    events_in(post).and_then(|it| passing_over(node, inbox, &it, None).ok()),
                );
            }
            if apply(node, commit).await? {
                count += page.len();
                // What has come since is for the next instance.
                if page.len() < PAGE
                    && page.iter().map(|it| it.call.len()).sum::<usize>() < PAGE_BYTES
                {
                    break;
                }
            }
        }
    }
    posts.purges.fetch_add(1, Relaxed);
    Ok(count)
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
