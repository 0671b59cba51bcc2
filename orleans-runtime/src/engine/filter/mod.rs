//! Code that runs around calls.

mod arguments;
mod chain;
mod check;
mod installed;

use std::any::TypeId;
use std::fmt;
use std::time::Duration;

use async_trait::async_trait;
use orleans_core::key::{self, Key};
use orleans_core::{Error, Result};
use serde::de::DeserializeOwned;

pub(crate) use self::arguments::Arguments;
pub use self::check::CheckedCall;
pub(crate) use self::check::{Check, Source, caller_here};

pub(crate) use self::chain::{CallInfo, ChainState, Next, Progress, apply};
use self::chain::{Proceed, SharedProgress};
pub(crate) use self::installed::{Direction, Filters, InstalledFilter};
use crate::message::{self, Addressed, Caller, Peer};

/// Sees calls, and may refuse, time or wrap them. A method that a filter doesn't implement costs
/// nothing.
///
/// The first filter installed is the outermost. Implement it with `#[orleans::async_trait]`:
///
/// ```
#[doc = include_str!("../../example_counter.txt")]
/// # use orleans::{Filter, FilteredCall};
/// # struct RequireToken;
/// # impl RequireToken { fn accepts(&self, token: &str) -> bool { token == "sesame" } }
/// #[orleans::async_trait]
/// impl Filter for RequireToken {
///     async fn incoming(&self, call: FilteredCall<'_>) -> Result<()> {
///         match call.header("token") {
///             Some(token) if self.accepts(token) => call.proceed().await,
///             _ => Err(Error::denied("a valid `token` header is required")),
///         }
///     }
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<()> {
/// let silo = Silo::builder().grain::<CounterGrain>().filter(RequireToken).start().await?;
/// let visits = silo.client().grain::<CounterRef>("visits");
/// assert_eq!(visits.add(1).await.unwrap_err().kind(), ErrorKind::Denied);
/// assert_eq!(visits.add(1).header("token", "sesame").await?, 1);
/// # silo.shutdown().await }
/// ```
///
/// An error from a filter goes to the caller, with the outcome that is true of the call. A filter
/// can't turn a failure into a success: if it gives `Ok`, the caller gets what the call gave, or
/// `Denied` if the filter never let it proceed.
///
/// Filters that keep a call from proceeding past its deadline are dropped, and it fails as
/// `Timeout`. Where there is no deadline, and after an incoming call's method has ended, they have
/// [`SiloConfig::call_timeout`](crate::SiloConfig::call_timeout).
#[async_trait]
pub trait Filter: Send + Sync + 'static {
    /// Runs around each method that this silo runs, as part of its turn. So it keeps the order of
    /// calls, and the grain has been activated by then: to refuse a call before that, use a
    /// [check](crate::SiloBuilder::check). Timers, reminders and hooks aren't filtered.
    ///
    /// It also runs around what the `orleans` command asks the silo about itself, whose answers hold
    /// grains' keys. Those are calls to the interface `$silo`, outside any turn.
    async fn incoming(&self, call: FilteredCall<'_>) -> Result<()> {
        call.note_default::<Self>(Direction::Incoming);
        call.proceed().await
    }

    /// Runs around each call made from this silo or client, in the caller's task. Calls are sent in
    /// the order in which they proceed.
    async fn outgoing(&self, call: FilteredCall<'_>) -> Result<()> {
        call.note_default::<Self>(Direction::Outgoing);
        call.proceed().await
    }
}

/// A call that a [`Filter`] has stopped.
pub struct FilteredCall<'a> {
    info: &'a CallInfo<'a>,
    shared: &'a SharedProgress,
    state: &'a mut ChainState<dyn Next + 'a>,
}

