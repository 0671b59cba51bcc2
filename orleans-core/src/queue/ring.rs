//! A bounded multi-producer, single-consumer ring of `Arc`s.
//!
//! **Producers are lock-free.** One compare-and-swap both claims a slot and publishes the item, so
//! a producer paused at any point of a push holds nothing that anyone else needs.
//!
//! **The consumer is wait-free.** Any thread may take the role, one at a time, and holds it only
//! while it pops. A consumer paused inside a pop does keep other consumers out.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use super::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use super::sync::{back_off, may_pause, spin};

/// How far past the popped item `pop_and_peek` looks. `FAR` is the same for `upcoming`.
const NEAR: usize = 2;
const FAR: usize = 4;

/// A lock-free first-in, first-out ring.
pub struct Ring<T> {
    /// Position `p` lives in slot `p % capacity`. A slot holds an item's pointer, which is even,
    /// or `vacant(p)`, which is odd and names the one position that may fill it next. So a
    /// producer that slept through a whole lap can't fill a position that the consumer has passed.
    slots: Box<[AtomicPtr<T>]>,
    tail: CachePadded<Tail>,
    head: CachePadded<Head>,
    owns: PhantomData<Arc<T>>,
}

struct Tail {
    /// Every position before it has been filled. It may lag, and even step back.
    hint: AtomicUsize,
    retries: AtomicU64,
}

struct Head {
    /// The next position to pop. Only the holder of `taken` writes it.
    position: AtomicUsize,
    /// Whether a thread has the consumer's role.
    taken: AtomicBool,
}

fn vacant<T>(position: usize) -> *mut T {
    ptr::without_provenance_mut(position << 1 | 1)
}

fn is_item<T>(slot: *mut T) -> bool {
    slot.addr() & 1 == 0
}

impl<T> Ring<T> {
    /// Makes a ring for `capacity` items, rounded up to a power of two.
    pub fn new(capacity: usize) -> Self {
        let positions = 0..capacity.next_power_of_two();
        Self {
            slots: positions.map(|p| AtomicPtr::new(vacant(p))).collect(),
            tail: CachePadded::new(Tail {
                hint: AtomicUsize::new(0),
                retries: AtomicU64::new(0),
            }),
            head: CachePadded::new(Head {
                position: AtomicUsize::new(0),
                taken: AtomicBool::new(false),
            }),
            owns: PhantomData,
        }
    }

    fn slot(&self, position: usize) -> &AtomicPtr<T> {
        // SAFETY: `new` makes a power of two of slots, so the mask gives the index of one.
        unsafe { self.slots.get_unchecked(position & (self.slots.len() - 1)) }
    }

    /// Appends `item`, or hands it back if the ring is full.
    #[inline]
    pub fn push(&self, item: Arc<T>) -> Result<(), Arc<T>> {
        let item = Arc::into_raw(item).cast_mut();
        // Acquire pairs with the store in `fill`: earlier positions are visible before this one.
        let position = self.tail.hint.load(Acquire);
        if self.fill(position, item) || self.search(position, item) {
            return Ok(());
        }
        // SAFETY: `item` came from `Arc::into_raw` above, and was never published.
        Err(unsafe { Arc::from_raw(item) })
    }

    /// Puts `item` at `position` if that is still vacant. All earlier positions must be filled.
    #[inline]
    fn fill(&self, position: usize, item: *mut T) -> bool {
        may_pause("ring: chose a position");
        // Success publishes the item to `pop`, and is SeqCst for the lane's sleep protocol.
        // Failure acquires the item that is in the way, which `search` then steps over.
        let filled = self
            .slot(position)
            .compare_exchange(vacant(position), item, SeqCst, Acquire)
            .is_ok();
        if filled {
            may_pause("ring: filled the slot");
            self.tail.hint.store(position.wrapping_add(1), Release);
        }
        filled
    }

    /// Walks on from a stale hint to the first vacant position. Fails if the ring is full.
    #[cold]
    fn search(&self, mut position: usize, item: *mut T) -> bool {
        self.tail.retries.fetch_add(1, Relaxed);
        let mut pauses = back_off();
        loop {
            may_pause("ring: searching");
            // The head is read before the slot. If it shows that the previous lap has left the
            // slot, whatever is in the way was put there for this position or a later one.
            // Acquire pairs with the store in `pop`.
            let head = self.head.position.load(Acquire);
            may_pause("ring: read the head");
            let ahead = position.wrapping_sub(head).cast_signed();
            if ahead < 0 {
                position = head;
            } else if ahead.cast_unsigned() >= self.slots.len() {
                // Otherwise a hint that has stepped back would send every push over the whole ring.
                self.tail.hint.store(position, Release);
                return false;
            }
            let is_vacant = self.slot(position).load(Acquire) == vacant(position);
            if is_vacant && self.fill(position, item) {
                return true;
            }
            position = self.step_past(position, &mut pauses);
        }
    }

