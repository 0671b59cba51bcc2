//! A grain with types of many kinds, for tests of the gateway.

#![allow(missing_docs)]

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::time::Duration;

use futures::{StreamExt, stream};
use orleans::prelude::*;
use orleans::{Durable, SiloBuilder, Topic, Uuid, call};
use serde::{Deserialize, Serialize};

pub const ARRIVALS: Topic<Parcel> = Topic::new("arrivals");

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Parcel {
    pub id: Uuid,
    pub scanned_by: IpAddr,
    pub serial: u64,
    pub offset: i64,
    pub size: Size,
    pub labels: BTreeMap<u32, String>,
    #[serde(default)]
    pub inside: Vec<Parcel>,
    pub status: Option<Status>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Size {
    Letter,
    Crate { litres: f64 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum Status {
    Held { days: u8 },
    Sent,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Full {
    pub room: u64,
}

#[orleans::interface(name = "shelf", key = String)]
pub trait Shelf {
    async fn echo(&self, parcel: Parcel) -> Parcel;
    async fn name(&self) -> String;
    async fn header(&self, name: String) -> Option<String>;
    async fn name_of(&self, other: ShelfRef) -> Result<String>;
    async fn any(&self, value: serde_json::Value) -> serde_json::Value;
    /// Gives how many it has. It has room for 10.
    #[orleans(transaction)]
    async fn add(&mut self, count: u64) -> Result<u64, CallError<Full>>;
    /// Fails with the kind that has this name.
    async fn fail(&self, kind: String) -> Result<()>;
    /// Gives 1 to `last`, and then ends, fails or waits.
    async fn count(&self, last: u32, then: Option<String>) -> Updates<u32>;
}

#[orleans::interface(name = "shelf-admin", extends = ShelfRef)]
pub trait ShelfAdmin: Shelf {
    async fn hang(&self);
}

#[orleans::interface(name = "dock", key = (String, u64))]
pub trait Dock {
    async fn place(&self) -> (String, u64);
}

#[orleans::interface(name = "office", key = ())]
pub trait Office {
    async fn is_open(&self) -> bool;
}

pub fn silo() -> SiloBuilder {
    Silo::builder()
        .grain::<ShelfGrain>()
        .grain::<DockGrain>()
        .grain::<OfficeGrain>()
        .topic(ARRIVALS)
}

pub fn parcel(serial: u64) -> Parcel {
    Parcel {
        id: Uuid::from_u128(0xfeed),
        scanned_by: [10, 0, 0, 7].into(),
        serial,
        offset: i64::MIN,
        size: Size::Crate { litres: 0.1 + 0.2 },
        labels: [(7, "fragile\n\"é\"".to_owned())].into(),
        inside: Vec::new(),
        status: Some(Status::Held { days: 3 }),
    }
}

pub struct ShelfGrain {
    name: String,
    count: Durable<u64>,
}

impl Grain for ShelfGrain {
    type Ref = ShelfAdminRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self {
            name: cx.key().clone(),
            count: cx.durable("count").await?,
        })
    }
}

impl Shelf for ShelfGrain {
    async fn echo(&self, parcel: Parcel) -> Parcel {
        parcel
    }

    async fn name(&self) -> String {
        self.name.clone()
    }

    async fn header(&self, name: String) -> Option<String> {
        call::header(&name)
    }

    async fn name_of(&self, other: ShelfRef) -> Result<String> {
        other.name().await
    }

    async fn any(&self, value: serde_json::Value) -> serde_json::Value {
        value
    }

    async fn add(&mut self, count: u64) -> Result<u64, CallError<Full>> {
        let room = 10 - *self.count.get();
        if count > room {
            return Err(CallError::App(Full { room }));
        }
        self.count.update(|it| *it += count)?;
        Ok(*self.count.get())
    }

    async fn fail(&self, kind: String) -> Result<()> {
        let kind = ErrorKind::ALL.iter().find(|it| format!("{it:?}") == kind);
        Err(Error::failed("as asked").with_kind(*kind.expect("a kind")))
    }

    async fn count(&self, last: u32, then: Option<String>) -> Updates<u32> {
        let end = match then.as_deref() {
            Some("fail") => stream::iter([Err(Error::failed("as asked"))]).boxed(),
            Some(_) => stream::pending().boxed(),
            None => stream::empty().boxed(),
        };
        Updates::try_new(stream::iter(1..=last).map(Ok).chain(end))
    }
}

impl ShelfAdmin for ShelfGrain {
    async fn hang(&self) {
        tokio::select! {
            () = call::cancelled() => {}
            () = tokio::time::sleep(Duration::from_secs(3600)) => {}
        }
    }
}

pub struct DockGrain((String, u64));

impl Grain for DockGrain {
    type Ref = DockRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self(cx.key().clone()))
    }
}

impl Dock for DockGrain {
    async fn place(&self) -> (String, u64) {
        self.0.clone()
    }
}

pub struct OfficeGrain;

impl Grain for OfficeGrain {
    type Ref = OfficeRef;

    async fn activate(_: Context<Self>) -> Result<Self> {
        Ok(Self)
    }
}

impl Office for OfficeGrain {
    async fn is_open(&self) -> bool {
        true
    }
}
