//! One product.

use orleans::Durable;
use orleans::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Id;

/// What a product costs, and how many there are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    /// For each.
    pub cents: u32,
    /// In stock.
    pub left: u32,
}

/// There are too few.
#[derive(Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("only {left} of `{product}` are left")]
pub struct SoldOut {
    /// Of what.
    pub product: String,
    /// How many there are.
    pub left: u32,
}

/// What customers may do.
#[orleans::interface(name = "stock", key = Id)]
pub trait Stock {
    /// As it stands.
    async fn offer(&self) -> Offer;
}

/// What the shop may do.
#[orleans::interface(name = "stock-admin", extends = StockRef)]
pub trait StockAdmin: Stock {
    /// Replaces the offer.
    #[orleans(transaction)]
    async fn set(&mut self, offer: Offer) -> Result<()>;

    /// Takes some, and gives their price.
    #[orleans(transaction)]
    async fn take(&mut self, count: u32) -> Result<u64, CallError<SoldOut>>;
}

/// A product.
pub struct StockGrain {
    product: String,
    offer: Durable<Offer>,
}

impl Grain for StockGrain {
    type Ref = StockAdminRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self {
            product: cx.key().1.clone(),
            offer: cx.durable("offer").await?,
        })
    }
}

impl Stock for StockGrain {
    async fn offer(&self) -> Offer {
        Offer::clone(&self.offer.get())
    }
}

impl StockAdmin for StockGrain {
    async fn set(&mut self, offer: Offer) -> Result<()> {
        self.offer.update(|it| *it = offer)
    }

    async fn take(&mut self, count: u32) -> Result<u64, CallError<SoldOut>> {
        let Offer { cents, left } = *self.offer.get();
        if count > left {
            let product = self.product.clone();
            return Err(CallError::App(SoldOut { product, left }));
        }
        self.offer.update(|it| it.left -= count)?;
        Ok(u64::from(cents) * u64::from(count))
    }
}
