//! Tests of Orleans for Rust across crates and processes.

#[cfg(unix)]
pub mod chromium;
pub mod customers;
pub mod hosted;
pub mod http;
pub mod promised;
pub mod warehouse;

use std::time::Duration;

use orleans::{Silo, Standing};

/// Panics if `future` takes over a minute.
pub async fn patiently<T>(future: impl Future<Output = T>) -> T {
    let outcome = tokio::time::timeout(Duration::from_secs(60), future).await;
    outcome.expect("it should have happened within a minute")
}

/// Waits [`patiently`] for `condition` to hold.
pub async fn until(mut condition: impl AsyncFnMut() -> bool) {
    patiently(async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    })
    .await;
}

/// Waits until `silos` agree on who owns each shard of `interface`, and no shard has moved for a while.
pub async fn settle(silos: &[&Silo], interface: &str) {
    let view = |silo: &Silo| {
        let cluster = silo.cluster().expect("it is in a cluster");
        let shares = Vec::from_iter(cluster.members().iter().map(|it| it.shards(interface)));
        let is_whole = (shares.len(), shares.iter().sum()) == (silos.len(), cluster.shards());
        (is_whole && cluster.standing() == Standing::Ready).then_some(shares)
    };
    until(async || {
        let before = view(silos[0]);
        tokio::time::sleep(Duration::from_millis(1200)).await;
        before.is_some() && silos.iter().all(|silo| view(silo) == before)
    })
    .await;
}

/// Compiles the README's program.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;

/// Makes the guide's examples doctests.
#[cfg(doctest)]
#[doc = include_str!("../../docs/guide.md")]
struct Guide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/transactions.md")]
struct Transactions;

#[cfg(doctest)]
#[doc = include_str!("../../docs/posts.md")]
struct Posts;

#[cfg(doctest)]
#[doc = include_str!("../../docs/applications.md")]
struct Applications;

#[cfg(doctest)]
#[doc = include_str!("../../docs/http.md")]
struct Http;

/// Runs each test on paused time, with all grains in one silo and with them spread over three.
/// It takes the `Rig` that is in scope.
#[macro_export]
macro_rules! in_clusters {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test(start_paused = true)]
            async fn one_silo() {
                super::$test(super::Rig::start(1).await).await;
            }

            #[tokio::test(start_paused = true)]
            async fn three_silos() {
                super::$test(super::Rig::start(3).await).await;
            }
        }
    )*};
}
