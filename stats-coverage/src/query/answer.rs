//! What queries return.

use std::sync::Arc;

use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use crate::Counts;

/// How many records of one experiment and period match one expression.
///
/// It serializes flat: `experiment`, `hour`, `end`, `feature`, `total`, `covered`, `positive_total`,
/// `positive_covered`, `negative_total`, `negative_covered`, and the five ratios under the names of their methods.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Coverage {
    /// The experiment.
    pub experiment: Arc<str>,
    /// The start of the period, in epoch milliseconds.
    pub hour: i64,
    /// The first millisecond after the period.
    pub end: i64,
    /// The expression, as it was given.
    pub feature: Arc<str>,
    /// All records.
    pub total: Counts,
    /// The matching records. `None` is unknown: a combination over an hour whose segments were dropped.
    pub covered: Option<Counts>,
}

fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

/// Each ratio is `None` when its denominator is zero or the count is unknown.
impl Coverage {
    /// The share of all records that match.
    pub fn coverage(&self) -> Option<f64> {
        ratio(self.covered?.all(), self.total.all())
    }

    /// The share of the matching records that are positive.
    pub fn positive_share(&self) -> Option<f64> {
        ratio(self.covered?.positive, self.covered?.all())
    }

    /// The share of the matching records that are negative.
    pub fn negative_share(&self) -> Option<f64> {
        ratio(self.covered?.negative, self.covered?.all())
    }

    /// The share of the positive records that match.
    pub fn positive_coverage(&self) -> Option<f64> {
        ratio(self.covered?.positive, self.total.positive)
    }

    /// The share of the negative records that match.
    pub fn negative_coverage(&self) -> Option<f64> {
        ratio(self.covered?.negative, self.total.negative)
    }
}

impl Serialize for Coverage {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut row = serializer.serialize_struct("Coverage", 15)?;
        row.serialize_field("experiment", &self.experiment)?;
        row.serialize_field("hour", &self.hour)?;
        row.serialize_field("end", &self.end)?;
        row.serialize_field("feature", &self.feature)?;
        row.serialize_field("total", &self.total.all())?;
        row.serialize_field("covered", &self.covered.map(|covered| covered.all()))?;
        row.serialize_field("positive_total", &self.total.positive)?;
        row.serialize_field("positive_covered", &self.covered.map(|covered| covered.positive))?;
        row.serialize_field("negative_total", &self.total.negative)?;
        row.serialize_field("negative_covered", &self.covered.map(|covered| covered.negative))?;
        row.serialize_field("coverage", &self.coverage())?;
        row.serialize_field("positive_share", &self.positive_share())?;
        row.serialize_field("negative_share", &self.negative_share())?;
        row.serialize_field("positive_coverage", &self.positive_coverage())?;
        row.serialize_field("negative_coverage", &self.negative_coverage())?;
        row.end()
    }
}

/// The hourly counts of every single feature.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FeatureTable {
    /// The stream's features, in order.
    pub features: Vec<String>,
    /// By experiment, then by hour.
    pub rows: Vec<FeatureCounts>,
}

/// One experiment and hour of a [`FeatureTable`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FeatureCounts {
    /// The experiment.
    pub experiment: String,
    /// The start of the hour, in epoch milliseconds.
    pub hour: i64,
    /// All records.
    pub total: Counts,
    /// The records that have each of the table's features.
    pub covered: Vec<Counts>,
}
