//! Keeps a flood of one-way calls to one grain from filling a connection.
//!
//! A silo that has no room for more sends stops reading, and every call behind them would wait. So
//! only a window of each grain's sends is unanswered at a time. Its later calls wait here, in
//! order, while those of other grains go by.

use std::collections::{BTreeMap, VecDeque};

use orleans_core::key::stable_hash;

use super::RemoteCall;

/// How many bytes of one grain's sends may be unanswered before the next waits.
const WINDOW: usize = 4 << 20;
/// Shorter sends are not counted.
const LARGE: usize = 4 << 10;

/// Grains are told apart by a hash. Two with the same one only share a window.
#[derive(Default)]
pub(super) struct SendWindows {
    unanswered: BTreeMap<u64, Window>,
    /// At this many windows, the empty ones are dropped.
    purge_at: usize,
    /// No queue is empty.
    deferred: BTreeMap<u64, VecDeque<RemoteCall>>,
    deferred_len: usize,
}

#[derive(Default)]
struct Window {
    /// The id and length of each send, oldest first, which is the order of their answers.
    sends: VecDeque<(u64, usize)>,
    bytes: usize,
}

impl Window {
    fn unanswered(&mut self, is_in_flight: &impl Fn(u64) -> bool) -> usize {
        while let Some((_, bytes)) = self.sends.pop_front_if(|(id, _)| !is_in_flight(*id)) {
            self.bytes -= bytes;
        }
        self.bytes
    }
}

fn grain_of(call: &RemoteCall) -> u64 {
    let (interface, key) = (call.target.interface().name, call.target.key_bytes());
    stable_hash(interface.as_bytes()).rotate_left(32) ^ stable_hash(key)
}

fn is_send(call: &RemoteCall) -> bool {
    call.envelope.request().is_some_and(|it| it.one_way)
}

impl SendWindows {
    /// How many calls wait here.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.deferred_len
    }

    /// Notes a request that has been written, and took `bytes`.
    #[inline]
    pub(super) fn note_sent(&mut self, id: u64, call: &RemoteCall, bytes: usize) {
        if bytes >= LARGE && is_send(call) {
            let window = self.unanswered.entry(grain_of(call)).or_default();
            window.sends.push_back((id, bytes));
            window.bytes += bytes;
        }
    }

    /// Whether no window can have a say in when `call` is sent.
    #[inline]
    pub(super) fn lets_pass(&self, call: &RemoteCall) -> bool {
        self.deferred_len == 0 && (self.unanswered.is_empty() || !is_send(call))
    }

    /// Gives `call` back if it may be sent now.
    #[inline]
    pub(super) fn admit(
        &mut self,
        call: RemoteCall,
        is_in_flight: impl Fn(u64) -> bool,
    ) -> Option<RemoteCall> {
        if self.lets_pass(&call) {
            return Some(call);
        }
        if self.unanswered.len() >= self.purge_at {
            self.shrink(&is_in_flight);
        }
        let grain = grain_of(&call);
        if !self.deferred.contains_key(&grain)
            && has_room(&mut self.unanswered, grain, &call, &is_in_flight)
        {
            return Some(call);
        }
        self.deferred.entry(grain).or_default().push_back(call);
        self.deferred_len += 1;
        None
    }

    /// A grain whose first waiting call may be sent now.
    #[inline]
    pub(super) fn ready(&mut self, is_in_flight: impl Fn(u64) -> bool) -> Option<u64> {
        let windows = &mut self.unanswered;
        let mut firsts = self
            .deferred
            .iter()
            .map(|(grain, calls)| (*grain, &calls[0]));
        let found = firsts.find(|(grain, call)| has_room(windows, *grain, call, &is_in_flight));
        found.map(|(grain, _)| grain)
    }

    pub(super) fn pop(&mut self, grain: u64) -> Option<RemoteCall> {
        let calls = self.deferred.get_mut(&grain)?;
        let call = calls.pop_front()?;
        if calls.is_empty() {
            self.deferred.remove(&grain);
        }
        self.deferred_len -= 1;
        Some(call)
    }

    /// Passes each waiting call to `review`, each grain's in order, and keeps those that it gives back.
    pub(super) fn review(&mut self, mut review: impl FnMut(RemoteCall) -> Option<RemoteCall>) {
        self.deferred.retain(|_, calls| {
            *calls = calls.drain(..).filter_map(&mut review).collect();
            !calls.is_empty()
        });
        self.deferred_len = self.deferred.values().map(VecDeque::len).sum();
    }

    /// Hands over the waiting calls, each grain's in order.
    pub(super) fn take_all(&mut self) -> impl DoubleEndedIterator<Item = RemoteCall> + use<> {
        std::mem::take(self).deferred.into_values().flatten()
    }

    /// Forgets the grains whose sends have all been answered.
    pub(super) fn shrink(&mut self, is_in_flight: &impl Fn(u64) -> bool) {
        (self.unanswered).retain(|_, window| window.unanswered(is_in_flight) > 0);
        self.purge_at = 64 + 2 * self.unanswered.len();
    }
}

fn has_room(
    windows: &mut BTreeMap<u64, Window>,
    grain: u64,
    call: &RemoteCall,
    is_in_flight: &impl Fn(u64) -> bool,
) -> bool {
    let window = windows.get_mut(&grain).filter(|_| is_send(call));
    window.is_none_or(|window| window.unanswered(is_in_flight) < WINDOW)
}
