//! What the operating system says this process has used, and the few other calls to it.
#![allow(unsafe_code, reason = "OS calls")]

use std::fs::File;
use std::io;
use std::ops::Sub;
use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

use anyhow::{Context, Result};

/// CPU time and context switches of all the process's threads. Subtract two readings.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// User and system time together.
    pub cpu: Duration,
    /// Times a thread blocked.
    pub voluntary_switches: u64,
    /// Times a thread was preempted.
    pub involuntary_switches: u64,
}

impl Usage {
    /// The totals since the process started.
    pub fn now() -> Self {
        // SAFETY: `rusage` is plain integers, for which zero is valid, and the call writes only to it.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_SELF, &mut usage);
            usage
        };
        let duration = |time: libc::timeval| {
            Duration::from_secs(time.tv_sec as u64) + Duration::from_micros(time.tv_usec as u64)
        };
        Self {
            cpu: duration(usage.ru_utime) + duration(usage.ru_stime),
            voluntary_switches: usage.ru_nvcsw as u64,
            involuntary_switches: usage.ru_nivcsw as u64,
        }
    }

    /// Context switches of both kinds.
    pub fn context_switches(&self) -> u64 {
        self.voluntary_switches + self.involuntary_switches
    }
}

impl Sub for Usage {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            cpu: self.cpu.saturating_sub(earlier.cpu),
            voluntary_switches: self.voluntary_switches - earlier.voluntary_switches,
            involuntary_switches: self.involuntary_switches - earlier.involuntary_switches,
        }
    }
}

/// The process's resident set size in bytes. Needs Linux.
pub fn resident_bytes() -> Result<u64> {
    kilobytes_field("/proc/self/status", "VmRSS:").context("cannot read the resident set size")
}

/// Reads a line such as `MemTotal:  1024 kB` from a file under `/proc`, as bytes.
pub fn kilobytes_field(path: &str, field: &str) -> Option<u64> {
    let text = std::fs::read_to_string(path).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(field))?;
    Some(value.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}

/// Makes this thread's sleeps end on time; Linux otherwise lets them run 50 µs over.
pub fn sharpen_sleep() {
    #[cfg(target_os = "linux")]
    // SAFETY: this `prctl` takes one integer and touches no memory.
    unsafe {
        libc::prctl(libc::PR_SET_TIMERSLACK, 1 as libc::c_ulong);
    }
}

/// Takes standard output for the caller alone. What the process prints from now on is discarded.
pub(crate) fn take_stdout() -> io::Result<File> {
    let taken = io::stdout().as_fd().try_clone_to_owned()?;
    let nowhere = File::options().write(true).open("/dev/null")?;
    // SAFETY: both descriptors are open, and standard output stays so, on another file.
    if unsafe { libc::dup2(nowhere.as_raw_fd(), libc::STDOUT_FILENO) } < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(taken.into())
}
