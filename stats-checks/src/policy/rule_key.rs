//! The key that tells one rule from another, such as `null_rate(age) <= 0.1`.
//!
//! Open incidents are stored with the keys of their rules, and a rule with another key is another rule. So this
//! spelling is part of the stored format. It must never change, and it uses no wording that might.

use std::fmt::Write;

use stats_core::Patterns;
use stats_core::time::{DAY, HOUR, MINUTE};

use super::rule::{Bounds, CoverageRule, Rule};
use super::values::DriftMeasure;

/// How many of a rule's columns its key spells out.
const COLUMNS_SPELLED: usize = 20;

impl Rule {
    pub(crate) fn key(&self) -> String {
        let of_columns = |name, columns, bounds| bounded(format!("{name}({})", listed(columns)), bounds);
        let key = match self {
            Self::NullRate(rule) => of_columns("null_rate", &rule.columns, rule.bounds()),
            Self::Minimum(rule) => of_columns("minimum", &rule.columns, rule.bounds()),
            Self::Maximum(rule) => of_columns("maximum", &rule.columns, rule.bounds()),
            Self::Distinct(rule) => of_columns("distinct", &rule.columns, rule.bounds()),
            Self::Quantile(rule) => {
                bounded(format!("quantile({}, {})", listed(&rule.columns), rule.rank), rule.bounds())
            }
            Self::Drift(rule) => {
                format!("{}({}, {}) <= {}", measure(rule.measure), listed(&rule.columns), rule.window(), rule.max())
            }
            Self::RowCount(rule) => bounded("rows".to_owned(), rule.bounds()),
            Self::Freshness(rule) => format!("age <= {}", age(rule.max_age.0)),
            Self::Schema(_) => "expected schema".to_owned(),
            Self::Metric(rule) => bounded(format!("metric {}", rule.name), rule.bounds()),
        };
        self.slice().iter().fold(key, |key, slices| format!("{key} in {}", listed(slices)))
    }
}

impl CoverageRule {
    pub(crate) fn key(&self) -> String {
        bounded(format!("coverage({})", self.coverage), self.bounds())
    }
}

fn bounded(mut key: String, bounds: Bounds) -> String {
    for (sign, limit) in [(">=", bounds.min), ("<=", bounds.max)] {
        if let Some(limit) = limit {
            let _ = write!(key, " {sign} {limit}");
        }
    }
    key
}

fn listed(columns: &Patterns) -> String {
    let all = columns.texts();
    let spelled = all[..all.len().min(COLUMNS_SPELLED)].join(",");
    if all.len() > COLUMNS_SPELLED { format!("{spelled} and {} more", all.len() - COLUMNS_SPELLED) } else { spelled }
}

fn measure(measure: DriftMeasure) -> &'static str {
    match measure {
        DriftMeasure::JensenShannon => "jensen_shannon",
        DriftMeasure::Psi => "psi",
        DriftMeasure::Hellinger => "hellinger",
    }
}

fn age(millis: i64) -> String {
    match millis {
        short if short < 2 * HOUR => format!("{} minutes", short / MINUTE),
        medium if medium < 3 * DAY => format!("{} hours", medium / HOUR),
        long => format!("{} days", long / DAY),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_are_those_of_format_1() {
        let keys = [
            (json!({"null_rate": {"columns": ["a", "b*"], "min": 0.0, "max": 0.1}}), "null_rate(a,b*) >= 0 <= 0.1"),
            (json!({"minimum": {"columns": "a", "min": -1.5}}), "minimum(a) >= -1.5"),
            (json!({"maximum": {"columns": "a", "max": 1e6}}), "maximum(a) <= 1000000"),
            (json!({"distinct": {"columns": "a", "min": 2}}), "distinct(a) >= 2"),
            (json!({"quantile": {"columns": "a", "rank": 0.5, "max": 9}}), "quantile(a, 0.5) <= 9"),
            (json!({"drift": {"columns": "a", "measure": "psi"}}), "psi(a, 7) <= 0.25"),
            (json!({"row_count": {"min": 5, "severity": "warn"}}), "rows >= 5"),
            (json!({"freshness": {"max_age": "1m"}}), "age <= 1 minutes"),
            (json!({"freshness": {"max_age": "4d"}}), "age <= 4 days"),
            (json!({"schema": {"columns": {"a": "any"}}}), "expected schema"),
            (json!({"metric": {"name": "m", "expression": "rows", "max": 2}}), "metric m <= 2"),
        ];
        for (written, key) in keys {
            let rule: Rule = serde_json::from_value(written).unwrap();
            let stored: Rule = serde_json::from_value(json!(rule)).unwrap();
            assert_eq!([rule.key(), stored.key()], [key, key]);
        }
    }
}
