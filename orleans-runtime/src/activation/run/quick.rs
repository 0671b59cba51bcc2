//! The short way through a run, for what most runs are: plain calls to an instance at rest, whose
//! methods return a value without waiting.
//!
//! It decides nothing for itself. At the first sign of anything else it hands over to [`Run`].

use std::sync::Arc;

use orleans_core::queue::{Caller, Claim, Deadline, Letters, Spare};

use super::{Run, may_go_on};
use crate::activation::Activation;
use crate::activation::turn::{Ended, TurnInfo};
use crate::activation::turn_cell::{AtOnce, AtRest};
use crate::dispatch::{Admission, Body, Envelope, Host, Letter, Phase, Slot};
use crate::grain::GrainType;
use crate::interface::{Parcel, Reply};
use crate::observe;

/// Runs an activation that was on the IO queue, for at most `quota` turns. Gives how many it began.
#[inline]
pub(crate) fn run(slot: &Arc<Slot>, quota: usize) -> usize {
    let (mut claim, mail) = slot.mailbox.enter();
    let mut letters = mail.letters;
    let (mut begun, mut ended) = (0, None);
    if !mail.woken
        && let Some((host, grain_type)) = slot.home()
        && let Some(mut instance) = at_rest(slot, host, grain_type, &mut claim)
    {
        while let Some(call) = next_plain_call(slot, host, &mut letters) {
            begun += 1;
            match serve(slot, grain_type, &mut instance, call) {
                AtOnce::Returned(call, value) => call.reply(Reply::Value(value)),
                AtOnce::Ended(otherwise) => {
                    ended = Some(otherwise);
                    break;
                }
                AtOnce::Suspended => break,
            }
            if letters.is_empty() {
                // Whatever has been asked of the activation meanwhile came with a wake-up.
                leave(slot, claim);
                return begun;
            }
            if begun == quota || !may_go_on() {
                break;
            }
        }
    }
    if mail.woken {
        return Run::resume(slot, claim, letters, quota);
    }
    Run::take_over(slot, claim, letters, ended, begun, quota)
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
        let (caller, call) = cell.open_started(deadline);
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
fn next_plain_call(slot: &Slot, host: &Host, letters: &mut Letters<Letter>) -> Option<Envelope> {
    let call = Envelope(letters.pop_front()?);
    let has_started = matches!(call.0.body, Body::Request(_))
        && call.0.admission != Admission::AwaitingRoom
        && is_undisturbed(slot, host)
        && !call.is_overdue(slot.ledger())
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
        |grain, launch| (grain_type.call)(grain, request.method.index, request.arguments, launch),
        // A write may have failed, and then the value must be vetted.
        || slot.life.requested_stop().is_none(),
    );
    slot.life.note_use();
    served
}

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
        letters: Letters<Letter>,
        ended: Option<Box<Ended>>,
        begun: usize,
        quota: usize,
    ) -> usize {
        let mut run = Run::new(slot, &mut claim, letters, quota);
        run.begun = begun;
        if let Some(ended) = ended {
            run.conclude(*ended);
        }
        run.finish(claim);
        run.begun
    }
}
