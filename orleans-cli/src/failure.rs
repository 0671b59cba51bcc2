//! Why a command failed, and how that is told.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use orleans_core::Error;
use serde::Serialize;

use crate::terminal::{escaped, to_json};
use crate::value::Value;

pub(crate) type Result<T = (), E = Failure> = std::result::Result<T, E>;

pub(crate) enum Failure {
    /// The command line is wrong, and no grain was called. Each line of the hint stands alone.
    Usage {
        message: String,
        hint: Vec<String>,
    },
    Runtime(Error),
    /// The method's own error, ready to be shown as JSON.
    App(Value),
    Io(io::Error),
}

impl Failure {
    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self::with_hint(message, [])
    }

    pub(crate) fn with_hint(
        message: impl Into<String>,
        hint: impl IntoIterator<Item = String>,
    ) -> Self {
        let (message, hint) = (message.into(), hint.into_iter().collect());
        Self::Usage { message, hint }
    }

    pub(crate) fn report(self, json: bool) -> ExitCode {
        let (status, report) = match self {
            // The reader has seen enough, as `head` does.
            Self::Io(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                return ExitCode::SUCCESS;
            }
            Self::Io(error) => (1, Report::new("Io", error.to_string())),
            Self::Usage { message, hint } => (
                2,
                Report {
                    hint,
                    ..Report::new("Usage", message)
                },
            ),
            Self::Runtime(error) => {
                let mut report = Report::new(format!("{:?}", error.kind()), error.to_string());
                report.outcome = Some(format!("{:?}", error.outcome()));
                (1, report)
            }
            Self::App(value) => {
                let mut report = Report::new("App", to_json(&value));
                (report.outcome, report.value) = (Some("Ran".to_owned()), Some(value));
                (1, report)
            }
        };
        let text = if json {
            to_json(&report)
        } else {
            report.text()
        };
        let _ = writeln!(io::stderr(), "{text}");
        status.into()
    }
}

#[derive(Default, Serialize)]
struct Report {
    error: String,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    hint: Vec<String>,
}

impl Report {
    fn new(kind: impl Into<String>, message: String) -> Self {
        Self {
            error: kind.into(),
            message,
            ..Self::default()
        }
    }

    fn text(&self) -> String {
        let mut text = format!("error: {}", escaped(&self.message));
        if let Some(outcome) = &self.outcome {
            text += &format!(" ({}, {outcome})", self.error);
        }
        for line in &self.hint {
            text += &format!("\n  {}", escaped(line));
        }
        text
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Runtime(error)
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// Names the file in its error.
pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Failure {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display())).into()
}
