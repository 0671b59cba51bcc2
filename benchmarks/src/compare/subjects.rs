//! Chooses the modes or scenarios to compare, when one side may lack some.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;
use clap::builder::{PossibleValue, StringValueParser, TypedValueParser};
use orleans_bench::flag;

use super::builds::{Binaries, Builds, Suite};
use super::cargo::output;
use super::child::{Child, Program};
use super::gate::Side;
use super::meter::Subject;
use crate::ping::Mode;

const DEFAULT_MODES: [Mode; 7] = [
    Mode::Deployed,
    Mode::Filtered,
    Mode::DeployedHot,
    Mode::Hosted,
    Mode::HostedDirect,
    Mode::Hot,
    Mode::Client,
];

/// Takes any name, since a scenario's is not known until it is built, and has help list the modes.
#[derive(Clone)]
pub struct Name;

impl TypedValueParser for Name {
    type Value = String;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<String, clap::Error> {
        StringValueParser::new().parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(
            Mode::value_variants()
                .iter()
                .filter_map(Mode::to_possible_value),
        ))
    }
}

/// What both sides have, and the names of the rest.
#[derive(Debug, Default)]
pub struct Choice {
    pub subjects: Vec<Subject>,
    pub only_before: Vec<String>,
    pub only_after: Vec<String>,
}

impl Choice {
    /// Whether the builds of both sides have the same bytes, and so the same layout.
    pub fn is_same_program(&self) -> Result<bool> {
        let binaries = self
            .subjects
            .iter()
            .map(|it| it.programs.each_ref().map(|it| &it.binary));
        for [before, after] in BTreeSet::from_iter(binaries) {
            if std::fs::read(before)? != std::fs::read(after)? {
                return Ok(false);
            }
        }
        Ok(!self.subjects.is_empty())
    }
}

/// A side's label, with its flags, but for a store's URL, which may hold a password.
pub fn label(builds: &Builds, side: Side, flags: &[String]) -> String {
    let mut words = vec![&*builds.labels[side as usize]];
    words.extend((!flags.is_empty()).then_some("with"));
    for flag in flags {
        words.push(match words.last() {
            Some(&"--store") => "***",
            _ if flag.starts_with("--store=") => "--store=***",
            _ => flag,
        });
    }
    words.join(" ")
}

/// Chooses what is `named`, or the default. `flags` are indexed by [`Side`].
pub fn choose(builds: &Builds, flags: &[Vec<String>; 2], named: &[String]) -> Result<Choice> {
    let program = |side: Side, binary: &Path, first: &str, directory: &Path| Program {
        label: label(builds, side, &flags[side as usize]),
        binary: binary.to_owned(),
        args: [&[first.to_owned()][..], &flags[side as usize]].concat(),
        directory: directory.to_owned(),
    };
    match &builds.binaries {
        Binaries::ConcurrentPing(binaries) => {
            let ping = |side| program(side, &binaries[side as usize], "slices", ".".as_ref());
            modes(&[Side::Before, Side::After].map(ping), named)
        }
        Binaries::Suites(suites) => scenarios(suites, named, |side, suite| {
            program(side, &suite.binary, "--slices", &suite.directory)
        }),
    }
}

/// It is an error if the Before side lacks a `named` mode.
fn modes(programs: &[Program; 2], named: &[String]) -> Result<Choice> {
    let parse = |name: &String| {
        Mode::from_str(name, false)
            .map_err(|_| anyhow!("--mode: concurrent-ping has no mode {name:?}"))
    };
    let named = named.iter().map(parse).collect::<Result<Vec<_>>>()?;
    let wanted = flag::distinct(if named.is_empty() {
        &DEFAULT_MODES
    } else {
        &named
    });

    let [before, after] = programs;
    let side = format!("the Before side ({})", before.label);
    let older = (before.binary != after.binary).then(|| Child::start(before));
    let mut older = older.transpose().context(side.clone())?;
    let mut choice = Choice::default();
    for mode in wanted.iter().map(Mode::to_string) {
        let has = older.as_mut().map_or(Ok(true), |older| older.has(&mode));
        if has.context(format!("{side}, mode {mode}"))? {
            choice.subjects.push(Subject {
                name: mode.clone(),
                mode,
                programs: programs.clone(),
            });
        } else {
            ensure!(named.is_empty(), "--mode: {side} has no mode {mode}");
            choice.only_after.push(mode);
        }
    }
    ensure!(!choice.subjects.is_empty(), "{side} has none of the modes");
    Ok(choice)
}

