//! What one instance has of state: the names that it holds, and the write that doomed it.

use std::sync::Arc;

use foldhash::HashSet;
use orleans_core::queue::Ticket;
use orleans_core::{Error, ErrorKind, Outcome, Result};

use crate::activation::{Generation, Stop, contain, with_running};
use crate::dispatch::{Envelope, Letter, Slot};
use crate::interface::Reply;

#[derive(Default)]
pub(crate) struct Tenancy {
    names: HashSet<Arc<str>>,
    failure: Option<Box<Failure>>,
}

/// The first write of an instance to fail.
#[derive(Clone)]
struct Failure {
    error: Error,
    /// The call whose turn made it, and so knows of it.
    witness: Option<Ticket<Letter>>,
}

/// An instance's sole right to one of its grain's states.
pub(super) struct Hold {
    pub(super) slot: Arc<Slot>,
    generation: Generation,
    pub(super) name: Arc<str>,
}

impl Hold {
    pub(super) fn take(slot: &Arc<Slot>, generation: Generation, name: &str) -> Result<Self> {
        let name: Arc<str> = name.into();
        let is_free = with_tenancy(slot, generation, |held| held.names.insert(name.clone()));
        if !is_free.ok_or_else(instance_ended)? {
            let message = "this instance holds it already, and two copies would disagree";
            return Err(Error::not_run(ErrorKind::Config, message));
        }
        Ok(Self {
            slot: slot.clone(),
            generation,
            name,
        })
    }

    /// Fails if the instance has ended, or a write of it has failed.
    pub(super) fn check(&self) -> Result<()> {
        if self.slot.life.is_sound(self.generation) {
            return Ok(());
        }
        Err(match failure(&self.slot, self.generation) {
            Some(Failure { error, .. }) => error
                .context("an earlier write failed")
                .with_outcome(Outcome::NotRun),
            None => instance_ended(),
        })
    }

    /// Has the instance dropped, because what it has in memory may not be what is stored.
    #[cold]
    pub(super) fn doom(&self, error: &Error) {
        let witness = with_running(|running| Some(running?.envelope().ticket()));
        with_tenancy(&self.slot, self.generation, |tenancy| {
            match &mut tenancy.failure {
                Some(first) if error.outcome() == Outcome::Unknown => first.error = error.clone(),
                Some(_) => {}
                none @ None => {
                    let error = error.clone();
                    *none = Some(Box::new(Failure { error, witness }));
                }
            }
        });
        if self.slot.life.request(self.generation, Stop::Discard) {
            tracing::warn!(grain = %self.slot, %error, "dropping an instance after a failed write");
            self.slot.rouse();
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        with_tenancy(&self.slot, self.generation, |held| {
            held.names.remove(&self.name)
        });
    }
}

fn with_tenancy<T>(
    slot: &Slot,
    generation: Generation,
    f: impl FnOnce(&mut Tenancy) -> T,
) -> Option<T> {
    let contentions = &slot.hub().contentions;
    slot.life
        .with_ties(generation, contentions, |ties| f(&mut ties.tenancy))
}

fn failure(slot: &Slot, generation: Generation) -> Option<Failure> {
    with_tenancy(slot, generation, |held| held.failure.as_deref().cloned())?
}

/// The error of the write that doomed the slot's instance, if one did.
#[inline]
pub(crate) fn failed_write(slot: &Slot) -> Option<Error> {
    let doomed = slot.life.generation().filter(|&g| !slot.life.is_sound(g))?;
    Some(failure(slot, doomed)?.error)
}

/// What the caller of `call` is told, when its turn ends on a doomed instance.
///
/// Only the turn that saw the write fail may answer with a value: any other may have read the
/// unsaved one unawares. And if the write may have been committed, an error can't say otherwise.
#[cold]
pub(crate) fn vet_reply(slot: &Slot, call: &Envelope, reply: Reply) -> Reply {
    let failure = slot.life.generation().and_then(|g| failure(slot, g));
    let Some(Failure { error, witness }) = failure else {
        return reply;
    };
    let is_uncertain = error.outcome() == Outcome::Unknown;
    match reply {
        Reply::Error(own) if is_uncertain => Reply::Error(own.with_outcome(Outcome::Unknown)),
        Reply::Error(_) | Reply::Done => reply,
        _ if witness == Some(call.ticket()) => reply,
        _ => {
            contain(|| drop(reply));
            let error = error.context("the reply is withheld, since it may hold an unsaved value");
            let outcome = if is_uncertain {
                Outcome::Unknown
            } else {
                Outcome::Ran
            };
            Reply::Error(error.with_outcome(outcome))
        }
    }
}

pub(crate) fn instance_ended() -> Error {
    let message = "the instance that this belongs to has ended";
    Error::not_run(ErrorKind::Unavailable, message)
}
