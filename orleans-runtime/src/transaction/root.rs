//! What becomes of a transaction when its root's turn ends: it is sealed, fails or runs again.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use orleans_core::store::{NewPost, Part};
use orleans_core::{Error, ErrorKind, Outcome};
use tokio::time::{Instant, sleep};

use super::branches::{Branch, aborted};
use super::ledger::Dropped;
use super::notices::{Notice, Notices};
use super::queue::Sealed;
use super::{Transactions, cluster_of, grain_hash, silo_of};
use crate::engine::{Envelope, Joins, Node, Request, Unanswered, check_commit_size, trace};
use crate::message::{
    AnyValue, Cause, Method, RemotePart, Reply, Report, Rerun, Ticket, Wrapped, is_loss_of_grain,
};
use crate::support::{catch_panic, share_last_woken};

/// Pauses before reruns double from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// A longer pause is spent outside the mailbox, so that the root serves others meanwhile.
const LOCKED_PAUSE: Duration = Duration::from_millis(20);
/// A transaction that has less time left than this gives its error, in place of a timeout.
const LEAST_TIME: Duration = Duration::from_millis(20);
/// A transaction ends when this many runs with a [mishap](Root::mishap) have met a conflict.
const MOST_MISHAPS: u8 = 3;

/// The call that began a transaction, and all that it takes to run it again.
pub(super) struct Root {
    pub(super) call: Unanswered,
    pub(super) method: &'static Method,
    pub(super) wrapped: Wrapped,
    pub(super) ticket: Ticket,
    /// How this run has lost track of a grain by its own fault, through a panic or a dropped call.
    pub(super) mishap: Option<Error>,
}

/// The grains that a transaction has locked in other silos.
pub(super) struct Remotes {
    /// The tag of each one's silo, and its hash.
    pub(super) grains: Vec<(u64, u64)>,
    has_strays: bool,
}

impl Remotes {
    fn of(report: &Report) -> Self {
        let parts = report.parts.iter();
        let grains = parts.map(|it| (it.silo, grain_hash(&it.interface, &it.key)));
        Self {
            grains: grains.collect(),
            has_strays: report.has_strays,
        }
    }

    pub(super) fn tell(&self, node: &Node, id: u64, notice: Notice, notices: &mut Notices) {
        for &(silo, _) in &self.grains {
            notices.add(silo, id, notice);
        }
        if self.has_strays {
            notices.add_for_all(cluster_of(node), id, Notice::Abort);
        }
    }
}

/// Why a transaction was not sealed.
enum Unsealed {
    /// It has read only what is committed, in this silo and under its lease, and changed nothing.
    NeedsNoCommit,
    Conflict(Error),
    Failed(Error),
}

impl Root {
    /// Gives the call back if it must run again.
    pub(super) fn end(mut self, reply: Reply, joins: &Joins, began: Instant) -> Option<Envelope> {
        let (node, id) = (self.call.entry.node().clone(), self.ticket.id);
        let mut report = joins.close();
        let Some(branch) = Transactions::of(&node).branches.take(id) else {
            catch_panic(|| drop(reply));
            let cause = joins.abort.cause().cloned();
            let cause = cause.unwrap_or_else(|| aborted("the silo has stopped"));
            return self.rerun(&cause, false, began.elapsed());
        };
        if report.has_strays {
            branch.abort.signal(aborted("the transaction has ended"));
        }
        if report.has_strays || report.has_breakdown {
            let failure = report.failure.as_ref().map(|it| it.0.clone());
            // A call that gave way has its answer, and one that was dropped has none.
            let gave_way =
                |it: &Error| it.kind() == ErrorKind::Aborted && it.outcome() != Outcome::Unknown;
            self.mishap = failure.filter(|it| !gave_way(it) && !is_loss_of_grain(it));
        }
        // The grain's later calls have found its lock gone, and would in every run.
        report.has_unchecked_reads |= report.has_breakdown && report.conflict.take().is_some();
        let is_unfounded = report.has_unchecked_reads && !is_breakdown(&reply);
        let reply = match (reply, report.failure.take()) {
            (reply, Some(Cause(failure))) if is_unfounded || matches!(reply, Reply::Value(_)) => {
                catch_panic(|| drop(reply));
                Reply::Error(undone_by(&failure))
            }
            (reply, _) => reply,
        };
        let remotes = Remotes::of(&report);
        let mut ending = Some((self, reply, remotes));
        let unsealed = seal(&node, &branch, report, &mut ending).err()?;
        let (root, reply, remotes) = ending.expect("only a seal takes it");
        let mut notices = Notices::default();
        remotes.tell(&node, id, Notice::Undo, &mut notices);
        notices.send(&node);
        branch.release();
        match unsealed {
            Unsealed::NeedsNoCommit => root.reply(reply),
            Unsealed::Failed(error) => {
                catch_panic(|| drop(reply));
                root.reply(Reply::Error(error));
            }
            Unsealed::Conflict(cause) => {
                catch_panic(|| drop(reply));
                return root.rerun(&cause, true, began.elapsed());
            }
        }
        None
    }

