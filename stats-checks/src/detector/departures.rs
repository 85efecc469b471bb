//! The values that were not trusted, and the patterns in which they can still become normal.

use stats_core::time::{DAY, WEEK};

use super::band::{Detector, Measure};
use super::calendar::monthly_twins;
use super::samples::{Sample, signed_quantile};
use super::spread::ORDINARY_DAYS;

/// A departure that comes back every week or month is a season only if it is no longer than a weekend.
const LONGEST_SEASON: i64 = 3 * DAY;
/// It takes this many separate departures, on as many days, to make a habit.
const FEWEST_FOR_HABIT: usize = 3;

/// A value that was not as expected.
#[derive(Clone, Copy)]
pub(super) struct Departure {
    pub(super) sample: Sample,
    pub(super) expected: f64,
    /// How many values of the series came before it.
    pub(super) position: usize,
    /// Whether it is trusted all the same, because it comes every week, every month or on many days.
    pub(super) is_trusted: bool,
}

/// Departures in a row.
#[derive(Clone, Copy)]
pub(super) struct Streak {
    pub(super) began: i64,
    last: i64,
}

#[derive(Default)]
pub(super) struct Departures {
    /// Oldest first, as are the streaks.
    all: Vec<Departure>,
    streaks: Vec<Streak>,
    /// Whether the last streak is still going on.
    is_in_streak: bool,
}

/// A level that has held for long enough to become normal.
pub(super) struct NewLevel {
    /// The values at that level, oldest first.
    pub(super) samples: Vec<Sample>,
    /// Their median, and that of what was expected of them.
    pub(super) level: f64,
    pub(super) old_level: f64,
}

impl Departure {
    /// By how much it missed, in a unit that does not change with the season.
    fn excess(&self, measure: Measure) -> f64 {
        let unit = if measure == Measure::Amount && self.expected > 0.0 { self.expected } else { 1.0 };
        (self.sample.value - self.expected) / unit
    }
}

impl Departures {
    pub(super) fn add(&mut self, departure: Departure) {
        let ts = departure.sample.ts;
        match self.streaks.last_mut().filter(|_| self.is_in_streak) {
            Some(streak) => streak.last = ts,
            None => self.streaks.push(Streak { began: ts, last: ts }),
        }
        self.is_in_streak = true;
        self.all.push(departure);
    }

    pub(super) fn end_streak(&mut self) {
        self.is_in_streak = false;
    }

    pub(super) fn streak(&self) -> Option<Streak> {
        self.streaks.last().copied().filter(|_| self.is_in_streak)
    }

    /// If the series departed briefly at this time in each of the last two weeks or months, the milder of those two values.
    pub(super) fn precedent(&self, ts: i64, expected: f64) -> Option<f64> {
        let brief_departure = |ts: i64| {
            let index = self.all.binary_search_by_key(&ts, |departure| departure.sample.ts).ok()?;
            let streak = self.streaks[self.streaks.partition_point(|streak| streak.last < ts)];
            (streak.last - streak.began < LONGEST_SEASON).then_some(self.all[index].sample.value)
        };
        let milder = |[last, before]: [i64; 2]| {
            let (last, before) = brief_departure(last).zip(brief_departure(before))?;
            Some(expected.clamp(last.min(before), last.max(before)))
        };
        self.all.get(1)?;
        milder([1, 2].map(|weeks| ts.saturating_sub(weeks * WEEK))).or_else(|| monthly_twins(ts).find_map(milder))
    }

    /// If there have been departures on more days than are not ordinary, they are the series' nature. This then gives
    /// those from `since` to `until` that are not yet trusted, and for which `is_mild` holds.
    pub(super) fn take_habit(&mut self, since: i64, until: i64, is_mild: impl Fn(&Departure) -> bool) -> Vec<Sample> {
        let first = self.all.partition_point(|departure| departure.sample.ts < since);
        let recent = &mut self.all[first..];
        let mut days: Vec<_> = recent.iter().filter(|it| is_mild(it)).map(|it| it.sample.ts.div_euclid(DAY)).collect();
        days.dedup();
        let streaks = self.streaks.iter().rev().take_while(|streak| streak.began >= since).count();
        let all_days = (until - since) as f64 / DAY as f64;
        if days.len().min(streaks) < FEWEST_FOR_HABIT || days.len() as f64 <= (1.0 - ORDINARY_DAYS) * all_days {
            return Vec::new();
        }
        let trust = |departure: &mut Departure| {
            departure.is_trusted = true;
            departure.sample
        };
        recent.iter_mut().filter(|departure| !departure.is_trusted && is_mild(departure)).map(trust).collect()
    }

    /// The level of the departures, if they are more than half of the last block of values and have stopped moving.
    pub(super) fn new_level(&self, detector: &Detector, position: usize) -> Option<NewLevel> {
        let block = detector.block();
        let recent = self.all.iter().rev().take_while(|departure| departure.position + block > position);
        let mut recent: Vec<_> = recent.filter(|departure| !departure.is_trusted).collect();
        recent.reverse();
        if recent.len() <= block / 2 {
            return None;
        }
        let (older, newer) = recent.split_at(recent.len() / 2);
        let excess = |half: &[&Departure], share| {
            signed_quantile(half.iter().map(|departure| departure.excess(detector.measure)), share)
        };
        // A level that is still moving away is a ramp. It would otherwise be accepted step by step.
        let is_moving_away = match excess(&recent, 0.5) > 0.0 {
            true => excess(newer, 0.25) > excess(older, 0.75),
            false => excess(newer, 0.75) < excess(older, 0.25),
        };
        (!is_moving_away).then(|| NewLevel {
            samples: recent.iter().map(|departure| departure.sample).collect(),
            level: signed_quantile(recent.iter().map(|departure| departure.sample.value), 0.5),
            old_level: signed_quantile(recent.iter().map(|departure| departure.expected), 0.5),
        })
    }
}
