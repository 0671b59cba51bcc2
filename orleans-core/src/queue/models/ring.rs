use std::rc::Rc;

use super::{Item, check, drain, item, sorted, spawn};
use crate::queue::Ring;
use crate::queue::overflow::Overflow;

/// Pushes each value, and gives those that were accepted.
fn offer(ring: &Ring<Item>, values: &[u8]) -> Vec<u8> {
    let accepts = |&value: &u8| ring.push(item(value)).is_ok();
    values.iter().copied().filter(accepts).collect()
}

#[test]
fn ring_delivers_what_it_accepts_once_and_in_order() {
    check(2, || {
        let ring = Rc::new(Ring::new(2));
        let pair = spawn(&ring, |ring| offer(ring, &[1, 2]));
        let single = spawn(&ring, |ring| offer(ring, &[9]));
        let mut got = drain(|| ring.pop());
        let accepted = [pair.join().unwrap(), single.join().unwrap()].concat();
        got.extend(drain(|| ring.pop()));
        assert!(accepted.len() >= 2, "a ring with room refused an item");
        assert!(got.iter().filter(|&&value| value != 9).is_sorted());
        assert_eq!(sorted(got), accepted);
    });
}

#[test]
fn ring_survives_a_producer_that_sleeps_through_a_lap() {
    check(3, || {
        let ring = Rc::new(Ring::new(2));
        let sleeper = spawn(&ring, |ring| offer(ring, &[9]));
        let mut got = Vec::new();
        for value in 1..=3 {
            assert_eq!(offer(&ring, &[value]), [value]);
            got.extend(drain(|| ring.pop()));
            assert!(got.contains(&value), "an item is stuck behind a gap");
        }
        let accepted = [vec![1, 2, 3], sleeper.join().unwrap()].concat();
        got.extend(drain(|| ring.pop()));
        assert_eq!(sorted(got), accepted);
    });
}

#[test]
fn ring_gives_rival_consumers_different_items() {
    check(4, || {
        let ring = Rc::new(Ring::new(2));
        offer(&ring, &[1, 2]);
        let rival = spawn(&ring, |ring| drain(|| ring.pop()));
        let mut got = Vec::from_iter(ring.pop().map(|item| item.get()));
        got.extend(rival.join().unwrap());
        got.extend(drain(|| ring.pop()));
        assert_eq!(sorted(got), [1, 2]);
    });
}

#[test]
fn overflow_delivers_once_and_in_order() {
    check(3, || {
        let overflow = Rc::new(Overflow::new());
        let pair = spawn(&overflow, |queue| (1..=2).for_each(|n| queue.push(item(n))));
        let single = spawn(&overflow, |queue| queue.push(item(9)));
        let mut got = drain(|| overflow.pop());
        pair.join().unwrap();
        single.join().unwrap();
        got.extend(drain(|| overflow.pop()));
        assert!(overflow.is_empty());
        assert!(got.iter().filter(|&&value| value != 9).is_sorted());
        assert_eq!(sorted(got), [1, 2, 9]);
    });
}

#[test]
fn overflow_never_looks_empty_while_rival_consumers_leave_an_item() {
    check(4, || {
        let overflow = Rc::new(Overflow::new());
        (1..=3).for_each(|n| overflow.push(item(n)));
        let pop = |queue: &Overflow<Item>| queue.pop().map(|item| item.get());
        let rival = spawn(&overflow, pop);
        assert!(!overflow.is_empty());
        let mut got = Vec::from_iter(pop(&overflow));
        got.extend(rival.join().unwrap());
        got.extend(drain(|| overflow.pop()));
        assert_eq!(sorted(got), [1, 2, 3]);
    });
}
