//! The connecting end of a connection: it sends requests and hands out their replies.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::ptr;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};

use foldhash::HashMap;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use orleans_core::{Error, ErrorKind, Outcome, Result};

use super::OutboundShare;
use super::handshake::Connected;
use super::link::Link;
use super::outbox::{Outbox, RemoteCall, SEARCH_PAUSE, Unwanted};
use super::send_windows::SendWindows;
use super::streams::Receiving;
use super::wire::{self, Frame, Goodbye, RequestWriter};
use crate::call::reference::decoding_for;
use crate::engine::{Envelope, Node, expired_in_queue, expired_unanswered};
use crate::message::{AnyValue, Codec, Interface, Method, Reply};
use crate::support::CachedNow;

/// The smallest batch of replies. A smaller one would not pay for its system calls.
///
/// Replies are handed out for half of the calls at a time. If they all went at once, the next calls
/// would too, and client and silo would take turns to be idle.
const LEAST_BATCH: usize = 28;
/// The largest batch of replies. A larger one saves no more, and makes the other side wait.
const MOST_BATCH: usize = 256;
/// A request of this length is charged to its silo's budget until it is answered.
const WORTH_CHARGING: usize = 4 << 10;

/// Sends the calls of `outbox` until the connection takes no more or `done` completes, and returns
/// the reason.
///
/// Calls that are known not to have run are then back in the outbox, in order. If the peer said
/// goodbye or `done` completed, the others await their replies in a task of their own. Otherwise
/// they have failed as `Unknown`.
pub(crate) async fn serve(
    connected: Connected,
    outbox: &mut Outbox,
    redirect: Option<Redirect>,
    done: impl Future<Output = ()>,
) -> Result<Error, Unwanted> {
    let mut outbound = Outbound {
        link: connected.link,
        addr: connected.peer.addr(),
        node: Weak::new(),
        in_flight: HashMap::default(),
        windows: SendWindows::default(),
        streams: Receiving::new(),
        methods: HashMap::default(),
        next_id: 0,
        redirect,
    };
    // It is polled only when its own waker has fired.
    let mut done = FuturesUnordered::from_iter([done]);
    let served = poll_fn(|cx| match done.poll_next_unpin(cx) {
        Poll::Pending => outbound.poll(cx, outbox),
        Poll::Ready(_) => Poll::Ready(End::Goodbye(Goodbye {
            first_not_run: outbound.next_id,
            reason: Error::not_run(
                ErrorKind::Unavailable,
                "it, or the silo that relays to it, has left",
            ),
        })),
    });
    let end = served.await;
    outbox.put_back(outbound.windows.take_all());
    match end {
        End::Unwanted => {
            outbound.link.stream.close().await;
            Err(Unwanted)
        }
        End::Lost(cause) => {
            outbound.fail_in_flight(&cause);
            Ok(cause)
        }
        End::Goodbye(goodbye) => {
            outbox.put_back(outbound.take_not_run(&goodbye));
            tokio::spawn(outbound.wind_down(goodbye.reason.clone()));
            Ok(goodbye.reason)
        }
    }
}

/// Takes a call that its silo has declined, unrun.
pub(crate) type Redirect = Box<dyn Fn(RemoteCall) + Send + Sync>;

struct Outbound {
    link: Link,
    addr: SocketAddr,
    /// The node that all of the outbox's calls come from. It is weak, so that a connection doesn't
    /// keep it alive.
    node: Weak<Node>,
    in_flight: HashMap<u64, RemoteCall>,
    windows: SendWindows,
    streams: Receiving,
    /// The index that the peer knows each method by, keyed by the addresses of the method and its
    /// interface.
    methods: HashMap<(usize, usize), usize>,
    next_id: u64,
    redirect: Option<Redirect>,
}

enum End {
    Unwanted,
    Goodbye(Goodbye),
    Lost(Error),
}

impl From<Error> for End {
    fn from(cause: Error) -> Self {
        Self::Lost(cause)
    }
}

impl Outbound {
    fn poll(&mut self, cx: &mut Context<'_>, outbox: &mut Outbox) -> Poll<End> {
        self.step(cx, outbox)
            .map_or_else(Poll::Ready, |()| Poll::Pending)
    }

