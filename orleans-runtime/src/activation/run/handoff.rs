//! What an activation does when its shard is leaving the silo, or the silo's lease has run out.

use super::{Halt, Run};
use crate::DeactivationReason;
use crate::activation::Stop;
use crate::cluster::{Cluster, Stance};
use crate::dispatch::{Admission, Body, Envelope};
use crate::interface::Reply;

impl Run<'_> {
    /// One step of a run whose gate is not open.
    #[cold]
    pub(super) fn give_way(&mut self) -> Result<(), Halt> {
        if self.gate.is_some_and(|gate| !gate.is_held()) {
            self.end_instance(&Cluster::cut_short());
        }
        self.divert_backlog();
        match self.slot.life.requested_stop() {
            Some(Stop::Discard) => self.discard(),
            None if !self.backlog.is_empty() => self.start_next(),
            _ if self.turns.has_instance() => self.deactivate(DeactivationReason::Moved),
            _ if !self.backlog.is_empty() => Err(Halt::Blocked { by_all: true }),
            _ => Err(Halt::Drained),
        }
    }

    /// Sends on the calls that the gate no longer lets in.
    pub(super) fn divert_backlog(&mut self) {
        let Some(stance) = self.gate.map(|gate| gate.stance()) else {
            return;
        };
        let may_stay = |letter: &Envelope| match letter.0.body {
            Body::Refusal(..) | Body::Precedence(_) => stance == Stance::Closing,
            _ => stance == Stance::Closing && letter.is_urgent(),
        };
        if stance != Stance::Open {
            for letter in self.backlog.take_unless(may_stay) {
                self.divert(letter);
            }
        }
    }

    pub(super) fn divert(&self, letter: Envelope) {
        let mut letter = self.depart(letter);
        letter.0.admission = Admission::Uncounted;
        match &letter.0.body {
            Body::Request(_) => self.slot.forward(letter),
            Body::Job(job) if job.generation.is_none() => letter.fail(Cluster::moved()),
            // A signal, or a timer of the instance that is ending.
            _ => letter.reply(Reply::Done),
        }
    }

    /// Whether a turn may start. If not, the activation is roused when that changes.
    #[inline(always)]
    pub(super) fn has_lease(&self) -> bool {
        match (self.gate, &self.host.cluster) {
            (Some(_), Some(cluster)) => cluster.has_lease() || !cluster.stall(self.slot),
            _ => true,
        }
    }

    /// Replies, if this is still the grain's one activation.
    #[inline(always)]
    pub(super) fn reply(&self, call: Envelope, reply: Reply) {
        match (self.gate, &self.host.cluster) {
            (Some(gate), Some(cluster)) if !(gate.is_held() && cluster.has_lease()) => {
                cluster.withhold(self.slot, call, reply);
            }
            _ => call.reply(reply),
        }
    }
}
