//! Deciding what to ask of the store next.

use std::time::Duration;

use orleans_core::store::ShardEpoch;

use super::condition::{Condition, LocalState};
use super::request::Request;
use super::{Effect, Next, Ownership, Stage, StoreTask};
use crate::engine::ShardId;

/// How long a large silo claims shards before it is ready, if it needs longer for them all.
const FIRST_CLAIMS: Duration = Duration::from_millis(2500);
/// One batch of a handoff is this fraction of an interface's shards.
const BATCHES: u32 = 16;

impl Ownership {
    /// What `task` should do. After a request, don't ask again until it is
    /// [`answered`](Self::answered).
    pub(crate) fn next(&mut self, task: StoreTask, now: Duration) -> Next {
        match task {
            StoreTask::Renewals if !self.is_member() => Next::RestUntil(now + self.pace.renew),
            StoreTask::Renewals if now < self.lease.renew_at => {
                Next::RestUntil(self.lease.renew_at)
            }
            StoreTask::Renewals => Next::Ask(Request::Renew(self.me.id)),
            StoreTask::Work => self.next_work(now),
        }
    }

    fn next_work(&mut self, now: Duration) -> Next {
        let mut wake_at = self.poll_at;
        if self.stage == Stage::Settled && self.lease.is_valid(now) && self.hand_off(now) {
            wake_at = wake_at.min(self.hand_off_at);
        }
        if now < self.change_at {
            wake_at = wake_at.min(self.change_at);
        } else if let Some(change) = self.next_change(now) {
            return Next::Ask(change);
        }
        if now < self.poll_at {
            return Next::RestUntil(wake_at);
        }
        Next::Ask(Request::Poll(self.cursor))
    }

    fn next_change(&mut self, now: Duration) -> Option<Request> {
        let me = self.me.id;
        match self.stage {
            Stage::Joining => return Some(Request::Join(self.me.clone())),
            Stage::Leaving => return Some(Request::Leave(me)),
            Stage::Claiming | Stage::Settled if self.is_current && self.lease.is_valid(now) => {}
            _ => return None,
        }
        if self.me.draining && !self.is_known_to_drain() {
            return Some(Request::Drain(me));
        }
        let claims = self.select(Condition::Claimable);
        if self.stage == Stage::Claiming && (claims.is_empty() || self.can_claim_later(now)) {
            self.settle();
        }
        if !claims.is_empty() {
            return Some(Request::Claim(me, claims));
        }
        let releases = self.select(Condition::Releasable);
        if !releases.is_empty() {
            return Some(Request::Release(me, releases));
        }
        let silent = self.members.overdue(me)?;
        tracing::warn!(incarnation = %silent.id, silent.address, "evicting a silent silo");
        Some(Request::Evict(silent.id, silent.renewals))
    }

    /// The shards for one request: those that calls wait for, and then any others.
    fn select(&mut self, condition: Condition) -> Vec<ShardEpoch> {
        let mut awaited = std::mem::take(&mut self.awaited);
        awaited.retain(|&id| self.can_hurry(id));
        let is_selected = |id: &ShardId| self.shards.is(*id, condition);
        let first = awaited.iter().copied().filter(is_selected);
        let others = self.shards.those(condition, usize::MAX);
        let all = first.chain(others.filter(|id| !awaited.contains(id)));
        let selected = all.take(self.bulk).map(|id| self.shards.seen(id)).collect();
        self.awaited = awaited;
        selected
    }

    /// Whether the silo can be ready with shards still to claim. Not if it was serving alone, since
    /// grains that are active already need their fences.
    fn can_claim_later(&self, now: Duration) -> bool {
        self.is_large() && !self.was_alone && self.won > 0 && now >= self.joined_at + FIRST_CLAIMS
    }

    fn is_known_to_drain(&self) -> bool {
        let me = self.members.get(self.me.id);
        me.is_some_and(|live| live.member.draining)
    }

    /// Ends the first claims. A shard that was served before the store was opened, and has not been
    /// claimed, is another silo's and is handed off.
    fn settle(&mut self) {
        self.stage = Stage::Settled;
        if std::mem::take(&mut self.was_alone) {
            for shard in self.shards.search(|state| state == LocalState::Provisional) {
                self.begin_handoff(shard);
            }
        }
    }

    /// Begins a batch if one is due, and says whether more are to come.
    fn hand_off(&mut self, now: Duration) -> bool {
        // No other silo claims our shards until it can see that we are draining.
        if self.me.draining && !self.is_known_to_drain() {
            return false;
        }
        let has_more = self.has_any(Condition::Leaving);
        if has_more && now >= self.hand_off_at {
            self.hand_off_at = now + self.pace.fast;
            // Shards are not closed faster than they can be released. A drain need not release them.
            if self.me.draining || self.shards.count_of(Condition::Releasable) <= self.bulk {
                let batch = self.shards.count.div_ceil(BATCHES) as usize;
                for shard in Vec::from_iter(self.shards.those(Condition::Leaving, batch)) {
                    self.begin_handoff(shard);
                }
            }
        }
        has_more
    }

    pub(super) fn begin_handoff(&mut self, shard: ShardId) {
        self.shards.set_local_state(shard, LocalState::Vacating);
        self.effects.push(Effect::HandOff(shard));
    }
}
