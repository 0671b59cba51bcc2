//! Accounts as rows: prepared statements, straight through the database's driver.
//!
//! A transaction locks each row that it reads before it decides anything, so they are serializable
//! and none has to be repeated. Locks are taken from the highest id down. That rules out deadlocks,
//! and holds the hot rows, which have the lowest ids, for the shortest time.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use orleans_bench::load::{self, Caller, Load, Pace};
use serde::Serialize;
use tokio::sync::Mutex;
use tokio_postgres::types::Type;
use tokio_postgres::{Client, Statement};

use super::Args;
use super::bank::{OPENING, Request, Teller};
use crate::database::{Database, connect};

/// Each pool size is tried for this share of `--seconds`.
const TRIAL_SHARE: f64 = 0.125;
/// SQLite has one writer, so more connections serve only readers.
const LARGEST_SQLITE_POOL: usize = 4;
const SQLITE_PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
enum Step {
    Begin,
    Commit,
    Rollback,
    Balance,
    Deposit,
    Save,
    WriteCheck,
    Withdraw,
    LockBoth,
    Empty,
}

/// By [`Step`]. Each takes up to two numbers, and gives one or none.
const STATEMENTS: [&str; 10] = [
    "BEGIN",
    "COMMIT",
    "ROLLBACK",
    "SELECT checking + savings FROM accounts WHERE id = $1",
    "UPDATE accounts SET checking = checking + $2 WHERE id = $1",
    "UPDATE accounts SET savings = savings + $2 WHERE id = $1 AND savings + $2 >= 0",
    "UPDATE accounts
     SET checking = checking - $2 - CASE WHEN checking + savings < $2 THEN 1 ELSE 0 END
     WHERE id = $1 RETURNING checking + savings",
    "UPDATE accounts SET checking = checking - $2 WHERE id = $1 AND checking >= $2",
    "SELECT max(CASE WHEN id = $1 THEN checking + savings END)
     FROM (SELECT * FROM accounts WHERE id IN ($1, $2) ORDER BY id DESC FOR UPDATE) AS locked",
    "UPDATE accounts SET checking = 0, savings = 0 WHERE id = $1",
];

enum Connection {
    /// With the statements in its dialect.
    Sqlite(rusqlite::Connection, Vec<String>),
    Postgres(Client, Vec<Statement>),
}

impl Connection {
    async fn open(database: &Database) -> Result<Self> {
        if let Some(db) = open_sqlite(database)? {
            let translate = |sql: &str| {
                let sql = sql.replace('$', "?").replace(" FOR UPDATE", "");
                sql.replace("BEGIN", "BEGIN IMMEDIATE")
            };
            return Ok(Self::Sqlite(db, STATEMENTS.map(translate).into()));
        }
        let client = connect(&database.url()).await?;
        let prepare = |sql| client.prepare_typed(sql, &[Type::INT8, Type::INT8]);
        let statements = futures::future::try_join_all(STATEMENTS.map(prepare)).await?;
        Ok(Self::Postgres(client, statements))
    }

    /// Gives the number that the statement returns, or else how many rows it changed.
    async fn run(&mut self, step: Step, id: u64, other: i64) -> Result<i64> {
        let id = id.cast_signed();
        match self {
            Self::Sqlite(db, statements) => {
                let mut statement = db.prepare_cached(&statements[step as usize])?;
                let values = [id, other].into_iter().take(statement.parameter_count());
                let values = rusqlite::params_from_iter(values);
                Ok(match statement.column_count() {
                    0 => statement.execute(values)? as i64,
                    // This runs the statement to its end, which is where it commits.
                    _ => statement.query_one(values, |row| row.get(0))?,
                })
            }
            Self::Postgres(client, statements) => {
                let statement = &statements[step as usize];
                Ok(match statement.columns() {
                    [] => client.execute(statement, &[&id, &other]).await? as i64,
                    _ => (client.query_one(statement, &[&id, &other]).await?).try_get(0)?,
                })
            }
        }
    }

    async fn transact(&mut self, id: u64, request: Request) -> Result<i64> {
        match request {
            Request::Balance => self.run(Step::Balance, id, 0).await,
            Request::DepositChecking(sum) => Ok(sum * self.run(Step::Deposit, id, sum).await?),
            Request::TransactSavings(sum) => Ok(sum * self.run(Step::Save, id, sum).await?),
            Request::WriteCheck(sum) => {
                let left = self.run(Step::WriteCheck, id, sum).await?;
                Ok(sum + i64::from(left < 0))
            }
            Request::Amalgamate { to } => {
                self.run(Step::Begin, 0, 0).await?;
                let all = self.run(Step::LockBoth, id, to.cast_signed()).await?;
                self.run(Step::Empty, id, 0).await?;
                self.run(Step::Deposit, to, all).await?;
                self.run(Step::Commit, 0, 0).await.map(|_| all)
            }
            Request::SendPayment { to, sum } => {
                let mut updates = [(Step::Withdraw, id), (Step::Deposit, to)];
                if id < to {
                    updates.reverse();
                }
                self.run(Step::Begin, 0, 0).await?;
                for (step, id) in updates {
                    if self.run(step, id, sum).await? == 0 {
                        return self.run(Step::Rollback, 0, 0).await.map(|_| 0);
                    }
                }
                self.run(Step::Commit, 0, 0).await.map(|_| sum)
            }
        }
    }
}

