//! What a test and its grains tell each other. Each is `Copy`, so that closures can just use it.

use std::any::Any;
use std::sync::{Condvar, Mutex};

use tokio::sync::watch;

use super::{Act, PATIENCE, act};

/// Keeps `value` for good, where a leak checker can see that this is meant.
pub fn forever<T: Send + Sync + 'static>(value: T) -> &'static T {
    static KEPT: Mutex<Vec<&'static (dyn Any + Send + Sync)>> = Mutex::new(Vec::new());
    let value = &*Box::leak(Box::new(value));
    KEPT.lock().unwrap().push(value);
    value
}

/// Holds turns until the test opens it.
#[derive(Clone, Copy)]
pub struct Gate {
    arrivals: &'static watch::Sender<usize>,
    for_tasks: &'static watch::Sender<bool>,
    for_threads: &'static (Mutex<(usize, bool)>, Condvar),
}

impl Gate {
    pub fn new() -> Self {
        Self {
            arrivals: forever(watch::Sender::new(0)),
            for_tasks: forever(watch::Sender::new(false)),
            for_threads: forever(Default::default()),
        }
    }

    pub async fn pass(self) {
        self.arrivals.send_modify(|arrivals| *arrivals += 1);
        let mut is_open = self.for_tasks.subscribe();
        is_open.wait_for(|is_open| *is_open).await.unwrap();
    }

    /// Like `pass`, but it keeps its thread, and wakes no task.
    pub fn block(self) {
        let (state, opened) = self.for_threads;
        let mut state = state.lock().unwrap();
        state.0 += 1;
        drop(opened.wait_timeout_while(state, 2 * PATIENCE, |(_, is_open)| !*is_open));
    }

    /// Waits until a thread is blocked here, without help from the runtime.
    pub fn blocked(self) {
        while self.for_threads.0.lock().unwrap().0 == 0 {
            std::thread::sleep(super::ms(1));
        }
    }

    pub fn act(self) -> Act {
        act(move |_| self.pass())
    }

    pub fn blocking_act(self) -> Act {
        act(move |_| async move { self.block() })
    }

    pub fn open(self) {
        self.for_threads.0.lock().unwrap().1 = true;
        self.for_threads.1.notify_all();
        self.for_tasks.send_replace(true);
    }

    pub fn arrivals(self) -> usize {
        *self.arrivals.borrow()
    }

    pub async fn reached(self, times: usize) {
        let mut arrivals = self.arrivals.subscribe();
        arrivals.wait_for(|so_far| *so_far >= times).await.unwrap();
    }
}

/// What happened, in order.
#[derive(Clone, Copy)]
pub struct Log(&'static watch::Sender<Vec<String>>);

impl Default for Log {
    fn default() -> Self {
        Self(forever(watch::Sender::default()))
    }
}

impl Log {
    pub fn push(self, event: impl ToString) {
        self.0.send_modify(|events| events.push(event.to_string()));
    }

    pub fn act(self, event: impl ToString) -> Act {
        let event = event.to_string();
        act(move |_| async move { self.push(event) })
    }

    /// Logs `event` when it is dropped.
    pub fn on_drop(self, event: impl ToString) -> Noted {
        Noted(self, event.to_string())
    }

    pub fn events(self) -> Vec<String> {
        self.0.borrow().clone()
    }

    pub fn has(self, event: &str) -> bool {
        self.0.borrow().iter().any(|seen| seen == event)
    }

    pub async fn sees(self, event: &str) {
        let mut events = self.0.subscribe();
        while !self.has(event) {
            events.changed().await.unwrap();
        }
    }
}

pub struct Noted(Log, String);

impl Drop for Noted {
    fn drop(&mut self) {
        self.0.push(&self.1);
    }
}
