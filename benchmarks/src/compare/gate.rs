//! The decision: from paired slices to a verdict. It knows no process and no clock.
//!
//! Two processes of one binary differ for life, in memory layout and hash seeds, so more slices of
//! the same two say nothing about that difference. One observation is therefore the log ratio
//! of one *pair of process starts*. Observations are independent, and as means nearly normal.

use anyhow::Result;
use orleans_bench::report::Interval;
use orleans_bench::statistics::Mean;
use serde::Serialize;

/// No verdict on fewer observations, whose spread could be small by luck of a skewed noise.
const FEWEST_STARTS: u32 = 8;

/// How far every start of one side must be above every start of the other, in allocations a call.
const ALLOCATION_MARGIN: f64 = 0.1;

/// One of the two things compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Before = 0,
    After = 1,
}

/// Both sides, in random order.
pub fn either_order(random: &mut fastrand::Rng) -> [Side; 2] {
    if random.bool() {
        [Side::Before, Side::After]
    } else {
        [Side::After, Side::Before]
    }
}

/// One observation: `ln(after / before)` of the rate, taken in two ways.
#[derive(Clone, Copy, Debug)]
pub struct LogRatios {
    /// Of all the slices together. It sees every stall, and the machine's too.
    pub whole: f64,
    /// The mean over the middle half of the pairs. It is sharper, and blind to rare stalls.
    pub typical: f64,
}

/// Runs `pairs` of slices. `slice` gives the calls and the seconds of one.
pub fn observe(
    pairs: usize,
    random: &mut fastrand::Rng,
    mut slice: impl FnMut(Side) -> Result<(f64, f64)>,
) -> Result<LogRatios> {
    let log_ratio =
        |[before, after]: [(f64, f64); 2]| (after.0 / after.1 / (before.0 / before.1)).ln();
    let (mut totals, mut logs) = ([(0.0, 0.0); 2], Vec::new());
    for _ in 0..pairs {
        let mut pair = [(0.0, 0.0); 2];
        for side in either_order(random) {
            let (calls, seconds) = slice(side)?;
            pair[side as usize] = (calls, seconds);
            totals[side as usize].0 += calls;
            totals[side as usize].1 += seconds;
        }
        logs.push(log_ratio(pair));
    }
    logs.sort_by(f64::total_cmp);
    let middle: Mean = logs[pairs / 4..pairs - pairs / 4].iter().copied().collect();
    Ok(LogRatios {
        whole: log_ratio(totals),
        typical: middle.value(),
    })
}

/// The answer, ordered so that the worst of several is their maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    NoRegression,
    CannotTell,
    Regression,
}

impl Verdict {
    pub fn exit_status(self) -> u8 {
        match self {
            Self::NoRegression => 0,
            Self::Regression => 1,
            Self::CannotTell => 3,
        }
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::NoRegression => "no regression",
            Self::Regression => "regression",
            Self::CannotTell => "can't tell",
        }
    }
}

/// The evidence about one mode. It may be asked for its verdict after every observation.
#[derive(Clone, Debug)]
pub struct Gate {
    threshold: f64,
    alpha: f64,
    whole: Mean,
    typical: Mean,
    most_allocations_before: f64,
    fewest_allocations_after: f64,
}

impl Gate {
    /// A gate against slowdowns past the fraction `threshold`, wrong with probability `alpha`.
    pub fn new(threshold: f64, alpha: f64) -> Self {
        Self {
            threshold,
            alpha,
            whole: Mean::default(),
            typical: Mean::default(),
            most_allocations_before: 0.0,
            fewest_allocations_after: f64::INFINITY,
        }
    }

    /// Adds one pair of starts: what [`observe`] gave, and each side's allocations a call.
    pub fn add(&mut self, log_ratios: LogRatios, [before, after]: [f64; 2]) {
        self.whole.add(log_ratios.whole);
        self.typical.add(log_ratios.typical);
        self.most_allocations_before = self.most_allocations_before.max(before);
        self.fewest_allocations_after = self.fewest_allocations_after.min(after);
    }

    pub fn starts(&self) -> u32 {
        self.whole.count()
    }

    /// The rate after over the rate before.
    pub fn ratio(&self) -> Interval {
        self.whole
            .exp_interval(self.whole.anytime_error(self.alpha))
    }

    /// The same in typical slices.
    pub fn typical_ratio(&self) -> Interval {
        self.typical
            .exp_interval(self.typical.anytime_error(self.alpha))
    }

    pub fn allocates_more(&self) -> bool {
        let allowed = self.most_allocations_before * (1.0 + self.threshold) + ALLOCATION_MARGIN;
        self.starts() >= FEWEST_STARTS && self.fewest_allocations_after > allowed
    }

