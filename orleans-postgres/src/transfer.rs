//! Export and import, each in one long transaction on a connection of its own.

use std::time::Duration;

use orleans_core::Result;
use orleans_core::store::limits;
use orleans_core::store::upkeep::{self, Cell, Column, Row, TABLES, Table};
use tokio::sync::mpsc::{Receiver, Sender};

use crate::client::{self, Connection, Parameter, Parameters, column, narrow, only, within};
use crate::error::committed;
use crate::upkeep::HAS_COMMITS;
use crate::{PostgresStore, schema};

/// For each statement, which carries up to 20 MiB.
const PATIENCE: Duration = Duration::from_secs(120);
const PAGE_ROWS: usize = 4096;

async fn query(
    connection: &mut Connection,
    sql: &str,
    parameters: &Parameters<'_>,
) -> Result<Vec<client::Row>> {
    Ok(within(PATIENCE, connection.query(sql, parameters)).await?)
}

fn is_number(column: Column) -> bool {
    matches!(
        column,
        Column::Count(_) | Column::Number | Column::MaybeNumber | Column::Identity
    )
}

/// Reads rows until their bulk reaches a page's bytes: from the first, or after the key in `$2` on.
fn page_statement(table: &Table, is_first: bool) -> String {
    let (name, columns, key, bulk) = (
        table.name,
        table.names(true),
        table.key_names(),
        table.bulk(),
    );
    let typed = table
        .columns
        .iter()
        .map(|&(name, column)| [name, if is_number(column) { "::bigint" } else { "" }].concat());
    let last =
        Vec::from_iter((0..table.key_columns).map(|index| format!("${}", index + 2))).join(", ");
    let after = if is_first {
        String::new()
    } else {
        format!("AND ({key}) > ({last})")
    };
    format!(
        "SELECT {} FROM (
            SELECT *, sum(length({bulk})) OVER (ORDER BY {key} ROWS UNBOUNDED PRECEDING) - length({bulk}) AS before
            FROM (SELECT {columns} FROM orleans_{name} WHERE cluster = $1 AND {bulk} IS NOT NULL {after}
                  ORDER BY {key} LIMIT {PAGE_ROWS}) page
        ) page WHERE before < {} ORDER BY {key}",
        Vec::from_iter(typed).join(", "),
        limits::PAGE_BYTES,
    )
}

fn cells(table: &Table, row: &client::Row) -> Result<Vec<Cell>> {
    let cell = |(index, &(_, kind)): (usize, &(_, Column))| {
        Ok(match kind {
            Column::Interface => Cell::Text(column(row, index)?),
            _ if is_number(kind) => {
                column::<Option<i64>>(row, index)?.map_or(Cell::Null, Cell::Number)
            }
            _ => column::<Option<Vec<u8>>>(row, index)?
                .map_or(Cell::Null, |it| Cell::Bytes(it.into())),
        })
    };
    table.columns.iter().enumerate().map(cell).collect()
}

fn parameter(cell: &Cell) -> Box<dyn Parameter + Send> {
    match cell {
        Cell::Text(text) => Box::new(text.clone()),
        Cell::Bytes(bytes) => Box::new(bytes.to_vec()),
        Cell::Number(_) | Cell::Null => Box::new(cell.number()),
    }
}

/// One column of `rows`, as an array.
fn array<'a>(rows: &[&'a [Cell]], index: usize, kind: Column) -> Box<dyn Parameter + Send + 'a> {
    let cells = rows.iter().map(|row| &row[index]);
    let text =
        |cell: &'a Cell| str::from_utf8(cell.bytes().unwrap_or_default()).unwrap_or_default();
    match kind {
        Column::Interface => Box::new(Vec::from_iter(cells.map(text))),
        _ if is_number(kind) => Box::new(Vec::from_iter(cells.map(Cell::number))),
        _ => Box::new(Vec::from_iter(cells.map(Cell::bytes))),
    }
}

