//! A stored list of events, and the state that they add up to.

use std::fmt;
use std::sync::Arc;

use orleans_core::store::limits::BATCH_BYTES;
use orleans_core::store::{Item, ItemChange, ItemQuery, StateValue};
use orleans_core::{Error, ErrorKind, Result, codec};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::items::Items;
use super::ledger::Ledger;
use super::map::Versioned;
use super::slot::{Backing, Loan};
use crate::call::reference::decoding_for;
use crate::engine::StateGuard;
use crate::grain::{Context, Grain};
use crate::state::OldState;

/// A snapshot is stored with each event that brings their number to a multiple of this.
const SNAPSHOT_EVERY: u64 = 1000;
/// The item that holds the latest snapshot, as its number of events and its state. It sorts before
/// every event.
const SNAPSHOT: &str = "-";
/// A larger snapshot would leave too little of a commit for the transaction itself.
const LARGEST_SNAPSHOT: usize = BATCH_BYTES / 2;

/// State that is made by applying events in order, starting from its default.
pub trait Fold: Default + Clone {
    /// What happens to it.
    type Event;

    /// Applies one event. It runs again whenever the state is rebuilt, so it must depend on nothing
    /// but the state and the event.
    fn apply(&mut self, event: &Self::Event);
}

/// What a journal's slot holds.
#[derive(Clone, Default)]
struct Folded<S> {
    events: u64,
    state: Arc<S>,
}

/// A stored list of events that grows in transactions, and their [`Fold`]. [`Context::journal`]
/// gives one.
///
/// Each event is a row, and only the fold is in memory. A snapshot of that is stored every 1,000
/// events, so an activation reads fewer than that many.
///
/// ```
/// # use orleans::prelude::*;
/// use orleans::{Fold, Journal};
///
/// #[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
/// struct Takings(u64);
///
/// impl Fold for Takings {
///     type Event = u64;
///
///     fn apply(&mut self, sale: &u64) {
///         self.0 += sale;
///     }
/// }
///
/// # #[orleans::interface(name = "till", key = u64)]
/// # trait Till {
/// #     #[orleans(transaction)]
/// #     async fn sell(&mut self, price: u64) -> Result<u64>;
/// #     async fn sales(&self, from: u64) -> Result<Vec<u64>>;
/// # }
/// struct TillGrain {
///     sales: Journal<Takings>,
/// }
/// # impl Grain for TillGrain {
/// #     type Ref = TillRef;
/// #     async fn activate(cx: Context<Self>) -> Result<Self> {
/// #         Ok(Self { sales: cx.journal("sales").await? })
/// #     }
/// # }
///
/// impl Till for TillGrain {
///     async fn sell(&mut self, price: u64) -> Result<u64> {
///         self.sales.append(price)?;
///         Ok(self.sales.get().0)
///     }
///
///     async fn sales(&self, from: u64) -> Result<Vec<u64>> {
///         self.sales.events(from, 100).await
///     }
/// }
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<()> {
/// # let silo = Silo::builder().grain::<TillGrain>().store("memory:").start().await?;
/// # let till = silo.client().grain::<TillRef>(1_u64);
/// # assert_eq!((till.sell(3).await?, till.sell(4).await?), (3, 7));
/// # assert_eq!(till.sales(1).await?, [4]);
/// # silo.shutdown().await }
/// ```
pub struct Journal<S: Fold> {
    items: Items,
    events: Versioned<S::Event>,
    loan: Loan,
}

/// The item of an event. Their byte order is that of their numbers.
fn item_of(number: u64) -> Arc<str> {
    format!("{number:016x}").into()
}

fn item_before(number: u64) -> Option<Arc<str>> {
    Some(number.checked_sub(1).map_or(SNAPSHOT.into(), item_of))
}

impl<S> Journal<S>
where
    S: Fold + Serialize + DeserializeOwned + Send + Sync + 'static,
    S::Event: Serialize + DeserializeOwned,
{
    fn folded(&self) -> Arc<Folded<S>> {
        self.items.note_read();
        let folded = self.items.ledger.value(&self.loan.0).downcast();
        folded.expect("the slot was lent for this type")
    }

    /// The fold of all events: in a transaction with those that it has appended, and elsewhere as
    /// last committed.
    pub fn get(&self) -> Arc<S> {
        self.folded().state.clone()
    }

    /// How many events there are, counted as [`get`](Self::get) counts them.
    pub fn len(&self) -> u64 {
        self.folded().events
    }

    /// Whether there are no events.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Adds an event, as a part of the running transaction, and gives its number. The first is 0.
    ///
    /// Outside a transaction it fails as `Config`, and past the limits of a commit as `TooLarge`. A
    /// transaction's first event clones the fold, so keep that small.
    pub fn append(&mut self, event: S::Event) -> Result<u64> {
        let appended = self.add(&event);
        appended.map_err(|error| self.failed("append to", error))
    }

    fn add(&mut self, event: &S::Event) -> Result<u64> {
        let number = self.len();
        let row = self.items.put(item_of(number), self.events.encode(event)?);
        self.items.change(row)?;
        (self.items.ledger).update(&self.loan.0, |folded: &mut Folded<S>| {
            folded.events += 1;
            Arc::make_mut(&mut folded.state).apply(event);
        })?;
        if (number + 1).is_multiple_of(SNAPSHOT_EVERY)
            && let Err(error) = self.snapshot().and_then(|it| self.items.change(it))
        {
            let (grain, journal) = (&self.items.ledger.entry, self.items.key.name.escape_debug());
            tracing::warn!(%grain, %journal, %error, "no snapshot is stored, so loads read more events");
        }
        Ok(number)
    }

    fn snapshot(&self) -> Result<ItemChange> {
        let (folded, mut bytes) = (self.folded(), Vec::new());
        let snapshot = (folded.events, S::clone(&folded.state));
        codec::encode_state(&snapshot, &mut bytes, &mut codec::Structs::default())?;
        if bytes.len() > LARGEST_SNAPSHOT {
            let message = format_args!("the fold takes over {LARGEST_SNAPSHOT} bytes");
            return Err(Error::not_run(ErrorKind::TooLarge, message));
        }
        let value = StateValue::new(self.events.version, bytes);
        Ok(self.items.put(SNAPSHOT, value))
    }

    /// Up to `limit` events in order, from the one with the number `from`. Fewer than `limit` means
    /// that there are no more.
    pub async fn events(&self, from: u64, limit: usize) -> Result<Vec<S::Event>> {
        let there_are = usize::try_from(self.len().saturating_sub(from));
        let limit = limit.min(there_are.unwrap_or(usize::MAX));
        let read = async {
            let items = self
                .items
                .scan(item_before(from), limit, usize::MAX)
                .await?;
            let numbered = items.into_iter().zip(from..);
            (numbered.map(|it| decode_event(&self.items, &self.events, it))).collect::<Result<_>>()
        };
        read.await.map_err(|error| self.failed("read", error))
    }

    #[cold]
    fn failed(&self, verb: &str, error: Error) -> Error {
        error.context(format_args!("cannot {verb} `{}`", self.items.key.name))
    }
}

fn decode_event<E: Serialize + DeserializeOwned>(
    items: &Items,
    events: &Versioned<E>,
    (item, number): (Item, u64),
) -> Result<E> {
    let event = match item.item == item_of(number) {
        true => events.decode(item.value, items),
        false => Err(Error::not_run(ErrorKind::Codec, "it is missing")),
    };
    event.map_err(|error| error.context(format_args!("event {number}")))
}

/// Folds the stored events, starting from the snapshot if this build can use it.
async fn load<S>(items: &Items, events: &Versioned<S::Event>) -> Result<Folded<S>>
where
    S: Fold + Serialize + DeserializeOwned,
    S::Event: Serialize + DeserializeOwned,
{
    let snapshot = ItemQuery::one(items.key.clone(), SNAPSHOT);
    let snapshot = items.read(snapshot).await?.pop().map(|it| it.value);
    if let Some(newer) = snapshot.as_ref().filter(|it| it.format > events.version) {
        return Err(OldState::too_new(newer.format, events.version));
    }
    let snapshot = snapshot.filter(|it| it.format == events.version);
    let decoded = snapshot.and_then(|snapshot| {
        let decode = || codec::decode_state::<(u64, S)>(&snapshot.bytes);
        decoding_for(items.ledger.entry.node(), decode).ok()
    });
    let ((mut count, mut state), _) = decoded.unwrap_or_default();
    loop {
        let page = SNAPSHOT_EVERY as usize;
        let (stored, is_cut) = items.scan_stored(item_before(count), page, 1).await?;
        let is_last = stored.len() < page && !is_cut;
        for item in stored {
            state.apply(&decode_event(items, events, (item, count))?);
            count += 1;
        }
        if is_last {
            let (events, state) = (count, Arc::new(state));
            return Ok(Folded { events, state });
        }
    }
}

impl<S: Fold> fmt::Debug for Journal<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.items.key.name;
        f.debug_tuple("Journal").field(name).finish()
    }
}

