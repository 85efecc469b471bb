//! A cheap test of whether a value is worth a fit.
//!
//! To know which past values to trust, each would have to be judged by a fit of those before it. That costs a hundred
//! times as much as reading them. So only the values that stand out from a running mean get a fit. The screen's limits
//! are well inside the detector's, so it lets few faults through, and only slight ones.

use stats_core::time::{DAY, HOUR};

use super::band::{Detector, Measure};
use super::samples::{Sample, extremes};
use super::seasons::slot;
use super::watch::Watch;

/// The share of the smallest change that matters from which a value stands out.
const SHARE_OF_MIN_CHANGE: f64 = 0.75;
/// It must also be this many times the usual step away, which is about 3 standard deviations.
const USUAL_STEPS: f64 = 2.5;
/// The weight of the newest value in its slot's mean, and of the newest step in the usual one.
const MEAN_WEIGHT: f64 = 0.25;
const STEP_WEIGHT: f64 = 0.0625;

pub(super) struct Screen {
    /// For each hour of the day, or each day of the week.
    slots: [Option<SlotHistory>; 24],
    /// The usual gap between a value and the last one of its slot.
    usual_step: f64,
    /// The weights of the steps so far. It rises from 0 to 1, and makes up for the steps that a young series lacks.
    step_weight: f64,
    /// How many of the trusted values it has taken in.
    taken: usize,
}

#[derive(Clone, Copy)]
struct SlotHistory {
    mean: f64,
    last: f64,
}

impl Screen {
    pub(super) const EMPTY: Self = Self { slots: [None; 24], usual_step: 0.0, step_weight: 0.0, taken: 0 };

    /// Whether rates lie so close together that none of them can stand out.
    pub(super) fn passes_all(detector: &Detector, watch: Watch, samples: &[Sample]) -> bool {
        let (lowest, highest) = extremes(samples);
        let least_change = detector.min_rate_change(lowest, watch.presence(lowest).min(watch.presence(highest)));
        detector.measure == Measure::Rate && highest - lowest <= SHARE_OF_MIN_CHANGE * least_change
    }

    /// `trusted` may only have grown since the last call.
    #[inline]
    pub(super) fn stands_out(
        &mut self,
        detector: &Detector,
        watch: Watch,
        trusted: &[Sample],
        sample: &Sample,
    ) -> bool {
        trusted[self.taken..].iter().for_each(|earlier| self.add(detector, earlier));
        self.taken = trusted.len();
        let Some(SlotHistory { mean, .. }) = self.slots[slot_of(detector, sample)] else { return true };
        if detector.measure == Measure::Rate && watch.presence(sample.value) >= watch.presence(mean) {
            return false;
        }
        let gap = gap(detector, sample.value, mean);
        let min_change = || match detector.measure {
            Measure::Amount => detector.steady_min_change,
            Measure::Rate => detector.min_rate_change(mean, if sample.value > mean { 1.0 - mean } else { mean }),
        };
        gap * self.step_weight >= USUAL_STEPS * self.usual_step && gap > SHARE_OF_MIN_CHANGE * min_change()
    }

    #[inline]
    fn add(&mut self, detector: &Detector, sample: &Sample) {
        let value = sample.value;
        match &mut self.slots[slot_of(detector, sample)] {
            Some(SlotHistory { mean, last }) => {
                self.usual_step += STEP_WEIGHT * (gap(detector, value, *last) - self.usual_step);
                self.step_weight += STEP_WEIGHT * (1.0 - self.step_weight);
                *mean += MEAN_WEIGHT * (value - *mean);
                *last = value;
            }
            empty => *empty = Some(SlotHistory { mean: value, last: value }),
        }
    }
}

#[inline]
fn slot_of(detector: &Detector, sample: &Sample) -> usize {
    match detector.period {
        period if period < DAY => slot::<24, HOUR>(sample.ts),
        DAY => slot::<7, DAY>(sample.ts),
        _ => 0,
    }
}

/// In points for rates, and as a share of the larger one for amounts.
#[inline]
fn gap(detector: &Detector, a: f64, b: f64) -> f64 {
    match detector.measure {
        Measure::Rate => (a - b).abs(),
        Measure::Amount => (a - b).abs() / a.abs().max(b.abs()).max(f64::MIN_POSITIVE),
    }
}
