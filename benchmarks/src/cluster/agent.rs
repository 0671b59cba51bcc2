//! The chaos agent: the steps that scenarios are made of.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use orleans::store::{Cursor, IncarnationId, Store};
use orleans::{Client, ClientBuilder, GrainRef};
use orleans_bench::load;
use tokio::runtime::Runtime;
use tokio::sync::mpsc;

use super::args::Args;
use super::clock::{Time, now};
use super::fleet::Fleet;
use super::grains::counters::CounterRef;
use super::history::{Call, Event, History};
use super::traffic::Traffic;
use super::{store, transfers};
use crate::database::{Database, open_store};

const TICK: Duration = Duration::from_millis(10);
const MEMORY_PERIOD: Time = 250_000;
/// Shares that have not changed for this long are taken to be final.
const CALM: Duration = Duration::from_millis(300);

pub(super) struct Agent<'a> {
    pub(super) args: &'a Args,
    pub(super) database: &'a Database,
    pub(super) fleet: Fleet,
    pub(super) traffic: Arc<Traffic>,
    pub(super) history: History,
    calls: mpsc::UnboundedReceiver<Call>,
    transfers: Option<transfers::UnderWay>,
    /// The agent's own view of the database, which no proxy cuts.
    store: Box<dyn Store>,
    pub(super) runtime: Runtime,
}

/// For each running silo, its name and how many of the counters' shards it owns.
type Shares = Vec<(IncarnationId, usize)>;

impl<'a> Agent<'a> {
    pub(super) fn new(args: &'a Args, database: &'a Database) -> Result<Self> {
        let runtime = load::runtime(args.workers)?;
        let fleet = Fleet::new(database.url(), args.other.clone())?;
        let store = runtime.block_on(open_store(&database.url(), &fleet.cluster))?;
        let (traffic, calls) = Traffic::new(args);
        Ok(Self {
            args,
            database,
            fleet,
            traffic,
            history: History::default(),
            calls,
            transfers: None,
            store,
            runtime,
        })
    }

    /// Waits for `condition`, far longer than any promise allows, and keeps watch meanwhile.
    pub(super) fn until(
        &mut self,
        what: &str,
        mut condition: impl FnMut(&mut Self) -> Result<bool>,
    ) -> Result<()> {
        let (since, patience) = (
            Instant::now(),
            self.args.lease() * 3 + Duration::from_secs(45),
        );
        while !condition(self)? {
            ensure!(
                since.elapsed() < patience,
                "waited {patience:?} in vain until {what}"
            );
            self.tick()?;
        }
        Ok(())
    }

    pub(super) fn wait(&mut self, time: Duration) -> Result<()> {
        let since = Instant::now();
        while since.elapsed() < time {
            self.tick()?;
        }
        Ok(())
    }

    pub(super) fn tick(&mut self) -> Result<()> {
        std::thread::sleep(TICK);
        let (memory, now) = (&mut self.history.memory, now());
        if memory
            .last()
            .is_none_or(|&(at, _)| now > at + MEMORY_PERIOD)
        {
            memory.extend(self.fleet.resident_bytes().map(|sizes| (now, sizes)));
        }
        self.fleet.check_alive()
    }

    /// Puts what has just been done on the timeline.
    pub(super) fn note(&mut self, what: impl Into<String>) -> Time {
        let (at, what, recovered) = (now(), what.into(), None);
        self.history.events.push(Event {
            at,
            what,
            recovered,
        });
        at
    }

    /// Waits until every counter has answered since the last [`note`](Self::note).
    pub(super) fn recover(&mut self) -> Result<()> {
        let since = self.history.events.last().map_or(0, |event| event.at);
        self.until("every counter answered", |agent| {
            Ok(agent.traffic.all_answered_since(since))
        })?;
        if let Some(event) = self.history.events.last_mut() {
            event.recovered = Some(now());
        }
        Ok(())
    }

    pub(super) fn launch(&mut self) -> Result<usize> {
        self.runtime.block_on(self.fleet.launch(self.args))
    }

    /// Starts a silo, and waits until it listens.
    pub(super) fn start_silo(&mut self) -> Result<usize> {
        let silo = self.launch()?;
        self.until("a silo listened", |agent| agent.fleet.silos[silo].listens())?;
        Ok(silo)
    }

    /// Asks a silo to drain, and waits until it has.
    pub(super) fn stop_silo(&mut self, number: usize) -> Result<()> {
        self.fleet.silos[number].is_wanted = false;
        self.fleet.silos[number].signal("TERM")?;
        self.until("a silo drained", |agent| {
            let silo = &mut agent.fleet.silos[number];
            let status = silo.status()?;
            let failure = status.filter(|status| !status.success());
            ensure!(failure.is_none(), "a drain failed: {}", silo.last_words());
            Ok(status.is_some())
        })
    }

