//! The turn of a transactional method: it locks its grain, runs the method, and reports.

use std::pin::pin;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use futures::future::select;
use orleans_core::{Error, Outcome, Result};
use tokio::time::{Instant, sleep_until};

use super::branches::aborted;
use super::ledger::{Ledger, Terms};
use super::receipts::Receipt;
use super::root::{Root, is_breakdown};
use super::slot::Backing;
use super::{cluster_of, silo_of};
use crate::call::reference::decoding_for;
use crate::engine::{
    Envelope, Joins, Running, ShardState, TransactionTurn, TurnFuture, Unanswered, instance_ended,
    with_running,
};
use crate::grain::Invocation;
use crate::message::{
    Age, AnyValue, Cause, Codec, Encoded, Failure, JoinedReply, Method, Reply, Ticket, Value,
    Wrapped, is_loss_of_grain,
};
use crate::support::catch_panic;

/// Runs a method that is marked `#[orleans(transaction)]`.
pub fn run_transactional<'a, G: 'static, A: 'static, T: Value, E: Failure, F>(
    call: Invocation<'a, '_, '_, G>,
    method: impl FnOnce(&'a mut G, A) -> F,
) -> Option<AnyValue>
where
    F: Future<Output = Result<T, E>> + Send + 'a,
{
    call.around(Turn::begin, method, Turn::run)
}

/// Runs a hook as a transaction. Call it in the first poll of the hook's turn.
pub(super) fn run_hook<'a>(
    method: &'static Method,
    call: Wrapped,
    hook: TurnFuture<'a>,
) -> TurnFuture<'a> {
    match with_running(|running| Turn::lock(running.expect("a hook has a turn"), method, call)) {
        Ok(turn) => TurnFuture::new(turn.run(hook)),
        Err(error) => TurnFuture::new(std::future::ready(Reply::Error(error))),
    }
}

struct Turn {
    ledger: Arc<Ledger>,
    method: &'static Method,
    joins: Joins,
    call: Wrapped,
    began: Instant,
    /// The method's result, if a joined call's reply or a receipt needs it.
    encoded: OnceLock<Encoded>,
}

fn encode(codec: Codec, value: &AnyValue) -> Result<Bytes> {
    codec.to_vec(value).map(Bytes::from)
}

impl Turn {
    /// Locks the grain, and gives the method's own arguments.
    fn begin(index: usize, arguments: AnyValue) -> Result<(Arc<Self>, AnyValue)> {
        with_running(|running| {
            let running = running.expect("a method is launched in its turn");
            let method = &running.entry().interface().methods[index];
            let unwrapped = match arguments.try_open::<Wrapped>() {
                Ok(call) => {
                    let decode = || (method.arguments.decode)(&call.arguments);
                    decoding_for(running.entry().node(), decode).map(|own| (call, own))
                }
                // A rerun needs them again.
                Err(own) => encode(method.arguments, &own).map(|arguments| {
                    let call = Wrapped {
                        arguments,
                        ..Wrapped::default()
                    };
                    (call, own)
                }),
            };
            let (call, own) = unwrapped.map_err(|error| error.context("the arguments"))?;
            Ok((Self::lock(running, method, call)?, own))
        })
    }

    fn lock(running: &Running<'_>, method: &'static Method, call: Wrapped) -> Result<Arc<Self>> {
        let (entry, node) = (running.entry(), running.entry().node());
        if call.ticket.is_some() && !running.envelope().0.is_from_silo() {
            return Err(Error::denied("only a silo may speak for a transaction"));
        }
        let generation = entry.lifecycle.generation().ok_or_else(instance_ended)?;
        let ledger = Ledger::of(entry, generation)?;
        let (transactions, here) = (ledger.transactions(), cluster_of(node).tag());
        let ticket = call.ticket.unwrap_or_else(|| {
            let id = transactions.number();
            let first = || Age {
                micros: ledger.take_backdate().unwrap_or_else(Age::micros_now),
                first_run: id,
            };
            Ticket {
                id,
                silo: here,
                age: call.rerun.map_or_else(first, |rerun| rerun.age),
                is_at_root: true,
            }
        });
        // In the root's silo, only the root makes the branch.
        let may_begin = call.ticket.is_none() || (!ticket.is_at_root && ticket.silo != here);
        let began = Instant::now();
        let by_default = || began.checked_add(silo_of(node).config.call_timeout);
        let is_closing = entry.shard_state() == Some(ShardState::Closing);
        let terms = Terms {
            deadline: running.deadline().or_else(by_default).unwrap_or(began),
            is_urgent: is_closing && running.envelope().is_urgent(),
        };
        let entered = (transactions.branches).enter(ticket, may_begin, &ledger, terms);
        let over = || aborted("the transaction has been aborted").with_outcome(Outcome::NotRun);
        let (ticket, abort) = entered.ok_or_else(over)?;
        let turn = Arc::new(Self {
            joins: Joins::new(ticket, abort, &node.contentions),
            ledger,
            method,
            call,
            began,
            encoded: OnceLock::new(),
        });
        running.set_transaction(turn.clone());
        Ok(turn)
    }

    async fn run(self: Arc<Self>, method: TurnFuture<'_>) -> Reply {
        let not_before = self.call.rerun.and_then(|it| it.not_before);
        if let Some(time) = not_before.filter(|time| *time > self.began) {
            let pause = Box::pin(sleep_until(time));
            select(pause, pin!(self.joins.abort.signalled())).await;
            if let Some(cause) = self.joins.abort.cause() {
                return Reply::Error(cause.clone());
            }
        }
        let result = match &self.call.once {
            None => self.conclude(method.await),
            Some(key) => Box::pin(self.run_once(key, method)).await,
        };
        result.unwrap_or_else(Reply::Error)
    }

