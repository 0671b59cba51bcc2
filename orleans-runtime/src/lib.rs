//! The silo and client of Orleans for Rust. Applications use them through the `orleans` crate,
//! which re-exports every item that is documented here.
//!
//! The modules are layers, lowest first. Each imports only from those before it, which
//! `tests/layers.rs` checks.

// What `#[interface]` writes for the built-in grain of topics refers to this name, and to `Error`.
extern crate self as orleans;

#[cfg(test)]
mod golden;

mod support;

mod config;

mod message;

mod scheduler;

mod engine;

pub mod call;

mod grain;

mod transport;

mod cluster;

mod client;

mod state;

mod reminders;

mod transaction;

mod inspect;

pub mod operator;

mod admin;

mod settings;

mod silo;

pub mod testing;

pub use call::future::{Call, OneWay};
pub use call::reference::GrainRef;
pub use client::{Client, ClientBuilder};
pub use cluster::{ClusterSnapshot, MemberSnapshot, Standing};
pub use config::{GrainOptions, SiloConfig};
pub use engine::{CheckedCall, Filter, FilteredCall, MailboxStats, MethodStats, Stats};
pub use grain::{Context, Grain, Services, Timer, TopicEvent, Turn};
pub use message::{
    Broadcast, Caller, CallingGrain, DeactivationReason, Notice, Peer, Reminder, TurnKind, Updates,
};
use orleans_core::Error;
pub use reminders::{Reminders, Schedule};
pub use silo::{Silo, SiloBuilder};
pub use state::{OldState, Persistent};
pub use transaction::posts::{DeadLetter, Post};
pub use transaction::topics::{Topic, TopicRef};
pub use transaction::{Durable, DurableMap, Fold, Journal};
pub use transport::{Address, Tls};

/// What the code that `#[interface]` writes refers to. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use serde;

    pub use crate::call::reference::Reference;
    pub use crate::engine::trace::continue_trace;
    pub use crate::grain::{Dispatch, Fallible, Invocation, Plain, Probe, Returned};
    pub use crate::message::{AnyValue, Argument, Interface, Method, Value};
    pub use crate::scheduler::stop_timing_batches;
    pub use crate::silo::{Preset, host_as, is_placed};
    pub use crate::transaction::run_transactional;

    /// A silo's account of itself, and calls without a grain's code, for the `orleans` command.
    pub mod inspect {
        pub use crate::inspect::*;
    }

    /// What the project's own simulator replaces.
    #[cfg(feature = "_simulation")]
    pub mod simulation {
        pub use crate::support::simulation::{Pipe, Simulator, simulate};
    }

    /// Settings by name, for `orleans::host`.
    pub mod settings {
        pub use crate::settings::*;
    }
}
