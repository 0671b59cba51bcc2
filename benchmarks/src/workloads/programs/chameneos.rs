//! Savina's chameneos: creatures go to one mall, which pairs them off until its meetings are used up.
//!
//! The mall tells the creature that was waiting of the one that came. The first works out the colour
//! that both take and tells the second, and both go back. Each counts its meetings.

use std::sync::Arc;

use orleans::SiloBuilder;
use orleans::prelude::*;
use orleans_bench::load::Caller;
use serde::{Deserialize, Serialize};

use super::Program;
use crate::workloads::actor::{Actor, Address, Group, Library};
use crate::workloads::latch::{Latch, Latched};

const CREATURES: usize = 100;
const MEETINGS: u64 = 5000;

#[derive(Clone, Copy)]
pub struct Chameneos;

impl Program for Chameneos {
    fn messages(self) -> u64 {
        // Each creature is also started, and makes a last visit from which it is sent home.
        1 + 4 * MEETINGS + 3 * CREATURES as u64
    }

    fn latch(self) -> Latch {
        Latch::new(CREATURES as u64, 2 * MEETINGS)
    }

    fn register(silo: SiloBuilder) -> SiloBuilder {
        silo.grain::<MallGrain>().grain::<CreatureGrain>()
    }

    async fn grains(self, client: Client, latch: Latch) -> anyhow::Result<Vec<impl Caller>> {
        let creatures = (0..CREATURES as u64).map(|key| client.grain::<CreatureRef>(key));
        Ok(vec![Latched(
            (client.grain::<MallRef>(()), Vec::from_iter(creatures)),
            latch,
        )])
    }

    async fn actors<L: Library>(
        self,
        library: L,
        latch: Latch,
    ) -> anyhow::Result<Vec<impl Caller>> {
        let all = Group::<L, _>::new();
        let mall = MallActor {
            pairing: Pairing::default(),
            creatures: all.clone(),
        };
        let mall = Address::spawn(&library, 0, mall).await?;
        let creature = |id| {
            (
                id,
                CreatureActor {
                    me: Visitor::new(id),
                    meetings: 0,
                    mall: mall.clone(),
                    all: all.clone(),
                    latch: latch.clone(),
                },
            )
        };
        all.fill(&library, CREATURES, creature).await?;
        Ok(vec![Latched((mall, all), latch)])
    }
}

/// A creature, and which of three colours it has.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Visitor {
    id: usize,
    colour: u8,
}

impl Visitor {
    fn new(id: usize) -> Self {
        Self {
            id,
            colour: (id % 3) as u8,
        }
    }

    /// Two of one colour keep it. Two of different colours take the third.
    fn colour_after_meeting(self, other: Self) -> u8 {
        (6 - self.colour - other.colour) % 3
    }
}

#[derive(Default)]
struct Pairing {
    meetings_left: u64,
    waiting: Option<usize>,
}

enum Admission {
    Wait,
    Meet(usize),
    Closed,
}

impl Pairing {
    fn admit(&mut self, visitor: Visitor) -> Admission {
        if self.meetings_left == 0 {
            return Admission::Closed;
        }
        let Some(first) = self.waiting.take() else {
            self.waiting = Some(visitor.id);
            return Admission::Wait;
        };
        self.meetings_left -= 1;
        Admission::Meet(first)
    }
}

#[orleans::interface(name = "mall", key = ())]
trait Mall {
    async fn open(&mut self);
    async fn visit(&mut self, visitor: Visitor) -> Result<()>;
}

struct MallGrain {
    pairing: Pairing,
    creatures: Vec<CreatureRef>,
}

impl Grain for MallGrain {
    type Ref = MallRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self {
            pairing: Pairing::default(),
            creatures: (0..CREATURES as u64).map(|key| cx.grain(key)).collect(),
        })
    }
}

impl Mall for MallGrain {
    async fn open(&mut self) {
        self.pairing.meetings_left = MEETINGS;
    }

    async fn visit(&mut self, visitor: Visitor) -> Result<()> {
        match self.pairing.admit(visitor) {
            Admission::Wait => Ok(()),
            Admission::Meet(first) => self.creatures[first].meet(visitor).send().await,
            Admission::Closed => self.creatures[visitor.id].go_home().send().await,
        }
    }
}

