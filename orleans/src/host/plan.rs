//! Every setting in force, and where each came from.

use std::collections::HashMap;
use std::fmt;

use orleans_runtime::__private::Preset;
use orleans_runtime::__private::settings::{Form, Settings};

use super::logs::OneLine;
use super::nearest::nearest;
use super::process::Process;
use crate::{GrainOptions, Result, SiloBuilder, SiloConfig};

/// The table, flag and variable that hold each interface's options.
pub(super) const GRAIN: &str = "grain";

pub(super) struct Plan {
    pub(super) process: Process,
    pub(super) config: SiloConfig,
    grains: Vec<(&'static str, GrainOptions)>,
    /// By interface, which is empty for the silo's own settings, and then by name.
    origins: HashMap<(&'static str, &'static str), String>,
}

/// A setting as it stands.
pub(super) struct Entry {
    pub(super) name: &'static str,
    pub(super) help: &'static str,
    pub(super) form: Form,
    pub(super) value: Option<String>,
}

impl Plan {
    pub(super) fn of(builder: &SiloBuilder) -> Self {
        let preset = Preset::of(builder);
        Self {
            process: Process::of(&preset),
            config: preset.config,
            grains: preset.grains,
            origins: HashMap::new(),
        }
    }

    /// The settings that are not for one interface.
    pub(super) fn entries(&self) -> impl Iterator<Item = Entry> {
        entries(&self.process).chain(entries(&self.config))
    }

    pub(super) fn set(&mut self, name: &str, text: &str, origin: &str) -> Result<(), String> {
        let found =
            set(&mut self.process, name, text).or_else(|| set(&mut self.config, name, text));
        let outcome = found.unwrap_or_else(|| {
            if has::<GrainOptions>(name) {
                return Err(format!("`{name}` belongs under [{GRAIN}.INTERFACE]"));
            }
            Err(unknown(
                name,
                self.entries().map(|it| it.name).chain([GRAIN]),
            ))
        });
        self.record("", outcome, origin)
    }

    pub(super) fn set_for(
        &mut self,
        interface: &str,
        name: &str,
        text: &str,
        origin: &str,
    ) -> Result<(), String> {
        let index = self.find(interface, origin)?;
        let (interface, options) = &mut self.grains[index];
        let interface = *interface;
        let outcome = set(options, name, text).unwrap_or_else(|| {
            if has::<Process>(name) || has::<SiloConfig>(name) {
                let place = "in a file it goes above the first [table]";
                return Err(format!("`{name}` is for the whole silo; {place}"));
            }
            Err(unknown(name, GrainOptions::ALL.iter().map(|it| it.name)))
        });
        self.record(interface, outcome, origin)
    }

    /// Takes `INTERFACE.SETTING=VALUE`, or several with commas between them.
    pub(super) fn assign(&mut self, list: &str, origin: &str) -> Result<(), String> {
        list.split(',').try_for_each(|assignment| {
            let parts = assignment.split_once('=');
            let parts = parts.and_then(|(path, text)| Some((path.trim().rsplit_once('.')?, text)));
            let ((interface, name), text) = parts.ok_or_else(|| {
                format!("{origin}: `{assignment}` is not of the form INTERFACE.SETTING=VALUE")
            })?;
            self.set_for(interface, &name.replace('-', "_"), text, origin)
        })
    }

    /// An interface's place in the list.
    pub(super) fn find(&self, interface: &str, origin: &str) -> Result<usize, String> {
        let names = self.grains.iter().map(|(name, _)| *name);
        let found = names.clone().position(|name| name == interface);
        found.ok_or_else(|| {
            let hint = nearest(interface, names).map(|name| format!("; the nearest is `{name}`"));
            let hint = hint.unwrap_or_default();
            format!("{origin}: this silo hosts no interface `{interface}`{hint}")
        })
    }

