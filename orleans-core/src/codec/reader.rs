//! Splits bytes into CBOR items, without copying or allocating.

use std::convert::Infallible;

use cbor4ii::core::dec::{Decode, Read, Reference};
use cbor4ii::core::{major, marker, types};

use super::{Fault, SOME};

/// A scalar, or the start of something that encloses further items.
pub(super) enum Item<'de> {
    Null,
    Some,
    Bool(bool),
    U64(u64),
    I64(i64),
    U128(u128),
    I128(i128),
    F32(f32),
    F64(f64),
    Bytes(&'de [u8]),
    Text(&'de str),
    /// With no length, it runs to a break marker.
    Array(Option<usize>),
    Map(Option<usize>),
}

/// The bytes not yet read.
#[derive(Clone, Copy)]
pub(super) struct Reader<'de>(pub(super) &'de [u8]);

impl<'de> Reader<'de> {
    pub(super) fn item(&mut self) -> Result<Item<'de>, Fault> {
        const BIG_POSITIVE: u8 = 0xc2;
        const BIG_NEGATIVE: u8 = 0xc3;

        let first = *self.0.first().ok_or_else(Fault::truncated)?;
        Ok(match (first >> 5, first) {
            (major::UNSIGNED, _) => Item::U64(u64::decode(self)?),
            (major::NEGATIVE, _) | (_, BIG_NEGATIVE) => {
                let number = i128::decode(self)?;
                i64::try_from(number).map_or(Item::I128(number), Item::I64)
            }
            (_, BIG_POSITIVE) => Item::U128(u128::decode(self)?),
            (major::BYTES, _) => Item::Bytes(<types::Bytes<&[u8]>>::decode(self)?.0),
            (major::STRING, _) => Item::Text(<&str>::decode(self)?),
            (major::ARRAY, _) => {
                let len = types::Array::len(self)?;
                Item::Array(self.believable(len)?)
            }
            (major::MAP, _) => {
                let len = types::Map::len(self)?;
                Item::Map(self.believable(len)?)
            }
            (_, marker::FALSE | marker::TRUE) => Item::Bool(bool::decode(self)?),
            (_, marker::F32) => Item::F32(f32::decode(self)?),
            (_, marker::F64) => Item::F64(f64::decode(self)?),
            _ if self.skip(&[marker::NULL]) => Item::Null,
            _ if self.skip(&SOME) => Item::Some,
            _ => return Err(Fault::new(format_args!("unexpected byte {first:#04x}"))),
        })
    }

    /// The next item if it is an integer below 256, as every element of a `Vec<u8>` is.
    #[inline]
    pub(super) fn byte(&mut self) -> Option<u8> {
        let (byte, rest) = match self.0 {
            [byte @ 0..24, rest @ ..] | [24, byte, rest @ ..] => (*byte, rest),
            _ => return None,
        };
        self.0 = rest;
        Some(byte)
    }

    /// The length of the map that starts here, if it has under 24 entries, as most structs do.
    #[inline]
    pub(super) fn short_map(&mut self) -> Option<usize> {
        let (first, rest) = self.0.split_first()?;
        let len = usize::from(first ^ (major::MAP << 5));
        (len < 24 && len <= rest.len()).then(|| {
            self.0 = rest;
            len
        })
    }

    /// Passes over `prefix` if it comes next.
    #[inline]
    pub(super) fn skip(&mut self, prefix: &[u8]) -> bool {
        let rest = self.0.strip_prefix(prefix);
        self.0 = rest.unwrap_or(self.0);
        rest.is_some()
    }

    /// Every element takes a byte at least.
    fn believable(&self, len: Option<usize>) -> Result<Option<usize>, Fault> {
        match len {
            Some(len) if len > self.0.len() => Err(Fault::truncated()),
            _ => Ok(len),
        }
    }
}

impl<'de> Read<'de> for Reader<'de> {
    type Error = Infallible;

    #[inline]
    fn fill<'short>(&'short mut self, _want: usize) -> Result<Reference<'de, 'short>, Infallible> {
        Ok(Reference::Long(self.0))
    }

    #[inline]
    fn advance(&mut self, n: usize) {
        self.0 = self.0.get(n..).unwrap_or_default();
    }
}
