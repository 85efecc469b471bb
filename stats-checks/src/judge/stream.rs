//! Falls in coverage, experiment by experiment: a sum over experiments would move whenever their traffic does.

use std::collections::BTreeMap;
use std::sync::Arc;

use stats_core::time::{DAY, HOUR};
use stats_core::wording::counted;
use stats_core::{Grain, Period, TableStats};

use super::judgement::Judgement;
use super::progress::{CheckProgress, SeriesProgress};
use super::series::{Direction, Judge, ruled};
use super::timeline::Timeline;
use crate::detector::Measure;
use crate::policy::{AutomaticCheck, CheckSettings, CoverageRule, Severity, features_of};
use crate::result::{Check, CheckResult, Expected, Status, Test};

/// Enough for a stream that a daily job fills, a day late.
const LONGEST_SILENCE: i64 = 3 * DAY;

/// One experiment's hours. A sample that lacks a feature counts as a null of that column.
pub(crate) struct Experiment {
    pub(crate) stats: TableStats,
    /// The coverage of each rule's expression, by hour.
    pub(crate) expressions: BTreeMap<Arc<str>, BTreeMap<i64, f64>>,
}

/// Adds one experiment of the stream `name` to `judgement`.
pub(crate) fn judge_experiment(
    name: &str,
    Experiment { stats, expressions }: &Experiment,
    settings: &CheckSettings<CoverageRule>,
    last: &CheckProgress,
    now: i64,
    judgement: &mut Judgement,
) {
    let mut timeline = Timeline::of(stats, now);
    let progress = SeriesProgress::advance(last.series.get(&stats.name), &mut timeline, &stats.columns, now);
    let automatic = &settings.automatic.clone().unwrap_or_default();
    let mut judge = Judge::new(name, &timeline, automatic, now);
    let detector = automatic.detector(Measure::Rate, HOUR).among(stats.columns.len());
    let experiment = Some(stats.name.as_str().into());
    let here = |test| Test { experiment: Option::clone(&experiment), ..test };

    for (index, feature) in stats.columns.iter().enumerate() {
        if automatic.runs(AutomaticCheck::Coverage) && automatic.watches(&feature.name) {
            let test = here(Test::new(Check::Coverage, Some(&feature.name)));
            let coverage = |period: &Period| {
                Some((period.rows? - period.nulls[index]?) as f64 / period.rows.filter(|&rows| rows > 0)? as f64)
            };
            judge.anomalies(&test, &detector, Direction::Fall, automatic.severity(), coverage);
        }
    }
    for rule in
        settings.rules().iter().filter(|rule| rule.experiments.is_empty() || rule.experiments.matches(&stats.name))
    {
        let test = here(ruled(Check::Coverage, Some(&rule.coverage), rule.key()));
        let bounds = rule.bounds();
        let coverage = |period: &Period| expressions.get(rule.coverage.as_str())?.get(&period.start).copied();
        match features_of(&rule.coverage).into_iter().flatten().find(|feature| stats.column_index(feature).is_none()) {
            Some(feature) => judge.no_such_column(&test, &feature, bounds.severity),
            None if bounds.is_open() => judge.anomalies(&test, &detector, Direction::Fall, bounds.severity, coverage),
            None => judge.limits(&test, bounds, Direction::Both, coverage),
        }
    }
    judgement.newest = judgement.newest.max(judge.newest().map(|period| period.start));
    judgement.results.append(&mut judge.results);
    judgement.progress.series.insert(stats.name.clone(), progress);
}

impl Judgement {
    /// Adds what concerns the stream as a whole. One that has stopped, or has nothing to judge, must not pass.
    pub(crate) fn conclude_stream(&mut self, name: &str, settings: &CheckSettings<CoverageRule>, now: i64) {
        let timeline = Timeline { points: Vec::new(), grain: Grain::Hour };
        let automatic = &settings.automatic.clone().unwrap_or_default();
        let judge = Judge::new(name, &timeline, automatic, now);
        let is_watched = automatic.runs(AutomaticCheck::Freshness);
        let Some(newest) = self.newest else {
            let note = "No hour is stored within the retention.";
            // Without a result, the incident of a stream that has stopped would resolve when its last hour expires.
            let checks = [Check::Coverage].into_iter().chain(is_watched.then_some(Check::Freshness));
            let unknown = |check| judge.noted(&Test::new(check, None), judge.present(), Status::Unknown, note);
            return self.results.extend(checks.map(unknown));
        };
        if is_watched {
            let silence = (now - newest - HOUR).max(0) / HOUR;
            let longest = LONGEST_SILENCE / HOUR;
            let status = automatic.severity_or(Severity::Warn).status(silence > longest);
            let note = format!("The newest hour ended {} ago; {longest} are allowed.", counted(silence, "hour"));
            let result = judge.noted(&Test::new(Check::Freshness, None), newest, status, note);
            let observed = Some(silence as f64);
            let expected = Expected::between(None, Some(longest as f64));
            self.results.push(CheckResult { observed, expected, ..result });
        }
        for rule in settings.rules().iter().filter(|rule| !rule.experiments.is_empty()) {
            if !self.progress.series.keys().any(|experiment| rule.experiments.matches(experiment)) {
                let test = ruled(Check::Coverage, Some(&rule.coverage), rule.key());
                self.results.push(judge.noted(
                    &test,
                    newest,
                    Status::Unknown,
                    "The rule matches no running experiment.",
                ));
            }
        }
    }
}
