//! Spans for OpenTelemetry, named by its conventions for RPC and linked by the W3C headers.
//!
//! Only a call that is sampled has any. Others find that out from a flag in their headers, or from
//! the thread's context, and run none of the subscriber's code.

use orleans_core::{Error, Result};
use tracing::field::Empty;
use tracing::{Instrument, Span};

use crate::engine::{GrainEntry, with_running};
use crate::message::{Headers, Reply};
use crate::support::{TraceParent, telemetry};

const STATE: &str = "tracestate";

/// Decides which of a node's calls are traced.
pub(crate) struct Tracer {
    is_on: bool,
    root_ratio: f64,
}

impl Tracer {
    /// `root_ratio` is the share of the calls outside any trace that begin one.
    pub(crate) fn new(root_ratio: f64) -> Self {
        let is_on = telemetry::is_exported();
        Self { is_on, root_ratio }
    }

    /// Whether the subscriber exported spans when the node was made.
    #[inline(always)]
    pub(crate) fn is_on(&self) -> bool {
        cfg!(feature = "opentelemetry") && self.is_on
    }

    #[inline]
    pub(crate) fn picks_root(&self) -> bool {
        self.root_ratio > 0.0 && fastrand::f64() < self.root_ratio
    }

    /// Whether a call that is being made here is to have a span. Ask once for each.
    #[inline(always)]
    pub(crate) fn picks_call(&self, headers: &Headers) -> bool {
        self.is_on() && {
            let known = telemetry::current_is_sampled().or(headers.is_sampled());
            // A turn with no span is a part of a trace that was not picked.
            known.unwrap_or_else(|| with_running(|it| it.is_none()) && self.picks_root())
        }
    }
}

/// A span's part in a call.
#[derive(Clone, Copy)]
pub(crate) enum Side {
    Client,
    Server,
    /// The two sides of a send or a post.
    Producer,
    Consumer,
    /// A hook, a timer, or the whole stay of a call.
    Internal,
}

fn rpc_span(entry: &GrainEntry, name: &str, side: Side) -> Span {
    let method = format!("{}/{name}", entry.interface().name);
    let kind = match side {
        Side::Client => "client",
        Side::Server => "server",
        Side::Producer => "producer",
        Side::Consumer => "consumer",
        Side::Internal => "internal",
    };
    tracing::info_span!(
        target: "orleans::rpc",
        parent: None,
        "call",
        otel.name = method,
        otel.kind = kind,

        otel.status_description = Empty,
        rpc.system.name = "orleans",
        rpc.method = method,
        orleans.key = entry.key(),
        "error.type" = Empty,
    )
}

/// The span of a call that is being made. Its `headers` are changed to name it.
#[cold]
pub(crate) fn calling(
    entry: &GrainEntry,
    name: &str,
    one_way: bool,
    headers: &mut Headers,
) -> Span {
    let side = if one_way {
        Side::Producer
    } else {
        Side::Client
    };
    let span = rpc_span(entry, name, side);
    if !telemetry::adopt_current(&span) {
        follow(&span, headers);
    }
    lead(&span, headers);
    span
}

/// The span of a turn, as the child of the one that `headers` name. They are changed to name it.
#[cold]
pub(crate) fn serving(entry: &GrainEntry, name: &str, side: Side, headers: &mut Headers) -> Span {
    let span = rpc_span(entry, name, side);
    follow(&span, headers);
    lead(&span, headers);
    span
}

/// Begins a trace for a call from a client that doesn't trace. Its root covers the wait in the mailbox,
/// any activation, and each run of a transaction.
#[cold]
pub(crate) fn arriving(entry: &GrainEntry, name: &str, headers: &mut Headers) {
    let span = serving(entry, name, Side::Internal, headers);
    headers.keep_span(span);
}

fn follow(span: &Span, headers: &Headers) {
    if let Some(parent) = headers.get(TraceParent::HEADER) {
        continue_trace(span, parent, headers.get(STATE));
    }
}

/// Makes a new span the child of the one that the W3C headers name, if they are well formed.
pub fn continue_trace(span: &Span, parent: &str, state: Option<&str>) {
    if let Some(parent) = TraceParent::parse(parent) {
        telemetry::set_parent(span, parent, state);
    }
}

fn lead(span: &Span, headers: &mut Headers) {
    let Some((parent, state)) = telemetry::ids_of(span) else {
        return;
    };
    // If the headers are full, the trace ends here rather than failing the call.
    let _ = headers.set(TraceParent::HEADER.to_owned(), parent.to_string());
    if !state.is_empty() {
        let _ = headers.set(STATE.to_owned(), state);
    }
}

fn store_span(operation: &'static str, parent: Option<tracing::Id>) -> Span {
    tracing::info_span!(
        target: "orleans::store",
        parent: parent,
        "store",
        otel.name = operation,
        otel.kind = "client",

        otel.status_description = Empty,
        db.operation.name = operation,
        "error.type" = Empty,
    )
}

/// Runs an operation on the store, in a span if it is a part of a sampled trace. The span covers the
/// wait for a batch, which other traces share.
pub(crate) fn at_store<T>(
    tracer: &Tracer,
    operation: &'static str,
    work: impl Future<Output = Result<T>>,
) -> impl Future<Output = Result<T>> {
    let mut span = Span::none();
    if tracer.is_on() && telemetry::current_is_sampled() == Some(true) {
        span = store_span(operation, None);
        telemetry::adopt_current(&span);
    }
    let own = span.clone();
    let noted = futures::TryFutureExt::inspect_err(work, move |error| note_error(&own, error));
    noted.instrument(span)
}

/// The span of the commit that a turn with the span `turn` waits for.
pub(crate) fn committing(tracer: &Tracer, turn: &Span) -> Span {
    match turn.id().filter(|_| tracer.is_on()) {
        Some(turn) => store_span("commit", Some(turn)),
        None => Span::none(),
    }
}

/// Records how the call of `span` ended, and that it lasted until now.
#[inline]
pub(crate) fn note_reply(span: &Span, reply: &Reply) {
    span.in_scope(|| match reply {
        Reply::Error(error) => note_error(span, error),
        // The method has answered, so the status stays as it is.
        Reply::App(_) => _ = span.record("error.type", "App"),
        _ => {}
    });
}

#[cold]
pub(crate) fn note_error(span: &Span, error: &Error) {
    if !span.is_disabled() {
        span.record("error.type", format!("{:?}", error.kind()));
        span.record("otel.status_description", format!("{error:#}"));
    }
}
