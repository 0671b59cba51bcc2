//! The calls that an activation has taken from its mailbox but not started.

use orleans_core::queue::{Callee, Letters, Ticket};

use crate::dispatch::{Admission, Envelope, Letter, Slot};

/// One queue in three parts, oldest first: `queued`, `awaiting_room`, `fresh`.
#[derive(Default)]
pub(super) struct Backlog {
    /// Examined, and within the mailbox's bound.
    queued: Letters<Letter>,
    /// Examined. The first is a one-way call whose sender waits for room in `queued`.
    awaiting_room: Letters<Letter>,
    /// Not yet examined for deadlocks and signals, which only a call that must wait needs.
    fresh: Letters<Letter>,
}

impl Backlog {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.fresh.is_empty() && self.queued.is_empty() && self.awaiting_room.is_empty()
    }

    #[inline]
    pub(super) fn extend(&mut self, letters: Letters<Letter>) {
        self.fresh.append(letters);
    }

    #[inline]
    pub(super) fn push(&mut self, envelope: Envelope) {
        self.fresh.push_back(envelope.0);
    }

    /// Takes the oldest call if `may_go` says so, and otherwise gives what `may_go` refused with.
    #[inline]
    pub(super) fn pop_if<E>(
        &mut self,
        may_go: impl FnOnce(&Envelope) -> Result<(), E>,
    ) -> Option<Result<Envelope, E>> {
        let parts = [&mut self.queued, &mut self.awaiting_room, &mut self.fresh];
        let part = parts.into_iter().find(|part| !part.is_empty())?;
        let oldest = Envelope(part.pop_front()?);
        Some(match may_go(&oldest) {
            Ok(()) => Ok(oldest),
            Err(refusal) => {
                part.push_front(oldest.0);
                Err(refusal)
            }
        })
    }

    pub(super) fn pop(&mut self) -> Option<Envelope> {
        self.pop_if(|_| Ok::<(), ()>(()))?.ok()
    }

    /// Takes the oldest call that has not been examined.
    pub(super) fn pop_fresh(&mut self) -> Option<Envelope> {
        self.fresh.pop_front().map(Envelope)
    }

    /// Puts back a call from [`pop_fresh`](Self::pop_fresh) that has to wait.
    pub(super) fn keep(&mut self, envelope: Envelope) {
        if envelope.0.admission == Admission::AwaitingRoom || !self.awaiting_room.is_empty() {
            self.awaiting_room.push_back(envelope.0);
        } else {
            self.queued.push_back(envelope.0);
        }
    }

    /// Accepts the one-way calls that now fit within `bound`.
    pub(super) fn make_room(&mut self, slot: &Slot, bound: usize) {
        while let Some(next) = self.awaiting_room.pop_front() {
            if next.admission != Admission::AwaitingRoom {
                self.queued.push_back(next);
            } else if self.queued.len() >= bound {
                return self.awaiting_room.push_front(next);
            } else {
                let enqueue = |accepted: Envelope| self.queued.push_back(accepted.0);
                if Envelope(next).accept(slot.ledger(), enqueue).is_none() {
                    slot.occupancy.depart();
                }
            }
        }
    }

    /// Takes out an examined call.
    pub(super) fn remove(&mut self, call: &Ticket<Letter>) -> Option<Envelope> {
        let mut found: Option<Callee<Letter>> = None;
        for part in [&mut self.queued, &mut self.awaiting_room] {
            let mut all = std::mem::take(part);
            while let Some(letter) = all.pop_front() {
                if found.is_none() && letter.ticket() == *call {
                    found = Some(letter);
                } else {
                    part.push_back(letter);
                }
            }
        }
        found.map(Envelope)
    }
}
