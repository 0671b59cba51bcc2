//! The rows of a run, and their ratios beside the floors and goals.

use std::time::Duration;

use anyhow::Result;
use orleans_bench::load::Load;
use orleans_bench::report::{Interval, Report, Table, figure};
use orleans_bench::rounds::{self, Series};
use serde::Serialize;

use super::sql::Tuning;

pub(crate) struct Results {
    round: Duration,
    series: Vec<Series>,
    ratios: Vec<Ratio>,
}

#[derive(Serialize)]
struct Ratio {
    name: String,
    reference: String,
    #[serde(flatten)]
    interval: Interval,
    floor: Option<f64>,
    goal: Option<f64>,
    pool: Option<Tuning>,
}

/// The least ratio that is acceptable, and the one that is aimed at.
pub(crate) type Aims = (Option<f64>, Option<f64>);

pub(crate) struct Sides {
    pub(crate) ours: Load,
    pub(crate) baseline: Load,
    /// Ours again, with ten times the data.
    pub(crate) large: Option<Load>,
    pub(crate) pool: Option<Tuning>,
}

impl Ratio {
    fn of(series: &Series, reference: &Series, (floor, goal): Aims) -> Self {
        Self {
            name: series.name.clone(),
            reference: reference.name.clone(),
            interval: series.ratio_to(reference),
            floor,
            goal,
            pool: None,
        }
    }
}

impl Results {
    pub(crate) fn in_rounds_of(round: Duration) -> Self {
        Self {
            round,
            series: Vec::new(),
            ratios: Vec::new(),
        }
    }
    /// Adds rows that have no baseline.
    pub(crate) fn add(&mut self, series: Vec<Series>) {
        self.series.extend(series);
    }

    pub(crate) fn measure(
        &mut self,
        name: &str,
        aims: Aims,
        sides: Sides,
        time: Duration,
    ) -> Result<()> {
        let loads = [("", sides.ours), ("-baseline", sides.baseline)].into_iter();
        let loads = loads.chain(sides.large.map(|large| ("-large", large)));
        let loads = loads.map(|(side, load)| (format!("{name}{side}"), load.without_failures()));
        let series = rounds::interleave_in(self.round, loads.collect(), time)?;
        self.ratios.push(Ratio {
            pool: sides.pool,
            ..Ratio::of(&series[0], &series[1], aims)
        });
        let same_cost = |large| Ratio::of(large, &series[0], (None, Some(1.0)));
        self.ratios.extend(series.get(2).map(same_cost));
        self.series.extend(series);
        Ok(())
    }

    pub(crate) fn describe(&self, report: &mut Report) -> Result<()> {
        if self.series.is_empty() {
            return Ok(());
        }
        rounds::describe(&self.series, report)?;
        let mut table = Table::new([
            "over its baseline",
            "ratio",
            "95% interval",
            "floor",
            "goal",
            "best pool",
        ]);
        let times = |ratio: Option<f64>| figure::times(ratio.unwrap_or(f64::NAN));
        for ratio in &self.ratios {
            let [estimate, low, high] = {
                let it = &ratio.interval;
                [it.estimate, it.low, it.high].map(figure::times)
            };
            let pool = ratio.pool.as_ref();
            table.row([
                ratio.name.clone(),
                estimate,
                format!("{low} to {high}"),
                times(ratio.floor),
                times(ratio.goal),
                figure::count(pool.map_or(f64::NAN, |it| it.best as f64)),
            ]);
            if let Some(pool) = pool {
                let tried = pool.calls_per_s.iter();
                let tried = tried.map(|(size, &rate)| format!("{size}: {}", figure::count(rate)));
                let (name, tried) = (&ratio.reference, Vec::from_iter(tried).join(", "));
                report.note(format!("{name}, calls/s by pool size: {tried}."));
            }
        }
        report.table(table);
        if self.ratios.iter().any(|it| it.name.ends_with("-large")) {
            report.note("The baseline of a large map is the `DurableMap` of a tenth its size.");
        }
        report.field("ratios", &self.ratios)
    }
}
