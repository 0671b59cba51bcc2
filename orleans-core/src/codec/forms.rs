//! Chooses the form in which a value comes back as it was written.
//!
//! The compact form comes first, so that whatever the first release can read is written as it
//! writes it. Next is a mix, readable only where serde's buffer reads, which that release reads too.
//! Last is the readable form throughout. No mark tells them apart: a reader tries the compact form
//! and then the readable one, and the writer checks by doing the same.
//!
//! Only the items in doubt are compared. A type is free to change the rest as it is read.

use std::cell::RefCell;
use std::ops::Range;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::de::{self, Reading, Trace};
use super::erased::Value;
use super::reader::Reader;
use super::ser::{self, Doubts};
use super::{Depth, Fault, raw, substitutes, tally};

/// Gives `compact`, or if that failed for a type that has two forms, a reading of the readable one.
#[inline]
pub(super) fn or_readable<T>(
    compact: Reading<T>,
    options: de::Options<'_>,
    read: impl FnOnce(&de::Options<'_>) -> Reading<T>,
) -> Reading<T> {
    let (Err(_), seen @ de::Seen { asked: true, .. }) = compact else {
        return compact;
    };
    let options = de::Options {
        readable: true,
        ..options
    };
    match read(&options) {
        // The fault to report is that of the form which got further.
        (Err(_), second) if second.left >= seen.left => compact,
        readable => readable,
    }
}

/// Checks the compact form of `value`, which is in `out` from `start`, and replaces it if another
/// is needed. On failure it is removed.
///
/// Gives whether the type may swallow an error as it reads, as a flattened `Option` does.
#[inline(never)]
pub(super) fn settle<T: Serialize + DeserializeOwned>(
    value: &T,
    doubts: Doubts,
    out: &mut Vec<u8>,
    start: usize,
) -> Result<bool, Fault> {
    tally::take_faults();
    // On the stack, since every value with a `Uuid` in it comes this way.
    let swallows = match de::read::<T>(&out[start..], &de::Options::COMPACT) {
        (Ok(copy), seen) => if_unchanged(value, &copy, seen, doubts),
        (Err(_), _) => None,
    };
    swallows.map_or_else(|| replace(value, doubts, out, start), Ok)
}

/// As `encode_checked`.
pub(super) fn write_checked(value: &dyn Value, out: &mut Vec<u8>) -> Result<(), Fault> {
    let start = out.len();
    let doubts = value.write(out, ser::Options::default())?;
    if !doubts.has_items() {
        return Ok(());
    }
    tally::take_faults();
    let is_unchanged = match value.read_copy(&out[start..], &de::Options::COMPACT) {
        (Ok(copy), seen) => if_unchanged(value, &*copy, seen, doubts).is_some(),
        (Err(_), _) => false,
    };
    if !is_unchanged {
        replace(value, doubts, out, start)?;
    }
    Ok(())
}

/// What [`settle`] gives, if the `copy` that has just been read back has lost nothing.
fn if_unchanged(
    value: &dyn Value,
    copy: &dyn Value,
    seen: de::Seen,
    doubts: Doubts,
) -> Option<bool> {
    let swallows = tally::take_faults().all > 0;
    let may_differ =
        doubts.compact_forms > 0 || doubts.some_null || (doubts.fragile && seen.buffered);
    (!may_differ || lost(&doubted_items(value), copy).is_empty()).then_some(swallows)
}

#[cold]
fn replace(
    value: &dyn Value,
    doubts: Doubts,
    out: &mut Vec<u8>,
    start: usize,
) -> Result<bool, Fault> {
    out.truncate(start);
    out.extend(search(value, doubts)?);
    Ok(true)
}

#[cold]
fn search(value: &dyn Value, doubts: Doubts) -> Result<Vec<u8>, Fault> {
    let items = doubted_items(value);
    let (mut tolerable, mut cause) = (None, Fault::new(CHANGED));
    for (bytes_as_arrays, some_as_null) in
        [(false, false), (true, false), (false, true), (true, true)]
    {
        if (bytes_as_arrays && !doubts.fragile) || (some_as_null && !doubts.some_null) {
            continue;
        }
        let options = ser::Options {
            bytes_as_arrays,
            some_as_null,
            ..ser::Options::default()
        };
        for form in Form::all(value, options)? {
            match check(value, &form, &items) {
                Ok(Verdict::Same) => return Ok(form.bytes),
                // Without its tag, it is we who would turn another field's `Some(None)` into `None`.
                Ok(Verdict::ChangedByType) if some_as_null => {}
                Ok(Verdict::ChangedByType) => tolerable = tolerable.or(Some(form.bytes)),
                Err(fault) if !bytes_as_arrays && !some_as_null => cause = fault,
                Err(_) => {}
            }
        }
    }
    tolerable.ok_or(cause)
}

const CHANGED: &str = "it would be read back changed: serde takes it for another variant of an \
                       untagged enum, or can't read a flattened field, such as a 128-bit integer";

enum Verdict {
    Same,
    /// The buffer had no part in the change, as with a field that has `skip_deserializing`.
    ChangedByType,
}

fn check(value: &dyn Value, form: &Form, items: &[u64]) -> Result<Verdict, Fault> {
    let trace = RefCell::<Trace>::default();
    let options = de::Options::traced(&trace);
    let bytes = &form.bytes[..];
    let read_once = |options: &de::Options<'_>| value.read_copy(bytes, options);
    let read = |options: de::Options<'_>| or_readable(read_once(&options), options, read_once);
    let (copy, _) = substitutes::or_text_keys(read(options), bytes, options, read);
    let copy = copy.map_err(|fault| fault.context("it could not be read back"))?;
    let (lost, buffered) = (lost(items, &*copy), trace.into_inner().buffered);
    // Equal items can't be told apart, so each of them may be the one that was lost.
    let is_lost_in_buffer = |(item, range): (&u64, &Range<usize>)| {
        lost.binary_search(item).is_ok() && has_any(&buffered, range)
    };
    if lost.is_empty() {
        Ok(Verdict::Same)
    } else if items.iter().zip(&form.doubted).any(is_lost_in_buffer) {
        Err(Fault::new(CHANGED))
    } else {
        Ok(Verdict::ChangedByType)
    }
}

fn has_any(sorted_offsets: &[usize], range: &Range<usize>) -> bool {
    let next = sorted_offsets.partition_point(|&offset| offset < range.start);
    (sorted_offsets.get(next)).is_some_and(|offset| range.contains(offset))
}

/// The fingerprints of the items in doubt, in the readable form, which is the one that says all.
fn doubted_items(value: &dyn Value) -> Vec<u64> {
    let form = Form::of(value, true, ser::Options::default()).unwrap_or_default();
    let items = form.doubted.into_iter().map(|range| &form.bytes[range]);
    items.map(raw::fingerprint).collect()
}

/// Those of `items` that `copy` lacks, sorted.
fn lost(items: &[u64], copy: &dyn Value) -> Vec<u64> {
    let mut kept = doubted_items(copy);
    if kept == items {
        return Vec::new();
    }
    let mut lost = items.to_vec();
    lost.sort_unstable();
    kept.sort_unstable();
    let mut kept = kept.into_iter().peekable();
    lost.retain(|item| {
        while kept.next_if(|kept| kept < item).is_some() {}
        kept.next_if_eq(item).is_none()
    });
    lost
}

/// One encoding of a value.
#[derive(Default)]
struct Form {
    bytes: Vec<u8>,
    /// The items in doubt that are not inside another. Every form of a value has the same ones.
    doubted: Vec<Range<usize>>,
}

impl Form {
    /// The forms to try, best first.
    fn all(value: &dyn Value, options: ser::Options<'_>) -> Result<Vec<Self>, Fault> {
        let compact = Self::of(value, false, options)?;
        let Ok(readable) = Self::of(value, true, options) else {
            return Ok(vec![compact]);
        };
        let mixed = Self::mix(value, &compact, &readable);
        Ok(vec![compact, mixed, readable])
    }

    fn of(value: &dyn Value, readable: bool, options: ser::Options<'_>) -> Result<Self, Fault> {
        let (mut bytes, offsets) = (Vec::with_capacity(128), RefCell::default());
        let options = ser::Options {
            readable,
            offsets: Some(&offsets),
            ..options
        };
        value.write(&mut bytes, options)?;
        let mut doubted = Vec::<Range<usize>>::new();
        for start in offsets.into_inner() {
            if doubted.last().is_none_or(|outer| outer.end <= start) {
                let item = raw::take(&mut Reader(&bytes[start..]), Depth::default())?;
                doubted.push(start..start + item.len());
            }
        }
        Ok(Self { bytes, doubted })
    }

    /// The readable form, with the compact one wherever the type asks the decoder itself which it is.
    fn mix(value: &dyn Value, compact: &Self, readable: &Self) -> Self {
        let trace = RefCell::<Trace>::default();
        let options = de::Options {
            readable: true,
            ..de::Options::traced(&trace)
        };
        drop(value.read_copy(&readable.bytes, &options));
        let asked = trace.into_inner().asked;

        let (mut mixed, mut copied) = (Self::default(), 0);
        for (long, short) in readable.doubted.iter().zip(&compact.doubted) {
            mixed.bytes.extend(&readable.bytes[copied..long.start]);
            let start = mixed.bytes.len();
            mixed.bytes.extend(match has_any(&asked, long) {
                true => &compact.bytes[short.clone()],
                false => &readable.bytes[long.clone()],
            });
            mixed.doubted.push(start..mixed.bytes.len());
            copied = long.end;
        }
        mixed.bytes.extend(&readable.bytes[copied..]);
        mixed
    }
}
