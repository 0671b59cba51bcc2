//! One screen of `orleans top`: what the cluster did between two samples.

use std::cmp::Reverse;
use std::time::Duration;

use console::truncate_str;
use orleans_core::Error;
use orleans_runtime::__private::inspect::{Activity, Mailbox, MethodActivity};
use serde::Serialize;

use crate::terminal::{escaped, table};

/// The width to which a grain's name is cut, so that its depth stays on the screen.
const GRAIN_COLUMNS: usize = 60;

#[derive(Default, Serialize)]
pub(super) struct Frame {
    silos: usize,
    activations: u64,
    waiting: u64,
    methods: Vec<Rates>,
    mailboxes: Vec<Mailbox>,
    unreachable: Vec<String>,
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
    #[serde(skip)]
    turns: u64,
    #[serde(skip)]
    busy: Duration,
}

impl Frame {
    pub(super) fn add(&mut self, before: Option<&Activity>, now: &Activity) {
        self.silos += 1;
        self.activations = self.activations.saturating_add(now.activations);
        self.waiting = self.waiting.saturating_add(now.waiting);
        self.mailboxes.extend_from_slice(&now.mailboxes);
        // A silo that is new to us, or has restarted, has no rates yet.
        let before = before.filter(|it| it.uptime < now.uptime).unwrap_or(now);
        let seconds = (now.uptime - before.uptime).as_secs_f64().max(1e-9);
        for (then, now) in before.methods.iter().zip(&now.methods) {
            self.rates_of(now).add(then, now, seconds);
        }
    }

    pub(super) fn miss(&mut self, silo: &str, error: &Error) {
        self.unreachable.push(format!("{silo}: {error}"));
    }

    /// Puts the busiest and the deepest first.
    pub(super) fn rank(&mut self) {
        (self.methods).sort_by(|a, b| {
            b.calls_per_s
                .total_cmp(&a.calls_per_s)
                .then(b.calls.cmp(&a.calls))
        });
        self.mailboxes.sort_by_key(|mailbox| Reverse(mailbox.depth));
    }

    /// About `rows` lines at most.
    pub(super) fn lines(&self, rows: usize) -> Vec<String> {
        let Self {
            silos,
            activations,
            waiting,
            ..
        } = self;
        let rate = self
            .methods
            .iter()
            .fold(0.0, |sum, it| sum + it.calls_per_s);
        let mut lines = vec![format!(
            "silos: {silos}   activations: {activations}   calls/s: {rate:.0}   waiting: {waiting}"
        )];
        lines.extend((self.unreachable.iter()).map(|why| escaped(&format!("unreachable: {why}"))));

        let room = rows.saturating_sub(lines.len() + 4);
        let for_mailboxes =
            (self.mailboxes.len()).min(room - self.methods.len().min(room.div_ceil(2)));
        let methods = self.methods.iter().take(room - for_mailboxes);
        lines.push(String::new());
        let header = ["METHOD", "CALLS/S", "ERRORS/S", "MEAN", "CALLS"];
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
        self.turns = self
            .turns
            .saturating_add(now.turns.saturating_sub(then.turns));
        self.busy = self.busy.saturating_add(now.busy.saturating_sub(then.busy));
        self.mean_seconds = (self.turns > 0).then(|| self.busy.as_secs_f64() / self.turns as f64);
    }

    fn cells(&self) -> [String; 5] {
        let mean = self
            .mean_seconds
            .and_then(|it| Duration::try_from_secs_f64(it).ok());
        [
            format!("{}.{}", self.interface, self.method),
            format!("{:.1}", self.calls_per_s),
            format!("{:.1}", self.errors_per_s),
            mean.map_or("-".to_owned(), |mean| format!("{mean:.1?}")),
            self.calls.to_string(),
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
            ["110.0", "11.0", "250.0ms", "1360"]
        );
    }
}
