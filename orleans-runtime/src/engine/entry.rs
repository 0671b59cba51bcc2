//! A grain's address in this process.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, fence};

use orleans_core::Error;
use orleans_core::queue::{Actor, Guarded, Mailbox, Notified, prefetch};
use smallvec::SmallVec;

use super::leaving::Leaving;
use super::occupancy::Arrivals;
use super::{Message, Node, SiloState, Timeouts, activation};
use crate::engine::GrainType;
use crate::engine::activation::{Activation, Lifecycle};
use crate::message::{Interface, KeyHash, Method};
use crate::scheduler::{Allowance, Ran, Runnable};
use crate::support::CachedNow;

/// What a reference points to. It outlives the grain's instances.
///
/// If the interface is hosted here, the entry is in the catalog and its mailbox is in use.
/// Otherwise it only names the grain to the router.
///
/// The fields are ordered to avoid false sharing: first those that callers write, then those that
/// turns write, and last those that calls don't touch, beside the next entry in memory.
#[repr(C)]
pub(crate) struct GrainEntry {
    pub(super) arrivals: Arrivals,
    pub(crate) mailbox: Mailbox<Message>,
    node: Arc<Node>,
    interface: &'static Interface,
    /// The index of its grain type in `SiloState::types`, if the interface is hosted here.
    hosted_as: Option<u16>,
    /// Which of a stateless worker's activations it is. Zero for any other grain.
    worker: u16,
    /// Whether its last run was long enough to hold up a lane.
    is_slow: AtomicBool,
    /// A copy of its type's option, which every call reads.
    pub(super) has_direct_turns: bool,
    /// Picks the grain's shard. It is zero in a silo with no store.
    pub(crate) key_hash: KeyHash,
    pub(super) leaving: Leaving,
    activation: Guarded<Activation>,
    pub(crate) lifecycle: Lifecycle,
    key: SmallVec<[u8; 16]>,
}

impl GrainEntry {
    pub(crate) fn hosted(node: &Arc<Node>, of: &GrainType, key: &[u8], worker: u16) -> Arc<Self> {
        let mut entry = Self::new(node, of.interface, key);
        entry.hosted_as = Some(of.index);
        entry.worker = worker;
        entry.has_direct_turns = of.options.direct_turns;
        Arc::new(entry)
    }

    pub(crate) fn unhosted(
        node: &Arc<Node>,
        interface: &'static Interface,
        key: &[u8],
    ) -> Arc<Self> {
        Arc::new(Self::new(node, interface, key))
    }

    fn new(node: &Arc<Node>, interface: &'static Interface, key: &[u8]) -> Self {
        assert!(str::from_utf8(key).is_ok(), "a key's text form is UTF-8");
        let is_routed = node.silo.as_ref().is_none_or(|silo| silo.shards.is_some());
        Self {
            key_hash: if is_routed {
                KeyHash::of(key)
            } else {
                KeyHash::default()
            },
            leaving: Leaving::default(),
            mailbox: Mailbox::default(),
            activation: Guarded::default(),
            arrivals: Arrivals::default(),
            lifecycle: Lifecycle::default(),
            is_slow: AtomicBool::new(false),
            node: node.clone(),
            interface,
            has_direct_turns: false,
            hosted_as: None,
            worker: 0,
            key: SmallVec::from_slice(key),
        }
    }

    #[inline]
    pub(crate) fn node(&self) -> &Arc<Node> {
        &self.node
    }

    #[inline]
    pub(crate) fn timeouts(&self) -> &Timeouts {
        &self.node.timeouts
    }

