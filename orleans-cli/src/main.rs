//! The `orleans` command: calls grains and looks into a running cluster, without the grains' code.

mod call;
mod certs;
mod cluster;
mod dashboard;
mod failure;
mod frame;
mod gateway;
mod grains;
mod headers;
mod interfaces;
mod letters;
mod mending;
mod serving;
mod state;
mod status;
mod terminal;
mod top;
mod transfer;
mod turns;
mod value;

use std::process::ExitCode;
use std::time::Duration;

use clap::{Parser, Subcommand};
use orleans_runtime::__private::settings::Text;
use tokio::runtime::Builder;

use self::cluster::Connection;
use self::failure::Failure;

/// Calls grains and looks into a running cluster.
#[derive(Parser)]
#[command(name = "orleans", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print JSON, one value a line
    #[arg(long, global = true)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Subcommand)]
enum Command {
    /// Call a grain, and follow its reply if it streams
    Call(call::Options),
    /// List the cluster's silos, with their shards and activations
    Status,
    /// List the interfaces, with their methods and arguments
    Interfaces(interfaces::Options),
    /// Show the busiest methods and the deepest mailboxes, live
    Top(top::Options),
    /// Serve a web page that shows the cluster, live
    Dashboard(dashboard::Options),
    /// List the turns that are running, oldest first, with what each waits for
    Turns,
    /// List the keys of an interface's grains that are stored or active
    Grains(grains::Options),
    /// Show what the store has of a grain, without running its code
    State(state::Options),
    /// Deactivate a grain
    Evict(mending::Evict),
    /// Deactivate a grain, and delete all that is stored of it
    Purge(mending::Purge),
    /// Write one snapshot of all a cluster's data
    Export(transfer::Export),
    /// Store an export in an empty cluster
    Import(transfer::Import),
    /// List the posts that have failed for good, or retry or discard one
    Letters(letters::Options),
    /// Serve the grains over HTTP, in JSON
    Gateway(gateway::Options),
    /// Make a certificate authority, and certificates for silos, clients and operators
    Certs(certs::Options),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let mut runtime = match cli.command {
        Command::Gateway(_) => Builder::new_multi_thread(),
        _ => Builder::new_current_thread(),
    };
    match runtime.enable_all().build() {
        Ok(runtime) => runtime.block_on(run(cli)),
        Err(error) => Failure::from(error).report(cli.json),
    }
}

async fn run(cli: Cli) -> ExitCode {
    let (connection, json) = (&cli.connection, cli.json);
    let outcome = match cli.command {
        Command::Call(options) => call::run(options, connection, json).await,
        Command::Status => status::run(connection, json).await,
        Command::Interfaces(options) => interfaces::run(options, connection, json).await,
        Command::Top(options) => top::run(options, connection, json).await,
        Command::Dashboard(options) => dashboard::run(options, connection, json).await,
        Command::Turns => turns::run(connection, json).await,
        Command::Grains(options) => grains::run(options, connection, json).await,
        Command::State(options) => state::run(options, connection, json).await,
        Command::Evict(options) => mending::evict(options, connection, json).await,
        Command::Purge(options) => mending::purge(options, connection, json).await,
        Command::Export(options) => transfer::export(options, json).await,
        Command::Import(options) => transfer::import(options, json).await,
        Command::Letters(options) => letters::run(options, connection, json).await,
        Command::Gateway(options) => gateway::run(options, connection, json).await,
        Command::Certs(options) => certs::run(options, json),
    };
    outcome.map_or_else(
        |failure: Failure| failure.report(json),
        |()| ExitCode::SUCCESS,
    )
}

/// Reads a time above zero, spelt as in a silo's settings.
fn time(text: &str) -> Result<Duration, String> {
    match Duration::read(text)? {
        time if (Duration::from_millis(1)..=Duration::from_secs(86_400)).contains(&time) => {
            Ok(time)
        }
        _ => Err("it must be from 1ms to 24h".to_owned()),
    }
}
