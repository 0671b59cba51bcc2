//! A grain's stored value, as the grain sees it.

use std::fmt;
use std::ops::{Deref, DerefMut};

use orleans_core::store::StateValue;
use orleans_core::{Error, Result, codec};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::dropped_fields::DroppedFields;
use super::record::Record;
use super::versions::OldState;
use crate::grain::{Context, Grain};

/// A value that outlives its grain's instance, and the process. [`Context::load`] gives one.
///
/// It dereferences to the value. Changes stay in memory until [`write`](Self::write), whatever the
/// method returns.
///
/// ```
/// # use orleans::prelude::*;
/// # #[orleans::interface(name = "account", key = String)]
/// # trait Account { async fn deposit(&mut self, amount: u64) -> Result<u64>; }
/// struct AccountGrain {
///     balance: Persistent<u64>,
/// }
///
/// impl Grain for AccountGrain {
///     type Ref = AccountRef;
///
///     async fn activate(cx: Context<Self>) -> Result<Self> {
///         Ok(Self { balance: cx.load("balance").await? })
///     }
/// }
///
/// impl Account for AccountGrain {
///     async fn deposit(&mut self, amount: u64) -> Result<u64> {
///         *self.balance += amount;
///         self.balance.write().await?;
///         Ok(*self.balance)
///     }
/// }
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<()> {
/// # let store = std::sync::Arc::new(orleans::store::MemoryStore::new());
/// # for expected in [10, 20] {
/// #     let silo = Silo::builder().grain::<AccountGrain>().custom_store(store.clone());
/// #     let silo = silo.start().await?;
/// #     assert_eq!(silo.client().grain::<AccountRef>("alice").deposit(10).await?, expected);
/// #     silo.shutdown().await?;
/// # }
/// # Ok(()) }
/// ```
///
/// # When a write fails
///
/// The value in memory may then differ from the stored one, so the instance is dropped as soon as
/// its running turns end, without `on_deactivate`. Queued calls get a fresh instance, which loads
/// what is really stored. The same happens if the future of a write is dropped half-way.
pub struct Persistent<T> {
    value: T,
    record: Record,
    /// The `version` of `load_versioned`.
    format: u32,
    exists: bool,
    /// Chosen at the load, because it needs `T: DeserializeOwned` and `write` does not ask for that.
    encode: fn(&T, &mut Vec<u8>, &mut codec::Structs) -> Result<()>,
    /// The structs that a write has shown to be readable.
    checked: codec::Structs,
    dropped: DroppedFields,
}

impl<T: Default + Serialize> Persistent<T> {
    /// Stores the value. When this returns `Ok`, the database has committed it.
    ///
    /// A write that the store fails without applying it is tried again until shortly before the
    /// turn's deadline.
    ///
    /// The error's outcome is `NotRun` if the value was not stored, and `Unknown` if it may be.
    /// A value that serde could not read back is refused as `Codec`.
    ///
    /// Stored fields that `T` doesn't have are dropped, with one warning in the log for each type.
    /// [`UnknownFields`](orleans_core::UnknownFields) keeps them.
    pub async fn write(&mut self) -> Result<()> {
        let mut bytes = self.record.buffer();
        let encoded = (self.encode)(&self.value, &mut bytes, &mut self.checked);
        let value = encoded.map(|()| Some(StateValue::new(self.format, bytes)));
        self.record.write(value).await?;
        self.exists = true;
        self.dropped.warn::<T>(self.record.key());
        Ok(())
    }

    /// Removes the stored value with its row, and resets this one to its default. It fails as a write does.
    pub async fn erase(&mut self) -> Result<()> {
        self.record.write(Ok(None)).await?;
        self.exists = false;
        self.dropped = DroppedFields::default();
        self.value = T::default();
        Ok(())
    }
}

impl<T> Persistent<T> {
    /// Whether a value is stored. If none was when this was loaded, it began as the default.
    pub fn exists(&self) -> bool {
        self.exists
    }
}

impl<T> Deref for Persistent<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Persistent<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<T: fmt::Debug> fmt::Debug for Persistent<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Persistent").field(&self.value).finish()
    }
}

impl<G: Grain> Context<G> {
    /// Loads this grain's state of the given name, or gives the default if none is stored.
    ///
    /// A grain may have any number of states, with names of up to 255 bytes. This fails as `Codec`
    /// if what is stored is not a `T`, and leaves it untouched. It fails as `Config` if the silo
    /// has no store, the grain is a stateless worker, or the instance already holds that state.
    pub async fn load<T>(&self, name: &str) -> Result<Persistent<T>>
    where
        T: Default + Serialize + DeserializeOwned,
    {
        self.load_versioned(name, 0, |old| old.decode()).await
    }

    /// Like [`load`](Self::load), for state whose type has changed in ways that serde can't bridge.
    ///
    /// Writes are marked with `version`. State of an older version goes through `migrate`, and
    /// stays as it is in the store until the next write. State of a newer one fails as `Codec`.
    ///
    /// ```
    /// # use orleans::prelude::*;
    /// # #[orleans::interface(name = "account", key = String)]
    /// # trait Account { async fn cents(&self) -> Result<u64>; }
    /// #[derive(Default, serde::Serialize, serde::Deserialize)]
    /// struct Ledger {
    ///     cents: u64,
    /// }
    ///
    /// // An earlier build stored a bare number of euros, with `load`.
    /// async fn ledger(cx: &Context<AccountGrain>) -> Result<Persistent<Ledger>> {
    ///     cx.load_versioned("ledger", 1, |old| Ok(Ledger { cents: 100 * old.decode::<u64>()? })).await
    /// }
    /// # struct AccountGrain(Context<Self>);
    /// # impl Grain for AccountGrain {
    /// #     type Ref = AccountRef;
    /// #     async fn activate(cx: Context<Self>) -> Result<Self> {
    /// #         let mut euros = cx.load::<u64>("ledger").await?;
    /// #         *euros = 7;
    /// #         euros.write().await.map(|()| Self(cx))
    /// #     }
    /// # }
    /// # impl Account for AccountGrain {
    /// #     async fn cents(&self) -> Result<u64> { Ok(ledger(&self.0).await?.cents) }
    /// # }
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<()> {
    /// # let silo = Silo::builder().grain::<AccountGrain>().store("memory:").start().await?;
    /// # assert_eq!(silo.client().grain::<AccountRef>("alice").cents().await?, 700);
    /// # silo.shutdown().await }
    /// ```
    pub async fn load_versioned<T>(
        &self,
        name: &str,
        version: u32,
        migrate: impl FnOnce(OldState) -> Result<T>,
    ) -> Result<Persistent<T>>
    where
        T: Default + Serialize + DeserializeOwned,
    {
        let entry = &self.entry;
        let failed =
            |e: Error| e.context(format_args!("cannot load the state `{name}` of {entry}"));
        let loaded = Record::load(entry, self.generation, name).await;
        let (record, stored) = loaded.map_err(failed)?;
        let exists = stored.is_some();
        let (value, dropped) = match stored {
            Some(stored) => OldState::new(stored, entry.node()).upgrade(version, migrate),
            None => Ok((T::default(), DroppedFields::default())),
        }
        .map_err(failed)?;
        Ok(Persistent {
            value,
            record,
            format: version,
            exists,
            encode: codec::encode_state,
            checked: codec::Structs::default(),
            dropped,
        })
    }
}
