//! Who is at the other end of a connection.

use std::net::SocketAddr;

use orleans_core::Result;

use super::wire::violation;

/// The other end of a connection, as its handshake showed it.
#[derive(Clone, Debug)]
pub struct Peer {
    pub(super) addr: SocketAddr,
    pub(super) is_silo: bool,
    pub(super) certificate: Option<Certificate>,
}

/// A certificate that TLS has verified.
#[derive(Clone, Debug)]
pub(super) struct Certificate {
    pub(super) der: Box<[u8]>,
    pub(super) names: Vec<String>,
}

impl Peer {
    /// The caller that a silo says it is passing a call on for.
    pub(super) fn vouched_for(addr: &str, is_silo: bool, certificate: &[u8]) -> Result<Self> {
        let not_an_address = |_| violation("a caller's address is malformed");
        Ok(Self {
            addr: addr.parse().map_err(not_an_address)?,
            is_silo,
            certificate: (!certificate.is_empty()).then(|| Certificate::new(&certificate.into())),
        })
    }

    /// Its IP address and port.
    pub fn addr(&self) -> SocketAddr {
        self.addr
    }

    /// Whether it is a silo. Under TLS its certificate proves this; otherwise it only says so.
    pub fn is_silo(&self) -> bool {
        self.is_silo
    }

    /// The DNS names in its certificate. There are none without TLS.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let names = self.certificate.iter().flat_map(|it| &it.names);
        names.map(String::as_str)
    }

    /// Its verified certificate in DER form, if the connection uses TLS.
    pub fn certificate(&self) -> Option<&[u8]> {
        self.certificate.as_ref().map(|it| &*it.der)
    }
}
