//! The HTTP gateway over sockets: beside a client, and in the process of one of two silos.

use std::future::pending;
use std::net::SocketAddr;
use std::time::Duration;

use orleans::prelude::*;
use orleans::{Caller, SiloBuilder};
use orleans_http::{Gateway, Server};
use orleans_tests::http::{Answer, Http};
use orleans_tests::warehouse::{self, ARRIVALS, parcel};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::rig::{listening, pair, soon, until};

async fn serve_at(gateway: Gateway) -> SocketAddr {
    let server = Server::bind("127.0.0.1:0")
        .await
        .unwrap()
        .head_timeout(Duration::from_secs(1));
    let address = server.local_addr();
    tokio::spawn(server.serve(gateway.router(), pending()));
    address
}

async fn serve(gateway: Gateway) -> Http {
    Http::to(serve_at(gateway).await)
}

/// Only a client, or a grain, may call a shelf, and none whose key is `private`.
fn guarded() -> SiloBuilder {
    warehouse::silo().check(|call| match (call.interface(), call.caller()) {
        (_, Caller::Client) if call.peer().is_none_or(|it| it.is_silo()) => {
            Err(Error::denied("it passes for a silo"))
        }
        _ if call.key() == "private" => Err(Error::denied("it is private")),
        ("$silo", _) | (_, Caller::Client | Caller::Grain(_)) => Ok(()),
        ("$topic.arrivals", _) if call.method() == "publish" => Ok(()),
        (_, other) => Err(Error::denied(format_args!("{other:?}"))),
    })
}

async fn lone_silo() -> (Silo, Client) {
    listening(guarded().store("memory:")).await
}

#[track_caller]
fn assert_problem(answer: &Answer, status: u16, kind: &str, detail: &str) {
    let problem = answer.json();
    assert_eq!(
        (answer.status, &problem["status"], &problem["kind"]),
        (status, &json!(status), &json!(kind)),
        "{problem}"
    );
    assert_eq!(answer.headers["content-type"], "application/problem+json");
    assert!(
        problem["detail"].as_str().unwrap().contains(detail),
        "{problem}"
    );
}

/// Enough keys for some to be in each silo.
async fn calls_work(http: Http) {
    let parcel = serde_json::to_value(parcel(u64::MAX)).unwrap();
    for key in 0..8 {
        let call =
            |method: &str, body: Value| http.post(&format!("/grains/shelf/{key}/{method}"), body);
        assert_eq!(
            call("echo", json!({ "parcel": parcel }))
                .answer()
                .await
                .json(),
            parcel
        );
        assert_eq!(
            call("name_of", json!({ "other": "shelf/b" }))
                .answer()
                .await
                .json(),
            "b"
        );

        let add = |count: u64, key| {
            call("add", json!({ "count": count }))
                .header("idempotency-key", key)
                .answer()
        };
        assert_eq!(
            [
                add(4, "a").await.json(),
                add(4, "\"a\"").await.json(),
                add(4, "b").await.json()
            ],
            [4, 4, 8]
        );
        assert_problem(&add(5, "a").await, 400, "Config", "once");
        for full in [
            add(3, "c").await,
            call("add", json!({ "count": 3 })).answer().await,
        ] {
            assert_problem(&full, 422, "App", "");
            assert_eq!(
                (&full.json()["error"], &full.json()["outcome"]),
                (&json!({ "room": 2 }), &json!("Ran"))
            );
        }
        let wrong = call("add", json!({ "count": "three" }))
            .header("idempotency-key", "d")
            .answer()
            .await;
        assert_problem(&wrong, 400, "Codec", "`count`: invalid type: string");

        for (then, last) in [(None, "end"), (Some("fail"), "error")] {
            let mut events = call("count", json!({ "last": 2, "then": then }))
                .events()
                .await;
            assert_eq!(
                [
                    events.next().await.unwrap().data,
                    events.next().await.unwrap().data
                ],
                [1, 2]
            );
            assert_eq!(
                (&*events.next().await.unwrap().name, events.next().await),
                (last, None)
            );
        }
    }
    for (path, value) in [
        ("shelf/a%2Fb%25%20%C3%A9/name", json!("a/b% é")),
        ("shelf//name", json!("")),
        ("dock/north%252F1%2F7/place", json!(["north/1", 7])),
        ("office/-/is_open", json!(true)),
    ] {
        assert_eq!(
            http.post(&format!("/grains/{path}"), "")
                .answer()
                .await
                .json(),
            value
        );
    }
}

#[tokio::test]
async fn calls_work_through_a_client() {
    let (_silos, client) = pair("shelf", guarded).await;
    calls_work(serve(Gateway::new(client)).await).await;
}

#[tokio::test]
async fn calls_work_in_a_silos_process_and_count_as_a_clients() {
    let (silos, _) = pair("shelf", guarded).await;
    calls_work(serve(Gateway::new(silos[0].client())).await).await;
}