impl PostgresStore {
    async fn run(
        &self,
        connection: &mut Connection,
        sql: &str,
        rest: &[Box<dyn Parameter + Send + '_>],
    ) -> Result<Vec<client::Row>> {
        let rest = rest.iter().map(|it| &**it as &dyn Parameter);
        let parameters = Vec::from_iter([&self.cluster as &dyn Parameter].into_iter().chain(rest));
        query(connection, sql, &parameters).await
    }

    pub(crate) async fn send_all(&self, out: Sender<Vec<Row>>) -> Result<()> {
        let db = &mut self
            .records
            .long_transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            .await?;
        let send = async |rows| out.send(rows).await.map_err(|_| upkeep::abandoned());
        let shards = self
            .run(
                db,
                "SELECT shard_count FROM orleans_clusters WHERE id = $1",
                &[],
            )
            .await?;
        let shards = column::<Option<i64>>(only(&shards)?, 0)?.ok_or_else(upkeep::never_used)?;
        send(vec![Row::Shards(narrow(shards)?)]).await?;

        let has_commits: bool = column(only(&query(db, HAS_COMMITS, &[]).await?)?, 0)?;
        for (place, table) in TABLES.iter().enumerate() {
            let (mut after, is_there) = (Vec::new(), has_commits || !table.is_addition);
            while is_there
                && let page = self
                    .run(db, &page_statement(table, after.is_empty()), &after)
                    .await?
                && let Some(last) = page.last()
            {
                after = cells(table, last)?[..table.key_columns]
                    .iter()
                    .map(parameter)
                    .collect();
                send(
                    page.iter()
                        .map(|row| Ok(Row::Of(place, cells(table, row)?)))
                        .collect::<Result<_>>()?,
                )
                .await?;
            }
        }
        Ok(())
    }

    pub(crate) async fn take_all(&self, mut input: Receiver<Option<Vec<Row>>>) -> Result<()> {
        schema::prepare_commits(&self.records).await?;
        let db = &mut self
            .records
            .long_transaction("BEGIN ISOLATION LEVEL READ COMMITTED")
            .await?;
        // A silo that joins meanwhile can claim no shard, and so can touch no grain, until this ends.
        self.run(
            db,
            "SELECT FROM orleans_clusters WHERE id = $1 FOR UPDATE",
            &[],
        )
        .await?;
        let has = |table: &Table| {
            format!(
                "EXISTS (SELECT FROM orleans_{} WHERE cluster = $1)",
                table.name
            )
        };
        let occupancy = format!(
            "SELECT EXISTS (SELECT FROM orleans_silos WHERE cluster = $1 AND ended_at IS NULL), {}",
            TABLES.each_ref().map(has).join(" OR ")
        );
        let found = self.run(db, &occupancy, &[]).await?;
        upkeep::check_importable(column(only(&found)?, 0)?, column(only(&found)?, 1)?)?;

        while let Some(rows) = input.recv().await.ok_or_else(upkeep::abandoned)? {
            for (place, table) in TABLES.iter().enumerate() {
                let own = Vec::from_iter(rows.iter().filter_map(|row| match row {
                    Row::Of(of, cells) if *of == place => Some(&cells[..]),
                    _ => None,
                }));
                if !own.is_empty() {
                    self.insert(db, table, &own).await?;
                }
            }
        }
        within(PATIENCE, db.commit())
            .await
            .map_err(|fault| committed(fault.into()))
    }

    async fn insert(&self, db: &mut Connection, table: &Table, rows: &[&[Cell]]) -> Result<()> {
        let kinds = table.columns.iter().map(|(_, kind)| *kind).enumerate();
        let arrays = Vec::from_iter(
            kinds
                .filter(|(_, kind)| *kind != Column::Identity)
                .map(|(index, kind)| array(rows, index, kind)),
        );
        let numbers =
            Vec::from_iter((0..arrays.len()).map(|index| format!("${}", index + 2))).join(", ");
        let (name, columns) = (table.name, table.names(false));
        // In order, so that posts keep theirs.
        let sql = format!(
            "INSERT INTO orleans_{name} (cluster, {columns})
             SELECT $1, {columns} FROM unnest({numbers}) WITH ORDINALITY w ({columns}, n) ORDER BY n"
        );
        self.run(db, &sql, &arrays).await.map(drop)
    }
}
