//! What the engine and calls need of transactions, which a higher layer runs.

use std::any::Any;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use orleans_core::queue::{Contentions, Mutex};
use orleans_core::store::limits::{BATCH_BYTES, BATCH_ROWS};
use orleans_core::{Error, ErrorKind, Outcome, Result};
use tokio::sync::SetOnce;

use tracing::Span;

use super::observe::{count_error, trace};
use super::{Admission, Body, Envelope, GrainEntry, LocalGrain, Message, Phase, Request};
use crate::message::{Age, Cause, Reply, Report, Role, StagedPost, Ticket, Wrapped};
use crate::support::{CachedNow, catch_panic};

/// An instance's lock, which transactions hold from their first turn on it to their end.
pub(crate) trait Lock: Any + Send + Sync {
    fn state(&self) -> LockState;

    /// Records that a call waits for the holder. With `is_older`, or if the instance must end, the
    /// holder must give way if it can.
    fn contend(&self, is_older: bool);

    /// Gives the next transaction to begin here the age of the time that it has waited.
    fn backdate(&self, micros: u64);

    /// Called as the instance ends, before another can begin.
    fn end(&self);
}

#[derive(Clone, Copy, Default)]
pub(crate) struct LockState {
    pub(crate) holder: Option<Ticket>,
    /// Whether the holder has a turn running on the grain.
    pub(crate) is_running: bool,
    /// Whether a handoff waits for the holder, whose calls are therefore let into closing shards.
    pub(crate) is_urgent: bool,
    pub(crate) unsaved: Unsaved,
}

/// How much an instance has of transactions that are sealed but not yet committed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Unsaved {
    #[default]
    Nothing,
    /// Only transactions whose roots are in this silo may build on it.
    Some,
    /// None may.
    Full,
}

impl LockState {
    pub(super) fn is_free(&self) -> bool {
        self.holder.is_none() && self.unsaved == Unsaved::Nothing
    }
}

/// One turn's part in a transaction.
pub(crate) trait TransactionTurn: Send + Sync {
    fn joins(&self) -> &Joins;

    /// Whether the turn delivers a post.
    fn is_post(&self) -> bool;

    /// The method's arguments, encoded.
    fn arguments(&self) -> Bytes;

    /// Takes over the call whose turn has ended with `reply`. Gives it back if it must run again.
    fn end(self: Arc<Self>, call: Unanswered, reply: Reply) -> Option<Envelope>;
}

/// Tells a transaction's turns in one silo that it has been aborted.
#[derive(Default)]
pub(crate) struct Abort {
    signal: SetOnce<()>,
    cause: OnceLock<Error>,
}

impl Abort {
    /// Records the cause, unless there is one, and wakes nobody.
    pub(crate) fn set_cause(&self, cause: Error) {
        self.cause.get_or_init(|| cause);
    }

    pub(crate) fn signal(&self, cause: Error) {
        self.set_cause(cause);
        let _or_signalled = self.signal.set(());
    }

    pub(crate) fn cause(&self) -> Option<&Error> {
        self.cause.get()
    }

    pub(crate) async fn signalled(&self) -> Error {
        self.signal.wait().await;
        self.cause().expect("it is set before the signal").clone()
    }
}

/// The joined calls of one turn.
pub(crate) struct Joins {
    pub(crate) ticket: Ticket,
    pub(crate) abort: Arc<Abort>,
    /// The report so far, and how many calls have yet to end. It is `None` once the turn has ended.
    open: Mutex<Option<(Report, usize)>>,
}

impl Joins {
    pub(crate) fn new(ticket: Ticket, abort: Arc<Abort>, contentions: &Contentions) -> Self {
        Self {
            ticket,
            abort,
            open: Mutex::new(Some(Default::default()), contentions),
        }
    }

    pub(crate) fn begin_call(&self) {
        if let Some((_, calls)) = &mut *self.open.lock() {
            *calls += 1;
        }
    }

    pub(crate) fn end_call(&self, of_call: Report) {
        if let Some((report, calls)) = &mut *self.open.lock() {
            *calls -= 1;
            report.merge(of_call);
        }
    }

    pub(crate) fn add_post(&self, post: StagedPost) -> Result<()> {
        let mut open = self.open.lock();
        let (report, _) = open.as_mut().expect("a running turn has not been closed");
        let bytes: usize = report.posts.iter().map(|it| it.call.len()).sum();
        check_commit_size(report.posts.len() + 1, bytes + post.call.len())?;
        report.posts.push(post);
        Ok(())
    }

    pub(crate) fn is_open(&self) -> bool {
        self.open.lock().is_some()
    }

    /// Gives the report of a turn that has ended.
    pub(crate) fn close(&self) -> Report {
        let (mut report, calls) = self.open.lock().take().unwrap_or_default();
        if calls > 0 {
            let message = "a call that joined it outlived the turn that made it; await every call";
            let error = Error::new(ErrorKind::Aborted, Outcome::Unknown, message);
            report.failure.get_or_insert(Cause(error));
            report.has_strays = true;
        }
        report
    }
}

