//! A silo or a cluster for tests, in one process and with no port or file.
//!
//! ```
//! # use orleans::prelude::*;
//! # use std::time::Duration;
//! # #[orleans::interface(name = "counter", key = String)]
//! # trait Counter { async fn add(&mut self) -> Result<u64>; }
//! # struct CounterGrain(Persistent<u64>);
//! # impl Grain for CounterGrain {
//! #     type Ref = CounterRef;
//! #     async fn activate(cx: Context<Self>) -> Result<Self> { Ok(Self(cx.load("n").await?)) }
//! # }
//! # impl Counter for CounterGrain {
//! #     async fn add(&mut self) -> Result<u64> { *self.0 += 1; self.0.write().await?; Ok(*self.0) }
//! # }
//! use orleans::testing::TestCluster;
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() -> Result<()> {
//! let app = || Silo::builder().grain::<CounterGrain>();
//! let mut cluster = TestCluster::builder(app).silos(3).start().await?;
//! let visits = cluster.client().grain::<CounterRef>("visits");
//! visits.add().await?;
//!
//! cluster.store().fail_writes(1);
//! assert!(visits.add().await.is_err());
//! cluster.kill(0).await?;
//! tokio::time::sleep(Duration::from_secs(24 * 60 * 60)).await;
//! assert_eq!(visits.add().await?, 2);
//! cluster.shutdown().await
//! # }
//! ```
//!
//! With `#[tokio::test(start_paused = true)]`, which needs tokio's feature `test-util`, weeks of
//! timers, reminders and idle collection pass in seconds. Let them pass with `tokio::time::sleep`:
//! to a silo, a jump by `tokio::time::advance` is the same as being frozen for that long.

mod cluster;
mod store;

pub use self::cluster::{TestCluster, TestClusterBuilder};
pub use self::store::TestStore;
