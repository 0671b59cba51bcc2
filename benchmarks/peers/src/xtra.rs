//! xtra: `send` on an unbounded mailbox, without instrumentation.

use anyhow::Result;
use benchmarks::ping::Settings;
use orleans_bench::load::{Caller, Load};
use xtra::{Actor, Address, Context, Handler, Mailbox};

struct Ping;
struct Ponger;

impl Actor for Ponger {
    type Stop = ();

    async fn stopped(self) {}
}

impl Handler<Ping> for Ponger {
    type Return = ();

    async fn handle(&mut self, _: Ping, _: &mut Context<Self>) {}
}

#[derive(Clone)]
struct Pinger(Address<Ponger>);

impl Caller for Pinger {
    async fn call(&mut self) -> Result<()> {
        Ok(self.0.send(Ping).await?)
    }
}

pub fn load(settings: &Settings, actors: usize) -> Result<Load> {
    crate::on_tokio(settings, actors, async || {
        Ok(Pinger(xtra::spawn_tokio(Ponger, Mailbox::unbounded())))
    })
}
