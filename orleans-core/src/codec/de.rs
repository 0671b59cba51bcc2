//! From CBOR items to serde values.

use cbor4ii::core::marker;
use serde::de::value::BorrowedStrDeserializer;
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, IgnoredAny, Visitor};

use super::reader::{Item, Reader};
use super::{Depth, Fault, SOME};

/// The most elements that a collection is told to make room for before it has seen them.
const MAX_SIZE_HINT: usize = 1024;

pub(super) struct Decoder<'de> {
    reader: Reader<'de>,
    depth: Depth,
}

impl<'de> Decoder<'de> {
    #[inline]
    pub(super) fn new(bytes: &'de [u8]) -> Self {
        Self {
            reader: Reader(bytes),
            depth: Depth::default(),
        }
    }

    #[inline]
    pub(super) fn finish(self) -> Result<(), Fault> {
        match self.reader.0.len() {
            0 => Ok(()),
            left => Err(Fault::new(format_args!("{left} trailing bytes"))),
        }
    }

    fn wrapped<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, Fault>) -> Result<T, Fault> {
        self.depth.enter_wrapper()?;
        let value = read(self)?;
        self.depth.wrappers -= 1;
        Ok(value)
    }

    fn container<T>(
        &mut self,
        len: Option<usize>,
        read: impl FnOnce(&mut Elements<'_, 'de>) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        self.depth.enter_container()?;
        let mut elements = Elements {
            key: self.reader,
            decoder: self,
            len,
            taken: 0,
        };
        let value = read(&mut elements)?;
        if elements.advance() {
            let expected = elements.taken - 1;
            return Err(Fault::new(format_args!("more than {expected} elements")));
        }
        self.depth.containers -= 1;
        Ok(value)
    }
}

impl<'de> Deserializer<'de> for &mut Decoder<'de> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.reader.item()? {
            Item::Null => visitor.visit_unit(),
            Item::Some => self.wrapped(|inner| visitor.visit_some(inner)),
            Item::Bool(value) => visitor.visit_bool(value),
            Item::U64(value) => visitor.visit_u64(value),
            Item::I64(value) => visitor.visit_i64(value),
            Item::U128(value) => visitor.visit_u128(value),
            Item::I128(value) => visitor.visit_i128(value),
            Item::F32(value) => visitor.visit_f32(value),
            Item::F64(value) => visitor.visit_f64(value),
            Item::Bytes(value) => visitor.visit_borrowed_bytes(value),
            Item::Text(value) => visitor.visit_borrowed_str(value),
            Item::Array(len) => self.container(len, |elements| visitor.visit_seq(elements)),
            Item::Map(len) => self.container(len, |entries| visitor.visit_map(entries)),
        }
    }

    #[inline]
    fn deserialize_u8<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.reader.byte() {
            Some(byte) => visitor.visit_u8(byte),
            None => self.deserialize_any(visitor),
        }
    }

    #[inline]
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.reader.skip(&[marker::NULL]) {
            true => visitor.visit_unit(),
            false => self.deserialize_any(visitor),
        }
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        match self.reader.short_map() {
            Some(len) => self.container(Some(len), |entries| visitor.visit_map(entries)),
            None => self.deserialize_any(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Fault> {
        if self.reader.skip(&[marker::NULL]) {
            return visitor.visit_none();
        }
        self.reader.skip(&SOME);
        self.wrapped(|inner| visitor.visit_some(inner))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        self.wrapped(|inner| visitor.visit_newtype_struct(inner))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        _variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        match self.reader.item()? {
            Item::Text(variant) => visitor.visit_enum(BorrowedStrDeserializer::new(variant)),
            Item::Map(len @ (None | Some(1))) => {
                self.container(len, |entry| visitor.visit_enum(entry))
            }
            _ => Err(Fault::new(format_args!("expected a variant of {name}"))),
        }
    }

    fn is_human_readable(&self) -> bool {
        false
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        unit_struct seq tuple tuple_struct map identifier ignored_any
    }
}

/// The elements of an array, or the entries of a map.
struct Elements<'a, 'de> {
    decoder: &'a mut Decoder<'de>,
    len: Option<usize>,
    taken: usize,
    /// Where the latest key starts, to name it if its value is at fault.
    key: Reader<'de>,
}

impl Elements<'_, '_> {
    /// Moves on to the next element, if there is one.
    #[inline]
    fn advance(&mut self) -> bool {
        if self.len.is_none() && self.decoder.reader.skip(&[marker::BREAK]) {
            self.len = Some(self.taken);
        }
        let more = self.len != Some(self.taken);
        self.taken += usize::from(more);
        more
    }

    fn room(&self) -> Option<usize> {
        self.len.map(|len| (len - self.taken).min(MAX_SIZE_HINT))
    }

    #[cold]
    fn under_key(&mut self, fault: Fault) -> Fault {
        match self.key.item() {
            Ok(Item::Text(key)) => fault.within(format_args!(".{key:.64}")),
            _ => fault.within(format_args!("[{}]", self.taken.saturating_sub(1))),
        }
    }
}

impl<'de> de::SeqAccess<'de> for Elements<'_, 'de> {
    type Error = Fault;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Fault> {
        let index = self.taken;
        if !self.advance() {
            return Ok(None);
        }
        match seed.deserialize(&mut *self.decoder) {
            Ok(element) => Ok(Some(element)),
            Err(fault) => Err(fault.within(format_args!("[{index}]"))),
        }
    }

    fn size_hint(&self) -> Option<usize> {
        self.room()
    }
}

impl<'de> de::MapAccess<'de> for Elements<'_, 'de> {
    type Error = Fault;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Fault> {
        if !self.advance() {
            return Ok(None);
        }
        self.key = self.decoder.reader;
        seed.deserialize(&mut *self.decoder).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        let value = seed.deserialize(&mut *self.decoder);
        value.map_err(|fault| self.under_key(fault))
    }

    fn size_hint(&self) -> Option<usize> {
        self.room()
    }
}

impl<'de> de::EnumAccess<'de> for &mut Elements<'_, 'de> {
    type Error = Fault;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Fault> {
        let variant = de::MapAccess::next_key_seed(self, seed)?;
        let variant = variant.ok_or_else(|| Fault::new("expected a variant"))?;
        Ok((variant, self))
    }
}

impl<'de> de::VariantAccess<'de> for &mut Elements<'_, 'de> {
    type Error = Fault;

    /// Reached by `#[serde(other)]`, when a variant that this build doesn't know carries data.
    fn unit_variant(self) -> Result<(), Fault> {
        IgnoredAny::deserialize(&mut *self.decoder).map(drop)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Fault> {
        de::MapAccess::next_value_seed(self, seed)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _len: usize, visitor: V) -> Result<V::Value, Fault> {
        self.struct_variant(&[], visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        _fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let value = self.decoder.deserialize_any(visitor);
        value.map_err(|fault| self.under_key(fault))
    }
}
