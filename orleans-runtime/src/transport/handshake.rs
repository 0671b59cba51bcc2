//! From a socket to a link: TLS, the preamble, and a hello each way.

use std::future::poll_fn;
use std::net::SocketAddr;

use orleans_core::{Error, ErrorKind, Result};
use rustls::pki_types::CertificateDer;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};
use tokio_rustls::TlsStream;

use super::link::{Link, Stream, broken};
use super::socket::{self, RawSocket, Socket};
use super::wire::{self, Frame, Goodbye, Hello, Role};
use super::{Address, Control, Tls};
use crate::config::Limits;
use crate::message::{Certificate, Peer};

type Chain = Vec<CertificateDer<'static>>;

/// This end of every connection that a silo or a client makes or accepts.
#[derive(Clone, Debug)]
pub(crate) struct Endpoint {
    pub(crate) role: Role,
    /// Which silo this is, or empty.
    pub(crate) identity: Box<[u8]>,
    /// As in [`Hello`].
    pub(crate) features: u64,
    pub(crate) tls: Option<Tls>,
    pub(crate) limits: Limits,
    /// Whether it listens on loopback alone.
    pub(crate) is_local: bool,
}

/// A connection that is ready for calls.
pub(crate) struct Connected {
    pub(crate) link: Link,
    pub(crate) peer: Peer,
    /// What the peer said of itself.
    pub(crate) hello: Hello,
    /// What was dialled, at the connecting end.
    pub(crate) address: Option<Address>,
}

impl Connected {
    /// Whether the peer has set [`Hello::CLUSTER`].
    pub(crate) fn is_clustered(&self) -> bool {
        self.hello.features & Hello::CLUSTER != 0
    }
}

impl Endpoint {
    pub(crate) fn following_redirects(mut self) -> Self {
        self.features |= Hello::CLUSTER;
        self
    }

    /// This end as the member `identity` of a cluster.
    pub(super) fn in_cluster_as(&self, identity: Box<[u8]>) -> Self {
        Self {
            identity,
            features: self.features | Hello::CLUSTER,
            ..self.clone()
        }
    }

    /// Connects to another silo through the one at `relay`, if that agrees to what it is asked.
    pub(crate) async fn connect_through<T: DeserializeOwned>(
        &self,
        relay: &Address,
        ask: &impl Serialize,
        has_agreed: impl FnOnce(T) -> Result<()>,
    ) -> Result<Connected> {
        let connected = self.connect(relay).await?;
        let addr = connected.peer.addr();
        let mut control = Control::to_silo(connected);
        let relayed = async {
            control.send(ask).await?;
            // A heartbeat could reach the far end, as the first bytes of the connection.
            has_agreed(control.next(false).await?)?;
            self.greet(control.0.stream.socket, addr).await
        };
        self.until(self.deadline(), relayed).await
    }

    /// Connects to the silo at `address`. Each IP address that it stands for gets its own time-out.
    pub(crate) async fn connect(&self, address: &Address) -> Result<Connected> {
        let attempts = async {
            let mut failure = Error::not_run(ErrorKind::Unavailable, "the host has no address");
            for addr in self.until(self.deadline(), address.resolve()).await? {
                match self.until(self.deadline(), self.connect_to(addr)).await {
                    Err(error) if error.kind() == ErrorKind::Unavailable => failure = error,
                    answer => return answer,
                }
            }
            Err(failure)
        };
        let context = |error: Error| error.context(format_args!("cannot connect to {address}"));
        let mut connected = attempts.await.map_err(context)?;
        connected.address = Some(address.clone());
        Ok(connected)
    }

    async fn connect_to(&self, addr: SocketAddr) -> Result<Connected> {
        let socket = socket::connect(addr, false).await.map_err(broken)?;
        self.greet(socket, addr).await
    }

    async fn greet(&self, socket: impl Socket + 'static, addr: SocketAddr) -> Result<Connected> {
        let (mut stream, chain) = match &self.tls {
            Some(tls) => secured(tls.connect(socket).await?),
            None => (Stream::new(socket), Chain::new()),
        };
        stream.output.bytes.extend(wire::PREAMBLE);
        self.hello().encode(&mut stream.output.bytes);
        let sent = poll_fn(|cx| stream.poll_flush(cx, || ())).await;
        // A peer that hung up on us has usually said why.
        let hello = read_hello(&mut stream).await?;
        sent?;
        if hello.role != Role::Silo {
            // TCP joins a socket to itself when it happens to be given the port that it dials.
            let cause = "the peer is not a silo";
            return Err(Error::not_run(ErrorKind::Unavailable, cause));
        }
        Ok(self.connected(stream, addr, &chain, hello))
    }

