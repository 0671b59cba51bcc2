//! Calls on their way to one peer. They outlive any one connection to it.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::AcqRel;
use std::task::{Context, Poll};
use std::time::Duration;

use orleans_core::Result;
use tokio::sync::mpsc;
use tokio::time::{Instant, Sleep};

use super::OutboundShare;
use super::send_windows::SendWindows;
use crate::config::overloaded;
use crate::engine::{Charge, Envelope, GrainEntry, OutboundCall, expired_in_queue};

/// How many one-way calls may wait for room, beyond the bound on calls.
const MAX_WAITING_SENDERS: usize = 65_536;
/// Finding a cancelled call means looking at every call. With more than this many, that is done
/// once in [`SEARCH_PAUSE`] at most.
const SHORT_SEARCH: usize = 256;
pub(super) const SEARCH_PAUSE: Duration = Duration::from_millis(20);
/// Calls that wait this long are charged to their silo's budget, this many bytes of them at a time.
const MEASURE_AFTER: Duration = Duration::from_millis(20);
const MEASURED_AT_ONCE: usize = 4 << 20;

/// A call to a grain elsewhere. Its envelope keeps the arguments, in case it must be sent again.
pub(crate) struct RemoteCall {
    pub(crate) target: Arc<GrainEntry>,
    pub(crate) envelope: Envelope,
    /// Lets a silo count the calls that it must see answered before it stops.
    pub(crate) outstanding: Option<Arc<()>>,
    /// Set if a turn waits for it.
    pub(crate) outbound_call: Option<Box<OutboundCall>>,
    /// Set once a silo has counted its arguments.
    pub(crate) charge: Option<Charge>,
}

impl RemoteCall {
    #[inline]
    pub(crate) fn new(target: Arc<GrainEntry>, envelope: Envelope) -> Self {
        Self {
            target,
            envelope,
            outstanding: None,
            outbound_call: None,
            charge: None,
        }
    }
}

/// Puts calls into an [`Outbox`], from any thread.
pub(crate) struct Submitter {
    /// `None` only wakes the receiver.
    channel: mpsc::UnboundedSender<Option<RemoteCall>>,
    has_cancelled: Arc<AtomicBool>,
}

impl Submitter {
    /// If the outbox is gone, the call fails as `ShuttingDown`.
    #[inline]
    pub(crate) fn submit(&self, call: RemoteCall) {
        let _ = self.channel.send(Some(call));
    }

    /// Hints that some call's caller has stopped waiting.
    pub(crate) fn note_cancellation(&self) {
        // Pairs with the swap in `discard_cancelled`, which then sees the call cancelled.
        if !self.has_cancelled.swap(true, AcqRel) {
            let _ = self.channel.send(None);
        }
    }
}

/// The calls that are known not to have run, in order.
///
/// The channel needs no bound, because its owner always keeps emptying it into the queue, which has
/// one: a connection does so as it runs, and [`Outbox::queue_during`] while there is none.
pub(crate) struct Outbox {
    channel: mpsc::UnboundedReceiver<Option<RemoteCall>>,
    /// Received, and not yet admitted.
    arrivals: Vec<Option<RemoteCall>>,
    queue: VecDeque<RemoteCall>,
    max_calls: usize,
    has_cancelled: Arc<AtomicBool>,
    next_search: Pin<Box<Sleep>>,
    is_search_owed: bool,
    pub(super) share: OutboundShare,
    /// Set while calls wait that may not have been charged.
    next_measuring: Option<Pin<Box<Sleep>>>,
    /// Whether a call has come since all were last charged.
    has_unmeasured: bool,
}

/// The submitter is gone, and every call with it.
pub(crate) struct Unwanted;

impl Outbox {
    pub(crate) fn new(max_calls: usize) -> (Submitter, Self) {
        let (sender, receiver) = mpsc::unbounded_channel();
        let has_cancelled = Arc::<AtomicBool>::default();
        let outbox = Self {
            channel: receiver,
            arrivals: Vec::new(),
            queue: VecDeque::new(),
            max_calls,
            has_cancelled: has_cancelled.clone(),
            next_search: Box::pin(tokio::time::sleep(Duration::ZERO)),
            is_search_owed: false,
            share: OutboundShare::default(),
            next_measuring: None,
            has_unmeasured: false,
        };
        let submitter = Submitter {
            channel: sender,
            has_cancelled,
        };
        (submitter, outbox)
    }

    /// Runs `task` while there is no connection. Calls that come meanwhile are queued, unless
    /// `screen` fails them.
    pub(crate) async fn queue_during<T>(
        &mut self,
        task: impl Future<Output = T>,
        screen: impl Fn(&RemoteCall) -> Result<()>,
    ) -> Result<T, Unwanted> {
        let mut task = pin!(task);
        poll_fn(|cx| {
            self.receive(cx)?;
            self.discard_cancelled(cx, 0);
            self.admit(0, &screen);
            self.measure_waiting(cx, &mut SendWindows::default());
            task.as_mut().poll(cx).map(Ok)
        })
        .await
    }

