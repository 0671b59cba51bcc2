//! Named values that flow down a chain of calls.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};

use orleans_core::{Error, ErrorKind, Result};

use tracing::Span;

use super::{Caller, Peer};
use crate::support::TraceParent;

/// The headers of one call. They are shared down the chain, and copied only to be changed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Headers(Option<Arc<Layer>>);

#[derive(Clone, Debug)]
enum Layer {
    Pairs(Pairs),
    /// What the runtime notes of one call, over its pairs. Later calls don't inherit it.
    Stamped(Stamp, Headers),
}

#[derive(Clone, Debug, Default)]
struct Pairs {
    list: Vec<(String, String)>,
    /// What their `traceparent` says, if they have one.
    is_sampled: Option<bool>,
}

#[derive(Clone, Debug, Default)]
struct Stamp {
    /// Set only where the rest of the call doesn't tell.
    caller: Option<Caller>,
    /// It is a send that another silo's mailbox had accepted.
    was_accepted: bool,
    /// When it came into its mailbox, on the silo's clock, and for how many calls that counts.
    arrival: Option<(u64, u32)>,
    /// The root of its trace, if that began as it arrived. It ends with the call.
    _root_span: Option<Span>,
}

/// Puts `layer` where this thread put an earlier one whose call has ended, so that a chain of sends
/// allocates nothing. The thread keeps the last few alive, so they must hold no span.
fn recycled(layer: Layer) -> Arc<Layer> {
    const KEPT: usize = 4;
    thread_local! {
        static RECENT: RefCell<VecDeque<Arc<Layer>>> = const { RefCell::new(VecDeque::new()) };
    }
    let oldest = RECENT.try_with(|recent| {
        let mut recent = recent.borrow_mut();
        (recent.len() == KEPT).then(|| recent.pop_front())?
    });
    let mut oldest = oldest.ok().flatten();
    let shared = match oldest.as_mut().and_then(Arc::get_mut) {
        Some(unused) => {
            *unused = layer;
            oldest.expect("it has just been written")
        }
        None => Arc::new(layer),
    };
    let _ = RECENT.try_with(|recent| recent.borrow_mut().push_back(shared.clone()));
    shared
}

impl Headers {
    pub(crate) const MAX_COUNT: usize = 64;
    /// For all names and values together.
    pub(crate) const MAX_BYTES: usize = 16 * 1024;

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether the two share their pairs' allocation, which is enough for those to be equal.
    #[inline]
    pub(crate) fn is_copy_of(&self, other: &Self) -> bool {
        self.pairs().map(std::ptr::from_ref) == other.pairs().map(std::ptr::from_ref)
    }

    /// What the calls that follow from this one get.
    #[inline]
    pub(crate) fn inherited(&self) -> &Self {
        match self.0.as_deref() {
            Some(Layer::Stamped(_, under)) => under,
            _ => self,
        }
    }

    #[inline]
    fn pairs(&self) -> Option<&Pairs> {
        match self.inherited().0.as_deref()? {
            Layer::Pairs(pairs) => Some(pairs),
            Layer::Stamped(..) => None,
        }
    }

    #[inline]
    fn stamp(&self) -> Option<&Stamp> {
        match self.0.as_deref()? {
            Layer::Stamped(stamp, _) => Some(stamp),
            Layer::Pairs(_) => None,
        }
    }

    fn restamp(&mut self, change: impl FnOnce(&mut Stamp)) {
        let mut stamp = self.stamp().cloned().unwrap_or_default();
        change(&mut stamp);
        self.0 = Some(Arc::new(Layer::Stamped(stamp, self.inherited().clone())));
    }

    #[inline]
    pub(crate) fn caller(&self) -> Option<&Caller> {
        self.stamp()?.caller.as_ref()
    }