/// A connection of a pool, which its callers take in turn.
#[derive(Clone)]
pub(super) struct Pooled(Arc<Mutex<Connection>>);

impl Teller for Pooled {
    async fn ask(&mut self, account: u64, request: Request) -> Result<i64> {
        let mut connection = self.0.lock().await;
        let answer = connection.transact(account, request).await;
        if answer.is_err() {
            // Or the other callers would wait for its locks.
            let _ = connection.run(Step::Rollback, 0, 0).await;
        }
        answer
    }
}

/// The pool sizes that were tried.
#[derive(Serialize)]
pub(crate) struct Tuning {
    pub(super) best: usize,
    pub(super) calls_per_s: BTreeMap<usize, f64>,
}

/// Tries pools of one connection, two, four and so on, and gives the load of the fastest.
pub(crate) fn best_pool(
    largest: usize,
    time: Duration,
    load: impl Fn(usize) -> Result<Load>,
) -> Result<(Load, Tuning)> {
    let sizes = (0..).map(|power| 1 << power).take_while(|&it| it < largest);
    let mut calls_per_s = BTreeMap::new();
    for size in sizes.chain([largest]) {
        let sample = load(size)?.run_for(time.mul_f64(TRIAL_SHARE))?;
        calls_per_s.insert(size, sample.rate());
    }
    let best = calls_per_s.iter().max_by(|a, b| a.1.total_cmp(b.1));
    let best = *best.context("no pool was tried")?.0;
    Ok((load(best)?, Tuning { best, calls_per_s }))
}

/// The baselines' file beside a SQLite store, with commits as durable as that one's.
pub(crate) fn open_sqlite(database: &Database) -> Result<Option<rusqlite::Connection>> {
    let Database::File(folder) = database else {
        return Ok(None);
    };
    let db = rusqlite::Connection::open(folder.path().join("baseline.db"))?;
    db.busy_timeout(SQLITE_PATIENCE)?;
    db.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
         PRAGMA wal_autocheckpoint = 8192",
    )?;
    Ok(Some(db))
}

/// A database with a table of accounts.
pub(super) struct Sql<'a>(&'a Database);

impl<'a> Sql<'a> {
    pub(super) fn create(database: &'a Database, accounts: usize) -> Result<Self> {
        let create = |options| {
            format!(
                "DROP TABLE IF EXISTS accounts;
                 CREATE TABLE accounts (id integer PRIMARY KEY, checking bigint, savings bigint)
                 {options};
                 WITH RECURSIVE ids (id) AS (
                     SELECT 0 UNION ALL SELECT id + 1 FROM ids WHERE id + 1 < {accounts})
                 INSERT INTO accounts SELECT id, {OPENING}, {OPENING} FROM ids;
                 ANALYZE accounts"
            )
        };
        match open_sqlite(database)? {
            Some(db) => db.execute_batch(&create(""))?,
            // The store leaves the same room in its pages.
            None => load::runtime(1)?.block_on(async {
                let sql = create("WITH (fillfactor = 80)");
                anyhow::Ok(connect(&database.url()).await?.batch_execute(&sql).await?)
            })?,
        }
        Ok(Self(database))
    }

    /// The callers of the fastest pool.
    pub(super) fn best_pool<C: Caller>(
        &self,
        args: &Args,
        caller: impl Fn(Pooled) -> C,
    ) -> Result<(Load, Tuning)> {
        let is_postgres = self.0.is_postgres();
        let load = |size: usize| {
            // A SQLite connection keeps its thread while it works.
            let runtime = load::runtime(if is_postgres { args.silo.workers } else { size })?;
            let pool = futures::future::try_join_all((0..size).map(|_| Connection::open(self.0)));
            let pool = runtime.block_on(pool)?.into_iter();
            let pool = Vec::from_iter(pool.map(|it| Pooled(Arc::new(it.into()))));
            let callers = pool.into_iter().cycle().take(args.concurrency).map(&caller);
            let mut load = Load::new(runtime, callers.collect(), Pace::Closed).without_failures();
            // A connection's first statements fill its caches.
            load.run_calls((8 * size).div_ceil(args.concurrency) as u64)?;
            Ok(load)
        };
        let largest = match is_postgres {
            true => args.concurrency,
            false => args.concurrency.min(LARGEST_SQLITE_POOL),
        };
        best_pool(largest, args.seconds, load)
    }

    /// What each account holds.
    pub(super) fn totals(&self) -> Result<Vec<i64>> {
        const TOTALS: &str = "SELECT checking + savings FROM accounts ORDER BY id";
        if let Some(db) = open_sqlite(self.0)? {
            let mut select = db.prepare(TOTALS)?;
            let totals = select.query_map([], |row| row.get(0))?;
            return Ok(totals.collect::<Result<_, _>>()?);
        }
        load::runtime(1)?.block_on(async {
            let rows = connect(&self.0.url()).await?.query(TOTALS, &[]).await?;
            rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
        })
    }
}
