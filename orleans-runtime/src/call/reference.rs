//! References to grains, and their text form `interface/key`.

use std::cell::RefCell;
use std::fmt::{self, Debug};
use std::hash::Hash;
use std::sync::{Arc, OnceLock};

use orleans_core::key::{self, Key, KeyText};
use orleans_core::{Error, ErrorKind};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::call::future::Call;
use crate::engine::{GrainEntry, Node};
use crate::message::{Addressed, AnyValue, Failure, Interface, Method, Reply, Value};

/// A handle for calling one grain, wherever it is and whether or not it is active.
///
/// `#[orleans::interface]` writes a type that implements this. References are cheap to clone,
/// compare by key, and can be stored in state or passed in calls. One serializes as the string
/// `interface/key`.
///
/// ```
/// # use orleans::prelude::*;
/// # #[orleans::interface(name = "greeter", key = String)]
/// # trait Greeter {
/// #     async fn greet(&self) -> String;
/// # }
/// # struct GreeterGrain;
/// # impl Grain for GreeterGrain {
/// #     type Ref = GreeterRef;
/// #     async fn activate(_: Context<Self>) -> Result<Self> { Ok(Self) }
/// # }
/// # impl Greeter for GreeterGrain {
/// #     async fn greet(&self) -> String { "hello".to_owned() }
/// # }
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<()> {
/// # let silo = Silo::builder().grain::<GreeterGrain>().start().await?;
/// # let client = silo.client();
/// let greeter = client.grain::<GreeterRef>("ada");
/// assert_eq!((GreeterRef::INTERFACE, greeter.key().as_str()), ("greeter", "ada"));
/// assert_eq!(greeter, client.grain("ada"));
/// # silo.shutdown().await }
/// ```
pub trait GrainRef:
    Clone + Eq + Ord + Hash + Debug + Send + Sync + Serialize + DeserializeOwned + 'static
{
    /// The type of the grain's key.
    type Key: Key;

    /// The interface's name on the wire and in the store.
    const INTERFACE: &'static str;

    /// The grain's key.
    fn key(&self) -> &Self::Key {
        &self.__reference().key
    }

    #[doc(hidden)]
    const __METHOD_COUNT: usize;

    #[doc(hidden)]
    const __INTERFACE: &'static Interface;

    #[doc(hidden)]
    #[inline]
    fn __interface() -> &'static Interface {
        Self::__INTERFACE
    }
    #[doc(hidden)]
    fn __new(reference: Reference<Self::Key>) -> Self;
    #[doc(hidden)]
    fn __reference(&self) -> &Reference<Self::Key>;
}

impl<R: GrainRef> Addressed for R {
    type Key = R::Key;

    const NAME: &'static str = R::INTERFACE;
}

/// What every generated reference wraps.
#[derive(Clone)]
pub struct Reference<K> {
    key: K,
    entry: Target,
}

/// A reference's entry. A plain `OnceLock` would cost atomic operations to make and to clone.
#[derive(Clone)]
enum Target {
    Attached(Arc<GrainEntry>),
    /// The reference was decoded outside the runtime. This is empty until it is attached.
    Decoded(OnceLock<Arc<GrainEntry>>),
}

impl Target {
    #[inline(always)]
    fn get(&self) -> Option<&Arc<GrainEntry>> {
        match self {
            Self::Attached(entry) => Some(entry),
            Self::Decoded(entry) => entry.get(),
        }
    }
}

impl<K: Key> Reference<K> {
    pub(crate) fn to<R: GrainRef<Key = K>>(key: K, entry: Arc<GrainEntry>) -> R {
        let entry = Target::Attached(entry);
        R::__new(Self { key, entry })
    }

    #[inline]
    pub(crate) fn through<R: GrainRef<Key = K>>(node: &Arc<Node>, key: K) -> R {
        let entry = node.entry(R::__interface(), KeyText::of(&key).as_bytes());
        Self::to(key, entry)
    }

    /// The entry of a reference that the runtime has made itself.
    pub(crate) fn attached_entry(&self) -> &Arc<GrainEntry> {
        self.entry.get().expect("it was made with its entry")
    }

    /// Gives a detached reference the entry of `attached`.
    pub(crate) fn adopt(&self, attached: &Self) {
        if let (Target::Decoded(own), Some(entry)) = (&self.entry, attached.entry.get()) {
            own.get_or_init(|| entry.clone());
        }
    }

    /// Prepares a call to the method at `index` of `interface`.
    #[inline(always)]
    pub fn call<A: Send + 'static, T: Value, E: Failure>(
        &self,
        interface: &'static Interface,
        index: usize,
        arguments: A,
    ) -> Call<T, E> {
        let method = &interface.methods[index];
        let target = match self.entry.get() {
            Some(entry) => Ok(entry.clone()),
            None => Err(self.detached(interface, method)),
        };
        Call::new(target, method, AnyValue::new(arguments), Reply::into_result)
    }

    /// As [`call`](Self::call), for a method that is a transaction.
    pub fn call_transactional<A: Send + 'static, T: Value, E: Failure>(
        &self,
        interface: &'static Interface,
        index: usize,
        arguments: A,
    ) -> Call<T, E> {
        self.call(interface, index, arguments).joining()
    }

    #[cold]
    fn detached(&self, interface: &Interface, method: &Method) -> Error {
        let cause = "the reference was decoded outside the runtime; pass it to `Client::attach`";
        let (grain, method) = (self.text(interface), method.name);
        Error::not_run(ErrorKind::Config, format_args!("{grain}.{method}: {cause}"))
    }

    fn text(&self, interface: &Interface) -> String {
        let key = KeyText::of(&self.key);
        let key = String::from_utf8_lossy(key.as_bytes());
        [interface.name, "/", &key].concat()
    }

    /// Writes the reference's `Debug` form.
    pub fn debug(&self, type_name: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple(type_name).field(&self.key).finish()
    }

    /// Writes `interface/key`.
    pub fn serialize<S: Serializer>(
        &self,
        interface: &Interface,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        // What could not be read back must not be written.
        key::check_length(KeyText::of(&self.key).as_bytes()).map_err(serde::ser::Error::custom)?;
        serializer.serialize_str(&self.text(interface))
    }

    /// Reads `interface/key`.
    pub fn deserialize<'de, R: GrainRef<Key = K>, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<R, D::Error> {
        let text = String::deserialize(deserializer)?;
        let Some(key) = text
            .strip_prefix(R::INTERFACE)
            .and_then(|rest| rest.strip_prefix('/'))
        else {
            let (interface, found) = (R::INTERFACE, text.escape_debug());
            return Err(D::Error::custom(format_args!(
                "expected a reference of the form `{interface}/key`, found `{found}`"
            )));
        };
        let key = key::parse(key).map_err(D::Error::custom)?;
        Ok(DECODING_FOR.with_borrow(|node| match node {
            Some(node) => Self::through(node, key),
            None => R::__new(Self {
                key,
                entry: Target::Decoded(OnceLock::new()),
            }),
        }))
    }
}

thread_local! {
    static DECODING_FOR: RefCell<Option<Arc<Node>>> = const { RefCell::new(None) };
}

/// Runs `decode`, and attaches every reference that it decodes to `node`.
pub(crate) fn decoding_for<T>(node: &Arc<Node>, decode: impl FnOnce() -> T) -> T {
    struct Restore(Option<Arc<Node>>);

    impl Drop for Restore {
        fn drop(&mut self) {
            DECODING_FOR.set(self.0.take());
        }
    }

    let _restore = Restore(DECODING_FOR.replace(Some(node.clone())));
    decode()
}
