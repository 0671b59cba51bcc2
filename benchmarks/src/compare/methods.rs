//! Says where a change is: which grain methods take more time, or are called more often.

use std::collections::BTreeSet;

use orleans_bench::load::{MethodCounts, Sample};
use orleans_bench::report::{Table, figure};
use serde::Serialize;

const LISTED: usize = 5;
/// The time of a method with fewer turns is mostly chance.
const FEWEST_TURNS: u64 = 20;

/// One method on both sides.
#[derive(Debug, Serialize)]
pub struct Change {
    pub name: String,
    before: PerCall,
    after: PerCall,
}

/// A method's share of one call of the benchmark.
#[derive(Debug, Serialize)]
struct PerCall {
    turns_per_call: f64,
    ns_per_call: f64,
}

impl PerCall {
    fn of(counts: MethodCounts, total: &Sample) -> Self {
        Self {
            turns_per_call: total.per_call(counts.turns),
            ns_per_call: total.per_call(counts.time.as_nanos() as u64),
        }
    }
}

impl Change {
    fn ratios(&self) -> [f64; 2] {
        let Self { before, after, .. } = self;
        [
            after.turns_per_call / before.turns_per_call,
            after.ns_per_call / before.ns_per_call,
        ]
    }

    /// Relative, because a method that only waits for a slowed one gains more time than that one.
    fn size(&self) -> f64 {
        self.ratios()
            .map(|ratio| ratio.ln().abs())
            .into_iter()
            .fold(0.0, f64::max)
    }
}

/// The methods that changed most, first. There are none unless both silos count their methods.
pub fn most_changed(totals: &[Sample; 2]) -> Vec<Change> {
    if totals
        .iter()
        .any(|total| total.methods.is_empty() || total.calls == 0)
    {
        return Vec::new();
    }
    let names = BTreeSet::from_iter(totals.iter().flat_map(|total| total.methods.keys()));
    let change = |name: &String| {
        let counts = totals
            .each_ref()
            .map(|it| it.methods.get(name).copied().unwrap_or_default());
        counts
            .iter()
            .any(|it| it.turns >= FEWEST_TURNS)
            .then(|| Change {
                name: name.clone(),
                before: PerCall::of(counts[0], &totals[0]),
                after: PerCall::of(counts[1], &totals[1]),
            })
    };
    let mut changes = Vec::from_iter(names.into_iter().filter_map(change));
    changes.sort_by(|a, b| b.size().total_cmp(&a.size()));
    changes.truncate(LISTED);
    changes
}

pub fn table(changes: &[Change]) -> Table {
    let mut table = Table::new(["Method", "turns/call", "Change", "time/call", "Change"]);
    for change @ Change {
        name,
        before,
        after,
    } in changes
    {
        let [turns, time] = change.ratios().map(|ratio| {
            if ratio.is_infinite() {
                "new".to_owned()
            } else {
                figure::change(ratio)
            }
        });
        let both =
            |show: fn(f64) -> String, before, after| format!("{} → {}", show(before), show(after));
        table.row([
            name.clone(),
            both(figure::decimal, before.turns_per_call, after.turns_per_call),
            turns,
            both(figure::nanos, before.ns_per_call, after.ns_per_call),
            time,
        ]);
    }
    table
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn side(calls: u64, methods: &[(&str, u64, u64)]) -> Sample {
        let methods = methods.iter().map(|&(name, turns, micros)| {
            (
                name.to_owned(),
                MethodCounts {
                    turns,
                    time: Duration::from_micros(micros),
                },
            )
        });
        Sample {
            calls,
            methods: methods.collect(),
            ..Sample::default()
        }
    }

    #[test]
    fn the_slowed_method_comes_before_the_one_that_waits_for_it() {
        let before = [
            ("waits", 200, 9000),
            ("slowed", 200, 20),
            ("same", 200, 40),
            ("rare", 2, 1),
        ];
        let after = [
            ("waits", 100, 5400),
            ("slowed", 100, 30),
            ("same", 100, 20),
            ("rare", 1, 90),
            ("new", 50, 1),
        ];
        let changes = most_changed(&[side(200, &before), side(100, &after)]);
        let names = Vec::from_iter(changes.iter().map(|change| &*change.name));
        assert_eq!(names, ["new", "slowed", "waits", "same"]);
        assert!(most_changed(&[side(200, &[]), side(100, &after)]).is_empty());
    }
}
