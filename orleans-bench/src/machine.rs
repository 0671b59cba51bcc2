//! The hardware and build that a report was measured on.

use std::fmt;

use serde::Serialize;

use crate::usage::kilobytes_field;

/// The `machine` object of every report.
#[derive(Clone, Debug, Serialize)]
pub struct Machine {
    cpu: Option<String>,
    cores: usize,
    memory_bytes: Option<u64>,
    os: &'static str,
    kernel: Option<String>,
    arch: &'static str,
    version: &'static str,
    profile: &'static str,
}

/// The number of CPUs that this process may run on.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

impl Machine {
    /// Describes this machine. What the system does not tell is left out.
    pub fn detect() -> Self {
        let read = |path| std::fs::read_to_string(path).ok();
        let cpu = read("/proc/cpuinfo").and_then(|text| {
            let line = text.lines().find(|line| line.starts_with("model name"))?;
            Some(line.split_once(':')?.1.trim().to_owned())
        });
        Self {
            cpu,
            cores: cores(),
            memory_bytes: kilobytes_field("/proc/meminfo", "MemTotal:"),
            os: std::env::consts::OS,
            kernel: read("/proc/sys/kernel/osrelease").map(|text| text.trim().to_owned()),
            arch: std::env::consts::ARCH,
            version: env!("CARGO_PKG_VERSION"),
            profile: if cfg!(debug_assertions) {
                "debug"
            } else {
                "release"
            },
        }
    }
}

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            cores,
            os,
            version,
            profile,
            ..
        } = self;
        let cpu = self.cpu.as_deref().unwrap_or(self.arch);
        write!(
            f,
            "{cpu}, {cores} cores, {os}; orleans {version}, {profile} build"
        )
    }
}
