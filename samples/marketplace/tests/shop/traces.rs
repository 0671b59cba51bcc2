//! Two of the program export to an OTLP receiver, over each of its transports.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::routing::post;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::trace::v1::Span;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use orleans::Client;
use orleans_tests::until;
use prost::Message;
use serde_json::json;
use tokio::net::TcpListener;

use crate::process::{Shop, program};

const TRACE: &str = "0123456789abcdef0123456789abcdef";

#[derive(Clone, Default)]
struct Receiver(Arc<Mutex<Vec<Span>>>);

#[orleans::async_trait]
impl TraceService for Receiver {
    async fn export(
        &self,
        request: tonic::Request<ExportTraceServiceRequest>,
    ) -> Result<tonic::Response<ExportTraceServiceResponse>, tonic::Status> {
        self.take(request.into_inner());
        Ok(tonic::Response::new(ExportTraceServiceResponse::default()))
    }
}

impl Receiver {
    /// Gives its endpoint.
    async fn listen(&self, protocol: &str) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (endpoint, this) = (
            format!("http://{}", listener.local_addr().unwrap()),
            self.clone(),
        );
        if protocol == "grpc" {
            let server =
                tonic::transport::Server::builder().add_service(TraceServiceServer::new(this));
            tokio::spawn(
                server.serve_with_incoming(tonic::transport::server::TcpIncoming::from(listener)),
            );
        } else {
            let take = async move |body: Bytes| this.take(Message::decode(body).unwrap());
            tokio::spawn(
                axum::serve(
                    listener,
                    axum::Router::new().route("/v1/traces", post(take)),
                )
                .into_future(),
            );
        }
        endpoint
    }

    fn take(&self, request: ExportTraceServiceRequest) {
        let scopes = request
            .resource_spans
            .into_iter()
            .flat_map(|it| it.scope_spans);
        self.0
            .lock()
            .unwrap()
            .extend(scopes.flat_map(|it| it.spans));
    }

    fn spans(&self) -> Vec<Span> {
        self.0.lock().unwrap().clone()
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn attribute<'a>(span: &'a Span, name: &str) -> Option<&'a str> {
    match span
        .attributes
        .iter()
        .find(|it| it.key == name)?
        .value
        .as_ref()?
        .value
        .as_ref()?
    {
        Value::StringValue(text) => Some(text),
        _ => None,
    }
}

/// Each span of one trace, as the kinds and names from its root down to it.
fn paths(spans: &[Span], trace: &str) -> BTreeSet<String> {
    let spans = spans.iter().filter(|it| hex(&it.trace_id) == trace);
    let by_id = BTreeMap::from_iter(spans.map(|it| (&it.span_id, it)));
    let path = |span: &&Span| {
        let up = std::iter::successors(Some(*span), |it| by_id.get(&it.parent_span_id).copied());
        let steps = Vec::from_iter(up.map(|it| format!("{:?} {}", it.kind(), it.name)));
        Vec::from_iter(steps.into_iter().rev()).join(" > ")
    };
    by_id.values().map(path).collect()
}

