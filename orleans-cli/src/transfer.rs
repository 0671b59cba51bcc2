//! `orleans export` and `orleans import`.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::Args;
use orleans_runtime::Client;
use orleans_runtime::operator::Progress;
use serde_json::json;
use tempfile::NamedTempFile;

use crate::failure::{Failure, Result, at};
use crate::terminal::to_json;

#[derive(Args)]
struct Source {
    /// The store's URL, as its silos have it
    #[arg(
        long,
        value_name = "URL",
        env = "ORLEANS_STORE",
        hide_env_values = true
    )]
    store: String,
    /// The cluster's name
    #[arg(
        long,
        value_name = "NAME",
        env = "ORLEANS_CLUSTER",
        default_value = "default"
    )]
    cluster: String,
}

#[derive(Args)]
pub(crate) struct Export {
    #[command(flatten)]
    source: Source,
    /// A new file, which appears once it is whole. The default is standard output
    file: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct Import {
    #[command(flatten)]
    source: Source,
    /// The export. The default is standard input
    file: Option<PathBuf>,
}

pub(crate) async fn export(Export { source, file }: Export, json: bool) -> Result {
    let (Source { store, cluster }, progress) = (&source, each_second(json));
    let done = match named(&file) {
        None if io::stdout().is_terminal() => {
            return Err(Failure::usage(
                "an export is not text; name a file, or pipe it",
            ));
        }
        None => {
            Client::export(store, cluster, io::stdout(), progress)
                .await?
                .1
        }
        Some(path) if path.exists() => {
            return Err(Failure::usage(format!(
                "{} is there already",
                path.display()
            )));
        }
        Some(path) => {
            let draft = NamedTempFile::new_in(path.parent().unwrap_or(path)).map_err(at(path))?;
            let (draft, done) = Client::export(store, cluster, draft, progress).await?;
            draft.as_file().sync_all().map_err(at(path))?;
            draft
                .persist_noclobber(path)
                .map_err(|it| at(path)(it.error))?;
            done
        }
    };
    report(Some("exported"), done, json);
    Ok(())
}

pub(crate) async fn import(Import { source, file }: Import, json: bool) -> Result {
    let input: Box<dyn Read + Send> = match named(&file) {
        None if io::stdin().is_terminal() => {
            return Err(Failure::usage("name an export, or pipe one in"));
        }
        None => Box::new(io::stdin()),
        Some(path) => Box::new(File::open(path).map_err(at(path))?),
    };
    let done = Client::import(&source.store, &source.cluster, input, each_second(json)).await?;
    report(Some("imported"), done, json);
    Ok(())
}

fn named(file: &Option<PathBuf>) -> Option<&Path> {
    file.as_deref().filter(|&path| path != "-")
}

fn each_second(json: bool) -> impl FnMut(Progress) {
    let mut last = Instant::now();
    move |progress| {
        if last.elapsed() >= Duration::from_secs(1) {
            last = Instant::now();
            report(None, progress, json);
        }
    }
}

/// On standard error, since standard output may carry the export.
fn report(done: Option<&str>, Progress { rows, bytes, .. }: Progress, json: bool) {
    let line = match json {
        true => to_json(&json!({ "rows": rows, "bytes": bytes, "is_done": done.is_some() })),
        false => format!(
            "{}: {rows} rows, {:.1} MB",
            done.unwrap_or("so far"),
            bytes as f64 / 1e6
        ),
    };
    let _ = writeln!(io::stderr(), "{line}");
}
