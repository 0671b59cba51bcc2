//! Confidence intervals for the mean of independent observations.

use crate::report::Interval;

/// The running mean and variance of some observations, by Welford's method.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mean {
    count: u32,
    mean: f64,
    squared_deviations: f64,
}

impl Mean {
    /// Adds one observation.
    pub fn add(&mut self, observation: f64) {
        self.count += 1;
        let deviation = observation - self.mean;
        self.mean += deviation / f64::from(self.count);
        self.squared_deviations += deviation * (observation - self.mean);
    }

    /// The number of observations.
    pub fn count(&self) -> u32 {
        self.count
    }

    /// Their mean; NaN if there are none.
    pub fn value(&self) -> f64 {
        if self.count == 0 { f64::NAN } else { self.mean }
    }

    /// Half the width of Student's 95% interval, for a count that was fixed beforehand.
    pub fn error(&self) -> f64 {
        if self.count < 2 {
            return f64::INFINITY;
        }
        let n = f64::from(self.count);
        student_975(self.count - 1) * (self.squared_deviations / (n - 1.0) / n).sqrt()
    }

    /// Half the width of an interval that may be looked at after every observation: the chance
    /// that it *ever* misses the true mean of normal observations is at most `alpha`.
    ///
    /// It holds the means against which a t-test's likelihood ratio, averaged over a standard
    /// normal prior on the effect size, stays below `1 / alpha`. That average is a martingale
    /// whatever the variance, so Ville's inequality bounds its maximum.
    pub fn anytime_error(&self, alpha: f64) -> f64 {
        let n = f64::from(self.count);
        let root = (alpha * alpha / (n + 1.0)).powf(1.0 / n);
        let room = (n + 1.0) * root - 1.0;
        if room <= 0.0 {
            return f64::INFINITY;
        }
        (self.squared_deviations / n * (n + 1.0) * (1.0 - root) / room).sqrt()
    }

    /// For observations that are logarithms: their geometric mean, `error` to either side.
    pub fn exp_interval(&self, error: f64) -> Interval {
        let mean = self.value();
        Interval {
            estimate: mean.exp(),
            low: (mean - error).exp(),
            high: (mean + error).exp(),
        }
    }
}

impl FromIterator<f64> for Mean {
    fn from_iter<I: IntoIterator<Item = f64>>(observations: I) -> Self {
        let mut mean = Self::default();
        observations
            .into_iter()
            .for_each(|observation| mean.add(observation));
        mean
    }
}

/// The geometric mean of independent ratios, each with an interval that is symmetric in logarithms.
pub fn geometric_mean(ratios: &[Interval]) -> Interval {
    let logs: Mean = ratios.iter().map(|ratio| ratio.estimate.ln()).collect();
    let errors = ratios
        .iter()
        .map(|ratio| (ratio.high / ratio.estimate).ln());
    logs.exp_interval(errors.fold(0.0, f64::hypot) / ratios.len() as f64)
}

/// The 97.5th percentile of Student's t: tabulated at first, then by its series in `1 / degrees`.
fn student_975(degrees: u32) -> f64 {
    let inverse = 1.0 / f64::from(degrees);
    let tabulated = [12.706, 4.303, 3.182, 2.776]
        .get(degrees as usize - 1)
        .copied();
    tabulated.unwrap_or(1.96 + inverse * (2.372 + inverse * (2.823 + inverse * 2.556)))
}

/// A standard normal variate, by the Box-Muller transform.
pub fn normal(random: &mut fastrand::Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fixed_interval_matches_a_t_table() {
        for (degrees, expected) in [(5, 2.571), (10, 2.228), (30, 2.042)] {
            assert!((student_975(degrees) - expected).abs() < 0.005);
        }
        let mean: Mean = [1.0, 2.0, 3.0].into_iter().collect();
        assert!((mean.error() - 4.303 / 3_f64.sqrt()).abs() < 1e-9);
    }

    #[test]
    fn independent_errors_shrink_in_a_geometric_mean() {
        let ratio = |estimate: f64| Interval {
            estimate,
            low: estimate / 4.0,
            high: estimate * 4.0,
        };
        let mean = geometric_mean(&[1.0, 9.0, 1.0, 9.0].map(ratio));
        for (found, expected) in [(mean.low, 1.5), (mean.estimate, 3.0), (mean.high, 6.0)] {
            assert!((found - expected).abs() < 1e-9, "{mean:?}");
        }
    }

    #[test]
    fn peeking_breaks_the_fixed_interval_but_not_the_anytime_one() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut fixed_missed, mut anytime_missed) = (0, 0);
        for _ in 0..2000 {
            let (mut mean, mut fixed, mut anytime) = (Mean::default(), false, false);
            for _ in 0..200 {
                mean.add(normal(&mut random));
                fixed |= mean.value().abs() > mean.error();
                anytime |= mean.value().abs() > mean.anytime_error(0.05);
            }
            fixed_missed += u32::from(fixed);
            anytime_missed += u32::from(anytime);
        }
        assert!(fixed_missed > 600, "{fixed_missed}");
        // At most 5%, and not so far below it that the interval would be needlessly wide.
        assert!((30..=100).contains(&anytime_missed), "{anytime_missed}");
    }
}
