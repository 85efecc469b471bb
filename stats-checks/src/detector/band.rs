//! The detector's settings, and the range that it gives.

use serde::Serialize;
use stats_core::time::{DAY, WEEK};

/// Where a value was expected.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Band {
    /// The most likely value.
    pub expected: f64,
    /// The lowest value that is no anomaly.
    pub low: f64,
    /// The highest value that is no anomaly.
    pub high: f64,
}

impl Band {
    /// Whether the value is as expected.
    pub fn contains(&self, value: f64) -> bool {
        (self.low..=self.high).contains(&value)
    }
}

/// A move from one level of a series to another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum LevelShift {
    Times(f64),
    Plus(f64),
}

impl LevelShift {
    /// Amounts move by a factor where they can, and rates by points.
    pub(crate) fn between(measure: Measure, from: f64, to: f64) -> Self {
        if measure == Measure::Amount && from > 0.0 && to >= 0.0 {
            Self::Times(to / from)
        } else {
            Self::Plus(to - from)
        }
    }

    pub(crate) fn apply(self, value: f64) -> f64 {
        match self {
            Self::Times(factor) => value * factor,
            Self::Plus(difference) => value + difference,
        }
    }
}

/// What a series measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// A row count or any other number. Changes are relative.
    Amount,
    /// A share of rows, from 0 to 1. Changes are in points, and small denominators widen the range.
    Rate,
}

/// The detector's settings for one kind of series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Detector {
    pub(super) measure: Measure,
    pub(super) period: i64,
    pub(super) deviations: f64,
    pub(super) min_change: f64,
    /// What [`Self::min_change`] comes down to for an amount that has been steady.
    pub(super) steady_min_change: f64,
}

impl Detector {
    /// How many standard deviations past an ordinary day's extreme make an anomaly.
    pub const DEVIATIONS: f64 = 3.0;
    /// The smallest fall of an amount that matters, as a share of it. A rise must be twice that.
    const MIN_AMOUNT_CHANGE: f64 = 0.3;
    /// The same for an amount that hardly ever moves.
    const MIN_STEADY_CHANGE: f64 = 0.05;
    /// The smallest change of a rate that matters.
    pub const MIN_RATE_CHANGE: f64 = 0.02;

    /// The default detector for values that are `period` milliseconds apart.
    pub fn new(measure: Measure, period: i64) -> Self {
        let min_change = if measure == Measure::Rate { Self::MIN_RATE_CHANGE } else { Self::MIN_AMOUNT_CHANGE };
        Self {
            measure,
            period: period.max(1),
            deviations: Self::DEVIATIONS,
            min_change,
            steady_min_change: Self::MIN_STEADY_CHANGE,
        }
    }

    /// Replaces [`Self::DEVIATIONS`].
    #[must_use]
    pub fn deviations(self, deviations: f64) -> Self {
        Self { deviations, ..self }
    }

    /// Replaces the smallest change that matters.
    #[must_use]
    pub fn min_change(self, min_change: f64) -> Self {
        Self { min_change, steady_min_change: min_change, ..self }
    }

    /// Raises the bar so that `count` series together alarm by chance about as often as one would.
    #[must_use]
    pub fn among(self, count: usize) -> Self {
        self.deviations((self.deviations.powi(2) + 2.0 * (count.max(1) as f64).ln()).sqrt())
    }

    /// How many earlier values a judgement needs.
    pub fn min_history(&self) -> usize {
        if self.period < DAY { 24 } else { 7 }
    }

    /// How many earlier values a judgement uses: four weeks of hours, or eight of days.
    pub fn window(&self) -> usize {
        4 * self.block()
    }

    /// How many values share one level: a week of hours, or two of days.
    pub(super) fn block(&self) -> usize {
        if self.period < DAY { (WEEK / self.period).min(504) as usize } else { 14 }
    }

    /// The smallest change of a rate that matters, given the `room` left in that direction: a rare feature that loses
    /// half its values counts, however few points that is. So does a small rise from no nulls at all.
    pub(super) fn min_rate_change(&self, rate: f64, room: f64) -> f64 {
        let room = if rate == 0.0 { 0.0 } else { room };
        let half_the_room = (room / 2.0).max(self.min_change / 10.0);
        self.min_change.max(0.1 * rate.min(1.0 - rate)).min(half_the_room)
    }

    /// How far chance alone moves the mean of `rows` draws of this variance. The second term covers the skew of rare
    /// events.
    pub(crate) fn sampling_margin(&self, variance: f64, rows: f64) -> f64 {
        let deviations = self.deviations + 1.0;
        deviations * (variance / rows).sqrt() + deviations * deviations / (4.0 * rows)
    }
}
