//! How long to wait before trying again.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(20);
const LONGEST: Duration = Duration::from_secs(1);

/// Pauses that double up to a second, each cut by up to half so that peers don't return in step.
pub(crate) struct Backoff(Duration);

impl Backoff {
    pub(crate) fn new() -> Self {
        Self(FIRST)
    }

    pub(crate) fn next_pause(&mut self) -> Duration {
        let pause = self.0.mul_f64(1.0 - fastrand::f64() / 2.0);
        self.0 = (2 * self.0).min(LONGEST);
        pause
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_limit() {
        let mut backoff = Backoff::new();
        for millis in [20, 40, 80, 160, 320, 640, 1000, 1000] {
            let longest = Duration::from_millis(millis);
            assert!((longest / 2..=longest).contains(&backoff.next_pause()));
        }
    }
}
