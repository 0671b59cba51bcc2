//! Sends a silo's sealed transactions to its store, and acts on the verdicts.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use orleans_core::store::{Verdict, is_transient};
use orleans_core::{Error, Outcome, Result};
use tokio::task::coop;
use tokio::time::{Instant, sleep_until};

use super::branches::aborted;
use super::latecomers::Latecomers;
use super::ledger::Dropped;
use super::notices::{Notice, Notices};
use super::queue::{Batch, Group, Load, Sealed, Shipment};
use super::{Transactions, cluster_of, posts, silo_of};
use crate::engine::{Node, shutting_down, trace};
use crate::message::Reply;
use crate::support::catch_panic;

/// A second batch keeps a slow one from holding up every grain, and more would only be smaller.
const BATCHES_IN_FLIGHT: usize = 2;
/// How long a batch that is not full is alone in flight. Much of a batch's cost is fixed, so a
/// second that left at once would halve the size of both.
const HEAD_START: Duration = Duration::from_millis(10);

/// What the store's answer means for the transactions of one commit.
#[derive(Clone)]
enum Fate {
    Committed,
    /// Nothing was stored, or ever will be.
    Refused(Error),
    /// Nothing was stored, since some grain's records or shard are not as it believes.
    Outdated(Error),
    InDoubt(Error),
}

impl Fate {
    fn of(answer: Result<Verdict<()>>) -> Self {
        match answer {
            Ok(Verdict::Applied(())) => Self::Committed,
            Ok(Verdict::Stale) => Self::Outdated(aborted("a record that it read has changed")),
            // It may be another silo's shard. The grain whose it is finds out when it loads again.
            Ok(Verdict::Fenced) => Self::Outdated(aborted("one of its grains has moved")),
            Err(error) if error.outcome() == Outcome::NotRun => Self::Refused(error),
            Err(error) => Self::InDoubt(error),
        }
    }
}

/// Commits until it is dropped. It needs a task of its own, since SQLite commits in place.
pub(crate) async fn serve_commits(node: Arc<Node>) {
    let _close = CloseOnDrop(&node);
    silo_of(&node).io_queue.watched(send_batches(&node)).await;
}

async fn send_batches(node: &Arc<Node>) {
    let (mut in_flight, mut next_at) = (FuturesUnordered::new(), Instant::now());
    loop {
        let has_room = in_flight.len() < BATCHES_IN_FLIGHT;
        let held_until = match in_flight.is_empty() {
            true => Transactions::of(node).queue.lock().gathering.waits_until(),
            false => Some(next_at).filter(|time| Instant::now() < *time),
        };
        if has_room
            && held_until.is_none()
            && let Some(batch) = take_batch(node)
        {
            next_at = Instant::now()
                + if batch.has_more {
                    Duration::ZERO
                } else {
                    HEAD_START
                };
            in_flight.push(send(node, batch));
            continue;
        }
        let awaits_seal = in_flight.is_empty() || (has_room && held_until.is_none());
        tokio::select! {
            biased;
            Some(()) = in_flight.next() => {}
            () = Transactions::of(node).has_sealed.notified(), if awaits_seal => {}
            () = sleep_until(held_until.unwrap_or(next_at)), if has_room && held_until.is_some() => {}
        }
        // A store in memory never makes us wait.
        coop::consume_budget().await;
    }
}

/// Gives the commits that can be sent, if there are any.
fn take_batch(node: &Arc<Node>) -> Option<Batch> {
    let mut dropped = Dropped::new();
    let mut batch = (Transactions::of(node).queue.lock()).take_batch(Load::default(), &mut dropped);
    drop(dropped);
    conclude_undone(node, &mut batch);
    (!batch.groups.is_empty()).then_some(batch)
}

fn conclude_undone(node: &Arc<Node>, batch: &mut Batch) {
    let fate = || Fate::Refused(aborted("a transaction that it built on was undone"));
    let undone = batch.undone.drain(..).map(|it| (it, fate()));
    conclude(node, undone.collect(), Notices::default());
}

async fn send(node: &Arc<Node>, mut batch: Batch) {
    let (transactions, mut notices) = (Transactions::of(node), Notices::default());
    let shipment = Shipment::of(&mut batch.groups);
    let began = Instant::now();
    let latecomers = Latecomers::behind(&batch, node);
    let (answers, late) = commit(node, &shipment, latecomers).await;
    let mut answers = answers.into_iter();
    let mut fates = fates_of(node, &shipment, &mut answers, &mut notices);
    if let Some((mut late, shipment)) = late {
        conclude_undone(node, &mut late);
        fates.extend(fates_of(node, &shipment, &mut answers, &mut notices));
        batch.groups.append(&mut late.groups);
        batch.has_more = late.has_more;
    }
    // A full batch has no room for more callers, and after a failure others are waiting to be undone.
    let may_gather = !batch.has_more && fates.iter().all(|it| matches!(it, Fate::Committed));
    let landed = land(transactions, batch.groups, fates);
    let callers = if may_gather { landed.len() } else { 0 };
    (transactions.queue.lock().gathering).expect(callers, began.elapsed());
    conclude(node, landed, notices);
}

