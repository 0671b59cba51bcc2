//! The concurrent structures on the path of a call, and the lock that everything else uses.
//!
//! ```text
//! caller --Callee--> Mailbox --(its activation)--> Lane --> turn --ReplySlot--> caller
//! ```
//!
//! This module serves the runtime and the benchmarks. It is not part of the stable API.

mod lane;
mod mailbox;
mod mutex;
mod overflow;
mod reply;
mod ring;
mod sync;

pub use lane::{Lane, LaneStats, Rouse};
pub use mailbox::{Claim, Duty, Letters, Mail, Mailbox};
pub use mutex::{Contentions, Mutex, MutexGuard};
pub use reply::{Callee, Caller, Deadline, Finished, Progress, ReplySlot, Spare, Sweep, Ticket};
pub use ring::Ring;
