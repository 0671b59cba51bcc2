//! Calls over real sockets on loopback: bad input, lost connections, limits and TLS.

mod bad_calls;
mod bad_peers;
mod calls;
mod limits;
mod probe;
mod raw;
mod reconnect;
mod tls;
