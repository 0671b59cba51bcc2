//! Timers, and slow work outside turns.

use std::panic::{AssertUnwindSafe, resume_unwind};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use orleans_core::{ErrorKind, Result};
use tokio::time::{MissedTickBehavior, interval_at, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::context::{FOREVER, from_now};
use super::{Context, Grain};
use crate::engine::{Access, Generation, GrainEntry, Job, TurnFuture};
use crate::message::{Reply, TurnKind};

/// How often a tick that is held back checks whether its grain is in use again.
const HELD_TICK_PAUSE: Duration = Duration::from_millis(100);

/// A timer, or spawned work, that ends with its activation. Dropping this handle doesn't stop it.
///
/// ```
/// # use orleans::prelude::*;
/// # use std::time::Duration;
/// # #[orleans::interface(name = "countdown", key = ())]
/// # trait Countdown { async fn left(&self) -> u32; }
/// # impl Countdown for CountdownGrain { async fn left(&self) -> u32 { self.left } }
/// struct CountdownGrain {
///     left: u32,
///     timer: orleans::Timer,
/// }
///
/// impl Grain for CountdownGrain {
///     type Ref = CountdownRef;
///
///     async fn activate(cx: Context<Self>) -> Result<Self> {
///         Ok(Self { left: 3, timer: cx.every(Duration::from_secs(1), Self::tick) })
///     }
/// }
///
/// impl CountdownGrain {
///     async fn tick(&mut self) {
///         self.left -= 1;
///         if self.left == 0 {
///             self.timer.cancel();
///         }
///     }
/// }
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<()> {
/// # let silo = Silo::builder().grain::<CountdownGrain>().start().await?;
/// # let countdown = silo.client().grain::<CountdownRef>(());
/// # assert_eq!(countdown.left().await?, 3);
/// # tokio::time::sleep(Duration::from_secs(10)).await;
/// # assert_eq!(countdown.left().await?, 0);
/// # silo.shutdown().await }
/// ```
#[derive(Clone, Debug)]
pub struct Timer(CancellationToken);

impl Timer {
    /// Stops it. A turn that has begun runs on, and no other begins.
    pub fn cancel(&self) {
        self.0.cancel();
    }
}

/// What a timer can run: an async method or closure that takes `&G` or `&mut G`, and returns `()`
/// or `Result<()>`. An error is logged.
///
/// `M` only tells those forms apart, and is inferred. `A` is what follows the grain in the
/// arguments: nothing for a timer, and the output for [`Context::spawn`].
///
/// It can't be implemented outside this crate.
#[diagnostic::on_unimplemented(
    message = "`{Self}` can't run as a turn of `{G}`",
    note = "use an async method that takes `&self` or `&mut self` and returns `()` or `Result<()>`, \
            or a closure such as `async move |grain: &mut Self| ...`"
)]
pub trait Turn<'a, G, M, A = ()>: Send + 'static {
    #[doc(hidden)]
    const EXCLUSIVE: bool;

    #[doc(hidden)]
    fn begin(self, grain: Access<'a>, arguments: A) -> TurnFuture<'a>;
}

mod marker {
    use super::Result;

    pub struct Exclusive;
    pub struct Shared;

    pub trait Ending: 'static {
        fn into_result(self) -> Result<()>;
    }

    impl Ending for () {
        fn into_result(self) -> Result<()> {
            Ok(())
        }
    }

    impl Ending for Result<()> {
        fn into_result(self) -> Result<()> {
            self
        }
    }
}

