//! Grains that are leaving the silo, in a handoff or a shutdown, and the calls that still reach them.
//!
//! A leaving grain lets in only calls that something leaving waits for. Those calls can activate
//! grains, whose hooks make more calls, so two rules bring this to an end:
//!
//! - An instance made for such a call stays until it is [dismissed](GrainEntry::dismiss), which
//!   happens in rounds. Twenty hooks that call one grain then activate it once.
//! - Each hook and each accepted one-way call adds one to a *cascade*, which has a limit. A shutdown
//!   lowers the limit as its time runs out, since each step may be slow.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::time::Duration;

use orleans_core::{Error, ErrorKind, Outcome};

use super::{Envelope, GrainEntry, Message, Phase, ShardState, SiloState, Stop};

/// How many hooks and one-way calls in a row may give leaving grains more to do.
const MAX_CASCADE: u8 = 16;
/// A round ends when no grain is busy, or after this long.
pub(crate) const LONGEST_ROUND: Duration = Duration::from_secs(1);
/// How many grains one report of a missed deadline names.
const MOST_NAMED: usize = 20;

/// What an entry knows of its own leaving.
#[derive(Default)]
pub(super) struct Leaving {
    /// Whether a [lingering](ShardState::Lingering) shard waits for this grain.
    is_straggler: AtomicBool,
    /// Whether the instance was made while the grain was leaving, and has yet to be dismissed.
    awaits_dismissal: AtomicBool,
    /// The cascade of the call that the instance was made for.
    cascade: AtomicU8,
}

impl Leaving {
    /// Records a new instance, with its call's cascade if the grain is leaving.
    pub(super) fn note_activation(&self, cascade: Option<u8>) {
        // The activation's next run, or the catalog's lock, publishes these to whoever dismisses.
        self.awaits_dismissal.store(cascade.is_some(), Relaxed);
        self.cascade.store(cascade.unwrap_or(0), Relaxed);
    }

    pub(super) fn awaits_dismissal(&self) -> bool {
        self.awaits_dismissal.load(SeqCst)
    }

    /// The cascade of the instance's `on_deactivate`.
    pub(super) fn cascade_of_hook(&self) -> u8 {
        self.cascade.load(Relaxed).saturating_add(1)
    }
}

/// The longest cascade that a silo allows at present.
pub(crate) struct CascadeLimit(AtomicU8);

impl Default for CascadeLimit {
    fn default() -> Self {
        Self(AtomicU8::new(MAX_CASCADE))
    }
}

impl CascadeLimit {
    /// Allows no cascade longer than `limit`, until [`reset`](Self::reset).
    pub(crate) fn lower_to(&self, limit: u8) {
        self.0.store(limit, Relaxed);
    }

    pub(crate) fn reset(&self) {
        self.0.store(MAX_CASCADE, Relaxed);
    }

    /// The refusal for a call to a leaving grain, if it would take its cascade past the limit.
    pub(super) fn refusal(&self, call: &Envelope) -> Option<Error> {
        let limit = self.0.load(Relaxed);
        call.overruns_cascade(limit).then(|| {
            let message = format_args!(
                "the grain is leaving its silo, and `on_deactivate` hooks or one-way calls keep \
                 giving leaving grains more to do, past the limit of {limit} in a row"
            );
            Error::not_run(ErrorKind::ShuttingDown, message)
        })
    }
}

impl GrainEntry {
    /// The state of its shard, as it applies to this grain, so never `Lingering`. It is `None` if
    /// the grain has no gate.
    pub(crate) fn shard_state(&self) -> Option<ShardState> {
        Some(match self.gate()?.state() {
            ShardState::Lingering if self.leaving.is_straggler.load(SeqCst) => ShardState::Closing,
            ShardState::Lingering => ShardState::Open,
            state => state,
        })
    }

    /// Whether it has a gate, which lets `call` in.
    pub(crate) fn gate_admits(&self, call: &Envelope) -> bool {
        match self.shard_state() {
            Some(ShardState::Open) => true,
            Some(ShardState::Closing) => call.is_urgent(),
            _ => false,
        }
    }

    /// Whether a handoff waits for its turns.
    pub(crate) fn is_moving(&self) -> bool {
        self.shard_state() == Some(ShardState::Closing)
    }

    /// Whether a handoff or a shutdown waits for its turns.
    pub(crate) fn is_leaving(&self) -> bool {
        self.is_moving() || self.home().is_some_and(|(silo, _)| !silo.is_serving())
    }

    pub(crate) fn set_straggler(&self, is_straggler: bool) {
        self.leaving.is_straggler.store(is_straggler, SeqCst);
    }

    /// Has a leaving grain deactivate once it has nothing to do.
    pub(crate) fn dismiss(self: &Arc<Self>) {
        self.leaving.awaits_dismissal.store(false, SeqCst);
        self.wake();
    }

    /// Ends the instance and its turns, without `on_deactivate`.
    pub(crate) fn abort(self: &Arc<Self>) {
        if let Some(generation) = self.lifecycle.generation()
            && self.lifecycle.request(generation, Stop::Abort)
        {
            self.wake();
        }
    }
}

impl Message {
    /// How many hooks and one-way calls of leaving grains, in a row, led to this call.
    pub(crate) fn cascade(&self) -> u8 {
        let inherited = self.waiter.as_ref().map_or(0, |turn| turn.cascade());
        self.route.cascade.max(inherited)
    }
}

impl Envelope {
    /// Whether a handoff or a shutdown waits for this call, which must therefore not be kept out.
    #[inline]
    pub(crate) fn is_urgent(&self) -> bool {
        self.0.route.is_urgent || self.waiter().is_some_and(|turn| turn.holds_up_leaving())
    }

    /// Whether the call would take its cascade past `limit`.
    fn overruns_cascade(&self, limit: u8) -> bool {
        let is_one_way = self.request().is_some_and(|request| request.one_way);
        self.0.cascade().saturating_add(is_one_way.into()) > limit
    }

    /// Whether a silo in this phase lets the call in.
    pub(super) fn is_admitted_in(&self, phase: Phase) -> bool {
        match phase {
            Phase::Serving => true,
            Phase::Draining | Phase::Deactivating => {
                self.0.route.was_accepted || self.is_from_turn_here() || self.is_urgent()
            }
            Phase::Sealed => self.is_from_turn_here(),
            Phase::Stopped => false,
        }
    }

    /// Whether the call is tried again after a silo has refused it with `error`.
    pub(crate) fn outlasts(&self, error: &Error) -> bool {
        let may_pass = match error.kind() {
            ErrorKind::ShuttingDown => !self.overruns_cascade(MAX_CASCADE),
            ErrorKind::Overloaded => self.0.route.was_accepted,
            _ => false,
        };
        may_pass && error.outcome() == Outcome::NotRun
    }
}

impl SiloState {
    /// Logs and counts grains whose work is cut short because they missed the deadline `setting`.
    pub(crate) fn report_cut_short(&self, setting: &str, grains: &[Arc<GrainEntry>]) {
        self.cut_short.fetch_add(grains.len() as u64, Relaxed);
        for grain in grains.iter().take(MOST_NAMED) {
            let turn = grain.lifecycle.last_polled_turn(grain.interface());
            tracing::warn!(%grain, turn, setting, "still busy at the drain deadline, and cut short");
        }
        if let more @ 1.. = grains.len().saturating_sub(MOST_NAMED) {
            tracing::warn!(more, setting, "more grains were cut short");
        }
    }
}
