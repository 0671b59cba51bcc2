//! The loop that runs an activation's turns. One run polls the turns that were woken, starts those
//! that may start, and leaves the mailbox.
//!
//! Every turn takes three steps: it is *admitted*, *started* with a first poll in place, and
//! *finished*. Rare cases are cold branches of these steps, in the child modules. They need a
//! [`Run`], which is made only once a call has not simply started and returned.

mod call;
mod direct;
mod examine;
mod finish;
mod handoff;
mod lifecycle;
mod locks;
mod slow_turns;

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use orleans_core::ErrorKind;
use orleans_core::queue::{Callee, Exit, Mail, MessageList, Notified};
use tokio::task::coop;

use self::call::Served;
pub(crate) use self::direct::run_directly;
pub(crate) use self::lifecycle::too_many_activations;
use super::collector::resume_collection;
use super::turn::{Ended, Purpose, TurnInfo};
use super::turn_cell::Polled;
use super::{Access, Activation, Backlog, Stop, TurnCell, TurnFuture};
use crate::engine::observe::{self, count_refusal};
use crate::engine::{
    Admission, Body, Envelope, GrainEntry, GrainType, LocalGrain, Message, Phase, ShardState,
};
use crate::message::{DeactivationReason, Reply};
use crate::scheduler::{Allowance, Ran};
use crate::support::{Block, CachedNow};

struct Run<'a> {
    grain: LocalGrain<'a>,
    turns: &'a mut TurnCell,
    backlog: Backlog,
    now: &'a mut CachedNow,
    allowance: Allowance<'a>,
    begun: usize,
}

/// Why an activation starts no more turns for now.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Halt {
    /// There is nothing left to start.
    Drained,
    /// The next message must wait for the lease, or for running turns. With `by_all` it waits for
    /// all of them, and otherwise for one.
    Blocked { by_all: bool },
    /// Other activations must have a chance first.
    OutOfQuota,
}

/// What the loop does next.
enum Step {
    /// Go on to the oldest message.
    Admit,
    /// The activation's state has changed, so call `admit` again.
    Again,
    Halt(Halt),
}

/// Runs an activation as far as `allowance` lets it, and then `afterwards`.
#[inline(always)]
pub(crate) fn run(
    notified: Notified<GrainEntry>,
    allowance: Allowance<'_>,
    now: &mut CachedNow,
    afterwards: impl FnOnce(&GrainEntry, &mut CachedNow),
) -> Ran<GrainEntry> {
    let mut turns = 0;
    let again = notified.enter(
        #[inline(always)]
        |entry, activation, mail| {
            let exit;
            (exit, turns) = run_mail(entry, activation, mail, allowance, now);
            afterwards(entry, now);
            exit
        },
    );
    Ran { turns, again }
}

/// Serves calls for as long as each is admitted by the first checks and returns at once, and leaves
/// the rest to a [`Run`]. Gives how to leave the mailbox, and how many turns began.
#[inline(always)]
fn run_mail(
    entry: &Arc<GrainEntry>,
    activation: &mut Activation,
    Mail { messages, woken }: Mail<Message>,
    allowance: Allowance<'_>,
    now: &mut CachedNow,
) -> (Exit, usize) {
    // With no destructor to run on a panic, the list stays in registers.
    let mut messages = ManuallyDrop::new(messages);
    let (mut begun, mut ended) = (0, None);
    let Activation { turns, waiting } = activation;
    if woken && messages.is_empty() && waiting.is_none() && !turns.has_others() {
        return resume_alone(entry, activation, allowance, now);
    }
    if !woken && waiting.is_none() && turns.is_idle() && turns.has_instance() {
        let grain = hosted(entry);
        while let Some(oldest) = messages.front()
            && matches!(oldest.body, Body::Request(_))
            && grain.allows_fast_path(now)
            && allowance.allows_more(begun)
            && grain.try_start(oldest, now)
            && let Some(call) = messages.pop_front()
        {
            begun += 1;
            match grain.serve(turns, grain.depart(Envelope(call)), now) {
                // Any request to stop that it has not seen comes with a wake-up.
                Served::Replied if messages.is_empty() => return (Exit::Idle, begun),
                Served::Replied => {}
                Served::Suspended if messages.is_empty() => {
                    watch_unfinished_turns(entry, grain.grain_type, turns);
                    return (Exit::Suspended, begun);
                }
                Served::Suspended => break,
                Served::Ended(turn) => {
                    ended = Some(turn);
                    break;
                }
            }
        }
    }
    let messages = ManuallyDrop::into_inner(messages);
    let mail = Mail { messages, woken };
    run_rest(entry, activation, mail, (begun, ended), allowance, now)
}

