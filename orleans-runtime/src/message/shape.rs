//! The shapes that types have in JSON. The names are on the wire.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// Structs and enums, by the names that [`Shape::Named`] uses.
pub type Definitions = BTreeMap<String, Shape>;

/// What `serde_json` makes of a type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    /// `null`.
    Unit,
    /// `true` or `false`.
    Bool,
    /// A whole number, with the name of its Rust type.
    Integer(String),
    /// Any number.
    Float,
    /// Text, perhaps in a format that JSON Schema has a name for.
    String(Option<String>),
    /// The shape, or `null`.
    Option(Box<Self>),
    /// An array of any length.
    List(Box<Self>),
    /// An array with one of each.
    Tuple(Vec<Self>),
    /// An object with any keys.
    Map(Box<Self>),
    /// An object with these fields.
    Struct(Fields),
    /// A variant's name, or an object from that to its data.
    Enum(Vec<Variant>),
    /// An object with a variant's name in the field `tag`, beside its own.
    Tagged {
        /// That field's name.
        tag: String,
        /// Each has a struct for its data.
        variants: Vec<Variant>,
    },
    /// One of the [`Definitions`].
    Named(String),
    /// The type does not say, as an untagged enum doesn't.
    #[serde(other)]
    Any,
}

/// The fields of a struct.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fields {
    /// Those that are known.
    pub known: Vec<Field>,
    /// Whether it may have others, since serde tells only of those that it can't do without.
    pub is_open: bool,
}

/// A field of a struct.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// The other names that it is read under.
    pub aliases: Vec<String>,
    /// Its value.
    pub shape: Shape,
    /// Whether it must be there.
    pub is_required: bool,
}

/// A variant of an enum.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    /// Its name.
    pub name: String,
    /// Its data, if it has any.
    pub data: Option<Shape>,
}

/// The shapes of a method's types.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MethodShapes {
    /// A struct, as a rule.
    pub arguments: Shape,
    /// The value, or each item of a stream.
    pub value: Shape,
    /// The `App` error, if it can have one.
    pub error: Option<Shape>,
}

fn join<T>(f: &mut fmt::Formatter<'_>, items: &[T], between: &str) -> fmt::Result
where
    T: fmt::Display,
{
    let texts = Vec::from_iter(items.iter().map(T::to_string));
    f.write_str(&texts.join(between))
}

/// Much as Rust would spell it. A field that may be left out has a `?`.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("any"),
            Self::Unit => f.write_str("()"),
            Self::Bool => f.write_str("bool"),
            Self::Float => f.write_str("float"),
            Self::Integer(name) | Self::Named(name) => f.write_str(name),
            Self::String(format) => f.write_str(format.as_deref().unwrap_or("string")),
            Self::Option(inner) => write!(f, "Option<{inner}>"),
            Self::List(item) => write!(f, "[{item}]"),
            Self::Map(value) => write!(f, "Map<{value}>"),
            Self::Tuple(items) => write!(f, "({})", fmt::from_fn(|f| join(f, items, ", "))),
            Self::Struct(Fields { known, is_open }) => {
                let mut fields = Vec::from_iter(known.iter().map(Field::to_string));
                fields.extend(is_open.then(|| "..".to_owned()));
                write!(f, "{{ {} }}", fields.join(", "))
            }
            Self::Enum(variants) => join(f, variants, " | "),
            Self::Tagged { tag, variants } => {
                write!(
                    f,
                    "by `{tag}`: {}",
                    fmt::from_fn(|f| join(f, variants, " | "))
                )
            }
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mark = if self.is_required { "" } else { "?" };
        write!(f, "{}{mark}: {}", self.name, self.shape)
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.data {
            None => f.write_str(&self.name),
            Some(data @ Shape::Struct(_)) => write!(f, "{} {data}", self.name),
            Some(data @ Shape::Tuple(_)) => write!(f, "{}{data}", self.name),
            Some(data) => write!(f, "{}({data})", self.name),
        }
    }
}
