//! A deserializer that gives a type a made-up value, and reports what the type does with it.

use std::any::type_name;
use std::cell::OnceCell;
use std::fmt;

use serde::de::value::StrDeserializer;
use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess,
    VariantAccess, Visitor,
};

pub(super) type Names = &'static [&'static str];

/// A made-up value. One part of it is a question, and the probe ends there.
#[derive(Clone)]
pub(super) enum Input {
    /// What does the type ask for here?
    Ask,
    /// Does the type take this here?
    Try(Box<Self>),
    Unit,
    Bool,
    Integer,
    Float,
    Text(&'static str),
    None,
    Some(Box<Self>),
    Newtype(Box<Self>),
    List(Vec<Self>),
    Map(Vec<(Self, Self)>),
    Variant(&'static str, Box<Self>),
}

/// What a type asks a deserializer for. A `&str` that comes first is the name of the Rust type.
#[derive(Clone, Copy)]
pub(super) enum Request {
    Any(&'static str),
    Unit,
    Bool,
    Integer(&'static str),
    Float,
    Text,
    Bytes,
    Identifier,
    Option,
    Newtype(&'static str),
    List,
    Tuple(usize),
    Map(&'static str),
    Struct(&'static str, Names),
    Enum(&'static str, Names),
    UnitVariant,
    StructVariant(Names),
}

/// How a probe ended. It is also the deserializer's error, so that serde can say what it missed.
#[derive(Clone, Copy)]
pub(super) enum Finding {
    Asked(Request),
    Accepted,
    Missing(&'static str),
    Repeated(&'static str),
    Variants(Names),
    Refused,
}

/// Gives `input` to a `T`. The finding is kept aside, since a type may swallow an error.
pub(super) fn run<T: DeserializeOwned>(input: &Input, found: &OnceCell<Finding>) {
    let _ = Probe { input, found }.enter(T::deserialize);
}

#[derive(Clone, Copy)]
struct Probe<'a> {
    input: &'a Input,
    found: &'a OnceCell<Finding>,
}

impl<'a> Probe<'a> {
    fn with(self, input: &'a Input) -> Self {
        Self { input, ..self }
    }

    fn end<T>(self, finding: Finding) -> Result<T, Finding> {
        self.found.get_or_init(|| finding);
        Err(Finding::Refused)
    }

    /// Has a type read this input.
    fn enter<T>(self, read: impl FnOnce(Self) -> Result<T, Finding>) -> Result<T, Finding> {
        let (input, is_trial) = match self.input {
            Input::Try(input) => (&**input, true),
            input => (input, false),
        };
        match read(self.with(input)) {
            result if is_trial => self.end(result.err().unwrap_or(Finding::Accepted)),
            result => result,
        }
    }

    fn give<'de, V: Visitor<'de>>(self, request: Request, visitor: V) -> Result<V::Value, Finding> {
        match self.input {
            Input::Ask | Input::Try(_) => self.end(Finding::Asked(request)),
            Input::Unit => visitor.visit_unit(),
            Input::Bool => visitor.visit_bool(true),
            Input::Integer => visitor.visit_u64(1),
            Input::Float => visitor.visit_f64(0.5),
            Input::Text(text) => visitor.visit_str(text),
            Input::None => visitor.visit_none(),
            Input::Some(inner) => self.with(inner).enter(|it| visitor.visit_some(it)),
            Input::Newtype(inner) => self
                .with(inner)
                .enter(|it| visitor.visit_newtype_struct(it)),
            Input::List(items) => visitor.visit_seq(Items(self, items)),
            Input::Map(entries) => visitor.visit_map(Entries(self, entries)),
            Input::Variant(name, data) => visitor.visit_enum(Chosen(name, self.with(data))),
        }
    }
}

macro_rules! requests {
    ($($method:ident($($argument:pat => $type:ty),*) $request:expr;)*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, Finding> {
            self.give($request, visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Finding;

    requests! {
        deserialize_any() Request::Any(type_name::<V::Value>());
        deserialize_ignored_any() Request::Any("");
        deserialize_bool() Request::Bool;
        deserialize_i8() Request::Integer("i8");
        deserialize_i16() Request::Integer("i16");
        deserialize_i32() Request::Integer("i32");
        deserialize_i64() Request::Integer("i64");
        deserialize_i128() Request::Integer("i128");
        deserialize_u8() Request::Integer("u8");
        deserialize_u16() Request::Integer("u16");
        deserialize_u32() Request::Integer("u32");
        deserialize_u64() Request::Integer("u64");
        deserialize_u128() Request::Integer("u128");
        deserialize_f32() Request::Float;
        deserialize_f64() Request::Float;
        deserialize_char() Request::Text;
        deserialize_str() Request::Text;
        deserialize_string() Request::Text;
        deserialize_bytes() Request::Bytes;
        deserialize_byte_buf() Request::Bytes;
        deserialize_identifier() Request::Identifier;
        deserialize_option() Request::Option;
        deserialize_unit() Request::Unit;
        deserialize_unit_struct(_ => &'static str) Request::Unit;
        deserialize_newtype_struct(name => &'static str) Request::Newtype(name);
        deserialize_seq() Request::List;
        deserialize_tuple(len => usize) Request::Tuple(len);
        deserialize_tuple_struct(_ => &'static str, len => usize) Request::Tuple(len);
        deserialize_map() Request::Map(type_name::<V::Value>());
        deserialize_struct(_ => &'static str, fields => Names) Request::Struct(type_name::<V::Value>(), fields);
        deserialize_enum(_ => &'static str, variants => Names) Request::Enum(type_name::<V::Value>(), variants);
    }
}

struct Items<'a>(Probe<'a>, &'a [Input]);

impl<'de> SeqAccess<'de> for Items<'_> {
    type Error = Finding;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Finding> {
        let item = self.1.split_off_first().map(|item| self.0.with(item));
        item.map(|item| item.enter(|it| seed.deserialize(it)))
            .transpose()
    }
}

struct Entries<'a>(Probe<'a>, &'a [(Input, Input)]);

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = Finding;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Finding> {
        let key = self.1.first().map(|(key, _)| self.0.with(key));
        key.map(|key| key.enter(|it| seed.deserialize(it)))
            .transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Finding> {
        let (_, value) = self.1.split_off_first().ok_or(Finding::Refused)?;
        self.0.with(value).enter(|it| seed.deserialize(it))
    }
}

/// A variant's name, and its data.
struct Chosen<'a>(&'static str, Probe<'a>);

impl<'de, 'a> EnumAccess<'de> for Chosen<'a> {
    type Error = Finding;
    type Variant = Probe<'a>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Probe<'a>), Finding> {
        Ok((seed.deserialize(StrDeserializer::new(self.0))?, self.1))
    }
}

impl<'de> VariantAccess<'de> for Probe<'_> {
    type Error = Finding;

    fn unit_variant(self) -> Result<(), Finding> {
        match self.input {
            Input::Unit => Ok(()),
            _ => self.end(Finding::Asked(Request::UnitVariant)),
        }
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Finding> {
        self.enter(|it| seed.deserialize(it))
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Finding> {
        self.enter(|it| it.give(Request::Tuple(len), visitor))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: Names,
        visitor: V,
    ) -> Result<V::Value, Finding> {
        self.enter(|it| it.give(Request::StructVariant(fields), visitor))
    }
}

impl de::Error for Finding {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self::Refused
    }

    fn missing_field(field: &'static str) -> Self {
        Self::Missing(field)
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::Repeated(field)
    }

    fn unknown_variant(_: &str, expected: Names) -> Self {
        Self::Variants(expected)
    }
}

impl std::error::Error for Finding {}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the probe has ended")
    }
}

impl fmt::Debug for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
