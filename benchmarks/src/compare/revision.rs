//! Unpacks another revision under the target directory.
//!
//! The checkout, its index and git's list of worktrees are left as they are.

use std::fs;
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::cargo::{Tree, output};

/// A commit of the repository that has the current directory.
#[derive(Debug)]
pub struct Revision {
    root: PathBuf,
    pub commit: String,
}

impl Revision {
    pub fn find(revision: &str) -> Result<Self> {
        let root = output(Command::new("git").args(["rev-parse", "--show-toplevel"]));
        let root = PathBuf::from(root.context("--base needs a git checkout")?);
        let mut resolve = git(
            &root,
            ["rev-parse", "--verify", "--quiet", "--end-of-options"],
        );
        let commit = output(resolve.arg(format!("{revision}^{{commit}}"))).with_context(|| {
            format!("--base: {revision:?} is not a revision, or this clone has not fetched it")
        })?;
        Ok(Self { root, commit })
    }

    /// Unpacks it in `aside`, and gives its counterpart of `workspace`, if it has one.
    pub fn workspace(&self, workspace: &Path, aside: &Path) -> Result<Option<Tree>> {
        let workspace = workspace.canonicalize()?;
        let within = workspace.strip_prefix(self.root.canonicalize()?);
        let within =
            within.context("--base: the cargo workspace is not inside the git checkout")?;
        let directory = self.unpack(aside)?.join(within);
        if !directory.join("Cargo.toml").exists() {
            return Ok(None);
        }
        // Where no lock file is committed, both sides should still have the same dependencies.
        let [ours, theirs] = [&workspace, &directory].map(|it| it.join("Cargo.lock"));
        let mut list = git(&self.root, ["ls-tree", &self.commit, "--"]);
        if ours.exists() && output(list.arg(within.join("Cargo.lock")))?.is_empty() {
            fs::copy(ours, theirs)?;
        }
        let tree = Tree {
            directory,
            target_directory: Some(aside.join("target")),
        };
        // Cargo refuses a lone package that lies inside some workspace, as the target directory may.
        if !tree.finds_its_workspace() {
            let manifest = tree.directory.join("Cargo.toml");
            let text = fs::read_to_string(&manifest)?;
            if !text.contains("[workspace") {
                fs::write(manifest, text + "\n[workspace]\n")?;
            }
        }
        Ok(Some(tree))
    }

    /// Writes the files with today's dates, so that cargo takes nothing stale from the last
    /// revision built here, unless they are there already.
    fn unpack(&self, aside: &Path) -> Result<PathBuf> {
        let Self { root, commit } = self;
        let (source, marker) = (aside.join("source"), aside.join("commit"));
        if source.is_dir() && fs::read_to_string(&marker).is_ok_and(|held| held == *commit) {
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
}

fn git<const N: usize>(root: &Path, args: [&str; N]) -> Command {
    let mut git = Command::new("git");
    git.current_dir(root).args(args);
    git
}
