//! Takes observations, one after another, until every subject has a verdict or no time left.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use orleans_bench::load::Sample;
use orleans_bench::report::figure;

use super::gate::{Gate, Side, Verdict};
use super::meter::{Meter, Observation, Subject};

/// The chance that any interval of a comparison ever misses. The subjects share it equally.
pub const ALPHA: f64 = 0.05;

/// What to compare, and for how long.
#[derive(Clone, Debug)]
pub struct Trial {
    pub subjects: Vec<Subject>,
    pub meter: Meter,
    pub threshold: f64,
    /// For each subject, as is `max_time`.
    pub min_time: Duration,
    pub max_time: Duration,
}

/// What is known about one subject. Arrays are indexed by [`Side`].
#[derive(Debug)]
pub struct Finding {
    pub name: String,
    pub gate: Gate,
    pub totals: [Sample; 2],
    pub instructions: [u64; 2],
    pub time: Duration,
}

impl Finding {
    /// Why calls failed after the change. A failure before it is an error instead.
    pub fn failure(&self) -> Option<&str> {
        self.totals[Side::After as usize].first_failure.as_deref()
    }

    pub fn verdict(&self) -> Verdict {
        if self.failure().is_some() {
            Verdict::Regression
        } else {
            self.gate.verdict()
        }
    }

    /// The change in rate and its interval, in words.
    pub fn change(&self) -> String {
        let ratio = self.gate.ratio();
        change(ratio.estimate, ratio.low, ratio.high)
    }

    /// The same in typical slices.
    pub fn typical_change(&self) -> String {
        let ratio = self.gate.typical_ratio();
        change(ratio.estimate, ratio.low, ratio.high)
    }

    /// The same for the cost of a call, which is the rate's inverse.
    pub fn change_in_cost(&self) -> String {
        let ratio = self.gate.ratio();
        change(1.0 / ratio.estimate, 1.0 / ratio.high, 1.0 / ratio.low)
    }

    fn add(
        &mut self,
        Observation {
            log_ratios,
            samples,
            instructions,
        }: Observation,
    ) {
        for side in 0..2 {
            self.totals[side].merge(&samples[side]);
            self.instructions[side] += instructions[side];
        }
        // Without a ratio, its failures decide the verdict.
        if log_ratios.whole.is_finite() && log_ratios.typical.is_finite() {
            self.gate.add(
                log_ratios,
                samples.map(|sample| sample.per_call(sample.allocations)),
            );
        }
    }
}

fn change(estimate: f64, low: f64, high: f64) -> String {
    let is_bounded = high.is_finite();
    let [estimate, low, high] = [estimate, low, high].map(figure::change);
    if is_bounded {
        format!("{estimate} ({low} to {high})")
    } else {
        estimate
    }
}

impl Trial {
    /// Runs the comparison, and shows `watch` the findings whenever they grow.
    pub fn run(&self, mut watch: impl FnMut(&[Finding], &Finding)) -> Result<Vec<Finding>> {
        let gate = Gate::new(self.threshold, ALPHA / self.subjects.len() as f64);
        let blank = |subject: &Subject| Finding {
            name: subject.name.clone(),
            gate: gate.clone(),
            totals: Default::default(),
            instructions: [0; 2],
            time: Duration::ZERO,
        };
        let mut findings = Vec::from_iter(self.subjects.iter().map(blank));
        let mut random = fastrand::Rng::new();
        loop {
            let open = (0..findings.len()).filter(|&index| self.is_open(&findings[index]));
            let open = Vec::from_iter(open);
            if open.is_empty() {
                return Ok(findings);
            }
            for index in open {
                let (subject, began) = (&self.subjects[index], Instant::now());
                let observation = subject.observe(self.meter, &mut random)?;
                if let Some(failure) = &observation.samples[Side::Before as usize].first_failure {
                    bail!("{}: calls fail: {failure}", subject.blame(Side::Before));
                }
                findings[index].add(observation);
                findings[index].time += began.elapsed();
                watch(&findings, &findings[index]);
            }
        }
    }

    fn is_open(&self, finding: &Finding) -> bool {
        let wants_more = finding.verdict() == Verdict::CannotTell || finding.time < self.min_time;
        wants_more && finding.time < self.max_time
    }
}
