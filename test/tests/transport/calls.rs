//! Calls that go well.

use bytes::Bytes;
use futures::future::{join_all, try_join_all};
use orleans::prelude::*;

use crate::probe::{Host, ProbeRef, probe};
use crate::raw::{self, Raw, VALUE};

#[tokio::test]
async fn values_errors_headers_and_sends_cross_a_connection() {
    let host = Host::start().await;
    let probe = host.probe().await;
    probe.count().send().await.unwrap();
    assert_eq!(probe.count().await.unwrap(), 2);
    assert!(matches!(probe.refuse(7).await, Err(CallError::App(7))));
    let header = probe.header("user".into()).header("user", "é").await;
    assert_eq!(header.unwrap().as_deref(), Some("é"));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn many_calls_at_once_keep_their_order() {
    let host = Host::start().await;
    let probe = host.probe().await;
    let counts = join_all((0..20_000).map(|_| probe.count())).await;
    assert!(counts.into_iter().map(Result::unwrap).eq(1..=20_000));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn large_messages_flow_both_ways_at_once() {
    let host = Host::start().await;
    let probe = host.probe().await;
    let sizes = [0, 1, 4095, 65_536, 300_000, 3 << 20, 15 << 20, 70_000, 5];
    let sent = sizes.map(|len| (0..len).map(|i| (i % 251) as u8).collect::<Bytes>());
    let echoed = try_join_all(sent.iter().map(|data| probe.echo(data.clone()))).await;
    assert!(echoed.unwrap() == sent);
}

#[tokio::test]
async fn a_slow_call_holds_up_no_other() {
    let host = Host::start().await;
    let probe = host.probe().await;
    let slow = tokio::spawn(probe.hold(Bytes::new()));
    host.scene.until(|seen| seen.held == 1).await;
    probe.zeros(1).await.unwrap();
    host.scene.open_gate();
    slow.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_dropped_call_is_cancelled_on_the_silo() {
    let host = Host::start().await;
    let probe = host.probe().await;
    let call = tokio::spawn(probe.until_cancelled());
    host.scene.until(|seen| seen.held == 1).await;
    call.abort();
    host.scene.until(|seen| seen.cancelled == 1).await;
}

#[tokio::test]
async fn a_call_outlives_its_client() {
    let host = Host::start().await;
    let client = Client::connect(host.addr).await.unwrap();
    let call = client.grain::<ProbeRef>("a").count();
    drop(client);
    assert_eq!(call.await.unwrap(), 1);
}

#[tokio::test]
async fn an_address_may_be_a_host_name() {
    let host = Host::start().await;
    let probe = probe(Client::connect(format!("localhost:{}", host.addr.port())).await);
    assert_eq!(probe.count().await.unwrap(), 1);
}

#[tokio::test]
async fn a_frame_may_come_a_byte_at_a_time_and_an_index_be_redefined() {
    let host = Host::start().await;
    let mut raw = Raw::client(host.addr).await;
    raw.0.set_nodelay(true).unwrap();
    let count = [raw::define(0, "count"), raw::call(1, 0, b"\xa0")];
    let zeros = [raw::define(0, "zeros"), raw::call(9, 0, b"\xa1\x63len\x01")];
    for (frames, reply) in [(count, &b"\x01\x01"[..]), (zeros, b"\x09\x41\x00")] {
        for byte in frames.concat() {
            raw.send(&[byte]).await;
            tokio::task::yield_now().await;
        }
        assert_eq!(raw.expect(VALUE).await, reply);
    }
}

#[tokio::test]
async fn a_reference_is_ready_to_call_at_either_end() {
    let host = Host::start().await;
    let client = Client::connect(host.addr).await.unwrap();
    let other = client.grain::<ProbeRef>("a").visit(client.grain("b/c"));
    assert_eq!(other.await.unwrap().count().await.unwrap(), 2);
}
