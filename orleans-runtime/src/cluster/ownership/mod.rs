//! Which shards a silo may serve: a state machine with no socket and no clock.
//!
//! Times and the store's answers go in. Requests for the store, and [`Effect`]s on the silo's
//! grains, come out. Times are on the silo's own monotonic clock, from any origin.
//!
//! Three rules keep a shard from being served twice:
//!
//! 1. It is served only after our own claim has raised its epoch, which shuts out every request
//!    that we sent about it before.
//! 2. It is released only when its grains have gone.
//! 3. It is served only while the lease is valid, which ends before anyone can evict us.
//!
//! A *large* silo has so many shards that the store takes seconds to change all their rows. Neither
//! its start, its drain nor a call waits for that: rows are changed in the background, and first
//! those of the shards that calls wait for.

mod answers;
mod condition;
mod lease;
mod members;
mod placement;
mod plan;
mod request;
mod shards;
#[cfg(test)]
mod simulation;

use std::collections::BTreeSet;
use std::time::Duration;

use orleans_core::store::{Cursor, Fence, IncarnationId, Member};

use self::condition::{Condition, LocalState, Roster};
use self::lease::Lease;
pub(crate) use self::lease::Pace;
use self::members::LiveMembers;
pub(crate) use self::request::{Answer, Next, Request, StoreTask};
use self::shards::Shards;
use super::map::{MappedSilo, ShardMap, SharedList};
use crate::engine::ShardId;

/// The most shards in one claim or release.
const BULK: usize = 4096;
/// A silo is large if its shards fill more claims than this.
const FEW_CLAIMS: usize = 4;

/// What the silo must do, in order, before the machine is given any more input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// No turn may start or reply from this time on.
    ServeUntil(Duration),
    Serve(ShardId, Fence),
    /// Let the shard's turns finish, deactivate its grains, and report it
    /// [`vacated`](Ownership::vacated).
    HandOff(ShardId),
    /// As `HandOff`, but cut the shard's turns short.
    Drop(ShardId),
    /// [`Ownership::map`] has changed.
    Remap,
}

impl Effect {
    /// The interface whose shard it is about.
    pub(crate) fn interface(&self) -> Option<usize> {
        match self {
            Self::Serve(id, _) | Self::HandOff(id) | Self::Drop(id) => Some(id.interface),
            Self::ServeUntil(_) | Self::Remap => None,
        }
    }
}

/// How a silo stands with its cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Standing {
    /// It has yet to join, or is joining again after it was evicted.
    #[default]
    Joining,
    /// It serves its shards.
    Ready,
    /// It could not renew its lease, and runs no grain until it can.
    Paused,
    /// It is handing its shards off.
    Draining,
    /// It has left for good.
    Left,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Joining,
    /// It is a member, but has yet to take the shards that are free for it.
    Claiming,
    Settled,
    /// The incarnation serves nothing any more, and the store must be told.
    Leaving,
    Left,
}

pub(crate) struct Ownership {
    me: Member,
    stage: Stage,
    pace: Pace,
    lease: Lease,
    members: LiveMembers,
    /// The members as the map has them.
    silos: SharedList<MappedSilo>,
    shards: Shards,
    /// [`BULK`], except in simulations.
    bulk: usize,
    /// Shards that calls wait for, and that we have yet to claim or release.
    awaited: BTreeSet<ShardId>,
    /// How many shards this incarnation's claims have won.
    won: u64,
    joined_at: Duration,
    /// Whether some shards may still be [`Provisional`](LocalState::Provisional).
    was_alone: bool,
    cursor: Cursor,
    /// The timeline that this incarnation has seen.
    timeline: Option<u64>,
    /// Whether this incarnation has polled since its last change to the store.
    is_current: bool,
    polled_at: Duration,
    poll_at: Duration,
    /// No change is asked of the store before this time.
    change_at: Duration,
    hand_off_at: Duration,
    effects: Vec<Effect>,
}

