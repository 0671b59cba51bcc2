//! Builds the programs of both sides.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::cargo::{Metadata, Tree};
use super::gate::Side;
use super::revision::Revision;

/// What each side runs. Arrays are indexed by [`Side`].
pub struct Builds {
    pub labels: [String; 2],
    pub binaries: Binaries,
    /// Keeps another comparison from replacing them.
    _lock: Option<File>,
}

pub enum Binaries {
    ConcurrentPing([PathBuf; 2]),
    Suites([Vec<Suite>; 2]),
}

/// A built bench target.
#[derive(Clone, Debug)]
pub struct Suite {
    pub package: String,
    pub name: String,
    pub binary: PathBuf,
    pub directory: PathBuf,
}

impl Builds {
    /// Builds the working tree, and `base` if there is one. With neither that nor `benches`, both
    /// sides are the running program.
    pub fn make(base: Option<&str>, benches: &[String]) -> Result<Self> {
        if base.is_none() && benches.is_empty() {
            let this = std::env::current_exe().context("cannot find this program")?;
            let binaries = Binaries::ConcurrentPing([this.clone(), this]);
            return Ok(Self {
                labels: ["this build"; 2].map(str::to_owned),
                binaries,
                _lock: None,
            });
        }
        let revision = base.map(Revision::find).transpose()?;
        let ours = Tree {
            directory: std::env::current_dir()?,
            target_directory: None,
        };
        let metadata = ours
            .metadata()
            .context("this must be run in a cargo workspace")?;
        let aside = metadata.target_directory.join("compare");
        fs::create_dir_all(&aside).with_context(|| format!("cannot create {}", aside.display()))?;
        let lock = File::create(aside.join("lock"))?;
        lock.try_lock()
            .with_context(|| format!("another comparison is using {}", aside.display()))?;

        let mut labels = ["a release build of the working tree"; 2].map(str::to_owned);
        let mut theirs = None;
        if let Some(revision) = &revision {
            labels[Side::Before as usize] = format!("a release build of {:.12}", revision.commit);
            theirs = revision.workspace(&metadata.workspace_root, &aside)?;
        }
        let binaries = if benches.is_empty() && metadata.has_concurrent_ping() {
            let has_compare = |tree: &Tree| tree.directory.join("benchmarks/src/compare").exists();
            let theirs = theirs.filter(has_compare);
            let theirs =
                theirs.context("--base: that revision has no benchmark to compare with")?;
            let build = |tree: &Tree, side| {
                keep(side, "orleans-bench", &aside, || {
                    tree.build_concurrent_ping()
                })
            };
            let after = build(&ours, Side::After)?;
            Binaries::ConcurrentPing([build(&theirs, Side::Before)?, after])
        } else {
            require_benches(&metadata, benches)?;
            let after = suites(&ours, Side::After, benches, &aside)?;
            let before = match (&revision, &theirs) {
                (None, _) => after.clone(),
                (Some(_), Some(theirs)) => suites(theirs, Side::Before, benches, &aside)?,
                (Some(_), None) => Vec::new(),
            };
            Binaries::Suites([before, after])
        };
        Ok(Self {
            labels,
            binaries,
            _lock: Some(lock),
        })
    }
}

fn require_benches(metadata: &Metadata, named: &[String]) -> Result<()> {
    let found = metadata.benches(named);
    for name in named {
        let is_found = found.iter().any(|bench| bench.name == *name);
        ensure!(
            is_found,
            "--bench: this workspace has no bench target {name:?}"
        );
    }
    ensure!(
        !found.is_empty(),
        "this workspace has no scenarios: write some in benches/ with `orleans_bench::main!`, \
         or name their target with --bench"
    );
    Ok(())
}

fn suites(tree: &Tree, side: Side, named: &[String], aside: &Path) -> Result<Vec<Suite>> {
    let metadata = tree
        .metadata()
        .with_context(|| format!("the {side:?} side"))?;
    let suites = metadata.benches(named).into_iter().map(|bench| {
        let file = format!("{}.{}", bench.package, bench.name);
        let binary = keep(side, &file, aside, || tree.build(&bench))?;
        Ok(Suite {
            package: bench.package,
            name: bench.name,
            binary,
            directory: bench.directory,
        })
    });
    suites.collect()
}

/// Builds a program and copies it, since it is started again and again while its author may go on
/// building. The paths of the sides are equally long, because a path's length moves the stack.
fn keep(
    side: Side,
    name: &str,
    aside: &Path,
    build: impl Fn() -> Result<PathBuf>,
) -> Result<PathBuf> {
    eprintln!("Building {name} for the {side:?} side");
    let built = build().with_context(|| format!("the {side:?} side does not build"))?;
    let copy = aside.join(format!("{}-{name}", side as usize));
    fs::copy(built, &copy).with_context(|| format!("cannot write {}", copy.display()))?;
    Ok(copy)
}