    /// Checks every value, and moves this thread to the silo's CPUs.
    pub(super) fn settle(&mut self) -> Result<(), String> {
        self.check("", &self.process)?;
        self.check("", &self.config)?;
        for (interface, options) in &self.grains {
            self.check(interface, options)?;
        }
        self.process.take_cpus().map_err(|error| error.to_string())
    }

    pub(super) fn apply_to(self, mut builder: SiloBuilder) -> Result<SiloBuilder> {
        Preset::replace_options(&mut builder, self.grains);
        self.process.apply_to(builder.config(self.config))
    }

    fn record(
        &mut self,
        interface: &'static str,
        outcome: Result<&'static str, String>,
        origin: &str,
    ) -> Result<(), String> {
        let name = outcome.map_err(|why| format!("{origin}: {why}"))?;
        self.origins.insert((interface, name), origin.to_owned());
        Ok(())
    }

    fn check<T: Settings>(&self, interface: &'static str, settings: &T) -> Result<(), String> {
        let Err(error) = settings.check() else {
            return Ok(());
        };
        let message = error.to_string();
        let named = (T::ALL.iter()).filter(|it| message.contains(&format!("`{}`", it.name)));
        let mut origins = named.filter_map(|it| self.origins.get(&(interface, it.name)));
        Err(match (origins.next(), interface) {
            (Some(origin), _) => format!("{origin}: {message}"),
            (None, "") => message,
            (None, _) => format!("the options of `{interface}`: {message}"),
        })
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, interface: &str, entry: Entry) -> fmt::Result {
        let name = entry.name;
        match (entry.value, entry.form) {
            (None, _) => write!(f, "# {name} is not set")?,
            (Some(value), Form::Text(_)) => write!(f, "{name} = {}", Quoted(&value))?,
            (Some(value), _) => write!(f, "{name} = {value}")?,
        }
        match self.origins.get(&(interface, name)) {
            Some(origin) => writeln!(f, "  # from {}", OneLine(origin)),
            None => writeln!(f),
        }
    }
}

/// As a file that `--config` takes.
impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.entries()).try_for_each(|entry| self.write(f, "", entry))?;
        self.grains.iter().try_for_each(|(interface, options)| {
            writeln!(f, "\n[{GRAIN}.{}]", Quoted(interface))?;
            entries(options).try_for_each(|entry| self.write(f, interface, entry))
        })
    }
}

/// A TOML string.
struct Quoted<'a>(&'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("\"")?;
        self.0.chars().try_for_each(|c| match c {
            '"' | '\\' => write!(f, "\\{c}"),
            c if c.is_control() => write!(f, "\\u{:04X}", u32::from(c)),
            c => write!(f, "{c}"),
        })?;
        f.write_str("\"")
    }
}

pub(super) fn entries<T: Settings>(settings: &T) -> impl Iterator<Item = Entry> {
    T::ALL.iter().map(|setting| Entry {
        name: setting.name,
        help: setting.help,
        form: setting.form,
        value: (setting.get)(settings),
    })
}

fn has<T: Settings>(name: &str) -> bool {
    T::ALL.iter().any(|setting| setting.name == name)
}

/// Gives `None` if a `T` has no such setting.
fn set<T: Settings>(of: &mut T, name: &str, text: &str) -> Option<Result<&'static str, String>> {
    let setting = T::ALL.iter().find(|setting| setting.name == name)?;
    let outcome = match text.trim() {
        // Often a secret that failed to arrive. The default would be another store, or no TLS.
        "" => Err("it is empty".to_owned()),
        text => (setting.set)(of, text),
    };
    Some((outcome.map(|()| setting.name)).map_err(|why| format!("`{name}`: {why}")))
}

fn unknown(name: &str, names: impl Iterator<Item = &'static str>) -> String {
    let nearest = nearest(name, names).unwrap_or_default();
    format!("there is no setting `{name}`; the nearest is `{nearest}`")
}
