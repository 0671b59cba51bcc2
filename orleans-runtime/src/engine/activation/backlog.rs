//! The calls that an activation has taken from its mailbox but not started.

use orleans_core::queue::{CallHandle, Callee, MessageList};
use tokio::time::Instant;

use super::ranked::{Choice, Ranked};
use crate::engine::{Admission, Envelope, GrainEntry, Message, SiloState};
use crate::message::{Age, Ticket};

/// One queue in three parts, oldest first: `queued`, `awaiting_room`, `fresh`. The calls of
/// transactions wait beside it, until they are *promoted* to its front.
pub(super) struct Backlog {
    /// `queued` and `awaiting_room`. It is `None` while no call has had to wait, which is the
    /// common case.
    examined: Option<Box<Examined>>,
    /// Messages not yet examined for deadlocks and signals. Only a call that must wait is examined.
    fresh: MessageList<Message>,
}

/// The calls that wait from one run to the next.
#[derive(Default)]
pub(super) struct Examined {
    /// The calls that are within the mailbox's bound.
    queued: MessageList<Message>,
    /// The calls behind `queued`. The first is a one-way call whose sender waits for room there.
    awaiting_room: MessageList<Message>,
    pub(super) ranked: Ranked,
    /// Set after a failed activation that left calls waiting: the earliest time to activate again.
    pub(super) retry_at: Option<Instant>,
}

impl Examined {
    fn is_empty(&self) -> bool {
        self.queued.is_empty() && self.awaiting_room.is_empty() && self.ranked.is_empty()
    }
}

impl Backlog {
    #[inline(always)]
    pub(super) fn new(examined: Option<Box<Examined>>, fresh: MessageList<Message>) -> Self {
        Self { examined, fresh }
    }

    /// Takes the calls to keep for the next run. Every message must have been examined.
    #[inline]
    pub(super) fn take_waiting(&mut self) -> Option<Box<Examined>> {
        self.examined.take().filter(|examined| !examined.is_empty())
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.fresh.is_empty() && self.examined.as_deref().is_none_or(Examined::is_empty)
    }

    /// The part that holds the oldest call.
    #[inline(always)]
    fn oldest_part(&mut self) -> &mut MessageList<Message> {
        match self.examined.as_deref_mut() {
            Some(examined) if !examined.queued.is_empty() => &mut examined.queued,
            Some(examined) if !examined.awaiting_room.is_empty() => &mut examined.awaiting_room,
            _ => &mut self.fresh,
        }
    }

    #[inline(always)]
    pub(super) fn oldest(&mut self) -> Option<&Callee<Message>> {
        self.oldest_part().front()
    }

    #[inline(always)]
    pub(super) fn pop(&mut self) -> Option<Envelope> {
        self.oldest_part().pop_front().map(Envelope)
    }

    /// Marks the first fresh call as not started. A call that came with the claim may be marked as
    /// started in advance, so call this whenever it can't start at once.
    pub(super) fn unstart(&self) {
        self.fresh.front().inspect(|first| first.unstart());
    }

    /// Removes the calls that fail `may_stay`, oldest first.
    pub(super) fn take_unless(&mut self, may_stay: impl Fn(&Envelope) -> bool) -> Vec<Envelope> {
        let ranked = self.examined.iter_mut();
        let mut taken = Vec::from_iter(ranked.flat_map(|it| it.ranked.take_unless(&may_stay)));
        let examined = self.examined.iter_mut();
        let examined = examined.flat_map(|it| [&mut it.queued, &mut it.awaiting_room]);
        for part in examined.chain([&mut self.fresh]) {
            let mut all = std::mem::take(part);
            while let Some(message) = all.pop_front().map(Envelope) {
                match may_stay(&message) {
                    true => part.push_back(message.0),
                    false => taken.push(message),
                }
            }
        }
        taken
    }

    /// Moves the jobs that replace the instance to the front, since what is ahead of them may never start.
    #[cold]
    pub(super) fn promote_replacements(&mut self) {
        self.unstart();
        for job in self.take_unless(|it| !it.0.body.replaces_instance()) {
            self.examined().queued.push_front(job.0);
        }
    }

