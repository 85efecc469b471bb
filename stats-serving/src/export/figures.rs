//! The metrics that every exporter reports, with their names and descriptions.

use crate::registry::Registry;
use crate::sampling::SampleFigures;
use crate::series::FeatureSeries;
use crate::totals::ServedCounts;

/// One of the two counters that every series has.
pub(super) struct Counter {
    pub(super) suffix: &'static str,
    pub(super) help: &'static str,
    pub(super) value: fn(&ServedCounts) -> u64,
}

pub(super) const SERVED: Counter =
    Counter { suffix: "feature.count", help: "Feature values served", value: |counts| counts.served };
pub(super) const NULLS: Counter =
    Counter { suffix: "feature.null_count", help: "Feature values served as null", value: |counts| counts.nulls };

/// A figure of a series' sampled values in the last window. Each is an instrument of its own, because a tag for the
/// percentile would take a page past the SDK's limit on series.
pub(super) struct Gauge {
    pub(super) suffix: &'static str,
    pub(super) help: &'static str,
    pub(super) value: fn(&SampleFigures) -> Option<f64>,
}

pub(super) static GAUGES: [Gauge; 8] = [
    Gauge { suffix: "feature.samples", help: "Sampled values", value: |all| Some(all.samples as f64) },
    Gauge { suffix: "feature.distinct", help: "Distinct sampled values", value: |all| Some(all.distinct as f64) },
    Gauge { suffix: "feature.min", help: "The least sampled number", value: |all| Some(all.quantiles?[0]) },
    Gauge { suffix: "feature.p05", help: "5th percentile of sampled numbers", value: |all| Some(all.quantiles?[1]) },
    Gauge { suffix: "feature.p50", help: "Median of sampled numbers", value: |all| Some(all.quantiles?[2]) },
    Gauge { suffix: "feature.p95", help: "95th percentile of sampled numbers", value: |all| Some(all.quantiles?[3]) },
    Gauge { suffix: "feature.p99", help: "99th percentile of sampled numbers", value: |all| Some(all.quantiles?[4]) },
    Gauge { suffix: "feature.max", help: "The greatest sampled number", value: |all| Some(all.quantiles?[5]) },
];

impl Gauge {
    /// The SDK leaves out what is infinite, so every exporter does.
    pub(super) fn of(&self, series: &FeatureSeries, summaries: &[Option<SampleFigures>]) -> Option<f64> {
        (self.value)(summaries.get(series.id)?.as_ref()?).filter(|value| value.is_finite())
    }
}

/// A counter of what had to be dropped.
pub(super) struct LossCounter {
    pub(super) name: &'static str,
    pub(super) help: &'static str,
    pub(super) value: fn(&Registry) -> u64,
}

pub(super) fn losses(registry: &Registry) -> impl Iterator<Item = LossCounter> {
    let values = LossCounter {
        name: "featwatch.serving.dropped_count",
        help: "Feature values not counted because a limit on series was reached",
        value: |registry| registry.totals.dropped(),
    };
    let samples = LossCounter {
        name: "featwatch.serving.dropped_sample_count",
        help: "Sampled responses left out of the distributions because their queue was full",
        value: |registry| registry.sampler.as_ref().map_or(0, |sampler| sampler.dropped()),
    };
    [values].into_iter().chain(registry.sampler.is_some().then_some(samples))
}
