//! How a program's own future hears that the process is to stop.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

/// Completes when the process has been told to stop. The silo serves on until the future that was
/// given this has ended.
#[must_use = "await it, or pass it to a server's graceful shutdown"]
pub struct Shutdown {
    token: CancellationToken,
    requested: Pin<Box<WaitForCancellationFutureOwned>>,
}

impl Shutdown {
    pub(super) fn new(token: CancellationToken) -> Self {
        let requested = Box::pin(token.clone().cancelled_owned());
        Self { token, requested }
    }

    /// Whether the process has been told to stop.
    pub fn is_requested(&self) -> bool {
        self.token.is_cancelled()
    }
}

impl Clone for Shutdown {
    fn clone(&self) -> Self {
        Self::new(self.token.clone())
    }
}

impl Future for Shutdown {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.requested.as_mut().poll(cx)
    }
}

impl fmt::Debug for Shutdown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Shutdown")
            .field(&self.is_requested())
            .finish()
    }
}
