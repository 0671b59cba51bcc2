//! The part of an activation's state that other threads may read and change without running it.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, fence};
use std::sync::{Arc, OnceLock};

use orleans_core::queue::{Contentions, Mutex};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::idleness::Idleness;
use crate::engine::Lock;
use crate::engine::loaded_states::LoadedStates;
use crate::message::{DeactivationReason, Interface};

/// Tells the instances of one entry apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Generation(u32);

/// How an instance is asked to end. A stronger request replaces a weaker one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stop {
    /// After its running turns, with `on_deactivate`. Queued calls get a fresh instance.
    Deactivate = 1,
    /// After its running turns, without `on_deactivate`, because a write failed. Queued calls get
    /// a fresh instance.
    Discard = 2,
    /// At once. Running turns are cut short, and queued calls fail.
    Abort = 3,
}

/// The low bits of the word hold a [`Stop`], or zero.
const STOP: u32 = 0b11;
/// Transactions may hold the instance's lock, or have changes in it that are not yet saved.
const LOCKED: u32 = 1 << 2;
/// What keeps calls off the fast path.
const FLAGS: u32 = STOP | LOCKED;
/// There is an instance, or one is being made.
const ACTIVE: u32 = 1 << 3;
/// The remaining bits count the instances.
const GENERATION_ONE: u32 = 1 << 4;

#[derive(Default)]
#[repr(C)] // What turns never touch comes last; see `GrainEntry`.
pub(crate) struct Lifecycle {
    /// How many counted messages have left the mailbox.
    pub(crate) departed: AtomicU32,
    word: AtomicU32,
    pub(super) idleness: Idleness,
    /// Whether no queued call can start until all running turns have ended.
    exclusion_next: AtomicBool,
    /// Whether the activation is on the list in `SlowTurns`.
    pub(crate) is_watched: AtomicBool,
    /// Whether the activation's next run should check for slow turns.
    is_inspection_due: AtomicBool,
    /// A count of polls in the high half, and the index of the last method polled in the low.
    last_poll: AtomicU32,
    /// Made when first needed, since most grains have no timer, stream, state or `keep_alive`.
    resources: OnceLock<Box<Mutex<InstanceResources>>>,
}

/// What belongs to the current instance, and ends with it.
#[derive(Default)]
pub(crate) struct InstanceResources {
    /// Cancelled when the instance ends, before it is dropped.
    pub(crate) ended: CancellationToken,
    /// The instance is not collected before this time.
    pub(crate) kept_until: Option<Instant>,
    /// How many streams are open. The instance is not collected while any is.
    pub(super) streams: usize,
    /// An operator has asked for that.
    pub(crate) is_to_be_cut_short: bool,
    pub(crate) loaded_states: LoadedStates,
    pub(crate) lock: Option<Arc<dyn Lock>>,
}

impl Lifecycle {
    #[inline]
    pub(crate) fn is_active(&self) -> bool {
        self.word.load(Relaxed) & ACTIVE != 0
    }

    /// The current instance, if there is one or one is being made.
    pub(crate) fn generation(&self) -> Option<Generation> {
        let word = self.word.load(SeqCst);
        (word & ACTIVE != 0).then_some(Generation(word & !FLAGS))
    }

    /// Whether this is the current instance, and is neither to be discarded nor aborted.
    #[inline]
    pub(crate) fn is_sound(&self, generation: Generation) -> bool {
        let word = self.word.load(SeqCst);
        word & !FLAGS == generation.0 && !matches!(stop_in(word), Some(Stop::Discard | Stop::Abort))
    }

    pub(super) fn begin(&self) -> Generation {
        let word = self.word.load(Relaxed).wrapping_add(GENERATION_ONE) & !FLAGS | ACTIVE;
        // A plain store is enough: other threads change the word only while `ACTIVE` is set.
        self.word.store(word, Relaxed);
        self.note_use();
        Generation(word)
    }

    pub(super) fn end(&self) {
        self.word.fetch_and(!(ACTIVE | FLAGS), SeqCst);
        // Pairs with the fence in `with_resources`: we find its resources, or it finds the instance gone.
        fence(SeqCst);
        if let Some(resources) = self.resources.get() {
            let resources = std::mem::take(&mut *resources.lock());
            resources.lock.iter().for_each(|lock| lock.end());
            crate::support::catch_panic(|| resources.ended.cancel());
            if resources.streams > 0 {
                crate::support::share_last_woken();
            }
        }
    }

