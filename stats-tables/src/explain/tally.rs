//! The good and bad rows of a slice in each period, and whether the newest stands out.

use std::iter::Sum;
use std::ops::{Add, Sub};

/// The period that is explained and 14 before it, so that every weekday is there twice.
pub(super) const MOST_PERIODS: usize = 15;
/// The position of the period that is explained.
pub(super) const NOW: usize = 0;
/// A share whose [`Series::surprise`] is above this has changed.
pub(super) const UNUSUAL: f64 = 3.0;

/// For each period, the good and the bad rows. A row's *class* is its position in here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Tally(pub(super) [u64; 2 * MOST_PERIODS]);

/// Some of a number of rows.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Share {
    pub(super) part: f64,
    pub(super) whole: f64,
}

/// A share in the period that is explained, then in the earlier ones from the newest to the oldest.
pub(super) struct Series(Vec<Share>);

pub(super) fn class(period: u8, is_bad: bool) -> u8 {
    2 * period + u8::from(is_bad)
}

impl Tally {
    pub(super) fn rows(&self, period: usize) -> f64 {
        (self.0[2 * period] + self.0[2 * period + 1]) as f64
    }

    /// The bad rows among all rows of some periods.
    pub(super) fn bad_in(&self, periods: &[usize]) -> Share {
        let part = periods.iter().map(|period| self.0[2 * period + 1] as f64).sum();
        Share { part, whole: periods.iter().map(|period| self.rows(*period)).sum() }
    }

    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The share of its rows that are bad.
    pub(super) fn bad_rates(&self) -> Series {
        Series::of(|period| self.bad_in(&[period]))
    }

    /// Its share of the rows of `all`.
    pub(super) fn shares_of(&self, all: &Self) -> Series {
        Series::of(|period| Share { part: self.rows(period), whole: all.rows(period) })
    }
}

impl Share {
    /// It is 0 where there are no rows.
    pub(super) fn rate(self) -> f64 {
        self.part / self.whole.max(f64::MIN_POSITIVE)
    }

    /// How much likelier these rows are at their own rate than at `rate`, as a natural logarithm.
    pub(super) fn evidence_against(self, rate: f64) -> f64 {
        let rate = rate.clamp(1e-12, 1.0 - 1e-12);
        let term = |found: f64, expected: f64| if found > 0.0 { found * (found / expected).ln() } else { 0.0 };
        term(self.part, self.whole * rate) + term(self.whole - self.part, self.whole * (1.0 - rate))
    }
}

impl Series {
    /// Earlier periods without rows are left out.
    pub(super) fn of(share: impl Fn(usize) -> Share) -> Self {
        let earlier = (NOW + 1..MOST_PERIODS).map(&share).filter(|share| share.whole > 0.0);
        Self([share(NOW)].into_iter().chain(earlier).collect())
    }

    pub(super) fn now(&self) -> f64 {
        self.0[NOW].rate()
    }

    /// The median of the earlier periods.
    pub(super) fn usual(&self) -> f64 {
        median(self.0[NOW + 1..].iter().map(|share| share.rate()))
    }

    /// How far it has risen, or else fallen, in steps of what the earlier periods and chance do. It has no sign.
    pub(super) fn surprise(&self) -> f64 {
        // On this scale, chance moves every share alike.
        let angles: Vec<_> = self.0.iter().map(|share| share.rate().sqrt().asin()).collect();
        let earlier_rows = self.0[NOW + 1..].iter().map(|share| share.whole).sum::<f64>();
        surprise(&angles, 0.5 * (1.0 / self.0[NOW].whole + 1.0 / earlier_rows).sqrt())
    }

    /// As [`Self::surprise`], but 0 for a fall.
    pub(super) fn rise(&self) -> f64 {
        if self.now() > self.usual() { self.surprise() } else { 0.0 }
    }
}

/// How far the first of `values` is from the others, whose newest comes first. `chance` is its standard error.
pub(super) fn surprise(values: &[f64], chance: f64) -> f64 {
    let [now, earlier @ ..] = values else { return 0.0 };
    let usual = median(earlier.iter().copied());
    let change = (now - usual).abs();
    let mut swings: Vec<_> = earlier.iter().map(|value| (value - usual) * (now - usual).signum()).collect();
    // The change may have begun some periods ago.
    swings.drain(..swings.iter().take(swings.len() / 2).take_while(|swing| **swing > change / 2.0).count());
    swings.sort_by(|a, b| b.total_cmp(a));
    // One earlier fault must not hide this one.
    let swing = swings.get(usize::from(swings.len() >= 3)).map_or(0.0, |swing| swing.max(0.0));
    change / (swing + 1.5 * chance)
}

/// Of two middle values, the lower. It is 0 for no values.
pub(super) fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut sorted: Vec<_> = values.collect();
    sorted.sort_by(f64::total_cmp);
    sorted.get(sorted.len().saturating_sub(1) / 2).copied().unwrap_or(0.0)
}

impl Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|class| self.0[class] + other.0[class]))
    }
}

impl Sub for Tally {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|class| self.0[class] - other.0[class]))
    }
}

impl Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), Add::add)
    }
}
