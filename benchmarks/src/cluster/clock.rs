//! The time that callers and silos agree on.

use std::time::{SystemTime, UNIX_EPOCH};

/// Microseconds on the wall clock, which all the processes of one machine share.
pub(super) type Time = u64;

pub(super) fn now() -> Time {
    let since = SystemTime::now().duration_since(UNIX_EPOCH);
    since.map_or(0, |since| since.as_micros() as u64)
}

pub(super) fn seconds_between(from: Time, to: Time) -> f64 {
    to.saturating_sub(from) as f64 / 1e6
}
