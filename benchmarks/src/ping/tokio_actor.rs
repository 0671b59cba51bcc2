//! The actor that a tokio user would write by hand: a task, an unbounded mpsc and a oneshot.

use anyhow::{Result, anyhow};
use concurrent_ping::Work;
use orleans_bench::load::{self, Caller, Load};
use tokio::sync::{mpsc, oneshot};

use super::Settings;

/// The address of an actor that answers each `T` with itself.
#[derive(Clone)]
pub(crate) struct Actor<T>(mpsc::UnboundedSender<(T, oneshot::Sender<T>)>);

impl<T: Send + 'static> Actor<T> {
    pub fn spawn(work: Work) -> Self {
        let (address, mut mailbox) = mpsc::unbounded_channel::<(T, oneshot::Sender<T>)>();
        tokio::spawn(async move {
            while let Some((message, reply)) = mailbox.recv().await {
                work.burn();
                // Only a caller that has gone can miss its reply.
                let _ = reply.send(message);
            }
        });
        Self(address)
    }

    pub async fn ask(&self, message: T) -> Result<T> {
        let (reply, answer) = oneshot::channel();
        self.0
            .send((message, reply))
            .map_err(|_| anyhow!("the actor has stopped"))?;
        Ok(answer.await?)
    }
}

/// Sends one message again and again.
struct Repeater<T>(Actor<T>, T);

impl<T: Clone + Send + 'static> Caller for Repeater<T> {
    async fn call(&mut self) -> Result<()> {
        self.0.ask(self.1.clone()).await.map(drop)
    }
}

/// Callers dealt over `actors` actors.
pub(super) fn load(settings: &Settings, actors: usize) -> Result<Load> {
    if settings.payload_bytes == 0 {
        load_of(settings, actors, || ())
    } else {
        load_of(settings, actors, || settings.payload())
    }
}

fn load_of<T: Clone + Send + 'static>(
    settings: &Settings,
    actors: usize,
    message: impl Fn() -> T,
) -> Result<Load> {
    let runtime = load::runtime(settings.silo.workers)?;
    let work = settings.work();
    let actors: Vec<_> =
        runtime.block_on(async { (0..actors).map(|_| Actor::spawn(work)).collect() });
    let dealt = actors.iter().cycle().take(settings.concurrency);
    Ok(Load::new(
        runtime,
        dealt
            .map(|actor| Repeater(actor.clone(), message()))
            .collect(),
        settings.pace(),
    ))
}
