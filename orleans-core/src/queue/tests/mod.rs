//! Tests on real threads. The loom models are in `models`.

mod lane;
mod locks;
