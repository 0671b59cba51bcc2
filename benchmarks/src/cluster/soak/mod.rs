//! The scenario `soak`: everything comes and goes but some silos, whose memory must stay flat.

mod churn;
pub(super) mod findings;
mod growth;

use std::ops::Range;
use std::time::Instant;

use anyhow::Result;
use orleans_bench::progress::Progress;
use orleans_bench::report::figure;
use tokio::sync::oneshot;

use self::churn::Visits;
use self::growth::Growth;
use super::agent::Agent;
use super::check::{Breach, Verdict};
use super::clock::{Time, now};
use super::grains::guests::{TallyRef, Totals};
use super::history::History;

/// How often the last silo is replaced, unless the run is too short for that.
const REPLACEMENTS: f64 = 40.0;

/// What happened in a soak, beside the calls to counters.
#[derive(Debug)]
pub(super) struct Soak {
    span: Range<Time>,
    /// The silos below this number lived through all of it.
    pub(super) lasting: usize,
    replacements: usize,
    visits: Visits,
    totals: Totals,
}

impl Soak {
    pub(super) fn growth(&self, history: &History) -> impl Iterator<Item = Growth> {
        (0..self.lasting).map(|silo| Growth::of(history, silo, &self.span))
    }

    pub(super) fn check(&self, history: &History, verdict: &mut Verdict) {
        for growth in self.growth(history).filter(|growth| !growth.is_flat()) {
            let (silo, change) = (growth.silo, figure::change(growth.ratio()));
            let detail = format!("the memory of silo {silo} changed by {change} after the warm-up");
            verdict.add(Breach::MemoryGrowth, detail);
        }
    }
}

pub(super) fn play(agent: &mut Agent) -> Result<Soak> {
    let lasting = agent.args.silos - 1;
    let doors = agent.fleet.silos[..lasting].iter();
    let doors = Vec::from_iter(doors.filter_map(|silo| silo.address.clone()));
    let (stop, stopped) = oneshot::channel();
    let churn = churn::run(agent.args, doors, stopped);
    let (churn, began) = (agent.runtime.spawn(churn), now());

    let replacements = replace_last_silo(agent)?;
    let span = began..now();
    drop(stop);
    agent.until("the last guest left", |_| Ok(churn.is_finished()))?;
    let visits = agent.runtime.block_on(churn)?;
    let client = agent.runtime.block_on(agent.client_of(0)?.connect())?;
    let totals = async { client.grain::<TallyRef>(()).totals().await };
    Ok(Soak {
        span,
        lasting,
        replacements,
        visits,
        totals: agent.runtime.block_on(totals)?,
    })
}

/// Goes on for the length of the run, and says how often it did so.
fn replace_last_silo(agent: &mut Agent) -> Result<usize> {
    let (since, length) = (Instant::now(), agent.args.steady());
    let mut progress = Progress::new(length.as_secs() as usize);
    let mut replacements = 0;
    while since.elapsed() < length {
        agent.stop_silo(agent.fleet.silos.len() - 1)?;
        agent.start_silo()?;
        agent.settle()?;
        replacements += 1;
        let next = length.mul_f64(replacements as f64 / REPLACEMENTS);
        agent.wait(next.saturating_sub(since.elapsed()))?;
        let seconds = since.elapsed().min(length).as_secs() as usize;
        progress.show(seconds, &findings::latest_memory(&agent.history));
    }
    Ok(replacements)
}
