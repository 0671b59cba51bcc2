//! The frame that makes a call.

use std::time::Duration;

use orleans_core::Result;
use orleans_core::key::MAX_KEY_BYTES;

use super::cursor::{Cursor, FrameBuilder};
use super::frame::{CALL, SEND};
use super::{MAX_FIELDS, too_large};

// The tags of a request's fields.
const END: u64 = 0;
const HEADER: u64 = 1;
const URGENT: u64 = 2;
const ON_BEHALF_OF: u64 = 3;
const ORIGIN: u64 = 4;
const CASCADE: u64 = 5;
const CALLER: u64 = 6;
const UNSAMPLED: u64 = 7;
const ACCEPTED: u64 = 8;

/// A call, or a one-way send.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Request<'a> {
    /// Greater than that of every earlier request on the connection.
    pub(crate) id: u64,
    pub(crate) one_way: bool,
    /// The index that a [`Frame::Define`](super::Frame::Define) gave to the method.
    pub(crate) method: usize,
    /// How long the caller will still wait.
    pub(crate) timeout: Duration,
    pub(crate) key: &'a str,
    fields: Cursor<'a>,
    pub(crate) arguments: &'a [u8],
}

/// How a request begins, which is enough to refuse one that has not all arrived.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RequestHead {
    pub(crate) id: u64,
    pub(crate) one_way: bool,
    pub(crate) timeout: Duration,
}

impl RequestHead {
    /// Reads the start of the first frame in `input`, if that is a request.
    pub(crate) fn of(input: &[u8]) -> Result<Option<Self>> {
        let mut body = Cursor(input.get(super::PREFIX..).unwrap_or_default());
        let kind @ (CALL | SEND) = body.byte()? else {
            return Ok(None);
        };
        let (id, _method, timeout) = (body.number()?, body.size()?, body.duration()?);
        Ok(Some(Self {
            id,
            one_way: kind == SEND,
            timeout,
        }))
    }
}

/// An optional part of a request. A receiver passes over those that it does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Field<'a> {
    Header {
        name: &'a str,
        value: &'a str,
    },
    /// A handoff waits for this call. Only a silo is believed.
    Urgent,
    /// Who made the call that a silo is passing on. Only a silo is believed.
    OnBehalfOf {
        addr: &'a str,
        is_silo: bool,
        certificate: &'a [u8],
    },
    /// A turn waits for this call. Only a silo is believed.
    Origin {
        silo: u64,
        call: u64,
        grains: u128,
    },
    /// How many hooks and one-way calls of leaving grains led to this call. Only a silo is believed.
    Cascade(u8),
    /// Who in the sending silo made the call. Only a silo is believed.
    Caller {
        code: u8,
        interface: &'a str,
        key: &'a str,
    },
    /// The sender traces calls, and has not picked this one.
    Unsampled,
    /// It is a send that a mailbox had accepted, so no check may refuse it. Only a silo is believed.
    Accepted,
    Unknown,
}

impl<'a> Request<'a> {
    #[inline(always)]
    pub(super) fn decode(mut body: Cursor<'a>, one_way: bool) -> Result<Self> {
        let (id, method, timeout) = (body.number()?, body.size()?, body.duration()?);
        let key = body.text("a key", MAX_KEY_BYTES)?;
        let fields = body;
        while Field::decode(&mut body)?.is_some() {
            check_fields(fields.0.len() - body.0.len())?;
        }
        Ok(Self {
            id,
            one_way,
            method,
            timeout,
            key,
            fields,
            arguments: body.0,
        })
    }

    #[inline]
    pub(crate) fn fields(&self) -> impl Iterator<Item = Field<'a>> + use<'a> {
        let mut fields = self.fields;
        // `decode` has read them all once, so none is in error.
        std::iter::from_fn(move || Field::decode(&mut fields).ok()?).fuse()
    }
}

impl<'a> Field<'a> {
    #[inline(always)]
    fn decode(fields: &mut Cursor<'a>) -> Result<Option<Self>> {
        match fields.number()? {
            END => Ok(None),
            tag => Self::decode_body(tag, Cursor(fields.bytes("a field", MAX_FIELDS)?)).map(Some),
        }
    }

