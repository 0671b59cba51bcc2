use std::rc::Rc;

use super::{check, spawn};
use crate::queue::{Contentions, HybridLock, Lock, SpinLock, TestAndSetLock};

/// Loom fails a race on the value, and a thread that is never woken.
fn excludes<L: Lock<usize> + 'static>(rivals: usize) {
    check(3, move || {
        let lock = Rc::new(L::new(0, &Contentions::default()));
        let add = |lock: &L| lock.with(|count| *count += 1);
        let threads: Vec<_> = (0..rivals).map(|_| spawn(&lock, add)).collect();
        add(&lock);
        for thread in threads {
            thread.join().unwrap();
        }
        assert_eq!(lock.with(|count| *count), rivals + 1);
    });
}

#[test]
fn spin_excludes() {
    excludes::<SpinLock<_>>(1);
}

#[test]
fn test_and_set_excludes() {
    excludes::<TestAndSetLock<_>>(1);
}

#[test]
fn hybrid_excludes_and_wakes_every_sleeper() {
    excludes::<HybridLock<_>>(2);
}
