//! Chains of waiting turns, which the search for deadlocks follows.
//!
//! A call points to the turn that waits for it, and that turn to its own caller's turn. A link
//! counts only while its call is awaited and its turn has not ended. A chain that came from another
//! silo ends here in an [`Origin`], which says which silo to ask for the rest.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use orleans_core::queue::{CallHandle, Callee};

use triomphe::UniqueArc;

use super::Origin;
use crate::engine::{GrainEntry, Message};
use crate::message::{Caller, TurnKind};

/// The longest chain that is followed. Past it, a call starts a chain of its own.
const MAX_DEPTH: u32 = 16_384;

/// How many unused waiters a thread keeps.
const KEPT: usize = 2048;

thread_local! {
    /// Waiters kept for reuse. Each is `Nobody`, and has no other owner.
    static UNUSED: RefCell<Vec<SharedWaiter>> = const { RefCell::new(Vec::new()) };
}

/// A `triomphe::Arc` has no weak count, so checking for a sole owner takes a plain load.
pub(crate) type SharedWaiter = triomphe::Arc<Waiter>;

/// Whoever has made a call and waits for it.
pub(crate) enum Waiter {
    Here(WaitingTurn),
    Elsewhere(Origin),
    /// An unused waiter, whose memory is kept for another turn.
    Nobody,
}

pub(crate) struct WaitingTurn {
    pub(super) entry: Arc<GrainEntry>,
    name: &'static str,
    kind: TurnKind,
    pub(super) exclusive: bool,
    depth: u32,
    /// Whether a handoff, perhaps in another silo, was known to wait for this turn when it began.
    is_urgent: bool,
    /// As in [`RouteInfo`](crate::message::RouteInfo), for the call that this turn serves.
    cascade: u8,
    ended: AtomicBool,
    /// The call that this turn serves, and who made it.
    awaited_by: Option<(CallHandle<Message>, SharedWaiter)>,
}

