//! A fault in one call fails that call at once, with its cause, and the connection goes on.

use orleans::SiloConfig;
use orleans::prelude::*;

use crate::probe::{Host, Nest, ProbeRef, assert_fails};
use crate::raw::{self, FAILURE, Raw, VALUE};

use ErrorKind::{Codec, TooLarge, UnknownInterface, UnknownMethod};
use Outcome::{NotRun, Ran};

/// What a client built from other sources might believe.
#[orleans::interface(name = "probe", key = String)]
pub trait Mistaken {
    async fn missing(&self);
    async fn zeros(&self, len: String);
    async fn count(&mut self) -> String;
}

#[orleans::interface(name = "absent", key = u64)]
pub trait Absent {
    async fn ping(&self);
}

#[tokio::test]
async fn a_client_and_a_silo_that_disagree_are_told_how() {
    let host = Host::start().await;
    let client = Client::connect(host.addr).await.unwrap();
    let (absent, mistaken) = (
        client.grain::<AbsentRef>(1),
        client.grain::<MistakenRef>("a"),
    );

    assert_fails(absent.ping().await, UnknownInterface, NotRun, "absent");
    assert_fails(
        absent.ping().send().await,
        UnknownInterface,
        NotRun,
        "absent",
    );
    assert_fails(mistaken.missing().await, UnknownMethod, NotRun, "missing");
    assert_fails(mistaken.zeros("ten".into()).await, Codec, NotRun, "`len`");
    assert_fails(mistaken.count().await, Codec, Ran, "expected a string");
    assert_eq!(client.grain::<ProbeRef>("a").count().await.unwrap(), 2);
}

#[tokio::test]
async fn a_key_in_any_but_its_one_spelling_is_refused() {
    #[orleans::interface(name = "probe", key = (u64, u64))]
    trait Paired {
        async fn count(&mut self) -> u64;
    }

    let host = Host::start().await;
    let client = Client::connect(host.addr).await.unwrap();
    let paired = client.grain::<PairedRef>((1_u64, 2_u64));
    assert_fails(paired.count().await, Codec, NotRun, "invalid key `1/2`");
}

#[tokio::test]
async fn what_is_nested_too_deeply_is_not_sent() {
    let host = Host::start().await;
    let probe = host.probe().await;
    let deep = Nest::default().deeper(200);
    assert_fails(probe.nest(deep, 0).await, Codec, NotRun, "128 levels");
    assert_fails(
        probe.nest(Nest::default(), 200).await,
        Codec,
        Ran,
        "128 levels",
    );
    probe.nest(Nest::default().deeper(100), 0).await.unwrap();
}

#[tokio::test]
async fn what_is_too_large_is_not_sent() {
    let host = Host::with(SiloConfig::new().max_message(4096)).await;
    let client = Client::connect(host.addr).await.unwrap();
    let probe = client.grain::<ProbeRef>("a");
    let long = "x".repeat(70_000);

    assert_fails(
        probe.echo(long.clone().into()).await,
        TooLarge,
        NotRun,
        "4096",
    );
    assert_fails(probe.zeros(5000).await, TooLarge, Ran, "4096");
    assert_fails(
        probe.count().header("h", &*long).await,
        TooLarge,
        NotRun,
        "header",
    );
    assert_fails(
        client.grain::<ProbeRef>(long).count().await,
        TooLarge,
        NotRun,
        "1024",
    );
    assert_eq!(probe.count().await.unwrap(), 1);
}

#[tokio::test]
async fn arguments_that_are_garbage_cost_one_call() {
    let host = Host::with(SiloConfig::new().max_message(200_000)).await;
    let mut raw = Raw::client(host.addr).await;
    raw.send(&raw::define(0, "count")).await;
    let too_deep = [&b"\xa1\x61x"[..], &[0x81; 100_000]].concat();
    let cases: [(&[u8], &str); 6] = [
        (b"", "ends in the middle"),
        (b"\xff\xfe", "unexpected byte"),
        (b"\xa0\x00", "trailing"),
        (
            b"\xbb\x7f\xff\xff\xff\xff\xff\xff\xff",
            "ends in the middle",
        ),
        (&too_deep, "128 levels"),
        (&[0; 200_001], "limit of 200000"),
    ];
    for (id, (arguments, cause)) in (1..).zip(cases) {
        raw.send(&raw::call(id, 0, arguments)).await;
        raw.expect_text(FAILURE, cause).await;
    }
    raw.send(&raw::call(9, 0, b"\xa0")).await;
    assert_eq!(raw.expect(VALUE).await, [9, 1]);
}
