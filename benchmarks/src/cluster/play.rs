//! What the agent does to the cluster.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::join_all;

use super::agent::Agent;
use super::clock::now;
use super::fleet::Process;
use super::journal::Deed;
use super::proxy::Cut;
use super::scenario::{Scenario, VICTIM};
use super::soak::{self, Soak};
use super::traffic::{OVERLOAD_HOLD, Request};
use crate::database::Database;

/// Counters that are in mid-write when a freeze begins, for each silo.
const SLEEPERS: u64 = 16;
const OVERLOAD: f64 = 10.0;

/// Plays the scenario. A soak leaves its own findings in `soak`.
pub(super) fn play(agent: &mut Agent, soak: &mut Option<Soak>) -> Result<()> {
    let fault = match agent.args.scenario {
        Scenario::Ping | Scenario::Fanout => return start(agent),
        Scenario::SimultaneousStart => return start_at_once(agent),
        Scenario::Soak => {
            start_load(agent)?;
            *soak = Some(soak::play(agent)?);
            return Ok(());
        }
        Scenario::Rolling => roll,
        Scenario::Upgrade => upgrade,
        Scenario::Crash => crash,
        Scenario::Freeze => freeze,
        Scenario::DatabaseOutage => stop_database,
        Scenario::DatabasePartition | Scenario::PeerPartition | Scenario::Unreachable => partition,
        Scenario::CrashAll => crash_all,
        Scenario::Overload => overload,
    };
    start(agent)?;
    fault(agent)?;
    agent.settle()?;
    agent.wait(agent.args.steady())
}

fn start(agent: &mut Agent) -> Result<()> {
    start_load(agent)?;
    agent.wait(agent.args.steady())
}

fn start_load(agent: &mut Agent) -> Result<()> {
    for _ in 0..agent.args.silos {
        agent.start_silo()?;
    }
    agent.settle()?;
    agent.connect(VICTIM)?;
    agent.start_load();
    agent.recover()
}

fn start_at_once(agent: &mut Agent) -> Result<()> {
    let launches = (0..agent.args.silos).map(|_| agent.launch());
    let mut silent = launches.collect::<Result<Vec<_>>>()?;
    agent.until("every silo listened", |agent| {
        for silo in std::mem::take(&mut silent) {
            if !agent.fleet.silos[silo].listens()? {
                silent.push(silo);
                continue;
            }
            // Each silo finds the counter by its own idea of the cluster.
            let client = agent.client_of(silo)?.__connect_to_one();
            let client = agent.runtime.block_on(client)?;
            agent.traffic.clients.send_modify(|all| all.push(client));
            if agent.history.events.is_empty() {
                agent.start_load();
            }
            agent.note(format!("silo {silo} listens"));
        }
        Ok(silent.is_empty())
    })?;
    agent.recover()?;
    agent.settle()?;
    agent.wait(agent.args.steady())
}

fn replace_each(agent: &mut Agent) -> Result<()> {
    let started = agent.fleet.silos.len();
    for silo in started - agent.args.silos..started {
        agent.note(format!("SIGTERM silo {silo}"));
        agent.stop_silo(silo)?;
        agent.note(format!("replace silo {silo}"));
        agent.start_silo()?;
        agent.settle()?;
    }
    Ok(())
}

fn roll(agent: &mut Agent) -> Result<()> {
    replace_each(agent)?;
    agent.note("add a silo");
    agent.start_silo().map(drop)
}

fn upgrade(agent: &mut Agent) -> Result<()> {
    let other = agent.fleet.program.take();
    replace_each(agent)?;
    agent.wait(agent.args.steady())?;
    agent.note("go back to the other build");
    agent.fleet.program = other;
    replace_each(agent)
}

fn crash(agent: &mut Agent) -> Result<()> {
    agent.fleet.silos[VICTIM].kill();
    agent.note(format!("SIGKILL silo {VICTIM}"));
    agent.recover()
}

fn crash_all(agent: &mut Agent) -> Result<()> {
    agent.fleet.wanted().for_each(|silo| silo.kill());
    agent.note("SIGKILL all, start one");
    let silo = agent.start_silo()?;
    agent.connect(silo)?;
    agent.recover()
}

