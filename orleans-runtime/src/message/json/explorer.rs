//! Learns a type's shape from its `Deserialize`, so that no interface needs a further bound.
//!
//! Each probe leads down one path and ends there. So a type whose values can't be made up, such as one
//! that validates itself, hides little of the types around it.

use std::cell::OnceCell;

use foldhash::HashMap;
use serde::de::DeserializeOwned;

use super::probe::{self, Finding, Input, Names, Request};
use crate::message::shape::{Definitions, Field, Fields, Shape, Variant};
use crate::support::catch_panic;

/// Past these, the rest of a type is `Any`.
const MAX_DEPTH: usize = 48;
const MAX_PROBES: usize = 50_000;

/// Texts that common types parse, and what JSON Schema calls their formats.
const TEXTS: [(&str, Option<&str>); 10] = [
    ("a", None),
    ("67e55044-10b1-426f-9247-bb680e5fe0c8", Some("uuid")),
    ("127.0.0.1", Some("ip")),
    ("::1", Some("ipv6")),
    ("2020-01-02", Some("date")),
    ("2020-01-02T03:04:05Z", Some("date-time")),
    ("a@example.com", Some("email")),
    ("https://example.com/", Some("uri")),
    ("127.0.0.1:1", None),
    ("1", None),
];

/// A type, with its name erased.
#[derive(Clone, Copy)]
pub(crate) struct Subject(fn(&Input, &OnceCell<Finding>));

pub(crate) const fn subject<T: DeserializeOwned>() -> Subject {
    Subject(probe::run::<T>)
}

/// A part of a subject.
#[derive(Clone, Copy)]
struct Place<'a> {
    /// Probes the subject with an input that has this here.
    probe: &'a dyn Fn(Input) -> Finding,
    depth: usize,
}

/// A shape, and an input of that shape if one was found.
type Learnt = (Shape, Option<Input>);

/// Learns shapes that share their definitions.
#[derive(Default)]
pub(crate) struct Explorer {
    pub(crate) definitions: Definitions,
    /// By Rust's name for a type: its name here, and its sample once it has been explored.
    seen: HashMap<&'static str, (String, Option<Input>)>,
    probes: usize,
}

impl Explorer {
    pub(crate) fn shape_of(&mut self, subject: Subject) -> Shape {
        let probe = |input| {
            let found = OnceCell::new();
            catch_panic(|| subject.0(&input, &found));
            found.into_inner().unwrap_or(Finding::Refused)
        };
        self.probes = 0;
        self.explore(Place {
            probe: &probe,
            depth: 0,
        })
        .0
    }

    /// As [`shape_of`](Self::shape_of), for a struct that is to have no name.
    pub(crate) fn fields_of(&mut self, subject: Subject) -> Shape {
        match self.shape_of(subject) {
            Shape::Named(name) => {
                self.seen.retain(|_, (other, _)| *other != name);
                self.definitions.remove(&name).unwrap_or(Shape::Any)
            }
            shape => shape,
        }
    }

    fn probe(&mut self, at: Place<'_>, input: Input) -> Finding {
        self.probes += 1;
        match at.depth <= MAX_DEPTH && self.probes <= MAX_PROBES {
            true => (at.probe)(input),
            false => Finding::Refused,
        }
    }

    fn trial(&mut self, at: Place<'_>, input: &Input) -> Finding {
        self.probe(at, Input::Try(Box::new(input.clone())))
    }

    fn takes(&mut self, at: Place<'_>, input: &Input) -> bool {
        matches!(self.trial(at, input), Finding::Accepted)
    }

    /// Explores the part of `at` that `wrap` leads to.
    fn inside(&mut self, at: Place<'_>, wrap: impl Fn(Input) -> Input) -> Learnt {
        let (probe, depth) = (&|input| (at.probe)(wrap(input)), at.depth + 1);
        self.explore(Place { probe, depth })
    }