/// Resumes a turn that has the activation to itself, and leaves to a [`Run`] all but a plain reply.
#[inline(never)]
fn resume_alone(
    entry: &Arc<GrainEntry>,
    activation: &mut Activation,
    allowance: Allowance<'_>,
    now: &mut CachedNow,
) -> (Exit, usize) {
    let grain = hosted(entry);
    let mut so_far = (0, None);
    if grain.may_resume() {
        match grain.resume(&mut activation.turns, now) {
            Served::Replied => return (Exit::Idle, 1),
            Served::Suspended => {}
            Served::Ended(turn) => so_far = (1, Some(turn)),
        }
    }
    let (messages, woken) = (MessageList::default(), false);
    let mail = Mail { messages, woken };
    run_rest(entry, activation, mail, so_far, allowance, now)
}

#[inline(never)]
fn run_rest(
    entry: &Arc<GrainEntry>,
    activation: &mut Activation,
    Mail { messages, woken }: Mail<Message>,
    (mut begun, ended): (usize, Option<Block<Ended>>),
    allowance: Allowance<'_>,
    now: &mut CachedNow,
) -> (Exit, usize) {
    let exit = Run::with(hosted(entry), activation, messages, allowance, now, |run| {
        run.begun = begun;
        if let Some(ended) = ended {
            run.finish(ended.into_inner());
        }
        if !run.turns.is_idle() && entry.lifecycle.take_inspection() {
            run.inspect_turns();
        } else if woken {
            run.resume_turns();
        }
        let halt = run.advance();
        begun = run.begun;
        halt
    });
    (exit, begun)
}

#[inline(always)]
fn hosted(entry: &Arc<GrainEntry>) -> LocalGrain<'_> {
    LocalGrain::of(entry).expect("only a hosted grain is run")
}

/// Updates idle collection and the search for slow turns, for a run that leaves turns unfinished.
#[inline(never)]
fn watch_unfinished_turns(entry: &Arc<GrainEntry>, of: &GrainType, turns: &TurnCell) {
    if entry.lifecycle.is_collectable() {
        let is_timer = |turn: &TurnInfo| turn.purpose == Purpose::Background;
        let only_timers_run = turns.unfinished().all(is_timer);
        entry.lifecycle.idleness.set_winding_down(only_timers_run);
    }
    of.slow_turns.watch(entry);
}

