//! Savina's dining philosophers: each asks one arbitrator for both forks, and asks again if refused.

use orleans::SiloBuilder;
use orleans::prelude::*;
use orleans_bench::load::Caller;

use super::Program;
use crate::workloads::actor::{Actor, Address, Group, Library};
use crate::workloads::latch::{Latch, Latched};

const SEATS: usize = 20;
const MEALS_EACH: u64 = 150;

#[derive(Clone, Copy)]
pub struct Philosophers;

impl Program for Philosophers {
    fn messages(self) -> u64 {
        // How many requests are refused depends on the scheduler, so those count as cost alone.
        SEATS as u64 * (1 + 3 * MEALS_EACH)
    }

    fn latch(self) -> Latch {
        Latch::new(SEATS as u64, SEATS as u64 * MEALS_EACH)
    }

    fn register(silo: SiloBuilder) -> SiloBuilder {
        silo.grain::<ArbitratorGrain>().grain::<PhilosopherGrain>()
    }

    async fn grains(self, client: Client, latch: Latch) -> anyhow::Result<Vec<impl Caller>> {
        let philosophers = (0..SEATS as u64).map(|key| client.grain::<PhilosopherRef>(key));
        Ok(vec![Latched(Vec::from_iter(philosophers), latch)])
    }

    async fn actors<L: Library>(
        self,
        library: L,
        latch: Latch,
    ) -> anyhow::Result<Vec<impl Caller>> {
        let all = Group::<L, _>::new();
        let arbitrator = ArbitratorActor {
            table: Table::new(latch.clone()),
            philosophers: all.clone(),
        };
        let arbitrator = Address::spawn(&library, 0, arbitrator).await?;
        let philosopher = |seat| {
            (
                seat,
                PhilosopherActor {
                    seat,
                    meals: 0,
                    arbitrator: arbitrator.clone(),
                },
            )
        };
        all.fill(&library, SEATS, philosopher).await?;
        Ok(vec![Latched(all, latch)])
    }
}

/// Who holds each fork. A philosopher's result is the meals at whose end it held both of its own.
struct Table {
    holders: [Option<usize>; SEATS],
    meals: [u64; SEATS],
    latch: Latch,
}

impl Table {
    fn new(latch: Latch) -> Self {
        Self {
            holders: [None; SEATS],
            meals: [0; SEATS],
            latch,
        }
    }

    fn forks(seat: usize) -> [usize; 2] {
        [seat, (seat + 1) % SEATS]
    }

    fn pick_up(&mut self, seat: usize) -> bool {
        let forks = Self::forks(seat);
        let are_free = forks.iter().all(|&fork| self.holders[fork].is_none());
        if are_free {
            for fork in forks {
                self.holders[fork] = Some(seat);
            }
        }
        are_free
    }

    fn put_down(&mut self, seat: usize) {
        let holders = Self::forks(seat).map(|fork| self.holders[fork].take());
        self.meals[seat] += u64::from(holders == [Some(seat); 2]);
    }

    /// Ends a philosopher's last meal.
    fn leave(&mut self, seat: usize) {
        self.put_down(seat);
        self.latch.arrive(std::mem::take(&mut self.meals[seat]));
    }
}

#[orleans::interface(name = "arbitrator", key = ())]
trait Arbitrator {
    async fn hungry(&mut self, seat: usize) -> Result<()>;
    async fn done(&mut self, seat: usize);
    async fn leave(&mut self, seat: usize);
}

struct ArbitratorGrain {
    table: Table,
    philosophers: Vec<PhilosopherRef>,
}

impl Grain for ArbitratorGrain {
    type Ref = ArbitratorRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self {
            table: Table::new(Latch::clone(&*cx.service()?)),
            philosophers: (0..SEATS as u64).map(|key| cx.grain(key)).collect(),
        })
    }
}

impl Arbitrator for ArbitratorGrain {
    async fn hungry(&mut self, seat: usize) -> Result<()> {
        if self.table.pick_up(seat) {
            self.philosophers[seat].eat().send().await
        } else {
            self.philosophers[seat].request().send().await
        }
    }

    async fn done(&mut self, seat: usize) {
        self.table.put_down(seat);
    }

    async fn leave(&mut self, seat: usize) {
        self.table.leave(seat);
    }
}

#[orleans::interface(name = "philosopher", key = u64)]
trait Philosopher {
    /// Has the philosopher ask for its forks: at the start, and after a refusal.
    async fn request(&mut self) -> Result<()>;
    async fn eat(&mut self) -> Result<()>;
}

struct PhilosopherGrain {
    seat: usize,
    meals: u64,
    arbitrator: ArbitratorRef,
}

impl Grain for PhilosopherGrain {
    type Ref = PhilosopherRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self {
            seat: *cx.key() as usize,
            meals: 0,
            arbitrator: cx.grain(()),
        })
    }
}

impl Philosopher for PhilosopherGrain {
    async fn request(&mut self) -> Result<()> {
        self.arbitrator.hungry(self.seat).send().await
    }

    async fn eat(&mut self) -> Result<()> {
        self.meals += 1;
        if self.meals.is_multiple_of(MEALS_EACH) {
            self.arbitrator.leave(self.seat).send().await
        } else {
            self.arbitrator.done(self.seat).send().await?;
            self.arbitrator.hungry(self.seat).send().await
        }
    }
}

impl Caller for Latched<Vec<PhilosopherRef>> {
    async fn call(&mut self) -> anyhow::Result<()> {
        for philosopher in &self.0 {
            philosopher.request().send().await?;
        }
        self.1.wait().await
    }
}

enum ToArbitrator {
    Hungry(usize),
    Done(usize),
    Leave(usize),
}

struct ArbitratorActor<L: Library> {
    table: Table,
    philosophers: Group<L, PhilosopherActor<L>>,
}

impl<L: Library> Actor for ArbitratorActor<L> {
    type Message = ToArbitrator;
    type Reply = ();

    async fn handle(&mut self, message: ToArbitrator) {
        match message {
            ToArbitrator::Hungry(seat) => {
                let answer = if self.table.pick_up(seat) {
                    ToPhilosopher::Eat
                } else {
                    ToPhilosopher::Request
                };
                self.philosophers.members()[seat].post(answer);
            }
            ToArbitrator::Done(seat) => self.table.put_down(seat),
            ToArbitrator::Leave(seat) => self.table.leave(seat),
        }
    }
}

enum ToPhilosopher {
    Request,
    Eat,
}

struct PhilosopherActor<L: Library> {
    seat: usize,
    meals: u64,
    arbitrator: Address<L, ArbitratorActor<L>>,
}

impl<L: Library> Actor for PhilosopherActor<L> {
    type Message = ToPhilosopher;
    type Reply = ();

    async fn handle(&mut self, message: ToPhilosopher) {
        match message {
            ToPhilosopher::Request => self.arbitrator.post(ToArbitrator::Hungry(self.seat)),
            ToPhilosopher::Eat => {
                self.meals += 1;
                if self.meals.is_multiple_of(MEALS_EACH) {
                    self.arbitrator.post(ToArbitrator::Leave(self.seat));
                } else {
                    self.arbitrator.post(ToArbitrator::Done(self.seat));
                    self.arbitrator.post(ToArbitrator::Hungry(self.seat));
                }
            }
        }
    }
}

impl<L: Library> Caller for Latched<Group<L, PhilosopherActor<L>>> {
    async fn call(&mut self) -> anyhow::Result<()> {
        for philosopher in self.0.members() {
            philosopher.tell(ToPhilosopher::Request)?;
        }
        self.1.wait().await
    }
}
