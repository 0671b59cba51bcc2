//! Gives a turn's future its grain's entry, and counts the reference only if the turn has to wait.
//! Most turns don't, and the count is on a cache line that callers write.
#![allow(unsafe_code)]

use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::ptr;
use std::sync::Arc;
use std::task::{Context, Poll};

use pin_project_lite::pin_project;

use crate::engine::{GrainEntry, with_running};

/// An entry that may be used only by the future that [`Lending`] has made with it.
pub(super) struct LentEntry(ManuallyDrop<Arc<GrainEntry>>);

impl LentEntry {
    /// # Safety
    ///
    /// Call it only in a poll of the future that it was given to, and keep the reference in there.
    #[inline(always)]
    pub(super) unsafe fn get(&self) -> &Arc<GrainEntry> {
        &self.0
    }
}

pin_project! {
    pub(super) struct Lending<F> {
        // Dropped before `counted`.
        #[pin]
        future: F,
        counted: Option<Arc<GrainEntry>>,
        address: usize,
    }
}

impl<F> Lending<F> {
    /// # Safety
    ///
    /// The future must hold nothing of the entry once it has returned or panicked, as an `async`
    /// block doesn't.
    #[inline(always)]
    pub(super) unsafe fn new(entry: &Arc<GrainEntry>, make: impl FnOnce(LentEntry) -> F) -> Self {
        // SAFETY: the copy is never dropped, and is used only while `poll` keeps the entry alive.
        let lent = LentEntry(ManuallyDrop::new(unsafe { ptr::read(entry) }));
        Self {
            future: make(lent),
            counted: None,
            address: Arc::as_ptr(entry).addr(),
        }
    }
}

impl<F: Future> Future for Lending<F> {
    type Output = F::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();
        with_running(|running| {
            let entry = running
                .map(|it| it.entry())
                .filter(|it| Arc::as_ptr(it).addr() == *this.address);
            let entry = entry.expect("a turn is polled by its own grain");
            let polled = this.future.poll(cx);
            if polled.is_pending() {
                this.counted.get_or_insert_with(|| entry.clone());
            }
            polled
        })
    }
}
