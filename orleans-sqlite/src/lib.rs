//! The SQLite store of Orleans for Rust.
