//! The short way through a run, for what most runs are: plain calls to an instance at rest, whose
//! methods return a value without waiting.
//!
//! It decides nothing for itself. At the first sign of anything else it leaves the rest to [`Run`].
#![allow(unsafe_code)]

use std::sync::Arc;
use std::{mem, ptr};

use orleans_core::queue::{Caller, Claim, Deadline, Letters, Mail, Spare};

use super::{Run, may_go_on};
use crate::activation::Activation;
use crate::activation::turn::{Ended, TurnInfo};
use crate::activation::turn_cell::{AtOnce, AtRest};
use crate::cluster::{Cluster, Gate};
use crate::dispatch::{Admission, Body, Envelope, Host, Ledger, Letter, Phase, Scheduled, Slot};
use crate::grain::GrainType;
use crate::interface::{Parcel, Reply};
use crate::observe;

/// Puts an activation that a caller has claimed on the IO queue, with that caller's `call`.
#[inline(always)]
pub(crate) fn hand_over(
    slot: &Arc<Slot>,
    host: &Host,
    mut claim: Claim<'_, Letter, Activation>,
    call: Envelope,
) {
    let reference = claim.queue_reference.take();
    let duty = claim.hand_over(call.0);
    host.io_queue
        .push(reference.unwrap_or_else(|| slot.clone()), duty);
}

/// Runs an activation for at most `quota` turns, and then `afterwards`. Gives how many it began.
#[inline(always)]
pub(crate) fn run(scheduled: Scheduled, quota: usize, afterwards: impl FnOnce(&Slot)) -> usize {
    let reference = scheduled.into_slot();
    let slot = &reference;
    // SAFETY: a `Scheduled` is made once for each duty.
    let (mut claim, mut mail) = match unsafe { slot.mailbox.take_up() } {
        Some((claim, call)) => {
            let mut letters = Letters::default();
            letters.push_back(call);
            (
                claim,
                Mail {
                    letters,
                    woken: false,
                },
            )
        }
        None => slot.mailbox.enter(),
    };
    let (mut begun, mut ended) = (0, None);
    if !mail.woken
        && let Some((quick, mut instance)) = Quick::begin(slot, &mut claim)
    {
        while let Some(call) = quick.next_call(&mut mail.letters) {
            begun += 1;
            match quick.serve(&mut instance, call) {
                AtOnce::Returned(call, value) => call.reply(Reply::Value(value)),
                AtOnce::Ended(otherwise) => {
                    ended = Some(otherwise);
                    break;
                }
                AtOnce::Suspended => break,
            }
            if mail.letters.is_empty() {
                afterwards(slot);
                // SAFETY: if it takes the reference, this forgets it and touches the slot no more.
                if unsafe { leave_with_reference(slot, claim) } {
                    mem::forget(reference);
                }
                return begun;
            }
            if begun == quota || !may_go_on() {
                break;
            }
        }
    }
    let begun = match mail.woken {
        true => Run::resume(slot, claim, mail.letters, quota),
        false => Run::take_over(slot, claim, mail.letters, ended, begun, quota),
    };
    afterwards(slot);
    begun
}

/// Leaves, and lets the activation keep `slot` for its next time on the queue. That saves each call
/// a rise and a fall of the count.
///
/// # Safety
///
/// On `true` the reference has been moved, and another thread may drop it at any moment.
#[inline(always)]
unsafe fn leave_with_reference(slot: &Arc<Slot>, mut claim: Claim<'_, Letter, Activation>) -> bool {
    if claim.queue_reference.is_some() {
        leave(slot, claim);
        return false;
    }
    // SAFETY: of the two copies, either the caller forgets the original or we forget this one.
    claim.queue_reference = Some(unsafe { ptr::read(slot) });
    let Err(mut claim) = claim.leave(false) else {
        return true;
    };
    mem::forget(claim.queue_reference.take());
    slot.schedule(claim.pause());
    false
}

/// Runs the request in `cell` on the caller's thread, and gives its value if it returns at once.
/// Otherwise it goes on as any other call, with its caller's half in `sent`.
#[inline(always)]
pub(crate) fn run_directly(
    slot: &Arc<Slot>,
    mut claim: Claim<'_, Letter, Activation>,
    cell: Spare<Letter>,
    deadline: Deadline,
    sent: &mut Option<Caller<Letter>>,
) -> Option<Parcel> {
    let mut letters = Letters::default();
    let is_in_time = !matches!(deadline, Deadline::At(time) if slot.ledger().is_past(time));
    let (ended, begun, quota) = if is_in_time
        && let Some((quick, mut instance)) = Quick::begin(slot, &mut claim)
        && quick.is_undisturbed()
    {
        let (caller, call) = cell.open_started(deadline, None);
        let ended = match quick.serve(&mut instance, Envelope(call)) {
            AtOnce::Returned(call, value) => {
                leave(slot, claim);
                slot.ledger().recycle(caller.reclaim(call.0));
                return Some(value);
            }
            AtOnce::Ended(ended) => Some(ended),
            AtOnce::Suspended => None,
        };
        *sent = Some(caller);
        (ended, 1, 1)
    } else {
        let (caller, call) = cell.open(deadline, None);
        *sent = Some(caller);
        letters.push_back(call);
        // Hooks are not the caller's to run.
        let has_no_hook_due = claim.turns.has_instance() && slot.life.requested_stop().is_none();
        (None, 0, usize::from(has_no_hook_due))
    };
    slot.ledger().announce(deadline);
    Run::take_over(slot, claim, letters, ended, begun, quota);
    None
}

