//! Tests of Orleans for Rust across crates and processes.

pub mod hosted;
