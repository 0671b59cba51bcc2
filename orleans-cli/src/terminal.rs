//! Output that is safe for a terminal, whatever a silo or a grain has sent.

use std::fmt::Write as _;
use std::io::{self, Write};

use console::{Alignment, measure_text_width, pad_str};
use serde::Serialize;

/// Whether `c` can command a terminal, break a line or reorder the text around it.
fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line of plain text.
pub(crate) fn escaped(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    line
}

pub(crate) fn to_json(value: &impl Serialize) -> String {
    escape_json(serde_json::to_string(value))
}

pub(crate) fn to_pretty_json(value: &impl Serialize) -> String {
    escape_json(serde_json::to_string_pretty(value))
}

/// JSON itself escapes only what is below a space. What is left stands inside strings.
fn escape_json(json: serde_json::Result<String>) -> String {
    let mut safe = String::new();
    for c in json.expect("every map that is shown has text keys").chars() {
        if c != '\n' && is_unsafe(c) {
            let _ = write!(safe, "\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    safe
}

/// Unlike `println!`, it doesn't panic when the reader has gone.
pub(crate) fn print(lines: impl IntoIterator<Item = String>) -> io::Result<()> {
    let mut out = io::stdout().lock();
    (lines.into_iter()).try_for_each(|line| writeln!(out, "{line}"))
}

/// Lines up rows under a header. The first `words` columns are text, and the others numbers.
pub(crate) fn table<const N: usize>(
    header: [&str; N],
    words: usize,
    rows: impl IntoIterator<Item = [String; N]>,
) -> Vec<String> {
    let rows = rows.into_iter().map(|row| row.map(|cell| escaped(&cell)));
    let rows: Vec<_> = [header.map(str::to_owned)]
        .into_iter()
        .chain(rows)
        .collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        let cells = rows.iter().map(|row| measure_text_width(&row[column]));
        cells.max().unwrap_or(0)
    });
    let line = |row: &[String; N]| {
        let cells = row
            .iter()
            .zip(widths)
            .enumerate()
            .map(|(column, (cell, width))| {
                let side = if column < words {
                    Alignment::Left
                } else {
                    Alignment::Right
                };
                pad_str(cell, width, side, None).into_owned()
            });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}
