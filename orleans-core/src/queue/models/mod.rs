//! Loom models of the shipped queues, with capacities small enough to fill and lap.
//!
//! ```text
//! RUSTFLAGS="--cfg orleans_loom" cargo test -p orleans-core --lib --target-dir target/loom models
//! ```
//!
//! Payloads are loom's cells, so reading one that was not properly published fails the model.
#![allow(clippy::arc_with_non_send_sync, reason = "loom runs on one thread")]

mod lane;
mod locks;
mod mailbox;
mod reply;
mod ring;

use std::rc::Rc;
use std::sync::Arc;

use loom::cell::Cell;
use loom::thread::{self, JoinHandle};

/// Explores every execution with at most `preemptions`, or `LOOM_MAX_PREEMPTIONS` if that is set.
fn check(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.check(model);
}

fn spawn<S: 'static, R: 'static>(
    shared: &Rc<S>,
    work: impl FnOnce(&S) -> R + 'static,
) -> JoinHandle<R> {
    let shared = shared.clone();
    thread::spawn(move || work(&shared))
}

type Item = Cell<u8>;

fn item(value: u8) -> Arc<Item> {
    Arc::new(Cell::new(value))
}

fn drain(pop: impl FnMut() -> Option<Arc<Item>>) -> Vec<u8> {
    std::iter::from_fn(pop).map(|item| item.get()).collect()
}

fn sorted(mut values: Vec<u8>) -> Vec<u8> {
    values.sort_unstable();
    values
}
