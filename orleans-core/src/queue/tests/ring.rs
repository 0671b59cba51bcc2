use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::thread;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::queue::{Lane, Ring};

/// Runs of pushes and of pops, long enough to fill, empty and lap a small ring.
fn steps() -> impl Strategy<Value = Vec<bool>> {
    let runs = vec((any::<bool>(), 1..12_usize), 0..40);
    runs.prop_map(|runs| runs.iter().flat_map(|&(push, n)| vec![push; n]).collect())
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_ring_is_a_bounded_deque(capacity in 0..10_usize, steps in steps()) {
        let (ring, mut model) = (Ring::new(capacity), VecDeque::new());
        let mut items = Vec::new();
        for (n, is_push) in steps.into_iter().enumerate() {
            if !is_push {
                prop_assert_eq!(ring.pop().map(|item| *item), model.pop_front());
            } else if model.len() == capacity.next_power_of_two() {
                prop_assert_eq!(ring.push(Arc::new(n)), Err(Arc::new(n)));
            } else {
                let item = Arc::new(n);
                items.push(Arc::downgrade(&item));
                prop_assert_eq!(ring.push(item), Ok(()));
                model.push_back(n);
            }
            prop_assert_eq!((ring.len(), ring.is_empty()), (model.len(), model.is_empty()));
        }
        drop(ring);
        prop_assert!(items.iter().all(|item| item.strong_count() == 0));
    }

    #[test]
    fn a_lane_loses_and_starves_nothing(capacity in 0..10_usize, steps in steps()) {
        let lane = Lane::new(capacity);
        // Each waiting item, and by which pop it must be out: the two sides take turns.
        let mut due = BTreeMap::new();
        let mut pops = 0;
        for (n, is_push) in steps.into_iter().enumerate() {
            if is_push {
                let _ = lane.push(Arc::new(n));
                due.insert(n, pops + 2 * (due.len() + 1));
            } else if let Some(item) = lane.pop() {
                pops += 1;
                prop_assert!(due.remove(&*item).is_some());
                prop_assert!(due.values().all(|&by| pops < by));
            } else {
                prop_assert!(due.is_empty());
            }
            prop_assert_eq!(lane.is_empty(), due.is_empty());
        }
    }
}

#[test]
fn under_stress_rival_consumers_get_every_item_once_and_in_each_producers_order() {
    const PRODUCERS: usize = 4;
    const EACH: usize = 10_000;
    let ring = Ring::new(256);
    let producing = AtomicUsize::new(PRODUCERS);
    let consume = || {
        let mut got: [Vec<usize>; PRODUCERS] = Default::default();
        loop {
            let is_over = producing.load(Acquire) == 0;
            match ring.pop().as_deref() {
                Some(&(producer, n)) => Vec::push(&mut got[producer], n),
                None if is_over && ring.is_empty() => return got,
                None => thread::yield_now(),
            }
        }
    };
    let produce = |producer: usize| {
        for n in 0..EACH {
            let mut item = Arc::new((producer, n));
            while let Err(refused) = ring.push(item) {
                item = refused;
                thread::yield_now();
            }
        }
        producing.fetch_sub(1, Release);
    };
    let (ours, theirs) = thread::scope(|scope| {
        (0..PRODUCERS).for_each(|producer| drop(scope.spawn(move || produce(producer))));
        let rival = scope.spawn(consume);
        (consume(), rival.join().unwrap())
    });
    for (ours, theirs) in ours.into_iter().zip(theirs) {
        assert!(ours.is_sorted() && theirs.is_sorted());
        let mut all = [ours, theirs].concat();
        all.sort_unstable();
        assert!(all.into_iter().eq(0..EACH));
    }
}
