//! Gathers the results of one series, and holds its figures to limits.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use stats_core::time::DAY;
use stats_core::{Grain, Period};

use super::judgement::Circumstances;
use super::timeline::{Point, Timeline};
use crate::detector::Sample;
use crate::policy::{Automatic, Bounds, Severity};
use crate::result::{Check, CheckResult, Expected, Occasion, Status, Test};

/// Which departures from the usual are a problem.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Rise,
    Fall,
    Both,
    /// A rise, or a fall once the period has ended. Until then more rows may make up for it.
    Accumulating,
    /// A rise or a fall of a minimum or maximum. While the period is open, more rows may still break a limit that holds
    /// now.
    Widening,
}

/// Gathers the results of one series.
pub(super) struct Judge<'a> {
    pub(super) table: Arc<str>,
    pub(super) timeline: &'a Timeline<'a>,
    pub(super) automatic: &'a Automatic,
    pub(super) circumstances: &'a Circumstances,
    /// Chooses the results to gather; by default all.
    pub(super) keep: Option<&'a dyn Fn(&CheckResult) -> bool>,
    pub(super) results: Vec<CheckResult>,
    /// The earlier values of the figure being judged. The buffer is reused from column to column.
    pub(super) history: Vec<Sample>,
    /// The positions from the first judged point to the last.
    pub(super) judged: Range<usize>,
    /// The indexes of each name among the table's columns. They are found when a rule first needs one.
    pub(super) places: OnceCell<HashMap<String, Vec<usize>>>,
}

impl<'a> Judge<'a> {
    pub(super) fn new(
        table: &str,
        timeline: &'a Timeline<'a>,
        automatic: &'a Automatic,
        circumstances: &'a Circumstances,
    ) -> Self {
        let first = timeline.points.iter().position(|point| point.judged).unwrap_or(0);
        let end = timeline.points.iter().rposition(|point| point.judged).map_or(0, |last| last + 1);
        Self {
            table: table.into(),
            timeline,
            automatic,
            circumstances,
            keep: None,
            results: Vec::new(),
            history: Vec::new(),
            judged: first..end,
            places: OnceCell::new(),
        }
    }

    pub(super) fn newest(&self) -> Option<&'a Period> {
        self.timeline.newest().map(|index| self.timeline.points[index].period)
    }

    /// The time that results about the table as a whole carry.
    pub(super) fn present(&self) -> i64 {
        self.newest().map_or_else(|| self.timeline.grain.floor(self.circumstances.now), |period| period.start)
    }

    /// The starts of the first `count` periods.
    pub(super) fn starts(&self, count: usize) -> Vec<i64> {
        self.timeline.points[..count].iter().map(|point| point.period.start).collect()
    }

    /// Holds a figure to fixed limits.
    pub(super) fn limits(
        &mut self,
        test: &Test,
        bounds: Bounds,
        direction: Direction,
        figure: impl Fn(&Period) -> Option<f64>,
    ) {
        let expected = Expected::between(bounds.min, bounds.max);
        for point in self.timeline.judged() {
            self.push(match figure(point.period) {
                Some(value) => self.compared(test, point, value, expected, direction, bounds.severity),
                None => self.without_figure(test, point),
            });
        }
    }

    pub(super) fn compared(
        &self,
        test: &Test,
        point: &Point,
        value: f64,
        mut expected: Expected,
        direction: Direction,
        severity: Severity,
    ) -> CheckResult {
        match direction {
            Direction::Rise => expected.low = None,
            Direction::Fall => expected.high = None,
            Direction::Both | Direction::Accumulating | Direction::Widening => {}
        }
        let status = severity.status(expected.is_below(value) || expected.is_above(value));
        let mut result =
            CheckResult { observed: Some(value), expected, ..self.result(test, point.period.start, status) };
        result.grounds.is_provisional =
            point.open && matches!(direction, Direction::Accumulating | Direction::Widening);
        if direction == Direction::Accumulating && point.open && expected.is_below(value) {
            return result.overruled(Status::Unknown, "The period has not ended, so its counts may still rise.");
        }
        result
    }

    pub(super) fn without_figure(&self, test: &Test, point: &Point) -> CheckResult {
        let note = match test.check {
            _ if point.period.rows == Some(0) => "The period has no rows.",
            Check::Metric => "A statistic that it needs is unknown or inexact, or the result is no number.",
            _ => "The figure is not known for this period.",
        };
        self.noted(test, point.period.start, Status::Unknown, note)
    }

    fn result(&self, test: &Test, ts: i64, status: Status) -> CheckResult {
        let mut result = CheckResult::about_now(Arc::clone(&self.table), test.clone(), ts, self.timeline.grain, status);
        if let Some(point) = self.timeline.find(ts).filter(|_| !test.check.is_about_now()) {
            // A period without an occasion is judged because it has just got its first profiles.
            result.grounds.occasion = point.occasion.unwrap_or(Occasion::Arrived);
            result.grounds.rows = point.period.rows;
        }
        result
    }

    pub(super) fn noted(
        &self,
        test: &Test,
        ts: i64,
        status: Status,
        note: impl Into<Cow<'static, str>>,
    ) -> CheckResult {
        CheckResult { note: Some(note.into()), ..self.result(test, ts, status) }
    }

    /// Adds a result, once it has been [weighed](Self::weighed).
    pub(super) fn push(&mut self, result: CheckResult) {
        self.weighed(result).into_iter().for_each(|result| self.keep_result(result));
    }

    pub(super) fn keep_result(&mut self, result: CheckResult) {
        self.results.extend(Some(result).filter(|result| self.keep.is_none_or(|keep| keep(result))));
    }

    /// A result as it stands in the light of unfinished jobs, holidays, open findings and people's decisions.
    pub(super) fn weighed(&self, mut result: CheckResult) -> Option<CheckResult> {
        if self.timeline.unfinished.contains(&result.ts) && !result.test.check.is_about_now() {
            result = result.overruled(Status::Unknown, "A job is still committing the period.");
        }
        if result.is_problem() && self.is_excused_by_holiday(&result) {
            let note = format!("{} But that may be the holiday.", result.message());
            result = result.overruled(Status::Unknown, note);
        }
        self.circumstances.memory.weigh(result)
    }

    fn is_excused_by_holiday(&self, CheckResult { test, ts, grain, .. }: &CheckResult) -> bool {
        let looks_back = matches!(test.check, Check::NewKeys | Check::LostKeys | Check::ChangedValues);
        let is_holiday = self.automatic.is_holiday(*ts) || looks_back && self.automatic.is_holiday(ts - DAY);
        is_holiday
            && test.rule.is_none()
            && test.check.follows_calendar()
            && !matches!(grain, Grain::Month | Grain::Year)
    }
}

/// The test of a configured rule.
pub(super) fn ruled(check: Check, column: Option<&str>, rule_key: String) -> Test {
    Test { rule: Some(rule_key.into()), ..Test::new(check, column) }
}
