//! A stored map with a row for each entry.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use orleans_core::key::{self, Key, KeyText};
use orleans_core::store::{ItemChange, StateValue};
use orleans_core::{Error, Result, codec};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::items::Items;
use super::ledger::Ledger;
use super::slot::{Backing, Loan};
use crate::engine::StateGuard;
use crate::grain::{Context, Grain};
use crate::message::USUAL_BYTES;
use crate::state::OldState;

/// Writes values of one version, and reads those of any up to it.
pub(super) struct Versioned<V> {
    pub(super) version: u32,
    migrate: Box<dyn Fn(OldState) -> Result<V> + Send + Sync>,
    /// The structs that a write has shown to be readable.
    checked: codec::Structs,
}

impl<V: Serialize + DeserializeOwned> Versioned<V> {
    pub(super) fn new(
        version: u32,
        migrate: impl Fn(OldState) -> Result<V> + Send + Sync + 'static,
    ) -> Self {
        Self {
            version,
            migrate: Box::new(migrate),
            checked: codec::Structs::default(),
        }
    }

    pub(super) fn encode(&mut self, value: &V) -> Result<StateValue> {
        let mut bytes = Vec::with_capacity(USUAL_BYTES);
        codec::encode_state(value, &mut bytes, &mut self.checked)?;
        Ok(StateValue::new(self.version, bytes))
    }

    pub(super) fn decode(&self, stored: StateValue, items: &Items) -> Result<V> {
        let stored = OldState::new(stored, items.ledger.entry.node());
        Ok(stored.upgrade(self.version, &self.migrate)?.0)
    }
}

/// What a map's slot holds. The entries are only in the store.
struct NoValue;

