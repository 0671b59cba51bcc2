//! `orleans grains`.

use clap::Args;
use orleans_runtime::operator::{GrainQuery, ListedGrain};

use crate::cluster::Connection;
use crate::failure::Result;
use crate::interfaces;
use crate::terminal::{self, escaped, to_json};

const PAGE: usize = 10_000;

#[derive(Args)]
pub(crate) struct Options {
    /// The interface's name
    interface: String,
    /// List only keys that begin so
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    prefix: Option<String>,
    /// List only grains that are active
    #[arg(long)]
    active: bool,
    /// Begin after this key
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    after: Option<String>,
    /// Stop after this many. The default is to list all, a page at a time
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

pub(crate) async fn run(options: Options, connection: &Connection, json: bool) -> Result {
    let (client, form) = interfaces::key_form(connection, &options.interface).await?;
    let prefix = form.text(&options.prefix.unwrap_or_default());
    let mut query = GrainQuery::new(options.interface)
        .prefix(prefix)
        .only_active(options.active);
    if let Some(key) = options.after {
        query = query.after(form.text(&key));
    }
    let line = |mut grain: ListedGrain| {
        grain.key = form.typed(&grain.key);
        if json {
            to_json(&grain)
        } else {
            escaped(&grain.key)
        }
    };
    let mut left = options.limit.unwrap_or(usize::MAX);
    while left > 0 {
        query = query.limit(left.min(PAGE));
        let page = client.grains(&query).await?;
        let Some(last) = page.last() else { break };
        (query, left) = (query.after(&last.key), left.saturating_sub(page.len()));
        terminal::print(page.into_iter().map(line))?;
    }
    Ok(())
}
