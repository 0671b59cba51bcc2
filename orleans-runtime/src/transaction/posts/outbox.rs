//! A client's posts on their way to a silo. One request is in flight, so they keep their order
//! whichever silo each goes to.

use std::sync::{Arc, Weak};

use orleans_core::queue::Deadline;
use orleans_core::{Error, ErrorKind, Outcome, Result};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::requests::{self, Request, Requests, Verdicts};
use crate::engine::{self, Node, Outgoing, shutting_down};
use crate::message::{AnyValue, Cause, Headers, RouteInfo};
use crate::state::{Batcher, Destination, LARGEST_SMALL_ROW};

/// The most bytes in a request of more than one post.
const REQUEST_BYTES: usize = 256 << 10;

struct Outbox {
    /// Each with about its encoded size.
    posts: Arc<Batcher<(Request, usize), ()>>,
    _stop_sending: DropGuard,
}

pub(super) async fn post(node: &Arc<Node>, request: Request) -> Result<()> {
    // The silo would refuse one that is too large, but only after it had been sent.
    let bytes = request.call.encode()?.len() + request.interface.len() + request.key.len();
    let outbox = node.outbox.get_or_init(|| Box::new(Outbox::start(node)));
    let outbox: &Outbox = outbox.downcast_ref().expect("only this module sets it");
    outbox.posts.submit_in_order((request, bytes + 64)).await
}

impl Outbox {
    fn start(node: &Arc<Node>) -> Self {
        let (posts, stop) = (
            Arc::new(Batcher::new(&node.contentions)),
            CancellationToken::new(),
        );
        let (own, to) = (posts.clone(), ToSilo(Arc::downgrade(node)));
        let sending = async move { own.serve(1, &to).await };
        (node.runtime).spawn(stop.clone().run_until_cancelled_owned(sending));
        Self {
            posts,
            _stop_sending: stop.drop_guard(),
        }
    }
}

struct ToSilo(Weak<Node>);

impl Destination<(Request, usize), ()> for ToSilo {
    /// None counts as large, since those would be passed by small ones.
    fn weigh(&self, (_, bytes): &(Request, usize)) -> usize {
        LARGEST_SMALL_ROW.min(*bytes)
    }

    async fn send(&self, mut posts: &[(Request, usize)]) -> Result<Vec<Result<()>>> {
        let (node, mut results) = (self.0.upgrade().ok_or_else(shutting_down)?, Vec::new());
        let mut most = usize::MAX;
        while !posts.is_empty() {
            let mut bytes = 0;
            let fitting = posts.iter().take_while(|(_, size)| {
                bytes += size;
                bytes <= REQUEST_BYTES
            });
            let (next, rest) = posts.split_at(fitting.count().clamp(1, most));
            match send(&node, next.iter().map(|it| it.0.clone()).collect()).await {
                Ok(verdicts) => {
                    results.extend(
                        verdicts
                            .into_iter()
                            .map(|it| it.map_or(Ok(()), |Cause(e)| Err(e))),
                    );
                }
                // The connection's limit is lower than ours.
                Err(error) if is_too_large(&error) && next.len() > 1 => {
                    most = next.len() / 2;
                    continue;
                }
                Err(error) => results.extend(next.iter().map(|_| Err(error.clone()))),
            }
            posts = rest;
        }
        Ok(results)
    }
}

fn is_too_large(error: &Error) -> bool {
    (error.kind(), error.outcome()) == (ErrorKind::TooLarge, Outcome::NotRun)
}

async fn send(node: &Arc<Node>, posts: Vec<Request>) -> Result<Verdicts> {
    let count = posts.len();
    // Outgoing filters have seen each already, as a call to its receiver.
    let outgoing = Outgoing {
        request: engine::Request {
            method: &requests::METHODS[requests::About::Post as usize],
            arguments: AnyValue::new(Requests { posts }),
            one_way: false,
        },
        headers: Headers::default(),
        deadline: Deadline::Unstamped,
        waiter: None,
        peer: None,
        route: RouteInfo::default(),
    };
    let reply = requests::silo_entry(node).call(outgoing, None).await;
    let verdicts: Verdicts = reply.into_result().map_err(requests::explained)?;
    let message = "the silo did not answer for each post";
    let unanswered = || Error::new(ErrorKind::Codec, Outcome::Unknown, message);
    (verdicts.len() == count)
        .then_some(verdicts)
        .ok_or_else(unanswered)
}
