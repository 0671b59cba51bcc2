//! All that is known of a run: what callers saw, what silos noted, and what the store holds.

use std::collections::BTreeMap;
use std::ops::Range;

use orleans::{Error, Outcome};
use serde::{Deserialize, Serialize};

use super::clock::Time;
use super::journal::{Entry, Instance};

/// A counter's word that it has stored an increment.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Receipt {
    pub(super) count: u64,
    pub(super) instance: Instance,
    /// When the turn began.
    pub(super) began: Time,
    pub(super) ended: Time,
}

/// An [`Error`], in a form that a grain can return.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Failure {
    pub(super) kind: String,
    pub(super) outcome: String,
    pub(super) message: String,
}

impl Failure {
    pub(super) fn may_have_run(&self) -> bool {
        self.outcome != format!("{:?}", Outcome::NotRun)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            kind: format!("{:?}", error.kind()),
            outcome: format!("{:?}", error.outcome()),
            message: error.to_string(),
        }
    }
}

/// One increment, as its caller saw it.
#[derive(Clone, Debug)]
pub(super) struct Call {
    pub(super) id: u64,
    pub(super) key: u64,
    /// Whether another grain made it, on the caller's behalf.
    pub(super) is_relayed: bool,
    pub(super) began: Time,
    pub(super) ended: Time,
    pub(super) answer: Result<Receipt, Failure>,
}

/// Something that the agent did.
#[derive(Clone, Debug)]
pub(super) struct Event {
    pub(super) at: Time,
    pub(super) what: String,
    /// When every counter had answered again, if the agent waited for that.
    pub(super) recovered: Option<Time>,
}

#[derive(Debug, Default)]
pub(super) struct History {
    pub(super) span: Range<Time>,
    /// In the order of their ends.
    pub(super) calls: Vec<Call>,
    pub(super) journal: Vec<Entry>,
    /// Each counter as the database holds it, after the last silo has stopped.
    pub(super) stored: BTreeMap<u64, u64>,
    pub(super) events: Vec<Event>,
    /// A frozen silo, from the signal until it has rejoined.
    pub(super) freeze: Option<(usize, Range<Time>)>,
    /// How often a running silo was found to have joined again under a new name.
    pub(super) evictions: usize,
    /// Each silo's shards of the counters at the end.
    pub(super) shards: Vec<usize>,
    /// The resident bytes of each running silo, by its number.
    pub(super) memory: Vec<(Time, BTreeMap<usize, u64>)>,
    /// The calls that an overload offered, over those that were served during it.
    pub(super) overload: Option<f64>,

    /// Why the scenario could not be played to its end.
    pub(super) unfinished: Option<String>,
}

impl History {
    pub(super) fn memory_of(&self, silo: usize) -> impl Iterator<Item = (Time, u64)> {
        let samples = self.memory.iter();
        samples.filter_map(move |(at, sizes)| Some((*at, *sizes.get(&silo)?)))
    }
}
