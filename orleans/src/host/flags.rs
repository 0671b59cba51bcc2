//! Settings from the command line.

use std::fmt::Write as _;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use orleans_runtime::__private::settings::Form;

use super::plan::{self, Entry, GRAIN, Plan};
use super::secret::redact;
use crate::GrainOptions;

pub(super) struct Flags(ArgMatches);

impl Flags {
    /// If there is nothing to run, this prints the help or the error and gives the exit status.
    pub(super) fn parse(plan: &Plan) -> Result<Self, ExitCode> {
        let matches = command(plan).try_get_matches();
        matches.map(Self).map_err(|mut error| {
            if let Some(ContextValue::String(stray)) = error.get(ContextKind::InvalidArg)
                && stray.contains("://")
            {
                let stray = ContextValue::String(redact(stray));
                error.insert(ContextKind::InvalidArg, stray);
            }
            let _ = error.print();
            ExitCode::from(error.exit_code() as u8)
        })
    }

    pub(super) fn config(&self) -> Option<PathBuf> {
        self.0.get_one("config").cloned()
    }

    pub(super) fn wants_config_printed(&self) -> bool {
        self.0.get_flag("print-config")
    }

    pub(super) fn apply(&self, plan: &mut Plan) -> Result<(), String> {
        let names: Vec<_> = plan.entries().map(|entry| entry.name).collect();
        for name in names {
            if let Some(text) = self.0.get_one::<String>(name) {
                plan.set(name, text, &format!("--{}", long(name)))?;
            }
        }
        let mut lists = self.0.get_many::<String>(GRAIN).into_iter().flatten();
        lists.try_for_each(|list| plan.assign(list, "--grain"))
    }
}

fn long(name: &str) -> String {
    name.replace('_', "-")
}

fn command(plan: &Plan) -> Command {
    let config = Arg::new("config")
        .long("config")
        .value_name("FILE")
        .value_parser(value_parser!(PathBuf))
        .help("Read settings from this TOML file.");
    let print_config = Arg::new("print-config")
        .long("print-config")
        .action(ArgAction::SetTrue)
        .help("Check the settings, print them without secrets, and exit.");
    let grain = Arg::new(GRAIN)
        .long(GRAIN)
        .value_name("INTERFACE.OPTION=VALUE")
        .action(ArgAction::Append)
        .help("Set one of the options below for an interface. It may be repeated.");
    let mut options = "Options of an interface:\n".to_owned();
    for Entry { name, help, .. } in plan::entries(&GrainOptions::new()) {
        let _ = writeln!(options, "  {name:20}{help}");
    }
    Command::new("silo")
        .about(
            "Runs a silo. A flag such as --call-timeout overrides the variable \
             ORLEANS_CALL_TIMEOUT,\nwhich overrides call_timeout in the file.",
        )
        .after_help(options)
        .args_override_self(true)
        .args([config, print_config])
        .args(plan.entries().map(flag))
        .arg(grain)
}

fn flag(entry: Entry) -> Arg {
    let help = match &entry.value {
        Some(value) => format!("{} [default: {value}]", entry.help),
        None => entry.help.to_owned(),
    };
    let flag = Arg::new(entry.name).long(long(entry.name)).help(help);
    match entry.form {
        Form::Switch => (flag.value_name("BOOL").num_args(0..=1)).default_missing_value("true"),
        Form::Number => flag.value_name("N").allow_negative_numbers(true),
        Form::Text(word) => flag.value_name(word),
    }
}
