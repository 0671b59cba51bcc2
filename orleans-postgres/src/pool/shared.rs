//! The connections of one store: opening them, lending them, and leaving a server for another.

use std::sync::Arc;
use std::time::Duration;

use orleans_core::queue::{Contentions, Mutex};
use orleans_core::{Error, ErrorKind, Result};
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::slots::{Purpose, Slots};
use crate::client::{Connection, Connector, Server, Settings};
use crate::error::failure;

/// How long an attempt to connect may take before its waiters use other connections.
const SLOW: Duration = Duration::from_secs(1);

pub(super) struct Shared {
    pub(super) connector: Connector,
    pub(super) settings: Settings,
    state: Mutex<State>,
}

struct State {
    slots: Slots<Pooled, Waiter>,
    server: Server,
    /// Cancelled when the store leaves `server` for another, or is dropped.
    left: CancellationToken,
    /// When a connection last broke. Those that have not answered since may be dead too.
    broke: Option<Instant>,
}

pub(super) struct Pooled {
    pub(super) connection: Connection,
    pub(super) left: CancellationToken,
    purpose: Purpose,
    answered: Instant,
}

struct Waiter {
    sender: oneshot::Sender<Result<Loan>>,
    /// A socket is served by the runtime that opened it, and renewals have one of their own.
    runtime: Handle,
    came: Instant,
}

/// A connection in use. It is closed if this is dropped before its answer came.
pub(super) struct Loan {
    shared: Arc<Shared>,
    pooled: Option<Pooled>,
    pub(super) is_doubtful: bool,
}

/// An attempt to connect. It is a task, so that a caller who gives up does not end it before it
/// has reached the host that works.
struct Attempt {
    shared: Arc<Shared>,
    purpose: Purpose,
    left: CancellationToken,
    began: Instant,
    result: Option<Result<(Connection, Server)>>,
}

impl Shared {
    pub(super) fn new(
        connector: Connector,
        settings: Settings,
        (connection, server): (Connection, Server),
    ) -> Self {
        let mut state = State {
            slots: Slots::new(),
            server: server.clone(),
            left: CancellationToken::new(),
            broke: None,
        };
        state.add(Purpose::Membership, connection, server);
        Self {
            connector,
            settings,
            state: Mutex::new(state, &Contentions::default()),
        }
    }

    pub(super) fn take(self: &Arc<Self>, purpose: Purpose) -> Option<Loan> {
        let mut state = self.state.lock();
        let pooled = state.slots.take(purpose)?;
        Some(self.lend(pooled, &state))
    }

    pub(super) fn wait(self: &Arc<Self>, purpose: Purpose) -> oneshot::Receiver<Result<Loan>> {
        let (sender, receiver) = oneshot::channel();
        let waiter = Waiter {
            sender,
            runtime: Handle::current(),
            came: Instant::now(),
        };
        self.change(|state| state.slots.wait(purpose, waiter));
        receiver
    }

    /// Closes the idle connections that have not answered since one broke.
    pub(super) fn close_doubtful(self: &Arc<Self>) {
        self.change(|state| {
            let broke = state.broke;
            state.slots.retain_idle(|it| Some(it.answered) > broke);
        });
    }

    pub(super) fn close(&self) {
        self.state.lock().left.cancel();
    }

    fn lend(self: &Arc<Self>, pooled: Pooled, state: &State) -> Loan {
        Loan {
            shared: self.clone(),
            is_doubtful: Some(pooled.answered) <= state.broke,
            pooled: Some(pooled),
        }
    }

    /// Changes the state, and then serves the waiters.
    fn change(self: &Arc<Self>, change: impl FnOnce(&mut State)) {
        let (mut grants, mut attempts) = (Vec::new(), Vec::new());
        let mut state = self.state.lock();
        change(&mut state);
        state.slots.retain_waiters(|it| !it.sender.is_closed());
        while let Some((purpose, waiter)) = state.slots.next_attempt(Instant::now) {
            // Runtimes can have clocks of their own, and an attempt must answer its own waiter.
            let (runtime, began) = (waiter.runtime.clone(), waiter.came.max(Instant::now()));
            let attempt = Attempt {
                shared: self.clone(),
                purpose,
                left: state.left.clone(),
                began,
                result: None,
            };
            attempts.push((runtime, attempt.run(state.server.clone())));
        }
        while let Some((waiter, pooled)) = state.slots.next_grant() {
            grants.push((waiter, self.lend(pooled, &state)));
        }
        // A loan or an attempt that is refused comes back here as it is dropped.
        drop(state);
        for (waiter, loan) in grants {
            let _ = waiter.sender.send(Ok(loan));
        }
        for (runtime, attempt) in attempts {
            runtime.spawn(attempt);
        }
    }
}

impl State {
    fn add(&mut self, purpose: Purpose, connection: Connection, server: Server) {
        if server.is_other_than(&self.server) {
            tracing::warn!("another PostgreSQL server takes the writes now");
            std::mem::take(&mut self.left).cancel();
            self.slots.retain_idle(|_| false);
        }
        self.server = server;
        let pooled = Pooled {
            connection,
            left: self.left.clone(),
            purpose,
            answered: Instant::now(),
        };
        self.slots.add(purpose, pooled);
    }

    fn fail(&mut self, error: Error, began: Instant) {
        let is_new = !self.slots.has_failed();
        let waiters = self.slots.fail(Instant::now(), |it| it.came <= began);
        if is_new && !self.slots.is_empty() {
            tracing::warn!(%error, "can't open another connection; sharing those that are open");
        }
        // Bad settings may be mended while we run, as when a file is being replaced.
        let error = error.with_kind(ErrorKind::Storage);
        for waiter in waiters {
            let _ = waiter.sender.send(Err(error.clone()));
        }
    }
}

impl Loan {
    pub(super) fn get(&mut self) -> &mut Pooled {
        self.pooled.as_mut().expect("only `drop` takes it")
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let Some(mut pooled) = self.pooled.take() else {
            return;
        };
        let now = Instant::now();
        self.shared.change(|state| {
            if pooled.left.is_cancelled() {
                state.slots.remove(pooled.purpose);
            } else if pooled.connection.is_ready() {
                if !self.is_doubtful {
                    pooled.answered = now;
                }
                state.slots.put_back(pooled.purpose, pooled);
            } else {
                state.broke = Some(now);
                state.slots.remove(pooled.purpose);
            }
        });
    }
}

impl Attempt {
    async fn run(mut self, current: Server) {
        let shared = &self.shared;
        let connect = async {
            let mut connect = std::pin::pin!(shared.connector.connect(Some(&current)));
            if let Ok(result) = timeout(SLOW, &mut connect).await {
                return result;
            }
            shared.change(|state| state.slots.share());
            connect.await
        };
        self.result = self.left.run_until_cancelled(connect).await;
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        self.shared.change(|state| {
            state.slots.end_attempt(self.purpose);
            match self.result.take() {
                _ if self.left.is_cancelled() => {}
                Some(Ok((connection, server))) => state.add(self.purpose, connection, server),
                Some(Err(error)) => state.fail(error, self.began),
                None => state.fail(failure("the runtime is shutting down"), self.began),
            }
        });
    }
}
