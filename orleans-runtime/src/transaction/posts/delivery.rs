//! Delivers the posts of one inbox, in order. Each starts once the one before is sealed, so that a
//! page of them shares a few commits.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use futures::future::{Either, select};
use orleans_core::queue::Deadline;
use orleans_core::store::{Inbox, PostChange, PostQuery, PostRecord, PostUpdate, TakenPost};
use orleans_core::{Error, ErrorKind, Outcome, Result};
use tokio::sync::Notify;
use tokio::time::sleep_until;

use super::Posts;
use super::inboxes::{MOST_OPEN, PERIOD, is_served};
use super::stored::{HOOK, StoredCall};
use crate::engine::{GrainEntry, Node, Outgoing, Pending, Receipt, Request};
use crate::message::{
    AnyValue, Delivery, Method, Reply, Rerun, RouteInfo, Wrapped, is_loss_of_grain,
};
use crate::reminders::{pause_after, wall_time};
use crate::support::catch_panic;
use crate::transaction::{silo_of, topics};

const PAGE: usize = 256;
/// The posts that the pages of all open inboxes share. Each can have one, and more would only make
/// other transactions queue behind them.
const ALL_PAGES: usize = 1024;
const PAGE_BYTES: usize = 64 << 10;
/// After this many pages, an inbox gives up its place if others are waiting for one.
const PAGES_IN_A_ROW: usize = 4;
/// A post becomes a dead letter when it has failed this often.
const MOST_TRIES: u32 = 10;
/// How often a post is run again at once, for causes that may last, before it waits for the next look.
const MOST_SETBACKS: u32 = 4;
/// How many senders' posts may be held up in one inbox before the others' are too.
const MOST_HELD: usize = 4096;

/// Delivers until no post can start. Gives whether that is because the last read found none.
pub(super) async fn empty(node: &Arc<Node>, inbox: &Inbox) -> bool {
    let (posts, silo) = (Posts::of(node), silo_of(node));
    let Some(of) = silo.find(&inbox.interface) else {
        return false;
    };
    let mut reader = Reader {
        entry: of.entry(node, inbox.key.as_bytes(), 0),
        inbox,
        held: BTreeMap::new(),
        is_broken: Arc::default(),
        sealed: Vec::new(),
        purges: 0,
    };
    let (mut pages, mut broken_pages) = (0, 0);
    loop {
        let gives_way = pages >= PAGES_IN_A_ROW && posts.inboxes.open_count() >= MOST_OPEN;
        let is_stuck = broken_pages > MOST_SETBACKS || reader.held.len() >= MOST_HELD;
        if gives_way || is_stuck || !is_served(node, inbox) {
            break;
        }
        posts.inboxes.clear_hint(inbox);
        let free = ALL_PAGES.saturating_sub(posts.held_posts.load(Relaxed));
        let share = ALL_PAGES / posts.inboxes.open_count().max(1);
        let limit = share.min(free / 2).clamp(1, PAGE);
        let mut _posts = Held::new(&posts.held_posts, limit);
        let mut query = PostQuery::waiting(inbox.clone(), limit, PAGE_BYTES);
        query.skipped_senders.extend(reader.held.keys());
        let reads = match reader.held.is_empty() {
            true => &posts.reads,
            false => &posts.skipping_reads,
        };
        reader.purges = posts.purges.load(Relaxed);
        let Ok(page) = reads.submit(query).await else {
            break;
        };
        let bytes: usize = page.iter().map(|post| post.call.len()).sum();
        _posts = Held::new(&posts.held_posts, page.len());
        let _bytes = Held::new(&posts.held_bytes, bytes);
        let is_last = page.len() < limit && bytes < PAGE_BYTES;
        let senders = Vec::from_iter(page.iter().map(|post| post.sender));
        match reader.deliver_page(page).await {
            true if is_last => return true,
            true => broken_pages = 0,
            false => broken_pages += 1,
        }
        // A page of held senders alone ends no hold or turn, or those behind them would starve.
        if senders.iter().any(|it| !reader.held.contains_key(it)) {
            let now = wall_time();
            reader.held.retain(|_, until| *until > now);
            pages += 1;
        }
    }
    posts.inboxes.look_again(None);
    false
}

/// Adds to a count until it is dropped.
struct Held<'a>(&'a AtomicUsize, usize);

