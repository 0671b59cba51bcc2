//! Each thread's spare cells, kept apart by the ledger that knows them.

use std::cell::{Cell, RefCell};

use orleans_core::queue::Spare;

use super::Letter;

/// How many spare cells a thread keeps for one ledger.
const CELLS: usize = 1024;
/// For how many ledgers a thread keeps cells.
const LEDGERS: usize = 8;

/// In place of a ledger's id, for the cells of letters that can't time out.
pub(super) const UNWATCHED: u64 = 0;

struct Pool {
    /// The cell that came back last. A caller's next call most often takes it.
    latest: Cell<Option<Spare<Letter>>>,
    earlier: RefCell<Vec<(u64, Vec<Spare<Letter>>)>>,
}

thread_local! {
    static POOL: Pool = const {
        Pool {
            latest: Cell::new(None),
            earlier: RefCell::new(Vec::new()),
        }
    };
}

#[inline(always)]
pub(super) fn take(ledger: u64) -> Option<Spare<Letter>> {
    match POOL.try_with(|pool| pool.latest.take()) {
        Ok(Some(latest)) if latest.ledger == ledger => Some(latest),
        Ok(latest) => take_earlier(ledger, latest),
        Err(_) => None,
    }
}

pub(super) fn take_unwatched() -> Spare<Letter> {
    take(UNWATCHED).unwrap_or_else(|| Spare::new(Letter::default()))
}

/// Keeps a cell for this thread's next call to the same silo or client.
#[inline(always)]
pub(crate) fn put(mut cell: Spare<Letter>) {
    // Emptied first, so that no destructor runs while the pool is borrowed.
    cell.clear();
    // A thread that is exiting just drops the cell.
    if let Ok(Some(earlier)) = POOL.try_with(|pool| pool.latest.replace(Some(cell))) {
        put_earlier(earlier);
    }
}

/// `latest` is another ledger's, and goes back.
#[inline(never)]
fn take_earlier(ledger: u64, latest: Option<Spare<Letter>>) -> Option<Spare<Letter>> {
    POOL.with(|pool| {
        pool.latest.set(latest);
        let mut lists = pool.earlier.borrow_mut();
        lists.iter_mut().find(|list| list.0 == ledger)?.1.pop()
    })
}

#[inline(never)]
fn put_earlier(cell: Spare<Letter>) {
    POOL.with(|pool| {
        let mut lists = pool.earlier.borrow_mut();
        match lists.iter_mut().find(|list| list.0 == cell.ledger) {
            Some((_, cells)) if cells.len() < CELLS => cells.push(cell),
            Some(_) => {}
            None => {
                lists.truncate(LEDGERS - 1);
                lists.insert(0, (cell.ledger, vec![cell]));
            }
        }
    });
}
