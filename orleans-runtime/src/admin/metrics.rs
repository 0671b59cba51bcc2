//! The metrics, read from the silo's own counters at each scrape. No grain's key is among them.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use orleans_core::store::PostCounts;
use tokio::time::timeout;

use super::StoreTimes;
use super::exposition::Page;
use crate::engine::survey::{Sighting, running_turns};
use crate::engine::{Budget, GrainType, MailboxStats, MethodStats, Node, SiloState, Stats};
use crate::inspect;
use crate::inspect::{State, Status};
use crate::reminders::{self, wall_time};
use crate::transaction::{self, topics::Lags};

const COUNT_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) async fn page(node: Option<&Arc<Node>>, state: State, store: &StoreTimes) -> String {
    let mut page = Page::default();
    let help = "1 if the silo is ready, and 0 while it joins, is paused or drains.";
    (page.gauge("ready", help)).sample(&[], u64::from(state == State::Ready));
    if let Some(node) = node {
        methods(&mut page, &node.method_stats());
        mailboxes(&mut page, &inspect::mailboxes(node).await);
        scheduling(&mut page, &node.stats());
        transactions(&mut page, &node.stats());
        posts(&mut page, node).await;
        if let Some(silo) = &node.silo {
            waits(&mut page, silo, &running_turns(node).await);
            budget(&mut page, &silo.budget);
            cluster(&mut page, &Status::of(node, silo));
        }
    }
    store.write(&mut page);
    page.into_text()
}

fn methods(page: &mut Page, methods: &[MethodStats]) {
    let labels = |of: &MethodStats| [("interface", of.interface()), ("method", of.method())];

    let calls = page.counter("calls_total", "Calls that have ended, refused ones too.");
    for method in methods {
        calls.sample(&labels(method), method.calls());
    }

    let errors = page.counter("call_errors_total", "Calls that failed, by kind of error.");
    for method in methods {
        for (kind, count) in method.errors() {
            let ([interface, name], kind) = (labels(method), format!("{kind:?}"));
            errors.sample(&[interface, name, ("kind", &kind)], count);
        }
    }

    let times = page.histogram("call_seconds", "The time from a turn's start to its end.");
    for method in methods {
        let (buckets, sum) = (method.latency_buckets(), method.total_latency());
        times.distribution(&labels(method), buckets, method.turns(), sum);
    }
}

fn mailboxes(page: &mut Page, interfaces: &[MailboxStats]) {
    let mut gauge = |name, help, read: fn(&MailboxStats) -> u64| {
        let family = page.gauge(name, help);
        for of in interfaces {
            family.sample(&[("interface", of.interface())], read(of));
        }
    };
    gauge("activations", "Active grains.", MailboxStats::activations);
    gauge("mailbox_calls", "Calls that wait.", MailboxStats::waiting);
    gauge("mailbox_depth_max", "The deepest mailbox.", |of| {
        of.deepest().next().map_or(0, |(_, depth)| depth)
    });
}

/// `turns` has the oldest first.
fn waits(page: &mut Page, silo: &SiloState, turns: &[Sighting]) {
    let mut running = HashMap::<_, (u64, Duration)>::default();
    for Sighting { entry, age, .. } in turns {
        running.entry(entry.interface().name).or_insert((0, *age)).0 += 1;
    }
    let each = || {
        silo.types
            .iter()
            .map(|of| (of, [("interface", of.interface.name)]))
    };
    let of_type = |of: &GrainType| running.get(of.interface.name).copied().unwrap_or_default();
    let family = page.gauge("running_turns", "Turns that have begun and not ended.");
    each().for_each(|(of, labels)| family.sample(&labels, of_type(of).0));
    let family = page.gauge(
        "oldest_turn_seconds",
        "How long the oldest of those has run.",
    );
    each().for_each(|(of, labels)| family.seconds(&labels, of_type(of).1));
    let family = page.histogram(
        "mailbox_seconds",
        "The wait of sends, and of calls that found their grain busy.",
    );
    for (of, labels) in each() {
        let (buckets, count, sum) = of.mailbox_times.read();
        family.distribution(&labels, buckets, count, sum);
    }
    let family = page.gauge("failing_reminders", "Reminders whose last try failed.");
    each()
        .for_each(|(of, labels)| family.sample(&labels, reminders::failing(silo, of, 0).0 as u64));
}

