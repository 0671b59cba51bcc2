//! A silo's port, and the connections that come in through it.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use orleans_core::{Error, ErrorKind, Result};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::handshake::Endpoint;
use super::socket::{Port, RawSocket};
use super::{Address, Control, inbound};
use crate::config::overloaded;
use crate::engine::{Node, SiloState};
use crate::message::Peer;

/// How many peers past the limit on connections are told so at one time. More are just dropped.
const MAX_REFUSALS: usize = 64;
/// The pause after a failed accept, which usually means that descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// What a listener needs of its silo's cluster.
#[async_trait]
pub(crate) trait ClusterLink: Send + Sync {
    /// Which incarnation the silo is now, unless it serves alone.
    fn identity(&self) -> Option<Box<[u8]>>;

    /// Serves a connection whose first frame was a control message.
    async fn serve_control(
        &self,
        silo: &SiloState,
        peer: &Peer,
        control: Control,
        leave: CancellationToken,
    ) -> Result<()>;
}

/// The silo that a listener's connections lead to.
#[derive(Clone)]
pub(super) struct Target {
    pub(super) node: Arc<Node>,
    /// `None` if the silo has no store.
    pub(super) cluster: Option<Arc<dyn ClusterLink>>,
}

pub(crate) struct Listener {
    socket: Port,
    addr: SocketAddr,
    endpoint: Arc<Endpoint>,
}

impl Listener {
    /// Opens the port. Without TLS it must be on loopback, unless `insecure` is set.
    pub(crate) async fn bind(
        address: &Address,
        endpoint: Endpoint,
        insecure: bool,
    ) -> Result<Self> {
        if let Some(tls) = &endpoint.tls {
            tls.check_own_is_silo()?;
        }
        let bound = async {
            let mut failure = Error::not_run(ErrorKind::Config, "the host has no address");
            for addr in address.resolve().await? {
                if !(addr.ip().to_canonical().is_loopback() || endpoint.tls.is_some() || insecure) {
                    let cause = "beyond loopback a silo needs `tls`, or else `insecure`, \
                                 which lets anyone who can reach it call any grain";
                    return Err(Error::not_run(ErrorKind::Config, cause));
                }
                match Port::open(addr) {
                    Ok(bound) => return Ok(bound),
                    Err(error) if error.kind() == io::ErrorKind::AddrInUse => {
                        return Err(Error::not_run(ErrorKind::Config, error));
                    }
                    Err(error) => failure = Error::not_run(ErrorKind::Config, error),
                }
            }
            Err(failure)
        };
        let (socket, addr) = bound.await.map_err(|error| {
            let error = error.with_kind(ErrorKind::Config);
            error.context(format_args!("cannot `listen` on {address}"))
        })?;
        let is_local = addr.ip().to_canonical().is_loopback() || super::socket::is_pipe(addr);
        let endpoint = Arc::new(Endpoint {
            is_local,
            ..endpoint
        });
        Ok(Self {
            socket,
            addr,
            endpoint,
        })
    }

    pub(crate) fn local_addr(&self) -> SocketAddr {
        self.addr
    }

    /// Serves until `leave` is cancelled. Then it closes the port and says goodbye to every peer,
    /// and each connection ends once its calls are answered.
    pub(crate) fn start(
        self,
        node: Arc<Node>,
        cluster: Option<Arc<dyn ClusterLink>>,
        leave: CancellationToken,
    ) -> Serving {
        let (mut task, patience) = (JoinSet::new(), self.endpoint.limits.connect_timeout);
        task.spawn(self.serve(Target { node, cluster }, leave));
        Serving { task, patience }
    }

    async fn serve(mut self, target: Target, leave: CancellationToken) {
        let limit = self.endpoint.limits.max_connections;
        let (mut served, mut refused) = (JoinSet::new(), JoinSet::new());
        loop {
            let accepted = tokio::select! {
                biased;
                () = leave.cancelled() => break,
                Some(_) = served.join_next() => continue,
                Some(_) = refused.join_next() => continue,
                accepted = self.socket.accept() => accepted,
            };
            let (socket, peer) = match accepted {
                Ok(accepted) => accepted,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                    continue;
                }
            };
            let (endpoint, target, leave) =
                (self.endpoint.clone(), target.clone(), leave.child_token());
            if served.len() < limit {
                let task = connection(socket, peer, None, endpoint, target, leave);
                served.spawn(crate::support::woken_between_turns(task));
            } else if refused.len() < MAX_REFUSALS {
                let refusal = Some(overloaded("max_connections", limit));
                refused.spawn(connection(socket, peer, refusal, endpoint, target, leave));
            }
        }
        drop((self.socket, refused));
        while served.join_next().await.is_some() {}
    }
}

/// A listener at work. Dropping it ends every connection at once.
pub(crate) struct Serving {
    task: JoinSet<()>,
    patience: Duration,
}

impl Serving {
    /// Gives peers a little time to read their last replies.
    pub(crate) async fn finish(mut self) {
        let finished = tokio::time::timeout(self.patience, self.task.join_next());
        if finished.await.is_err() {
            tracing::warn!("some peers did not read their last replies in time");
            self.task.shutdown().await;
        }
    }
}

async fn connection(
    socket: RawSocket,
    peer: SocketAddr,
    refusal: Option<Error>,
    endpoint: Arc<Endpoint>,
    target: Target,
    leave: CancellationToken,
) {
    let endpoint = match target
        .cluster
        .as_ref()
        .and_then(|cluster| cluster.identity())
    {
        Some(identity) => Arc::new(endpoint.in_cluster_as(identity)),
        None => endpoint,
    };
    // Boxed, so that a connection does not keep the handshake's memory for life.
    let handshake = Box::pin(endpoint.accept(socket, peer, refusal));
    match leave.run_until_cancelled(handshake).await {
        Some(Ok(connected)) => inbound::serve(connected, target, endpoint.limits, leave).await,
        // Health checks and port scans end this way.
        Some(Err(cause)) if cause.kind() == ErrorKind::Unavailable => {
            tracing::debug!(%peer, %cause, "a connection ended in its handshake");
        }
        Some(Err(cause)) => tracing::warn!(%peer, %cause, "refused a connection"),
        None => {}
    }
}
