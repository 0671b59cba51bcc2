//! The programs. Each file has one twice: with grains, and then with the actors of any library.
//!
//! Both versions send the same messages, do the same work and check the same result.

pub mod big;
pub mod bursts;
pub mod chain;
pub mod chameneos;
mod counter;
pub mod counting;
pub mod creation;
pub mod fresh_reference;
mod job;
pub mod philosophers;
pub mod ping_pong;
pub mod repeated_calls;
pub mod ring;
pub mod throughput;
pub mod tree;

use anyhow::Result;
use orleans::{Client, SiloBuilder};
use orleans_bench::load::Caller;

use super::actor::Library;
use super::latch::Latch;

/// A program. Each call of one of its callers is an iteration, and fails on a wrong result.
pub(super) trait Program: Copy + Send + 'static {
    /// The messages of one iteration. A call and its reply count as one.
    fn messages(self) -> u64;

    /// Where the results of an iteration arrive, unless they come back as replies.
    fn latch(self) -> Latch {
        Latch::new(0, 0)
    }

    /// Adds its grains to a silo, which has the latch as a service.
    fn register(silo: SiloBuilder) -> SiloBuilder;

    /// Makes the callers of its grains.
    fn grains(
        self,
        client: Client,
        latch: Latch,
    ) -> impl Future<Output = Result<Vec<impl Caller>>> + Send + 'static;

    /// Starts its actors, and makes their callers.
    fn actors<L: Library>(
        self,
        library: L,
        latch: Latch,
    ) -> impl Future<Output = Result<Vec<impl Caller>>> + Send + 'static;
}
