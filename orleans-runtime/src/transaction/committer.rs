//! Sends a silo's sealed transactions to its store, and acts on the verdicts.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use orleans_core::store::{Commit, Verdict, is_transient};
use orleans_core::{Error, Outcome, Result};
use tokio::task::coop;
use tokio::time::{Instant, sleep_until};

use super::branches::aborted;
use super::ledger::Dropped;
use super::notices::{Notice, Notices};
use super::queue::{Batch, Group, Sealed};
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
            && let Some((groups, is_full)) = take_batch(node)
        {
            in_flight.push(send(node, groups, is_full));
            next_at = Instant::now() + if is_full { Duration::ZERO } else { HEAD_START };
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

/// Gives the commits that can be sent, if there are any, and whether more could be.
fn take_batch(node: &Arc<Node>) -> Option<(Vec<Group>, bool)> {
    let mut dropped = Dropped::new();
    let Batch {
        groups,
        undone,
        has_more,
    } = Transactions::of(node).queue.lock().take_batch(&mut dropped);
    drop(dropped);
    let fate = || Fate::Refused(aborted("a transaction that it built on was undone"));
    let undone = undone.into_iter().map(|it| (it, fate()));
    conclude(node, undone.collect(), Notices::default());
    (!groups.is_empty()).then_some((groups, has_more))
}

async fn send(node: &Arc<Node>, mut groups: Vec<Group>, is_full: bool) {
    let (transactions, mut notices) = (Transactions::of(node), Notices::default());
    let commits = groups.iter_mut().map(Group::commit).collect();
    let began = Instant::now();
    let fates = commit(node, commits, &mut notices).await;
    // A full batch has no room for more callers, and after a failure others are waiting to be undone.
    let may_gather = !is_full && fates.iter().all(|it| matches!(it, Fate::Committed));
    let landed = land(transactions, groups, fates);
    let callers = if may_gather { landed.len() } else { 0 };
    (transactions.queue.lock().gathering).expect(callers, began.elapsed());
    conclude(node, landed, notices);
}

async fn commit(node: &Arc<Node>, commits: Vec<Commit>, notices: &mut Notices) -> Vec<Fate> {
    // One with no rows has only waited for those that it built on.
    let has_rows = Vec::from_iter(commits.iter().map(|it| it.rows() > 0));
    let commits = Vec::from_iter(commits.into_iter().filter(|it| it.rows() > 0));
    let mut answers = Vec::new();
    if !commits.is_empty() {
        silo_of(node).transactions.batches.fetch_add(1, Relaxed);
        answers = match cluster_of(node).store().await {
            Ok(store) => store.commit(&commits).await,
            Err(error) => vec![Err(error.with_outcome(Outcome::NotRun)); commits.len()],
        };
    }
    let mut fates = answers
        .into_iter()
        .map(Fate::of)
        .zip(&commits)
        .map(|(fate, commit)| {
            if matches!(fate, Fate::Committed | Fate::InDoubt(_)) {
                posts::announce(node, &commit.posts, notices);
            }
            fate
        });
    let fate = |has_rows: bool| has_rows.then(|| fates.next()).flatten();
    let fates = has_rows.into_iter().map(fate);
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
