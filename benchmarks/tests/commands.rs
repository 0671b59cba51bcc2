//! The command as a user runs it. These check what is counted and reported, never how fast.

use std::process::{Command, Output};

use serde_json::Value;

fn bench(line: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_orleans-bench"));
    command.args(shlex::split(line).unwrap()).output().unwrap()
}

/// The JSON report of a run that ends with `status`.
fn report(line: &str, status: i32) -> Value {
    let output = bench(&format!("{line} --json -"));
    assert_eq!(
        output.status.code(),
        Some(status),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(report["schema"], 1);
    assert!(report["machine"]["cores"].as_u64() >= Some(1));
    report
}

#[track_caller]
fn assert_refused(line: &str, cause: &str) {
    let output = bench(line);
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(2) && message.contains(cause),
        "{line}: {message}"
    );
}

fn rows(report: &Value) -> &[Value] {
    report["results"].as_array().unwrap()
}

fn row<'a>(report: &'a Value, name: &str) -> &'a Value {
    rows(report).iter().find(|row| row["name"] == name).unwrap()
}

fn number(row: &Value, field: &str) -> f64 {
    row[field]
        .as_f64()
        .unwrap_or_else(|| panic!("no {field} in {row}"))
}

#[test]
fn every_default_mode_answers_and_counts_its_own_path() {
    let report = report("concurrent-ping --seconds 0.2 --workers 2", 0);
    assert_eq!(rows(&report).len(), 12);
    assert_eq!(rows(&report)[0]["name"], "deployed");
    for row in rows(&report) {
        assert!(number(row, "calls") > 0.0 && row["failures"] == 0, "{row}");
        assert!(
            number(row, "calls_per_s") > 0.0 && number(row, "cpu_ns_per_call") > 0.0,
            "{row}"
        );
        assert!(number(row, "p50_us") <= number(row, "p99_us"), "{row}");
    }
    let (hosted, direct) = (row(&report, "hosted"), row(&report, "hosted-direct"));
    assert!(number(hosted, "completed_work_items") > 0.0 && hosted["direct_turns"] == 0);
    assert!(number(direct, "direct_turns") > 0.0);
    // Its one allocation is the oneshot, so the harness adds none.
    assert!((number(row(&report, "tokio-actor"), "allocs_per_call") - 1.0).abs() < 0.1);
    let deployed = [
        ("deployed", "tokio-actor"),
        ("filtered", "tokio-actor"),
        ("deployed-hot", "tokio-hot"),
    ];
    for (index, (name, reference)) in deployed.into_iter().enumerate() {
        let (row, ratio) = (row(&report, name), &report["ratios"][index]);
        assert!(number(row, "completed_work_items") > 0.0 && row["direct_turns"] == 0);
        assert!(ratio["name"] == name && ratio["reference"] == reference);
    }
}

#[test]
fn every_workload_gets_its_result_on_a_deployed_silo_and_on_tokio() {
    let report = report("workloads --silo deployed --seconds 0.01 --workers 2", 0);
    assert_eq!(rows(&report).len(), 17 * 2);
    for row in rows(&report) {
        assert!(number(row, "iterations") > 0.0, "{row}");
        let is_on_silo = row["contender"] == "deployed";
        assert_eq!(row["work_items_per_message"].is_f64(), is_on_silo, "{row}");
    }
    let tree = row(&report, "tree/deployed");
    assert_eq!(
        number(tree, "messages"),
        number(tree, "iterations") * 11_111.0
    );

    // The nine shapes come first.
    let ratios = report["ratios"].as_array().unwrap();
    let means = report["geometric_means"].as_array().unwrap();
    let suites = [("shapes", 0..9), ("savina", 9..17), ("all", 0..17)];
    assert_eq!(means.len(), suites.len());
    for (mean, (name, range)) in means.iter().zip(suites) {
        let estimates = ratios[range.clone()]
            .iter()
            .map(|ratio| number(ratio, "estimate"));
        let expected = estimates.product::<f64>().powf(1.0 / range.len() as f64);
        assert!(mean["name"] == name && mean["reference"] == "tokio");
        assert!(
            (number(mean, "estimate") / expected - 1.0).abs() < 1e-9,
            "{mean}"
        );
    }
}

