//! One lane of the IO queue: its items, and the flag that says whether anyone is awake.
//!
//! # Why no wake-up is lost
//!
//! A producer adds its item and then reads the flag. The consumer clears the flag and then looks
//! for items. At least one of them sees what the other wrote:
//!
//! - On the ring, the push and the read are `SeqCst`, and the consumer fences between its steps.
//! - Behind a lock, the push and the look both take it, so one of them comes wholly first.
//!
//! The producer that sets the flag must wake the consumer. Until it does, the consumer sleeps on,
//! though anyone else who pops gets every item.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::kind::QueueKind;
use super::locked::LockedQueue;
use super::locks::{HybridLock, SpinLock};
use super::mutex::{Contentions, Mutex};
use super::spilling::SpillingRing;
use super::sync::atomic::Ordering::{Relaxed, SeqCst};
use super::sync::atomic::{AtomicBool, fence};
use super::sync::may_pause;

/// What a lane can hold: an `Arc<T>`, or a token that wraps one.
pub trait Item<T> {
    fn into_arc(self, _: Sealed) -> Arc<T>;
    fn from_arc(item: Arc<T>, _: Sealed) -> Self;
}

/// Only a lane can make one, so only a lane can unwrap a token and wrap it again.
pub struct Sealed(());

impl<T> Item<T> for Arc<T> {
    #[inline(always)]
    fn into_arc(self, _: Sealed) -> Self {
        self
    }

    #[inline(always)]
    fn from_arc(item: Self, _: Sealed) -> Self {
        item
    }
}

/// A queue of work that never refuses an item, and tells one producer when to wake its consumer.
///
/// Items come out in roughly the order in which they went in, and none is starved.
pub struct Lane<T, I = Arc<T>> {
    items: Items<T>,
    /// Set from when a producer finds the consumer asleep until the consumer finds nothing to do.
    working: CachePadded<AtomicBool>,
    holds: PhantomData<I>,
}

/// Two levels, so that the ring pays for the choice with one branch and no jump table.
#[allow(clippy::large_enum_variant, reason = "the large one is the default")]
enum Items<T> {
    Ring(SpillingRing<T>),
    Locked(Box<Locked<Arc<T>>>),
}

enum Locked<T> {
    Mutex(LockedQueue<T, Mutex<VecDeque<T>>>),
    Spin(LockedQueue<T, SpinLock<VecDeque<T>>>),
    Hybrid(LockedQueue<T, HybridLock<VecDeque<T>>>),
}

macro_rules! whichever {
    ($locked:ident.$method:ident($($argument:expr)?)) => {
        match &**$locked {
            Locked::Mutex(queue) => queue.$method($($argument)?),
            Locked::Spin(queue) => queue.$method($($argument)?),
            Locked::Hybrid(queue) => queue.$method($($argument)?),
        }
    };
}

/// Whom a producer must wake after a push.
#[derive(Debug, PartialEq, Eq)]
#[must_use]
pub enum ToWake {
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

impl<T, I: Item<T>> Lane<T, I> {
    /// Makes a lane whose ring holds `capacity` items. Its consumer starts asleep.
    pub fn new(capacity: usize) -> Self {
        Self::of(Items::Ring(SpillingRing::new(capacity)))
    }

    /// Makes a lane of any kind. One behind a lock adds its failed first tries to `contentions`.
    pub fn with_kind(kind: QueueKind, capacity: usize, contentions: &Contentions) -> Self {
        let locked = match kind {
            QueueKind::Ring => return Self::new(capacity),
            QueueKind::Mutex => Locked::Mutex(LockedQueue::new(capacity, contentions)),
            QueueKind::Spin => Locked::Spin(LockedQueue::new(capacity, contentions)),
            QueueKind::Hybrid => Locked::Hybrid(LockedQueue::new(capacity, contentions)),
        };
        Self::of(Items::Locked(Box::new(locked)))
    }

    fn of(items: Items<T>) -> Self {
        let working = CachePadded::new(AtomicBool::new(false));
        Self {
            items,
            working,
            holds: PhantomData,
        }
    }