    fn explore(&mut self, at: Place<'_>) -> Learnt {
        let Finding::Asked(request) = self.probe(at, Input::Ask) else {
            return (Shape::Any, None);
        };
        let boxed = |(shape, _): Learnt| Box::new(shape);
        match request {
            Request::Unit | Request::UnitVariant => (Shape::Unit, Some(Input::Unit)),
            Request::Bool => (Shape::Bool, Some(Input::Bool)),
            Request::Integer(name) => (Shape::Integer(name.to_owned()), Some(Input::Integer)),
            Request::Float => (Shape::Float, Some(Input::Float)),
            Request::Text | Request::Identifier => self.text(at),
            Request::Bytes => {
                let byte = Shape::Integer("u8".to_owned());
                (Shape::List(Box::new(byte)), Some(Input::List(Vec::new())))
            }
            Request::Option => {
                let inner = self.inside(at, |it| Input::Some(Box::new(it)));
                (Shape::Option(boxed(inner)), Some(Input::None))
            }
            // Such as `serde_json`'s `RawValue`.
            Request::Newtype(name) if name.starts_with('$') => (Shape::Any, None),
            Request::Newtype(_) => {
                let wrap = |it| Input::Newtype(Box::new(it));
                let (shape, sample) = self.inside(at, wrap);
                (shape, sample.map(wrap))
            }
            Request::List => {
                let item = self.inside(at, |it| Input::List(vec![it]));
                (Shape::List(boxed(item)), Some(Input::List(Vec::new())))
            }
            Request::Tuple(len) => self.tuple(at, len),
            Request::Map(name) => self.map(at, name),
            Request::Struct(name, fields) => self.named(name, |this| this.fields(at, fields)),
            Request::StructVariant(fields) => self.fields(at, fields),
            Request::Enum(name, variants) => {
                self.named(name, |this| this.variants(at, name, variants))
            }
            Request::Any(name) => self.any(at, name),
        }
    }

    fn named(
        &mut self,
        type_name: &'static str,
        learn: impl FnOnce(&mut Self) -> Learnt,
    ) -> Learnt {
        if !self.seen.contains_key(type_name) {
            let short = short_name(type_name);
            let numbered = (2..).map(|number| format!("{short}{number}"));
            let mut names = std::iter::once(short.clone()).chain(numbered);
            let name = names
                .find(|it| !self.definitions.contains_key(it))
                .unwrap_or_default();
            // First, since the type may hold itself.
            self.seen.insert(type_name, (name.clone(), None));
            self.definitions.insert(name.clone(), Shape::Any);
            let (shape, sample) = learn(self);
            self.seen.insert(type_name, (name.clone(), sample));
            self.definitions.insert(name, shape);
        }
        let (name, sample) = self.seen[type_name].clone();
        (Shape::Named(name), sample)
    }

    fn text(&mut self, at: Place<'_>) -> Learnt {
        let found = TEXTS
            .into_iter()
            .find(|(text, _)| self.takes(at, &Input::Text(text)));
        let format = found.and_then(|(_, format)| format).map(str::to_owned);
        (
            Shape::String(format),
            found.map(|(text, _)| Input::Text(text)),
        )
    }

    fn tuple(&mut self, at: Place<'_>, len: usize) -> Learnt {
        let (mut shapes, mut samples) = (Vec::new(), Vec::new());
        // An item can be reached only past samples of those before it.
        while shapes.len() < len && samples.len() == shapes.len() {
            let (shape, sample) = self.inside(at, |it| Input::List([&samples[..], &[it]].concat()));
            shapes.push(shape);
            samples.extend(sample);
        }
        shapes.resize(len, Shape::Any);
        (
            Shape::Tuple(shapes),
            (samples.len() == len).then_some(Input::List(samples)),
        )
    }

