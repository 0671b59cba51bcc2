//! Connections, their time-outs, and what a failure says about the commit.
//!
//! Every change is one statement that commits by itself, so no lock waits for our next message.

use std::error::Error as _;
use std::fmt::{Display, Write};
use std::time::Duration;

use deadpool_postgres::{Hook, HookError, Manager, Object, PoolError};
use orleans_core::{Error, ErrorKind, Outcome, Result};
use tokio::time::timeout;
use tokio_postgres::error::Severity;
use tokio_postgres::types::{FromSql, ToSql};
use tokio_postgres::{Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

/// Plans are cached, and must not depend on how small the tables once were.
const SESSION: &str = "
    SET default_transaction_isolation = 'read committed';
    SET statement_timeout = '10s';
    SET lock_timeout = '3s';
    SET plan_cache_mode = force_generic_plan;
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";

pub(crate) type Parameters<'a> = [&'a (dyn ToSql + Sync)];

pub(crate) struct Pool {
    connections: deadpool_postgres::Pool,
    /// The longest wait for a connection, and then for an answer.
    patience: Duration,
}

/// Closes a connection that is dropped before its answer came, as the next user would wait for it.
struct Busy(Option<Object>);

impl Drop for Busy {
    fn drop(&mut self) {
        drop(self.0.take().map(Object::take));
    }
}

impl Pool {
    pub(crate) fn new(
        config: &Config,
        tls: &MakeRustlsConnect,
        size: usize,
        patience: Duration,
    ) -> Result<Self> {
        let set_up = Hook::async_fn(|client, _| {
            Box::pin(async {
                client
                    .batch_execute(SESSION)
                    .await
                    .map_err(HookError::Backend)
            })
        });
        let builder = deadpool_postgres::Pool::builder(Manager::new(config.clone(), tls.clone()));
        let connections = builder
            .max_size(size)
            .post_create(set_up)
            .build()
            .map_err(failure)?;
        Ok(Self {
            connections,
            patience,
        })
    }

    pub(crate) async fn read(&self, sql: &str, parameters: &Parameters<'_>) -> Result<Vec<Row>> {
        let rows = self.write(sql, parameters).await;
        rows.map_err(|error| error.with_outcome(Outcome::NotRun))
    }

    pub(crate) async fn write(&self, sql: &str, parameters: &Parameters<'_>) -> Result<Vec<Row>> {
        let mut busy = Busy(None);
        let client = busy.0.insert(self.connection().await?);
        let mut sent = false;
        let exchange = async {
            let statement = client.prepare_cached(sql).await?;
            sent = true;
            client.query(&statement, parameters).await
        };
        let (error, rolled_back) = match timeout(self.patience, exchange).await {
            Ok(Ok(rows)) => {
                drop(busy.0.take());
                return Ok(rows);
            }
            // The connection is closed after any error: its server may have become a standby.
            Ok(Err(cause)) => (failure(describe(&cause)), rolled_back(&cause)),
            Err(_) => (
                failure(format_args!("no answer within {:?}", self.patience)),
                false,
            ),
        };
        Err(if sent && !rolled_back {
            error.with_outcome(Outcome::Unknown)
        } else {
            error
        })
    }

    async fn connection(&self) -> Result<Object> {
        let cause = match timeout(self.patience, self.connections.get()).await {
            Ok(Ok(connection)) => return Ok(connection),
            Ok(Err(
                PoolError::Backend(cause) | PoolError::PostCreateHook(HookError::Backend(cause)),
            )) => describe(&cause),
            Ok(Err(cause)) => cause.to_string(),
            Err(_) => format!("no connection within {:?}", self.patience),
        };
        Err(failure(cause))
    }
}

/// A fatal error can follow the commit, and classes 08 and 40003 say that nobody knows.
fn rolled_back(cause: &tokio_postgres::Error) -> bool {
    cause.as_db_error().is_some_and(|error| {
        let code = error.code().code();
        error.parsed_severity() == Some(Severity::Error)
            && !code.starts_with("08")
            && code != "40003"
    })
}

/// Leaves out the server's detail, which can quote a row.
pub(crate) fn describe(cause: &tokio_postgres::Error) -> String {
    if let Some(error) = cause.as_db_error() {
        return format!("{} (SQLSTATE {})", error.message(), error.code().code());
    }
    let mut text = cause.to_string();
    if let Some(source) = cause.source() {
        let _ = write!(text, ": {source}");
    }
    text
}

pub(crate) fn failure(cause: impl Display) -> Error {
    Error::not_run(
        ErrorKind::Storage,
        format_args!("PostgreSQL failed: {cause}"),
    )
}

/// For an answer that can't be read, though its statement committed.
pub(crate) fn committed(error: Error) -> Error {
    error.with_outcome(Outcome::Unknown)
}

pub(crate) fn only(rows: &[Row]) -> Result<&Row> {
    rows.first()
        .ok_or_else(|| failure("a row of the store's own tables is missing"))
}

pub(crate) fn column<'a, T: FromSql<'a>>(row: &'a Row, index: usize) -> Result<T> {
    row.try_get(index)
        .map_err(|cause| failure(describe(&cause)))
}

pub(crate) fn number<T: TryFrom<i64>>(row: &Row, index: usize) -> Result<T> {
    narrow(column(row, index)?)
}

pub(crate) fn narrow<T: TryFrom<i64>>(stored: i64) -> Result<T> {
    T::try_from(stored)
        .map_err(|_| failure(format_args!("the stored number {stored} is out of range")))
}
