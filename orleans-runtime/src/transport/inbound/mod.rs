//! The accepting end of a connection: it makes the calls that it reads, and writes their replies.

mod calls;
mod results;
mod room;
mod sends;
mod shares;

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use orleans_core::{Error, ErrorKind, Result};
use tokio_util::sync::CancellationToken;

use self::calls::{Answer, Calls, silo};
use self::results::Sample;
use self::room::Verdict;
use super::Control;
use super::buffer::BATCH;
use super::handshake::Connected;
use super::link::{Link, Stream};
use super::listener::Target;
use super::wire::{self, Frame, Goodbye, ReplyWriter, RequestHead};
use crate::call::reference::decoding_for;
use crate::config::Limits;
use crate::engine::{Node, shutting_down};
use crate::message::{Method, Reply};
use crate::support::catch_panic;

/// Serves a connection until it ends, or until `leave` is cancelled and every call is answered.
pub(super) async fn serve(
    connected: Connected,
    target: Target,
    limits: Limits,
    leave: CancellationToken,
) {
    let Target { node, cluster } = target.clone();
    let redirects = connected.is_clustered() && cluster.is_some();
    let mut link = connected.link;
    link.charge_to(&silo(&node).budget);
    let mut inbound = Inbound {
        link,
        sample: Sample::default(),
        is_control: false,
        has_said_goodbye: false,
        calls: Calls::new(target, connected.peer, limits, redirects),
    };
    // Polling a token takes its lock, so that is left to a waker of its own, which seldom fires.
    let mut leaving = FuturesUnordered::from_iter([leave.cancelled()]);
    let served = poll_fn(|cx| {
        if let Poll::Ready(Some(())) = leaving.poll_next_unpin(cx) {
            inbound.say_goodbye(shutting_down(), true);
        }
        inbound.poll(cx, &node)
    });
    if let Err(cause) = served.await {
        let peer = inbound.calls.peer.addr();
        if cause.kind() == ErrorKind::Unavailable && inbound.calls.is_empty() {
            tracing::debug!(%peer, %cause, "a connection ended");
        } else {
            tracing::warn!(%peer, %cause, "a connection failed");
        }
        inbound.say_goodbye(cause, false);
    }
    if let (true, Some(cluster)) = (inbound.is_control, cluster) {
        let (silo, peer) = (silo(&node), &inbound.calls.peer);
        let (control, leave) = (
            Control::accepted(inbound.link, peer.is_silo()),
            leave.clone(),
        );
        if let Err(cause) = cluster.serve_control(silo, peer, control, leave).await {
            tracing::debug!(peer = %inbound.calls.peer.addr(), %cause, "a connection ended");
        }
        return;
    }
    // This cancels whatever is still unanswered.
    drop(inbound.calls);
    inbound.link.stream.close().await;
}

struct Inbound {
    link: Link,
    sample: Sample,
    /// Whether the next frame is a control message, which is all that the connection will carry.
    is_control: bool,
    has_said_goodbye: bool,
    calls: Calls,
}

