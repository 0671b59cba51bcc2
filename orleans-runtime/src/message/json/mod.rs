//! Calls in JSON, which a silo converts, since only it knows the real types.
//!
//! A method's *twin* has the same name and index, but reads its arguments from JSON and writes its
//! results as JSON. So connections carry such a call as they do any other, and a silo that passes it
//! on does that in the usual encoding.

mod explorer;
mod probe;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use orleans_core::queue::{Contentions, Mutex};
use orleans_core::{Error, ErrorKind, Result, codec};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

pub(crate) use self::explorer::{Explorer, Subject, subject};
use super::shape::{MethodShapes, Shape};
use super::{AnyValue, Codec, Method, Role, Wrapped};
use crate::support::panicked;

type Decode = fn(&[u8]) -> Result<AnyValue>;
pub(crate) type Encode = fn(&AnyValue, &mut Vec<u8>) -> Result<()>;

/// What knows a method's types as JSON.
pub(crate) struct JsonTypes {
    pub(crate) arguments: Decode,
    /// Decodes a [`Wrapped`] that has JSON inside.
    wrapped: Decode,
    pub(crate) value: Encode,
    pub(crate) app_error: Encode,
    /// For the arguments, the value and the error.
    subjects: [Subject; 3],
}

impl JsonTypes {
    pub(super) const fn of<A, T, E>() -> Self
    where
        A: Serialize + DeserializeOwned + Send + 'static,
        T: Serialize + DeserializeOwned + 'static,
        E: Serialize + DeserializeOwned + 'static,
    {
        Self {
            arguments: decode::<A>,
            wrapped: |bytes| unwrap(bytes, decode::<A>, Codec::of::<A>()),
            value: |value, out| encode(value.peek::<T>()?, out),
            app_error: |error, out| encode(error.peek::<E>()?, out),
            subjects: [subject::<A>(), subject::<T>(), subject::<E>()],
        }
    }

    pub(crate) fn shapes(&self, explorer: &mut Explorer) -> MethodShapes {
        let [arguments, value, error] = self.subjects;
        MethodShapes {
            arguments: explorer.fields_of(arguments),
            value: explorer.shape_of(value),
            error: Some(explorer.shape_of(error)).filter(|it| *it != Shape::Unit),
        }
    }
}

/// Runs users' serde code.
fn caught<T>(convert: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(convert)).map_err(|panic| invalid(panicked(panic)))
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::not_run(ErrorKind::Codec, cause)
}

fn decode<A: DeserializeOwned + Send + 'static>(text: &[u8]) -> Result<AnyValue> {
    let decoded = caught(|| serde_json::from_slice::<A>(text))?;
    decoded
        .map(AnyValue::new)
        .map_err(|error| explained(text, &error))
}

/// Adds the name of the argument at which `error` points.
#[cold]
fn explained(text: &[u8], error: &serde_json::Error) -> Error {
    let lines = text
        .split_inclusive(|byte| *byte == b'\n')
        .take(error.line().saturating_sub(1));
    let at = text.as_ptr().addr() + lines.map(<[u8]>::len).sum::<usize>() + error.column();
    let arguments = serde_json::from_slice::<BTreeMap<String, &RawValue>>(text).unwrap_or_default();
    let found = arguments.iter().find(|(_, value)| {
        let start = value.get().as_ptr().addr();
        (start..=start + value.get().len()).contains(&at)
    });
    match found {
        Some((name, _)) => invalid(format_args!("`{name}`: {error}")),
        None => invalid(error),
    }
}

pub(crate) fn encode<T: Serialize>(value: &T, out: &mut Vec<u8>) -> Result<()> {
    let start = out.len();
    let written = caught(|| serde_json::to_writer(&mut *out, value));
    let written =
        written.and_then(|it| it.map_err(|error| invalid(format_args!("no JSON: {error}"))));
    written.inspect_err(|_| out.truncate(start))
}

fn unwrap(bytes: &[u8], from_json: Decode, usual: Codec) -> Result<AnyValue> {
    let (wrapped, mut arguments) = (codec::decode::<Wrapped>(bytes)?, Vec::new());
    (usual.encode)(&from_json(&wrapped.arguments)?, &mut arguments)?;
    let arguments = arguments.into();
    Ok(AnyValue::new(Wrapped {
        arguments,
        ..wrapped
    }))
}

/// The twin of a hosted method, or of its root wrapper. One is kept for each, for good.
pub(super) fn twin(method: &'static Method) -> Result<&'static Method> {
    static ALL: LazyLock<Mutex<BTreeMap<usize, &Method>>> =
        LazyLock::new(|| Mutex::new(BTreeMap::new(), &Contentions::default()));
    let decode = match method.role {
        Role::Plain | Role::Transactional(_) => method.json.arguments,
        Role::Root => method.json.wrapped,
        Role::Joined => {
            return Err(Error::not_run(
                ErrorKind::UnknownMethod,
                "a joined call has no JSON form",
            ));
        }
    };
    let twin = Method {
        arguments: Codec {
            decode,
            ..method.arguments
        },
        value: Codec {
            encode: method.json.value,
            ..method.value
        },
        app_error: Codec {
            encode: method.json.app_error,
            ..method.app_error
        },
        ..*method
    };
    let address = std::ptr::from_ref(method).addr();
    Ok(ALL
        .lock()
        .entry(address)
        .or_insert_with(|| Box::leak(Box::new(twin))))
}
