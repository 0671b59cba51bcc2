//! A hosted interface, described. The fields are on the wire, and types are as the code spells them.

use std::cmp::Reverse;

use orleans_core::key::{AnyKey, KeyText};
use serde::{Deserialize, Serialize};

use crate::engine::SiloState;
use crate::message::shape::{Definitions, MethodShapes, Shape};
use crate::message::{Argument, Interface, Method};

/// An interface.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InterfaceInfo {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: u32,
    /// The type of its keys.
    pub key: String,
    /// Its methods.
    pub methods: Vec<MethodInfo>,
    /// What its keys are like.
    #[serde(default)]
    pub key_form: KeyForm,
    /// The structs and enums in its shapes.
    #[serde(default)]
    pub types: Definitions,
    /// The shape of its events, if it is a topic's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub event: Option<Shape>,
}

/// What the keys of an interface are like.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyForm {
    /// `()`.
    Unit,
    /// One string.
    String,
    /// Anything else.
    #[default]
    #[serde(other)]
    Other,
}

impl KeyForm {
    fn of(interface: &Interface) -> Self {
        match ["", "a%2Fb", "a/b"].map(|key| (interface.check_key)(key).is_ok()) {
            [true, false, false] => Self::Unit,
            [_, true, false] => Self::String,
            _ => Self::Other,
        }
    }

    /// The text form of a key as a person writes it. The silo refuses any but the one right spelling.
    pub fn text(self, typed: &str) -> String {
        match self {
            Self::Unit if matches!(typed, "()" | "-") => String::new(),
            Self::String => AnyKey::from(KeyText::of(&typed.to_owned())).0,
            _ => typed.to_owned(),
        }
    }

    /// The reverse of [`text`](Self::text).
    pub fn typed(self, text: &str) -> String {
        match self {
            Self::Unit => "()".to_owned(),
            Self::String => orleans_core::key::parse(text).unwrap_or_else(|_| text.to_owned()),
            Self::Other => text.to_owned(),
        }
    }
}

/// A method.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MethodInfo {
    /// Its name.
    pub name: String,
    /// Whether it takes `&mut self`.
    pub exclusive: bool,
    /// Its arguments.
    pub arguments: Vec<ArgumentInfo>,
    /// Its return type.
    pub returns: String,
    /// Whether that is `Updates`.
    pub streams: bool,
    /// Whether it is a transaction.
    #[serde(default)]
    pub transaction: bool,
    /// The name of the extension that adds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub extension: Option<String>,
    /// Its types as JSON, if its silo takes calls in that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shapes: Option<MethodShapes>,
}

/// An argument.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ArgumentInfo {
    /// Its name.
    pub name: String,
    /// Its type.
    #[serde(rename = "type")]
    pub type_name: String,
}

impl InterfaceInfo {
    pub(super) fn of(silo: &SiloState, interface: &Interface) -> Self {
        let info = Self {
            name: interface.name.to_owned(),
            version: interface.version,
            key: interface.key_type.to_owned(),
            methods: interface.methods.iter().map(MethodInfo::of).collect(),
            key_form: KeyForm::of(interface),
            types: Definitions::new(),
            event: None,
        };
        info.with_shapes(silo, interface)
    }

    #[cfg(feature = "json")]
    fn with_shapes(mut self, silo: &SiloState, interface: &Interface) -> Self {
        let mut explorer = crate::message::json::Explorer::default();
        let services = silo.services.load();
        let topics = services.get::<std::sync::Arc<crate::transaction::topics::Hosted>>();
        if let Some(topic) = topics.and_then(|it| it.0.get(interface.name)) {
            self.event = topic.json.map(|it| explorer.shape_of(it.subject));
        } else {
            for (info, method) in self.methods.iter_mut().zip(interface.methods) {
                info.shapes = Some(method.json.shapes(&mut explorer));
            }
        }
        Self {
            types: explorer.definitions,
            ..self
        }
    }

    #[cfg(not(feature = "json"))]
    fn with_shapes(self, _: &SiloState, _: &Interface) -> Self {
        self
    }

    /// Keeps the newest version of each of `all`, in the order of their names.
    pub fn keep_newest(all: &mut Vec<Self>) {
        let has_shapes = |it: &Self| it.methods.iter().any(|method| method.shapes.is_some());
        all.sort_by_key(|it| {
            (
                it.name.clone(),
                Reverse((it.version, it.methods.len(), has_shapes(it))),
            )
        });
        all.dedup_by(|a, b| a.name == b.name);
    }
}

impl MethodInfo {
    fn of(method: &Method) -> Self {
        let describe = |argument: &Argument| ArgumentInfo {
            name: argument.name.to_owned(),
            type_name: argument.type_name.to_owned(),
        };
        Self {
            name: method.name.to_owned(),
            exclusive: method.exclusive,
            arguments: method.signature.iter().map(describe).collect(),
            returns: method.returns.to_owned(),
            streams: method.streams,
            transaction: method.is_transactional(),
            extension: method.extension.map(str::to_owned),
            shapes: None,
        }
    }
}
