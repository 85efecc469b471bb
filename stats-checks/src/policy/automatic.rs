//! The settings of the checks that need no rule.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stats_core::Patterns;

use super::values::{DriftMeasure, Holiday, Severity, within};
use crate::detector::{Detector, Measure};

/// Settings of the checks that need no rule.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Automatic {
    /// What an anomaly counts as. The default is `fail`, and `warn` for a stream that has stopped.
    #[serde(skip_serializing_if = "Option::is_none")]
    severity: Option<Severity>,
    /// Checks to leave out.
    skip: Vec<AutomaticCheck>,
    /// Columns or features to leave out.
    ignore: Patterns,
    /// Standard deviations beyond an ordinary day's extreme that make an anomaly. The default is 3.
    #[schemars(range(min = 1, max = 100))]
    #[serde(skip_serializing_if = "Option::is_none")]
    deviations: Option<f64>,
    /// The smallest change of a null rate or of coverage that matters. The default is 0.02, two points.
    #[schemars(range(min = 0, max = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    min_rate_change: Option<f64>,
    /// The smallest fall of a row count that matters; a rise must be twice that. The default is 0.3, and down to 0.05
    /// for a table that has been steady.
    #[schemars(range(min = 0, max = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    min_count_change: Option<f64>,
    /// The smallest Jensen-Shannon distance from earlier periods that matters. The default is 0.2.
    #[schemars(range(min = 0, max = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    min_drift: Option<f64>,
    /// Days on which traffic may be unusual, as `2025-11-27`, or as `12-25` for every year.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    holidays: Vec<Holiday>,
}

/// A check that needs no rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[expect(missing_docs, reason = "`Check` describes each, and comments here would fill the JSON Schema")]
pub enum AutomaticCheck {
    Coverage,
    Drift,
    Freshness,
    MissingPartition,
    NullRate,
    RowCount,
    Schema,
    Values,
}

impl Automatic {
    /// Adds a later entry: its lists add to these, and its other settings win.
    pub(super) fn merge(&mut self, later: &Self) {
        self.severity = later.severity.or(self.severity);
        self.skip.extend(&later.skip);
        self.ignore.extend(&later.ignore);
        self.holidays.extend(&later.holidays);
        self.deviations = later.deviations.or(self.deviations);
        self.min_rate_change = later.min_rate_change.or(self.min_rate_change);
        self.min_count_change = later.min_count_change.or(self.min_count_change);
        self.min_drift = later.min_drift.or(self.min_drift);
    }

    /// Says which setting is out of range, if any.
    pub fn validate(&self) -> Result<(), String> {
        within("deviations", self.deviations, 1.0, 100.0)?;
        within("min_rate_change", self.min_rate_change, 0.0, 1.0)?;
        within("min_drift", self.min_drift, 0.0, 1.0)?;
        within("min_count_change", self.min_count_change, 0.0, 1.0)
    }

    pub(crate) fn severity(&self) -> Severity {
        self.severity_or(Severity::Fail)
    }

    pub(crate) fn severity_or(&self, default: Severity) -> Severity {
        self.severity.unwrap_or(default)
    }

    pub(crate) fn runs(&self, check: AutomaticCheck) -> bool {
        !self.skip.contains(&check)
    }

    pub(crate) fn watches(&self, column: &str) -> bool {
        !self.ignore.matches(column)
    }

    pub(crate) fn is_holiday(&self, millis: i64) -> bool {
        self.holidays.iter().any(|holiday| holiday.includes(millis))
    }

    pub(crate) fn min_drift(&self) -> f64 {
        self.min_drift.unwrap_or(DriftMeasure::JensenShannon.notable())
    }

    pub(crate) fn deviations(&self) -> f64 {
        self.deviations.unwrap_or(Detector::DEVIATIONS)
    }

    pub(crate) fn detector(&self, measure: Measure, period: i64) -> Detector {
        let detector = Detector::new(measure, period).deviations(self.deviations());
        let min_change = if measure == Measure::Rate { self.min_rate_change } else { self.min_count_change };
        min_change.map_or(detector, |min_change| detector.min_change(min_change))
    }
}
