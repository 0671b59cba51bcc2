//! Listing and purging.

use async_trait::async_trait;
use orleans_core::Result;
use orleans_core::store::upkeep::{self, ErasedRow, PURGED_ROWS, StateRow};
use orleans_core::store::{Fence, Inbox, PostRecord, RecordKey, Upkeep, Verdict};
use tokio::sync::mpsc::{Receiver, Sender};

use crate::PostgresStore;
use crate::client::{Parameters, Row, column, narrow, number, only};
use crate::error::{committed, lasting};
use crate::fence::{fenced, verdict};

pub(crate) const HAS_COMMITS: &str = "SELECT to_regclass('orleans_items') IS NOT NULL";

const KEYS: &str = "
    (SELECT DISTINCT key FROM orleans_states
        WHERE cluster = $1 AND interface = $2 AND key >= $3 AND value IS NOT NULL ORDER BY key LIMIT $4)
    UNION (SELECT DISTINCT key FROM orleans_reminders
        WHERE cluster = $1 AND interface = $2 AND key >= $3 ORDER BY key LIMIT $4)
    ORDER BY key LIMIT $4";

const STATES: &str = "SELECT key, name, version, length(value)::bigint FROM orleans_states
    WHERE cluster = $1 AND interface = $2 AND (key, name) >= ($3, $4) ORDER BY key, name LIMIT $5";

/// It steps from one name to the next, however many items lie between.
const COLLECTIONS: &str = "
    WITH RECURSIVE names AS (
        (SELECT name FROM orleans_items WHERE cluster = $1 AND interface = $2 AND key = $3 ORDER BY name LIMIT 1)
        UNION ALL
        SELECT i.name FROM names n, LATERAL (
            SELECT name FROM orleans_items
            WHERE cluster = $1 AND interface = $2 AND key = $3 AND name > n.name ORDER BY name LIMIT 1) i)
    SELECT name FROM names LIMIT $4";

const DELAYED: &str = "SELECT since, id, sender, call FROM orleans_posts
    WHERE cluster = $1 AND state = 1 AND interface = $2 AND key = $3 ORDER BY since, id LIMIT $4";

/// A row that something else holds is passed over, so this can't deadlock.
const FORGET: &str = fenced!(", $8::bigint[]", ", version", "done AS (
        DELETE FROM orleans_states WHERE ctid = ANY (ARRAY(
            SELECT s.ctid FROM held h, LATERAL (
                SELECT ctid FROM orleans_states s
                WHERE s.cluster = $1 AND s.interface = h.interface AND s.key = h.key AND s.name = h.name
                  AND s.version = h.version AND s.value IS NULL
                FOR UPDATE SKIP LOCKED) s))
        RETURNING interface, key, name)
    SELECT (interface, key, name) IN (SELECT * FROM done) FROM input ORDER BY n");

/// Each picks some of a grain's rows. The first two tables are in every database.
const PURGES: [(&str, &str); 4] = [
    ("states", ""),
    ("reminders", ""),
    ("items", ""),
    ("posts", "AND state = 1"),
];

fn purge_statement(purges: &[(&str, &str)]) -> String {
    let deletions = purges.iter().enumerate().map(|(number, (table, state))| {
        format!(
            "done{number} AS (DELETE FROM orleans_{table} WHERE ctid = ANY (ARRAY(
                SELECT t.ctid FROM held h, LATERAL (
                    SELECT ctid FROM orleans_{table}
                    WHERE cluster = $1 AND interface = h.interface AND key = h.key {state}
                    LIMIT {PURGED_ROWS} FOR UPDATE) t)) RETURNING 1)"
        )
    });
    let counts = (0..purges.len()).map(|number| format!("(SELECT count(*) FROM done{number})"));
    let (deletions, counts) = (
        Vec::from_iter(deletions).join(", "),
        Vec::from_iter(counts).join(" + "),
    );
    format!(
        "{}{deletions} SELECT EXISTS (SELECT FROM held), true, {counts}",
        fenced!("", "", "")
    )
}

