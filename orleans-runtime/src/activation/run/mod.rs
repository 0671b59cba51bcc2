//! One stretch of an activation's work: poll what was woken, start what may start, and leave.

mod examine;
mod lifecycle;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use orleans_core::queue::Claim;
use orleans_core::{Error, ErrorKind};
use tokio::task::coop;

pub(crate) use self::lifecycle::too_many_activations;
use super::turn::{Ended, Purpose, TurnInfo};
use super::{Access, Activation, Backlog, Stop, TurnFuture, hold};
use crate::DeactivationReason;
use crate::dispatch::{Admission, Body, Envelope, Host, Letter, Phase, Slot};
use crate::grain::GrainType;
use crate::interface::Reply;
use crate::observe::{self, Surround};

/// Runs an activation that was on the IO queue, for at most `quota` turns. Gives how many it began.
#[inline]
pub(crate) fn run(slot: &Arc<Slot>, quota: usize) -> usize {
    let (claim, mail) = slot.mailbox.enter();
    let mut run = Run::new(slot, claim, quota);
    run.backlog.extend(mail.letters);
    if mail.woken {
        run.resume_turns();
    }
    run.finish()
}

/// Runs one call on the caller's thread. Anything more goes on through the IO queue.
#[inline]
pub(crate) fn run_directly(slot: &Arc<Slot>, claim: Claim<'_, Letter, Activation>, call: Envelope) {
    let quota = usize::from(claim.turns.has_instance() && slot.life.requested_stop().is_none());
    let mut run = Run::new(slot, claim, quota);
    run.backlog.push(call);
    run.finish();
}

struct Run<'a> {
    slot: &'a Arc<Slot>,
    host: &'a Host,
    grain_type: &'a GrainType,
    claim: Claim<'a, Letter, Activation>,
    backlog: Backlog,
    quota: usize,
    begun: usize,
}

/// Why an activation starts no more turns for now.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Halt {
    /// There is nothing left to start.
    Drained,
    /// What is next must wait for running turns: for all of them, or only for one.
    Blocked { by_all: bool },
    /// Other activations must have a chance first.
    OutOfQuota,
}

/// What keeps the oldest letter from starting.
enum Obstacle {
    Halt(Halt),
    /// There is no instance. This is the turn that would make one for it.
    Inactive(TurnInfo),
}

impl<'a> Run<'a> {
    #[inline]
    fn new(slot: &'a Arc<Slot>, mut claim: Claim<'a, Letter, Activation>, quota: usize) -> Self {
        let (host, grain_type) = slot.home().expect("only a hosted slot is scheduled");
        Self {
            slot,
            host,
            grain_type,
            backlog: claim.backlog.take().map_or_else(Backlog::default, |b| *b),
            claim,
            quota,
            begun: 0,
        }
    }

    #[inline]
    fn finish(mut self) -> usize {
        let mut halt = self.advance();
        while !self.backlog.is_empty() && self.examine() {
            halt = self.advance();
        }
        let has_unfinished_turns = !self.claim.turns.is_resting();
        if has_unfinished_turns {
            self.watch_unfinished_turns();
        }
        if !self.backlog.is_empty() {
            let by_all = halt == Halt::Blocked { by_all: true };
            self.slot.life.set_exclusion_next(by_all);
            self.claim.backlog = Some(Box::new(self.backlog));
        }
        let left = match halt {
            Halt::OutOfQuota => Err(self.claim),
            _ => self.claim.leave(has_unfinished_turns),
        };
        if let Err(claim) = left {
            self.slot.schedule(claim.pause());
        }
        self.begun
    }

    /// Starts turns, in order, for as long as it may.
    #[inline]
    fn advance(&mut self) -> Halt {
        loop {
            let phase = self.host.phase();
            let stop = self.slot.life.requested_stop();
            if phase == Phase::Stopped || stop == Some(Stop::Abort) {
                self.abort();
                return Halt::Drained;
            }
            let step = match stop {
                Some(_) => self.deactivate(DeactivationReason::Requested),
                None if !self.backlog.is_empty() => self.start_next(),
                None if !self.claim.turns.has_instance() => Err(Halt::Drained),
                None if phase == Phase::Deactivating => {
                    self.deactivate(DeactivationReason::Shutdown)
                }
                None if self.slot.life.is_collectable() => {
                    self.deactivate(DeactivationReason::Idle)
                }
                None => Err(Halt::Drained),
            };
            if let Err(halt) = step {
                return halt;
            }
        }
    }

    #[inline]
    fn has_quota(&self) -> bool {
        self.begun < self.quota && (self.begun == 0 || coop::has_budget_remaining())
    }

    #[inline]
    fn start_next(&mut self) -> Result<(), Halt> {
        let has_quota = self.has_quota();
        let (slot, turns) = (self.slot, &self.claim.turns);
        let max_overlap = self.grain_type.options.max_overlap;
        let next = self.backlog.pop_if(|next| {
            let Some(exclusive) = wants_turn(slot, next) else {
                return Ok(());
            };
            if !turns.admits(exclusive, max_overlap) {
                Err(Obstacle::Halt(Halt::Blocked { by_all: exclusive }))
            } else if !has_quota {
                Err(Obstacle::Halt(Halt::OutOfQuota))
            } else if !turns.has_instance() {
                Err(Obstacle::Inactive(lifecycle::activation_turn(slot, next)))
            } else {
                Ok(())
            }
        });
        match next.ok_or(Halt::Drained)? {
            Ok(envelope) => self.start(envelope),
            Err(Obstacle::Inactive(turn)) => self.activate(turn),
            Err(Obstacle::Halt(halt)) => return Err(halt),
        }
        Ok(())
    }

