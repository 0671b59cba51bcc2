//! The report as one page that needs no script, font or other file.

use super::{Block, Report, text};

const STYLE: &str = "\
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2128; background: #fff; max-width: 76rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; margin: 0; overflow-wrap: anywhere }
p { max-width: 56rem; overflow-wrap: anywhere }
.machine { color: #59636e; margin-top: 0 }
.table { overflow-x: auto; margin: 1.25rem 0 }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .6rem; text-align: right; border-bottom: 1px solid #d8dee4 }
td { white-space: nowrap }
th { vertical-align: bottom; border-bottom-color: #1c2128 }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
figure { margin: 1.5rem 0 }
svg { max-width: 100%; height: auto }";

pub(super) fn page(report: &Report) -> String {
    let title = text::html(&report.title);
    let machine = text::html(&report.machine.to_string());
    let body: String = report.blocks.iter().map(element).collect();
    format!(
        r#"<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
{STYLE}
</style>
<h1>{title}</h1>
<p class="machine">{machine}</p>
{body}</html>
"#
    )
}

fn element(block: &Block) -> String {
    match block {
        Block::Note(note) => format!("<p>{}</p>\n", text::html(note)),
        Block::Table(table) => format!("<div class=\"table\">{}</div>\n", table.html()),
        Block::Svg(svg) => format!("<figure>{svg}</figure>\n"),
    }
}
