//! Counts a process's instructions with valgrind's callgrind.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

const DUMP: &str = "callgrind";

/// Fails without valgrind, before anything is built.
pub fn require() -> Result<()> {
    let version = Command::new("valgrind").arg("--version").output();
    version
        .map(drop)
        .context("--instructions needs valgrind, which cannot be run")
}

/// valgrind, to be given a program. It writes its counts to `directory` and starts them anew at each
/// `getrusage`, which is the first and the last thing that a round does.
pub fn command(directory: &Path) -> Command {
    let mut valgrind = Command::new("valgrind");
    valgrind.args([
        "--quiet",
        "--tool=callgrind",
        "--dump-before=getrusage",
        "--vgdb=no",
        // Otherwise a busy worker keeps the thread that would end the round from running.
        "--fair-sched=yes",
    ]);
    let file = directory.join(DUMP).display().to_string();
    valgrind.arg(format!("--callgrind-out-file={}", file.replace('%', "%%")));
    valgrind
}

/// Removes the dumps in `directory`, and gives the instructions of each, oldest first.
pub fn take_dumps(directory: &Path) -> Result<Vec<u64>> {
    let mut dumps = Vec::new();
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        let number = path
            .extension()
            .and_then(|it| it.to_str()?.parse::<u64>().ok());
        if let Some(number) = number.filter(|_| path.file_stem() == Some(DUMP.as_ref())) {
            let text = String::from_utf8_lossy(&fs::read(&path)?).into_owned();
            let total = text
                .lines()
                .rev()
                .find_map(|line| line.strip_prefix("totals: "));
            let total = total.and_then(|total| total.trim().parse::<u64>().ok());
            dumps.push((number, total.context("valgrind wrote no total")?));
            fs::remove_file(path)?;
        }
    }
    dumps.sort_unstable();
    Ok(dumps.into_iter().map(|(_, total)| total).collect())
}
