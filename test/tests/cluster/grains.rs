//! A grain that writes down, outside every silo, what happens to it.
#![allow(clippy::disallowed_types, reason = "a test's lock need not be counted")]

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use orleans::prelude::*;
use orleans::{DeactivationReason, Reminder};
use tokio::sync::Semaphore;

use crate::script::{Step, perform};

pub struct Name(pub &'static str);

#[derive(Clone)]
pub struct Journal {
    pages: Arc<Mutex<Pages>>,
    /// Each permit lets one `hold` go on.
    pub latch: Arc<Semaphore>,
}

#[derive(Default)]
pub struct Pages {
    /// How many instances each grain has.
    live: HashMap<u64, u32>,
    /// How often a grain was activated while it had an instance.
    pub overlaps: u32,
    pub activations: u32,
    pub added: u64,
    pub held: u32,
    pub cancelled: u32,
    pub reasons: Vec<DeactivationReason>,
    pub notes: Vec<(&'static str, u64)>,
    /// Of the calls that scripts have made.
    pub failures: Vec<Error>,
    /// Where reminders ticked, and for which grain.
    pub ticks: Vec<(&'static str, u64)>,
}

impl Default for Journal {
    fn default() -> Self {
        Self {
            pages: Arc::default(),
            latch: Arc::new(Semaphore::new(0)),
        }
    }
}

impl Journal {
    pub fn read(&self) -> MutexGuard<'_, Pages> {
        self.pages.lock().unwrap()
    }
}

#[orleans::interface(name = "cell", key = u64)]
pub trait Cell {
    async fn silo(&self) -> String;
    async fn add(&mut self);
    /// Adds here, and then in each of `rest`, which must not hold this grain.
    async fn add_along(&self, rest: Vec<u64>) -> Result<()>;
    async fn note(&mut self, number: u64);
    /// Waits for the latch, and then asks `then` where it is.
    async fn hold(&mut self, then: Option<CellRef>) -> Result<String>;
    async fn header(&self, through: Option<CellRef>) -> Result<Option<String>>;
    async fn await_cancellation(&self, through: Option<CellRef>) -> Result<()>;
    async fn write(&mut self, script: Vec<Step>);
    async fn read(&self, script: Vec<Step>);
}

pub struct CellGrain {
    cx: Context<Self>,
    silo: &'static str,
    journal: Arc<Journal>,
}

impl Grain for CellGrain {
    type Ref = CellRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        let (silo, journal) = (cx.service::<Name>()?.0, cx.service::<Journal>()?);
        let mut pages = journal.read();
        let live = pages.live.entry(*cx.key()).or_default();
        *live += 1;
        pages.overlaps += u32::from(*live > 1);
        pages.activations += 1;
        drop(pages);
        Ok(Self { cx, silo, journal })
    }

    async fn on_reminder(&mut self, _: Reminder) -> Result<()> {
        self.journal.read().ticks.push((self.silo, *self.cx.key()));
        Ok(())
    }

    async fn on_deactivate(&mut self, reason: DeactivationReason) -> Result<()> {
        self.journal.read().reasons.push(reason);
        Ok(())
    }
}

impl Drop for CellGrain {
    fn drop(&mut self) {
        *self.journal.read().live.entry(*self.cx.key()).or_default() -= 1;
    }
}

impl Cell for CellGrain {
    async fn silo(&self) -> String {
        self.silo.to_owned()
    }

    async fn write(&mut self, script: Vec<Step>) {
        perform(&self.cx, script).await;
    }

    async fn read(&self, script: Vec<Step>) {
        perform(&self.cx, script).await;
    }

    async fn add(&mut self) {
        tokio::task::yield_now().await;
        self.journal.read().added += 1;
    }

    async fn add_along(&self, mut rest: Vec<u64>) -> Result<()> {
        self.journal.read().added += 1;
        match rest.pop() {
            Some(next) => self.cx.grain::<CellRef>(next).add_along(rest).await,
            None => Ok(()),
        }
    }

    async fn note(&mut self, number: u64) {
        self.journal.read().notes.push((self.silo, number));
    }

    async fn hold(&mut self, then: Option<CellRef>) -> Result<String> {
        self.journal.read().held += 1;
        self.journal.latch.acquire().await.unwrap().forget();
        match then {
            Some(other) => other.silo().await,
            None => Ok(self.silo.to_owned()),
        }
    }

    async fn header(&self, through: Option<CellRef>) -> Result<Option<String>> {
        match through {
            Some(other) => other.header(None).await,
            None => Ok(orleans::call::header("tenant")),
        }
    }

    async fn await_cancellation(&self, through: Option<CellRef>) -> Result<()> {
        if let Some(other) = through {
            tokio::select! {
                result = other.await_cancellation(None) => return result,
                () = orleans::call::cancelled() => {}
            }
        } else {
            self.journal.read().held += 1;
            orleans::call::cancelled().await;
        }
        self.journal.read().cancelled += 1;
        Ok(())
    }
}
