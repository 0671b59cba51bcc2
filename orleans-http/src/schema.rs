//! Shapes as JSON Schema.

use std::collections::BTreeMap;

use orleans_runtime::__private::inspect::InterfaceInfo;
use orleans_runtime::__private::inspect::shape::{Fields, Shape, Variant};
use serde_json::{Map, Value, json};

/// The schemas that a document's interfaces share.
#[derive(Default)]
pub(crate) struct Components(pub(crate) Map<String, Value>);

/// Writes the shapes of one interface.
pub(crate) struct Schemas(BTreeMap<String, String>);

impl Components {
    /// Adds the types of `interface` that `roots` lead to. Those that clash with another interface's
    /// get its name before theirs.
    pub(crate) fn add<'a>(
        &mut self,
        interface: &'a InterfaceInfo,
        roots: impl Iterator<Item = &'a Shape>,
    ) -> Schemas {
        let (mut used, mut unseen) = (BTreeMap::new(), Vec::from_iter(roots));
        while let Some(shape) = unseen.pop() {
            if let Shape::Named(name) = shape
                && let Some(definition) = interface.types.get(name)
                && used.insert(name, definition).is_none()
            {
                unseen.push(definition);
            }
            unseen.extend(parts(shape));
        }
        let mut schemas = Schemas(
            used.keys()
                .map(|name| ((*name).clone(), (*name).clone()))
                .collect(),
        );
        // A new name changes the types that refer to it, which may then clash in turn.
        while let Some((name, _)) = used.iter().find(|(name, shape)| {
            let clashes =
                |(name, schema): &(String, Value)| self.0.get(name).is_some_and(|it| it != schema);
            schemas.define(name, shape).iter().any(clashes)
        }) {
            let longer = format!(
                "{}.{}",
                interface.name.trim_start_matches('$'),
                schemas.0[*name]
            );
            schemas.0.insert((*name).clone(), longer);
        }
        for (name, shape) in used {
            self.0.extend(schemas.define(name, shape));
        }
        schemas
    }
}

fn parts(shape: &Shape) -> Vec<&Shape> {
    match shape {
        Shape::Option(inner) | Shape::List(inner) | Shape::Map(inner) => vec![inner],
        Shape::Tuple(items) => items.iter().collect(),
        Shape::Struct(fields) => fields.known.iter().map(|it| &it.shape).collect(),
        Shape::Enum(variants) | Shape::Tagged { variants, .. } => {
            variants.iter().flat_map(|it| &it.data).collect()
        }
        _ => Vec::new(),
    }
}

pub(crate) fn reference(name: &str) -> Value {
    json!({ "$ref": format!("#/components/schemas/{name}") })
}

impl Schemas {
    /// The components for one type. Each variant with data has its own, for generators to name a class by.
    fn define(&self, name: &str, shape: &Shape) -> Vec<(String, Value)> {
        let (name, mut schema, mut all) =
            (&self.0[name], self.of(shape), Vec::<(String, Value)>::new());
        let variants = match shape {
            Shape::Enum(variants) | Shape::Tagged { variants, .. } => &variants[..],
            _ => &[],
        };
        // Those without data share the first choice.
        let choices = schema
            .get_mut("oneOf")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        for (choice, variant) in choices
            .rev()
            .zip(variants.iter().filter(|it| it.data.is_some()).rev())
        {
            let mut own = format!(
                "{name}.{}",
                variant
                    .name
                    .replace(|c: char| !c.is_ascii_alphanumeric(), "_")
            );
            while all.iter().any(|(taken, _)| *taken == own) {
                own.push('_');
            }
            let object = std::mem::replace(choice, reference(&own));
            all.push((own, object));
        }
        all.push((name.clone(), schema));
        all
    }
    pub(crate) fn of(&self, shape: &Shape) -> Value {
        match shape {
            Shape::Any => json!({}),
            Shape::Unit => json!({ "type": "null" }),
            Shape::Bool => json!({ "type": "boolean" }),
            Shape::Integer(name) => integer(name),
            Shape::Float => json!({ "type": "number" }),
            Shape::String(None) => json!({ "type": "string" }),
            Shape::String(Some(format)) => json!({ "type": "string", "format": format }),
            Shape::Option(inner) if **inner == Shape::Any => json!({}),
            Shape::Option(inner) => json!({ "anyOf": [self.of(inner), { "type": "null" }] }),
            Shape::List(item) => json!({ "type": "array", "items": self.of(item) }),
            Shape::Tuple(items) if items.is_empty() => {
                json!({ "type": "array", "items": {}, "maxItems": 0 })
            }
            Shape::Tuple(items) => json!({
                "type": "array",
                "prefixItems": Vec::from_iter(items.iter().map(|it| self.of(it))),
                "minItems": items.len(),
                "maxItems": items.len(),
            }),
            Shape::Map(value) => {
                json!({ "type": "object", "additionalProperties": self.of(value) })
            }
            Shape::Struct(fields) => self.object(fields, None),
            Shape::Enum(variants) => self.choice(variants),
            Shape::Tagged { tag, variants } => one_of(variants.iter().map(|variant| {
                let tag = Some((&**tag, json!({ "type": "string", "enum": [variant.name] })));
                match &variant.data {
                    Some(Shape::Struct(fields)) => self.object(fields, tag),
                    _ => self.object(&Fields::default(), tag),
                }
            })),
            Shape::Named(name) => self.0.get(name).map_or(json!({}), |name| reference(name)),
        }
    }

    /// `first` is one more field that it needs.
    fn object(&self, fields: &Fields, first: Option<(&str, Value)>) -> Value {
        let required = fields
            .known
            .iter()
            .filter(|it| it.is_required)
            .map(|it| &*it.name);
        let required = Vec::from_iter(first.iter().map(|(name, _)| *name).chain(required));
        let properties = fields
            .known
            .iter()
            .map(|it| (&*it.name, self.of(&it.shape)));
        let properties = BTreeMap::from_iter(first.clone().into_iter().chain(properties));
        json!({ "type": "object", "properties": properties, "required": required })
    }

    fn choice(&self, variants: &[Variant]) -> Value {
        let plain = Vec::from_iter(
            variants
                .iter()
                .filter(|it| it.data.is_none())
                .map(|it| &it.name),
        );
        let plain = (!plain.is_empty()).then(|| json!({ "type": "string", "enum": plain }));
        let with_data = variants.iter().filter_map(|variant| {
            Some(self.object(
                &Fields::default(),
                Some((&variant.name, self.of(variant.data.as_ref()?))),
            ))
        });
        one_of(plain.into_iter().chain(with_data))
    }
}

fn one_of(choices: impl Iterator<Item = Value>) -> Value {
    match &*Vec::from_iter(choices) {
        [] => json!({ "not": {} }),
        [only] => only.clone(),
        choices => json!({ "oneOf": choices }),
    }
}

/// `name` is Rust's, such as `u64`.
fn integer(name: &str) -> Value {
    let mut schema = json!({ "type": "integer" });
    match name.split_at_checked(1) {
        Some(("i", bits @ ("8" | "16" | "32" | "64"))) => {
            schema["format"] = format!("int{bits}").into()
        }
        Some(("u", bits @ ("8" | "16" | "32" | "64"))) => {
            schema["format"] = format!("uint{bits}").into()
        }
        _ => {}
    }
    if name.starts_with('u') {
        schema["minimum"] = 0.into();
    }
    schema
}
