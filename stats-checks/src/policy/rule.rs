//! The checks that users write.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use stats_core::Patterns;

use super::formula::Formula;
use super::statistic::Statistic;
use super::values::{Age, DriftMeasure, Severity, within};

/// A check of a table.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Rule {
    /// Limits on the share of nulls, from 0 to 1.
    NullRate(NullRateRule),
    /// Limits on a period's number of rows. A period that has not ended is not held to `min`.
    RowCount(Limits),
    /// Limits on the lowest value of numeric columns.
    Minimum(ColumnLimits),
    /// Limits on the highest value of numeric columns.
    Maximum(ColumnLimits),
    /// A limit on the time since the newest period ended. It replaces the automatic freshness check.
    Freshness(FreshnessRule),
    /// Columns that must exist.
    Schema(SchemaRule),
    /// A custom metric, held to limits or, without any, judged by the anomaly detector.
    Metric(MetricRule),
    /// Limits on the estimated number of distinct values. A period that has not ended is not held to `min`.
    Distinct(ColumnLimits),
    /// Limits on a quantile of numeric columns.
    Quantile(QuantileRule),
    /// A limit on how far a period's distribution is from that of earlier ones. It replaces the automatic drift check.
    Drift(DriftRule),
}

/// Declares a rule that has `min`, `max` and `severity` after its own fields. `#[serde(flatten)]` would lose both the
/// lines of errors and the refusal of unknown keys.
macro_rules! limited_rule {
    ($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $($(#[$meta])* pub(crate) $field: $type,)*
            /// The lowest value that passes.
            #[serde(skip_serializing_if = "Option::is_none")]
            min: Option<f64>,
            /// The highest value that passes.
            #[serde(skip_serializing_if = "Option::is_none")]
            max: Option<f64>,
            #[serde(default)]
            severity: Severity,
        }

        impl $name {
            pub(crate) fn bounds(&self) -> Bounds {
                Bounds { min: self.min, max: self.max, severity: self.severity }
            }
        }
    };
}

limited_rule! {
    /// Limits on a figure of the whole period.
    Limits {
        /// The slices that it applies to in place of the whole table, such as `country=NO` or `country=*`.
        #[serde(skip_serializing_if = "Option::is_none")]
        slice: Option<Patterns>,
    }
}
limited_rule! {
    /// Limits on a figure of each of some columns.
    ColumnLimits {
        /// The columns that it applies to.
        columns: Patterns,
    }
}
limited_rule! {
    /// Limits on the null rate of each of some columns.
    NullRateRule {
        /// The columns that it applies to.
        columns: Patterns,
        /// The slices that it applies to in place of the whole table, such as `country=NO` or `country=*`.
        #[serde(skip_serializing_if = "Option::is_none")]
        slice: Option<Patterns>,
    }
}
limited_rule! {
    /// Limits on a quantile.
    QuantileRule {
        /// The columns that it applies to.
        columns: Patterns,
        /// Which quantile, from 0 to 1: 0.5 is the median.
        rank: f64,
    }
}
limited_rule! {
    /// A custom metric.
    MetricRule {
        /// What results and alerts call it.
        name: String,
        expression: Formula,
        /// The slices that it applies to in place of the whole table, such as `country=NO` or `country=*`.
        #[serde(skip_serializing_if = "Option::is_none")]
        slice: Option<Patterns>,
    }
}
limited_rule! {
    /// Limits on the share of samples that have a feature or a combination of features.
    CoverageRule {
        /// A feature, or features combined with `&`, `|`, `!` and parentheses. Limits are from 0 to 1; without any, a
        /// fall is judged by the anomaly detector.
        coverage: String,
        /// The experiments that it applies to. The default is all.
        #[serde(default)]
        experiments: Patterns,
    }
}

/// A limit on the time since the newest period ended.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FreshnessRule {
    pub(crate) max_age: Age,
    #[serde(default)]
    pub(crate) severity: Severity,
}

/// Columns that must exist.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SchemaRule {
    /// Each column's name and its type as `featwatch schema` shows it, or `any`.
    pub(crate) columns: BTreeMap<String, String>,
    /// Whether further columns break the rule.
    #[serde(default)]
    pub(crate) exact: bool,
    #[serde(default)]
    pub(crate) severity: Severity,
}

/// A limit on how far a period's distribution is from that of earlier ones.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DriftRule {
    /// The columns that it applies to.
    pub(crate) columns: Patterns,
    #[serde(default)]
    pub(crate) measure: DriftMeasure,
    /// The highest value that passes. The default is 0.2 for `jensen_shannon`, 0.25 for `psi` and 0.17 for `hellinger`.
    #[serde(skip_serializing_if = "Option::is_none")]
    max: Option<f64>,
    /// How many earlier periods to compare with; in an hourly table, that hour of so many days. The default is 7.
    #[schemars(range(min = 1, max = MAX_WINDOW))]
    #[serde(skip_serializing_if = "Option::is_none")]
    window: Option<u16>,
    #[serde(default)]
    pub(crate) severity: Severity,
}

/// How many earlier periods a period is compared with for drift, unless a rule says otherwise.
pub(crate) const DEFAULT_WINDOW: usize = 7;
const MAX_WINDOW: u16 = 100;

impl DriftRule {
    pub(crate) fn max(&self) -> f64 {
        self.max.unwrap_or(self.measure.notable())
    }

    pub(crate) fn window(&self) -> usize {
        self.window.map_or(DEFAULT_WINDOW, usize::from)
    }

