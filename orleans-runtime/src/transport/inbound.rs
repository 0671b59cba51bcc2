//! The accepting end of a connection: it makes the calls that it reads, and writes their replies.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use foldhash::HashMap;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use orleans_core::{Error, ErrorKind, Outcome, Result};
use tokio_util::sync::CancellationToken;

use super::handshake::Connected;
use super::limits::overloaded;
use super::link::Link;
use super::streams::Sending;
use super::waiting::Waiting;
use super::wire::{self, Field, Frame, Goodbye, ReplyWriter, Request};
use super::{Control, Limits, Peer};
use crate::activation::{Origin, Waiter, contain};
use crate::call::Headers;
use crate::cluster::{Travel, serve_control};
use crate::dispatch::{self, Host, Hub, Ledger, Outgoing, Pending, shutting_down};
use crate::inspect;
use crate::interface::{Method, Reply};
use crate::reference::decoding_for;

/// Serves a connection until it ends, or until `leave` is cancelled and every call is answered.
pub(super) async fn serve(
    connected: Connected,
    hub: Arc<Hub>,
    limits: Limits,
    leave: CancellationToken,
) {
    let cluster = hub.host.as_ref().and_then(|host| host.cluster.clone());
    let redirects = connected.is_clustered() && cluster.is_some();
    let mut inbound = Inbound {
        link: connected.link,
        is_control: false,
        calls: Calls {
            read_at: hub.ledger.now(),
            hub: hub.clone(),
            peer: Arc::new(connected.peer),
            limits,
            methods: Vec::new(),
            waiting: Waiting::new(),
            places: HashMap::default(),
            bytes: 0,
            streams: Sending::new(),
            streams_asked_for: 0,
            next_id: 0,
            has_said_goodbye: false,
            redirects,
            interfaces: Vec::new(),
        },
    };
    // Polling a token takes its lock, so that is left to a waker of its own, which seldom fires.
    let mut leaving = FuturesUnordered::from_iter([leave.cancelled()]);
    let served = poll_fn(|cx| {
        if let Poll::Ready(Some(())) = leaving.poll_next_unpin(cx) {
            inbound.say_goodbye(shutting_down());
        }
        inbound.poll(cx, &hub)
    });
    if let Err(cause) = served.await {
        let peer = inbound.calls.peer.addr();
        if cause.kind() == ErrorKind::Unavailable && inbound.calls.places.is_empty() {
            tracing::debug!(%peer, %cause, "a connection ended");
        } else {
            tracing::warn!(%peer, %cause, "a connection failed");
        }
        inbound.say_goodbye(cause);
    }
    if let (true, Some(cluster)) = (inbound.is_control, cluster) {
        let (deadlocks, peer) = (&host(&hub).deadlocks, &inbound.calls.peer);
        let (control, leave) = (Control(inbound.link), leave.clone());
        if let Err(cause) = Box::pin(serve_control(&cluster, deadlocks, peer, control, leave)).await
        {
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
    /// Whether the next frame is a control message, which is all that the connection will carry.
    is_control: bool,
    calls: Calls,
}

struct Calls {
    hub: Arc<Hub>,
    peer: Arc<Peer>,
    limits: Limits,
    /// The grain type and method for each index. A name that is unknown here fails only the calls that use it.
    methods: Vec<Result<(u16, &'static Method)>>,
    waiting: Waiting<Call>,
    /// Each call's place in `waiting`, by id.
    places: HashMap<u64, usize>,
    /// The size of the requests in `waiting`.
    bytes: usize,
    streams: Sending,
    /// How many of the calls in `waiting` are to methods that stream.
    streams_asked_for: usize,
    /// One more than the greatest id that has been taken.
    next_id: u64,
    /// When the latest bytes came, on the ledger's clock. Time-outs count from then.
    read_at: u64,
    has_said_goodbye: bool,
    /// Whether the peer is told to try another silo, rather than have its calls passed on.
    redirects: bool,
    /// For each index, the interface's place among the host's, if it is hosted.
    interfaces: Vec<Option<u16>>,
}

struct Call {
    id: u64,
    bytes: usize,
    method: &'static Method,
    pending: Pending,
}

impl Inbound {
    fn poll(&mut self, cx: &mut Context<'_>, hub: &Arc<Hub>) -> Poll<Result<()>> {
        self.write_replies(cx);
        decoding_for(hub, || self.read_requests(cx))?;
        if self.is_control {
            return Poll::Ready(Ok(()));
        }
        if self.link.keep_alive(cx)? {
            self.calls.shrink();
        }
        let was_full = self.link.stream.output.is_full();
        self.link.flush(cx)?;
        // Last, and never before requests and replies that a full output has held back.
        if !was_full {
            self.calls.streams.pump(cx, &mut self.link)?;
        }
        let output = &self.link.stream.output;
        if self.calls.has_said_goodbye && self.calls.places.is_empty() && output.is_empty() {
            return Poll::Ready(Ok(()));
        }
        if was_full && !output.is_full() {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }

    fn say_goodbye(&mut self, reason: Error) {
        if !std::mem::replace(&mut self.calls.has_said_goodbye, true) {
            self.calls.streams.close(&mut self.link.stream.output.bytes);
            let goodbye = Goodbye {
                first_not_run: self.calls.next_id,
                reason,
            };
            goodbye.encode(&mut self.link.stream.output.bytes);
        }
    }

    fn write_replies(&mut self, cx: &mut Context<'_>) {
        self.calls.waiting.register(cx.waker());
        while !self.link.stream.output.is_full()
            && let Some(place) = self.calls.waiting.next_woken()
        {
            if let Some((call, waker)) = self.calls.waiting.get(place)
                && let Poll::Ready(reply) = call.pending.poll_unpin(&mut Context::from_waker(waker))
            {
                let (id, method) = (call.id, call.method);
                self.calls.forget(id);
                if let Reply::Stream(items) = reply {
                    let out = &mut self.link.stream.output.bytes;
                    self.calls.streams.open(id, items, method.value, out);
                    continue;
                }
                write_reply(&mut self.link, id, method, &reply);
                // It holds a user's value, whose destructor may panic.
                contain(|| drop(reply));
            }
        }
    }

    /// Reads nothing while the output is full, so a peer that doesn't read can't make it grow.
    fn read_requests(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let mut reads = 0;
        while !self.link.stream.output.is_full() {
            let stream = &mut self.link.stream;
            let Some((frame, len)) = wire::next_frame(stream.input.unread(), self.link.max_frame)?
            else {
                if !self.link.fill(cx, &mut reads)? {
                    break;
                }
                self.calls.read_at = self.calls.hub.ledger.now();
                continue;
            };
            match frame {
                // The goodbye has told the peer that it won't run.
                Frame::Request(_) if self.calls.has_said_goodbye => {}
                Frame::Request(request) if request.one_way && self.calls.check_room().is_err() => {
                    // It stays in the buffer until a reply makes room.
                    self.link.excuse_silence();
                    break;
                }
                Frame::Request(request) => {
                    self.calls.take(&request, len, &mut stream.output.bytes)?
                }
                Frame::Define {
                    index,
                    interface,
                    method,
                } => self.calls.define(index, interface, method)?,
                Frame::Cancel { id } => {
                    self.calls.forget(id);
                    self.calls.streams.release(id);
                }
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
        Ok(())
    }
}

impl Calls {
    fn define(&mut self, index: usize, interface: &str, method: &str) -> Result<()> {
        let host = host(&self.hub);
        let meaning = match host.find(interface) {
            Some(hosted) => (hosted.interface.method(method)).map(|it| (hosted.index, it)),
            None if interface == inspect::INTERFACE.name => {
                (inspect::INTERFACE.method(method)).map(|it| (inspect::NO_GRAIN_TYPE, it))
            }
            None => Err(host.unknown_interface(interface)),
        };
        let hosted = host.find(interface).map(|hosted| hosted.index);
        if index == self.methods.len() {
            self.methods.push(meaning);
            self.interfaces.push(hosted);
        } else {
            let out_of_turn = || wire::violation("a method's index is defined out of turn");
            *self.methods.get_mut(index).ok_or_else(out_of_turn)? = meaning;
            self.interfaces[index] = hosted;
        }
        Ok(())
    }

    /// Makes the call, or writes its refusal to `out`. It fails only if the protocol is broken.
    fn take(&mut self, request: &Request<'_>, bytes: usize, out: &mut Vec<u8>) -> Result<()> {
        if !(self.next_id..u64::MAX).contains(&request.id) {
            return Err(wire::violation("request ids must rise"));
        }
        let undefined = || wire::violation("a request's method is not defined");
        let meaning = self.methods.get(request.method).ok_or_else(undefined)?;
        self.next_id = request.id + 1;
        let made = (meaning.clone())
            .and_then(|(grain_type, method)| self.make(request, bytes, grain_type, method));
        match made {
            Ok(()) => {}
            // The owner may have a version that understands it.
            Err(_) if self.is_elsewhere(request) => ReplyWriter::new(out, request.id).redirect(),
            Err(error) => ReplyWriter::new(out, request.id).failure(&error),
        }
        Ok(())
    }

    fn is_in_cluster(&self) -> bool {
        let cluster = self
            .hub
            .host
            .as_ref()
            .and_then(|host| host.cluster.as_ref());
        cluster.is_some_and(|cluster| cluster.identity().is_some())
    }

    #[cold]
    fn is_elsewhere(&self, request: &Request<'_>) -> bool {
        let host = self.hub.host.as_ref().expect("only a silo listens");
        let hosted = self.interfaces[request.method].map(|index| &host.types[usize::from(index)]);
        let cluster = host
            .cluster
            .as_ref()
            .filter(|_| self.redirects && self.is_in_cluster());
        cluster.is_some_and(|cluster| cluster.is_elsewhere(hosted, request.key))
    }

    fn make(
        &mut self,
        request: &Request<'_>,
        bytes: usize,
        grain_type: u16,
        method: &'static Method,
    ) -> Result<()> {
        self.check_room()?;
        let most_streams = self.limits.max_streams_per_connection;
        if method.streams
            && !request.one_way
            && self.streams.len() + self.streams_asked_for >= most_streams
        {
            return Err(overloaded("max_streams_per_connection", most_streams));
        }
        let (message, limit) = (request.arguments, self.limits.max_message);
        if message.len() > limit {
            return Err(wire::too_large("a message", message.len(), limit));
        }
        let slot = match host(&self.hub).types.get(usize::from(grain_type)) {
            Some(grain_type) => grain_type.slot(&self.hub, request.key.as_bytes(), 0),
            None => self.hub.slot(&inspect::INTERFACE, b""),
        };
        // The key of an active grain has passed this already.
        if !slot.life.is_active() {
            (slot.interface().check_key)(request.key)?;
        }
        let mut headers = Headers::default();
        let mut travel = Travel::default();
        travel.may_redirect = self.redirects;
        // A call that may be passed on must not reach its owner as if this silo had made it.
        let may_be_passed_on =
            self.hub.router.get().is_some() && (request.one_way || !self.redirects);
        let mut peer =
            (may_be_passed_on || !self.hub.filters.is_empty()).then(|| self.peer.clone());
        let mut waiter = None;
        for field in request.fields() {
            match field {
                Field::Header { name, value } => headers.set(name.to_owned(), value.to_owned())?,
                _ if !self.peer.is_silo() => {}
                Field::Urgent => travel.is_urgent = true,
                Field::OnBehalfOf {
                    addr,
                    is_silo,
                    certificate,
                } => {
                    peer = Some(Arc::new(Peer::vouched_for(addr, is_silo, certificate)?));
                }
                Field::Origin { silo, call, grains }
                    if !request.one_way && self.hub.router.get().is_some() =>
                {
                    let origin = Origin { silo, call, grains };
                    // The handoff may have begun after the chain left this grain.
                    travel.is_urgent |= slot.is_leaving() && origin.may_hold(&slot);
                    waiter = Some(Arc::new(Waiter::Elsewhere(origin)));
                }
                Field::Origin { .. } | Field::Unknown => {}
            }
        }
        let arguments = (method.arguments.decode)(message);
        let outgoing = Outgoing {
            request: dispatch::Request {
                method,
                arguments: arguments.map_err(|error| error.context("the arguments"))?,
                one_way: request.one_way,
            },
            headers,
            deadline: Ledger::deadline_from(self.read_at, request.timeout),
            waiter,
            peer,
            travel,
        };
        let place = self.waiting.insert_with(|waker| Call {
            id: request.id,
            bytes,
            method,
            pending: slot.call(outgoing, Some(waker)),
        });
        self.places.insert(request.id, place);
        self.bytes += bytes;
        self.streams_asked_for += usize::from(method.streams);
        Ok(())
    }

    fn check_room(&self) -> Result<()> {
        let (calls, bytes) = (
            self.limits.max_calls_per_connection,
            self.limits.max_bytes_per_connection,
        );
        if self.places.len() >= calls {
            Err(overloaded("max_calls_per_connection", calls))
        } else if self.bytes >= bytes {
            Err(overloaded("max_bytes_per_connection", bytes))
        } else {
            Ok(())
        }
    }

    /// Lets go of a call, which cancels it if it is unanswered.
    fn forget(&mut self, id: u64) {
        let place = self.places.remove(&id);
        if let Some(call) = place.and_then(|place| self.waiting.remove(place)) {
            self.bytes -= call.bytes;
            self.streams_asked_for -= usize::from(call.method.streams);
            // A reply that has come meanwhile goes with it.
            contain(|| drop(call));
        }
    }

    /// Gives back what a burst took.
    fn shrink(&mut self) {
        self.places.shrink_to(2 * self.places.len());
        self.waiting.shrink();
        self.streams.shrink();
    }
}

fn host(hub: &Hub) -> &Host {
    hub.host.as_ref().expect("only a silo listens")
}

fn write_reply(link: &mut Link, id: u64, method: &Method, reply: &Reply) {
    let out = &mut link.stream.output.bytes;
    let writer = ReplyWriter::new(out, id);
    let (codec, parcel, is_value) = match reply {
        Reply::Value(value) => (method.value, value, true),
        Reply::App(error) => (method.app_error, error, false),
        Reply::Done => return writer.accepted(),
        Reply::Redirect => return writer.redirect(),
        Reply::Error(error) => return writer.failure(error),
        Reply::Stream(_) => unreachable!("a stream is opened, not written"),
    };
    let encode = |out: &mut _| (codec.encode)(parcel, out).map(|()| is_value);
    if let Err(error) = writer.returned(link.max_message, encode) {
        let error = error.context("the result").with_outcome(Outcome::Ran);
        ReplyWriter::new(out, id).failure(&error);
    }
}
