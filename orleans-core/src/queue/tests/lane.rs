use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use crate::queue::{Contentions, Lane, QueueKind, ToWake};

fn every_kind<T>(capacity: usize) -> impl Iterator<Item = Lane<T>> {
    let kinds = QueueKind::ALL.iter();
    kinds.map(move |&kind| Lane::with_kind(kind, capacity, &Contentions::default()))
}

#[test]
fn only_the_first_push_after_sleep_wakes() {
    for lane in every_kind(4) {
        assert_eq!(lane.push(Arc::new(1)), ToWake::Consumer);
        assert_eq!(lane.push(Arc::new(2)), ToWake::Nobody);
        assert_eq!((lane.len(), lane.is_empty()), (2, false));
        assert_eq!(lane.pop().as_deref(), Some(&1));
        assert!(!lane.try_sleep() && lane.is_working());
        assert_eq!(lane.pop().as_deref(), Some(&2));
        assert!(lane.try_sleep() && lane.is_empty() && !lane.is_working());
        assert_eq!(lane.push(Arc::new(3)), ToWake::Consumer);
    }
}

#[test]
fn rousing_wakes_as_a_push_does_and_adds_nothing() {
    for lane in every_kind(4) {
        assert_eq!(
            (lane.rouse(), lane.rouse()),
            (ToWake::Consumer, ToWake::Nobody)
        );
        assert_eq!(lane.oldest(), None);
        let item = Arc::new(1);
        assert_eq!(lane.push(item.clone()), ToWake::Nobody);
        assert_eq!(lane.push(Arc::new(2)), ToWake::Nobody);
        assert_eq!((lane.oldest(), lane.len()), (Some(Arc::as_ptr(&item)), 2));
    }
}

#[test]
fn dropping_a_lane_drops_its_items() {
    let item = Arc::new(());
    for lane in every_kind(2) {
        (0..5).for_each(|_| _ = lane.push(item.clone()));
        drop(lane.pop());
        drop(lane);
        assert_eq!(Arc::strong_count(&item), 1);
    }
}

#[test]
fn a_ring_that_is_kept_full_does_not_starve_its_overflow() {
    let lane = Lane::new(2);
    (0..3).for_each(|n| _ = lane.push(Arc::new(n)));
    assert_eq!(lane.stats().overflows, 1);
    let first = lane.pop().unwrap();
    let _ = lane.push(Arc::new(3));
    assert_eq!([*first, *lane.pop().unwrap()], [0, 2]);
}

#[test]
fn under_stress_every_item_arrives_once_and_no_wake_up_is_lost() {
    const PRODUCERS: usize = 6;
    const EACH: usize = 20_000;
    for lane in every_kind(8) {
        let (wake, woken) = mpsc::channel();
        let mut arrivals = vec![0; PRODUCERS * EACH];
        thread::scope(|scope| {
            for producer in 0..PRODUCERS {
                let (lane, wake) = (&lane, wake.clone());
                scope.spawn(move || {
                    for n in producer * EACH..(producer + 1) * EACH {
                        if lane.push(Arc::new(n)) == ToWake::Consumer {
                            wake.send(()).unwrap();
                        }
                        if n % 500 == 0 {
                            thread::yield_now();
                        }
                    }
                });
            }
            drop(wake);
            // The channel closes when the producers end, so a lost wake-up shows as a lost item.
            while woken.recv_timeout(Duration::from_secs(120)).is_ok() {
                while let Some(n) = lane.pop() {
                    arrivals[*n] += 1;
                }
                while !lane.try_sleep() {
                    while let Some(n) = lane.pop() {
                        arrivals[*n] += 1;
                    }
                }
            }
        });
        assert_eq!(arrivals.iter().position(|&count| count != 1), None);
    }
}