    fn validate(&self) -> Result<(), String> {
        within("max", self.max, 0.0, if self.measure == DriftMeasure::Psi { ANY.1 } else { 1.0 })?;
        within("window", self.window.map(f64::from), 1.0, MAX_WINDOW.into())
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds {
    pub(crate) min: Option<f64>,
    pub(crate) max: Option<f64>,
    pub(crate) severity: Severity,
}

impl Bounds {
    pub(crate) fn is_open(self) -> bool {
        self.min.is_none() && self.max.is_none()
    }

    fn validate(self, low: f64, high: f64) -> Result<(), String> {
        if self.min.zip(self.max).is_some_and(|(min, max)| min > max) {
            return Err("min is above max".into());
        }
        within("min", self.min, low, high).and(within("max", self.max, low, high))
    }

    fn validate_closed(self, low: f64, high: f64) -> Result<(), String> {
        if self.is_open() { Err("the rule needs min or max".into()) } else { self.validate(low, high) }
    }
}

const ANY: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);

impl Rule {
    /// Says what is wrong with the rule, if anything.
    pub fn validate(&self) -> Result<(), String> {
        match self {
            _ if self.columns().is_some_and(Patterns::is_empty) => Err("the rule names no column".into()),
            _ if self.slice().is_some_and(|it| it.is_empty() || it.texts().iter().any(|name| !name.contains('='))) => {
                Err("a slice is a column and a value, such as country=NO or country=*".into())
            }
            Self::Metric(rule) if rule.slice.is_some() && rule.expression.uses(|it| !it.is_of_slices()) => {
                Err("a metric of a slice can use only rows, nulls, null_rate, nans, mean and typical_size".into())
            }
            Self::Distinct(rule) => rule.bounds().validate_closed(0.0, ANY.1),
            Self::Quantile(rule) => {
                within("rank", Some(rule.rank), 0.0, 1.0).and(rule.bounds().validate_closed(ANY.0, ANY.1))
            }
            Self::Drift(rule) => rule.validate(),
            Self::NullRate(rule) => rule.bounds().validate_closed(0.0, 1.0),
            Self::RowCount(rule) => rule.bounds().validate_closed(0.0, ANY.1),
            Self::Minimum(rule) | Self::Maximum(rule) => rule.bounds().validate_closed(ANY.0, ANY.1),
            Self::Metric(rule) => rule.bounds().validate(ANY.0, ANY.1),
            Self::Freshness(_) | Self::Schema(_) => Ok(()),
        }
    }

    /// The name of a custom metric.
    pub fn metric_name(&self) -> Option<&str> {
        if let Self::Metric(rule) = self { Some(&rule.name) } else { None }
    }

    /// The columns of a rule that applies to each on its own.
    fn columns(&self) -> Option<&Patterns> {
        match self {
            Self::NullRate(rule) => Some(&rule.columns),
            Self::Minimum(rule) | Self::Maximum(rule) | Self::Distinct(rule) => Some(&rule.columns),
            Self::Quantile(QuantileRule { columns, .. }) | Self::Drift(DriftRule { columns, .. }) => Some(columns),
            Self::RowCount(_) | Self::Freshness(_) | Self::Schema(_) | Self::Metric(_) => None,
        }
    }

    pub(crate) fn names_column(&self, column: &str) -> bool {
        match self {
            Self::Schema(rule) => rule.columns.contains_key(column),
            Self::Metric(rule) => rule.expression.columns().any(|name| name == column),
            _ => self.columns().is_some_and(|columns| columns.matches(column)),
        }
    }

    /// Whether it reads column profiles.
    pub fn needs_profiles(&self) -> bool {
        match self {
            Self::Metric(rule) => rule.expression.uses(|statistic| !statistic.is_of_counts()),
            _ => matches!(self, Self::Distinct(_) | Self::Quantile(_) | Self::Drift(_)),
        }
    }

    pub(crate) fn slice(&self) -> Option<&Patterns> {
        match self {
            Self::RowCount(Limits { slice, .. })
            | Self::NullRate(NullRateRule { slice, .. })
            | Self::Metric(MetricRule { slice, .. }) => slice.as_ref(),
            _ => None,
        }
    }

    /// Whether it applies to a slice, or is a metric that needs profiles.
    pub(crate) fn reads_traits(&self) -> bool {
        self.slice().is_some() || self.metric_name().is_some() && self.needs_profiles()
    }

    /// Whether it reads minima, maxima or NaN counts, which are stored apart from the null counts.
    pub fn needs_ranges(&self) -> bool {
        match self {
            Self::Minimum(_) | Self::Maximum(_) => true,
            Self::Metric(rule) => rule.slice.is_none() && rule.expression.uses(Statistic::is_of_ranges),
            _ => false,
        }
    }
}

impl CoverageRule {
    pub(crate) fn applies_to(&self, experiment: &str) -> bool {
        self.experiments.is_empty() || self.experiments.matches(experiment)
    }

    /// Says what is wrong with the rule, if anything.
    pub fn validate(&self) -> Result<(), String> {
        features_of(&self.coverage)?;
        self.bounds().validate(0.0, 1.0)
    }
}

/// The features that a coverage expression names.
pub(crate) fn features_of(expression: &str) -> Result<Vec<String>, String> {
    let parsed = stats_coverage::Expression::parse(expression).map_err(|error| error.to_string())?;
    Ok(parsed.features().map(str::to_owned).collect())
}
