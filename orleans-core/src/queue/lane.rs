//! One lane of the IO queue: a ring, its overflow, and the flag that says whether anyone is awake.

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::overflow::Overflow;
use super::ring::Ring;
use super::sync::atomic::Ordering::{Relaxed, SeqCst};
use super::sync::atomic::{AtomicBool, fence};
use super::sync::seq_cst_order;

/// A queue of work that never refuses an item, and tells one producer when to wake its consumer.
///
/// Items come out in roughly the order in which they went in, and none is starved.
pub struct Lane<T> {
    ring: Ring<T>,
    overflow: Overflow<T>,
    /// Whether the overflow is served next. Taking turns keeps either side from starving the other.
    overflow_is_next: AtomicBool,
    /// Set from the push that finds the consumer asleep until the consumer finds nothing to do.
    working: CachePadded<AtomicBool>,
}

/// What a producer owes the lane after a push.
#[derive(Debug, PartialEq, Eq)]
#[must_use]
pub enum Rouse {
    /// The consumer was asleep, and this producer must wake it.
    Consumer,
    /// The consumer will see the item without help.
    Nobody,
}

/// What a lane has counted since it was made.
#[derive(Clone, Copy, Debug, Default)]
pub struct LaneStats {
    /// Pushes that missed on their first try.
    pub ring_retries: u64,
    /// Pushes that found the ring full.
    pub overflows: u64,
}

impl<T> Lane<T> {
    /// Makes a lane whose ring holds `capacity` items. Its consumer starts asleep.
    pub fn new(capacity: usize) -> Self {
        Self {
            ring: Ring::new(capacity),
            overflow: Overflow::new(),
            overflow_is_next: AtomicBool::new(false),
            working: CachePadded::new(AtomicBool::new(false)),
        }
    }

    /// Adds an item. It never blocks, spins or fails.
    #[inline]
    pub fn push(&self, item: Arc<T>) -> Rouse {
        if let Err(item) = self.ring.push(item) {
            self.overflow.push(item);
        }
        // Pairs with the fence in `try_sleep`: either this sees the flag cleared, or the consumer
        // sees the item.
        seq_cst_order();
        if self.working.load(SeqCst) || self.working.swap(true, SeqCst) {
            Rouse::Nobody
        } else {
            Rouse::Consumer
        }
    }

    /// Takes an item. Gives `None` if there is none, or if another thread is popping.
    #[inline]
    pub fn pop(&self) -> Option<Arc<T>> {
        if self.overflow.is_empty() {
            return self.ring.pop();
        }
        if self.overflow_is_next.fetch_xor(true, Relaxed) {
            self.overflow.pop().or_else(|| self.ring.pop())
        } else {
            self.ring.pop().or_else(|| self.overflow.pop())
        }
    }

    /// Lets the consumer sleep until a producer wakes it. On `false` it must go on working.
    #[must_use]
    pub fn try_sleep(&self) -> bool {
        self.working.store(false, Relaxed);
        // Pairs with the SeqCst push and load in `push`.
        fence(SeqCst);
        // If a producer sets the flag first, that producer also wakes the consumer.
        self.is_empty() || self.working.swap(true, SeqCst)
    }

    /// Whether the lane was empty. It may say `false` while a push or a pop is under way.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.ring.is_empty() && self.overflow.is_empty()
    }

    /// Roughly how many items are waiting, leaving out the overflow.
    pub fn len(&self) -> usize {
        self.ring.len()
    }

    /// Whether the consumer is awake, or a producer has undertaken to wake it.
    pub fn is_working(&self) -> bool {
        self.working.load(SeqCst)
    }

    /// The lane's counters.
    pub fn stats(&self) -> LaneStats {
        LaneStats {
            ring_retries: self.ring.retries(),
            overflows: self.overflow.pushed(),
        }
    }
}
