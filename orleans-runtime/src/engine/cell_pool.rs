//! Pools of free cells, so that a call needs no allocation.
//!
//! Each thread keeps some cells for each pool. Its surplus goes to the pool's [`SharedCells`],
//! where a thread that sends more than it receives can get them.

use std::cell::RefCell;
use std::sync::LazyLock;

use crossbeam_queue::ArrayQueue;
use orleans_core::queue::FreeCell;

use super::Message;

/// How many cells move to or from the shared cells at once.
const BATCH: usize = 256;
/// How many cells a thread keeps for one pool.
const THREAD_CELLS: usize = 4 * BATCH;
/// How many batches a pool shares between threads: 4 MiB of cells.
const SHARED_BATCHES: usize = 64;
/// For how many pools a thread keeps cells.
const POOLS: usize = 8;

/// The id of the pool for messages that can't time out. Every other pool has the id of its node's
/// `Timeouts`.
pub(super) const UNWATCHED: u64 = 0;
static UNWATCHED_CELLS: LazyLock<SharedCells> = LazyLock::new(SharedCells::new);

type Cells = Vec<FreeCell<Message>>;

/// The cells of one pool that any thread may take.
pub(super) struct SharedCells(ArrayQueue<Cells>);

impl SharedCells {
    pub(super) fn new() -> Self {
        Self(ArrayQueue::new(SHARED_BATCHES))
    }

    pub(super) fn clear(&self) {
        while self.0.pop().is_some() {}
    }
}

/// A thread's cells of one pool, the latest last.
struct List {
    pool: u64,
    cells: Cells,
}

thread_local! {
    /// The lists, the newest first.
    static LISTS: RefCell<[List; POOLS]> = const {
        RefCell::new([const { List { pool: u64::MAX, cells: Vec::new() } }; POOLS])
    };
}

// The closures that `try_with` gets are kept small, or it is not inlined.

#[inline(always)]
pub(super) fn take(pool: u64, shared: &SharedCells) -> Option<FreeCell<Message>> {
    let at_hand = LISTS.try_with(|lists| {
        let mut lists = lists.try_borrow_mut().ok()?;
        let cells = cells_of(pool, &mut lists)?;
        // A burst of messages reaches cells that are no longer in the cache, so prefetch a few ahead.
        cells.iter().nth_back(4).inspect(|cell| cell.prefetch());
        cells.pop()
    });
    at_hand.ok()?.or_else(|| take_shared(pool, shared))
}

#[cold]
fn take_shared(pool: u64, shared: &SharedCells) -> Option<FreeCell<Message>> {
    let batch = shared.0.pop()?;
    with_list(pool, |cells| {
        cells.extend(batch);
        cells.pop()
    })?
}

/// Keeps a cell for this thread's next call. `shared` must give the shared cells of the cell's
/// pool.
#[inline(always)]
pub(super) fn put<'a>(mut cell: FreeCell<Message>, shared: impl FnOnce() -> &'a SharedCells) {
    // Emptied first, so that no destructor runs while the lists are borrowed.
    cell.clear();
    let (pool, mut cell) = (cell.pool, Some(cell));
    let _or_exiting = LISTS.try_with(|lists| {
        let mut lists = lists.try_borrow_mut().ok()?;
        let cells = cells_of(pool, &mut lists)?;
        if cells.len() < cells.capacity() && cells.len() < THREAD_CELLS {
            cells.push(cell.take()?);
        }
        Some(())
    });
    if let Some(cell) = cell {
        make_room_for(cell, shared());
    }
}

/// From a full list, the oldest batch goes to the shared cells, or is dropped if those are full too.
#[cold]
fn make_room_for(cell: FreeCell<Message>, shared: &SharedCells) {
    with_list(cell.pool, |cells| {
        if cells.len() == THREAD_CELLS {
            let _dropped = shared.0.push(cells.drain(..BATCH).collect());
        }
        cells.push(cell);
    });
}

#[inline(always)]
fn cells_of(pool: u64, lists: &mut [List; POOLS]) -> Option<&mut Cells> {
    let list = lists.iter_mut().find(|list| list.pool == pool)?;
    Some(&mut list.cells)
}

/// If the pool has no list, one takes the place of the oldest. Gives `None` on a thread that is
/// exiting.
fn with_list<T>(pool: u64, work: impl FnOnce(&mut Cells) -> T) -> Option<T> {
    let worked = LISTS.try_with(|lists| {
        let mut lists = lists.borrow_mut();
        if cells_of(pool, &mut lists).is_none() {
            lists.rotate_right(1);
            let cells = Vec::new();
            lists[0] = List { pool, cells };
        }
        cells_of(pool, &mut lists).map(work)
    });
    worked.ok()?
}

#[inline(always)]
pub(super) fn take_unwatched() -> FreeCell<Message> {
    take(UNWATCHED, &UNWATCHED_CELLS).unwrap_or_else(|| FreeCell::new(Message::default()))
}

#[inline(always)]
pub(super) fn put_unwatched(cell: FreeCell<Message>) {
    put(cell, || &UNWATCHED_CELLS);
}
