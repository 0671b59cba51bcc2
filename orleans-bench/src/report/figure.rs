//! Numbers as a table shows them: about three digits, and a dash for what wasn't measured.

const MISSING: &str = "-";

/// `1234567.0` as `1.23 M`.
pub fn count(value: f64) -> String {
    scaled(value, &[("", 1.0), (" k", 1e3), (" M", 1e6), (" G", 1e9)])
}

/// `1500.0` nanoseconds as `1.50 µs`.
pub fn nanos(value: f64) -> String {
    scaled(
        value,
        &[(" ns", 1.0), (" µs", 1e3), (" ms", 1e6), (" s", 1e9)],
    )
}

/// `1500.0` microseconds as `1.50 ms`.
pub fn micros(value: f64) -> String {
    nanos(value * 1e3)
}

/// `2.5e6` bytes as `2.50 MB`.
pub fn bytes(value: f64) -> String {
    scaled(
        value,
        &[(" B", 1.0), (" kB", 1e3), (" MB", 1e6), (" GB", 1e9)],
    )
}

/// `1.234` with two decimals.
pub fn decimal(value: f64) -> String {
    finite(value, format!("{value:.2}"))
}

/// The fraction `0.123` as `12.3%`.
pub fn percent(fraction: f64) -> String {
    finite(fraction, format!("{:.1}%", fraction * 100.0))
}

/// An `error` of 5 around the `value` 200 as `±2.5%`.
pub fn margin(error: f64, value: f64) -> String {
    let fraction = error / value;
    finite(fraction, format!("±{}", percent(fraction)))
}

/// The ratio `0.9` as `-10.0%`.
pub fn change(ratio: f64) -> String {
    finite(ratio, format!("{:+.1}%", (ratio - 1.0) * 100.0))
}

/// The ratio `1.5` as `1.50×`.
pub fn times(ratio: f64) -> String {
    finite(ratio, format!("{ratio:.2}×"))
}

fn finite(value: f64, shown: String) -> String {
    if value.is_finite() {
        shown
    } else {
        MISSING.to_owned()
    }
}

fn scaled(value: f64, units: &[(&str, f64)]) -> String {
    // 999.5 rounds to four digits, so it already takes the next unit.
    let fitting = units.iter().rfind(|(_, size)| value.abs() >= size * 0.9995);
    let (unit, size) = fitting.unwrap_or(&units[0]);
    let number = value / size;
    let decimals = match number.abs() {
        whole if *size == 1.0 && whole.fract() == 0.0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    finite(value, format!("{number:.decimals$}{unit}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_three_digits_across_unit_boundaries() {
        let shown = [0.0, 0.25, 7.0, 999.0, 999.7, 12_340.0, 1e6, f64::NAN].map(count);
        assert_eq!(
            shown,
            ["0", "0.25", "7", "999", "1.00 k", "12.3 k", "1.00 M", "-"]
        );
        assert_eq!(micros(1500.0), "1.50 ms");
    }

    #[test]
    fn a_margin_that_one_round_cannot_give_is_a_dash() {
        assert_eq!(margin(5.0, 200.0), "±2.5%");
        assert_eq!(margin(f64::INFINITY, 200.0), "-");
    }
}
