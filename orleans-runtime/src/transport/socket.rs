//! What connections run over: TCP, or for a test cluster, pipes inside the process.
//!
//! Paused time jumps ahead while a socket is waited on, but not while a pipe has bytes in it. Pipes
//! have addresses in `100::/64`, which RFC 6666 keeps from ever being a host's, so they pass through
//! the store and the shard map like any other. In a simulation, the simulator makes them.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::pin::Pin;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use orleans_core::queue::{Contentions, Mutex};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::mpsc;
use tokio_rustls::TlsStream;
use tokio_util::either::Either;

use super::tcp::Tcp;
use crate::support::simulation::{Pipe, simulator};

/// How many connections may be queued for a port.
const BACKLOG: u32 = 1024;
const PIPE_PREFIX: u128 = 0x0100 << 112;
const PIPE_BUFFER: usize = 256 << 10;

type PipePorts = HashMap<SocketAddr, mpsc::Sender<Box<dyn Pipe>>>;

static PIPE_PORTS: LazyLock<Mutex<PipePorts>> =
    LazyLock::new(|| Mutex::new(HashMap::default(), &Contentions::default()));

/// A connection with no TLS or handshake yet.
pub(crate) type RawSocket = Either<Tcp, Box<dyn Pipe>>;

/// A connection, with or without TLS.
pub(super) trait Socket: AsyncRead + AsyncWrite + Send + Unpin {
    /// As [`Tcp::expect_bytes`].
    fn expect_bytes(&mut self);
}

impl Socket for RawSocket {
    fn expect_bytes(&mut self) {
        if let Either::Left(tcp) = self {
            tcp.expect_bytes();
        }
    }
}

impl<S: Socket> Socket for TlsStream<S> {
    fn expect_bytes(&mut self) {
        self.get_mut().0.expect_bytes();
    }
}

impl Socket for Pin<Box<dyn Socket>> {
    fn expect_bytes(&mut self) {
        (**self).expect_bytes();
    }
}

/// A host, unlike any before it, whose ports are pipes.
pub(crate) fn new_pipe_host() -> IpAddr {
    static HOSTS: AtomicU64 = AtomicU64::new(1);
    Ipv6Addr::from_bits(PIPE_PREFIX | u128::from(HOSTS.fetch_add(1, Relaxed))).into()
}

pub(super) fn is_pipe(addr: SocketAddr) -> bool {
    matches!(addr.ip(), IpAddr::V6(ip) if ip.to_bits() >> 64 == PIPE_PREFIX >> 64)
}

/// Where a silo connects to loopback from, when it relays for a peer that has come from anywhere without
/// TLS. The far end would otherwise take that peer for an operator.
pub(super) const STRANGER: Ipv4Addr = Ipv4Addr::new(127, 0, 0, 254);

pub(super) async fn connect(addr: SocketAddr, is_stranger: bool) -> io::Result<RawSocket> {
    if !is_pipe(addr) {
        let socket = Tcp::new(
            match is_stranger && addr.ip().to_canonical().is_loopback() {
                true => {
                    let socket = tokio::net::TcpSocket::new_v4()?;
                    socket.bind((STRANGER, 0).into())?;
                    socket.connect(addr).await?
                }
                false => TcpStream::connect(addr).await?,
            },
        );
        return socket.send_at_once().map(|()| Either::Left(socket));
    }
    if let Some(connecting) = simulator().map(|simulator| simulator.connect(addr)) {
        return connecting.await.map(Either::Right);
    }
    let (near, far) = tokio::io::duplex(PIPE_BUFFER);
    match PIPE_PORTS.lock().get(&addr) {
        Some(port) if port.try_send(Box::new(far)).is_ok() => Ok(Either::Right(Box::new(near))),
        _ => Err(io::ErrorKind::ConnectionRefused.into()),
    }
}

/// Turns off Nagle's algorithm.
pub(super) fn send_at_once(socket: &RawSocket) -> io::Result<()> {
    match socket {
        Either::Left(socket) => socket.send_at_once(),
        Either::Right(_) => Ok(()),
    }
}

pub(super) enum Port {
    Tcp(TcpListener),
    Pipe(PipePort),
}

pub(super) struct PipePort {
    addr: SocketAddr,
    arrivals: mpsc::Receiver<Box<dyn Pipe>>,
}

impl Port {
    /// Gives the port, and the address that it got.
    pub(super) fn open(addr: SocketAddr) -> io::Result<(Self, SocketAddr)> {
        if is_pipe(addr) {
            return Ok((Self::Pipe(PipePort::open(addr)?), addr));
        }
        let socket = match addr {
            SocketAddr::V4(_) => TcpSocket::new_v4()?,
            SocketAddr::V6(_) => TcpSocket::new_v6()?,
        };
        // Lets a restarted silo have its port at once. On Windows it would let anyone take it.
        socket.set_reuseaddr(!cfg!(windows))?;
        socket.bind(addr)?;
        let addr = socket.local_addr()?;
        Ok((Self::Tcp(socket.listen(BACKLOG)?), addr))
    }

    /// It is safe to cancel.
    pub(super) async fn accept(&mut self) -> io::Result<(RawSocket, SocketAddr)> {
        match self {
            Self::Tcp(listener) => {
                let (socket, peer) = listener.accept().await?;
                Ok((Either::Left(Tcp::new(socket)), peer))
            }
            Self::Pipe(port) => {
                let pipe = port.arrivals.recv().await;
                let pipe = pipe.ok_or(io::ErrorKind::NotConnected)?;
                Ok((Either::Right(pipe), SocketAddr::new(port.addr.ip(), 0)))
            }
        }
    }
}

impl PipePort {
    fn open(addr: SocketAddr) -> io::Result<Self> {
        if let Some(simulator) = simulator() {
            let arrivals = simulator.listen(addr)?;
            return Ok(Self { addr, arrivals });
        }
        let mut ports = PIPE_PORTS.lock();
        if ports.contains_key(&addr) {
            return Err(io::ErrorKind::AddrInUse.into());
        }
        let (sender, arrivals) = mpsc::channel(BACKLOG as usize);
        ports.insert(addr, sender);
        Ok(Self { addr, arrivals })
    }
}

impl Drop for PipePort {
    fn drop(&mut self) {
        PIPE_PORTS.lock().remove(&self.addr);
    }
}
