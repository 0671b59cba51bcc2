//! An interface with its types erased: what `#[interface]` tells the runtime.

use orleans_core::key::{self, Key};
use orleans_core::{Error, ErrorKind, Outcome, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[cfg(feature = "json")]
use super::json;
use super::{AnyValue, Codec, Failure, JoinedReply, Value, Wrapped};

/// What the names of a transactional method's wrappers end in, on the wire.
const ROOT: &str = "$root";
const JOINED: &str = "$join";
/// What follows a name if the call is in JSON.
pub(crate) const JSON: &str = "$json";

/// The name, key type and methods of an interface.
pub struct Interface {
    pub(crate) name: &'static str,
    pub(crate) version: u32,
    /// The key's type as the user wrote it.
    pub(crate) key_type: &'static str,
    /// Checks that a text from outside is the one spelling of a key.
    pub(crate) check_key: fn(&str) -> Result<()>,
    pub(crate) methods: &'static [Method],
    /// The interface that this one extends. Its methods come first in `methods`.
    pub(crate) base: Option<&'static Self>,
}

impl Interface {
    /// Describes an interface whose keys are `K`s.
    pub const fn new<K: Key>(
        name: &'static str,
        version: u32,
        key_type: &'static str,
        methods: &'static [Method],
    ) -> Self {
        Self {
            name,
            version,
            key_type,
            check_key: |text| key::parse::<K>(text).map(drop),
            methods,
            base: None,
        }
    }

    /// Describes the same grains with more methods, given [`methods_and`](Self::methods_and).
    pub const fn extended(&'static self, version: u32, methods: &'static [Method]) -> Self {
        Self {
            version: self.version.saturating_add(version),
            methods,
            base: Some(self),
            ..*self
        }
    }

    /// This interface's methods, and then those of the extension `name`.
    pub const fn methods_and<const ALL: usize>(
        &self,
        name: &'static str,
        own: &[Method],
    ) -> [Method; ALL] {
        let mut all = [Method::new::<(), (), Error>(0, "", false, &[], ""); ALL];
        let (inherited, added) = all.split_at_mut(self.methods.len());
        inherited.copy_from_slice(self.methods);
        added.copy_from_slice(own);
        let mut index = 0;
        while index < own.len() {
            added[index].extension = Some(name);
            assert!(
                !self.has(own[index].name),
                "a method has the name of one in the interface that this extends"
            );
            index += 1;
        }
        all
    }

    const fn has(&self, name: &str) -> bool {
        let mut methods = self.methods;
        while let [method, rest @ ..] = methods {
            if method.name.eq_ignore_ascii_case(name) {
                return true;
            }
            methods = rest;
        }
        false
    }

    /// Whether `method` is from this definition of the interface, or from one that it extends.
    #[inline]
    pub(crate) fn defines(&self, method: &Method) -> bool {
        let own = self.methods.get(method.index);
        own.is_some_and(|own| std::ptr::eq(own, method) || self.inherits(method))
    }

    #[inline(never)]
    fn inherits(&self, method: &Method) -> bool {
        self.base.is_some_and(|base| base.defines(method))
    }

    /// The name of the interface, or of the extension, whose trait has `method`.
    pub(crate) fn declarer_of(&self, method: &Method) -> &'static str {
        let own = self
            .methods
            .get(method.index)
            .filter(|it| it.name == method.name);
        own.and_then(|it| it.extension).unwrap_or(self.name)
    }

    /// Whether only the runtime calls `method`, so that no filter is to see it.
    #[inline(always)]
    pub(crate) fn keeps_private(&self, method: &Method) -> bool {
        method.name.as_bytes().first() == Some(&b'_') && self.name.starts_with('$')
    }

    /// Finds a method by its name on the wire.
    pub(crate) fn method(&self, name: &str) -> Result<&'static Method> {
        #[cfg(feature = "json")]
        if let Some(name) = name.strip_suffix(JSON).filter(|it| !it.ends_with(JSON)) {
            return json::twin(self.method(name)?);
        }
        for (suffix, joins) in [(ROOT, false), (JOINED, true)] {
            if let Some(name) = name.strip_suffix(suffix).filter(|it| !it.contains('$')) {
                return self.method(name)?.wrapper(joins);
            }
        }
        let found = self.methods.iter().find(|method| method.name == name);
        found.ok_or_else(|| {
            let known: Vec<_> = self.methods.iter().map(|method| method.name).collect();
            let (interface, version, known) = (self.name, self.version, known.join(", "));
            let message = format_args!(
                "version {version} of `{interface}` has no method `{name}`; it has: {known}"
            );
            Error::not_run(ErrorKind::UnknownMethod, message)
        })
    }
}

