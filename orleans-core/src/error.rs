//! What a failed call reports: what went wrong, and whether the method ran.

use std::error::Error as StdError;
use std::fmt::{self, Write};
use std::sync::Arc;

/// A result whose error is [`Error`] unless stated otherwise.
pub type Result<T, E = Error> = std::result::Result<T, E>;

type Cause = Box<dyn StdError + Send + Sync>;

/// The longest message, in bytes. A longer one loses its middle, since the cause comes last.
const MAX_MESSAGE: usize = 4096;

/// How many of an error's causes are shown. A chain of them may be a circle.
const MAX_CAUSES: usize = 32;

/// A failure of a call, a store or a silo.
///
/// The message names the grain, the method and the cause. It is at most 4 KiB long, and control
/// characters in it are escaped, so it is safe to log or print. `{:#}` adds the text of each
/// [`source`](StdError::source), and that form is what a caller in another process gets.
///
/// ```
/// # use orleans_core::{Error, ErrorKind, Outcome};
/// fn is_worth_retrying(error: &Error) -> bool {
///     let passes = matches!(error.kind(), ErrorKind::Overloaded | ErrorKind::Unavailable);
///     passes && error.outcome() == Outcome::NotRun
/// }
///
/// assert!(is_worth_retrying(&Error::not_run(ErrorKind::Overloaded, "the mailbox is full")));
/// assert!(!is_worth_retrying(&Error::failed("the card has expired")));
/// ```
#[derive(Clone)]
pub struct Error(Arc<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    outcome: Outcome,
    message: String,
    cause: Option<Arc<dyn StdError + Send + Sync>>,
}

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The deadline passed before the reply came.
    Timeout,
    /// A mailbox, a connection or the silo was at one of its limits.
    Overloaded,
    /// The call would have waited for a turn that was waiting for it.
    Deadlock,
    /// The method, or one that overlapped it, panicked.
    Panicked,
    /// The grain's `activate` failed, panicked or took too long.
    ActivationFailed,
    /// The grain reported a failure of its own.
    Failed,
    /// No silo hosts the interface.
    UnknownInterface,
    /// The hosted interface has no such method.
    UnknownMethod,
    /// A key, an argument, a result or stored state would not encode or decode.
    Codec,
    /// A key, a message or a state is over its size limit.
    TooLarge,
    /// The silo could not be reached, or the connection to it was lost.
    Unavailable,
    /// The silo is stopping or has stopped.
    ShuttingDown,
    /// Someone else changed the stored record first.
    Conflict,
    /// The store failed.
    Storage,
    /// A filter or a peer refused the call.
    Denied,
    /// A setting is missing or wrong.
    Config,
    /// A transaction was undone, because one of its calls failed or its time ran out in conflicts.
    Aborted,
}

impl ErrorKind {
    /// Every kind, in the order of their declaration. Later releases may add to it.
    pub const ALL: &[Self] = &[
        Self::Timeout,
        Self::Overloaded,
        Self::Deadlock,
        Self::Panicked,
        Self::ActivationFailed,
        Self::Failed,
        Self::UnknownInterface,
        Self::UnknownMethod,
        Self::Codec,
        Self::TooLarge,
        Self::Unavailable,
        Self::ShuttingDown,
        Self::Conflict,
        Self::Storage,
        Self::Denied,
        Self::Config,
        Self::Aborted,
    ];
}

/// Whether the method that the caller called was run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    /// It did not start and never will, so the call is safe to make again.
    NotRun,
    /// It ran, and failed.
    Ran,
    /// It may have run, in whole or in part, and may still be running.
    Unknown,
}

impl Error {
    /// Makes an error of the given kind and outcome.
    #[cold]
    pub fn new(kind: ErrorKind, outcome: Outcome, message: impl fmt::Display) -> Self {
        Self(Arc::new(Details {
            kind,
            outcome,
            message: printable(&message),
            cause: None,
        }))
    }

    /// Makes an error with the outcome [`Outcome::NotRun`].
    #[cold]
    pub fn not_run(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self::new(kind, Outcome::NotRun, message)
    }

