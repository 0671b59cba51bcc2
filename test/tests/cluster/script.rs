//! What a test wants a turn to do, in a form that can cross silos.

use std::time::Duration;

use orleans::Schedule;
use orleans::prelude::*;
use serde::{Deserialize, Serialize};

use crate::grains::{CellGrain, CellRef, Journal, Name};
use crate::rig::until;

const AMPLE: Duration = Duration::from_secs(30);

#[derive(Clone, Serialize, Deserialize)]
pub enum Step {
    /// Calls a `&mut self` method of that grain. A failure goes into the journal.
    Write(u64, Vec<Step>),
    /// The same for a `&self` method.
    Read(u64, Vec<Step>),
    /// As `Write`, but drops the call once some turn is held.
    Abandon(u64, Vec<Step>),
    /// As `Write`, but lets the call time out.
    Outwait(u64, Vec<Step>),
    /// Waits for the latch.
    Hold,
    Note(u64),
    Deactivate,
    RemindEvery(Duration),
}

pub async fn perform(cx: &Context<CellGrain>, script: Vec<Step>) {
    let (silo, journal) = (
        cx.service::<Name>().unwrap().0,
        cx.service::<Journal>().unwrap(),
    );
    let cell = |key: u64| cx.grain::<CellRef>(key);
    let record = |result: Result<()>| journal.read().failures.extend(result.err());
    for step in script {
        match step {
            Step::Write(key, script) => record(cell(key).write(script).timeout(AMPLE).await),
            Step::Read(key, script) => record(cell(key).read(script).timeout(AMPLE).await),
            Step::Abandon(key, script) => {
                let journal = journal.clone();
                tokio::select! {
                    result = cell(key).write(script) => panic!("it was not held: {result:?}"),
                    () = until("a turn is held", async move || journal.read().held > 0) => {}
                }
            }
            Step::Outwait(key, script) => {
                let call = cell(key).write(script).timeout(Duration::from_secs(2));
                assert_eq!(call.await.unwrap_err().kind(), ErrorKind::Timeout);
            }
            Step::Hold => {
                journal.read().held += 1;
                journal.latch.acquire().await.unwrap().forget();
            }
            Step::Deactivate => cx.deactivate(),
            Step::Note(number) => journal.read().notes.push((silo, number)),
            Step::RemindEvery(period) => {
                record(cx.reminders().set("tick", Schedule::every(period)).await);
            }
        }
    }
}
