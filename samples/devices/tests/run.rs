//! Runs the sample's program with a small fleet, and its grains at full size under paused time.

use std::time::Duration;

use devices::{DeviceRef, FleetRef};
use futures::{StreamExt, TryStreamExt, stream};
use orleans::prelude::*;
use orleans::testing::TestCluster;
use tokio::time::{sleep, timeout};

#[tokio::test]
async fn the_program_prints_the_summary_and_ends() {
    let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_devices"));
    command.args(["--devices", "3000"]).kill_on_drop(true);
    let run = timeout(Duration::from_secs(120), command.output());
    let output = run.await.expect("it never finished").unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{output:?}");
    assert!(
        printed.contains("has 9000 readings: mean 16.500, highest 32\n"),
        "{printed}"
    );
    assert!(
        printed.ends_with("Only the fleet is still active\n"),
        "{printed}"
    );
}

#[tokio::test(start_paused = true)]
async fn timers_pass_up_the_readings_of_100_000_twins_which_are_then_collected() -> Result<()> {
    let cluster = TestCluster::builder(devices::silo).start().await?;
    let silo = cluster.silo(0).unwrap();
    let client = silo.client();
    let (device, fleet) = (
        |n: u64| client.grain::<DeviceRef>(n),
        client.grain::<FleetRef>(()),
    );
    let reports = stream::iter(0..100_000).map(|serial| device(serial).report(-3));
    reports.buffer_unordered(100).try_collect::<()>().await?;

    sleep(Duration::from_millis(5500)).await;
    let total = fleet.total().await?;
    assert_eq!(
        (total.readings, total.sum, total.highest),
        (100_000, -300_000, Some(-3))
    );
    assert_eq!(silo.stats().activations(), 100_000 + 100 + 1);
    assert_eq!(device(7).latest().await?, Some(-3));

    sleep(Duration::from_secs(60)).await;
    assert_eq!(silo.stats().activations(), 1);
    assert_eq!(fleet.total().await?, total);
    assert_eq!(device(7).latest().await?, None);
    cluster.shutdown().await
}
