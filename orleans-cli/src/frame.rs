//! What the cluster did between two samples: one screen of `orleans top`, or one point of the dashboard.

use std::cmp::Reverse;
use std::time::Duration;

use console::truncate_str;
use orleans_core::Error;
use orleans_runtime::__private::inspect::{Activity, Mailbox, MethodActivity};
use serde::Serialize;

use crate::terminal::{escaped, table};

/// The width to which a grain's name is cut, so that its depth stays on the screen.
const GRAIN_COLUMNS: usize = 60;
/// A turn that has run for this long is shown before all else.
pub(crate) const STUCK: Duration = Duration::from_secs(5);

#[derive(Default, Serialize)]
pub(crate) struct Frame {
    silos: usize,
    activations: u64,
    waiting: u64,
    running: u64,
    methods: Vec<Rates>,
    mailboxes: Vec<Mailbox>,
    unreachable: Vec<String>,
    #[serde(skip)]
    totals: Totals,
}

/// Of the whole cluster.
#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct Totals {
    calls_per_s: f64,
    errors_per_s: f64,
    mean_seconds: Option<f64>,
    work_items_per_s: f64,
    lock_contentions_per_s: f64,
    resident_bytes: u64,
}

#[derive(Default, Serialize)]
struct Rates {
    interface: String,
    method: String,
    calls_per_s: f64,
    errors_per_s: f64,
    /// Of the turns that ended in this frame, if any did.
    mean_seconds: Option<f64>,
    /// Since the silos began to count.
    calls: u64,
    errors: u64,
    running: u64,
    /// The age of the oldest running turn.
    oldest_seconds: f64,
    #[serde(skip)]
    turns: u64,
    #[serde(skip)]
    busy: Duration,
}

impl Frame {
    pub(crate) fn add(&mut self, before: Option<&Activity>, now: &Activity) {
        self.silos += 1;
        self.activations = self.activations.saturating_add(now.activations);
        self.waiting = self.waiting.saturating_add(now.waiting);
        self.mailboxes.extend_from_slice(&now.mailboxes);
        // A silo that is new to us, or has restarted, has no rates yet.
        let before = before.filter(|it| it.uptime < now.uptime).unwrap_or(now);
        let seconds = (now.uptime - before.uptime).as_secs_f64().max(1e-9);
        for (then, now) in before.methods.iter().zip(&now.methods) {
            self.running = self.running.saturating_add(now.running);
            self.rates_of(now).add(then, now, seconds);
        }
        let (totals, rate) = (&mut self.totals, |now: u64, then| {
            now.saturating_sub(then) as f64 / seconds
        });
        totals.work_items_per_s += rate(now.work_items, before.work_items);
        totals.lock_contentions_per_s += rate(now.lock_contentions, before.lock_contentions);
        totals.resident_bytes = totals.resident_bytes.saturating_add(now.resident_bytes);
    }

    pub(crate) fn totals(&self) -> Totals {
        let sum = |of: fn(&Rates) -> f64| self.methods.iter().fold(0.0, |sum, it| sum + of(it));
        let turns = sum(|it| it.turns as f64);
        Totals {
            calls_per_s: sum(|it| it.calls_per_s),
            errors_per_s: sum(|it| it.errors_per_s),
            mean_seconds: (turns > 0.0).then(|| sum(|it| it.busy.as_secs_f64()) / turns),
            ..self.totals
        }
    }

    pub(crate) fn miss(&mut self, silo: &str, error: &Error) {
        self.unreachable.push(format!("{silo}: {error}"));
    }

    /// Puts the stuck, the busiest and the deepest first.
    pub(crate) fn rank(&mut self) {
        let is_stuck = |it: &Rates| it.oldest_seconds >= STUCK.as_secs_f64();
        (self.methods).sort_by(|a, b| {
            (is_stuck(b).cmp(&is_stuck(a)))
                .then(b.calls_per_s.total_cmp(&a.calls_per_s))
                .then(b.calls.cmp(&a.calls))
        });
        self.mailboxes.sort_by_key(|mailbox| Reverse(mailbox.depth));
    }

