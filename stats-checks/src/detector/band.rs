//! Turns a fit of the history into the range of the next value.

use serde::Serialize;
use stats_core::time::{DAY, WEEK};

use super::samples::{Sample, extremes, quantile, typical_size};
use super::seasons::SeasonalFit;
use super::spread::Spread;

/// The relative noise from which an amount's seasons and errors are taken as differences rather than ratios.
const NOISY: f64 = 0.15;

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
    measure: Measure,
    period: i64,
    deviations: f64,
    min_change: f64,
}

impl Detector {
    /// How many standard deviations past an ordinary day's extreme make an anomaly.
    pub const DEVIATIONS: f64 = 3.0;
    /// The smallest fall of an amount that matters, as a share of it. A rise must be twice that.
    const MIN_AMOUNT_CHANGE: f64 = 0.3;
    /// The smallest change of a rate that matters.
    pub const MIN_RATE_CHANGE: f64 = 0.02;

    /// The default detector for values that are `period` milliseconds apart.
    pub fn new(measure: Measure, period: i64) -> Self {
        let min_change = if measure == Measure::Rate { Self::MIN_RATE_CHANGE } else { Self::MIN_AMOUNT_CHANGE };
        Self { measure, period: period.max(1), deviations: Self::DEVIATIONS, min_change }
    }

    /// Replaces [`Self::DEVIATIONS`].
    #[must_use]
    pub fn deviations(self, deviations: f64) -> Self {
        Self { deviations, ..self }
    }

    /// Replaces the smallest change that matters.
    #[must_use]
    pub fn min_change(self, min_change: f64) -> Self {
        Self { min_change, ..self }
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

    /// How many values share one level. A new level is accepted once it holds for more than half of them.
    fn block(&self) -> usize {
        if self.period < DAY { (WEEK / self.period).min(504) as usize } else { 14 }
    }

    /// The range for `sample`, or `None` if `history`, the values before it from oldest to newest, is too short.
    /// Of the sample's own value, only whether it is a whole number is used.
    pub fn band(&self, history: &[Sample], sample: &Sample) -> Option<Band> {
        let history = &history[history.len().saturating_sub(self.window())..];
        (history.len() >= self.min_history()).then(|| match self.measure {
            Measure::Amount => self.amount_band(history, sample),
            Measure::Rate => self.rate_band(history, sample),
        })
    }

    /// The range of each value of a series, judged only by those before it.
    pub fn bands<'a>(&'a self, series: &'a [Sample]) -> impl Iterator<Item = Option<Band>> + 'a {
        series.iter().enumerate().map(|(index, sample)| self.band(&series[..index], sample))
    }

    fn amount_band(&self, history: &[Sample], sample: &Sample) -> Band {
        let (lowest, _) = extremes(history);
        let fit = |offset| {
            let seasons = SeasonalFit::fit(history, offset, self.period, self.block(), sample.ts);
            (Spread::of(&seasons, history, |_| 1.0), seasons)
        };
        // An offset makes all values positive. A small one keeps seasons and noise proportional to the level, as in
        // steady traffic; the noisier the series, the less its ratios mean and the more they turn into differences.
        let size = typical_size(history);
        let offset = 0.05 * size - 2.0 * lowest.min(0.0);
        let offset = offset + size * (fit(offset).0.deviation / NOISY).powi(4).min(10.0);
        let (spread, seasons) = fit(offset);
        let centre = seasons.levels[0] * seasons.season;
        let expected = (centre - offset).max(lowest.min(0.0));
        let (down, up) = spread.margins(self.deviations);

        // Until a week has been seen, any day might be a weekend.
        let young =
            self.period <= DAY && sample.ts.saturating_sub(history[0].ts) < WEEK && history.len() < self.window();
        let min_change = if young { self.min_change.max(0.75) } else { self.min_change };
        // Small counts vary by about their square root, however steady they have been.
        let is_count = history.iter().chain([sample]).all(|sample| sample.value.fract() == 0.0);
        let counting_noise = if is_count { self.sampling_margin(expected.abs(), 1.0) } else { 0.0 };

        let fall = (centre * down / (1.0 + down)).max(min_change * expected.abs()).max(counting_noise);
        let rise = (centre * up).max(2.0 * min_change * expected.abs()).max(counting_noise);
        let low = expected - fall;
        Band { expected, low: if lowest < 0.0 { low } else { low.max(0.0) }, high: expected + rise }
    }

    fn rate_band(&self, history: &[Sample], sample: &Sample) -> Band {
        let recent = &history[history.len().saturating_sub(self.block())..];
        let recent_rows: f64 = recent.iter().map(|sample| sample.rows).sum();
        let (lowest, highest) = extremes(history);
        let (expected, down, up) = if highest - lowest <= self.min_rate_change(highest, 1.0 - highest) / 2.0 {
            // Most columns barely move. No fit could then change the range, so none is paid for.
            (recent.iter().map(|sample| sample.value * sample.rows).sum::<f64>() / recent_rows, 0.0, 0.0)
        } else {
            self.fit_rate(history, sample.ts)
        };
        let rows = 1.0 / (1.0 / sample.rows + 1.0 / recent_rows);
        let sampling = self.sampling_margin(expected * (1.0 - expected), rows);
        let margin =
            |own: f64, room| (own * own + sampling * sampling).sqrt().max(self.min_rate_change(expected, room));
        Band {
            expected,
            low: (expected - margin(down, expected)).max(0.0),
            high: (expected + margin(up, 1.0 - expected)).min(1.0),
        }
    }

    /// The expected rate, and how far it may fall and rise for reasons other than sampling.
    fn fit_rate(&self, history: &[Sample], ts: i64) -> (f64, f64, f64) {
        // The fit works with ratios. With 1 added to each rate, a ratio of two is close to their difference.
        let seasons = SeasonalFit::fit(history, 1.0, self.period, self.block(), ts);
        let typical_rows = quantile(&mut history.iter().map(|sample| sample.rows).collect::<Vec<_>>(), 0.5);
        let weight = |sample: &Sample| sample.rows.min(typical_rows);
        let spread = Spread::of(&seasons, history, weight);
        let centre = seasons.level_before_ramp(spread.deviation) * seasons.season;
        let expected = (centre - 1.0).clamp(0.0, 1.0);

        let mut weights = 0.0;
        let mut sampling = 0.0;
        for sample in history {
            weights += weight(sample);
            sampling += weight(sample) / sample.rows;
        }
        let sampling_variance = expected * (1.0 - expected) * sampling / weights;
        let own_share = (1.0 - sampling_variance / (spread.deviation * centre).powi(2)).max(0.0).sqrt();
        let (down, up) = spread.margins(self.deviations);
        let own = |margin: f64, weekly: f64| ((margin - weekly) * own_share + weekly) * centre;
        (expected, own(down, spread.weekly.0), own(up, spread.weekly.1))
    }

    /// The smallest change of a rate that matters, given the `room` left in that direction: a rare feature that loses
    /// half its values counts, however few points that is.
    fn min_rate_change(&self, rate: f64, room: f64) -> f64 {
        let half_the_room = (room / 2.0).max(self.min_change / 10.0);
        self.min_change.max(0.1 * rate.min(1.0 - rate)).min(half_the_room)
    }

    /// How far chance alone moves the mean of `rows` draws of this variance. The second term covers the skew of rare
    /// events.
    fn sampling_margin(&self, variance: f64, rows: f64) -> f64 {
        let deviations = self.deviations + 1.0;
        deviations * (variance / rows).sqrt() + deviations * deviations / (4.0 * rows)
    }
}
