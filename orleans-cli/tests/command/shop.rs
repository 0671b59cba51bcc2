//! The grains that the command is tried on.

use std::collections::BTreeMap;

use bytes::Bytes;
use futures::{StreamExt, stream};
use orleans::prelude::*;
use orleans::{SiloBuilder, SiloConfig, Uuid};
use serde::{Deserialize, Serialize};

/// It would clear a terminal, twice, and turn the line round.
pub const HOSTILE: &str = "\u{1b}[2J\u{9b}2J\u{202e}\r\n";

#[derive(Debug, Serialize, Deserialize)]
pub struct Overdrawn {
    short: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Assorted {
    z_first: f32,
    signed: i8,
    bytes: Bytes,
    id: Uuid,
    by_number: BTreeMap<u32, Option<bool>>,
    shape: Shape,
}

#[derive(Serialize, Deserialize)]
enum Shape {
    Dot,
    Line(u8, u8),
}

#[orleans::interface(name = "account", key = String)]
pub trait Account {
    async fn deposit(&mut self, amount: u64, note: Option<String>) -> u64;
    async fn withdraw(&mut self, amount: u64) -> Result<u64, CallError<Overdrawn>>;
    async fn whoami(&self) -> (String, Option<String>);
    async fn echo(&self, value: Assorted) -> Assorted;
    async fn same(&self, id: Uuid) -> Option<Uuid>;
    async fn hostile(&self, fail: bool) -> Result<String>;
    async fn count(&self, to: u32) -> Updates<u32>;
    async fn hang(&mut self);
}

pub struct AccountGrain(String, u64);

impl Grain for AccountGrain {
    type Ref = AccountRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self(cx.key().clone(), 0))
    }
}

impl Account for AccountGrain {
    async fn deposit(&mut self, amount: u64, _note: Option<String>) -> u64 {
        self.1 += amount;
        self.1
    }

    async fn withdraw(&mut self, amount: u64) -> Result<u64, CallError<Overdrawn>> {
        let short = amount.saturating_sub(self.1);
        self.1 = (self.1.checked_sub(amount)).ok_or(CallError::App(Overdrawn { short }))?;
        Ok(self.1)
    }

    async fn whoami(&self) -> (String, Option<String>) {
        (
            self.0.clone(),
            orleans::call::header("tenant").map(|it| it.to_string()),
        )
    }

    async fn echo(&self, value: Assorted) -> Assorted {
        value
    }

    async fn same(&self, id: Uuid) -> Option<Uuid> {
        Some(id)
    }

    async fn hostile(&self, fail: bool) -> Result<String> {
        if fail {
            Err(Error::failed(HOSTILE))
        } else {
            Ok(HOSTILE.to_owned())
        }
    }

    async fn count(&self, to: u32) -> Updates<u32> {
        Updates::new(stream::iter(1..=to).chain(stream::pending()))
    }

    async fn hang(&mut self) {
        std::future::pending().await
    }
}

#[orleans::interface(name = "seat", key = (i64, String), version = 2)]
pub trait Seat {
    async fn row(&self) -> i64;
}

pub struct SeatGrain(i64);

impl Grain for SeatGrain {
    type Ref = SeatRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self(cx.key().0))
    }
}

impl Seat for SeatGrain {
    async fn row(&self) -> i64 {
        self.0
    }
}

pub fn accounts() -> SiloBuilder {
    let builder = Silo::builder().config(SiloConfig::new().shards(8));
    builder.grain::<AccountGrain>().listen("127.0.0.1:0")
}

pub async fn silo() -> Silo {
    accounts().grain::<SeatGrain>().start().await.unwrap()
}
