//! A bank whose transfers conserve money through any crash.
//!
//! ```text
//! cargo run -p bank
//! ```
//!
//! Two grains can't be written in one transaction. So a [`Transfer`] is a grain too: it stores its
//! order, sets a reminder, and repeats its steps until they are done. An [`Account`] takes each
//! step only once, however often it is asked.

mod account;
mod transfer;

use orleans::{Silo, SiloBuilder};

pub use self::account::{Account, AccountGrain, AccountRef, Overdrawn};
pub use self::transfer::{Order, Status, Transfer, TransferGrain, TransferRef};

/// A silo that hosts the bank.
pub fn silo() -> SiloBuilder {
    Silo::builder()
        .grain::<AccountGrain>()
        .grain::<TransferGrain>()
}
