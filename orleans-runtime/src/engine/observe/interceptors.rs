//! What may go around a call's method: its span, and inside that its incoming filters.
#![allow(unsafe_code, reason = "the entry is lent to the filters")]

use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::time::Instant;

use super::lent_entry::{Lending, LentEntry};
use super::trace::Side;
use super::turn_span;
use crate::engine::filter::{self, Arguments, CallInfo, ChainState, Direction, Next, Progress};
use crate::engine::{Access, GrainEntry, Launch, Launcher, Node, TurnFuture, with_running};
use crate::message::{AnyValue, Caller, Headers, Method, Peer, Reply, Wrapped};

#[inline(always)]
pub(in crate::engine) fn may_be_wanted(node: &Node, wants_span: impl FnOnce() -> bool) -> bool {
    node.filters.any_for(Direction::Incoming)
        || match node.tracer.is_on() {
            true => wants_span(),
            false => turn_span::may_be_logged(),
        }
}

/// As `Launcher::call`. Call it in the turn's first poll.
#[inline(always)]
pub(in crate::engine) fn launch<'a>(
    entry: &Arc<GrainEntry>,
    instance: Access<'a>,
    method: &'static Method,
    arguments: AnyValue,
    launch: &mut Launch<'a, '_>,
) -> Option<AnyValue> {
    // An `Access` is passed in memory, and copying it from there stalls the processor.
    match instance {
        Access::Exclusive(it) => launch_on(
            entry,
            move || Access::Exclusive(it),
            method,
            arguments,
            launch,
        ),
        other => launch_on(entry, move || other, method, arguments, launch),
    }
}

#[inline(never)]
fn launch_on<'a>(
    entry: &Arc<GrainEntry>,
    instance: impl FnOnce() -> Access<'a>,
    method: &'static Method,
    arguments: AnyValue,
    launch: &mut Launch<'a, '_>,
) -> Option<AnyValue> {
    // As in `start_call`, this keeps them in registers. Only a tracing subscriber's panic leaks them.
    let arguments = ManuallyDrop::new(arguments);
    let (_, grain_type) = entry.home().expect("only a hosted grain has turns");
    let launcher = &grain_type.vtable.methods;
    if entry.interface().keeps_private(method) {
        return launcher.call(
            instance(),
            method,
            ManuallyDrop::into_inner(arguments),
            launch,
        );
    }
    with_running(|running| {
        let running = running.expect("a method is launched in its turn");
        let message = &running.envelope().0;
        let is_post = method.role.is_wrapped()
            && (arguments.peek::<Wrapped>()).is_ok_and(|it| it.delivery.is_some());
        let side = if is_post || message.is_unattended() {
            Side::Consumer
        } else {
            Side::Server
        };
        let _in_span = turn_span::enter_new_span(running, entry, method.name, side);
        if !entry.node().filters.any_for(Direction::Incoming) {
            return launcher.call(
                instance(),
                method,
                ManuallyDrop::into_inner(arguments),
                launch,
            );
        }
        let (one_way, peer, headers) = (
            message.is_unattended(),
            message.sender().cloned(),
            running.headers(),
        );
        let held = ManuallyDrop::new((peer, headers));
        // All of it is made in the future's own memory, since moving it there stalls the processor.
        launch.start(
            #[inline(always)]
            || {
                let (peer, headers) = ManuallyDrop::into_inner(held);
                let step = FilteredMethod {
                    launcher: *launcher,
                    method,
                    unlaunched: Some((instance(), ManuallyDrop::into_inner(arguments))),
                    future: None,
                    is_under_way: false,
                };
                let state = ChainState::new(headers, step);
                // SAFETY: `filtered` gives an `async` block.
                unsafe {
                    Lending::new(
                        entry,
                        #[inline(always)]
                        |entry| filtered(entry, one_way, peer, state),
                    )
                }
            },
        )
    })
}

/// The step after the innermost filter: it runs the method.
struct FilteredMethod<'a> {
    launcher: Launcher,
    method: &'static Method,
    /// Kept as they came for as long as can be, so that filters can read the arguments.
    unlaunched: Option<(Access<'a>, AnyValue)>,
    future: Option<TurnFuture<'a>>,
    is_under_way: bool,
}

impl<'a> FilteredMethod<'a> {
    #[inline(always)]
    fn launch(&mut self) -> &mut TurnFuture<'a> {
        self.future.get_or_insert_with(|| {
            // Panicking again drops the instance, which may be half-changed.
            let unlaunched = self.unlaunched.take();
            let (instance, arguments) = unlaunched.expect("a filter caught the method's panic");
            Launch::unpolled(|launch| self.launcher.call(instance, self.method, arguments, launch))
        })
    }
}

impl Next for FilteredMethod<'_> {
    fn begin(&mut self, headers: Headers) {
        self.is_under_way = true;
        with_running(|running| running.map(|running| running.set_headers(headers)));
    }

    #[inline(always)]
    fn poll_reply(&mut self, cx: &mut Context<'_>) -> Poll<Reply> {
        let reply = ready!(match self.unlaunched.take() {
            Some((instance, arguments)) => Launch::poll_first(cx.waker(), &mut self.future, |it| {
                self.launcher.call(instance, self.method, arguments, it)
            }),
            None => Pin::new(self.launch()).poll(cx),
        });
        self.is_under_way = false;
        Poll::Ready(reply)
    }

    fn arguments(&self) -> Arguments<'_> {
        if let Some((_, arguments)) = &self.unlaunched {
            return Arguments::Of(self.method, arguments);
        }
        let kept = with_running(|running| {
            let (running, index) = (running?, self.method.index);
            let own = running.entry().interface().methods.get(index)?;
            Some(Arguments::Encoded(own, running.transaction()?.arguments()))
        });
        kept.unwrap_or(Arguments::Hidden)
    }

    fn caller(&self) -> Option<Caller> {
        Some(with_running(|running| {
            running.map_or(Caller::Unknown, |it| it.envelope().0.caller())
        }))
    }
}

/// Runs a method inside the incoming filters. Once begun it runs to its end, whatever they do.
#[inline(always)]
#[allow(
    clippy::manual_async_fn,
    reason = "an `async fn` would hold its arguments twice"
)]
fn filtered(
    entry: LentEntry,
    one_way: bool,
    peer: Option<Arc<Peer>>,
    mut state: ChainState<FilteredMethod<'_>>,
) -> impl Future<Output = Reply> {
    async move {
        let info = &CallInfo {
            direction: Direction::Incoming,
            // SAFETY: this is the future that it was lent to, and `info` goes when that ends.
            entry: unsafe { entry.get() },
            method: state.next.method,
            one_way,
            peer,
        };
        // A filter that hung would otherwise keep the grain from every later call.
        let from_now = move || Instant::now().checked_add(info.entry.home()?.0.config.call_timeout);
        let limit = move |progress| match progress {
            Progress::Held => with_running(|running| running?.deadline()).or_else(from_now),
            Progress::Proceeding => None,
            Progress::Abandoned | Progress::Replied => from_now(),
        };
        // A transaction hears of a refusal through its turn, which begins with the launch.
        if info.method.is_transactional() {
            state.next.launch();
        }
        let reply = filter::apply(info, &mut state, limit).await;
        if state.next.is_under_way {
            state.next.launch().await;
        }
        reply
    }
}
