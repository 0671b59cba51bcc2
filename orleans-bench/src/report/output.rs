//! The flags that say where a report goes.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::{PathBufValueParser, TypedValueParser};

use super::{Report, html};

/// Where to write the report, beside the table on the terminal.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Output {
    /// Write the results as JSON (`-` for standard output)
    #[arg(long, value_name = "FILE", value_parser = destination(), help_heading = "Output")]
    json: Option<PathBuf>,
    /// Write one self-contained page with plots (`-` for standard output)
    #[arg(long, value_name = "FILE", value_parser = destination(), help_heading = "Output")]
    html: Option<PathBuf>,
    /// Write the tables as Markdown (`-` for standard output)
    #[arg(long, value_name = "FILE", value_parser = destination(), help_heading = "Output")]
    markdown: Option<PathBuf>,
}

impl Output {
    /// Prints the report and writes the files that were asked for.
    ///
    /// The table goes to standard error when another format has taken standard output.
    pub fn publish(&self, report: &Report) -> Result<()> {
        let formats = [
            (&self.json, report.json()?),
            (&self.html, html::page(report)),
            (&self.markdown, report.markdown()),
        ];
        let wanted: Vec<_> = formats
            .iter()
            .filter_map(|(path, text)| Some((path.as_deref()?, text)))
            .collect();
        let printed = if wanted.iter().any(|(path, _)| is_stdout(path)) {
            std::io::stderr()
                .write_all(report.terminal().as_bytes())
                .map_err(Into::into)
        } else {
            write(Path::new("-"), &report.terminal())
        };
        // One failure must not lose the other copies of a long measurement.
        wanted
            .iter()
            .map(|(path, text)| write(path, text))
            .fold(printed, Result::and)
    }
}

fn is_stdout(path: &Path) -> bool {
    path.as_os_str() == "-"
}

fn write(path: &Path, text: &str) -> Result<()> {
    if is_stdout(path) {
        std::io::stdout()
            .write_all(text.as_bytes())
            .context("cannot write to standard output")
    } else {
        std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
    }
}

/// Refuses a hopeless path before the benchmark runs, and leaves an existing file alone until after.
fn destination() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| {
        if !is_stdout(&path) {
            ensure!(!path.is_dir(), "it is a directory");
            let folder = path
                .parent()
                .filter(|folder| !folder.as_os_str().is_empty());
            ensure!(
                folder.is_none_or(Path::is_dir),
                "its directory does not exist"
            );
        }
        Ok(path)
    })
}
