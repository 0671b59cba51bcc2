//! `cargo run --release -p benchmarks -- --help`

use std::process::ExitCode;

use benchmarks::allocations::CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn main() -> ExitCode {
    benchmarks::cli::main()
}
