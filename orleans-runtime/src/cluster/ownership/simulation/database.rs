//! The simulated database: the memory store, plus failovers that lose the latest commits.

use futures::FutureExt;
use orleans_core::store::{Cursor, MemoryStore, Renewal};

use crate::cluster::ownership::request::{Answer, Request};

#[derive(Default)]
pub(super) struct Database {
    store: MemoryStore,
    changes: Vec<Request>,
    timeline: u64,
    pub(super) load: Load,
}

/// What the database has been asked to do.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Load {
    pub(super) renewals: u64,
    pub(super) polls: u64,
    pub(super) polled_rows: u64,
    pub(super) changes: u64,
    pub(super) claimed_shards: u64,
}

impl Database {
    pub(super) fn execute(&mut self, request: &Request) -> Answer {
        match request {
            Request::Poll(_) => self.load.polls += 1,
            Request::Renew(_) => self.load.renewals += 1,
            _ => self.load.changes += 1,
        }
        if let Request::Claim(_, shards) = request {
            self.load.claimed_shards += shards.len() as u64;
        }
        let mut answer = match request {
            // The memory store is always on timeline 0.
            Request::Poll(since) => {
                let known = since.revision * u64::from(since.timeline == self.timeline);
                self.apply(&Request::Poll(Cursor::new(0, known)))
            }
            change => {
                self.changes.push(change.clone());
                self.apply(change)
            }
        };
        match &mut answer {
            Answer::Renewal(Renewal::Renewed { timeline }) => *timeline = self.timeline,
            Answer::View(view) => {
                view.cursor.timeline = self.timeline;
                self.load.polled_rows += (view.members.len() + view.shards.len()) as u64;
            }
            _ => {}
        }
        answer
    }

    pub(super) fn fail_over(&mut self, lost_commits: usize) {
        self.timeline += 1;
        self.store = MemoryStore::new();
        let kept = self.changes.len().saturating_sub(lost_commits);
        self.changes.truncate(kept);
        for change in &self.changes {
            self.apply(change);
        }
    }

    fn apply(&self, request: &Request) -> Answer {
        let answer = request.put_to(&self.store).now_or_never();
        answer.expect("the memory store never waits").unwrap()
    }
}