struct Scenario<'a> {
    suite: &'a Suite,
    name: String,
}

fn scenarios(
    suites: &[Vec<Suite>; 2],
    named: &[String],
    program: impl Fn(Side, &Suite) -> Program,
) -> Result<Choice> {
    let all = || suites.iter().flatten();
    let packages = BTreeSet::from_iter(all().map(|suite| &suite.package)).len();
    let targets = BTreeSet::from_iter(all().map(|suite| &suite.name)).len();
    // No longer than it must be to tell them apart.
    let full_name = |Scenario { suite, name }: &Scenario| match (packages, targets) {
        (1, 1) => name.clone(),
        (1, _) => format!("{}/{name}", suite.name),
        _ => format!("{}/{}/{name}", suite.package, suite.name),
    };
    let is_named = |it: &Scenario, name: &String| *name == it.name || *name == full_name(it);

    let [mut before, mut after] = [list(&suites[0])?, list(&suites[1])?];
    for name in named {
        let exists = before.iter().chain(&after).any(|it| is_named(it, name));
        ensure!(exists, "--scenario: neither side has a scenario {name:?}");
    }
    for side in [&mut before, &mut after] {
        side.retain(|it| named.is_empty() || named.iter().any(|name| is_named(it, name)));
    }

    let mut choice = Choice::default();
    for ours in after {
        let name = full_name(&ours);
        let Some(index) = before.iter().position(|theirs| full_name(theirs) == name) else {
            choice.only_after.push(name);
            continue;
        };
        let programs = [
            program(Side::Before, before.remove(index).suite),
            program(Side::After, ours.suite),
        ];
        choice.subjects.push(Subject {
            name,
            mode: ours.name,
            programs,
        });
    }
    choice.only_before.extend(before.iter().map(full_name));
    Ok(choice)
}

fn list(suites: &[Suite]) -> Result<Vec<Scenario<'_>>> {
    let mut scenarios = Vec::new();
    for suite in suites {
        let mut command = Command::new(&suite.binary);
        let listed = output(command.arg("--list").current_dir(&suite.directory))?;
        let names = listed
            .lines()
            .filter_map(|line| line.strip_suffix(": benchmark"));
        let found = Vec::from_iter(names.map(|name| Scenario {
            suite,
            name: name.to_owned(),
        }));
        ensure!(
            !found.is_empty(),
            "the bench target {:?} lists no scenario. Does it have `harness = false` in Cargo.toml?",
            suite.name
        );
        scenarios.extend(found);
    }
    Ok(scenarios)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    /// Answers as a revision from before the deployed modes does.
    const OLDER_REVISION: &str = r#"
        echo 1
        while read -r request; do
            case $request in
                *deployed* | *filtered*) echo '{"Err": "it has no such mode"}' ;;
                *) echo '{"Ok": {}}' ;;
            esac
        done
    "#;

    #[test]
    fn a_label_hides_the_store() {
        let builds = Builds::make(None, &[]).unwrap();
        let flags = [
            "--store",
            "postgres://a:secret@db",
            "--tcp",
            "--store=postgres://a:secret@db",
        ];
        let label = label(&builds, Side::After, &flags.map(str::to_owned));
        assert_eq!(label, "this build with --store *** --tcp --store=***");
    }

    #[test]
    fn a_mode_that_the_base_lacks_is_skipped_unless_it_was_named() {
        let programs = ["sh", "never-started"].map(|binary| Program {
            label: "older".to_owned(),
            binary: binary.into(),
            args: ["-c", OLDER_REVISION].map(str::to_owned).into(),
            directory: ".".into(),
        });

        let choice = modes(&programs, &[]).unwrap();
        let shared = Vec::from_iter(choice.subjects.iter().map(|it| &*it.mode));
        assert_eq!(shared, ["hosted", "hosted-direct", "hot", "client"]);
        assert_eq!(choice.only_after, ["deployed", "filtered", "deployed-hot"]);

        let error = modes(&programs, &["hot", "filtered"].map(str::to_owned)).unwrap_err();
        assert!(error.to_string().ends_with("(older) has no mode filtered"));
    }
}
