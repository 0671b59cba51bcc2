//! How an instance begins and ends.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use orleans_core::queue::Callee;
use orleans_core::{Error, ErrorKind, Outcome};
use tokio::time::{Instant, sleep_until};

use super::{Halt, Run, Step};
use crate::engine::activation::Stop;
use crate::engine::activation::collector::resume_collection;
use crate::engine::activation::turn::{Purpose, TurnInfo};
use crate::engine::loaded_states::{failed_write, is_due_to_store};
use crate::engine::{
    Body, Envelope, GrainEntry, Message, Phase, ShardAccess, SiloState, shutting_down,
};
use crate::message::{DeactivationReason, Headers, Reply, TurnKind, Wrapped};
use crate::support::{catch_panic, share_last_woken};

/// How long to wait before activating again for queued one-way calls, after the store made an
/// activation fail.
const REACTIVATION_PAUSE: Duration = Duration::from_secs(1);

/// The turn that activates a grain for `call`. It has the call's headers, and the caller waits for it.
fn activation_turn(entry: &Arc<GrainEntry>, call: &Callee<Message>) -> TurnInfo {
    let mut envelope = Envelope::unattended(|| Body::Empty, call.headers.clone());
    envelope.0.route.cascade = call.route.cascade;
    let turn = TurnInfo::new(
        envelope,
        ("activate", TurnKind::Activation),
        true,
        Purpose::Activate,
    );
    if call.waiter.is_some() {
        turn.waiter(entry, call);
    }
    turn
}

#[cold]
pub(crate) fn too_many_activations(silo: &SiloState) -> Error {
    let limit = silo.config.max_activations;
    let message = format_args!("the silo has {limit} activations, which is its `max_activations`");
    Error::not_run(ErrorKind::Overloaded, message)
}

