//! The span of a turn: one of a [trace](super::trace), or else one for logs at the debug level.

use tracing::level_filters::{LevelFilter, STATIC_MAX_LEVEL};
use tracing::span::Entered;
use tracing::{Level, Span};

use super::trace::{self, Side};
use crate::engine::activation::with_running;
use crate::engine::{GrainEntry, Running};
use crate::message::TurnKind;
use crate::support::TraceParent;

/// Links the spans that are only logged. `traceparent` must name a span that an exporter knows.
const LOGGED_PARENT: &str = "orleans-traceparent";

/// Unlike `span_enabled!`, this runs none of the subscriber's code.
#[inline(always)]
pub(super) fn may_be_logged() -> bool {
    Level::DEBUG <= STATIC_MAX_LEVEL && Level::DEBUG <= LevelFilter::current()
}

/// Runs the first poll of a turn that is not a call, in a new span if it is to have one.
#[inline(always)]
pub(in crate::engine) fn in_new_span<T>(
    entry: &GrainEntry,
    name: &'static str,
    first_poll: impl FnOnce() -> T,
) -> T {
    with_running(|running| {
        let _in_span = running.and_then(|it| enter_new_span(it, entry, name, Side::Internal));
        first_poll()
    })
}

/// Gives a turn its span, if it is to have one.
#[inline(always)]
pub(super) fn enter_new_span<'a>(
    running: &'a Running<'_>,
    entry: &GrainEntry,
    name: &'static str,
    side: Side,
) -> Option<Entered<'a>> {
    let span = match entry.node().tracer.is_on() {
        true => traced(running, entry, name, side)?,
        false if tracing::span_enabled!(target: "orleans::turn", Level::DEBUG) => {
            logged(running, entry, name)
        }
        false => return None,
    };
    Some(running.set_span(span).enter())
}

#[inline]
fn traced(
    running: &Running<'_>,
    entry: &GrainEntry,
    name: &'static str,
    side: Side,
) -> Option<Span> {
    let given = running.envelope().headers();
    let is_spontaneous = || matches!(running.kind(), TurnKind::Timer | TurnKind::Reminder);
    let is_wanted = match side {
        Side::Internal if is_spontaneous() => entry.node().tracer.picks_root(),

        _ => given.wants_span(),
    };
    is_wanted.then(|| {
        let mut headers = running.headers();
        let span = trace::serving(entry, name, side, &mut headers);
        running.set_headers(headers);
        span
    })
}

/// Makes a span for logs, and has the calls that the turn makes name it as their parent.
#[inline(never)]
fn logged(running: &Running<'_>, entry: &GrainEntry, name: &'static str) -> Span {
    let mut headers = running.headers();
    let parent = headers
        .get(LOGGED_PARENT)
        .or(headers.get(TraceParent::HEADER));
    let parent = parent.and_then(TraceParent::parse);
    let own = TraceParent {
        trace: parent.map_or_else(|| fastrand::u128(1..), |parent| parent.trace),
        span: fastrand::u64(1..),
        flags: parent.map_or(TraceParent::SAMPLED, |parent| parent.flags),
    };
    // If the headers are full, the trace ends here rather than failing the call.
    if headers
        .set(LOGGED_PARENT.to_owned(), own.to_string())
        .is_ok()
    {
        running.set_headers(headers);
    }
    tracing::debug_span!(
        target: "orleans::turn",
        parent: None,
        "turn",
        grain = %entry,
        method = name,
        trace_id = %format_args!("{:032x}", own.trace),
        span_id = %format_args!("{:016x}", own.span),
        parent_id = parent.map(|parent| display(format!("{:016x}", parent.span))),
    )
}