    /// Does what there is to do, and leaves the task set to be woken when there is more.
    fn step(&mut self, cx: &mut Context<'_>, outbox: &mut Outbox) -> Result<(), End> {
        if outbox.receive(cx).is_err() && self.unanswered() == 0 && self.streams.is_empty() {
            return Err(End::Unwanted);
        }
        if outbox.discard_cancelled(cx, self.unanswered()) {
            self.cancel_abandoned();
        }
        outbox.admit(self.unanswered(), |_| Ok(()));
        let mut now = CachedNow::default();
        while !self.link.stream.output.is_full() {
            // Most calls skip `next_call`, whose moves of them stall the processor.
            let skips_windows = |call: &RemoteCall| self.windows.lets_pass(call);
            if let Some(call) = outbox.next_if(self.in_flight.len(), skips_windows) {
                self.send(call, &mut outbox.share, &mut now);
            } else if let Some(call) = self.next_call(outbox) {
                self.send(call, &mut outbox.share, &mut now);
            } else {
                break;
            }
        }
        outbox.measure_waiting(cx, &mut self.windows);
        self.streams
            .write_signals(cx, &mut self.link.stream.output.bytes);
        if self.link.keep_alive(cx)? {
            outbox.shrink();
            self.in_flight.shrink_to(4 * self.in_flight.len());
            self.windows.shrink(&|id| self.in_flight.contains_key(&id));
        }
        let flushed = self.link.flush(cx);
        // Even after a failed write, since the peer may have said goodbye first.
        let callers_woken = self.read_replies(cx)?;
        flushed?;
        self.link.settle(cx);
        let can_send = !self.link.stream.output.is_full()
            && (outbox.has_next(self.in_flight.len()) || self.ready_window(outbox).is_some());
        let expects_more = self.link.polls_on(callers_woken);
        // Tokio would run us as soon as the first of those callers made its next call. Going to the
        // back of the run queue instead lets the calls of all of them share one write.
        if can_send || callers_woken > 1 || expects_more {
            cx.waker().wake_by_ref();
        }
        Ok(())
    }

    fn unanswered(&self) -> usize {
        self.in_flight.len() + self.windows.len()
    }

    /// A grain whose window has room for a call that waits for it.
    #[inline]
    fn ready_window(&mut self, outbox: &Outbox) -> Option<u64> {
        if self.windows.len() == 0 || !outbox.has_room(self.in_flight.len()) {
            return None;
        }
        self.windows.ready(|id| self.in_flight.contains_key(&id))
    }

    #[inline]
    fn next_call(&mut self, outbox: &mut Outbox) -> Option<RemoteCall> {
        if let Some(grain) = self.ready_window(outbox) {
            return self.windows.pop(grain);
        }
        loop {
            let call = outbox.next_if(self.in_flight.len(), |_| true)?;
            let admitted = (self.windows).admit(call, |id| self.in_flight.contains_key(&id));
            if admitted.is_some() {
                return admitted;
            }
        }
    }

    fn send(&mut self, mut call: RemoteCall, share: &mut OutboundShare, now: &mut CachedNow) {
        if !call.envelope.try_start(call.target.timeouts()) {
            return call.envelope.expire(call.target.timeouts());
        }
        if self.next_id == 0 {
            self.node = Arc::downgrade(call.target.node());
            if let Some(silo) = &call.target.node().silo {
                self.link.charge_to(&silo.budget);
            }
        }
        let written = self.write_request(&call, now).and_then(|start| {
            let out = &mut self.link.stream.output.bytes;
            let len = out.len() - start;
            if len >= WORTH_CHARGING {
                (share.charge(&mut call, len)).inspect_err(|_| out.truncate(start))?;
            }
            Ok(len)
        });
        match written {
            Ok(len) => {
                self.windows.note_sent(self.next_id, &call, len);
                // Ids that come and go leave tombstones in a fuller table, which slow its searches.
                if 2 * self.in_flight.len() > self.in_flight.capacity() {
                    self.in_flight.reserve(self.in_flight.len());
                }
                self.in_flight.insert(self.next_id, call);
                self.next_id += 1;
            }
            Err(error) => {
                call.envelope.unstart();
                call.envelope.fail(error);
            }
        }
    }

    /// Gives where in the output the request begins.
    fn write_request(&mut self, call: &RemoteCall, now: &mut CachedNow) -> Result<usize> {
        let (target, envelope) = (&call.target, &call.envelope);
        let request = envelope.request().expect("only requests are routed");
        let method = self.index_of(target.interface(), request.method)?;
        let start = self.link.stream.output.bytes.len();
        let mut writer = RequestWriter::new(
            &mut self.link.stream.output.bytes,
            self.next_id,
            request.one_way,
            method,
            envelope.time_left(target.timeouts(), now),
            target.key_bytes(),
        )?;
        for (name, value) in envelope.headers().iter() {
            writer.header(name, value);
        }
        let node = target.node();
        if node.silo.is_some() {
            write_caller(&mut writer, node, envelope);
        } else if node.tracer.is_on() && envelope.headers().is_sampled().is_none() {
            writer.unsampled();
        }
        if envelope.is_urgent() {
            writer.urgent();
            if let depth @ 1.. = envelope.0.cascade() {
                writer.cascade(depth);
            }
        }
        if let Some(outbound_call) = &call.outbound_call {
            let origin = outbound_call.origin;
            writer.origin(origin.silo, origin.call, origin.grains);
        }
        if let Some(caller) = envelope.0.sender() {
            let (addr, certificate) = (caller.addr().to_string(), caller.certificate());
            writer.on_behalf_of(&addr, caller.is_silo(), certificate.unwrap_or_default());
        }
        let encode = |out: &mut _| (request.method.arguments.encode)(&request.arguments, out);
        let written = writer.finish(self.link.max_message, encode);
        written.map_err(|error| error.context("the arguments"))?;
        Ok(start)
    }

