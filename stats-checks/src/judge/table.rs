//! Every check of a table, for its new periods or replayed over its history.

use stats_core::TableStats;

use super::judgement::Judgement;
use super::progress::{CheckProgress, SeriesProgress};
use super::schema::Dependents;
use super::series::{Direction, Judge};
use super::timeline::Timeline;
use crate::detector::Measure;
use crate::policy::{AutomaticCheck, CheckSettings, Policy, Rule};
use crate::profiles::Figures;
use crate::result::{Check, CheckResult, Test};

/// A backfill, or a change to what is profiled, can renew any number of profiles. Only this many are judged.
const PROFILED_PERIODS: usize = 31;

/// Judges a table's newest period and those that changed since `last`.
pub(crate) fn judge_table(
    stats: &TableStats,
    settings: &CheckSettings<Rule>,
    last: &CheckProgress,
    dependents: Dependents<'_>,
    figures: &mut Figures,
    now: i64,
) -> Judgement {
    let automatic = settings.automatic.clone().unwrap_or_default();
    let mut timeline = Timeline::of(stats, now);
    let series = SeriesProgress::advance(last.series.get(""), &mut timeline, &stats.columns, now);
    let mut judge = Judge::new(&stats.name, &timeline, &automatic, now);
    judge.results.reserve(stats.columns.len() + 8);
    judge.freshness(settings.rules(), &series.delays);
    let (columns, changes) = judge.schema_changes(stats, last, settings.rules(), dependents);
    judge.periods(stats, settings.rules(), None);
    judge.profiles(stats, settings.rules(), None, figures, PROFILED_PERIODS);
    let progress = CheckProgress { series: [(String::new(), series)].into(), columns, changes };
    Judgement { newest: judge.newest().map(|period| period.start), results: judge.results, progress }
}

/// What `check` would have said of each period of a table, each judged only by those before it, oldest first.
///
/// `stats` must have been read with ranges for rules on minima and maxima. With `column`, the results are that
/// column's or metric's alone, under the same thresholds as in a check of the whole table. Only the results for which
/// `keep` holds are gathered, since all of a wide table's would be many. What rests on column profiles is left to
/// [`Profiles::backtest`](crate::Profiles::backtest). It reads no store, so stored settings count only if `config` is
/// made from [`Policy::table_settings`].
pub fn backtest(
    stats: &TableStats,
    config: &impl AsRef<Policy>,
    column: Option<&str>,
    now: i64,
    keep: impl Fn(&CheckResult) -> bool,
) -> Vec<CheckResult> {
    replay(stats, config.as_ref(), column, now, |_| true, keep, |judge, rules| judge.periods(stats, rules, column))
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
    timeline.points.iter_mut().for_each(|point| point.judged = is_wanted(point.period.start));
    let mut judge = Judge::new(&stats.name, &timeline, &automatic, now);
    let keep =
        |result: &CheckResult| column.is_none_or(|name| result.test.column.as_deref() == Some(name)) && keep(result);
    judge.keep = Some(&keep);
    checks(&mut judge, settings.rules());
    judge.results.sort_by_key(|result| result.ts);
    judge.results
}

impl Judge<'_> {
    /// Everything that is judged period by period.
    fn periods(&mut self, stats: &TableStats, rules: &[Rule], only_column: Option<&str>) {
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
}