impl Ownership {
    /// `serving_alone` says that grains of any shard may be active already.
    pub(crate) fn new(me: Member, shards: u32, serving_alone: bool) -> Self {
        let local_state = match serving_alone {
            true => LocalState::Provisional,
            false => LocalState::Empty,
        };
        Self {
            stage: Stage::Joining,
            pace: Pace::of(me.lease),
            lease: Lease::new(me.lease),
            members: LiveMembers::default(),
            silos: SharedList::default(),
            shards: Shards::new(&me, shards, local_state),
            bulk: BULK,
            awaited: BTreeSet::new(),
            won: 0,
            joined_at: Duration::ZERO,
            was_alone: serving_alone,
            cursor: Cursor::default(),
            timeline: None,
            is_current: false,
            polled_at: Duration::ZERO,
            poll_at: Duration::ZERO,
            change_at: Duration::ZERO,
            hand_off_at: Duration::ZERO,
            effects: Vec::new(),
            me,
        }
    }

    pub(crate) fn id(&self) -> IncarnationId {
        self.me.id
    }

    /// Whether the map shows every change that this silo has made.
    pub(crate) fn is_current(&self) -> bool {
        self.is_current
    }

    pub(crate) fn is_large(&self) -> bool {
        self.shards.hosted * self.shards.count as usize > FEW_CLAIMS * self.bulk
    }

    /// A number that grows while claims make progress.
    pub(crate) fn shards_won(&self) -> u64 {
        self.won
    }

    pub(crate) fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    pub(crate) fn standing(&self, now: Duration) -> Standing {
        match self.stage {
            Stage::Left => Standing::Left,
            Stage::Settled if !self.lease.is_valid(now) => Standing::Paused,
            _ if self.me.draining => Standing::Draining,
            Stage::Settled => Standing::Ready,
            Stage::Joining | Stage::Claiming | Stage::Leaving => Standing::Joining,
        }
    }

    /// The last grain of a shard that was being handed off or dropped has gone.
    pub(crate) fn vacated(&mut self, shard: ShardId) {
        if self.shards.get(shard).local_state == LocalState::Vacating {
            self.shards.set_local_state(shard, LocalState::Empty);
        }
    }

    /// A call waits for this shard, so if it is to be claimed or released, that comes first.
    pub(crate) fn hurry(&mut self, shard: ShardId) {
        if self.can_hurry(shard) {
            self.awaited.insert(shard);
        }
    }

    /// The store refused a write under `fence`.
    pub(crate) fn fenced(&mut self, shard: ShardId, fence: Fence) {
        let known = self.shards.get(shard);
        let is_current = fence.owner == self.me.id && fence.epoch == known.row.epoch;
        if is_current && known.local_state != LocalState::Empty {
            self.drop_shard(shard);
            self.is_current = false;
            self.poll_soon();
        }
    }

    /// Hands the shard off and claims it again, which shuts out all that was sent under `fence`.
    pub(crate) fn renew_fence(&mut self, shard: ShardId, fence: Fence) {
        let epoch = fence.epoch;
        if fence.owner == self.me.id
            && self.shards.get(shard).local_state == (LocalState::Serving { epoch })
        {
            self.begin_handoff(shard);
        }
    }

    /// Another silo's map, heard while the store can't be reached, may show that we were evicted.
    pub(crate) fn observe_map(&mut self, map: &ShardMap, now: Duration) {
        let is_later = map.timeline != self.cursor.timeline || map.revision > self.cursor.revision;
        let is_in_it = map.silos.iter().any(|silo| silo.is(self.me.id));
        if self.standing(now) == Standing::Paused && is_later && !is_in_it {
            self.abandon("another silo says that it was evicted");
        }
    }

    /// Somebody waits for news, so poll soon.
    pub(crate) fn poll_soon(&mut self) {
        self.poll_at = self.poll_at.min(self.polled_at + self.pace.fast);
    }

