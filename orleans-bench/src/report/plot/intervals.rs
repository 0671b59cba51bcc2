//! Plots of estimates with their confidence intervals.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{COLORS, GRID, draw, extremes, font, short};
use crate::report::printable;

/// An estimate and the range it is known to lie in.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Interval {
    /// The best guess.
    pub estimate: f64,
    /// The lower bound.
    pub low: f64,
    /// The upper bound, which may be infinite.
    pub high: f64,
}

/// Named intervals above one axis, with vertical marks to read them against.
#[derive(Debug)]
pub struct IntervalPlot {
    title: String,
    axis: String,
    rows: Vec<(String, Interval)>,
    marks: Vec<(String, f64)>,
}

impl IntervalPlot {
    /// A plot without rows.
    pub fn new(title: &str, axis: &str) -> Self {
        Self {
            title: title.to_owned(),
            axis: printable(axis),
            rows: Vec::new(),
            marks: Vec::new(),
        }
    }

    /// Adds an interval below the others, unless it has no estimate.
    pub fn row(mut self, name: &str, interval: Interval) -> Self {
        if interval.estimate.is_finite() {
            self.rows.push((printable(name), interval));
        }
        self
    }

    /// Adds a vertical line at `value`.
    pub fn mark(mut self, name: &str, value: f64) -> Self {
        self.marks.push((printable(name), value));
        self
    }

    pub(crate) fn svg(&self) -> Result<Option<String>> {
        if self.rows.is_empty() {
            return Ok(None);
        }
        let bounds = self
            .rows
            .iter()
            .flat_map(|(_, row)| [row.low, row.estimate, row.high]);
        let marks = self.marks.iter().map(|mark| mark.1);
        let (low, high) = extremes(bounds.chain(marks).filter(|value| value.is_finite()));
        let padding = if high > low { (high - low) * 0.08 } else { 1.0 };
        let (low, high) = (low - padding, high + padding);
        let top = self.rows.len() as f64;

        draw(&self.title, 130 + 32 * self.rows.len() as u32, |body| {
            let mut chart = ChartBuilder::on(&body)
                .margin(10)
                .margin_top(45)
                .margin_left(190)
                .margin_right(30)
                .x_label_area_size(45)
                .build_cartesian_2d(low..high, 0.0..top)?;
            chart
                .configure_mesh()
                .disable_y_mesh()
                .max_light_lines(0)
                .bold_line_style(GRID)
                .label_style(font(15))
                .x_desc(&self.axis)
                .x_label_formatter(&|&x| short(x))
                .draw()?;
            let label = |name: &str, at, offset, across| {
                let style = font(15).pos(Pos::new(across, VPos::Center));
                EmptyElement::at(at) + Text::new(name.to_owned(), offset, style)
            };
            let area = chart.plotting_area();
            for (index, (name, x)) in self.marks.iter().enumerate() {
                area.draw(&PathElement::new([(*x, 0.0), (*x, top)], COLORS[1]))?;
                // Staggered, so that the names of close marks don't overlap.
                let lift = 10 + 16 * (index as i32 % 2);
                area.draw(&label(name, (*x, top), (0, -lift), HPos::Center))?;
            }
            for (index, (name, row)) in self.rows.iter().enumerate() {
                let y = top - index as f64 - 0.5;
                let ends = [(row.low.max(low), y), (row.high.min(high), y)];
                area.draw(&PathElement::new(ends, COLORS[0].stroke_width(3)))?;
                area.draw(&Circle::new((row.estimate, y), 5, COLORS[0].filled()))?;
                area.draw(&label(name, (low, y), (-10, 0), HPos::Right))?;
            }
            Ok(())
        })
    }
}