#[tokio::test]
async fn a_silo_serves_what_only_a_later_one_hosts() {
    let store = std::sync::Arc::new(orleans::store::MemoryStore::new());
    let (bare, _) = listening(Silo::builder().custom_store(store.clone())).await;
    let http = serve(Gateway::new(bare.client())).await;
    assert_eq!(
        http.post("/grains/office/-/is_open", "{}")
            .answer()
            .await
            .status,
        404
    );
    let _host = listening(guarded().custom_store(store)).await;
    until(async || {
        http.post("/grains/office/-/is_open", "{}")
            .answer()
            .await
            .status
            == 200
    })
    .await;
    calls_work(http).await;
}

#[tokio::test]
async fn errors_have_their_statuses() {
    let (silo, _) = lone_silo().await;
    let client = Client::builder()
        .address(silo.local_addr().unwrap())
        .call_timeout(Duration::from_secs(2));
    let http = serve(Gateway::new(client.connect().await.unwrap()).max_body(4096)).await;
    let deep = format!(r#"{{"value": {}{}}}"#, "[".repeat(200), "]".repeat(200));
    let long = json!({ "value": "x".repeat(4096) }).to_string();
    for (path, body, status, kind, detail) in [
        ("shelf/a/add", "{}", 400, "Codec", "missing field `count`"),
        (
            "shelf/a/add",
            r#"{"cuont": 1}"#,
            400,
            "Codec",
            "no argument `cuont` among (count)",
        ),
        (
            "shelf/a/add",
            "[1]",
            400,
            "Codec",
            "an object with the arguments by name",
        ),
        ("shelf/a/add", "{", 400, "Codec", "EOF"),
        ("shelf/a/any", &deep, 400, "Codec", "recursion limit"),
        ("dock/north%2Fx/place", "{}", 400, "Codec", "expected a u64"),
        ("shelf/%FF/name", "{}", 400, "Codec", "UTF-8"),
        ("shelf/private/name", "{}", 403, "Denied", "it is private"),
        ("shelf/a/nmae", "{}", 404, "UnknownMethod", "name_of"),
        (
            "shelf/a/hang",
            "{}",
            404,
            "UnknownMethod",
            "no method `hang`",
        ),
        ("shelf/a/add$root", "{}", 404, "UnknownMethod", ""),
        ("shelf/a/b/name", "{}", 404, "UnknownMethod", "`%2F`"),
        (
            "$silo/a/status",
            "{}",
            404,
            "UnknownInterface",
            "dock, office, shelf, shelf-admin",
        ),
        (
            "$topic.arrivals/a/read",
            r#"{"from": 0}"#,
            404,
            "UnknownInterface",
            "",
        ),
        ("shelf/a/any", &long, 413, "TooLarge", "4096 bytes"),
        (
            "shelf/a/fail",
            r#"{"kind": "Overloaded"}"#,
            429,
            "Overloaded",
            "as asked",
        ),
        (
            "shelf/a/fail",
            r#"{"kind": "Codec"}"#,
            500,
            "Codec",
            "as asked",
        ),
        (
            "shelf/a/fail",
            r#"{"kind": "Storage"}"#,
            503,
            "Storage",
            "as asked",
        ),
        ("shelf-admin/a/hang", "{}", 504, "Timeout", "deadline"),
    ] {
        assert_problem(
            &http.post(&format!("/grains/{path}"), body).answer().await,
            status,
            kind,
            detail,
        );
    }
    let once = http
        .post("/grains/shelf/a/name", "\u{feff}{}")
        .header("idempotency-key", "k");
    assert_problem(&once.answer().await, 400, "Config", "transaction");
    assert_problem(
        &http.get("/grains/shelf/a/name").answer().await,
        405,
        "UnknownMethod",
        "POST",
    );
    silo.shutdown().await.unwrap();
    // At first, calls are held in case it is only a restart.
    until(async || {
        http.post("/grains/shelf/a/name", "{}")
            .answer()
            .await
            .status
            == 503
    })
    .await;
}

#[tokio::test]
async fn only_what_is_listed_is_served_or_passed_on() {
    let (_silo, client) = lone_silo().await;
    let http = serve(
        Gateway::new(client)
            .interface("shelf")
            .forward_header("X-Tenant"),
    )
    .await;
    let header = |name: &str| {
        http.post("/grains/shelf/a/header", json!({ "name": name }))
            .header(name, "sent")
    };
    for (name, seen) in [
        ("x-tenant", json!("sent")),
        ("traceparent", json!("sent")),
        ("x-role", Value::Null),
    ] {
        assert_eq!(header(name).answer().await.json(), seen);
    }
    assert_problem(
        &header("x-tenant")
            .header("x-tenant", "other")
            .answer()
            .await,
        400,
        "Codec",
        "once",
    );
    for hidden in [
        http.post("/grains/shelf-admin/a/hang", "{}"),
        http.post("/grains/office/-/is_open", "{}"),
        http.get("/topics/arrivals/a"),
    ] {
        assert_eq!(hidden.answer().await.status, 404);
    }
    let document = http.get("/openapi.json").answer().await.json();
    assert!(
        document["paths"]
            .as_object()
            .unwrap()
            .keys()
            .all(|it| it.starts_with("/grains/shelf/")),
        "{document}"
    );
}

#[tokio::test]
async fn what_a_foreign_page_could_send_is_refused() {
    let (_silo, client) = lone_silo().await;
    let gateway = Gateway::new(client.clone())
        .allow_host("shop.test")
        .allow_origin("https://app.test/");
    let http = serve(gateway).await;
    let call = || http.post("/grains/office/-/is_open", "{}");
    for (request, status) in [
        (http.request("POST", "/grains/office/-/is_open"), 415),
        (
            http.request("POST", "/grains/office/-/is_open")
                .header("content-type", "text/plain"),
            415,
        ),
        (call().header("origin", "https://other.test"), 403),
        (call().header("origin", "null"), 403),
        (
            call()
                .header("host", "other.test:80")
                .header("origin", "http://other.test:80"),
            403,
        ),
        (
            http.get("/topics/arrivals/a")
                .header("sec-fetch-site", "cross-site"),
            403,
        ),
        (call().header("origin", "https://app.test"), 200),
        (
            call()
                .header("host", "SHOP.test")
                .header("origin", "https://shop.test"),
            200,
        ),
        (call().header("host", "[::1]:80"), 200),
    ] {
        assert_eq!(request.answer().await.status, status);
    }

    let http = serve(Gateway::new(client).token("sesame")).await;
    let with = |value| {
        http.get("/openapi.json")
            .header("host", "any.test")
            .header("authorization", value)
    };
    assert_problem(
        &http.get("/openapi.json").answer().await,
        401,
        "Denied",
        "Bearer",
    );
    assert_eq!(
        (
            with("Bearer sesam").answer().await.status,
            with("bearer sesame").answer().await.status
        ),
        (401, 200)
    );
}

#[tokio::test]
async fn slow_and_endless_senders_are_cut_off() {
    let (_silo, client) = lone_silo().await;
    let address = serve_at(
        Gateway::new(client)
            .max_body(100)
            .body_timeout(Duration::from_millis(200)),
    )
    .await;
    let head = "POST /grains/office/-/is_open HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n";
    let chunks = format!(
        "Transfer-Encoding: chunked\r\n\r\n{}",
        format!("3c\r\n{}\r\n", " ".repeat(60)).repeat(2)
    );
    for (rest, expected) in [
        ("", ""),
        ("Content-Length: 2\r\n\r\n{", "HTTP/1.1 408"),
        (&chunks, "HTTP/1.1 413"),
    ] {
        let (mut socket, mut response) =
            (TcpStream::connect(address).await.unwrap(), String::new());
        socket
            .write_all([head, rest].concat().as_bytes())
            .await
            .unwrap();
        soon(socket.read_to_string(&mut response)).await.unwrap();
        assert_eq!(response.get(..12).unwrap_or_default(), expected);
    }
}

#[tokio::test]
async fn a_topic_resumes_after_the_last_event_and_ends_with_the_gateway() {
    let (silo, client) = lone_silo().await;
    let arrivals = client.topic(&ARRIVALS, ("north".to_owned(), 7_u64));
    for serial in 0..3 {
        arrivals.publish(parcel(serial)).await.unwrap();
    }
    for (client, live) in [(client.clone(), 3), (silo.client(), 4)] {
        let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
        let http = serve(Gateway::new(client).until(async { _ = stopped.await })).await;
        let first = http
            .get("/topics/arrivals/north%2F7?from=2")
            .events()
            .await
            .next()
            .await
            .unwrap();
        assert_eq!((&*first.id, first.data), ("2", json!(parcel(2))));
        let mut events = http
            .get("/topics/arrivals/north%2F7?from=0")
            .header("last-event-id", "0")
            .events()
            .await;
        arrivals.publish(parcel(live)).await.unwrap();
        for serial in 1..=live {
            let event = events.next().await.unwrap();
            assert_eq!(
                (event.id, &event.data["serial"]),
                (serial.to_string(), &json!(serial))
            );
        }
        assert_problem(
            &http.get("/topics/arrivals/private").answer().await,
            403,
            "Denied",
            "private",
        );
        assert_problem(
            &http.get("/topics/arrivals/a?from=x").answer().await,
            400,
            "Codec",
            "offset",
        );
        drop(stop);
        assert_eq!(events.next().await.unwrap().data["kind"], "ShuttingDown");
        assert_eq!(events.next().await, None);
    }
}
