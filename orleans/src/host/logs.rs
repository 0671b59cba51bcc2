//! Logs on standard error, one event a line.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::fmt::{self, Write};
use std::{io, panic};

use orleans_runtime::__private::settings::{Form, Text};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::debug_fn;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Layer, Registry};

use super::process::Process;

pub(super) type BoxedLayer = Box<dyn Layer<Registry> + Send + Sync>;

/// Does nothing, and gives `false`, if the program has a subscriber of its own.
pub(super) fn install(process: &Process, export: Option<BoxedLayer>) -> bool {
    let layer = tracing_subscriber::fmt::layer().with_writer(io::stderr);
    // Otherwise it reports a closed standard error on standard error, and that panics.
    let layer = layer.log_internal_errors(false);
    let logs = match process.log_format {
        LogFormat::Text => {
            let fields = debug_fn(|out, field, value| match field.name() {
                "message" => write!(out, "{}", OneLine(format_args!("{value:?}"))),
                name => write!(out, "{name}={}", OneLine(format_args!("{value:?}"))),
            });
            layer
                .with_ansi(false)
                .fmt_fields(fields.delimited(" "))
                .boxed()
        }
        LogFormat::Json => layer
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .boxed(),
    };
    let layers = Vec::from_iter(
        export
            .into_iter()
            .chain([logs.with_filter(process.log.0.clone()).boxed()]),
    );
    let is_installed = tracing_subscriber::registry()
        .with(layers)
        .try_init()
        .is_ok();
    if is_installed && matches!(process.log_format, LogFormat::Json) {
        panic::set_hook(Box::new(log_panic));
    }
    is_installed
}

/// The standard hook's text would break a stream of JSON.
fn log_panic(panic: &panic::PanicHookInfo<'_>) {
    let backtrace = Backtrace::capture();
    let backtrace = (backtrace.status() == BacktraceStatus::Captured).then_some(backtrace);
    let backtrace = backtrace.map(tracing::field::display);
    tracing::error!(backtrace, "{panic}");
}

/// Shows control characters as escapes, so that a key can't forge a line or command a terminal.
pub(super) struct OneLine<T>(pub(super) T);

impl<T: fmt::Display> fmt::Display for OneLine<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_string().chars().try_for_each(|c| match c {
            c if c.is_control() => c.escape_debug().fmt(f),
            c => f.write_char(c),
        })
    }
}

/// A level, and levels for parts of the program: `warn,orleans=debug`.
pub(super) struct LogFilter(Targets);

impl Default for LogFilter {
    fn default() -> Self {
        Self(Targets::new().with_default(LevelFilter::INFO))
    }
}

impl Text for LogFilter {
    type Value = Self;
    const FORM: Form = Form::Text("FILTER");

    /// Stricter than `Targets`, which takes a misspelt level for a target and then logs nothing.
    fn read(text: &str) -> Result<Self, String> {
        let mut targets = Self::default().0;
        for part in text.split(',') {
            let (target, name) = part.rsplit_once('=').unwrap_or(("", part));
            let (target, name) = (target.trim(), name.trim());
            let Some(level) = name
                .parse::<LevelFilter>()
                .ok()
                .filter(|_| !name.is_empty())
            else {
                let levels = "off, error, warn, info, debug and trace";
                return Err(format!("`{name}` is not a level; the levels are {levels}"));
            };
            targets = match target {
                "" => targets.with_default(level),
                _ => targets.with_target(target, level),
            };
        }
        Ok(Self(targets))
    }

    fn show(value: &Self) -> Option<String> {
        Some(value.0.to_string())
    }
}

pub(super) enum LogFormat {
    Text,
    Json,
}

impl Text for LogFormat {
    type Value = Self;
    const FORM: Form = Form::Text("FORMAT");

    fn read(text: &str) -> Result<Self, String> {
        match &*text.to_ascii_lowercase() {
            "text" => Ok(Self::Text),
            "json" => Ok(Self::Json),
            _ => Err(format!("`{text}` is neither `text` nor `json`")),
        }
    }

    fn show(value: &Self) -> Option<String> {
        Some(match value {
            Self::Text => "text".to_owned(),
            Self::Json => "json".to_owned(),
        })
    }
}
