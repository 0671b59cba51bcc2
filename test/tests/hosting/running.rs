//! Serving, logging and stopping.

use orleans::{ErrorKind, Outcome};

use crate::process::{Program, patiently};

#[tokio::test]
async fn a_signal_lets_running_calls_finish() {
    for signal in ["TERM", "INT"] {
        let mut silo = Program::with("").start().await;
        let call = tokio::spawn(silo.worker("a").await.wait_for(silo.path("go")));
        silo.logged("waiting").await;
        silo.signal(signal).await;
        silo.logged("draining").await;
        std::fs::write(silo.path("go"), "").unwrap();
        call.await.unwrap().unwrap();
        assert_eq!(silo.status().await, Some(0));
        assert!(!silo.path("orleans.db").exists(), "no grain needed a store");
    }
}

#[tokio::test]
async fn a_second_signal_stops_a_silo_whose_only_worker_is_stuck() {
    let mut silo = Program::with("--workers 1 --drain-timeout 1h")
        .start()
        .await;
    let call = tokio::spawn(silo.worker("a").await.block());
    silo.logged("blocking").await;
    silo.signal("TERM").await;
    silo.logged("draining").await;
    silo.signal("INT").await;
    assert_eq!(silo.status().await, Some(130));
    assert_eq!(call.await.unwrap().unwrap_err().outcome(), Outcome::Unknown);
}

#[tokio::test]
async fn a_port_in_use_names_its_setting() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    for (setting, log) in [("listen", "info"), ("admin", "off")] {
        let told = Program::with(&format!("--{setting} {address} --log {log}"))
            .refusal()
            .await;
        assert!(
            told.contains(setting) && told.contains(&address.to_string()),
            "{told}"
        );
        assert!(told.contains("in use"), "{told}");
    }
}

#[tokio::test]
async fn a_database_that_is_away_fails_the_start_without_its_password() {
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let store = format!(
        "postgres://app:hunter2@{}/bank",
        closed.local_addr().unwrap()
    );
    let (status, _, log) = Program::with(&format!("--store {store} --log trace"))
        .finish()
        .await;
    assert_eq!(status, 1, "{log}");
    assert!(log.contains("refused") && !log.contains("hunter2"), "{log}");
}

#[tokio::test]
async fn settings_reach_the_runtime_and_the_grains() {
    let mut silo = Program::with("--workers 3 --grain worker.mailbox=1")
        .start()
        .await;
    let worker = silo.worker("a").await;
    assert_eq!(worker.workers().await.unwrap(), 3);
    let _running = tokio::spawn(worker.wait_for(silo.path("never")));
    silo.logged("waiting").await;
    worker.workers().send().await.unwrap();
    let refused = patiently(worker.workers()).await.unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Overloaded);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn every_thread_stays_on_the_pinned_cpu_and_workers_follow() {
    let allowed = |task: &std::path::Path| {
        let status = std::fs::read_to_string(task.join("status")).unwrap();
        let list = status
            .lines()
            .find_map(|line| line.strip_prefix("Cpus_allowed_list:"));
        list.unwrap().trim().to_owned()
    };
    let ours = allowed("/proc/self".as_ref());
    let cpu = ours.rsplit([',', '-']).next().unwrap();
    let silo = Program::with(&format!("--pin {cpu}")).start().await;
    assert_eq!(silo.worker("a").await.workers().await.unwrap(), 1);
    let tasks = std::fs::read_dir(format!("/proc/{}/task", silo.id())).unwrap();
    let lists: Vec<_> = tasks.map(|task| allowed(&task.unwrap().path())).collect();
    assert!(
        lists.len() > 1 && lists.iter().all(|list| list == cpu),
        "{lists:?}"
    );
}

const FORGERY: &str = "x\n\u{1b}[2Jforged";

#[tokio::test]
async fn text_from_a_caller_stays_on_its_line() {
    let mut silo = Program::with("").start().await;
    silo.worker("a").await.log(FORGERY.into()).await.unwrap();
    let line = silo.logged("asked to log").await;
    assert!(
        line.ends_with(r"asked to log x\n\u{1b}[2Jforged text=x\n\u{1b}[2Jforged"),
        "{line}"
    );
}

#[tokio::test]
async fn json_logs_are_json_throughout_and_filtered() {
    let mut silo = Program::with("--log-format json --log error,orleans::host=info")
        .start()
        .await;
    let worker = silo.worker(FORGERY).await;
    worker.log("below the level".into()).await.unwrap();
    worker.panic().await.unwrap_err();
    silo.signal("TERM").await;
    silo.logged("stopped").await;
    let events = silo
        .seen
        .iter()
        .map(|line| serde_json::from_str(line).unwrap());
    let events: Vec<serde_json::Value> = events.collect();
    assert_eq!(events[0]["address"], silo.address);
    assert!(silo.seen.iter().any(|line| line.contains("as asked")));
    assert!(events.iter().all(|event| event["level"] != "WARN"));
}
