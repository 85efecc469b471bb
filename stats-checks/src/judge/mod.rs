//! From statistics to results. Nothing here reads a store or a clock.

mod arrival;
mod drift;
mod profiled;
mod progress;
mod rules;
mod schedule;
mod schema;
mod stream;
mod timeline;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::Arc;

use foldhash::HashMap;
pub(crate) use progress::Progress;
use progress::SeriesProgress;
use stats_core::{Period, TableStats};
pub(crate) use stream::judge_experiment;
use timeline::{Point, Timeline};

use crate::config::{Automatic, AutomaticCheck, Bounds, Rule, Settings, Severity};
use crate::profiles::Figures;
use crate::{Check, CheckResult, Config, Detector, Expected, Measure, Sample, Status, Test};

/// A backfill, or a change to what is profiled, can renew any number of profiles. Only this many are judged.
const PROFILED_PERIODS: usize = 31;

#[derive(Default)]
pub(crate) struct Judgement {
    pub(crate) results: Vec<CheckResult>,
    pub(crate) progress: Progress,
    /// The start of the newest period.
    pub(crate) newest: Option<i64>,
}

/// Names what else uses a column, such as coverage streams.
pub(crate) type Dependents<'a> = &'a dyn Fn(&str) -> Vec<String>;

/// Judges a table's newest period and those that changed since `last`.
pub(crate) fn judge_table(
    stats: &TableStats,
    settings: &Settings<'_, Rule>,
    last: &Progress,
    dependents: Dependents<'_>,
    figures: &mut Figures,
    now: i64,
) -> Judgement {
    let mut timeline = Timeline::of(stats, now);
    let series = SeriesProgress::advance(last.series.get(""), &mut timeline, &stats.columns, now);
    let mut judge = Judge::new(&stats.name, &timeline, &settings.automatic, now);
    judge.results.reserve(stats.columns.len() + 8);
    judge.freshness(&settings.rules, &series.delays);
    let (columns, changes) = judge.schema_changes(stats, last, &settings.rules, dependents);
    judge.periods(stats, &settings.rules, None);
    judge.profiles(stats, &settings.rules, None, figures, PROFILED_PERIODS);
    let progress = Progress { series: [(String::new(), series)].into(), columns, changes };
    Judgement { newest: judge.newest().map(|period| period.start), results: judge.results, progress }
}

/// What `check` would have said of each period of a table, each judged only by those before it, oldest first.
///
/// `stats` must have been read with ranges for rules on minima and maxima. With `column`, the results are that
/// column's or metric's alone, under the same thresholds as in a check of the whole table. Only the results for which
/// `keep` holds are gathered, since all of a wide table's would be many. What rests on column profiles is left to
/// [`Profiles::backtest`](crate::Profiles::backtest).
pub fn backtest(
    stats: &TableStats,
    config: &Config,
    column: Option<&str>,
    now: i64,
    keep: impl Fn(&CheckResult) -> bool,
) -> Vec<CheckResult> {
    replay(stats, config, column, now, |_| true, keep, |judge, rules| judge.periods(stats, rules, column))
}

pub(crate) fn backtest_profiles(
    stats: &TableStats,
    config: &Config,
    column: Option<&str>,
    now: i64,
    is_wanted: impl Fn(i64) -> bool,
    figures: &mut Figures,
) -> Vec<CheckResult> {
    let judge = |judge: &mut Judge<'_>, rules: &[&Rule]| judge.profiles(stats, rules, column, figures, usize::MAX);
    replay(stats, config, column, now, is_wanted, |_| true, judge)
}

fn replay(
    stats: &TableStats,
    config: &Config,
    column: Option<&str>,
    now: i64,
    is_wanted: impl Fn(i64) -> bool,
    keep: impl Fn(&CheckResult) -> bool,
    checks: impl FnOnce(&mut Judge<'_>, &[&Rule]),
) -> Vec<CheckResult> {
    let settings = config.table(&stats.name);
    let mut timeline = Timeline::of(stats, now);
    timeline.points.iter_mut().for_each(|point| point.judged = is_wanted(point.period.start));
    let mut judge = Judge::new(&stats.name, &timeline, &settings.automatic, now);
    let keep =
        |result: &CheckResult| column.is_none_or(|name| result.test.column.as_deref() == Some(name)) && keep(result);
    judge.keep = Some(&keep);
    checks(&mut judge, &settings.rules);
    judge.results.sort_by_key(|result| result.ts);
    judge.results
}

/// Which departures from the usual are a problem.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Rise,
    Fall,
    Both,
    /// Both, but a fall only once the period has ended.
    Accumulating,
    /// Both, for a figure that further rows can only push outwards.
    Widening,
}

