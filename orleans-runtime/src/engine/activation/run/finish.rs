//! How a turn ends, and what its caller is told.

use std::sync::Arc;

use orleans_core::Error;
use tracing::Span;

use super::Run;
use crate::engine::activation::turn::{Ended, Purpose, TurnInfo};
use crate::engine::activation::{Stop, reply_stream};
use crate::engine::loaded_states::reply_when_poisoned;
use crate::engine::observe::count_error;
use crate::engine::shard_access::HeldReply;
use crate::engine::{Envelope, LocalGrain, Phase, TransactionTurn, Unanswered, trace};
use crate::message::Reply;
use crate::support::catch_panic;

impl Run<'_> {
    #[inline(never)]
    pub(super) fn finish(&mut self, Ended { info, result }: Ended) {
        let entry = self.grain.entry;
        match (info.purpose, result) {
            (Purpose::Activate, result) => self.finish_activation(info, result),
            (Purpose::Deactivate, result) => self.finish_deactivation(info, result),
            (Purpose::Replace, result) => self.finish_replacement(info, result),
            (_, Err(panic)) => self.finish_panic(info, panic),
            (purpose, Ok(reply)) => {
                if purpose == Purpose::Call {
                    entry.lifecycle.note_use();
                }
                let reply = match entry.lifecycle.requested_stop() {
                    Some(Stop::Discard) => reply_when_poisoned(entry, &info.envelope, reply),
                    _ => reply,
                };
                match reply {
                    Reply::Stream(items) => {
                        let bound = reply_stream::bind(entry, info.headers(), items);
                        self.answer(info, bound);
                    }
                    reply => self.answer(info, reply),
                }
            }
        }
    }

    /// Counts the turn, and replies if this is still the grain's one activation.
    pub(super) fn answer(&mut self, turn: TurnInfo, reply: Reply) {
        if let Some(transaction) = turn.transaction().cloned() {
            return self.leave_to(transaction, turn, reply);
        }
        if let Reply::Error(error) = &reply {
            self.log_if_unheard(&turn.envelope, turn.name, error);
        }
        if let Some(span) = turn.span() {
            catch_panic(|| trace::note_reply(span, &reply));
        }
        let grain @ LocalGrain {
            entry, silo, gate, ..
        } = self.grain;
        // A silo may stop as its thread exits, when the thread's counters can't be reached.
        let began = turn.began.filter(|_| silo.phase() != Phase::Stopped);
        grain.count_turn(turn.method, began, self.now);
        let counted_as = began.map(|_| turn.method);
        let call = turn.end();
        match (gate, &silo.shards) {
            (Some(gate), Some(shards)) if !(gate.is_held() && grain.has_lease(self.now)) => {
                let entry = entry.clone();
                shards.withhold(HeldReply {
                    entry,
                    call,
                    reply,
                    counted_as,
                });
            }
            _ => {
                count_error(entry, counted_as, &reply);
                call.reply(reply);
            }
        }
        self.now.clear();
    }

    /// Has the turn's transaction answer the call, or give it back to run again.
    #[cold]
    fn leave_to(&mut self, transaction: Arc<dyn TransactionTurn>, turn: TurnInfo, reply: Reply) {
        let call = Unanswered {
            entry: self.grain.entry.clone(),
            method: turn.method,
            began: turn.began,
            span: turn.span().cloned().unwrap_or_else(Span::none),
            call: turn.end(),
        };
        if let Some(rerun) = transaction.end(call, reply) {
            self.queue_again(rerun);
        }
        self.now.clear();
    }

    /// Fails a message that has not started.
    #[cold]
    pub(super) fn refuse(&self, envelope: Envelope, error: Error) {
        let envelope = self.grain.depart(envelope);
        if let Some(request) = envelope.request() {
            self.log_if_unheard(&envelope, request.method.name, &error);
        }
        self.grain.entry.refuse(envelope, error);
    }

    #[cold]
    fn log_if_unheard(&self, envelope: &Envelope, turn: &str, error: &Error) {
        if envelope.0.is_unattended() {
            tracing::warn!(grain = %self.grain.entry, turn, error = %format_args!("{error:#}"), "a turn with no caller failed");
        }
    }
}
