//! `cluster`: real silo processes under load, an agent that breaks things, and a check of what
//! happened.

mod agent;
mod args;
mod check;
mod clock;
mod findings;
mod fleet;
mod grains;
mod history;
mod journal;
mod late_writes;
mod play;
mod proxy;
mod scenario;
pub(crate) mod silo;
mod soak;
mod store;
mod traffic;
mod transfers;

use anyhow::{Result, ensure};
use std::process::ExitCode;

use self::agent::Agent;
pub use self::args::Args;
use self::scenario::Scenario;
use crate::database::Database;

/// Plays the scenario and publishes the report. The status is 1 if a promise was broken.
pub fn run(args: &Args) -> Result<ExitCode> {
    ensure!(
        !args.without_fencing || args.scenario == Scenario::Freeze,
        "--without-fencing applies to `freeze` alone"
    );
    ensure!(
        args.other.is_none() || args.scenario == Scenario::Upgrade,
        "--other applies to `upgrade` alone"
    );
    ensure!(
        args.leak == 0 || args.scenario == Scenario::Soak,
        "--leak applies to `soak` alone"
    );
    ensure!(
        cfg!(target_os = "linux") || !args.scenario.needs_linux(),
        "the scenario `{}` needs Linux",
        args.scenario
    );
    let database = Database::choose(args.store.as_deref())?;
    ensure!(
        database.is_postgres() || !args.scenario.needs_postgres(),
        "the scenario `{}` needs PostgreSQL: install it, or name one with --store",
        args.scenario
    );
    let mut agent = Agent::new(args, &database)?;
    let mut soak = None;
    let played = play::play(&mut agent, &mut soak);
    let (history, transfers) = agent.finish(played)?;

    let mut verdict = check::check(&history);
    if args.scenario == Scenario::Upgrade {
        check::require_no_failure(&history, &mut verdict);
    }
    if let Some(soak) = &soak {
        soak.check(&history, &mut verdict);
    }
    if let Some(transfers) = &transfers {
        transfers.check(&mut verdict);
    }
    let report = findings::report(
        args,
        database.name(),
        &history,
        soak.as_ref(),
        transfers.as_ref(),
        &verdict,
    )?;
    args.output.publish(&report)?;
    Ok(ExitCode::from(u8::from(!verdict.violations.is_empty())))
}