#[test]
fn workloads_runs_only_what_its_flags_pick() {
    let names = |list: &Value| {
        let rows = list.as_array().unwrap().iter();
        Vec::from_iter(rows.map(|row| row["name"].as_str().unwrap())).join(" ")
    };
    let picked = report("workloads --workload chain,hot,chain --seconds 0.01", 0);
    assert_eq!(
        names(&picked["results"]),
        "chain/bare chain/deployed chain/filtered chain/tokio \
         hot/bare hot/deployed hot/filtered hot/tokio"
    );
    // A part of a suite does not get the suite's name.
    assert_eq!(names(&picked["geometric_means"]), "all all all");

    let alone = report("workloads --suite savina --alone tokio --seconds 0.01", 0);
    assert_eq!(rows(&alone).len(), 8);
    for row in rows(&alone) {
        assert!(row["suite"] == "savina" && row["contender"] == "tokio");
    }
    assert_eq!(names(&alone["ratios"]), "");
}

#[test]
fn connect_loads_a_silo_in_another_process() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let builder = orleans::Silo::builder().grain::<concurrent_ping::PingGrain>();
    let silo = runtime.block_on(builder.listen("127.0.0.1:0").start());
    let silo = silo.unwrap();
    let line = format!("concurrent-ping --connect {}", silo.local_addr().unwrap());
    let report = report(&format!("{line} --seconds 0.1 --concurrency 5"), 0);
    assert_eq!(rows(&report).len(), 1);
    assert!(number(row(&report, "connect"), "calls") > 0.0);
    assert_eq!(silo.stats().activations(), 5);
    assert_eq!(bench(&format!("{line} --mode hot")).status.code(), Some(2));
}

#[test]
fn an_open_loop_makes_the_calls_asked_for_with_their_payload_and_work() {
    let flags = "--rate 200 --seconds 0.3 --concurrency 3 --payload-bytes 70000 --work-ns 1000 --queue mutex --lanes 1";
    let report = report(
        &format!("concurrent-ping --mode hosted,client,tcp-echo,hosted {flags}"),
        0,
    );
    assert_eq!(rows(&report).len(), 3);
    for row in rows(&report) {
        assert_eq!(number(row, "calls") + number(row, "unsent"), 60.0, "{row}");
    }
}

#[test]
fn compare_gives_its_verdict_as_the_exit_status() {
    // 20 ms of work a call, against none, is a difference that no noise can hide.
    let (fast, slow) = ("'--concurrency 1'", "'--concurrency 1 --work-ns 2e7'");
    let compare =
        |before, after| format!("compare --mode hosted --base-args {before} --args {after}");

    let slower = report(&compare(fast, slow), 1);
    assert_eq!(slower["verdict"], "regression");
    assert!(number(&row(&slower, "hosted")["ratio"], "high") < 0.95);
    assert_eq!(report(&compare(slow, fast), 0)["verdict"], "no-regression");
    assert_eq!(
        report(&(compare(fast, fast) + " --max-seconds 0.1"), 3)["verdict"],
        "cannot-tell"
    );
}

#[test]
fn counted_instructions_show_added_work() {
    if Command::new("valgrind").arg("--version").output().is_err() {
        let is_required = std::env::var_os("ORLEANS_REQUIRE_VALGRIND").is_some();
        assert!(!is_required, "valgrind is not installed");
        eprintln!("skipped: valgrind is not installed");
        return assert_refused("compare --instructions", "needs valgrind");
    }
    let sides = "--base-args=--concurrency=2 --args '--concurrency=2 --work-steps=10000'";
    let report = report(
        &format!("compare --instructions --mode relayed --max-seconds 0.1 {sides}"),
        3,
    );
    let row = row(&report, "relayed");
    let [before, after] =
        ["before", "after"].map(|side| number(&row[side], "instructions_per_call"));
    // A step is a multiplication and an exclusive or, at the least.
    assert!(before > 100.0 && after - before > 20_000.0, "{row}");

    assert_eq!(report["settings"]["threshold"], 0.005);
}

