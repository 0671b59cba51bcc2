//! Tests of Orleans for Rust across crates and processes.

pub mod hosted;

/// Compiles the README's program.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
