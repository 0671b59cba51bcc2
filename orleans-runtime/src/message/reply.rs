//! What a turn gives back, and how a method's return type maps to it.

use std::fmt::Debug;

use futures::stream::BoxStream;
use orleans_core::{CallError, Error, ErrorKind, Outcome, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::AnyValue;
use crate::message::Updates;

/// The end of a call, with its types erased.
#[repr(u64)] // A whole word, so that the tag is never read wider than it was just written.
pub enum Reply {
    /// The method returned a value.
    Value(AnyValue),
    /// The method returned `Updates`, with these items.
    Stream(BoxStream<'static, Result<AnyValue>>),
    /// The method returned `CallError::App`.
    App(AnyValue),
    /// A one-way call is in the mailbox, or a turn that returns nothing has ended.
    Done,
    /// Anything else. The caller's side adds the names of the grain and the method.
    Error(Error),
    /// The call did not run, and its connection must tell the caller to try another silo.
    Redirect,
}

impl Reply {
    #[inline]
    pub(crate) fn of<T: Value, E: Failure>(result: Result<T, E>) -> Self {
        result.map_or_else(E::into_reply, T::into_reply)
    }

    /// For turns that return nothing.
    pub(crate) fn done(result: Result<()>) -> Self {
        result.map_or_else(Failure::into_reply, |()| Self::Done)
    }

    #[inline]
    pub(crate) fn into_result<T: Value, E: Failure>(self) -> Result<T, E> {
        match self {
            Self::Error(error) => Err(error.into()),
            Self::App(error) => Err(E::from_app(error)),
            value => T::from_reply(value).map_err(|error| error.with_outcome(Outcome::Ran).into()),
        }
    }
}

#[cold]
fn mismatch(what: &str) -> Error {
    let message = format_args!("the silo's version of the method gave {what}");
    Error::new(ErrorKind::Codec, Outcome::Ran, message)
}

/// What a method may return when it succeeds.
#[diagnostic::on_unimplemented(
    message = "a grain method can't return `{Self}`",
    note = "return a type that implements `Serialize` and `Deserialize`, or `Updates` of one",
    note = "an alias of `orleans::Result` works if its name ends in `Result`"
)]
pub trait Value: Send + Sized + 'static {
    /// Whether it is `Updates`.
    const STREAMS: bool;
    /// What goes on the wire: the value, or each of its items.
    type Encoded: Serialize + DeserializeOwned + Send + 'static;

    /// Erases the type.
    fn into_reply(self) -> Reply;
    /// Restores the type.
    fn from_reply(reply: Reply) -> Result<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned + Send + 'static> Value for T {
    const STREAMS: bool = false;
    type Encoded = T;

    #[inline]
    fn into_reply(self) -> Reply {
        Reply::Value(AnyValue::new(self))
    }

    #[inline]
    fn from_reply(reply: Reply) -> Result<Self> {
        match reply {
            Reply::Value(value) => value.open(),
            _ => Err(mismatch("no single value")),
        }
    }
}

impl<T: Serialize + DeserializeOwned + Send + 'static> Value for Updates<T> {
    const STREAMS: bool = true;
    type Encoded = T;

    fn into_reply(self) -> Reply {
        Reply::Stream(self.into_erased())
    }

    fn from_reply(reply: Reply) -> Result<Self> {
        match reply {
            Reply::Stream(items) => Ok(Self::from_erased(items)),
            _ => Err(mismatch("no stream")),
        }
    }
}

/// What a method may return when it fails: `Error` or `CallError<E>`.
pub trait Failure: From<Error> + Send + 'static {
    /// The method's own error type.
    type App: Serialize + DeserializeOwned + Send + 'static;

    /// Erases the type. Whatever went wrong inside the method, the method ran.
    fn into_reply(self) -> Reply;
    /// Restores the type.
    fn from_app(error: AnyValue) -> Self;
    /// The method's own error as text.
    fn describe_app(_: &AnyValue) -> Option<String> {
        None
    }
}

impl Failure for Error {
    type App = ();

    fn into_reply(self) -> Reply {
        Reply::Error(self.with_outcome(Outcome::Ran))
    }

    fn from_app(_: AnyValue) -> Self {
        mismatch("an error of its own")
    }
}

impl<E: Debug + Serialize + DeserializeOwned + Send + 'static> Failure for CallError<E> {
    type App = E;

    fn into_reply(self) -> Reply {
        match self {
            Self::App(error) => Reply::App(AnyValue::new(error)),
            Self::Runtime(error) => Failure::into_reply(error),
        }
    }

    fn from_app(error: AnyValue) -> Self {
        let opened = error.open().map_err(|e| e.with_outcome(Outcome::Ran));
        opened.map_or_else(Self::Runtime, Self::App)
    }

    fn describe_app(error: &AnyValue) -> Option<String> {
        Some(format!("{:?}", error.peek::<E>().ok()?))
    }
}
