//! Grain keys, and the one text form that stands for a key on the wire and in the store.

use std::fmt::Debug;
use std::hash::Hash;

use smallvec::SmallVec;
use uuid::Uuid;

use crate::{Error, ErrorKind, Result};

/// The longest key, in bytes of its text form.
pub const MAX_KEY_BYTES: usize = 1024;

/// A type that can identify a grain.
///
/// On the wire and in the store, a key is text of up to 1,024 bytes: its parts joined by `/`. An
/// integer is its shortest decimal form, a UUID is hyphenated in lower case, and a string is itself
/// with `%` as `%25` and `/` as `%2F`. That form and its hash never change.
///
/// Implement it by handing each field on to a key type that already exists. Equal keys must write
/// the same parts, and different keys different ones.
///
/// ```
/// # use orleans_core::{Key, KeyReader, KeyWriter, Result};
/// #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
/// struct Seat {
///     flight: String,
///     number: u64,
/// }
///
/// impl Key for Seat {
///     fn write(&self, out: &mut KeyWriter) {
///         self.flight.write(out);
///         self.number.write(out);
///     }
///
///     fn read(parts: &mut KeyReader<'_>) -> Result<Self> {
///         Ok(Self { flight: Key::read(parts)?, number: Key::read(parts)? })
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` can't be a grain's key",
    note = "use `String`, `u64`, `i64`, `Uuid`, `()` or a tuple of these, or implement `Key`"
)]
pub trait Key: Clone + Debug + Ord + Hash + Send + Sync + 'static {
    /// Writes the key's parts.
    fn write(&self, out: &mut KeyWriter);

    /// Reads back what [`write`](Self::write) wrote.
    fn read(parts: &mut KeyReader<'_>) -> Result<Self>;
}

/// Collects the parts of a [`Key`].
#[derive(Debug)]
pub struct KeyWriter {
    text: SmallVec<[u8; 64]>,
    has_part: bool,
}

impl KeyWriter {
    #[inline]
    fn begin_part(&mut self) {
        if std::mem::replace(&mut self.has_part, true) {
            self.text.push(b'/');
        }
    }

    #[inline]
    fn plain_part(&mut self, part: &str) {
        self.begin_part();
        self.text.extend_from_slice(part.as_bytes());
    }
}

/// Hands out the parts of a [`Key`].
#[derive(Debug)]
pub struct KeyReader<'a> {
    parts: std::str::Split<'a, char>,
}

impl<'a> KeyReader<'a> {
    fn parse<T>(&mut self, what: &str, parse: impl FnOnce(&'a str) -> Option<T>) -> Result<T> {
        let part = self.parts.next();
        part.and_then(parse).ok_or_else(|| {
            let found = part.map_or("nothing".to_owned(), |part| format!("`{part}`"));
            let message = format_args!("expected {what}, found {found}");
            Error::not_run(ErrorKind::Codec, message)
        })
    }
}

/// A key in its text form, kept on the stack if it is short.
#[derive(Debug)]
pub struct KeyText(SmallVec<[u8; 64]>);

impl KeyText {
    /// The text form of `key`.
    #[inline]
    pub fn of<K: Key>(key: &K) -> Self {
        let mut out = KeyWriter {
            text: SmallVec::new(),
            has_part: false,
        };
        key.write(&mut out);
        Self(out.text)
    }

    /// The text, which is UTF-8.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

/// Reads a key from its text form. Any other spelling, such as `007`, is refused, so that one grain
/// never has two names.
pub fn parse<K: Key>(text: &str) -> Result<K> {
    check_length(text.as_bytes())?;
    let invalid = |error: Error| error.context(format_args!("invalid key `{text}`"));
    let parts = text.split('/');
    let key = K::read(&mut KeyReader { parts }).map_err(invalid)?;
    let canonical = KeyText::of(&key);
    if canonical.as_bytes() != text.as_bytes() {
        let canonical = String::from_utf8_lossy(canonical.as_bytes());
        let message = format_args!("it reads as `{canonical}` (a `/` in a string is `%2F`)");
        return Err(invalid(Error::not_run(ErrorKind::Codec, message)));
    }
    Ok(key)
}

/// Reads a `K` from the first parts of a key's text form.
pub fn parse_start<K: Key>(text: &str) -> Result<K> {
    let parts = text.split('/');
    K::read(&mut KeyReader { parts }).map_err(|it| it.context(format_args!("the key `{text}`")))
}

/// Fails as [`ErrorKind::TooLarge`] if a key's text is over [`MAX_KEY_BYTES`].
#[inline]
pub fn check_length(text: &[u8]) -> Result<()> {
    if text.len() <= MAX_KEY_BYTES {
        return Ok(());
    }
    let length = text.len();
    let message = format_args!("the key has {length} bytes, and the limit is {MAX_KEY_BYTES}");
    Err(Error::not_run(ErrorKind::TooLarge, message))
}

/// The hash that places a key in a shard: XXH3-64 of its text.
#[inline]
pub fn stable_hash(text: &[u8]) -> u64 {
    twox_hash::XxHash3_64::oneshot(text)
}

impl Key for String {
    fn write(&self, out: &mut KeyWriter) {
        out.begin_part();
        for byte in self.bytes() {
            match byte {
                b'%' => out.text.extend_from_slice(b"%25"),
                b'/' => out.text.extend_from_slice(b"%2F"),
                _ => out.text.push(byte),
            }
        }
    }

    fn read(parts: &mut KeyReader<'_>) -> Result<Self> {
        parts.parse("a string", |part| {
            Some(part.replace("%2F", "/").replace("%25", "%"))
        })
    }
}

/// A key of any type, known only by its text form.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AnyKey(pub String);

impl Key for AnyKey {
    fn write(&self, out: &mut KeyWriter) {
        out.plain_part(&self.0);
    }

    /// Every part of every key is also the text form of some string.
    fn read(parts: &mut KeyReader<'_>) -> Result<Self> {
        let mut text = KeyWriter {
            text: SmallVec::new(),
            has_part: false,
        };
        while parts.parts.clone().next().is_some() {
            String::read(parts)?.write(&mut text);
        }
        Ok(KeyText(text.text).into())
    }
}

impl From<KeyText> for AnyKey {
    fn from(text: KeyText) -> Self {
        Self(String::from_utf8_lossy(text.as_bytes()).into_owned())
    }
}

impl Debug for AnyKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

macro_rules! integer_key {
    ($($integer:ty: $what:literal),*) => {$(
        impl Key for $integer {
            #[inline]
            fn write(&self, out: &mut KeyWriter) {
                out.plain_part(itoa::Buffer::new().format(*self));
            }

            fn read(parts: &mut KeyReader<'_>) -> Result<Self> {
                parts.parse($what, |part| part.parse().ok())
            }
        }
    )*};
}

integer_key!(u64: "a u64", i64: "an i64");

impl Key for Uuid {
    fn write(&self, out: &mut KeyWriter) {
        out.plain_part(self.hyphenated().encode_lower(&mut Uuid::encode_buffer()));
    }

    fn read(parts: &mut KeyReader<'_>) -> Result<Self> {
        parts.parse("a UUID", |part| part.parse().ok())
    }
}

impl Key for () {
    fn write(&self, _: &mut KeyWriter) {}

    fn read(_: &mut KeyReader<'_>) -> Result<Self> {
        Ok(())
    }
}

macro_rules! tuple_key {
    ($(($($part:ident $index:tt),+))*) => {$(
        impl<$($part: Key),+> Key for ($($part,)+) {
            fn write(&self, out: &mut KeyWriter) {
                $(self.$index.write(out);)+
            }

            fn read(parts: &mut KeyReader<'_>) -> Result<Self> {
                Ok(($($part::read(parts)?,)+))
            }
        }
    )*};
}

tuple_key! {
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
}

/// What may be passed where a key of type `K` is wanted: the key, a reference to it, or `&str` in
/// place of a `String`, alone or in a pair or triple.
pub trait IntoKey<K> {
    /// Makes the key.
    fn into_key(self) -> K;
}

impl<K: Key> IntoKey<K> for K {
    fn into_key(self) -> K {
        self
    }
}

impl<K: Key> IntoKey<K> for &K {
    fn into_key(self) -> K {
        self.clone()
    }
}

impl IntoKey<String> for &str {
    fn into_key(self) -> String {
        self.to_owned()
    }
}

macro_rules! borrowed_tuple_key {
    ($([$($generic:ident)*] ($($from:ty => $to:ty, $index:tt);+))*) => {$(
        impl<$($generic: Key),*> IntoKey<($($to,)+)> for ($($from,)+) {
            fn into_key(self) -> ($($to,)+) {
                ($(self.$index.into(),)+)
            }
        }
    )*};
}

borrowed_tuple_key! {
    [B] (&str => String, 0; B => B, 1)
    [A] (A => A, 0; &str => String, 1)
    [] (&str => String, 0; &str => String, 1)
    [B C] (&str => String, 0; B => B, 1; C => C, 2)
    [A C] (A => A, 0; &str => String, 1; C => C, 2)
    [A B] (A => A, 0; B => B, 1; &str => String, 2)
    [C] (&str => String, 0; &str => String, 1; C => C, 2)
    [B] (&str => String, 0; B => B, 1; &str => String, 2)
    [A] (A => A, 0; &str => String, 1; &str => String, 2)
    [] (&str => String, 0; &str => String, 1; &str => String, 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_form<K: Key>(key: impl IntoKey<K>, text: &str) {
        let key = key.into_key();
        assert_eq!(KeyText::of(&key).as_bytes(), text.as_bytes());
        assert_eq!(parse::<K>(text).unwrap(), key);
    }

    #[test]
    fn text_forms_never_change() {
        assert_form::<String>("alice", "alice");
        assert_form::<String>("", "");
        assert_form::<String>("a/b%2F\0'é", "a%2Fb%252F\0'é");
        assert_form::<u64>(u64::MAX, "18446744073709551615");
        assert_form::<i64>(-7, "-7");
        assert_form::<()>((), "");
        assert_form::<Uuid>(Uuid::max(), "ffffffff-ffff-ffff-ffff-ffffffffffff");
        assert_form::<(String, u64)>(("a/b", 7), "a%2Fb/7");
        assert_form::<(String, String, i64)>(("", "", 0), "//0");
    }

    #[test]
    fn hashes_never_change() {
        assert_eq!(stable_hash(b""), 0x2d06_8005_38d3_94c2);
        assert_eq!(stable_hash(b"abc"), 0x78af_5f94_892f_3950);
    }

    #[test]
    fn a_second_spelling_is_refused() {
        for text in ["007", "+7", "7/", "", "seven"] {
            assert_eq!(parse::<u64>(text).unwrap_err().kind(), ErrorKind::Codec);
        }
        for text in ["a/b", "100%", "%2f"] {
            assert_eq!(parse::<String>(text).unwrap_err().kind(), ErrorKind::Codec);
        }
        assert!(parse::<()>("x").is_err());
    }

    #[test]
    fn length_is_bounded() {
        assert!(parse::<String>(&"k".repeat(MAX_KEY_BYTES)).is_ok());
        let error = parse::<String>(&"k".repeat(MAX_KEY_BYTES + 1)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::TooLarge);
    }
}
