//! Benchmarks of your own grains, for `cargo bench` and for `orleans-bench compare`.
//!
//! Put this in `benches/grains.rs`, and give that target `harness = false` in `Cargo.toml`:
//!
//! ```no_run
//! # use concurrent_ping::{PingGrain, PingRef};
//! use orleans::Silo;
//! use orleans_bench::Suite;
//!
//! orleans_bench::main!(Suite::new(|| Silo::builder().grain::<PingGrain>()).scenario(
//!     "ping",
//!     async |client, caller| Ok(client.grain::<PingRef>(caller)),
//!     async |grain| Ok(grain.ping().await?),
//! ));
//! ```
//!
//! `cargo bench --bench grains -- --help` lists the flags.
//!
//! The hidden modules are the harness, on which the project's own benchmarks are written too. They
//! are not part of the stable API.

#[doc(hidden)]
pub mod allocations;
mod command;
#[doc(hidden)]
pub mod flag;
#[doc(hidden)]
pub mod latency;
#[doc(hidden)]
pub mod load;
#[doc(hidden)]
pub mod machine;
#[doc(hidden)]
pub mod network;
#[doc(hidden)]
pub mod progress;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod rounds;
#[doc(hidden)]
pub mod silo;
#[doc(hidden)]
pub mod slices;
#[doc(hidden)]
pub mod statistics;
mod suite;
#[doc(hidden)]
pub mod usage;

#[doc(hidden)]
pub use command::exit_code;
pub use load::Step;
pub use suite::Suite;

/// What a scenario's set-up and step return. `?` turns any error into it.
pub type Result<T = ()> = anyhow::Result<T>;

/// Writes the `main` that runs a [`Suite`], and installs an allocator that counts allocations.
///
/// A program that has its own global allocator calls [`Suite::run`] instead.
#[macro_export]
macro_rules! main {
    ($suite:expr $(,)?) => {
        #[global_allocator]
        static ORLEANS_BENCH_ALLOCATOR: $crate::allocations::CountingAllocator =
            $crate::allocations::CountingAllocator;

        fn main() -> ::std::process::ExitCode {
            $crate::Suite::run($suite)
        }
    };
}
