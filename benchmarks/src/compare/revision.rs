//! Builds the benchmark from the working tree and from another revision.
//!
//! The revision is unpacked under the target directory. The checkout, its index and git's list of
//! worktrees are left as they are.

use std::fs::{self, File};
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// Release builds of both sides, safe from other builds for as long as this lives.
pub struct Builds {
    pub commit: String,
    pub base: PathBuf,
    pub working_tree: PathBuf,
    _lock: File,
}

pub fn build(revision: &str) -> Result<Builds> {
    let root = output(Command::new("git").args(["rev-parse", "--show-toplevel"]));
    let root = PathBuf::from(root.context("--base needs a git checkout of this project")?);
    let mut resolve = git(
        &root,
        ["rev-parse", "--verify", "--quiet", "--end-of-options"],
    );
    let commit = output(resolve.arg(format!("{revision}^{{commit}}")))
        .with_context(|| format!("--base: {revision:?} is not a revision"))?;
    output(
        git(&root, ["cat-file", "-e"])
            .arg(format!("{commit}:benchmarks/src/compare"))
            .stderr(Stdio::null()),
    )
    .with_context(|| format!("--base: {revision:?} has no benchmark to compare with"))?;

    let aside = target_directory(&root)?.join("compare");
    fs::create_dir_all(&aside).with_context(|| format!("cannot create {}", aside.display()))?;
    let lock = File::create(aside.join("lock"))?;
    lock.try_lock()
        .with_context(|| format!("another comparison is using {}", aside.display()))?;

    eprintln!("Building the working tree");
    let built = cargo_build(&mut cargo(&root)).context("the working tree does not build")?;
    // A copy, because the binary is started again and again while its author may go on building.
    let working_tree = aside.join("working-tree");
    fs::copy(built, &working_tree).context("cannot copy the working tree's build")?;

    eprintln!("Building {commit} in {}", aside.display());
    let source = unpack(&root, &commit, &aside)?;
    let base = cargo_build(cargo(&source).env("CARGO_TARGET_DIR", aside.join("target")))
        .with_context(|| format!("{revision:?} does not build"))?;
    Ok(Builds {
        commit,
        base,
        working_tree,
        _lock: lock,
    })
}

/// Writes `commit`'s files with today's dates, so that cargo takes nothing stale from the last
/// revision built here, unless they are there already.
fn unpack(root: &Path, commit: &str, aside: &Path) -> Result<PathBuf> {
    let (source, marker) = (aside.join("source"), aside.join("commit"));
    if source.is_dir() && fs::read_to_string(&marker).is_ok_and(|held| held == commit) {
        return Ok(source);
    }
    fs::write(&marker, "")?;
    fs::remove_dir_all(&source).or_else(|error| {
        if error.kind() == NotFound {
            Ok(())
        } else {
            Err(error)
        }
    })?;
    let index = aside.join("index");
    output(git(root, ["read-tree", commit]).env("GIT_INDEX_FILE", &index))?;
    let mut checkout = git(root, ["checkout-index", "--all", "--prefix"]);
    output(checkout.arg(source.join("")).env("GIT_INDEX_FILE", &index))?;
    fs::write(&marker, commit)?;
    Ok(source)
}

fn target_directory(root: &Path) -> Result<PathBuf> {
    let metadata = output(cargo(root).args(["metadata", "--no-deps", "--format-version=1"]))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    Ok(metadata["target_directory"]
        .as_str()
        .context("cargo named no target directory")?
        .into())
}

fn cargo_build(cargo: &mut Command) -> Result<PathBuf> {
    cargo.args([
        "build",
        "--release",
        "--package=benchmarks",
        "--bin=orleans-bench",
    ]);
    let messages = output(cargo.arg("--message-format=json-render-diagnostics"))?;
    let executable = |line| {
        Some(
            serde_json::from_str::<Value>(line).ok()?["executable"]
                .as_str()?
                .into(),
        )
    };
    messages
        .lines()
        .rev()
        .find_map(executable)
        .context("cargo named no executable")
}

fn cargo(directory: &Path) -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.current_dir(directory);
    cargo
}

fn git<const N: usize>(root: &Path, args: [&str; N]) -> Command {
    let mut git = Command::new("git");
    git.current_dir(root).args(args);
    git
}

/// Runs `command` for its standard output, and lets the user see its standard error.
fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let running = command.stdout(Stdio::piped()).spawn();
    let ended = running
        .with_context(|| format!("cannot run {name}"))?
        .wait_with_output()?;
    ensure!(ended.status.success(), "{name} ended with {}", ended.status);
    Ok(String::from_utf8(ended.stdout)?.trim_end().to_owned())
}