impl Run<'_> {
    /// Makes an instance for the oldest message.
    #[inline(never)]
    pub(super) fn activate(&mut self) -> Step {
        let (entry, silo) = (self.grain.entry, self.grain.silo);
        self.backlog.unstart();
        if self.backlog.retry_at().is_some() {
            self.backlog.promote_replacements();
        }
        if (self.backlog.oldest()).is_some_and(|it| it.body.replaces_instance()) {
            return Step::Admit;
        }
        if let Some(at) = self.backlog.retry_at() {
            // They have had until the drain deadline.
            if silo.phase() >= Phase::Deactivating {
                self.refuse_all(&shutting_down());
                return Step::Again;
            }
            if Instant::now() < at {
                return Step::Halt(Halt::Blocked { by_all: false });
            }
        }
        let Some(call) = self.backlog.oldest() else {
            return Step::Again;
        };
        let turn = activation_turn(entry, call);
        let is_leaving = !self.grain.is_open() && entry.is_leaving();
        (entry.leaving).note_activation(is_leaving.then(|| call.cascade()));
        let limit = silo.config.max_activations;
        let one_more = |count| (count < limit).then_some(count + 1);
        match silo.activations.fetch_update(Relaxed, Relaxed, one_more) {
            Ok(0) => resume_collection(silo),
            Ok(_) => {}
            Err(_) => {
                // Sends that have waited for the store do not lose their place to other grains.
                let keeps_sends = self.backlog.retry_at().is_some();
                self.refuse_waiting(&too_many_activations(silo), keeps_sends);
                return Step::Again;
            }
        }
        let generation = entry.lifecycle.begin();
        let activate = self.grain.grain_type.vtable.activate;
        let timeout = silo.config.activate_timeout;
        self.begin(turn, |_| activate(entry, generation, timeout));
        Step::Again
    }

    pub(super) fn finish_activation(&mut self, turn: TurnInfo, result: Result<Reply, Error>) {
        let instance = match result {
            Ok(Reply::Value(instance)) => instance.open(),
            Ok(Reply::Error(error)) | Err(error) => Err(error),
            Ok(_) => unreachable!("`activate` gives an instance or an error"),
        };
        self.answer(turn, Reply::Done);
        // If `activate` ignored a failed write, discarding the instance would only run it again.
        let installed = instance.and_then(|instance| {
            self.turns.install(instance);
            failed_write(self.grain.entry).map_or(Ok(()), Err)
        });
        match installed {
            Ok(()) => {
                self.backlog.end_retries();
                self.serve_before_stopping();
            }
            Err(error) => self.fail_activation(error),
        }
    }

    #[cold]
    fn fail_activation(&mut self, error: Error) {
        let entry = self.grain.entry;
        match self.backlog.retry_at() {
            None => {
                tracing::warn!(grain = %entry, error = %format_args!("{error:#}"), "activation failed")
            }
            Some(_) => {
                tracing::debug!(grain = %entry, error = %format_args!("{error:#}"), "activation failed again")
            }
        }
        let may_yet_succeed = is_due_to_store(entry, &error) || self.may_have_awaited_store(&error);
        let error = error.context("activation failed");
        let error = error.with_kind(ErrorKind::ActivationFailed);
        let error = error.with_outcome(Outcome::NotRun);
        self.end_instance(&error);
        // The activation may have failed because its shard has left this silo.
        self.divert_backlog();
        match self.grain.silo.phase() {
            // A silo that stops drops its services, which fails an activation that is under way.
            Phase::Stopped => self.refuse_waiting(&shutting_down(), false),
            _ => self.refuse_waiting(&error, may_yet_succeed),
        }
        // The error may hold the last reference to a user's cause, whose destructor may panic.
        catch_panic(|| drop(error));
    }

    /// Whether `error` may have come from a call to a grain that could not use the store.
    fn may_have_awaited_store(&mut self, error: &Error) -> bool {
        use ErrorKind::{ActivationFailed, Timeout, Unavailable};
        let silo = self.grain.silo;
        let has_failed =
            |it: &ShardAccess| it.has_store_failed_within(silo.config.activate_timeout);
        !self.grain.has_lease(self.now)
            || (matches!(error.kind(), ActivationFailed | Timeout | Unavailable)
                && silo.shards.as_deref().is_some_and(has_failed))
    }

    /// Fails the calls that wait for an instance. One-way calls that are kept get another activation.
    fn refuse_waiting(&mut self, error: &Error, keeps_sends: bool) {
        let may_stay = |message: &Envelope| match &message.0.body {
            Body::Request(request) => keeps_sends && request.one_way,
            body => body.replaces_instance(),
        };
        for call in self.backlog.take_unless(may_stay) {
            self.refuse(call, error.clone());
        }
        if self.backlog.is_empty() {
            self.backlog.end_retries();
        } else {
            self.activate_later();
        }
    }

    fn activate_later(&mut self) {
        let (entry, at) = (
            self.grain.entry.clone(),
            Instant::now() + REACTIVATION_PAUSE,
        );
        self.backlog.examined().retry_at = Some(at);
        self.grain.silo.io_queue.runtime().spawn(async move {
            sleep_until(at).await;
            entry.wake();
        });
        share_last_woken();
    }

    /// Starts one turn on an instance that was asked to end while it was being made. Otherwise the
    /// call that it was made for could go on activating the grain for ever.
    fn serve_before_stopping(&mut self) {
        let begun = self.begun;
        while self.begun == begun
            && self.grain.entry.lifecycle.requested_stop() == Some(Stop::Deactivate)
            && let Some(envelope) = self.backlog.pop()
        {
            self.start(envelope);
        }
    }

    /// Runs `on_deactivate`, once the running turns have ended.
    #[inline(never)]
    pub(super) fn deactivate(&mut self, reason: DeactivationReason) -> Step {
        if !self.turns.is_idle() || !self.has_lease() {
            return Step::Halt(Halt::Blocked { by_all: true });
        }
        if !self.allowance.allows_more(self.begun) {
            return Step::Halt(Halt::OutOfQuota);
        }
        self.begin_deactivation(reason);
        Step::Again
    }

    /// Runs `on_deactivate`. No turn may be running.
    pub(super) fn begin_deactivation(&mut self, reason: DeactivationReason) {
        let entry = self.grain.entry;
        let mut envelope = Envelope::unattended(|| Body::Empty, Headers::default());
        if entry.is_leaving() {
            envelope.0.route.cascade = entry.leaving.cascade_of_hook();
        }
        if reason == DeactivationReason::Shed {
            self.grain.silo.shed.fetch_add(1, Relaxed);
        }
        let turn = TurnInfo::new(
            envelope,
            ("on_deactivate", TurnKind::Deactivation),
            true,
            Purpose::Deactivate,
        );
        let deactivate = self.grain.grain_type.vtable.deactivate;
        let timeout = self.grain.silo.config.deactivate_timeout;
        self.begin(turn, |grain| deactivate(grain, reason, timeout));
    }

    /// Drops the instance without its hook, once the running turns have ended.
    #[cold]
    pub(super) fn discard(&mut self) -> Step {
        if !self.turns.is_idle() {
            return Step::Halt(Halt::Blocked { by_all: true });
        }
        self.drop_instance();
        Step::Again
    }

    pub(super) fn finish_deactivation(&mut self, turn: TurnInfo, result: Result<Reply, Error>) {
        let (entry, silo) = (self.grain.entry, self.grain.silo);
        let reply = result.unwrap_or_else(Reply::Error);
        let has_timed_out = matches!(&reply, Reply::Error(it) if it.kind() == ErrorKind::Timeout);
        // A shutdown has a deadline of its own for all hooks, and reports those that miss it.
        if has_timed_out && entry.is_moving() && silo.is_serving() {
            silo.report_cut_short("deactivate_timeout", std::slice::from_ref(entry));
        }
        self.answer(turn, reply);
        self.drop_instance();
    }

    /// The ticks and posts that wait were read before their rows went, and must not activate the grain.
    #[cold]
    pub(super) fn finish_replacement(&mut self, turn: TurnInfo, result: Result<Reply, Error>) {
        self.drop_instance();
        let may_stay = |message: &Envelope| match &message.0.body {
            Body::Request(request) => !request
                .arguments
                .peek::<Wrapped>()
                .is_ok_and(|it| it.delivery.is_some()),
            Body::Job(job) => job.replaces_instance,
            _ => true,
        };
        for stale in self.backlog.take_unless(may_stay) {
            self.refuse(stale, ShardAccess::moved());
        }
        self.answer(turn, result.unwrap_or_else(Reply::Error));
    }

    /// Drops the instance, which the panic may have left half-changed, and fails the turns that
    /// overlapped this one.
    #[cold]
    pub(super) fn finish_panic(&mut self, turn: TurnInfo, panic: Error) {
        tracing::error!(grain = %self.grain.entry, turn = turn.name, error = %panic, "a turn panicked");
        let sibling = format_args!("cut short because `{}`, which it overlapped", turn.name);
        self.end_instance(&panic.clone().context(sibling));
        self.answer(turn, Reply::Error(panic));
    }

    /// Ends everything at once, because the silo has stopped or can wait no longer.
    #[cold]
    pub(super) fn abort(&mut self) -> Step {
        let message = "cut short because the silo stopped";
        self.end_instance(&Error::not_run(ErrorKind::ShuttingDown, message));
        self.refuse_all(&shutting_down());
        Step::Halt(Halt::Drained)
    }

    /// Drops the instance, and fails the turns that this cuts short with `error`.
    pub(super) fn end_instance(&mut self, error: &Error) {
        for turn in self.drop_instance() {
            self.answer(
                turn,
                Reply::Error(error.clone().with_outcome(Outcome::Unknown)),
            );
        }
    }

    /// Gives the turns that this cuts short, which have yet to be answered.
    pub(super) fn drop_instance(&mut self) -> Vec<TurnInfo> {
        if !self.grain.entry.lifecycle.is_active() {
            return Vec::new();
        }
        self.grain.entry.lifecycle.end();
        let cut_short = self.turns.clear();
        self.grain.silo.activations.fetch_sub(1, Relaxed);
        self.now.clear();
        cut_short
    }

    fn refuse_all(&mut self, error: &Error) {
        for envelope in self.backlog.take_unless(|_| false) {
            self.refuse(envelope, error.clone());
        }
    }
}
