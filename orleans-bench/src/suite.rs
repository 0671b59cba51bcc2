//! A silo and the scenarios to measure on it.

use std::fmt;
use std::process::ExitCode;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use orleans::{Client, SiloBuilder};

use crate::command::{self, Place, Scenario};
use crate::load::{Step, steps};

/// A silo, and named scenarios to measure on it. [`main!`](crate::main) runs it.
#[must_use]
pub struct Suite {
    silo: Box<dyn Fn() -> SiloBuilder>,
    scenarios: Vec<Scenario>,
}

impl Suite {
    /// A suite without scenarios. Each scenario will get a new silo from `silo`.
    ///
    /// The silo runs as a deployed one does: it gets a listener and the admin port on free ports of
    /// loopback, and a temporary SQLite file unless it has a store. It also gets a new cluster
    /// name, so that it joins no other silo. A `custom_store` has been opened for its cluster
    /// already, so never give it one that other silos use.
    pub fn new(silo: impl Fn() -> SiloBuilder + 'static) -> Self {
        Self {
            silo: Box::new(silo),
            scenarios: Vec::new(),
        }
    }

    /// Adds a scenario, whose `name` has only letters, digits, `-`, `_` and `.`.
    ///
    /// `set_up` is given a client and the number of a caller, from 0, and makes that caller's
    /// state. It is not measured. Each caller then awaits `step` on its state, again and again.
    /// A report counts one step as one call, and one that returns an error or panics as a failure.
    pub fn scenario<S, F>(
        mut self,
        name: &str,
        set_up: impl AsyncFn(Client, u64) -> Result<S> + 'static,
        step: F,
    ) -> Self
    where
        S: Send + 'static,
        F: AsyncFn(&mut S) -> Result<()> + for<'a> Step<'a, S> + Clone + Send + 'static,
    {
        let start = move |place: Place| {
            let states = (0..place.callers).map(|caller| set_up(place.client.clone(), caller));
            let states = place
                .runtime()
                .block_on(async { try_join_all(states).await });
            let callers = steps(states.context("the set-up failed")?, step.clone());
            Ok(place.load(callers))
        };
        self.scenarios.push(Scenario {
            name: name.to_owned(),
            start: Box::new(start),
        });
        self
    }

    /// Does what the process's arguments ask for. The status is 2 after an error.
    ///
    /// Under `cargo bench` it measures the scenarios, and under `cargo test` it runs a few steps
    /// of each. Allocations are counted only if [`main!`](crate::main) has called it.
    pub fn run(self) -> ExitCode {
        command::main(&self.silo, &self.scenarios)
    }
}

impl fmt::Debug for Suite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Vec::from_iter(self.scenarios.iter().map(|scenario| &scenario.name));
        f.debug_struct("Suite")
            .field("scenarios", &names)
            .finish_non_exhaustive()
    }
}
