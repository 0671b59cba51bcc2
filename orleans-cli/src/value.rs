//! A value of any type, on its way between JSON and the wire.
//!
//! What JSON lacks is written `{"$bytes": "00ff"}`, `{"$uuid": "..."}` and `{"$map": [[1, "a"]]}`.

use std::fmt;

use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use uuid::Uuid;

/// Fields keep their order, which `serde_json::Value` would lose.
#[derive(Debug, PartialEq)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    Unsigned(u128),
    Signed(i128),
    Single(f32),
    Double(f64),
    Text(String),
    Bytes(Vec<u8>),
    List(Vec<Value>),
    Map(Vec<(Value, Value)>),
}

/// Whether a type's name says that its strings and its 16-byte values can only be UUIDs.
#[derive(Clone, Copy)]
pub(crate) struct HasUuids(bool);

impl HasUuids {
    pub(crate) fn in_type(type_name: &str) -> Self {
        let mut words = type_name
            .split(|c: char| !c.is_alphanumeric())
            .filter(|it| !it.is_empty());
        let holders = [
            "Option", "Vec", "HashSet", "BTreeSet", "Result", "Updates", "orleans",
        ];
        let is_plain = |word: &str| word.eq_ignore_ascii_case("uuid") || holders.contains(&word);
        Self(type_name.contains("Uuid") && words.all(is_plain))
    }
}

impl Value {
    /// Turns what was read as JSON into what a silo expects.
    pub(crate) fn for_wire(self, uuids: HasUuids) -> Result<Self, String> {
        let each = |value: Self| value.for_wire(uuids);
        Ok(match self {
            Self::Text(text) if uuids.0 => uuid(&text)?,
            Self::List(items) => Self::List(items.into_iter().map(each).collect::<Result<_, _>>()?),
            Self::Map(entries) => match <[_; 1]>::try_from(entries) {
                Ok([(Self::Text(tag), Self::Text(text))]) if tag == "$uuid" => uuid(&text)?,
                Ok([(Self::Text(tag), Self::Text(text))]) if tag == "$bytes" => bytes(&text)?,
                Ok([(Self::Text(tag), Self::List(pairs))]) if tag == "$map" => {
                    let entries = pairs.into_iter().map(Self::into_pair);
                    Self::wire_map(entries.collect::<Result<_, _>>()?, uuids)?
                }
                Ok(entry) => Self::wire_map(entry.into(), uuids)?,
                Err(entries) => Self::wire_map(entries, uuids)?,
            },
            other => other,
        })
    }

    fn wire_map(entries: Vec<(Self, Self)>, uuids: HasUuids) -> Result<Self, String> {
        let each = |(key, value): (Self, Self)| Ok((key.for_wire(uuids)?, value.for_wire(uuids)?));
        (entries.into_iter().map(each).collect::<Result<_, _>>()).map(Self::Map)
    }

    fn into_pair(self) -> Result<(Self, Self), String> {
        let items = if let Self::List(items) = self {
            items
        } else {
            Vec::new()
        };
        let pair = <[_; 2]>::try_from(items).map(Into::into);
        pair.map_err(|_| "`$map` takes a list of [key, value] pairs".to_owned())
    }

    /// Turns what a silo sent into what JSON can hold.
    pub(crate) fn for_json(self, uuids: HasUuids) -> Self {
        let each = |value: Self| value.for_json(uuids);
        let tagged = |tag: &str, value| Self::Map(vec![(Self::Text(tag.to_owned()), value)]);
        match self {
            Self::Single(number) if !number.is_finite() => Self::Text(number.to_string()),
            Self::Double(number) if !number.is_finite() => Self::Text(number.to_string()),
            Self::Bytes(bytes) => match Uuid::from_slice(&bytes) {
                Ok(uuid) if uuids.0 => Self::Text(uuid.to_string()),
                _ => {
                    let digits = bytes.iter().map(|byte| format!("{byte:02x}"));
                    tagged("$bytes", Self::Text(digits.collect()))
                }
            },
            Self::List(items) => Self::List(items.into_iter().map(each).collect()),
            Self::Map(entries) if entries.iter().all(|(key, _)| matches!(key, Self::Text(_))) => {
                Self::Map(
                    entries
                        .into_iter()
                        .map(|(key, it)| (key, each(it)))
                        .collect(),
                )
            }
            Self::Map(entries) => {
                let pairs =
                    (entries.into_iter()).map(|(key, it)| Self::List(vec![each(key), each(it)]));
                tagged("$map", Self::List(pairs.collect()))
            }
            other => other,
        }
    }
}

fn uuid(text: &str) -> Result<Value, String> {
    let uuid = Uuid::try_parse(text).map_err(|_| format!("`{text}` is not a UUID"))?;
    Ok(Value::Bytes(uuid.into()))
}

fn bytes(hex: &str) -> Result<Value, String> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let byte = |pair: &[u8]| Some((digit(pair.first()?)? * 16 + digit(pair.get(1)?)?) as u8);
    let bytes: Option<_> = hex.as_bytes().chunks(2).map(byte).collect();
    (bytes.map(Value::Bytes)).ok_or_else(|| "`$bytes` takes pairs of hexadecimal digits".to_owned())
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_unit(),
            Self::Bool(value) => value.serialize(out),
            Self::Unsigned(value) => value.serialize(out),
            Self::Signed(value) => value.serialize(out),
            Self::Single(value) => value.serialize(out),
            Self::Double(value) => value.serialize(out),
            Self::Text(value) => value.serialize(out),
            Self::Bytes(value) => out.serialize_bytes(value),
            Self::List(items) => items.serialize(out),
            Self::Map(entries) => out.collect_map(entries.iter().map(|(key, value)| (key, value))),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(AnyValue)
    }
}

struct AnyValue;

macro_rules! visit {
    ($($method:ident($type:ty) => $variant:ident,)*) => {$(
        fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(Value::$variant(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    visit! {
        visit_bool(bool) => Bool,
        visit_u64(u64) => Unsigned,
        visit_u128(u128) => Unsigned,
        visit_i64(i64) => Signed,
        visit_i128(i128) => Signed,
        visit_f32(f32) => Single,
        visit_f64(f64) => Double,
        visit_str(&str) => Text,
        visit_bytes(&[u8]) => Bytes,
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<Value, D::Error> {
        Value::deserialize(inner)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let items = std::iter::from_fn(|| list.next_element::<Value>().transpose());
        items.collect::<Result<_, _>>().map(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let entries = std::iter::from_fn(|| map.next_entry::<Value, Value>().transpose());
        entries.collect::<Result<_, _>>().map(Value::Map)
    }
}