    fn map(&mut self, at: Place<'_>, name: &'static str) -> Learnt {
        let with_key = |key| Input::Map(vec![(key, Input::Unit)]);
        // A struct with a flattened field reads itself as a map.
        if let Finding::Asked(Request::Identifier) = self.probe(at, with_key(Input::Ask)) {
            return self.named(name, |this| this.open_fields(at, Vec::new()));
        }
        let value = match self.inside(at, with_key).1 {
            Some(key) => self.inside(at, |it| Input::Map(vec![(key.clone(), it)])).0,
            None => Shape::Any,
        };
        (Shape::Map(Box::new(value)), Some(Input::Map(Vec::new())))
    }

    fn fields(&mut self, at: Place<'_>, names: Names) -> Learnt {
        let mut fields: Vec<(Field, Option<Input>)> = Vec::new();
        for (index, &name) in names.iter().enumerate() {
            let (shape, sample) = self.inside(at, |it| Input::Map(vec![(Input::Text(name), it)]));
            // Serde lists a field's aliases beside it.
            if let Some((last, Some(sample))) =
                fields.last_mut().filter(|(last, _)| last.shape == shape)
            {
                let both = [names[index - 1], name].map(|it| (Input::Text(it), sample.clone()));
                if let Finding::Repeated(own) = self.trial(at, &Input::Map(both.into())) {
                    last.aliases.extend([
                        std::mem::replace(&mut last.name, own.to_owned()),
                        name.to_owned(),
                    ]);
                    last.aliases.retain(|alias| alias != own);
                    continue;
                }
            }
            let (name, aliases, is_required) = (name.to_owned(), Vec::new(), false);
            fields.push((
                Field {
                    name,
                    aliases,
                    shape,
                    is_required,
                },
                sample,
            ));
        }

        // Serde names the first field that it misses, so give it one after another.
        let (mut given, mut next) = (Vec::new(), 0);
        let sample = loop {
            let input = Input::Map(given.clone());
            let missing = match self.trial(at, &input) {
                Finding::Accepted => break Some(input),
                Finding::Missing(name) => name,
                _ => "",
            };
            let place = fields
                .iter()
                .position(|(it, _)| it.name == missing && !it.is_required);
            match place.and_then(|place| Some((place, fields[place].1.clone()?))) {
                Some((place, sample)) => {
                    (fields[place].0.is_required, next) = (true, place + 1);
                    given.push((Input::Text(missing), sample));
                }
                // There is no asking further. A type may also refuse a whole that has every field.
                None => {
                    for (field, _) in &mut fields[place.unwrap_or(next)..] {
                        field.is_required |= !matches!(field.shape, Shape::Option(_));
                    }
                    break None;
                }
            }
        };
        let known = fields.into_iter().map(|(field, _)| field).collect();
        (
            Shape::Struct(Fields {
                known,
                is_open: false,
            }),
            sample,
        )
    }

    fn variants(&mut self, at: Place<'_>, type_name: &'static str, names: Names) -> Learnt {
        let mut variants = Vec::new();
        // Found first, since a variant that holds the enum itself needs it to reach its later items.
        let is_unit = |this: &mut Self, name| {
            let asked = this.probe(at, Input::Variant(name, Box::new(Input::Ask)));
            matches!(asked, Finding::Asked(Request::UnitVariant))
        };
        let unit = names.iter().find(|name| is_unit(self, name));
        let mut first_sample = unit.map(|name| Input::Variant(name, Box::new(Input::Unit)));
        self.seen
            .entry(type_name)
            .and_modify(|(_, sample)| sample.clone_from(&first_sample));
        for &name in names {
            let wrap = |it| Input::Variant(name, Box::new(it));
            let is_unit = is_unit(self, name);
            let (shape, sample) = self.inside(at, wrap);
            first_sample = first_sample.or(sample.map(wrap));
            variants.push(Variant {
                name: name.to_owned(),
                data: (!is_unit).then_some(shape),
            });
        }
        (Shape::Enum(variants), first_sample)
    }

