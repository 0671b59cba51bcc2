//! Makes a [`Peer`] for the original caller of a call that another silo has passed on.

use orleans_core::Result;

use super::wire::violation;
use crate::message::{Certificate, Peer};

impl Peer {
    /// The caller that a silo says it is passing a call on for.
    pub(crate) fn vouched_for(addr: &str, is_silo: bool, certificate: &[u8]) -> Result<Self> {
        let not_an_address = |_| violation("a caller's address is malformed");
        Ok(Self {
            addr: addr.parse().map_err(not_an_address)?,
            is_silo,
            is_operator: false,
            certificate: (!certificate.is_empty()).then(|| Certificate::new(&certificate.into())),
        })
    }
}
