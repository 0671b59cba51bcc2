//! `orleans status`, `interfaces` and `top`.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::shop::{AccountRef, HOSTILE, silo};
use crate::{against, assert_plain, json, output, patiently};

#[tokio::test]
async fn status_of_a_silo_with_no_store() {
    let silo = silo().await;
    silo.client()
        .grain::<AccountRef>("a")
        .whoami()
        .await
        .unwrap();
    let address = silo.local_addr().unwrap().to_string();
    let text = output(against(&silo, &["status"])).await;
    let row: Vec<_> = text.lines().last().unwrap().split_whitespace().collect();
    assert_eq!(row[..5], [&*address, "-", "ready", "0", "1"]);
}

#[tokio::test]
async fn interfaces_lists_methods_and_arguments() {
    let silo = silo().await;
    let seat = output(against(&silo, &["interfaces", "seat"])).await;
    assert_eq!(
        seat,
        "seat (key (i64, String), version 2)\n  row(&self) -> i64\n"
    );
    let count = json!({
        "name": "count",
        "exclusive": false,
        "arguments": [{ "name": "to", "type": "u32" }],
        "returns": "Updates<u32>",
        "streams": true,
    });
    assert_eq!(
        json(against(&silo, &["interfaces"])).await[0]["methods"][6],
        count
    );
}

#[tokio::test]
async fn top_counts_calls_from_when_it_first_asks() {
    let silo = silo().await;
    let mut top = against(&silo, &["top", "--interval", "20ms", "--json"]);
    let mut top = top.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(top.stdout.take().unwrap()).lines();
    let mut frame = async || -> Value {
        serde_json::from_str(&patiently(lines.next_line()).await.unwrap().unwrap()).unwrap()
    };
    frame().await;
    let account: AccountRef = silo.client().grain("a");
    for _ in 0..7 {
        account.whoami().await.unwrap();
    }
    let busiest = patiently(async {
        loop {
            match frame().await["methods"][0].take() {
                busiest if busiest["calls"] == 7 => break busiest,
                _ => {}
            }
        }
    });
    let busiest = busiest.await;
    assert_eq!(busiest["method"], "whoami");
    assert!(busiest["calls_per_s"].as_f64().unwrap() > 0.0);

    drop(lines);
    assert!(
        patiently(top.wait()).await.unwrap().success(),
        "a closed pipe ends it"
    );
}

#[tokio::test]
async fn top_names_the_deepest_mailboxes_in_plain_text() {
    let silo = silo().await;
    for (key, calls) in [("shallow", 2), (HOSTILE, 5)] {
        for _ in 0..calls {
            silo.client()
                .grain::<AccountRef>(key)
                .hang()
                .send()
                .await
                .unwrap();
        }
    }
    let top = || against(&silo, &["top", "--interval", "10ms", "--count", "1"]);
    let expected = json!([
        { "interface": "account", "key": HOSTILE, "depth": 4 },
        { "interface": "account", "key": "shallow", "depth": 1 },
    ]);
    assert_eq!(json(top()).await["mailboxes"], expected);
    let text = output(top()).await;
    assert_plain(&text);
    assert!(
        text.contains(r"account/\u{1b}[2J") && text.contains("waiting: 5"),
        "{text}"
    );
}
