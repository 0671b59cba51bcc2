//! One durable commit for each write, on one connection: a prepared upsert, straight through the
//! database's driver, with no fence and no version.

use anyhow::Result;
use orleans_bench::load::{self, Caller, Load, Pace};
use rusqlite::Connection;
use tokio_postgres::{Client, NoTls, Statement};

use super::Args;
use crate::database::Database;

const UPSERT: &str = "INSERT INTO baseline VALUES ($1, $2)
    ON CONFLICT (key) DO UPDATE SET value = excluded.value";

pub(super) fn load(database: &Database, args: &Args) -> Result<Load> {
    let runtime = load::runtime(1)?;
    let rows = Rows {
        keys: args.grains as i64,
        written: 0,
        value: vec![0; args.bytes],
    };
    Ok(match database {
        Database::File(folder) => {
            let db = Connection::open(folder.path().join("baseline.db"))?;
            db.execute_batch(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
                 CREATE TABLE baseline (key INTEGER PRIMARY KEY, value BLOB)",
            )?;
            Load::new(runtime, vec![Sqlite { db, rows }], Pace::Closed)
        }
        Database::Throwaway(_) | Database::Given(_) => {
            let caller = runtime.block_on(async {
                let (client, connection) = tokio_postgres::connect(&database.url(), NoTls).await?;
                tokio::spawn(connection);
                let create = "CREATE TABLE baseline (key bigint PRIMARY KEY, value bytea)";
                client.batch_execute(create).await?;
                let upsert = client.prepare(UPSERT).await?;
                anyhow::Ok(Postgres {
                    client,
                    upsert,
                    rows,
                })
            })?;
            Load::new(runtime, vec![caller], Pace::Closed)
        }
    })
}

/// As many rows as there are grains, written in turn.
struct Rows {
    keys: i64,
    written: i64,
    value: Vec<u8>,
}

impl Rows {
    /// Each value is new, since SQLite skips the write of one that is not.
    fn next(&mut self) -> (i64, &[u8]) {
        self.written += 1;
        self.value[..8].copy_from_slice(&self.written.to_le_bytes());
        (self.written % self.keys, &self.value)
    }
}

struct Sqlite {
    db: Connection,
    rows: Rows,
}

impl Caller for Sqlite {
    async fn call(&mut self) -> Result<()> {
        self.db.prepare_cached(UPSERT)?.execute(self.rows.next())?;
        Ok(())
    }
}

struct Postgres {
    client: Client,
    upsert: Statement,
    rows: Rows,
}

impl Caller for Postgres {
    async fn call(&mut self) -> Result<()> {
        let (key, value) = self.rows.next();
        self.client.execute(&self.upsert, &[&key, &value]).await?;
        Ok(())
    }
}
