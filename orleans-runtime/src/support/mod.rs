//! Small tools that know nothing of grains.

mod blocks;
mod clock;
pub(crate) mod held_wakes;
pub(crate) mod memory;
mod panics;
mod range;
mod shared_map;
pub(crate) mod simulation;
pub(crate) mod spare_wakers;
pub(crate) mod telemetry;
mod trace_parent;
mod type_map;
pub(crate) mod watch;

pub(crate) use self::blocks::Block;
pub(crate) use self::clock::{CachedNow, Clock, nanos};
pub(crate) use self::held_wakes::{share_last_woken, wake, woken_between_turns};
pub(crate) use self::panics::{catch_panic, panicked};
pub(crate) use self::range::check_range;
pub(crate) use self::shared_map::{SharedMap, WriteShard};
pub(crate) use self::trace_parent::TraceParent;
pub(crate) use self::type_map::TypeMap;
