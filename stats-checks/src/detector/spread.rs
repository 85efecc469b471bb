//! How far a series strays from its fit when nothing is wrong.

use stats_core::time::DAY;

use super::samples::{Sample, quantile};
use super::seasons::SeasonalFit;

/// Values further out than this many upper quartiles of the error (5 deviations) are past incidents, and left out.
const INCIDENT: f64 = 4.5;
/// The share of days that count as ordinary. A swing that happens on more than the remaining quarter of days is normal
/// for the series.
pub(super) const ORDINARY_DAYS: f64 = 0.75;

/// The noise of a series, as shares of its fitted value. Each pair holds the downward figure, then the upward one.
pub(super) struct Spread {
    /// The standard deviation, without past incidents.
    pub(super) deviation: f64,
    /// A value that is further out than this was an incident.
    incident: f64,
    /// The extremes of an ordinary day. They carry the heavy tails that the deviation leaves out.
    daily: (f64, f64),
    degrees_of_freedom: f64,
}

impl Spread {
    pub(super) fn of(fit: &SeasonalFit, history: &[Sample], weight: impl Fn(&Sample) -> f64) -> Self {
        let ratios = &fit.ratios;
        let mut errors: Vec<f64> = ratios.iter().map(|ratio| (ratio - 1.0).abs()).collect();
        let free = ratios.len().saturating_sub(fit.parameters).max(1) as f64;
        // A fit is closer to the values it was made from than to the next one.
        let optimism = ((ratios.len() + fit.parameters) as f64 / free).sqrt();
        let incident = INCIDENT * optimism * quantile(&mut errors, 0.75);

        let mut squares = 0.0;
        let mut weights = 0.0;
        // Each day's lowest and highest ratio.
        let mut highs = Vec::with_capacity(ratios.len());
        let mut lows = errors;
        lows.clear();
        let mut today = None;
        for (sample, &ratio) in history.iter().zip(ratios) {
            if (ratio - 1.0).abs() <= incident {
                squares += weight(sample) * (ratio - 1.0).powi(2);
                weights += weight(sample);
            }
            let day = Some(sample.ts.div_euclid(DAY));
            match (lows.last_mut(), highs.last_mut()) {
                (Some(low), Some(high)) if day == today => {
                    *low = ratio.min(*low);
                    *high = ratio.max(*high);
                }
                _ => {
                    lows.push(ratio);
                    highs.push(ratio);
                }
            }
            today = day;
        }
        Self {
            deviation: (squares / weights).sqrt() * optimism,
            incident,
            daily: sides(quantile(&mut lows, 1.0 - ORDINARY_DAYS), quantile(&mut highs, ORDINARY_DAYS)),
            degrees_of_freedom: free,
        }
    }

    /// A move of this share is a change however small it is: ten deviations, and three times an ordinary day's extreme.
    pub(super) fn beyond_doubt(&self) -> f64 {
        (10.0 * self.deviation).max(3.0 * self.daily.0.max(self.daily.1))
    }

    /// How far a time of the week with this usual `ratio` lies beyond the noise.
    pub(super) fn weekly(&self, ratio: f64) -> (f64, f64) {
        if (ratio - 1.0).abs() > self.incident { sides(ratio, ratio) } else { (0.0, 0.0) }
    }

    /// How far a value may fall and rise at a time of the week with these [`Self::weekly`] figures.
    pub(super) fn margins(&self, deviations: f64, weekly: (f64, f64)) -> (f64, f64) {
        // Student's correction, to first order: a deviation taken from few values may be too small by luck.
        let noise =
            self.deviation * deviations * (1.0 + (deviations * deviations + 1.0) / (4.0 * self.degrees_of_freedom));
        let margin = |daily: f64, weekly: f64| (daily + noise).max(weekly + (1.0 + weekly) * noise);
        (margin(self.daily.0, weekly.0), margin(self.daily.1, weekly.1))
    }
}

fn sides(lowest_ratio: f64, highest_ratio: f64) -> (f64, f64) {
    ((1.0 / lowest_ratio - 1.0).max(0.0), (highest_ratio - 1.0).max(0.0))
}
