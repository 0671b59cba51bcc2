use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use crate::queue::{Contentions, HybridLock, Lock, Mutex, SpinLock, TestAndSetLock};

fn counts_exactly_the_failed_first_tries<L: Lock<u32> + Sync>() {
    let contentions = Contentions::default();
    let lock = L::new(0, &contentions);
    lock.with(|n| *n += 1);
    assert_eq!(contentions.get(), 0);
    thread::scope(|scope| {
        lock.with(|n| {
            scope.spawn(|| lock.with(|n| *n *= 10));
            while contentions.get() == 0 {
                thread::yield_now();
            }
            *n += 1;
        });
    });
    assert_eq!((lock.with(|n| *n), contentions.get()), (20, 1));
}

fn a_panic_releases<L: Lock<u32>>() {
    let lock = L::new(7, &Contentions::default());
    let panics = || lock.with(|_| panic!("in the critical section"));
    assert!(catch_unwind(AssertUnwindSafe(panics)).is_err());
    assert_eq!(lock.with(|n| *n), 7);
}

#[test]
fn every_lock_counts_exactly_the_failed_first_tries() {
    counts_exactly_the_failed_first_tries::<Mutex<_>>();
    counts_exactly_the_failed_first_tries::<SpinLock<_>>();
    counts_exactly_the_failed_first_tries::<TestAndSetLock<_>>();
    counts_exactly_the_failed_first_tries::<HybridLock<_>>();
}

#[test]
fn a_panic_releases_every_lock() {
    a_panic_releases::<Mutex<_>>();
    a_panic_releases::<SpinLock<_>>();
    a_panic_releases::<TestAndSetLock<_>>();
    a_panic_releases::<HybridLock<_>>();
}
