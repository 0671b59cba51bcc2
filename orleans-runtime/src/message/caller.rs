//! Who makes a call.

use std::borrow::Cow;
use std::fmt;

use orleans_core::key::{self, Key};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// Who made a call. The runtime says so, and believes only silos, so no client can pass for a grain.
///
/// Only TLS proves that a peer is a silo. It names the last step alone: what must hold for a whole
/// chain of calls belongs in a header.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Caller {
    /// A client in another process, or the HTTP gateway.
    Client,
    /// Code in a silo's process, outside any turn: [`Silo::client`](crate::Silo::client), or a task
    /// that a grain has spawned.
    Silo,
    /// A turn of a grain.
    Grain(CallingGrain),
    /// A silo that did not say, since it runs an earlier release or has neither checks nor filters.
    Unknown,
}

/// The grain that made a call, and what it was doing.
#[derive(Clone, PartialEq, Eq)]
pub struct CallingGrain {
    interface: Cow<'static, str>,
    key: SmallVec<[u8; 40]>,
    turn: TurnKind,
}

/// Why a turn runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TurnKind {
    /// A method that was called, or sent to.
    Method,
    /// A timer, or what follows [`Context::spawn`](crate::Context::spawn).
    Timer,
    /// `on_reminder`.
    Reminder,
    /// A method that was posted to.
    Post,
    /// `on_topic`.
    Topic,
    /// `activate`.
    Activation,
    /// `on_deactivate`.
    Deactivation,
    /// The code of an [`Updates`](crate::Updates), which runs outside turns.
    Stream,
}

/// What names the grains of one interface. Every [`GrainRef`](crate::GrainRef) does.
pub trait Addressed {
    /// The type of their keys.
    type Key: Key;

    /// The interface's name.
    const NAME: &'static str;
}

/// The key with this text form, if `interface` is that of `R`.
pub(crate) fn key_of<R: Addressed>(interface: &str, key: &str) -> Option<R::Key> {
    (interface == R::NAME).then(|| key::parse(key).ok())?
}

impl CallingGrain {
    /// The name of its interface.
    pub fn interface(&self) -> &str {
        &self.interface
    }

    /// Its key in the text form.
    pub fn key(&self) -> &str {
        str::from_utf8(&self.key).unwrap_or_default()
    }

    /// Its key, if it has the interface of the reference `R`.
    pub fn key_of<R: Addressed>(&self) -> Option<R::Key> {
        key_of::<R>(self.interface(), self.key())
    }

    /// As [`CheckedCall::key_start`](crate::CheckedCall::key_start), for its key.
    pub fn key_start<K: Key>(&self) -> orleans_core::Result<K> {
        key::parse_start(self.key())
    }

    /// The kind of turn that made the call.
    pub fn turn(&self) -> TurnKind {
        self.turn
    }
}

impl fmt::Debug for CallingGrain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (interface, key) = (self.interface(), self.key().escape_debug());
        write!(f, "{}/{key} ({:?})", interface.escape_debug(), self.turn)
    }
}

/// By their codes, which follow those of the other callers. The codes are on the wire and in the store.
const TURN_KINDS: [TurnKind; 8] = {
    use TurnKind::*;
    [
        Method,
        Timer,
        Reminder,
        Post,
        Topic,
        Activation,
        Deactivation,
        Stream,
    ]
};
const FIRST_GRAIN_CODE: u8 = 16;

impl Caller {
    #[inline]
    pub(crate) fn grain(
        interface: impl Into<Cow<'static, str>>,
        key: &[u8],
        turn: TurnKind,
    ) -> Self {
        Self::Grain(CallingGrain {
            interface: interface.into(),
            key: SmallVec::from_slice(key),
            turn,
        })
    }

    /// A code, and a grain's interface and key.
    pub(crate) fn to_parts(&self) -> (u8, &str, &str) {
        match self {
            Self::Unknown => (0, "", ""),
            Self::Client => (1, "", ""),
            Self::Silo => (2, "", ""),
            Self::Grain(it) => (FIRST_GRAIN_CODE + it.turn as u8, it.interface(), it.key()),
        }
    }

    /// A code from a later version reads as `Unknown`.
    pub(crate) fn from_parts(code: u8, interface: &str, key: &str) -> Self {
        let turn = code.checked_sub(FIRST_GRAIN_CODE);
        match (code, turn.and_then(|it| TURN_KINDS.get(usize::from(it)))) {
            (_, Some(&turn)) => Self::grain(interface.to_owned(), key.as_bytes(), turn),
            (1, _) => Self::Client,
            (2, _) => Self::Silo,
            _ => Self::Unknown,
        }
    }
}

/// A [`Caller`] as a post keeps it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredCaller(u8, String, String);

impl From<&Caller> for StoredCaller {
    fn from(caller: &Caller) -> Self {
        let (code, interface, key) = caller.to_parts();
        Self(code, interface.to_owned(), key.to_owned())
    }
}

impl From<&StoredCaller> for Caller {
    fn from(StoredCaller(code, interface, key): &StoredCaller) -> Self {
        Self::from_parts(*code, interface, key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_codes_are_fixed() {
        let grains = TURN_KINDS.map(|turn| Caller::grain("cart", b"a/1", turn));
        let callers = [Caller::Unknown, Caller::Client, Caller::Silo]
            .into_iter()
            .chain(grains);
        for (caller, expected) in callers.zip([0, 1, 2].into_iter().chain(16..)) {
            let (code, interface, key) = caller.to_parts();
            assert_eq!(
                (code, &Caller::from_parts(code, interface, key)),
                (expected, &caller)
            );
        }
        assert_eq!(Caller::from_parts(200, "cart", "a"), Caller::Unknown);
    }
}
