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
        && let Some((host, grain_type)) = slot.home()
        && let Some(mut instance) = at_rest(slot, host, grain_type, &mut claim)
    {
        // Read once, since callers may be writing beside it.
        let ledger = slot.ledger();
        while let Some(call) = next_plain_call(slot, host, ledger, &mut mail.letters) {
            begun += 1;
            match serve(slot, grain_type, &mut instance, call) {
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
    (host, grain_type): (&Host, &GrainType),
    mut claim: Claim<'_, Letter, Activation>,
    (cell, deadline): (Spare<Letter>, Deadline),
    sent: &mut Option<Caller<Letter>>,
) -> Option<Parcel> {
    let mut letters = Letters::default();
    let is_in_time = !matches!(deadline, Deadline::At(time) if slot.ledger().is_past(time));
    let (ended, begun, quota) = if is_in_time
        && is_undisturbed(slot, host)
        && let Some(mut instance) = at_rest(slot, host, grain_type, &mut claim)
    {
        let (caller, call) = cell.open_started(deadline, None);
        let ended = match serve(slot, grain_type, &mut instance, Envelope(call)) {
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

/// The instance, if nothing is running or queued on it and nothing goes around its calls.
#[inline(always)]
fn at_rest<'a>(
    slot: &Slot,
    host: &Host,
    grain_type: &GrainType,
    activation: &'a mut Activation,
) -> Option<AtRest<'a>> {
    let is_plain = activation.waiting.is_none()
        && host.cluster.is_none()
        && !observe::is_wanted(slot, grain_type);
    activation.turns.at_rest().filter(|_| is_plain)
}

#[inline(always)]
fn is_undisturbed(slot: &Slot, host: &Host) -> bool {
    host.phase() == Phase::Serving && slot.life.requested_stop().is_none()
}

/// Takes the oldest letter, started, if it is a request that may run now.
#[inline(always)]
fn next_plain_call(
    slot: &Slot,
    host: &Host,
    ledger: &Ledger,
    letters: &mut Letters<Letter>,
) -> Option<Envelope> {
    let call = Envelope(letters.pop_front()?);
    let has_started = matches!(call.0.body, Body::Request(_))
        && call.0.admission != Admission::AwaitingRoom
        && is_undisturbed(slot, host)
        && !call.is_overdue(ledger)
        && call.0.start();
    if !has_started {
        letters.push_front(call.0);
        return None;
    }
    if call.0.admission == Admission::Counted {
        slot.count_out();
    }
    Some(call)
}

#[inline(always)]
fn serve(
    slot: &Arc<Slot>,
    grain_type: &GrainType,
    instance: &mut AtRest<'_>,
    mut call: Envelope,
) -> AtOnce {
    let request = call.take_request().expect("the letter holds a request");
    let info = TurnInfo::of_call(call, request.method);
    let served = instance.call(
        slot,
        info,
        |grain, launch| grain_type.call(grain, request.method, request.arguments, launch),
        // A write may have failed, and then the value must be vetted.
        || slot.life.requested_stop().is_none(),
    );
    slot.life.note_use();
    served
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
