//! Whether a figure lies far outside all that it has been.
//!
//! A table has hundreds of figures, with trends, seasons and heavy tails of every shape. So nothing is fitted. The range
//! is that of the earlier values, and about as much again on each side. A value outside it is set aside, and widens it
//! only if the change lasts or keeps coming back.

use std::f64::consts::FRAC_PI_2;

use super::band::{Band, Detector};
use super::calendar::monthly_twins;
use super::samples::{Sample, extremes, quantile};

/// The smallest change of a share that matters, as an angle. It is 0.2 points at 0%, and 4.5 points at 50%.
const MIN_ANGLE: f64 = 0.045;
/// The share of new values that always matters in a column that has never had any.
const MOST_IN_CLOSED_SET: f64 = 0.05;
/// A range of this many values is about 4 standard deviations wide. That of fewer is narrower by luck.
const ENOUGH_VALUES: f64 = 28.0;
/// It takes this many separate departures to one side to make them the figure's nature.
const FEWEST_FOR_HABIT: usize = 3;

/// How a figure's changes are measured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Scale {
    /// From 0 to 1. It is taken as the angle whose sine is its root, where chance moves every share alike.
    Share,
    /// A share of values that are as good as lost. More than half never becomes normal.
    Loss,
    /// A share of values that were not seen before.
    Novelty,
    /// A mean of many values, which must change by this factor to matter.
    Mean(f64),
    /// Any other number. If it is always whole, it must also change by more than a few.
    Amount(f64),
}

pub(crate) struct Envelope {
    detector: Detector,
}

/// What the earlier values say about the next one.
pub(crate) struct Reach {
    pub(crate) band: Band,
    /// The time of the first of the values that have just been set aside in a row.
    pub(crate) streak_began: Option<i64>,
}

/// The values that have been set aside on one side.
#[derive(Default)]
struct Departed {
    samples: Vec<Sample>,
    streaks: usize,
    /// How many of them the last streak has, while it lasts.
    in_a_row: usize,
}

/// The lowest and the highest of some values.
type Ends = (f64, f64);

impl Envelope {
    /// It takes its history's length and its bar from `detector`.
    pub(crate) fn new(detector: Detector) -> Self {
        Self { detector }
    }

    /// How many earlier periods it looks at. In days, that is two month ends and more.
    pub(crate) fn memory(&self) -> usize {
        self.detector.window() + self.detector.block()
    }

    /// How many earlier values it needs.
    pub(crate) fn min_history(&self) -> usize {
        self.detector.min_history()
    }

    /// A cheap test of whether `next` is close to values that the figure has had, however steady it has been.
    pub(crate) fn is_near(&self, scale: Scale, (low, high): Ends, next: &Sample) -> bool {
        let is_within = |(low, high): Ends| (low..=high).contains(&next.value);
        is_within((low, high)) || is_within(self.with_margins(scale, (low, high), 0.0, next.rows, false))
    }

    /// The range of `next`. `None` if too few values are `earlier`.
    pub(crate) fn reach(&self, scale: Scale, earlier: &[Sample], next: &Sample) -> Option<Reach> {
        let (first, rest) = earlier.split_at_checked(self.min_history())?;
        let usual_rows = quantile(&mut earlier.iter().map(|sample| sample.rows).collect::<Vec<_>>(), 0.5);
        let fits = |sample: &Sample, ends: Ends, trusted: &[Sample]| {
            let is_within = |(low, high): Ends| (low..=high).contains(&sample.value);
            is_within(ends) || is_within(self.widened(scale, ends, trusted, sample.rows, usual_rows))
        };
        let mut trusted = first.to_vec();
        let mut ends = extremes(first);
        let mut sides = [Departed::default(), Departed::default()];
        for sample in rest {
            let is_high = usize::from(sample.value > ends.1);
            sides[1 - is_high].in_a_row = 0;
            let side = &mut sides[is_high];
            let known = trusted.len();
            if fits(sample, ends, &trusted) {
                side.in_a_row = 0;
                trusted.push(*sample);
            } else {
                side.streaks += usize::from(side.in_a_row == 0);
                side.in_a_row += 1;
                side.samples.push(*sample);
                let is_normal = side.streaks >= FEWEST_FOR_HABIT || side.in_a_row > self.detector.block() / 2;
                if is_normal && !scale.has_lost_most(sample.value) {
                    trusted.append(&mut std::mem::take(side).samples);
                }
            }
            ends = trusted[known..].iter().fold(ends, |(low, high), it| (low.min(it.value), high.max(it.value)));
        }
        // The first values were trusted unseen. Once there are enough others, those judge them.
        if trusted.len() >= first.len() + self.detector.block() {
            trusted.drain(..first.len());
            let ends = extremes(&trusted);
            let confirmed: Vec<_> = first.iter().filter(|sample| fits(sample, ends, &trusted)).copied().collect();
            trusted.splice(..0, confirmed);
        }
        let expected = trusted[trusted.len() - 1].value;
        trusted.extend(sides.iter().flat_map(|side| side.monthly_precedent(next.ts)).flatten());
        let (low, high) = self.widened(scale, extremes(&trusted), &trusted, next.rows, usual_rows);
        let streak = sides.iter().find(|side| side.in_a_row > 0);
        Some(Reach {
            band: Band { expected, low, high },
            streak_began: streak.map(|side| side.samples[side.samples.len() - side.in_a_row].ts),
        })
    }

