//! A connection to the server, on `postgres-protocol`'s messages and logins.
//!
//! `tokio-postgres` is built on the same crate, but ends each statement with a `Sync` of its own. It
//! can't send settings with a statement for a pooler, or tell whether a statement was sent.

mod connection;
mod connector;
mod fault;
mod login;
mod race;
mod socket;
mod value;
mod wire;

pub(crate) use self::connection::{Answer, Connection, Settings, Statement};
pub(crate) use self::connector::{Connector, Server, within};
pub(crate) use self::fault::Fault;
pub(crate) use self::value::{Parameter, Parameters, Row, column, narrow, number, only};
