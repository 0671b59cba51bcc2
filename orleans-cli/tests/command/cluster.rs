//! The command against several silos.

use std::time::Duration;

use orleans::{Silo, SiloConfig};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::shop::{SeatGrain, accounts};
use crate::{against, json, output, patiently};

/// Only the second hosts `seat`, and the third can't be reached at the address that it advertises.
async fn silos(folder: &TempDir, silent: &str) -> [Silo; 3] {
    let store = format!("sqlite://{}", folder.path().join("shop.db").display());
    let astray = Silo::builder()
        .listen("127.0.0.1:0")
        .config(SiloConfig::new().advertise(silent));
    let silos = [
        accounts().store(&store).start().await.unwrap(),
        accounts()
            .grain::<SeatGrain>()
            .store(&store)
            .start()
            .await
            .unwrap(),
        astray.store(&store).start().await.unwrap(),
    ];
    let is_settled = |silo: &Silo| {
        let cluster = silo.cluster().unwrap();
        let owned = |interface| {
            cluster
                .members()
                .iter()
                .map(|it| it.shards(interface))
                .sum::<u32>()
        };
        cluster.members().len() == 3 && owned("account") == 8 && owned("seat") == 8
    };
    patiently(async {
        while !silos.iter().all(is_settled) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
    silos
}

#[tokio::test]
async fn one_silos_address_leads_to_the_whole_cluster() {
    let folder = TempDir::new().unwrap();
    // It holds a port without listening, so connections to it are refused.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let silent = closed.local_addr().unwrap().to_string();
    let [first, second, _third] = &silos(&folder, &silent).await;

    assert_eq!(
        json(against(first, &["call", "seat", "4/A", "row"])).await,
        4
    );
    assert!(
        output(against(first, &["interfaces"]))
            .await
            .contains("row(&self)")
    );

    let status = json(against(first, &["status"])).await;
    let rows = status["silos"].as_array().unwrap();
    let row = |address: &str| rows.iter().find(|row| row["address"] == address).unwrap();
    let of = |silo: &Silo| row(&silo.local_addr().unwrap().to_string());
    assert_eq!(rows.len(), 3);
    assert_eq!(
        (&of(first)["state"], &of(first)["activations"]),
        (&json!("ready"), &json!(0))
    );
    assert_eq!(
        (&of(second)["shards"]["seat"], &of(second)["activations"]),
        (&json!(8), &json!(1))
    );
    assert_eq!(of(first)["shards"]["seat"], Value::Null);
    assert_eq!(row(&silent)["state"], "unreachable");

    let frame = json(against(
        first,
        &["top", "--interval", "10ms", "--count", "1"],
    ))
    .await;
    assert_eq!(
        (&frame["silos"], &frame["activations"]),
        (&json!(2), &json!(1))
    );
    assert!(
        frame["unreachable"][0]
            .as_str()
            .unwrap()
            .starts_with(&silent)
    );
}
