//! The rules that users configure for a table.

use foldhash::HashMap;
use stats_core::{Bound, Patterns, Period, TableStats, ValueRange};

use super::series::{Direction, Judge, ruled};
use crate::policy::{Bounds, Rule, Severity};
use crate::result::{Check, CheckResult, Expected, Status, Test};

impl Judge<'_> {
    pub(super) fn rule(&mut self, stats: &TableStats, rule: &Rule) {
        match rule {
            _ if rule.reads_traits() => {}
            Rule::RowCount(limits) => {
                let test = ruled(Check::RowCount, None, rule.key());
                self.limits(&test, limits.bounds(), Direction::Accumulating, |period| Some(period.rows? as f64));
            }
            Rule::NullRate(limits) => {
                for (index, test) in
                    self.columns(stats, &limits.columns, limits.bounds().severity, Check::NullRate, rule)
                {
                    self.limits(&test, limits.bounds(), Direction::Both, |period| period.null_rate(index));
                }
            }
            Rule::Minimum(limits) | Rule::Maximum(limits) => {
                let check = if matches!(rule, Rule::Minimum(_)) { Check::Minimum } else { Check::Maximum };
                for (index, test) in self.columns(stats, &limits.columns, limits.bounds().severity, check, rule) {
                    self.extreme(&test, index, limits.bounds());
                }
            }
            Rule::Metric(metric) => self.metric(stats, metric, rule, None, &|_, _| None),
            Rule::Schema(expected) => self.expected_schema(stats, expected, rule),
            Rule::Freshness(_) | Rule::Drift(_) | Rule::Distinct(_) | Rule::Quantile(_) => {}
        }
    }

    /// The columns that a rule applies to. A pattern that matches none breaks the rule, so that a typo cannot pass for
    /// ever.
    pub(super) fn columns(
        &mut self,
        stats: &TableStats,
        patterns: &Patterns,
        severity: Severity,
        check: Check,
        rule: &Rule,
    ) -> Vec<(usize, Test)> {
        let candidates = self.candidates(stats, patterns);
        let names = candidates.iter().map(|index| stats.columns[*index].name.as_str());
        let test = ruled(check, None, rule.key());
        let test = |name: &str| Test { column: Some(name.into()), ..test.clone() };
        for pattern in patterns.unmatched(names.clone()) {
            self.no_such_column(&test(pattern), pattern, severity);
        }
        let matching = candidates.iter().zip(names).filter(|(_, name)| patterns.matches(name));
        matching.map(|(index, name)| (*index, test(name))).collect()
    }

    /// The columns that may match, in order. Plain names are looked up, since a generated file has a rule for each.
    fn candidates(&self, stats: &TableStats, patterns: &Patterns) -> Vec<usize> {
        let Some(names) = patterns.plain_names() else { return (0..stats.columns.len()).collect() };
        let places = self.places.get_or_init(|| {
            let mut places = HashMap::<_, Vec<_>>::default();
            for (index, column) in stats.columns.iter().enumerate() {
                places.entry(column.name.clone()).or_default().push(index);
            }
            places
        });
        let mut found: Vec<_> = names.filter_map(|name| places.get(name)).flatten().copied().collect();
        found.sort_unstable();
        found
    }

    pub(super) fn no_such_column(&mut self, test: &Test, name: &str, severity: Severity) {
        let note = format!("The rule names {name}, but no such column or feature is monitored.");
        self.push(self.noted(test, self.present(), severity.status(true), note));
    }

    /// An inexact bound only says that the true extreme lies somewhere between it and the opposite bound.
    fn extreme(&mut self, test: &Test, column: usize, bounds: Bounds) {
        let expected = Expected::between(bounds.min, bounds.max);
        let end: fn(&ValueRange) -> Option<&Bound> =
            if test.check == Check::Minimum { ValueRange::min } else { ValueRange::max };
        let figures = |period: &Period| {
            let range = period.ranges.get(column)?;
            Some((
                end(range)?.value.as_f64()?,
                end(range)?.exact,
                range.min()?.value.as_f64()?,
                range.max()?.value.as_f64()?,
            ))
        };
        for point in self.timeline.judged() {
            let unknown = |note| self.noted(test, point.period.start, Status::Unknown, note);
            let Some((value, is_exact, lowest, highest)) = figures(point.period) else {
                self.push(unknown("The column has no known numeric range in this period."));
                continue;
            };
            let all_pass = !expected.is_below(lowest) && !expected.is_above(highest);
            let none_passes = expected.is_below(highest) || expected.is_above(lowest);
            // Further rows can only lower a minimum and raise a maximum.
            let may_recover = point.open
                && if test.check == Check::Minimum { expected.is_above(value) } else { expected.is_below(value) };
            if may_recover {
                self.push(CheckResult { observed: Some(value), expected, ..unknown("The period has not ended.") });
            } else if is_exact || all_pass || none_passes {
                self.push(self.compared(test, point, value, expected, Direction::Widening, bounds.severity));
            } else {
                let note = "Only a bound is known, which may be truncated or belong to a deleted row.";
                self.push(CheckResult { observed: Some(value), expected, ..unknown(note) });
            }
        }
    }
}
