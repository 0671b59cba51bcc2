//! `cargo run --release -p concurrent-ping --bin ping-silo -- --listen 127.0.0.1:11111`

use std::process::ExitCode;

use concurrent_ping::PingGrain;
use orleans::prelude::*;

fn main() -> ExitCode {
    orleans::host(Silo::builder().grain::<PingGrain>())
}
