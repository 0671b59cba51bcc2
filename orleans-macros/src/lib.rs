//! The interface attribute of Orleans for Rust.
