//! The program that `tests/hosting` runs.

use std::process::ExitCode;
use std::time::Duration;

use orleans::SiloConfig;
use orleans::prelude::*;
use orleans_tests::hosted::WorkerGrain;

fn main() -> ExitCode {
    let config = SiloConfig::new().call_timeout(Duration::from_secs(45));
    orleans::host(Silo::builder().grain::<WorkerGrain>().config(config))
}
