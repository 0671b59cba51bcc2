//! `orleans status`.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;
use orleans_runtime::__private::inspect;
use orleans_runtime::__private::settings::Text;
use serde::Serialize;

use crate::cluster::{Connection, Silo};
use crate::failure::Result;
use crate::terminal::{self, escaped, table, to_json};

#[derive(Serialize)]
struct Report {
    cluster: String,
    silos: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    id: Option<String>,
    address: Option<String>,
    state: String,
    /// By interface.
    shards: BTreeMap<String, u32>,
    activations: Option<u64>,
    uptime_seconds: Option<u64>,
    /// Why it is unreachable, or can't use its store.
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

pub(crate) async fn run(connection: &Connection, json: bool) -> Result {
    let entry = connection.open().await?;
    let status = inspect::status(&entry).await?;
    let silos = connection.silos(&entry, &status).await?;
    let report = Report {
        cluster: status.cluster,
        silos: join_all(silos.into_iter().map(Row::ask)).await,
    };
    Ok(terminal::print(if json {
        vec![to_json(&report)]
    } else {
        report.lines()
    })?)
}

impl Row {
    async fn ask(silo: Silo) -> Self {
        let answer = async { inspect::status(silo.client()?).await }.await;
        let status = answer.as_ref().ok();
        Self {
            id: Some(silo.member.id).filter(|id| !id.is_empty()),
            address: silo.member.address,
            state: status.map_or("unreachable".to_owned(), |it| it.state.to_string()),
            shards: status.map_or(silo.member.shards, |it| it.shards.clone()),
            activations: status.map(|it| it.activations),
            uptime_seconds: status.map(|it| it.uptime.as_secs()),
            error: answer.map_or_else(|error| Some(error.to_string()), |it| it.trouble),
        }
    }

    fn cells(&self) -> [String; 6] {
        let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".to_owned());
        let uptime = self.uptime_seconds.map(Duration::from_secs);
        [
            or_dash(self.address.clone()),
            or_dash(self.id.as_ref().map(|id| id.chars().take(8).collect())),
            self.state.clone(),
            self.shards
                .values()
                .copied()
                .map(u64::from)
                .sum::<u64>()
                .to_string(),
            or_dash(self.activations.map(|count| count.to_string())),
            or_dash(uptime.as_ref().and_then(Duration::show)),
        ]
    }
}

impl Report {
    fn lines(&self) -> Vec<String> {
        let header = ["SILO", "ID", "STATE", "SHARDS", "ACTIVATIONS", "UP"];
        let mut lines = vec![escaped(&format!("cluster {}", self.cluster)), String::new()];
        lines.extend(table(header, 3, self.silos.iter().map(Row::cells)));
        for row in &self.silos {
            if let (Some(error), Some(name)) =
                (&row.error, row.address.as_ref().or(row.id.as_ref()))
            {
                lines.extend([String::new(), escaped(&format!("{name}: {error}"))]);
            }
        }
        lines
    }
}
