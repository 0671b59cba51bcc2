//! The command line: one subcommand for each benchmark.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::report::{Output, Report, printable};

/// Benchmarks of Orleans for Rust.
#[derive(Debug, Parser)]
#[command(name = "orleans-bench", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Describe this machine as the reports do
    Machine(Output),
}

impl Command {
    fn run(self) -> Result<ExitCode> {
        match self {
            Self::Machine(output) => output.publish(&Report::new("Machine"))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Runs the subcommand that the process's arguments name.
pub fn main() -> ExitCode {
    exit_code(Cli::parse().command.run())
}

/// Prints an error with its causes and turns it into status 2, which clap uses for bad flags too.
pub fn exit_code(outcome: Result<ExitCode>) -> ExitCode {
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {}", printable(&format!("{error:#}")));
        ExitCode::from(2)
    })
}
