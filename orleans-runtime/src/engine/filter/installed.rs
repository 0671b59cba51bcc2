//! A node's filters, and the directions that each of them implements.
//!
//! Rust can't tell whether a type overrides a trait's method. So each default method reports itself
//! when it first runs, and later calls skip it.

use std::any::TypeId;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::{Check, Filter};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Incoming,
    Outgoing,
}

pub(crate) struct InstalledFilter {
    pub(super) filter: Box<dyn Filter>,
    pub(super) type_id: TypeId,
    /// By direction: whether the filter is known to have only the default method.
    is_default: [AtomicBool; 2],
}

impl InstalledFilter {
    pub(crate) fn new<F: Filter>(filter: F) -> Self {
        Self {
            filter: Box::new(filter),
            type_id: TypeId::of::<F>(),
            is_default: Default::default(),
        }
    }

    #[inline]
    pub(super) fn is_for(&self, direction: Direction) -> bool {
        // SeqCst, so that the last of several threads in `skip` sees what the others found.
        !self.is_default[direction as usize].load(SeqCst)
    }
}

pub(crate) struct Filters {
    /// Outermost first.
    pub(super) all: Box<[InstalledFilter]>,
    /// By direction: whether any filter may implement it.
    any_for: [AtomicBool; 2],
    /// All of them as one, since most silos have just one and a loop would cost each call.
    pub(super) check: Option<Check>,
}

impl Filters {
    pub(crate) fn new(all: Vec<InstalledFilter>, checks: Vec<Check>) -> Self {
        Self {
            any_for: [(); 2].map(|()| AtomicBool::new(!all.is_empty())),
            all: all.into(),
            check: checks
                .into_iter()
                .reduce(|first, next| Box::new(move |call| first(call).and_then(|()| next(call)))),
        }
    }

    #[inline(always)]
    pub(crate) fn has_checks(&self) -> bool {
        self.check.is_some()
    }

    /// Whether anything here may ask who made a call.
    #[inline(always)]
    pub(crate) fn want_callers(&self) -> bool {
        self.has_checks() || self.any_for(Direction::Incoming)
    }

    #[inline(always)]
    pub(crate) fn any_for(&self, direction: Direction) -> bool {
        self.any_for[direction as usize].load(Relaxed)
    }

    /// Makes calls in `direction` skip `filter` from now on.
    #[cold]
    pub(super) fn skip(&self, filter: &InstalledFilter, direction: Direction) {
        filter.is_default[direction as usize].store(true, SeqCst);
        if !self.all.iter().any(|it| it.is_for(direction)) {
            self.any_for[direction as usize].store(false, Relaxed);
        }
    }
}
