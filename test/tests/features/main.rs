//! Streams, filters, checks, the gateway, what operators see, and the test harness.
#![allow(clippy::disallowed_types, reason = "tests may use any lock")]

mod callers;
mod composing;
mod filters;
mod gateway;
mod harness;
mod identity;
mod observing;
mod operating;
mod rig;
mod streams;
mod test_store;
