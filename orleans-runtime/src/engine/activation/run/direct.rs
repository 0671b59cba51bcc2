//! Direct turns: the caller runs an idle grain's turn on its own thread. A value that is returned
//! at once needs no cell.

use std::cell::OnceCell;
use std::mem::ManuallyDrop;

use orleans_core::queue::{Caller, Claim, Deadline, Exit, MessageList};

use super::{Run, hosted};
use crate::engine::activation::running::{HasTurnInfo, NewTurn};
use crate::engine::activation::turn::TurnInfo;
use crate::engine::activation::turn_cell::Polled;
use crate::engine::{Envelope, GrainEntry, LocalGrain, Message, Sent, Timeouts, Unsent};
use crate::scheduler::Allowance;
use crate::support::CachedNow;

/// Runs `call` on this thread. Unless it returns a value at once, it goes on as a queued call does.
#[inline(always)]
pub(crate) fn run_directly(
    grain: LocalGrain<'_>,
    mut claim: Claim<'_, GrainEntry>,
    call: &mut Unsent,
) -> Sent {
    let (timeouts, now) = (&*grain.node.timeouts, &mut CachedNow::default());
    let is_overdue =
        matches!(call.deadline, Deadline::At(time) if now.has_reached(time, &timeouts.clock));
    // The mailbox was idle, so no turn is running and no call is waiting.
    if is_overdue || !claim.turns.has_instance() || !grain.allows_fast_path(now) {
        return Sent::Unpolled(queue_first(claim, call));
    }
    let (request, began) = (call.take_request(), grain.start_timing(now));
    let mut turn = DirectTurn {
        timeouts,
        call,
        began,
        opened: ManuallyDrop::default(),
        caller: ManuallyDrop::default(),
    };
    match grain.start_call(&mut claim.turns, request, &mut turn, began, now) {
        Polled::Returned(value) => {
            // With no destructor to run on a panic, the value stays in registers.
            let value = ManuallyDrop::new(value);
            // End the turn before leaving the mailbox. Otherwise the next turn could mistake a call
            // that this one left behind for a call back.
            turn.end();
            grain.entry.schedule(claim.leave(Exit::Idle));
            Sent::Returned(ManuallyDrop::into_inner(value))
        }
        Polled::Suspended => Sent::Unpolled(turn.go_on(claim, Polled::Suspended)),
        Polled::Ended(result) => Sent::Unpolled(turn.go_on(claim, Polled::Ended(result))),
    }
}

/// Puts `call` in a cell, and makes it the first message of a `Run` on this thread.
#[cold]
fn queue_first(claim: Claim<'_, GrainEntry>, call: &mut Unsent) -> Caller<Message> {
    let entry = claim.actor();
    let (caller, message) = call.pack(entry.timeouts()).open(call.deadline, None);
    entry.timeouts().announce(call.deadline);
    // The caller must not run `activate` or `on_deactivate`, so the run starts no turn if either is
    // due.
    let has_no_hook_due = claim.turns.has_instance() && !entry.lifecycle.needs_attention();
    run_here(
        claim,
        MessageList::of(message),
        usize::from(has_no_hook_due),
        |_| (),
    );
    caller
}

fn run_here(
    mut claim: Claim<'_, GrainEntry>,
    messages: MessageList<Message>,
    turns: usize,
    first: impl FnOnce(&mut Run<'_>),
) {
    let grain = hosted(claim.actor());
    let now = &mut CachedNow::default();
    let allowance = Allowance::of(turns);
    let exit = Run::with(grain, &mut claim, messages, allowance, now, |run| {
        first(run);
        run.advance()
    });
    grain.entry.schedule(claim.leave(exit));
}

/// A direct turn in its first poll. The call gets a cell only if something asks for the turn's
/// `TurnInfo`, or the turn has to wait.
struct DirectTurn<'a> {
    timeouts: &'a Timeouts,
    call: &'a Unsent,
    began: Option<u64>,
    /// `opened` and `caller` are set together. Every way out of [`run_directly`] empties them, so
    /// `ManuallyDrop` saves drop checks that the compiler can't remove.
    opened: ManuallyDrop<OnceCell<TurnInfo>>,
    caller: ManuallyDrop<OnceCell<Caller<Message>>>,
}

impl DirectTurn<'_> {
    /// Ends a turn that has returned.
    #[inline(always)]
    fn end(&mut self) {
        if self.opened.get().is_some() {
            self.reclaim();
        }
        self.call.drop_context();
    }

    #[inline(never)]
    fn reclaim(&mut self) {
        if let (Some(info), Some(caller)) = (self.opened.take(), self.caller.take()) {
            Timeouts::recycle(caller.reclaim(info.end().0), || self.timeouts);
        }
    }

    /// Hands a turn that gave no value at once to a `Run`, which replies through the cell.
    #[inline(never)]
    fn go_on(&mut self, claim: Claim<'_, GrainEntry>, polled: Polled) -> Caller<Message> {
        let info = (!matches!(polled, Polled::Suspended)).then(|| self.take_info());
        self.timeouts.announce(self.call.deadline);
        run_here(claim, MessageList::default(), 0, |run| {
            run.finish_if_ended(polled, info)
        });
        self.caller.take().expect("the cell has been opened")
    }
}

impl HasTurnInfo for DirectTurn<'_> {
    fn info(&self) -> &TurnInfo {
        self.opened.get_or_init(|| {
            let cell = self.call.take_context(self.timeouts);
            let (caller, message) = cell.open_started(self.call.deadline, None);
            self.caller.get_or_init(|| caller);
            TurnInfo::of_call(Envelope(message), self.call.method, self.began)
        })
    }
}

impl NewTurn for DirectTurn<'_> {
    #[inline(never)]
    fn take_info(&mut self) -> TurnInfo {
        self.info();
        self.opened.take().expect("it has just been made")
    }

    #[inline(always)]
    fn wants_span(&self) -> bool {
        let headers = self.call.headers.take();
        let wants_span = headers.wants_span();
        std::mem::forget(self.call.headers.replace(headers));
        wants_span
    }
}
