//! Serves a router, within limits on connections and on slow senders.

use std::fmt;
use std::net::SocketAddr;
use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use hyper_util::service::TowerToHyperService;
use orleans_core::{Error, ErrorKind, Result};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::{TcpListener, TcpStream, ToSocketAddrs};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;

/// Further ones wait in the system's queue.
const MAX_CONNECTIONS: usize = 10_000;
const MAX_HEAD_BYTES: usize = 64 << 10;

/// Serves HTTP/1.1, with TLS if it is given a certificate.
///
/// It holds up to 10,000 connections, and takes heads of up to 64 KiB.
#[must_use]
pub struct Server {
    listener: TcpListener,
    local_addr: SocketAddr,
    tls: Option<TlsAcceptor>,
    head_timeout: Duration,
}

fn wrong(why: impl fmt::Display) -> Error {
    Error::not_run(ErrorKind::Config, why)
}

impl Server {
    /// Listens on `address`. It fails as `Config` if it can't.
    pub async fn bind(address: impl ToSocketAddrs + fmt::Display) -> Result<Self> {
        let unusable = |cause| wrong(format_args!("cannot listen on {address}: {cause}"));
        let listener = TcpListener::bind(&address).await.map_err(unusable)?;
        Ok(Self {
            local_addr: listener.local_addr().map_err(unusable)?,
            listener,
            tls: None,
            head_timeout: Duration::from_secs(10),
        })
    }

    /// The address that it listens on.
    pub fn local_addr(&self) -> SocketAddr {
        self.local_addr
    }

    /// Speaks only HTTPS, given the PEM files of its certificate (then any intermediates) and of its key.
    pub fn https(mut self, certificate: impl AsRef<Path>, key: impl AsRef<Path>) -> Result<Self> {
        let (certificate, key) = (certificate.as_ref(), key.as_ref());
        let unreadable = |path: &Path, cause| {
            wrong(format_args!(
                "cannot read PEM from {}: {cause}",
                path.display()
            ))
        };
        let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect);
        let chain = chain.map_err(|cause| unreadable(certificate, cause))?;
        let key = PrivateKeyDer::from_pem_file(key).map_err(|cause| unreadable(key, cause))?;
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but builds anywhere"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config =
            ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let config = config.and_then(|it| it.with_no_client_auth().with_single_cert(chain, key));
        let config = config.map_err(|cause| {
            wrong(format_args!(
                "the certificate {}: {cause}",
                certificate.display()
            ))
        })?;
        self.tls = Some(Arc::new(config).into());
        Ok(self)
    }

    /// How long a TLS handshake or a request's head may take, and so how long a connection may be idle.
    /// On Linux it is also how long a response may go unread. The default is 10 s.
    pub fn head_timeout(mut self, timeout: Duration) -> Self {
        self.head_timeout = timeout;
        self
    }

    /// Serves `router` until `shutdown` completes, and then until the requests that it has are answered.
    /// Dropping it closes every connection.
    pub async fn serve(self, router: Router, shutdown: impl Future<Output = ()>) {
        let (graceful, mut connections) = (GracefulShutdown::new(), JoinSet::new());
        let (mut shutdown, router) = (pin!(shutdown), router.with_state(()));
        loop {
            let accepted = tokio::select! {
                biased;
                () = &mut shutdown => break,
                Some(_) = connections.join_next() => continue,
                accepted = self.listener.accept(), if connections.len() < MAX_CONNECTIONS => accepted,
            };
            match accepted {
                Ok((socket, _)) => {
                    let (tls, router) = (self.tls.clone(), router.clone());
                    connections.spawn(converse(
                        socket,
                        tls,
                        router,
                        self.head_timeout,
                        graceful.watcher(),
                    ));
                }
                Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    // Most likely the process is out of descriptors, and trying at once would spin.
                    tracing::warn!(%error, "cannot accept an HTTP connection");
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
            }
        }
        drop(self);
        graceful.shutdown().await;
    }
}

async fn converse(
    socket: TcpStream,
    tls: Option<TlsAcceptor>,
    router: Router,
    patience: Duration,
    watcher: Watcher,
) -> Option<()> {
    socket.set_nodelay(true).ok()?;
    // Otherwise a reader that has stopped would hold its connection, and a shutdown, for ever.
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(&socket)
        .set_tcp_user_timeout(Some(patience))
        .ok()?;
    let socket = match tls {
        Some(tls) => Either::Left(Box::new(
            timeout(patience, tls.accept(socket)).await.ok()?.ok()?,
        )),
        None => Either::Right(socket),
    };
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(patience)
        .max_buf_size(MAX_HEAD_BYTES);
    let connection = http.serve_connection(TokioIo::new(socket), TowerToHyperService::new(router));
    watcher.watch(connection).await.ok()
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Server").field(&self.local_addr).finish()
    }
}
