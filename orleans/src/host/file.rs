//! Settings from a TOML file.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::plan::{GRAIN, Plan};

const MAX_BYTES: u64 = 1 << 20;

pub(super) fn apply(path: &Path, plan: &mut Plan) -> Result<(), String> {
    let text = read(path).map_err(|error| format!("`config`: {}: {error}", path.display()))?;
    let source = Source { path, text: &text };
    // The parser's full message quotes the line, which may hold a password.
    let table = DeTable::parse(&text).map_err(|error| {
        let span = error.span().unwrap_or_default();
        let cause = source.lookalike(span.start).unwrap_or(error.message());
        format!("{}: not valid TOML: {cause}", source.origin(span))
    })?;
    for (key, value) in table.get_ref() {
        let (name, origin) = (key.get_ref(), source.origin(key.span()));
        if name == GRAIN {
            source.apply_grains(value, plan)?;
        } else {
            let is_known = plan.entries().any(|entry| entry.name == name);
            let text = source.scalar(name, value, is_known)?;
            plan.set(name, &text, &origin)?;
        }
    }
    Ok(())
}

struct Source<'a> {
    path: &'a Path,
    text: &'a str,
}

impl Source<'_> {
    fn origin(&self, span: Range<usize>) -> String {
        let before = self.text.bytes().take(span.start);
        let line = 1 + before.filter(|&byte| byte == b'\n').count();
        format!("{}, line {line}", self.path.display())
    }

    /// What a web page or a word processor may have left in the line that holds `offset`.
    fn lookalike(&self, offset: usize) -> Option<&'static str> {
        let (before, after) = self.text.split_at_checked(offset)?;
        let line = [before.rsplit('\n').next()?, after.split('\n').next()?].concat();
        line.split('#').next()?.chars().find_map(|c| match c {
            '\u{a0}' | '\u{202f}' | '\u{3000}' => Some("it has a space that is not a plain one"),
            '\u{200b}' | '\u{feff}' => Some("it has an invisible character"),
            '‘' | '’' | '“' | '”' | '„' => {
                Some("it has curly quotes in place of plain ones")
            }
            _ => None,
        })
    }

    fn apply_grains(&self, grains: &Spanned<DeValue<'_>>, plan: &mut Plan) -> Result<(), String> {
        for (interface, options) in self.table(grains)? {
            let options = self.table(options)?;
            plan.find(interface.get_ref(), &self.origin(interface.span()))?;
            for (key, value) in options {
                let text = self.scalar(key.get_ref(), value, true)?;
                let origin = self.origin(key.span());
                plan.set_for(interface.get_ref(), key.get_ref(), &text, &origin)?;
            }
        }
        Ok(())
    }

    fn table<'v, 'i>(&self, value: &'v Spanned<DeValue<'i>>) -> Result<&'v DeTable<'i>, String> {
        value.get_ref().as_table().ok_or_else(|| {
            let origin = self.origin(value.span());
            format!("{origin}: a grain's options go under [{GRAIN}.INTERFACE]")
        })
    }

    /// A value as a flag would spell it. For an unknown name, the name is the fault to report.
    fn scalar(
        &self,
        name: &str,
        value: &Spanned<DeValue<'_>>,
        is_known: bool,
    ) -> Result<String, String> {
        match value.get_ref() {
            DeValue::String(text) => Ok(text.to_string()),
            DeValue::Boolean(switch) => Ok(switch.to_string()),
            DeValue::Float(number) => Ok(number.as_str().to_owned()),
            DeValue::Integer(number) => Ok(i128::from_str_radix(number.as_str(), number.radix())
                .map_or_else(|_| number.to_string(), |number| number.to_string())),
            _ if !is_known => Ok(String::new()),
            other => Err(format!(
                "{}: `{name}` takes a string, a number or a boolean, and no {}",
                self.origin(value.span()),
                other.type_str(),
            )),
        }
    }
}

fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    (File::open(path)?.take(MAX_BYTES + 1)).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(io::Error::other("it is larger than 1 MiB"));
    }
    decode(&bytes).ok_or_else(|| io::Error::other("it is not text; save it as UTF-8"))
}

/// Takes UTF-8, and the marked UTF-16 that Windows PowerShell's `>` writes.
fn decode(bytes: &[u8]) -> Option<String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
        (pairs, []) => char::decode_utf16(pairs.iter().copied().map(unit))
            .map(Result::ok)
            .collect(),
        _ => None,
    };
    let text: String = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => str::from_utf8(rest).ok()?.to_owned(),
    };
    (!text.contains('\0')).then_some(text)
}
