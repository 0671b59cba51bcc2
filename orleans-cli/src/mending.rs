//! `orleans evict` and `orleans purge`.

use clap::Args;
use serde_json::json;

use crate::cluster::Connection;
use crate::failure::{Failure, Result};
use crate::interfaces::Grain;
use crate::terminal::{self, escaped, to_json};

#[derive(Args)]
pub(crate) struct Evict {
    #[command(flatten)]
    grain: Grain,
    /// Cut its running turns short, and skip on_deactivate
    #[arg(long)]
    force: bool,
}

#[derive(Args)]
pub(crate) struct Purge {
    #[command(flatten)]
    grain: Grain,
    /// Confirm that its data is to be deleted for good
    #[arg(long)]
    yes: bool,
}

pub(crate) async fn evict(
    Evict { grain, force }: Evict,
    connection: &Connection,
    json: bool,
) -> Result {
    let (client, key) = grain.reach(connection).await?;
    let was_active = match force {
        true => client.force_evict(&grain.interface, &key).await?,
        false => client.evict(&grain.interface, &key).await?,
    };
    let Grain { interface, key } = grain;
    Ok(terminal::print([match (json, was_active) {
        (true, _) => to_json(&json!({ "was_active": was_active })),
        (false, true) => escaped(&format!("evicted {interface}/{key}")),
        (false, false) => escaped(&format!("{interface}/{key} was not active")),
    }])?)
}

pub(crate) async fn purge(
    Purge { grain, yes }: Purge,
    connection: &Connection,
    json: bool,
) -> Result {
    let name = format!("{}/{}", grain.interface, grain.key);
    if !yes {
        return Err(Failure::usage(format!(
            "this deletes all that is stored of {name}, for good; add --yes"
        )));
    }
    let (client, key) = grain.reach(connection).await?;
    let rows = client.purge(&grain.interface, &key).await?;
    Ok(terminal::print([match json {
        true => to_json(&json!({ "rows": rows })),
        false => escaped(&format!("purged {name}; rows deleted: {rows}")),
    }])?)
}
