//! The calls that a connection has made for its peer, within that connection's limits.

use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use foldhash::HashMap;
use futures::FutureExt;
use orleans_core::Result;

use super::results::{Pace, ResultLength};
use super::sends::{OneWay, Sends};
use super::shares::Share;
use crate::config::{Limits, overloaded};
use crate::engine;
use crate::engine::{
    Budget, CALL_OVERHEAD, Charge, GrainEntry, Node, Origin, Outgoing, Pending, ShardAccess,
    SharedWaiter, SiloState, Timeouts, Waiter,
};
use crate::message::{Caller, Headers, Method, Peer, Reply, RouteInfo};
use crate::support::catch_panic;
use crate::transport::listener::{ClusterLink, Target};
use crate::transport::streams::Sending;
use crate::transport::waiting::Waiting;
use crate::transport::wire;
use crate::transport::wire::{Field, ReplyWriter, Request};

/// Stands for the system target among the indices of grain types, of which there are fewer.
const SYSTEM_TARGET: u16 = u16::MAX;
/// A call that is charged more than this uses the share for large ones.
const SMALL: usize = 4 << 10;

pub(super) struct Calls {
    pub(super) node: Arc<Node>,
    cluster: Option<Arc<dyn ClusterLink>>,
    pub(super) peer: Arc<Peer>,
    limits: Limits,
    /// The grain type and method for each index. A name that is unknown here fails only the calls that use it.
    methods: Vec<Result<(u16, &'static Method)>>,
    /// What each index's results are like.
    pub(super) results: Vec<ResultLength>,
    pub(super) waiting: Waiting<Call>,
    /// Each call's place in `waiting`, by id. Only cancelling needs it, so it is kept from a
    /// cancellation until the next [`shrink`](Self::shrink).
    places: Option<HashMap<u64, usize>>,
    /// The size of the requests in `waiting`.
    bytes: usize,
    pub(super) streams: Sending,
    /// How many of the calls in `waiting` are to methods that stream.
    streams_asked_for: usize,
    /// One more than the greatest id that has been taken.
    pub(super) next_id: u64,
    /// When the latest bytes came, on the clock of the node's `Timeouts`. Time-outs count from
    /// then.
    pub(super) read_at: u64,
    /// Whether the peer is told to try another silo, rather than have its calls passed on.
    redirects: bool,
    /// For each index, the interface's place in `SiloState::types`, if it is hosted.
    interfaces: Vec<Option<u16>>,
    /// Small calls have a share of their own, so that they get past large ones and past sends.
    pub(super) small: Share,
    pub(super) large: Share,
    /// The replies that the socket has yet to take, as a part of `large`.
    pub(super) unwritten: Charge,
    pub(super) sends: Sends,
    pub(super) pace: Pace,
    /// Whether a call may have become worth shedding since that was last looked for.
    pub(super) may_shed: bool,
}

pub(super) struct Call {
    pub(super) answer: Answer,
    bytes: usize,
    /// What `pace` expects of its result, and what its share has been charged for that.
    likely: usize,
    pub(super) reserved: usize,
    pub(super) pending: Pending,
}

/// What is needed to write a call's reply.
#[derive(Clone, Copy)]
pub(super) struct Answer {
    pub(super) id: u64,
    pub(super) method: &'static Method,
    /// The method's index on this connection, or `usize::MAX` for a one-way call.
    pub(super) index: usize,
}

impl Calls {
    pub(super) fn new(target: Target, peer: Peer, limits: Limits, redirects: bool) -> Self {
        let Target { node, cluster } = target;
        let (budget, peer) = (&silo(&node).budget, Arc::new(peer));
        let large = Share::new(budget, &peer, true);
        Self {
            small: Share::new(budget, &peer, true),
            unwritten: Charge::new(large.account().clone(), 0),
            large,
            sends: Sends::new(budget, &peer),
            pace: Pace::default(),
            may_shed: false,
            streams: Sending::new(&node, silo(&node)),
            read_at: node.timeouts.now(),
            node,
            cluster,
            peer,
            limits,
            methods: Vec::new(),
            results: Vec::new(),
            waiting: Waiting::new(),
            places: None,
            bytes: 0,
            streams_asked_for: 0,
            next_id: 0,
            redirects,
            interfaces: Vec::new(),
        }
    }

    /// Whether every call has been answered.
    pub(super) fn is_empty(&self) -> bool {
        self.waiting.len() == 0 && self.sends.is_empty()
    }

    #[inline]
    pub(super) fn budget(&self) -> &Budget {
        self.unwritten.budget()
    }

    pub(super) fn note_read(&mut self) {
        self.read_at = self.node.timeouts.now();
    }

    /// Names the task to wake. Call it before [`Self::next_reply`].
    pub(super) fn register(&self, task: &Waker) {
        self.waiting.register(task);
    }