    /// A type that takes whatever comes. An enum with an inner tag gives itself away by its errors.
    fn any(&mut self, at: Place<'_>, name: &'static str) -> Learnt {
        if let Finding::Missing(tag) = self.trial(at, &Input::Map(Vec::new())) {
            let tagged = |variant| vec![(Input::Text(tag), Input::Text(variant))];
            if let Finding::Variants(names) = self.trial(at, &Input::Map(tagged("\0"))) {
                return self.named(enum_of(name), |this| {
                    let learnt = names
                        .iter()
                        .map(|name| (name, this.open_fields(at, tagged(name))));
                    let (variants, samples): (Vec<_>, Vec<_>) = learnt
                        .map(|(&name, (shape, sample))| {
                            (
                                Variant {
                                    name: name.to_owned(),
                                    data: Some(shape),
                                },
                                sample,
                            )
                        })
                        .unzip();
                    (
                        Shape::Tagged {
                            tag: tag.to_owned(),
                            variants,
                        },
                        samples.into_iter().flatten().next(),
                    )
                });
            }
        }
        (
            Shape::Any,
            guesses()
                .map(|(_, input)| input)
                .find(|input| self.takes(at, input)),
        )
    }

    /// The fields that a type misses beside those `given`, where serde buffers them before it looks.
    fn open_fields(&mut self, at: Place<'_>, mut given: Vec<(Input, Input)>) -> Learnt {
        let mut known: Vec<Field> = Vec::new();
        let sample = loop {
            let input = Input::Map(given.clone());
            let name = match self.trial(at, &input) {
                Finding::Accepted => break Some(input),
                Finding::Missing(name) if known.iter().all(|it| it.name != name) => name,
                _ => break None,
            };
            let with = |value| Input::Map([&given[..], &[(Input::Text(name), value)]].concat());
            let (mut shape, mut sample) = self.inside(at, with);
            if shape == Shape::Any {
                let mut fits = |input: &Input| {
                    matches!(
                        self.trial(at, &with(input.clone())),
                        Finding::Accepted | Finding::Missing(_)
                    )
                };
                // What is missed next may lie inside an object, so that is no guess to go on from.
                let guess =
                    guesses().find(|(_, input)| !matches!(input, Input::Map(_)) && fits(input));
                (shape, sample) =
                    guess.map_or((Shape::Any, None), |(shape, input)| (shape, Some(input)));
            }
            known.push(Field {
                name: name.to_owned(),
                aliases: Vec::new(),
                shape,
                is_required: true,
            });
            match sample {
                Some(sample) => given.push((Input::Text(name), sample)),
                None => break None,
            }
        };
        (
            Shape::Struct(Fields {
                known,
                is_open: true,
            }),
            sample,
        )
    }
}

/// Inputs to offer a type that doesn't say what it wants, and the shape of one that takes each first.
fn guesses() -> impl Iterator<Item = (Shape, Input)> {
    let texts =
        TEXTS.map(|(text, format)| (Shape::String(format.map(str::to_owned)), Input::Text(text)));
    let others = [
        (Shape::Any, Input::Unit),
        (Shape::Bool, Input::Bool),
        (Shape::Float, Input::Float),
        (Shape::Integer("integer".to_owned()), Input::Integer),
        (Shape::List(Box::new(Shape::Any)), Input::List(Vec::new())),
        (Shape::Any, Input::Map(Vec::new())),
    ];
    others.into_iter().chain(texts)
}

