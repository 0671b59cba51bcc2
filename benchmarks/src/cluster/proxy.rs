//! A TCP proxy on loopback that can be cut.

use std::io;
use std::net::SocketAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

/// A cut is silent, as a real partition is: nothing is refused or closed, and what was sent
/// meanwhile arrives late, when it heals.
pub(super) struct Proxy {
    pub(super) address: SocketAddr,
    route: watch::Sender<Route>,
}

#[derive(Default)]
struct Route {
    target: Option<String>,
    is_cut: bool,
}

impl Proxy {
    /// Connections wait until it [leads](Self::lead_to) somewhere.
    pub(super) async fn open() -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        let (route, routes) = watch::channel(Route::default());
        tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                tokio::spawn(carry(near, routes.clone()));
            }
        });
        Ok(Self { address, route })
    }

    pub(super) fn lead_to(&self, target: String) {
        self.route.send_modify(|route| route.target = Some(target));
    }

    pub(super) fn set_cut(&self, is_cut: bool) {
        self.route.send_modify(|route| route.is_cut = is_cut);
    }
}

async fn passable(routes: &mut watch::Receiver<Route>) -> io::Result<()> {
    let open = routes.wait_for(|route| route.target.is_some() && !route.is_cut);
    open.await.map(drop).map_err(io::Error::other)
}

async fn carry(mut near: TcpStream, mut routes: watch::Receiver<Route>) -> io::Result<()> {
    passable(&mut routes).await?;
    let target = routes.borrow().target.clone().unwrap_or_default();
    let mut far = TcpStream::connect(target).await?;
    near.set_nodelay(true)?;
    far.set_nodelay(true)?;
    let ((from_near, to_near), (from_far, to_far)) = (near.split(), far.split());
    let there = pump(from_near, to_far, routes.clone());
    tokio::try_join!(there, pump(from_far, to_near, routes)).map(drop)
}

async fn pump(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    mut routes: watch::Receiver<Route>,
) -> io::Result<()> {
    let mut buffer = vec![0; 16 << 10];
    loop {
        let read = from.read(&mut buffer).await;
        passable(&mut routes).await?;
        match read? {
            0 => return to.shutdown().await,
            length => to.write_all(&buffer[..length]).await?,
        }
    }
}
