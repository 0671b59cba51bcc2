//! Slices summed into rows, and rows into tables and plots.

use std::time::Duration;

use anyhow::Result;
use orleans_bench::latency::Latencies;
use orleans_bench::report::{LinePlot, Report, Table, figure};
use orleans_bench::statistics::Mean;
use serde::Serialize;

use super::contender::Contender;
use super::slice::Slice;
use super::{Load, Scenario, Settings, flag_value};

/// All the slices of one queue under one set of conditions.
pub(super) struct Row {
    pub(super) scenario: Scenario,
    pub(super) producers: usize,
    pub(super) queue: Contender,
    rate: Mean,
    items: u64,
    elapsed: Duration,
    cpu: Duration,
    context_switches: u64,
    contentions: Option<u64>,
    latencies: Latencies,
}

/// One of the JSON's `results`.
#[derive(Serialize)]
struct Summary {
    name: String,
    queue: Contender,
    producers: usize,
    #[serde(flatten)]
    scenario: Scenario,
    items: u64,
    items_per_s: f64,
    /// Half the width of its 95% interval, from the spread of the slices.
    items_per_s_error: f64,
    p50_us: f64,
    p95_us: f64,
    p99_us: f64,
    cpu_cores: f64,
    cpu_ns_per_item: f64,
    contentions: Option<u64>,
    context_switches: u64,
}

impl Scenario {
    fn name(self) -> String {
        let pinned = if self.pinned { "pinned" } else { "unpinned" };
        let busy = if self.busy { "busy" } else { "idle" };
        format!("{}, {pinned}, {busy} machine", flag_value(self.load))
    }
}

impl Row {
    pub(super) fn new(scenario: Scenario, producers: usize, queue: Contender) -> Self {
        Self {
            scenario,
            producers,
            queue,
            rate: Mean::default(),
            items: 0,
            elapsed: Duration::ZERO,
            cpu: Duration::ZERO,
            context_switches: 0,
            contentions: None,
            latencies: Latencies::default(),
        }
    }

    pub(super) fn name(&self) -> String {
        let (queue, scenario) = (flag_value(self.queue), self.scenario.name());
        format!("{queue} x{}, {scenario}", self.producers)
    }

    pub(super) fn add(&mut self, slice: Slice) {
        let rate = slice.items as f64 / slice.elapsed.as_secs_f64();
        self.rate.add(rate);
        self.items += slice.items;
        self.elapsed += slice.elapsed;
        self.cpu += slice.usage.cpu;
        self.context_switches += slice.usage.context_switches();
        let earlier = self.contentions.unwrap_or(0);
        self.contentions = slice.contentions.map(|count| earlier + count);
        self.latencies.merge(&slice.latencies);
    }

    fn summary(&self) -> Summary {
        Summary {
            name: self.name(),
            queue: self.queue,
            producers: self.producers,
            scenario: self.scenario,
            items: self.items,
            items_per_s: self.rate.value(),
            items_per_s_error: self.rate.error(),
            p50_us: self.latencies.micros(0.5),
            p95_us: self.latencies.micros(0.95),
            p99_us: self.latencies.micros(0.99),
            cpu_cores: self.cpu.as_secs_f64() / self.elapsed.as_secs_f64(),
            cpu_ns_per_item: self.cpu.as_nanos() as f64 / self.items as f64,
            contentions: self.contentions,
            context_switches: self.context_switches,
        }
    }
}

pub(super) fn report(settings: &Settings, matrix: &[Vec<Row>]) -> Result<Report> {
    let mut report = Report::new("Queues");
    report.note(format!(
        "Each row is {} slices of {} ms, interleaved with its table's other rows. Every item \
         arrived once. Latency runs from push to pop, so under saturation it is mostly the wait \
         behind up to {} items. Contentions are failed first tries: of the lock, or of a push on \
         the ring. They and context switches are per million items. \
         \"vs fewest\" is the rate against the same queue's with the fewest producers.",
        settings.rounds, settings.slice_ms, settings.capacity
    ));
    let mut results = Vec::new();
    for rows in matrix {
        let scenario = rows[0].scenario;
        let rows: Vec<_> = rows.iter().map(Row::summary).collect();
        report.note(scenario.name());
        report.table(table(&rows));
        let plot = |what: &str, figure: fn(&Summary) -> f64| {
            let title = format!("{}: {what}", scenario.name());
            against_producers(&title, what, &settings.queue, &rows, figure)
        };
        if scenario.load != Load::Burst {
            report.lines(&plot("items/s", |row| row.items_per_s))?;
            report.lines(&plot("CPU ns an item", |row| row.cpu_ns_per_item).log_y())?;
        }
        results.extend(rows);
    }
    report.field("settings", settings)?;
    report.results(&results)?;
    Ok(report)
}

fn table(rows: &[Summary]) -> Table {
    let header = "queue,producers,items/s,±,vs ring,vs fewest,p50,p95,p99,cores,CPU/item,\
                  contentions,switches";
    let mut table = Table::new(header.split(','));
    for row in rows {
        let against = |other: Option<&Summary>| {
            figure::times(other.map_or(f64::NAN, |other| row.items_per_s / other.items_per_s))
        };
        let is_ring = |it: &&Summary| it.queue == Contender::Ring && it.producers == row.producers;
        let per_million = |count: u64| count as f64 * 1e6 / row.items as f64;
        table.row([
            flag_value(row.queue),
            row.producers.to_string(),
            figure::count(row.items_per_s),
            figure::percent(row.items_per_s_error / row.items_per_s),
            against(rows.iter().find(is_ring)),
            against(rows.iter().find(|fewest| fewest.queue == row.queue)),
            figure::micros(row.p50_us),
            figure::micros(row.p95_us),
            figure::micros(row.p99_us),
            figure::decimal(row.cpu_cores),
            figure::nanos(row.cpu_ns_per_item),
            figure::count(row.contentions.map_or(f64::NAN, per_million)),
            figure::count(per_million(row.context_switches)),
        ]);
    }
    table
}

fn against_producers(
    title: &str,
    what: &str,
    queues: &[Contender],
    rows: &[Summary],
    figure: fn(&Summary) -> f64,
) -> LinePlot {
    let plot = LinePlot::new(title, "producers", what).log_x();
    queues.iter().fold(plot, |plot, &queue| {
        let rows = rows.iter().filter(|row| row.queue == queue);
        let points = rows.map(|row| (row.producers as f64, figure(row)));
        plot.series(&flag_value(queue), points)
    })
}