    /// The method's index, which is defined for the peer if this is its first use.
    fn index_of(&mut self, interface: &Interface, method: &Method) -> Result<usize> {
        let key = (
            ptr::from_ref(interface).addr(),
            ptr::from_ref(method).addr(),
        );
        if let Some(&index) = self.methods.get(&key) {
            return Ok(index);
        }
        if self.methods.len() == wire::MAX_METHODS {
            self.methods.clear();
        }
        let (index, out) = (self.methods.len(), &mut self.link.stream.output.bytes);
        Frame::encode_define(out, index, interface.name, &method.wire_name())?;
        self.methods.insert(key, index);
        Ok(index)
    }

    /// Hands out a batch of replies, and gives their number.
    fn read_replies(&mut self, cx: &mut Context<'_>) -> Result<usize, End> {
        // With no node there is no call, and so nothing to decode.
        match self.node.upgrade() {
            Some(node) => decoding_for(&node, || self.deliver_batch(cx)),
            None => self.deliver_batch(cx),
        }
    }

    fn deliver_batch(&mut self, cx: &mut Context<'_>) -> Result<usize, End> {
        let batch = (self.in_flight.len() / 2).clamp(LEAST_BATCH, MOST_BATCH);
        let (mut reads, mut delivered) = (0, 0);
        while delivered < batch {
            let input = &mut self.link.stream.input;
            let Some((frame, len)) = wire::next_frame(input.unread(), self.link.max_frame)? else {
                if !self.link.fill(cx, &mut reads)? {
                    return Ok(delivered);
                }
                continue;
            };
            match frame {
                // Most frames are these. Passing one on whole would stall the processor.
                Frame::Value { id, message } => {
                    if let Some(call) = self.in_flight.remove(&id) {
                        let method = method_of(&call.envelope);
                        call.envelope
                            .reply(decoded(method, method.value, message, Reply::Value));
                        delivered += 1;
                    }
                }
                Frame::Heartbeat => {}
                Frame::Goodbye(goodbye) => {
                    input.consume(len);
                    return Err(End::Goodbye(goodbye));
                }
                Frame::Redirect { id } if let Some(redirect) = &self.redirect => {
                    if let Some(call) = self.in_flight.remove(&id) {
                        call.envelope.unstart();
                        redirect(call);
                    }
                }
                Frame::Failure { id, ref error }
                    if let Some(redirect) = &self.redirect
                        && let Some(call) = self.in_flight.get(&id)
                        && call.envelope.outlasts(error) =>
                {
                    call.envelope.unstart();
                    self.in_flight.remove(&id).map(redirect);
                }
                Frame::Item { id, message } => {
                    let out = &mut self.link.stream.output.bytes;
                    let before = out.len();
                    self.streams.item(id, message, out)?;
                    if out.len() > before {
                        cx.waker().wake_by_ref();
                    }
                }
                Frame::End { id, error } => self.streams.end(id, error),
                reply => {
                    let is_awaited = deliver(&mut self.in_flight, &mut self.streams, reply, cx)?;
                    delivered += usize::from(is_awaited);
                }
            }
            input.consume(len);
        }
        cx.waker().wake_by_ref();
        Ok(delivered)
    }

    /// Removes the calls that are `wanted`, and gives them in the order in which they were sent.
    fn take_in_flight(
        &mut self,
        wanted: impl Fn(u64, &RemoteCall) -> bool,
    ) -> Vec<(u64, RemoteCall)> {
        let mut taken = Vec::from_iter(self.in_flight.extract_if(|id, call| wanted(*id, call)));
        taken.sort_unstable_by_key(|(id, _)| *id);
        taken
    }

    /// The calls that a goodbye says have not run, in order.
    fn take_not_run(
        &mut self,
        goodbye: &Goodbye,
    ) -> impl DoubleEndedIterator<Item = RemoteCall> + use<> {
        let not_run = self.take_in_flight(|id, _| id >= goodbye.first_not_run);
        not_run.iter().for_each(|(_, call)| call.envelope.unstart());
        not_run.into_iter().map(|(_, call)| call)
    }