/// Gives an answer for each commit of `shipment`, and then for each of the latecomers'.
async fn commit(
    node: &Arc<Node>,
    shipment: &Shipment,
    latecomers: Latecomers,
) -> (Vec<Result<Verdict<()>>>, Option<(Batch, Shipment)>) {
    let commits = &shipment.commits;
    if commits.is_empty() {
        return (Vec::new(), None);
    }
    silo_of(node).transactions.batches.fetch_add(1, Relaxed);
    let mut late = None;
    let close = || {
        late = latecomers.close();
        late.as_ref().map_or(0, |(_, it)| it.commits.len())
    };
    let answers = match cluster_of(node).store().await {
        Ok(store) => {
            store
                .commit_with_late(commits, latecomers.offer(), close)
                .await
        }
        Err(error) => vec![Err(error.with_outcome(Outcome::NotRun)); commits.len()],
    };
    (answers, late)
}

/// Takes the answers to `shipment`, and gives the fate of each of its groups.
fn fates_of(
    node: &Arc<Node>,
    shipment: &Shipment,
    answers: impl Iterator<Item = Result<Verdict<()>>>,
    notices: &mut Notices,
) -> Vec<Fate> {
    let mut fates = (shipment.commits.iter().zip(answers)).map(|(commit, answer)| {
        let fate = Fate::of(answer);
        if matches!(fate, Fate::Committed | Fate::InDoubt(_)) {
            posts::announce(node, &commit.posts, notices);
        }
        fate
    });
    let fate = |has_commit: &bool| has_commit.then(|| fates.next()).flatten();
    let fates = shipment.has_commit.iter().map(fate);
    fates.map(|it| it.unwrap_or(Fate::Committed)).collect()
}

/// Brings this silo's ledgers into line with the store.
fn land(
    transactions: &Transactions,
    groups: Vec<Group>,
    fates: Vec<Fate>,
) -> Vec<(Box<Sealed>, Fate)> {
    let (mut dropped, mut landed) = (Dropped::new(), Vec::new());
    let mut queue = transactions.queue.lock();
    for (group, fate) in groups.iter().zip(&fates) {
        queue.land(group, !matches!(fate, Fate::Committed));
        for (ledger, count) in &group.ledgers {
            match fate {
                Fate::Committed => ledger.commit_sealed(*count, &mut dropped),
                Fate::Refused(_) => {}
                Fate::Outdated(_) | Fate::InDoubt(_) => ledger.settle(),
            }
        }
        if !matches!(fate, Fate::Committed) {
            group.members.iter().for_each(|it| it.undo(&mut dropped));
        }
    }
    drop(queue);
    for (group, fate) in groups.into_iter().zip(fates) {
        landed.extend(group.members.into_iter().map(|it| (it, fate.clone())));
    }
    landed
}

/// Tells other silos and the callers, and then wakes the grains, which a drain is waiting for.
fn conclude(node: &Arc<Node>, ended: Vec<(Box<Sealed>, Fate)>, mut notices: Notices) {
    for (sealed, fate) in &ended {
        let notice = match fate {
            Fate::Committed if sealed.has_changes => Notice::Commit,
            Fate::Committed | Fate::Refused(_) => Notice::Undo,
            Fate::Outdated(_) | Fate::InDoubt(_) => Notice::Settle,
        };
        sealed.remotes.tell(node, sealed.id(), notice, &mut notices);
    }
    notices.send(node);
    let mut ledgers = Vec::new();
    for (sealed, fate) in ended {
        ledgers.extend(answer(sealed, fate));
    }
    ledgers.dedup_by(|one, other| Arc::ptr_eq(one, other));
    ledgers.iter().for_each(|ledger| ledger.entry.wake());
}

fn answer(sealed: Box<Sealed>, fate: Fate) -> impl Iterator<Item = Arc<super::ledger::Ledger>> {
    let Sealed {
        root,
        reply,
        ledgers,
        has_changes,
        span,
        ..
    } = *sealed;
    if let Fate::Refused(error) | Fate::Outdated(error) | Fate::InDoubt(error) = &fate {
        trace::note_error(&span, error);
    }
    catch_panic(|| drop(span));
    let (error, runs_again) = match fate {
        Fate::Committed => {
            root.reply(reply);
            return ledgers.into_iter();
        }
        Fate::Refused(error) => {
            let may_pass = is_transient(&error) || error.kind() == orleans_core::ErrorKind::Aborted;
            (error.with_outcome(Outcome::Ran), may_pass)
        }
        Fate::Outdated(error) => (error, true),
        Fate::InDoubt(error) => (error, !has_changes),
    };
    catch_panic(|| drop(reply));
    if !runs_again {
        root.reply(Reply::Error(error.context("cannot commit the transaction")));
    } else if let (entry, Some(call)) = (
        root.call.entry.clone(),
        root.rerun(&error, true, Duration::ZERO),
    ) {
        entry.post(call);
    }
    ledgers.into_iter()
}

/// Fails the transactions that are queued, and all that come later.
struct CloseOnDrop<'a>(&'a Node);

impl Drop for CloseOnDrop<'_> {
    fn drop(&mut self) {
        let transactions = Transactions::of(self.0);
        let unsent = transactions.queue.lock().close();
        for Sealed { root, reply, .. } in unsent.into_iter().map(|it| *it) {
            catch_panic(|| drop(reply));
            root.reply(Reply::Error(shutting_down().with_outcome(Outcome::Ran)));
        }
        transactions.branches.forget();
    }
}
