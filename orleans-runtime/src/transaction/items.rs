//! The rows of a map, of a journal or of a grain's receipts, as a turn sees them: what is stored,
//! under what its transaction has yet to save.

use std::collections::BTreeMap;
use std::sync::Arc;

use orleans_core::Result;
use orleans_core::store::limits::{PAGE_BYTES, PAGE_ROWS};
use orleans_core::store::{Item, ItemChange, ItemQuery, ItemRange, RecordKey, StateValue};

use super::changes::Changes;
use super::ledger::Ledger;
use super::slot::{Backing, Slot};
use super::{Transactions, cluster_of, silo_of};
use crate::engine::Node;
use crate::state::{Destination, Record, with_retries};

const HEAD: &str = "$head";
/// How many batches of reads may be with the store at once.
const BATCHES_IN_FLIGHT: usize = 2;

pub(super) struct Items {
    pub(super) ledger: Arc<Ledger>,
    head: Arc<Slot>,
    pub(super) key: RecordKey,
}

impl Items {
    pub(super) async fn open(ledger: &Arc<Ledger>, name: &str) -> Result<Self> {
        let entry = &ledger.entry;
        let key = RecordKey::new(entry.interface().name, entry.key(), name);
        key.check()?;
        let head = ledger.head.get_or_try_init(|| load_head(ledger)).await?;
        Ok(Self {
            ledger: ledger.clone(),
            head: head.clone(),
            key,
        })
    }

    pub(super) async fn get(&self, item: Arc<str>) -> Result<Option<StateValue>> {
        let change = |changes: &Changes| Some(changes.item(&self.key.name, &item)?.value.clone());
        let unsaved = self.ledger.read(&self.head, |mut unsaved| {
            Iterator::find_map(&mut unsaved, change)
        });
        match unsaved {
            Some(value) => Ok(value),
            None => {
                let mut stored = self.read(ItemQuery::one(self.key.clone(), item)).await?;
                Ok(stored.pop().map(|item| item.value))
            }
        }
    }

    /// The first `limit` items that come after `after`. It may give fewer once it has read `bytes`.
    pub(super) async fn scan(
        &self,
        after: Option<Arc<str>>,
        limit: usize,
        bytes: usize,
    ) -> Result<Vec<Item>> {
        // Read first, since these leave the ledger only once the store has them.
        let mut unsaved = BTreeMap::new();
        self.ledger.read(&self.head, |all| {
            for changes in all.rev() {
                let items = changes.items_after(&self.key.name, after.as_deref());
                unsaved.extend(items.map(|it| (it.item.clone(), it.value.clone())));
            }
        });
        let removed = unsaved.values().filter(|it| it.is_none()).count();
        let wanted = limit.saturating_add(removed);
        let (stored, is_cut) = self.scan_stored(after, wanted, bytes).await?;
        if let Some(last) = stored.last().filter(|_| is_cut) {
            unsaved.retain(|item, _| *item <= last.item);
        }
        if unsaved.is_empty() {
            return Ok(stored);
        }
        for item in stored {
            unsaved.entry(item.item).or_insert(Some(item.value));
        }
        let present = unsaved.into_iter();
        let present = present.filter_map(|(item, value)| Some(Item::new(item, value?)));
        Ok(present.take(limit).collect())
    }

    /// As [`scan`](Self::scan), but of the store alone. Gives whether `bytes` cut it short too.
    pub(super) async fn scan_stored(
        &self,
        mut after: Option<Arc<str>>,
        limit: usize,
        most_bytes: usize,
    ) -> Result<(Vec<Item>, bool)> {
        let (mut items, mut all_bytes) = (Vec::new(), 0);
        while items.len() < limit {
            if all_bytes >= most_bytes {
                return Ok((items, true));
            }
            let rows = (limit - items.len()).min(PAGE_ROWS);
            let query = ItemQuery::after(self.key.clone(), after, rows);
            let page = self.read(query).await?;
            let bytes: usize = page.iter().map(|it| it.value.bytes.len()).sum();
            let is_last = page.len() < rows && bytes < PAGE_BYTES;
            after = page.last().map(|it| it.item.clone());
            all_bytes += bytes;
            items.extend(page);
            if is_last {
                break;
            }
        }
        items.truncate(limit);
        Ok((items, false))
    }

    pub(super) async fn read(&self, query: ItemQuery) -> Result<Vec<Item>> {
        let Ledger {
            entry, generation, ..
        } = &*self.ledger;
        let reads = &self.ledger.transactions().reads;
        with_retries("read_items", entry, *generation, || {
            reads.submit(query.clone())
        })
        .await
    }

    /// Records that the running transaction depends on the items, without reading any.
    pub(super) fn note_read(&self) {
        self.ledger.read(&self.head, |_| ());
    }

    pub(super) fn put(&self, item: impl Into<Arc<str>>, value: StateValue) -> ItemChange {
        ItemChange::put(self.key.name.clone(), item.into(), value)
    }

    /// Makes `change` in the running transaction.
    pub(super) fn change(&self, change: ItemChange) -> Result<()> {
        self.ledger.write(|changes: &mut Changes| {
            changes.touch(&self.head);
            changes.change_item(change)?;
            let head = changes.touch(&self.head);
            head.value.get_or_insert_with(|| self.head.committed());
            head.encoded = Some(StateValue::new(0, Vec::new()));
            Ok(())
        })
    }
}

async fn load_head(ledger: &Ledger) -> Result<Arc<Slot>> {
    let (entry, node) = (&ledger.entry, ledger.entry.node());
    let (record, _) = Record::load(entry, ledger.generation, HEAD).await?;
    let prepare = || ledger.transactions().prepare_store(silo_of(node));
    with_retries("prepare_commits", entry, ledger.generation, prepare).await?;
    let backing = Backing::Head(record);
    Ok(Slot::new(HEAD, backing, Arc::new(()), &node.contentions))
}

pub(super) async fn serve_reads(node: &Arc<Node>) {
    let reads = &Transactions::of(node).reads;
    reads.serve(BATCHES_IN_FLIGHT, &ToStore(node)).await;
}

struct ToStore<'a>(&'a Node);

impl Destination<ItemQuery, Vec<Item>> for ToStore<'_> {
    /// A guess, which puts 256 lookups or 16 pages in a batch.
    fn weigh(&self, query: &ItemQuery) -> usize {
        match query.range {
            ItemRange::One(_) => 4 << 10,
            _ => 64 << 10,
        }
    }

    async fn send(&self, queries: &[ItemQuery]) -> Result<Vec<Result<Vec<Item>>>> {
        let store = cluster_of(self.0).store().await?;
        Ok(store.read_items(queries).await)
    }
}