/// A stored map that is changed in transactions. [`Context::map`] gives one.
///
/// Each entry is a row that is read when it is asked for, so neither memory nor the cost of a change
/// grows with the map. Reads take `&self`, so those of `&self` turns overlap and share round trips.
///
/// Entries are in the byte order of their keys' text, in which `10` comes before `9`.
///
/// ```
/// # use orleans::prelude::*;
/// use orleans::DurableMap;
///
/// #[orleans::interface(name = "shop", key = String)]
/// trait Shop {
///     #[orleans(transaction)]
///     async fn restock(&mut self, item: String, count: u32) -> Result<()>;
///     async fn page(&self, after: Option<String>) -> Result<Vec<(String, u32)>>;
/// }
///
/// struct ShopGrain {
///     stock: DurableMap<String, u32>,
/// }
/// # impl Grain for ShopGrain {
/// #     type Ref = ShopRef;
/// #     async fn activate(cx: Context<Self>) -> Result<Self> {
/// #         Ok(Self { stock: cx.map("stock").await? })
/// #     }
/// # }
///
/// impl Shop for ShopGrain {
///     async fn restock(&mut self, item: String, count: u32) -> Result<()> {
///         let had = self.stock.get(&item).await?.unwrap_or(0);
///         self.stock.insert(&item, &(had + count))
///     }
///
///     async fn page(&self, after: Option<String>) -> Result<Vec<(String, u32)>> {
///         self.stock.scan(after.as_ref(), 100).await
///     }
/// }
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<()> {
/// # let silo = Silo::builder().grain::<ShopGrain>().store("memory:").start().await?;
/// # let shop = silo.client().grain::<ShopRef>("corner");
/// # for item in ["tea", "jam", "tea"] { shop.restock(item.to_owned(), 2).await?; }
/// # assert_eq!(shop.page(Some("jam".to_owned())).await?, [("tea".to_owned(), 4)]);
/// # silo.shutdown().await }
/// ```
pub struct DurableMap<K, V> {
    items: Items,
    values: Versioned<V>,
    _loan: Loan,
    keys: PhantomData<fn() -> K>,
}

fn text_of<K: Key>(key: &K) -> Result<Arc<str>> {
    let text = KeyText::of(key);
    key::check_length(text.as_bytes())?;
    Ok(String::from_utf8_lossy(text.as_bytes()).into())
}

impl<K: Key, V: Serialize + DeserializeOwned> DurableMap<K, V> {
    /// The value of `key`: in a transaction with its changes so far, and elsewhere as last committed.
    pub async fn get(&self, key: &K) -> Result<Option<V>> {
        let read = async {
            let stored = self.items.get(text_of(key)?).await?;
            (stored.map(|it| self.values.decode(it, &self.items))).transpose()
        };
        read.await.map_err(|error| self.failed("read", error))
    }

    /// Up to `limit` entries in order, from the first or from the one after `after`. Fewer than
    /// `limit` means that there are no more.
    pub async fn scan(&self, after: Option<&K>, limit: usize) -> Result<Vec<(K, V)>> {
        self.scan_within(after, limit, usize::MAX).await
    }

    /// As [`scan`](Self::scan), but it may give fewer entries once it has read `bytes`.
    pub(super) async fn scan_within(
        &self,
        after: Option<&K>,
        limit: usize,
        bytes: usize,
    ) -> Result<Vec<(K, V)>> {
        let read = async {
            let after = after.map(text_of).transpose()?;
            let items = self.items.scan(after, limit, bytes).await?.into_iter();
            let value = |stored| self.values.decode(stored, &self.items);
            (items.map(|it| Ok((key::parse(&it.item)?, value(it.value)?)))).collect::<Result<_>>()
        };
        read.await.map_err(|error| self.failed("read", error))
    }

    /// Sets the value of `key`, as a part of the running transaction. Outside one it fails as
    /// `Config`, and past the limits of a commit as `TooLarge`.
    pub fn insert(&mut self, key: &K, value: &V) -> Result<()> {
        let put = text_of(key).and_then(|it| Ok(self.items.put(it, self.values.encode(value)?)));
        self.change(put)
    }

    /// Removes `key`, if it is there. It fails as [`insert`](Self::insert) does.
    pub fn remove(&mut self, key: &K) -> Result<()> {
        let name = self.items.key.name.clone();
        self.change(text_of(key).map(|item| ItemChange::remove(name, item)))
    }

    fn change(&self, change: Result<ItemChange>) -> Result<()> {
        let changed = change.and_then(|change| self.items.change(change));
        changed.map_err(|error| self.failed("change", error))
    }

    #[cold]
    fn failed(&self, verb: &str, error: Error) -> Error {
        error.context(format_args!("cannot {verb} `{}`", self.items.key.name))
    }
}

impl<K, V> fmt::Debug for DurableMap<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.items.key.name;
        f.debug_tuple("DurableMap").field(name).finish()
    }
}

impl<G: Grain> Context<G> {
    /// Opens this grain's map of the given name. It fails as [`durable`](Self::durable) does.
    pub async fn map<K, V>(&self, name: &str) -> Result<DurableMap<K, V>>
    where
        K: Key,
        V: Serialize + DeserializeOwned + Send + Sync + 'static,
    {
        self.map_versioned(name, 0, |old| old.decode()).await
    }

    /// Like [`map`](Self::map), with the versions of [`load_versioned`](Self::load_versioned).
    /// Each entry has its own, so an older one goes through `migrate` whenever it is read.
    pub async fn map_versioned<K, V>(
        &self,
        name: &str,
        version: u32,
        migrate: impl Fn(OldState) -> Result<V> + Send + Sync + 'static,
    ) -> Result<DurableMap<K, V>>
    where
        K: Key,
        V: Serialize + DeserializeOwned + Send + Sync + 'static,
    {
        let load = async |ledger: &Arc<Ledger>| {
            let _name = StateGuard::take(&self.entry, self.generation, name)?;
            Items::open(ledger, name).await?;
            Ok((Backing::Items { _name }, NoValue))
        };
        let (ledger, _loan) = self.borrow_slot(name, load).await?;
        Ok(DurableMap {
            items: Items::open(&ledger, name).await?,
            values: Versioned::new(version, migrate),
            _loan,
            keys: PhantomData,
        })
    }
}
