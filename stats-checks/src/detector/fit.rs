//! Fits a history, and turns the fit into the range of the next value.

use stats_core::time::{DAY, WEEK};

use super::band::{Band, Detector, Measure};
use super::samples::{Sample, extremes, quantile, typical_size};
use super::seasons::SeasonalFit;
use super::spread::Spread;

/// The relative noise from which an amount's seasons and errors are taken as differences rather than ratios.
const NOISY: f64 = 0.15;
/// However noisy an amount is, it is never expected below this share of the lowest that it has been.
const FLOOR: f64 = 0.1;

/// What a history says about the values after it.
pub(super) enum Fit {
    Amount(AmountFit),
    /// Most rates barely move. No fit could then change their range, so none is paid for.
    SteadyRate {
        mean: f64,
        recent_rows: f64,
    },
    Rate(RateFit),
}

pub(super) struct AmountFit {
    seasons: SeasonalFit,
    spread: Spread,
    /// Added to all values before the fit, to make them positive.
    offset: f64,
    lowest: f64,
    has_only_whole_numbers: bool,
}

pub(super) struct RateFit {
    /// Of the rates plus 1. The fit works with ratios, and the ratio of two such values is close to their difference.
    seasons: SeasonalFit,
    spread: Spread,
    /// One over the usual number of rows, which sets how much of the spread is only sampling.
    inverse_rows: f64,
    recent_rows: f64,
    /// The factor by which the odds of the rarer outcome can rise without being an outlier.
    skew: f64,
}

impl Detector {
    /// The range for `sample`, or `None` if `history`, the values before it from oldest to newest, is too short.
    /// All of the history is trusted. Of the sample's own value, only whether it is a whole number is used.
    pub fn band(&self, history: &[Sample], sample: &Sample) -> Option<Band> {
        let history = self.recent(history);
        (history.len() >= self.min_history()).then(|| self.band_from(&self.fit(history), history, sample))
    }

