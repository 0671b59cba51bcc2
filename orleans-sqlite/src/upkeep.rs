//! Listing, purging, export and import.

use std::path::Path;

use async_trait::async_trait;
use orleans_core::store::upkeep::{
    self, Cell, Column, ErasedRow, PURGED_ROWS, Row, StateRow, TABLES, Table,
};
use orleans_core::store::{
    Cursor, Fence, Inbox, PostRecord, RecordKey, Store, Upkeep, Verdict, limits,
};
use orleans_core::{Outcome, Result};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Transaction, TransactionBehavior, params_from_iter};
use tokio::sync::mpsc::{Receiver, Sender};

use crate::commits::text;
use crate::connection::{blocking, connect, failure};
use crate::membership::Tables;
use crate::{SqliteStore, schema};

const KEYS: &str = "
    SELECT key FROM (SELECT DISTINCT key FROM orleans_states
        WHERE cluster = ?1 AND interface = ?2 AND key >= ?3 AND value IS NOT NULL ORDER BY key LIMIT ?4)
    UNION SELECT key FROM (SELECT DISTINCT key FROM orleans_reminders
        WHERE cluster = ?1 AND interface = ?2 AND key >= ?3 ORDER BY key LIMIT ?4)
    ORDER BY key LIMIT ?4";

const STATES: &str = "SELECT key, name, version, length(value) FROM orleans_states
    WHERE cluster = ?1 AND interface = ?2 AND (key, name) >= (?3, ?4) ORDER BY key, name LIMIT ?5";

const NEXT_COLLECTION: &str = "SELECT min(name) FROM orleans_items WHERE cluster = ?1 AND interface = ?2 AND key = ?3 AND name >= ?4";

const DELAYED: &str =
    "SELECT since, id, sender, call FROM orleans_posts INDEXED BY orleans_posts_by_due
    WHERE cluster = ?1 AND state = 1 AND interface = ?2 AND key = ?3 ORDER BY since LIMIT ?4";

const FORGET: &str = "DELETE FROM orleans_states
    WHERE cluster = ?1 AND interface = ?2 AND key = ?3 AND name = ?4 AND version = ?5 AND value IS NULL";

/// Each picks some of a grain's rows. The first two tables are in every database.
const PURGES: [(&str, &str, &str); 4] = [
    ("states", "rowid", ""),
    ("reminders", "name", ""),
    ("items", "rowid", ""),
    ("posts", "id", "AND state = 1"),
];

