//! Admission to a mailbox: which calls are queued, which go to the router, and which are refused.

use std::hint::cold_path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use orleans_core::queue::{Caller, Deadline, FreeCell, Mailbox};
use orleans_core::{Error, ErrorKind, Result, key};

use super::activation::{self, Job, with_running};
use super::{
    Admission, Body, Envelope, GrainEntry, LocalGrain, Message, Outgoing, Pending, Phase, Sent,
    SiloState, Timeouts, Unsent,
};
use crate::engine::observe::{count_refusal, time_arrival};
use crate::engine::{Gate, GrainType};
use crate::message::Reply;
use crate::support::CachedNow;
use crate::support::spare_wakers::clone_waker;

/// How many senders of one-way calls may wait for room in one mailbox.
const MAX_WAITING_SENDERS: usize = 65_536;

impl GrainEntry {
    /// Sends a call. If a `waker` is given, the result need not be polled until it is woken.
    #[inline(always)]
    pub(crate) fn call(self: Arc<Self>, outgoing: Outgoing, waker: Option<&Waker>) -> Pending {
        let mut cell = self.timeouts().cell();
        cell.set_body(|| Body::Request(outgoing.request));
        cell.headers = outgoing.headers;
        cell.waiter = outgoing.waiter;
        cell.peer = outgoing.peer;
        cell.route = outgoing.route;
        let (caller, envelope) = open(self.timeouts(), cell, outgoing.deadline, waker.cloned());
        self.submit(envelope);
        Pending::new(self, caller)
    }

    /// Sends a call for a caller in this process, who may get to run the turn itself.
    #[inline(always)]
    pub(crate) fn call_from_here(self: &Arc<Self>, call: &mut Unsent, waker: &Waker) -> Sent {
        if self.node().filters.has_checks()
            && let Err(error) = self.check_unsent(call)
        {
            self.refuse_unsent(call, error)
        } else if call.one_way {
            self.send_from_here(call)
        } else if self.has_direct_turns {
            self.call_directly(call, waker)
        } else {
            self.queue_call(call, waker)
        }
    }

    /// Whether a call would wait for nothing.
    #[inline(always)]
    fn is_ready(&self, grain: &LocalGrain<'_>) -> bool {
        grain.is_open() && self.mailbox.is_idle() && self.lifecycle.is_active()
    }

    #[inline(never)]
    fn call_directly(self: &Arc<Self>, call: &mut Unsent, waker: &Waker) -> Sent {
        if let Some(grain) = LocalGrain::of(self).filter(|grain| self.is_ready(grain))
            && let Some(on_this_thread) = grain.silo.io_queue.begin_direct_turn()
            && let Some(claim) = Mailbox::try_claim(self)
        {
            on_this_thread.count_direct_turn();
            return activation::run_directly(grain, claim, call);
        }
        // Otherwise the compiler takes the turn, behind so many conditions, for the rare case.
        cold_path();
        self.queue_call_out_of_line(call, waker)
    }

    #[inline(never)]
    fn queue_call_out_of_line(self: &Arc<Self>, call: &mut Unsent, waker: &Waker) -> Sent {
        self.queue_call(call, waker)
    }

    #[inline(always)]
    fn queue_call(self: &Arc<Self>, call: &mut Unsent, waker: &Waker) -> Sent {
        let (grain, timeouts) = (LocalGrain::of(self), self.timeouts());
        let ready = grain.filter(|grain| self.is_ready(grain));
        // Cloning a waker runs the caller's code. A panic there while the claim is held would leave
        // the activation claimed for ever.
        let waker = Some(clone_waker(waker));
        let (cell, deadline) = (call.pack(timeouts), call.deadline);
        if let Some(grain) = ready
            && let Some(claim) = Mailbox::try_claim(self)
        {
            // A call with the default timeout and nothing ahead of it is marked as started now,
            // which saves the activation an exchange.
            let (caller, callee) = match deadline {
                Deadline::Unstamped => cell.open_started(deadline, waker),
                Deadline::At(_) => cell.open(deadline, waker),
            };
            timeouts.announce(deadline);
            claim.prefetch();
            grain.silo.io_queue.push(claim.hand_over(callee));
            return Sent::posted(caller, timeouts);
        }
        let (caller, envelope) = open(timeouts, cell, deadline, waker);
        self.submit_to(grain, envelope);
        Sent::posted(caller, timeouts)
    }