/// A stale write to a busy counter would soon be overwritten, and go unseen. So some counters are
/// frozen in mid-write, written by their new owners, and then left alone.
fn freeze(agent: &mut Agent) -> Result<()> {
    let has_noted = |agent: &mut Agent, deed| {
        let journal = agent.fleet.silos[VICTIM].journal()?;
        Ok(journal
            .iter()
            .any(|it| it.deed == deed && it.key >= agent.args.counters()))
    };
    let args = agent.args;
    let sleepers = args.counters()..args.counters() + SLEEPERS * args.silos as u64;
    let requests = Vec::from_iter(sleepers.map(|key| Request::direct(args, key, Duration::ZERO)));
    for request in &requests {
        let _inside = agent.runtime.enter();
        agent.traffic.fire(request.clone());
    }
    agent.until("a write was on its way", |agent| {
        has_noted(agent, Deed::WriteHeld)
    })?;
    let frozen = now();
    agent.fleet.silos[VICTIM].signal("STOP")?;
    agent.note(format!("SIGSTOP silo {VICTIM}"));
    agent.recover()?;

    for _ in 0..3 {
        let calls = requests.iter().map(|request| agent.traffic.make(request));
        agent.runtime.block_on(join_all(calls));
    }
    agent.fleet.silos[VICTIM].signal("CONT")?;
    agent.note(format!("SIGCONT silo {VICTIM}"));
    let rejoined = agent.settle();
    agent.history.freeze = Some((VICTIM, frozen..now()));
    rejoined?;
    agent.until("a late write was refused", |agent| {
        has_noted(agent, Deed::WriteRefused)
    })
}

fn stop_database(agent: &mut Agent) -> Result<()> {
    match agent.database {
        Database::Throwaway(server) => server.stop(),
        _ => agent.fleet.proxies().for_each(|it| it.cut(Cut::Everybody)),
    }
    agent.note("database down");
    let waited = agent.wait(agent.args.fault());
    match agent.database {
        Database::Throwaway(server) => server.start(),
        _ => agent.fleet.proxies().for_each(|it| it.cut(Cut::Nobody)),
    }
    agent.note("database back");
    waited.and_then(|()| agent.recover())
}

fn partition(agent: &mut Agent) -> Result<()> {
    let (victim, others) = (&agent.fleet.silos[VICTIM], &agent.fleet.silos[VICTIM + 1..]);
    if agent.args.scenario == Scenario::PeerPartition {
        let peers = Cut::Processes(others.iter().map(Process::id).collect());
        victim.proxy.iter().for_each(|it| it.cut(peers.clone()));
        for proxy in others.iter().flat_map(|silo| &silo.proxy) {
            proxy.cut(Cut::Processes(vec![victim.id()]));
        }
    } else {
        victim.proxy.iter().for_each(|it| it.cut(Cut::Everybody));
    }
    let since = Instant::now();
    agent.note(format!("cut off silo {VICTIM}"));
    // Without the database it loses its grains. Without its peers it keeps them.
    if agent.args.scenario == Scenario::DatabasePartition {
        agent.recover()?;
    }
    agent.wait(agent.args.fault().saturating_sub(since.elapsed()))?;
    agent.fleet.proxies().for_each(|it| it.cut(Cut::Nobody));
    agent.note("heal");
    agent.recover()
}

fn overload(agent: &mut Agent) -> Result<()> {
    let (args, counters) = (agent.args, agent.args.counters());
    // No counter can serve more than this, however fast the machine.
    let capacity = counters as f64 / OVERLOAD_HOLD.as_secs_f64();
    let (since, mut offered) = (Instant::now(), 0);
    let served_before = agent.traffic.acknowledged.load(Relaxed);
    agent.note("overload begins");
    while since.elapsed() < args.fault() {
        agent.tick()?;
        let _inside = agent.runtime.enter();
        while (offered as f64) < since.elapsed().as_secs_f64() * capacity * OVERLOAD {
            let request = Request::direct(args, offered % counters, OVERLOAD_HOLD);
            agent.traffic.fire(request);
            offered += 1;
        }
    }
    let served = agent.traffic.acknowledged.load(Relaxed) - served_before;
    agent.history.overload = Some(offered as f64 / served as f64);
    agent.note("overload ends");
    agent.recover()
}