macro_rules! turn_form {
    ($marker:ident, $exclusive:literal, $access:ident, $grain:ty $(, $argument:ident: $type:ident)?) => {
        impl<'a, G, F, Fut, O $(, $type)?> Turn<'a, G, (marker::$marker, O), ($($type,)?)> for F
        where
            G: Grain,
            F: FnOnce($grain $(, $type)?) -> Fut + Send + 'static,
            Fut: Future<Output = O> + Send + 'a,
            O: marker::Ending,
            $($type: Send + 'static,)?
        {
            const EXCLUSIVE: bool = $exclusive;

            fn begin(self, grain: Access<'a>, ($($argument,)?): ($($type,)?)) -> TurnFuture<'a> {
                let grain = grain.$access();
                TurnFuture::new(async move {
                    Reply::done(self(grain $(, $argument)?).await.into_result())
                })
            }
        }
    };
}

turn_form!(Exclusive, true, exclusive, &'a mut G);
turn_form!(Shared, false, shared, &'a G);
turn_form!(Exclusive, true, exclusive, &'a mut G, output: T);

impl<G: Grain> Context<G> {
    /// Runs `turn` once, after `delay`. It doesn't keep the grain from idle collection.
    ///
    /// A method that sets its own timer again must do so through a plain `fn`, because the compiler
    /// can't otherwise tell that its future is `Send`:
    ///
    /// ```
    /// # use orleans::prelude::*;
    /// # const DELAY: std::time::Duration = std::time::Duration::from_secs(1);
    /// # #[orleans::interface(name = "clock", key = ())]
    /// # trait Clock { async fn start(&self); }
    /// # struct ClockGrain { cx: Context<Self> }
    /// # impl Grain for ClockGrain {
    /// #     type Ref = ClockRef;
    /// #     async fn activate(cx: Context<Self>) -> Result<Self> { Ok(Self { cx }) }
    /// # }
    /// # impl Clock for ClockGrain { async fn start(&self) { self.arm() } }
    /// impl ClockGrain {
    ///     fn arm(&self) {
    ///         self.cx.after(DELAY, Self::tick);
    ///     }
    ///
    ///     async fn tick(&mut self) {
    ///         self.arm();
    ///     }
    /// }
    /// # fn main() {}
    /// ```
    pub fn after<M, F: for<'a> Turn<'a, G, M>>(&self, delay: Duration, turn: F) -> Timer {
        let due = from_now(delay);
        self.in_background(|background| async move {
            sleep_until(due).await;
            background.run("timer", turn, || ()).await;
        })
    }

    /// Runs `turn` every `period`, which is at least a millisecond, starting one period from now.
    ///
    /// Ticks don't drift, and those that are missed while one waits or runs become a single tick.
    /// They don't keep the grain from idle collection.
    pub fn every<M, F: for<'a> Turn<'a, G, M> + Clone>(&self, period: Duration, turn: F) -> Timer {
        let period = period.clamp(Duration::from_millis(1), FOREVER);
        let first = from_now(period);
        self.in_background(|background| async move {
            let mut ticks = interval_at(first, period);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
            loop {
                ticks.tick().await;
                background.run("timer", turn.clone(), || ()).await;
            }
        })
    }

    /// Runs `work` outside any turn, and then gives its output to `then`, a `&mut self` turn.
    ///
    /// The work is dropped when the activation ends, and doesn't keep it from idle collection: use
    /// [`keep_alive`](Self::keep_alive) for that. If it panics, so does the turn.
    pub fn spawn<T, M, F>(&self, work: impl Future<Output = T> + Send + 'static, then: F) -> Timer
    where
        T: Send + 'static,
        F: for<'a> Turn<'a, G, M, (T,)>,
    {
        self.in_background(|background| async move {
            let output = AssertUnwindSafe(work).catch_unwind().await;
            let arguments = || (output.unwrap_or_else(|panic| resume_unwind(panic)),);
            background.run("spawn", then, arguments).await;
        })
    }

    fn in_background<F>(&self, task: impl FnOnce(Background) -> F) -> Timer
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let node = self.entry.node();
        let lifecycle = &self.entry.lifecycle;
        let tied = lifecycle.with_resources(self.generation, &node.contentions, |t| {
            t.ended.child_token()
        });
        let (Some(stop), Some(silo)) = (tied, &node.silo) else {
            return Timer(CancellationToken::new());
        };
        let task = task(Background {
            entry: self.entry.clone(),
            generation: self.generation,
            stop: stop.clone(),
        });
        let task = stop.clone().run_until_cancelled_owned(task);
        silo.io_queue.runtime().spawn(task);
        crate::support::share_last_woken();
        Timer(stop)
    }
}

/// A task's way to run turns on the instance that started it.
struct Background {
    entry: Arc<GrainEntry>,
    generation: Generation,
    stop: CancellationToken,
}

impl Background {
    async fn run<G, M, A, F: for<'a> Turn<'a, G, M, A>>(
        &self,
        name: &'static str,
        turn: F,
        arguments: impl FnOnce() -> A + Send + 'static,
    ) {
        let exclusive = <F as Turn<'static, G, M, A>>::EXCLUSIVE;
        // Overlapping ticks could keep an idle grain busy for ever, and so from collection. They
        // wait here, since in the mailbox they would hold up the calls behind them.
        while !exclusive && self.entry.lifecycle.is_winding_down() {
            sleep(HELD_TICK_PAUSE).await;
        }
        let stop = self.stop.clone();
        let job = Job {
            name,
            kind: TurnKind::Timer,
            exclusive,
            generation: Some(self.generation),
            replaces_instance: false,
            begin: Box::new(move |grain| {
                TurnFuture::new(async move {
                    // A turn may have cancelled the timer while this one was queued.
                    if stop.is_cancelled() {
                        return Reply::Done;
                    }
                    let turn = turn.begin(grain, arguments());
                    turn.await
                })
            }),
        };
        if let Reply::Error(error) = self.entry.clone().run_job(job).await
            && error.kind() != ErrorKind::ShuttingDown
        {
            tracing::warn!(grain = %self.entry, turn = name, error = %format_args!("{error:#}"), "a turn with no caller failed");
        }
    }
}
