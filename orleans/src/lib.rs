//! Virtual actors for Rust: grains, silos and clusters.
