//! Comparisons with a known slowdown, and with none.

use std::time::Duration;

use anyhow::Result;
use orleans_bench::progress::Progress;
use orleans_bench::report::Interval;
use serde::Serialize;

use crate::compare::builds::Builds;
use crate::compare::gate::{Side, Verdict};
use crate::compare::trial::{Finding, Trial};
use crate::compare::{Criteria, methods, subjects};
use crate::ping::Mode;

/// The shares of the search's time that its steps get. Later steps correct less, so need more.
const SEARCH_STEPS: [f64; 4] = [0.05, 0.15, 0.3, 0.5];
/// The method that does the busy work.
const SLOWED_METHOD: &str = "ping.ping";

#[derive(Clone, Copy, Debug)]
pub struct Experiment {
    pub mode: Mode,
    pub criteria: Criteria,
    pub slowdown: f64,
    /// The numbers of comparisons.
    pub slowed: usize,
    pub identical: usize,
}

#[derive(Debug, Serialize)]
pub struct Run {
    pub name: &'static str,
    pub verdict: Verdict,
    pub ratio: Interval,
    pub seconds: f64,
    /// Whether the slowed method was listed first; `None` if the silo counts no methods.
    pub names_the_method: Option<bool>,
}

impl Experiment {
    /// The flag that takes the work. A time means nothing under valgrind.
    pub fn work_flag(&self) -> &'static str {
        if self.criteria.instructions {
            "--work-steps"
        } else {
            "--work-ns"
        }
    }

    /// Runs the comparisons in random order.
    pub fn run(&self, builds: &Builds, work: f64) -> Result<Vec<Run>> {
        let mut plan = [
            vec![("slowed", work); self.slowed],
            vec![("identical", 0.0); self.identical],
        ]
        .concat();
        fastrand::shuffle(&mut plan);
        let mut progress = Progress::new(plan.len());
        let mut runs = Vec::new();
        for (name, work) in plan {
            let finding = self.compare(builds, work, Duration::ZERO, self.criteria.max_seconds)?;
            let (verdict, seconds) = (finding.verdict(), finding.time.as_secs_f64());
            progress.step(&format!(
                "{name}: {} in {seconds:.0} s, {}",
                verdict.words(),
                finding.change()
            ));
            let changes = methods::most_changed(&finding.totals);
            let names_the_method = changes.first().map(|it| it.name == SLOWED_METHOD);
            runs.push(Run {
                name,
                verdict,
                ratio: finding.gate.ratio(),
                seconds,
                names_the_method,
            });
        }
        runs.sort_by_key(|run| run.name);
        Ok(runs)
    }

    fn compare(
        &self,
        builds: &Builds,
        work: f64,
        min_time: Duration,
        max_time: Duration,
    ) -> Result<Finding> {
        let flags = [0.0, work].map(|work| vec![format!("{}={work}", self.work_flag())]);
        let trial = Trial {
            subjects: subjects::choose(builds, &flags, &[self.mode.to_string()])?.subjects,
            meter: self.criteria.meter(),
            threshold: self.criteria.threshold,
            min_time,
            max_time,
        };
        Ok(trial.run(|_, _| {})?.remove(0))
    }

    /// Finds the busy work that gives the slowdown. The cost of a call grows about linearly with
    /// the work, so each step scales the work by how far the last one fell short or overshot.
    pub fn search(&self, builds: &Builds, time: Duration) -> Result<f64> {
        let added_cost = |rate_ratio: f64| 1.0 / rate_ratio - 1.0;
        let wanted = added_cost(1.0 - self.slowdown);
        let mut progress = Progress::new(SEARCH_STEPS.len());
        let mut work = 0.0;
        for share in SEARCH_STEPS {
            let time = time.mul_f64(share);
            let finding = self.compare(builds, work, time, time)?;
            progress.step(&format!(
                "{} {work} changes the rate by {}",
                self.work_flag(),
                finding.change()
            ));
            let next = if work > 0.0 {
                let seen = added_cost(finding.gate.typical_ratio().estimate);
                work * wanted / seen.clamp(wanted / 2.0, wanted * 4.0)
            } else if self.criteria.instructions {
                4.0
            } else {
                finding.totals[Side::Before as usize].cpu_ns_per_call() * wanted
            };
            work = if self.criteria.instructions {
                next.floor().max(1.0)
            } else {
                (next * 10.0).round().max(1.0) / 10.0
            };
        }
        Ok(work)
    }
}
