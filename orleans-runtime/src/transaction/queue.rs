//! The sealed transactions of a silo, and how they are gathered into commits.
//!
//! A grain has one commit in flight. Transactions of a batch that share a grain of this silo merge
//! into one commit, and so share its fate.

#![allow(
    clippy::vec_box,
    reason = "a `Sealed` is large, and moves from list to list"
)]

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use orleans_core::store::limits::BATCH_ROWS;
use orleans_core::store::{Commit, NewPost, Part, TakenPost};
use smallvec::SmallVec;

use super::gathering::Gathering;
use super::hash_of;
use super::ledger::{Dropped, Ledger};
use super::root::{Remotes, Root};
use crate::message::Reply;
use crate::support::simulation::HashMap;

/// The most bytes in a batch of more than one transaction.
const BATCH_BYTES: usize = 1 << 20;

/// A transaction that waits for its commit.
pub(super) struct Sealed {
    pub(super) root: Root,
    pub(super) reply: Reply,
    /// Its grains in this silo.
    pub(super) ledgers: SmallVec<[Arc<Ledger>; 2]>,
    pub(super) remotes: Remotes,
    /// The parts of `remotes`.
    pub(super) parts: Vec<Part>,
    pub(super) posts: Vec<NewPost>,
    /// The post that it delivers.
    pub(super) taken: Option<TakenPost>,
    pub(super) rows: usize,
    pub(super) bytes: usize,
    pub(super) has_changes: bool,
    pub(super) span: tracing::Span,
}

impl Sealed {
    pub(super) fn id(&self) -> u64 {
        self.root.ticket.id
    }

    /// The hash of each grain, with its ledger's address if it is here.
    fn grains(&self) -> impl Iterator<Item = (u64, Option<usize>)> {
        let here = self.ledgers.iter().map(|it| {
            let address = Arc::as_ptr(it).addr();
            // The workers of one key share nothing, so they need not wait for each other.
            let worker = if it.entry.is_stateless_worker() {
                address
            } else {
                0
            };
            (hash_of(&it.entry) ^ worker as u64, Some(address))
        });
        here.chain(self.remotes.grains.iter().map(|&(_, hash)| (hash, None)))
    }

    /// Undoes it in this silo, with all that builds on it.
    pub(super) fn undo(&self, dropped: &mut Dropped) {
        if let Some(delivery) = &self.root.wrapped.delivery {
            delivery.is_broken.store(true, SeqCst);
        }
        (self.ledgers.iter()).for_each(|ledger| ledger.undo_sealed(self.id(), dropped));
    }
}

/// The transactions of one commit, in the order of their seals.
#[derive(Default)]
pub(super) struct Group {
    pub(super) members: SmallVec<[Box<Sealed>; 1]>,
    /// Each ledger, and how many of the members it has a part in.
    pub(super) ledgers: SmallVec<[(Arc<Ledger>, usize); 2]>,
}

impl Group {
    fn commit(&mut self) -> Commit {
        let here = self.ledgers.iter();
        let here = here.filter_map(|(ledger, count)| ledger.part(*count));
        let elsewhere = self.members.iter_mut().flat_map(|it| it.parts.drain(..));
        let mut commit = Commit::new(here.chain(elsewhere).collect());
        for member in &mut self.members {
            commit.posts.append(&mut member.posts);
            commit.taken.extend(member.taken.take());
        }
        commit
    }
}

/// What the store is sent for some groups.
pub(super) struct Shipment {
    pub(super) commits: Arc<[Commit]>,
    /// Whether each group has a commit. One with no rows has only waited for those that it built on.
    pub(super) has_commit: Vec<bool>,
}

impl Shipment {
    pub(super) fn of(groups: &mut [Group]) -> Self {
        let mut commits = Vec::from_iter(groups.iter_mut().map(Group::commit));
        let has_commit = commits.iter().map(|it| it.rows() > 0).collect();
        commits.retain(|it| it.rows() > 0);
        Self {
            commits: commits.into(),
            has_commit,
        }
    }
}

#[derive(Default)]
pub(super) struct Queue {
    sealed: VecDeque<Box<Sealed>>,
    pub(super) gathering: Gathering,
    /// The hashes of the grains that have a commit in flight.
    in_flight: HashMap<u64, ()>,
    /// Whether any has been undone since the queue was last searched to its end.
    has_undone: bool,
    pub(super) is_closed: bool,
}

/// What [`Queue::take_batch`] gives.
#[derive(Default)]
pub(super) struct Batch {
    pub(super) groups: Vec<Group>,
    /// Transactions that built on one that was undone. They are undone too.
    pub(super) undone: Vec<Box<Sealed>>,
    /// Whether the batch is full, and more could be sent.
    pub(super) has_more: bool,
    pub(super) load: Load,
}

