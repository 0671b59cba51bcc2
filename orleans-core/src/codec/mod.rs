//! How arguments, results and state become bytes: CBOR (RFC 8949), with fields and variants by name.
//!
//! `cbor4ii` reads and writes the items. The mapping to serde is ours, because the library's own
//! changes values in transit: it turns `Some(None)` into `None` and a JSON `null` into `[]`, and
//! misreads an unknown variant that carries data.
//!
//! | Rust | CBOR |
//! |---|---|
//! | struct, map | map |
//! | sequence, tuple | array |
//! | `()`, `None` | null |
//! | `Some(x)`, newtype | `x`; tag 122 goes before it where it would read as `None` |
//! | unit variant | its name |
//! | other variant | a map from its name to its data |
//!
//! # Serde's buffer
//!
//! Some types have a *compact* form and a *readable* one, and ask `is_human_readable` which to use.
//! We answer no. But serde reads flattened fields, and tagged and untagged enums, into a *buffer*
//! first, which always answers yes. So `forms` reads back a value that asked, and changes the form
//! of the parts that need it. `addresses` reads what was stored without that check.
//!
//! The buffer also hides what a type makes of an item. `losses` finds that out by encoding the value
//! again, and `substitutes` gives the type the items that it misread in the form that JSON has.

mod addresses;
mod de;
mod elements;
mod erased;
mod fault;
mod forms;
mod losses;
mod outline;
mod raw;
mod reader;
mod ser;
mod substitutes;
mod tally;
#[cfg(test)]
mod tests;
mod unknown_fields;

use std::cell::{Cell, RefCell};

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::erased::Latest;
use self::fault::Fault;
pub use self::ser::Structs;
use self::substitutes::{Given, Substitute};
pub use self::unknown_fields::UnknownFields;
use crate::Result;

/// How many arrays and maps may enclose a value, when writing and when reading.
pub const MAX_NESTING: usize = 128;

/// How many options and newtypes may enclose a value. They take no bytes, but they do take stack.
const MAX_WRAPPERS: usize = 4 * MAX_NESTING;

/// Tag 122, "the second alternative", which tells `Some(None)` from `None`.
const SOME: [u8; 2] = [0xd8, 122];

/// The name of `serde_json`'s `RawValue`, which is written as a struct and asks for a newtype.
const RAW_JSON: &str = "$serde_json::private::RawValue";

/// Appends the compact encoding of `value` to `out`. For users' types, see [`encode_checked`].
///
/// # Errors
///
/// [`Codec`](crate::ErrorKind::Codec), as `NotRun`, if the value is nested too deeply or its
/// `Serialize` fails or panics. `out` is then as it was.
pub fn encode<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Result<()> {
    let written = ser::write(value, out, ser::Options::default());
    written.map(drop).map_err(Fault::cannot_encode)
}

/// Like [`encode`], but makes sure that the parts that serde may misread come back as they are.
///
/// # Errors
///
/// Also if there is no form in which they do.
pub fn encode_checked<T>(value: &T, out: &mut Vec<u8>) -> Result<()>
where
    T: Serialize + DeserializeOwned,
{
    let start = out.len();
    let doubts = ser::write(value, out, ser::Options::default()).map_err(Fault::cannot_encode)?;
    if doubts.has_items() {
        forms::settle(value, doubts, out, start).map_err(Fault::cannot_encode)?;
    }
    Ok(())
}

/// Like [`encode_checked`], for a value that is to be stored. It is also read back if it has a struct
/// that is not yet among those `checked`.
///
/// # Errors
///
/// Also if skipped or flattened fields make it unreadable, in whole or in part. State would fail at
/// every load, where a call fails only once.
pub fn encode_state<T>(value: &T, out: &mut Vec<u8>, checked: &mut Structs) -> Result<()>
where
    T: Serialize + DeserializeOwned,
{
    let start = out.len();
    let doubts = ser::write(value, out, ser::Options::default()).map_err(Fault::cannot_encode)?;
    let structs = checked.with(doubts.structs);
    let (mut must_be_whole, mut keeps_fields) = (false, false);
    if doubts.has_items() || doubts.irregular_fields || doubts.wide_floats {
        tally::take_kept_fields();
        let swallows = forms::settle(value, doubts, out, start).map_err(Fault::cannot_encode)?;
        keeps_fields = tally::take_kept_fields();
        must_be_whole = swallows || keeps_fields || doubts.wide_floats;
    }
    if must_be_whole || structs != *checked {
        check_load::<T>(&out[start..], must_be_whole, keeps_fields).map_err(|fault| {
            out.truncate(start);
            fault.cannot_encode()
        })?;
    }
    *checked = structs;
    Ok(())
}

/// Loads `bytes` as an activation would, to see that it can, and perhaps that nothing is lost.
#[inline(never)]
fn check_load<T: Serialize + DeserializeOwned>(
    bytes: &[u8],
    must_be_whole: bool,
    keeps_fields: bool,
) -> Result<(), Fault> {
    let loaded = read_traced::<T>(bytes);
    let (copy, lost) = loaded.map_err(|fault| fault.context("it could not be read back"))?;
    if must_be_whole && !lost.is_empty() {
        let cause = format_args!("it would be read back without the fields {lost:?}");
        return Err(Fault::new(cause));
    }
    match keeps_fields {
        true => unknown_fields::check_unshared(&copy),
        false => Ok(()),
    }
}

/// Decodes the one value that fills `bytes`.
///
/// # Errors
///
/// [`Codec`](crate::ErrorKind::Codec), as `NotRun`, if the bytes are malformed, nested too deeply,
/// of another type or followed by more, or if the type's `Deserialize` fails or panics.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let (value, _) = read(bytes, de::Options::COMPACT);
    value.map_err(Fault::cannot_decode)
}

