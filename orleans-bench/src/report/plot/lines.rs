//! Line plots: sweeps and latency distributions.

use std::ops::Range;

use anyhow::Result;
use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{COLORS, GRID, INK, WIDTH, draw, extremes, font, short, without_zeros};
use crate::report::{figure, printable};

const LEGEND_WIDTH: u32 = 210;

/// Lines against two axes, with a legend.
#[derive(Debug)]
pub struct LinePlot {
    title: String,
    x: Axis,
    y: Axis,
    series: Vec<(String, Vec<(f64, f64)>)>,
    marks: Vec<(String, f64)>,
}

#[derive(Debug)]
struct Axis {
    label: String,
    logarithmic: bool,
    tick: fn(f64) -> String,
}

impl Axis {
    fn new(label: &str) -> Self {
        Self {
            label: printable(label),
            logarithmic: false,
            tick: short,
        }
    }

    fn place(&self, value: f64) -> f64 {
        if self.logarithmic {
            value.log10()
        } else {
            value
        }
    }

    fn name(&self, place: f64) -> String {
        (self.tick)(if self.logarithmic {
            10_f64.powf(place)
        } else {
            place
        })
    }

    /// The range that holds all `places`, and its ticks.
    fn span(&self, places: impl Iterator<Item = f64>) -> Span {
        let (low, high) = extremes(places);
        if self.logarithmic {
            let (low, high) = (low.floor(), high.ceil().max(low.floor() + 1.0));
            return Span {
                range: low..high,
                ticks: (low as i32..=high as i32).map(f64::from).collect(),
            };
        }
        let range = low.min(0.0)..if high > 0.0 { high * 1.05 } else { 1.0 };
        let ticks = RangedCoordf64::from(range.clone()).key_points(8);
        Span { range, ticks }
    }
}

/// A stretch of an axis with ticks of our choosing.
struct Span {
    range: Range<f64>,
    ticks: Vec<f64>,
}

impl Ranged for Span {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, pixels: (i32, i32)) -> i32 {
        RangedCoordf64::from(self.range()).map(value, pixels)
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if hint.weight().allow_light_points() {
            Vec::new()
        } else {
            self.ticks.clone()
        }
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

impl LinePlot {
    /// A plot with linear axes that start at zero.
    pub fn new(title: &str, x_label: &str, y_label: &str) -> Self {
        Self {
            title: title.to_owned(),
            x: Axis::new(x_label),
            y: Axis::new(y_label),
            series: Vec::new(),
            marks: Vec::new(),
        }
    }

    /// A plot of latency against percentile, for series from
    /// [`Latencies::curve`](crate::latency::Latencies::curve).
    pub fn latencies(title: &str) -> Self {
        let mut plot = Self::new(title, "percentile", "latency").log_x().log_y();
        plot.x.tick = |one_in| format!("{}%", (1e6 - 1e6 / one_in).round() / 1e4);
        plot.y.tick = |micros| without_zeros(&figure::micros(micros));
        plot
    }

    /// Makes the horizontal axis logarithmic.
    pub fn log_x(mut self) -> Self {
        self.x.logarithmic = true;
        self
    }

    /// Makes the vertical axis logarithmic.
    pub fn log_y(mut self) -> Self {
        self.y.logarithmic = true;
        self
    }

    /// Adds a line through `points`. Points that the axes cannot show are left out.
    pub fn series(mut self, name: &str, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        self.series
            .push((printable(name), points.into_iter().collect()));
        self
    }

    /// Adds an upright line at `x`, with a number that the legend explains.
    pub fn mark(mut self, name: &str, x: f64) -> Self {
        self.marks.push((printable(name), x));
        self
    }

    pub(crate) fn svg(&self) -> Result<Option<String>> {
        let placed = |points: &[(f64, f64)]| -> Vec<(f64, f64)> {
            let placed = points
                .iter()
                .map(|&(x, y)| (self.x.place(x), self.y.place(y)));
            placed
                .filter(|(x, y)| x.is_finite() && y.is_finite())
                .collect()
        };
        let lines: Vec<_> = self
            .series
            .iter()
            .map(|(_, points)| placed(points))
            .collect();
        if lines.iter().all(Vec::is_empty) {
            return Ok(None);
        }
        let mut xs: Vec<f64> = lines.iter().flatten().map(|point| point.0).collect();
        xs.sort_by(f64::total_cmp);
        xs.dedup();
        // A sweep over a few values, such as producer counts, is labelled with those values.
        let is_sweep = (2..=10).contains(&xs.len());
        let x_span = if is_sweep {
            Span {
                range: xs[0]..xs[xs.len() - 1],
                ticks: xs,
            }
        } else {
            self.x.span(xs.into_iter())
        };
        let y_span = self.y.span(lines.iter().flatten().map(|point| point.1));
        let (x_range, y_range) = (x_span.range(), y_span.range());

        draw(&self.title, 420, |body| {
            let (plot, legend) = body.split_horizontally(WIDTH - LEGEND_WIDTH);
            let mut chart = ChartBuilder::on(&plot)
                .margin(10)
                .margin_right(30)
                .x_label_area_size(45)
                .y_label_area_size(75)
                .build_cartesian_2d(x_span, y_span)?;
            chart
                .configure_mesh()
                .bold_line_style(GRID)
                .label_style(font(15))
                .x_desc(&self.x.label)
                .y_desc(&self.y.label)
                .x_label_formatter(&|&x| self.x.name(x))
                .y_label_formatter(&|&y| self.y.name(y))
                .draw()?;
            for (index, (line, (name, _))) in lines.iter().zip(&self.series).enumerate() {
                let style = COLORS[index % COLORS.len()].filled().stroke_width(2);
                let points = LineSeries::new(line.iter().copied(), style);
                chart.draw_series(points.point_size(if is_sweep { 3 } else { 0 }))?;
                let y = 18 + 22 * index as i32;
                legend.draw(&PathElement::new([(0, y), (20, y)], style.stroke_width(4)))?;
                legend.draw_text(
                    name,
                    &font(16).pos(Pos::new(HPos::Left, VPos::Center)),
                    (28, y),
                )?;
            }
            for (index, (name, x)) in self.marks.iter().enumerate() {
                let x = self.x.place(*x).clamp(x_range.start, x_range.end);
                let (top, number) = ((x, y_range.end), index + 1);
                let upright = PathElement::new([(x, y_range.start), top], INK.mix(0.5));
                // Numbers take turns at three heights, since marks may be close together.
                let label = Text::new(number.to_string(), (4, 15 * (index as i32 % 3)), font(15));
                chart.plotting_area().draw(&upright)?;
                chart
                    .plotting_area()
                    .draw(&(EmptyElement::at(top) + label))?;
                let y = 18 + 22 * (self.series.len() + index) as i32;
                legend.draw_text(&format!("{number}: {name}"), &font(16), (0, y))?;
            }
            Ok(())
        })
    }
}
