//! Many futures in one task, of which only the woken are polled.
//!
//! `FuturesUnordered` does this job at the price of an allocation for each future. Here a place
//! and its waker are used again, and a wake-up sets one bit.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::task::{Wake, Waker};

use futures::task::AtomicWaker;

const PAGE: usize = u64::BITS as usize;

pub(super) struct Waiting<T> {
    places: Vec<Place<T>>,
    free: Vec<usize>,
    pages: Vec<Arc<Page>>,
    task: Arc<AtomicWaker>,
    /// The next page to look at. Going round keeps early places from starving late ones.
    next_page: usize,
    /// Places taken from the page before `next_page`, and not yet handed out.
    woken: u64,
}

struct Place<T> {
    value: Option<T>,
    waker: Waker,
}

struct Page {
    /// One bit for each place that has been woken.
    woken: AtomicU64,
    task: Arc<AtomicWaker>,
}

struct PlaceWaker {
    page: Arc<Page>,
    bit: u64,
}

impl Wake for PlaceWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        // Pairs with the swap in `next_woken`. If a bit was set, the task has been told already.
        if self.page.woken.fetch_or(self.bit, AcqRel) == 0 {
            self.page.task.wake();
        }
    }
}

impl<T> Waiting<T> {
    pub(super) fn new() -> Self {
        Self {
            places: Vec::new(),
            free: Vec::new(),
            pages: Vec::new(),
            task: Arc::default(),
            next_page: 0,
            woken: 0,
        }
    }

    /// Stores the value that `make` gives, and returns its place. `make` gets the place's waker.
    #[inline(always)]
    pub(super) fn insert_with(&mut self, make: impl FnOnce(&Waker) -> T) -> usize {
        let place = self.free.pop().unwrap_or_else(|| self.add_place());
        let Place { value, waker } = &mut self.places[place];
        *value = Some(make(waker));
        place
    }

    /// The value in `place`, and the waker to poll it with.
    pub(super) fn get(&mut self, place: usize) -> Option<(&mut T, &Waker)> {
        let Place { value, waker } = self.places.get_mut(place)?;
        Some((value.as_mut()?, waker))
    }

    pub(super) fn len(&self) -> usize {
        self.places.len() - self.free.len()
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, place: usize) -> Option<T> {
        let value = self.places.get_mut(place)?.value.take()?;
        self.free.push(place);
        Some(value)
    }

    /// Names the task to wake. Call it before [`Self::next_woken`].
    pub(super) fn register(&self, task: &Waker) {
        self.task.register(task);
    }

    /// A place that has been woken, perhaps on behalf of an earlier value. The task is sure to be
    /// woken for others only after this has returned `None`.
    pub(super) fn next_woken(&mut self) -> Option<usize> {
        let mut unseen = self.pages.len();
        while self.woken == 0 {
            unseen = unseen.checked_sub(1)?;
            if self.next_page >= self.pages.len() {
                self.next_page = 0;
            }
            let page = &self.pages[self.next_page].woken;
            // A bit that this load misses is followed by a wake, which `register` orders.
            if page.load(Relaxed) != 0 {
                self.woken = page.swap(0, AcqRel);
            }
            self.next_page += 1;
        }
        let bit = self.woken.trailing_zeros() as usize;
        self.woken &= self.woken - 1;
        Some((self.next_page - 1) * PAGE + bit)
    }

    /// About how many places have been woken, and have yet to be handed out.
    pub(super) fn woken(&self) -> usize {
        let pages = self.pages.iter().map(|page| page.woken.load(Relaxed));
        pages.chain([self.woken]).map(u64::count_ones).sum::<u32>() as usize
    }

    /// Each value, after its place.
    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = (usize, &mut T)> {
        let places = self.places.iter_mut().enumerate();
        places.filter_map(|(index, place)| Some((index, place.value.as_mut()?)))
    }

    /// Gives back the pages past the last one in use.
    pub(super) fn shrink(&mut self) {
        let last = self.places.iter().rposition(|place| place.value.is_some());
        let pages = last.unwrap_or(0) / PAGE + 1;
        if pages < self.pages.len() {
            self.pages.truncate(pages);
            self.places.truncate(pages * PAGE);
            self.places.shrink_to_fit();
            self.free.retain(|&place| place < pages * PAGE);
            self.free.shrink_to_fit();
        }
    }

    fn add_place(&mut self) -> usize {
        let place = self.places.len();
        if place.is_multiple_of(PAGE) {
            self.pages.push(Arc::new(Page {
                woken: AtomicU64::new(0),
                task: self.task.clone(),
            }));
        }
        let waker = Waker::from(Arc::new(PlaceWaker {
            page: self.pages[place / PAGE].clone(),
            bit: 1 << (place % PAGE),
        }));
        self.places.push(Place { value: None, waker });
        place
    }
}

#[cfg(test)]
mod tests {
    use std::iter::from_fn;

    use super::*;

    fn wake(waiting: &mut Waiting<usize>, place: usize) {
        waiting.get(place).unwrap().1.wake_by_ref();
    }

    #[test]
    fn only_woken_places_are_handed_out_and_none_starves() {
        let mut waiting = Waiting::new();
        assert!((0..200).all(|value| waiting.insert_with(|_| value) == value));
        for place in [199, 3, 64, 3] {
            wake(&mut waiting, place);
        }
        assert_eq!(waiting.next_woken(), Some(3));
        wake(&mut waiting, 3);
        assert!(from_fn(|| waiting.next_woken()).eq([64, 199, 3]));
    }

    #[test]
    fn a_place_is_used_again() {
        let mut waiting = Waiting::new();
        let place = waiting.insert_with(|_| 1);
        assert_eq!(
            (waiting.remove(place), waiting.remove(place)),
            (Some(1), None)
        );
        assert_eq!(waiting.insert_with(|_| 2), place);
    }

    #[test]
    fn shrinking_keeps_what_is_in_use() {
        let mut waiting = Waiting::new();
        assert!((0..300).all(|value| waiting.insert_with(|_| value) == value));
        wake(&mut waiting, 70);
        assert!((0..300).all(|place| place == 70 || waiting.remove(place).is_some()));
        waiting.shrink();
        assert_eq!(
            (waiting.places.len(), waiting.next_woken()),
            (128, Some(70))
        );
        assert!((0..300).all(|value| waiting.insert_with(|_| value) != 70));
        wake(&mut waiting, 299);
        assert_eq!(waiting.next_woken(), Some(299));
    }
}
