//! Where a silo listens.

use std::net::{IpAddr, SocketAddr, SocketAddrV4, SocketAddrV6};
use std::time::Duration;
use std::{fmt, io};

use orleans_core::{Error, ErrorKind, Result};

use super::link::broken;
use super::socket::{self, RawSocket};

/// A `SocketAddr` or a `"host:port"` string. A host name is looked up anew for every connection.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address(Box<str>);

impl Address {
    /// Opens a connection, with no TLS or handshake yet.
    /// It is for a peer that may be [a stranger](socket::STRANGER).
    pub(crate) async fn dial(&self, is_stranger: bool, patience: Duration) -> Result<RawSocket> {
        let connect = async {
            let mut failure = io::ErrorKind::AddrNotAvailable.into();
            for addr in tokio::net::lookup_host(&*self.0).await? {
                match socket::connect(addr, is_stranger).await {
                    Ok(socket) => return Ok(socket),
                    Err(error) => failure = error,
                }
            }
            Err(failure)
        };
        let dialled = tokio::time::timeout(patience, connect).await;
        let socket = dialled.unwrap_or_else(|elapsed| Err(elapsed.into()));
        socket.map_err(|error| broken(error).context(format_args!("cannot connect to {self}")))
    }

    pub(super) async fn resolve(&self) -> Result<Vec<SocketAddr>> {
        match tokio::net::lookup_host(&*self.0).await {
            Ok(found) => Ok(found.collect()),
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => Err(Error::not_run(
                ErrorKind::Config,
                "an address has the form host:port",
            )),
            Err(error) => Err(Error::not_run(ErrorKind::Unavailable, error)),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.escape_debug().fmt(f)
    }
}

macro_rules! from_display {
    ($($type:ty),*) => {$(
        impl From<$type> for Address {
            fn from(address: $type) -> Self {
                Self(address.to_string().into())
            }
        }
    )*};
}

from_display!(
    &str,
    String,
    &String,
    SocketAddr,
    &SocketAddr,
    SocketAddrV4,
    SocketAddrV6
);

impl<Ip: Into<IpAddr>> From<(Ip, u16)> for Address {
    fn from(address: (Ip, u16)) -> Self {
        SocketAddr::from(address).into()
    }
}
