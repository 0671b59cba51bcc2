//! The silo and client of Orleans for Rust.
