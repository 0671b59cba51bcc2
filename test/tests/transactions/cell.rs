//! A grain whose turns follow a script.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::future::try_join_all;
use orleans::prelude::*;
use orleans::{Durable, DurableMap, Fold, Journal};
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

/// The numbers that a script has read, in order.
pub type Ran = Result<Vec<i64>, CallError<String>>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Step {
    Add(i64),
    Read,
    /// Fails with an `App` error, which holds the cell's number.
    Refuse,
    Fail,
    Panic,
    Sleep(Duration),
    Deactivate,
    /// Counts a run under this name.
    Count(String),
    Join(u64, Vec<Step>),
    JoinAll(Vec<(u64, Vec<Step>)>),
    /// As `Join`, through a stateless worker.
    Relay(u64, Vec<Step>),
    JoinOnce(u64, String, Vec<Step>),
    /// As `Join`, but goes on whatever comes of the call.
    Try(u64, Vec<Step>),
    /// As `Join`, but drops the call after 10 ms.
    Abandon(u64, Vec<Step>),
    Spawn(u64, Vec<Step>),
    Send(u64, Vec<Step>),
    Plain(u64, Vec<Step>),
    Insert(String, i64),
    InsertBytes(String, usize),
    Remove(String),
    Get(String),
    Scan(Option<String>, usize),
    Append(i64),
    /// Reads the journal's sum and its length.
    Folded,
    Events(u64, usize),
    Open(String),
}

#[orleans::interface(name = "cell", key = u64)]
pub trait Cell {
    #[orleans(transaction)]
    async fn run(&mut self, steps: Vec<Step>) -> Result<Vec<i64>, CallError<String>>;
    /// The sum of its own number and those of `others`.
    #[orleans(transaction)]
    async fn total(&self, others: Vec<u64>) -> Result<i64>;
    #[orleans(transaction)]
    async fn add_all(&mut self, numbers: HashMap<String, i64>) -> Result<i64>;
    async fn plain(&mut self, steps: Vec<Step>) -> Result<Vec<i64>, CallError<String>>;
    async fn number(&self) -> i64;
    /// Reads the number outside any turn, every millisecond.
    async fn watch(&self) -> Updates<i64>;
}

#[orleans::interface(name = "relay", key = u64)]
pub trait Relay {
    /// Ends a millisecond after its call does, wherever that went.
    #[orleans(transaction)]
    async fn pass_and_rest(&self, to: u64, steps: Vec<Step>)
    -> Result<Vec<i64>, CallError<String>>;
    #[orleans(transaction)]
    async fn pass(&self, to: u64, steps: Vec<Step>) -> Result<Vec<i64>, CallError<String>>;
}

/// Counts that no transaction undoes.
#[derive(Clone, Default)]
pub struct Seen(Arc<Mutex<HashMap<String, usize>>>);

impl Seen {
    pub fn add(&self, name: &str) {
        *self.0.lock().unwrap().entry(name.to_owned()).or_default() += 1;
    }