#[test]
fn the_count_gate_passes_the_committed_limits_and_fails_tighter_ones() {
    assert!(
        rows(&report("counts", 0))
            .iter()
            .all(|row| row["within_limits"] == true)
    );

    let limits = tempfile::NamedTempFile::new().unwrap();
    let tighter = r#"[
        {"mode": "tokio-actor", "concurrency": 4, "allocs_per_call": 0, "work_items_per_call": 9},
        {"mode": "hosted", "concurrency": 4, "allocs_per_call": 9, "work_items_per_call": 0},
        {"workload": "fork-join-creation", "silo": "bare", "allocs_per_call": 0}
    ]"#;
    std::fs::write(&limits, tighter).unwrap();
    let report = report(&format!("counts --limits {:?}", limits.path()), 1);
    assert_eq!(rows(&report).len(), 3);
    assert!(
        rows(&report)
            .iter()
            .all(|row| row["within_limits"] == false)
    );
}

#[test]
fn the_count_gate_names_what_is_wrong_with_a_limit() {
    let limits = tempfile::NamedTempFile::new().unwrap();
    for (fields, cause) in [
        (r#""workload": "rung", "silo": "bare""#, "rung"),
        (r#""workload": "ring", "silo": "tokio""#, "tokio"),
        (r#""workload": "ring""#, "`silo`"),
        (
            r#""workload": "ring", "silo": "bare", "mode": "hot""#,
            "`mode`",
        ),
        (r#""mode": "hot", "concurrency": 1"#, "work_items_per_call"),
    ] {
        std::fs::write(&limits, format!(r#"[{{{fields}, "allocs_per_call": 0}}]"#)).unwrap();
        assert_refused(&format!("counts --limits {:?}", limits.path()), cause);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn collection_gives_back_the_memory_that_activation_took() {
    let report = report("activate --grains 5000 --rounds 1 --idle-seconds 0.05", 0);
    for row in rows(&report) {
        assert!(
            row["activations"] == 5000 && number(row, "heap_bytes_per_grain") > 16.0,
            "{row}"
        );
    }
    let active = number(row(&report, "activate"), "heap_bytes_per_grain") * 5000.0;
    assert!(
        number(&report["collection"]["collected"], "heap_bytes") < active / 2.0,
        "{report}"
    );
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn the_memory_of_many_collected_grains_goes_back_to_the_system() {
    let report = report("activate --grains 80000 --rounds 1 --idle-seconds 0.01", 0);
    let resident = |when| number(&report["collection"][when], "rss_bytes");
    assert!(resident("collected") < resident("active") / 2.0, "{report}");
}

#[test]
fn a_fan_out_visits_every_grain_of_every_tree() {
    let report = report(
        "fanout --width 3 --levels 4 --concurrency 2 --seconds 0.05",
        0,
    );
    let row = row(&report, "fanout");
    assert_eq!(row["failures"], 0);
    assert_eq!(
        (number(&report, "grain_calls_per_s") / number(row, "calls_per_s")).round(),
        40.0
    );
}

#[test]
fn the_hog_runs_beside_the_others_and_the_page_has_its_plots() {
    let page = tempfile::NamedTempFile::new().unwrap();
    let report = report(
        &format!(
            "hog --seconds 0.4 --hog-ms 5 --rate 500 --html {:?}",
            page.path()
        ),
        0,
    );
    assert!(number(&report, "hog_calls") >= 1.0 && row(&report, "beside-hog")["failures"] == 0);
    assert_eq!(
        std::fs::read_to_string(&page)
            .unwrap()
            .matches("<svg")
            .count(),
        2
    );
}

#[test]
fn bad_input_is_named_and_ends_with_status_two() {
    for (line, cause) in [
        ("concurrent-ping --mode warm", "warm"),
        ("concurrent-ping --concurrency 0", "--concurrency"),
        ("concurrent-ping --seconds NaN", "--seconds"),
        ("concurrent-ping --queue stack", "ring, mutex"),
        (
            "concurrent-ping --json no/such/folder.json",
            "does not exist",
        ),
        ("workloads --workload rung", "rung"),
        ("workloads --workload ring --suite savina", "--suite"),
        ("workloads --silo bare --alone tokio", "--alone"),
        ("workloads --seconds 0", "--seconds"),
        ("compare --threshold 100", "--threshold"),
        ("compare --args '--wrokers 2'", "--wrokers"),
        ("compare --args '--rate 100'", "--rate"),
        (r#"compare --base-args "'""#, "quote"),
        ("compare --base no-such-revision", "--base"),
        ("compare --mode hsoted", "no mode \"hsoted\""),
        ("compare --instructions --args=--workers=2", "one worker"),
        ("fanout --width 1000 --levels 20", "--width"),
    ] {
        assert_refused(line, cause);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn every_queue_carries_items_in_every_scenario() {
    let flags = "--producers 3 --rounds 1 --slice-ms 5 --capacity 600";
    let report = report(&format!("queues {flags}"), 0);
    assert_eq!(rows(&report).len(), 7 * 3 * 2 * 2);
    for row in rows(&report) {
        assert!(number(row, "items") > 0.0, "{row}");
        let is_ours = row["queue"] != "crossbeam" && row["queue"] != "tokio";
        assert_eq!(row["contentions"].is_u64(), is_ours, "{row}");
        if row["load"] == "light" {
            assert_eq!(row["items"], 50, "{row}");
            assert!(number(row, "p50_us") <= number(row, "p99_us"), "{row}");
        }
    }
}

#[test]
fn a_busy_process_ends_when_its_parents_pipe_closes() {
    assert!(bench("busy-process").status.success());
}

#[test]
fn state_writes_beside_its_baseline_and_sees_every_tick() {
    let report = report("state --store sqlite --seconds 0.2 --reminders 995", 0);
    for name in ["sqlite", "sqlite-lone", "sqlite-baseline"] {
        let row = row(&report, name);
        assert!(number(row, "calls") > 0.0 && row["failures"] == 0, "{row}");
    }
    assert_eq!(report["ratios"][0]["reference"], "sqlite-baseline");
    let reminders = &report["reminders"][0];
    assert_eq!(reminders["ticks"], 200);
    assert!(number(&reminders["full"], "rss_bytes") > 0.0);
}

#[test]
fn transactions_store_what_they_answered_on_both_sides_and_both_sides_are_delayed() {
    let sizes = "--accounts 20 --entries 500 --concurrency 2 --workers 2";
    let line = format!("transactions {sizes} --seconds 0.03 --delay-ms 5");
    let report = report(&line, 0);
    assert!(matches!(rows(&report).len(), 16 | 32));
    for row in rows(&report) {
        assert!(number(row, "calls") > 0.0 && row["failures"] == 0, "{row}");
        // SmallBank's reads and refusals commit nothing. Every other caller waits for a delay.
        if !row["name"].as_str().unwrap().contains("smallbank") {
            assert!(number(row, "calls_per_s") <= 2.0 / 0.005, "{row}");
        }
    }
    let ratio = &report["ratios"][0];
    assert_eq!(ratio["reference"], "sqlite-transfers-5ms-baseline");
    let tried = ratio["pool"]["calls_per_s"].as_object().unwrap();
    assert_eq!(Vec::from_iter(tried.keys()), ["1", "2"]);
}

#[test]
fn posts_take_effect_once_on_both_sides_and_beside_a_backlog() {
    let sizes = "--grains 20 --subscribers 3 --backlog 500 --concurrency 2 --workers 2";
    let report = report(&format!("posts {sizes} --seconds 0.1"), 0);
    assert!(matches!(rows(&report).len(), 5 | 10));
    for row in rows(&report) {
        assert!(number(row, "calls") > 0.0 && row["failures"] == 0, "{row}");
    }
    assert_eq!(report["ratios"][1]["reference"], "sqlite-topic-baseline");
    let poisoned = &report["backlogs"][1];
    assert!(poisoned["name"] == "sqlite-poisoned" && number(poisoned, "p99_us") > 0.0);
}

#[test]
fn silos_with_many_interfaces_start_and_drain_on_each_store_and_fail_no_call() {
    let report = report("interfaces --interfaces 20 --workers 2", 0);
    let steps = ["start-alone", "join", "drain-to-peer", "drain-alone"];
    assert!(rows(&report).len() >= steps.len());
    for (row, step) in rows(&report).iter().zip(steps.iter().cycle()) {
        assert!(row["name"].as_str().unwrap().ends_with(step), "{row}");
        if *step != "drain-alone" {
            assert!(number(row, "calls") > 0.0, "{row}");
            assert!(number(row, "seconds") <= number(row, "placed_seconds"));
        }
    }
}
