//! A stored value that changes only in transactions.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use orleans_core::queue::Mutex;
use orleans_core::store::StateValue;
use orleans_core::{Error, ErrorKind, Result, codec};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::ledger::Ledger;
use super::slot::{Backing, Loan, Slot, Value};
use crate::grain::{Context, Grain};
use crate::message::USUAL_BYTES;
use crate::state::{DroppedFields, OldState, Record};

/// A stored value that is changed in transactions, and saved when they commit.
/// [`Context::durable`] gives one.
///
/// It is stored as a [`Persistent`](crate::Persistent) is, so either can load what the other wrote.
///
/// ```
/// # use orleans::prelude::*;
/// use orleans::Durable;
///
/// #[orleans::interface(name = "account", key = String)]
/// trait Account {
///     #[orleans(transaction)]
///     async fn deposit(&mut self, sum: u64) -> Result<()>;
///     #[orleans(transaction)]
///     async fn pay(&mut self, to: AccountRef, sum: u64) -> Result<()>;
///     async fn balance(&self) -> u64;
/// }
///
/// struct AccountGrain {
///     balance: Durable<u64>,
/// }
///
/// impl Grain for AccountGrain {
///     type Ref = AccountRef;
///
///     async fn activate(cx: Context<Self>) -> Result<Self> {
///         Ok(Self { balance: cx.durable("balance").await? })
///     }
/// }
///
/// impl Account for AccountGrain {
///     async fn deposit(&mut self, sum: u64) -> Result<()> {
///         self.balance.update(|it| *it += sum)
///     }
///
///     async fn pay(&mut self, to: AccountRef, sum: u64) -> Result<()> {
///         to.deposit(sum).await?;
///         let left = self.balance.get().checked_sub(sum);
///         let left = left.ok_or_else(|| Error::failed("overdrawn"))?;
///         self.balance.update(|it| *it = left)
///     }
///
///     async fn balance(&self) -> u64 {
///         *self.balance.get()
///     }
/// }
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<()> {
/// let silo = Silo::builder().grain::<AccountGrain>().store("memory:").start().await?;
/// let [ada, bob] = ["ada", "bob"].map(|key| silo.client().grain::<AccountRef>(key));
/// ada.deposit(10).await?;
/// ada.pay(bob.clone(), 7).await?;
/// assert!(ada.pay(bob.clone(), 7).await.is_err());
/// assert_eq!((ada.balance().await?, bob.balance().await?), (3, 7));
/// # silo.shutdown().await }
/// ```
pub struct Durable<T> {
    ledger: Arc<Ledger>,
    loan: Loan,
    value: PhantomData<fn() -> T>,
}

impl<T: Clone + Send + Sync + 'static> Durable<T> {
    /// The value: in a transaction with its changes so far, and elsewhere as last committed.
    pub fn get(&self) -> Arc<T> {
        let value = self.ledger.value(&self.loan.0).downcast();
        value.expect("the slot was lent for this type")
    }

    /// Changes the value, as a part of the running transaction. Outside one it fails as `Config`.
    ///
    /// A transaction's first change clones the value, and its commit writes all of it. Keep what
    /// grows in a [`DurableMap`](crate::DurableMap) or a [`Journal`](crate::Journal).
    pub fn update<R>(&mut self, f: impl FnOnce(&mut T) -> R) -> Result<R> {
        let slot = &self.loan.0;
        let updated = self.ledger.update(slot, f);
        updated.map_err(|error| error.context(format_args!("cannot change `{}`", slot.name)))
    }
}

impl<T: Clone + Send + Sync + fmt::Debug + 'static> fmt::Debug for Durable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Durable").field(&self.get()).finish()
    }
}

impl<G: Grain> Context<G> {
    /// Loads this grain's value of the given name, or gives the default if none is stored.
    ///
    /// It fails as [`load`](Self::load) does, and as `Config` if the name begins with `$`.
    pub async fn durable<T>(&self, name: &str) -> Result<Durable<T>>
    where
        T: Default + Clone + Serialize + DeserializeOwned + Send + Sync + 'static,
    {
        self.durable_versioned(name, 0, |old| old.decode()).await
    }

    /// Like [`durable`](Self::durable), with the versions of
    /// [`load_versioned`](Self::load_versioned).
    pub async fn durable_versioned<T>(
        &self,
        name: &str,
        version: u32,
        migrate: impl FnOnce(OldState) -> Result<T>,
    ) -> Result<Durable<T>>
    where
        T: Default + Clone + Serialize + DeserializeOwned + Send + Sync + 'static,
    {
        let node = self.entry.node();
        let load = async |_: &Arc<Ledger>| {
            let (record, stored) = Record::load(&self.entry, self.generation, name).await?;
            let (value, dropped) = match stored {
                Some(stored) => OldState::new(stored, node).upgrade(version, migrate)?,
                None => (T::default(), DroppedFields::default()),
            };
            let (key, notes) = (record.key().clone(), (codec::Structs::default(), dropped));
            let notes = Mutex::new(Some(notes), &node.contentions);
            let encode = move |value: &Value| {
                let value = value.downcast_ref().expect("a slot keeps its type");
                let (mut checked, mut dropped) = notes.lock().take().unwrap_or_default();
                let mut bytes = Vec::with_capacity(USUAL_BYTES);
                codec::encode_state::<T>(value, &mut bytes, &mut checked)?;
                dropped.warn::<T>(&key);
                *notes.lock() = Some((checked, dropped));
                Ok(StateValue::new(version, bytes))
            };
            Ok((Backing::Record(record, Box::new(encode)), value))
        };
        let (ledger, loan) = self.borrow_slot::<T>(name, load).await?;
        Ok(Durable {
            ledger,
            loan,
            value: PhantomData,
        })
    }

    /// Borrows the instance's slot of this name, which `load` fills if there is none.
    pub(super) async fn borrow_slot<T: Send + Sync + 'static>(
        &self,
        name: &str,
        load: impl AsyncFnOnce(&Arc<Ledger>) -> Result<(Backing, T)>,
    ) -> Result<(Arc<Ledger>, Loan)> {
        let borrowed = async {
            if name.starts_with('$') {
                let message = "names that begin with `$` are the runtime's; choose another";
                return Err(Error::not_run(ErrorKind::Config, message));
            }
            let ledger = Ledger::of(&self.entry, self.generation)?;
            let slot = match ledger.slot(name) {
                Some(slot) => slot,
                None => {
                    let (backing, value) = load(&ledger).await?;
                    let contentions = &self.entry.node().contentions;
                    let slot = Slot::new(name, backing, Arc::new(value), contentions);
                    ledger.add_slot(&slot);
                    slot
                }
            };
            Ok((ledger, slot.lend::<T>()?))
        };
        let failed = |e: Error| e.context(format_args!("cannot load `{name}` of {}", self.entry));
        borrowed.await.map_err(failed)
    }
}