    #[inline]
    pub(crate) fn interface(&self) -> &'static Interface {
        self.interface
    }

    /// The key's text form.
    #[inline]
    #[allow(unsafe_code)]
    pub(crate) fn key(&self) -> &str {
        // SAFETY: `new` has checked it, and it never changes.
        unsafe { str::from_utf8_unchecked(&self.key) }
    }

    pub(crate) fn key_bytes(&self) -> &[u8] {
        &self.key
    }

    /// The silo and the grain type, if the interface is hosted here.
    #[inline]
    pub(crate) fn home(&self) -> Option<(&SiloState, &GrainType)> {
        let silo = self.node.silo.as_ref()?;
        Some((silo, &silo.types[usize::from(self.hosted_as?)]))
    }

    #[inline]
    pub(super) fn is_hosted(&self) -> bool {
        self.hosted_as.is_some()
    }

    pub(crate) fn is_first_of_key(&self) -> bool {
        self.worker == 0
    }

    pub(crate) fn is_stateless_worker(&self) -> bool {
        (self.home()).is_some_and(|(_, of)| of.options.stateless_workers.is_some())
    }

    #[inline]
    pub(super) fn is(&self, key: &[u8], worker: u16) -> bool {
        *self.key == *key && self.worker == worker
    }

    /// Prefetches the whole entry, since a call is about to touch all of it.
    #[inline]
    pub(super) fn prefetch_for_call(this: &Arc<Self>) {
        // The `Arc`'s counts lie just before it.
        let start = Arc::as_ptr(this).wrapping_byte_sub(16);
        for offset in (0..size_of::<Self>() + 64).step_by(64) {
            prefetch(start.wrapping_byte_add(offset));
        }
    }

    /// Whether only the catalog refers to the entry, and it has no instance and no mail.
    pub(super) fn is_unused(this: &Arc<Self>) -> bool {
        if Arc::strong_count(this) > 1 {
            return false;
        }
        // Pairs with the release of the last other reference, which may have activated it.
        fence(Acquire);
        !this.lifecycle.is_active() && this.mailbox.is_idle()
    }

    /// Whether `method` is from this entry's own definition of the interface.
    #[inline]
    pub(crate) fn defines_method(&self, method: &Method) -> bool {
        self.interface.defines(method)
    }

    /// Adds the names of the grain and of the method or hook to `error`, unless they are the
    /// silo's own, which mean nothing to a user.
    #[cold]
    pub(crate) fn name_in(&self, error: Error, turn: &str) -> Error {
        if self.interface.name == "$silo" {
            return error;
        }
        error.context(format_args!("{self}.{turn}"))
    }

    /// Puts the activation on the IO queue, if its mailbox gave a `Notified`.
    #[inline(always)]
    pub(crate) fn schedule(&self, notified: Option<Notified<Self>>) {
        if let Some(notified) = notified
            && let Some(silo) = &self.node.silo
        {
            silo.io_queue.push(notified);
        }
    }

    /// Schedules the activation, so that it polls its turns and sees any request to stop.
    #[inline]
    pub(crate) fn wake(self: &Arc<Self>) {
        self.schedule(Mailbox::wake(self));
    }

    /// Tells the activation and the router that a call to this grain has been cancelled.
    pub(super) fn note_cancellation(self: &Arc<Self>) {
        // Calls that were queued behind the cancelled one may be free to start.
        if !self.mailbox.is_idle() {
            self.wake();
        }
        if let Some(router) = self.node.router.get() {
            router.note_cancellation(self);
        }
    }
}

impl Runnable for GrainEntry {
    #[inline(always)]
    fn run(
        notified: Notified<Self>,
        allowance: Allowance<'_>,
        now: &mut CachedNow,
        afterwards: impl FnOnce(&Self, &mut CachedNow),
    ) -> Ran<Self> {
        activation::run(notified, allowance, now, afterwards)
    }

    #[inline]
    fn is_slow(&self) -> bool {
        self.is_slow.load(Relaxed)
    }

    fn set_slow(&self, is_slow: bool) {
        self.is_slow.store(is_slow, Relaxed);
    }

    #[inline(always)]
    fn prefetch(this: *const Self) {
        prefetch(this.wrapping_byte_add(offset_of!(Self, mailbox)));
        prefetch(this.wrapping_byte_add(offset_of!(Self, key_hash)));
        prefetch(this.wrapping_byte_add(offset_of!(Self, lifecycle) + 8));
    }
}

// SAFETY: both methods give a field of `self`.
#[allow(unsafe_code)]
unsafe impl Actor for GrainEntry {
    type Message = Message;
    type State = Activation;

    #[inline(always)]
    fn mailbox(&self) -> &Mailbox<Message> {
        &self.mailbox
    }

    #[inline(always)]
    fn state(&self) -> &Guarded<Activation> {
        &self.activation
    }
}

/// Must match how the catalog hashes the `(key, worker)` that it looks up.
impl Hash for GrainEntry {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.key_bytes(), self.worker).hash(state);
    }
}

/// `interface/key`, fit for a log or a terminal.
impl fmt::Display for GrainEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/", self.interface.name)?;
        self.key().chars().try_for_each(|c| match c {
            '"' | '\'' | '\\' => write!(f, "{c}"),
            _ => write!(f, "{}", c.escape_debug()),
        })
    }
}
