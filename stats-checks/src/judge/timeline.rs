//! The periods of a series that can be compared with each other.

use stats_core::time::{DAY, HOUR};
use stats_core::{Grain, Period, TableStats};

/// A date in a partition's name may be local, and so this far ahead of UTC.
const FURTHEST_TIME_ZONE: i64 = 14 * HOUR;

pub(super) struct Point<'a> {
    pub(super) period: &'a Period,
    /// More rows may still come.
    pub(super) open: bool,
    pub(super) judged: bool,
    /// The period before it has left the table since the last check.
    pub(super) follows_removal: bool,
}

pub(super) struct Timeline<'a> {
    /// Oldest first.
    pub(super) points: Vec<Point<'a>>,
    pub(super) grain: Grain,
}

impl<'a> Timeline<'a> {
    /// The periods that have the grain of the newest. Those dated in the future are stray rows, and left out.
    pub(super) fn of(stats: &'a TableStats, now: i64) -> Self {
        let periods =
            &stats.periods[..stats.periods.partition_point(|period| period.start <= now + FURTHEST_TIME_ZONE)];
        let grains = grains(periods, stats.record.is_some());
        let newest = periods.iter().rposition(|period| !period.dropped);
        let grain = newest.map_or(Grain::Day, |newest| grains[newest]);
        let point = |(period, _): (&'a Period, _)| {
            let open = grain != Grain::Snapshot && grain.next(period.start) > now;
            Point { period, open, judged: false, follows_removal: false }
        };
        Self { points: periods.iter().zip(grains).filter(|(_, own)| *own == grain).map(point).collect(), grain }
    }

    /// The newest period that is still in the table.
    pub(super) fn newest(&self) -> Option<usize> {
        self.points.iter().rposition(|point| !point.period.dropped)
    }

    pub(super) fn judged(&self) -> impl Iterator<Item = &Point<'a>> {
        self.points.iter().filter(|point| point.judged)
    }

    /// The usual time from one period to the next.
    pub(super) fn step(&self) -> i64 {
        match self.grain {
            Grain::Hour => HOUR,
            Grain::Day => DAY,
            Grain::Month => 30 * DAY,
            Grain::Year => 365 * DAY,
            // A daily job does not finish at the same hour each day.
            Grain::Snapshot => match crate::detector::usual_step(self.points.iter().map(|point| point.period.start)) {
                step if (20 * HOUR..=28 * HOUR).contains(&step) => DAY,
                step => step,
            },
        }
    }
}

/// The grain of each period. Chronon records none, so in its tables days are told from hours by their spacing.
fn grains(periods: &[Period], are_recorded: bool) -> Vec<Grain> {
    let is_day = |index: usize| {
        let next = periods.get(index + 1);
        periods[index].start % DAY == 0 && next.is_some_and(|next| next.start - periods[index].start >= DAY)
    };
    let is_last_of_days =
        |index: usize| index + 1 == periods.len() && periods[index].start % DAY == 0 && index > 0 && is_day(index - 1);
    let grain = |(index, period): (usize, &Period)| {
        let is_implied_hour = !are_recorded && period.grain == Grain::Hour;
        if is_implied_hour && (is_day(index) || is_last_of_days(index)) { Grain::Day } else { period.grain }
    };
    periods.iter().enumerate().map(grain).collect()
}
