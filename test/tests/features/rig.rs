//! Silos on loopback, and waiting for things to happen.

use std::sync::Arc;
use std::time::Duration;

use orleans::prelude::*;
use orleans::store::MemoryStore;
use orleans::{SiloBuilder, SiloConfig};

const PATIENCE: Duration = Duration::from_secs(30);

pub async fn soon<T>(future: impl Future<Output = T>) -> T {
    let timed = tokio::time::timeout(PATIENCE, future).await;
    timed.expect("it took too long")
}

pub async fn until(mut condition: impl AsyncFnMut() -> bool) {
    soon(async {
        while !condition().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    })
    .await;
}

/// A silo, and a client that reaches it over TCP.
pub async fn listening(builder: SiloBuilder) -> (Silo, Client) {
    let silo = builder.listen("127.0.0.1:0").start().await.unwrap();
    let client = Client::connect(silo.local_addr().unwrap()).await.unwrap();
    (silo, client)
}

/// Settings under which a second silo soon has its share.
pub fn small_cluster() -> SiloConfig {
    SiloConfig::new().shards(32)
}

/// Two silos that share the shards of `interface`, and a client of the cluster.
pub async fn pair(interface: &str, builder: impl Fn() -> SiloBuilder) -> ([Silo; 2], Client) {
    let store = Arc::new(MemoryStore::new());
    let member = || {
        listening(
            builder()
                .config(small_cluster())
                .custom_store(store.clone()),
        )
    };
    let ((first, client), (second, _)) = (member().await, member().await);
    let silos = [first, second];
    settled(&silos, interface).await;
    (silos, client)
}

/// Waits until both silos have shards, and none has moved for longer than a poll takes to come.
pub async fn settled(silos: &[Silo; 2], interface: &str) {
    let shares = |silo: &Silo| -> Vec<u32> {
        let cluster = silo.cluster().unwrap();
        cluster
            .members()
            .iter()
            .map(|it| it.shards(interface))
            .collect()
    };
    until(async || {
        let before = shares(&silos[0]);
        tokio::time::sleep(Duration::from_millis(700)).await;
        let is_shared = matches!(before[..], [a @ 1..32, b] if a + b == 32);
        is_shared && silos.iter().all(|silo| shares(silo) == before)
    })
    .await;
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, kind: ErrorKind, outcome: Outcome, text: &str) {
    let Err(error) = result else {
        panic!("it succeeded");
    };
    assert_eq!((error.kind(), error.outcome()), (kind, outcome), "{error}");
    assert!(error.to_string().contains(text), "no `{text}` in: {error}");
}