/// Gathers the results of one series.
struct Judge<'a> {
    table: Arc<str>,
    timeline: &'a Timeline<'a>,
    automatic: &'a Automatic,
    now: i64,
    keep: Option<&'a dyn Fn(&CheckResult) -> bool>,
    results: Vec<CheckResult>,
    /// Reused from column to column.
    history: Vec<Sample>,
    first_judged: usize,
    /// The places of each name among the table's columns, once a rule has asked for one.
    places: OnceCell<HashMap<String, Vec<usize>>>,
}

impl<'a> Judge<'a> {
    fn new(table: &str, timeline: &'a Timeline<'a>, automatic: &'a Automatic, now: i64) -> Self {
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

    fn newest(&self) -> Option<&'a Period> {
        self.timeline.newest().map(|index| self.timeline.points[index].period)
    }

    /// The time that results about the table as a whole carry.
    fn present(&self) -> i64 {
        self.newest().map_or_else(|| self.timeline.grain.floor(self.now), |period| period.start)
    }

    /// Everything that is judged period by period.
    fn periods(&mut self, stats: &TableStats, rules: &[&Rule], only_column: Option<&str>) {
        let (automatic, step) = (self.automatic, self.timeline.step());
        self.missing_partitions();
        if automatic.runs(AutomaticCheck::RowCount) {
            let detector = automatic.detector(Measure::Amount, step);
            let test = Test::new(Check::RowCount, None);
            self.anomalies(&test, &detector, Direction::Accumulating, automatic.severity(), |period| {
                Some(period.rows? as f64)
            });
        }
        if automatic.runs(AutomaticCheck::NullRate) {
            let detector = automatic.detector(Measure::Rate, step).among(stats.columns.len());
            for (index, column) in stats.columns.iter().enumerate() {
                if automatic.watches(&column.name) && only_column.is_none_or(|name| name == column.name) {
                    let test = Test::new(Check::NullRate, Some(&column.name));
                    self.anomalies(&test, &detector, Direction::Rise, automatic.severity(), |period| {
                        period.null_rate(index)
                    });
                }
            }
        }
        rules.iter().for_each(|rule| self.rule(stats, rule));
    }

    /// Judges a figure by its own past.
    fn anomalies(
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
                        let (found, needed) = (history.len(), detector.min_history());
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
    fn limits(&mut self, test: &Test, bounds: Bounds, direction: Direction, figure: impl Fn(&Period) -> Option<f64>) {
        let expected = Expected::between(bounds.min, bounds.max);
        for point in self.timeline.judged() {
            match figure(point.period) {
                Some(value) => self.compare(test, point, value, expected, direction, bounds.severity),
                None => self.lacks_figure(test, point),
            }
        }
    }

    fn compare(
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
            (result.status, result.note) =
                (Status::Unknown, Some("The period has not ended, so its counts may still rise.".into()));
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
        let (table, grain) = (Arc::clone(&self.table), self.timeline.grain);
        CheckResult {
            table,
            test: test.clone(),
            ts,
            grain,
            status,
            observed: None,
            expected: Expected::default(),
            is_provisional: false,
            note: None,
        }
    }

    fn noted(&self, test: &Test, ts: i64, status: Status, note: impl Into<Cow<'static, str>>) -> CheckResult {
        CheckResult { note: Some(note.into()), ..self.result(test, ts, status) }
    }

    fn push(&mut self, result: CheckResult) {
        if self.keep.is_none_or(|keep| keep(&result)) {
            self.results.push(result);
        }
    }
}

fn ruled(check: Check, column: Option<&str>, rule: &impl ToString) -> Test {
    Test { rule: Some(rule.to_string().into()), ..Test::new(check, column) }
}
