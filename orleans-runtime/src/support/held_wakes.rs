//! Wake-ups that wait for the end of a batch.
//!
//! Tokio keeps the last task that a worker woke in its LIFO slot, which no other worker can steal
//! from. If the lane then ran a turn that blocks, that task would be stuck with it. So a lane holds
//! its wake-ups until it is about to yield, in a queue that the watchdog can empty.

use std::cell::RefCell;
use std::future::poll_fn;
use std::mem;
use std::pin::pin;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Wake, Waker};

use orleans_core::queue::{Contentions, Lock, SpinLock, prefetch, prefetch_to_write};
use rtrb::{Consumer, Producer, PushError, RingBuffer};
use tokio::runtime::{Handle, RuntimeFlavor};

use super::{catch_panic, spare_wakers};

/// More than a batch of turns is likely to need. Past it, tasks are woken at once.
const CAPACITY: usize = 1024;
/// A batch that wakes more tasks than this has so many callers that they have left the cache.
const MANY_TASKS: usize = 128;

thread_local! {
    static PRODUCER: RefCell<Option<ProducerState>> = const { RefCell::new(None) };
}

struct ProducerState {
    wakers: Producer<Waker>,
    held: Arc<HeldWakes>,
}

/// Moves the task that this thread last woke or spawned to where other workers can steal it, by
/// spawning an empty task into tokio's LIFO slot.
///
/// Call it after a rare wake-up that doesn't go through [`wake`], if a turn may follow on this
/// thread.
pub(crate) fn share_last_woken() {
    if let Ok(runtime) = Handle::try_current()
        && runtime.runtime_flavor() != RuntimeFlavor::CurrentThread
    {
        runtime.spawn(async {});
    }
}

/// Wakes a task: at the end of the batch if this thread is running a lane, and otherwise now.
#[inline]
pub(crate) fn wake(waker: Waker) {
    // A waker's data is most likely a task's header, which waking will write to.
    prefetch_to_write(waker.data());
    let (mut waker, mut is_in_batch) = (Some(waker), false);
    let _ = PRODUCER.try_with(|producer| {
        if let Some(ProducerState { wakers, held }) = &mut *producer.borrow_mut() {
            is_in_batch = true;
            if !held.is_stuck.load(Relaxed)
                && let Some(Err(PushError::Full(unheld))) = waker.take().map(|it| wakers.push(it))
            {
                waker = Some(unheld);
            }
        }
    });
    if let Some(waker) = waker {
        wake_now(waker, is_in_batch);
    }
}

/// Whether this thread's batch holds a wake-up.
pub(crate) fn holds_any() -> bool {
    PRODUCER.with_borrow(|producer| producer.iter().any(|it| it.wakers.slots() < CAPACITY))
}

#[inline(never)]
fn wake_now(waker: Waker, is_in_batch: bool) {
    catch_panic(|| waker.wake());
    if is_in_batch {
        share_last_woken();
    }
}

/// Has every wake-up of `task` go through [`wake`]. It is for tasks that many grains depend on and
/// that turns wake by other means, such as a channel.
pub(crate) async fn woken_between_turns<T>(task: impl Future<Output = T>) -> T {
    struct HeldWaker(Waker);

    impl Wake for HeldWaker {
        fn wake(self: Arc<Self>) {
            self.wake_by_ref();
        }

        fn wake_by_ref(self: &Arc<Self>) {
            wake(self.0.clone());
        }
    }

    // A task keeps one waker for life.
    let own = poll_fn(|cx| Poll::Ready(cx.waker().clone())).await;
    let held = Waker::from(Arc::new(HeldWaker(own)));
    let mut task = pin!(task);
    poll_fn(|_| task.as_mut().poll(&mut Context::from_waker(&held))).await
}

/// The end of the queue of wakers that the lane's task pushes to.
pub(crate) struct WakeProducer(Option<ProducerState>);

/// The end of the queue of wakers that the lane's task and the watchdog both empty.
pub(crate) struct HeldWakes {
    /// Only the end of a batch waits for it, and only a retired task has a rival there.
    wakers: SpinLock<Consumer<Waker>>,
    /// Set once the lane's task has been replaced, since its batch may never end.
    is_stuck: AtomicBool,
}

pub(crate) fn new() -> (WakeProducer, Arc<HeldWakes>) {
    let (wakers, consumer) = RingBuffer::new(CAPACITY);
    let held = Arc::new(HeldWakes {
        wakers: SpinLock::new(consumer, &Contentions::default()),
        is_stuck: AtomicBool::new(false),
    });
    let producer = ProducerState {
        wakers,
        held: held.clone(),
    };
    (WakeProducer(Some(producer)), held)
}

impl WakeProducer {
    /// Runs `batch`, and holds whatever it passes to [`wake`].
    #[inline(always)]
    pub(crate) fn during<T>(&mut self, batch: impl FnOnce() -> T) -> T {
        PRODUCER.with_borrow_mut(|producer| mem::swap(producer, &mut self.0));
        let result = batch();
        PRODUCER.with_borrow_mut(|producer| mem::swap(producer, &mut self.0));
        result
    }
}

impl HeldWakes {
    /// Has later wake-ups go out at once. One that races with this needs another
    /// [`try_release`](Self::try_release).
    pub(crate) fn stop_holding(&self) {
        self.is_stuck.store(true, Relaxed);
    }

    /// Wakes the held tasks at the end of a batch, and says which they were. If there are several,
    /// the wakers that are of the same kind as `spare_if_like` become [`spare_wakers`].
    pub(crate) fn release(&self, spare_if_like: Option<&Waker>) -> Woken {
        self.wakers.with(|held| wake_all(held, spare_if_like))
    }

    /// Wakes the held tasks of a batch that is stuck, unless it is doing so itself.
    pub(crate) fn try_release(&self) {
        self.wakers.try_with(|held| wake_all(held, None));
    }
}

#[inline]
fn wake_all(held: &mut Consumer<Waker>, spare_if_like: Option<&Waker>) -> Woken {
    let mut woken = Woken::None;
    let count = held.slots();
    let spared = spare_if_like.filter(|_| count > 1).map(Waker::vtable);
    for waker in held.read_chunk(count).into_iter().flatten() {
        if count > MANY_TASKS {
            // The task's future follows its header, and tokio is about to poll it.
            (1..=4).for_each(|line| prefetch(waker.data().wrapping_byte_add(64 * line)));
        }
        woken = match woken {
            Woken::None => Woken::One(waker.data().addr()),
            _ => Woken::Several,
        };
        if spared.is_some_and(|kind| ptr::eq(kind, waker.vtable())) {
            catch_panic(|| waker.wake_by_ref());
            spare_wakers::keep(waker);
        } else {
            catch_panic(|| waker.wake());
        }
    }
    woken
}

impl Drop for HeldWakes {
    fn drop(&mut self) {
        self.release(None);
    }
}

/// The tasks that a batch woke.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Woken {
    None,
    /// The address tells one task from another.
    One(usize),
    Several,
}

impl Woken {
    #[inline]
    pub(crate) fn only_task(self) -> Option<usize> {
        match self {
            Self::One(task) => Some(task),
            Self::None | Self::Several => None,
        }
    }
}
