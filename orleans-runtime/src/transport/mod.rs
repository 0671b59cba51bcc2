//! Calls over TCP.
//!
//! ```text
//! Router::submit -> Outbox -> outbound ==== link ==== inbound -> GrainEntry::call
//!     (a router keeps one connected)            (listener accepts these)
//! ```
//!
//! To the engine, the connecting end is just a callee, which holds envelopes until it can answer
//! them, and the accepting end is just a caller. Each is one task, with no lock and no task or timer
//! for a call.

mod address;
mod backoff;
mod buffer;
mod busy_poll;
mod control;
mod frame_deadline;
mod handshake;
mod heartbeat;
mod inbound;
mod link;
mod listener;
mod outbound;
mod outbound_share;
mod outbox;
mod peer;
mod send_windows;
mod socket;
mod streams;
mod tcp;
mod tls;
mod waiting;
mod wire;

pub use self::address::Address;
pub(crate) use self::backoff::Backoff;
pub(crate) use self::control::Control;
pub(crate) use self::handshake::{Connected, Endpoint};
pub(crate) use self::listener::{ClusterLink, Listener, Serving};
pub(crate) use self::outbound::serve as serve_outbound;
pub(crate) use self::outbound_share::OutboundShare;
pub(crate) use self::outbox::{Outbox, RemoteCall, Submitter, Unwanted};
pub(crate) use self::socket::new_pipe_host;
pub use self::tls::Tls;
pub(crate) use self::wire::Role;
