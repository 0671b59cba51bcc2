//! `fanout`: a call spreads through a tree of grains, each awaiting all its children at once.

use std::time::Duration;

use anyhow::ensure;
use futures::future::try_join_all;
use orleans::prelude::*;
use orleans_bench::load::{Load, Pace, steps};
use orleans_bench::report::{Output, Report, figure};
use orleans_bench::silo::SiloFlags;
use orleans_bench::{flag, rounds};
use serde_json::json;

const MOST_GRAINS: u64 = 10_000_000;

/// The flags of `fanout`.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Children of each inner grain
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = flag::count(1..=10_000))]
    width: usize,
    /// Levels of the tree, counting the root
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = flag::count(1..=24))]
    levels: usize,
    /// The number of trees, each with one caller
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = flag::count(1..=10_000))]
    concurrency: usize,
    /// How long to measure
    #[arg(long, default_value = "3", value_parser = flag::seconds(0.01))]
    seconds: Duration,
    #[command(flatten)]
    silo: SiloFlags,
    #[command(flatten)]
    output: Output,
}

#[orleans::interface(name = "node", key = u64)]
trait Node {
    /// Visits the whole subtree, and counts its grains.
    async fn visit(&mut self) -> Result<u64>;
}

/// Tree `t` has the keys from `t * grains`, numbered level by level.
#[derive(Clone, Copy)]
struct Shape {
    width: u64,
    grains: u64,
}

struct NodeGrain {
    children: Vec<NodeRef>,
}

impl Grain for NodeGrain {
    type Ref = NodeRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        let Shape { width, grains } = *cx.service::<Shape>()?;
        let place = cx.key() % grains;
        let (root, first) = (cx.key() - place, place * width + 1);
        let children = (first..grains.min(first + width)).map(|child| cx.grain(root + child));
        Ok(Self {
            children: children.collect(),
        })
    }
}

impl Node for NodeGrain {
    async fn visit(&mut self) -> Result<u64> {
        if self.children.is_empty() {
            return Ok(1);
        }
        let counts = try_join_all(self.children.iter().map(NodeRef::visit)).await?;
        Ok(1 + counts.iter().sum::<u64>())
    }
}

async fn visit_all(root: &NodeRef, grains: u64) -> anyhow::Result<()> {
    let visited = root.visit().await?;
    ensure!(
        visited == grains,
        "{visited} of {grains} grains were visited"
    );
    Ok(())
}

/// Measures visits of whole trees and publishes the report.
pub fn run(args: &Args) -> anyhow::Result<()> {
    let &Args {
        levels,
        concurrency,
        ..
    } = args;
    let width = args.width as u64;
    let grains = (0..levels).fold(0_u64, |below, _| {
        below.saturating_mul(width).saturating_add(1)
    });
    let in_all = grains.saturating_mul(concurrency as u64);
    ensure!(
        in_all <= MOST_GRAINS,
        "--width, --levels and --concurrency give more than {MOST_GRAINS} grains"
    );

    let shape = Shape { width, grains };
    let host = args
        .silo
        .start(Silo::builder().grain::<NodeGrain>().service(shape))?;
    let client = host.silo.client();
    let trees = (0..concurrency as u64).map(|tree| (client.grain(tree * grains), grains));
    let callers = steps(trees, async |(root, grains)| visit_all(root, *grains).await);
    let load = Load::new(host, callers, Pace::Closed);
    let series = rounds::interleave(vec![("fanout".to_owned(), load)], args.seconds)?;

    let grain_calls_per_s = series[0].total.rate() * grains as f64;
    let mut report = Report::new("Fan-out");
    report.note(format!(
        "A call is one visit of a {width}-way tree of {levels} levels, which has {grains} grains. That makes {} grain calls/s.",
        figure::count(grain_calls_per_s)
    ));
    rounds::describe(&series, &mut report)?;
    report.field("grain_calls_per_s", grain_calls_per_s)?;
    report.field(
        "settings",
        json!({ "width": width, "levels": levels, "concurrency": concurrency, "silo": args.silo }),
    )?;
    args.output.publish(&report)?;
    rounds::require_answers(&series)
}
