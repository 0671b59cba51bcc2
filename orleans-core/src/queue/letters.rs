//! The list in which an activation keeps the calls that it has taken from its mailbox.
#![allow(unsafe_code)]

use std::mem;
use std::ptr::{self, NonNull};

use super::reply::{Callee, ReplySlot};
use super::sync::atomic::Ordering::Relaxed;

/// A first-in, first-out list of calls, linked through their own cells.
pub struct Letters<T: Default> {
    /// Null if the list is empty. Each letter came from `Callee::into_raw`, and is owned here.
    first: *mut ReplySlot<T>,
    /// Meaningful only if `first` is not null.
    last: *mut ReplySlot<T>,
    len: usize,
}

// SAFETY: the list owns its letters, as a `Vec<Callee<T>>` would.
unsafe impl<T: Default + Send> Send for Letters<T> {}

impl<T: Default> Letters<T> {
    /// Turns a stack of letters, linked from the newest to the oldest, into a list.
    ///
    /// # Safety
    ///
    /// The caller must own every letter, and each must have come from `Callee::into_raw` and have
    /// had its provenance exposed.
    #[inline]
    pub(super) unsafe fn from_stack(mut newest: *mut ReplySlot<T>) -> Self {
        let mut letters = Self {
            first: ptr::null_mut(),
            last: newest,
            len: 0,
        };
        while let Some(letter) = NonNull::new(newest) {
            // SAFETY: the caller owns the letter.
            let next = unsafe { &letter.as_ref().next };
            // SAFETY: as above.
            unsafe { letter.as_ref() }.prefetch();
            // Its producer may have read this address while an earlier cell lived there.
            newest = ptr::with_exposed_provenance_mut(next.load(Relaxed).addr());
            next.store(letters.first, Relaxed);
            letters.first = letter.as_ptr();
            letters.len += 1;
        }
        letters
    }

    /// How many letters there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.first.is_null()
    }

    /// Adds `letter` at the back.
    #[inline]
    pub fn push_back(&mut self, letter: Callee<T>) {
        self.append(Self::of(letter));
    }

    /// Adds `letter` at the front.
    #[inline]
    pub fn push_front(&mut self, letter: Callee<T>) {
        let rest = mem::replace(self, Self::of(letter));
        self.append(rest);
    }

    #[inline]
    fn of(letter: Callee<T>) -> Self {
        let letter = letter.into_raw();
        // SAFETY: we own the letter.
        unsafe { letter.as_ref() }
            .next
            .store(ptr::null_mut(), Relaxed);
        Self {
            first: letter.as_ptr(),
            last: letter.as_ptr(),
            len: 1,
        }
    }

    /// Moves all of `newer` to the back.
    #[inline]
    pub fn append(&mut self, newer: Self) {
        let newer = mem::ManuallyDrop::new(newer);
        if newer.is_empty() {
            return;
        }
        if self.is_empty() {
            self.first = newer.first;
        } else {
            // SAFETY: the list is not empty, so `last` is one of its letters.
            unsafe { &*self.last }.next.store(newer.first, Relaxed);
        }
        self.last = newer.last;
        self.len += newer.len;
    }

    /// Takes the oldest letter.
    #[inline]
    pub fn pop_front(&mut self) -> Option<Callee<T>> {
        let letter = NonNull::new(self.first)?;
        // SAFETY: `first` is one of the list's letters.
        self.first = unsafe { letter.as_ref() }.next.load(Relaxed);
        self.len -= 1;
        // SAFETY: the letter came from `into_raw`, and has just left the list.
        Some(unsafe { Callee::from_raw(letter) })
    }
}

impl<T: Default> Default for Letters<T> {
    #[inline]
    fn default() -> Self {
        Self {
            first: ptr::null_mut(),
            last: ptr::null_mut(),
            len: 0,
        }
    }
}

impl<T: Default> Drop for Letters<T> {
    #[inline]
    fn drop(&mut self) {
        while self.pop_front().is_some() {}
    }
}
