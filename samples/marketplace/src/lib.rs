//! A shop for many tenants: carts, stock, wallets, an atomic checkout and mail, with its web server in
//! the silo's process.
//!
//! ```text
//! cargo run -p marketplace
//! ```
//!
//! It prints some requests to try. Every key begins with its tenant, which [`access`] relies on.

pub mod access;
mod cart;
mod mail;
mod stock;
mod wallet;
pub mod web;

use orleans::{Silo, SiloBuilder};

pub use self::cart::{CartGrain, CartRef, CheckoutError, Order, SALES};
pub use self::mail::{MailService, MailerGrain, MailerRef};
pub use self::stock::{Offer, SoldOut, StockAdminRef, StockGrain, StockRef};
pub use self::wallet::{ShortOfFunds, WalletAdminRef, WalletGrain, WalletRef};

/// A tenant, and one of its customers or products.
pub type Id = (String, String);

/// A silo that hosts the shop. It needs a [`MailService`].
pub fn silo() -> SiloBuilder {
    Silo::builder()
        .grain::<CartGrain>()
        .grain::<MailerGrain>()
        .grain::<StockGrain>()
        .grain::<WalletGrain>()
        .topic(SALES)
        .check(access::check)
}
