//! The turns that are running. The fields are on the wire.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::engine::Node;
use crate::engine::survey::{Sighting, Wait, running_turns};

const MOST_TURNS: usize = 1000;

/// A turn that has begun and not ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunningTurn {
    /// The address of its silo, or else that silo's id.
    #[serde(default)]
    pub silo: String,
    /// Its grain's interface.
    pub interface: String,
    /// Its grain's key, in the text form.
    pub key: String,
    /// The method or hook.
    pub method: String,
    /// It has run for at least this long. That is exact for a method in a silo that counts them.
    pub age: Duration,
    /// How many calls wait in its grain's mailbox.
    pub queued: u64,
    /// One of the calls that it has made, if it waits for any. Otherwise it waits for the store, a timer or IO.
    pub waits_for: Option<AwaitedCall>,
    /// Whether it waits for nothing, but blocks its thread or computes.
    pub holds_thread: bool,
}

/// A call that a turn waits for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AwaitedCall {
    /// The interface of the grain that it calls.
    pub interface: String,
    /// That grain's key, in the text form.
    pub key: String,
    /// The method.
    pub method: String,
}

pub(super) async fn turns(node: &Arc<Node>) -> Vec<RunningTurn> {
    let turn = |Sighting {
                    entry,
                    turn,
                    age,
                    wait,
                }| RunningTurn {
        silo: String::new(),
        interface: entry.interface().name.to_owned(),
        key: entry.key().to_owned(),
        method: turn.to_owned(),
        age,
        queued: entry.occupancy() as u64,
        holds_thread: matches!(wait, Wait::Thread),
        waits_for: match wait {
            Wait::Call(grain, method) => Some(AwaitedCall {
                interface: grain.interface().name.to_owned(),
                key: grain.key().to_owned(),
                method: method.name.to_owned(),
            }),
            Wait::Other | Wait::Thread => None,
        },
    };
    running_turns(node)
        .await
        .into_iter()
        .take(MOST_TURNS)
        .map(turn)
        .collect()
}
