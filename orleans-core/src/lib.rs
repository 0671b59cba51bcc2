//! Keys, errors, encoding, queues and store contracts of Orleans for Rust.
//!
//! Applications depend on the `orleans` crate, which re-exports what they need from here.

pub mod codec;
pub mod cpus;
mod error;
pub mod key;
pub mod queue;
pub mod store;

pub use error::{CallError, Error, ErrorKind, Outcome, Result};
