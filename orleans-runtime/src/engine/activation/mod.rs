//! An activation: one grain's instance, its running turns, and the calls that wait for them.
//!
//! Whoever holds the mailbox's claim runs it. An idle activation is only its instance.

mod backlog;
mod chain;
mod collector;
pub(crate) mod deadlock;
mod idleness;
mod instance;
mod lifecycle;
mod ranked;
mod reply_stream;
mod run;
mod running;
mod shedding;
mod turn;
mod turn_cell;
mod turn_future;

use self::backlog::{Backlog, Examined};
pub(crate) use self::chain::{SharedWaiter, Waiter};
pub(crate) use self::collector::collect_idle;
pub(crate) use self::deadlock::{Detector, Origin, OutboundCall, detect_deadlocks};
pub(crate) use self::instance::{Instance, box_instance};
pub(crate) use self::lifecycle::{Generation, Lifecycle, Stop};
pub(crate) use self::run::{run, run_directly, too_many_activations};
pub(crate) use self::running::{Running, with_running};
pub(crate) use self::shedding::shed_under_pressure;
pub(crate) use self::turn::Job;
pub use self::turn_cell::Access;
use self::turn_cell::TurnCell;
pub use self::turn_future::{Launch, TurnFuture};

/// The state that a mailbox's claim guards.
#[derive(Default)]
pub(crate) struct Activation {
    turns: TurnCell,
    /// Calls that have left the mailbox but could not start yet.
    waiting: Option<Box<Examined>>,
}

impl Activation {
    /// Starts to fetch the instance, which a turn is soon to touch.
    #[inline(always)]
    pub(crate) fn prefetch(&self) {
        self.turns.prefetch();
    }
}
