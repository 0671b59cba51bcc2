//! `orleans grains`, `state`, `purge`, `evict`, `turns`, `export` and `import`.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use orleans::Silo;
use orleans_tests::customers::{self, CustomerRef, fill, jam};
use orleans_tests::http::Http;
use orleans_tests::patiently;
use serde_json::{Value, json};

use crate::shop::HOSTILE;
use crate::{against, assert_plain, complaint, json, orleans, output};

pub fn store(folder: &Path, name: &str) -> String {
    format!("sqlite://{}", folder.join(name).display())
}

pub async fn silo(store: &str) -> Silo {
    let silo = customers::silo(&Arc::default()).store(store);
    silo.listen("127.0.0.1:0")
        .admin("127.0.0.1:0")
        .start()
        .await
        .unwrap()
}

#[tokio::test]
async fn a_grain_is_listed_read_and_purged_by_the_key_that_is_printed() {
    let (silo, key) = (silo("memory:").await, "ada/100%");
    for key in [key, HOSTILE] {
        fill(&silo.client(), key).await.unwrap();
    }
    let run = |arguments: &[&str]| against(&silo, arguments);
    assert_plain(&output(run(&["grains", "customer"])).await);
    assert_eq!(
        output(run(&["grains", "customer", "--prefix", "ada/"])).await,
        "ada/100%\n"
    );
    assert_eq!(
        json(run(&["grains", "customer", "--limit", "1"])).await,
        json!({ "key": HOSTILE, "is_active": true, "is_stored": true })
    );
    assert_eq!(
        output(run(&["grains", "customer", "--after", key])).await,
        ""
    );
    assert!(
        complaint(run(&["grains", "custom"]), 2)
            .await
            .contains("customer")
    );

    let state = json(run(&["state", "customer", key])).await;
    assert_eq!(
        state["values"][0]["value"],
        json!({ "name": "Ada", "points": u64::MAX })
    );
    assert_eq!(state["collections"][0]["entries"][0]["value"], 250);
    assert_eq!(
        state["posts"][0]["arguments"]["value"],
        json!({ "item": "cake", "cents": 400 })
    );
    let cut = json(run(&["state", "customer", key, "--limit", "0"])).await;
    assert_eq!(
        cut["collections"][0],
        json!({ "name": "orders", "entries": [], "has_more": true })
    );

    assert_eq!(
        json(run(&["evict", "customer", key])).await["was_active"],
        true
    );
    assert_eq!(
        output(run(&["grains", "customer", "--prefix", "a", "--active"])).await,
        ""
    );
    assert!(
        complaint(run(&["purge", "customer", key]), 2)
            .await
            .contains("--yes")
    );
    assert_eq!(
        json(run(&["purge", "customer", key, "--yes"])).await["rows"],
        7
    );
    assert_eq!(
        json(run(&["state", "customer", key])).await["values"],
        json!([])
    );
}

#[tokio::test]
async fn a_hung_method_shows_in_turns_top_and_the_metrics_and_is_cured() {
    let silo = silo("memory:").await;
    let stuck = jam(&silo.client(), &["ada", HOSTILE, "c/y"]).await;
    let table = output(against(&silo, &["turns"])).await;
    assert_plain(&table);
    assert!(
        table.contains(".ask > customer/c/y.ask > the store, a timer or IO"),
        "{table}"
    );
    let lines = output(against(&silo, &["turns", "--json"])).await;
    let first: Value = serde_json::from_str(lines.lines().next().unwrap()).unwrap();
    assert_eq!(
        (
            &first["key"],
            &first["chain"][1]["key"],
            &first["waits_for"]
        ),
        (&json!("ada"), &json!("c/y"), &json!("io"))
    );

    let frame = json(against(
        &silo,
        &["top", "--interval", "10ms", "--count", "1"],
    ))
    .await;
    assert_eq!(frame["running"], 3);
    let metrics = Http::to(silo.admin_addr().unwrap())
        .get("/metrics")
        .answer()
        .await
        .text;
    assert!(
        metrics.contains("orleans_running_turns{interface=\"customer\"} 3\n"),
        "{metrics}"
    );
    assert!(
        !metrics.contains("orleans_oldest_turn_seconds{interface=\"customer\"} 0.0\n")
            && !metrics.contains("ada")
    );

    output(against(&silo, &["evict", "customer", "c/y", "--force"])).await;
    let error = patiently(stuck).await.unwrap().unwrap_err();
    assert!(
        error.to_string().contains("cut short by an operator"),
        "{error}"
    );
}

#[tokio::test]
async fn data_moves_through_a_file_or_a_pipe() {
    let folder = tempfile::tempdir().unwrap();
    let [source, copied, piped] = ["a.db", "b.db", "c.db"].map(|name| store(folder.path(), name));
    let run = |arguments: &[&str]| {
        let mut command = orleans(arguments);
        command.current_dir(folder.path());
        command
    };
    assert!(
        complaint(run(&["export", "--store", &source, "all"]), 1)
            .await
            .contains("no file")
    );
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);

    let running = silo(&source).await;
    fill(&running.client(), "ada").await.unwrap();
    output(run(&["export", "--store", &source, "all"])).await;
    assert!(
        complaint(run(&["export", "--store", &source, "all"]), 2)
            .await
            .contains("there already")
    );
    assert!(
        complaint(run(&["import", "--store", &source, "all"]), 1)
            .await
            .contains("silos")
    );
    assert!(
        complaint(run(&["import", "--store", &copied, "a.db"]), 1)
            .await
            .contains("not one that")
    );
    let imported = patiently(run(&["import", "--store", &copied, "all", "--json"]).output())
        .await
        .unwrap();
    let last = imported
        .stderr
        .trim_ascii()
        .rsplit(|&byte| byte == b'\n')
        .next()
        .unwrap();
    let last: Value = serde_json::from_slice(last).unwrap();
    assert_eq!((&last["rows"], &last["is_done"]), (&json!(7), &json!(true)));

    let mut exporting = run(&["export", "--store", &source])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut importing = run(&["import", "--store", &piped]);
    importing.stdin::<Stdio>(exporting.stdout.take().unwrap().try_into().unwrap());
    output(importing).await;
    for store in [copied, piped] {
        assert_eq!(
            silo(&store)
                .await
                .client()
                .grain::<CustomerRef>("ada")
                .spent()
                .await
                .unwrap(),
            250
        );
    }
}
