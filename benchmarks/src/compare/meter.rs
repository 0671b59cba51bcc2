//! The two ways to take one observation of a pair of new processes.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use orleans_bench::load::Sample;
use serde::Serialize;

use super::child::{Child, Program};
use super::gate::{self, LogRatios, Side};

/// Short enough that both slices of a pair meet the same neighbours on a shared machine.
const SHORTEST_SLICE: Duration = Duration::from_millis(2);
const LONGEST_SLICE: Duration = Duration::from_secs(1);
/// A slice lasts this many calls of each caller, so that its start and its end are a small part.
const CALLS_IN_A_SLICE: f64 = 8.0;
const WARM_UP: Duration = Duration::from_millis(30);
/// The slices of an observation last this long, or as long as its processes took to start.
const MEASURED: Duration = Duration::from_millis(256);
const PAIRS: (usize, usize) = (4, 200);
/// About how long a round takes under valgrind.
const COUNTED_ROUND: Duration = Duration::from_millis(100);
/// The cheapest of these is the typical one. The silo's timers go by the clock, so under valgrind
/// they add far more than their share to the rounds in which they fire.
const COUNTED_ROUNDS: usize = 6;

/// What is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Meter {
    /// Calls a second.
    Time,
    /// Calls for each instruction.
    Instructions,
}

/// One thing to compare: a mode of `concurrent-ping`, or a scenario.
#[derive(Clone, Debug)]
pub struct Subject {
    /// Its name in the report.
    pub name: String,
    /// What its programs call it.
    pub mode: String,
    /// Indexed by [`Side`].
    pub programs: [Program; 2],
}

/// What one pair of processes showed. Arrays are indexed by [`Side`].
pub struct Observation {
    pub log_ratios: LogRatios,
    pub samples: [Sample; 2],
    pub instructions: [u64; 2],
}

impl Subject {
    pub fn observe(&self, meter: Meter, random: &mut fastrand::Rng) -> Result<Observation> {
        match meter {
            Meter::Time => self.time(random),
            Meter::Instructions => self.count(),
        }
    }

    pub fn blame(&self, side: Side) -> String {
        let label = &self.programs[side as usize].label;
        format!("the {side:?} side ({label}), {}", self.name)
    }

    fn time(&self, random: &mut fastrand::Rng) -> Result<Observation> {
        let began = Instant::now();
        // Two files of the same bytes can differ by nearly 1% for as long as they stay in the same pages
        // of memory, so each process gets a new one.
        let needs_copies = self.programs[0].binary != self.programs[1].binary;
        let mut copies = Vec::new();
        let mut start = |side: Side| {
            let mut program = self.programs[side as usize].clone();
            if needs_copies {
                let (copy, file) = program.copy()?;
                program = copy;
                copies.push(file);
            }
            Child::start(&program).context(self.blame(side))
        };
        let order = gate::either_order(random);
        let mut children = [start(order[0])?, start(order[1])?];
        if order[0] == Side::After {
            children.reverse();
        }
        let mut slice = |side: Side, length| {
            let sample = children[side as usize].slice(&self.mode, length);
            sample.with_context(|| self.blame(side))
        };
        for side in gate::either_order(random) {
            slice(side, WARM_UP)?;
        }
        // The warm-up had to activate grains, so it says little about the length of a call.
        let mut length = SHORTEST_SLICE;
        for side in gate::either_order(random) {
            length = length.max(slice_for(&slice(side, SHORTEST_SLICE)?));
        }
        let pairs = MEASURED.max(began.elapsed()).div_duration_f64(2 * length) as usize;

        let mut samples: [Sample; 2] = Default::default();
        let log_ratios = gate::observe(pairs.clamp(PAIRS.0, PAIRS.1), random, |side| {
            let sample = slice(side, length)?;
            samples[side as usize].merge(&sample);
            Ok((sample.calls as f64, sample.elapsed.as_secs_f64()))
        })?;
        Ok(Observation {
            log_ratios,
            samples,
            instructions: [0; 2],
        })
    }

    /// The sides can't disturb each other's counts, so they run at once.
    fn count(&self) -> Result<Observation> {
        let [before, after] = self.on_both([Side::Before, Side::After], |side| {
            let mut child = Child::start_counted(&self.programs[side as usize], &self.mode)?;
            let warm_up = child.slice(&self.mode, COUNTED_ROUND)?;
            Ok((
                child,
                warm_up.calls / warm_up.calls_by_caller.len().max(1) as u64,
            ))
        })?;
        // As many on both sides, so that a round's own cost has the same share.
        let calls_each = before.1.min(after.1).max(1);
        let [before, after] = self.on_both([before.0, after.0], |mut child| {
            let (mut total, mut instructions, mut cheapest) = (Sample::default(), 0, f64::INFINITY);
            for _ in 0..COUNTED_ROUNDS {
                let (sample, counted) = child.count(&self.mode, calls_each)?;
                total.merge(&sample);
                instructions += counted;
                cheapest = cheapest.min(sample.per_call(counted));
            }
            Ok((total, instructions, cheapest))
        })?;
        let whole = (before.0.per_call(before.1) / after.0.per_call(after.1)).ln();
        Ok(Observation {
            log_ratios: LogRatios {
                whole,
                typical: (before.2 / after.2).ln(),
            },
            instructions: [before.1, after.1],
            samples: [before.0, after.0],
        })
    }

    fn on_both<T: Send, U: Send>(
        &self,
        [before, after]: [T; 2],
        work: impl Fn(T) -> Result<U> + Sync,
    ) -> Result<[U; 2]> {
        let (before, after) = std::thread::scope(|scope| {
            let before = scope.spawn(|| work(before));
            let after = work(after);
            (before.join().expect("the work does not panic"), after)
        });
        Ok([
            before.context(self.blame(Side::Before))?,
            after.context(self.blame(Side::After))?,
        ])
    }
}

/// The length of a slice that suits the calls of `sample`.
fn slice_for(sample: &Sample) -> Duration {
    let callers = sample.calls_by_caller.len() as f64;
    let calls_each = (sample.calls + sample.failures).max(1) as f64 / callers.max(1.0);
    sample
        .elapsed
        .mul_f64(CALLS_IN_A_SLICE / calls_each)
        .min(LONGEST_SLICE)
}
