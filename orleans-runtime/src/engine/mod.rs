//! How a call gets from its caller to an activation, runs there, and is answered.
//!
//! ```text
//! caller --Envelope--> mailbox --Notified--> IoQueue --> activation::run --reply--> caller
//!                 \--> Router, if the grain is not hosted here
//! ```
//!
//! A caller in this process comes in by `GrainEntry::call_from_here`, and may run the turn itself.
//! Connections and the router come in by `GrainEntry::call`.
//!
//! Nothing here knows of sockets or SQL.

mod activation;
mod admission;
mod budget;
mod catalog;
mod cell_pool;
mod checks;
mod entry;
mod envelope;
mod eviction;
pub(crate) mod filter;
mod gate;
mod grain_type;
mod leaving;
mod loaded_states;
mod local_grain;
mod message;
mod node;
mod observe;
mod occupancy;
mod pending;
mod shard_access;
mod silo_state;
mod stats;
mod timeouts;
mod transaction;
mod unsent;
mod waker;

pub use self::activation::{Access, Launch, TurnFuture};
pub(crate) use self::activation::{
    Detector, Generation, Job, Origin, OutboundCall, Running, SharedWaiter, Stop, Waiter,
    box_instance, collect_idle, deadlock, detect_deadlocks, shed_under_pressure, with_running,
};
pub(crate) use self::admission::shutting_down;
pub(crate) use self::budget::{
    Account, Budget, CALL_OVERHEAD, Charge, LEAST_SHARE, Payer, Receipt, Terms,
};
use self::catalog::Catalog;
pub(crate) use self::entry::GrainEntry;
pub(crate) use self::envelope::{Envelope, expired_in_queue, expired_unanswered};
pub use self::filter::{CheckedCall, Filter, FilteredCall};
pub(crate) use self::filter::{Filters, InstalledFilter};
pub(crate) use self::gate::{Gate, Gates, ShardId, ShardState};
pub(crate) use self::grain_type::{GrainType, GrainVtable, Launcher};
pub(crate) use self::leaving::LONGEST_ROUND;
pub(crate) use self::loaded_states::{
    StateGuard, StoreFailure, instance_ended, remember_store_failure,
};
use self::local_grain::LocalGrain;
pub(crate) use self::message::{Admission, Body, Message, Outgoing, Request};
pub(crate) use self::node::{Node, Router};
pub use self::observe::MethodStats;
pub(crate) use self::observe::{report_blocked_turns, survey, trace, watch_slow_turns};
pub(crate) use self::pending::{Pending, take_value};
pub(crate) use self::shard_access::ShardAccess;
pub(crate) use self::silo_state::{Phase, SiloState, SystemTarget};
pub use self::stats::{MailboxStats, Stats};
pub(crate) use self::timeouts::Timeouts;
pub(crate) use self::transaction::{
    Abort, Joins, Lock, LockState, TransactionCounters, TransactionTurn, Unanswered, Unsaved,
    check_commit_size,
};
pub(crate) use self::unsent::{Sent, Unsent};
