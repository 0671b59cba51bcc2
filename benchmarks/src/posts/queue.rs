//! A queue in a table. A consumer deletes a row and raises its receiver's counter in one transaction.
//!
//! Each connection adds the rows of a few messages, and then consumes as many. So the table stays short, and
//! nobody polls an empty one.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Result, ensure};
use orleans_bench::load::{self, Caller, Load, Pace};
use rusqlite::OptionalExtension;
use tokio_postgres::{Client, Statement};

use super::Args;
use crate::database::{Database, connect};
use crate::transactions::sql::{Tuning, best_pool, open_sqlite};

const ADD: &str = "INSERT INTO queue (receiver) SELECT id FROM counters WHERE id BETWEEN $1 AND $2";
/// One statement, and so one round trip.
const CONSUME: &str = "
    WITH taken AS (
        DELETE FROM queue WHERE id = (SELECT id FROM queue ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)
        RETURNING receiver)
    UPDATE counters SET n = n + 1 WHERE id = (SELECT receiver FROM taken)";
/// SQLite has one writer, and so no locked row to skip.
const TAKE: &str = "DELETE FROM queue WHERE id = (SELECT min(id) FROM queue) RETURNING receiver";
const RAISE: &str = "UPDATE counters SET n = n + 1 WHERE id = $1";

enum Connection {
    Sqlite(rusqlite::Connection),
    /// With [`ADD`] and [`CONSUME`].
    Postgres(Client, [Statement; 2]),
}

impl Connection {
    async fn open(database: &Database) -> Result<Self> {
        if let Some(db) = open_sqlite(database)? {
            return Ok(Self::Sqlite(db));
        }
        let client = connect(&database.url()).await?;
        // The table is nearly empty when plans are made, and full of dead rows later.
        client.batch_execute("SET enable_seqscan = off").await?;
        let statements = [client.prepare(ADD).await?, client.prepare(CONSUME).await?];
        Ok(Self::Postgres(client, statements))
    }

    async fn add(&mut self, first: i64, last: i64) -> Result<u64> {
        Ok(match self {
            Self::Sqlite(db) => db.prepare_cached(ADD)?.execute([first, last])? as u64,
            Self::Postgres(client, [add, _]) => client.execute(add, &[&first, &last]).await?,
        })
    }

    /// Gives how many rows it consumed, which is none if others had locked them all.
    async fn consume(&mut self) -> Result<u64> {
        match self {
            Self::Sqlite(db) => {
                db.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
                let taken = db.prepare_cached(TAKE)?.query_one([], |row| row.get(0));
                let receiver: Option<i64> = taken.optional()?;
                let raised = db.prepare_cached(RAISE)?.execute([receiver])?;
                db.prepare_cached("COMMIT")?.execute([])?;
                Ok(raised as u64)
            }
            Self::Postgres(client, [_, consume]) => Ok(client.execute(consume, &[]).await?),
        }
    }
}

struct Worker {
    window: u64,
    connection: Connection,
    receivers: i64,
    is_topic: bool,
    added: Arc<AtomicU64>,
}

impl Caller for Worker {
    async fn call(&mut self) -> Result<()> {
        let mut left = 0;
        for _ in 0..self.window {
            let any = fastrand::i64(0..self.receivers);
            left += match self.is_topic {
                true => self.connection.add(0, self.receivers).await?,
                false => self.connection.add(any, any).await?,
            };
        }
        self.added.fetch_add(left, Relaxed);
        while left > 0 {
            left -= self.connection.consume().await?;
        }
        Ok(())
    }
}

pub(super) struct Queue<'a> {
    database: &'a Database,
    receivers: i64,
    is_topic: bool,
    added: Arc<AtomicU64>,
}

impl<'a> Queue<'a> {
    pub(super) fn create(database: &'a Database, receivers: u64, is_topic: bool) -> Result<Self> {
        let create = |key, options| {
            format!(
                "DROP TABLE IF EXISTS queue; DROP TABLE IF EXISTS counters;
                 CREATE TABLE queue (id {key} PRIMARY KEY, receiver bigint);
                 CREATE TABLE counters (id bigint PRIMARY KEY, n bigint) {options};
                 WITH RECURSIVE ids (id) AS (
                     SELECT 0 UNION ALL SELECT id + 1 FROM ids WHERE id + 1 < {receivers})
                 INSERT INTO counters SELECT id, 0 FROM ids"
            )
        };
        match open_sqlite(database)? {
            Some(db) => db.execute_batch(&create("integer", "WITHOUT ROWID"))?,
            None => load::runtime(1)?.block_on(async {
                let sql = create("bigserial", "WITH (fillfactor = 80)");
                anyhow::Ok(connect(&database.url()).await?.batch_execute(&sql).await?)
            })?,
        }
        Ok(Self {
            database,
            receivers: receivers.cast_signed(),
            is_topic,
            added: Arc::default(),
        })
    }

    /// The workers of the fastest pool.
    pub(super) fn best_pool(&self, window: u64, args: &Args) -> Result<(Load, Tuning)> {
        let is_postgres = self.database.is_postgres();
        let load = |size: usize| {
            let runtime = load::runtime(if is_postgres { args.silo.workers } else { size })?;
            let worker = |_| {
                anyhow::Ok(Worker {
                    window,
                    connection: runtime.block_on(Connection::open(self.database))?,
                    receivers: self.receivers,
                    is_topic: self.is_topic,
                    added: self.added.clone(),
                })
            };
            let workers: Vec<_> = (0..size).map(worker).collect::<Result<_>>()?;
            let mut load = Load::new(runtime, workers, Pace::Closed).without_failures();
            load.run_calls(1)?;
            Ok(load)
        };
        best_pool(
            if is_postgres { args.concurrency } else { 1 },
            args.seconds,
            load,
        )
    }

    /// Fails unless the counters add up to the rows that were added.
    pub(super) fn check(&self) -> Result<()> {
        const SUM: &str = "SELECT CAST(sum(n) AS bigint) FROM counters";
        let counted: i64 = match open_sqlite(self.database)? {
            Some(db) => db.query_one(SUM, [], |row| row.get(0))?,
            None => load::runtime(1)?.block_on(async {
                let client = connect(&self.database.url()).await?;
                anyhow::Ok(client.query_one(SUM, &[]).await?.try_get(0)?)
            })?,
        };
        let added = self.added.load(Relaxed).cast_signed();
        ensure!(counted == added, "{counted} rows were counted, not {added}");
        Ok(())
    }
}
