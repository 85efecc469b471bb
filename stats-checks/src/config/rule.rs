//! The checks that users write.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;
use stats_core::time::roughly;

use super::Patterns;
use super::expression::Expression;
use super::values::{Age, DriftMeasure, Severity, within};
use crate::profiles::WINDOW;

/// A check of a table.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Rule {
    /// Limits on the share of nulls, from 0 to 1.
    NullRate(ColumnLimits),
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
    ($name:ident { $($(#[$meta:meta])* $field:ident: $type:ty,)* }) => {
        #[derive(Clone, Debug, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub(crate) struct $name {
            $($(#[$meta])* pub(crate) $field: $type,)*
            /// The lowest value that passes.
            min: Option<f64>,
            /// The highest value that passes.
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

limited_rule!(Limits {});
limited_rule!(ColumnLimits {
    /// The columns that it applies to.
    columns: Patterns,
});
limited_rule!(QuantileRule {
    /// The columns that it applies to.
    columns: Patterns,
    /// Which quantile, from 0 to 1: 0.5 is the median.
    rank: f64,
});
limited_rule!(MetricRule {
    /// What results and alerts call it.
    name: String,
    expression: Expression,
});
limited_rule!(CoverageRule {
    /// A feature, or features combined with `&`, `|`, `!` and parentheses. Limits are from 0 to 1; without any, a
    /// fall is judged by the anomaly detector.
    coverage: String,
    /// The experiments that it applies to. The default is all.
    #[serde(default)]
    experiments: Patterns,
});

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FreshnessRule {
    pub(crate) max_age: Age,
    #[serde(default)]
    pub(crate) severity: Severity,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SchemaRule {
    /// Each column's name and its type as `featwatch schema` shows it, or `any`.
    pub(crate) columns: BTreeMap<String, String>,
    /// Whether further columns break the rule.
    #[serde(default)]
    pub(crate) exact: bool,
    #[serde(default)]
    pub(crate) severity: Severity,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DriftRule {
    /// The columns that it applies to.
    pub(crate) columns: Patterns,
    #[serde(default)]
    pub(crate) measure: DriftMeasure,
    /// The highest value that passes. The default is 0.2 for `jensen_shannon`, 0.25 for `psi` and 0.17 for `hellinger`.
    max: Option<f64>,
    /// How many earlier periods to compare with; in an hourly table, that hour of so many days. The default is 7.
    #[schemars(range(min = 1, max = MAX_WINDOW))]
    window: Option<u16>,
    #[serde(default)]
    pub(crate) severity: Severity,
}

const MAX_WINDOW: u16 = 100;

impl DriftRule {
    pub(crate) fn max(&self) -> f64 {
        self.max.unwrap_or(self.measure.notable())
    }

    pub(crate) fn window(&self) -> usize {
        self.window.map_or(WINDOW, usize::from)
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

impl fmt::Display for Bounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.min.iter().try_for_each(|min| write!(f, " >= {min}"))?;
        self.max.iter().try_for_each(|max| write!(f, " <= {max}"))
    }
}

const ANY: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);

impl Rule {
    pub(super) fn validate(&self) -> Result<(), String> {
        match self {
            _ if self.columns().is_some_and(Patterns::is_empty) => Err("the rule names no column".into()),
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

    /// The columns of a rule that applies to each on its own.
    fn columns(&self) -> Option<&Patterns> {
        match self {
            Self::NullRate(rule) | Self::Minimum(rule) | Self::Maximum(rule) | Self::Distinct(rule) => {
                Some(&rule.columns)
            }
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

    pub(super) fn needs_profiles(&self) -> bool {
        matches!(self, Self::Distinct(_) | Self::Quantile(_) | Self::Drift(_))
    }

    /// Whether it reads minima, maxima or NaN counts, which are stored apart from the null counts.
    pub(crate) fn needs_ranges(&self) -> bool {
        match self {
            Self::Minimum(_) | Self::Maximum(_) => true,
            Self::Metric(rule) => rule.expression.needs_ranges(),
            _ => false,
        }
    }
}

/// What results call a rule. It does not change when the file is rearranged.
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NullRate(rule) => write!(f, "null_rate({}){}", rule.columns, rule.bounds()),
            Self::Minimum(rule) => write!(f, "minimum({}){}", rule.columns, rule.bounds()),
            Self::Maximum(rule) => write!(f, "maximum({}){}", rule.columns, rule.bounds()),
            Self::Distinct(rule) => write!(f, "distinct({}){}", rule.columns, rule.bounds()),
            Self::Quantile(rule) => write!(f, "quantile({}, {}){}", rule.columns, rule.rank, rule.bounds()),
            Self::Drift(rule) => {
                write!(f, "{}({}, {}) <= {}", rule.measure.key(), rule.columns, rule.window(), rule.max())
            }
            Self::RowCount(rule) => write!(f, "rows{}", rule.bounds()),
            Self::Freshness(rule) => write!(f, "age <= {}", roughly(rule.max_age.0)),
            Self::Schema(_) => f.write_str("expected schema"),
            Self::Metric(rule) => write!(f, "metric {}{}", rule.name, rule.bounds()),
        }
    }
}

impl CoverageRule {
    pub(super) fn validate(&self) -> Result<(), String> {
        crate::coverage::features_of(&self.coverage)?;
        self.bounds().validate(0.0, 1.0)
    }
}

impl fmt::Display for CoverageRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "coverage({}){}", self.coverage, self.bounds())
    }
}
