//! Busy work of a known length, for slowing a grain on purpose.

use std::hint::black_box;
use std::time::Instant;

/// A number of steps of arithmetic; none by default.
///
/// It counts steps because a look at the clock takes as long as a whole direct call.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    steps: u64,
}

impl Work {
    /// Work that takes this machine about `nanoseconds`.
    pub fn lasting(nanoseconds: f64) -> Self {
        const TRIAL: Work = Work { steps: 20_000 };
        if nanoseconds <= 0.0 {
            return Self::default();
        }
        // Noise only ever adds time, so the fastest of many short trials is the one that repeats.
        let trials = (0..100).map(|_| {
            let began = Instant::now();
            TRIAL.burn();
            began.elapsed().as_nanos().max(1)
        });
        let step = trials.min().unwrap_or(1) as f64 / TRIAL.steps as f64;
        Self {
            steps: (nanoseconds / step).round() as u64,
        }
    }

    /// Work of the same instructions in every process.
    pub fn of_steps(steps: u64) -> Self {
        Self { steps }
    }

    /// Does the work.
    #[inline]
    pub fn burn(self) {
        if self.steps > 0 {
            black_box(chain(black_box(self.steps)));
        }
    }
}

/// Each step needs the last, so neither the compiler nor the processor can shorten it.
#[inline(never)]
fn chain(steps: u64) -> u64 {
    (0..steps).fold(steps, |state, _| state.wrapping_mul(state) ^ 0x5555)
}
