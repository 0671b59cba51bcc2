//! The little that the runtime needs of OpenTelemetry. Without the feature, nothing is exported.

pub(crate) use self::backend::{
    adopt_current, current_is_sampled, ids_of, is_exported, set_parent,
};

#[cfg(feature = "opentelemetry")]
mod backend {
    use opentelemetry::trace::{SpanContext, TraceContextExt, TraceFlags};
    use opentelemetry::{Context, SpanId, TraceId};
    use tracing::Span;
    use tracing_opentelemetry::OpenTelemetrySpanExt;

    use crate::support::TraceParent;

    /// Whether the subscriber turns our spans into OpenTelemetry's.
    pub(crate) fn is_exported() -> bool {
        let probe = tracing::info_span!(target: "orleans::rpc", parent: None, "orleans start");
        // Under a parent that is not sampled, the probe is not exported itself.
        let unsampled = TraceParent {
            trace: 1,
            span: 1,
            flags: 0,
        };
        set_parent(&probe, unsampled, None)
    }

    /// Whether the trace that this thread is in is sampled, if it is in one.
    #[inline]
    pub(crate) fn current_is_sampled() -> Option<bool> {
        Context::map_current(|current| {
            let span = current.has_active_span().then(|| current.span())?;
            let ids = span.span_context();
            ids.is_valid().then(|| ids.is_sampled())
        })
    }

    /// Makes a new span the child of the one that this thread is in, if there is one. That need not be
    /// one of `tracing`'s.
    pub(crate) fn adopt_current(span: &Span) -> bool {
        current_is_sampled().is_some() && span.set_parent(Context::current()).is_ok()
    }

    /// Makes a new span the child of one elsewhere, and says whether it could.
    pub(crate) fn set_parent(span: &Span, parent: TraceParent, state: Option<&str>) -> bool {
        let ids = SpanContext::new(
            TraceId::from(parent.trace),
            SpanId::from(parent.span),
            TraceFlags::new(parent.flags),
            true,
            state.and_then(|it| it.parse().ok()).unwrap_or_default(),
        );
        span.set_parent(Context::new().with_remote_span_context(ids))
            .is_ok()
    }

    /// What makes a span elsewhere the child of `span`: its `traceparent` and its `tracestate`.
    pub(crate) fn ids_of(span: &Span) -> Option<(TraceParent, String)> {
        let context = span.context();
        let span = context.span();
        let ids = Some(span.span_context()).filter(|ids| ids.is_valid())?;
        let parent = TraceParent {
            trace: u128::from_be_bytes(ids.trace_id().to_bytes()),
            span: u64::from_be_bytes(ids.span_id().to_bytes()),
            flags: ids.trace_flags().to_u8(),
        };
        Some((parent, ids.trace_state().header()))
    }
}

#[cfg(not(feature = "opentelemetry"))]
mod backend {
    use tracing::Span;

    use crate::support::TraceParent;

    pub(crate) fn is_exported() -> bool {
        false
    }

    pub(crate) fn current_is_sampled() -> Option<bool> {
        None
    }

    pub(crate) fn adopt_current(_: &Span) -> bool {
        false
    }

    pub(crate) fn set_parent(_: &Span, _: TraceParent, _: Option<&str>) -> bool {
        false
    }

    pub(crate) fn ids_of(_: &Span) -> Option<(TraceParent, String)> {
        None
    }
}
