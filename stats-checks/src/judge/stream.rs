//! Falls in coverage, experiment by experiment: a sum over experiments would move whenever their traffic does.

use stats_core::{Grain, Period};

use super::progress::SeriesProgress;
use super::timeline::Timeline;
use super::{Direction, Judge, Judgement, Progress, ruled};
use crate::config::{Automatic, AutomaticCheck, CoverageRule, Settings};
use crate::coverage::{Experiment, features_of};
use crate::time::HOUR;
use crate::{Check, Measure, Status, Test};

/// Adds one experiment of the stream `name` to `judgement`.
pub(crate) fn judge_experiment(
    name: &str,
    Experiment { stats, expressions }: &Experiment,
    settings: &Settings<'_, CoverageRule>,
    last: &Progress,
    now: i64,
    judgement: &mut Judgement,
) {
    let mut timeline = Timeline::of(stats, now);
    let progress = SeriesProgress::advance(last.series.get(&stats.name), &mut timeline, &stats.columns, now);
    let automatic = &settings.automatic;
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
        settings.rules.iter().filter(|rule| rule.experiments.is_empty() || rule.experiments.matches(&stats.name))
    {
        let (test, bounds) = (here(ruled(Check::Coverage, Some(&rule.coverage), rule)), rule.bounds());
        let coverage = |period: &Period| expressions.get(rule.coverage.as_str())?.get(&period.start).copied();
        match features_of(&rule.coverage).into_iter().flatten().find(|feature| stats.column_index(feature).is_none()) {
            Some(feature) => judge.no_such_column(&test, &feature, bounds.severity),
            None if bounds.is_open() => judge.anomalies(&test, &detector, Direction::Fall, bounds.severity, coverage),
            None => judge.limits(&test, bounds, Direction::Both, coverage),
        }
    }
    judgement.results.append(&mut judge.results);
    judgement.progress.series.insert(stats.name.clone(), progress);
}

impl Judgement {
    /// A stream with nothing to judge must not look like one that passed.
    pub(crate) fn note_if_empty(&mut self, name: &str, now: i64) {
        if self.progress.series.is_empty() {
            let (timeline, automatic) = (Timeline { points: Vec::new(), grain: Grain::Hour }, Automatic::default());
            let judge = Judge::new(name, &timeline, &automatic, now);
            let note = "No hour is stored within the retention.";
            self.results.push(judge.noted(&Test::new(Check::Coverage, None), judge.present(), Status::Unknown, note));
        }
    }
}