    pub(super) fn reply(self, reply: Reply) {
        if matches!(reply, Reply::Value(_)) {
            let counters = &silo_of(self.call.entry.node()).transactions;
            counters.committed.fetch_add(1, Relaxed);
        }
        self.call.reply(reply);
    }

    /// Gives the call to queue again, or fails it with `cause` if its time is up. A `setback` is a
    /// cause that may last, so several of them make the reruns wait.
    pub(super) fn rerun(
        mut self,
        cause: &Error,
        is_setback: bool,
        wasted: Duration,
    ) -> Option<Envelope> {
        let earlier = self.wrapped.rerun.map_or(0, |it| it.setbacks);
        // It would fail anyway, and its mishap may be what spoils its reads in every run.
        let mishap = (self.mishap.take()).filter(|_| cause.kind() == ErrorKind::Aborted);
        let mishaps = self.wrapped.rerun.map_or(0, |it| it.mishaps) + u8::from(mishap.is_some());
        if let Some(mishap) = mishap.filter(|_| mishaps == MOST_MISHAPS) {
            self.call.reply(Reply::Error(undone_by(&mishap)));
            return None;
        }
        let pause = match earlier.checked_sub(1).filter(|_| is_setback) {
            Some(doublings) => (FIRST_PAUSE * (1 << doublings.min(10))).min(LONGEST_PAUSE),
            None => Duration::ZERO,
        };
        let rerun = Rerun {
            age: self.ticket.age,
            setbacks: earlier.saturating_add(is_setback.into()),
            mishaps,
            not_before: (!pause.is_zero()).then(|| Instant::now() + pause),
            wasted: wasted + self.wrapped.rerun.map_or(Duration::ZERO, |it| it.wasted),
        };
        let (entry, call) = (&self.call.entry, &self.call.call);
        let reruns = &silo_of(entry.node()).transactions.reruns;
        // A send or a post has no deadline, and would keep its grain for ever.
        let is_endless = (call.0.is_unattended() || self.wrapped.delivery.is_some())
            && rerun.wasted > silo_of(entry.node()).config.call_timeout;
        if let Some(delivery) = self.wrapped.delivery.as_ref().filter(|_| !is_endless) {
            // Only its inbox's reader knows whether it may still go next.
            delivery.rerun.get_or_init(|| rerun);
            reruns.fetch_add(1, Relaxed);
            self.call.call.fail(cause.clone());
            return None;
        }
        let deadline = call.deadline(entry.timeouts());
        let is_late = deadline.is_some_and(|at| Instant::now() + pause + LEAST_TIME > at);
        // What it needs may have gone with the rest of the cluster.
        let may_last = cause.kind() != ErrorKind::Aborted || pause == LONGEST_PAUSE;
        let holds_up_shutdown =
            pause > FIRST_PAUSE && may_last && !silo_of(entry.node()).is_serving();
        if call.is_cancelled() || is_late || is_endless || holds_up_shutdown {
            let error = cause.clone().with_outcome(Outcome::Ran);
            let error = error.context("the transaction was undone, with no time to run again");
            self.call.reply(Reply::Error(error));
            return None;
        }
        tracing::debug!(grain = %entry, method = self.method.name, %cause, "a transaction runs again");
        reruns.fetch_add(1, Relaxed);
        self.wrapped.rerun = Some(rerun);
        let request = Request {
            method: (self.method.wrapper(false)).expect("the method is transactional"),
            arguments: AnyValue::new(self.wrapped),
            one_way: call.0.is_unattended(),
        };
        // An accepted send stays in its mailbox, so that it follows its grain.
        let (entry, rests_aside) = (entry.clone(), pause > LOCKED_PAUSE && !request.one_way);
        let call = self.call.again(request);
        if !rests_aside {
            return Some(call);
        }
        let runtime = entry.node().runtime.clone();
        let resting = silo_of(entry.node()).transactions.resting.clone();
        runtime.spawn(async move {
            let _resting = resting;
            sleep(pause).await;
            entry.post(call);
        });
        share_last_woken();
        None
    }
}

fn undone_by(failure: &Error) -> Error {
    aborted(format_args!("the transaction was undone: {failure:#}"))
}

/// Whether `reply` says only that a turn did not finish, and so rests on nothing that was read.
pub(super) fn is_breakdown(reply: &Reply) -> bool {
    matches!(reply, Reply::Error(it)
        if it.kind() == ErrorKind::Panicked || it.outcome() == Outcome::Unknown)
}

