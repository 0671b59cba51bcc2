//! The call that the current turn is serving.
//!
//! Outside a turn there is no running call, and that includes code inside `tokio::spawn`.

mod detour;
pub(crate) mod future;
mod headers;
mod translation;

use tokio::time::Instant;

pub(crate) use self::headers::Headers;
use crate::activation::with_running;

/// When the running call's caller stops waiting. Calls that the turn makes inherit it.
///
/// One-way calls, timers and hooks have none.
pub fn deadline() -> Option<Instant> {
    with_running(|running| running?.deadline())
}

/// The value of a header of the running call.
pub fn header(name: &str) -> Option<String> {
    with_running(|running| running?.headers().get(name).map(str::to_owned))
}

/// Whether the running call's caller has dropped it or timed out.
///
/// The turn runs on regardless. This lets long work stop early.
pub fn is_cancelled() -> bool {
    with_running(|running| running.is_some_and(|running| running.is_cancelled()))
}

/// Completes when the call that is running now is cancelled, which may be never.
pub fn cancelled() -> impl Future<Output = ()> + Send + 'static {
    let ticket = with_running(|running| Some(running?.envelope().ticket()));
    async move {
        match ticket {
            Some(ticket) => ticket.cancelled().await,
            None => std::future::pending().await,
        }
    }
}
