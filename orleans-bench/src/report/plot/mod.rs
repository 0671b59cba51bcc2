//! Plots as inline SVG. The SVG back end escapes every label.

mod intervals;
mod lines;

use anyhow::Result;
use plotters::coord::Shift;
use plotters::prelude::*;

pub use intervals::{Interval, IntervalPlot};
pub use lines::LinePlot;

use super::{figure, printable};

const WIDTH: u32 = 900;
const INK: RGBColor = RGBColor(0x1c, 0x21, 0x28);
const GRID: RGBColor = RGBColor(0xe3, 0xe7, 0xeb);
/// Paul Tol's muted scheme, which readers with any common colour blindness can tell apart.
const COLORS: [RGBColor; 9] = [
    RGBColor(0x33, 0x22, 0x88),
    RGBColor(0xcc, 0x66, 0x77),
    RGBColor(0x11, 0x77, 0x33),
    RGBColor(0x88, 0xcc, 0xee),
    RGBColor(0x88, 0x22, 0x55),
    RGBColor(0xdd, 0xcc, 0x77),
    RGBColor(0x44, 0xaa, 0x99),
    RGBColor(0x99, 0x99, 0x33),
    RGBColor(0xaa, 0x44, 0x99),
];

fn font(size: u32) -> TextStyle<'static> {
    ("sans-serif", size).into_font().color(&INK)
}

fn draw(
    title: &str,
    height: u32,
    paint: impl FnOnce(DrawingArea<SVGBackend<'_>, Shift>) -> Result<()>,
) -> Result<Option<String>> {
    let mut svg = String::new();
    {
        let page = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
        let (heading, body) = page.split_vertically(30);
        heading.draw_text(&printable(title), &font(20), (0, 4))?;
        paint(body)?;
        page.present()?;
    }
    Ok(Some(svg))
}

/// A figure without the zeros that a tick doesn't need.
fn short(value: f64) -> String {
    without_zeros(&figure::count(value))
}

fn without_zeros(figure: &str) -> String {
    let (number, unit) = figure.split_at(figure.find(' ').unwrap_or(figure.len()));
    if !number.contains('.') {
        return figure.to_owned();
    }
    number
        .trim_end_matches('0')
        .trim_end_matches('.')
        .to_owned()
        + unit
}

fn extremes(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::MAX, f64::MIN), |(low, high), value| {
        (low.min(value), high.max(value))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn ticks_have_no_needless_zeros() {
        // A logarithmic axis gives back a little more or less than it was given.
        let ticks = [64.000_000_1, 7.999_999_9, 100.0, 0.5, 1500.0, 2e4].map(super::short);
        assert_eq!(ticks, ["64", "8", "100", "0.5", "1.5 k", "20 k"]);
    }
}
