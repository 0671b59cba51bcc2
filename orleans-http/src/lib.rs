//! Calls the grains of Orleans for Rust over HTTP, from any language.
//!
//! | Route | |
//! |---|---|
//! | `POST /grains/{interface}/{key}/{method}` | Calls a method, with its arguments as a JSON object. `Updates` come as server-sent events |
//! | `GET /topics/{topic}/{key}` | A topic's events, as server-sent events |
//! | `GET /openapi.json` | Describes both |
//!
//! A [`Gateway`] makes an axum `Router` with these, and needs none of the grains' code. A [`Server`]
//! serves any `Router`, with limits that `axum::serve` lacks.
//!
//! ```no_run
//! use orleans::{Client, Shutdown, Silo};
//! use orleans_http::{Gateway, Server};
//!
//! async fn serve(client: Client, shutdown: Shutdown) -> orleans::Result<()> {
//!     let gateway = Gateway::new(client).interface("cart").forward_header("x-tenant");
//!     let routes = axum::Router::new().nest("/api", gateway.until(shutdown.clone()).router());
//!     Server::bind("127.0.0.1:8080").await?.serve(routes, shutdown).await;
//!     Ok(())
//! }
//!
//! fn main() -> std::process::ExitCode {
//!     orleans::host_with(Silo::builder() /* .grain::<CartGrain>() */, serve)
//! }
//! ```
//!
//! This project is independent of Microsoft's Orleans, and not wire-compatible with it.

mod body;
mod catalog;
mod events;
mod gateway;
mod guard;
mod openapi;
mod problem;
mod routes;
mod schema;
mod server;
#[cfg(feature = "opentelemetry")]
mod trace;

pub use self::gateway::Gateway;
pub use self::problem::Problem;
pub use self::server::Server;
#[cfg(feature = "opentelemetry")]
pub use self::trace::trace;

/// What the `orleans` command's dashboard shares with the gateway. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use crate::guard::Guard;
}
