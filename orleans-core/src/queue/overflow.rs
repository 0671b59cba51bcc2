//! Where items go when a lane's ring is full.
//!
//! Producers push on a lock-free stack. The consumer takes the whole stack at once and reverses
//! it, so no pointer is ever read from a node that someone else might free.
#![allow(unsafe_code)]

use std::ptr;
use std::sync::Arc;

use super::sync::UnsafeCell;
use super::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use super::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

/// An unbounded queue. A lane holds each activation at most once, which bounds it in practice.
pub(super) struct Overflow<T> {
    newest: AtomicPtr<Node<T>>,
    /// Items taken off the stack, oldest last. Only the holder of `taken` touches it.
    reversed: UnsafeCell<Vec<Arc<T>>>,
    /// Whether a thread has the consumer's role.
    taken: AtomicBool,
    pushed: AtomicU64,
    popped: AtomicU64,
}

struct Node<T> {
    item: Arc<T>,
    older: *mut Node<T>,
}

// SAFETY: the nodes are owned like `Box`es, and hold only `Arc<T>`.
unsafe impl<T: Send + Sync> Send for Overflow<T> {}
// SAFETY: `taken` guards `reversed`, and all else is atomic.
unsafe impl<T: Send + Sync> Sync for Overflow<T> {}

impl<T> Overflow<T> {
    pub(super) fn new() -> Self {
        Self {
            newest: AtomicPtr::new(ptr::null_mut()),
            reversed: UnsafeCell::new(Vec::new()),
            taken: AtomicBool::new(false),
            pushed: AtomicU64::new(0),
            popped: AtomicU64::new(0),
        }
    }

    #[cold]
    pub(super) fn push(&self, item: Arc<T>) {
        // Counted first, so that `is_empty` never overlooks an item. SeqCst for the lane's sleep
        // protocol.
        self.pushed.fetch_add(1, SeqCst);
        let mut older = self.newest.load(Relaxed);
        let node = Box::into_raw(Box::new(Node { item, older }));
        // Release pairs with the swap in `pop`.
        while let Err(newer) = self.newest.compare_exchange(older, node, Release, Relaxed) {
            older = newer;
            // SAFETY: the node is not published yet, so it is still ours.
            unsafe { (*node).older = older };
        }
    }

    /// Takes the oldest item. Gives `None` if there is none, or if another thread is popping.
    #[cold]
    pub(super) fn pop(&self) -> Option<Arc<T>> {
        // Acquire pairs with the release of the role below.
        if self.taken.swap(true, Acquire) {
            return None;
        }
        // SAFETY: this thread holds `taken`.
        let reversed = self.reversed.with_mut(|items| unsafe { &mut *items });
        if reversed.is_empty() {
            *reversed = Vec::new();
            let mut next = self.newest.swap(ptr::null_mut(), Acquire);
            while !next.is_null() {
                // SAFETY: `push` boxed the node, and the swap made the whole stack ours.
                let node = unsafe { Box::from_raw(next) };
                next = node.older;
                reversed.push(node.item);
            }
        }
        let item = reversed.pop();
        self.popped.fetch_add(u64::from(item.is_some()), Release);
        self.taken.store(false, Release);
        item
    }

    /// Whether the queue was empty. It may say `false` while a push or a pop is under way.
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        // Acquire pairs with the count in `pop`, so that every popped item's push is seen too.
        self.popped.load(Acquire) == self.pushed.load(Acquire)
    }

    /// How many items have ever been pushed.
    pub(super) fn pushed(&self) -> u64 {
        self.pushed.load(Relaxed)
    }
}

impl<T> Drop for Overflow<T> {
    fn drop(&mut self) {
        while self.pop().is_some() {}
    }
}