    /// A client that is given the address of this silo alone.
    pub(super) fn client_of(&self, silo: usize) -> Result<ClientBuilder> {
        let address = self.fleet.silos[silo].address.clone();
        let builder = Client::builder().address(address.context("the silo does not listen")?);
        let lease = self.args.lease();
        Ok(builder.heartbeat_timeout(lease).connect_timeout(lease / 2))
    }

    /// Has the callers use a new client of this silo.
    pub(super) fn connect(&mut self, silo: usize) -> Result<()> {
        let client = self.runtime.block_on(self.client_of(silo)?.connect())?;
        self.traffic.clients.send_replace(vec![client]);
        Ok(())
    }

    pub(super) fn start_load(&mut self) {
        let _inside = self.runtime.enter();
        self.history.span.start = now();
        self.traffic.start(self.args);
        if self.args.scenario.has_transfers() {
            self.transfers = Some(transfers::UnderWay::start(&self.traffic, self.args));
        }
    }

    /// Waits until the running silos, and no others, are members, and share the shards evenly.
    pub(super) fn settle(&mut self) -> Result<()> {
        let mut shares = None;
        self.until("the running silos shared the shards evenly", |agent| {
            let earlier = std::mem::replace(&mut shares, agent.even_shares());
            let is_settled = shares.is_some() && shares == earlier;
            if !is_settled {
                agent.wait(CALM)?;
            }
            Ok(is_settled)
        })?;
        let shares = shares.unwrap_or_default();
        for (silo, &(id, _)) in self.fleet.wanted().zip(&shares) {
            let earlier = silo.incarnation.replace(id);
            self.history.evictions += usize::from(earlier.is_some_and(|earlier| earlier != id));
        }
        self.history.shards = shares.into_iter().map(|(_, owned)| owned).collect();
        Ok(())
    }

    /// Even is within 40% of the mean, which chance leaves room for with 1,024 shards.
    fn even_shares(&mut self) -> Option<Shares> {
        let view = self.runtime.block_on(self.store.poll(Cursor::default()));
        let view = view.ok()?;
        let mut owned = HashMap::<_, usize>::new();
        let rows = view.shards.iter();
        for row in rows.filter(|row| *row.interface == *CounterRef::INTERFACE) {
            *owned.entry(row.owner?).or_default() += 1;
        }
        let shares = self.fleet.wanted().map(|silo| {
            let member = view.members.iter().find(|it| it.address == silo.address)?;
            Some((member.id, owned.remove(&member.id)?))
        });
        let shares = shares.collect::<Option<Shares>>()?;
        let mean = shares.iter().map(|share| share.1).sum::<usize>() / shares.len();
        let is_even = shares.iter().all(|it| it.1.abs_diff(mean) * 5 <= mean * 2);
        (is_even && owned.is_empty() && view.members.len() == shares.len()).then_some(shares)
    }

    fn has_no_posts(&mut self) -> Result<bool> {
        let counts = self.runtime.block_on(async {
            self.store.prepare_commits().await?;
            self.store.count_posts().await
        });
        Ok(counts.is_ok_and(|all| all.iter().all(|it| it.waiting == 0)))
    }

    /// Ends the load and the silos, and gathers the evidence. A scenario that failed before there
    /// was any load is an error; one that failed later is a finding.
    pub(super) fn finish(
        mut self,
        played: Result<()>,
    ) -> Result<(History, Option<transfers::Transfers>)> {
        let played = match played {
            Err(error) if self.history.span.start == 0 => return Err(error),
            played => played,
        };
        self.traffic.stop();
        self.history.span.end = now();
        let answered = self.until("every call ended", |agent| {
            Ok(Arc::strong_count(&agent.traffic) == 1)
        });
        let delivered = answered.and_then(|()| self.until("no post waits", Self::has_no_posts));
        let unfinished = played.and(delivered).err();
        self.history.unfinished = unfinished.map(|error| format!("{error:#}"));
        // No drain, so that only what was stored when it was acknowledged counts.
        for silo in &mut self.fleet.silos {
            silo.kill();
            self.history.journal.extend(silo.journal()?);
        }
        while let Ok(call) = self.calls.try_recv() {
            self.history.calls.push(call);
        }
        let keys = BTreeSet::from_iter(self.history.calls.iter().map(|call| call.key));
        let counts = store::counts(&*self.store, Vec::from_iter(keys));
        self.history.stored = self.runtime.block_on(counts)?;
        let transfers = self
            .transfers
            .take()
            .map(|it| self.runtime.block_on(it.finish(&*self.store)));
        Ok((self.history, transfers.transpose()?))
    }
}
