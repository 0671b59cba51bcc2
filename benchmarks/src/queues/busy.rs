//! Child processes that compete for the cores.

use std::io::{self, Read, Write};
use std::process::{self, Child, Command, Stdio};

use anyhow::{Context, Result, ensure};

/// The children, which end when this is dropped or this process ends in any way.
pub(super) struct BusyProcesses(Vec<Child>);

impl BusyProcesses {
    /// Returns once all of them are running.
    pub(super) fn start(count: usize) -> Result<Self> {
        let mut children = Self(Vec::new());
        for _ in 0..count {
            children.add().context("cannot start a busy process")?;
        }
        Ok(children)
    }

    fn add(&mut self) -> io::Result<()> {
        let mut child = Command::new(std::env::current_exe()?)
            .arg("busy-process")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut ready = child.stdout.take().expect("it is piped");
        self.0.push(child);
        ready.read_exact(&mut [0])
    }

    pub(super) fn check_still_running(&mut self) -> Result<()> {
        for child in &mut self.0 {
            ensure!(child.try_wait()?.is_none(), "a busy process ended early");
        }
        Ok(())
    }
}

impl Drop for BusyProcesses {
    fn drop(&mut self) {
        for child in &mut self.0 {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

/// What a busy process does. Its input closes when its parent ends, even by `kill -9`.
pub fn spin_until_orphaned() -> Result<()> {
    std::thread::Builder::new().spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        process::exit(0);
    })?;
    io::stdout().write_all(b"\n")?;
    io::stdout().flush()?;
    loop {
        std::hint::black_box(fastrand::u64(..));
    }
}
