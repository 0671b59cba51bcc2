//! How the values of settings are spelt.

use std::num::IntErrorKind;
use std::time::Duration;

use orleans_core::cpus::CpuSet;
use orleans_core::queue::QueueKind;

/// What a setting's values look like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// `true` or `false`.
    Switch,
    /// A number.
    Number,
    /// Anything else, with a word for it.
    Text(&'static str),
}

/// One way of spelling values.
pub trait Text {
    /// What is spelt.
    type Value;
    /// What it looks like.
    const FORM: Form;

    /// Reads a value, or says what one should look like.
    fn read(text: &str) -> Result<Self::Value, String>;
    /// Spells a value, unless it stands for "not set".
    fn show(value: &Self::Value) -> Option<String>;
}

impl<T: Text> Text for Option<T> {
    type Value = Option<T::Value>;
    const FORM: Form = T::FORM;

    fn read(text: &str) -> Result<Self::Value, String> {
        T::read(text).map(Some)
    }

    fn show(value: &Self::Value) -> Option<String> {
        T::show(value.as_ref()?)
    }
}

macro_rules! displayed {
    ($($type:ty: $form:expr, $read:expr;)*) => {$(
        impl Text for $type {
            type Value = Self;
            const FORM: Form = $form;

            fn read(text: &str) -> Result<Self, String> {
                $read(text)
            }

            fn show(value: &Self) -> Option<String> {
                Some(value.to_string())
            }
        }
    )*};
}

displayed! {
    bool: Form::Switch, switch;
    u32: Form::Number, number;
    usize: Form::Number, number;
    f64: Form::Number, |text: &str| text.parse().map_err(|_| format!("`{text}` is not a number like 0.01"));
    String: Form::Text("TEXT"), |text: &str| Ok(text.to_owned());
    QueueKind: Form::Text("KIND"), |text: &str| parsed(&text.to_ascii_lowercase());
    CpuSet: Form::Text("CPUS"), parsed;
}

fn parsed<T: std::str::FromStr<Err: ToString>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: T::Err| error.to_string())
}

fn switch(text: &str) -> Result<bool, String> {
    match &*text.to_ascii_lowercase() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err(format!("`{text}` is neither `true` nor `false`")),
    }
}

fn number<T: TryFrom<u64>>(text: &str) -> Result<T, String> {
    let too_large = || format!("{text} is too large");
    match text.replace('_', "").parse::<u64>() {
        Ok(number) => number.try_into().map_err(|_| too_large()),
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => Err(too_large()),
        Err(_) => Err(format!(
            "`{text}` is not a whole number like 0, 8 or 65_536"
        )),
    }
}

impl Text for Duration {
    type Value = Self;
    const FORM: Form = Form::Text("TIME");

    fn read(text: &str) -> Result<Self, String> {
        // In lower case, or `5M` would be five months.
        humantime::parse_duration(&text.to_lowercase()).map_err(|error| match error {
            humantime::DurationError::NumberOverflow => format!("{text} is out of range"),
            _ => format!("`{text}` is not a time with a unit, like 500ms, 30s or 2m"),
        })
    }

    fn show(value: &Self) -> Option<String> {
        Some(humantime::format_duration(*value).to_string())
    }
}

/// A `usize` that counts bytes, and may have a unit.
pub struct Bytes;

const UNITS: [(&str, usize); 8] = [
    ("GiB", 1 << 30),
    ("MiB", 1 << 20),
    ("KiB", 1 << 10),
    ("B", 1),
    ("", 1),
    ("kB", 1_000),
    ("MB", 1_000_000),
    ("GB", 1_000_000_000),
];

impl Text for Bytes {
    type Value = usize;
    const FORM: Form = Form::Text("SIZE");

    fn read(text: &str) -> Result<usize, String> {
        let (count, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let unit = UNITS.iter().find(|it| it.0.eq_ignore_ascii_case(unit));
        let (Ok(count), Some((_, scale))) = (number::<usize>(count.trim_end()), unit) else {
            return Err(format!("`{text}` is not a size like 4096, 64KiB or 16MiB"));
        };
        (count.checked_mul(*scale)).ok_or_else(|| format!("{text} is too large"))
    }

    fn show(&bytes: &usize) -> Option<String> {
        let (unit, scale) = UNITS.iter().find(|(_, scale)| bytes % scale == 0)?;
        Some(format!("{}{unit}", bytes / scale))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_need_a_unit() {
        for (text, millis) in [
            ("30s", 30_000),
            ("30 s", 30_000),
            ("30 seconds", 30_000),
            ("2m", 120_000),
            ("2M", 120_000),
            ("1.5s", 1_500),
            ("1h 30min", 5_400_000),
            ("250ms", 250),
        ] {
            assert_eq!(Duration::read(text), Ok(Duration::from_millis(millis)));
        }
        for text in ["30", "s", "-1s", "1,5s", "00:30", "99999999999999999999h"] {
            assert!(Duration::read(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes_are_shown_as_they_can_be_read() {
        for (text, bytes, shown) in [
            ("4096", 4096, "4KiB"),
            ("16 mib", 16 << 20, "16MiB"),
            ("1kB", 1000, "1000B"),
        ] {
            assert_eq!(Bytes::read(text), Ok(bytes));
            assert_eq!(Bytes::show(&bytes).unwrap(), shown);
            assert_eq!(Bytes::read(shown), Ok(bytes));
        }
        for text in ["16M", "MiB", "1.5MiB", "-1", "99999999999GiB"] {
            assert!(Bytes::read(text).is_err(), "{text}");
        }
    }

    #[test]
    fn ambiguous_numbers_are_refused() {
        assert_eq!(usize::read("65_536"), Ok(65_536));
        for text in ["1,000", "1.000", "1e3", "-1", "4294967296"] {
            assert!(u32::read(text).is_err(), "{text}");
        }
    }
}
