//! Virtual actors for Rust: write a grain, host it in a silo, and call it by key from anywhere.
//!
//! ```
//! use orleans::prelude::*;
//!
//! #[orleans::interface(name = "counter", key = String)]
//! trait Counter {
//!     async fn add(&mut self, amount: u64) -> u64;
//! }
//!
//! struct CounterGrain(u64);
//!
//! impl Grain for CounterGrain {
//!     type Ref = CounterRef;
//!
//!     async fn activate(_: Context<Self>) -> Result<Self> {
//!         Ok(Self(0))
//!     }
//! }
//!
//! impl Counter for CounterGrain {
//!     async fn add(&mut self, amount: u64) -> u64 {
//!         self.0 += amount;
//!         self.0
//!     }
//! }
//!
//! #[tokio::main]
//! async fn main() -> Result<()> {
//!     let silo = Silo::builder().grain::<CounterGrain>().start().await?;
//!     let visits = silo.client().grain::<CounterRef>("visits");
//!     visits.add(2).await?;
//!     assert_eq!(visits.add(3).await?, 5);
//!     silo.shutdown().await
//! }
//! ```
//!
//! | To | See |
//! |---|---|
//! | Write a grain | [`interface`], [`Grain`], [`Context`], [`GrainOptions`], [`Key`] |
//! | Keep state, and act later | [`Persistent`], [`UnknownFields`], [`Reminders`], [`Timer`] |
//! | Change grains together | [`Durable`], [`DurableMap`], [`Journal`], [`Call::once`] |
//! | Send what must not be lost | [`Post`], [`Topic`], [`DeadLetter`] |
//! | Stream a reply | [`Updates`], [`Broadcast`] |
//! | Call a grain | [`Client`], [`GrainRef`], [`Call`], [`Error`] |
//! | Host grains | [`Silo`], [`SiloConfig`], [`Filter`], [`SiloBuilder::check`], [`Tls`] |
//! | Test them | [`testing`] |
//! | See and mend them | [`operator`] |
//!
//! # Features
//!
//! | Feature | Default | Gives |
//! |---|---|---|
//! | `host` | on | `orleans::host`, the whole `main` of a silo's program |
//! | `json` | on | Calls in JSON and the shapes of their types, which the HTTP gateway asks a silo for |
//! | `sqlite` | on | Stores at `sqlite://` URLs |
//! | `postgres` | on | Stores at `postgres://` URLs |
//! | `opentelemetry` | off | Spans for `tracing-opentelemetry` |
//! | `otlp` | off | Those spans, exported by `orleans::host` |
//! | `conformance` | off | `store::conformance`, the tests that a store of your own must pass |
//!
//! This project is independent of Microsoft's Orleans, and not wire-compatible with it.

#[cfg(feature = "host")]
mod host;

/// Implements [`Filter`] and [`Store`](store::Store). Grains don't need it.
///
pub use async_trait::async_trait;
#[doc(inline)]
pub use orleans_core::{
    CallError, Error, ErrorKind, IntoKey, Key, KeyReader, KeyWriter, Outcome, QueueKind, Result,
    UnknownFields, store,
};
pub use orleans_macros::interface;
#[doc(hidden)]
pub use orleans_runtime::__private;
#[doc(inline)]
pub use orleans_runtime::{
    Address, Broadcast, Call, Caller, CallingGrain, CheckedCall, Client, ClientBuilder,
    ClusterSnapshot, Context, DeactivationReason, DeadLetter, Durable, DurableMap, Filter,
    FilteredCall, Fold, Grain, GrainOptions, GrainRef, Journal, MailboxStats, MemberSnapshot,
    MethodStats, Notice, OldState, OneWay, Peer, Persistent, Post, Reminder, Reminders, Schedule,
    Services, Silo, SiloBuilder, SiloConfig, Standing, Stats, Timer, Tls, Topic, TopicEvent,
    TopicRef, Turn, TurnKind, Updates, call, operator, testing,
};
pub use uuid::Uuid;

#[cfg(feature = "host")]
pub use self::host::{HostArgs, Shutdown, host, host_with};

/// What nearly every program with grains needs.
pub mod prelude {
    pub use crate::{
        CallError, Client, Context, Error, ErrorKind, Grain, GrainOptions, GrainRef, Outcome,
        Persistent, Result, Silo, Updates,
    };
}
