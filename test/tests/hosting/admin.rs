//! `/healthz`, `/readyz` and `/metrics`.

use std::time::Duration;

use orleans::Silo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::process::{Program, Running, address_in, patiently};

async fn exchange(address: &str, request: &[u8]) -> (u16, String) {
    let mut socket = TcpStream::connect(address).await.unwrap();
    socket.write_all(request).await.unwrap();
    let mut response = String::new();
    patiently(socket.read_to_string(&mut response))
        .await
        .unwrap();
    let (head, body) = response.split_once("\r\n\r\n").unwrap();
    (head[9..12].parse().unwrap(), body.to_owned())
}

pub async fn get(address: &str, path: &str) -> (u16, String) {
    exchange(
        address,
        format!("GET {path} HTTP/1.1\r\nHost: silo\r\n\r\n").as_bytes(),
    )
    .await
}

async fn until(address: &str, path: &str, text: &str) -> (u16, String) {
    patiently(async {
        loop {
            match get(address, path).await {
                (status, body) if body.contains(text) => return (status, body),
                _ => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    })
    .await
}

pub async fn with_admin_port() -> (Running, String) {
    let flags = "--admin 127.0.0.1:0 --store memory: --shards 8";
    let mut silo = Program::with(flags).start().await;
    let admin = address_in(&silo.logged("admin port").await);
    (silo, admin)
}

#[tokio::test]
async fn a_draining_silo_is_alive_but_not_ready() {
    let (mut silo, admin) = with_admin_port().await;
    assert_eq!(
        get(&admin, "/readyz?verbose").await,
        (200, "ready\n".into())
    );
    let call = tokio::spawn(silo.worker("a").await.wait_for(silo.path("go")));
    silo.logged("waiting").await;
    silo.signal("TERM").await;
    assert_eq!(until(&admin, "/readyz", "draining").await.0, 503);
    assert_eq!(get(&admin, "/healthz").await.0, 200);
    assert!(
        get(&admin, "/metrics")
            .await
            .1
            .contains("\norleans_ready 0\n")
    );
    std::fs::write(silo.path("go"), "").unwrap();
    call.await.unwrap().unwrap();
    assert_eq!(silo.status().await, Some(0));
}

#[tokio::test]
async fn a_silo_that_waits_for_its_database_is_joining_and_can_be_stopped() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let store = format!(
        "postgres://app@{}/bank?connect_timeout=600",
        silent.local_addr().unwrap()
    );
    let mut silo = Program::with(&format!("--admin 127.0.0.1:0 --store {store}")).spawn();
    let admin = address_in(&silo.logged("admin port").await);
    assert_eq!(get(&admin, "/readyz").await, (503, "joining\n".into()));
    assert_eq!(get(&admin, "/healthz").await.0, 200);
    silo.signal("TERM").await;
    assert_eq!(silo.status().await, Some(143));
}

#[tokio::test]
async fn a_silo_is_not_ready_while_it_cannot_renew_its_lease() {
    let flags = "--admin 127.0.0.1:0 --store sqlite://silo.db --shards 8 --lease 1s";
    let mut silo = Program::with(flags).start().await;
    let admin = address_in(&silo.logged("admin port").await);
    let database = rusqlite::Connection::open(silo.path("silo.db")).unwrap();
    database.busy_timeout(Duration::from_secs(60)).unwrap();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(until(&admin, "/readyz", "paused").await.0, 503);
    assert_eq!(get(&admin, "/healthz").await.0, 200);
    drop(database);
    assert_eq!(until(&admin, "/readyz", "ready").await.0, 200);
}

#[tokio::test]
async fn metrics_count_what_happened_and_name_no_key() {
    let (mut silo, admin) = with_admin_port().await;
    let worker = silo.worker("secret-key").await;
    worker.panic().await.unwrap_err();
    for _ in 0..3 {
        worker.workers().await.unwrap();
    }
    let _running = tokio::spawn(worker.wait_for(silo.path("never")));
    silo.logged("waiting").await;
    for _ in 0..2 {
        worker.workers().send().await.unwrap();
    }
    let (status, page) = get(&admin, "/metrics").await;
    assert_eq!(status, 200);
    for sample in [
        r#"orleans_ready 1"#,
        r#"orleans_calls_total{interface="worker",method="workers"} 3"#,
        r#"orleans_call_errors_total{interface="worker",method="panic",kind="Panicked"} 1"#,
        r#"orleans_call_seconds_bucket{interface="worker",method="workers",le="30"} 3"#,
        r#"orleans_call_seconds_bucket{interface="worker",method="workers",le="+Inf"} 3"#,
        r#"orleans_activations{interface="worker"} 1"#,
        r#"orleans_mailbox_calls{interface="worker"} 2"#,
        r#"orleans_mailbox_depth_max{interface="worker"} 2"#,
        r#"orleans_cluster_silos 1"#,
        r#"orleans_shards{interface="worker"} 8"#,
        r#"orleans_store_seconds_count{operation="join"} 1"#,
        r#"orleans_store_errors_total{operation="join"} 0"#,
    ] {
        assert!(
            page.lines().any(|line| line == sample),
            "no {sample} in\n{page}"
        );
    }
    assert!(!page.contains("secret-key"));
}

#[tokio::test]
async fn an_embedded_silos_port_survives_bad_requests_and_closes_with_it() {
    let silo = Silo::builder().admin("127.0.0.1:0").start().await.unwrap();
    let admin = silo.admin_addr().unwrap().to_string();
    let mut idle = Vec::new();
    for _ in 0..130 {
        idle.push(TcpStream::connect(&admin).await.unwrap());
    }
    let endless = format!("GET /{} HTTP/1.1\r\n\r\n", "a".repeat(20_000));
    for (request, status) in [
        ("GET /nothing HTTP/1.0\r\n\r\n", 404),
        ("POST /healthz HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}", 405),
        ("\x16\x03\x01\0\0", 400),
        (&endless, 431),
        ("GET /readyz HTTP/1.1\r\n\r\n", 200),
    ] {
        assert_eq!(exchange(&admin, request.as_bytes()).await.0, status);
    }
    let head = exchange(&admin, b"HEAD /healthz HTTP/1.1\r\n\r\n").await;
    assert_eq!(head, (200, String::new()));
    let is_closed = async |socket: &mut TcpStream| {
        matches!(patiently(socket.read(&mut [0])).await, Ok(0) | Err(_))
    };
    assert!(is_closed(&mut idle[0]).await, "the oldest made room");
    silo.shutdown().await.unwrap();
    assert!(is_closed(&mut idle[129]).await);
}
