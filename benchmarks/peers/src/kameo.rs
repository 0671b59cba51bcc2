//! kameo: `ask` on an unbounded mailbox, with tracing compiled out.

use anyhow::{Result, anyhow};
use benchmarks::ping::Settings;
use kameo::error::Infallible;
use kameo::mailbox;
use kameo::prelude::{Actor, ActorRef, Context, Message, Spawn};
use orleans_bench::load::{Caller, Load};

struct Ping;
struct Ponger;

impl Actor for Ponger {
    type Args = Self;
    type Error = Infallible;

    async fn on_start(actor: Self, _: ActorRef<Self>) -> Result<Self, Infallible> {
        Ok(actor)
    }
}

impl Message<Ping> for Ponger {
    type Reply = ();

    async fn handle(&mut self, _: Ping, _: &mut Context<Self, ()>) {}
}

#[derive(Clone)]
struct Pinger(ActorRef<Ponger>);

impl Caller for Pinger {
    async fn call(&mut self) -> Result<()> {
        // `send` spares the box that awaiting the request itself would allocate.
        self.0
            .ask(Ping)
            .send()
            .await
            .map_err(|error| anyhow!("{error}"))
    }
}

pub fn load(settings: &Settings, actors: usize) -> Result<Load> {
    crate::on_tokio(settings, actors, async || {
        Ok(Pinger(Ponger::spawn_with_mailbox(
            Ponger,
            mailbox::unbounded(),
        )))
    })
}
