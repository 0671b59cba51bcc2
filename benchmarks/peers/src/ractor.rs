//! ractor: `call` without a time-out, with native async traits and no span for each message.

use anyhow::{Result, anyhow, ensure};
use benchmarks::ping::Settings;
use orleans_bench::load::{Caller, Load};
use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort};

struct Ping(RpcReplyPort<()>);
struct Ponger;

impl Actor for Ponger {
    type Msg = Ping;
    type State = ();
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Ping>, (): ()) -> Result<(), ActorProcessingErr> {
        Ok(())
    }

    async fn handle(
        &self,
        _: ActorRef<Ping>,
        Ping(reply): Ping,
        (): &mut (),
    ) -> Result<(), ActorProcessingErr> {
        // Only a caller that has gone can miss its reply.
        let _ = reply.send(());
        Ok(())
    }
}

#[derive(Clone)]
struct Pinger(ActorRef<Ping>);

impl Caller for Pinger {
    async fn call(&mut self) -> Result<()> {
        let answer = self
            .0
            .call(Ping, None)
            .await
            .map_err(|error| anyhow!("{error}"))?;
        ensure!(answer.is_success(), "the actor did not answer");
        Ok(())
    }
}

pub fn load(settings: &Settings, actors: usize) -> Result<Load> {
    crate::on_tokio(settings, actors, async || {
        Ok(Pinger(Ponger::spawn(None, Ponger, ()).await?.0))
    })
}
