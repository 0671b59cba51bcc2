//! One report, written as terminal text, Markdown, JSON or a self-contained HTML page.
//!
//! A subcommand flattens [`Output`] into its flags, fills a [`Report`] and publishes it.

pub mod figure;
mod html;
mod output;
mod plot;
mod table;
mod text;

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

pub use output::Output;
pub use plot::{Interval, IntervalPlot, LinePlot};
pub use table::Table;
pub use text::printable;

use crate::machine::Machine;

/// Raised when a JSON field changes its meaning or goes away. New fields don't raise it.
const SCHEMA: u32 = 1;

/// What a benchmark found.
#[derive(Debug)]
pub struct Report {
    title: String,
    machine: Machine,
    blocks: Vec<Block>,
    fields: BTreeMap<&'static str, Value>,
}

#[derive(Debug)]
enum Block {
    Note(String),
    Table(Table),
    Svg(String),
}

impl Report {
    /// An empty report about this machine.
    pub fn new(title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            machine: Machine::detect(),
            blocks: Vec::new(),
            fields: BTreeMap::from([("results", Value::Array(Vec::new()))]),
        }
    }

    /// Appends a paragraph.
    pub fn note(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Note(text.into()));
    }

    /// Appends a table.
    pub fn table(&mut self, table: Table) {
        self.blocks.push(Block::Table(table));
    }

    /// Appends a line plot, which only the HTML page shows.
    pub fn lines(&mut self, plot: &LinePlot) -> Result<()> {
        self.blocks.extend(plot.svg()?.map(Block::Svg));
        Ok(())
    }

    /// Appends a plot of intervals, which only the HTML page shows.
    pub fn intervals(&mut self, plot: &IntervalPlot) -> Result<()> {
        self.blocks.extend(plot.svg()?.map(Block::Svg));
        Ok(())
    }

    /// Sets the JSON's `results`. Give each a `name`. A NaN is written as `null`.
    pub fn results(&mut self, results: &[impl Serialize]) -> Result<()> {
        self.field("results", results)
    }

    /// Sets another top-level field of the JSON, such as `settings`.
    pub fn field(&mut self, name: &'static str, value: impl Serialize) -> Result<()> {
        self.fields.insert(name, serde_json::to_value(value)?);
        Ok(())
    }

    fn json(&self) -> Result<String> {
        #[derive(Serialize)]
        struct Document<'a> {
            schema: u32,
            machine: &'a Machine,
            #[serde(flatten)]
            fields: &'a BTreeMap<&'static str, Value>,
        }
        let document = Document {
            schema: SCHEMA,
            machine: &self.machine,
            fields: &self.fields,
        };
        Ok(serde_json::to_string_pretty(&document)? + "\n")
    }

    fn terminal(&self) -> String {
        let title = format!(
            "{}\n{}",
            printable(&self.title),
            printable(&self.machine.to_string())
        );
        self.paragraphs(title, printable, Table::terminal)
    }

    fn markdown(&self) -> String {
        let machine = text::markdown(&self.machine.to_string());
        let title = format!("### {}\n\n{machine}", text::markdown(&self.title));
        self.paragraphs(title, text::markdown, Table::markdown)
    }

    fn paragraphs(
        &self,
        title: String,
        note: fn(&str) -> String,
        table: fn(&Table) -> String,
    ) -> String {
        let blocks = self.blocks.iter().filter_map(|block| match block {
            Block::Note(text) => Some(note(text)),
            Block::Table(rows) => Some(table(rows)),
            Block::Svg(_) => None,
        });
        [title]
            .into_iter()
            .chain(blocks)
            .collect::<Vec<_>>()
            .join("\n\n")
            + "\n"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LABEL: &str = "<script>alert(1)</script> | *x* \u{1b}[2J";

    fn labelled_everywhere() -> Report {
        let mut report = Report::new(LABEL);
        report.note(LABEL);
        let mut table = Table::new([LABEL, "rate"]);
        table.row([LABEL, "1"]);
        report.table(table);
        let lines = LinePlot::new(LABEL, LABEL, LABEL).series(LABEL, [(1.0, 2.0), (2.0, 3.0)]);
        report.lines(&lines).unwrap();
        let interval = Interval {
            estimate: 1.0,
            low: 0.9,
            high: 1.1,
        };
        let intervals = IntervalPlot::new(LABEL, LABEL)
            .row(LABEL, interval)
            .mark(LABEL, 0.95);
        report.intervals(&intervals).unwrap();
        report
    }

    #[test]
    fn labels_stay_text_in_every_format() {
        let report = labelled_everywhere();
        let page = html::page(&report);
        assert_eq!(page.matches("<svg").count(), 2);
        assert!(!page.contains("<script") && page.contains("&lt;script&gt;"));
        assert!(
            report
                .markdown()
                .contains(r"\<script\>alert(1)\</script\> \| \*x\*")
        );
        for text in [page, report.markdown(), report.terminal()] {
            assert!(!text.contains('\u{1b}'));
        }
    }

    #[test]
    fn plots_survive_missing_and_degenerate_data() {
        let mut report = Report::new("plots");
        report
            .lines(&LinePlot::latencies("empty").series("none", []))
            .unwrap();
        assert!(report.blocks.is_empty());
        let points = [(1.0, 0.0), (1.0, 5.0), (2.0, f64::NAN)];
        report
            .lines(&LinePlot::latencies("one point").series("one", points))
            .unwrap();
        let unbounded = Interval {
            estimate: 1.0,
            low: 0.0,
            high: f64::INFINITY,
        };
        report
            .intervals(&IntervalPlot::new("open", "ratio").row("row", unbounded))
            .unwrap();
        assert_eq!(report.blocks.len(), 2);
    }
}
