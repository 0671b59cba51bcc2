//! Connections.

mod peer;

pub use self::peer::Peer;
