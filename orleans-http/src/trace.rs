//! A span for each request.

use axum::extract::{MatchedPath, Request};
use axum::middleware::Next;
use axum::response::Response;
use orleans_runtime::__private::continue_trace;
use tracing::Instrument;
use tracing::field::Empty;

/// Gives a request a span, named by OpenTelemetry's conventions for HTTP, as the child of its
/// `traceparent`. The calls that its handler makes are then a part of that trace.
///
/// ```
/// let routes: axum::Router = axum::Router::new()
///     .route("/", axum::routing::get(async || "hello"))
///     .layer(axum::middleware::from_fn(orleans_http::trace));
/// ```
pub async fn trace(request: Request, next: Next) -> Response {
    let route = request
        .extensions()
        .get::<MatchedPath>()
        .map(MatchedPath::as_str);
    let method = request.method().as_str();
    let span = tracing::info_span!(
        target: "orleans::http",
        parent: None,
        "request",
        otel.name = format!("{method} {}", route.unwrap_or_default()).trim_end(),
        otel.kind = "server",
        otel.status_code = Empty,
        http.request.method = method,
        http.route = route,
        http.response.status_code = Empty,
    );
    let headers = request.headers();
    let header = |name| headers.get(name)?.to_str().ok();
    if let Some(parent) = header("traceparent") {
        continue_trace(&span, parent, header("tracestate"));
    }
    let response = next.run(request).instrument(span.clone()).await;
    span.record(
        "http.response.status_code",
        i64::from(response.status().as_u16()),
    );
    if response.status().is_server_error() {
        span.record("otel.status_code", "error");
    }
    response
}
