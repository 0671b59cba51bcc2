//! The benchmarks of Orleans for Rust: the `orleans-bench` command, written on the harness in the
//! library of that name.
//!
//! This library exists so that the peer benchmarks can share its programs. Its stable interface is
//! the command line and the JSON it writes, not these items.

mod activate;
mod calibrate;
pub mod cli;
mod cluster;
mod compare;
mod counts;
mod database;
mod fanout;
mod hog;
mod interfaces;
pub mod ping;
mod posts;
mod queues;
pub mod state;
mod transactions;
pub mod workloads;
