//! The PostgreSQL store of Orleans for Rust.
