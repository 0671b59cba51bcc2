//! The system allocator with counters that cost no atomic read-modify-write and no shared line.
#![allow(unsafe_code, reason = "a global allocator is an unsafe trait")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use crossbeam_utils::CachePadded;

/// Threads that get counters of their own. Any started after these share [`SHARED`], which is slower.
/// `workloads` starts some seventy runtimes.
const PRIVATE_SLOTS: usize = 16_384;

struct Counters {
    allocations: AtomicU64,
    allocated: AtomicU64,
    freed: AtomicU64,
}

impl Counters {
    const fn new() -> CachePadded<Self> {
        CachePadded::new(Self {
            allocations: AtomicU64::new(0),
            allocated: AtomicU64::new(0),
            freed: AtomicU64::new(0),
        })
    }
}

static PRIVATE: [CachePadded<Counters>; PRIVATE_SLOTS] = [const { Counters::new() }; PRIVATE_SLOTS];
static SHARED: CachePadded<Counters> = Counters::new();
static THREADS: AtomicUsize = AtomicUsize::new(0);

const UNCLAIMED: usize = usize::MAX;

thread_local! {
    // Constant and without a destructor, so it can be read while a thread starts or ends.
    static SLOT: Cell<usize> = const { Cell::new(UNCLAIMED) };
}

#[inline(always)]
fn add(counter: impl Fn(&Counters) -> &AtomicU64, amount: usize) {
    match PRIVATE.get(SLOT.get()) {
        Some(own) => {
            // This thread is the only writer, so a load and a store lose nothing.
            let counter = counter(own);
            counter.store(counter.load(Relaxed) + amount as u64, Relaxed);
        }
        None => add_without_slot(counter(&SHARED), amount),
    }
}

#[cold]
fn add_without_slot(shared: &AtomicU64, amount: usize) {
    if SLOT.get() == UNCLAIMED {
        SLOT.set(THREADS.fetch_add(1, Relaxed));
    }
    shared.fetch_add(amount as u64, Relaxed);
}

#[inline(always)]
fn count_allocation(bytes: usize) {
    add(|counters| &counters.allocations, 1);
    add(|counters| &counters.allocated, bytes);
}

/// Install this as the `#[global_allocator]` for [`Allocations::now`] to see anything.
#[derive(Debug)]
pub struct CountingAllocator;

// SAFETY: every method hands its arguments to `System` unchanged, and counting never allocates.
unsafe impl GlobalAlloc for CountingAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count_allocation(layout.size());
        // SAFETY: the caller upholds `alloc`'s contract.
        unsafe { System.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count_allocation(layout.size());
        // SAFETY: the caller upholds `alloc_zeroed`'s contract.
        unsafe { System.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count_allocation(size);
        add(|counters| &counters.freed, layout.size());
        // SAFETY: the caller upholds `realloc`'s contract, and the block came from `System`.
        unsafe { System.realloc(block, layout, size) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        add(|counters| &counters.freed, layout.size());
        // SAFETY: the caller upholds `dealloc`'s contract, and the block came from `System`.
        unsafe { System.dealloc(block, layout) }
    }
}

/// What all threads have asked of the allocator so far. A reallocation counts as an allocation.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allocations {
    /// The number of allocations.
    pub count: u64,
    /// Their total size.
    pub bytes: u64,
    freed_bytes: u64,
}

impl Allocations {
    /// Sums the counters of all threads, past and present.
    pub fn now() -> Self {
        let claimed = PRIVATE.iter().take(THREADS.load(Relaxed));
        claimed
            .chain([&SHARED])
            .fold(Self::default(), |sum, counters| Self {
                count: sum.count + counters.allocations.load(Relaxed),
                bytes: sum.bytes + counters.allocated.load(Relaxed),
                freed_bytes: sum.freed_bytes + counters.freed.load(Relaxed),
            })
    }

    /// The bytes allocated and not yet freed.
    pub fn live_bytes(&self) -> u64 {
        self.bytes.saturating_sub(self.freed_bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_thread_is_counted_even_past_the_private_slots() {
        let threads = PRIVATE_SLOTS as u64 + 8;
        let layout = Layout::new::<[u8; 48]>();
        for _ in 0..threads {
            // SAFETY: the layout is not empty, and each block is freed with its current layout.
            let churn = move || unsafe {
                let block = CountingAllocator.alloc(layout);
                let block = CountingAllocator.realloc(block, layout, 96);
                CountingAllocator.dealloc(block, Layout::new::<[u8; 96]>());
            };
            std::thread::spawn(churn).join().unwrap();
        }
        let seen = Allocations::now();
        assert_eq!(seen.count, 2 * threads);
        assert_eq!(seen.bytes, (48 + 96) * threads);
        assert_eq!(seen.live_bytes(), 0);
    }
}
