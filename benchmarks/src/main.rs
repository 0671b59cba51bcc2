//! `cargo run --release -p benchmarks -- --help`

use std::process::ExitCode;

use orleans_bench::allocations::CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

fn main() -> ExitCode {
    benchmarks::cli::main()
}
