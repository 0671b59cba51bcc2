//! `orleans turns`, and the chain of calls that each turn waits on.

use std::collections::HashMap;

use orleans_runtime::__private::inspect::{self, KeyForm};
use orleans_runtime::operator::{AwaitedCall, RunningTurn};
use serde::Serialize;

use crate::cluster::Connection;
use crate::failure::Result;
use crate::interfaces::PATIENCE;
use crate::terminal::{self, table, to_json};

const LONGEST_CHAIN: usize = 32;

#[derive(Serialize)]
pub(crate) struct Turn {
    silo: String,
    interface: String,
    key: String,
    method: String,
    age_seconds: f64,
    queued: u64,
    /// The call that it waits for, the one that the turn of that grain waits for, and so on.
    chain: Vec<AwaitedCall>,
    /// What the last of the chain waits for.
    waits_for: End,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum End {
    Io,
    Thread,
    Cycle,
    /// The call is on its way, its grain's silo did not answer, or the chain is too long to follow.
    Unknown,
}

pub(crate) async fn run(connection: &Connection, json: bool) -> Result {
    let client = connection.open_for_calls().await?;
    let mut turns = chained(&client.turns().await?);
    let (interfaces, _) = inspect::cluster_interfaces(&client, PATIENCE).await?;
    let retype = |interface: &str, key: &mut String| {
        let found = interfaces.iter().find(|it| it.name == interface);
        *key = found.map_or(KeyForm::Other, |it| it.key_form).typed(key);
    };
    for turn in &mut turns {
        retype(&turn.interface, &mut turn.key);
        turn.chain
            .iter_mut()
            .for_each(|call| retype(&call.interface, &mut call.key));
    }
    let header = ["TURN", "WAITS FOR", "SILO", "AGE", "QUEUED"];
    Ok(terminal::print(match json {
        true => turns.iter().map(to_json).collect(),
        false => table(header, 3, turns.iter().map(Turn::cells)),
    })?)
}

/// `turns` are the whole cluster's, oldest first.
pub(crate) fn chained(turns: &[RunningTurn]) -> Vec<Turn> {
    let mut of_grain = HashMap::<_, Vec<_>>::new();
    for turn in turns {
        of_grain
            .entry((&turn.interface, &turn.key))
            .or_default()
            .push(turn);
    }
    // A call that is not running is queued behind the grain's oldest turn.
    let serving = |call: &AwaitedCall| {
        let turns = of_grain.get(&(&call.interface, &call.key))?;
        turns
            .iter()
            .find(|it| it.method == call.method)
            .or(turns.first())
            .copied()
    };
    let turn = |first: &RunningTurn| {
        let (mut chain, mut seen) = (Vec::new(), vec![first]);
        let waits_for = loop {
            let last = seen[seen.len() - 1];
            let Some(call) = &last.waits_for else {
                break if last.holds_thread {
                    End::Thread
                } else {
                    End::Io
                };
            };
            chain.push(call.clone());
            match serving(call) {
                Some(next) if seen.contains(&next) => break End::Cycle,
                Some(next) if chain.len() < LONGEST_CHAIN => seen.push(next),
                _ => break End::Unknown,
            }
        };
        let RunningTurn {
            silo,
            interface,
            key,
            method,
            age,
            queued,
            ..
        } = first.clone();
        Turn {
            silo,
            interface,
            key,
            method,
            age_seconds: age.as_secs_f64(),
            queued,
            chain,
            waits_for,
        }
    };
    turns.iter().map(turn).collect()
}

impl Turn {
    fn cells(&self) -> [String; 5] {
        let calls = self
            .chain
            .iter()
            .map(|it| format!("{}/{}.{}", it.interface, it.key, it.method));
        let end = match self.waits_for {
            End::Io => Some("the store, a timer or IO"),
            End::Thread => Some("nothing: it holds its thread"),
            End::Cycle => Some("a deadlock"),
            End::Unknown => None,
        };
        [
            format!("{}/{}.{}", self.interface, self.key, self.method),
            Vec::from_iter(calls.chain(end.map(str::to_owned))).join(" > "),
            self.silo.clone(),
            format!("{:.1}s", self.age_seconds),
            self.queued.to_string(),
        ]
    }
}
