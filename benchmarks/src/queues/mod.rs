//! `orleans-bench queues`: the ring against locks and other queues, with nothing else in the way.

mod busy;
mod contender;
mod results;
mod slice;
mod tokens;

use std::time::Duration;

use anyhow::{Context, Result};
use clap::{ValueEnum, value_parser};
use orleans_bench::machine::cores;
use orleans_bench::progress::Progress;
use orleans_bench::report::Output;
use serde::Serialize;

pub use self::busy::spin_until_orphaned;

use self::busy::BusyProcesses;
use self::contender::Contender;
use self::results::Row;

/// The flags of `orleans-bench queues`.
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    output: Output,
}

#[derive(Debug, clap::Args, Serialize)]
struct Settings {
    /// The queues to measure [default: all]
    #[arg(long, value_delimiter = ',')]
    queue: Vec<Contender>,
    /// The numbers of producer threads
    #[arg(long, value_delimiter = ',', default_value = "1,2,4,16,64",
          value_parser = value_parser!(u16).range(1..=256))]
    producers: Vec<u16>,
    /// How hard the producers push [default: all]
    #[arg(long, value_delimiter = ',')]
    load: Vec<Load>,
    /// Whether each thread is kept on one CPU
    #[arg(long, value_delimiter = ',', default_value = "no,yes")]
    pinned: Vec<Answer>,
    /// Whether a busy process for each core competes
    #[arg(long, value_delimiter = ',', default_value = "no,yes")]
    busy: Vec<Answer>,
    /// Items a second from all producers together, under light load
    #[arg(long, default_value_t = 10_000, value_parser = value_parser!(u32).range(100..=1_000_000))]
    rate: u32,
    /// Each queue's capacity, which is also the most items in flight
    #[arg(long, default_value_t = 65_536, value_parser = value_parser!(u32).range(512..=1 << 22))]
    capacity: u32,
    /// Slices for each queue in each scenario
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u16).range(1..=1000))]
    rounds: u16,
    /// The length of a slice
    #[arg(long, default_value_t = 50, value_parser = value_parser!(u16).range(1..=60_000))]
    slice_ms: u16,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Load {
    /// As fast as the consumer takes items
    Saturated,
    /// At `--rate`, so that the consumer mostly sleeps
    Light,
    /// One thread pushes 50 items and then pops them, as a silo's worker does
    Burst,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Answer {
    No,
    Yes,
}

/// The conditions that one table holds fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
struct Scenario {
    load: Load,
    pinned: bool,
    busy: bool,
}

/// The name that the command line has for `value`.
fn flag_value(value: impl ValueEnum) -> String {
    let value = value.to_possible_value().expect("no value is skipped");
    value.get_name().to_owned()
}

fn in_order<T: Ord>(values: &mut Vec<T>) {
    values.sort();
    values.dedup();
}

fn in_order_or_all<T: Ord + ValueEnum>(values: &mut Vec<T>) {
    if values.is_empty() {
        values.extend_from_slice(T::value_variants());
    }
    in_order(values);
}

impl Settings {
    fn normalized(mut self) -> Self {
        in_order_or_all(&mut self.queue);
        in_order_or_all(&mut self.load);
        in_order(&mut self.producers);
        in_order(&mut self.pinned);
        in_order(&mut self.busy);
        self
    }

    fn slice(&self) -> Duration {
        Duration::from_millis(self.slice_ms.into())
    }

    /// An empty row for each measurement, grouped by scenario.
    fn matrix(&self) -> Vec<Vec<Row>> {
        let mut matrix = Vec::new();
        for &load in &self.load {
            for &busy in &self.busy {
                for &pinned in &self.pinned {
                    let (pinned, busy) = (pinned == Answer::Yes, busy == Answer::Yes);
                    matrix.push(self.rows(Scenario { load, pinned, busy }));
                }
            }
        }
        matrix
    }

    fn rows(&self, scenario: Scenario) -> Vec<Row> {
        let producers = match scenario.load {
            Load::Burst => &[1][..],
            Load::Saturated | Load::Light => &self.producers,
        };
        let rows = producers.iter().flat_map(|&producers| {
            let row = move |&queue| Row::new(scenario, producers.into(), queue);
            self.queue.iter().map(row)
        });
        rows.collect()
    }
}

/// Measures the matrix and publishes the report. Fails if any item did not arrive exactly once.
pub fn run(args: Args) -> Result<()> {
    let settings = args.settings.normalized();
    let mut matrix = settings.matrix();
    let slices = matrix.iter().flatten().count() * usize::from(settings.rounds);
    let mut progress = Progress::new(slices);
    for rows in &mut matrix {
        let competitors = if rows[0].scenario.busy { cores() } else { 0 };
        let mut busy = BusyProcesses::start(competitors)?;
        let mut order: Vec<_> = rows.iter_mut().collect();
        for _ in 0..settings.rounds {
            // So that the machine's moods fall on all alike.
            fastrand::shuffle(&mut order);
            for row in &mut order {
                progress.step(&row.name());
                let slice = slice::Plan {
                    settings: &settings,
                    scenario: row.scenario,
                    producers: row.producers,
                };
                row.add(slice.run(row.queue).with_context(|| row.name())?);
            }
        }
        busy.check_still_running()?;
    }
    drop(progress);
    args.output.publish(&results::report(&settings, &matrix)?)
}