impl Tables<'_> {
    fn has_commits(self) -> rusqlite::Result<bool> {
        schema::has_table(self.db, "orleans_items")
    }

    fn collections(self, grain: &Inbox, limit: usize) -> rusqlite::Result<Vec<String>> {
        let (mut names, mut from) = (Vec::new(), Vec::new());
        while names.len() < limit {
            let start = (self.cluster, &grain.interface, grain.key.as_bytes(), &from);
            let Some(name) = self.db.query_row(NEXT_COLLECTION, start, |row| {
                row.get::<_, Option<Vec<u8>>>(0)
            })?
            else {
                break;
            };
            from = [&name[..], &[0]].concat();
            names.push(text(name)?);
        }
        Ok(names)
    }

    fn purge(self, grain: &Inbox, fence: Fence) -> rusqlite::Result<Verdict<usize>> {
        if !self.holds(&grain.interface, fence)? {
            return Ok(Verdict::Fenced);
        }
        let mut count = 0;
        for (table, id, state) in &PURGES[..if self.has_commits()? { PURGES.len() } else { 2 }] {
            let own = format!(
                "FROM orleans_{table} WHERE cluster = ?1 AND interface = ?2 AND key = ?3 {state}"
            );
            let sql = match *id {
                "name" => {
                    format!("DELETE {own} AND name IN (SELECT name {own} LIMIT {PURGED_ROWS})")
                }
                _ => format!(
                    "DELETE FROM orleans_{table} WHERE {id} IN (SELECT {id} {own} LIMIT {PURGED_ROWS})"
                ),
            };
            count += self
                .db
                .execute(&sql, (self.cluster, &grain.interface, grain.key.as_bytes()))?;
        }
        Ok(Verdict::Applied(count))
    }

    /// Gives `false` if nobody takes the rows any more.
    fn export(self, place: usize, out: &Sender<Vec<Row>>) -> rusqlite::Result<bool> {
        let table = &TABLES[place];
        let (name, columns, bulk, key) = (
            table.name,
            table.names(true),
            table.bulk(),
            table.key_names(),
        );
        let sql = format!(
            "SELECT {columns} FROM orleans_{name} WHERE cluster = ?1 AND {bulk} IS NOT NULL ORDER BY {key}"
        );
        let mut select = self.db.prepare(&sql)?;
        let (mut rows, mut page, mut bytes) = (select.query([self.cluster])?, Vec::new(), 0);
        while let Some(row) = rows.next()? {
            let cells = (0..table.columns.len()).map(|index| row.get_ref(index).map(cell));
            bytes += page
                .push_mut(Row::Of(place, cells.collect::<rusqlite::Result<_>>()?))
                .size();
            if bytes >= limits::PAGE_BYTES / 4 {
                if out.blocking_send(std::mem::take(&mut page)).is_err() {
                    return Ok(false);
                }
                bytes = 0;
            }
        }
        Ok(out.blocking_send(page).is_ok())
    }

    /// Whether it has live silos, and whether it has data.
    fn occupancy(self) -> rusqlite::Result<(bool, bool)> {
        let has = |table: &str, condition: &str| {
            let sql = format!("SELECT 1 FROM orleans_{table} WHERE cluster = ?1 AND {condition}");
            self.db.prepare(&sql)?.exists([self.cluster])
        };
        let data = TABLES.iter().try_fold(false, |found, table| {
            has(table.name, "true").map(|it| found || it)
        })?;
        Ok((has("silos", "ended_at IS NULL")?, data))
    }

    fn insert(self, statement: &str, table: &Table, cells: &[Cell]) -> rusqlite::Result<()> {
        let values = table
            .columns
            .iter()
            .zip(cells)
            .filter_map(|((_, column), cell)| {
                Some(match (column, cell.bytes()) {
                    (Column::Identity, _) => return None,
                    (Column::Interface, Some(text)) => ValueRef::Text(text),
                    (_, Some(bytes)) => ValueRef::Blob(bytes),
                    (_, None) => cell.number().map_or(ValueRef::Null, ValueRef::Integer),
                })
            });
        let values = [ValueRef::Integer(self.cluster)].into_iter().chain(values);
        self.db
            .prepare_cached(statement)?
            .execute(params_from_iter(values))
            .map(drop)
    }
}

fn cell(value: ValueRef<'_>) -> Cell {
    match value {
        ValueRef::Integer(number) => Cell::Number(number),
        ValueRef::Text(text) => Cell::Text(String::from_utf8_lossy(text).into_owned()),
        ValueRef::Blob(bytes) => Cell::Bytes(bytes.to_vec().into()),
        ValueRef::Null | ValueRef::Real(_) => Cell::Null,
    }
}

fn export(path: &Path, cluster: i64, out: &Sender<Vec<Row>>) -> Result<()> {
    let failed = |cause| failure(path, cause);
    let mut db: Connection = connect(path, OpenFlags::empty()).map_err(failed)?;
    let snapshot = db.transaction().map_err(failed)?;
    let tables = Tables {
        db: &snapshot,
        cluster,
    };
    let shards = snapshot.query_row(
        "SELECT shard_count FROM orleans_clusters WHERE id = ?1",
        [cluster],
        |row| row.get::<_, Option<u32>>(0),
    );
    let shards = Row::Shards(shards.map_err(failed)?.ok_or_else(upkeep::never_used)?);
    out.blocking_send(vec![shards])
        .map_err(|_| upkeep::abandoned())?;
    let has_commits = tables.has_commits().map_err(failed)?;
    for place in (0..TABLES.len()).filter(|&place| has_commits || !TABLES[place].is_addition) {
        if !tables.export(place, out).map_err(failed)? {
            return Err(upkeep::abandoned());
        }
    }
    Ok(())
}

fn import(path: &Path, cluster: i64, mut input: Receiver<Option<Vec<Row>>>) -> Result<()> {
    let failed = |cause| failure(path, cause);
    let db = connect(path, OpenFlags::empty()).map_err(failed)?;
    // No silo can join until it ends.
    let transaction =
        Transaction::new_unchecked(&db, TransactionBehavior::Immediate).map_err(failed)?;
    let tables = Tables {
        db: &transaction,
        cluster,
    };
    let (live_silos, data) = tables.occupancy().map_err(failed)?;
    upkeep::check_importable(live_silos, data)?;
    let statements = TABLES.each_ref().map(|table| {
        let (name, columns) = (table.name, table.names(false));
        format!(
            "INSERT INTO orleans_{name} (cluster, {columns}) VALUES (?{})",
            ", ?".repeat(columns.split(',').count())
        )
    });
    while let Some(rows) = input.blocking_recv().ok_or_else(upkeep::abandoned)? {
        for row in rows {
            if let Row::Of(place, cells) = row {
                tables
                    .insert(&statements[place], &TABLES[place], &cells)
                    .map_err(failed)?;
            }
        }
    }
    transaction
        .commit()
        .map_err(|cause| failed(cause).with_outcome(Outcome::Unknown))
}

