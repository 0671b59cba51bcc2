//! Finds turns that wait for each other from separate chains.
//!
//! A call back into its own chain never gets here: the activation fails it on sight.

mod cycles;

use std::sync::Arc;
use std::time::Duration;

use orleans_core::queue::{Contentions, Mutex, Ticket};
use orleans_core::{Error, ErrorKind};
use tokio::sync::Notify;

use self::cycles::{Holder, Wait};
use super::Waiter;
use crate::call::Headers;
use crate::dispatch::{Body, Envelope, Letter, Slot};

/// How often the detector looks while any call is blocked. A call is a suspect from its second look.
const PERIOD: Duration = Duration::from_millis(250);

/// A call from a turn, which is queued behind other turns.
pub(super) struct Blocked {
    pub(super) call: Ticket<Letter>,
    pub(super) method: &'static str,
    pub(super) exclusive: bool,
    pub(super) waiter: Arc<Waiter>,
    pub(super) target: Arc<Slot>,
}

/// Where activations report blocked calls.
pub(crate) struct Detector {
    reported: Mutex<Vec<Blocked>>,
    has_reports: Notify,
}

impl Detector {
    pub(crate) fn new(contentions: &Contentions) -> Self {
        Self {
            reported: Mutex::new(Vec::new(), contentions),
            has_reports: Notify::new(),
        }
    }

    pub(super) fn report(&self, blocked: Vec<Blocked>) {
        let mut reported = self.reported.lock();
        if reported.is_empty() {
            self.has_reports.notify_one();
            crate::dispatch::share_last_woken();
        }
        reported.extend(blocked);
    }

    /// Takes the reports, which refer to slots and so to the silo.
    pub(crate) fn forget(&self) {
        let _reports = std::mem::take(&mut *self.reported.lock());
    }
}

/// Breaks each deadlock by failing the youngest call in it. It sets no timer while nothing is blocked.
pub(crate) async fn detect_deadlocks(detector: &Detector) {
    let mut suspects: Vec<Blocked> = Vec::new();
    loop {
        if suspects.is_empty() {
            suspects = Vec::new();
            detector.has_reports.notified().await;
        }
        tokio::time::sleep(PERIOD).await;
        suspects.retain(|blocked| blocked.call.is_queued());
        for cycle in cycles::find(&suspects.iter().map(Blocked::as_wait).collect::<Vec<_>>()) {
            break_cycle(&cycle.iter().map(|&i| &suspects[i]).collect::<Vec<_>>());
        }
        let reported = std::mem::take(&mut *detector.reported.lock());
        suspects.extend(reported.into_iter().filter(|b| b.call.is_queued()));
    }
}

impl Blocked {
    /// Grains and turns go by their addresses, which this call keeps from being reused.
    fn as_wait(&self) -> Wait<usize, usize> {
        let holder = |turn: &Waiter| Holder {
            grain: Arc::as_ptr(&turn.slot).addr(),
            turn: std::ptr::from_ref(turn).addr(),
            exclusive: turn.exclusive,
        };
        let overlap = self
            .target
            .home()
            .map_or(1, |(_, of)| of.options.max_overlap);
        let needs_grain_alone = self.exclusive || self.target.life.is_exclusion_next();
        Wait {
            wants: Arc::as_ptr(&self.target).addr(),
            shut_out_by: if needs_grain_alone { 1 } else { overlap },
            holds: self.waiter.chain().map(holder).collect(),
        }
    }
}

/// Fails the first call of `cycle`, in which each call waits for a turn that waits for the next.
fn break_cycle(cycle: &[&Blocked]) {
    let steps = || cycle.iter().zip(cycle.iter().cycle().skip(1));
    // The links were read at different moments. A link never comes back once it has gone, so if
    // all are still there, they were all there at once.
    if !steps().all(|(this, next)| this.call.is_queued() && next.waiter.holds(&this.target)) {
        return;
    }
    let Some(victim) = cycle.first() else { return };
    let waits = steps().map(|(this, next)| {
        let (path, target) = (next.waiter.path_from(&this.target), &next.target);
        format!("{path}{target}.{}", next.method)
    });
    let waits = waits.collect::<Vec<_>>().join(", while ");
    let message = format_args!("deadlock between turns that wait for each other: {waits}");
    let error = Error::not_run(ErrorKind::Deadlock, message);
    let refusal = Body::Refusal(victim.call.clone(), error);
    let signal = Envelope::unattended(refusal, Headers::default());
    victim.target.post(signal);
}
