//! The ping grain, with a silo and a client that call it over TCP.
//!
//! ```text
//! cargo run --release -p concurrent-ping --bin ping-silo
//! cargo run --release -p concurrent-ping --bin ping-client
//! ```

mod work;

use bytes::Bytes;
use orleans::prelude::*;

pub use work::Work;

/// A grain that only answers, so that calling it measures the runtime alone.
#[orleans::interface(name = "ping", key = u64)]
pub trait Ping {
    /// Returns nothing.
    async fn ping(&mut self);
    /// Returns its argument.
    async fn echo(&mut self, payload: Bytes) -> Bytes;
}

/// Implements [`Ping`]. If the silo has a [`Work`] service, every call does that work first.
#[derive(Debug)]
pub struct PingGrain<const DIRECT_TURNS: bool = false> {
    work: Work,
}

impl<const DIRECT_TURNS: bool> Grain for PingGrain<DIRECT_TURNS> {
    type Ref = PingRef;

    fn options() -> GrainOptions {
        GrainOptions::new().direct_turns(DIRECT_TURNS)
    }

    async fn activate(cx: Context<Self>) -> Result<Self> {
        let work = cx.service::<Work>().map(|work| *work).unwrap_or_default();
        Ok(Self { work })
    }
}

impl<const DIRECT_TURNS: bool> Ping for PingGrain<DIRECT_TURNS> {
    async fn ping(&mut self) {
        self.work.burn();
    }

    async fn echo(&mut self, payload: Bytes) -> Bytes {
        self.work.burn();
        payload
    }
}
