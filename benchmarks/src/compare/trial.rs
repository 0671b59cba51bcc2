//! Starts pairs of processes, one after another, until every mode has a verdict or no time left.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use super::child::{Child, Program};
use super::gate::{self, Gate, Side, Verdict};
use crate::load::Sample;
use crate::ping::Mode;
use crate::report::figure;

/// Short enough that both slices of a pair meet the same neighbours on a shared machine.
const SLICE: Duration = Duration::from_millis(25);
const WARM_UP: Duration = Duration::from_millis(50);

/// The chance that any interval of a comparison ever misses. The modes share it equally.
pub const ALPHA: f64 = 0.05;

/// What to compare, and for how long.
#[derive(Clone, Debug)]
pub struct Trial {
    /// Indexed by [`Side`].
    pub programs: [Program; 2],
    pub modes: Vec<Mode>,
    pub threshold: f64,
    /// For each mode, as is `max_time`.
    pub min_time: Duration,
    pub max_time: Duration,
}

/// What is known about one mode.
#[derive(Debug)]
pub struct Finding {
    pub mode: Mode,
    pub gate: Gate,
    /// Indexed by [`Side`].
    pub totals: [Sample; 2],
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
        let [estimate, low, high] = [ratio.estimate, ratio.low, ratio.high].map(figure::change);
        if ratio.high.is_finite() {
            format!("{estimate} ({low} to {high})")
        } else {
            estimate
        }
    }
}

impl Trial {
    /// Runs the comparison, and shows `watch` the findings whenever they grow.
    pub fn run(&self, mut watch: impl FnMut(&[Finding], &Finding)) -> Result<Vec<Finding>> {
        let gate = Gate::new(self.threshold, ALPHA / self.modes.len() as f64);
        let blank = |&mode| Finding {
            mode,
            gate: gate.clone(),
            totals: Default::default(),
            time: Duration::ZERO,
        };
        let mut findings: Vec<_> = self.modes.iter().map(blank).collect();
        let mut random = fastrand::Rng::new();
        loop {
            let mut open: Vec<_> = (0..findings.len())
                .filter(|&i| self.is_open(&findings[i]))
                .collect();
            if open.is_empty() {
                return Ok(findings);
            }
            random.shuffle(&mut open);
            let mut began = Instant::now();
            let mut children = self.start_pair(&mut random)?;
            for index in open {
                self.observe(&mut children, &mut findings[index], &mut random)?;
                findings[index].time += std::mem::replace(&mut began, Instant::now()).elapsed();
                watch(&findings, &findings[index]);
            }
        }
    }

    fn is_open(&self, finding: &Finding) -> bool {
        let wants_more = finding.verdict() == Verdict::CannotTell || finding.time < self.min_time;
        wants_more && finding.time < self.max_time
    }

    fn start_pair(&self, random: &mut fastrand::Rng) -> Result<[Child; 2]> {
        let start =
            |side| Child::start(&self.programs[side as usize]).with_context(|| self.blame(side));
        let [first, second] = gate::either_order(random);
        let mut children = [start(first)?, start(second)?];
        if first == Side::After {
            children.reverse();
        }
        Ok(children)
    }

    fn observe(
        &self,
        children: &mut [Child; 2],
        finding: &mut Finding,
        random: &mut fastrand::Rng,
    ) -> Result<()> {
        let mode = finding.mode;
        let mut slice = |side: Side, length| {
            let sample = children[side as usize].slice(mode, length);
            sample.with_context(|| format!("{}, mode {mode}", self.blame(side)))
        };
        for side in gate::either_order(random) {
            slice(side, WARM_UP)?;
        }
        let mut samples: [Sample; 2] = Default::default();
        let log_ratio = gate::observe(random, |side| {
            let sample = slice(side, SLICE)?;
            samples[side as usize].merge(&sample);
            Ok(sample.rate())
        })?;
        if let Some(failure) = &samples[Side::Before as usize].first_failure {
            bail!(
                "{}, mode {mode}: calls fail: {failure}",
                self.blame(Side::Before)
            );
        }
        for (total, sample) in finding.totals.iter_mut().zip(&samples) {
            total.merge(sample);
        }
        // A slice in which every call failed has no ratio; its failures decide the verdict.
        if log_ratio.is_finite() {
            finding.gate.add(
                log_ratio,
                samples.map(|sample| sample.per_call(sample.allocations)),
            );
        }
        Ok(())
    }

    fn blame(&self, side: Side) -> String {
        format!("the {side:?} side ({})", self.programs[side as usize].label)
    }
}
