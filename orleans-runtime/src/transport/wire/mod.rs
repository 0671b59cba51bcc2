//! The protocol as bytes, with no socket and no clock. `docs/wire.md` is its specification.

mod cursor;
mod frame;
#[cfg(test)]
mod golden;
mod hello;
mod request;
#[cfg(test)]
mod tests;

use std::fmt;

use orleans_core::key::MAX_KEY_BYTES;
use orleans_core::{Error, ErrorKind};

pub(crate) use self::frame::{Credit, Frame, Goodbye, ReplyWriter};
pub(crate) use self::hello::{Hello, PREAMBLE, Role, check_preamble};
pub(crate) use self::request::{Field, Request, RequestHead, RequestWriter};

/// The longest name of an interface or a method, in bytes.
pub(crate) const MAX_NAME: usize = 256;
/// How many methods a connection has names for at one time.
pub(crate) const MAX_METHODS: usize = 1024;
/// The most that a request's headers and other fields may take, in bytes.
pub(crate) const MAX_FIELDS: usize = 64 * 1024;
/// What a frame may take beyond the message that it carries.
pub(crate) const MAX_OVERHEAD: usize = MAX_FIELDS + 2 * MAX_KEY_BYTES;
/// The longest frame before the handshake is complete. A goodbye fits, with its message.
pub(crate) const MAX_HANDSHAKE_FRAME: usize = 8 * 1024;

/// The size of the length that comes before every frame.
pub(crate) const PREFIX: usize = size_of::<u32>();

/// How many bytes the first frame in `input` says that it takes, with its length.
#[inline]
pub(crate) fn frame_len(input: &[u8]) -> Option<usize> {
    Some(PREFIX.saturating_add(u32::from_le_bytes(*input.first_chunk()?) as usize))
}

/// Finds the first frame in `input`. Returns it and the bytes that it took, or `None` if it has
/// not all arrived. A length over `limit` is refused as soon as it is seen.
#[inline(always)]
pub(crate) fn next_frame(input: &[u8], limit: usize) -> Result<Option<(Frame<'_>, usize)>, Error> {
    let Some((prefix, rest)) = input.split_first_chunk::<PREFIX>() else {
        return Ok(None);
    };
    let len = u32::from_le_bytes(*prefix) as usize;
    if len > limit {
        return Err(too_large("a frame", len, limit));
    }
    match rest.get(..len) {
        Some(frame) => Ok(Some((Frame::decode(frame)?, PREFIX + len))),
        None => Ok(None),
    }
}

#[cold]
pub(crate) fn too_large(what: &str, len: usize, limit: usize) -> Error {
    let message = format_args!("{what} of {len} bytes is over the limit of {limit}");
    Error::not_run(ErrorKind::TooLarge, message)
}

/// The peer broke the protocol, which ends the connection.
#[cold]
pub(crate) fn violation(cause: impl fmt::Display) -> Error {
    Error::not_run(ErrorKind::Codec, format_args!("protocol error: {cause}"))
}
