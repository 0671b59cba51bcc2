//! An account, whose every method is safe to repeat.

use std::collections::{BTreeMap, BTreeSet};

use orleans::prelude::*;
use serde::{Deserialize, Serialize};

/// The account did not hold enough.
#[derive(Debug, Serialize, Deserialize)]
pub struct Overdrawn;

/// Holds money, by its owner's name.
#[orleans::interface(name = "account", key = String)]
pub trait Account {
    /// Gives the account its first balance, unless it has been used before.
    async fn open(&mut self, balance: u64) -> Result<()>;
    /// Takes `amount` out for a transfer. A repeat gets the same answer, and changes nothing.
    async fn withdraw(&mut self, transfer: u64, amount: u64) -> Result<(), CallError<Overdrawn>>;
    /// Puts `amount` in for a transfer. A repeat changes nothing.
    async fn deposit(&mut self, transfer: u64, amount: u64) -> Result<()>;
    /// What the account holds.
    async fn balance(&self) -> u64;
}

/// The steps are kept with the balance, so that one write commits both. This sample keeps them for
/// ever, where a real bank would archive the old ones.
#[derive(Default, Serialize, Deserialize)]
struct Ledger {
    balance: u64,
    /// Whether each was granted. Refusals count too, or a late repeat might be granted after its
    /// transfer had given up.
    withdrawals: BTreeMap<u64, bool>,
    deposits: BTreeSet<u64>,
}

/// The grain behind [`Account`].
pub struct AccountGrain {
    ledger: Persistent<Ledger>,
}

impl Grain for AccountGrain {
    type Ref = AccountRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        let ledger = cx.load("ledger").await?;
        Ok(Self { ledger })
    }
}

impl Account for AccountGrain {
    async fn open(&mut self, balance: u64) -> Result<()> {
        if self.ledger.exists() {
            return Ok(());
        }
        self.ledger.balance = balance;
        self.ledger.write().await
    }

    async fn withdraw(&mut self, transfer: u64, amount: u64) -> Result<(), CallError<Overdrawn>> {
        let ledger = &mut self.ledger;
        if !ledger.withdrawals.contains_key(&transfer) {
            let left = ledger.balance.checked_sub(amount);
            ledger.balance = left.unwrap_or(ledger.balance);
            ledger.withdrawals.insert(transfer, left.is_some());
            ledger.write().await?;
        }
        let is_granted = ledger.withdrawals[&transfer];
        is_granted.then_some(()).ok_or(CallError::App(Overdrawn))
    }

    async fn deposit(&mut self, transfer: u64, amount: u64) -> Result<()> {
        if self.ledger.deposits.contains(&transfer) {
            return Ok(());
        }
        let balance = self.ledger.balance.checked_add(amount);
        self.ledger.balance = balance.ok_or_else(|| Error::failed("the account is full"))?;
        self.ledger.deposits.insert(transfer);
        self.ledger.write().await
    }

    async fn balance(&self) -> u64 {
        self.ledger.balance
    }
}
