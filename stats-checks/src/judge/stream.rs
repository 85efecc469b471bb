//! Falls in coverage, experiment by experiment: a sum over experiments would move whenever their traffic does.

use std::collections::BTreeMap;
use std::sync::Arc;

use stats_core::time::{DAY, HOUR};
use stats_core::wording::counted;
use stats_core::{Period, TableStats};

use super::judgement::{Circumstances, Judgement};
use super::progress::{Comparison, SeriesProgress};
use super::series::{Direction, Judge, ruled};
use super::timeline::Timeline;
use crate::detector::Measure;
use crate::policy::{Automatic, AutomaticCheck, CheckSettings, CoverageRule, Severity, features_of};
use crate::result::{Check, CheckResult, Expected, Occasion, Status, Test};

/// Enough for a stream that a daily job fills, a day late.
const LONGEST_SILENCE: i64 = 3 * DAY;
/// An experiment may always lag this far behind the others.
const LONGEST_LAG: i64 = 3 * HOUR;
/// It takes this many hours with records to know how long an experiment's pauses are.
const HOURS_OF_HABIT: usize = 24;

/// One experiment's hours. A sample that lacks a feature counts as a null of that column.
pub(crate) struct Experiment {
    pub(crate) stats: TableStats,
    /// The coverage of each rule's expression, by hour.
    pub(crate) expressions: BTreeMap<Arc<str>, BTreeMap<i64, f64>>,
}

/// A stream, and all that it is judged with.
pub(crate) struct StreamCase<'a> {
    name: &'a str,
    rules: &'a [CoverageRule],
    automatic: Automatic,
    circumstances: &'a Circumstances,
}

impl<'a> StreamCase<'a> {
    pub(crate) fn new(
        name: &'a str,
        settings: &'a CheckSettings<CoverageRule>,
        circumstances: &'a Circumstances,
    ) -> Self {
        Self { name, rules: settings.rules(), automatic: settings.automatic.clone().unwrap_or_default(), circumstances }
    }

    /// Judges one experiment of a stream whose newest hour is `last_hour`, and gives what the next check should know.
    pub(crate) fn judge(
        &self,
        experiment: &Experiment,
        last: Option<&SeriesProgress>,
        last_hour: i64,
    ) -> (Judgement, SeriesProgress) {
        let stats = &experiment.stats;
        if let Some(span) = &self.circumstances.only {
            let timeline = Timeline::at(stats, span, self.circumstances.now);
            let mut judge = self.judge_of(&timeline);
            let newest = timeline.judged().last().map(|point| point.period.start);
            if newest.is_some() {
                self.coverage(&mut judge, experiment, None);
            }
            return (Judgement { results: judge.results, newest, ..Judgement::default() }, SeriesProgress::default());
        }
        let mut timeline = Timeline::of(stats, self.circumstances.now);
        let mut progress =
            Comparison::new(last, &[], &stats.columns).advance(&mut timeline, self.circumstances, |_| false);
        timeline.mark_findings(self.circumstances, Some(&stats.name));
        let mut judge = self.judge_of(&timeline);
        self.coverage(&mut judge, experiment, None);
        self.silence(&mut judge, &stats.name, last_hour);
        judge.end_findings_without_period(Some(&stats.name));
        let bad_periods = progress.note_results(&timeline, &judge.results);
        let newest = judge.newest().map(|period| period.start);
        (Judgement { results: judge.results, newest, bad_periods }, progress)
    }

    /// What `check` would have said of each hour of an experiment. With `feature`, only of that feature or expression.
    pub(crate) fn replay(
        &self,
        experiment: &Experiment,
        feature: Option<&str>,
        keep: &dyn Fn(&CheckResult) -> bool,
    ) -> Vec<CheckResult> {
        let mut timeline = Timeline::of(&experiment.stats, self.circumstances.now);
        timeline.points.iter_mut().for_each(|point| point.mark(Occasion::Arrived));
        let mut judge = self.judge_of(&timeline);
        judge.keep = Some(keep);
        self.coverage(&mut judge, experiment, feature);
        judge.results
    }

