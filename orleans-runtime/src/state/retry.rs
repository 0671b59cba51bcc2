//! Carries a grain's operation on the store through a short outage.

use std::time::Duration;

use orleans_core::store::is_transient;
use orleans_core::{Error, ErrorKind, Result};
use tokio::time::{Instant, sleep_until};

use crate::engine::{
    Generation, GrainEntry, SiloState, StoreFailure, instance_ended, remember_store_failure, trace,
    with_running,
};
use crate::transport::Backoff;

/// Retries leave together on a beat, so that they share batches.
const BEAT: Duration = Duration::from_millis(20);

/// Makes an attempt, and more for as long as they fail without effect and there is time left.
///
/// No attempt follows the end of the instance. `name` is that of its span.
pub(crate) fn with_retries<T, F: Future<Output = Result<T>>>(
    name: &'static str,
    entry: &GrainEntry,
    generation: Generation,
    attempt: impl Fn() -> F,
) -> impl Future<Output = Result<T>> {
    trace::at_store(
        &entry.node().tracer,
        name,
        retrying(entry, generation, attempt),
    )
}

async fn retrying<T, F: Future<Output = Result<T>>>(
    entry: &GrainEntry,
    generation: Generation,
    attempt: impl Fn() -> F,
) -> Result<T> {
    let mut operation = Operation {
        entry,
        generation,
        began: Instant::now(),
        backoff: Backoff::new(),
        store_failure: Some(StoreFailure::Unanswered),
    };
    let result = loop {
        match attempt().await {
            // Boxed, so that the timer takes no room in every turn that uses the store.
            Err(error) if is_transient(&error) => match Box::pin(operation.pause(error)).await {
                Ok(()) => {}
                Err(error) => break Err(error),
            },
            result => break result,
        }
    };
    let has_failed = matches!(&result, Err(error) if error.kind() == ErrorKind::Storage);
    operation.store_failure = has_failed.then_some(StoreFailure::Failed);
    if has_failed && let Some((silo, _)) = entry.home() {
        note_store_failure(silo);
    }
    result
}

fn note_store_failure(silo: &SiloState) {
    if let Some(shards) = &silo.shards {
        shards.note_store_failure();
    }
}

fn next_beat(epoch: Instant, time: Instant) -> Instant {
    let past_beat = (time - epoch).as_nanos() % BEAT.as_nanos();
    time + BEAT - Duration::from_nanos(past_beat as u64)
}

struct Operation<'a> {
    entry: &'a GrainEntry,
    generation: Generation,
    /// What its time is counted from.
    began: Instant,
    backoff: Backoff,
    /// What the instance is told when this is dropped.
    store_failure: Option<StoreFailure>,
}

impl Operation<'_> {
    /// Waits until the next attempt is due, or gives the reason why there is none.
    async fn pause(&mut self, error: Error) -> Result<()> {
        let (silo, _) = self.entry.home().ok_or_else(instance_ended)?;
        // No write of a poisoned instance can succeed.
        if !self.entry.lifecycle.is_sound(self.generation) {
            return Err(error);
        }
        self.store_failure = Some(StoreFailure::Failed);
        note_store_failure(silo);
        let now = Instant::now();
        let allowed = self.time_allowed(silo, now);
        // The last tenth is for the error to reach the caller, who would otherwise see a timeout.
        let left = (allowed - allowed / 10).saturating_sub(now - self.began);
        if left.is_zero() {
            return Err(error);
        }
        tracing::debug!(grain = %self.entry, %error, "the store failed, and will be tried again");
        let due = now + self.backoff.next_pause().min(left);
        sleep_until(next_beat(silo.clock.epoch(), due)).await;
        let is_alive = self.entry.lifecycle.generation() == Some(self.generation);
        is_alive.then_some(()).ok_or_else(instance_ended)
    }

    fn time_allowed(&mut self, silo: &SiloState, now: Instant) -> Duration {
        let turn = with_running(|turn| turn.map(|turn| (turn.deadline(), turn.is_activation())));
        match turn {
            Some((Some(deadline), _)) => deadline.saturating_duration_since(self.began),
            Some((None, true)) => silo.config.activate_timeout,
            // Nobody waits for it, and nothing else could run while the silo is paused.
            _ => {
                if silo.shards.as_ref().is_some_and(|it| !it.has_lease()) {
                    self.began = now;
                }
                silo.config.call_timeout
            }
        }
    }
}

impl Drop for Operation<'_> {
    fn drop(&mut self) {
        if let Some(store_failure) = self.store_failure {
            remember_store_failure(self.entry, self.generation, store_failure);
        }
    }
}
