//! A peer that breaks the protocol loses its connection, is told why, and costs nothing else.

use std::time::Duration;

use orleans::SiloConfig;
use orleans::prelude::*;
use tokio::io::AsyncWriteExt;

use crate::probe::{Host, PATIENCE, assert_fails, probe, soon};
use crate::raw::{self, CALL, CLIENT, PREAMBLE, Raw, VALUE, frame};

const BRIEF: Duration = Duration::from_millis(500);

#[tokio::test]
async fn a_bad_greeting_is_answered_with_its_fault() {
    let host = Host::start().await;
    let cases: [(&[u8], &str); 5] = [
        (
            b"GET / HTTP/1.1\r\n\r\n",
            "does not speak the Orleans protocol",
        ),
        (b"ORLN\x07\x09", "no common protocol version"),
        (
            b"ORLN\x01\x01\x00\x00\x01\x00",
            "65536 bytes is over the limit",
        ),
        (
            &[PREAMBLE, &raw::define(0, "count")].concat(),
            "not a hello",
        ),
        (&raw::greeting(9), "unknown role 9"),
    ];
    for (greeting, fault) in cases {
        let mut raw = Raw::silent(host.addr).await;
        raw.send(greeting).await;
        raw.expect_preamble().await;
        raw.expect_goodbye(fault).await;
    }
    host.assert_serves().await;
}

#[tokio::test]
async fn a_bad_frame_is_answered_with_its_fault() {
    let host = Host::start().await;
    let bystander = host.probe().await;
    let held = [raw::define(0, "until_cancelled"), raw::call(5, 0, b"\xa0")].concat();
    let cases: [(&[u8], &str); 10] = [
        (&[0xff; 100_000], "4294967295 bytes is over the limit"),
        (&[0; 4], "ends in the middle"),
        (&frame(CALL, &[&[1, 0]]), "ends in the middle"),
        (&frame(200, &[]), "unknown frame kind 200"),
        (&frame(VALUE, &[&[1]]), "only a silo"),
        (&raw::greeting(CLIENT)[PREAMBLE.len()..], "second hello"),
        (&raw::call(1, 3, b"\xa0"), "not defined"),
        (&raw::define(1000, "count"), "out of turn"),
        (&raw::define(0, &"x".repeat(300)), "over the limit of 256"),
        (&[&held[..], &held].concat(), "ids must rise"),
    ];
    for (count, (bytes, fault)) in (1..).zip(cases) {
        let mut raw = Raw::client(host.addr).await;
        raw.send(bytes).await;
        raw.expect_goodbye(fault).await;
        assert_eq!(bystander.count().await.unwrap(), count);
    }
}

#[tokio::test]
async fn a_peer_that_leaves_in_mid_frame_has_its_calls_cancelled() {
    let host = Host::start().await;
    let mut raw = Raw::client(host.addr).await;
    raw.send(&raw::define(0, "until_cancelled")).await;
    raw.send(&raw::call(1, 0, b"\xa0")).await;
    host.scene.until(|seen| seen.held == 1).await;
    raw.send(&raw::call(2, 0, b"\xa0")[..9]).await;
    drop(raw);
    host.scene.until(|seen| seen.cancelled == 1).await;
    host.assert_serves().await;
    assert_eq!(host.scene.held(), 1);
}

#[tokio::test]
async fn a_silent_peer_is_disconnected() {
    let host = Host::with(SiloConfig::new().connect_timeout(BRIEF)).await;
    let mut raw = Raw::silent(host.addr).await;
    raw.expect_preamble().await;
    raw.expect_goodbye("no handshake within 500ms").await;

    let host = Host::with(SiloConfig::new().heartbeat_timeout(BRIEF)).await;
    let mut raw = Raw::client(host.addr).await;
    raw.send(&(16_u32 << 20).to_le_bytes()).await;
    raw.expect_goodbye("no heartbeat").await;
}

#[tokio::test]
async fn a_peer_that_never_reads_is_disconnected() {
    let host = Host::with(SiloConfig::new().heartbeat_timeout(2 * BRIEF)).await;
    let mut raw = Raw::client(host.addr).await;
    raw.send(&raw::define(0, "zeros")).await;
    // It keeps asking, so it is never silent.
    let pester = async {
        for id in 1.. {
            let call = raw::call(id, 0, b"\xa1\x63len\x1a\x00\x10\x00\x00");
            if raw.0.write_all(&call).await.is_err() {
                break;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    soon(pester).await;
    host.assert_serves().await;
}

#[tokio::test]
async fn a_client_names_what_it_found_in_place_of_a_silo() {
    let cases: [(&[u8], _, &str); 3] = [
        (b"HTTP/1.1 400", ErrorKind::Config, "does not speak"),
        (b"ORLN\x02\x02", ErrorKind::Config, "protocol version"),
        (b"", ErrorKind::Unavailable, "no handshake"),
    ];
    for (answer, kind, fault) in cases {
        let (listener, addr) = raw::listen().await;
        let impostor = async {
            let mut raw = Raw(listener.accept().await.unwrap().0);
            raw.send(answer).await;
            raw
        };
        let patience = if answer.is_empty() { BRIEF } else { PATIENCE };
        let client = Client::builder().address(addr).connect_timeout(patience);
        let (client, _raw) = tokio::join!(client.connect(), impostor);
        assert_fails(client, kind, Outcome::NotRun, fault);
    }
}

#[tokio::test]
async fn garbage_from_a_silo_fails_the_calls_in_flight() {
    let (listener, addr) = raw::listen().await;
    let (client, mut silo) = tokio::join!(Client::connect(addr), Raw::silo(&listener));
    let call = tokio::spawn(probe(client).count());
    silo.expect(CALL).await;
    silo.send(&[0xff; 8]).await;
    let result = soon(call).await.unwrap();
    assert_fails(
        result,
        ErrorKind::Unavailable,
        Outcome::Unknown,
        "over the limit",
    );
}
