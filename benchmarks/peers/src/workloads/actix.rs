//! actix: `do_send` and `send` on an unbounded mailbox. A handler is a plain function unless it
//! has to wait, and then it is an `AtomicResponse`.

use std::cell::Cell;
use std::sync::Arc;

use actix::dev::{MessageResponse, OneshotSender, channel};
use actix::{
    ActorFutureExt, Addr, ArbiterHandle, AtomicResponse, Context, Handler, Message, WrapFuture,
};
use anyhow::{Result, ensure};
use benchmarks::workloads::Workload;
use benchmarks::workloads::actor::{Actor, Library};
use futures::FutureExt;
use orleans_bench::load::Load;

use crate::arbiters::Arbiters;

/// The capacity that actix takes for no limit.
const UNBOUNDED: usize = 0;

thread_local! {
    /// The number of the arbiter that runs on this thread.
    static ARBITER: Cell<Option<usize>> = const { Cell::new(None) };
}

pub fn start(workload: Workload, arbiters: usize) -> Result<Load> {
    let host = Arbiters::new(arbiters);
    for index in 0..arbiters {
        host.of(index).spawn_fn(move || ARBITER.set(Some(index)));
    }
    workload.on_library(Actix(host.handles().collect()), host)
}

#[derive(Clone)]
struct Actix(Arc<[ArbiterHandle]>);

impl Library for Actix {
    type Handle<A: Actor> = Addr<Adapter<A>>;

    async fn spawn<A: Actor>(&self, place: usize, actor: A) -> Result<Self::Handle<A>> {
        let (address, mailbox) = channel::channel(UNBOUNDED);
        let start = || drop(Context::with_receiver(mailbox).run(Adapter(Some(actor))));
        let index = place % self.0.len();
        if ARBITER.get() == Some(index) {
            start();
        } else {
            ensure!(self.0[index].spawn_fn(start), "the arbiter has stopped");
        }
        Ok(Addr::new(address))
    }

    fn tell<A: Actor>(to: &Self::Handle<A>, message: A::Message) -> Result<()> {
        to.do_send(Request(message));
        Ok(())
    }

    async fn ask<A: Actor>(to: &Self::Handle<A>, message: A::Message) -> Result<A::Reply> {
        Ok(to.send(Request(message)).await?)
    }
}

/// Empty while a handler that waits has the actor.
struct Adapter<A>(Option<A>);

impl<A: Actor> actix::Actor for Adapter<A> {
    type Context = Context<Self>;
}

struct Request<A: Actor>(A::Message);

impl<A: Actor> Message for Request<A> {
    type Result = A::Reply;
}

impl<A: Actor> Handler<Request<A>> for Adapter<A> {
    type Result = Response<A>;

    fn handle(&mut self, Request(message): Request<A>, _: &mut Context<Self>) -> Response<A> {
        if let Some(actor) = self.0.as_mut().filter(|actor| !actor.waits()) {
            let reply = actor.handle(message).now_or_never();
            return Response::Ready(reply.expect("this actor does not wait"));
        }
        let mut actor = self.0.take().expect("one message is handled at a time");
        let handling = async move { (actor.handle(message).await, actor) };
        let handling = handling.into_actor(self).map(|(reply, actor), adapter, _| {
            adapter.0 = Some(actor);
            reply
        });
        Response::Later(AtomicResponse::new(Box::pin(handling)))
    }
}

enum Response<A: Actor> {
    Ready(A::Reply),
    Later(AtomicResponse<Adapter<A>, A::Reply>),
}

impl<A: Actor> MessageResponse<Adapter<A>, Request<A>> for Response<A> {
    fn handle(self, context: &mut Context<Adapter<A>>, caller: Option<OneshotSender<A::Reply>>) {
        match (self, caller) {
            // Only a caller that has gone can miss its reply.
            (Self::Ready(reply), Some(caller)) => drop(caller.send(reply)),
            (Self::Ready(_), None) => {}
            (Self::Later(reply), caller) => {
                MessageResponse::<_, Request<A>>::handle(reply, context, caller);
            }
        }
    }
}