fn scheduling(page: &mut Page, stats: &Stats) {
    let mut counter = |name, help, value| page.counter(name, help).sample(&[], value);
    let help = "Items taken from the IO queue and run.";
    counter("work_items_total", help, stats.completed_work_items());
    let help = "Turns that their callers ran.";
    counter("direct_turns_total", help, stats.direct_turns());
    let help = "Acquisitions of the silo's locks whose first try failed.";
    counter("lock_contentions_total", help, stats.lock_contentions());
    let help = "Pushes to a ring that missed on their first try.";
    counter("ring_retries_total", help, stats.ring_retries());
    let help = "Pushes that found a ring full and spilled.";
    counter("ring_overflows_total", help, stats.overflows());
    let help = "Grains deactivated because the process neared its memory limit.";
    counter("grains_shed_total", help, stats.grains_shed());
    let help = "Grains whose turns or hooks a handoff or a shutdown cut short.";
    counter("grains_cut_short_total", help, stats.grains_cut_short());
}

fn transactions(page: &mut Page, stats: &Stats) {
    let mut counter = |name, help, value| page.counter(name, help).sample(&[], value);
    let help = "Transactions that began here and committed.";
    counter(
        "transactions_committed_total",
        help,
        stats.transactions_committed(),
    );
    let help = "Times that a transaction was undone and run again.";
    counter("transaction_reruns_total", help, stats.transaction_reruns());
    let help = "Batches of commits sent to the store.";
    counter("commit_batches_total", help, stats.commit_batches());
    let help = "Joined calls that had to wait for their grain.";
    counter("lock_waits_total", help, stats.lock_waits());
    let waited = page.counter("lock_wait_seconds_total", "How long those calls waited.");
    waited.seconds(&[], stats.lock_wait_time());
}

fn budget(page: &mut Page, budget: &Budget) {
    let help = "Bytes that came from the network or wait for it.";
    (page.gauge("network_bytes", help)).sample(&[], budget.used() as u64);
    let help = "The setting max_network_bytes.";
    (page.gauge("network_bytes_limit", help)).sample(&[], budget.limit() as u64);
}

async fn posts(page: &mut Page, node: &Node) {
    let stats = node.stats();
    let help = "Posts that took effect in this silo.";
    (page.counter("posts_delivered_total", help)).sample(&[], stats.posts_delivered());
    let help = "Tries of posts that failed in this silo.";
    (page.counter("post_failures_total", help)).sample(&[], stats.post_failures());

    // The other metrics are most wanted when the store is away.
    let counts = timeout(COUNT_TIMEOUT, transaction::posts::counts(node)).await;
    let counts = counts.ok().and_then(Result::ok).unwrap_or_default();
    let mut gauge = |name, help, read: fn(&PostCounts) -> u64| {
        let family = page.gauge(name, help);
        for of in &counts {
            family.sample(&[("interface", &of.interface)], read(of));
        }
    };
    gauge("posts_waiting", "The cluster's posts that are due.", |it| {
        it.waiting
    });
    gauge("posts_delayed", "Those that are not due yet.", |it| {
        it.delayed
    });
    gauge("dead_letters", "Those that have failed for good.", |it| {
        it.dead
    });
    gauge(
        "oldest_post_seconds",
        "How long a due post has waited.",
        |of| {
            let age = of.oldest.and_then(|it| wall_time().duration_since(it).ok());
            age.unwrap_or_default().as_secs()
        },
    );

    let help = "The most events that a subscriber lacks.";
    let lags = page.gauge("topic_lag_events", help);
    for (topic, events) in Lags::of(node).read() {
        lags.sample(&[("topic", topic)], events);
    }
}

fn cluster(page: &mut Page, status: &Status) {
    let shards = page.gauge("shards", "Shards that this silo serves.");
    for (interface, &count) in &status.shards {
        shards.sample(&[("interface", interface)], count.into());
    }
    let help = "Live silos, as this one last saw them.";
    (page.gauge("cluster_silos", help)).sample(&[], status.members.len() as u64);
}