    pub(super) fn retry_at(&self) -> Option<Instant> {
        self.examined.as_ref()?.retry_at
    }

    pub(super) fn end_retries(&mut self) {
        if let Some(examined) = &mut self.examined {
            examined.retry_at = None;
        }
    }

    pub(super) fn examined(&mut self) -> &mut Examined {
        self.examined.get_or_insert_default()
    }

    /// Takes the oldest call that has not been examined.
    pub(super) fn pop_fresh(&mut self) -> Option<Envelope> {
        self.fresh.pop_front().map(Envelope)
    }

    /// Whether there are both fresh calls and calls that have been examined.
    pub(super) fn has_both_kinds(&self) -> bool {
        !self.fresh.is_empty() && self.examined.as_deref().is_some_and(|it| !it.is_empty())
    }

    #[inline]
    pub(super) fn has_ranked(&self) -> bool {
        (self.examined.as_deref()).is_some_and(|it| !it.ranked.is_empty())
    }

    pub(super) fn least_age(&self) -> Option<Age> {
        self.examined.as_deref()?.ranked.least_age()
    }

    fn promote(&mut self, take: impl FnOnce(&mut Ranked) -> Option<Envelope>) -> bool {
        let Some(examined) = &mut self.examined else {
            return false;
        };
        let taken = take(&mut examined.ranked);
        taken.map(|it| examined.queued.push_front(it.0)).is_some()
    }

    /// Promotes the oldest ranked call, if it is cancelled.
    pub(super) fn promote_cancelled(&mut self) -> bool {
        self.promote(Ranked::take_cancelled)
    }

    /// Promotes a call that joins `holder`, if one waits.
    pub(super) fn promote_joined(&mut self, holder: Ticket, silo: &SiloState) -> bool {
        self.promote(|ranked| ranked.take_joined(holder, silo))
    }

    /// Promotes the oldest ranked call, if it is its turn. If another call goes ahead of it, gives
    /// the time that that one is taken to have come at.
    pub(super) fn choose(&mut self, silo: &SiloState) -> Option<u64> {
        let examined = self.examined.as_deref_mut()?;
        if (examined.queued.front()).is_some_and(|front| front.age().is_some()) {
            return None;
        }
        let others = examined.queued.len() + examined.awaiting_room.len();
        match examined.ranked.choose(others, silo)? {
            Choice::Ranked(call) => examined.queued.push_front(call.0),
            Choice::Other(micros) => return Some(micros),
        }
        None
    }
}

impl Examined {
    /// Adds a call that has to wait.
    pub(super) fn keep(&mut self, envelope: Envelope) {
        if envelope.0.admission == Admission::AwaitingRoom || !self.awaiting_room.is_empty() {
            self.awaiting_room.push_back(envelope.0);
        } else {
            self.queued.push_back(envelope.0);
        }
    }

    /// Accepts the one-way calls that now fit within `bound`.
    pub(super) fn make_room(&mut self, entry: &GrainEntry, bound: usize) {
        while let Some(next) = self.awaiting_room.pop_front() {
            if next.admission != Admission::AwaitingRoom {
                self.queued.push_back(next);
            } else if self.queued.len() >= bound {
                return self.awaiting_room.push_front(next);
            } else {
                let enqueue = |accepted: Envelope| self.queued.push_back(accepted.0);
                if Envelope(next).accept(entry.timeouts(), enqueue).is_none() {
                    entry.count_out();
                }
            }
        }
    }

    /// Takes out an examined call.
    pub(super) fn remove(&mut self, call: &CallHandle<Message>) -> Option<Envelope> {
        let mut found: Option<Callee<Message>> = None;
        for part in [&mut self.queued, &mut self.awaiting_room] {
            let mut all = std::mem::take(part);
            while let Some(message) = all.pop_front() {
                if found.is_none() && message.handle() == *call {
                    found = Some(message);
                } else {
                    part.push_back(message);
                }
            }
        }
        found.map(Envelope).or_else(|| self.ranked.remove(call))
    }
}
