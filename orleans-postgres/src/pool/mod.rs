//! Statements on pooled connections: their time-outs, and what a failure says about the commit.

mod shared;
mod slots;

use std::sync::Arc;
use std::time::Duration;

use orleans_core::queue::{Contentions, Mutex};
use orleans_core::{Outcome, Result};
use tokio::time::{Instant, timeout_at};

use self::shared::{Loan, Pooled, Shared};
use self::slots::Purpose;
use crate::client::{
    Answer, Connection, Connector, Fault, Parameters, Row, Server, Settings, Statement, within,
};
use crate::error::{committed, failure};

const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than the server's time-out, whose error is sure that nothing was committed.
pub(crate) const PATIENCE: Duration = Duration::from_secs(12);
/// Short, so that a renewal on a dead connection leaves time for another within the lease.
const LEASE_PATIENCE: Duration = Duration::from_secs(4);
/// Added to the time-outs for each whole MiB that a statement carries.
const TIME_PER_MIB: Duration = Duration::from_secs(5);
const PING_TIMEOUT: Duration = Duration::from_secs(2);

/// The connections for one purpose. A store's three pools share theirs when the server gives no more.
pub(crate) struct Pool {
    shared: Arc<Shared>,
    purpose: Purpose,
    /// The longest wait for an answer, and for a connection in a queue that does not move.
    patience: Duration,
    /// When the queue last moved, or when a large statement is expected to let it.
    progress: Mutex<Instant>,
}

impl Pool {
    /// The pools for the lease, for membership and for records.
    pub(crate) fn all(
        connector: Connector,
        settings: Settings,
        first: (Connection, Server),
    ) -> [Self; 3] {
        let shared = Arc::new(Shared::new(connector, settings, first));
        let pool = |(purpose, patience)| Self {
            shared: shared.clone(),
            purpose,
            patience,
            progress: Mutex::new(Instant::now(), &Contentions::default()),
        };
        [
            (Purpose::Lease, LEASE_PATIENCE),
            (Purpose::Membership, PATIENCE),
            (Purpose::Records, PATIENCE),
        ]
        .map(pool)
    }

    pub(crate) async fn read(&self, sql: &str, parameters: &Parameters<'_>) -> Result<Vec<Row>> {
        let rows = self.write(sql, parameters).await;
        rows.map_err(|error| error.with_outcome(Outcome::NotRun))
    }

    pub(crate) async fn write(&self, sql: &str, parameters: &Parameters<'_>) -> Result<Vec<Row>> {
        Ok(self.run(sql, parameters, 0).await?.rows)
    }

    /// Runs a statement that sends or returns about so many `bytes`.
    pub(crate) async fn run(
        &self,
        sql: &str,
        parameters: &Parameters<'_>,
        bytes: usize,
    ) -> Result<Answer> {
        let transfer = TIME_PER_MIB * (bytes >> 20) as u32;
        let statement = Statement {
            sql,
            parameters,
            settings: &self.shared.settings,
            timeout: STATEMENT_TIMEOUT + transfer,
        };
        let mut loan = self.connection().await?;
        if !transfer.is_zero() {
            self.note_progress(Instant::now() + transfer);
        }
        let Pooled {
            connection, left, ..
        } = loan.get();
        let answer = within(self.patience + transfer, connection.run(&statement));
        let fault = match left.run_until_cancelled(answer).await {
            Some(Ok(answer)) => {
                self.note_progress(Instant::now());
                return Ok(answer);
            }
            Some(Err(fault)) => fault,
            None => Fault::Other("another server has taken over".into()),
        };
        if connection.may_commit() {
            return Err(committed(fault.into()));
        }
        Err(fault.into())
    }

    /// A new connection outside the pool, in a transaction that `begin` opens and that has no time limit.
    pub(crate) async fn long_transaction(&self, begin: &str) -> Result<Connection> {
        const SETTINGS: &str = "SELECT set_config('search_path', $1, true), set_config('statement_timeout', '0', true),
        set_config('idle_in_transaction_session_timeout', '0', true), set_config('enable_seqscan', 'off', true),
        set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)";
        let (mut connection, _) = self.shared.connector.connect(None).await?;
        within(PATIENCE, connection.begin(begin)).await?;
        within(
            PATIENCE,
            connection.query(SETTINGS, &[&self.shared.settings.search_path]),
        )
        .await?;
        Ok(connection)
    }

    /// A connection that is not known to be dead, since a write sent on one would be in doubt.
    async fn connection(&self) -> Result<Loan> {
        let mut began = None;
        loop {
            let mut loan = match self.shared.take(self.purpose) {
                Some(loan) => loan,
                None => self.wait(*began.get_or_insert_with(Instant::now)).await?,
            };
            if !loan.is_doubtful && loan.get().connection.is_quiet() {
                return Ok(loan);
            }
            let Pooled {
                connection, left, ..
            } = loan.get();
            let ping = within(PING_TIMEOUT, connection.query("SELECT", &[]));
            if left.run_until_cancelled(ping).await.is_some() && connection.is_ready() {
                loan.is_doubtful = false;
                return Ok(loan);
            }
            if loan.is_doubtful {
                // That makes two that broke, so the rest are not worth a wait each.
                self.shared.close_doubtful();
            }
        }
    }

    async fn wait(&self, began: Instant) -> Result<Loan> {
        let mut granted = self.shared.wait(self.purpose);
        loop {
            let deadline = began.max(*self.progress.lock()) + self.patience;
            if Instant::now() >= deadline {
                let limit = self.patience;
                return Err(failure(format_args!("no connection within {limit:?}")));
            }
            if let Ok(loan) = timeout_at(deadline, &mut granted).await {
                return loan.map_err(failure)?;
            }
        }
    }

    fn note_progress(&self, time: Instant) {
        let mut progress = self.progress.lock();
        *progress = time.max(*progress);
    }
}

impl Drop for Pool {
    /// Ends attempts to connect. The three pools are dropped together.
    fn drop(&mut self) {
        self.shared.close();
    }
}
