//! The grains that the silos host.

pub(super) mod accounts;
pub(super) mod counters;
pub(super) mod guests;
