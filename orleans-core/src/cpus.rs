//! Sets of CPUs, and keeping a thread on them. Pinning works on Linux only.
//!
//! ```no_run
//! use orleans_core::cpus::CpuSet;
//!
//! let cpus: CpuSet = "0-3,8".parse()?;
//! cpus.pin_current_thread()?;
//! # Ok::<(), orleans_core::Error>(())
//! ```

#[cfg_attr(target_os = "linux", path = "cpus/linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "cpus/unsupported.rs")]
mod os;

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;
use std::str::FromStr;

use crate::{Error, ErrorKind, Result};

/// One more than the highest CPU number, as in the largest Linux kernels.
const MAX_CPUS: usize = 8192;

/// One or more CPUs, by the numbers that the operating system gives them.
///
/// It is parsed from and shown as a list such as `0-3,8`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CpuSet(BTreeSet<usize>);

fn config(message: impl fmt::Display) -> Error {
    Error::not_run(ErrorKind::Config, message)
}

impl CpuSet {
    /// The CPUs that the current thread may run on.
    pub fn allowed() -> Result<Self> {
        os::affinity().map(Self)
    }

    /// The CPUs of a NUMA node that the current thread may run on.
    ///
    /// It fails if there is no such node, or no such CPU in it.
    pub fn of_numa_node(node: usize) -> Result<Self> {
        let allowed = Self::allowed()?;
        Topology::system().cpus_of_node(node, &allowed)
    }

    /// The CPUs in ascending order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = usize> + Clone + '_ {
        self.0.iter().copied()
    }

    /// How many CPUs there are, which is never zero.
    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Whether `cpu` is one of them.
    pub fn contains(&self, cpu: usize) -> bool {
        self.0.contains(&cpu)
    }

    /// The `index`th CPU alone, counting round and round. It deals threads out over the set.
    #[must_use]
    pub fn nth_wrapping(&self, index: usize) -> Self {
        Self(self.iter().skip(index % self.count()).take(1).collect())
    }

    /// Fails, naming the CPU, unless all of these exist and the current thread may run on them.
    pub fn check(&self) -> Result<()> {
        Topology::system().check(self, &Self::allowed()?)
    }

    /// Keeps the current thread, and those that it starts from now on, on these CPUs.
    ///
    /// Unlike [`check`](Self::check), it accepts CPUs that an earlier pinning left out. If the
    /// system refuses any CPU, the error names it and the thread stays as it was.
    pub fn pin_current_thread(&self) -> Result<()> {
        let before = Self::allowed()?;
        // Linux silently leaves out the CPUs that it won't grant, unless that is all of them.
        let pinned = os::set_affinity(&self.0);
        if pinned.is_ok() && Self::allowed()? == *self {
            return Ok(());
        }
        os::set_affinity(&(0..MAX_CPUS).collect())?;
        let grantable = Self::allowed();
        os::set_affinity(&before.0)?;
        Topology::system().check(self, &grantable?).and(pinned)
    }
}

impl FromStr for CpuSet {
    type Err = Error;

    fn from_str(list: &str) -> Result<Self> {
        let bad = |why: String| config(format!("`{list}` is not a CPU list like `0-3,8`: {why}"));
        let number = |text: &str| match text.trim() {
            "" => Err(bad("a number is missing".into())),
            text if !text.bytes().all(|byte| byte.is_ascii_digit()) => {
                Err(bad(format!("`{text}` is not a number")))
            }
            text => (text.parse().ok())
                .filter(|&cpu: &usize| cpu < MAX_CPUS)
                .ok_or_else(|| bad(format!("CPU {text} does not exist"))),
        };
        let mut cpus = BTreeSet::new();
        for range in list.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (first, last) = (number(first)?, number(last)?);
            if first > last {
                return Err(bad(format!("{first}-{last} runs backwards")));
            }
            cpus.extend(first..=last);
        }
        Ok(Self(cpus))
    }
}

impl fmt::Display for CpuSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cpus: Vec<_> = self.iter().collect();
        for (index, run) in cpus.chunk_by(|a, b| a + 1 == *b).enumerate() {
            let comma = if index == 0 { "" } else { "," };
            write!(f, "{comma}{}", run[0])?;
            if let [_, .., last] = run {
                write!(f, "-{last}")?;
            }
        }
        Ok(())
    }
}

/// The folder in which Linux describes the machine.
struct Topology<'a>(&'a Path);

impl Topology<'_> {
    fn system() -> Self {
        Self(Path::new("/sys/devices/system"))
    }

    fn read(&self, file: &str) -> Option<String> {
        let text = std::fs::read_to_string(self.0.join(file)).ok()?;
        Some(text.trim().to_owned())
    }

    fn check(&self, wanted: &CpuSet, allowed: &CpuSet) -> Result<()> {
        let Some(cpu) = wanted.iter().find(|&cpu| !allowed.contains(cpu)) else {
            return Ok(());
        };
        let present = self.read("cpu/present");
        let message = match present.and_then(|list| list.parse::<CpuSet>().ok()) {
            Some(present) if !present.contains(cpu) => {
                format!("CPU {cpu} does not exist; this machine has CPUs {present}")
            }
            _ => format!("CPU {cpu} is not allowed; this process may run on CPUs {allowed}"),
        };
        Err(config(message))
    }

    fn cpus_of_node(&self, node: usize, allowed: &CpuSet) -> Result<CpuSet> {
        let Some(list) = self.read(&format!("node/node{node}/cpulist")) else {
            let known = self.read("node/online").map_or_else(
                || "this system describes no NUMA nodes".to_owned(),
                |nodes| format!("this machine has nodes {nodes}"),
            );
            return Err(config(format!("NUMA node {node} does not exist; {known}")));
        };
        if list.is_empty() {
            return Err(config(format!("NUMA node {node} has no CPUs")));
        }
        let cpus: CpuSet = list.parse()?;
        let usable = &cpus.0 & &allowed.0;
        if usable.is_empty() {
            return Err(config(format!(
                "NUMA node {node} is not allowed; it has CPUs {cpus}, \
                 and this process may run on CPUs {allowed}"
            )));
        }
        Ok(CpuSet(usable))
    }
}

#[cfg(test)]
mod tests;
