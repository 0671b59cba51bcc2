//! The command line of a user's benchmark.

use std::collections::HashSet;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use orleans::{Client, SiloBuilder};
use serde_json::json;
use tokio::runtime::Runtime;

use crate::load::{self, Caller, Load, Pace};
use crate::machine::cores;
use crate::network::TlsFlags;
use crate::report::{Output, Report, figure, printable};
use crate::silo::SiloHost;
use crate::{flag, rounds, slices};

/// The callers, and the steps of each, that try a scenario under `cargo test`.
const TRIAL: (usize, u64) = (2, 3);

/// Measures scenarios of calls to grains.
#[derive(Debug, Parser)]
struct Args {
    /// Run only the scenarios whose names contain this
    filter: Option<String>,
    /// Match the whole name
    #[arg(long)]
    exact: bool,
    /// List the scenarios, and run none
    #[arg(long)]
    list: bool,
    /// How long to measure each scenario
    #[arg(long, default_value = "3", value_parser = flag::seconds(0.01))]
    seconds: Duration,
    /// The number of callers
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = flag::count(1..=1_000_000))]
    concurrency: usize,
    /// Open loop: begin this many steps a second in all, and time each from when it was due
    #[arg(long, value_name = "R", value_parser = flag::number(10.0..=1e9))]
    rate: Option<f64>,
    /// Threads of the tokio runtime, which callers and silo share
    #[arg(long, value_name = "N", default_value_t = cores(), value_parser = flag::count(1..=1024))]
    workers: usize,
    /// The silo's store [default: the builder's, or else a temporary SQLite file]
    #[arg(long, value_name = "URL")]
    store: Option<String>,
    /// Call the silo from a client over loopback TCP
    #[arg(long)]
    tcp: bool,
    /// Start no silo, and call the running cluster that has a silo at one of these addresses
    #[arg(long, value_name = "ADDR", value_delimiter = ',', conflicts_with_all = ["tcp", "store"])]
    connect: Vec<String>,
    #[command(flatten)]
    tls: TlsFlags,
    #[command(flatten)]
    output: Output,
    /// `cargo bench` passes this, and `cargo test` does not.
    #[arg(long, hide = true)]
    bench: bool,
    /// Run slices on command, for `compare`.
    #[arg(long, hide = true, conflicts_with = "rate")]
    slices: bool,
    #[command(flatten)]
    runner: TestRunnerFlags,
}

/// Flags that `cargo test` and nextest pass to every target alike.
#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
struct TestRunnerFlags {
    #[arg(long, hide = true)]
    ignored: bool,
    #[arg(long, hide = true)]
    skip: Vec<String>,
    #[arg(long = "nocapture", short = 'q', hide = true, action = clap::ArgAction::Count)]
    #[arg(aliases = ["no-capture", "quiet", "show-output", "include-ignored"])]
    _switches: u8,
    #[arg(long = "format", hide = true, aliases = ["color", "test-threads"])]
    _options: Vec<String>,
}

/// A scenario, whatever the type of its state.
pub(crate) struct Scenario {
    pub name: String,
    pub start: Box<dyn Fn(Place) -> Result<Load>>,
}

/// Where a scenario's callers run, and what they call.
pub(crate) struct Place {
    pub client: Client,
    pub callers: u64,
    pace: Pace,
    threads: Threads,
}

enum Threads {
    OfSilo(Arc<SiloHost>),
    Own(Runtime),
}

impl Place {
    pub fn runtime(&self) -> &Runtime {
        match &self.threads {
            Threads::OfSilo(host) => &host.runtime,
            Threads::Own(runtime) => runtime,
        }
    }

    pub fn load(self, callers: Vec<impl Caller>) -> Load {
        match self.threads {
            Threads::OfSilo(host) => Load::new(host, callers, self.pace),
            Threads::Own(runtime) => Load::new(runtime, callers, self.pace),
        }
    }
}

impl Args {
    fn place(&self, silo: &dyn Fn() -> SiloBuilder) -> Result<Place> {
        let runtime = load::runtime(self.workers)?;
        let (client, threads) = if self.connect.is_empty() {
            // A service that the builder makes may need the runtime.
            let silo = runtime.block_on(async { silo() });
            let silo = self.store.iter().fold(silo, SiloBuilder::store);
            let host = SiloHost::deploy(runtime, self.tls.listen(silo)?)?;
            let client = if self.tcp {
                self.tls.connect_to(&host)?
            } else {
                host.silo.client()
            };
            (client, Threads::OfSilo(host))
        } else {
            (
                self.tls.connect(&runtime, &self.connect)?,
                Threads::Own(runtime),
            )
        };
        let pace = self.rate.map_or(Pace::Closed, Pace::Open);
        Ok(Place {
            client,
            callers: self.concurrency as u64,
            pace,
            threads,
        })
    }