    /// About `rows` lines at most.
    pub(crate) fn lines(&self, rows: usize) -> Vec<String> {
        let Self {
            silos,
            activations,
            waiting,
            running,
            ..
        } = self;
        let rate = self.totals().calls_per_s;
        let mut lines = vec![format!(
            "silos: {silos}   activations: {activations}   calls/s: {rate:.0}   waiting: {waiting}   running: {running}"
        )];
        lines.extend((self.unreachable.iter()).map(|why| escaped(&format!("unreachable: {why}"))));

        let room = rows.saturating_sub(lines.len() + 4);
        let for_mailboxes =
            (self.mailboxes.len()).min(room - self.methods.len().min(room.div_ceil(2)));
        let methods = self.methods.iter().take(room - for_mailboxes);
        lines.push(String::new());
        let header = [
            "METHOD", "CALLS/S", "ERRORS/S", "MEAN", "CALLS", "RUNNING", "OLDEST",
        ];
        lines.extend(table(header, 1, methods.map(Rates::cells)));

        let mailboxes = self.mailboxes.iter().take(for_mailboxes).map(|it| {
            let grain = escaped(&format!("{}/{}", it.interface, it.key));
            [
                truncate_str(&grain, GRAIN_COLUMNS, "…").into(),
                it.depth.to_string(),
            ]
        });
        lines.push(String::new());
        lines.extend(table(["MAILBOX", "WAITING"], 1, mailboxes));
        lines
    }

    fn rates_of(&mut self, method: &MethodActivity) -> &mut Rates {
        let is_it = |it: &Rates| it.interface == method.interface && it.method == method.method;
        let index = self.methods.iter().position(is_it).unwrap_or_else(|| {
            self.methods.push(Rates {
                interface: method.interface.clone(),
                method: method.method.clone(),
                ..Rates::default()
            });
            self.methods.len() - 1
        });
        &mut self.methods[index]
    }
}

impl Rates {
    fn add(&mut self, then: &MethodActivity, now: &MethodActivity, seconds: f64) {
        self.calls_per_s += now.calls.saturating_sub(then.calls) as f64 / seconds;
        self.errors_per_s += now.errors.saturating_sub(then.errors) as f64 / seconds;
        self.calls = self.calls.saturating_add(now.calls);
        self.errors = self.errors.saturating_add(now.errors);
        self.running = self.running.saturating_add(now.running);
        self.oldest_seconds = self.oldest_seconds.max(now.oldest.as_secs_f64());
        self.turns = self
            .turns
            .saturating_add(now.turns.saturating_sub(then.turns));
        self.busy = self.busy.saturating_add(now.busy.saturating_sub(then.busy));
        self.mean_seconds = (self.turns > 0).then(|| self.busy.as_secs_f64() / self.turns as f64);
    }

    fn cells(&self) -> [String; 7] {
        let mean = self
            .mean_seconds
            .and_then(|it| Duration::try_from_secs_f64(it).ok());
        [
            format!("{}.{}", self.interface, self.method),
            format!("{:.1}", self.calls_per_s),
            format!("{:.1}", self.errors_per_s),
            mean.map_or("-".to_owned(), |mean| format!("{mean:.1?}")),
            self.calls.to_string(),
            self.running.to_string(),
            match self.running {
                0 => "-".to_owned(),
                _ => format!("{:.1}s", self.oldest_seconds),
            },
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample(seconds: u64, calls: u64) -> Activity {
        let method = MethodActivity {
            calls,
            turns: calls,
            errors: calls / 10,
            busy: Duration::from_millis(250 * calls),
            ..MethodActivity::default()
        };
        Activity {
            uptime: Duration::from_secs(seconds),
            methods: vec![method],
            ..Activity::default()
        }
    }

    #[test]
    fn rates_add_up_over_silos_and_skip_one_that_restarted() {
        let mut frame = Frame::default();
        frame.add(Some(&sample(10, 100)), &sample(12, 300));
        frame.add(Some(&sample(50, 0)), &sample(54, 40));
        frame.add(Some(&sample(99, 5)), &sample(1, 20));
        frame.add(None, &sample(7, 1000));
        assert_eq!(
            frame.methods[0].cells()[1..],
            ["110.0", "11.0", "250.0ms", "1360", "0", "-"]
        );
    }
}
