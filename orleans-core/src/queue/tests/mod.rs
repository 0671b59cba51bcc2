//! Tests on real threads. The loom models are in `models`.

mod calls;
mod lane;
mod locks;
pub(super) mod paused_producer;
mod ring;
