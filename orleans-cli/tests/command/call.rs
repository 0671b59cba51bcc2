//! `orleans call`.

use std::process::Stdio;

use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::shop::{AccountRef, HOSTILE, silo};
use crate::{against, assert_plain, complaint, json, output, patiently};

#[tokio::test]
async fn a_call_reaches_the_grain_that_code_would() {
    let silo = silo().await;
    let deposit = ["call", "account", "a/b%", "deposit", r#"{"amount": 5}"#];
    assert_eq!(output(against(&silo, &deposit)).await, "5\n");
    let one_way = [&deposit[..], &["--one-way"]].concat();
    assert_eq!(output(against(&silo, &one_way)).await, "");
    let account: AccountRef = silo.client().grain("a/b%");
    assert_eq!(account.deposit(0, None).await.unwrap(), 10);

    let whoami = ["call", "account", "", "whoami", "--header", "tenant=x=y"];
    assert_eq!(json(against(&silo, &whoami)).await, json!(["", "x=y"]));
    assert_eq!(
        json(against(&silo, &["call", "seat", "-7/A", "row"])).await,
        -7
    );
}

#[tokio::test]
async fn values_that_json_lacks_go_there_and_back() {
    let silo = silo().await;
    let value = r#"{"z_first":0.1,"signed":-3,"bytes":{"$bytes":"00ff"},"id":ID,"by_number":{"$map":[[1,null],[2,true]]},"shape":{"Line":[1,2]}}"#;
    let id = "67e55044-10b1-426f-9247-bb680e5fe0c8";
    let sent = value.replace("ID", &json!({ "$uuid": id }).to_string());
    let back = value.replace("ID", &json!({ "$bytes": id.replace('-', "") }).to_string());
    let echo = [
        "call",
        "account",
        "a",
        "echo",
        &format!(r#"{{"value":{sent}}}"#),
        "--json",
    ];
    assert_eq!(output(against(&silo, &echo)).await.trim_end(), back);

    let same = [
        "call",
        "account",
        "a",
        "same",
        &json!({ "id": id }).to_string(),
    ];
    assert_eq!(json(against(&silo, &same)).await, id);
}

#[tokio::test]
async fn a_wrong_name_or_argument_lists_the_right_ones_and_runs_nothing() {
    let silo = silo().await;
    let deposit = "deposit(&mut self, amount: u64, note: Option<String>) -> u64";
    for (arguments, fault, right) in [
        (
            ["acount", "a", "deposit", "{}"],
            "no interface `acount`",
            "  account\n  seat\n",
        ),
        (
            ["account", "a", "depost", "{}"],
            "no method `depost`",
            deposit,
        ),
        (
            ["account", "a", "deposit", r#"{"amount":1,"not":""}"#],
            r#"no argument "not""#,
            deposit,
        ),
        (
            ["account", "a", "deposit", "{}"],
            "missing field `amount`",
            deposit,
        ),
        (
            ["account", "a", "deposit", r#"{"amount":-1}"#],
            "expected u64",
            deposit,
        ),
        (
            ["account", "a", "deposit", "{amount: 1}"],
            "not JSON",
            deposit,
        ),
        (
            ["account", "a", "deposit", "5"],
            "must be a JSON object",
            deposit,
        ),
        (
            ["account", "a", "same", r#"{"id":"7"}"#],
            "`7` is not a UUID",
            "id: Uuid",
        ),
        (
            ["seat", "A", "row", "{}"],
            "invalid key `A`",
            "key (i64, String)",
        ),
    ] {
        let told = complaint(against(&silo, &[&["call"], &arguments[..]].concat()), 2).await;
        assert!(told.contains(fault) && told.contains(right), "{told}");
    }
    assert_eq!(silo.stats().activations(), 0);
}

#[tokio::test]
async fn a_failure_tells_its_kind_and_outcome() {
    let silo = silo().await;
    let withdraw = [
        "call",
        "account",
        "a",
        "withdraw",
        r#"{"amount": 3}"#,
        "--json",
    ];
    let told = complaint(against(&silo, &withdraw), 1).await;
    let told: serde_json::Value = serde_json::from_str(&told).unwrap();
    assert_eq!(
        (&told["error"], &told["value"]),
        (&json!("App"), &json!({ "short": 3 }))
    );

    let hang = ["call", "account", "a", "hang", "--timeout", "2s"];
    let told = complaint(against(&silo, &hang), 1).await;
    assert!(
        told.contains("account/a") && told.contains("(Timeout, Unknown)"),
        "{told}"
    );
}

#[tokio::test]
async fn a_grains_text_cannot_command_the_terminal() {
    let silo = silo().await;
    let hostile = |fail| against(&silo, &["call", "account", "a", "hostile", fail]);
    let result = output(hostile(r#"{"fail": false}"#)).await;
    assert_plain(&result);
    assert_eq!(serde_json::from_str::<String>(&result).unwrap(), HOSTILE);
    let told = complaint(hostile(r#"{"fail": true}"#), 1).await;
    assert_plain(&told);
    assert_eq!(told.lines().count(), 1);
}

#[tokio::test]
async fn a_stream_is_printed_as_it_comes_and_does_not_end_silently() {
    let silo = silo().await;
    let mut command = against(&silo, &["call", "account", "a", "count", r#"{"to": 3}"#]);
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    for expected in ["1", "2", "3"] {
        assert_eq!(
            patiently(lines.next_line()).await.unwrap().unwrap(),
            expected
        );
    }
    silo.shutdown().await.unwrap();
    let end = patiently(child.wait_with_output()).await.unwrap();
    assert_eq!(end.status.code(), Some(1));
    assert!(end.stderr.starts_with(b"error: "));
}