    pub(crate) fn set_caller(&mut self, caller: Caller) {
        if self.stamp().is_some() {
            return self.restamp(|stamp| stamp.caller = Some(caller));
        }
        let stamp = Stamp {
            caller: Some(caller),
            ..Stamp::default()
        };
        self.0 = Some(recycled(Layer::Stamped(stamp, std::mem::take(self))));
    }

    pub(crate) fn keep_span(&mut self, span: Span) {
        self.restamp(|stamp| stamp._root_span = Some(span));
    }

    pub(crate) fn set_arrival(&mut self, time: u64, calls: u32) {
        self.restamp(|stamp| stamp.arrival = Some((time, calls)));
    }

    #[inline]
    pub(crate) fn arrival(&self) -> Option<(u64, u32)> {
        self.stamp()?.arrival
    }

    pub(crate) fn set_accepted(&mut self) {
        self.restamp(|stamp| stamp.was_accepted = true);
    }

    #[inline]
    pub(crate) fn was_accepted(&self) -> bool {
        self.stamp().is_some_and(|it| it.was_accepted)
    }

    /// What stands for the sender of a call that the HTTP gateway has made in this process. It has no
    /// address.
    #[inline]
    pub(crate) fn gateway_peer(&self) -> Option<&'static Arc<Peer>> {
        static PEER: LazyLock<Arc<Peer>> = LazyLock::new(|| {
            Arc::new(Peer {
                addr: ([0; 4], 0).into(),
                is_silo: false,
                is_operator: false,
                certificate: None,
            })
        });
        matches!(self.caller(), Some(Caller::Client)).then(|| &*PEER)
    }

    /// Whether the call's trace is sampled, if it is in one.
    #[inline]
    pub(crate) fn is_sampled(&self) -> Option<bool> {
        self.pairs()?.is_sampled
    }

    /// Whether the call's turn is to have a span.
    #[inline]
    pub(crate) fn wants_span(&self) -> bool {
        self.is_sampled() == Some(true)
    }

    #[inline]
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        let found = self.iter().find(|(candidate, _)| *candidate == name);
        found.map(|(_, value)| value)
    }

    #[inline]
    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        let pairs = self.pairs().map_or(&[][..], |pairs| &pairs.list);
        pairs.iter().map(|(name, value)| (&**name, &**value))
    }

    pub(crate) fn to_pairs(&self) -> Vec<(String, String)> {
        self.pairs().map(|it| it.list.clone()).unwrap_or_default()
    }

    pub(crate) fn from_pairs(pairs: &[(String, String)]) -> Result<Self> {
        let mut headers = Self::default();
        for (name, value) in pairs {
            headers.set(name.clone(), value.clone())?;
        }
        Ok(headers)
    }

    /// Adds a header, or replaces the one of that name. Past a limit, nothing changes.
    pub(crate) fn set(&mut self, name: String, value: String) -> Result<()> {
        let others = || self.iter().filter(|(other, _)| *other != name);
        let bytes: usize = others().map(|(name, value)| name.len() + value.len()).sum();
        if others().count() >= Self::MAX_COUNT || bytes + name.len() + value.len() > Self::MAX_BYTES
        {
            let (count, bytes) = (Self::MAX_COUNT, Self::MAX_BYTES);
            let message = format_args!(
                "the header `{name}` takes the call past {count} headers or {bytes} bytes of them"
            );
            return Err(Error::not_run(ErrorKind::TooLarge, message));
        }
        let pairs = self.pairs_mut();
        if name == TraceParent::HEADER {
            pairs.is_sampled = TraceParent::parse(&value).map(TraceParent::is_sampled);
        }
        pairs.list.retain(|(other, _)| *other != name);
        pairs.list.push((name, value));
        Ok(())
    }

    fn pairs_mut(&mut self) -> &mut Pairs {
        let layer = (self.0).get_or_insert_with(|| Arc::new(Layer::Pairs(Pairs::default())));
        match Arc::make_mut(layer) {
            Layer::Pairs(pairs) => pairs,
            Layer::Stamped(_, under) => under.pairs_mut(),
        }
    }
}
