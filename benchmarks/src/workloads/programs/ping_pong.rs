//! Savina's ping-pong: one actor sends pings, each when the other has answered the last with a pong.

use std::sync::Arc;

use orleans::SiloBuilder;
use orleans::prelude::*;
use orleans_bench::load::Caller;

use super::Program;
use crate::workloads::actor::{Actor, Address, Group, Library};
use crate::workloads::latch::{Latch, Latched};

const PINGS: u64 = 5000;

#[derive(Clone, Copy)]
pub struct PingPong;

impl Program for PingPong {
    fn messages(self) -> u64 {
        1 + 2 * PINGS
    }

    fn latch(self) -> Latch {
        Latch::new(1, (1..=PINGS).sum())
    }

    fn register(silo: SiloBuilder) -> SiloBuilder {
        silo.grain::<PlayerGrain>()
    }

    async fn grains(self, client: Client, latch: Latch) -> anyhow::Result<Vec<impl Caller>> {
        Ok(vec![Latched(client.grain::<PlayerRef>(0_u64), latch)])
    }

    async fn actors<L: Library>(
        self,
        library: L,
        latch: Latch,
    ) -> anyhow::Result<Vec<impl Caller>> {
        let players = Group::<L, _>::new();
        // Only one player has work at a time, so both have one place.
        let player = |id| {
            (
                0,
                PlayerActor {
                    other: 1 - id,
                    players: players.clone(),
                    sum: 0,
                    latch: latch.clone(),
                },
            )
        };
        players.fill(&library, 2, player).await?;
        Ok(vec![Latched(players.members()[0].clone(), latch)])
    }
}

#[orleans::interface(name = "player", key = u64)]
trait Player {
    async fn start(&mut self) -> Result<()>;
    async fn ping(&mut self, number: u64) -> Result<()>;
    async fn pong(&mut self, number: u64) -> Result<()>;
}

struct PlayerGrain {
    other: PlayerRef,
    /// Of the numbers of the pongs so far.
    sum: u64,
    latch: Arc<Latch>,
}

impl Grain for PlayerGrain {
    type Ref = PlayerRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self {
            other: cx.grain(1 - cx.key()),
            sum: 0,
            latch: cx.service()?,
        })
    }
}

impl Player for PlayerGrain {
    async fn start(&mut self) -> Result<()> {
        self.other.ping(1).send().await
    }

    async fn ping(&mut self, number: u64) -> Result<()> {
        self.other.pong(number).send().await
    }

    async fn pong(&mut self, number: u64) -> Result<()> {
        self.sum += number;
        if number < PINGS {
            self.other.ping(number + 1).send().await?;
        } else {
            self.latch.arrive(std::mem::take(&mut self.sum));
        }
        Ok(())
    }
}

impl Caller for Latched<PlayerRef> {
    async fn call(&mut self) -> anyhow::Result<()> {
        self.0.start().send().await?;
        self.1.wait().await
    }
}

enum Ball {
    Start,
    Ping(u64),
    Pong(u64),
}

struct PlayerActor<L: Library> {
    other: usize,
    players: Group<L, Self>,
    sum: u64,
    latch: Latch,
}

impl<L: Library> Actor for PlayerActor<L> {
    type Message = Ball;
    type Reply = ();

    async fn handle(&mut self, ball: Ball) {
        let other = &self.players.members()[self.other];
        match ball {
            Ball::Start => other.post(Ball::Ping(1)),
            Ball::Ping(number) => other.post(Ball::Pong(number)),
            Ball::Pong(number) => {
                self.sum += number;
                if number < PINGS {
                    other.post(Ball::Ping(number + 1));
                } else {
                    self.latch.arrive(std::mem::take(&mut self.sum));
                }
            }
        }
    }
}

impl<L: Library> Caller for Latched<Address<L, PlayerActor<L>>> {
    async fn call(&mut self) -> anyhow::Result<()> {
        self.0.tell(Ball::Start)?;
        self.1.wait().await
    }
}