impl<'a> FilteredCall<'a> {
    /// The name of the interface.
    pub fn interface(&self) -> &'static str {
        self.info.entry.interface().name
    }

    /// The name of the extension that has the method, or else of the interface.
    pub fn declared_by(&self) -> &'static str {
        self.info.entry.interface().declarer_of(self.info.method)
    }

    /// The name of the method.
    pub fn method(&self) -> &'static str {
        self.info.method.name
    }

    /// The grain's key in its text form, in which parts are joined by `/`.
    pub fn key(&self) -> &str {
        self.info.entry.key()
    }

    /// As [`CheckedCall::key_of`].
    pub fn key_of<R: Addressed>(&self) -> Option<R::Key> {
        message::key_of::<R>(self.interface(), self.key())
    }

    /// As [`CheckedCall::key_start`].
    pub fn key_start<K: Key>(&self) -> Result<K> {
        key::parse_start(self.key())
    }

    /// As [`CheckedCall::argument`].
    pub fn argument<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.state.next.arguments().one(self.info.entry, name)
    }

    /// As [`CheckedCall::arguments`].
    pub fn arguments<T: DeserializeOwned>(&self) -> Result<T> {
        self.state.next.arguments().all(self.info.entry)
    }

    /// Who made it.
    pub fn caller(&self) -> Caller {
        let known = self.state.next.caller();
        known.unwrap_or_else(|| caller_here(self.info.entry, &self.state.headers))
    }

    /// Whether it was made with [`send`](crate::Call::send). If an incoming filter refuses such a
    /// call, the sender isn't told.
    pub fn is_one_way(&self) -> bool {
        self.info.one_way
    }

    /// Who sent an incoming call. It is `None` for a call from this silo, and for an outgoing one.
    pub fn peer(&self) -> Option<&Peer> {
        self.info.peer.as_deref()
    }

    /// The value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.state.headers.get(name)
    }

    /// All headers, as names and values.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.state.headers.iter()
    }

    /// Sets a header for the inner filters, the grain, and all that it calls.
    pub fn set_header(&mut self, name: impl Into<String>, value: impl Into<String>) -> Result<()> {
        self.state.headers.set(name.into(), value.into())
    }

    /// Lets the call go on, and waits for it to end.
    ///
    /// It gives `Ok` if the method returned a value or a `CallError::App`. Dropping this future
    /// cancels an outgoing call. An incoming call's method runs to its end all the same, and the
    /// filter's result goes to the caller then.
    #[inline]
    pub fn proceed(self) -> impl Future<Output = Result<()>> + Send + use<'a> {
        Proceed::new(self)
    }

    /// As [`proceed`](Self::proceed), but an outgoing call that fails as
    /// [`NotRun`](orleans_core::Outcome::NotRun) is made again, through the inner filters, if `pause`
    /// gives a time to wait. That is told the error, and how many tries there have been.
    ///
    /// ```
    /// # use orleans::{ErrorKind, Filter, FilteredCall, Result};
    /// # use std::time::Duration;
    /// struct Retry;
    ///
    /// #[orleans::async_trait]
    /// impl Filter for Retry {
    ///     async fn outgoing(&self, call: FilteredCall<'_>) -> Result<()> {
    ///         call.proceed_retrying(|error, tries| {
    ///             let may_pass = error.kind() == ErrorKind::Overloaded && tries < 5;
    ///             may_pass.then(|| Duration::from_millis(10 << tries))
    ///         })
    ///         .await
    ///     }
    /// }
    /// ```
    ///
    /// All tries share the call's deadline, and later calls may overtake one that waits. It keeps an
    /// encoded copy of the arguments. A post, a call that joins a transaction, and an incoming call get
    /// one try.
    pub async fn proceed_retrying(
        self,
        pause: impl FnMut(&Error, u32) -> Option<Duration> + Send,
    ) -> Result<()> {
        chain::retry(self, pause).await
    }

    /// Records that the filter type `F` has only the default method for `direction`.
    fn note_default<F: Filter + ?Sized>(&self, direction: Direction) {
        let filters = &self.info.entry.node().filters;
        let current = &filters.all[self.state.reached - 1];
        // The installed filter may have passed the call to another that it wraps. That one's
        // default method says nothing about the wrapper.
        if current.type_id == TypeId::of::<F>() {
            filters.skip(current, direction);
        }
    }
}

impl fmt::Debug for FilteredCall<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "FilteredCall({}.{})", self.info.entry, self.method())
    }
}
