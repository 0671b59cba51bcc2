//! Many readings as a few numbers.

use std::mem;

use orleans::Call;
use orleans::prelude::*;
use serde::{Deserialize, Serialize};

/// Some readings, in whole degrees. Summaries can be merged in any order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// How many there are.
    pub readings: u64,
    /// Their sum.
    pub sum: i64,
    /// The highest.
    pub highest: Option<i16>,
}

impl Summary {
    pub(crate) fn of(degrees: i16) -> Self {
        Self {
            readings: 1,
            sum: degrees.into(),
            highest: Some(degrees),
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.readings += other.readings;
        self.sum += other.sum;
        self.highest = self.highest.max(other.highest);
    }

    /// Empties it into the call that `add` makes. It is kept for next time only if that call
    /// certainly did not run, so no reading counts twice.
    pub(crate) async fn pass_on(&mut self, add: impl FnOnce(Self) -> Call<()>) -> Result<()> {
        if self.readings == 0 {
            return Ok(());
        }
        let passed = mem::take(self);
        add(passed).await.inspect_err(|error| {
            if error.outcome() == Outcome::NotRun {
                *self = passed;
            }
        })
    }
}