    /// What concerns the stream as a whole. One that has stopped, or has nothing to judge, must not pass.
    pub(crate) fn conclusion(&self, newest: Option<i64>, experiments: &[String]) -> Vec<CheckResult> {
        let timeline = Timeline::EMPTY;
        let mut judge = self.judge_of(&timeline);
        let is_watched = self.automatic.runs(AutomaticCheck::Freshness);
        match (newest, &self.circumstances.only) {
            (None, Some(span)) => judge.missing_span(span),
            (None, None) => {
                for check in [Check::Coverage].into_iter().chain(is_watched.then_some(Check::Freshness)) {
                    let note = "No hour is stored within the retention.";
                    judge.push(judge.noted(&Test::new(check, None), judge.present(), Status::Unknown, note));
                }
            }
            (Some(newest), only) => {
                if is_watched && only.is_none() {
                    let silence = (self.circumstances.now - newest - HOUR).max(0);
                    let note = |hours, longest| format!("The newest hour ended {hours} ago; {longest} are allowed.");
                    judge.push(judge.silent(
                        &Test::new(Check::Freshness, None),
                        newest,
                        silence,
                        LONGEST_SILENCE,
                        note,
                    ));
                }
                for rule in self.rules.iter().filter(|rule| !experiments.iter().any(|name| rule.applies_to(name))) {
                    let test = ruled(Check::Coverage, Some(&rule.coverage), rule.key());
                    judge.push(judge.noted(&test, newest, Status::Unknown, "The rule matches no running experiment."));
                }
            }
        }
        judge.results
    }

    fn judge_of<'t>(&'t self, timeline: &'t Timeline<'t>) -> Judge<'t> {
        Judge::new(self.name, timeline, &self.automatic, self.circumstances)
    }

    fn coverage(&self, judge: &mut Judge<'_>, Experiment { stats, expressions }: &Experiment, only: Option<&str>) {
        let automatic = &self.automatic;
        let detector = automatic.detector(Measure::Rate, HOUR).among(stats.columns.len());
        let experiment = Some(Arc::from(stats.name.as_str()));
        let here = |test| Test { experiment: experiment.clone(), ..test };
        let is_wanted = |name: &str| only.is_none_or(|only| only == name);
        for (index, feature) in stats.columns.iter().enumerate() {
            if automatic.runs(AutomaticCheck::Coverage) && automatic.watches(&feature.name) && is_wanted(&feature.name)
            {
                let test = here(Test::new(Check::Coverage, Some(&feature.name)));
                let coverage = |period: &Period| {
                    Some((period.rows? - period.nulls[index]?) as f64 / period.rows.filter(|&rows| rows > 0)? as f64)
                };
                judge.anomalies(&test, &detector, Direction::Fall, automatic.severity(), coverage);
            }
        }
        for rule in self.rules.iter().filter(|rule| rule.applies_to(&stats.name) && is_wanted(&rule.coverage)) {
            let test = here(ruled(Check::Coverage, Some(&rule.coverage), rule.key()));
            let bounds = rule.bounds();
            let coverage = |period: &Period| expressions.get(rule.coverage.as_str())?.get(&period.start).copied();
            match features_of(&rule.coverage).into_iter().flatten().find(|name| stats.column_index(name).is_none()) {
                Some(feature) => judge.no_such_column(&test, &feature, bounds.severity),
                None if bounds.is_open() => {
                    judge.anomalies(&test, &detector, Direction::Fall, bounds.severity, coverage)
                }
                None => judge.limits(&test, bounds, Direction::Both, coverage),
            }
        }
    }

    /// Reports an experiment that has paused for much longer than it ever did, while the stream has gone on.
    fn silence(&self, judge: &mut Judge<'_>, experiment: &str, last_hour: i64) {
        let starts = judge.starts(judge.timeline.points.len());
        let longest_pause = starts.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or_default();
        let Some(newest) = starts.last().filter(|_| starts.len() >= HOURS_OF_HABIT) else { return };
        let test = Test { experiment: Some(experiment.into()), ..Test::new(Check::Freshness, None) };
        let note = |hours, longest| format!("The experiment is {hours} behind the newest one; {longest} are allowed.");
        let result = judge.silent(&test, *newest, last_hour - newest, LONGEST_LAG.max(2 * longest_pause), note);
        let is_of_interest = result.is_problem() || !self.circumstances.memory.findings(&test).is_empty();
        if is_of_interest && self.automatic.runs(AutomaticCheck::Freshness) {
            judge.push(result);
        }
    }
}

impl Judge<'_> {
    /// Holds a `silence` to a limit. It only warns by default, since experiments and streams also end on purpose.
    fn silent(
        &self,
        test: &Test,
        ts: i64,
        silence: i64,
        longest: i64,
        note: impl Fn(String, i64) -> String,
    ) -> CheckResult {
        let hours = silence / HOUR;
        let longest = longest / HOUR;
        let status = self.automatic.severity_or(Severity::Warn).status(hours > longest);
        let result = self.noted(test, ts, status, note(counted(hours, "hour"), longest));
        CheckResult { observed: Some(hours as f64), expected: Expected::between(None, Some(longest as f64)), ..result }
    }
}
