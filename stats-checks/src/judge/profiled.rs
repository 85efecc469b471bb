//! The checks that rest on column profiles: which columns and periods they judge, and the rules with plain limits.

use stats_core::TableStats;
use stats_sketches::DISTINCT_ERROR;

use super::drift::{NO_PROFILE, ProfiledColumn};
use super::series::{Direction, Judge};
use super::timeline::Point;
use crate::policy::{AutomaticCheck, Bounds, DEFAULT_WINDOW, Rule};
use crate::profiles::{Figures, Wanted};
use crate::result::{Check, CheckResult, Expected, Occasion, Status, Test};

/// Below this, a distinct count is as good as exact.
const ESTIMATED_FROM: f64 = 1000.0;

impl<'a> Judge<'a> {
    /// Judges the last `limit` of the periods that are marked or were profiled since the last run, and those of findings.
    pub(super) fn profiles(
        &mut self,
        stats: &TableStats,
        rules: &[Rule],
        only_column: Option<&str>,
        figures: &mut Figures,
        limit: usize,
    ) {
        let all = &self.timeline.points;
        let is_due = |index: &usize| all[*index].judged || figures.is_new(all[*index].period.start);
        let mut due: Vec<_> = (0..all.len()).filter(is_due).collect();
        let memory = &self.circumstances.memory;
        let with_findings: Vec<_> = memory.on_periods(None).map(|finding| finding.ts).collect();
        let first_within_limit = due.get(due.len().saturating_sub(limit)).copied().unwrap_or(0);
        due.retain(|index| *index >= first_within_limit || with_findings.contains(&all[*index].period.start));
        let is_wanted = |name: &str| only_column.is_none_or(|only| only == name);

        // Profiling may have been turned off. So the automatic check expects a profile only if one of the last few
        // periods has one.
        let expects_profile = |index: &&usize| {
            all[index.saturating_sub(DEFAULT_WINDOW)..=**index]
                .iter()
                .any(|point| figures.is_profiled(point.period.start))
        };
        let is_still_profiled = self.timeline.newest().is_some_and(|newest| expects_profile(&&newest));
        let points = due.iter().filter(expects_profile).map(|index| &all[*index]);
        let points: Vec<_> =
            points.filter(|point| is_still_profiled || point.occasion != Some(Occasion::Recheck)).collect();
        if self.automatic.runs(AutomaticCheck::Drift) && !points.is_empty() {
            let has_rule = |name| rules.iter().any(|rule| matches!(rule, Rule::Drift(_)) && rule.names_column(name));
            for column in &stats.columns {
                if is_wanted(&column.name) && self.automatic.watches(&column.name) && !has_rule(&column.name) {
                    let test = &Test::new(Check::Drift, Some(&column.name));
                    let among = stats.columns.len();
                    for point in &points {
                        self.automatic_drift(figures, ProfiledColumn { test, column: column.id, point, among });
                    }
                }
            }
        }

        for rule in rules {
            let (check, columns, severity) = match rule {
                Rule::Drift(rule) => (Check::Drift, &rule.columns, rule.severity),
                Rule::Distinct(rule) => (Check::Distinct, &rule.columns, rule.bounds().severity),
                Rule::Quantile(rule) => (Check::Quantile, &rule.columns, rule.bounds().severity),
                _ => continue,
            };
            let tests = self.columns(stats, columns, severity, check, rule);
            for (index, test) in tests.iter().filter(|(index, _)| is_wanted(&stats.columns[*index].name)) {
                for point in due.iter().map(|index| &all[*index]) {
                    let place = ProfiledColumn { test, column: stats.columns[*index].id, point, among: tests.len() };
                    match rule {
                        Rule::Drift(rule) => self.drift_rule(figures, place, rule),
                        Rule::Quantile(rule) => self.limit(figures, place, Wanted::Quantile(rule.rank), rule.bounds()),
                        Rule::Distinct(rule) => self.limit(figures, place, Wanted::Distinct, rule.bounds()),
                        _ => {}
                    }
                }
            }
        }
        let due: Vec<_> = due.iter().map(|index| &all[*index]).collect();
        self.rules_on_traits(stats, rules, only_column, figures);
        self.signals(stats, only_column, &due, figures);
    }

    fn limit(
        &mut self,
        figures: &mut Figures,
        ProfiledColumn { test, column, point, .. }: ProfiledColumn<'_>,
        ask: Wanted,
        bounds: Bounds,
    ) {
        let Point { period, .. } = point;
        let expected = Expected::between(bounds.min, bounds.max);
        let Some(figure) = figures.get(column, period.start, ask) else { return };
        let unknown = |note| self.noted(test, period.start, Status::Unknown, note);
        let result = match (figure.number(), test.check) {
            (None, _) if !figures.is_profiled(period.start) => unknown(NO_PROFILE),
            (None, Check::Quantile) => unknown("The column has no numbers in this period."),
            (None, _) => unknown("The column has no profile; lists and maps have none."),
            (Some(count), Check::Distinct) if is_too_close(count, expected) => {
                let note = "The distinct count is an estimate, and too close to the limit to tell.";
                CheckResult { observed: Some(count), expected, ..unknown(note) }
            }
            (Some(value), check) => {
                let direction = if check == Check::Distinct { Direction::Accumulating } else { Direction::Both };
                self.compared(test, point, value, expected, direction, bounds.severity)
            }
        };
        self.push(result);
    }
}

/// Whether an estimate breaks a limit that the true count may keep.
fn is_too_close(count: f64, expected: Expected) -> bool {
    let error = if count < ESTIMATED_FROM { 0.0 } else { count * DISTINCT_ERROR };
    expected.is_below(count) != expected.is_below(count + error)
        || expected.is_above(count) != expected.is_above(count - error)
}
