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
//! This project is independent of Microsoft's Orleans, and not wire-compatible with it.

#[cfg(feature = "host")]
mod host;

pub use async_trait::async_trait;
pub use orleans_core::key::{IntoKey, Key, KeyReader, KeyWriter};
pub use orleans_core::queue::QueueKind;
pub use orleans_core::store;
pub use orleans_core::{CallError, Error, ErrorKind, Outcome, Result};
pub use orleans_macros::interface;
#[doc(hidden)]
pub use orleans_runtime::__private;
pub use orleans_runtime::testing;
pub use orleans_runtime::{
    Address, Call, Client, ClientBuilder, ClusterSnapshot, Context, DeactivationReason, Filter,
    FilteredCall, Grain, GrainOptions, GrainRef, MailboxStats, MemberSnapshot, MethodStats, OneWay,
    Peer, Silo, SiloBuilder, SiloConfig, Standing, Stats, Timer, Tls, Turn, Updates, call,
};
pub use orleans_runtime::{Broadcast, Notice};
pub use orleans_runtime::{OldState, Persistent, Reminder, Reminders, Schedule};
pub use uuid::Uuid;

#[cfg(feature = "host")]
pub use self::host::host;

/// What nearly every program with grains needs.
pub mod prelude {
    pub use crate::{
        CallError, Client, Context, Error, ErrorKind, Grain, GrainOptions, GrainRef, Outcome,
        Persistent, Result, Silo, Updates,
    };
}
