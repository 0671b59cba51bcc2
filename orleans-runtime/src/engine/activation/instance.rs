//! A grain with its type erased.
//!
//! Small grains lie side by side in memory, so turns on two cores take cache lines from each other.
//! That matters only while grains are few enough to stay in the cache, and then memory doesn't. So a
//! silo that has few grains gives each new one cache lines of its own.
#![allow(unsafe_code)]

use std::any::{Any, TypeId};
use std::mem::{MaybeUninit, offset_of};
use std::ptr;

/// Up to this many activations, instances are padded.
const PADDED_ACTIVATIONS: usize = 4096;
/// In bytes. A larger grain shares little of itself, and padding it would copy it on the stack.
const LARGEST_PADDED: usize = 1024;

pub(crate) type Instance = dyn Any + Send + Sync;

/// Padding, since allocating with a cache line's alignment is several times slower.
#[repr(C)]
struct Padded<G>(CacheLine, G, CacheLine);

type CacheLine = MaybeUninit<[u8; 64]>;

/// Boxes a grain for a silo that has so many `activations`.
pub(crate) fn box_instance<G: Any + Send + Sync>(grain: G, activations: usize) -> Box<Instance> {
    let is_small = const { size_of::<G>() > 0 && size_of::<G>() <= LARGEST_PADDED };
    if is_small && activations <= PADDED_ACTIVATIONS {
        return box_padded(grain);
    }
    Box::new(grain)
}

fn box_padded<G: Any + Send + Sync>(grain: G) -> Box<Instance> {
    Box::new(Padded(CacheLine::uninit(), grain, CacheLine::uninit()))
}

/// Where the instance has a `G`, if it is one. Two downcasts would make two indirect calls.
#[inline(always)]
fn offset_of_grain<G: Any>(instance: &Instance) -> Option<usize> {
    match instance.type_id() {
        actual if actual == TypeId::of::<Padded<G>>() => Some(offset_of!(Padded<G>, 1)),
        actual => (actual == TypeId::of::<G>()).then_some(0),
    }
}

#[inline(always)]
pub(super) fn downcast_ref<G: Any>(instance: &Instance) -> Option<&G> {
    let offset = offset_of_grain::<G>(instance)?;
    // SAFETY: the instance's type has a `G` at that offset.
    Some(unsafe { &*ptr::from_ref(instance).cast::<G>().byte_add(offset) })
}

#[inline(always)]
pub(super) fn downcast_mut<G: Any>(instance: &mut Instance) -> Option<&mut G> {
    let offset = offset_of_grain::<G>(instance)?;
    // SAFETY: as in `downcast_ref`.
    Some(unsafe { &mut *ptr::from_mut(instance).cast::<G>().byte_add(offset) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grain_is_found_as_its_own_type_only_whether_padded_or_not() {
        for (activations, size) in [(PADDED_ACTIVATIONS, 136), (PADDED_ACTIVATIONS + 1, 8)] {
            let mut instance = box_instance(7_u64, activations);
            assert_eq!(size_of_val(&*instance), size);
            *downcast_mut::<u64>(&mut *instance).unwrap() += 1;
            assert_eq!(downcast_ref::<u64>(&*instance), Some(&8));
            assert_eq!(downcast_ref::<i64>(&*instance), None);
            assert_eq!(downcast_mut::<i64>(&mut *instance), None);
        }
    }
}