impl Inbound {
    fn poll(&mut self, cx: &mut Context<'_>, node: &Arc<Node>) -> Poll<Result<()>> {
        let has_more_replies = self.write_replies(cx);
        self.calls.release_sends();
        let requests = decoding_for(node, || self.read_requests(cx))?;
        if self.is_control {
            return Poll::Ready(Ok(()));
        }
        if self.link.keep_alive(cx)? {
            self.calls.shrink();
        }
        let was_full = self.link.stream.output.is_full();
        self.link.flush(cx)?;
        if has_more_replies || self.link.stream.output.is_full() {
            self.calls.shed(&self.sample, &mut self.link.stream.output);
        }
        // Stream items come last, so that they never get ahead of requests and replies that a full
        // output has held back.
        if !was_full {
            self.calls.streams.pump(cx, &mut self.link)?;
        }
        self.link.settle(cx);
        let output = &self.link.stream.output;
        self.calls.settle(cx, output);
        if self.has_said_goodbye && self.calls.is_empty() && output.is_empty() {
            return Poll::Ready(Ok(()));
        }
        let has_got_room = was_full && !output.is_full();
        if self.link.polls_on(requests) || has_more_replies || has_got_room {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }

    fn say_goodbye(&mut self, reason: Error, is_orderly: bool) {
        if !std::mem::replace(&mut self.has_said_goodbye, true) {
            self.calls.streams.close(&mut self.link.stream.output);
            self.calls
                .give_up_waiting(is_orderly, &mut self.link.stream.output.bytes);
            let goodbye = Goodbye {
                first_not_run: self.calls.next_id,
                reason,
            };
            goodbye.encode(&mut self.link.stream.output.bytes);
        }
    }

    /// Encodes a batch of replies, and says whether it stopped short. It does so even if the output
    /// is full, since only then is their length known.
    fn write_replies(&mut self, cx: &mut Context<'_>) -> bool {
        self.calls.register(cx.waker());
        let mut written = 0;
        while written < BATCH {
            let Some((Answer { id, method, index }, reply)) = self.calls.next_reply() else {
                self.sample = Sample::default();
                return false;
            };
            if let Reply::Stream(items) = reply {
                (self.calls.streams).open(id, items, method.value, &mut self.link);
                continue;
            }
            let out = self.link.stream.output.tail();
            let start = out.len();
            write_reply(out, self.link.max_message, id, method, &reply);
            let len = out.len() - start;
            written += len;
            self.sample.note(len);
            if let Reply::Value(_) | Reply::App(_) = reply {
                self.calls.note_result(index, len);
            }
            match &reply {
                Reply::Value(value) if !value.needs_drop() => std::mem::forget(reply),
                // It holds a user's value, whose destructor may panic.
                _ => catch_panic(|| drop(reply)),
            }
        }
        true
    }

    /// Whether to read more of a frame that has not all arrived. A request that the budget has no
    /// room for is refused or left unread before it takes any more.
    fn may_read_on(&mut self, cx: &mut Context<'_>) -> Result<bool> {
        let Some(len) = self.link.stream.input.outgrown_by() else {
            return Ok(true);
        };
        self.link.settle(cx);
        let Stream { input, output, .. } = &mut self.link.stream;
        let head = RequestHead::of(input.unread())?;
        let verdict = match head {
            Some(_) if self.has_said_goodbye => Verdict::Discard,
            _ => (self.calls).judge(cx, head, (len, input.size()), &mut output.bytes)?,
        };
        match verdict {
            Verdict::Read => {}
            Verdict::Discard => input.skip(len),
            Verdict::Wait => self.link.reset_silence(),
        }
        Ok(verdict != Verdict::Wait)
    }

    /// Gives how many it has taken. It reads nothing while the output is full, so a peer that doesn't
    /// read can't make that grow.
    fn read_requests(&mut self, cx: &mut Context<'_>) -> Result<usize> {
        let (mut reads, mut taken) = (0, 0);
        while !self.link.stream.output.is_full() {
            let stream = &mut self.link.stream;
            let Some((frame, len)) = wire::next_frame(stream.input.unread(), self.link.max_frame)?
            else {
                if !self.may_read_on(cx)? || !self.link.fill(cx, &mut reads)? {
                    self.calls.note_caught_up();
                    break;
                }
                self.calls.note_read();
                continue;
            };
            match frame {
                // The goodbye has told the peer that it won't run.
                Frame::Request(_) if self.has_said_goodbye => {}
                Frame::Request(request) if self.calls.must_wait(cx, &request, len) => {
                    // It stays in the buffer until there is room.
                    self.link.reset_silence();
                    break;
                }
                Frame::Request(request) => {
                    self.calls.take(&request, len, &mut stream.output.bytes)?;
                    taken += 1;
                }
                Frame::Define {
                    index,
                    interface,
                    method,
                } => self.calls.define(index, interface, method)?,
                Frame::Cancel { id } => self.calls.cancel(id),
                Frame::Credit { id, credit } => self.calls.streams.credit(id, credit),
                Frame::Heartbeat => {}
                Frame::Control { .. } if self.calls.next_id == 0 && self.calls.is_in_cluster() => {
                    self.is_control = true;
                    break;
                }
                Frame::Control { .. } => {
                    return Err(wire::violation("a control message out of turn"));
                }
                Frame::Goodbye(goodbye) => return Err(goodbye.reason),
                Frame::Hello(_) => return Err(wire::violation("a second hello")),
                _ => return Err(wire::violation("a reply, which only a silo may send")),
            }
            stream.input.consume(len);
        }
        Ok(taken)
    }
}

fn write_reply(out: &mut Vec<u8>, max_message: usize, id: u64, method: &Method, reply: &Reply) {
    let writer = ReplyWriter::new(out, id);
    let (codec, erased, is_value) = match reply {
        Reply::Value(value) => (method.value, value, true),
        Reply::App(error) => (method.app_error, error, false),
        Reply::Done => return writer.accepted(),
        Reply::Redirect => return writer.redirect(),
        Reply::Error(error) => return writer.failure(error),
        Reply::Stream(_) => unreachable!("a stream is opened, not written"),
    };
    let encode = |out: &mut _| (codec.encode)(erased, out).map(|()| is_value);
    if let Err(error) = writer.returned(max_message, encode) {
        let error = error
            .context("the result")
            .with_outcome(method.outcome_without_result());
        ReplyWriter::new(out, id).failure(&error);
    }
}
