//! What a connection does about a request that its share of the budget has no room for.

use std::task::Context;
use std::time::Duration;

use orleans_core::queue::Deadline;
use orleans_core::{Error, ErrorKind, Result};

use super::calls::Calls;
use super::results::Sample;
use crate::engine::{CALL_OVERHEAD, LEAST_SHARE, Timeouts, expired_in_queue};
use crate::support::catch_panic;
use crate::transport::buffer::Output;
use crate::transport::wire::{ReplyWriter, Request, RequestHead};

/// What to do about a frame that has outgrown the buffer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Read,
    /// Read no more for now. The task is woken to ask again.
    Wait,
    Discard,
}

impl Calls {
    /// Judges a frame of `len` bytes, of which `arrived` have been read, and writes any refusal.
    pub(super) fn judge(
        &mut self,
        cx: &mut Context<'_>,
        head: Option<RequestHead>,
        (len, arrived): (usize, usize),
        out: &mut Vec<u8>,
    ) -> Result<Verdict> {
        let cost = len + CALL_OVERHEAD;
        let has_room = match head.is_some_and(|head| head.one_way) {
            true => self.sends.has_room_to_read(cost, arrived),
            false => self.large.has_room(cost, arrived),
        };
        match head {
            _ if has_room => Ok(Verdict::Read),
            None => Err(self.budget().refusal()),
            Some(head) if head.one_way && self.send_may_wait(cx, head.timeout) => Ok(Verdict::Wait),
            Some(head) => {
                self.take_id(head.id)?;
                ReplyWriter::new(out, head.id).failure(&self.refusal(head.one_way, head.timeout));
                Ok(Verdict::Discard)
            }
        }
    }

    /// Whether a request of `len` bytes must stay in the buffer. If so, the task is woken in time.
    #[inline]
    pub(super) fn must_wait(
        &mut self,
        cx: &mut Context<'_>,
        request: &Request<'_>,
        len: usize,
    ) -> bool {
        if request.one_way {
            // A reply makes room within the connection's own limits.
            return self.check_room().is_err()
                || !self.sends.has_room(len + CALL_OVERHEAD)
                    && self.send_may_wait(cx, request.timeout);
        }
        match self.results.get(request.method) {
            Some(&result) if result.likely > 0 => {
                (self.pace).must_wait(cx, result, self.unwritten.budget())
            }
            _ => false,
        }
    }

    #[cold]
    fn send_may_wait(&mut self, cx: &mut Context<'_>, timeout: Duration) -> bool {
        self.sends.look_later(cx);
        !self.is_overdue(timeout) && !self.sends.is_stuck()
    }

    /// Whether the request that was read last, with `timeout` left, has none left now.
    fn is_overdue(&self, timeout: Duration) -> bool {
        let deadline = Timeouts::deadline_from(self.read_at, timeout);
        matches!(deadline, Deadline::At(deadline) if deadline <= self.node.timeouts.now())
    }

    #[cold]
    pub(super) fn refusal(&self, one_way: bool, timeout: Duration) -> Error {
        match one_way && self.is_overdue(timeout) {
            true => expired_in_queue().context(self.budget().refusal()),
            false => self.budget().refusal(),
        }
    }

    /// Whether a call of `bytes` may be charged `reserved` more for its result.
    pub(super) fn has_room_for_large(&self, bytes: usize, reserved: usize) -> bool {
        // Only a result shows that a method's have become short again, so one call is let through.
        let reserved = if self.large.held() < LEAST_SHARE {
            0
        } else {
            reserved
        };
        self.large.has_room(bytes + CALL_OVERHEAD + reserved, bytes)
    }

    /// Admits the waiting sends that have room now.
    #[inline]
    pub(super) fn release_sends(&mut self) {
        if self.sends.is_look_due() {
            for send in self.sends.look(self.node.timeouts.now()) {
                self.post_send(send);
            }
        }
    }

    /// Ends the wait of every send, before a goodbye that says they were taken. They run only if
    /// the connection is to last until they are answered.
    pub(super) fn give_up_waiting(&mut self, is_orderly: bool, out: &mut Vec<u8>) {
        for send in self.sends.take_all() {
            if is_orderly {
                self.post_send(send);
                continue;
            }
            let cause = "the connection ended while the call waited for room";
            ReplyWriter::new(out, send.id).failure(&Error::not_run(ErrorKind::Unavailable, cause));
            catch_panic(|| drop(send));
        }
    }

    #[inline]
    pub(super) fn note_result(&mut self, index: usize, len: usize) {
        if let Some(result) = self.results.get_mut(index) {
            self.may_shed |= len > result.likely;
            result.note(len);
        }
    }

    /// No whole request is left to read.
    #[inline]
    pub(super) fn note_caught_up(&mut self) {
        self.pace.end_pause();
    }

    /// Call it while replies are behind. If they are about to pass the share, it refuses the calls
    /// that have yet to start and would add to them more than they were charged for.
    pub(super) fn shed(&mut self, sample: &Sample, output: &mut Output) {
        let unencoded = self.waiting.woken();
        if unencoded > 0 || output.is_full() {
            self.pace.end_pause();
        }
        self.unwritten.set(output.backlog_len());
        let coming = (sample.forecast(unencoded)).saturating_sub(self.pace.reserved);
        let account = self.large.account();
        if !self.may_shed || !account.would_overflow(self.large.held(), coming) {
            return;
        }
        self.may_shed = false;
        let results = &self.results;
        let withdrawn = self.waiting.iter_mut().filter_map(|(place, call)| {
            let likely = results.get(call.answer.index)?.likely;
            (likely > 2 * call.reserved && call.pending.withdraw())
                .then_some((place, call.answer.id))
        });
        let (withdrawn, refusal) = (Vec::from_iter(withdrawn), self.budget().refusal());
        for (place, id) in withdrawn {
            self.forget(place);
            ReplyWriter::new(output.tail(), id).failure(&refusal);
        }
    }

    /// Call it at the end of each poll.
    #[inline]
    pub(super) fn settle(&mut self, cx: &mut Context<'_>, output: &Output) {
        self.small.settle();
        self.large.settle();
        self.sends.settle(cx);
        self.unwritten.set(output.backlog_len());
    }
}