/// One method of an [`Interface`].
#[derive(Clone, Copy)]
pub struct Method {
    /// Its place in the interface's list.
    pub(crate) index: usize,
    pub(crate) name: &'static str,
    /// Whether it runs alone: it takes `&mut self`, or is a transaction.
    pub(crate) exclusive: bool,
    pub(crate) signature: &'static [Argument],
    /// The return type as the user wrote it.
    pub(crate) returns: &'static str,
    /// Whether it returns `Updates`.
    pub(crate) streams: bool,
    pub(crate) arguments: Codec,
    /// For the value, or for each item if the method streams.
    pub(crate) value: Codec,
    pub(crate) app_error: Codec,
    pub(crate) describe_app_error: fn(&AnyValue) -> Option<String>,
    pub(crate) role: Role,
    /// The name of the extension that added it to its interface.
    pub(crate) extension: Option<&'static str>,
    /// Whether its values are JSON text, which only a silo can read. Such a method is a caller's.
    pub(crate) is_json: bool,
    #[cfg(feature = "json")]
    pub(crate) json: &'static json::JsonTypes,
}

/// A transactional method has two *wrappers*, which share its name and index but take [`Wrapped`]
/// arguments. So connections and routing carry the calls of transactions as they do any other.
#[derive(Clone, Copy)]
pub(crate) enum Role {
    Plain,
    /// With its `Root` and `Joined` wrappers.
    Transactional(&'static [Method; 2]),
    /// Begins a transaction, and gives the method's own result.
    Root,
    /// Joins one, and gives a [`JoinedReply`].
    Joined,
}

impl Role {
    pub(crate) fn is_wrapped(self) -> bool {
        matches!(self, Self::Root | Self::Joined)
    }
}

/// One argument of a [`Method`].
pub struct Argument {
    /// Its name on the wire.
    pub name: &'static str,
    /// Its type as the user wrote it.
    pub type_name: &'static str,
}

impl Method {
    /// Describes a method that takes the struct `A` and gives `Result<T, E>`.
    pub const fn new<A, T, E>(
        index: usize,
        name: &'static str,
        exclusive: bool,
        signature: &'static [Argument],
        returns: &'static str,
    ) -> Self
    where
        A: Serialize + DeserializeOwned + Send + 'static,
        T: Value,
        E: Failure,
    {
        Self {
            index,
            name,
            exclusive,
            signature,
            returns,
            streams: T::STREAMS,
            arguments: Codec::of::<A>(),
            value: Codec::of::<T::Encoded>(),
            app_error: Codec::of::<E::App>(),
            describe_app_error: E::describe_app,
            role: Role::Plain,
            extension: None,
            is_json: false,
            #[cfg(feature = "json")]
            json: const { &json::JsonTypes::of::<A, T::Encoded, E::App>() },
        }
    }

    /// Makes the method a transaction, given its [`wrappers`](Self::wrappers).
    pub const fn transactional(self, wrappers: &'static [Self; 2]) -> Self {
        let role = Role::Transactional(wrappers);
        Self { role, ..self }
    }

    /// Describes the wrappers of a method that is to be a transaction.
    pub const fn wrappers(self) -> [Self; 2] {
        assert!(!self.streams, "a transaction can't return `Updates`");
        let root = Self {
            arguments: Codec::of::<Wrapped>(),
            role: Role::Root,
            ..self
        };
        let joined = Self {
            value: Codec::of::<JoinedReply>(),
            role: Role::Joined,
            ..root
        };
        [root, joined]
    }

    pub(crate) fn is_transactional(&self) -> bool {
        !matches!(self.role, Role::Plain)
    }

    /// The outcome of a call that has returned, but whose caller gets an error in place of its result.
    /// Of a transaction, `Ran` would say that nothing was committed.
    #[cold]
    pub(crate) fn outcome_without_result(&self) -> Outcome {
        match self.role {
            Role::Transactional(_) | Role::Root => Outcome::Unknown,
            Role::Plain | Role::Joined => Outcome::Ran,
        }
    }

    pub(crate) fn wrapper(&self, joins: bool) -> Result<&'static Self> {
        let Role::Transactional(wrappers) = self.role else {
            let name = self.name;
            let message = format_args!(
                "`{name}` is not marked `#[orleans(transaction)]` in the silo that hosts it"
            );
            return Err(Error::not_run(ErrorKind::Config, message));
        };
        Ok(&wrappers[usize::from(joins)])
    }

    pub(crate) fn wire_name(&self) -> String {
        let wrapper = match self.role {
            Role::Root => ROOT,
            Role::Joined => JOINED,
            Role::Plain | Role::Transactional(_) => "",
        };
        [self.name, wrapper, if self.is_json { JSON } else { "" }].concat()
    }

    /// Whether an error's text names a wrapper.
    pub(crate) fn is_wrapper_in(text: &str) -> bool {
        text.contains(ROOT) || text.contains(JOINED)
    }

    /// The method's index, saturated to a `u16`.
    #[inline]
    pub(crate) fn short_index(&self) -> u16 {
        u16::try_from(self.index).unwrap_or(u16::MAX)
    }
}