    /// Sends a one-way call. One that is accepted at once needs no reply, and so no second cell.
    #[inline(never)]
    fn send_from_here(self: &Arc<Self>, call: &mut Unsent) -> Sent {
        let grain = LocalGrain::of(self);
        let is_in_time = |deadline| match deadline {
            Deadline::Unstamped => true,
            Deadline::At(time) => !CachedNow::default().has_reached(time, &self.timeouts().clock),
        };
        if let Some(grain) = grain.filter(LocalGrain::is_open)
            && grain.grain_type.options.stateless_workers.is_none()
            && is_in_time(call.deadline)
        {
            let bound = grain.grain_type.options.mailbox;
            match self.count_in_one_way(grain.silo, bound, || grain.silo.is_serving()) {
                Ok(Admission::Counted) => {
                    let mut headers = call.headers.take();
                    time_arrival(grain.silo, grain.grain_type, &mut headers);
                    let mut accepted =
                        Envelope::unattended(|| Body::Request(call.take_request()), headers);
                    accepted.0.admission = Admission::Counted;
                    self.post(accepted);
                    return Sent::Accepted;
                }
                Ok(_) => self.uncount(),
                Err(_) => {}
            }
        }
        // Until the call is accepted, a turn that sends it waits as it would for a reply.
        let waiter = with_running(|running| {
            running?.note_call(self, call.method);
            Some(running?.waiter())
        });
        call.waiter.set(waiter);
        let timeouts = self.timeouts();
        let (caller, envelope) = open(timeouts, call.pack(timeouts), call.deadline, None);
        self.submit_to(grain, envelope);
        Sent::Unpolled(caller)
    }

    /// Queues a job, such as a timer's turn. It ignores the mailbox's bound, and never expires.
    pub(crate) fn run_job(self: Arc<Self>, job: Job) -> Pending {
        let mut cell = self.timeouts().cell();
        cell.body = Body::Job(Box::new(job));
        let (caller, callee) = cell.open(Deadline::At(Deadline::LATEST), None);
        match self.home() {
            Some((silo, _)) if silo.phase() == Phase::Serving => self.post(Envelope(callee)),
            _ => Envelope(callee).fail(shutting_down()),
        }
        Pending::new(self, caller)
    }

    /// Passes a request to the mailbox or to the router.
    #[inline]
    pub(crate) fn submit(self: &Arc<Self>, envelope: Envelope) {
        if self.node().filters.has_checks()
            && let Err(error) = self.check(&envelope)
        {
            return self.refuse(envelope, error);
        }
        self.submit_to(LocalGrain::of(self), envelope);
    }

    #[inline(always)]
    fn submit_to(self: &Arc<Self>, grain: Option<LocalGrain<'_>>, envelope: Envelope) {
        match grain {
            Some(grain) => self.deliver(grain.silo, grain.grain_type, grain.gate, envelope),
            None => self.forward_new(envelope),
        }
    }

    /// As [`forward`](Self::forward), but a silo that is shutting down refuses its own client.
    #[inline]
    fn forward_new(self: &Arc<Self>, envelope: Envelope) {
        let (route, has_router) = (envelope.0.route, self.node().router.get().is_some());
        let is_owed = || {
            let is_from_outside = envelope.0.peer.is_some() || route.may_redirect;
            is_from_outside || route.was_accepted || envelope.is_from_turn_here()
        };
        let is_refused = |silo: &SiloState| {
            let is_routed = has_router && !std::ptr::eq(self.interface(), silo.system.interface());
            !silo.is_serving() && is_routed && !is_owed()
        };
        match self.node().silo.as_ref().is_some_and(is_refused) {
            true => envelope.fail(shutting_down()),
            false => self.forward(envelope),
        }
    }

