//! Starting and finishing a call's turn: the steps that queued and direct turns share.

use std::mem::ManuallyDrop;

use orleans_core::Result;
use orleans_core::queue::Callee;

use crate::engine::activation::running::NewTurn;
use crate::engine::activation::turn::{Ended, Purpose, TurnInfo};
use crate::engine::activation::turn_cell::{Polled, TurnCell};
use crate::engine::observe::interceptors;
use crate::engine::{Admission, Envelope, Gate, LocalGrain, Message, Phase, Request};
use crate::message::Reply;
use crate::support::{Block, CachedNow};

/// What came of polling a turn.
pub(super) enum Served {
    /// It returned a value, which its caller has been sent.
    Replied,
    Suspended,
    /// It ended in some other way, and has yet to be finished.
    Ended(Block<Ended>),
}

impl LocalGrain<'_> {
    /// Counts a message out of the mailbox.
    #[inline(always)]
    pub(super) fn depart(&self, envelope: Envelope) -> Envelope {
        if envelope.0.admission != Admission::Uncounted {
            self.entry.count_out();
            if let Some((time, calls)) = envelope.headers().arrival() {
                self.grain_type
                    .mailbox_times
                    .count(self.silo.clock.exact().saturating_sub(time), calls);
            }
        }
        envelope
    }

    /// Marks a message as started, unless it is late, cancelled, or yet to be accepted.
    #[inline(always)]
    pub(super) fn try_start(&self, message: &Callee<Message>, now: &mut CachedNow) -> bool {
        let has_passed = |deadline| now.has_reached(deadline, &self.node.timeouts.clock);
        message.admission != Admission::AwaitingRoom
            && !message.stamped_deadline().is_some_and(has_passed)
            && message.start()
    }

    /// Gives a queued call its first poll, and replies if it returns a value.
    #[inline(always)]
    pub(super) fn serve(
        self,
        turns: &mut TurnCell,
        mut call: Envelope,
        now: &mut CachedNow,
    ) -> Served {
        let request = call.take_request().expect("only a request is served");
        let began = self.start_timing(now);
        // Every way out empties it, which the compiler can't see.
        let mut turn = ManuallyDrop::new(Some(TurnInfo::of_call(call, request.method, began)));
        match self.start_call(turns, request, &mut *turn, began, now) {
            Polled::Returned(value) => {
                let value = ManuallyDrop::new(value);
                (turn.take_info().end()).reply_value(ManuallyDrop::into_inner(value), now);
                Served::Replied
            }
            Polled::Suspended => Served::Suspended,
            Polled::Ended(result) => Served::Ended(ended(&mut turn, result)),
        }
    }

    /// Whether unfinished turns may be polled again.
    #[inline(always)]
    pub(super) fn may_resume(&self) -> bool {
        self.silo.phase() != Phase::Stopped && self.gate.is_none_or(Gate::is_held)
    }

    /// Polls the turn that began alone, and replies if it is a call that returns a value.
    #[inline(always)]
    pub(super) fn resume(self, turns: &mut TurnCell, now: &mut CachedNow) -> Served {
        let polled = turns.poll_first(self.entry);
        now.clear();
        let result = match polled {
            Polled::Suspended => return Served::Suspended,
            Polled::Returned(value) => {
                let is_finished = |turn: &TurnInfo| {
                    turn.purpose == Purpose::Call && self.try_finish(turn.method, turn.began, now)
                };
                if let Some(call) = turns.end_first(is_finished) {
                    call.reply_value(value, now);
                    return Served::Replied;
                }
                Block::new(Ok(Reply::Value(value)))
            }
            Polled::Ended(result) => result,
        };
        Served::Ended(ended(&mut Some(turns.take_first()), result))
    }

    /// The time at which a turn begins, if method counts are on.
    #[inline(always)]
    pub(super) fn start_timing(&self, now: &mut CachedNow) -> Option<u64> {
        (self.grain_type.counters.is_enabled()).then(|| now.get(&self.silo.clock))
    }

    /// Gives a call its first poll. `Returned` means that the turn is finished and counted, and its
    /// value may go to the caller.
    #[inline(always)]
    pub(super) fn start_call(
        self,
        turns: &mut TurnCell,
        Request {
            method, arguments, ..
        }: Request,
        turn: &mut impl NewTurn,
        began: Option<u64>,
        now: &mut CachedNow,
    ) -> Polled {
        // With no destructor to run on a panic, the arguments and the value stay in registers.
        let arguments = ManuallyDrop::new(arguments);
        let index = method.short_index();
        let kind = (method.exclusive, index);
        let polled = match interceptors::may_be_wanted(self.node, || turn.wants_span()) {
            false => turns.start(self.entry, turn, kind, move |instance, launch| {
                let arguments = ManuallyDrop::into_inner(arguments);
                self.grain_type
                    .vtable
                    .methods
                    .call(instance, method, arguments, launch)
            }),
            true => turns.start(self.entry, turn, kind, move |instance, launch| {
                let arguments = ManuallyDrop::into_inner(arguments);
                interceptors::launch(self.entry, instance, method, arguments, launch)
            }),
        };
        now.clear();
        // Each case is rebuilt from its parts, which keeps it in registers.
        match polled {
            Polled::Returned(value) => {
                let value = ManuallyDrop::new(value);
                let is_finished = self.try_finish(index, began, now);
                let value = ManuallyDrop::into_inner(value);
                match is_finished {
                    true => Polled::Returned(value),
                    false => Polled::Ended(Block::new(Ok(Reply::Value(value)))),
                }
            }
            Polled::Suspended => Polled::Suspended,
            Polled::Ended(result) => Polled::Ended(result),
        }
    }

    /// Finishes and counts a turn that has returned a value. Gives `false`, and does nothing, if
    /// the reply needs the checks of `Run::finish`: a write may have failed meanwhile, or the lease
    /// run out.
    #[inline(always)]
    fn try_finish(&self, method: u16, began: Option<u64>, now: &mut CachedNow) -> bool {
        let allows_fast_path = self.allows_fast_path(now);
        if allows_fast_path {
            self.entry.lifecycle.note_use();
            self.count_turn(method, began, now);
        }
        allows_fast_path
    }

    #[inline(always)]
    pub(in crate::engine) fn count_turn(
        &self,
        method: u16,
        began: Option<u64>,
        now: &mut CachedNow,
    ) {
        if let Some(began) = began {
            let nanos = now.get(&self.silo.clock).saturating_sub(began);
            self.grain_type.counters.count_turn(method, nanos);
        }
    }
}

#[inline(never)]
fn ended(turn: &mut Option<TurnInfo>, result: Block<Result<Reply>>) -> Block<Ended> {
    let (info, result) = (turn.take_info(), result.into_inner());
    Block::new(Ended { info, result })
}
