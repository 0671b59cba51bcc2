//! A TCP proxy on loopback that can be cut.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::{fs, io};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

pub(super) struct Proxy {
    pub(super) address: SocketAddr,
    route: watch::Sender<Route>,
}

/// Whose connections stand still. A cut is silent, as a real partition is: nothing is refused or
/// closed, and what was sent meanwhile arrives late, when it heals.
#[derive(Clone, Debug, Default)]
pub(super) enum Cut {
    #[default]
    Nobody,
    Everybody,
    /// Those that the processes with these ids have opened. It needs Linux.
    Processes(Vec<u32>),
}

#[derive(Clone, Default)]
struct Route {
    target: Option<String>,
    cut: Cut,
}

impl Proxy {
    /// Connections wait until it [leads](Self::lead_to) somewhere.
    pub(super) async fn open() -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        let (route, routes) = watch::channel(Route::default());
        tokio::spawn(async move {
            while let Ok((near, caller)) = listener.accept().await {
                let barrier = Barrier {
                    routes: routes.clone(),
                    ports: [caller.port(), address.port()],
                    is_up: false,
                };
                tokio::spawn(carry(near, barrier));
            }
        });
        Ok(Self { address, route })
    }

    pub(super) fn lead_to(&self, target: String) {
        self.route.send_modify(|route| route.target = Some(target));
    }

    pub(super) fn cut(&self, cut: Cut) {
        self.route.send_modify(|route| route.cut = cut);
    }
}

/// What the route means for one connection.
#[derive(Clone)]
struct Barrier {
    routes: watch::Receiver<Route>,
    /// The caller's, and the proxy's.
    ports: [u16; 2],
    /// As of the route that was last seen.
    is_up: bool,
}

impl Barrier {
    async fn pass(&mut self) -> io::Result<()> {
        while !self.is_up || self.routes.has_changed().map_err(io::Error::other)? {
            let Route { target, cut } = self.routes.borrow_and_update().clone();
            self.is_up = match cut {
                Cut::Nobody => target.is_some(),
                Cut::Everybody => false,
                Cut::Processes(ids) => target.is_some() && !is_held_by(&ids, self.ports),
            };
            if !self.is_up {
                self.routes.changed().await.map_err(io::Error::other)?;
            }
        }
        Ok(())
    }
}

/// Whether one of the processes holds the socket with this local and this remote port.
fn is_held_by(processes: &[u32], ports: [u16; 2]) -> bool {
    let [local, remote] = ports.map(|port| format!(":{port:04X}"));
    let sockets = fs::read_to_string("/proc/net/tcp").unwrap_or_default();
    let socket = sockets.lines().find_map(|line| {
        let fields = Vec::from_iter(line.split_whitespace());
        let (from, to, inode) = (fields.get(1)?, fields.get(2)?, fields.get(9)?);
        let is_it = from.ends_with(&local) && to.ends_with(&remote);
        is_it.then(|| PathBuf::from(format!("socket:[{inode}]")))
    });
    let folders = processes
        .iter()
        .flat_map(|id| fs::read_dir(format!("/proc/{id}/fd")));
    let files = folders.flatten().flatten();
    let mut held = files.flat_map(|file| fs::read_link(file.path()));
    socket.is_some_and(|socket| held.any(|it| it == socket))
}

async fn carry(mut near: TcpStream, mut barrier: Barrier) -> io::Result<()> {
    barrier.pass().await?;
    let target = barrier.routes.borrow().target.clone().unwrap_or_default();
    let mut far = TcpStream::connect(target).await?;
    near.set_nodelay(true)?;
    far.set_nodelay(true)?;
    let ((from_near, to_near), (from_far, to_far)) = (near.split(), far.split());
    let there = pump(from_near, to_far, barrier.clone());
    tokio::try_join!(there, pump(from_far, to_near, barrier)).map(drop)
}

async fn pump(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    mut barrier: Barrier,
) -> io::Result<()> {
    let mut buffer = vec![0; 16 << 10];
    loop {
        let read = from.read(&mut buffer).await;
        barrier.pass().await?;
        match read? {
            0 => return to.shutdown().await,
            length => to.write_all(&buffer[..length]).await?,
        }
    }
}
