//! What the calls of a transaction carry besides their arguments and results. The names of the
//! fields are on the wire.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use orleans_core::store::{self, Fence, IncarnationId, ItemChange, StateChange, StateValue};
use orleans_core::{Error, ErrorKind, Outcome};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{Delivery, StagedPost};
use crate::support::simulation::system_time;

/// Decides which of two transactions gives way. The lesser is the older, and a rerun keeps its age.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Age {
    /// Since 1970. Clocks that disagree make the order less fair, and no less safe.
    pub(crate) micros: u64,
    /// The id of the first run, which breaks ties.
    pub(crate) first_run: u64,
}

impl Age {
    pub(crate) fn elapsed(self) -> Duration {
        Duration::from_micros(Self::micros_now().saturating_sub(self.micros))
    }

    pub(crate) fn micros_now() -> u64 {
        let passed = system_time().duration_since(SystemTime::UNIX_EPOCH);
        passed.unwrap_or_default().as_micros() as u64
    }
}

/// Names one run of a transaction.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Ticket {
    pub(crate) id: u64,
    /// The tag of the root's silo.
    pub(crate) silo: u64,
    pub(crate) age: Age,
    /// Whether the ticket has never left the root's silo.
    #[serde(skip)]
    pub(crate) is_at_root: bool,
}

/// The arguments of a [wrapped](super::Role) call.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Wrapped {
    /// The transaction to join. Only a silo is believed.
    #[serde(default)]
    pub(crate) ticket: Option<Ticket>,
    #[serde(default)]
    pub(crate) once: Option<String>,
    pub(crate) arguments: Bytes,
    #[serde(skip)]
    pub(crate) rerun: Option<Rerun>,
    #[serde(
        skip_deserializing,
        skip_serializing_if = "Option::is_none",
        serialize_with = "Delivery::refuse_to_encode"
    )]
    pub(crate) delivery: Option<Arc<Delivery>>,
}

/// What a root keeps from one run to the next.
#[derive(Clone, Copy)]
pub(crate) struct Rerun {
    pub(crate) age: Age,
    /// How many runs have failed for a cause that a pause may cure.
    pub(crate) setbacks: u32,
    /// How many have met a conflict after a panic or a dropped call.
    pub(crate) mishaps: u8,
    /// The end of its pause. Those of calls that wait behind each other overlap.
    pub(crate) not_before: Option<Instant>,
    /// How long its undone runs have taken, without those that the store undid.
    pub(crate) wasted: Duration,
}

/// The reply to a joined call.
#[derive(Serialize, Deserialize)]
pub(crate) struct JoinedReply {
    pub(crate) result: Encoded,
    pub(crate) report: Report,
}

/// How a method ended.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Encoded {
    Value(Bytes),
    App(Bytes),
    Error(Cause),
}

/// What the root must know of a joined call, and of the calls that it made in turn.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Report {
    /// One for each locked grain that is outside the root's silo.
    pub(crate) parts: Vec<RemotePart>,
    #[serde(default)]
    pub(crate) posts: Vec<StagedPost>,
    /// Why the transaction can't commit.
    pub(crate) failure: Option<Cause>,
    /// Why it must run again.
    pub(crate) conflict: Option<Cause>,
    /// Whether a call went unanswered, so that it may hold locks that `parts` doesn't name.
    pub(crate) has_strays: bool,
    /// Whether a turn that was cut short took with it the record of what earlier turns had read.
    #[serde(default)]
    pub(crate) has_unchecked_reads: bool,
    /// Whether a turn lost its instance by its own fault, as it would in another run.
    #[serde(default)]
    pub(crate) has_breakdown: bool,
}

impl Report {
    pub(crate) fn merge(&mut self, other: Self) {
        self.failure = self.failure.take().or(other.failure);
        self.conflict = self.conflict.take().or(other.conflict);
        self.has_strays |= other.has_strays;
        self.has_unchecked_reads |= other.has_unchecked_reads;
        self.has_breakdown |= other.has_breakdown;
        self.posts.extend(other.posts);
        other.parts.into_iter().for_each(|part| self.add(part));
    }

    pub(crate) fn add(&mut self, part: RemotePart) {
        let is_same = |it: &&mut RemotePart| it.key == part.key && it.interface == part.interface;
        match self.parts.iter_mut().find(is_same) {
            None => self.parts.push(part),
            Some(known) if (known.silo, known.lock) != (part.silo, part.lock) => {
                let (interface, key) = (&part.interface, part.key.escape_debug());
                let message = format_args!("{interface}/{key} lost its lock between two calls");
                let error = Error::not_run(ErrorKind::Aborted, message);
                self.conflict.get_or_insert(Cause(error));
                self.has_strays = true;
            }
            Some(known) if known.turns < part.turns => *known = part,
            Some(_) => {}
        }
    }
}