    /// Tells the peer of the calls that nobody waits for any more, and forgets them.
    fn cancel_abandoned(&mut self) {
        self.windows.review(|call| {
            if !call.envelope.is_cancelled() {
                return Some(call);
            }
            call.envelope
                .fail(call.target.explained(expired_in_queue()));
            None
        });
        for (id, call) in self.take_in_flight(|_, call| call.envelope.is_cancelled()) {
            Frame::encode_cancel(&mut self.link.stream.output.bytes, id);
            call.envelope
                .fail(call.target.explained(expired_unanswered()));
        }
    }

    fn fail_in_flight(&mut self, cause: &Error) {
        let kind = match cause.kind() {
            ErrorKind::ShuttingDown => ErrorKind::ShuttingDown,
            _ => ErrorKind::Unavailable,
        };
        let message = format_args!("the connection to {} was lost: {cause}", self.addr);
        let error = Error::new(kind, Outcome::Unknown, message);
        self.streams.fail_all(&error);
        for (_, call) in self.take_in_flight(|_, _| true) {
            call.envelope.fail(error.clone());
        }
    }

    /// Waits for the replies that a peer who has said goodbye still owes, but not for streams.
    async fn wind_down(mut self, reason: Error) {
        // Hints of cancellations now go to the next connection.
        let mut search = tokio::time::interval(SEARCH_PAUSE);
        let answered = poll_fn(|cx| {
            match self.read_replies(cx) {
                // If it was we who stopped sending, the peer's goodbye is still to come.
                Err(End::Goodbye(goodbye)) if self.redirect.is_some() => {
                    let not_run = self.take_not_run(&goodbye);
                    not_run.for_each(self.redirect.as_ref().expect("checked above"));
                    cx.waker().wake_by_ref();
                }
                read => drop(read?),
            }
            while search.poll_tick(cx).is_ready() {
                search.reset();
                self.cancel_abandoned();
            }
            if self.in_flight.is_empty() {
                return Poll::Ready(Ok::<_, End>(()));
            }
            self.link.keep_alive(cx)?;
            self.link.flush(cx)?;
            self.link.settle(cx);
            Poll::Pending
        });
        match answered.await {
            Ok(()) => {
                self.fail_in_flight(&reason);
                self.link.stream.close().await;
            }
            Err(_) => self.fail_in_flight(&reason),
        }
    }
}

/// Says who in this silo made a call, if that is known.
#[inline(never)]
fn write_caller(writer: &mut RequestWriter<'_>, node: &Node, call: &Envelope) {
    if call.0.route.was_accepted {
        writer.accepted();
    }
    // Otherwise a send that was accepted has kept no record of its sender.
    if node.filters.want_callers()
        || !call.0.route.was_accepted
        || call.headers().caller().is_some()
    {
        let caller = call.0.caller();
        let (code, interface, key) = caller.to_parts();
        writer.caller(code, interface, key);
    }
}

fn method_of(call: &Envelope) -> &'static Method {
    call.request().expect("only requests are routed").method
}

/// A method's value or its own error.
#[inline(always)]
fn decoded(method: &Method, codec: Codec, message: &[u8], reply: fn(AnyValue) -> Reply) -> Reply {
    let failed = |error: Error| {
        let error = error.context("the result");
        Reply::Error(error.with_outcome(method.outcome_without_result()))
    };
    (codec.decode)(message).map_or_else(failed, reply)
}

/// Completes the call that `frame` answers with anything but a value. Gives `false` if that has been cancelled meanwhile.
fn deliver(
    in_flight: &mut HashMap<u64, RemoteCall>,
    streams: &mut Receiving,
    frame: Frame<'_>,
    cx: &mut Context<'_>,
) -> Result<bool> {
    let (Frame::AppError { id, .. } | Frame::Failure { id, .. } | Frame::Accepted { id }) = frame
    else {
        return Err(wire::violation("the silo sent a frame that is not a reply"));
    };
    let Some(RemoteCall {
        target, envelope, ..
    }) = in_flight.remove(&id)
    else {
        return Ok(false);
    };
    let method = method_of(&envelope);
    let reply = match frame {
        Frame::AppError { message, .. } => decoded(method, method.app_error, message, Reply::App),
        Frame::Failure { error, .. } => Reply::Error(error),
        _ if envelope.request().is_some_and(|it| it.one_way) => Reply::Done,
        _ => streams.open(cx, id, target, method.value),
    };
    envelope.reply(reply);
    Ok(true)
}
