//! The benchmarks of Orleans for Rust: the `orleans-bench` command and the harness behind it.
//!
//! The library exists so that the peer benchmarks can share the harness. Its stable interface is
//! the command line and the JSON it writes, not these items.

pub mod allocations;
pub mod cli;
pub mod latency;
pub mod machine;
pub mod progress;
pub mod report;
pub mod usage;
