//! Runs statements, each in a transaction of its own with the store's settings.
//!
//! A statement and the settings before it share one `Sync` message, at which the server commits. So
//! no lock waits for another round trip, and a pooler keeps them on one server connection.

use std::io;
use std::time::Duration;

use bytes::BytesMut;
use postgres_protocol::IsNull;
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend::{self, BindError};
use tokio::time::Instant;

use super::fault::{Fault, ServerError};
use super::value::{Parameter, Parameters, Row};
use super::wire::Wire;

/// It must come before the transaction's first query.
const ISOLATION: &str = "SET transaction_isolation = 'read committed'";

/// `$1` keeps them to the transaction. Plans are cached, and must not depend on how small the
/// tables once were. `synchronous_commit` is set even to the value it has, or a reload could turn
/// it off before the commit.
const SETTINGS: &str = "
    SELECT set_config('search_path', $2, $1),
           set_config('application_name', $3, $1),
           set_config('statement_timeout', $4::text, $1),
           set_config('lock_timeout', '3s', $1),
           set_config('default_transaction_isolation', 'read committed', $1),
           set_config('plan_cache_mode', 'force_generic_plan', $1),
           set_config('enable_seqscan', 'off', $1),
           set_config('enable_bitmapscan', 'off', $1),
           set_config('jit', 'off', $1),
           set_config('synchronous_commit', replace(set_config('synchronous_commit', NULL, $1), 'off', 'on'), $1)";

/// How soon a session follows a change of the server's `synchronous_commit`.
const SETTINGS_LIFE: Duration = Duration::from_secs(1);
const BINARY: [i16; 1] = [1];
/// The status of a session with no open transaction. With any other, nothing has committed.
const IDLE: u8 = b'I';
const IN_TRANSACTION: u8 = b'T';
/// For all the rows of one answer.
const MAX_ANSWER_BYTES: usize = 1 << 30;

/// The settings in which one store differs from another.
pub(crate) struct Settings {
    pub(crate) search_path: String,
    pub(crate) application_name: String,
}

pub(crate) struct Statement<'a> {
    pub(crate) sql: &'a str,
    pub(crate) parameters: &'a Parameters<'a>,
    pub(crate) settings: &'a Settings,
    pub(crate) timeout: Duration,
}

#[derive(Default)]
pub(crate) struct Answer {
    pub(crate) rows: Vec<Row>,
    /// The number of rows that the statement changed or returned.
    pub(crate) count: u64,
}

pub(crate) struct Connection {
    wire: Wire,
    /// `None` behind a pooler, where other clients may get the session next, and we another.
    session: Option<Session>,
    phase: Phase,
    /// What the server must say of its transaction after each statement.
    status: u8,
}

/// What a server session that is ours alone remembers.
#[derive(Default)]
struct Session {
    /// The text and the name of each prepared statement.
    prepared: Vec<(String, String)>,
    /// When the settings were made, and with which time-out.
    settings: Option<(Instant, Duration)>,
}

/// How far the last request has come.
#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// It is over, and the connection can take another.
    Ready,
    /// It is being sent, or awaits its answer.
    Running,
    /// The server has said that it will never commit.
    RolledBack,
}

impl Connection {
    pub(super) fn new(wire: Wire) -> Self {
        Self {
            wire,
            session: None,
            phase: Phase::Ready,
            status: IDLE,
        }
    }

    /// Makes each [`query`](Self::query) a part of one transaction, which `begin` opens, until
    /// [`commit`](Self::commit). After an error the connection is good only for dropping.
    pub(crate) async fn begin(&mut self, begin: &str) -> Result<(), Fault> {
        self.status = IN_TRANSACTION;
        self.query(begin, &[]).await.map(drop)
    }

    pub(crate) async fn commit(&mut self) -> Result<(), Fault> {
        self.status = IDLE;
        self.query("COMMIT", &[]).await.map(drop)
    }

    pub(super) fn own_session(&mut self) {
        self.session = Some(Session::default());
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.phase == Phase::Ready
    }

    pub(crate) fn is_quiet(&self) -> bool {
        self.wire.is_quiet()
    }

    /// Whether a statement that failed or was given up may have committed, or may yet. One whose
    /// last byte was not sent can't.
    pub(crate) fn may_commit(&self) -> bool {
        self.phase == Phase::Running && self.wire.output.is_empty()
    }

    /// Runs `sql` under the server's own settings.
    pub(crate) async fn query(
        &mut self,
        sql: &str,
        parameters: &Parameters<'_>,
    ) -> Result<Vec<Row>, Fault> {
        self.phase = Phase::Running;
        unnamed(sql, parameters, &mut self.wire.output)?;
        Ok(self.exchange(0).await?.rows)
    }

