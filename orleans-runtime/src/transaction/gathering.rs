//! Holds a batch back for the callers that the last one has just answered.
//!
//! Callers that each wait for a commit split into two crowds, which take turns. On a slow disk that
//! halves their rate. So if they have been coming straight back, the next batch waits for them.

use std::time::Duration;

use tokio::time::Instant;

/// A quicker commit gains more from overlapping with the callers' turns than from their company.
const SLOW_COMMIT: Duration = Duration::from_millis(2);
/// They are waited for a third of the commit's time, and for no longer than this after a stall.
const LONGEST_WAIT: Duration = Duration::from_millis(5);
/// Callers are waited for once they have come back in time after this many commits in a row.
const HABIT: u8 = 3;

#[derive(Default)]
pub(super) struct Gathering {
    /// How many of the answered callers have yet to come back, and when that is too late. Any seal
    /// counts as one of them.
    missing: Option<(usize, Instant)>,
    /// After how many commits in a row they came back in time.
    streak: u8,
}

impl Gathering {
    /// Notes that a commit, which `took` so long, is about to answer `callers`.
    pub(super) fn expect(&mut self, callers: usize, took: Duration) {
        if self.missing.take().is_some() {
            self.streak = 0;
        }
        if callers > 0 && took >= SLOW_COMMIT {
            self.missing = Some((callers, Instant::now() + LONGEST_WAIT.min(took / 3)));
        }
    }

    /// Gives whether this seal was the last that was missing.
    pub(super) fn note_seal(&mut self) -> bool {
        let Some((callers, limit)) = &mut self.missing else {
            return false;
        };
        *callers -= 1;
        if *callers > 0 {
            return false;
        }
        self.streak = match Instant::now() <= *limit {
            true => self.streak.saturating_add(1),
            false => 0,
        };
        self.missing = None;
        true
    }

    /// Until when the next batch waits, if it does.
    pub(super) fn waits_until(&self) -> Option<Instant> {
        let (_, limit) = self.missing.filter(|_| self.streak >= HABIT)?;
        (Instant::now() < limit).then_some(limit)
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    const COMMIT: Duration = Duration::from_millis(9);

    /// Has two callers come back `after` a commit. Gives whether the next batch waited for them.
    async fn is_waited_for(gathering: &mut Gathering, took: Duration, after: Duration) -> bool {
        gathering.expect(2, took);
        let waits = gathering.waits_until().is_some();
        advance(after).await;
        assert!(!gathering.note_seal());
        assert_eq!(gathering.note_seal(), took >= SLOW_COMMIT);
        assert_eq!(gathering.waits_until(), None);
        waits
    }

    #[tokio::test(start_paused = true)]
    async fn only_callers_that_keep_coming_straight_back_are_waited_for() {
        let (mut gathering, mut waits) = (Gathering::default(), Vec::new());
        for millis in [0, 1, 3, 0, 4, 0, 0, 0, 0] {
            let after = Duration::from_millis(millis);
            waits.push(u8::from(is_waited_for(&mut gathering, COMMIT, after).await));
        }
        assert_eq!(waits, [0, 0, 0, 1, 1, 0, 0, 0, 1]);
        assert!(!is_waited_for(&mut gathering, SLOW_COMMIT / 2, Duration::ZERO).await);
    }

    #[tokio::test(start_paused = true)]
    async fn callers_that_stay_away_hold_up_one_batch_briefly() {
        for (took, wait) in [(COMMIT, COMMIT / 3), (1000 * COMMIT, LONGEST_WAIT)] {
            let mut gathering = Gathering::default();
            for _ in 0..HABIT {
                is_waited_for(&mut gathering, COMMIT, Duration::ZERO).await;
            }
            gathering.expect(2, took);
            assert_eq!(gathering.waits_until(), Some(Instant::now() + wait));
            advance(wait).await;
            assert_eq!(gathering.waits_until(), None);
            gathering.expect(2, COMMIT);
            assert_eq!(gathering.waits_until(), None);
        }
    }
}