    async fn run_once(&self, key: &str, method: TurnFuture<'_>) -> Result<Reply> {
        let receipt = Receipt::of(&self.ledger, key, self.method, &self.call.arguments).await?;
        if let Some(bytes) = receipt.earlier_reply().await? {
            let decode = || (self.method.value.decode)(&bytes);
            let value = decoding_for(self.ledger.entry.node(), decode);
            let value = value.map_err(|error| error.context("the reply to its first use"))?;
            self.encoded.get_or_init(|| Encoded::Value(bytes));
            return Ok(Reply::Value(value));
        }
        let reply = self.conclude(method.await)?;
        if let Some(Encoded::Value(bytes)) = self.encoded.get() {
            let stored = receipt.store(bytes.clone());
            stored.map_err(|error| error.with_outcome(Outcome::Ran))?;
        }
        Ok(reply)
    }

    /// Encodes what the method has made. That runs users' code, so it is done inside the turn.
    fn conclude(&self, reply: Reply) -> Result<Reply> {
        let encoded = self.encode_result(&reply).and_then(|()| match reply {
            Reply::Value(_) => self.encode_changes(),
            _ => Ok(()),
        });
        encoded.map_err(|error| error.with_outcome(Outcome::Ran))?;
        Ok(reply)
    }

    fn encode_result(&self, reply: &Reply) -> Result<()> {
        let is_needed = self.call.ticket.is_some() || self.call.once.is_some();
        let encoded = match reply {
            Reply::Value(value) if is_needed => {
                encode(self.method.value, value).map(Encoded::Value)
            }
            Reply::App(error) if is_needed => {
                encode(self.method.app_error, error).map(Encoded::App)
            }
            _ => return Ok(()),
        };
        let encoded = encoded.map_err(|error| error.context("the result"))?;
        self.encoded.get_or_init(|| encoded);
        Ok(())
    }

    fn encode_changes(&self) -> Result<()> {
        let next = || {
            self.ledger.write(|changes| {
                let mut unencoded = changes.slots.iter().filter(|it| it.encoded.is_none());
                Ok(unencoded.find_map(|it| {
                    let value = it.value.as_ref().filter(|_| it.slot.record().is_some())?;
                    Some((it.slot.clone(), value.clone()))
                }))
            })
        };
        while let Some((slot, value)) = next()?
            && let Backing::Record(_, encode) = &slot.backing
        {
            let failed = |e: Error| e.context(format_args!("cannot store `{}`", slot.name));
            let encoded = encode(&value).map_err(failed)?;
            self.ledger.write(|changes| {
                changes.touch(&slot).encoded = Some(encoded);
                Ok(())
            })?;
        }
        Ok(())
    }

    fn end_joined(&self, call: Unanswered, reply: Reply, mut is_sound: bool) {
        let (ledger, ticket) = (&self.ledger, self.joins.ticket);
        let mut report = self.joins.close();
        // Its instance went with the turn, and running the transaction again would not help.
        let was_cut_short = !is_sound && is_breakdown(&reply);
        let is_stateless = ledger.entry.is_stateless_worker();
        if !ticket.is_at_root && !is_stateless {
            let here = cluster_of(ledger.entry.node()).tag();
            match ledger.remote_part(ticket.id, here, is_sound) {
                Some(part) => report.add(part),
                // Another thread has just ended the lock. The root must not commit without it.
                None => is_sound = false,
            }
        }
        if was_cut_short {
            report.has_breakdown |= !matches!(&reply, Reply::Error(it) if is_loss_of_grain(it));
            report.has_unchecked_reads |= !is_stateless && !ledger.has_shown_nothing(ticket.id);
        } else if !is_sound {
            let cause = format_args!("{} lost its lock, or its instance", ledger.entry);
            report.conflict.get_or_insert(Cause(aborted(cause)));
        }
        if is_stateless || was_cut_short {
            ledger.transactions().branches.leave(ticket.id, ledger);
            ledger.release(ticket.id);
        }
        call.reply_as(reply, |reply| {
            let result = match reply {
                Reply::Error(error) => Encoded::Error(Cause(error)),
                decoded => {
                    catch_panic(|| drop(decoded));
                    let encoded = self.encoded.get().cloned();
                    encoded.expect("a filter can't make a result of its own")
                }
            };
            Reply::Value(AnyValue::new(JoinedReply { result, report }))
        });
    }
}

impl TransactionTurn for Turn {
    fn joins(&self) -> &Joins {
        &self.joins
    }

    fn is_post(&self) -> bool {
        self.call.delivery.is_some()
    }

    fn arguments(&self) -> Bytes {
        self.call.arguments.clone()
    }

    fn end(self: Arc<Self>, call: Unanswered, reply: Reply) -> Option<Envelope> {
        let is_sound = self.ledger.end_turn();
        if self.call.ticket.is_some() {
            self.end_joined(call, reply, is_sound);
            return None;
        }
        let root = Root {
            call,
            method: self.method,
            wrapped: self.call.clone(),
            ticket: self.joins.ticket,
            mishap: None,
        };
        root.end(reply, &self.joins, self.began)
    }
}