/// Queues the transaction for its commit, which takes `ending`. One that has failed is queued too,
/// without its changes, since its error may rest on what it read.
fn seal(
    node: &Arc<Node>,
    branch: &Branch,
    report: Report,
    ending: &mut Option<(Root, Reply, Remotes)>,
) -> Result<(), Unsealed> {
    let (transactions, id) = (Transactions::of(node), branch.ticket.id);
    let keeps_changes = match (&*ending, report.conflict) {
        (_, Some(Cause(cause))) => return Err(Unsealed::Conflict(cause)),
        (Some((_, Reply::Error(error), _)), _) if is_loss_of_grain(error) => {
            return Err(Unsealed::Conflict(error.clone()));
        }
        (Some((_, reply @ Reply::Error(error), _)), _)
            if is_breakdown(reply) || report.has_unchecked_reads =>
        {
            return Err(Unsealed::Failed(error.clone()));
        }
        (ending, _) => matches!(ending, Some((_, Reply::Value(_), _))),
    };
    let is_here = |part: &&RemotePart| {
        let mut here = branch.ledgers.iter().map(|it| &it.entry);
        here.any(|it| it.key() == part.key && it.interface().name == part.interface)
    };
    if let Some(RemotePart { interface, key, .. }) = report.parts.iter().find(is_here) {
        let cause = format_args!("{interface}/{} moved between two calls", key.escape_debug());
        return Err(Unsealed::Conflict(aborted(cause)));
    }
    let parts = (report.parts.iter()).filter_map(|part| part.to_store(keeps_changes));
    let parts = Vec::from_iter(parts);
    let mut posts = report.posts;
    posts.retain(|_| keeps_changes);
    posts.sort_by_key(|post| post.number);
    let posts = Vec::from_iter(posts.into_iter().map(NewPost::from));
    let delivery = ending.as_ref().and_then(|it| it.0.wrapped.delivery.clone());
    let delivery = delivery.filter(|_| keeps_changes);
    let post_rows = posts.len() + usize::from(delivery.is_some());
    let mut rows = post_rows + parts.iter().map(Part::rows).sum::<usize>();
    let mut bytes = (posts.iter().map(|it| it.call.len()))
        .chain(parts.iter().map(Part::size))
        .sum();
    let writes = |part: &Part| part.states.iter().any(|it| it.value.is_some());
    let (mut has_changes, mut builds_on_unsaved) =
        (post_rows > 0 || parts.iter().any(writes), false);
    // Made outside the mutex, since it runs the subscriber's code.
    let span = ending
        .as_ref()
        .map(|it| trace::committing(&node.tracer, &it.0.call.span));
    let mut dropped = Dropped::new();

    // Sealing under this mutex makes the queue's order that of every ledger.
    let mut queue = transactions.queue.lock();
    for ledger in &branch.ledgers {
        let Some(size) = ledger.size(id) else {
            let cause = format_args!("{} lost changes that this built on", ledger.entry);
            return Err(Unsealed::Conflict(aborted(cause)));
        };
        rows += size.rows;
        bytes += if keeps_changes { size.bytes } else { 0 };
        has_changes |= keeps_changes && size.has_changes;
        builds_on_unsaved |= size.builds_on_unsaved;
    }
    let has_leases = || branch.ledgers.iter().all(|it| it.entry.may_reply());
    if !has_changes && !builds_on_unsaved && report.parts.is_empty() && has_leases() {
        return Err(Unsealed::NeedsNoCommit);
    }
    if keeps_changes {
        check_commit_size(rows, bytes)
            .map_err(|it| Unsealed::Failed(it.with_outcome(Outcome::Ran)))?;
    }
    if queue.is_closed {
        let error = crate::engine::shutting_down().with_outcome(Outcome::Ran);
        return Err(Unsealed::Failed(error));
    }
    for ledger in &branch.ledgers {
        ledger.seal(id, keeps_changes, &mut dropped);
    }
    let (root, reply, remotes) = ending.take().expect("a transaction is sealed once");
    queue.push(Box::new(Sealed {
        root,
        reply,
        ledgers: branch.ledgers.clone(),
        remotes,
        parts,
        posts,
        taken: delivery.as_ref().map(|it| it.post.clone()),
        rows,
        bytes,
        has_changes,
        span: span.unwrap_or_else(tracing::Span::none),
    }));
    let ends_gathering = queue.gathering.note_seal();
    drop(queue);
    // Otherwise it goes with, or after, a commit that the committer knows of.
    if ends_gathering || !builds_on_unsaved {
        transactions.has_sealed.notify_one();
    }
    delivery.inspect(|it| it.sealed.notify_one());
    // The root's own activation is running now.
    branch.ledgers[1..].iter().for_each(|it| it.entry.wake());
    Ok(())
}