    /// Adds an item. It never fails, and on the ring it never waits for another thread.
    #[inline]
    pub fn push(&self, item: I) -> ToWake {
        let item = item.into_arc(Sealed(()));
        match &self.items {
            Items::Ring(ring) => ring.push(item),
            Items::Locked(locked) => whichever!(locked.push(item)),
        }
        may_pause("lane: added the item");
        self.rouse()
    }

    /// Sets the consumer to work, as a push does, but with no item.
    #[inline]
    pub fn rouse(&self) -> ToWake {
        if self.working.load(SeqCst) || !self.set_working() {
            ToWake::Nobody
        } else {
            ToWake::Consumer
        }
    }

    /// Says whether this thread was the one to set the flag.
    #[inline]
    fn set_working(&self) -> bool {
        let set = self.working.compare_exchange(false, true, SeqCst, SeqCst);
        set.is_ok()
    }

    /// Takes an item. Gives `None` if there is none, or if another thread is popping.
    #[inline(always)]
    pub fn pop(&self) -> Option<I> {
        let item = match &self.items {
            Items::Ring(ring) => ring.pop(),
            Items::Locked(locked) => whichever!(locked.pop()),
        };
        item.map(|item| I::from_arc(item, Sealed(())))
    }

    /// As [`Ring::pop_and_peek`](super::Ring::pop_and_peek). A lane behind a lock shows nothing.
    #[inline(always)]
    pub fn pop_and_peek(&self, peek: impl FnOnce(&T)) -> Option<I> {
        match &self.items {
            Items::Ring(spilling) if spilling.overflow.is_empty() => {
                let item = spilling.ring.pop_and_peek(peek);
                item.map(|item| I::from_arc(item, Sealed(())))
            }
            _ => self.pop(),
        }
    }

    /// As [`Ring::upcoming`](super::Ring::upcoming). A lane behind a lock gives `None`.
    #[inline(always)]
    pub fn upcoming(&self) -> Option<*const T> {
        match &self.items {
            Items::Ring(spilling) => spilling.ring.upcoming(),
            Items::Locked(_) => None,
        }
    }

    /// The address of the item that is next in the ring or behind the lock. It may dangle.
    pub fn oldest(&self) -> Option<*const T> {
        match &self.items {
            Items::Ring(spilling) => spilling.ring.oldest(),
            Items::Locked(locked) => whichever!(locked.peek(Arc::as_ptr)),
        }
    }

    /// Lets the consumer sleep until a producer wakes it. On `false` it must go on working.
    #[must_use]
    pub fn try_sleep(&self) -> bool {
        self.working.store(false, Relaxed);
        // If a producer sets the flag first, that producer also wakes the consumer.
        self.is_empty() || !self.set_working()
    }

    /// Whether the lane was empty. It may say `false` while a pop is under way.
    ///
    /// A producer whose item it misses sees, in any `SeqCst` load after the push, what this thread
    /// wrote before asking. That costs a fence or the lock; [`len`](Self::len) costs neither.
    #[inline]
    pub fn is_empty(&self) -> bool {
        match &self.items {
            Items::Ring(ring) => {
                // Pairs with the SeqCst push, and the load after it.
                fence(SeqCst);
                ring.is_empty()
            }
            Items::Locked(locked) => whichever!(locked.is_empty()),
        }
    }

    /// Roughly how many items are waiting, leaving out the overflow.
    pub fn len(&self) -> usize {
        match &self.items {
            Items::Ring(spilling) => spilling.ring.len(),
            Items::Locked(locked) => whichever!(locked.len()),
        }
    }

    /// Whether the consumer is awake, or a producer has undertaken to wake it.
    pub fn is_working(&self) -> bool {
        self.working.load(SeqCst)
    }

    /// The ring's counters, which stay at zero for the other kinds.
    pub fn stats(&self) -> LaneStats {
        match &self.items {
            Items::Ring(spilling) => LaneStats {
                ring_retries: spilling.ring.retries(),
                overflows: spilling.overflow.pushed(),
            },
            Items::Locked(_) => LaneStats::default(),
        }
    }
}
