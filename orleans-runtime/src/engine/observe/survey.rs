//! Finds the turns that are running now, by asking each busy activation.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use orleans_core::queue::{Contentions, Mutex};
use tokio::task::{coop, spawn_blocking};
use tokio::time::{Instant, sleep};

use crate::engine::{GrainEntry, Node};
use crate::message::Method;

/// Activations have so many pauses to answer in.
const PAUSES: usize = 50;
const PAUSE: Duration = Duration::from_millis(2);

/// A turn that has begun and not ended.
pub(crate) struct Sighting {
    pub(crate) entry: Arc<GrainEntry>,
    pub(crate) turn: &'static str,
    /// It has run for at least this long.
    pub(crate) age: Duration,
    pub(crate) wait: Wait,
}

pub(crate) enum Wait {
    /// For calls that it has made, of which this is one.
    Call(Arc<GrainEntry>, &'static Method),
    /// For the store, a timer or IO.
    Other,
    /// For nothing: it has held its thread for the whole survey.
    Thread,
}

/// Activations are known here by their entries' addresses.
pub(crate) struct Survey {
    /// What each has said, while a survey is under way.
    answers: Mutex<Option<HashMap<usize, Vec<Sighting>>>>,
    /// Held by that survey. It has the polls that held a thread at the last, and since when.
    blocked: tokio::sync::Mutex<HashMap<(usize, u32), Instant>>,
}

fn address(entry: &Arc<GrainEntry>) -> usize {
    Arc::as_ptr(entry).addr()
}

/// Ends a survey even if it is dropped, since its answers would keep the silo alive.
struct Open<'a>(&'a Survey);

impl Drop for Open<'_> {
    fn drop(&mut self) {
        let _unread = self.0.answers.lock().take();
    }
}

impl Survey {
    pub(crate) fn new(contentions: &Contentions) -> Self {
        Self {
            answers: Mutex::new(None, contentions),
            blocked: Default::default(),
        }
    }

    /// Takes an activation's turns, if anyone is asking.
    pub(in crate::engine) fn answer(
        &self,
        entry: &Arc<GrainEntry>,
        turns: impl Iterator<Item = Sighting>,
    ) {
        if let Some(answers) = &mut *self.answers.lock() {
            answers.insert(address(entry), turns.collect());
        }
    }
}

/// The silo's running turns, oldest first. It looks at every grain, off the workers, and takes up to a
/// tenth of a second more.
pub(crate) async fn running_turns(node: &Arc<Node>) -> Vec<Sighting> {
    let Some(silo) = &node.silo else {
        return Vec::new();
    };
    let mut blocked = silo.survey.blocked.lock().await;
    let own = node.clone();
    let scan = spawn_blocking(move || {
        let types = own.silo.iter().flat_map(|silo| &silo.types);
        let busy = types
            .flat_map(|of| of.catalog.select(|entry| !entry.mailbox.is_idle()))
            .flatten();
        Vec::from_iter(busy.map(|entry| (entry.lifecycle.last_poll(), entry)))
    });
    let mut silent = scan.await.unwrap_or_default();
    let (began, open) = (Instant::now(), Open(&silo.survey));
    *open.0.answers.lock() = Some(HashMap::default());
    for (_, entry) in &silent {
        entry.lifecycle.request_inspection();
        entry.wake();
        coop::consume_budget().await;
    }
    for _ in 0..PAUSES {
        if silent.is_empty() {
            break;
        }
        sleep(PAUSE).await;
        let answers = open.0.answers.lock();
        let has_answered = |entry| {
            answers
                .as_ref()
                .is_some_and(|it| it.contains_key(&address(entry)))
        };
        // One that has gone on to another poll, and still has not answered, has no turn that waits.
        silent = Vec::from_iter(
            silent
                .iter()
                .filter(|(poll, entry)| {
                    !has_answered(entry)
                        && !entry.mailbox.is_idle()
                        && (entry.lifecycle.last_poll() == *poll || entry.mailbox.is_running())
                })
                .cloned(),
        );
    }
    let answers = open.0.answers.lock().take().unwrap_or_default();
    let mut turns = Vec::from_iter(answers.into_values().flatten());
    let earlier = std::mem::take(&mut *blocked);
    for (poll, entry) in silent {
        if entry.mailbox.is_running() && entry.lifecycle.last_poll() == poll {
            let id = (address(&entry), poll);
            let since = *blocked
                .entry(id)
                .or_insert(earlier.get(&id).copied().unwrap_or(began));
            let turn = entry.lifecycle.last_polled_turn(entry.interface());
            turns.push(Sighting {
                entry,
                turn,
                age: since.elapsed(),
                wait: Wait::Thread,
            });
        }
    }
    turns.sort_by_key(|turn| std::cmp::Reverse(turn.age));
    turns
}
