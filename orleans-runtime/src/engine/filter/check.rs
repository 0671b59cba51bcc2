//! Checks: plain functions that admit or refuse a call before it reaches its grain.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use orleans_core::key::{self, Key};
use orleans_core::{Outcome, Result};
use serde::de::DeserializeOwned;

use super::arguments::Arguments;
use crate::engine::{GrainEntry, Message, with_running};
use crate::message::{self, Addressed, AnyValue, Caller, Headers, Method, Peer};
use crate::support::panicked;

pub(crate) type Check = Box<dyn Fn(&CheckedCall<'_>) -> Result<()> + Send + Sync>;

/// A call that a [check](crate::SiloBuilder::check) may refuse.
pub struct CheckedCall<'a> {
    pub(crate) entry: &'a GrainEntry,
    pub(crate) method: &'static Method,
    pub(crate) one_way: bool,
    pub(crate) headers: &'a Headers,
    pub(crate) arguments: Option<&'a AnyValue>,
    pub(crate) source: Source<'a>,
}

/// Where a check learns who calls.
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    /// The check runs on the caller's own thread.
    Here,
    Message(&'a Message),
    Known(&'a Caller, Option<&'a Peer>),
}

impl CheckedCall<'_> {
    /// Asks each of the node's checks, up to the first that refuses.
    #[inline(always)]
    pub(crate) fn run(&self) -> Result<()> {
        let Some(check) = &self.entry.node().filters.check else {
            return Ok(());
        };
        match catch_unwind(AssertUnwindSafe(|| check(self))) {
            Ok(outcome) => outcome.map_err(not_run),
            Err(panic) => Err(not_run(panicked(panic))),
        }
    }

    /// The name of the interface.
    #[inline]
    pub fn interface(&self) -> &'static str {
        self.entry.interface().name
    }

    /// The name of the extension that has the method, or else of the interface.
    #[inline]
    pub fn declared_by(&self) -> &'static str {
        self.entry.interface().declarer_of(self.method)
    }

    /// The name of the method.
    #[inline]
    pub fn method(&self) -> &'static str {
        self.method.name
    }

    /// The grain's key in its text form, in which parts are joined by `/`.
    #[inline]
    pub fn key(&self) -> &str {
        self.entry.key()
    }

    /// The grain's key, if it has the interface of the reference `R`.
    pub fn key_of<R: Addressed>(&self) -> Option<R::Key> {
        message::key_of::<R>(self.interface(), self.key())
    }

    /// The first parts of the grain's key, such as the tenant of any `(String, ...)`. It fails as
    /// `Codec` if they are not a `K`.
    pub fn key_start<K: Key>(&self) -> Result<K> {
        key::parse_start(self.key())
    }

    /// The argument with this name on the wire. It encodes them all, so it is slow beside a local
    /// call. It fails as `Codec` if there is no such argument, or if that is not a `T`.
    pub fn argument<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.erased_arguments().one(self.entry, name)
    }

    /// The arguments, as a struct with some or all of them for its fields.
    pub fn arguments<T: DeserializeOwned>(&self) -> Result<T> {
        self.erased_arguments().all(self.entry)
    }

    fn erased_arguments(&self) -> Arguments<'_> {
        self.arguments
            .map_or(Arguments::Hidden, |it| Arguments::Of(self.method, it))
    }

    /// Whether it was made with [`send`](crate::Call::send).
    pub fn is_one_way(&self) -> bool {
        self.one_way
    }

    /// Who made it.
    #[inline(always)]
    pub fn caller(&self) -> Caller {
        // The most common case, apart from the others so that a check's `match` folds it away.
        if matches!(self.source, Source::Here)
            && self.headers.caller().is_none()
            && with_running(|it| it.is_none())
        {
            return Caller::Silo;
        }
        self.find_caller()
    }

    #[inline(never)]
    fn find_caller(&self) -> Caller {
        match self.source {
            Source::Here => caller_here(self.entry, self.headers),
            Source::Message(message) => message.caller(),
            Source::Known(caller, _) => caller.clone(),
        }
    }

    /// Who sent it, if it came over a connection. An HTTP gateway in a silo's process shows as a client
    /// with no address.
    pub fn peer(&self) -> Option<&Peer> {
        match self.source {
            Source::Here => Some(self.headers.gateway_peer()?),
            Source::Message(message) => Some(message.sender()?),
            Source::Known(_, peer) => peer,
        }
    }

    /// The value of a header.
    #[inline]
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)
    }

    /// All headers, as names and values.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.headers.iter()
    }
}

#[cold]
fn not_run(error: orleans_core::Error) -> orleans_core::Error {
    error.with_outcome(Outcome::NotRun)
}

/// Who makes a call to `target` on this thread.
#[inline]
pub(crate) fn caller_here(target: &GrainEntry, headers: &Headers) -> Caller {
    if let Some(caller) = headers.caller() {
        return caller.clone();
    }
    match target.node().silo {
        Some(_) => with_running(|turn| turn.map_or(Caller::Silo, |turn| turn.as_caller())),
        None => Caller::Client,
    }
}

impl fmt::Debug for CheckedCall<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CheckedCall({}.{})", self.entry, self.method())
    }
}
