//! Savina's big: every actor pings others at random, each time waiting for the pong.

use orleans::SiloBuilder;
use orleans::prelude::*;
use orleans_bench::load::Caller;

use super::Program;
use crate::workloads::actor::{Actor, Group, Library};
use crate::workloads::latch::{Latch, Latched};

const MEMBERS: usize = 120;
const PINGS_EACH: u64 = 80;

#[derive(Clone, Copy)]
pub struct Big;

impl Program for Big {
    fn messages(self) -> u64 {
        MEMBERS as u64 * (1 + 2 * PINGS_EACH)
    }

    fn latch(self) -> Latch {
        Latch::new(MEMBERS as u64, MEMBERS as u64 * PINGS_EACH)
    }

    fn register(silo: SiloBuilder) -> SiloBuilder {
        silo.grain::<MemberGrain>()
    }

    async fn grains(self, client: Client, latch: Latch) -> anyhow::Result<Vec<impl Caller>> {
        let members = (0..MEMBERS as u64).map(|key| client.grain::<MemberRef>(key));
        Ok(vec![Latched(Vec::from_iter(members), latch)])
    }

    async fn actors<L: Library>(
        self,
        library: L,
        latch: Latch,
    ) -> anyhow::Result<Vec<impl Caller>> {
        let all = Group::<L, _>::new();
        let member = |id| {
            (
                id,
                MemberActor {
                    pings: Pings::new(id, latch.clone()),
                    all: all.clone(),
                },
            )
        };
        all.fill(&library, MEMBERS, member).await?;
        Ok(vec![Latched(all, latch)])
    }
}

/// A member's own pings. Its result is the number of pongs that came from the one it had pinged.
struct Pings {
    id: usize,
    targets: fastrand::Rng,
    target: usize,
    sent: u64,
    answered: u64,
    latch: Latch,
}

impl Pings {
    fn new(id: usize, latch: Latch) -> Self {
        Self {
            id,
            targets: fastrand::Rng::with_seed(id as u64),
            target: id,
            sent: 0,
            answered: 0,
            latch,
        }
    }

    /// Whom to ping next, unless this member has finished.
    fn next(&mut self, pong_from: Option<usize>) -> Option<usize> {
        self.answered += u64::from(pong_from == Some(self.target));
        if self.sent == PINGS_EACH {
            self.sent = 0;
            self.latch.arrive(std::mem::take(&mut self.answered));
            return None;
        }
        self.sent += 1;
        self.target = self.targets.usize(..MEMBERS);
        Some(self.target)
    }
}

#[orleans::interface(name = "member", key = u64)]
trait Member {
    async fn ping(&mut self, from: usize) -> Result<()>;
    /// A pong from nobody starts the member.
    async fn pong(&mut self, from: Option<usize>) -> Result<()>;
}

struct MemberGrain {
    pings: Pings,
    all: Vec<MemberRef>,
}

impl Grain for MemberGrain {
    type Ref = MemberRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self {
            pings: Pings::new(*cx.key() as usize, Latch::clone(&*cx.service()?)),
            all: (0..MEMBERS as u64).map(|key| cx.grain(key)).collect(),
        })
    }
}

impl Member for MemberGrain {
    async fn ping(&mut self, from: usize) -> Result<()> {
        self.all[from].pong(Some(self.pings.id)).send().await
    }

    async fn pong(&mut self, from: Option<usize>) -> Result<()> {
        match self.pings.next(from) {
            Some(target) => self.all[target].ping(self.pings.id).send().await,
            None => Ok(()),
        }
    }
}

impl Caller for Latched<Vec<MemberRef>> {
    async fn call(&mut self) -> anyhow::Result<()> {
        for member in &self.0 {
            member.pong(None).send().await?;
        }
        self.1.wait().await
    }
}

enum Signal {
    Ping(usize),
    Pong(Option<usize>),
}

struct MemberActor<L: Library> {
    pings: Pings,
    all: Group<L, Self>,
}

impl<L: Library> Actor for MemberActor<L> {
    type Message = Signal;
    type Reply = ();

    async fn handle(&mut self, signal: Signal) {
        let all = self.all.members();
        match signal {
            Signal::Ping(from) => all[from].post(Signal::Pong(Some(self.pings.id))),
            Signal::Pong(from) => {
                if let Some(target) = self.pings.next(from) {
                    all[target].post(Signal::Ping(self.pings.id));
                }
            }
        }
    }
}

impl<L: Library> Caller for Latched<Group<L, MemberActor<L>>> {
    async fn call(&mut self) -> anyhow::Result<()> {
        for member in self.0.members() {
            member.tell(Signal::Pong(None))?;
        }
        self.1.wait().await
    }
}