    /// The range around the `ends` of the `trusted` values, for a value of so many `rows`.
    fn widened(&self, scale: Scale, ends: Ends, trusted: &[Sample], rows: f64, usual_rows: f64) -> Ends {
        let uncertainty = (ENOUGH_VALUES / trusted.len() as f64).max(1.0) * (usual_rows / rows).max(1.0);
        let times = self.detector.deviations / 4.0 * uncertainty.sqrt();
        self.with_margins(scale, ends, times, rows, trusted.iter().all(|sample| sample.value.fract() == 0.0))
    }

    /// Adds `times` their distance to both `ends`, or else the least change that matters.
    fn with_margins(&self, scale: Scale, (low, high): Ends, times: f64, rows: f64, is_whole: bool) -> Ends {
        let deviations = self.detector.deviations + 1.0;
        let (Scale::Mean(least_factor) | Scale::Amount(least_factor)) = scale else {
            // Chance brings no new value into a closed set, however few the rows are. One stray value is let through.
            let is_closed = scale == Scale::Novelty && high == 0.0;
            let highest = if is_closed { MOST_IN_CLOSED_SET.max(1.5 / rows) } else { 1.0 };
            let [low, high] = [low, high].map(|share| share.sqrt().asin());
            let margin = (times * (high - low)).max(MIN_ANGLE).max(deviations / (2.0 * rows.sqrt()));
            let share = |angle: f64| angle.clamp(0.0, FRAC_PI_2).sin().powi(2);
            return (share(low - margin), share(high + margin).min(highest));
        };
        let least_step = if is_whole && matches!(scale, Scale::Amount(_)) { deviations } else { 0.0 };
        if low > 0.0 && high.is_finite() {
            let factor = (high / low).powf(times).max(least_factor);
            // A figure that spans a factor of ten may be on its way through 0, as the mean of signed numbers is.
            let fall = if high > 10.0 * low { times * (high - low) } else { 0.0 };
            return ((low / factor).min(low - least_step.max(fall)), (high * factor).max(high + least_step));
        }
        let margin = (2.0 * times * (high - low)).max((least_factor - 1.0) * high.abs().max(-low)).max(least_step);
        if margin.is_finite() { (low - margin, high + margin) } else { (f64::NEG_INFINITY, f64::INFINITY) }
    }
}

impl Departed {
    /// Its values on this day of the last two months, if it has both and is no longer in a streak that began with them.
    fn monthly_precedent(&self, ts: i64) -> Option<[Sample; 2]> {
        let over = self.samples.get(..self.samples.len() - self.in_a_row).filter(|over| over.len() >= 2)?;
        let at = |ts| over.iter().find(|sample| sample.ts == ts).copied();
        monthly_twins(ts).find_map(|[last, before]| Some([at(last)?, at(before)?]))
    }
}

impl Scale {
    pub(crate) fn has_lost_most(self, value: f64) -> bool {
        self == Self::Loss && value > 0.5
    }

    /// How far two values are apart, in a unit that suits any two figures of this scale.
    pub(crate) fn distance(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Share | Self::Loss | Self::Novelty => (a.sqrt().asin() - b.sqrt().asin()).abs(),
            Self::Mean(_) | Self::Amount(_) => (a - b).abs() / a.abs().max(b.abs()),
        }
    }
}