    /// Makes the error with which a filter refuses a call.
    #[cold]
    pub fn denied(reason: impl fmt::Display) -> Self {
        Self::not_run(ErrorKind::Denied, reason)
    }

    /// Reports a grain's own failure, from a message or from any other error.
    ///
    /// ```
    /// # use orleans_core::{Error, ErrorKind};
    /// let error = "ten".parse::<u32>().map_err(Error::failed).unwrap_err();
    /// assert_eq!(error.kind(), ErrorKind::Failed);
    /// ```
    #[cold]
    pub fn failed(cause: impl Into<Cause>) -> Self {
        let cause: Cause = cause.into();
        Self(Arc::new(Details {
            kind: ErrorKind::Failed,
            outcome: Outcome::Ran,
            message: printable(&cause),
            cause: Some(cause.into()),
        }))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Whether the method that the caller called was run.
    pub fn outcome(&self) -> Outcome {
        self.0.outcome
    }

    /// The error given to [`Error::failed`], if it is an `E` and has not crossed a connection.
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        self.0.cause.as_deref()?.downcast_ref()
    }

    /// Puts `context` and a colon before the message.
    #[cold]
    #[must_use]
    pub fn context(mut self, context: impl fmt::Display) -> Self {
        let message = printable(&format_args!("{context}: {}", self.0.message));
        Arc::make_mut(&mut self.0).message = message;
        self
    }

    /// The same error with another kind.
    #[must_use]
    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        Arc::make_mut(&mut self.0).kind = kind;
        self
    }

    /// The same error with another outcome.
    #[must_use]
    pub fn with_outcome(mut self, outcome: Outcome) -> Self {
        Arc::make_mut(&mut self.0).outcome = outcome;
        self
    }
}

/// Escapes what could forge a log line or drive a terminal, and bounds the length.
fn printable(message: &dyn fmt::Display) -> String {
    struct Escaped(String);

    impl Write for Escaped {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            for c in text.chars() {
                let reorders_text = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
                if c.is_control() || reorders_text {
                    self.0.extend(c.escape_default());
                } else {
                    self.0.push(c);
                }
            }
            Ok(())
        }
    }

    let mut escaped = Escaped(String::new());
    // A `Display` that fails has still said what it could.
    let _ = write!(escaped, "{message}");
    let text = escaped.0;
    if text.len() <= MAX_MESSAGE {
        return text;
    }
    let keep = MAX_MESSAGE / 2 - " ... ".len();
    let head = &text[..text.floor_char_boundary(keep)];
    let tail = &text[text.ceil_char_boundary(text.len() - keep)..];
    format!("{head} ... {tail}")
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match f.alternate() && self.source().is_some() {
            true => f.write_str(&printable(&with_causes(self))),
            false => f.write_str(&self.0.message),
        }
    }
}

fn with_causes(error: &Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes
        .take(MAX_CAUSES)
        .fold(error.0.message.clone(), |text, cause| {
            let cause = printable(&cause);
            // Many errors end with their source's text already.
            match text.ends_with(&cause) {
                true => text,
                false => format!("{text}: {cause}"),
            }
        })
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:#} ({:?}, {:?})", self.kind(), self.outcome())
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        // The message already holds the cause's own text.
        self.0.cause.as_deref()?.source()
    }
}