impl Waiter {
    /// Makes the waiter for a turn of `entry`, linked to whoever waits for the call `serving`.
    pub(super) fn new(
        entry: &Arc<GrainEntry>,
        (name, kind): (&'static str, TurnKind),
        exclusive: bool,
        serving: &Callee<Message>,
    ) -> SharedWaiter {
        let parent = serving
            .waiter
            .as_ref()
            .filter(|parent| parent.depth() < MAX_DEPTH);
        let unused = UNUSED.try_with(|unused| unused.borrow_mut().pop());
        let mut waiter = (unused.ok().flatten()).unwrap_or_else(|| SharedWaiter::new(Self::Nobody));
        let place = SharedWaiter::get_mut(&mut waiter).expect("an unused waiter has one owner");
        let turn = Self::Here(WaitingTurn {
            entry: entry.clone(),
            name,
            kind,
            exclusive,
            depth: parent.map_or(0, |parent| parent.depth() + 1),
            is_urgent: serving.route.is_urgent,
            cascade: serving.route.cascade,
            ended: AtomicBool::new(false),
            awaited_by: parent.map(|parent| (serving.handle(), parent.clone())),
        });
        // With no call to drop `Nobody`, it is made in place.
        std::mem::forget(std::mem::replace(place, turn));
        waiter
    }

    /// The turn, if it is one of this silo's.
    pub(crate) fn turn(&self) -> Option<&WaitingTurn> {
        match self {
            Self::Here(turn) => Some(turn),
            Self::Elsewhere(_) | Self::Nobody => None,
        }
    }

    fn depth(&self) -> u32 {
        self.turn().map_or(0, |turn| turn.depth)
    }

    /// Marks the turn as ended, for any of its calls that outlive it. If there is none, the waiter
    /// is kept for reuse.
    pub(super) fn end(mut this: SharedWaiter) {
        if let Some(unshared) = SharedWaiter::get_mut(&mut this) {
            *unshared = Self::Nobody;
            let _ = UNUSED.try_with(|unused| {
                let mut unused = unused.borrow_mut();
                if unused.len() < KEPT {
                    unused.push(this);
                }
            });
        } else if let Some(turn) = this.turn() {
            turn.ended.store(true, Release);
        }
    }

    /// This waiter and those that wait for it, up to the first link that no longer counts.
    fn links(&self) -> impl Iterator<Item = &Self> {
        self.links_while(CallHandle::is_awaited)
    }

    /// As [`links`](Self::links), up to the first call of a turn here that is not `is_link`.
    fn links_while(
        &self,
        is_link: fn(&CallHandle<Message>) -> bool,
    ) -> impl Iterator<Item = &Self> {
        let waiters = std::iter::successors(Some(self), move |waiter| {
            let (call, parent) = waiter.turn()?.awaited_by.as_ref()?;
            let holds = match **parent {
                Self::Here(_) => is_link(call),
                Self::Elsewhere(_) | Self::Nobody => call.is_awaited(),
            };
            holds.then_some(&**parent)
        });
        waiters.take_while(|waiter| waiter.turn().is_none_or(|turn| !turn.ended.load(Acquire)))
    }

    /// The chain of `call`, whose waiter this is, as far as each turn is itself polling its call.
    ///
    /// Only after a [`RollCall`](super::deadlock::RollCall) does that prove that the turns wait.
    pub(super) fn proven_links(&self, call: &CallHandle<Message>) -> impl Iterator<Item = &Self> {
        let is_link = self.turn().is_none() || call.is_polled_by_maker();
        let links = self.links_while(CallHandle::is_polled_by_maker);
        links.take_while(move |_| is_link)
    }

    /// `call`, whose waiter this is, and the calls that lead to it, if turns here made them.
    pub(super) fn calls<'a>(
        &'a self,
        call: &'a CallHandle<Message>,
    ) -> impl Iterator<Item = &'a CallHandle<Message>> {
        let earlier = self.chain().filter_map(|turn| {
            let (call, parent) = turn.awaited_by.as_ref()?;
            parent.turn().map(|_| call)
        });
        self.turn().map(|_| call).into_iter().chain(earlier)
    }

    /// The chain's turns, up to where it came into this silo.
    pub(super) fn chain(&self) -> impl Iterator<Item = &WaitingTurn> {
        self.links().filter_map(Self::turn)
    }

    /// Where the chain goes on, if it is unbroken up to a call from another silo.
    pub(super) fn origin(&self) -> Option<&Origin> {
        match self.links().last()? {
            Self::Here(_) | Self::Nobody => None,
            Self::Elsewhere(origin) => Some(origin),
        }
    }

    /// The turn of `entry` in the chain, if there is one.
    pub(super) fn turn_on(&self, entry: &GrainEntry) -> Option<&WaitingTurn> {
        self.chain().find(|turn| std::ptr::eq(&*turn.entry, entry))
    }

    /// Whether a turn of `entry` is in the chain.
    pub(crate) fn holds(&self, entry: &GrainEntry) -> bool {
        self.turn_on(entry).is_some()
    }

    /// Whether a handoff or a shutdown waits for a turn in the chain.
    pub(crate) fn holds_up_leaving(&self) -> bool {
        (self.chain()).any(|turn| turn.is_urgent || turn.entry.is_leaving())
    }

    /// The longest cascade that led to a turn in the chain.
    pub(crate) fn cascade(&self) -> u8 {
        self.chain().map(|turn| turn.cascade).max().unwrap_or(0)
    }

    /// Names the turns from the one on `entry` down to this one, each followed by an arrow.
    pub(super) fn path_from(&self, entry: &GrainEntry) -> String {
        let mut path = Vec::new();
        for turn in self.chain() {
            path.push(format!("{turn} -> "));
            if std::ptr::eq(&*turn.entry, entry) {
                break;
            }
        }
        path.into_iter().rev().collect()
    }
}

impl WaitingTurn {
    #[inline]
    pub(crate) fn as_caller(&self) -> Caller {
        Caller::grain(
            self.entry.interface().name,
            self.entry.key_bytes(),
            self.kind,
        )
    }
}

impl fmt::Display for WaitingTurn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.entry, self.name)
    }
}

impl Drop for WaitingTurn {
    /// Drops the chain in a loop, since recursion over a long one would overflow the stack.
    fn drop(&mut self) {
        let unshared = |it| SharedWaiter::into_unique(it).map(UniqueArc::into_inner);
        let mut link = self.awaited_by.take();
        while let Some(Waiter::Here(mut parent)) = link.and_then(|(_, it)| unshared(it)) {
            link = parent.awaited_by.take();
        }
    }
}