    /// Passes on a call that this silo does not serve.
    pub(crate) fn forward(self: &Arc<Self>, envelope: Envelope) {
        let node = self.node();
        if let Err(error) = key::check_length(self.key_bytes()) {
            envelope.fail(error);
        } else if node.timeouts.is_closed() {
            // A connection may outlive the sweeper by a moment. It must not send a call that could
            // never time out.
            if envelope.0.route.may_redirect {
                envelope.reply(Reply::Redirect);
            }
        } else if let Some(silo) = &node.silo
            && std::ptr::eq(self.interface(), silo.system.interface())
        {
            silo.system.answer(node, envelope);
        } else if let Some(router) = node.router.get() {
            router.submit(self, envelope);
        } else if let Some(silo) = &node.silo {
            envelope.fail(silo.unknown_interface(self.interface().name));
        }
    }

    #[inline(never)]
    fn deliver(
        self: &Arc<Self>,
        silo: &SiloState,
        grain_type: &GrainType,
        gate: Option<&Gate>,
        mut envelope: Envelope,
    ) {
        if !(silo.is_serving() && gate.is_none_or(Gate::is_open)) {
            cold_path();
            // The call may outlive the chain that knows its cascade.
            envelope.0.route.cascade = envelope.0.cascade();
            if gate.is_some() && !self.gate_admits(&envelope) {
                return self.forward_new(envelope);
            }
            if let Some(refusal) = self.refusal_while_leaving(silo, &envelope) {
                return self.refuse(envelope, refusal);
            }
        }
        match grain_type.options.stateless_workers {
            None => self.admit(silo, grain_type, envelope),
            Some(workers) => {
                let worker = self.least_busy_worker(grain_type, workers, &envelope);
                worker.admit(silo, grain_type, envelope);
            }
        }
    }

    /// Why a call that the gate lets in is refused, if it is.
    #[cold]
    fn refusal_while_leaving(&self, silo: &SiloState, call: &Envelope) -> Option<Error> {
        let is_one_way = call.request().is_some_and(|request| request.one_way);
        let has_full_router = || self.node().router.get().is_some_and(|it| it.is_full());
        if !call.is_admitted_in(silo.phase()) {
            Some(shutting_down())
        } else if self.is_leaving()
            && let Some(refusal) = silo.cascade_limit.refusal(call)
        {
            Some(refusal)
        } else if is_one_way && self.is_moving() && has_full_router() {
            // Once accepted, it would leave the mailbox for the router, and so escape both bounds.
            let message = "the grain is moving, and too many calls are waiting to follow it";
            Some(Error::not_run(ErrorKind::Overloaded, message))
        } else {
            None
        }
    }

    /// The first idle activation of a stateless worker, or else the one with the shortest queue.
    fn least_busy_worker(&self, of: &GrainType, workers: usize, call: &Envelope) -> Arc<Self> {
        let worker = |index| of.entry(self.node(), self.key_bytes(), index);
        let load = |entry: &Self| {
            let waits_for_this_call = call.waiter().is_some_and(|waiter| waiter.holds(entry));
            (waits_for_this_call, entry.occupancy())
        };
        let mut best = worker(0);
        for index in (1..).take(workers - 1) {
            if best.mailbox.is_idle() {
                break;
            }
            let next = worker(index);
            if next.mailbox.is_idle() || load(&next) < load(&best) {
                best = next;
            }
        }
        best
    }