impl<G: Grain> Context<G> {
    /// Loads this grain's journal of the given name. It fails as [`durable`](Self::durable) does.
    ///
    /// If the snapshot is not an `S`, every event is folded again.
    pub async fn journal<S>(&self, name: &str) -> Result<Journal<S>>
    where
        S: Fold + Serialize + DeserializeOwned + Send + Sync + 'static,
        S::Event: Serialize + DeserializeOwned + Send + Sync + 'static,
    {
        self.journal_versioned(name, 0, |old| old.decode()).await
    }

    /// Like [`journal`](Self::journal), with the versions of
    /// [`load_versioned`](Self::load_versioned). Older events go through `migrate` whenever they are
    /// read. An older snapshot is ignored, so raise `version` also when [`Fold::apply`] changes.
    pub async fn journal_versioned<S>(
        &self,
        name: &str,
        version: u32,
        migrate: impl Fn(OldState) -> Result<S::Event> + Send + Sync + 'static,
    ) -> Result<Journal<S>>
    where
        S: Fold + Serialize + DeserializeOwned + Send + Sync + 'static,
        S::Event: Serialize + DeserializeOwned + Send + Sync + 'static,
    {
        let events = Versioned::new(version, migrate);
        let load = async |ledger: &Arc<Ledger>| {
            let _name = StateGuard::take(&self.entry, self.generation, name)?;
            let folded = load::<S>(&Items::open(ledger, name).await?, &events).await?;
            Ok((Backing::Items { _name }, folded))
        };
        let (ledger, loan) = self.borrow_slot(name, load).await?;
        Ok(Journal {
            items: Items::open(&ledger, name).await?,
            events,
            loan,
        })
    }
}
