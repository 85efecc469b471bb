//! Custom metrics, and the rules that apply to a slice.

use std::sync::Arc;

use stats_core::{Period, TableStats};

use super::series::{Direction, Judge, ruled};
use super::slices::{SliceSeries, slices_of};
use crate::check::Check;
use crate::detector::Measure;
use crate::policy::{DEFAULT_WINDOW, Input, MetricRule, Rule, Statistic};
use crate::profiles::readings::{LOOK_BACK, Reading, SliceAt, TraitsAt};
use crate::profiles::{Figures, Wanted};
use crate::result::{Status, Test};

/// Gives a statistic that a period's counts and ranges do not hold.
type Further<'a> = &'a dyn Fn(&Period, &Input) -> Option<f64>;

impl Judge<'_> {
    /// Judges the rules that need more than counts and ranges, once `figures` has all that was asked of it.
    pub(super) fn rules_on_traits(
        &mut self,
        stats: &TableStats,
        rules: &[Rule],
        only_column: Option<&str>,
        figures: &mut Figures,
    ) {
        let is_wanted =
            |rule: &&Rule| only_column.is_none_or(|name| rule.names_column(name) || rule.metric_name() == Some(name));
        let rules: Vec<_> = rules.iter().filter(|rule| rule.reads_traits()).filter(is_wanted).collect();
        if rules.is_empty() {
            return;
        }
        // A metric without limits is judged by its past.
        let needs_past = rules.iter().any(|rule| matches!(rule, Rule::Metric(metric) if metric.bounds().is_open()));
        let first = if needs_past { 0 } else { self.judged.start.saturating_sub(LOOK_BACK) };
        let starts = &self.starts(self.judged.end)[first..];
        figures.want_traits(starts.iter().copied());
        let inputs = rules
            .iter()
            .filter_map(|rule| if let Rule::Metric(it) = rule { Some(it.expression.inputs()) } else { None });
        let mut quantiles = Vec::new();
        for input in inputs.flatten() {
            let Some((Statistic::Quantile(rank), column)) =
                input.column.as_ref().and_then(|name| Some((input.statistic, stats.column_index(name)?)))
            else {
                continue;
            };
            let quantile =
                |start: &i64| figures.get(stats.columns[column].id, *start, Wanted::Quantile(rank))?.number();
            quantiles.push((input, starts.iter().map(quantile).collect::<Vec<_>>()));
        }
        if !figures.is_settled() {
            return;
        }

        let traits: Vec<_> = starts.iter().map(|start| figures.traits(*start)).collect();
        let position = |period: &Period| starts.binary_search(&period.start).ok();
        let slices = slices_of(stats, &traits);
        for rule in rules {
            match (rule, rule.slice()) {
                (Rule::Metric(metric), None) => self.metric(stats, metric, rule, None, &|period, input| {
                    let at = position(period)?;
                    if let Some((_, values)) = quantiles.iter().find(|(asked, _)| *asked == input) {
                        return values[at];
                    }
                    let column = input
                        .column
                        .as_ref()
                        .map_or(Some(0), |name| Some(stats.columns[stats.column_index(name)?].id))?;
                    let traits = TraitsAt { now: traits[at]?, earlier: &traits[..at] };
                    input.statistic.of(|check| traits.read(check, column))
                }),
                (_, Some(patterns)) => {
                    // A pattern stands for the slices of the last few periods, and a plain name for its slice for good.
                    let recent = (self.judged.start - first).saturating_sub(DEFAULT_WINDOW);
                    let is_recent =
                        |series: &SliceSeries| series.periods[recent..].iter().flatten().any(|it| it.slice.is_some());
                    let is_meant = |series: &&SliceSeries| {
                        patterns.matches(&series.name) && (is_recent(series) || patterns.plain_names().is_some())
                    };
                    let meant: Vec<_> = slices.iter().filter(is_meant).collect();
                    patterns
                        .unmatched(meant.iter().map(|series| &*series.name))
                        .for_each(|name| self.no_such_slice(rule, name));
                    for series in meant {
                        self.rule_on_slice(stats, rule, &series.name, &|period| series.periods[position(period)?]);
                    }
                }
                _ => {}
            }
        }
    }

    fn rule_on_slice<'s>(
        &mut self,
        stats: &TableStats,
        rule: &Rule,
        name: &Arc<str>,
        slice: &dyn Fn(&Period) -> Option<SliceAt<'s>>,
    ) {
        let here = |test| Test { slice: Some(name.clone()), ..test };
        let read = |period: &Period, check, index: usize| slice(period)?.read(check, stats.columns[index].id, index);
        let rows = |period: &Period| Some(slice(period)?.rows()? as f64);
        match rule {
            Rule::RowCount(limits) => self.limits(
                &here(ruled(Check::RowCount, None, rule.key())),
                limits.bounds(),
                Direction::Accumulating,
                rows,
            ),
            Rule::NullRate(limits) => {
                for (index, test) in
                    self.columns(stats, &limits.columns, limits.bounds().severity, Check::NullRate, rule)
                {
                    self.limits(&here(test), limits.bounds(), Direction::Both, |period| {
                        Some(read(period, Check::NullRate, index)?.value)
                    });
                }
            }
            Rule::Metric(metric) => {
                self.metric(stats, metric, rule, Some(name), &|period, input| match &input.column {
                    None => rows(period),
                    Some(column) => input.statistic.of(|check| read(period, check, stats.column_index(column)?)),
                })
            }
            _ => {}
        }
    }

    fn no_such_slice(&mut self, rule: &Rule, name: &str) {
        let (check, column, severity) = match rule {
            Rule::Metric(metric) => (Check::Metric, Some(&*metric.name), metric.bounds().severity),
            Rule::NullRate(limits) => (Check::NullRate, None, limits.bounds().severity),
            Rule::RowCount(limits) => (Check::RowCount, None, limits.bounds().severity),
            _ => return,
        };
        let test = Test { slice: Some(name.into()), ..ruled(check, column, rule.key()) };
        let note = format!("No recent period has the slice {name}. Its column must be named under slices.");
        let status = if self.newest().is_some() { severity.status(true) } else { Status::Unknown };
        self.push(self.noted(&test, self.present(), status, note));
    }

    /// A metric of a `slice` gets all its statistics from `further`.
    pub(super) fn metric(
        &mut self,
        stats: &TableStats,
        metric: &MetricRule,
        rule: &Rule,
        slice: Option<&Arc<str>>,
        further: Further,
    ) {
        let test = Test { slice: slice.cloned(), ..ruled(Check::Metric, Some(&metric.name), rule.key()) };
        let bounds = metric.bounds();
        if let Some(name) = metric.expression.columns().find(|name| stats.column_index(name).is_none()) {
            return self.no_such_column(&test, name, bounds.severity);
        }
        let direction = if metric.expression.uses_counts() { Direction::Accumulating } else { Direction::Both };
        let figure = |period: &Period| {
            let counted = |input: &Input| if slice.is_none() { of_counts(stats, period, input) } else { None };
            metric.expression.evaluate(|input| counted(input).or_else(|| further(period, input)))
        };
        if bounds.is_open() {
            let detector = self.automatic.detector(Measure::Amount, self.timeline.step());
            self.anomalies(&test, &detector, direction, bounds.severity, figure);
        } else {
            self.limits(&test, bounds, direction, figure);
        }
    }
}

