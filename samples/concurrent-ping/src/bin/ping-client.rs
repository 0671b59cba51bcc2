//! `cargo run --release -p concurrent-ping --bin ping-client -- --connect 127.0.0.1:11111`

use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::{Parser, value_parser};
use concurrent_ping::PingRef;
use orleans::prelude::*;
use tokio::task::JoinSet;

/// Has many workers each ping a grain of their own, and prints the rate.
#[derive(Parser)]
struct Args {
    /// The silo's address
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:11111")]
    connect: String,
    /// The number of workers
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u64).range(1..=100_000))]
    concurrency: u64,
    /// How long to go on
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u64).range(1..=86_400))]
    seconds: u64,
}

#[tokio::main]
async fn main() -> ExitCode {
    match run(Args::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn run(args: Args) -> Result<()> {
    let client = Client::connect(args.connect.as_str()).await?;
    let began = Instant::now();
    let end = began + Duration::from_secs(args.seconds);
    let workers: JoinSet<_> = (0..args.concurrency)
        .map(|key| ping_until(client.grain(key), end))
        .collect();
    let calls = workers.join_all().await.into_iter().sum::<Result<u64>>()?;
    let seconds = began.elapsed().as_secs_f64();
    println!(
        "{calls} calls in {seconds:.1} s: {:.0} calls/s",
        calls as f64 / seconds
    );
    Ok(())
}

async fn ping_until(grain: PingRef, end: Instant) -> Result<u64> {
    let mut calls = 0;
    while Instant::now() < end {
        grain.ping().await?;
        calls += 1;
    }
    Ok(calls)
}