    /// Forgets a call that has been answered, and gives its reply.
    #[inline(always)]
    pub(super) fn next_reply(&mut self) -> Option<(Answer, Reply)> {
        loop {
            let place = self.waiting.next_woken()?;
            let Some((call, waker)) = self.waiting.get(place) else {
                continue;
            };
            if let Some(receipt) = call.pending.take_receipt() {
                self.small.release(receipt);
            }
            if let Poll::Ready(reply) = call.pending.poll_unpin(&mut Context::from_waker(waker)) {
                let answer = call.answer;
                self.forget(place);
                return Some((answer, reply));
            }
        }
    }

    pub(super) fn define(&mut self, index: usize, interface: &str, method: &str) -> Result<()> {
        let silo = silo(&self.node);
        let meaning = match silo.find(interface) {
            Some(hosted) => (hosted.interface.method(method)).map(|it| (hosted.index, it)),
            None if interface == silo.system.interface().name => {
                (silo.system.interface().method(method)).map(|it| (SYSTEM_TARGET, it))
            }
            None => Err(silo.unknown_interface(interface)),
        };
        let hosted = silo.find(interface).map(|hosted| hosted.index);
        let result = (meaning.as_ref()).map(|(_, method)| ResultLength::of(method, &silo.budget));
        let result = result.unwrap_or_default();
        if index == self.methods.len() {
            self.results.push(result);
            self.methods.push(meaning);
            self.interfaces.push(hosted);
        } else {
            let out_of_turn = || wire::violation("a method's index is defined out of turn");
            *self.methods.get_mut(index).ok_or_else(out_of_turn)? = meaning;
            self.interfaces[index] = hosted;
            self.results[index] = result;
        }
        Ok(())
    }

    /// Makes the call, or writes its refusal to `out`. It fails only if the protocol is broken.
    pub(super) fn take(
        &mut self,
        request: &Request<'_>,
        bytes: usize,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let undefined = || wire::violation("a request's method is not defined");
        self.methods.get(request.method).ok_or_else(undefined)?;
        self.take_id(request.id)?;
        let meaning = &self.methods[request.method];
        let made = match meaning {
            &Ok((grain_type, method)) => self.make(request, bytes, grain_type, method),
            Err(unknown) => Err(unknown.clone()),
        };
        match made {
            Ok(()) => {}
            // The owner may have a version that understands it.
            Err(_) if self.is_elsewhere(request) => ReplyWriter::new(out, request.id).redirect(),
            Err(error) => ReplyWriter::new(out, request.id).failure(&error),
        }
        Ok(())
    }

    #[inline]
    pub(super) fn take_id(&mut self, id: u64) -> Result<()> {
        if !(self.next_id..u64::MAX).contains(&id) {
            return Err(wire::violation("request ids must rise"));
        }
        self.next_id = id + 1;
        Ok(())
    }

    pub(super) fn is_in_cluster(&self) -> bool {
        (self.cluster.as_ref()).is_some_and(|cluster| cluster.identity().is_some())
    }

    #[cold]
    fn is_elsewhere(&self, request: &Request<'_>) -> bool {
        let silo = silo(&self.node);
        let hosted = self.interfaces[request.method].map(|index| &silo.types[usize::from(index)]);
        let is_elsewhere = |shards: &Arc<ShardAccess>| shards.is_elsewhere(hosted, request.key);
        self.redirects && self.is_in_cluster() && silo.shards.as_ref().is_some_and(is_elsewhere)
    }