async fn one_request_is_one_trace(protocol: &str) {
    let (receiver, folder) = (Receiver::default(), tempfile::tempdir().unwrap());
    let endpoint = receiver.listen(protocol).await;
    let start = |flags: &[&str]| {
        let mut program = program(folder.path());
        program
            .args(flags)
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", &endpoint);
        program
            .env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
            .env("OTEL_BSP_SCHEDULE_DELAY", "20");
        // Only what comes with a sampled parent.
        program
            .env("OTEL_TRACES_SAMPLER", "parentbased_traceidratio")
            .env("OTEL_TRACES_SAMPLER_ARG", "0");
        Shop::open(program)
    };
    // With one shard of each interface, some of a checkout's grains are in the other silo.
    let (mut one, mut other) = (start(&["--shards=1"]).await, start(&["--shards=1"]).await);
    one.prepare().await;
    let checkout = |shop: &Shop, trace: &str, flags| {
        let parent = format!("00-{trace}-00000000000000a1-{flags}");
        shop.by("ada@north", "POST", "/checkout")
            .header("traceparent", &parent)
            .answer()
    };
    assert_eq!(checkout(&other, TRACE, "01").await.status, 200);
    assert_eq!(
        checkout(&one, &TRACE.replace('0', "7"), "00").await.status,
        422
    );

    let turn = "Server POST /checkout > Client cart/checkout > Server cart/checkout";
    let expected = [
        "Client stock/take > Server stock/take",
        "Client wallet/charge > Server wallet/charge",
        "Client commit",
        "Producer mailer/write > Consumer mailer/write > Client commit",
        "Producer $topic.sales/publish > Consumer $topic.sales/publish > Client commit",
    ];
    let has_all = || {
        expected
            .iter()
            .all(|it| paths(&receiver.spans(), TRACE).contains(&format!("{turn} > {it}")))
    };
    until(async || has_all()).await;

    // A failure is marked, and what a silo has yet to export is sent as it stops.
    let (denied, parent) = (TRACE.replace('0', "9"), |trace| {
        format!("00-{trace}-00000000000000a1-01")
    });
    let request = one.by("bo@north", "POST", "/api/grains/cart/north%2Fada/items");
    assert_eq!(
        request
            .json(json!({}))
            .header("traceparent", &parent(&denied))
            .answer()
            .await
            .status,
        403
    );
    for shop in [&mut one, &mut other] {
        shop.terminate().await;
        assert_eq!(shop.status().await, Some(0));
    }
    let spans = receiver.spans();
    assert_eq!(
        BTreeSet::from_iter(spans.iter().map(|it| hex(&it.trace_id))),
        [TRACE.to_owned(), denied].into()
    );
    let all = paths(&spans, TRACE);
    assert!(
        all.iter().all(|it| it.starts_with("Server POST /checkout")),
        "{all:#?}"
    );
    assert!(
        all.iter()
            .any(|it| it.ends_with("Internal mailer/activate")),
        "{all:#?}"
    );
    assert!(
        all.iter().any(|it| it.ends_with("Client load_states")),
        "{all:#?}"
    );
    let refused = spans
        .iter()
        .find(|it| it.name == "cart/items" && it.kind() == SpanKind::Client)
        .unwrap();
    let attributes =
        ["rpc.system.name", "rpc.method", "error.type"].map(|it| attribute(refused, it));
    assert_eq!(attributes, ["orleans", "cart/items", "Denied"].map(Some));
    assert!(
        refused
            .status
            .as_ref()
            .unwrap()
            .message
            .contains("it is not yours")
    );
}

#[tokio::test]
async fn over_http() {
    one_request_is_one_trace("http/protobuf").await;
}

#[tokio::test]
async fn over_grpc() {
    one_request_is_one_trace("grpc").await;
}

#[tokio::test]
async fn a_call_from_a_client_that_does_not_trace_begins_a_trace() {
    let (receiver, folder) = (Receiver::default(), tempfile::tempdir().unwrap());
    let mut program = program(folder.path());
    program.env(
        "OTEL_EXPORTER_OTLP_ENDPOINT",
        receiver.listen("http/protobuf").await,
    );
    let mut shop = Shop::open(program).await;
    let client = Client::connect(&*shop.silo_address).await.unwrap();
    let wallet = client.grain::<marketplace::WalletAdminRef>(("north", "ada"));
    wallet
        .credit(5)
        .header("x-tenant", "north")
        .header("x-user", "admin")
        .await
        .unwrap();
    shop.terminate().await;
    assert_eq!(shop.status().await, Some(0));

    let spans = receiver.spans();
    let all = paths(&spans, &hex(&spans[0].trace_id));
    assert!(
        spans.iter().all(|it| it.trace_id == spans[0].trace_id),
        "{spans:#?}"
    );
    for below in [
        "Internal wallet/activate > Client load_states",
        "Server wallet/credit > Client commit",
    ] {
        assert!(
            all.contains(&format!("Internal wallet/credit > {below}")),
            "{all:#?}"
        );
    }
}
