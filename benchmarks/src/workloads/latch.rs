//! How a program of one-way messages tells its caller that it has finished, and with what result.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::sync::Notify;

/// As long as a call's default timeout. Only a program that has lost a message takes this long.
const PATIENCE: Duration = Duration::from_secs(30);

/// Waits for a number of parties, and checks the sum of their results. It can be used again.
#[derive(Clone)]
pub(super) struct Latch(Arc<Shared>);

/// A caller that sets actors going, and then waits for their latch.
pub(super) struct Latched<T>(pub T, pub Latch);

struct Shared {
    parties: u64,
    expected: u64,
    arrived: AtomicU64,
    sum: AtomicU64,
    complete: Notify,
}

impl Latch {
    pub fn new(parties: u64, expected: u64) -> Self {
        Self(Arc::new(Shared {
            parties,
            expected,
            arrived: AtomicU64::new(0),
            sum: AtomicU64::new(0),
            complete: Notify::new(),
        }))
    }

    pub fn arrive(&self, result: u64) {
        self.0.sum.fetch_add(result, Relaxed);
        // Pairs with the other parties' increments, so that the last passes all results to `wait`.
        if self.0.arrived.fetch_add(1, AcqRel) + 1 == self.0.parties {
            self.0.complete.notify_one();
        }
    }

    pub async fn wait(&self) -> Result<()> {
        let Shared {
            parties, expected, ..
        } = *self.0;
        let completion = tokio::time::timeout(PATIENCE, self.0.complete.notified()).await;
        let arrived = self.0.arrived.swap(0, Relaxed);
        let sum = self.0.sum.swap(0, Relaxed);
        ensure!(
            completion.is_ok() && arrived == parties,
            "{arrived} actors finished, and not {parties}"
        );
        ensure!(sum == expected, "the result is {sum}, and not {expected}");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_the_right_sum_from_the_right_number_of_parties_passes() {
        let latch = Latch::new(2, 7);
        for (results, expected) in [
            (&[3, 4][..], Ok(())),
            (&[3, 5], Err("the result is 8, and not 7")),
            (&[3, 4, 0], Err("3 actors finished, and not 2")),
            (&[7, 0], Ok(())),
        ] {
            results.iter().for_each(|&result| latch.arrive(result));
            let outcome = latch.wait().await.map_err(|error| error.to_string());
            assert_eq!(outcome, expected.map_err(str::to_owned));
        }
    }
}
