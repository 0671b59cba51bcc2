//! The values of flags: their limits, their names and lists of them.

use std::collections::HashSet;
use std::hash::Hash;
use std::ops::RangeInclusive;
use std::time::Duration;

use clap::ValueEnum;
use clap::builder::RangedU64ValueParser;

/// A whole number within `range`.
pub fn count(range: RangeInclusive<u64>) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(range)
}

/// A number within `range`, which keeps out NaN and the infinities.
pub fn number(range: RangeInclusive<f64>) -> impl Fn(&str) -> Result<f64, String> + Clone {
    move |text| {
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| {
            format!(
                "expected a number from {} to {}",
                range.start(),
                range.end()
            )
        })
    }
}

/// A number of seconds, from `least` to a day.
pub fn seconds(least: f64) -> impl Fn(&str) -> Result<Duration, String> + Clone {
    move |text| number(least..=86_400.0)(text).map(Duration::from_secs_f64)
}

/// A percentage below 100, with or without its sign, as a fraction.
pub fn percent(text: &str) -> Result<f64, String> {
    number(0.0..=99.0)(text.strip_suffix('%').unwrap_or(text)).map(|percent| percent / 100.0)
}

/// `value` as the command line spells it.
pub fn name(value: &impl ValueEnum) -> String {
    let value = value.to_possible_value().expect("no value is skipped");
    value.get_name().to_owned()
}

/// `values` in their order, without repeats.
pub fn distinct<T: Clone + Eq + Hash>(values: &[T]) -> Vec<T> {
    let mut seen = HashSet::new();
    values
        .iter()
        .filter(|&value| seen.insert(value))
        .cloned()
        .collect()
}