    pub(crate) async fn run(&mut self, statement: &Statement<'_>) -> Result<Answer, Fault> {
        self.phase = Phase::Running;
        let (output, timeout) = (&mut self.wire.output, statement.timeout);
        let is_set = (self.session.as_mut()).is_some_and(|session| session.keep_settings(timeout));
        if !is_set {
            let (is_local, millis) = (self.session.is_none(), timeout.as_millis() as i64);
            let Settings {
                search_path,
                application_name,
            } = statement.settings;
            unnamed(ISOLATION, &[], output)?;
            unnamed(
                SETTINGS,
                &[&is_local, search_path, application_name, &millis],
                output,
            )?;
        }
        match &mut self.session {
            Some(session) => execute(
                session.prepare(statement, output)?,
                statement.parameters,
                output,
            )?,
            None => unnamed(statement.sql, statement.parameters, output)?,
        }
        let answer = self.exchange(if is_set { 0 } else { 2 }).await;
        if let (Err(_), Some(session)) = (&answer, &mut self.session) {
            // The settings were rolled back, and the statement may not have been prepared.
            *session = Session::default();
        }
        answer
    }

    /// Sends what is in the output, and returns the answer to the statement after `skipped` others.
    async fn exchange(&mut self, skipped: usize) -> Result<Answer, Fault> {
        frontend::sync(&mut self.wire.output);
        self.wire.send().await?;
        let (mut answer, mut completed, mut bytes) = (Answer::default(), 0, 0);
        loop {
            match self.wire.receive().await {
                Ok(Message::ParseComplete | Message::BindComplete | Message::CloseComplete) => {}
                Ok(Message::DataRow(row)) if completed == skipped => {
                    bytes += size_of::<Row>() + row.buffer().len();
                    if bytes > MAX_ANSWER_BYTES {
                        return Err(Fault::other("the answer is larger than 1 GiB"));
                    }
                    answer.rows.push(row);
                }
                Ok(Message::DataRow(_)) => {}
                Ok(Message::CommandComplete(body)) => {
                    let count = body.tag()?.rsplit(' ').next();
                    answer.count = count.and_then(|it| it.parse().ok()).unwrap_or(0);
                    completed += 1;
                }
                Ok(Message::ReadyForQuery(it))
                    if completed > skipped && it.status() == self.status =>
                {
                    self.wire.shrink();
                    self.phase = Phase::Ready;
                    return Ok(answer);
                }
                Ok(_) => return Err(Fault::unexpected()),
                Err(Fault::Server(error)) => {
                    self.settle(&error, completed > skipped).await;
                    return Err(Fault::Server(error));
                }
                Err(fault) => return Err(fault),
            }
        }
    }

    async fn settle(&mut self, error: &ServerError, has_run: bool) {
        if !error.is_rollback(has_run) {
            return;
        }
        self.phase = Phase::RolledBack;
        // These come from a standby, and another host may take writes.
        let is_standby = matches!(&*error.code, "25006" | "55000");
        if !error.is_fatal
            && !is_standby
            && matches!(self.wire.receive().await, Ok(Message::ReadyForQuery(it)) if it.status() == IDLE)
        {
            self.phase = Phase::Ready;
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if self.phase != Phase::Running {
            self.wire.terminate();
        }
    }
}

impl Session {
    /// Whether the settings still hold. If not, the caller must make them again.
    fn keep_settings(&mut self, timeout: Duration) -> bool {
        let now = Instant::now();
        let hold = (self.settings).is_some_and(|it| now < it.0 + SETTINGS_LIFE && it.1 == timeout);
        if !hold {
            self.settings = Some((now, timeout));
        }
        hold
    }

    /// The statement's name. The store has a fixed number of statements.
    fn prepare(&mut self, statement: &Statement, output: &mut BytesMut) -> io::Result<&str> {
        let known = (self.prepared.iter()).position(|(sql, _)| sql == statement.sql);
        let index = known.unwrap_or(self.prepared.len());
        if known.is_none() {
            let name = format!("orleans{index}");
            frontend::close(b'S', &name, output)?;
            parse(&name, statement.sql, statement.parameters, output)?;
            self.prepared.push((statement.sql.to_owned(), name));
        }
        Ok(&self.prepared[index].1)
    }
}

fn unnamed(sql: &str, parameters: &Parameters, output: &mut BytesMut) -> io::Result<()> {
    parse("", sql, parameters, output)?;
    execute("", parameters, output)
}

fn parse(name: &str, sql: &str, parameters: &Parameters, output: &mut BytesMut) -> io::Result<()> {
    let types = parameters.iter().map(|value| value.sql_type().oid());
    frontend::parse(name, sql, types, output)
}

fn execute(name: &str, parameters: &Parameters, output: &mut BytesMut) -> io::Result<()> {
    let encode = |value: &&dyn Parameter, output: &mut BytesMut| {
        Ok(match value.to_sql_checked(&value.sql_type(), output)? {
            postgres_types::IsNull::Yes => IsNull::Yes,
            postgres_types::IsNull::No => IsNull::No,
        })
    };
    match frontend::bind("", name, BINARY, parameters, encode, BINARY, output) {
        Ok(()) => frontend::execute("", 0, output),
        Err(BindError::Conversion(cause)) => Err(io::Error::other(cause)),
        Err(BindError::Serialization(cause)) => Err(cause),
    }
}
