//! How a call gets from its caller to an activation, and how its reply gets back.
//!
//! ```text
//! caller --Envelope--> mailbox --slot--> IoQueue --> activation::run --reply--> caller
//!                 \--> Router, if the grain is not hosted here
//! ```
//!
//! A caller in this process comes in by `Slot::call_from_here`, and may run the turn itself.
//! Connections and the router come in by `Slot::call`.
//!
//! Nothing here knows of sockets or SQL.

mod admission;
mod catalog;
mod cell_pool;
mod envelope;
mod hosted;
mod hub;
mod io_queue;
mod ledger;
mod letter;
mod occupancy;
mod pending;
mod slot;
mod unsent;

pub(crate) use self::admission::shutting_down;
pub(crate) use self::catalog::Catalog;
pub(crate) use self::cell_pool::put as recycle;
pub(crate) use self::envelope::{Envelope, expired_in_queue, expired_unanswered};
pub(crate) use self::hosted::Hosted;
pub(crate) use self::hub::{Host, Hub, Phase, Router};
pub(crate) use self::io_queue::{
    IoQueue, Scheduled, must_give_way, share_last_woken, wake, woken_between_turns,
};
pub(crate) use self::ledger::{Clock, Ledger};
pub(crate) use self::letter::{Admission, Body, Letter, Outgoing, Request};
pub(crate) use self::pending::{Pending, take_value};
pub(crate) use self::slot::Slot;
pub(crate) use self::unsent::{Sent, Unsent};