impl SqliteStore {
    /// Reads where it holds up no grain's load.
    async fn scan<T: Send + 'static>(
        &self,
        work: impl FnOnce(Tables<'_>) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let cluster = self.cluster;
        self.scanner
            .read(move |db| work(Tables { db, cluster }))
            .await
    }
}

#[async_trait]
impl Upkeep for SqliteStore {
    async fn has_commits(&self) -> Result<bool> {
        self.scan(|tables| tables.has_commits()).await
    }
    async fn list_keys(&self, interface: &str, from: &str, limit: usize) -> Result<Vec<String>> {
        let (interface, from) = (interface.to_owned(), from.to_owned());
        let listed = self.scan(move |Tables { db, cluster }| {
            let mut select = db.prepare_cached(KEYS)?;
            select
                .query_map((cluster, interface, from.as_bytes(), limit), |row| {
                    text(row.get(0)?)
                })?
                .collect()
        });
        listed.await
    }

    async fn list_states(&self, from: &RecordKey, limit: usize) -> Result<Vec<StateRow>> {
        let from = from.clone();
        let listed = self.scan(move |Tables { db, cluster }| {
            let start = (
                cluster,
                &from.interface,
                from.key.as_bytes(),
                from.name.as_bytes(),
                limit,
            );
            let mut select = db.prepare_cached(STATES)?;
            let rows = select.query_map(start, |row| {
                let (key, name, version, size) = row.try_into()?;
                Ok(StateRow {
                    key: RecordKey::new(from.interface.clone(), text(key)?, text(name)?),
                    version,
                    size,
                })
            });
            rows?.collect()
        });
        listed.await
    }

    async fn list_collections(&self, grain: &Inbox, limit: usize) -> Result<Vec<String>> {
        let grain = grain.clone();
        self.scan(move |tables| tables.collections(&grain, limit))
            .await
    }

    async fn delayed_posts(&self, grain: &Inbox, limit: usize) -> Result<Vec<(i64, PostRecord)>> {
        let grain = grain.clone();
        let listed = self.scan(move |tables| {
            let mut select = tables.db.prepare(DELAYED)?;
            let rows = select.query_map(
                (
                    tables.cluster,
                    &grain.interface,
                    grain.key.as_bytes(),
                    limit,
                ),
                |row| {
                    let (due, id, sender, call): (_, _, i64, Vec<u8>) = row.try_into()?;
                    Ok((due, PostRecord::new(id, sender.cast_unsigned(), call)))
                },
            );
            rows?.collect()
        });
        listed.await
    }

    async fn forget_states(&self, rows: &[ErasedRow]) -> Result<Vec<bool>> {
        let rows = rows.to_vec();
        let forgotten = self.write(move |tables| {
            let forget = |ErasedRow {
                              key,
                              fence,
                              version,
                          }: &ErasedRow| {
                let row = (
                    tables.cluster,
                    &key.interface,
                    key.key.as_bytes(),
                    key.name.as_bytes(),
                    version,
                );
                Ok(tables.holds(&key.interface, *fence)?
                    && tables.db.prepare_cached(FORGET)?.execute(row)? == 1)
            };
            rows.iter().map(forget).collect()
        });
        forgotten.await
    }

    async fn purge(&self, grain: &Inbox, fence: Fence) -> Result<Verdict<usize>> {
        let grain = grain.clone();
        self.write(move |tables| tables.purge(&grain, fence)).await
    }

    async fn export(&self, rows: Sender<Vec<Row>>) -> Result<()> {
        let (path, cluster) = (self.path.clone(), self.cluster);
        blocking(move || export(&path, cluster, &rows)).await
    }

    async fn import(&self, rows: Receiver<Option<Vec<Row>>>) -> Result<()> {
        // This ends the silos whose processes have died.
        self.poll(Cursor::default()).await?;
        self.prepare_commits().await?;
        let (path, cluster) = (self.path.clone(), self.cluster);
        blocking(move || import(&path, cluster, rows)).await
    }
}
