//! actix: one arbiter for each worker, and each actor on its caller's, so no call crosses threads
//! unless callers share an actor.

use actix::{Actor, Addr, Context, Handler, Message};
use anyhow::Result;
use benchmarks::ping::Settings;
use orleans_bench::load::{Caller, Load};

use crate::arbiters::Arbiters;

struct Ping;

impl Message for Ping {
    type Result = ();
}

struct Ponger;

impl Actor for Ponger {
    type Context = Context<Self>;
}

impl Handler<Ping> for Ponger {
    type Result = ();

    fn handle(&mut self, _: Ping, _: &mut Context<Self>) {}
}

struct Pinger(Addr<Ponger>);

impl Caller for Pinger {
    async fn call(&mut self) -> Result<()> {
        Ok(self.0.send(Ping).await?)
    }
}

pub fn load(settings: &Settings, actors: usize) -> Result<Load> {
    let host = Arbiters::new(settings.silo.workers);
    // `start_in_arbiter` would fix the mailbox at 16 messages before the actor can raise it.
    let start = |index| {
        let (address, mailbox) = actix::dev::channel::channel(settings.concurrency);
        host.of(index)
            .spawn_fn(|| drop(Context::with_receiver(mailbox).run(Ponger)));
        Addr::new(address)
    };
    let addresses: Vec<_> = (0..actors).map(start).collect();
    let callers = addresses
        .iter()
        .cycle()
        .take(settings.concurrency)
        .cloned()
        .map(Pinger);
    Ok(Load::new(host, callers.collect(), settings.pace()))
}