impl Run<'_> {
    /// Makes a `Run` for `work`, and gives the state in which to leave the mailbox afterwards.
    #[inline(always)]
    fn with(
        grain: LocalGrain<'_>,
        Activation { turns, waiting }: &mut Activation,
        messages: MessageList<Message>,
        allowance: Allowance<'_>,
        now: &mut CachedNow,
        work: impl FnOnce(&mut Run<'_>) -> Halt,
    ) -> Exit {
        let backlog = Backlog::new(waiting.take(), messages);
        let mut run = Run {
            grain,
            turns,
            backlog,
            now,
            allowance,
            begun: 0,
        };
        let mut halt = work(&mut run);
        if !run.backlog.is_empty() {
            halt = run.settle_backlog(halt);
            *waiting = run.backlog.take_waiting();
        }
        let has_unfinished_turns = !run.turns.is_idle();
        if has_unfinished_turns {
            watch_unfinished_turns(grain.entry, grain.grain_type, run.turns);
        }
        match halt {
            Halt::OutOfQuota => Exit::Paused,
            Halt::Blocked { .. } => Exit::Suspended,
            Halt::Drained if has_unfinished_turns => Exit::Suspended,
            Halt::Drained if run.turns.has_instance() => Exit::Idle,
            Halt::Drained => Exit::Vacant,
        }
    }

    /// Starts turns, in order, for as long as it may.
    #[inline(never)]
    fn advance(&mut self) -> Halt {
        loop {
            match self.admit() {
                Step::Admit => match self.backlog.pop() {
                    Some(envelope) => self.start(envelope),
                    None => return Halt::Drained,
                },
                Step::Again => {}
                Step::Halt(halt) => return halt,
            }
        }
    }

    /// Decides whether the oldest message may start.
    #[inline(always)]
    fn admit(&mut self) -> Step {
        let grain = self.grain;
        let is_plain = match self.backlog.is_empty() {
            true => grain.accepts_calls() && !grain.entry.lifecycle.is_collectable(),
            false => grain.allows_fast_path(self.now) && !self.backlog.has_ranked(),
        };
        if !is_plain && let step @ (Step::Again | Step::Halt(_)) = self.attend_to_lifecycle() {
            return step;
        }
        let oldest = self.backlog.oldest();
        let Some(exclusive) = oldest.and_then(|oldest| wants_turn(grain.entry, oldest)) else {
            return Step::Admit;
        };
        let halt = if !self
            .turns
            .admits(exclusive, grain.grain_type.options.max_overlap)
        {
            Halt::Blocked { by_all: exclusive }
        } else if !self.allowance.allows_more(self.begun) {
            Halt::OutOfQuota
        } else if !self.turns.has_instance() {
            return self.activate();
        } else {
            return Step::Admit;
        };
        Step::Halt(halt)
    }

    /// Handles locks, stop requests, shutdown, handoff, idle collection and an expired lease.
    #[cold]
    fn attend_to_lifecycle(&mut self) -> Step {
        self.backlog.unstart();
        let LocalGrain { entry, silo, .. } = self.grain;
        let has_transactions = entry.lifecycle.is_locked() || self.backlog.has_ranked();
        let by_lock = has_transactions.then(|| self.attend_to_lock()).flatten();
        let (phase, stop) = (silo.phase(), entry.lifecycle.requested_stop());
        let is_open = entry.shard_state().is_none_or(|it| it == ShardState::Open);
        let is_dismissed = phase >= Phase::Deactivating && !entry.leaving.awaits_dismissal();
        let step = match stop {
            _ if let Some(step) = by_lock => step,
            _ if phase == Phase::Stopped => self.abort(),
            _ if !is_open => self.handoff_step(),
            Some(Stop::Abort) => self.abort(),
            Some(Stop::Discard) => self.discard(),
            Some(Stop::Deactivate) => self.deactivate(DeactivationReason::Requested),
            None if !self.backlog.is_empty() => Step::Admit,
            None if !self.turns.has_instance() => Step::Halt(Halt::Drained),
            None if is_dismissed => self.deactivate(DeactivationReason::Shutdown),
            None if entry.lifecycle.is_collectable() => {
                self.deactivate(entry.lifecycle.reason_for_collection())
            }
            None => Step::Halt(Halt::Drained),
        };
        self.now.clear();
        match step {
            Step::Admit if !self.has_lease() => Step::Halt(Halt::Blocked { by_all: false }),
            step => step,
        }
    }

    /// Examines the messages that could not start, which may let others start after all.
    #[inline(never)]
    fn settle_backlog(&mut self, mut halt: Halt) -> Halt {
        self.backlog.unstart();
        while !self.backlog.is_empty() && self.examine() {
            halt = self.advance();
        }
        let by_all = halt == Halt::Blocked { by_all: true };
        self.grain.entry.lifecycle.set_exclusion_next(by_all);
        halt
    }

    /// Starts the turn that a message asks for, or disposes of one that asks for none.
    #[inline(always)]
    fn start(&mut self, envelope: Envelope) {
        let envelope = self.grain.depart(envelope);
        if !self.grain.try_start(&envelope.0, self.now) {
            return self.accept_or_expire(envelope);
        }
        if envelope.request().is_none() {
            return self.start_job(envelope);
        }
        self.begun += 1;
        if let Served::Ended(ended) = self.grain.serve(self.turns, envelope, self.now) {
            self.finish(ended.into_inner());
        }
        if self.turns.has_others() {
            self.resume_others();
        }
    }

    /// Starts a one-way call whose sender still waits, or fails a call that is too late.
    #[cold]
    fn accept_or_expire(&mut self, envelope: Envelope) {
        let method = envelope.request().map(|request| request.method);
        let accepted = match envelope.0.admission {
            Admission::AwaitingRoom => envelope.accept(&self.grain.node.timeouts, |it| it),
            _ => {
                envelope.unstart();
                envelope.expire(&self.grain.node.timeouts);
                None
            }
        };
        self.now.clear();
        match accepted {
            Some(mut accepted) => {
                // It has been counted out of the mailbox already.
                accepted.0.admission = Admission::Uncounted;
                self.start(accepted);
            }
            None => count_refusal(self.grain.entry, method, ErrorKind::Timeout),
        }
    }

    #[inline(never)]
    fn start_job(&mut self, mut envelope: Envelope) {
        let entry = self.grain.entry;
        match envelope.take_body() {
            // Timers that overrun would otherwise never leave the backlog empty for collection.
            Body::Job(job)
                if job.generation.is_some()
                    && job.is_for(entry)
                    && self.turns.is_idle()
                    && entry.lifecycle.is_collectable() =>
            {
                envelope.0.body = Body::Job(job);
                envelope.reply(Reply::Done);
                self.begin_deactivation(entry.lifecycle.reason_for_collection());
            }
            Body::Job(job) if job.replaces_instance => {
                self.drop_instance();
                // To a handoff or a shutdown, it is an activation like any other.
                if self.grain.silo.activations.fetch_add(1, Relaxed) == 0 {
                    resume_collection(self.grain.silo);
                }
                entry.lifecycle.begin();
                self.begin(
                    TurnInfo::new(envelope, (job.name, job.kind), true, Purpose::Replace),
                    job.begin,
                );
            }
            Body::Job(job) if job.is_for(entry) => {
                let purpose = job
                    .generation
                    .map_or(Purpose::Call, |_| Purpose::Background);
                let info = TurnInfo::new(envelope, (job.name, job.kind), job.exclusive, purpose);
                self.begin(info, job.begin);
            }
            // A timer of an instance that has ended, or a signal whose call has already left the
            // queue.
            body => {
                envelope.0.body = body;
                envelope.reply(Reply::Done);
            }
        }
        self.now.clear();
    }

    /// Starts a turn that is not a call, and so is neither filtered nor counted.
    fn begin(&mut self, info: TurnInfo, begin: impl for<'g> FnOnce(Access<'g>) -> TurnFuture<'g>) {
        self.begun += 1;
        let (entry, name, kind) = (self.grain.entry, info.name, (info.exclusive, info.method));
        let mut turn = Some(info);
        let polled = self.turns.start(entry, &mut turn, kind, |grain, launch| {
            observe::in_new_span(entry, name, || launch.start_erased(begin(grain)))
        });
        self.now.clear();
        self.finish_if_ended(polled, turn);
        self.resume_others();
    }

    /// Finishes a turn, unless it is suspended. A suspended turn's info is in the `TurnCell`.
    #[inline(never)]
    fn finish_if_ended(&mut self, polled: Polled, info: Option<TurnInfo>) {
        if let (Some(result), Some(info)) = (polled.into_result(), info) {
            self.finish(Ended { info, result });
        }
    }

    #[inline(always)]
    fn resume_turns(&mut self) {
        if !self.grain.may_resume() {
            return;
        }
        // The turns share one cooperative budget. If the first turn spent it last time, the others
        // go first now.
        if self.turns.take_others_due() {
            self.resume_others();
        }
        let had_budget = self.turns.has_others() && coop::has_budget_remaining();
        // One that ends counts against the allowance, since its reply may have to go out before
        // another turn begins.
        match self.grain.resume(self.turns, self.now) {
            Served::Replied => self.begun += 1,
            Served::Ended(ended) => {
                self.begun += 1;
                self.finish(ended.into_inner());
            }
            Served::Suspended if had_budget && !coop::has_budget_remaining() => {
                self.turns.set_others_due();
            }
            Served::Suspended => {}
        }
        if self.turns.has_others() {
            self.resume_others();
        }
    }

    #[inline(never)]
    fn resume_others(&mut self) {
        loop {
            let ended = self.turns.poll_others(self.grain.entry);
            self.now.clear();
            let Some(ended) = ended else { return };
            self.begun = self.begun.max(1);
            self.finish(ended);
        }
    }
}

/// Whether a message needs the grain to itself, or `None` if it needs no turn at all.
#[inline(always)]
fn wants_turn(entry: &GrainEntry, message: &Callee<Message>) -> Option<bool> {
    match &message.body {
        _ if message.is_cancelled() => None,
        Body::Request(request) => Some(request.method.exclusive),
        Body::Job(job) if job.is_for(entry) => Some(job.exclusive),
        _ => None,
    }
}
