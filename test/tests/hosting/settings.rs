//! Flags, variables and the file.

use crate::process::Program;

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

#[tokio::test]
async fn flags_beat_variables_beat_the_file_beats_the_program() {
    let file = "shards = 1\nlease = '1s'\nlanes = 1\n\
                [grain.worker]\nmailbox = 1\nidle_after = '1s'\ndirect_turns = true";
    let program = Program::with("--shards 3 --grain worker.mailbox=3").file(file);
    let program = (program.variable("ORLEANS_SHARDS", "2"))
        .variable("ORLEANS_LEASE", "2s")
        .variable("ORLEANS_GRAIN", "worker.mailbox=2, worker.idle_after=2s");
    let expected = [
        "shards = 3  # from --shards\n",
        "lease = \"2s\"  # from ORLEANS_LEASE\n",
        "lanes = 1  # from silo.toml, line 3\n",
        "call_timeout = \"45s\"\n",
        "mailbox = 3  # from --grain\n",
        "idle_after = \"2s\"  # from ORLEANS_GRAIN\n",
        "direct_turns = true  # from silo.toml, line 7\n",
        "max_overlap = 7\n",
    ];
    assert_has(&program.printed_config().await, &expected);
}

#[tokio::test]
async fn the_printed_config_reads_back_the_same() {
    let values = |config: &str| -> Vec<String> {
        let values = config
            .lines()
            .filter_map(|line| line.split("  # from").next());
        values.map(str::to_owned).collect()
    };
    let flags = "--lease 90.5s --max-message 1MB --log warn,orleans=debug --insecure \
                 --store sqlite://a\"b\\c.db --grain worker.stateless_workers=2";
    let first = Program::with(flags).printed_config().await;
    let second = Program::with("").file(&first).printed_config().await;
    assert_eq!(values(&first), values(&second));
}

#[tokio::test]
async fn a_file_may_come_from_windows() {
    let text = "\u{feff}# Zürich\r\nlease = '30 s'\r\ndrain_timeout = \"2m\"\r\nshards = 0x10\r\n";
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.as_bytes(), &utf16] {
        let config = Program::with("").file(bytes).printed_config().await;
        let lease = "lease = \"30s\"  # from silo.toml, line 2\n";
        assert_has(&config, &[lease, "drain_timeout = \"2m\"", "shards = 16 "]);
    }
}

#[tokio::test]
async fn a_fault_in_the_file_is_told_with_its_line() {
    for (second_line, told) in [
        (
            "wokers = 2",
            "no setting `wokers`; the nearest is `workers`",
        ),
        ("call-timeout = '1s'", "the nearest is `call_timeout`"),
        (
            "[grains.worker]",
            "no setting `grains`; the nearest is `grain`",
        ),
        (
            "[grain.wroker]",
            "no interface `wroker`; the nearest is `worker`",
        ),
        ("grain.worker.mailbx = 1", "the nearest is `mailbox`"),
        ("grain.worker.lease = '1s'", "`lease` is for the whole silo"),
        (
            "grain.worker.mailbox = 0",
            "`mailbox` is 0, but must be at least 1",
        ),
        ("grain.mailbox = 1", "go under [grain.INTERFACE]"),
        ("mailbox = 1", "`mailbox` belongs under [grain.INTERFACE]"),
        ("lease = 30", "`lease`: `30` is not a time with a unit"),
        ("lease = 30s", "not valid TOML"),
        ("lease\u{a0}= '1s'", "a space that is not a plain one"),
        ("lease = “1s”", "curly quotes"),
        (
            "lease = '2h'",
            "`lease` is 7200s, but must be at most 3600s",
        ),
        (
            "lanes = [1]",
            "`lanes` takes a string, a number or a boolean",
        ),
        ("lanes = -1", "`lanes`: `-1` is not a whole number"),
        ("shards = 9", "duplicate key"),
    ] {
        let program = Program::with("").file(format!("shards = 8\n{second_line}\n"));
        assert_has(&program.refusal().await, &["silo.toml, line 2: ", told]);
    }
}

