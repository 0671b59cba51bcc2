//! `cargo run --release -p application-benchmark`. It is a package of its own, so that `orleans-bench`
//! builds neither axum nor OpenTelemetry.

mod http;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use axum::Router;
use axum::routing::post;
use clap::Parser;
use concurrent_ping::{PingGrain, PingRef};
use opentelemetry::context::FutureExt;
use opentelemetry::trace::{SpanContext, TraceContextExt, TraceFlags, TracerProvider};
use opentelemetry_sdk::trace::SdkTracerProvider;
use orleans::{Client, Silo, SiloBuilder};
use orleans_bench::allocations::CountingAllocator;
use orleans_bench::load::{Host, Load, Pace, SiloCounts, Task, steps};
use orleans_bench::report::{Output, Report};
use orleans_bench::silo::{Setup, SiloFlags, SiloHost};
use orleans_bench::{flag, rounds};
use orleans_http::Gateway;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::prelude::*;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

/// What an unsampled trace and the HTTP gateway cost, in a deployed silo
#[derive(Parser)]
struct Args {
    /// Callers of each row
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = flag::count(1..=5000))]
    concurrency: usize,
    /// How long to measure each row
    #[arg(long, default_value = "10", value_parser = flag::seconds(0.01))]
    seconds: Duration,
    #[command(flatten)]
    silo: SiloFlags,
    #[command(flatten)]
    output: Output,
}

fn pings() -> SiloBuilder {
    Silo::builder().grain::<PingGrain>()
}

/// Runs each caller inside a trace that is not sampled.
struct InTrace(Arc<SiloHost>);

impl Host for InTrace {
    fn spawn(&self, caller: usize, task: Task) {
        let ids = SpanContext::new(
            1.into(),
            1.into(),
            TraceFlags::NOT_SAMPLED,
            true,
            Default::default(),
        );
        let context = opentelemetry::Context::new().with_remote_span_context(ids);
        self.0.spawn(caller, Box::pin(task.with_context(context)));
    }

    fn counts(&self) -> Option<SiloCounts> {
        self.0.counts()
    }
}

impl Args {
    fn deploy(&self, builder: SiloBuilder) -> Result<Arc<SiloHost>> {
        self.silo.start_as(Setup::Deployed, builder)
    }

    fn pingers<H: Host + 'static>(
        &self,
        host: Arc<SiloHost>,
        wrap: fn(Arc<SiloHost>) -> H,
    ) -> Load {
        let grains =
            (0..self.concurrency as u64).map(|key| host.silo.client().grain::<PingRef>(key));
        let callers = steps(grains, async |grain| Ok(grain.ping().await?));
        Load::new(wrap(host.clone()), callers, Pace::Closed).without_failures()
    }

    fn loads(&self) -> Result<Vec<(&'static str, Load)>> {
        let constant = Router::new().route("/grains/{*rest}", post(async || "null"));
        let (beside, apart) = (self.deploy(pings())?, self.deploy(pings())?);
        let address = apart
            .silo
            .local_addr()
            .context("the silo is not listening")?;
        let client = apart.runtime.block_on(Client::connect(address))?;
        let serve = |host, routes| http::load(host, routes, self.concurrency);
        let mut loads = vec![
            ("constant", serve(self.deploy(pings())?, constant)?),
            (
                "gateway",
                serve(beside.clone(), Gateway::new(beside.silo.client()).router())?,
            ),
            ("gateway-tcp", serve(apart, Gateway::new(client).router())?),
            ("plain", self.pingers(self.deploy(pings())?, |it| it)),
            ("untraced", self.pingers(self.deploy(pings())?, InTrace)),
        ];
        // Only the silos that start from here on trace.
        let tracer = SdkTracerProvider::builder().build().tracer("benchmark");
        let layer = tracing_opentelemetry::layer().with_tracer(tracer);
        tracing_subscriber::registry()
            .with(layer.with_filter(LevelFilter::INFO))
            .try_init()?;
        let thinned = self
            .silo
            .start_configured(Setup::Deployed, pings(), |it| it.trace_ratio(1e-9))?;
        loads.push(("unsampled", self.pingers(self.deploy(pings())?, InTrace)));
        loads.push(("unpicked", self.pingers(thinned, |it| it)));
        Ok(loads)
    }

    fn run(&self) -> Result<ExitCode> {
        let loads = self
            .loads()?
            .into_iter()
            .map(|(name, load)| (name.to_owned(), load));
        let series = rounds::interleave(loads.collect(), self.seconds)?;
        let pairs = [
            ("gateway", "constant"),
            ("gateway-tcp", "constant"),
            ("unsampled", "untraced"),
            ("unpicked", "plain"),
        ];
        let mut report = Report::new("Application");
        rounds::describe(&series, &mut report)?;
        rounds::describe_ratios(
            &series,
            &pairs.map(|(a, b)| (a.to_owned(), b.to_owned())),
            &mut report,
        )?;
        self.output.publish(&report)?;
        rounds::require_answers(&series).map(|()| ExitCode::SUCCESS)
    }
}

fn main() -> ExitCode {
    orleans_bench::exit_code(Args::parse().run())
}
