//! A series as level × hour of day × weekday, all from medians so that incidents do not shape it.

use std::ops::Range;

use stats_core::time::{DAY, HOUR, WEEK};

use super::samples::{Sample, cautious_median, quantile};

pub(super) struct SeasonalFit {
    /// The level of each block of the history, newest first.
    pub(super) levels: Vec<f64>,
    /// The factor of each hour of the day, and of each day of the week.
    hours: [f64; 24],
    weekdays: [f64; 7],
    /// Each value of the history over its fitted value.
    pub(super) ratios: Vec<f64>,
    /// How many numbers were fitted.
    pub(super) parameters: usize,
}

impl SeasonalFit {
    /// Fits the values plus `offset`, which must make them positive.
    pub(super) fn fit(history: &[Sample], offset: f64, period: i64, block: usize) -> Self {
        let mut scratch = Vec::with_capacity(history.len());
        let mut fit = Self {
            levels: vec![1.0; blocks(history.len(), block).count()],
            hours: [1.0; 24],
            weekdays: [1.0; 7],
            ratios: history.iter().map(|sample| sample.value + offset).collect(),
            parameters: 0,
        };
        fit.remove_levels(block, &mut scratch);
        // A slot is an hour of the day or a day of the week. It gets a factor only when it has been seen twice, since
        // once could be an incident.
        if period < DAY {
            let twice = 2 * (HOUR / period).max(1) as usize;
            fit.hours = fit.remove_season::<24, HOUR>(history, twice, &mut scratch);
        }
        if period <= DAY {
            fit.weekdays = fit.remove_season::<7, DAY>(history, 2 * (DAY / period) as usize, &mut scratch);
            fit.remove_levels(block, &mut scratch);
        }
        fit.parameters += fit.levels.len();
        fit
    }

    /// The seasonal factor at the time `ts`.
    pub(super) fn season(&self, ts: i64) -> f64 {
        self.hours[slot::<24, HOUR>(ts)] * self.weekdays[slot::<7, DAY>(ts)]
    }

    /// The usual ratio at this time of the week, which shows a weekly job or a weekend not yet learnt.
    pub(super) fn weekly_ratio(&self, history: &[Sample], ts: i64) -> f64 {
        let same_time =
            history.iter().zip(&self.ratios).filter(|(sample, _)| sample.ts.abs_diff(ts) % WEEK as u64 == 0);
        let mut ratios: Vec<_> = same_time.map(|(_, ratio)| *ratio).collect();
        if ratios.is_empty() { 1.0 } else { cautious_median(&mut ratios) }
    }

    fn remove_levels(&mut self, block: usize, scratch: &mut Vec<f64>) {
        for (level, range) in self.levels.iter_mut().zip(blocks(self.ratios.len(), block)) {
            let ratios = &mut self.ratios[range];
            scratch.clear();
            scratch.extend_from_slice(ratios);
            let median = quantile(scratch, 0.5);
            ratios.iter_mut().for_each(|ratio| *ratio /= median);
            *level *= median;
        }
    }

    fn remove_season<const SLOTS: usize, const WIDTH: i64>(
        &mut self,
        history: &[Sample],
        min_count: usize,
        scratch: &mut Vec<f64>,
    ) -> [f64; SLOTS] {
        // A counting sort puts each slot's ratios side by side.
        let slots: Vec<usize> = history.iter().map(|sample| slot::<SLOTS, WIDTH>(sample.ts)).collect();
        let mut counts = [0; SLOTS];
        slots.iter().for_each(|&slot| counts[slot] += 1);
        let mut ends: [usize; SLOTS] = std::array::from_fn(|slot| counts[..slot].iter().sum());
        scratch.resize(history.len(), 0.0);
        for (&slot, &ratio) in slots.iter().zip(&self.ratios) {
            scratch[ends[slot]] = ratio;
            ends[slot] += 1;
        }
        let mut factors = [1.0; SLOTS];
        for slot in (0..SLOTS).filter(|&slot| counts[slot] >= min_count) {
            factors[slot] = cautious_median(&mut scratch[ends[slot] - counts[slot]..ends[slot]]);
            self.parameters += 1;
        }
        for (&slot, ratio) in slots.iter().zip(&mut self.ratios) {
            *ratio /= factors[slot];
        }
        factors
    }

    /// The current level; or, while the level keeps moving one way block after block, the level it started from.
    /// Otherwise a slow ramp would be accepted as fast as it climbs.
    pub(super) fn level_before_ramp(&self, deviation: f64) -> f64 {
        let mut steps = self.levels.windows(2).map(|pair| pair[0] / pair[1] - 1.0);
        let Some(latest) = steps.next().filter(|step| step.abs() > 2.0 * deviation) else { return self.levels[0] };
        match steps.take_while(|step| step.abs() > deviation && (0.25..4.0).contains(&(step / latest))).count() {
            0 => self.levels[0],
            earlier => self.levels[earlier + 1],
        }
    }
}

/// Which of `SLOTS` spans of this `WIDTH`, which repeat without end, holds the time `ts`.
pub(super) fn slot<const SLOTS: usize, const WIDTH: i64>(ts: i64) -> usize {
    ts.div_euclid(WIDTH).rem_euclid(SLOTS as i64) as usize
}

/// Splits `len` values into blocks, newest first. A remainder under half a block joins the oldest one.
fn blocks(len: usize, block: usize) -> impl Iterator<Item = Range<usize>> {
    let count = ((len + block / 2) / block).max(1);
    (0..count).map(move |n| (if n + 1 == count { 0 } else { len - (n + 1) * block })..len - n * block)
}
