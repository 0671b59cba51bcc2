//! A call's arguments, for filters and checks, which don't know their types.

use bytes::Bytes;
use orleans_core::{Error, ErrorKind, Result, codec};
use serde::de::DeserializeOwned;

use crate::engine::GrainEntry;
use crate::message::{AnyValue, Method, Wrapped};

pub(crate) enum Arguments<'a> {
    /// As they are sent to this method, which may be a wrapper.
    Of(&'static Method, &'a AnyValue),
    /// As a transaction's turn keeps them.
    Encoded(&'static Method, Bytes),
    /// Those of a question to the silo, or of a call that has been sent.
    Hidden,
}

impl Arguments<'_> {
    pub(super) fn all<T: DeserializeOwned>(&self, entry: &GrainEntry) -> Result<T> {
        let decoded = codec::decode(&self.encode(entry)?.1);
        decoded.map_err(|error| error.context("the arguments"))
    }

    pub(super) fn one<T: DeserializeOwned>(&self, entry: &GrainEntry, name: &str) -> Result<T> {
        let (method, bytes) = self.encode(entry)?;
        if !method
            .signature
            .iter()
            .any(|argument| argument.name == name)
        {
            let message = format_args!("`{}` has no argument `{name}`", method.name);
            return Err(Error::not_run(ErrorKind::Codec, message));
        }
        let decoded = codec::decode_field(&bytes, name);
        decoded.map_err(|error| error.context(format_args!("the argument `{name}`")))
    }

    fn encode(&self, entry: &GrainEntry) -> Result<(&'static Method, Vec<u8>)> {
        match self {
            Self::Of(method, wrapped) if method.role.is_wrapped() => {
                let own = entry.interface().method(method.name)?;
                Self::Encoded(own, wrapped.peek::<Wrapped>()?.arguments.clone()).encode(entry)
            }
            // A sender's own bytes might read otherwise here than in the method, as with an alias.
            Self::Encoded(method, bytes) => {
                Arguments::Of(method, &(method.arguments.decode)(bytes)?).encode(entry)
            }
            Self::Of(method, arguments) => {
                let mut bytes = Vec::new();
                (method.arguments.encode)(arguments, &mut bytes).map(|()| (*method, bytes))
            }
            Self::Hidden => Err(Error::not_run(
                ErrorKind::Codec,
                "this call's arguments can't be read",
            )),
        }
    }
}