    fn chooses(&self, name: &str) -> bool {
        let matches = |part: &String| {
            if self.exact {
                name == part
            } else {
                name.contains(part)
            }
        };
        self.filter.as_ref().is_none_or(matches)
            && !self.runner.ignored
            && !self.runner.skip.iter().any(matches)
    }

    /// The JSON's name for the way to the grains, and words for it.
    fn route(&self) -> (&'static str, &'static str) {
        match (self.connect.is_empty(), self.tcp) {
            (false, _) => ("connect", "against a running cluster"),
            (true, true) => ("tcp", "over loopback TCP"),
            (true, false) => ("hosted", "in the silo"),
        }
    }

    fn report(&self) -> Result<Report> {
        let Self {
            concurrency,
            workers,
            rate,
            ..
        } = self;
        let ((route, words), has_tls) = (self.route(), self.tls.is_on());
        let tls = if has_tls { " with TLS" } else { "" };
        let pace = rate.map(|rate| format!(", open loop at {} calls/s", figure::count(rate)));
        let mut report = Report::new("Scenarios");
        report.note(format!(
            "{concurrency} callers on {workers} workers, {words}{tls}{}. A call is one step.",
            pace.unwrap_or_default()
        ));
        let settings = json!({
            "concurrency": concurrency, "workers": workers, "rate": rate, "route": route, "tls": has_tls,
        });
        report.field("settings", settings)?;
        Ok(report)
    }
}

pub(crate) fn main(silo: &dyn Fn() -> SiloBuilder, scenarios: &[Scenario]) -> ExitCode {
    exit_code(run(Args::parse(), silo, scenarios).map(|()| ExitCode::SUCCESS))
}

fn run(mut args: Args, silo: &dyn Fn() -> SiloBuilder, scenarios: &[Scenario]) -> Result<()> {
    check_names(scenarios)?;
    let is_tcp = args.tcp || !args.connect.is_empty();
    ensure!(is_tcp || !args.tls.is_on(), "TLS needs --tcp or --connect");
    if !args.bench && !args.slices {
        (args.concurrency, args.rate) = (TRIAL.0, None);
    }
    let start = |scenario: &Scenario| (scenario.start)(args.place(silo)?);
    let chosen = Vec::from_iter(scenarios.iter().filter(|it| args.chooses(&it.name)));

    if args.list {
        chosen
            .iter()
            .for_each(|scenario| println!("{}: benchmark", scenario.name));
    } else if args.slices {
        slices::serve(|name| chosen.iter().copied().find(|it| it.name == name).map(start))?;
    } else if !args.bench {
        for scenario in chosen {
            let tried = start(scenario).and_then(|load| load.without_failures().run_calls(TRIAL.1));
            tried.context(scenario.name.clone())?;
            println!("scenario {} ... ok", scenario.name);
        }
    } else if chosen.is_empty() {
        // Not an error, since cargo gives one filter to all targets.
        eprintln!("No scenario matches. --list shows them.");
    } else {
        let named = |it: &Scenario| Ok((it.name.clone(), start(it).context(it.name.clone())?));
        let loads = chosen.into_iter().map(named).collect::<Result<_>>()?;
        let series = rounds::interleave(loads, args.seconds)?;
        let mut report = args.report()?;
        rounds::describe(&series, &mut report)?;
        args.output.publish(&report)?;
        rounds::require_answers(&series)?;
    }
    Ok(())
}

/// Names go into lists and onto command lines.
fn check_names(scenarios: &[Scenario]) -> Result<()> {
    let mut seen = HashSet::new();
    for Scenario { name, .. } in scenarios {
        let is_plain = name
            .chars()
            .all(|c| c.is_alphanumeric() || "-_.".contains(c));
        ensure!(
            is_plain && !name.is_empty(),
            "a scenario is named {name:?}, but a name has only letters, digits, `-`, `_` and `.`"
        );
        ensure!(seen.insert(name), "two scenarios are named {name:?}");
    }
    Ok(())
}

/// Prints an error with its causes and turns it into status 2, which clap uses for bad flags too.
pub fn exit_code(outcome: Result<ExitCode>) -> ExitCode {
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {}", printable(&format!("{error:#}")));
        ExitCode::from(2)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_must_be_plain_and_its_own() {
        let check = |names: &[&str]| {
            let scenario = |name: &&str| Scenario {
                name: name.to_string(),
                start: Box::new(|_| unreachable!()),
            };
            check_names(&Vec::from_iter(names.iter().map(scenario))).map_err(|it| it.to_string())
        };
        assert_eq!(check(&["check-out_2.b", "größe"]), Ok(()));
        assert!(
            check(&["a", "b", "a"])
                .unwrap_err()
                .contains(r#"two scenarios are named "a""#)
        );
        for name in ["", "a b", "a,b", "a/b", "a\n"] {
            assert!(
                check(&[name]).unwrap_err().contains("only letters"),
                "{name:?}"
            );
        }
    }
}
