//! Each thread's spare cells, kept apart by the ledger that knows them.

use std::cell::{Cell, RefCell};

use orleans_core::queue::Spare;

use super::Letter;

/// How many spare cells a thread keeps for one ledger.
const CELLS: usize = 1024;
/// For how many ledgers a thread keeps cells.
const LEDGERS: usize = 8;

struct Pool {
    /// The cell that came back last, and its ledger. A caller's next call most often takes it.
    latest: Cell<Option<Spare<Letter>>>,
    latest_ledger: Cell<u64>,
    earlier: RefCell<Vec<(u64, Vec<Spare<Letter>>)>>,
}

thread_local! {
    static POOL: Pool = const {
        Pool {
            latest: Cell::new(None),
            latest_ledger: Cell::new(0),
            earlier: RefCell::new(Vec::new()),
        }
    };
}

#[inline(always)]
pub(super) fn take(ledger: u64) -> Option<Spare<Letter>> {
    let take = |pool: &Pool| {
        let latest = (pool.latest_ledger.get() == ledger).then(|| pool.latest.take());
        latest.flatten().or_else(|| pool.take_earlier(ledger))
    };
    POOL.try_with(take).ok().flatten()
}

#[inline(always)]
pub(super) fn put(ledger: u64, mut cell: Spare<Letter>) {
    // Emptied first, so that no destructor runs while the pool is borrowed.
    cell.clear();
    // A thread that is exiting just drops the cell.
    let _ = POOL.try_with(|pool| {
        let earlier_ledger = pool.latest_ledger.replace(ledger);
        if let Some(earlier) = pool.latest.replace(Some(cell)) {
            pool.put_earlier(earlier_ledger, earlier);
        }
    });
}

impl Pool {
    #[inline(never)]
    fn take_earlier(&self, ledger: u64) -> Option<Spare<Letter>> {
        let mut lists = self.earlier.borrow_mut();
        lists.iter_mut().find(|list| list.0 == ledger)?.1.pop()
    }

    #[inline(never)]
    fn put_earlier(&self, ledger: u64, cell: Spare<Letter>) {
        let mut lists = self.earlier.borrow_mut();
        match lists.iter_mut().find(|list| list.0 == ledger) {
            Some((_, cells)) if cells.len() < CELLS => cells.push(cell),
            Some(_) => {}
            None => {
                lists.truncate(LEDGERS - 1);
                lists.insert(0, (ledger, vec![cell]));
            }
        }
    }
}
