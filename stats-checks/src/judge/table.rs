//! Every check of a table: for its new periods, for chosen ones, or replayed over its history.

use stats_core::TableStats;

use super::judgement::{Circumstances, Judgement};
use super::memory::Memory;
use super::progress::{CheckProgress, Comparison};
use super::schema::Dependents;
use super::series::{Direction, Judge};
use super::timeline::Timeline;
use crate::detector::Measure;
use crate::policy::{AutomaticCheck, CheckSettings, Policy, Rule};
use crate::profiles::Figures;
use crate::result::{Check, CheckResult, Occasion, Test};

/// A backfill, or a change to what is profiled, can renew any number of profiles. Only this many are judged.
const PROFILED_PERIODS: usize = 31;

/// A table, and all that it is judged with.
pub(crate) struct TableCase<'a> {
    pub(crate) stats: &'a TableStats,
    pub(crate) settings: &'a CheckSettings<Rule>,
    pub(crate) last: &'a CheckProgress,
    pub(crate) circumstances: &'a Circumstances,
    pub(crate) dependents: Dependents<'a>,
}

impl TableCase<'_> {
    /// Judges the newest period, those that changed since the last check, and those of open findings. It also gives
    /// what the next check should know.
    pub(crate) fn judge(&self, figures: &mut Figures) -> (Judgement, CheckProgress) {
        let Self { stats, settings, last, circumstances, dependents } = *self;
        if circumstances.only.is_some() {
            return (self.judge_span(figures), last.clone());
        }
        let mut timeline = Timeline::of(stats, circumstances.now);
        let comparison = Comparison::new(last.series.get(""), &last.columns, &stats.columns);
        let mut series = comparison.advance(&mut timeline, circumstances, |start| figures.has_changed(start));
        timeline.mark_findings(circumstances, None);

        let automatic = settings.automatic.clone().unwrap_or_default();
        let mut judge = Judge::new(&stats.name, &timeline, &automatic, circumstances);
        judge.results.reserve(stats.columns.len() + 8);
        judge.freshness(settings.rules(), &series.delays);
        let (columns, changes) = judge.schema_changes(stats, last, settings.rules(), dependents);
        judge.missing_newest(stats);
        let empty_columns = judge.periods(stats, settings.rules(), None, last.empty_columns.as_deref());
        judge.profiles(stats, settings.rules(), None, figures, PROFILED_PERIODS);
        judge.end_findings_without_period(None);

        let newest = judge.newest().map(|period| period.start);
        let bad_periods = series.note_results(&timeline, &judge.results);
        let empty_columns = newest.map(|_| empty_columns).or_else(|| last.empty_columns.clone());
        let progress = CheckProgress { series: [(String::new(), series)].into(), columns, changes, empty_columns };
        (Judgement { results: judge.results, newest, bad_periods }, progress)
    }

    /// Judges the periods that were asked for, and nothing that is about other periods or about the clock.
    fn judge_span(&self, figures: &mut Figures) -> Judgement {
        let Self { stats, settings, last, circumstances, dependents } = *self;
        let Some(span) = &circumstances.only else { return Judgement::default() };
        let timeline = Timeline::at(stats, span, circumstances.now);
        let automatic = settings.automatic.clone().unwrap_or_default();
        let mut judge = Judge::new(&stats.name, &timeline, &automatic, circumstances);
        let newest = timeline.judged().last().map(|point| point.period.start);
        if newest.is_none() {
            judge.missing_span(span);
            return Judgement { results: judge.results, ..Judgement::default() };
        }
        judge.periods(stats, settings.rules(), None, last.empty_columns.as_deref());
        judge.missing_end_of(span);
        judge.profiles(stats, settings.rules(), None, figures, usize::MAX);
        // A rule that names no column is broken whatever the period.
        let is_asked = |result: &CheckResult| {
            result.grain.touches(result.ts, span)
                || result.test.rule.is_some() && result.observed.is_none() && result.is_problem()
        };
        judge.results.retain(is_asked);
        // The job that wrote the newest period answers for the table's columns.
        if newest == Some(judge.present()) {
            judge.schema_changes(stats, last, settings.rules(), dependents);
        }
        Judgement { results: judge.results, newest, ..Judgement::default() }
    }
}

