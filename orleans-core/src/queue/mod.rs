//! The concurrent structures on the path of a call, and the lock that everything else uses.
//!
//! This module serves the runtime and the benchmarks. It is not part of the stable API.

mod mutex;

pub use mutex::{Contentions, Mutex, MutexGuard};
