//! What a value lost as it was decoded, found by encoding it again and comparing.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::iter;

use super::de::{Trace, fits_f32};
use super::erased::Value;
use super::outline::Outline;
use super::reader::{Item, Reader};
use super::{Fault, forms};

const MAX_PATHS: usize = 32;
/// So that a field which every entry of a large map has lost leaves room for the others.
const MAX_PATHS_PER_NAME: usize = 3;

#[derive(Default)]
pub(super) struct Losses {
    /// The paths of the fields that would not be written back.
    pub(super) fields: Vec<String>,
    /// The offsets of the byte strings that have become text.
    pub(super) byte_strings: Vec<usize>,
}

/// What `value` lost as it was read from `stored`. Fails if a float has become an `f32` that can't
/// hold it.
pub(super) fn find(stored: &[u8], value: &dyn Value, trace: &Trace) -> Result<Losses, Fault> {
    let mut again = Vec::with_capacity(stored.len());
    if forms::write_checked(value, &mut again).is_err() {
        // It can't be written as it is, so nothing is known of what a write would drop.
        return Ok(Losses::default());
    }
    if again == stored {
        return Ok(Losses::default());
    }
    let mut comparison = Comparison {
        old: &Outline::of(stored)?,
        new: &Outline::of(&again)?,
        trace,
        steps: Vec::new(),
        dropped: Vec::new(),
        byte_strings: Vec::new(),
    };
    comparison.compare(stored, &again)?;
    Ok(Losses {
        fields: comparison.dropped.into_iter().map(|it| it.1).collect(),
        byte_strings: comparison.byte_strings,
    })
}

struct Comparison<'a> {
    old: &'a Outline<'a>,
    new: &'a Outline<'a>,
    trace: &'a Trace,
    /// The keys that lead to the values at hand. With no key, it is any element of a collection.
    steps: Vec<Option<&'a str>>,
    /// The name and the path of each field.
    dropped: Vec<(&'a str, String)>,
    byte_strings: Vec<usize>,
}

impl<'a> Comparison<'a> {
    fn compare(&mut self, old: &'a [u8], new: &'a [u8]) -> Result<(), Fault> {
        if old == new {
            return Ok(());
        }
        let offset = self.old.offset(old);
        let (Some((old, old_parts)), Some((new, new_parts))) =
            (self.old.open(old), self.new.open(new))
        else {
            return Ok(());
        };
        match (old, new) {
            (Item::F64(old), Item::F32(new)) if !fits_f32(old) && new == old as f32 => {
                Err(Fault::not_an_f32(old))
            }
            (Item::Bytes(old), Item::Text(new)) if old == new.as_bytes() => {
                self.byte_strings.push(offset);
                Ok(())
            }
            (Item::Array(_), Item::Array(_)) => {
                self.arrays(old_parts.collect(), new_parts.collect())
            }
            (Item::Map(_), Item::Map(_)) => self.maps(pairs(old_parts), pairs(new_parts).collect()),
            // A variant with data that `#[serde(other)]` has taken.
            (Item::Map(_), _) => {
                for (key, value) in pairs(old_parts) {
                    if self.is_among(&self.trace.ignored, value) {
                        self.note_dropped(key);
                    }
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn arrays(&mut self, old: Vec<&'a [u8]>, new: Vec<&'a [u8]>) -> Result<(), Fault> {
        // A `HashSet` has another order each time, so unchanged elements are set aside first.
        let (old_prints, new_prints) = (fingerprints(self.old, &old), fingerprints(self.new, &new));
        let changed = |own: &[u64], other: &[u64]| {
            let other: HashSet<_> = other.iter().collect();
            let indices = (0..own.len()).filter(|&index| !other.contains(&own[index]));
            indices.collect::<Vec<_>>()
        };
        let (old_changed, new_changed) = (
            changed(&old_prints, &new_prints),
            changed(&new_prints, &old_prints),
        );
        let pairs: Vec<_> = match old_changed.len() == new_changed.len() {
            true => iter::zip(old_changed, new_changed).collect(),
            false => old_changed.into_iter().map(|at| (at, at)).collect(),
        };
        self.steps.push(None);
        for (old_at, new_at) in pairs {
            let compared = self.compare(old[old_at], new.get(new_at).copied().unwrap_or_default());
            compared.map_err(|fault| fault.within(format_args!("[{old_at}]")))?;
        }
        self.steps.pop();
        Ok(())
    }

    fn maps(
        &mut self,
        old: impl Iterator<Item = (&'a [u8], &'a [u8])>,
        new: HashMap<&[u8], &'a [u8]>,
    ) -> Result<(), Fault> {
        for (key, value) in old {
            if let Some(new_value) = new.get(key) {
                let name = text(key);
                self.steps.push(name);
                let compared = self.compare(value, new_value);
                compared.map_err(|it| it.within(format_args!(".{:.64}", name.unwrap_or("_"))))?;
                self.steps.pop();
            } else if self.may_be_unread(value) {
                self.note_dropped(key);
            }
        }
        Ok(())
    }

    /// A field that was read may still be missing: it has another name now, or is skipped when empty.
    /// What became of a buffered one can't be seen.
    fn may_be_unread(&self, value: &[u8]) -> bool {
        let is_empty = matches!(
            Reader(value).item(),
            Ok(Item::Null | Item::Text("") | Item::Array(Some(0)) | Item::Map(Some(0)))
        );
        self.is_among(&self.trace.ignored, value)
            || (!is_empty && self.is_among(&self.trace.buffered, value))
    }

    fn is_among(&self, sorted_offsets: &[usize], value: &[u8]) -> bool {
        (sorted_offsets.binary_search(&self.old.offset(value))).is_ok()
    }

    fn note_dropped(&mut self, key: &'a [u8]) {
        let Some(name) = text(key) else { return };
        let namesakes = self.dropped.iter().filter(|it| it.0 == name).count();
        if self.dropped.len() == MAX_PATHS || namesakes == MAX_PATHS_PER_NAME {
            return;
        }
        let mut path = String::new();
        for step in self.steps.iter().chain([&Some(name)]) {
            let _ = match step {
                Some(key) if path.is_empty() => write!(path, "{key:.64}"),
                Some(key) => write!(path, ".{key:.64}"),
                None => write!(path, "[]"),
            };
        }
        if self.dropped.iter().all(|it| it.1 != path) {
            self.dropped.push((name, path));
        }
    }
}

fn fingerprints(outline: &Outline<'_>, parts: &[&[u8]]) -> Vec<u64> {
    parts.iter().map(|part| outline.fingerprint(part)).collect()
}

fn pairs<T>(mut parts: impl Iterator<Item = T>) -> impl Iterator<Item = (T, T)> {
    iter::from_fn(move || parts.next().zip(parts.next()))
}

fn text(key: &[u8]) -> Option<&str> {
    match Reader(key).item() {
        Ok(Item::Text(text)) => Some(text),
        _ => None,
    }
}