fn text(row: &Row, index: usize) -> Result<String> {
    String::from_utf8(column(row, index)?).map_err(|_| lasting("a stored key or name is not UTF-8"))
}

fn most(limit: usize) -> i64 {
    limit.try_into().unwrap_or(i64::MAX)
}

impl PostgresStore {
    async fn rows_of(&self, sql: &str, grain: &Inbox, limit: usize) -> Result<Vec<Row>> {
        let parameters: &Parameters<'_> = &[
            &self.cluster,
            &&*grain.interface,
            &grain.key.as_bytes(),
            &most(limit),
        ];
        self.records.read(sql, parameters).await
    }
}

#[async_trait]
impl Upkeep for PostgresStore {
    async fn has_commits(&self) -> Result<bool> {
        column(only(&self.records.read(HAS_COMMITS, &[]).await?)?, 0)
    }
    async fn list_keys(&self, interface: &str, from: &str, limit: usize) -> Result<Vec<String>> {
        let parameters: &Parameters<'_> =
            &[&self.cluster, &interface, &from.as_bytes(), &most(limit)];
        self.records
            .read(KEYS, parameters)
            .await?
            .iter()
            .map(|row| text(row, 0))
            .collect()
    }

    async fn list_states(&self, from: &RecordKey, limit: usize) -> Result<Vec<StateRow>> {
        let (key, name) = (from.key.as_bytes(), from.name.as_bytes());
        let parameters: &Parameters<'_> =
            &[&self.cluster, &&*from.interface, &key, &name, &most(limit)];
        let state = |row: &Row| {
            Ok(StateRow {
                key: RecordKey::new(from.interface.clone(), text(row, 0)?, text(row, 1)?),
                version: number(row, 2)?,
                size: column::<Option<i64>>(row, 3)?.map(narrow).transpose()?,
            })
        };
        self.records
            .read(STATES, parameters)
            .await?
            .iter()
            .map(state)
            .collect()
    }

    async fn list_collections(&self, grain: &Inbox, limit: usize) -> Result<Vec<String>> {
        self.rows_of(COLLECTIONS, grain, limit)
            .await?
            .iter()
            .map(|row| text(row, 0))
            .collect()
    }

    async fn delayed_posts(&self, grain: &Inbox, limit: usize) -> Result<Vec<(i64, PostRecord)>> {
        let post = |row: &Row| {
            let sender = column::<i64>(row, 2)?.cast_unsigned();
            Ok((
                column(row, 0)?,
                PostRecord::new(number(row, 1)?, sender, column::<Vec<u8>>(row, 3)?),
            ))
        };
        self.rows_of(DELAYED, grain, limit)
            .await?
            .iter()
            .map(post)
            .collect()
    }

    async fn forget_states(&self, rows: &[ErasedRow]) -> Result<Vec<bool>> {
        let versions = Vec::from_iter(rows.iter().map(|row| row.version.cast_signed()));
        let rows = rows.iter().map(|row| (&row.key, row.fence)).collect();
        let answer = self.fenced(FORGET, rows, &[&versions], 0).await?;
        answer
            .iter()
            .map(|row| column(row, 0).map_err(committed))
            .collect()
    }

    async fn purge(&self, grain: &Inbox, fence: Fence) -> Result<Verdict<usize>> {
        let sql = purge_statement(
            &PURGES[..if self.has_commits().await? {
                PURGES.len()
            } else {
                2
            }],
        );
        let grain = RecordKey::new(grain.interface.clone(), grain.key.clone(), "");
        let answer = self.fenced(&sql, vec![(&grain, fence)], &[], 0).await?;
        only(&answer)
            .and_then(|row| verdict(row, || number(row, 2)))
            .map_err(committed)
    }

    async fn export(&self, rows: Sender<Vec<upkeep::Row>>) -> Result<()> {
        self.send_all(rows).await
    }

    async fn import(&self, rows: Receiver<Option<Vec<upkeep::Row>>>) -> Result<()> {
        self.take_all(rows).await
    }
}
