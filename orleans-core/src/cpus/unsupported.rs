//! A thread's affinity, where we can't set it.

use std::collections::BTreeSet;

use crate::Result;

fn unsupported<T>() -> Result<T> {
    let system = std::env::consts::OS;
    let message = format!("choosing CPUs or a NUMA node works on Linux only, and this is {system}");
    Err(super::config(message))
}

pub(super) fn affinity() -> Result<BTreeSet<usize>> {
    unsupported()
}

pub(super) fn set_affinity(_: &BTreeSet<usize>) -> Result<()> {
    unsupported()
}