/// Checks what one commit is to hold.
pub(crate) fn check_commit_size(rows: usize, bytes: usize) -> Result<()> {
    if rows <= BATCH_ROWS && bytes <= BATCH_BYTES {
        return Ok(());
    }
    let message = format_args!(
        "the transaction has {rows} rows and {bytes} bytes, and a commit may have {BATCH_ROWS} and \
         {BATCH_BYTES}; do the work in several transactions"
    );
    Err(Error::not_run(ErrorKind::TooLarge, message))
}

/// A call whose turn has ended, and whose reply depends on its transaction.
pub(crate) struct Unanswered {
    pub(crate) entry: Arc<GrainEntry>,
    pub(crate) call: Envelope,
    /// The turn's span, which lasts until the reply.
    pub(crate) span: Span,
    pub(super) method: u16,
    /// When the turn began, if it is counted.
    pub(super) began: Option<u64>,
}

impl Unanswered {
    pub(crate) fn reply(self, reply: Reply) {
        self.reply_as(reply, |reply| reply);
    }

    /// Counts the call as having ended with `reply`, and sends what `wrap` makes of that.
    pub(crate) fn reply_as(self, reply: Reply, wrap: impl FnOnce(Reply) -> Reply) {
        let grain = LocalGrain::of(&self.entry).filter(|it| it.silo.phase() != Phase::Stopped);
        if let Some(grain) = grain {
            grain.count_turn(self.method, self.began, &mut CachedNow::default());
            count_error(&self.entry, self.began.map(|_| self.method), &reply);
        }
        if let (Reply::Error(error), true) = (&reply, self.call.0.is_unattended()) {
            tracing::warn!(grain = %self.entry, error = %format_args!("{error:#}"), "a transaction with no caller failed");
        }
        catch_panic(|| trace::note_reply(&{ self.span }, &reply));
        self.call.reply(wrap(reply));
    }

    /// Makes it a call that has yet to start.
    pub(crate) fn again(mut self, request: Request) -> Envelope {
        self.call.unstart();
        self.call.0.admission = Admission::Uncounted;
        self.call.0.set_body(|| Body::Request(request));
        self.call
    }
}

/// A silo's counts of its transactions.
#[derive(Default)]
pub(crate) struct TransactionCounters {
    pub(crate) committed: AtomicU64,
    pub(crate) reruns: AtomicU64,
    pub(crate) batches: AtomicU64,
    pub(crate) lock_waits: AtomicU64,
    pub(crate) lock_wait_nanos: AtomicU64,
    pub(crate) posts_delivered: AtomicU64,
    pub(crate) posts_failed: AtomicU64,
    /// Each call that pauses outside its mailbox holds a clone.
    pub(crate) resting: Arc<()>,
}

impl Message {
    fn wrapped(&self) -> Option<&Wrapped> {
        match &self.body {
            Body::Request(request) if request.method.role.is_wrapped() => {
                request.arguments.peek().ok()
            }
            _ => None,
        }
    }

    /// Whether the sender may speak for a transaction.
    pub(crate) fn is_from_silo(&self) -> bool {
        self.peer.as_ref().is_none_or(|it| it.peer().is_silo())
    }

    /// The transaction that the call joins.
    pub(crate) fn ticket(&self) -> Option<Ticket> {
        self.wrapped()?.ticket.filter(|_| self.is_from_silo())
    }

    /// The age of a joined call or a rerun. Such calls wait in the order of their ages.
    pub(super) fn age(&self) -> Option<Age> {
        let of_rerun = || Some(self.wrapped()?.rerun?.age);
        self.ticket().map(|ticket| ticket.age).or_else(of_rerun)
    }

    /// Whether the call's turn may see what transactions of this silo have yet to save.
    pub(super) fn may_build_on_unsaved(&self) -> bool {
        let is_transactional =
            matches!(&self.body, Body::Request(it) if !matches!(it.method.role, Role::Plain));
        is_transactional && self.ticket().is_none_or(|ticket| ticket.is_at_root)
    }
}

impl GrainEntry {
    /// The current instance's lock, if it has ever needed one.
    pub(crate) fn lock(&self) -> Option<Arc<dyn Lock>> {
        let (generation, contentions) = (self.lifecycle.generation()?, &self.node().contentions);
        (self.lifecycle).with_resources(generation, contentions, |it| it.lock.clone())?
    }

    fn lock_state(&self) -> Option<LockState> {
        Some(self.lifecycle.is_locked().then(|| self.lock())??.state())
    }

    /// The id of the transaction that holds the grain's lock.
    pub(super) fn lock_holder(&self) -> Option<u64> {
        Some(self.lock_state()?.holder?.id)
    }

    /// The same, unless it has a turn running on the grain.
    pub(super) fn idle_lock_holder(&self) -> Option<u64> {
        Some(self.lock_state().filter(|it| !it.is_running)?.holder?.id)
    }
}
