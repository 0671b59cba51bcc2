//! The names that the command has promised to keep.

use std::sync::Arc;

use orleans::Silo;
use orleans::store::MemoryStore;
use orleans_tests::customers;
use orleans_tests::promised::{assert_promised, command_line, fields};
use tempfile::TempDir;

use crate::letters::silo_with_letters;
use crate::shop::{AccountRef, accounts};
use crate::{against, complaint, json, output};

#[test]
fn no_command_or_flag_goes_away() {
    assert_promised("orleans flags", command_line(env!("CARGO_BIN_EXE_orleans")));
}

#[tokio::test]
async fn no_json_field_goes_away() {
    let (store, folder) = (Arc::new(MemoryStore::new()), TempDir::new().unwrap());
    // It listens on no port, which gives `status` an error to show.
    let unreachable = Silo::builder().custom_store(store.clone());
    let _unreachable = unreachable.start().await.unwrap();
    let silo = accounts().custom_store(store).start().await.unwrap();
    let top = ["top", "--interval=10ms", "--count=1"];
    // `top` has a method and a mailbox to show once it counts, and calls have ended and wait.
    json(against(&silo, &top)).await;
    let account = silo.client().grain::<AccountRef>("a");
    account.whoami().await.unwrap();
    for _ in 0..2 {
        account.hang().send().await.unwrap();
    }

    let mut found = Vec::new();
    let certs = ["certs", "--out", folder.path().to_str().unwrap()];
    for command in [&["status"][..], &["interfaces"], &top, &certs] {
        let printed = json(against(&silo, command)).await;
        found.extend(fields(command[0], &printed, &["shards"]));
    }
    for (method, status) in [("withdraw", 1), ("no_such_method", 2)] {
        let call = ["call", "account", "b", method, r#"{"amount": 5}"#, "--json"];
        let printed = complaint(against(&silo, &call), status).await;
        let printed = serde_json::from_str(printed.lines().last().unwrap()).unwrap();
        found.extend(fields("error", &printed, &["value"]));
    }
    let (silo, _) = silo_with_letters().await;
    let printed = output(against(&silo, &["letters", "till", "a", "--json"])).await;
    let printed = serde_json::from_str(printed.lines().next().unwrap()).unwrap();
    found.extend(fields("letters", &printed, &[]));
    let silo = crate::data::silo("memory:").await;
    customers::fill(&silo.client(), "a").await.unwrap();
    let _stuck = customers::jam(&silo.client(), &["b", "c"]).await;
    for command in [
        "grains customer",
        "state customer a",
        "turns",
        "evict customer a",
        "purge customer a --yes",
    ] {
        let words = Vec::from_iter(command.split(' ').chain(["--json"]));
        let printed = output(against(&silo, &words)).await;
        let printed = serde_json::from_str(printed.lines().next().unwrap()).unwrap();
        found.extend(fields(words[0], &printed, &["value"]));
    }
    assert_promised("JSON of orleans", found);
}
