//! Settings from the command line.

use std::fmt::{self, Write as _};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};
use orleans_runtime::__private::settings::Form;

use super::plan::{self, Entry, GRAIN, Plan};
use super::secret::redact;
use crate::{GrainOptions, Silo};

const CONFIG: &str = "config";
const PRINT_CONFIG: &str = "print_config";

/// The flags of [`host`](crate::host), to flatten into a program's own.
///
/// ```no_run
/// use clap::Parser;
///
/// #[derive(Parser)]
/// struct Args {
///     /// Where to serve the shop.
///     #[arg(long, default_value = "127.0.0.1:3000")]
///     http: String,
///     #[command(flatten)]
///     silo: orleans::HostArgs,
/// }
///
/// fn main() -> std::process::ExitCode {
///     let args = Args::parse();
///     args.silo.host(orleans::Silo::builder() /* .grain::<MyGrain>() */)
/// }
/// ```
///
/// The default has no flag set, so settings come from the variables and the file alone.
#[derive(Clone, Default)]
pub struct HostArgs {
    pub(super) config: Option<PathBuf>,
    pub(super) wants_config_printed: bool,
    settings: Vec<(&'static str, String)>,
    grains: Vec<String>,
}

impl HostArgs {
    /// Reads a command line that has no other flags. If there is nothing to run, this prints the
    /// help or the error and gives the exit status.
    pub(super) fn parse(plan: &Plan) -> Result<Self, ExitCode> {
        let command = Command::new("silo").args_override_self(true).about(
            "Runs a silo. A flag such as --call-timeout overrides the variable \
             ORLEANS_CALL_TIMEOUT,\nwhich overrides call_timeout in the file.",
        );
        let command = command.args(flags(plan.entries()));
        let matches = command.after_help(options()).try_get_matches();
        let parsed = matches.and_then(|matches| Self::from_arg_matches(&matches));
        parsed.map_err(|mut error| {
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

    pub(super) fn apply(&self, plan: &mut Plan) -> Result<(), String> {
        for (name, text) in &self.settings {
            plan.set(name, text, &format!("--{}", long(name)))?;
        }
        (self.grains.iter()).try_for_each(|list| plan.assign(list, "--grain"))
    }
}

impl FromArgMatches for HostArgs {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut args = Self::default();
        args.update_from_arg_matches(matches).map(|()| args)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.config = (matches.get_one(&id(CONFIG)).cloned()).or(self.config.take());
        self.wants_config_printed |= matches.get_flag(&id(PRINT_CONFIG));
        for Entry { name, .. } in Plan::of(&Silo::builder()).entries() {
            let text = matches.get_one::<String>(&id(name));
            self.settings.extend(text.map(|text| (name, text.clone())));
        }
        let lists = matches.get_many::<String>(&id(GRAIN));
        self.grains.extend(lists.into_iter().flatten().cloned());
        Ok(())
    }
}

impl Args for HostArgs {
    fn augment_args(command: Command) -> Command {
        // The defaults are those of the program's builder, which is not known yet.
        let plan = Plan::of(&Silo::builder());
        let entries = plan.entries().map(|entry| Entry {
            value: None,
            ..entry
        });
        let command = command.args(flags(entries).map(|flag| flag.help_heading("Silo")));
        command.mut_arg(id(GRAIN), |flag| {
            let help = flag.get_help().cloned().unwrap_or_default();
            flag.long_help(format!("{help}\n\n{}", options()))
        })
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

/// It shows no value, since a store's URL may hold a password.
impl fmt::Debug for HostArgs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostArgs").finish_non_exhaustive()
    }
}

/// Prefixed, so that it is not the name of one of the program's fields.
fn id(name: &str) -> String {
    format!("orleans_{name}")
}

fn long(name: &str) -> String {
    name.replace('_', "-")
}

fn named(name: &str) -> Arg {
    Arg::new(id(name)).long(long(name))
}

fn flags(settings: impl Iterator<Item = Entry>) -> impl Iterator<Item = Arg> {
    let config = named(CONFIG)
        .value_name("FILE")
        .value_parser(value_parser!(PathBuf))
        .help("Read settings from this TOML file.");
    let print_config = named(PRINT_CONFIG)
        .action(ArgAction::SetTrue)
        .help("Check the settings, print them without secrets, and exit.");
    let grain = named(GRAIN)
        .value_name("INTERFACE.OPTION=VALUE")
        .action(ArgAction::Append)
        .help("Set one of the options of an interface. It may be repeated.");
    [config, print_config]
        .into_iter()
        .chain(settings.map(flag))
        .chain([grain])
}

fn options() -> String {
    let mut options = "Options of an interface:\n".to_owned();
    for Entry { name, help, .. } in plan::entries(&GrainOptions::new()) {
        let _ = writeln!(options, "  {name:20}{help}");
    }
    options
}

fn flag(entry: Entry) -> Arg {
    let help = match &entry.value {
        Some(value) => format!("{} [default: {value}]", entry.help),
        None => entry.help.to_owned(),
    };
    let flag = named(entry.name).help(help);
    match entry.form {
        Form::Switch => (flag.value_name("BOOL").num_args(0..=1)).default_missing_value("true"),
        Form::Number => flag.value_name("N").allow_negative_numbers(true),
        Form::Text(word) => flag.value_name(word),
    }
}
