//! What the author of a grain writes against.

mod background;
mod context;
mod invocation;
mod returned;
mod services;
mod topic_event;
mod vtable;

use std::pin::Pin;
use std::task::{self, Poll};

use orleans_core::{Error, ErrorKind, Result};

pub use self::background::{Timer, Turn};
pub use self::context::Context;
pub use self::invocation::{Dispatch, Fallible, Invocation};
pub use self::returned::{Plain, Probe, Returned};
pub use self::services::Services;
pub use self::topic_event::TopicEvent;
pub(crate) use self::vtable::grain_type;
use crate::call::reference::GrainRef;
use crate::config::GrainOptions;
use crate::message::{DeactivationReason, Reminder};

/// A virtual actor: a type with one instance per key, made on demand and run one turn at a time.
///
/// A grain also implements the trait of its interface, whose reference is [`Ref`](Self::Ref).
///
/// ```
/// use orleans::prelude::*;
///
/// #[orleans::interface(name = "greeter", key = String)]
/// trait Greeter {
///     async fn greet(&self) -> String;
/// }
///
/// struct GreeterGrain {
///     name: String,
/// }
///
/// impl Grain for GreeterGrain {
///     type Ref = GreeterRef;
///
///     async fn activate(cx: Context<Self>) -> Result<Self> {
///         Ok(Self { name: cx.key().clone() })
///     }
/// }
///
/// impl Greeter for GreeterGrain {
///     async fn greet(&self) -> String {
///         format!("Hello, {}", self.name)
///     }
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<()> {
/// let silo = Silo::builder().grain::<GreeterGrain>().start().await?;
/// assert_eq!(silo.client().grain::<GreeterRef>("Ada").greet().await?, "Hello, Ada");
/// # silo.shutdown().await }
/// ```
pub trait Grain: Sized + Send + Sync + 'static {
    /// The reference that `#[orleans::interface]` wrote for the grain's interface.
    type Ref: GrainRef + Dispatch<Self>;

    /// Makes the instance, before its first call. If it fails, so do the calls that wait for it,
    /// as `ActivationFailed`, and the next call tries again.
    fn activate(cx: Context<Self>) -> impl Future<Output = Result<Self>> + Send;

    /// How the silo treats grains of this type.
    fn options() -> GrainOptions {
        GrainOptions::new()
    }

    /// The services that it needs, as in `Services::new().need::<Mailer>()`. A silo that lacks one
    /// fails to start, as `Config`.
    fn services() -> Services {
        Services::new()
    }

    /// Runs as the last turn of an instance that ends in good order. An error is logged.
    ///
    /// It doesn't run after a panic, a failed write or a crash, so save what matters when it changes.
    fn on_deactivate(
        &mut self,
        reason: DeactivationReason,
    ) -> impl Future<Output = Result<()>> + Send {
        let _ = reason;
        async { Ok(()) }
    }

    /// Runs when one of the grain's [reminders](Context::reminders) is due, at least once for each
    /// tick.
    ///
    /// If it fails or panics, it runs again with the same [`occurrence`](Reminder::occurrence),
    /// after a pause that doubles from a second to a minute. The default fails, so that no reminder
    /// is lost to a build that doesn't know of it.
    fn on_reminder(&mut self, reminder: Reminder) -> impl Future<Output = Result<()>> + Send {
        let _ = reminder;
        let message = "the grain has a reminder, but does not implement `on_reminder`";
        async move { Err(Error::not_run(ErrorKind::Config, message)) }
    }

    /// Runs for each event of the [topics](crate::Topic) that the grain subscribes to, in order.
    ///
    /// It is a transaction, which several events may share, so each takes effect once although this
    /// may run again. An event that fails ten times becomes a dead letter, and pauses that
    /// subscription. Events for a grain that doesn't implement this wait for a build that does.
    fn on_topic(&mut self, event: TopicEvent) -> impl Future<Output = Result<()>> + Send {
        let _ = event;
        NoTopics
    }
}

/// The future of the default `on_topic`, by which a silo tells that a grain has none of its own.
struct NoTopics;

impl Future for NoTopics {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, _: &mut task::Context<'_>) -> Poll<Result<()>> {
        let message = "the grain does not implement `on_topic`";
        Poll::Ready(Err(Error::not_run(ErrorKind::Config, message)))
    }
}