/// What a run reads once, since callers may be writing beside it.
struct Quick<'a> {
    slot: &'a Arc<Slot>,
    host: &'a Host,
    ledger: &'a Ledger,
    grain_type: &'a GrainType,
    gate: Option<&'a Gate>,
}

impl<'a> Quick<'a> {
    /// Gives the instance too, if nothing is running or queued on it or goes around its calls.
    #[inline(always)]
    fn begin<'s>(slot: &'a Arc<Slot>, state: &'s mut Activation) -> Option<(Self, AtRest<'s>)> {
        let (host, grain_type) = slot.home()?;
        if state.waiting.is_some() || observe::is_wanted(slot, grain_type) {
            return None;
        }
        let quick = Self {
            slot,
            host,
            ledger: slot.ledger(),
            grain_type,
            gate: host.gate(grain_type, slot),
        };
        Some((quick, state.turns.at_rest()?))
    }

    /// Whether nothing has been asked of the instance, and it is still the grain's only one.
    #[inline(always)]
    fn is_undisturbed(&self) -> bool {
        let has_lease = || self.host.cluster.as_deref().is_some_and(Cluster::has_lease);
        self.host.phase() == Phase::Serving
            && self.slot.life.requested_stop().is_none()
            && self.gate.is_none_or(|gate| gate.is_open() && has_lease())
    }

    /// Takes the oldest letter, started, if it is a request that may run now.
    #[inline(always)]
    fn next_call(&self, letters: &mut Letters<Letter>) -> Option<Envelope> {
        let call = Envelope(letters.pop_front()?);
        let has_started = matches!(call.0.body, Body::Request(_))
            && call.0.admission != Admission::AwaitingRoom
            && self.is_undisturbed()
            && !call.is_overdue(self.ledger)
            && call.0.start();
        if !has_started {
            letters.push_front(call.0);
            return None;
        }
        if call.0.admission == Admission::Counted {
            self.slot.count_out();
        }
        Some(call)
    }

    #[inline(always)]
    fn serve(&self, instance: &mut AtRest<'_>, mut call: Envelope) -> AtOnce {
        let request = call.take_request().expect("the letter holds a request");
        let (method, arguments) = (request.method, request.arguments);
        let served = instance.call(
            self.slot,
            TurnInfo::of_call(call, method),
            |grain, launch| self.grain_type.call(grain, method, arguments, launch),
            // A write may have failed meanwhile, or the lease run out.
            || self.is_undisturbed(),
        );
        self.slot.life.note_use();
        served
    }
}

/// Whatever has been asked of the activation meanwhile came with a wake-up, and so requeues it.
#[inline(always)]
fn leave(slot: &Arc<Slot>, claim: Claim<'_, Letter, Activation>) {
    if let Err(claim) = claim.leave(false) {
        slot.schedule(claim.pause());
    }
}

impl Run<'_> {
    /// Does the whole run of an activation that was woken.
    #[inline(never)]
    fn resume(
        slot: &Arc<Slot>,
        mut claim: Claim<'_, Letter, Activation>,
        letters: Letters<Letter>,
        quota: usize,
    ) -> usize {
        let mut run = Run::new(slot, &mut claim, letters, quota);
        run.resume_turns();
        run.finish(claim);
        run.begun
    }

    /// Does the rest of a run in which `begun` turns have, and the last may have `ended`.
    #[inline(never)]
    fn take_over(
        slot: &Arc<Slot>,
        mut claim: Claim<'_, Letter, Activation>,
        mut letters: Letters<Letter>,
        ended: Option<Box<Ended>>,
        begun: usize,
        quota: usize,
    ) -> usize {
        // A call that was handed over may be marked as started, and may now have to wait.
        if let Some(first) = letters.pop_front() {
            first.unstart();
            letters.push_front(first);
        }
        let mut run = Run::new(slot, &mut claim, letters, quota);
        run.begun = begun;
        if let Some(ended) = ended {
            run.conclude(*ended);
        }
        run.finish(claim);
        run.begun
    }
}
