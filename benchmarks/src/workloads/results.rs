//! What the contenders did in the workloads, as tables and JSON.

use anyhow::Result;
use clap::ValueEnum;
use orleans_bench::flag;
use orleans_bench::report::{Interval, IntervalPlot, Report, Table, figure};
use orleans_bench::rounds::Series;
use orleans_bench::statistics::geometric_mean;
use serde::Serialize;

use super::workload::{Suite, Workload};

/// The rounds of every contender in every workload.
#[derive(Debug)]
pub(super) struct Results {
    contenders: Vec<String>,
    /// The series are in the order of `contenders`.
    workloads: Vec<(Workload, Vec<Series>)>,
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    workload: Workload,
    suite: Suite,
    contender: &'a str,
    iterations: u64,
    messages: u64,
    seconds: f64,
    messages_per_s: f64,
    messages_per_s_error: f64,
    cpu_ns_per_message: f64,
    allocs_per_message: f64,
    bytes_per_message: f64,
    work_items_per_message: f64,
    lock_contentions_per_million_messages: f64,
    context_switches_per_million_messages: f64,
}

impl<'a> Row<'a> {
    fn new(workload: Workload, contender: &'a str, series: &'a Series) -> Self {
        let (total, rate) = (&series.total, series.rate());
        let each = workload.messages() as f64;
        Self {
            name: &series.name,
            workload,
            suite: workload.suite(),
            contender,
            iterations: total.calls,
            messages: total.calls * workload.messages(),
            seconds: total.elapsed.as_secs_f64(),
            messages_per_s: rate.estimate * each,
            messages_per_s_error: (rate.high - rate.estimate) * each,
            cpu_ns_per_message: total.cpu_ns_per_call() / each,
            allocs_per_message: total.per_call(total.allocations) / each,
            bytes_per_message: total.per_call(total.allocated_bytes) / each,
            work_items_per_message: total.silo_per_call(|silo| silo.completed_work_items) / each,
            lock_contentions_per_million_messages: total
                .silo_per_call(|silo| silo.lock_contentions)
                / each
                * 1e6,
            context_switches_per_million_messages: total.per_call(total.context_switches) / each
                * 1e6,
        }
    }
}

/// A ratio in one workload, or the geometric mean of those in a suite.
#[derive(Serialize)]
struct Ratio<'a> {
    name: String,
    contender: &'a str,
    reference: &'a str,
    #[serde(flatten)]
    interval: Interval,
}

impl Results {
    pub fn new<'a>(contenders: impl Iterator<Item = &'a str>) -> Self {
        Self {
            contenders: contenders.map(str::to_owned).collect(),
            workloads: Vec::new(),
        }
    }

    pub fn add(&mut self, workload: Workload, series: Vec<Series>) {
        self.workloads.push((workload, series));
    }

    /// Adds each contender's rate and costs to `report`.
    pub fn describe(&self, report: &mut Report) -> Result<()> {
        let mut table = Table::new([
            "",
            "messages/s",
            "error",
            "CPU/msg",
            "cores busy",
            "allocs/msg",
            "bytes/msg",
            "work items/msg",
            "contentions/M",
            "switches/M",
        ]);
        let mut rows = Vec::new();
        for (workload, series) in &self.workloads {
            for (contender, one) in self.contenders.iter().zip(series) {
                let row = Row::new(*workload, contender, one);
                table.row([
                    one.name.clone(),
                    figure::count(row.messages_per_s),
                    figure::margin(row.messages_per_s_error, row.messages_per_s),
                    figure::nanos(row.cpu_ns_per_message),
                    figure::decimal(one.total.cpu.div_duration_f64(one.total.elapsed)),
                    figure::decimal(row.allocs_per_message),
                    figure::bytes(row.bytes_per_message.round()),
                    figure::decimal(row.work_items_per_message),
                    figure::count(row.lock_contentions_per_million_messages),
                    figure::count(row.context_switches_per_million_messages),
                ]);
                rows.push(row);
            }
        }
        report.table(table);
        report.results(&rows)
    }

    /// Adds a table of ratios to `report`, with a column for each contender and its reference.
    pub fn describe_ratios(&self, pairs: &[(&str, &str)], report: &mut Report) -> Result<()> {
        let line = |name: String, workloads: &dyn Fn(Workload) -> bool| -> Vec<Ratio> {
            let ratio = |&(contender, reference)| Ratio {
                name: name.clone(),
                contender,
                reference,
                interval: self.mean_ratio(contender, reference, workloads),
            };
            pairs.iter().map(ratio).collect()
        };
        let measured = || self.workloads.iter().map(|(workload, _)| *workload);
        let ratios: Vec<_> = measured()
            .map(|one| line(one.to_string(), &|workload| workload == one))
            .collect();
        // A mean carries a suite's name only if it covers the whole suite.
        let is_whole = |suite: Suite| {
            let all = Workload::value_variants().iter();
            all.filter(|workload| workload.suite() == suite)
                .all(|workload| measured().any(|one| one == *workload))
        };
        let suites = Suite::value_variants().iter().copied();
        let mut means: Vec<_> = suites
            .filter(|&suite| is_whole(suite))
            .map(|suite| line(flag::name(&suite), &|workload| workload.suite() == suite))
            .collect();
        means.push(line("all".to_owned(), &|_| true));

        if !pairs.is_empty() {
            let columns = pairs
                .iter()
                .map(|(ours, theirs)| format!("{ours} / {theirs}"));
            let mut table = Table::new(["rate ratio".to_owned()].into_iter().chain(columns));
            for (prefix, lines) in [("", &ratios), ("geometric mean, ", &means)] {
                for line in lines {
                    let name = format!("{prefix}{}", line[0].name);
                    table.row([name].into_iter().chain(line.iter().map(Ratio::cell)));
                }
            }
            report.table(table);
        }
        for (column, (ours, theirs)) in pairs.iter().enumerate() {
            let title = format!("{ours} over {theirs}, with 95% intervals");
            let mut plot = IntervalPlot::new(&title, "rate ratio").mark("level", 1.0);
            for line in ratios.iter().chain(&means) {
                plot = plot.row(&line[column].name, line[column].interval);
            }
            report.intervals(&plot)?;
        }
        report.field("ratios", Vec::from_iter(ratios.iter().flatten()))?;
        report.field("geometric_means", Vec::from_iter(means.iter().flatten()))
    }

    fn mean_ratio(&self, ours: &str, theirs: &str, among: &dyn Fn(Workload) -> bool) -> Interval {
        let [ours, theirs] = [ours, theirs].map(|name| {
            let index = self.contenders.iter().position(|one| one == name);
            index.expect("a ratio is of contenders that were measured")
        });
        let chosen = self
            .workloads
            .iter()
            .filter(|(workload, _)| among(*workload));
        let ratios = chosen.map(|(_, series)| series[ours].ratio_to(&series[theirs]));
        geometric_mean(&ratios.collect::<Vec<_>>())
    }
}

impl Ratio<'_> {
    fn cell(&self) -> String {
        let Interval { estimate, high, .. } = self.interval;
        let margin = figure::margin(high - estimate, estimate);
        format!("{} {margin:>6}", figure::times(estimate))
    }
}
