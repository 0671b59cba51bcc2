//! `cargo run -p bank` kills a silo in the middle of transfers, and then counts the money.
//!
//! With any flag, such as `--store sqlite://bank.db`, this program is that silo.

use std::env;
use std::path::Path;
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use bank::{AccountRef, Order, Status, TransferRef};
use futures::StreamExt;
use futures::future::try_join_all;
use futures::stream::FuturesUnordered;
use orleans::prelude::*;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

const OWNERS: [&str; 5] = ["ada", "bo", "cy", "di", "eve"];
const OPENING_BALANCE: u64 = 1_000;
const CRASHES: u64 = 3;
const TRANSFERS_PER_CRASH: u64 = 100;

fn main() -> ExitCode {
    if env::args_os().len() > 1 {
        return orleans::host(bank::silo());
    }
    if let Err(error) = demonstrate() {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

#[tokio::main]
async fn demonstrate() -> Result<()> {
    let folder = tempfile::tempdir().map_err(Error::failed)?;
    let database = folder.path().join("bank.db");
    for crash in 0..CRASHES {
        let (mut silo, client) = start_silo(&database).await?;
        let accounts = OWNERS.map(|owner| client.grain::<AccountRef>(owner));
        try_join_all(accounts.iter().map(|it| it.open(OPENING_BALANCE))).await?;

        let ids = crash * TRANSFERS_PER_CRASH..(crash + 1) * TRANSFERS_PER_CRASH;
        let make = |id| {
            client
                .grain::<TransferRef>(id)
                .make(random_order(&accounts))
        };
        let mut transfers: FuturesUnordered<_> = ids.map(make).collect();
        transfers.next().await.transpose()?;
        silo.kill().await.map_err(Error::failed)?;
        println!(
            "Killed the silo with {} transfers unanswered.",
            transfers.len()
        );
    }
    let (mut silo, client) = start_silo(&database).await?;
    let audited = audit(&client).await;
    silo.kill().await.map_err(Error::failed)?;
    audited
}

fn random_order(accounts: &[AccountRef]) -> Order {
    let any_account = || accounts[fastrand::usize(..accounts.len())].clone();
    Order {
        from: any_account(),
        to: any_account(),
        amount: fastrand::u64(1..=200),
    }
}

/// Waits for reminders to finish the transfers, and adds up the accounts.
async fn audit(client: &Client) -> Result<()> {
    for id in 0..CRASHES * TRANSFERS_PER_CRASH {
        while client.grain::<TransferRef>(id).status().await? == Status::UnderWay {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }
    println!("Reminders have finished every transfer that had begun.");
    let mut total = 0;
    for owner in OWNERS {
        let balance = client.grain::<AccountRef>(owner).balance().await?;
        println!("{owner:>5} {balance:>5}");
        total += balance;
    }
    let opening_total = OPENING_BALANCE * OWNERS.len() as u64;
    println!("The bank holds {total}, and began with {opening_total}.");
    if total != opening_total {
        return Err(Error::failed("money was not conserved"));
    }
    Ok(())
}

/// Runs this program as a silo, and connects to the address that it logs.
async fn start_silo(database: &Path) -> Result<(Child, Client)> {
    let mut silo = Command::new(env::current_exe().map_err(Error::failed)?)
        .args(["--listen", "127.0.0.1:0", "--log", "info", "--store"])
        .arg(format!("sqlite://{}", database.display()))
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .map_err(Error::failed)?;
    let mut log = BufReader::new(silo.stderr.take().expect("it was piped")).lines();
    let mut last_line = String::new();
    while let Some(line) = log.next_line().await.map_err(Error::failed)? {
        if let Some((_, address)) = line.split_once("listening address=") {
            tokio::spawn(async move { while let Ok(Some(_)) = log.next_line().await {} });
            return Ok((silo, Client::connect(address.trim()).await?));
        }
        last_line = line;
    }
    Err(Error::failed(format!(
        "the silo did not start: {last_line}"
    )))
}
