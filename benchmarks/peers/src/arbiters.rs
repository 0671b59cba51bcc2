//! actix's threads, as the host of a load.

use actix::{Arbiter, ArbiterHandle, System, SystemRunner};
use orleans_bench::load::{Host, Task};

pub struct Arbiters {
    arbiters: Vec<Arbiter>,
    _system: SystemRunner,
}

impl Arbiters {
    pub fn new(count: usize) -> Self {
        let _system = System::new();
        Self {
            arbiters: (0..count).map(|_| Arbiter::new()).collect(),
            _system,
        }
    }

    /// The arbiter of the caller numbered `index`.
    pub fn of(&self, index: usize) -> &Arbiter {
        &self.arbiters[index % self.arbiters.len()]
    }

    pub fn handles(&self) -> impl Iterator<Item = ArbiterHandle> {
        self.arbiters.iter().map(Arbiter::handle)
    }
}

impl Host for Arbiters {
    fn spawn(&self, caller: usize, task: Task) {
        self.of(caller).spawn(task);
    }
}

impl Drop for Arbiters {
    fn drop(&mut self) {
        for arbiter in self.arbiters.drain(..) {
            arbiter.stop();
            // Its actors are dropped before the next load is measured. A panic was already printed.
            let _ = arbiter.join();
        }
    }
}