/// `None` if a period's counts and ranges lack the statistic, or have only a bound.
fn of_counts(stats: &TableStats, period: &Period, Input { statistic, column }: &Input) -> Option<f64> {
    let Some(name) = column else {
        return period.rows.filter(|_| *statistic == Statistic::Rows).map(|rows| rows as f64);
    };
    let column = stats.column_index(name)?;
    let range = period.ranges.get(column);
    match statistic {
        Statistic::Count(Check::NullRate) => Some(period.nulls[column]? as f64),
        Statistic::Value(Check::NullRate) => period.null_rate(column),
        Statistic::Count(Check::Nans) => Some(range?.nans? as f64),
        Statistic::Value(Check::Minimum) => range?.min().filter(|bound| bound.exact)?.value.as_f64(),
        Statistic::Value(Check::Maximum) => range?.max().filter(|bound| bound.exact)?.value.as_f64(),
        _ => None,
    }
}

impl Statistic {
    /// Works it out of the figure that `read` gives for a check.
    fn of(self, read: impl Fn(Check) -> Option<Reading>) -> Option<f64> {
        match self {
            Self::Value(check) => read(check).map(|it| it.value),
            Self::Count(check) => read(check).map(|it| (it.value * it.among as f64).round()),
            Self::Sum => read(Check::Mean).map(|it| it.value * it.among as f64),
            Self::Uniqueness => read(Check::Distinct).map(|it| it.value / it.among as f64),
            Self::Rows | Self::Quantile(_) => None,
        }
    }
}
