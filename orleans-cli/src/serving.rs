//! What the commands that serve HTTP share.

use std::io;

use axum::Router;
use orleans_http::Server;
use tokio_util::sync::CancellationToken;

use crate::failure::Result;
use crate::terminal::{self, to_json};

pub(crate) fn is_on_loopback(server: &Server) -> bool {
    server.local_addr().ip().to_canonical().is_loopback()
}

/// Prints `url`, and serves. A signal cancels `stop` and lets requests finish, and a second doesn't wait.
pub(crate) async fn until_signal(
    server: Server,
    router: Router,
    stop: CancellationToken,
    url: &str,
    json: bool,
) -> Result {
    let mut next_signal = signals()?;
    terminal::print([match json {
        true => to_json(&serde_json::json!({ "url": url })),
        false => format!("listening on {url}"),
    }])?;
    let signalled_twice = async {
        next_signal().await;
        stop.cancel();
        next_signal().await;
    };
    tokio::select! {
        () = server.serve(router, stop.cancelled()) => Ok(()),
        () = signalled_twice => Err(io::Error::other("stopped before every request was answered").into()),
    }
}

#[cfg(unix)]
fn signals() -> io::Result<impl AsyncFnMut()> {
    use tokio::signal::unix::{SignalKind, signal};

    let (mut interrupts, mut terminations) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    Ok(async move || {
        tokio::select! {
            _ = interrupts.recv() => {}
            _ = terminations.recv() => {}
        }
    })
}

#[cfg(windows)]
fn signals() -> io::Result<impl AsyncFnMut()> {
    let mut interrupts = tokio::signal::windows::ctrl_c()?;
    Ok(async move || _ = interrupts.recv().await)
}