    fn make(
        &mut self,
        request: &Request<'_>,
        bytes: usize,
        grain_type: u16,
        method: &'static Method,
    ) -> Result<()> {
        self.check_room()?;
        let result = match request.one_way {
            true => ResultLength::default(),
            false => self.results[request.method],
        };
        let cost = bytes + CALL_OVERHEAD + result.usual;
        let has_room = match (request.one_way, cost <= SMALL) {
            (true, _) => self.sends.has_room(cost),
            // Notices of transactions release locks, for which the calls in this share may be waiting.
            _ if grain_type == SYSTEM_TARGET && self.peer.is_silo() => true,
            (false, true) => self.small.has_room(cost, bytes),
            (false, false) => self.has_room_for_large(bytes, result.usual),
        };
        if !has_room {
            return Err(self.refusal(request.one_way, request.timeout));
        }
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
        let entry = match silo(&self.node).types.get(usize::from(grain_type)) {
            Some(grain_type) => grain_type.entry(&self.node, request.key.as_bytes(), 0),
            None => self.node.entry(silo(&self.node).system.interface(), b""),
        };
        // The key of an active grain has been checked already.
        if !entry.lifecycle.is_active() {
            (entry.interface().check_key)(request.key)?;
        }
        if !request.one_way && self.sends.waits_for(&entry) {
            return Err(self.budget().refusal());
        }
        let mut headers = Headers::default();
        let mut route = RouteInfo {
            may_redirect: self.redirects,
            ..RouteInfo::default()
        };
        let mut caller = None;
        let mut waiter = None;
        // A silo has decided already whether its call is traced.
        let mut may_begin_trace =
            self.node.tracer.is_on() && !self.peer.is_silo() && grain_type != SYSTEM_TARGET;
        for field in request.fields() {
            match field {
                Field::Header { name, value } => headers.set(name.to_owned(), value.to_owned())?,
                Field::Unsampled => may_begin_trace = false,
                _ if !self.peer.is_silo() => {}
                Field::Caller {
                    code,
                    interface,
                    key,
                } if self.node.filters.want_callers() => {
                    headers.set_caller(Caller::from_parts(code, interface, key));
                }
                Field::Urgent => route.is_urgent = true,
                Field::Accepted if request.one_way => headers.set_accepted(),
                Field::Cascade(depth) => route.cascade = depth,
                Field::OnBehalfOf {
                    addr,
                    is_silo,
                    certificate,
                } => {
                    caller = Some(Arc::new(Peer::vouched_for(addr, is_silo, certificate)?));
                }
                Field::Origin { silo, call, grains } if self.node.router.get().is_some() => {
                    let origin = Origin { silo, call, grains };
                    // The handoff may have begun after the chain left this grain.
                    route.is_urgent |= entry.is_leaving() && origin.may_hold(&entry);
                    waiter = Some(SharedWaiter::new(Waiter::Elsewhere(origin)));
                }
                Field::Accepted | Field::Caller { .. } | Field::Origin { .. } | Field::Unknown => {}
            }
        }
        if may_begin_trace && headers.is_sampled().is_none() && self.node.tracer.picks_root() {
            engine::trace::arriving(&entry, method.name, &mut headers);
        }
        let arguments = (method.arguments.decode)(message);
        let mut outgoing = Outgoing {
            request: engine::Request {
                method,
                arguments: arguments.map_err(|error| error.context("the arguments"))?,
                one_way: request.one_way,
            },
            headers,
            deadline: Timeouts::deadline_from(self.read_at, request.timeout),
            waiter,
            peer: None,
            route,
        };
        let id = request.id;
        if request.one_way {
            let send = OneWay {
                id,
                entry,
                outgoing,
                bytes,
                cost,
            };
            if let Some(send) = self.sends.take(send, caller) {
                self.post_send(send);
            }
            return Ok(());
        }
        outgoing.peer = Some(match cost <= SMALL {
            true => self.small.charge(cost, caller),
            false => self.large.charge(cost, caller),
        });
        let index = request.method;
        self.post(Answer { id, method, index }, bytes, result, entry, outgoing);
        Ok(())
    }

    pub(super) fn post_send(&mut self, send: OneWay) {
        let answer = Answer {
            id: send.id,
            method: send.outgoing.request.method,
            index: usize::MAX,
        };
        let result = ResultLength::default();
        self.post(answer, send.bytes, result, send.entry, send.outgoing);
    }

    #[inline(always)]
    fn post(
        &mut self,
        answer: Answer,
        bytes: usize,
        result: ResultLength,
        entry: Arc<GrainEntry>,
        outgoing: Outgoing,
    ) {
        let place = self.waiting.insert_with(|waker| Call {
            answer,
            bytes,
            likely: result.likely,
            reserved: result.usual,
            pending: entry.call(outgoing, Some(waker)),
        });
        if let Some(places) = &mut self.places {
            places.insert(answer.id, place);
        }
        self.bytes += bytes;
        self.pace.note_call(result);
        self.may_shed = true;
        self.streams_asked_for += usize::from(answer.method.streams);
    }

    pub(super) fn check_room(&self) -> Result<()> {
        let (calls, bytes) = (
            self.limits.max_calls_per_connection,
            self.limits.max_bytes_per_connection,
        );
        if self.waiting.len() >= calls {
            Err(overloaded("max_calls_per_connection", calls))
        } else if self.bytes >= bytes {
            Err(overloaded("max_bytes_per_connection", bytes))
        } else {
            Ok(())
        }
    }

    #[inline(always)]
    pub(super) fn forget(&mut self, place: usize) -> Option<Call> {
        let call = self.waiting.remove(place)?;
        if let Some(places) = &mut self.places {
            places.remove(&call.answer.id);
        }
        self.bytes -= call.bytes;
        self.pace.note_answer(call.likely, call.reserved);
        self.streams_asked_for -= usize::from(call.answer.method.streams);
        Some(call)
    }

    /// Cancels a request, or lets go of its stream.
    pub(super) fn cancel(&mut self, id: u64) {
        self.sends.cancel(id);
        self.streams.release(id);
        let places = self.places.get_or_insert_with(|| {
            let calls = self.waiting.iter_mut();
            calls.map(|(place, call)| (call.answer.id, place)).collect()
        });
        let Some(mut call) = places.get(&id).copied().and_then(|it| self.forget(it)) else {
            return;
        };
        // A reply that has come meanwhile goes with it, and dropping that runs users' code.
        if call.answer.method.streams && !call.pending.withdraw() {
            (self.streams).spawn(async move { catch_panic(|| drop(call)) });
        } else {
            catch_panic(|| drop(call));
        }
    }

    /// Frees the memory that a burst took.
    pub(super) fn shrink(&mut self) {
        self.places = None;
        self.waiting.shrink();
        self.streams.shrink();
        self.small.shrink();
        self.sends.shrink();
    }
}

pub(super) fn silo(node: &Node) -> &SiloState {
    node.silo.as_ref().expect("only a silo listens")
}
