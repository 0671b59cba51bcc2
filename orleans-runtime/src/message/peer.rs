//! Who is at the other end of a connection.

use std::net::SocketAddr;

/// The other end of a connection, as its handshake showed it.
#[derive(Clone, Debug)]
pub struct Peer {
    pub(crate) addr: SocketAddr,
    pub(crate) is_silo: bool,
    pub(crate) is_operator: bool,
    pub(crate) certificate: Option<Certificate>,
}

/// A certificate that TLS has verified.
#[derive(Clone, Debug)]
pub(crate) struct Certificate {
    pub(crate) der: Box<[u8]>,
    pub(crate) names: Vec<String>,
}

impl Peer {
    /// Its IP address and port.
    pub fn addr(&self) -> SocketAddr {
        self.addr
    }

    /// Whether it is a silo. Under TLS its certificate proves this; otherwise it only says so.
    pub fn is_silo(&self) -> bool {
        self.is_silo
    }

    /// Whether it may read and destroy data: its certificate is [an operator's](crate::Tls::OPERATOR_NAME),
    /// or a silo's, or it has reached a silo that listens on loopback without TLS.
    pub fn is_operator(&self) -> bool {
        self.is_operator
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

/// Logs who is about to change a grain from outside its methods.
pub(crate) fn audit(asker: Option<&Peer>, action: &str, interface: &str, key: &str) {
    let by = asker.map_or("the silo's own client".to_owned(), |peer| {
        let names = peer.names().map(|name| format!("{name} "));
        format!("{}at {}", String::from_iter(names), peer.addr())
    });
    let grain = format!("{}/{}", interface.escape_debug(), key.escape_debug());
    tracing::warn!(target: "orleans::audit", action, %grain, %by, "a change by hand");
}