    /// Gives the next position to try, now that `lost` is known to be filled.
    fn step_past(&self, lost: usize, pauses: &mut impl Iterator<Item = u32>) -> usize {
        let next = lost.wrapping_add(1);
        // Acquire pairs with the store in `fill`.
        let newer_hint = || {
            let hint = self.tail.hint.load(Acquire);
            (hint.wrapping_sub(next).cast_signed() >= 0).then_some(hint)
        };
        if newer_hint().is_none() {
            return next;
        }
        // Another producer is pushing right now. Chasing it would slow both, so it gets the cache
        // line to itself for a moment. This waits for nothing that the other must do.
        may_pause("ring: backing off");
        spin(pauses.next().unwrap_or(0));
        newer_hint().unwrap_or(next)
    }

    /// Takes the oldest item. Gives `None` if there is none, or if another thread is popping.
    #[inline(always)]
    pub fn pop(&self) -> Option<Arc<T>> {
        self.pop_then(|_| ())
    }

    /// As `pop`, and passes `peek` an item that is soon to be popped. Nobody else can pop
    /// meanwhile.
    #[inline(always)]
    pub fn pop_and_peek(&self, peek: impl FnOnce(&T)) -> Option<Arc<T>> {
        self.pop_then(|position| {
            // Acquire pairs with `fill`.
            let later = self.slot(position.wrapping_add(NEAR)).load(Acquire);
            if is_item(later) {
                // SAFETY: the ring holds a count of it, which only the holder of the role can take.
                peek(unsafe { &*later });
            }
        })
    }

    /// Pops, and calls `with_role` with the position that was popped or found vacant, while this
    /// thread still has the consumer's role.
    #[inline(always)]
    fn pop_then(&self, with_role: impl FnOnce(usize)) -> Option<Arc<T>> {
        // Acquire pairs with the release of the role below.
        let role = &self.head.taken;
        role.compare_exchange(false, true, Acquire, Relaxed).ok()?;
        let position = self.head.position.load(Relaxed);
        let slot = self.slot(position);
        // Acquire pairs with `fill`.
        let item = slot.load(Acquire);
        let popped = is_item(item).then(|| {
            slot.store(vacant(position.wrapping_add(self.slots.len())), Release);
            self.head.position.store(position.wrapping_add(1), Release);
            // SAFETY: `push` made the pointer with `Arc::into_raw`, and the role makes this the
            // only thread to take it out of the slot.
            unsafe { Arc::from_raw(item) }
        });
        with_role(position);
        role.store(false, Release);
        popped
    }

    /// The address of an item some way behind the oldest, if there was one. It may dangle, so use
    /// it only to prefetch.
    #[inline(always)]
    pub fn upcoming(&self) -> Option<*const T> {
        self.address_behind_head(FAR)
    }

    /// The address of the oldest item, if there was one. It may dangle.
    pub fn oldest(&self) -> Option<*const T> {
        self.address_behind_head(0)
    }

    #[inline(always)]
    fn address_behind_head(&self, distance: usize) -> Option<*const T> {
        let position = self.head.position.load(Relaxed).wrapping_add(distance);
        let item = self.slot(position).load(Relaxed);
        is_item(item).then_some(item)
    }

    /// Whether the ring was empty. It may say `false` of an empty ring while a pop is under way.
    #[inline]
    pub fn is_empty(&self) -> bool {
        let position = self.head.position.load(Acquire);
        self.slot(position).load(Acquire) == vacant(position)
    }

    /// Roughly how many items are waiting.
    pub fn len(&self) -> usize {
        let head = self.head.position.load(Relaxed);
        let ahead = self
            .tail
            .hint
            .load(Relaxed)
            .wrapping_sub(head)
            .cast_signed();
        // The hint may lag behind items that are waiting.
        let at_least = usize::from(!self.is_empty());
        ahead
            .max(0)
            .cast_unsigned()
            .clamp(at_least, self.slots.len())
    }

    /// How many pushes missed on their first try.
    pub fn retries(&self) -> u64 {
        self.tail.retries.load(Relaxed)
    }
}

impl<T> Drop for Ring<T> {
    fn drop(&mut self) {
        while self.pop().is_some() {}
    }
}