    #[inline(never)]
    fn decode_body(tag: u64, mut body: Cursor<'a>) -> Result<Self> {
        Ok(match tag {
            HEADER => Self::Header {
                name: body.text("a header's name", MAX_FIELDS)?,
                value: body.text("a header's value", MAX_FIELDS)?,
            },
            URGENT => Self::Urgent,
            ON_BEHALF_OF => Self::OnBehalfOf {
                addr: body.text("an address", MAX_FIELDS)?,
                is_silo: body.byte()? == 1,
                certificate: body.bytes("a certificate", MAX_FIELDS)?,
            },
            ORIGIN => Self::Origin {
                silo: body.number()?,
                call: body.number()?,
                grains: u128::from(body.number()?) | u128::from(body.number()?) << 64,
            },
            CASCADE => Self::Cascade(body.byte()?),
            CALLER => Self::Caller {
                code: body.byte()?,
                interface: body.text("a caller's interface", MAX_FIELDS)?,
                key: body.text("a caller's key", MAX_KEY_BYTES)?,
            },
            UNSAMPLED => Self::Unsampled,
            ACCEPTED => Self::Accepted,
            _ => Self::Unknown,
        })
    }
}

fn check_fields(len: usize) -> Result<()> {
    if len > MAX_FIELDS {
        return Err(too_large("a set of headers", len, MAX_FIELDS));
    }
    Ok(())
}

/// Appends a request to a buffer: its head, any fields, and its arguments.
/// Unless it is finished, it leaves nothing behind.
pub(crate) struct RequestWriter<'a> {
    builder: FrameBuilder<'a>,
    fields_start: usize,
}

impl<'a> RequestWriter<'a> {
    #[inline]
    pub(crate) fn new(
        out: &'a mut Vec<u8>,
        id: u64,
        one_way: bool,
        method: usize,
        timeout: Duration,
        key: impl AsRef<[u8]>,
    ) -> Result<Self> {
        let key = key.as_ref();
        if key.len() > MAX_KEY_BYTES {
            return Err(too_large("a key", key.len(), MAX_KEY_BYTES));
        }
        let mut builder = FrameBuilder::new(out, if one_way { SEND } else { CALL });
        builder.number(id).number(method as u64);
        builder.duration(timeout).bytes(key);
        Ok(Self {
            fields_start: builder.out.len(),
            builder,
        })
    }

    pub(crate) fn header(&mut self, name: &str, value: &str) {
        self.field(HEADER, |body| body.bytes(name).bytes(value));
    }

    pub(crate) fn urgent(&mut self) {
        self.field(URGENT, |body| body);
    }

    pub(crate) fn cascade(&mut self, depth: u8) {
        self.field(CASCADE, |body| body.byte(depth));
    }

    pub(crate) fn caller(&mut self, code: u8, interface: &str, key: &str) {
        self.field(CALLER, |body| body.byte(code).bytes(interface).bytes(key));
    }

    pub(crate) fn unsampled(&mut self) {
        self.builder.number(UNSAMPLED).number(0);
    }

    pub(crate) fn accepted(&mut self) {
        self.field(ACCEPTED, |body| body);
    }

    pub(crate) fn on_behalf_of(&mut self, addr: &str, is_silo: bool, certificate: &[u8]) {
        self.field(ON_BEHALF_OF, |body| {
            body.bytes(addr).byte(is_silo.into()).bytes(certificate)
        });
    }

    pub(crate) fn origin(&mut self, silo: u64, call: u64, grains: u128) {
        let (low, high) = (grains as u64, (grains >> 64) as u64);
        self.field(ORIGIN, |body| {
            body.number(silo).number(call).number(low).number(high)
        });
    }

    fn field(
        &mut self,
        tag: u64,
        write: impl for<'d> FnOnce(&'d mut FrameBuilder<'a>) -> &'d FrameBuilder<'a>,
    ) {
        let start = self.builder.number(tag).out.len();
        let end = write(&mut self.builder).out.len();
        // The field's length is known only now. Append it, and rotate it to the front.
        let field = &mut self.builder.number((end - start) as u64).out[start..];
        field.rotate_left(end - start);
    }

    /// Ends the request with what `arguments` appends, which may be `limit` bytes long.
    #[inline]
    pub(crate) fn finish(
        mut self,
        limit: usize,
        arguments: impl FnOnce(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        check_fields(self.builder.out.len() - self.fields_start)?;
        self.builder.number(END).message(limit, arguments)?;
        self.builder.finish();
        Ok(())
    }
}
