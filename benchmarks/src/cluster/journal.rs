//! What a silo's grains did, in a file that outlives `kill -9`.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::clock::{Time, now};

/// One activation of a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Instance {
    /// Processes are numbered as they start.
    pub(super) silo: usize,
    pub(super) serial: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Deed {
    Activated,
    /// The turn of the call with this id began.
    Ran(u64),
    Deactivated,
    /// The store is keeping a write back. This is no deed of an instance, nor is the next.
    WriteHeld,
    /// The database refused a write for its fence or its version.
    WriteRefused,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) at: Time,
    pub(super) key: u64,
    pub(super) instance: Instance,
    pub(super) deed: Deed,
}

#[derive(Debug)]
pub(super) struct Journal(File);

impl Journal {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        File::options().append(true).open(path).map(Self)
    }

    /// One unbuffered write, so that lines are neither mixed nor left in the process.
    pub(super) fn note(&self, key: u64, instance: Instance, deed: Deed) -> io::Result<Time> {
        let at = now();
        let mut line = serde_json::to_vec(&Entry {
            at,
            key,
            instance,
            deed,
        })?;
        line.push(b'\n');
        (&self.0).write_all(&line).map(|()| at)
    }
}

/// Leaves out a last line that is still being written.
pub(super) fn read(path: &Path) -> Result<Vec<Entry>> {
    let text = std::fs::read_to_string(path).context("cannot read a silo's journal")?;
    let lines = text.split_inclusive('\n').filter(|it| it.ends_with('\n'));
    let entries: Result<_, _> = lines.map(serde_json::from_str).collect();
    entries.context("a silo's journal is damaged")
}