/// Serde reads a tag as `(E's field type, content)`, and that field type is declared inside the
/// `deserialize` of `<impl Deserialize for E>`. Any other name is kept as it is.
fn enum_of(type_name: &'static str) -> &'static str {
    let inside = type_name
        .split_once(" for ")
        .and_then(|(_, rest)| rest.split_once(">::deserialize"));
    inside.map_or(type_name, |(name, _)| name)
}

/// `PageOfOrder` for `shop::Page<shop::Order>`.
fn short_name(type_name: &str) -> String {
    let paths = type_name.split(|c: char| !c.is_alphanumeric() && !"_:{}".contains(c));
    let names = paths.filter_map(|path| path.rsplit(':').next().filter(|it| !it.is_empty()));
    let mut short = String::new();
    for (index, name) in names.enumerate() {
        short += ["", "Of", "And"][index.min(2)];
        let mut letters = name
            .chars()
            .filter(|c| c.is_ascii_alphanumeric() || *c == '_');
        short.extend(
            letters
                .next()
                .map(|c| c.to_ascii_uppercase())
                .into_iter()
                .chain(letters),
        );
    }
    if short.is_empty() {
        "Type".to_owned()
    } else {
        short
    }
}

#[cfg(test)]
#[allow(dead_code)]
mod tests {
    use std::collections::{BTreeMap, HashMap};
    use std::net::IpAddr;
    use std::num::NonZero;
    use std::time::Duration;

    use serde::Deserialize;

    use super::*;

    fn described<T: DeserializeOwned>() -> Vec<String> {
        let mut explorer = Explorer::default();
        let shape = explorer.shape_of(subject::<T>()).to_string();
        let definitions = explorer
            .definitions
            .iter()
            .map(|(name, it)| format!("{name} = {it}"));
        [shape].into_iter().chain(definitions).collect()
    }

    #[test]
    fn plain_types_have_their_shapes() {
        type All = (
            NonZero<u64>,
            IpAddr,
            Option<Vec<f32>>,
            HashMap<i8, bool>,
            char,
            Duration,
            (),
        );
        let duration = "Duration = { secs: u64, nanos: u32 }";
        let all = "(u64, ip, Option<[float]>, Map<bool>, string, Duration, ())";
        assert_eq!(described::<All>(), [all, duration]);
        assert_eq!(described::<serde_json::Value>(), ["any"]);
    }

    #[test]
    fn attributes_generics_and_recursion_are_followed() {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Page<T> {
            #[serde(alias = "a", alias = "z")]
            all_items: Vec<T>,
            #[serde(default)]
            total: u32,
            next: Option<Box<Self>>,
            last: T,
        }
        #[derive(Deserialize)]
        enum Tree {
            Fork(Box<Tree>, Box<Tree>),
            Leaf,
            Label { text: String },
            Nothing(()),
        }
        let expected = [
            "PageOfTree",
            "PageOfTree = { allItems: [Tree], total?: u32, next?: Option<PageOfTree>, last: Tree }",
            "Tree = Fork(Tree, Tree) | Leaf | Label { text: string } | Nothing(())",
        ];
        assert_eq!(described::<Page<Tree>>(), expected);
    }

    #[test]
    fn a_type_that_takes_no_sample_hides_no_other_field() {
        #[derive(Deserialize)]
        #[serde(try_from = "String")]
        struct Code;
        impl TryFrom<String> for Code {
            type Error = &'static str;
            fn try_from(_: String) -> Result<Self, Self::Error> {
                Err("no")
            }
        }
        #[derive(Deserialize)]
        struct Coupon {
            code: Code,
            cents: u64,
            note: Option<String>,
        }
        let coupon = "Coupon = { code: string, cents: u64, note?: Option<string> }";
        assert_eq!(described::<Coupon>(), ["Coupon", coupon]);
    }

    #[test]
    fn buffered_types_show_the_fields_that_they_need() {
        #[derive(Deserialize)]
        #[serde(tag = "type")]
        enum Event {
            Paid { cents: u64, by: String },
            Closed,
        }
        #[derive(Deserialize)]
        struct Stamp {
            seconds: f64,
        }
        #[derive(Deserialize)]
        struct Entry {
            event: Event,
            #[serde(flatten)]
            stamp: Stamp,
        }
        let expected = [
            "Entry",
            "Entry = { event: Event, seconds: float, .. }",
            "Event = by `type`: Paid { cents: integer, by: string, .. } | Closed { .. }",
        ];
        assert_eq!(described::<Entry>(), expected);
    }

    #[test]
    fn a_type_without_end_is_cut_off() {
        #[derive(Deserialize)]
        struct Endless(Option<Box<Endless>>, BTreeMap<u8, Endless>);
        assert!(described::<Endless>()[0].contains("any"));
    }
}