    pub fn verdict(&self) -> Verdict {
        let (ratio, limit) = (self.ratio(), 1.0 - self.threshold);
        // Each interval is too low with half of `alpha`. A slower typical call is a regression too,
        // unless the change seems to gain more by ending stalls.
        let is_slower =
            ratio.high < limit || (self.typical_ratio().high < limit && ratio.estimate < limit);
        if self.starts() < FEWEST_STARTS {
            Verdict::CannotTell
        } else if is_slower || self.allocates_more() {
            Verdict::Regression
        } else if ratio.low > limit {
            Verdict::NoRegression
        } else {
            Verdict::CannotTell
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use orleans_bench::statistics::normal;

    /// What the default two minutes allow, at half a second for each.
    const MOST_STARTS: u32 = 240;
    const RUNS: usize = 500;

    /// A machine whose speed wanders threefold, whose processes each have a bias for life, and
    /// which loses up to two thirds of one slice in twenty.
    fn simulate(true_ratio: f64, process_bias: f64, seed: u64) -> Gate {
        let mut order = fastrand::Rng::with_seed(seed);
        let mut noise = order.fork();
        let mut gate = Gate::new(0.05, 0.05);
        let mut drift = 0.0;
        while gate.verdict() == Verdict::CannotTell && gate.starts() < MOST_STARTS {
            let levels =
                [1.0, true_ratio].map(|level| level * (process_bias * normal(&mut noise)).exp());
            let slice = |side: Side| {
                drift = 0.98 * drift + 0.05 * normal(&mut noise);
                let kept = if noise.f64() < 0.05 {
                    1.0 - 0.67 * noise.f64()
                } else {
                    1.0
                };
                Ok((
                    levels[side as usize] * kept * (drift + 0.05 * normal(&mut noise)).exp(),
                    1.0,
                ))
            };
            gate.add(observe(8, &mut order, slice).unwrap(), [1.0, 1.0]);
        }
        gate
    }

    /// The share of runs that end in `verdict`, and the median number of starts.
    fn outcomes(true_ratio: f64, process_bias: f64, verdict: Verdict) -> (f64, u32) {
        let mut gates: Vec<_> = (0..RUNS)
            .map(|seed| simulate(true_ratio, process_bias, seed as u64))
            .collect();
        gates.sort_by_key(Gate::starts);
        let count = gates
            .iter()
            .filter(|gate| gate.verdict() == verdict)
            .count();
        (count as f64 / RUNS as f64, gates[RUNS / 2].starts())
    }

    #[test]
    fn a_tenth_slower_is_flagged_and_soon() {
        let (flagged, starts) = outcomes(0.9, 0.03, Verdict::Regression);
        assert!(flagged >= 0.98 && starts <= 30, "{flagged} after {starts}");
    }

    #[test]
    fn identical_builds_pass_and_soon() {
        let (passed, starts) = outcomes(1.0, 0.03, Verdict::NoRegression);
        assert!(passed >= 0.98 && starts <= 30, "{passed} after {starts}");
    }

    #[test]
    fn processes_that_differ_widely_raise_no_false_alarms() {
        let (flagged, _) = outcomes(1.0, 0.2, Verdict::Regression);
        assert!(flagged <= 0.02, "{flagged}");
    }

    #[test]
    fn peeking_at_the_very_threshold_stays_within_alpha() {
        let (undecided, _) = outcomes(0.95, 0.03, Verdict::CannotTell);
        assert!(undecided >= 0.95, "{undecided}");
    }

    #[test]
    fn rare_stalls_count_whether_they_come_or_go() {
        // One slice in ten lasts three times as long, on one side.
        let verdict = |stalls: Side, usual_ratio: f64| {
            let (mut order, mut noise) = (fastrand::Rng::with_seed(1), fastrand::Rng::with_seed(2));
            let mut gate = Gate::new(0.05, 0.05);
            while gate.verdict() == Verdict::CannotTell && gate.starts() < MOST_STARTS {
                let slice = |side: Side| {
                    let seconds = if side == stalls && noise.u8(..10) == 0 {
                        3.0
                    } else {
                        1.0
                    };
                    Ok((
                        [1.0, usual_ratio][side as usize] * (0.01 * normal(&mut noise)).exp(),
                        seconds,
                    ))
                };
                gate.add(observe(32, &mut order, slice).unwrap(), [1.0, 1.0]);
            }
            gate.verdict()
        };
        assert_eq!(verdict(Side::After, 1.0), Verdict::Regression);
        assert_eq!(verdict(Side::Before, 0.9), Verdict::NoRegression);
    }

    #[test]
    fn one_more_allocation_is_a_regression_at_any_speed() {
        let verdict = |allocations| {
            let mut gate = Gate::new(0.05, 0.05);
            (0..FEWEST_STARTS).for_each(|_| {
                gate.add(
                    LogRatios {
                        whole: 0.5,
                        typical: 0.5,
                    },
                    allocations,
                )
            });
            gate.verdict()
        };
        assert_eq!(verdict([0.0, 1.0]), Verdict::Regression);
        assert_eq!(verdict([3.0, 4.0]), Verdict::Regression);
        assert_eq!(verdict([0.0, 0.01]), Verdict::NoRegression);
    }
}