/// What `check` would have said of each period of a table, each judged only by those before it, oldest first.
///
/// `stats` must have been read with ranges for rules on minima and maxima. With `column`, the results are that
/// column's or metric's alone, under the same thresholds as in a check of the whole table. Only the results for which
/// `keep` holds are gathered, since all of a wide table's would be many. What rests on column profiles is left to
/// [`Profiles::backtest`](crate::Profiles::backtest). It reads no store, so stored settings and decisions count only if
/// `config` comes from [`Policy::of_table`].
pub fn backtest(
    stats: &TableStats,
    config: &impl AsRef<Policy>,
    column: Option<&str>,
    now: i64,
    keep: impl Fn(&CheckResult) -> bool,
) -> Vec<CheckResult> {
    let known_empty: Vec<_> = stats.columns.iter().map(|column| column.id).collect();
    let judge = |judge: &mut Judge<'_>, rules: &[Rule]| drop(judge.periods(stats, rules, column, Some(&known_empty)));
    replay(stats, config.as_ref(), column, now, |_| true, keep, judge)
}

pub(crate) fn backtest_profiles(
    stats: &TableStats,
    policy: &Policy,
    column: Option<&str>,
    now: i64,
    is_wanted: impl Fn(i64) -> bool,
    figures: &mut Figures,
) -> Vec<CheckResult> {
    let judge = |judge: &mut Judge<'_>, rules: &[Rule]| judge.profiles(stats, rules, column, figures, usize::MAX);
    replay(stats, policy, column, now, is_wanted, |_| true, judge)
}

fn replay(
    stats: &TableStats,
    policy: &Policy,
    column: Option<&str>,
    now: i64,
    is_wanted: impl Fn(i64) -> bool,
    keep: impl Fn(&CheckResult) -> bool,
    checks: impl FnOnce(&mut Judge<'_>, &[Rule]),
) -> Vec<CheckResult> {
    let settings = policy.tables.mention(&stats.name).settings;
    let automatic = settings.automatic.clone().unwrap_or_default();
    let mut timeline = Timeline::of(stats, now);
    for point in timeline.points.iter_mut().filter(|point| is_wanted(point.period.start)) {
        point.occasion = Some(Occasion::Arrived);
        point.judged = true;
    }
    let circumstances =
        Circumstances { memory: Memory::new(&[], policy.accepted.0.clone()), now, ..Default::default() };
    let mut judge = Judge::new(&stats.name, &timeline, &automatic, &circumstances);
    let keep =
        |result: &CheckResult| column.is_none_or(|name| result.test.column.as_deref() == Some(name)) && keep(result);
    judge.keep = Some(&keep);
    checks(&mut judge, settings.rules());
    judge.results.sort_by_key(|result| result.ts);
    judge.results
}

impl Judge<'_> {
    /// Everything that is judged period by period. It gives the empty columns that the next check should know.
    fn periods(
        &mut self,
        stats: &TableStats,
        rules: &[Rule],
        only_column: Option<&str>,
        known_empty: Option<&[i32]>,
    ) -> Vec<i32> {
        let automatic = self.automatic;
        let step = self.timeline.step();
        self.missing_partitions();
        if automatic.runs(AutomaticCheck::RowCount) {
            let detector = automatic.detector(Measure::Amount, step);
            let test = Test::new(Check::RowCount, None);
            self.anomalies(&test, &detector, Direction::Accumulating, automatic.severity(), |period| {
                Some(period.rows? as f64)
            });
        }
        let detector = automatic.detector(Measure::Rate, step).among(stats.columns.len());
        let mut empty_columns = Vec::new();
        for (index, column) in stats.columns.iter().enumerate() {
            let is_watched = automatic.runs(AutomaticCheck::NullRate)
                && automatic.watches(&column.name)
                && only_column.is_none_or(|name| name == column.name);
            let test = Test::new(Check::NullRate, Some(&column.name));
            if self.is_empty_column(index) {
                let is_known = !is_watched || self.empty_column(&test, stats, index, known_empty);
                empty_columns.extend(is_known.then_some(column.id));
            } else if is_watched {
                self.anomalies(&test, &detector, Direction::Rise, automatic.severity(), |period| {
                    period.null_rate(index)
                });
            }
        }
        rules.iter().for_each(|rule| self.rule(stats, rule));
        empty_columns
    }
}
