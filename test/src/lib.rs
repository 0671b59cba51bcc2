//! Tests of Orleans for Rust across crates and processes.

pub mod hosted;
pub mod promised;

/// Compiles the README's program.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

/// Makes the guide's examples doctests.
#[cfg(doctest)]
#[doc = include_str!("../../docs/guide.md")]
struct Guide;