#[tokio::test]
async fn a_wrong_flag_is_named() {
    for (flags, told) in [
        ("--wokers 2", "'--workers'"),
        ("--workers 0", "--workers: `workers` is 0"),
        ("--workers 1000000", "must be from 1 to 4096"),
        ("--lanes 0", "--lanes: `lanes` is 0"),
        ("--queue rnig", "the queues are ring, mutex, spin, hybrid"),
        ("--listen 11111", "`listen`: `11111` is not host:port"),
        ("--listen 127.0.0.1:70000", "is not host:port"),
        ("--log wran", "`wran` is not a level"),
        ("--store bank.db", "`sqlite://PATH`"),
        ("--tls-ca ca.pem", "TLS also needs `tls_cert`"),
        (
            "--tls-ca a --tls-cert b --tls-key c",
            "TLS CA: a: No such file",
        ),
        ("--grain mailbox=1", "INTERFACE.SETTING=VALUE"),
        (
            "--config missing.toml",
            "`config`: missing.toml: No such file",
        ),
        ("--pin 0 --numa-node 0", "but not both"),
        #[cfg(target_os = "linux")]
        ("--pin 8191", "--pin: `pin`: CPU 8191 does not exist"),
        #[cfg(target_os = "linux")]
        ("--numa-node 4095", "NUMA node 4095 does not exist"),
    ] {
        assert_has(&Program::with(flags).refusal().await, &[told]);
    }
}

#[tokio::test]
async fn a_misspelt_or_empty_variable_is_refused() {
    let misspelt = Program::with("").variable("ORLEANS_STROE", "memory:");
    let told = "ORLEANS_STROE is not a setting; the nearest is ORLEANS_STORE";
    assert_has(&misspelt.refusal().await, &[told]);
    let empty = Program::with("").variable("ORLEANS_STORE", "");
    assert_has(
        &empty.refusal().await,
        &["ORLEANS_STORE: `store`: it is empty"],
    );
}

#[tokio::test]
async fn other_variables_do_not_stop_a_silo() {
    let mut program = Program::with("--print-config").variable("ORLEANS_DATABASE", "x");
    for name in [
        "TEST_URL",
        "REQUIRE_POSTGRES",
        "CONNECT",
        "SERVICE_HOST",
        "PORT_80_TCP",
    ] {
        program = program.variable(&format!("ORLEANS_{name}"), "x");
    }
    let (status, _, log) = program.finish().await;
    assert_eq!((status, log.lines().count()), (0, 1), "{log}");
    assert_has(&log, &["WARN", "ORLEANS_DATABASE is not a setting"]);
}

#[tokio::test]
async fn a_password_is_never_shown() {
    let url = "postgres://app:hunter2@127.0.0.1:1/bank";
    let printing = || Program::with("--print-config");
    let config = printing().variable("ORLEANS_STORE", url).finish().await.1;
    assert_has(&config, &["postgres://app:***@127.0.0.1:1/bank"]);
    for program in [
        printing().variable("ORLEANS_STORE", url),
        printing().variable("ORLEANS_STOR", url),
        printing().variable("ORLEANS_DATABASE_URL", url),
        printing().variable("ORLEANS_STORE", "host=db password=hunter2"),
        printing().variable("ORLEANS_TLS_KEY", "-----BEGIN PRIVATE KEY-----\nhunter2"),
        printing().file(format!("store = {url}")),
        printing().file(format!("store = \"{url}")),
        printing().file(format!("stor = \"{url}\"")),
        Program::with(url),
        Program::with(&format!("--stor={url}")),
        Program::with(&format!("--listen {url}")),
    ] {
        let (_, output, log) = program.finish().await;
        assert!(
            !(output.clone() + &log).contains("hunter2"),
            "{output}{log}"
        );
    }
}