    /// Asks an instance to end. If it gives `true`, the entry must be woken.
    #[must_use]
    pub(crate) fn request(&self, generation: Generation, stop: Stop) -> bool {
        let stronger = |word: u32| {
            let applies = word & !FLAGS == generation.0 && word & STOP < stop as u32;
            applies.then_some(word & !STOP | stop as u32)
        };
        self.word.fetch_update(SeqCst, SeqCst, stronger).is_ok()
    }

    /// Whether the instance has been asked to stop, or is locked.
    #[inline]
    pub(crate) fn needs_attention(&self) -> bool {
        self.word.load(SeqCst) & FLAGS != 0
    }

    pub(crate) fn is_locked(&self) -> bool {
        self.word.load(SeqCst) & LOCKED != 0
    }

    /// Only the activation itself may call this, and only on an instance.
    pub(crate) fn set_locked(&self, is_locked: bool) {
        if self.is_locked() != is_locked {
            self.word.fetch_xor(LOCKED, SeqCst);
        }
    }

    #[inline]
    pub(super) fn requested_stop(&self) -> Option<Stop> {
        stop_in(self.word.load(SeqCst))
    }

    /// Runs `f` on the resources of the instance `generation`, unless that instance has ended.
    pub(crate) fn with_resources<T>(
        &self,
        generation: Generation,
        contentions: &Contentions,
        f: impl FnOnce(&mut InstanceResources) -> T,
    ) -> Option<T> {
        let make = || Box::new(Mutex::new(InstanceResources::default(), contentions));
        let mut resources = self.resources.get_or_init(make).lock();
        fence(SeqCst);
        (self.generation() == Some(generation)).then(|| f(&mut resources))
    }

    #[inline]
    pub(super) fn note_use(&self) {
        self.idleness.reset();
    }

    /// Whether the grain is due for collection, and has no open stream and no `keep_alive`.
    #[inline]
    pub(super) fn is_collectable(&self) -> bool {
        self.idleness.is_due() && !self.is_kept()
    }

    pub(super) fn reason_for_collection(&self) -> DeactivationReason {
        match self.idleness.is_shed() {
            true => DeactivationReason::Shed,
            false => DeactivationReason::Idle,
        }
    }

    /// Whether the grain will be collected as soon as its running timers end, unless a call comes
    /// first.
    pub(crate) fn is_winding_down(&self) -> bool {
        self.idleness.is_winding_down() && !self.is_kept()
    }

    #[cold]
    pub(super) fn is_kept(&self) -> bool {
        self.resources.get().is_some_and(|resources| {
            let resources = resources.lock();
            resources.streams > 0
                || resources
                    .kept_until
                    .is_some_and(|until| Instant::now() < until)
        })
    }

    pub(super) fn is_to_be_cut_short(&self) -> bool {
        self.resources
            .get()
            .is_some_and(|it| it.lock().is_to_be_cut_short)
    }

    /// Asks the activation to check its turns' ages when it is next woken.
    pub(crate) fn request_inspection(&self) {
        self.is_inspection_due.store(true, SeqCst);
    }

    #[inline]
    pub(super) fn take_inspection(&self) -> bool {
        self.is_inspection_due.load(Relaxed) && self.is_inspection_due.swap(false, Relaxed)
    }

    /// Records the poll that is about to begin, so that the watchdog can name a turn that blocks
    /// its thread.
    #[inline]
    pub(super) fn note_poll(&self, method: u16) {
        let count = (self.last_poll.load(Relaxed) | 0xffff).wrapping_add(1);
        self.last_poll.store(count | u32::from(method), Relaxed);
    }

    /// A number that changes with each poll of a turn.
    pub(crate) fn last_poll(&self) -> u32 {
        self.last_poll.load(Relaxed)
    }

    pub(crate) fn last_polled_turn(&self, interface: &Interface) -> &'static str {
        let method = interface.methods.get(self.last_poll() as usize & 0xffff);
        method.map_or("a hook, timer or reminder", |method| method.name)
    }

    pub(super) fn set_exclusion_next(&self, is_next: bool) {
        self.exclusion_next.store(is_next, Relaxed);
    }

    pub(super) fn is_exclusion_next(&self) -> bool {
        self.exclusion_next.load(Relaxed)
    }
}

#[inline]
fn stop_in(word: u32) -> Option<Stop> {
    match word & STOP {
        0 => None,
        1 => Some(Stop::Deactivate),
        2 => Some(Stop::Discard),
        _ => Some(Stop::Abort),
    }
}
