//! One change among many entries, in a `DurableMap` and in a map in a `Persistent`.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::ensure;
use futures::{StreamExt, TryStreamExt, stream};
use orleans::prelude::*;
use orleans::{DurableMap, SiloBuilder};
use orleans_bench::load::{Caller, Load};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::silos::Silos;
use super::{Args, Contest, Sides};
use crate::database::Database;

const STATE: &str = "entries";
/// What fits in one transaction.
const FILL: u64 = 1000;
const PAGE: usize = 10_000;

/// What a map holds: the number that it was last set to, and perhaps more.
pub(super) trait Entry: Serialize + DeserializeOwned + Send + Sync + 'static {
    fn new(key: u64, number: u64) -> Self;
    fn number(&self) -> u64;
}

impl Entry for u64 {
    fn new(_: u64, number: u64) -> Self {
        number
    }

    fn number(&self) -> u64 {
        *self
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    customer: String,
    product: String,
    quantity: u64,
    cents: u64,
    placed_at: u64,
}

impl Entry for Order {
    fn new(key: u64, number: u64) -> Self {
        Self {
            customer: format!("customer-{key:06}@example.com"),
            product: format!("product-{:04}", key % 10_000),
            quantity: number,
            cents: 1999 * number,
            placed_at: 1_700_000_000 + key,
        }
    }

    fn number(&self) -> u64 {
        self.quantity
    }
}

fn numbers(entries: impl IntoIterator<Item = (u64, impl Entry)>) -> Vec<(u64, u64)> {
    Vec::from_iter(entries.into_iter().map(|(key, it)| (key, it.number())))
}

#[orleans::interface(name = "rows", key = u64)]
trait Rows {
    #[orleans(transaction)]
    async fn set(&mut self, keys: Range<u64>, value: u64) -> Result<()>;
    async fn page(&self, after: Option<u64>) -> Result<Vec<(u64, u64)>>;
}

struct RowsGrain<E>(DurableMap<u64, E>);

impl<E: Entry> Grain for RowsGrain<E> {
    type Ref = RowsRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        cx.map(STATE).await.map(Self)
    }
}

impl<E: Entry> Rows for RowsGrain<E> {
    async fn set(&mut self, mut keys: Range<u64>, value: u64) -> Result<()> {
        keys.try_for_each(|key| self.0.insert(&key, &E::new(key, value)))
    }

    async fn page(&self, after: Option<u64>) -> Result<Vec<(u64, u64)>> {
        self.0.scan(after.as_ref(), PAGE).await.map(numbers)
    }
}

#[orleans::interface(name = "whole", key = u64)]
trait Whole {
    async fn set(&mut self, keys: Range<u64>, value: u64) -> Result<()>;
}

struct WholeGrain<E>(Persistent<BTreeMap<u64, E>>);

impl<E: Entry> Grain for WholeGrain<E> {
    type Ref = WholeRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        cx.load(STATE).await.map(Self)
    }
}

impl<E: Entry> Whole for WholeGrain<E> {
    async fn set(&mut self, keys: Range<u64>, value: u64) -> Result<()> {
        self.0.extend(keys.map(|key| (key, E::new(key, value))));
        self.0.write().await
    }
}

#[derive(Clone)]
enum Target {
    Rows(RowsRef),
    Whole(WholeRef),
}

#[derive(Clone)]
struct Map {
    target: Target,
    /// What each entry was last set to.
    told: Arc<[AtomicU64]>,
}

impl Map {
    fn filled(target: Target, entries: usize, silos: &Silos) -> Result<Self> {
        let end = entries as u64;
        match &target {
            Target::Whole(whole) => silos.block_on(async { whole.set(0..end, 0).await })?,
            Target::Rows(rows) => {
                let starts = stream::iter((0..end).step_by(FILL as usize)).map(Ok);
                let fill = async |start| rows.set(start..end.min(start + FILL), 0).await;
                silos.block_on(starts.try_for_each_concurrent(2, fill))?;
            }
        }
        let told = (0..entries).map(|_| 0.into()).collect();
        Ok(Self { target, told })
    }

    fn load(&self, callers: usize, silos: &Arc<Silos>) -> Load {
        let share = self.told.len() / callers;
        silos.load((0..callers).map(|caller| Changer {
            map: self.clone(),
            keys: caller * share..(caller + 1) * share,
        }))
    }

    fn stored<E: Entry>(&self, silos: &Silos) -> anyhow::Result<BTreeMap<u64, u64>> {
        let rows = match &self.target {
            Target::Whole(whole) => {
                let entries: BTreeMap<u64, E> = silos.stored::<WholeRef, _>(*whole.key(), STATE)?;
                return Ok(BTreeMap::from_iter(numbers(entries)));
            }
            Target::Rows(rows) => rows,
        };
        let (mut stored, mut after) = (BTreeMap::new(), None);
        loop {
            let page = silos.block_on(async { rows.page(after).await })?;
            let Some(&(last, _)) = page.last() else {
                return Ok(stored);
            };
            after = Some(last);
            stored.extend(page);
        }
    }
}

/// A caller has keys of its own, so that it knows their last values.
struct Changer {
    map: Map,
    keys: Range<usize>,
}

impl Caller for Changer {
    async fn call(&mut self) -> anyhow::Result<()> {
        let key = fastrand::usize(self.keys.clone());
        let (keys, told) = (key as u64..key as u64 + 1, &self.map.told[key]);
        let value = told.load(Relaxed) + 1;
        match &self.map.target {
            Target::Rows(rows) => rows.set(keys, value).await?,
            Target::Whole(whole) => whole.set(keys, value).await?,
        }
        told.store(value, Relaxed);
        Ok(())
    }
}

pub(super) struct Maps<E> {
    small: Map,
    large: Map,
    whole: Map,
    silos: Arc<Silos>,
    entry: PhantomData<E>,
}

impl<E: Entry> Maps<E> {
    pub(super) fn new(database: &Database, name: &str, args: &Args) -> anyhow::Result<Self> {
        let grains = |silo: SiloBuilder| silo.grain::<RowsGrain<E>>().grain::<WholeGrain<E>>();
        let silos = Silos::start(1, grains, database, name, &args.silo)?;
        Ok(Self {
            small: Map::filled(Target::Rows(silos.grain(0)), args.entries, &silos)?,
            large: Map::filled(Target::Rows(silos.grain(1)), args.entries * 10, &silos)?,
            whole: Map::filled(Target::Whole(silos.grain(0)), args.entries, &silos)?,
            silos,
            entry: PhantomData,
        })
    }
}

impl<E: Entry> Contest for Maps<E> {
    fn sides(&self, args: &Args) -> anyhow::Result<Sides> {
        Ok(Sides {
            ours: self.small.load(args.concurrency, &self.silos),
            // Its turns don't overlap, so more callers would only queue, for seconds in each round.
            baseline: self.whole.load(args.concurrency.min(2), &self.silos),
            large: Some(self.large.load(args.concurrency, &self.silos)),
            pool: None,
        })
    }

    fn check(&self) -> anyhow::Result<()> {
        for map in [&self.small, &self.large, &self.whole] {
            let told = (0..).zip(map.told.iter().map(|value| value.load(Relaxed)));
            ensure!(
                map.stored::<E>(&self.silos)?.into_iter().eq(told),
                "a map of {} entries does not hold what was set",
                map.told.len()
            );
        }
        Ok(())
    }
}
