//! What operators can see of a silo: counters for each method, spans, and warnings of slow turns.

pub(super) mod interceptors;
mod lent_entry;
mod mailbox_times;
mod methods;
mod slow_turns;
pub(crate) mod survey;
pub(crate) mod trace;
mod turn_span;

pub(super) use self::mailbox_times::{MailboxTimes, time_arrival};
pub use self::methods::MethodStats;
pub(super) use self::methods::{MethodCounters, count_error, count_refusal};
pub(crate) use self::slow_turns::{SlowTurns, report_blocked_turns, watch_slow_turns};
pub(super) use self::turn_span::in_new_span;