#[orleans::interface(name = "creature", key = u64)]
trait Creature {
    async fn start(&mut self) -> Result<()>;
    async fn meet(&mut self, other: Visitor) -> Result<()>;
    async fn change(&mut self, colour: u8) -> Result<()>;
    async fn go_home(&mut self);
}

struct CreatureGrain {
    me: Visitor,
    meetings: u64,
    mall: MallRef,
    all: Vec<CreatureRef>,
    latch: Arc<Latch>,
}

impl Grain for CreatureGrain {
    type Ref = CreatureRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self {
            me: Visitor::new(*cx.key() as usize),
            meetings: 0,
            mall: cx.grain(()),
            all: (0..CREATURES as u64).map(|key| cx.grain(key)).collect(),
            latch: cx.service()?,
        })
    }
}

impl Creature for CreatureGrain {
    async fn start(&mut self) -> Result<()> {
        self.mall.visit(self.me).send().await
    }

    async fn meet(&mut self, other: Visitor) -> Result<()> {
        let colour = self.me.colour_after_meeting(other);
        self.all[other.id].change(colour).send().await?;
        self.change(colour).await
    }

    async fn change(&mut self, colour: u8) -> Result<()> {
        self.me.colour = colour;
        self.meetings += 1;
        self.mall.visit(self.me).send().await
    }

    async fn go_home(&mut self) {
        self.latch.arrive(std::mem::take(&mut self.meetings));
    }
}

impl Caller for Latched<(MallRef, Vec<CreatureRef>)> {
    async fn call(&mut self) -> anyhow::Result<()> {
        let Self((mall, creatures), latch) = self;
        mall.open().await?;
        for creature in creatures {
            creature.start().send().await?;
        }
        latch.wait().await
    }
}

enum ToMall {
    Open,
    Visit(Visitor),
}

struct MallActor<L: Library> {
    pairing: Pairing,
    creatures: Group<L, CreatureActor<L>>,
}

impl<L: Library> Actor for MallActor<L> {
    type Message = ToMall;
    type Reply = ();

    async fn handle(&mut self, message: ToMall) {
        let creatures = self.creatures.members();
        match message {
            ToMall::Open => self.pairing.meetings_left = MEETINGS,
            ToMall::Visit(visitor) => match self.pairing.admit(visitor) {
                Admission::Wait => {}
                Admission::Meet(first) => creatures[first].post(ToCreature::Meet(visitor)),
                Admission::Closed => creatures[visitor.id].post(ToCreature::GoHome),
            },
        }
    }
}

enum ToCreature {
    Start,
    Meet(Visitor),
    Change(u8),
    GoHome,
}

struct CreatureActor<L: Library> {
    me: Visitor,
    meetings: u64,
    mall: Address<L, MallActor<L>>,
    all: Group<L, Self>,
    latch: Latch,
}

impl<L: Library> CreatureActor<L> {
    fn change(&mut self, colour: u8) {
        self.me.colour = colour;
        self.meetings += 1;
        self.mall.post(ToMall::Visit(self.me));
    }
}

impl<L: Library> Actor for CreatureActor<L> {
    type Message = ToCreature;
    type Reply = ();

    async fn handle(&mut self, message: ToCreature) {
        match message {
            ToCreature::Start => self.mall.post(ToMall::Visit(self.me)),
            ToCreature::Meet(other) => {
                let colour = self.me.colour_after_meeting(other);
                self.all.members()[other.id].post(ToCreature::Change(colour));
                self.change(colour);
            }
            ToCreature::Change(colour) => self.change(colour),
            ToCreature::GoHome => self.latch.arrive(std::mem::take(&mut self.meetings)),
        }
    }
}

impl<L: Library> Caller for Latched<(Address<L, MallActor<L>>, Group<L, CreatureActor<L>>)> {
    async fn call(&mut self) -> anyhow::Result<()> {
        let Self((mall, creatures), latch) = self;
        mall.ask(ToMall::Open).await?;
        for creature in creatures.members() {
            creature.tell(ToCreature::Start)?;
        }
        latch.wait().await
    }
}
