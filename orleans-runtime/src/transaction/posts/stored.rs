//! A post's call as the store keeps it. The names of the fields are kept for good.

use bytes::Bytes;
use orleans_core::store::limits::POST_BYTES;
use orleans_core::{Error, ErrorKind, Result, codec};
use serde::{Deserialize, Serialize};

use crate::message::{Caller, Headers, Peer, StoredCaller};

/// Stands for `Grain::on_topic` in place of a method's name.
pub(in crate::transaction) const HOOK: &str = "$topic";

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::transaction) struct StoredCall {
    pub(in crate::transaction) method: String,
    pub(in crate::transaction) arguments: Bytes,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(in crate::transaction) headers: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(in crate::transaction) once: Option<String>,
    /// The client that posted it, as a filter will see it: its address, whether it is a silo, and its
    /// certificate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) peer: Option<(String, bool, Bytes)>,
    /// Who posted it, unless a client did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) from: Option<StoredCaller>,
}

impl StoredCall {
    pub(in crate::transaction) fn new(method: &str, arguments: Vec<u8>, headers: &Headers) -> Self {
        Self {
            method: method.to_owned(),
            arguments: arguments.into(),
            headers: headers.to_pairs(),
            once: None,
            peer: None,
            from: None,
        }
    }

    /// Records who sent it to the silo, in place of anything that it says of that itself.
    pub(super) fn set_peer(&mut self, peer: Option<&Peer>) {
        self.from = None;
        self.peer = peer.map(|peer| {
            let certificate = Bytes::copy_from_slice(peer.certificate().unwrap_or_default());
            (peer.addr().to_string(), peer.is_silo(), certificate)
        });
    }

    /// The headers that it is delivered with.
    pub(super) fn headers(&self) -> Result<Headers> {
        let mut headers = Headers::from_pairs(&self.headers)?;
        match (&self.from, &self.peer) {
            (Some(from), _) => headers.set_caller(from.into()),
            (None, None) => headers.set_caller(Caller::Unknown),
            (None, Some(_)) => {}
        }
        Ok(headers)
    }

    pub(super) fn peer(&self) -> Result<Option<Peer>> {
        let peer = self.peer.as_ref();
        (peer.map(|(addr, is_silo, der)| Peer::vouched_for(addr, *is_silo, der))).transpose()
    }

    pub(in crate::transaction) fn encode(&self) -> Result<Bytes> {
        let mut bytes = Vec::with_capacity(self.arguments.len() + 64);
        codec::encode(self, &mut bytes)?;
        if bytes.len() > POST_BYTES {
            let size = bytes.len();
            let message =
                format_args!("the post takes {size} bytes, over the limit of {POST_BYTES}");
            return Err(Error::not_run(ErrorKind::TooLarge, message));
        }
        Ok(bytes.into())
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self> {
        codec::decode(bytes).map_err(|error| error.context("the stored post"))
    }
}
