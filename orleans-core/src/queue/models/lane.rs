//! The consumer works again only if a push says to wake it, so a lost wake-up is a lost item.

use std::rc::Rc;

use loom::sync::atomic::AtomicBool;
use loom::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::{Item, check, drain, item, sorted, spawn};
use crate::queue::{Contentions, Lane, QueueKind, ToWake};

fn work(lane: &Lane<Item>) -> Vec<u8> {
    let mut got = drain(|| lane.pop());
    while !lane.try_sleep() {
        loom::thread::yield_now();
        got.extend(drain(|| lane.pop()));
    }
    got
}

/// A consumer that is about to sleep, against a push. `waiting` items fill the ring first.
fn push_races_sleep(kind: QueueKind, waiting: u8) {
    check(3, move || {
        let lane = Rc::new(Lane::with_kind(kind, 1, &Contentions::default()));
        assert_eq!(lane.push(item(0)), ToWake::Consumer);
        let mut got = drain(|| lane.pop());
        (1..=waiting).for_each(|n| assert_eq!(lane.push(item(n)), ToWake::Nobody));
        let producer = spawn(&lane, move |lane| lane.push(item(waiting + 1)));
        got.extend(work(&lane));
        if producer.join().unwrap() == ToWake::Consumer {
            got.extend(work(&lane));
        }
        assert_eq!(sorted(got), Vec::from_iter(0..=waiting + 1));
        assert!(!lane.is_working());
    });
}

/// Another lane takes an item, and so may make a pop fail. It must not put the consumer to sleep.
fn theft_races_sleep(kind: QueueKind) {
    check(3, move || {
        let lane = Rc::new(Lane::with_kind(kind, 2, &Contentions::default()));
        (0..2).for_each(|n| _ = lane.push(item(n)));
        let thief = spawn(&lane, |lane| Vec::from_iter(lane.pop().map(|it| it.get())));
        let got = [work(&lane), thief.join().unwrap()].concat();
        assert_eq!(sorted(got), [0, 1]);
    });
}

fn one_of_two_producers_wakes(kind: QueueKind) {
    check(3, move || {
        let lane = Rc::new(Lane::with_kind(kind, 1, &Contentions::default()));
        let other = spawn(&lane, |lane| lane.push(item(1)));
        let wakes = [lane.push(item(2)), other.join().unwrap()];
        assert!(wakes.contains(&ToWake::Consumer) && wakes.contains(&ToWake::Nobody));
        assert_eq!(sorted(work(&lane)), [1, 2]);
    });
}

/// Closing is a flag of the runtime's own, which leans on what `is_empty` promises.
fn push_races_closing(kind: QueueKind) {
    check(3, move || {
        let lane = Lane::with_kind(kind, 1, &Contentions::default());
        let shared = Rc::new((lane, AtomicBool::new(false)));
        let producer = spawn(&shared, |(lane, closed)| {
            let _ = lane.push(item(1));
            closed.load(SeqCst)
        });
        shared.1.store(true, Relaxed);
        let saw_item = !shared.0.is_empty();
        assert!(producer.join().unwrap() || saw_item);
    });
}

macro_rules! sleep_and_wake {
    ($($name:ident: $kind:ident),*) => {$(
        #[test]
        fn $name() {
            push_races_sleep(QueueKind::$kind, 0);
            push_races_closing(QueueKind::$kind);
            theft_races_sleep(QueueKind::$kind);
            one_of_two_producers_wakes(QueueKind::$kind);
        }
    )*};
}

sleep_and_wake! {
    ring_loses_no_wake_up: Ring,
    mutex_loses_no_wake_up: Mutex,
    spin_loses_no_wake_up: Spin,
    hybrid_loses_no_wake_up: Hybrid
}

#[test]
fn overflow_loses_no_wake_up() {
    push_races_sleep(QueueKind::Ring, 1);
}
