//! The check that every numeric setting goes through.

use std::cmp::Ordering;
use std::fmt::Debug;
use std::ops::RangeInclusive;

use orleans_core::{Error, ErrorKind, Result};

/// Fails as `Config`, naming the setting, if `value` is outside `range`.
pub(crate) fn check_range<T: PartialOrd + Debug>(
    name: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<()> {
    let (side, bound) = match range.into_inner() {
        (least, _) if value.partial_cmp(&least).is_none_or(Ordering::is_lt) => ("least", least),
        (_, most) if value > most => ("most", most),
        _ => return Ok(()),
    };
    let message = format_args!("`{name}` is {value:?}, but must be at {side} {bound:?}");
    Err(Error::not_run(ErrorKind::Config, message))
}