/// What counts against the limits of a batch.
#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    rows: usize,
    bytes: usize,
}

/// A grain's place in a batch.
struct Placed {
    ledger: Option<usize>,
    /// The first transaction that has it.
    first: usize,
}

impl Queue {
    pub(super) fn push(&mut self, sealed: Box<Sealed>) {
        self.sealed.push_back(sealed);
    }

    /// Takes the transactions that can be committed now, and that fit in a batch beside `load`.
    pub(super) fn take_batch(&mut self, mut load: Load, dropped: &mut Dropped) -> Batch {
        let (mut batch, mut taken, mut waiting) = (Batch::default(), Vec::new(), VecDeque::new());
        let mut placed = HashMap::<u64, Placed>::default();
        let mut blocked = HashMap::<u64, ()>::default();
        let mut merges = Merges::default();
        while let Some(next) = self.sealed.pop_front() {
            let is_out_of_order = (next.root.wrapped.delivery.iter()).any(|it| it.is_broken());
            let has_lost_base = || !next.ledgers.iter().all(|it| it.has_sealed(next.id()));
            if is_out_of_order || (self.has_undone && has_lost_base()) {
                self.has_undone = true;
                next.undo(dropped);
                batch.undone.push(next);
                continue;
            }
            let (rows, bytes) = (load.rows + next.rows.max(1), load.bytes + next.bytes);
            if load.rows > 0 && (rows > BATCH_ROWS || bytes > BATCH_BYTES) {
                self.sealed.push_front(next);
                batch.has_more = true;
                break;
            }
            let grains = SmallVec::<[_; 4]>::from_iter(next.grains());
            // Two instances of one grain expect different versions, so they can't share a commit.
            let must_wait = |(hash, ledger): &(u64, Option<usize>)| {
                let is_other = |it: &Placed| it.ledger.is_none() || it.ledger != *ledger;
                self.in_flight.contains_key(hash)
                    || blocked.contains_key(hash)
                    || placed.get(hash).is_some_and(is_other)
            };
            if grains.iter().any(must_wait) {
                blocked.extend(grains.iter().map(|&(hash, _)| (hash, ())));
                waiting.push_back(next);
                continue;
            }
            let first = merges.add();
            for (hash, ledger) in grains {
                let place = placed.entry(hash).or_insert(Placed { ledger, first });
                merges.join(place.first, first);
            }
            load = Load { rows, bytes };
            taken.push(next);
        }
        self.has_undone &= batch.has_more;
        waiting.append(&mut self.sealed);
        self.sealed = waiting;
        self.in_flight.extend(placed.keys().map(|&hash| (hash, ())));
        (batch.groups, batch.load) = (merges.groups(taken), load);
        batch
    }

    /// Records that the store has answered for `group`.
    pub(super) fn land(&mut self, group: &Group, is_undone: bool) {
        self.has_undone |= is_undone;
        for (hash, _) in group.members.iter().flat_map(|it| it.grains()) {
            self.in_flight.remove(&hash);
        }
    }

    /// Takes every transaction, and refuses later ones.
    pub(super) fn close(&mut self) -> VecDeque<Box<Sealed>> {
        self.is_closed = true;
        std::mem::take(&mut self.sealed)
    }
}

/// Which transactions of a batch share a commit. Each points to an earlier one, or to itself.
#[derive(Default)]
struct Merges(Vec<usize>);

impl Merges {
    fn add(&mut self) -> usize {
        self.0.push(self.0.len());
        self.0.len() - 1
    }

    fn first_with(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.first_with(one), self.first_with(other));
        self.0[one.max(other)] = one.min(other);
    }

    fn groups(mut self, members: Vec<Box<Sealed>>) -> Vec<Group> {
        let mut groups = Vec::<Group>::with_capacity(members.len());
        let mut group_of = vec![0; members.len()];
        let mut place_of = HashMap::<usize, usize>::default();
        for (index, member) in members.into_iter().enumerate() {
            let first = self.first_with(index);
            if first == index {
                group_of[index] = groups.len();
                groups.push(Group::default());
            }
            let group = &mut groups[group_of[first]];
            for ledger in &member.ledgers {
                let place = *(place_of.entry(Arc::as_ptr(ledger).addr())).or_insert_with(|| {
                    group.ledgers.push((ledger.clone(), 0));
                    group.ledgers.len() - 1
                });
                group.ledgers[place].1 += 1;
            }
            group.members.push(member);
        }
        groups
    }
}
