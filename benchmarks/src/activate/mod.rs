//! `activate`: how fast grains come to life, what they cost while idle, and what they leave behind.

pub mod probe;

use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use orleans_bench::flag;
use orleans_bench::progress::Progress;
use orleans_bench::report::{IntervalPlot, Output, Report, Table, figure};
use orleans_bench::rounds::{self, Series};
use orleans_bench::silo::SiloFlags;
use serde::Serialize;
use serde_json::json;

use probe::{Left, Plan, Reading, Subject};

/// The reference stops here: ten million tokio actors need over 10 GB.
const MOST_TOKIO_ACTORS: usize = 1_000_000;

/// The flags of `activate`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The number of grains to activate
    #[arg(long, value_name = "N", default_value_t = 1_000_000, value_parser = flag::count(1..=1_000_000_000))]
    grains: usize,
    /// The number of callers
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = flag::count(1..=1_000_000))]
    concurrency: usize,
    /// How often to measure, each time in a new process
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = flag::count(1..=1000))]
    rounds: usize,
    /// How long to watch the CPU use of the idle grains
    #[arg(long, value_name = "SECONDS", default_value = "3", value_parser = flag::seconds(0.01))]
    idle_seconds: Duration,
    #[command(flatten)]
    silo: SiloFlags,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    activations: u64,
    activations_per_s: f64,
    activations_per_s_error: f64,
    cpu_ns_per_activation: f64,
    allocs_per_activation: f64,
    rss_bytes_per_grain: f64,
    heap_bytes_per_grain: f64,
    idle_cpu_share: f64,
}

impl<'a> Row<'a> {
    fn of(series: &'a Series, first: &Reading) -> Self {
        let (total, rate) = (&series.total, series.rate());
        Self {
            name: &series.name,
            activations: first.sample.calls,
            activations_per_s: rate.estimate,
            activations_per_s_error: rate.high - rate.estimate,
            cpu_ns_per_activation: total.cpu_ns_per_call(),
            allocs_per_activation: total.per_call(total.allocations),
            rss_bytes_per_grain: first.sample.per_call(first.held.rss_bytes),
            heap_bytes_per_grain: first.sample.per_call(first.held.heap_bytes),
            idle_cpu_share: first.idle_cpu_share.unwrap_or(f64::NAN),
        }
    }
}

/// Measures grains and tokio actors in turn, and publishes the report.
pub fn run(args: &Args) -> Result<()> {
    let plan = |subject, count| Plan {
        subject,
        count,
        concurrency: args.concurrency,
        idle_for: None,
        collect_after: None,
    };
    let plans = [
        plan(Subject::Grain, args.grains),
        plan(Subject::TokioActor, args.grains.min(MOST_TOKIO_ACTORS)),
    ];
    let mut series = [Series::new("activate"), Series::new("tokio-actor")];
    let mut firsts = Vec::new();
    let mut progress = Progress::new(2 * args.rounds + 1);
    for round in 0..args.rounds {
        for (plan, series) in plans.iter().zip(&mut series) {
            progress.step(&format!("measuring {}", series.name));
            let idle_for = (round == 0).then_some(args.idle_seconds);
            let reading = in_new_process(Plan { idle_for, ..*plan }, &args.silo)?;
            series.add(&reading.sample);
            firsts.extend((round == 0).then_some(reading));
        }
    }
    progress.step("waiting for collection");
    // Long enough that the first grain is still there when the last one is activated.
    let collect_after = Some(firsts[0].sample.elapsed.mul_f64(1.5) + Duration::from_millis(500));
    let collected = in_new_process(
        Plan {
            collect_after,
            ..plans[0]
        },
        &args.silo,
    )?;
    drop(progress);

    let mut report = Report::new("Activation");
    let rows: Vec<_> = series
        .iter()
        .zip(&firsts)
        .map(|(series, first)| Row::of(series, first))
        .collect();
    report.table(table(&rows));
    rounds::describe_ratios(
        &series,
        &[(series[0].name.clone(), series[1].name.clone())],
        &mut report,
    )?;
    let left = collected.left.context("the collection was not measured")?;
    report.table(collection_table(&collected, &left));
    let plot = IntervalPlot::new("Rate, with its 95% interval", "activations/s").mark("", 0.0);
    report.intervals(
        &series
            .iter()
            .fold(plot, |plot, one| plot.row(&one.name, one.rate())),
    )?;
    report.results(&rows)?;
    report.field(
        "collection",
        json!({ "active": collected.held, "collected": left.collected, "trimmed": left.trimmed }),
    )?;
    report.field(
        "settings",
        json!({ "grains": args.grains, "concurrency": args.concurrency, "silo": args.silo }),
    )?;
    args.output.publish(&report)
}

/// A used heap would hide both the memory that activations take and the page faults they pay for.
fn in_new_process(plan: Plan, silo: &SiloFlags) -> Result<Reading> {
    let mut probe = Command::new(std::env::current_exe()?);
    probe
        .arg("probe")
        .arg(serde_json::to_string(&plan)?)
        .args(silo.to_args());
    let ended = probe
        .stderr(Stdio::inherit())
        .output()
        .context("cannot start a process")?;
    ensure!(
        ended.status.success(),
        "the process with {} activations ended with {}",
        plan.count,
        ended.status
    );
    Ok(serde_json::from_slice(&ended.stdout)?)
}

fn table(rows: &[Row]) -> Table {
    let mut table = Table::new([
        "",
        "count",
        "per second",
        "error",
        "CPU each",
        "allocs each",
        "RSS each",
        "heap each",
        "idle CPU",
    ]);
    for row in rows {
        table.row([
            row.name.to_owned(),
            figure::count(row.activations as f64),
            figure::count(row.activations_per_s),
            figure::margin(row.activations_per_s_error, row.activations_per_s),
            figure::nanos(row.cpu_ns_per_activation),
            figure::decimal(row.allocs_per_activation),
            figure::bytes(row.rss_bytes_per_grain),
            figure::bytes(row.heap_bytes_per_grain),
            format!("{}%", figure::decimal(row.idle_cpu_share * 100.0)),
        ]);
    }
    table
}

fn collection_table(reading: &Reading, left: &Left) -> Table {
    let mut table = Table::new(["memory above an empty silo's", "RSS", "heap"]);
    for (when, memory) in [
        ("all active", reading.held),
        ("after collection", left.collected),
        ("after malloc_trim", left.trimmed),
    ] {
        table.row([
            when.to_owned(),
            figure::bytes(memory.rss_bytes as f64),
            figure::bytes(memory.heap_bytes as f64),
        ]);
    }
    table
}