/// Decodes the field `name` of an encoded struct. One that is absent reads as `None` does.
pub fn decode_field<T: DeserializeOwned>(bytes: &[u8], name: &str) -> Result<T> {
    const NULL: &[u8] = &[0xf6];
    let (mut found, mut is_next) = (NULL, false);
    let walked = raw::walk(
        &mut reader::Reader(bytes),
        Depth::default(),
        |reader, depth, role| {
            let item = raw::take(reader, depth)?;
            match role {
                raw::Role::Key => is_next = decode::<String>(item).is_ok_and(|key| key == name),
                _ if is_next => found = item,
                _ => {}
            }
            Ok(())
        },
    );
    walked.map_err(Fault::cannot_decode)?;
    decode(found)
}

/// Like [`decode`], but also checks the floats and byte strings that pass through serde's buffer.
///
/// # Errors
///
/// Also if a float there became an `f32` that can't hold it.
pub fn decode_checked<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let first = match de::read_inlined(bytes, &de::Options::COMPACT) {
        (Ok(value), seen) if !seen.buffered => return Ok(value),
        (Ok(value), seen) if !seen.ambiguous && !tally::met_compact_address() => return Ok(value),
        first => first,
    };
    let options = de::Options {
        from_peer: true,
        ..de::Options::COMPACT
    };
    match read_other_forms(first, bytes, options) {
        (Ok(value), seen) if seen.ambiguous => {
            audit(bytes, value, &de::Trace::default(), options).map(|(value, _)| value)
        }
        (value, _) => value,
    }
    .map_err(Fault::cannot_decode)
}

/// Decodes a stored value, and gives the paths of the stored fields that it would not write back.
///
/// # Errors
///
/// As [`decode_checked`].
pub fn decode_state<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> Result<(T, Vec<String>)> {
    read_traced(bytes).map_err(Fault::cannot_decode)
}

fn read_traced<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> Result<(T, Vec<String>), Fault> {
    let trace = RefCell::default();
    let (value, seen) = read(bytes, de::Options::traced(&trace));
    let (value, trace) = (value?, trace.into_inner());
    if !seen.buffered && trace.ignored.is_empty() {
        return Ok((value, Vec::new()));
    }
    audit(bytes, value, &trace, de::Options::COMPACT)
}

/// Gives `value` or a better reading of `bytes`, and the paths of the fields that it has lost.
#[inline(never)]
fn audit<T: Serialize + DeserializeOwned>(
    bytes: &[u8],
    value: T,
    trace: &de::Trace,
    options: de::Options<'_>,
) -> Result<(T, Vec<String>), Fault> {
    let first = losses::find(bytes, &value, trace)?;
    if first.byte_strings.is_empty() {
        return Ok((value, first.fields));
    }
    // An untagged enum's variant for text took them. It can't take numbers, but a later one may.
    let substitutes = &Substitute::add(&[], first.byte_strings, Given::Numbers);
    let trace = RefCell::default();
    let options = de::Options {
        substitutes,
        trace: Some(&trace),
        ..options
    };
    if let (Ok(other), _) = read::<T>(bytes, options) {
        let second = losses::find(bytes, &other, &trace.into_inner())?;
        if second.fields.len() <= first.fields.len() {
            return Ok((other, second.fields));
        }
    }
    Ok((value, first.fields))
}

/// Reads a value in whichever form it was written.
fn read<T: DeserializeOwned>(bytes: &[u8], options: de::Options<'_>) -> de::Reading<T> {
    match de::read(bytes, &options) {
        (Ok(value), seen) if !seen.buffered => (Ok(value), seen),
        first => read_other_forms(first, bytes, options),
    }
}

#[inline(never)]
fn read_other_forms<T: DeserializeOwned>(
    first: de::Reading<T>,
    bytes: &[u8],
    options: de::Options<'_>,
) -> de::Reading<T> {
    let latest = Cell::new(None);
    let (read, seen) = try_other_forms(erased::keep(first, &latest), bytes, options, &latest);
    let value = |()| latest.take().expect("a reading that succeeds is kept");
    (read.map(value), seen)
}

/// If it succeeds, it is with the last reading that did.
fn try_other_forms(
    first: de::Reading<()>,
    bytes: &[u8],
    options: de::Options<'_>,
    latest: &dyn Latest,
) -> de::Reading<()> {
    let mend = |reading, bytes: &[u8], options: de::Options<'_>| {
        let repaired = addresses::repair(reading, bytes, options, latest);
        forms::or_readable(repaired, options, |options| latest.read(bytes, options))
    };
    let again =
        |bytes: &[u8], options: de::Options<'_>| mend(latest.read(bytes, &options), bytes, options);
    let reading = mend(first, bytes, options);
    let reading =
        substitutes::or_text_keys(reading, bytes, options, |options| again(bytes, options));
    substitutes::or_nulls(reading, bytes, |bytes| again(bytes, options))
}

/// How deep the encoder or decoder stands. Both count alike, so what is written can be read.
#[derive(Clone, Copy, Default)]
struct Depth {
    containers: usize,
    wrappers: usize,
}

impl Depth {
    #[inline]
    fn enter_container(&mut self) -> Result<(), Fault> {
        self.containers += 1;
        if self.containers > MAX_NESTING {
            return Err(Fault::too_deep());
        }
        Ok(())
    }

    #[inline]
    fn enter_wrapper(&mut self) -> Result<(), Fault> {
        self.wrappers += 1;
        if self.wrappers > MAX_WRAPPERS {
            return Err(Fault::too_deep());
        }
        Ok(())
    }
}
