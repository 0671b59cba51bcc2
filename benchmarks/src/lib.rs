//! The benchmarks of Orleans for Rust.
