//! The periods of a series that can be compared with each other.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use stats_core::time::{DAY, HOUR};
use stats_core::{Grain, Period, TableStats};

use crate::result::Occasion;

/// A date in a partition's name may be local, and so this far ahead of UTC.
const FURTHEST_TIME_ZONE: i64 = 14 * HOUR;
/// A job that has written nothing for this long has died. Its partition is judged as it is.
const LONGEST_COMMIT: i64 = DAY;

pub(super) struct Point<'a> {
    pub(super) period: &'a Period,
    /// More rows may still come.
    pub(super) open: bool,
    /// A job is still committing it. It is then open too.
    pub(super) is_unfinished: bool,
    pub(super) judged: bool,
    /// Why it is judged. For a period that has left the table, why its absence is.
    pub(super) occasion: Option<Occasion>,
}

pub(super) struct Timeline<'a> {
    /// Oldest first.
    pub(super) points: Vec<Point<'a>>,
    pub(super) grain: Grain,
    /// The starts of the periods that a job is still committing, whether or not they have rows yet.
    pub(super) unfinished: Vec<i64>,
}

impl Point<'_> {
    /// Marks it to be judged, unless it has left the table.
    pub(super) fn mark(&mut self, occasion: Occasion) {
        self.occasion = Some(occasion);
        self.judged = !self.period.dropped;
    }
}

impl<'a> Timeline<'a> {
    pub(super) const EMPTY: Self = Self { points: Vec::new(), grain: Grain::Hour, unfinished: Vec::new() };

    /// The periods that have the grain of the newest. Those dated in the future are stray rows, and left out.
    pub(super) fn of(stats: &'a TableStats, now: i64) -> Self {
        let periods =
            &stats.periods[..stats.periods.partition_point(|period| period.start <= now + FURTHEST_TIME_ZONE)];
        let grains = grains(periods, stats.record.is_some());
        let newest = periods.iter().rposition(|period| !period.dropped).or(periods.len().checked_sub(1));
        let grain = newest.map_or(Grain::Day, |newest| grains[newest]);
        let commits = stats.record.iter().flat_map(|record| &record.partitions.unfinished);
        let unfinished: Vec<_> =
            commits.filter(|commit| now - commit.written_at < LONGEST_COMMIT).map(|commit| commit.start).collect();
        let point = |(period, _): (&'a Period, _)| {
            let is_unfinished = unfinished.contains(&period.start);
            let open = is_unfinished || grain != Grain::Snapshot && grain.next(period.start) > now;
            Point { period, open, is_unfinished, judged: false, occasion: None }
        };
        let points = periods.iter().zip(grains).filter(|(_, own)| *own == grain).map(point).collect();
        Self { points, grain, unfinished }
    }

    /// The periods of `stats`, of which only those that touch `span` are judged. They are taken to be complete.
    pub(super) fn at(stats: &'a TableStats, span: &RangeInclusive<i64>, now: i64) -> Self {
        let mut timeline = Self::of(stats, now.max(*span.start()));
        let grain = timeline.grain;
        for point in timeline.points.iter_mut().filter(|point| grain.touches(point.period.start, span)) {
            point.open = false;
            point.is_unfinished = false;
            point.mark(Occasion::Arrived);
        }
        timeline.unfinished.clear();
        timeline
    }

    /// The newest period that is still in the table.
    pub(super) fn newest(&self) -> Option<usize> {
        self.points.iter().rposition(|point| !point.period.dropped)
    }

    pub(super) fn judged(&self) -> impl Iterator<Item = &Point<'a>> {
        self.points.iter().filter(|point| point.judged)
    }

    pub(super) fn find(&self, start: i64) -> Option<&Point<'a>> {
        self.points.binary_search_by_key(&start, |point| point.period.start).ok().map(|index| &self.points[index])
    }

    /// The periods at `starts`, which ascend, each with up to `count` before it that are like it. An hour is only like
    /// that hour of other days, so an hourly table has a *lane* for each hour of the day.
    pub(super) fn lanes(&self, starts: &[i64], count: usize) -> Vec<Vec<&Point<'a>>> {
        let lane_of = |start: i64| if self.grain == Grain::Hour { start.rem_euclid(DAY) } else { 0 };
        let mut spans = BTreeMap::new();
        starts.iter().for_each(|start| spans.entry(lane_of(*start)).or_insert([*start; 2])[1] = *start);
        let lane = |(lane, [first, last]): (i64, [i64; 2])| {
            let is_in_lane = |point: &&Point| point.period.start <= last && lane_of(point.period.start) == lane;
            let mut points: Vec<_> = self.points.iter().filter(is_in_lane).collect();
            points.drain(..points.partition_point(|point| point.period.start < first).saturating_sub(count));
            points
        };
        spans.into_iter().map(lane).collect()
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
