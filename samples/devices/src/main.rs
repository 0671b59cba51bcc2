//! Plays the thermometers: each reports a few times, and then falls silent.

use std::time::Duration;

use clap::Parser;
use devices::{DeviceRef, FleetRef};
use futures::{StreamExt, TryStreamExt, stream};
use orleans::Notice;
use orleans::prelude::*;

const ROUNDS: u64 = 3;
const CALLS_AT_ONCE: usize = 1000;

/// Device twins with timers, idle collection and a fan-in aggregate.
#[derive(Parser)]
struct Options {
    /// How many thermometers there are
    #[arg(long, default_value_t = 100_000, value_parser = clap::value_parser!(u64).range(1..=10_000_000))]
    devices: u64,
}

#[tokio::main]
async fn main() -> Result<()> {
    let Options { devices } = Options::parse();
    let silo = devices::silo().start().await?;
    let client = silo.client();
    let active = || silo.stats().activations();

    for round in 1..=ROUNDS {
        let reports = (0..devices).map(|serial| {
            let degrees = (serial % 30 + round) as i16;
            client.grain::<DeviceRef>(serial).report(degrees)
        });
        let reports = stream::iter(reports).buffer_unordered(CALLS_AT_ONCE);
        reports.try_collect::<()>().await?;
        println!(
            "Round {round}: {devices} devices reported, and {} grains are active",
            active()
        );
    }

    let mut totals = client.grain::<FleetRef>(()).watch().await?;
    while let Some(notice) = totals.try_next().await? {
        if let Notice::Item(total) = notice
            && let Some(highest) = total.highest
            && total.readings >= ROUNDS * devices
        {
            let (readings, mean) = (total.readings, total.sum as f64 / total.readings as f64);
            println!("The fleet has {readings} readings: mean {mean:.3}, highest {highest}");
            break;
        }
    }

    while active() > 1 {
        println!(
            "Waiting for idle collection: {} grains are active",
            active()
        );
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
    println!("Only the fleet is still active");
    silo.shutdown().await
}
