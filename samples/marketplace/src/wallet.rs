//! A customer's money.

use orleans::Durable;
use orleans::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Id;

/// The wallet has too little.
#[derive(Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("the wallet is {cents} cents short")]
pub struct ShortOfFunds {
    /// By how much.
    pub cents: u64,
}

type WalletResult<T> = Result<T, CallError<ShortOfFunds>>;

/// What its customer may do.
#[orleans::interface(name = "wallet", key = Id)]
pub trait Wallet {
    /// In cents.
    async fn balance(&self) -> u64;
}

/// What the shop may do.
#[orleans::interface(name = "wallet-admin", extends = WalletRef)]
pub trait WalletAdmin: Wallet {
    /// Adds money.
    #[orleans(transaction)]
    async fn credit(&mut self, cents: u64) -> Result<()>;

    /// Takes money.
    #[orleans(transaction)]
    async fn charge(&mut self, cents: u64) -> WalletResult<()>;
}

/// A wallet.
pub struct WalletGrain {
    cents: Durable<u64>,
}

impl Grain for WalletGrain {
    type Ref = WalletAdminRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self {
            cents: cx.durable("cents").await?,
        })
    }
}

impl Wallet for WalletGrain {
    async fn balance(&self) -> u64 {
        *self.cents.get()
    }
}

impl WalletAdmin for WalletGrain {
    async fn credit(&mut self, cents: u64) -> Result<()> {
        let sum = self
            .cents
            .get()
            .checked_add(cents)
            .ok_or_else(|| Error::failed("the wallet is full"))?;
        self.cents.update(|it| *it = sum)
    }

    async fn charge(&mut self, cents: u64) -> WalletResult<()> {
        let balance = *self.cents.get();
        let short = || {
            CallError::App(ShortOfFunds {
                cents: cents - balance,
            })
        };
        let left = balance.checked_sub(cents).ok_or_else(short)?;
        Ok(self.cents.update(|it| *it = left)?)
    }
}
