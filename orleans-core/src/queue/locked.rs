//! A queue behind a lock: what a lane is built on when it is not built on the ring.

use std::collections::VecDeque;
use std::marker::PhantomData;

use super::locks::Lock;
use super::mutex::Contentions;
use super::sync::atomic::AtomicUsize;
use super::sync::atomic::Ordering::Relaxed;

/// An unbounded first-in, first-out queue behind the lock `L`.
#[repr(align(128))] // The lock and what it guards share a cache line, and with nothing else.
pub struct LockedQueue<T, L> {
    items: L,
    /// Written under the lock, so that onlookers need not take it.
    len: AtomicUsize,
    item: PhantomData<fn(T) -> T>,
}

impl<T, L: Lock<VecDeque<T>>> LockedQueue<T, L> {
    /// Makes a queue that does not allocate again until it holds more than `capacity` items.
    pub fn new(capacity: usize, contentions: &Contentions) -> Self {
        Self {
            items: L::new(VecDeque::with_capacity(capacity), contentions),
            len: AtomicUsize::new(0),
            item: PhantomData,
        }
    }

    #[inline]
    fn change<R>(&self, change: impl FnOnce(&mut VecDeque<T>) -> R) -> R {
        self.items.with(|items| {
            let result = change(items);
            self.len.store(items.len(), Relaxed);
            result
        })
    }

    /// Appends `item`.
    #[inline(never)] // Keeps the lane's own code small, for the ring's sake.
    pub fn push(&self, item: T) {
        self.change(|items| items.push_back(item));
    }

    /// Takes the oldest item.
    #[inline(never)]
    pub fn pop(&self) -> Option<T> {
        self.change(VecDeque::pop_front)
    }

    /// Looks at the oldest item. It takes the lock only if there seems to be one.
    pub fn peek<R>(&self, look: impl FnOnce(&T) -> R) -> Option<R> {
        match self.len() {
            0 => None,
            _ => self.items.with(|items| items.front().map(look)),
        }
    }

    /// Whether the queue is empty.
    ///
    /// This takes the lock, so a push that it misses sees all that was written before the call.
    #[inline(never)]
    pub fn is_empty(&self) -> bool {
        self.items.with(|items| items.is_empty())
    }

    /// Roughly how many items are waiting. It does not take the lock.
    pub fn len(&self) -> usize {
        self.len.load(Relaxed)
    }
}