impl<'a> Held<'a> {
    fn new(total: &'a AtomicUsize, count: usize) -> Self {
        total.fetch_add(count, Relaxed);
        Self(total, count)
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(self.1, Relaxed);
    }
}

struct Reader<'a> {
    entry: Arc<GrainEntry>,
    inbox: &'a Inbox,
    /// The senders whose first post must wait, and until when.
    held: BTreeMap<u64, SystemTime>,
    /// As in [`Delivery`], for the current page.
    is_broken: Arc<AtomicBool>,
    /// The deliveries of the current page that wait for their commits.
    sealed: Vec<Pending>,
    /// The silo's count of purges, from before the current page was read.
    purges: usize,
}

/// What came of a post.
enum Tried {
    Sealed,
    /// It must wait, and that is not its fault.
    Later,
    Failed(Error),
    /// Trying again would not help.
    Refused(String),
}

impl Reader<'_> {
    fn posts(&self) -> &Posts {
        Posts::of(self.entry.node())
    }

    /// Gives `false` if some of the page was undone, and must be read again.
    async fn deliver_page(&mut self, page: Vec<PostRecord>) -> bool {
        self.is_broken = Arc::default();
        for post in page {
            if self.is_broken.load(Relaxed) || self.held.len() >= MOST_HELD {
                break;
            }
            if self.held.contains_key(&post.sender) {
                continue;
            }
            if let Some(time) = post.retry_at.filter(|time| *time > wall_time()) {
                self.hold(post.sender, Some(time));
                continue;
            }
            let tried = match StoredCall::decode(&post.call) {
                Ok(call) => self.deliver(post.id, &call).await,
                Err(error) => Tried::Refused(error.to_string()),
            };
            if !self.is_broken.load(Relaxed) {
                self.record(&post, tried).await;
            }
        }
        let counters = &silo_of(self.entry.node()).transactions;
        let mut is_whole = true;
        for sealed in self.sealed.drain(..) {
            let reply = sealed.await;
            let is_committed = matches!(reply, Reply::Value(_));
            counters
                .posts_delivered
                .fetch_add(is_committed.into(), Relaxed);
            is_whole &= is_committed;
            catch_panic(|| drop(reply));
        }
        is_whole && !self.is_broken.load(Relaxed)
    }

    async fn deliver(&mut self, post: u64, call: &StoredCall) -> Tried {
        let method = self.entry.interface().method(&call.method).ok();
        let method = method.filter(|it| it.wrapper(false).is_ok());
        let has_hook = (self.entry.home()).is_some_and(|(_, of)| of.vtable.on_topic.is_some());
        // How many of a topic's events it takes.
        let mut events = match (method, call.method == HOOK) {
            (_, true) if call.peer.is_some() => return Tried::Refused("no topic sent it".into()),
            (_, true) if has_hook => topics::MOST_EVENTS,
            (Some(_), false) => 1,
            // A later deploy may have it.
            _ => return Tried::Later,
        };
        let mut rerun = None;
        loop {
            if self.posts().purges.load(Relaxed) != self.purges {
                self.is_broken.store(true, Relaxed);
                return Tried::Later;
            }
            let delivery = Arc::new(Delivery {
                post: TakenPost::waiting(self.inbox.clone(), post),
                is_broken: self.is_broken.clone(),
                sealed: Notify::new(),
                rerun: OnceLock::new(),
            });
            let mut pending = match self.start(method, call, (delivery.clone(), rerun), events) {
                Ok(pending) => pending,
                Err(error) => return Tried::Refused(error.to_string()),
            };
            let reply = match select(pin!(delivery.sealed.notified()), &mut pending).await {
                Either::Left(_) => None,
                Either::Right((reply, _)) => Some(reply),
            };
            let Some(reply) = reply else {
                self.sealed.push(pending);
                return Tried::Sealed;
            };
            match delivery.rerun.get() {
                Some(next) if next.setbacks <= MOST_SETBACKS && !delivery.is_broken() => {
                    if let Some(time) = next.not_before {
                        sleep_until(time).await;
                    }
                    rerun = Some(*next);
                }
                Some(_) => return Tried::Later,
                None => match self.judge(method, reply) {
                    // The events before the one that fails must take effect.
                    Tried::Failed(_) | Tried::Refused(_) if events > 1 => events /= 4,
                    tried => return tried,
                },
            }
        }
    }

    fn start(
        &self,
        method: Option<&'static Method>,
        call: &StoredCall,
        (delivery, rerun): (Arc<Delivery>, Option<Rerun>),
        events: usize,
    ) -> Result<Pending> {
        let wrapped = Wrapped {
            ticket: None,
            once: call.once.clone(),
            arguments: call.arguments.clone(),
            rerun,
            delivery: Some(delivery),
        };
        (self.entry.interface().check_key)(self.entry.key())?;
        let Some(method) = method else {
            return topics::deliver(&self.entry, wrapped, events);
        };
        let outgoing = Outgoing {
            request: Request {
                method: method.wrapper(false)?,
                arguments: AnyValue::new(wrapped),
                one_way: false,
            },
            headers: call.headers()?,
            deadline: Deadline::At(Deadline::LATEST),
            waiter: None,
            peer: (call.peer()?)
                .map(|peer| Receipt::free(peer, &silo_of(self.entry.node()).budget)),
            // If the grain has moved, its next silo reads the inbox itself.
            route: RouteInfo {
                may_redirect: true,
                ..RouteInfo::default()
            },
        };
        Ok(self.entry.clone().call(outgoing, None))
    }

    /// What a reply that came before any seal says of its post.
    fn judge(&self, method: Option<&Method>, reply: Reply) -> Tried {
        let silo = silo_of(self.entry.node());
        let has_store_failed = || {
            let shards = silo.shards.as_ref();
            shards.is_some_and(|it| it.has_store_failed_within(silo.config.activate_timeout))
        };
        let tried = match (&reply, method) {
            (Reply::App(error), Some(method)) => Tried::Refused(describe(method, error)),
            (Reply::Error(error), _) => match (error.kind(), error.outcome()) {
                (ErrorKind::Storage, _) | (ErrorKind::Overloaded, Outcome::NotRun) => Tried::Later,
                // Such as a `once` key that has been used with other arguments.
                (ErrorKind::Config, Outcome::NotRun) => Tried::Refused(error.to_string()),
                (ErrorKind::ActivationFailed, _) if has_store_failed() => Tried::Later,
                _ if is_loss_of_grain(error) => Tried::Later,
                _ => Tried::Failed(error.clone()),
            },
            _ => Tried::Later,
        };
        catch_panic(|| drop(reply));
        tried
    }

    /// Stores a failure. Until that is done, and for as long as the post may be tried again, its
    /// sender's later posts wait.
    async fn record(&mut self, post: &PostRecord, tried: Tried) {
        let (grain, id, tries) = (&self.entry, post.id, post.tries.saturating_add(1));
        let change = match tried {
            Tried::Sealed => return,
            Tried::Later => None,
            Tried::Failed(error) if tries < MOST_TRIES => {
                let error = format!("{error:#}");
                tracing::warn!(%grain, id, tries, %error, "a post failed, and will be retried");
                Some(PostChange::Failed {
                    tries,
                    retry_at: wall_time() + pause_after(tries),
                    error,
                })
            }
            Tried::Failed(error) => Some(dead(grain, id, format!("{error:#}"))),
            Tried::Refused(error) => Some(dead(grain, id, error)),
        };
        let (mut is_dead, mut retry_at) = (false, None);
        if let Some(change) = change {
            (silo_of(grain.node()).transactions.posts_failed).fetch_add(1, Relaxed);
            if let PostChange::Failed { retry_at: at, .. } = change {
                retry_at = Some(at);
            }
            let update = PostUpdate::new(self.inbox.clone(), id, change);
            is_dead = self.posts().updates.submit(update).await.is_ok() && retry_at.is_none();
        }
        if !is_dead {
            self.hold(post.sender, retry_at);
        }
    }

    fn hold(&mut self, sender: u64, until: Option<SystemTime>) {
        (self.held).insert(sender, until.unwrap_or_else(|| wall_time() + PERIOD));
        self.posts().inboxes.look_again(until);
    }
}

fn dead(grain: &GrainEntry, id: u64, error: String) -> PostChange {
    tracing::error!(%grain, id, error = %error.escape_debug(), "a post has become a dead letter");
    PostChange::Dead { error }
}

/// An `App` error as text.
fn describe(method: &Method, error: &AnyValue) -> String {
    let mut text = None;
    catch_panic(|| text = (method.describe_app_error)(error));
    text.unwrap_or_else(|| "the method gave an `App` error".to_owned())
}
