//! Latency distributions.

use std::time::Duration;

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

/// Longer latencies are recorded as this.
const LONGEST_NS: u64 = 3_600_000_000_000;

/// A histogram of latencies, exact to 1%. Recording never allocates.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Buckets", into = "Buckets")]
pub struct Latencies(Histogram<u64>);

/// Nanoseconds, and how often they were seen.
type Buckets = Vec<(u64, u64)>;

impl From<Latencies> for Buckets {
    fn from(latencies: Latencies) -> Self {
        let buckets = latencies.0.iter_recorded();
        buckets
            .map(|bucket| (bucket.value_iterated_to(), bucket.count_at_value()))
            .collect()
    }
}

impl From<Buckets> for Latencies {
    fn from(buckets: Buckets) -> Self {
        let mut latencies = Self::default();
        for (nanoseconds, count) in buckets {
            latencies.0.saturating_record_n(nanoseconds, count);
        }
        latencies
    }
}

impl Default for Latencies {
    fn default() -> Self {
        Self(Histogram::new_with_bounds(1, LONGEST_NS, 2).expect("the bounds are valid"))
    }
}

impl Latencies {
    /// Adds one latency.
    #[inline]
    pub fn record(&mut self, latency: Duration) {
        self.record_ns(u64::try_from(latency.as_nanos()).unwrap_or(u64::MAX));
    }

    /// Adds one latency, given in nanoseconds.
    #[inline]
    pub fn record_ns(&mut self, nanoseconds: u64) {
        self.0.saturating_record(nanoseconds);
    }

    /// Adds all of `other`'s latencies.
    pub fn merge(&mut self, other: &Self) {
        self.0.add(&other.0).expect("the bounds are the same");
    }

    /// The latency in microseconds that the fraction `quantile` stays within; NaN if there are none.
    pub fn micros(&self, quantile: f64) -> f64 {
        if self.0.is_empty() {
            return f64::NAN;
        }
        self.0.value_at_quantile(quantile) as f64 / 1e3
    }

    /// Points for [`LinePlot::latencies`](crate::report::LinePlot::latencies), as far into the
    /// tail as the samples reach.
    pub fn curve(&self) -> Vec<(f64, f64)> {
        (0..=40)
            .map(|step| 10_f64.powf(f64::from(step) / 10.0))
            .take_while(|&one_in| one_in <= self.0.len() as f64)
            .map(|one_in| (one_in, self.micros(1.0 - 1.0 / one_in)))
            .collect()
    }
}