/// All that a transaction has read and changed in one grain so far.
#[derive(Serialize, Deserialize)]
pub(crate) struct RemotePart {
    pub(crate) interface: String,
    pub(crate) key: String,
    /// The tag of the grain's silo.
    pub(crate) silo: u64,
    /// Differs each time that the grain is locked.
    pub(crate) lock: u64,
    /// How many turns have run under that lock. A later part replaces an earlier one.
    pub(crate) turns: u32,
    /// The shard, its owner and its epoch. A grain that has loaded nothing has none.
    fence: Option<(u32, Bytes, u64)>,
    /// The name, the version that was read, and any new value.
    states: Vec<(String, u64, Option<Stored>)>,
    /// The name, the item, its new value if it is not removed, and when it expires.
    items: Vec<(String, String, Option<Stored>, Option<SystemTime>)>,
}

/// A value's format and its bytes.
type Stored = (u32, Bytes);

impl RemotePart {
    pub(crate) fn new(
        (interface, key): (&str, &str),
        (silo, lock, turns): (u64, u64, u32),
        part: Option<store::Part>,
    ) -> Self {
        let mut new = Self {
            interface: interface.to_owned(),
            key: key.to_owned(),
            silo,
            lock,
            turns,
            fence: None,
            states: Vec::new(),
            items: Vec::new(),
        };
        let Some(part) = part else { return new };
        let stored = |value: Option<StateValue>| value.map(|it| (it.format, it.bytes));
        let owner = Bytes::copy_from_slice(&part.fence.owner.as_u128().to_be_bytes());
        new.fence = Some((part.fence.shard, owner, part.fence.epoch));
        for it in part.states {
            (new.states).push((it.name.to_string(), it.expected, stored(it.value)));
        }
        for it in part.items {
            let (name, item) = (it.name.to_string(), it.item.to_string());
            new.items.push((name, item, stored(it.value), it.expires));
        }
        new
    }

    /// The part for the store, or `None` if there is nothing to check.
    pub(crate) fn to_store(&self, with_changes: bool) -> Option<store::Part> {
        let (shard, owner, epoch) = self.fence.as_ref()?;
        // The store fences out an owner that is malformed, like any other that it doesn't know.
        let owner = u128::from_be_bytes(owner[..].try_into().unwrap_or_default());
        let fence = Fence::new(*shard, IncarnationId::from_u128(owner), *epoch);
        let mut part = store::Part::new(&*self.interface, &*self.key, fence);
        let value = |(format, bytes): &Stored| StateValue::new(*format, bytes.clone());
        for (name, expected, stored) in &self.states {
            part.states
                .push(match stored.as_ref().filter(|_| with_changes) {
                    Some(stored) => StateChange::put(&**name, *expected, value(stored)),
                    None => StateChange::check(&**name, *expected),
                });
        }
        for (name, item, stored, expires) in self.items.iter().filter(|_| with_changes) {
            let (name, item) = (Arc::<str>::from(&**name), Arc::<str>::from(&**item));
            let mut change = match stored {
                Some(stored) => ItemChange::put(name, item, value(stored)),
                None => ItemChange::remove(name, item),
            };
            change.expires = *expires;
            part.items.push(change);
        }
        Some(part)
    }
}

/// Whether a call failed because its grain's silo could not be reached, or lost the grain.
pub(crate) fn is_loss_of_grain(error: &Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::Unavailable | ErrorKind::ShuttingDown
    ) && error.outcome() != Outcome::Ran
}

/// An error inside a message: its kind's place in [`ErrorKind::ALL`], whether the method ran if
/// that is known, and its text.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "CauseFields", into = "CauseFields")]
pub(crate) struct Cause(pub(crate) Error);

type CauseFields = (usize, Option<bool>, String);

impl From<Cause> for CauseFields {
    fn from(Cause(error): Cause) -> Self {
        let ran = (error.outcome() != Outcome::Unknown).then(|| error.outcome() == Outcome::Ran);
        (error.kind() as usize, ran, format!("{error:#}"))
    }
}

impl From<CauseFields> for Cause {
    fn from((kind, ran, text): CauseFields) -> Self {
        let kind = ErrorKind::ALL.get(kind).unwrap_or(&ErrorKind::Failed);
        let outcome = match ran {
            Some(true) => Outcome::Ran,
            Some(false) => Outcome::NotRun,
            None => Outcome::Unknown,
        };
        Self(Error::new(*kind, outcome, text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::golden::assert_kept_by;

    #[test]
    fn the_messages_are_fixed() {
        assert_kept_by::<Wrapped>("wrapped");
        assert_kept_by::<JoinedReply>("joined-reply");
        assert_kept_by::<Vec<Encoded>>("joined-results");
    }
}