    #[inline(always)]
    fn admit(self: &Arc<Self>, silo: &SiloState, grain_type: &GrainType, mut envelope: Envelope) {
        let bound = grain_type.options.mailbox;
        if envelope.request().is_some_and(|request| request.one_way) {
            time_arrival(silo, grain_type, &mut envelope.0.headers);
            return self.admit_one_way(silo, bound, envelope);
        }
        let mut message = match Mailbox::post_if_idle(self, envelope.0) {
            Ok(notified) => return silo.io_queue.push(notified),
            Err(message) => message,
        };
        if self.count_in(bound) >= bound {
            self.uncount();
            return self.refuse(Envelope(message), mailbox_full(bound));
        }
        message.admission = Admission::Counted;
        time_arrival(silo, grain_type, &mut message.headers);
        match Mailbox::post(self, message) {
            Some(notified) => silo.io_queue.push(notified),
            None => silo.io_queue.stand_by_for(self),
        }
    }

    fn admit_one_way(self: &Arc<Self>, silo: &SiloState, bound: usize, mut envelope: Envelope) {
        envelope.0.route.cascade = match silo.is_serving() {
            true => 0,
            false => envelope.0.cascade().saturating_add(1),
        };
        match self.count_in_one_way(silo, bound, || envelope.is_admitted_in(silo.phase())) {
            Ok(Admission::Counted) => {
                if envelope
                    .accept(self.timeouts(), |accepted| self.post(accepted))
                    .is_none()
                {
                    self.uncount();
                }
            }
            Ok(admission) => {
                envelope.0.admission = admission;
                self.post(envelope);
            }
            Err(error) => self.refuse(envelope, error),
        }
    }

    /// Counts a one-way call into the mailbox, and says whether there is room for it now.
    #[inline(always)]
    fn count_in_one_way(
        &self,
        silo: &SiloState,
        bound: usize,
        phase_admits: impl FnOnce() -> bool,
    ) -> Result<Admission> {
        // The activation checks this too, but by then the sender would have been told "accepted".
        if !self.lifecycle.is_active()
            && silo.activations.load(Relaxed) >= silo.config.max_activations
        {
            return Err(activation::too_many_activations(silo));
        }
        let ahead = self.count_in(bound);
        // Check the phase again, now that a drain would see the count and wait. The silo may have
        // stopped since the first check, and an accepted call must run.
        let is_admitted = phase_admits();
        let refusal = match ahead {
            _ if !is_admitted => shutting_down(),
            _ if ahead < bound => return Ok(Admission::Counted),
            _ if ahead < bound + MAX_WAITING_SENDERS => return Ok(Admission::AwaitingRoom),
            _ => mailbox_full(bound),
        };
        self.uncount();
        Err(refusal)
    }

    /// Fails a call to a hosted grain that has not started, unless its caller can try another silo.
    #[cold]
    pub(crate) fn refuse(&self, envelope: Envelope, error: Error) {
        if envelope.0.route.may_redirect && envelope.outlasts(&error) {
            return envelope.reply(Reply::Redirect);
        }
        count_refusal(
            self,
            envelope.request().map(|request| request.method),
            error.kind(),
        );
        envelope.fail(error);
    }

    /// Puts a message in the mailbox, whatever its bound.
    #[inline]
    pub(crate) fn post(self: &Arc<Self>, envelope: Envelope) {
        self.schedule(Mailbox::post(self, envelope.0));
    }
}

#[inline(always)]
fn open(
    timeouts: &Timeouts,
    cell: FreeCell<Message>,
    deadline: Deadline,
    waker: Option<Waker>,
) -> (Caller<Message>, Envelope) {
    let (caller, callee) = cell.open(deadline, waker);
    timeouts.announce(deadline);
    (caller, Envelope(callee))
}

#[cold]
pub(crate) fn shutting_down() -> Error {
    Error::not_run(ErrorKind::ShuttingDown, "the silo is shutting down")
}

#[cold]
fn mailbox_full(bound: usize) -> Error {
    let message = format_args!("the mailbox is full, with {bound} calls waiting");
    Error::not_run(ErrorKind::Overloaded, message)
}
