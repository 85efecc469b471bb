//! The values of a series, and robust statistics of them.

use stats_core::time::HOUR;

/// One value of a series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    /// The start of its period, in epoch milliseconds.
    pub ts: i64,
    /// The amount or rate; finite.
    pub value: f64,
    /// For a rate, how many rows it was measured on; above 0. Amounts ignore it.
    pub rows: f64,
}

pub(super) fn extremes(history: &[Sample]) -> (f64, f64) {
    let start = (f64::INFINITY, f64::NEG_INFINITY);
    history.iter().fold(start, |(low, high), &Sample { value, .. }| {
        (if value < low { value } else { low }, if value > high { value } else { high })
    })
}

pub(super) fn typical_size(history: &[Sample]) -> f64 {
    let mut sizes: Vec<f64> = history.iter().map(|sample| sample.value.abs()).filter(|&size| size > 0.0).collect();
    if sizes.is_empty() { 1.0 } else { quantile(&mut sizes, 0.5) }
}

/// A quantile of numbers that are not negative. The result is one of the numbers. The bits of such floats sort as the
/// floats do, which is faster.
pub(super) fn quantile(values: &mut [f64], share: f64) -> f64 {
    let rank = ((values.len() - 1) as f64 * share + 0.5) as usize;
    ranked(values, rank)
}

/// The value that would stand at `rank` if they were sorted. It may reorder them.
pub(super) fn ranked(values: &mut [f64], rank: usize) -> f64 {
    if values.len() > 20 {
        return *values.select_nth_unstable_by_key(rank, |value| value.to_bits()).1;
    }
    // For a few values, counting the rank of each is faster than sorting, whose branches the processor cannot predict.
    let below = |value: f64| values.iter().filter(|other| **other < value).count();
    values.iter().fold(0.0, |best: f64, &value| best.max(if below(value) <= rank { value } else { 0.0 }))
}

/// A quantile of any numbers, of which there must be one at least.
pub(super) fn signed_quantile(values: impl Iterator<Item = f64>, share: f64) -> f64 {
    let mut values: Vec<_> = values.collect();
    let rank = ((values.len() - 1) as f64 * share + 0.5) as usize;
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

/// The median of ratios. Of two middle ones it takes the one nearer to 1, so that one incident among two values is not
/// taken for a pattern.
pub(super) fn cautious_median(ratios: &mut [f64]) -> f64 {
    let lower = (ratios.len() - 1) / 2;
    let upper = ratios.len() / 2;
    // The ratios below 1 sort first, so their number tells which middle one is nearer to 1.
    match ratios.iter().filter(|ratio| **ratio < 1.0).count() {
        below if below <= lower => ranked(ratios, lower),
        below if below > upper => ranked(ratios, upper),
        _ => 1.0,
    }
}

/// The median time between ascending timestamps; an hour if there are fewer than two.
pub fn usual_step(timestamps: impl Iterator<Item = i64> + Clone) -> i64 {
    let mut steps: Vec<f64> =
        timestamps.clone().zip(timestamps.skip(1)).map(|(from, to)| to.abs_diff(from) as f64).collect();
    if steps.is_empty() { HOUR } else { quantile(&mut steps, 0.5) as i64 }
}
