//! The signals of counts and ranges, which a table has without any profile.

use stats_core::{Bound, Extent, Grain, Period, ValueRange};

use super::UNSTABLE_AMOUNT;
use super::watcher::{Signal, Watcher};
use crate::check::Check;
use crate::detector::Scale::{Loss, Share};
use crate::judge::series::Direction::{Both, Fall, Rise};
use crate::profiles::readings::Reading;

/// If fewer figures change from one period to the next, two periods may well agree by chance.
const CHANGING_FIGURES: usize = 3;
/// How many earlier steps show that. Two weeks of them also show whether the table rests on some days.
const STEPS_COMPARED: usize = 14;

impl Watcher<'_> {
    pub(super) fn counts(&mut self) {
        self.repeats();
        let (points, traits) = (self.points, self.traits);
        for (index, column) in self.columns() {
            let range = |at: usize| points[at].period.ranges.get(index);
            // Most footers do not count NaNs. Then only a column of nothing else shows, by having no range.
            let is_all_nan = range(points.len() - 1).is_some_and(|range| range.extent == Extent::Empty);
            if traits.last().copied().flatten().is_none_or(|last| !last.columns.contains_key(&column.id)) {
                self.watch(Signal::of(column, Check::Nans, Loss, Rise), |at| {
                    let nans = range(at)?.nans.or((is_all_nan && range(at)?.min().is_some()).then_some(0));
                    Reading::share(nans?, values(points[at].period, index)?)
                });
            }
            // The end of an outage is no fault, and nor are a new column's first values.
            let outage = self.finding_began(&Signal::of(column, Check::NullRate, Share, Rise)).unwrap_or(i64::MAX);
            self.watch(Signal::of(column, Check::FilledNulls, Share, Fall), |at| {
                let period = Some(points[at].period).filter(|it| it.start < outage || at + 1 == points.len())?;
                Reading::share(period.nulls[index]?, period.rows?).filter(|nulls| nulls.value < 1.0)
            });
        }
    }

    pub(super) fn extremes(&mut self) {
        let points = self.points;
        for (index, column) in self.columns() {
            let end = |at: usize, end: fn(&ValueRange) -> Option<&Bound>| {
                let period = points[at].period;
                Reading::amount(end(period.ranges.get(index)?)?.value.as_f64()?, values(period, index)?)
            };
            self.watch(Signal::of(column, Check::Maximum, UNSTABLE_AMOUNT, Both), |at| end(at, ValueRange::max));
            self.watch(Signal::of(column, Check::Minimum, UNSTABLE_AMOUNT, Both), |at| end(at, ValueRange::min));
        }
    }

    fn repeats(&mut self) {
        let (points, all) = (self.points, &self.judge.timeline.points);
        let step = |at: usize| changes(all[at - 1].period, all[at].period);
        let is_repeat = |at: usize| all[at].period.rows.is_some() && !step(at).any(|has_changed| has_changed);
        let is_telling = |at: usize| {
            let before_streak = (1..at).rev().skip_while(|at| is_repeat(*at)).take(STEPS_COMPARED);
            let (busy, quiet): (Vec<_>, Vec<_>) =
                before_streak.partition(|at| step(*at).filter(|it| *it).count() >= CHANGING_FIGURES);
            // One may have been this same fault.
            quiet.len() <= 1 && busy.len() >= STEPS_COMPARED / 3
        };
        self.watch(Signal::of(None, Check::RepeatedPartition, Loss, Rise), |at| {
            // A snapshot of a table that nobody has written to is no fault.
            let period = Some(points[at].period).filter(|period| period.grain != Grain::Snapshot)?;
            let at = Some(all.partition_point(|point| point.period.start < period.start)).filter(|at| *at > 0)?;
            Reading::amount(f64::from(is_repeat(at) && is_telling(at)), u64::MAX)
        });
    }
}

/// How many of a column's values are not null.
fn values(period: &Period, column: usize) -> Option<u64> {
    period.rows?.checked_sub(period.nulls[column]?)
}

/// For each figure, whether it differs between two periods. Times are left out, as a job may stamp the same rows anew.
fn changes<'a>(a: &'a Period, b: &'a Period) -> impl Iterator<Item = bool> {
    let nulls = a.nulls.iter().zip(&b.nulls).map(|(a, b)| a != b);
    let differ = |a: Option<&Bound>, b| a != b && a.is_none_or(|end| end.value.as_millis().is_none());
    let ends =
        a.ranges.iter().zip(&b.ranges).flat_map(move |(a, b)| [differ(a.min(), b.min()), differ(a.max(), b.max())]);
    [a.rows != b.rows].into_iter().chain(nulls).chain(ends)
}
