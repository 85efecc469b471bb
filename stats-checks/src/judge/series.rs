//! Holds the figures of one series to fixed limits, or to their own past.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::Arc;

use foldhash::HashMap;
use stats_core::Period;

use super::timeline::{Point, Timeline};
use crate::detector::{Detector, Sample};
use crate::policy::{Automatic, Bounds, Severity};
use crate::result::{Check, CheckResult, Expected, Status, Test};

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
    table: Arc<str>,
    pub(super) timeline: &'a Timeline<'a>,
    pub(super) automatic: &'a Automatic,
    pub(super) now: i64,
    /// Chooses the results to gather; by default all.
    pub(super) keep: Option<&'a dyn Fn(&CheckResult) -> bool>,
    pub(super) results: Vec<CheckResult>,
    /// The earlier values of the figure being judged. The buffer is reused from column to column.
    history: Vec<Sample>,
    first_judged: usize,
    /// The indexes of each name among the table's columns. They are found when a rule first needs one.
    pub(super) places: OnceCell<HashMap<String, Vec<usize>>>,
}

impl<'a> Judge<'a> {
    pub(super) fn new(table: &str, timeline: &'a Timeline<'a>, automatic: &'a Automatic, now: i64) -> Self {
        let first_judged = timeline.points.iter().position(|point| point.judged).unwrap_or(timeline.points.len());
        Self {
            table: table.into(),
            timeline,
            automatic,
            now,
            keep: None,
            results: Vec::new(),
            history: Vec::new(),
            first_judged,
            places: OnceCell::new(),
        }
    }

    pub(super) fn newest(&self) -> Option<&'a Period> {
        self.timeline.newest().map(|index| self.timeline.points[index].period)
    }

    /// The time that results about the table as a whole carry.
    pub(super) fn present(&self) -> i64 {
        self.newest().map_or_else(|| self.timeline.grain.floor(self.now), |period| period.start)
    }

    /// Judges a figure by its own past.
    pub(super) fn anomalies(
        &mut self,
        test: &Test,
        detector: &Detector,
        direction: Direction,
        severity: Severity,
        figure: impl Fn(&Period) -> Option<f64>,
    ) {
        let sample = |point: &Point| {
            let period = point.period;
            Some(Sample { ts: period.start, value: figure(period)?, rows: period.rows.unwrap_or(1) as f64 })
        };
        let (past, rest) = self.timeline.points.split_at(self.first_judged);
        let mut history = std::mem::take(&mut self.history);
        history.clear();
        history.extend(past.iter().rev().filter(|point| !point.open).filter_map(sample).take(detector.window()));
        history.reverse();
        for point in rest {
            let sample = sample(point);
            if point.judged {
                match sample.map(|sample| (sample.value, detector.band(&history, &sample))) {
                    None => self.lacks_figure(test, point),
                    Some((value, Some(band))) => self.compare(test, point, value, band.into(), direction, severity),
                    Some((value, None)) => {
                        let found = history.len();
                        let needed = detector.min_history();
                        let note = format!("Too little history: {found} of the {needed} earlier periods needed.");
                        self.push(CheckResult {
                            observed: Some(value),
                            ..self.noted(test, point.period.start, Status::Unknown, note)
                        });
                    }
                }
            }
            history.extend(sample.filter(|_| !point.open));
        }
        self.history = history;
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
            match figure(point.period) {
                Some(value) => self.compare(test, point, value, expected, direction, bounds.severity),
                None => self.lacks_figure(test, point),
            }
        }
    }

    pub(super) fn compare(
        &mut self,
        test: &Test,
        point: &Point,
        value: f64,
        mut expected: Expected,
        direction: Direction,
        severity: Severity,
    ) {
        match direction {
            Direction::Rise => expected.low = None,
            Direction::Fall => expected.high = None,
            Direction::Both | Direction::Accumulating | Direction::Widening => {}
        }
        let status = severity.status(expected.is_below(value) || expected.is_above(value));
        let is_provisional = point.open && matches!(direction, Direction::Accumulating | Direction::Widening);
        let mut result = CheckResult {
            observed: Some(value),
            expected,
            is_provisional,
            ..self.result(test, point.period.start, status)
        };
        if direction == Direction::Accumulating && point.open && expected.is_below(value) {
            result.status = Status::Unknown;
            result.note = Some("The period has not ended, so its counts may still rise.".into());
        }
        self.push(result);
    }

    fn lacks_figure(&mut self, test: &Test, point: &Point) {
        let note = match test.check {
            _ if point.period.rows == Some(0) => "The period has no rows.",
            Check::Metric => "A statistic that it needs is unknown or inexact, or the result is no number.",
            _ => "The figure is not known for this period.",
        };
        self.push(self.noted(test, point.period.start, Status::Unknown, note));
    }

    fn result(&self, test: &Test, ts: i64, status: Status) -> CheckResult {
        CheckResult {
            table: Arc::clone(&self.table),
            test: test.clone(),
            ts,
            grain: self.timeline.grain,
            status,
            observed: None,
            expected: Expected::default(),
            is_provisional: false,
            note: None,
        }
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

    pub(super) fn push(&mut self, result: CheckResult) {
        if self.keep.is_none_or(|keep| keep(&result)) {
            self.results.push(result);
        }
    }
}

/// The test of a configured rule.
pub(super) fn ruled(check: Check, column: Option<&str>, rule_key: String) -> Test {
    Test { rule: Some(rule_key.into()), ..Test::new(check, column) }
}
