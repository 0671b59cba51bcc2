//! A process that runs slices of load on command, for `compare`.
//!
//! It speaks JSON lines: it says its [`PROTOCOL`], and then answers each [`Request`] with a
//! [`Reply`] until its input closes. Other releases speak this too, so it may only grow.

use std::collections::hash_map::{Entry, HashMap};
use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::load::{Load, Sample};
use crate::usage::take_stdout;

/// The version of the protocol.
pub const PROTOCOL: u32 = 1;
/// What every release answers to a mode that it lacks, so the text must not change.
pub const NO_SUCH_MODE: &str = "it has no such mode";

/// Asks for one slice. The first of a mode starts it, and is its warm-up.
#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    /// A mode of `concurrent-ping`, or a scenario.
    pub mode: String,
    /// How long to call.
    pub length: Duration,
    /// Each caller is to make this many calls instead, and nothing is to be timed. The first
    /// release ignores it.
    #[serde(default)]
    pub calls_each: Option<u64>,
}

/// What the slice measured.
pub type Reply = Result<Sample, String>;

/// Answers requests. `start` starts a mode, or gives `None` if there is no such mode.
pub fn serve(start: impl Fn(&str) -> Option<Result<Load>>) -> Result<()> {
    // What a grain prints must not be taken for a reply.
    let mut output = take_stdout().context("cannot take over standard output")?;
    writeln!(output, "{PROTOCOL}")?;
    let mut loads = HashMap::new();
    let mut slice = |request: Request| match loads.entry(request.mode) {
        Entry::Vacant(missing) => {
            let load = start(missing.key()).context(NO_SUCH_MODE)??;
            missing.insert(load).warm_up(request.length)
        }
        Entry::Occupied(started) => match (started.into_mut(), request.calls_each) {
            (load, Some(calls)) => {
                load.stop_timing();
                load.run_calls(calls)
            }
            (load, None) => load.run_for(request.length),
        },
    };
    for line in std::io::stdin().lines() {
        let request: Request = serde_json::from_str(&line?)?;
        if request.calls_each.is_some() {
            orleans::__private::stop_timing_batches();
        }
        let reply: Reply = slice(request).map_err(|error| format!("{error:#}"));
        output.write_all((serde_json::to_string(&reply)? + "\n").as_bytes())?;
    }
    Ok(())
}
