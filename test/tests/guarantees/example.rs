//! The program that newcomers start from, just as they would write it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
struct Ledger {
    balance: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Overdrawn;

use orleans::prelude::*; // Grain, GrainRef, GrainOptions, Context, Silo, Client, Persistent, Updates, Error, ErrorKind, Outcome, CallError, Result

/// The contract. A client crate needs only this. Generates `AccountRef`.
#[orleans::interface(name = "account", key = String)]
pub trait Account {
    async fn deposit(&mut self, amount: u64) -> Result<u64>;
    async fn withdraw(&mut self, amount: u64) -> Result<u64, CallError<Overdrawn>>;
    async fn balance(&self) -> u64;
}

pub struct AccountGrain {
    ledger: Persistent<Ledger>,
}

impl Grain for AccountGrain {
    // Grain: Sized + Send + Sync + 'static
    type Ref = AccountRef;
    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self {
            ledger: cx.load("ledger").await?,
        })
    }
    // Optional: fn options() -> GrainOptions, on_deactivate(&mut self, reason), on_reminder(&mut self, reminder)
}

impl Account for AccountGrain {
    async fn deposit(&mut self, amount: u64) -> Result<u64> {
        self.ledger.balance += amount;
        self.ledger.write().await?;
        Ok(self.ledger.balance)
    }

    async fn withdraw(&mut self, amount: u64) -> Result<u64, CallError<Overdrawn>> {
        let rest = self.ledger.balance.checked_sub(amount);
        self.ledger.balance = rest.ok_or(CallError::App(Overdrawn))?;
        self.ledger.write().await?;
        Ok(self.ledger.balance)
    }

    async fn balance(&self) -> u64 {
        self.ledger.balance
    }
}

#[tokio::test]
async fn the_account_runs() -> Result<()> {
    let silo = Silo::builder()
        .grain::<AccountGrain>()
        .store("memory:")
        .start()
        .await?;
    let alice = silo.client().grain::<AccountRef>("alice");
    alice.deposit(10).await?;
    alice.deposit(10).timeout(Duration::from_secs(1)).await?;
    alice.deposit(10).send().await?; // one-way: done once the mailbox has it
    assert_eq!(alice.balance().await?, 30);
    assert!(matches!(
        alice.withdraw(31).await,
        Err(CallError::App(Overdrawn))
    ));
    silo.shutdown().await
}
