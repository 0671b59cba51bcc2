//! The shop on a test cluster, and as real processes.

#![allow(clippy::disallowed_types, reason = "tests may use any lock")]

mod grains;
#[cfg(unix)]
mod process;
#[cfg(unix)]
mod traces;