    /// Starts the turn that a letter asks for, or disposes of one that asks for none.
    #[inline]
    fn start(&mut self, envelope: Envelope) {
        let ledger = self.slot.ledger();
        let method = envelope.request().map(|request| request.method);
        let envelope = match self.depart(envelope) {
            sender if sender.0.admission == Admission::AwaitingRoom => {
                sender.accept(ledger, |accepted| accepted)
            }
            envelope => envelope.start(ledger),
        };
        let Some(mut envelope) = envelope else {
            return self.slot.count_refusal(method, ErrorKind::Timeout);
        };
        match envelope.take_body() {
            Body::Request(request) => {
                let (method, call) = (request.method, self.grain_type.call);
                let surround = observe::is_wanted(self.slot, self.grain_type)
                    .then(|| Surround::new(self.slot, method, &envelope));
                let mut info =
                    TurnInfo::new(envelope, method.name, method.exclusive, Purpose::Call);
                info.method = Some(method.index);
                self.begin(info, |grain| {
                    let turn = call(grain, method.index, request.arguments);
                    match surround {
                        None => turn,
                        Some(surround) => surround.wrap(turn),
                    }
                });
            }
            Body::Job(job) if job.is_for(self.slot) => {
                let purpose = job
                    .generation
                    .map_or(Purpose::Call, |_| Purpose::Background);
                let info = TurnInfo::new(envelope, job.name, job.exclusive, purpose);
                self.begin_in_span(info, job.begin);
            }
            // A refusal that is reached in order has been overtaken by the call that it is about.
            body => {
                envelope.0.body = body;
                envelope.reply(Reply::Done);
            }
        }
    }

    /// Counts a letter out of the mailbox.
    #[inline]
    fn depart(&self, envelope: Envelope) -> Envelope {
        if envelope.0.admission != Admission::Uncounted {
            self.slot.occupancy.depart();
        }
        envelope
    }

    #[inline]
    fn begin(&mut self, info: TurnInfo, begin: impl for<'g> FnOnce(Access<'g>) -> TurnFuture<'g>) {
        self.begun += 1;
        if let Some(ended) = self.claim.turns.start(self.slot, info, begin) {
            self.conclude(ended);
            if !self.claim.turns.is_resting() {
                self.resume_others();
            }
        }
    }

    /// Begins a turn that is not a call, and so is neither filtered nor counted.
    fn begin_in_span(
        &mut self,
        info: TurnInfo,
        begin: impl for<'g> FnOnce(Access<'g>) -> TurnFuture<'g>,
    ) {
        let (slot, name) = (self.slot, info.name);
        self.begin(info, |grain| observe::in_span(slot, name, begin(grain)));
    }

    /// Keeps the search for slow turns aware of those that are left unfinished.
    fn watch_unfinished_turns(&self) {
        let is_due = &self.slot.life.is_inspection_due;
        if is_due.load(Relaxed) && is_due.swap(false, Relaxed) {
            let period = self.host.config.slow_turn;
            self.claim
                .turns
                .unfinished()
                .for_each(|turn| turn.inspect(self.slot, period));
        }
        self.host.slow_turns.watch(self.slot);
    }

    fn resume_turns(&mut self) {
        if self.host.phase() == Phase::Stopped {
            return;
        }
        if let Some(ended) = self.claim.turns.poll_first(self.slot) {
            self.conclude(ended);
        }
        self.resume_others();
    }

    fn resume_others(&mut self) {
        while let Some(ended) = self.claim.turns.poll_others(self.slot) {
            self.conclude(ended);
        }
    }

    #[inline]
    fn conclude(&mut self, Ended { info, result }: Ended) {
        match (info.purpose, result) {
            (Purpose::Activate, result) => self.conclude_activation(info, result),
            (Purpose::Deactivate, result) => self.conclude_deactivation(info, result),
            (_, Err(panic)) => self.conclude_panic(info, panic),
            (purpose, Ok(reply)) => {
                if purpose == Purpose::Call {
                    self.slot.life.note_use();
                }
                match reply {
                    Reply::Stream(items) => self.answer(info, hold::tie(self.slot, items)),
                    reply => self.answer(info, reply),
                }
            }
        }
    }

    #[inline]
    fn answer(&self, turn: TurnInfo, reply: Reply) {
        if let Some(waiter) = turn.waiter.get() {
            waiter.end();
        }
        if let Reply::Error(error) = &reply {
            self.log_if_unheard(&turn.envelope, turn.name, error);
        }
        turn.envelope.reply(reply);
    }

    /// Fails a letter that has not started.
    #[cold]
    fn refuse(&self, envelope: Envelope, error: Error) {
        let envelope = self.depart(envelope);
        if let Some(request) = envelope.request() {
            self.log_if_unheard(&envelope, request.method.name, &error);
        }
        self.slot.refuse(envelope, error);
    }

    #[cold]
    fn log_if_unheard(&self, envelope: &Envelope, turn: &str, error: &Error) {
        if envelope.0.is_unattended() {
            tracing::warn!(grain = %self.slot, turn, %error, "a turn with no caller failed");
        }
    }
}

/// Whether a letter needs the grain to itself, or `None` if it needs no turn at all.
#[inline]
fn wants_turn(slot: &Slot, envelope: &Envelope) -> Option<bool> {
    match &envelope.0.body {
        _ if envelope.is_cancelled() => None,
        Body::Request(request) => Some(request.method.exclusive),
        Body::Job(job) if job.is_for(slot) => Some(job.exclusive),
        _ => None,
    }
}
