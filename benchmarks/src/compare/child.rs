//! The parent's handle on a process that runs [slices](orleans_bench::slices).

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use orleans_bench::load::Sample;
use orleans_bench::slices::{NO_SUCH_MODE, PROTOCOL, Reply, Request};
use serde::de::DeserializeOwned;
use tempfile::{NamedTempFile, TempDir, TempPath};

use super::callgrind;

/// Longer than a round waits for its callers, so that the child's own error comes first.
const PATIENCE: Duration = Duration::from_secs(150);

/// A build, and the arguments that make it run slices.
#[derive(Clone, Debug)]
pub struct Program {
    pub label: String,
    pub binary: PathBuf,
    pub args: Vec<String>,
    /// Where it runs.
    pub directory: PathBuf,
}

impl Program {
    /// The same program in a new file beside it, which lasts as long as the path.
    pub fn copy(&self) -> Result<(Self, TempPath)> {
        let copy = NamedTempFile::new_in(self.binary.with_file_name(""))?.into_temp_path();
        fs::copy(&self.binary, &copy)
            .with_context(|| format!("cannot copy {}", self.binary.display()))?;
        Ok((
            Self {
                binary: copy.to_path_buf(),
                ..self.clone()
            },
            copy,
        ))
    }
}

/// A running [`Program`]. Dropping it ends the process.
pub struct Child {
    process: std::process::Child,
    lines: Receiver<std::io::Result<String>>,
    /// Its temporary files, which a killed process would leave behind.
    scratch: TempDir,
}

impl Child {
    pub fn start(program: &Program) -> Result<Self> {
        let scratch = tempfile::tempdir()?;
        let mut command = Command::new(&program.binary);
        Self::spawn(command.args(&program.args), program, scratch)
    }

    /// Starts `mode` with one worker under valgrind, for [`count`](Self::count).
    pub fn start_counted(program: &Program, mode: &str) -> Result<Self> {
        let scratch = tempfile::tempdir()?;
        let mut command = callgrind::command(scratch.path());
        command.arg(&program.binary).args(&program.args);
        let mut child = Self::spawn(command.arg("--workers=1"), program, scratch)?;
        // This first round is slow, since valgrind translates code as it first runs.
        child
            .request(mode, Duration::ZERO, Some(1))?
            .map_err(anyhow::Error::msg)?;
        Ok(child)
    }

    fn spawn(command: &mut Command, program: &Program, scratch: TempDir) -> Result<Self> {
        let mut process = command
            .current_dir(&program.directory)
            .env("TMPDIR", scratch.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot run {}", command.get_program().display()))?;
        let output = BufReader::new(process.stdout.take().expect("the output is piped"));
        let (sender, lines) = mpsc::sync_channel(1);
        // A pipe has no read time-out, and a channel has.
        std::thread::spawn(move || output.lines().try_for_each(|line| sender.send(line)));

        let mut child = Self {
            process,
            lines,
            scratch,
        };
        let protocol: u32 = child.receive()?;
        ensure!(
            protocol == PROTOCOL,
            "it speaks version {protocol} of the protocol, not {PROTOCOL}"
        );
        Ok(child)
    }

    pub fn slice(&mut self, mode: &str, length: Duration) -> Result<Sample> {
        self.request(mode, length, None)?
            .map_err(anyhow::Error::msg)
    }

    /// Has each caller make `calls_each` calls, and gives the instructions that they took in all.
    pub fn count(&mut self, mode: &str, calls_each: u64) -> Result<(Sample, u64)> {
        callgrind::take_dumps(self.scratch.path())?;
        let reply = self.request(mode, Duration::ZERO, Some(calls_each))?;
        let sample = reply.map_err(anyhow::Error::msg)?;
        let asked = calls_each * sample.calls_by_caller.len() as u64;
        ensure!(
            sample.calls + sample.failures == asked,
            "it is too old for --instructions"
        );
        // The first dump is of what ran before the round.
        let dumps = callgrind::take_dumps(self.scratch.path())?;
        ensure!(
            dumps.len() >= 2,
            "valgrind did not see the round begin and end"
        );
        Ok((sample, dumps[1..].iter().sum()))
    }

    /// Whether this build has `mode`. The protocol has no list of modes, so this tries it.
    pub fn has(&mut self, mode: &str) -> Result<bool> {
        match self.request(mode, Duration::from_millis(1), None)? {
            Ok(_) => Ok(true),
            Err(error) if error == NO_SUCH_MODE => Ok(false),
            Err(error) => bail!(error),
        }
    }

    fn request(&mut self, mode: &str, length: Duration, calls_each: Option<u64>) -> Result<Reply> {
        let mode = mode.to_owned();
        let request = serde_json::to_string(&Request {
            mode,
            length,
            calls_each,
        })? + "\n";
        let input = self.process.stdin.as_mut().expect("the input is piped");
        input
            .write_all(request.as_bytes())
            .context("it has ended")?;
        self.receive()
    }

    fn receive<T: DeserializeOwned>(&mut self) -> Result<T> {
        match self.lines.recv_timeout(PATIENCE) {
            Ok(line) => serde_json::from_str(&line?).context("its answer cannot be read"),
            Err(RecvTimeoutError::Timeout) => bail!("it gave no answer in {PATIENCE:?}"),
            Err(RecvTimeoutError::Disconnected) => bail!("it ended with {}", self.process.wait()?),
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // It holds nothing worth a graceful stop, and either call fails only if it is gone already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