    /// Returns once a call is queued.
    pub(crate) async fn wait_for_calls(&mut self) -> Result<(), Unwanted> {
        poll_fn(|cx| {
            self.receive(cx)?;
            self.admit(0, |_| Ok(()));
            match self.is_empty() {
                true => Poll::Pending,
                false => Poll::Ready(Ok(())),
            }
        })
        .await
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// Hands over every queued call, to be failed or sent elsewhere.
    pub(crate) fn take_all(&mut self) -> VecDeque<RemoteCall> {
        std::mem::take(&mut self.queue)
    }

    /// Puts calls that did not run back before all others. They must be in their old order.
    pub(crate) fn put_back(&mut self, calls: impl DoubleEndedIterator<Item = RemoteCall>) {
        self.has_unmeasured = true;
        calls.rev().for_each(|call| self.queue.push_front(call));
    }

    /// Empties the channel. What was in it then awaits [`Self::admit`].
    pub(super) fn receive(&mut self, cx: &mut Context<'_>) -> Result<(), Unwanted> {
        loop {
            match (self.channel).poll_recv_many(cx, &mut self.arrivals, usize::MAX) {
                Poll::Ready(0) if self.arrivals.is_empty() && self.queue.is_empty() => {
                    return Err(Unwanted);
                }
                Poll::Ready(0) | Poll::Pending => return Ok(()),
                Poll::Ready(_) => {}
            }
        }
    }

    /// Queues what has been received, or refuses it if there are too many calls.
    pub(super) fn admit(&mut self, in_flight: usize, screen: impl Fn(&RemoteCall) -> Result<()>) {
        // Their callers may be on other cores.
        (self.arrivals.iter().flatten().take(SHORT_SEARCH))
            .for_each(|call| call.envelope.0.prefetch());
        for call in self.arrivals.drain(..).flatten() {
            let limit = match call.envelope.request() {
                _ if call.envelope.0.route.was_accepted => usize::MAX,
                Some(request) if request.one_way => {
                    self.max_calls.saturating_add(MAX_WAITING_SENDERS)
                }
                _ => self.max_calls,
            };
            if self.queue.len() + in_flight >= limit {
                let error = overloaded("max_calls_per_connection", self.max_calls);
                call.envelope.fail(error);
            } else if let Err(error) = screen(&call) {
                call.envelope.fail(error);
            } else {
                self.has_unmeasured = true;
                self.queue.push_back(call);
            }
        }
    }

    /// Charges the calls that have had to wait, here or in `windows`, and refuses those that their
    /// silo's budget has no room for.
    #[inline]
    pub(super) fn measure_waiting(&mut self, cx: &mut Context<'_>, windows: &mut SendWindows) {
        if self.queue.is_empty() && windows.len() == 0 {
            (self.next_measuring, self.has_unmeasured) = (None, false);
        } else if self.has_unmeasured {
            self.measure_when_due(cx, windows);
        }
    }

    #[inline(never)]
    fn measure_when_due(&mut self, cx: &mut Context<'_>, windows: &mut SendWindows) {
        let pause = || Box::pin(tokio::time::sleep(MEASURE_AFTER));
        let due = self.next_measuring.get_or_insert_with(pause);
        if due.as_mut().poll(cx).is_pending() {
            return;
        }
        let (calls, mut encoded) = (self.take_all(), 0);
        let mut measure = |call| match encoded < MEASURED_AT_ONCE {
            true => self.share.measure(call, &mut encoded),
            false => Some(call),
        };
        windows.review(&mut measure);
        self.queue = calls.into_iter().filter_map(measure).collect();
        match encoded < MEASURED_AT_ONCE {
            true => (self.next_measuring, self.has_unmeasured) = (None, false),
            false => cx.waker().wake_by_ref(),
        }
    }

    /// Whether there is a call to send, and room for it.
    pub(super) fn has_next(&self, in_flight: usize) -> bool {
        !self.queue.is_empty() && self.has_room(in_flight)
    }

    pub(super) fn has_room(&self, in_flight: usize) -> bool {
        in_flight < self.max_calls
    }

    /// The oldest call, if there is room for it and it is wanted.
    #[inline(always)]
    pub(super) fn next_if(
        &mut self,
        in_flight: usize,
        is_wanted: impl FnOnce(&RemoteCall) -> bool,
    ) -> Option<RemoteCall> {
        match self.has_room(in_flight) && is_wanted(self.queue.front()?) {
            true => self.queue.pop_front(),
            false => None,
        }
    }

    /// Drops cancelled calls if a search is due, and says so: those in flight need one too.
    pub(super) fn discard_cancelled(&mut self, cx: &mut Context<'_>, in_flight: usize) -> bool {
        self.is_search_owed |= self.has_cancelled.swap(false, AcqRel);
        if !self.is_search_owed {
            return false;
        }
        if self.queue.len() + in_flight > SHORT_SEARCH {
            if self.next_search.as_mut().poll(cx).is_pending() {
                return false;
            }
            let next = Instant::now() + SEARCH_PAUSE;
            self.next_search.as_mut().reset(next);
        }
        self.is_search_owed = false;
        for call in self.take_all() {
            if call.envelope.is_cancelled() {
                call.envelope
                    .fail(call.target.explained(expired_in_queue()));
            } else {
                self.queue.push_back(call);
            }
        }
        true
    }

    /// Frees the memory that a burst took.
    pub(super) fn shrink(&mut self) {
        self.arrivals.shrink_to(SHORT_SEARCH);
        self.queue.shrink_to(SHORT_SEARCH.max(2 * self.queue.len()));
    }
}