    /// The part of `history` that a judgement uses.
    pub(super) fn recent<'a>(&self, history: &'a [Sample]) -> &'a [Sample] {
        &history[history.len().saturating_sub(self.window())..]
    }

    pub(super) fn fit(&self, history: &[Sample]) -> Fit {
        match self.measure {
            Measure::Amount => Fit::Amount(self.fit_amount(history)),
            Measure::Rate => self.fit_rate(history),
        }
    }

    /// `fit` must be that of `history`.
    pub(super) fn band_from(&self, fit: &Fit, history: &[Sample], sample: &Sample) -> Band {
        match fit {
            Fit::Amount(fit) => self.amount_band(fit, history, sample),
            Fit::SteadyRate { mean, recent_rows } => self.band_around_rate(*mean, (0.0, 0.0), *recent_rows, sample),
            Fit::Rate(fit) => self.rate_band(fit, history, sample),
        }
    }

    /// Whether rates lie so close together that none of them could stand out from the others.
    fn is_steady(&self, samples: &[Sample]) -> bool {
        let (lowest, highest) = extremes(samples);
        highest - lowest <= self.min_rate_change(highest, 1.0 - highest) / 2.0
    }

    fn fit_amount(&self, history: &[Sample]) -> AmountFit {
        let (lowest, _) = extremes(history);
        let fit = |offset| {
            let seasons = SeasonalFit::fit(history, offset, self.period, self.block());
            (Spread::of(&seasons, history, |_| 1.0), seasons)
        };
        // A small offset keeps seasons and noise proportional to the level, as in steady traffic. The noisier the
        // series, the less its ratios mean, and the more a larger offset turns them into differences.
        let size = typical_size(history);
        let offset = 0.05 * size - 2.0 * lowest.min(0.0);
        let offset = offset + size * (fit(offset).0.deviation / NOISY).powi(4).min(10.0);
        let (spread, seasons) = fit(offset);
        let has_only_whole_numbers = history.iter().all(|sample| sample.value.fract() == 0.0);
        AmountFit { seasons, spread, offset, lowest, has_only_whole_numbers }
    }

    fn amount_band(&self, fit: &AmountFit, history: &[Sample], sample: &Sample) -> Band {
        let AmountFit { seasons, spread, offset, lowest, .. } = fit;
        let centre = seasons.levels[0] * seasons.season(sample.ts);
        let is_count = fit.has_only_whole_numbers && sample.value.fract() == 0.0;
        let floor = match *lowest {
            lowest if lowest < 0.0 => f64::NEG_INFINITY,
            lowest if is_count => (FLOOR * lowest).ceil(),
            lowest => FLOOR * lowest,
        };
        let expected = (centre - offset).max(lowest.min(0.0)).max(floor);
        let (down, up) = spread.margins(self.deviations, self.weekly(seasons, spread, history, sample.ts));

        // Until a week has been seen, any day might be a weekend.
        let young =
            self.period <= DAY && sample.ts.saturating_sub(history[0].ts) < WEEK && history.len() < self.window();
        let min_change = match history.len() >= self.block() {
            _ if young => self.min_change.max(0.75),
            true => spread.beyond_doubt().max(self.steady_min_change).min(self.min_change),
            false => self.min_change,
        };
        // Small counts vary by about their square root, however steady they have been.
        let counting_noise = if is_count { self.sampling_margin(expected.abs(), 1.0) } else { 0.0 };

        let fall = (centre * down / (1.0 + down)).max(min_change * expected.abs()).max(counting_noise);
        let rise = (centre * up).max(2.0 * min_change * expected.abs()).max(counting_noise);
        Band { expected, low: (expected - fall).max(floor), high: expected + rise }
    }

    fn fit_rate(&self, history: &[Sample]) -> Fit {
        let recent = &history[history.len().saturating_sub(self.block())..];
        let recent_rows: f64 = recent.iter().map(|sample| sample.rows).sum();
        if self.is_steady(history) {
            let mean = recent.iter().map(|sample| sample.value * sample.rows).sum::<f64>() / recent_rows;
            return Fit::SteadyRate { mean, recent_rows };
        }
        let seasons = SeasonalFit::fit(history, 1.0, self.period, self.block());
        let typical_rows = quantile(&mut history.iter().map(|sample| sample.rows).collect::<Vec<_>>(), 0.5);
        let weight = |sample: &Sample| sample.rows.min(typical_rows);
        let spread = Spread::of(&seasons, history, weight);
        let mut weights = 0.0;
        let mut inverse_rows = 0.0;
        for sample in history {
            weights += weight(sample);
            inverse_rows += weight(sample) / sample.rows;
        }
        let skew = skew(history, &seasons);
        Fit::Rate(RateFit { seasons, spread, inverse_rows: inverse_rows / weights, recent_rows, skew })
    }

    fn rate_band(&self, fit: &RateFit, history: &[Sample], sample: &Sample) -> Band {
        let RateFit { seasons, spread, inverse_rows, recent_rows, skew } = fit;
        let centre = seasons.level_before_ramp(spread.deviation) * seasons.season(sample.ts);
        let expected = (centre - 1.0).clamp(0.0, 1.0);
        // Sampling is added back for the sample's own number of rows, so it is taken out of the history's noise.
        let sampling_variance = expected * (1.0 - expected) * inverse_rows;
        let own_share = (1.0 - sampling_variance / (spread.deviation * centre).powi(2)).max(0.0).sqrt();
        let weekly = self.weekly(seasons, spread, history, sample.ts);
        let (down, up) = spread.margins(self.deviations, weekly);
        let own = |margin: f64, weekly: f64| ((margin - weekly) * own_share + weekly) * centre;
        let rarer = expected.min(1.0 - expected);
        let skewed = (rarer * skew / (rarer * skew + 1.0 - rarer)).min(0.5) - rarer;
        let (skewed_down, skewed_up) = if expected > 0.5 { (skewed, 0.0) } else { (0.0, skewed) };
        let margins = (own(down, weekly.0).max(skewed_down), own(up, weekly.1).max(skewed_up));
        self.band_around_rate(expected, margins, *recent_rows, sample)
    }

    /// `down` and `up` say how far the rate may move for reasons other than sampling.
    fn band_around_rate(&self, expected: f64, (down, up): (f64, f64), recent_rows: f64, sample: &Sample) -> Band {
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

    fn weekly(&self, seasons: &SeasonalFit, spread: &Spread, history: &[Sample], ts: i64) -> (f64, f64) {
        spread.weekly(if self.period <= DAY { seasons.weekly_ratio(history, ts) } else { 1.0 })
    }
}

/// A rate near 0 or 1 that swings does so by factors, and has a long tail. So the odds of its rarer outcome may pass the
/// fitted ones twice over by the factor that one value in twenty reaches. If it swings by little, the usual range is wider.
fn skew(history: &[Sample], seasons: &SeasonalFit) -> f64 {
    let is_mostly = seasons.levels[0] > 1.5;
    let excess = |(sample, ratio): (&Sample, &f64)| {
        // Half a row more of each outcome keeps the odds finite.
        let odds = |rate: f64| (rate + 0.5 / sample.rows) / (1.0 - rate + 0.5 / sample.rows);
        let excess = odds(sample.value) / odds(((sample.value + 1.0) / ratio - 1.0).clamp(0.0, 1.0));
        if is_mostly { excess.recip() } else { excess }
    };
    quantile(&mut history.iter().zip(&seasons.ratios).map(excess).collect::<Vec<_>>(), 0.95).powi(2)
}
