//! Erases a grain's type for the engine.

use std::any::type_name;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use orleans_core::queue::Contentions;
use orleans_core::{Error, ErrorKind, Outcome, Result};

use super::invocation::Borrowed;
use super::{Context, Dispatch, Grain, Invocation, NoTopics, TopicEvent};
use crate::call::reference::GrainRef;
use crate::engine::{
    Access, Generation, GrainEntry, GrainType, GrainVtable, Launcher, TurnFuture, box_instance,
};
use crate::message::{AnyValue, DeactivationReason, Reminder, Reply};

/// Describes `G` as the silo's grain type number `index`.
pub(crate) fn grain_type<G: Grain>(index: u16, contentions: &Contentions) -> GrainType {
    let vtable = GrainVtable {
        activate: activate::<G>,
        methods: Launcher {
            exclusive: |grain, method, arguments, launch| {
                let grain = Borrowed::Exclusive(Access::Exclusive(grain).exclusive());
                G::Ref::dispatch(Invocation::new(grain, method, arguments, launch))
            },
            shared: |grain, method, arguments, launch| {
                let grain = Borrowed::Shared(Access::Shared(grain).shared());
                G::Ref::dispatch(Invocation::new(grain, method, arguments, launch))
            },
        },
        remind: remind::<G>,
        on_topic: has_topics(G::on_topic).then_some(on_topic::<G>),
        deactivate: deactivate::<G>,
    };
    GrainType::new(
        index,
        G::Ref::__interface(),
        G::options(),
        vtable,
        contentions,
    )
}

fn activate<G: Grain>(
    entry: &Arc<GrainEntry>,
    generation: Generation,
    timeout: Duration,
) -> TurnFuture<'static> {
    let activations = entry
        .home()
        .map_or(0, |(silo, _)| silo.activations.load(Relaxed));
    let entry = entry.clone();
    TurnFuture::new(async move {
        let make = async { G::activate(Context::new(entry, generation)?).await };
        match within(timeout, make).await {
            Ok(grain) => Reply::Value(AnyValue::new(box_instance(grain, activations))),
            Err(error) => Reply::Error(error),
        }
    })
}

fn remind<G: Grain>(grain: Access<'_>, reminder: Reminder) -> TurnFuture<'_> {
    let grain = grain.exclusive::<G>();
    TurnFuture::new(async move { Reply::done(grain.on_reminder(reminder).await) })
}

/// Whether `on_topic` is the grain's own. Its future borrows the grain, so it has no `TypeId`.
fn has_topics<'a, G: 'a, F>(_: impl Fn(&'a mut G, TopicEvent) -> F) -> bool {
    type_name::<F>() != type_name::<NoTopics>()
}

fn on_topic<G: Grain>(grain: Access<'_>, event: AnyValue) -> TurnFuture<'_> {
    let grain = grain.exclusive::<G>();
    let handled = async move { grain.on_topic(event.open()?).await };
    TurnFuture::new(async move { Reply::done(handled.await) })
}

fn deactivate<G: Grain>(
    grain: Access<'_>,
    reason: DeactivationReason,
    timeout: Duration,
) -> TurnFuture<'_> {
    let grain = grain.exclusive::<G>();
    TurnFuture::new(async move { Reply::done(within(timeout, grain.on_deactivate(reason)).await) })
}

/// Bounds a hook's time. Most hooks never wait, and for those it sets no timer.
async fn within<T>(timeout: Duration, hook: impl Future<Output = Result<T>>) -> Result<T> {
    let mut hook = pin!(hook);
    if let Poll::Ready(result) = futures::poll!(&mut hook) {
        return result;
    }
    let finished = Box::pin(tokio::time::timeout(timeout, hook)).await;
    finished.unwrap_or_else(|_| {
        let message = format_args!("the hook did not finish within {timeout:?}");
        Err(Error::new(ErrorKind::Timeout, Outcome::Unknown, message))
    })
}
