//! Keeps a panic in users' code from reaching the runtime's own tasks.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use orleans_core::{Error, ErrorKind, Outcome};

/// Runs users' code, such as a destructor or a waker, whose panic must not reach the lane.
#[inline]
pub(crate) fn catch_panic(f: impl FnOnce()) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(f)) {
        log_panic(payload);
    }
}

#[cold]
#[inline(never)]
fn log_panic(payload: Box<dyn Any + Send>) {
    tracing::error!(error = %panicked(payload), "a destructor or a waker panicked");
}

/// The error for a caught panic.
#[cold]
pub(crate) fn panicked(payload: Box<dyn Any + Send>) -> Error {
    let text = payload.downcast_ref::<&str>().copied();
    let text = text.or_else(|| Some(payload.downcast_ref::<String>()?));
    let message = format_args!("panicked: {}", text.unwrap_or("(not with a message)"));
    let error = Error::new(ErrorKind::Panicked, Outcome::Ran, message);
    // Even the payload's destructor may panic.
    if let Err(second) = catch_unwind(AssertUnwindSafe(|| drop(payload)))
        && !(second.is::<&str>() || second.is::<String>())
    {
        std::mem::forget(second);
    }
    error
}
