//! A scrape's readings, which `prometheus-client` writes in Prometheus's text format.

use std::fmt;
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

pub(super) const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

/// Pairs of a name and a value.
type Labels<'a> = &'a [(&'static str, &'a str)];

#[derive(Debug, Default)]
pub(super) struct Page(Vec<Family>);

/// One metric and its samples.
#[derive(Debug)]
pub(super) struct Family {
    kind: MetricType,
    name: &'static str,
    help: &'static str,
    samples: Vec<(Vec<(&'static str, String)>, Reading)>,
}

#[derive(Debug)]
enum Reading {
    Count(u64),
    Seconds(f64),
    /// The sum, the count, and each bucket's bound with what it has that the one before lacks.
    Distribution(f64, u64, Vec<(f64, u64)>),
}

impl Page {
    /// The library adds the `_total` of its `name` itself.
    pub(super) fn counter(&mut self, name: &'static str, help: &'static str) -> &mut Family {
        self.family(MetricType::Counter, name.trim_end_matches("_total"), help)
    }

    pub(super) fn gauge(&mut self, name: &'static str, help: &'static str) -> &mut Family {
        self.family(MetricType::Gauge, name, help)
    }

    pub(super) fn histogram(&mut self, name: &'static str, help: &'static str) -> &mut Family {
        self.family(MetricType::Histogram, name, help)
    }

    fn family(&mut self, kind: MetricType, name: &'static str, help: &'static str) -> &mut Family {
        let samples = Vec::new();
        self.0.push_mut(Family {
            kind,
            name,
            help,
            samples,
        })
    }

    pub(super) fn into_text(self) -> String {
        let mut registry = Registry::with_prefix("orleans");
        registry.register_collector(Box::new(self));
        let mut text = String::new();
        prometheus_text::encode(&mut text, &registry).expect("a `String` takes any text");
        text
    }
}

impl Collector for Page {
    fn encode(&self, mut page: DescriptorEncoder<'_>) -> fmt::Result {
        for Family {
            kind,
            name,
            help,
            samples,
        } in &self.0
        {
            let mut family = page.encode_descriptor(name, help, None, *kind)?;
            for (labels, reading) in samples {
                match labels.is_empty() {
                    true => reading.encode(*kind, &mut family)?,
                    false => reading.encode(*kind, &mut family.encode_family(labels)?)?,
                }
            }
        }
        Ok(())
    }
}

impl Reading {
    fn encode(&self, kind: MetricType, out: &mut MetricEncoder<'_>) -> fmt::Result {
        match (self, kind) {
            (Self::Count(count), MetricType::Gauge) => out.encode_gauge(count),
            (Self::Seconds(seconds), MetricType::Gauge) => out.encode_gauge(seconds),
            (Self::Count(count), _) => out.encode_counter::<NoLabelSet, _, u64>(count, None),
            (Self::Seconds(seconds), _) => out.encode_counter::<NoLabelSet, _, u64>(seconds, None),
            (Self::Distribution(sum, count, buckets), _) => {
                out.encode_histogram::<NoLabelSet>(*sum, *count, buckets, None)
            }
        }
    }
}

impl Family {
    pub(super) fn sample(&mut self, labels: Labels<'_>, value: u64) {
        self.add(labels, Reading::Count(value));
    }

    pub(super) fn seconds(&mut self, labels: Labels<'_>, time: Duration) {
        self.add(labels, Reading::Seconds(time.as_secs_f64()));
    }

    /// Each bucket counts all that took at most its bound.
    pub(super) fn distribution(
        &mut self,
        labels: Labels<'_>,
        buckets: impl Iterator<Item = (Duration, u64)>,
        count: u64,
        sum: Duration,
    ) {
        let bounded = buckets.map(|(bound, count)| (bound.as_secs_f64(), count));
        let buckets = bounded
            .chain([(f64::MAX, count)])
            .scan(0, |before, (bound, count)| {
                Some((
                    bound,
                    count.saturating_sub(std::mem::replace(before, count)),
                ))
            });
        self.add(
            labels,
            Reading::Distribution(sum.as_secs_f64(), count, buckets.collect()),
        );
    }

    fn add(&mut self, labels: Labels<'_>, reading: Reading) {
        let labels = labels.iter().map(|&(name, value)| (name, value.to_owned()));
        self.samples.push((labels.collect(), reading));
    }
}
