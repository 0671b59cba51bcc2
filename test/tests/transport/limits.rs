//! Every bound refuses what is past it, and recovers.

use std::time::Duration;

use bytes::Bytes;
use futures::future::try_join_all;
use orleans::SiloConfig;
use orleans::prelude::*;

use crate::probe::{Host, ProbeRef, assert_fails, probe, soon};
use crate::raw::{self, Raw};

use ErrorKind::{Config, Overloaded, Timeout};
use Outcome::NotRun;

/// Fills the connection with two calls. A third is refused, and a send waits for room.
async fn assert_two_calls_fit(host: &Host, probe: ProbeRef, ballast: usize, setting: &str) {
    let calls = (0..2).map(|_| probe.hold(vec![0; ballast].into()));
    let calls = tokio::spawn(try_join_all(calls));
    host.scene.until(|seen| seen.held == 2).await;
    assert_fails(probe.count().await, Overloaded, NotRun, setting);

    let mut send = tokio::spawn(probe.count().send());
    let early = tokio::time::timeout(Duration::from_millis(200), &mut send).await;
    assert!(early.is_err(), "{early:?}");
    host.scene.open_gate();
    calls.await.unwrap().unwrap();
    soon(send).await.unwrap().unwrap();
    assert_eq!(probe.count().await.unwrap(), 2);
}

#[tokio::test]
async fn a_silo_bounds_the_calls_of_a_connection() {
    let host = Host::with(SiloConfig::new().max_calls_per_connection(2)).await;
    assert_two_calls_fit(&host, host.probe().await, 0, "max_calls_per_connection").await;
}

#[tokio::test]
async fn a_silo_bounds_the_bytes_of_a_connection() {
    let host = Host::with(SiloConfig::new().max_bytes_per_connection(15_000)).await;
    assert_two_calls_fit(
        &host,
        host.probe().await,
        10_000,
        "max_bytes_per_connection",
    )
    .await;
}

#[tokio::test]
async fn a_client_bounds_its_own_calls() {
    let host = Host::start().await;
    let client = Client::builder()
        .address(host.addr)
        .max_calls_per_connection(2);
    let probe = probe(client.connect().await);
    assert_two_calls_fit(&host, probe, 0, "max_calls_per_connection").await;
}

#[tokio::test]
async fn calls_that_time_out_give_their_room_back() {
    let (listener, addr) = raw::listen().await;
    let client = Client::builder().address(addr).max_calls_per_connection(1);
    let (client, mut silo) = tokio::join!(client.connect(), Raw::silo(&listener));
    let probe = probe(client);
    for _ in 0..3 {
        let call = probe.echo(Bytes::new()).timeout(Duration::from_millis(300));
        assert_eq!(call.await.unwrap_err().kind(), Timeout);
        silo.expect(raw::CALL).await;
        silo.expect(raw::CANCEL).await;
    }
}

#[tokio::test]
async fn connections_are_bounded_and_a_dropped_client_frees_its_own() {
    let host = Host::with(SiloConfig::new().max_connections(1)).await;
    let first = host.probe().await;
    first.count().await.unwrap();
    assert_fails(
        Client::connect(host.addr).await,
        Overloaded,
        NotRun,
        "max_connections",
    );
    drop(first);
    soon(async { while Client::connect(host.addr).await.is_err() {} }).await;
}

#[tokio::test]
async fn a_setting_that_cannot_work_is_named() {
    let (_taken, addr) = raw::listen().await;
    assert_fails(
        Silo::builder().listen(addr).start().await,
        Config,
        NotRun,
        "listen",
    );
    assert_fails(
        Silo::builder().listen("11111").start().await,
        Config,
        NotRun,
        "listen",
    );

    let new = SiloConfig::new;
    for (config, name) in [
        (new().max_message(usize::MAX), "max_message"),
        (new().max_connections(0), "max_connections"),
        (
            new().max_calls_per_connection(0),
            "max_calls_per_connection",
        ),
        (
            new().max_bytes_per_connection(0),
            "max_bytes_per_connection",
        ),
        (new().connect_timeout(Duration::MAX), "connect_timeout"),
        (new().heartbeat_timeout(Duration::ZERO), "heartbeat_timeout"),
    ] {
        assert_fails(
            Silo::builder().config(config).start().await,
            Config,
            NotRun,
            name,
        );
    }
    let client = Client::builder().address(addr).max_message(0);
    assert_fails(client.connect().await, Config, NotRun, "max_message");
}

#[tokio::test]
async fn a_silo_opens_no_port_unless_asked() {
    assert_eq!(Silo::builder().start().await.unwrap().local_addr(), None);
}