    pub fn get(&self, name: &str) -> usize {
        self.0.lock().unwrap().get(name).copied().unwrap_or(0)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Sum(i64);

impl Fold for Sum {
    type Event = i64;

    fn apply(&mut self, event: &i64) {
        self.0 += event;
    }
}

pub struct CellGrain {
    cx: Context<Self>,
    number: Arc<Mutex<Durable<i64>>>,
    map: DurableMap<String, (i64, bytes::Bytes)>,
    journal: Journal<Sum>,
}

impl Grain for CellGrain {
    type Ref = CellRef;

    async fn activate(cx: Context<Self>) -> Result<Self> {
        cx.service::<Seen>()?.add("activations");
        Ok(Self {
            number: Arc::new(Mutex::new(cx.durable("number").await?)),
            map: cx.map("map").await?,
            journal: cx.journal("journal").await?,
            cx,
        })
    }
}

impl CellGrain {
    fn cell(&self, key: u64) -> CellRef {
        self.cx.grain(key)
    }

    fn get(&self) -> i64 {
        *self.number.lock().unwrap().get()
    }

    fn add(&self, amount: i64) -> Result<()> {
        self.number.lock().unwrap().update(|it| *it += amount)
    }

    async fn take(&mut self, step: Step) -> Ran {
        match step {
            Step::Add(amount) => self.add(amount)?,
            Step::Read => return Ok(vec![self.get()]),
            Step::Refuse => return Err(CallError::App(self.get().to_string())),
            Step::Fail => Err(Error::failed("as asked"))?,
            Step::Panic => panic!("as asked"),
            Step::Sleep(time) => sleep(time).await,
            Step::Deactivate => self.cx.deactivate(),
            Step::Count(name) => self.cx.service::<Seen>()?.add(&name),
            Step::Join(key, steps) => return self.cell(key).run(steps).await,
            Step::JoinAll(calls) => {
                let calls = calls.into_iter();
                let calls = Vec::from_iter(calls.map(|(key, steps)| self.cell(key).run(steps)));
                return Ok(try_join_all(calls).await?.concat());
            }
            Step::Relay(key, steps) => {
                return self.cx.grain::<RelayRef>(0_u64).pass(key, steps).await;
            }
            Step::JoinOnce(key, once, steps) => return self.cell(key).run(steps).once(once).await,
            Step::Try(key, steps) => drop(self.cell(key).run(steps).await),
            Step::Abandon(key, steps) => {
                drop(timeout(crate::ms(10), self.cell(key).run(steps)).await);
            }
            Step::Spawn(key, steps) => drop(tokio::spawn(self.cell(key).run(steps))),
            Step::Send(key, steps) => self.cell(key).run(steps).send().await?,
            Step::Plain(key, steps) => return self.cell(key).plain(steps).await,
            Step::Insert(key, value) => self.map.insert(&key, &(value, Default::default()))?,
            Step::InsertBytes(key, size) => self.map.insert(&key, &(0, vec![0; size].into()))?,
            Step::Remove(key) => self.map.remove(&key)?,
            Step::Get(key) => return Ok(Vec::from_iter(self.map.get(&key).await?.map(|it| it.0))),
            Step::Scan(after, limit) => {
                let entries = self.map.scan(after.as_ref(), limit).await?;
                assert!(entries.is_sorted_by(|a, b| a.0 < b.0));
                return Ok(entries.into_iter().map(|(_, value)| value.0).collect());
            }
            Step::Append(event) => return Ok(vec![self.journal.append(event)? as i64]),
            Step::Folded => return Ok(vec![self.journal.get().0, self.journal.len() as i64]),
            Step::Events(from, limit) => return Ok(self.journal.events(from, limit).await?),
            Step::Open(name) => {
                let mut value = self.cx.durable::<i64>(&name).await?;
                value.update(|it| *it += 1)?;
                return Ok(vec![*value.get()]);
            }
        }
        Ok(Vec::new())
    }
}

impl Cell for CellGrain {
    async fn run(&mut self, steps: Vec<Step>) -> Ran {
        self.plain(steps).await
    }

    async fn total(&self, others: Vec<u64>) -> Result<i64> {
        let others = others.into_iter().map(|key| self.cell(key).total(vec![]));
        Ok(self.get() + try_join_all(others).await?.iter().sum::<i64>())
    }

    async fn add_all(&mut self, numbers: HashMap<String, i64>) -> Result<i64> {
        self.add(numbers.values().sum()).map(|()| self.get())
    }

    async fn plain(&mut self, steps: Vec<Step>) -> Ran {
        let mut read = Vec::new();
        for step in steps {
            read.extend(self.take(step).await?);
        }
        Ok(read)
    }

    async fn number(&self) -> i64 {
        self.get()
    }

    async fn watch(&self) -> Updates<i64> {
        Updates::new(futures::stream::unfold(
            self.number.clone(),
            |number| async {
                sleep(crate::ms(1)).await;
                let now = *number.lock().unwrap().get();
                Some((now, number))
            },
        ))
    }
}

pub struct RelayGrain(Context<Self>);

impl Grain for RelayGrain {
    type Ref = RelayRef;

    fn options() -> GrainOptions {
        GrainOptions::new().stateless_workers(2)
    }

    async fn activate(cx: Context<Self>) -> Result<Self> {
        Ok(Self(cx))
    }
}

impl Relay for RelayGrain {
    async fn pass_and_rest(&self, to: u64, steps: Vec<Step>) -> Ran {
        let ran = self.pass(to, steps).await;
        sleep(crate::ms(1)).await;
        ran
    }
    async fn pass(&self, to: u64, steps: Vec<Step>) -> Ran {
        self.0.grain::<CellRef>(to).run(steps).await
    }
}
