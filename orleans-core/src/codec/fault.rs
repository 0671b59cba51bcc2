//! Why a value would not encode or decode, and where in it.

use std::convert::Infallible;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

use cbor4ii::core::error::{DecodeError, EncodeError};
use serde::de::{Expected, Unexpected};

use super::{MAX_NESTING, tally};
use crate::{Error, ErrorKind};

/// The longest path that a message shows, in bytes. The innermost steps are the ones kept.
const MAX_PATH: usize = 200;

/// Boxed, so that every `Result` on the way stays small.
#[derive(Debug)]
pub(super) struct Fault(Box<Details>);

#[derive(Debug)]
struct Details {
    cause: String,
    path: String,
}

impl Fault {
    #[cold]
    pub(super) fn new(cause: impl fmt::Display) -> Self {
        Self(Box::new(Details {
            cause: cause.to_string(),
            path: String::new(),
        }))
    }

    #[cold]
    pub(super) fn too_deep() -> Self {
        Self::new(format_args!("nested more than {MAX_NESTING} levels deep"))
    }

    #[cold]
    pub(super) fn truncated() -> Self {
        Self::new("the data ends in the middle of a value")
    }

    #[cold]
    pub(super) fn out_of_range() -> Self {
        Self::new("a number is out of range")
    }

    #[cold]
    pub(super) fn not_an_f32(number: f64) -> Self {
        Self::new(format_args!("{number:e} is out of the range of f32"))
    }

    /// Puts `context` before the cause.
    #[cold]
    pub(super) fn context(mut self, context: &str) -> Self {
        self.0.cause = format!("{context}: {}", self.0.cause);
        self
    }

    /// Notes that the fault lies within `step`: `.field` or `[index]`.
    #[cold]
    pub(super) fn within(mut self, step: fmt::Arguments<'_>) -> Self {
        if self.0.path.len() < MAX_PATH {
            self.0.path.insert_str(0, &step.to_string());
        }
        self
    }

    /// Runs users' serde code, and turns its panic into a fault.
    #[inline]
    pub(super) fn catch<T>(run: impl FnOnce() -> Result<T, Self>) -> Result<T, Self> {
        catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|panic| Err(Self::panicked(panic)))
    }

    #[cold]
    fn panicked(panic: Box<dyn std::any::Any + Send>) -> Self {
        let text = (panic.downcast_ref::<&str>().copied())
            .or_else(|| panic.downcast_ref::<String>().map(String::as_str));
        Self::new(format_args!("panicked: {}", text.unwrap_or("no message")))
    }

    #[cold]
    pub(super) fn cannot_encode(self) -> Error {
        self.into_error("cannot encode")
    }

    #[cold]
    pub(super) fn cannot_decode(self) -> Error {
        self.into_error("cannot decode")
    }

    fn into_error(self, action: &str) -> Error {
        let Details { cause, path } = *self.0;
        let message = match path.strip_prefix('.').unwrap_or(&path) {
            "" => format!("{action}: {cause}"),
            path => format!("{action} `{path}`: {cause}"),
        };
        Error::not_run(ErrorKind::Codec, message)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.cause)
    }
}

impl std::error::Error for Fault {}

impl serde::ser::Error for Fault {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self::new(cause)
    }
}

impl serde::de::Error for Fault {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        tally::note_fault();
        Self::new(cause)
    }

    #[cold]
    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let fault = Self::custom(format_args!("invalid type: {found}, expected {expected}"));
        tally::note_invalid_type(found, &fault.0.cause);
        fault
    }
}

impl From<EncodeError<Infallible>> for Fault {
    fn from(error: EncodeError<Infallible>) -> Self {
        Self::new(error)
    }
}

impl From<DecodeError<Infallible>> for Fault {
    #[cold]
    fn from(error: DecodeError<Infallible>) -> Self {
        match error {
            DecodeError::Eof { .. } | DecodeError::RequireLength { .. } => Self::truncated(),
            DecodeError::RequireUtf8 { .. } => Self::new("text is not valid UTF-8"),
            DecodeError::Mismatch { found, .. } | DecodeError::Unsupported { found, .. } => {
                Self::new(format_args!("unexpected byte {found:#04x}"))
            }
            _ => Self::out_of_range(),
        }
    }
}