    /// Sets the time between polls while nothing is expected.
    pub(crate) fn rest_for(&mut self, period: Duration) {
        self.pace.rest = period;
    }

    /// Whether every shard is with the silo that should own it.
    pub(crate) fn is_placed(&self) -> bool {
        !self.has_any(Condition::Misplaced) && !self.has_any(Condition::Expected)
    }

    /// Begins to hand off every shard that another silo can take.
    pub(crate) fn drain(&mut self) {
        self.me.draining = true;
        self.place();
    }

    /// Whether a drain has nothing left that it could hand off.
    pub(crate) fn is_drained(&self, now: Duration) -> bool {
        // Leaving frees every shard with one write.
        let is_quicker_to_leave = self.is_large() && !self.has_any(Condition::OwedAndOccupied);
        self.standing(now) != Standing::Draining
            || !self.has_any(Condition::Owed)
            || is_quicker_to_leave
    }

    /// Drops whatever is left, and ends the incarnation with no other to follow it.
    pub(crate) fn leave(&mut self) {
        self.me.draining = true;
        if !matches!(self.stage, Stage::Leaving | Stage::Left) {
            self.end_incarnation();
        }
    }

    /// Who owns what, as of the last poll.
    pub(crate) fn map(&self) -> ShardMap {
        let owners = self.shards.owners();
        let owners = owners.map(|(name, owners)| (name.to_owned(), owners.clone()));
        ShardMap {
            timeline: self.cursor.timeline,
            revision: self.cursor.revision,
            shards: self.shards.count,
            silos: self.silos.clone(),
            owners: owners.collect(),
        }
    }

    fn is_member(&self) -> bool {
        matches!(self.stage, Stage::Claiming | Stage::Settled)
    }

    fn has_any(&self, condition: Condition) -> bool {
        self.shards.count_of(condition) > 0
    }

    fn can_hurry(&self, shard: ShardId) -> bool {
        self.shards.is(shard, Condition::Claimable) || self.shards.is(shard, Condition::Owed)
    }

    /// Call this whenever the members or their standing have changed.
    fn place(&mut self) {
        let members = self.members.iter();
        let roster = Roster {
            me: self.me.id,
            members: members.map(|it| (it.member.id, it.is_suspect())).collect(),
        };
        let is_candidate = |live: &&members::LiveMember| match live.member.id == self.me.id {
            true => !self.me.draining,
            false => !live.member.draining && !live.is_suspect(),
        };
        let candidates = self.members.iter().filter(is_candidate);
        self.shards
            .place(roster, candidates.map(|live| &live.member));
    }

    fn drop_shard(&mut self, shard: ShardId) {
        self.shards.set_local_state(shard, LocalState::Vacating);
        self.effects.push(Effect::Drop(shard));
    }

    fn abandon(&mut self, reason: &str) {
        if self.is_member() {
            tracing::warn!(incarnation = %self.me.id, reason, "dropping every activation");
            self.end_incarnation();
        }
    }

    fn end_incarnation(&mut self) {
        self.stage = Stage::Leaving;
        self.change_at = Duration::ZERO;
        self.lease = Lease::new(self.me.lease);
        self.effects.push(Effect::ServeUntil(Duration::ZERO));
        for shard in self.shards.search(|state| state != LocalState::Empty) {
            self.drop_shard(shard);
        }
    }

    /// The next id follows from the last by a full-period generator, so a simulation can replay it.
    fn reincarnate(&mut self) {
        const MULTIPLIER: u128 = 0x2360_ed05_1fc6_5da4_4385_df64_9fcc_f645;
        let next = self
            .me
            .id
            .as_u128()
            .wrapping_mul(MULTIPLIER)
            .wrapping_add(1);
        self.me.id = IncarnationId::from_u128(next);
        self.stage = Stage::Joining;
        self.timeline = None;
        self.won = 0;
        self.place();
    }
}