/// The error of a method that has failures of its own, which callers can match on.
///
/// `?` converts between it and [`Error`] in both directions. Other errors take one adapter:
///
/// | From | To | Before `?` |
/// |---|---|---|
/// | `E` | `CallError<E>` | `.map_err(CallError::App)` |
/// | Any error, such as `anyhow`'s | `Error` or `CallError<E>` | `.map_err(Error::failed)` |
/// | `CallError<A>` | `CallError<B>` | [`.map_err(CallError::convert)`](Self::convert) |
/// | `CallError<E>` | `Error` or `anyhow`'s, with `E`'s `Display` | [`.map_err(CallError::into_error)`](Self::into_error) |
///
/// It prints an `App` error with `Debug`, since `E` need have no `Display`. [`display`](Self::display)
/// uses one that it has.
///
/// ```
/// # use orleans_core::{CallError, Error, ErrorKind, Result};
/// #[derive(Debug)]
/// struct Overdrawn;
///
/// fn withdraw(balance: u64, amount: u64) -> Result<u64, CallError<Overdrawn>> {
///     balance.checked_sub(amount).ok_or(CallError::App(Overdrawn))
/// }
///
/// assert!(matches!(withdraw(5, 9), Err(CallError::App(Overdrawn))));
/// assert_eq!(Error::from(withdraw(5, 9).unwrap_err()).kind(), ErrorKind::Failed);
/// ```
#[derive(Clone, Debug)]
pub enum CallError<E> {
    /// The method ran and returned this.
    App(E),
    /// The call failed in any other way.
    Runtime(Error),
}

impl<E> CallError<E> {
    /// Shows an `App` error by its own `Display`.
    ///
    /// ```
    /// # use orleans_core::CallError;
    /// let error = CallError::App("sold out");
    /// assert_eq!(error.display().to_string(), "sold out");
    /// ```
    pub fn display(&self) -> &dyn fmt::Display
    where
        E: fmt::Display,
    {
        match self {
            Self::App(error) => error,
            Self::Runtime(error) => error,
        }
    }

    /// Changes an `App` error, and leaves any other.
    pub fn map_app<F>(self, change: impl FnOnce(E) -> F) -> CallError<F> {
        match self {
            Self::App(error) => CallError::App(change(error)),
            Self::Runtime(error) => CallError::Runtime(error),
        }
    }

    /// Changes an `App` error through `From`.
    ///
    /// ```
    /// # use orleans_core::CallError;
    /// fn widen(narrow: Result<(), CallError<u8>>) -> Result<(), CallError<u64>> {
    ///     narrow.map_err(CallError::convert)?;
    ///     Ok(())
    /// }
    /// assert!(matches!(widen(Err(CallError::App(7))), Err(CallError::App(7_u64))));
    /// ```
    pub fn convert<F: From<E>>(self) -> CallError<F> {
        self.map_app(F::from)
    }

    /// Makes an `App` error an [`Error::failed`], which keeps its `Display`, its causes and its type.
    pub fn into_error(self) -> Error
    where
        E: Into<Cause>,
    {
        match self {
            Self::App(error) => Error::failed(error),
            Self::Runtime(error) => error,
        }
    }
}

impl<E: fmt::Debug> fmt::Display for CallError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::App(error) => error.fmt(f),
            Self::Runtime(error) => fmt::Display::fmt(error, f),
        }
    }
}

impl<E: fmt::Debug> StdError for CallError<E> {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        match self {
            Self::App(_) => None,
            Self::Runtime(error) => error.source(),
        }
    }
}

impl<E> From<Error> for CallError<E> {
    fn from(error: Error) -> Self {
        Self::Runtime(error)
    }
}

impl<E: fmt::Debug> From<CallError<E>> for Error {
    fn from(error: CallError<E>) -> Self {
        match error {
            CallError::App(_) => Self::new(ErrorKind::Failed, Outcome::Ran, error),
            CallError::Runtime(error) => error,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_stands_at_its_own_number() {
        let numbers = ErrorKind::ALL.iter().map(|&kind| kind as usize);
        assert!(numbers.eq(0..ErrorKind::ALL.len()));
    }

    #[test]
    fn is_pointer_sized() {
        assert_eq!(size_of::<Result<()>>(), size_of::<usize>());
    }

    #[test]
    fn control_characters_are_escaped_once() {
        let error = Error::failed("a\n\x1b[2Jb").context("key\0");
        assert_eq!(error.to_string(), r"key\u{0}: a\n\u{1b}[2Jb");
    }

    #[test]
    fn a_long_message_keeps_both_ends() {
        let error = Error::failed(format!("{}cause", "é".repeat(9000))).context("grain");
        let message = error.to_string();
        assert!(message.len() <= MAX_MESSAGE);
        assert!(message.starts_with("grain: é") && message.ends_with("écause"));
    }
}
