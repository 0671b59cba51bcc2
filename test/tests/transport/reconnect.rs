//! Connections end and silos come and go. No call runs twice, and none hangs.

use std::time::Duration;

use bytes::Bytes;
use futures::future::join_all;
use orleans::SiloConfig;
use orleans::prelude::*;
use tokio::net::TcpSocket;

use crate::probe::{Host, PATIENCE, ProbeRef, Scene, assert_fails, probe, soon};
use crate::raw::{self, CALL, GOODBYE, Raw, VALUE, frame};

use ErrorKind::{Config, ShuttingDown, Unavailable};
use Outcome::{NotRun, Unknown};

const BRIEF: Duration = Duration::from_millis(500);

/// A port that is ours and refuses connections.
fn closed_port() -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    socket
}

#[tokio::test]
async fn connecting_to_nothing_fails_at_once() {
    let port = closed_port();
    let addr = port.local_addr().unwrap();
    assert_fails(
        Client::connect(addr).await,
        Unavailable,
        NotRun,
        &addr.to_string(),
    );
    assert_fails(
        Client::connect("localhost").await,
        Config,
        NotRun,
        "host:port",
    );
    assert_fails(Client::builder().connect().await, Config, NotRun, "address");
}

#[tokio::test]
async fn a_client_moves_on_to_its_next_address() {
    let (port, first, second) = (closed_port(), Host::start().await, Host::start().await);
    let client = Client::builder().address(port.local_addr().unwrap());
    let probe = probe(
        client
            .address(first.addr)
            .address(second.addr)
            .connect()
            .await,
    );
    assert_eq!(probe.count().await.unwrap(), 1);
    assert_eq!(probe.count().await.unwrap(), 2);
    first.silo.shutdown().await.unwrap();
    assert_eq!(probe.count().await.unwrap(), 1);
}

#[tokio::test]
async fn a_call_in_flight_is_not_sent_again_but_later_ones_get_through() {
    let (listener, addr) = raw::listen().await;
    let (client, mut silo) = tokio::join!(Client::connect(addr), Raw::silo(&listener));
    let probe = probe(client);
    let lost = tokio::spawn(probe.count());
    silo.expect(CALL).await;
    drop(silo);
    assert_fails(
        soon(lost).await.unwrap(),
        Unavailable,
        Unknown,
        &addr.to_string(),
    );

    let later = tokio::spawn(probe.zeros(0));
    // The first attempt fails too.
    drop(listener.accept().await.unwrap());
    let mut silo = Raw::silo(&listener).await;
    let request = silo.expect(CALL).await;
    assert!(request.ends_with(b"len\x00"));
    silo.send(&frame(VALUE, &[&request[..1], b"\x40"])).await;
    assert_eq!(soon(later).await.unwrap().unwrap(), "");
}

#[tokio::test]
async fn what_a_goodbye_names_as_not_run_is_sent_again_in_order() {
    let (listener, addr) = raw::listen().await;
    let next = Host::start().await;
    let client = Client::builder().address(addr).address(next.addr).connect();
    let (client, mut silo) = tokio::join!(client, Raw::silo(&listener));
    let probe = probe(client);
    let calls = tokio::spawn(join_all((0..20).map(|_| probe.count())));

    let (first, second) = (silo.expect(CALL).await[0], silo.expect(CALL).await[0]);
    for _ in 2..20 {
        silo.expect(CALL).await;
    }
    silo.send(&frame(GOODBYE, &[&[second, 11, 1], &raw::text("bye")]))
        .await;
    silo.send(&frame(VALUE, &[&[first, 0]])).await;
    drop((silo, listener));
    let counts = soon(calls).await.unwrap();
    assert!(counts.into_iter().map(Result::unwrap).eq(0..20));
}

#[tokio::test]
async fn a_dead_silo_is_noticed_by_its_silence() {
    let (listener, addr) = raw::listen().await;
    let client = Client::builder().address(addr).heartbeat_timeout(BRIEF);
    let (client, _silo) = tokio::join!(client.connect(), Raw::silo(&listener));
    assert_fails(
        probe(client).count().await,
        Unavailable,
        Unknown,
        "no heartbeat",
    );
}

#[tokio::test]
async fn heartbeats_keep_a_quiet_connection_open() {
    let host = Host::with(SiloConfig::new().heartbeat_timeout(BRIEF)).await;
    let client = Client::builder()
        .address(host.addr)
        .heartbeat_timeout(BRIEF);
    let call = tokio::spawn(probe(client.connect().await).hold(Bytes::new()));
    // Connections that send none are the measure of time: two of them come and go.
    for _ in 0..2 {
        Raw::client(host.addr)
            .await
            .expect_goodbye("no heartbeat")
            .await;
    }
    host.scene.open_gate();
    call.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_long_outage_fails_calls_as_not_run_and_then_heals() {
    let host = Host::start().await;
    let probe = host.probe().await;
    host.silo.shutdown().await.unwrap();
    assert_fails(probe.count().await, Unavailable, NotRun, "cannot connect");

    let _host = Host::from(Silo::builder().listen(host.addr)).await;
    assert_eq!(probe.count().await.unwrap(), 1);
}

#[tokio::test]
async fn shutdown_answers_the_calls_that_it_has_taken() {
    let host = Host::start().await;
    let call = tokio::spawn(host.probe().await.hold(Bytes::new()));
    let mut witness = Raw::client(host.addr).await;
    host.scene.until(|seen| seen.held == 1).await;
    let release = async {
        witness.expect_text(GOODBYE, "shutting down").await;
        drop(witness);
        host.scene.open_gate();
    };
    let (stopped, ()) = tokio::join!(host.silo.shutdown(), release);
    stopped.unwrap();
    call.await.unwrap().unwrap();
}

#[tokio::test]
async fn dropping_a_clients_runtime_fails_its_callers() {
    let host = Host::start().await;
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let probe = probe(runtime.spawn(Client::connect(host.addr)).await.unwrap());
    let call = tokio::spawn(probe.hold(Bytes::new()));
    host.scene.until(|seen| seen.held == 1).await;
    runtime.shutdown_background();
    assert_fails(soon(call).await.unwrap(), ShuttingDown, Unknown, "probe");
    assert_fails(soon(probe.count()).await, ShuttingDown, NotRun, "probe");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn under_load_every_call_runs_once_or_is_known_not_to_have() {
    let mut hosts = Vec::new();
    for _ in 0..4 {
        hosts.push(Host::start().await);
    }
    let scenes: Vec<_> = hosts.iter().map(|host| host.scene.clone()).collect();
    let client = Client::builder().addresses(hosts.iter().map(|host| host.addr));
    let client = client.connect().await.unwrap();
    let caller = async |probe: ProbeRef| {
        let mut answered = 0;
        loop {
            match probe.count().timeout(PATIENCE).await {
                Ok(_) => answered += 1,
                Err(error) if error.outcome() != NotRun => panic!("{error:?}"),
                Err(error) if error.kind() == Unavailable => return answered,
                Err(error) => assert_eq!(error.kind(), ShuttingDown, "{error}"),
            }
        }
    };
    let callers = (0..50).map(|key| tokio::spawn(caller(client.grain(key.to_string()))));
    let callers = join_all(callers);
    for host in hosts {
        host.scene.until(|seen| seen.counted > 1000).await;
        host.silo.shutdown().await.unwrap();
    }
    let answered: usize = callers.await.into_iter().map(Result::unwrap).sum();
    assert_eq!(answered, scenes.iter().map(Scene::counted).sum::<usize>());
}
