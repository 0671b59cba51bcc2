//! Asks cargo about a source tree, and builds its benchmarks.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

/// A directory in a workspace, and where its builds go unless that is cargo's own choice.
#[derive(Debug)]
pub struct Tree {
    pub directory: PathBuf,
    pub target_directory: Option<PathBuf>,
}

#[derive(Deserialize)]
pub struct Metadata {
    pub target_directory: PathBuf,
    pub workspace_root: PathBuf,
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    manifest_path: PathBuf,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
    src_path: PathBuf,
    #[serde(default, rename = "required-features")]
    required_features: Vec<String>,
}

/// A target in `benches/`.
#[derive(Debug)]
pub struct Bench {
    pub package: String,
    pub name: String,
    /// Where `cargo bench` runs it.
    pub directory: PathBuf,
    features: Vec<String>,
}

impl Metadata {
    /// The bench targets that are `named`, or else those whose main file uses the library.
    pub fn benches(&self, named: &[String]) -> Vec<Bench> {
        let is_wanted = |target: &&Target| {
            let uses_library = |text: String| text.contains("orleans_bench");
            target.kind == ["bench"]
                && match named {
                    [] => fs::read_to_string(&target.src_path).is_ok_and(uses_library),
                    _ => named.contains(&target.name),
                }
        };
        let mut benches = Vec::new();
        for package in &self.packages {
            benches.extend(
                package
                    .targets
                    .iter()
                    .filter(is_wanted)
                    .map(|target| Bench {
                        package: package.name.clone(),
                        name: target.name.clone(),
                        directory: package.manifest_path.with_file_name(""),
                        features: target.required_features.clone(),
                    }),
            );
        }
        benches
    }

    /// Whether this is Orleans for Rust itself.
    pub fn has_concurrent_ping(&self) -> bool {
        let packages = self.packages.iter().filter(|it| it.name == "benchmarks");
        packages
            .flat_map(|it| &it.targets)
            .any(|it| it.name == "orleans-bench")
    }
}

impl Tree {
    pub fn metadata(&self) -> Result<Metadata> {
        let text = output(&mut self.cargo_metadata())?;
        serde_json::from_str(&text).context("cargo's metadata cannot be read")
    }

    pub fn finds_its_workspace(&self) -> bool {
        let metadata = self.cargo_metadata().output();
        metadata.is_ok_and(|it| it.status.success())
    }

    pub fn build_concurrent_ping(&self) -> Result<PathBuf> {
        let args = [
            "build",
            "--release",
            "--package=benchmarks",
            "--bin=orleans-bench",
        ];
        executable(self.cargo().args(args), "bin")
    }

    pub fn build(&self, bench: &Bench) -> Result<PathBuf> {
        let mut cargo = self.cargo();
        cargo.args([
            "bench",
            "--no-run",
            "--package",
            &bench.package,
            "--bench",
            &bench.name,
        ]);
        executable(
            cargo.args(["--features", &bench.features.join(",")]),
            "bench",
        )
    }

    fn cargo_metadata(&self) -> Command {
        let mut cargo = self.cargo();
        cargo.args(["metadata", "--no-deps", "--format-version=1"]);
        cargo
    }

    fn cargo(&self) -> Command {
        let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        cargo.current_dir(&self.directory);
        // Two trees that shared either directory would be given each other's builds.
        for variable in ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"] {
            cargo.envs(self.target_directory.as_ref().map(|it| (variable, it)));
        }
        cargo
    }
}

/// Runs a build, and finds the target of that `kind` among all that it made.
fn executable(cargo: &mut Command, kind: &str) -> Result<PathBuf> {
    #[derive(Deserialize)]
    struct Artifact {
        target: Target,
        executable: PathBuf,
    }

    let messages = output(cargo.arg("--message-format=json-render-diagnostics"))?;
    let artifacts = messages
        .lines()
        .filter_map(|line| serde_json::from_str::<Artifact>(line).ok());
    let built = artifacts
        .rev()
        .find(|artifact| artifact.target.kind == [kind]);
    Ok(built.context("cargo named no executable")?.executable)
}

/// Runs `command` for its standard output, and lets the user see its standard error.
pub fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let running = command.stdout(Stdio::piped()).spawn();
    let ended = running
        .with_context(|| format!("cannot run {name}"))?
        .wait_with_output()?;
    ensure!(ended.status.success(), "{name} ended with {}", ended.status);
    Ok(String::from_utf8(ended.stdout)?.trim_end().to_owned())
}