    /// Greets a peer that has connected to us, or tells it why not: its own fault, or `refusal`.
    pub(super) async fn accept(
        &self,
        socket: RawSocket,
        addr: SocketAddr,
        refusal: Option<Error>,
    ) -> Result<Connected> {
        let deadline = self.deadline();
        socket::send_at_once(&socket).map_err(broken)?;
        let (mut stream, chain) = match &self.tls {
            Some(tls) => secured(self.until(deadline, tls.accept(socket)).await?),
            None => (Stream::new(socket), Chain::new()),
        };
        let hello = self.until(deadline, read_hello(&mut stream)).await;
        let admitted = hello.and_then(|hello| {
            if let (Some(tls), Role::Silo) = (&self.tls, hello.role) {
                tls.check_is_silo(&chain)?;
            }
            refusal.map_or(Ok(hello), Err)
        });
        stream.output.bytes.extend(wire::PREAMBLE);
        match admitted {
            Ok(hello) => {
                self.hello().encode(&mut stream.output.bytes);
                Ok(self.connected(stream, addr, &chain, hello))
            }
            Err(reason) => {
                let goodbye = Goodbye {
                    first_not_run: 0,
                    reason,
                };
                goodbye.encode(&mut stream.output.bytes);
                stream.close().await;
                Err(goodbye.reason)
            }
        }
    }

    fn hello(&self) -> Hello {
        Hello {
            role: self.role,
            features: self.features,
            max_message: self.limits.max_message,
            heartbeat_timeout: self.limits.heartbeat_timeout,
            identity: self.identity.clone(),
        }
    }

    fn connected(
        &self,
        stream: Stream,
        addr: SocketAddr,
        chain: &Chain,
        hello: Hello,
    ) -> Connected {
        let certificate = chain.first().map(Certificate::new);
        let is_operator = match &certificate {
            Some(_) if hello.role == Role::Silo => true,
            Some(it) => it
                .names
                .iter()
                .any(|name| name.eq_ignore_ascii_case(Tls::OPERATOR_NAME)),
            None => self.is_local && addr.ip().to_canonical() != super::socket::STRANGER,
        };
        Connected {
            link: Link::new(stream, &self.hello(), &hello),
            peer: Peer {
                addr,
                is_silo: hello.role == Role::Silo,
                is_operator,
                certificate,
            },
            hello,
            address: None,
        }
    }

    fn deadline(&self) -> Instant {
        Instant::now() + self.limits.connect_timeout
    }

    async fn until<T>(
        &self,
        deadline: Instant,
        step: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        timeout_at(deadline, step).await.unwrap_or_else(|_| {
            let cause = format_args!("no handshake within {:?}", self.limits.connect_timeout);
            Err(Error::not_run(ErrorKind::Unavailable, cause))
        })
    }
}

fn secured(socket: TlsStream<impl Socket + 'static>) -> (Stream, Chain) {
    let chain = socket.get_ref().1.peer_certificates();
    let chain = chain.unwrap_or_default().to_vec();
    (Stream::new(socket), chain)
}

async fn read_hello(stream: &mut Stream) -> Result<Hello> {
    while !wire::check_preamble(stream.input.unread())? {
        poll_fn(|cx| stream.poll_fill(cx)).await?;
    }
    stream.input.consume(wire::PREAMBLE.len());
    loop {
        match wire::next_frame(stream.input.unread(), wire::MAX_HANDSHAKE_FRAME)? {
            Some((Frame::Hello(hello), len)) => {
                stream.input.consume(len);
                return Ok(hello);
            }
            Some((Frame::Goodbye(goodbye), _)) => return Err(goodbye.reason),
            Some(_) => return Err(wire::violation("the first frame is not a hello")),
            None => poll_fn(|cx| stream.poll_fill(cx)).await?,
        }
    }
}
