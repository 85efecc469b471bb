//! The traits of numbers.

use serde::{Deserialize, Serialize};

use crate::simd::vectorized;
use crate::value::power_of_ten;
use crate::{Profile, ValueBatch};

const TAIL_SHARES: [f64; 7] = [0.0, 0.02, 0.05, 0.1, 0.25, 0.5, 1.0];
/// A number is beyond a range only by this share of its width, so that no rounding counts.
const LEAST_BEYOND: f32 = 0.05;

/// Counts and sums of a column's numbers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NumberTraits {
    /// How many are neither NaN nor infinite. The sums are of those.
    pub finite: u64,
    /// How many are 0.
    pub zeros: u64,
    /// How many are finite and below 0.
    pub negatives: u64,
    /// How many are NaN.
    pub nans: u64,
    /// How many are infinite.
    pub infinities: u64,
    /// About how often the commonest occurs. A merge does not know that.
    pub top: Option<u64>,
    /// For each of `TAIL_SHARES`, the numbers that so many lie at or below, and at or above. A merge has none.
    tails: Vec<[f32; 2]>,
    /// The first number. The sums are of the differences from it, so that large and close numbers keep their digits.
    origin: f64,
    sum: f64,
    squares: f64,
    sizes: f64,
}

/// A number's binary logarithm, to within 0.09, in a unit of its own and from an origin of its own. It is 0 for 0.
///
/// These are the exponent and the first digits of the float, which cost nothing to take.
#[inline(always)]
pub(super) fn size_code(number: f64) -> u64 {
    number.abs().to_bits() >> 32
}

/// The geometric mean of `count` numbers that are not 0, given the sum of their [`size_code`]s.
pub(super) fn typical_size(codes: f64, count: u64) -> Option<f64> {
    (count > 0).then(|| f64::from_bits(((codes / count as f64) as u64) << 32))
}

impl NumberTraits {
    /// The mean of the finite numbers.
    pub fn mean(&self) -> Option<f64> {
        Some(self.origin + self.sum / self.finite as f64).filter(|mean| mean.is_finite())
    }

    /// Their standard deviation, as a population.
    pub fn deviation(&self) -> Option<f64> {
        let count = self.finite as f64;
        let variance = self.squares / count - (self.sum / count).powi(2);
        variance.is_finite().then(|| variance.max(0.0).sqrt())
    }

    /// About the geometric mean of their sizes, without the zeros. A few outliers hardly move it, and a new unit does.
    pub fn typical_size(&self) -> Option<f64> {
        typical_size(self.sizes, self.finite - self.zeros)
    }

    /// At least this share of the numbers lies beyond the usual range of `earlier` periods. That is the range which
    /// three in four of them keep to, so a fault in a few does not widen it.
    pub fn share_beyond(&self, earlier: &[&Self]) -> Option<f64> {
        let usual = |side: usize, rank: f64| {
            let mut ends: Vec<_> = earlier.iter().filter_map(|it| Some(it.tails.first()?[side])).collect();
            ends.sort_by(f32::total_cmp);
            ends.get((ends.len().checked_sub(1)? as f64 * rank).round() as usize).copied()
        };
        let [low, high] = [usual(0, 0.25)?, usual(1, 0.75)?];
        let slack = (LEAST_BEYOND * (high - low)).max(4.0 * f32::EPSILON * high.abs().max(-low));
        let share = |is_beyond: &dyn Fn([f32; 2]) -> bool| {
            TAIL_SHARES.iter().zip(&self.tails).rfind(|(_, ends)| is_beyond(**ends)).map_or(0.0, |(share, _)| *share)
        };
        let share = share(&|[lower, _]| lower < low - slack) + share(&|[_, upper]| upper > high + slack);
        (!self.tails.is_empty()).then_some(share.min(1.0))
    }

    /// Takes what only the ranks of the same numbers can tell.
    pub(super) fn finish(&mut self, profile: &Profile) {
        let distribution = profile.distribution();
        let counts = distribution.0.iter().scan(0, |below, (_, up_to)| Some(up_to - std::mem::replace(below, *up_to)));
        self.top = counts.max();
        let at = |rank| profile.quantile_in(&distribution, rank).map(|number| number as f32);
        self.tails = TAIL_SHARES.iter().map_while(|share| Some([at(*share)?, at(1.0 - share)?])).collect();
    }

    pub(super) fn merge(&mut self, other: &Self) {
        if self.finite == 0 {
            self.origin = other.origin;
        }
        let shift = other.origin - self.origin;
        let count = other.finite as f64;
        self.squares += other.squares + 2.0 * shift * other.sum + shift * shift * count;
        self.sum += other.sum + shift * count;
        self.sizes += other.sizes;
        self.finite += other.finite;
        self.zeros += other.zeros;
        self.negatives += other.negatives;
        self.nans += other.nans;
        self.infinities += other.infinities;
        self.top = None;
        self.tails.clear();
    }

    pub(super) fn add(&mut self, batch: ValueBatch, counts: Option<&[u64]>) {
        let is_added = match batch {
            _ if counts.is_some() => false,
            ValueBatch::Floats(numbers) => self.add_finite(numbers, |number| number),
            ValueBatch::Decimals(numbers, 0) => self.add_finite(numbers, |number| number as f64),
            ValueBatch::Decimals(numbers, scale) => {
                let unit = power_of_ten(scale);
                self.add_finite(numbers, |number| number as f64 / unit)
            }
            ValueBatch::Values(_) => false,
        };
        for (index, value) in batch.values().enumerate().take(if is_added { 0 } else { usize::MAX }) {
            if let Some(number) = value.as_f64() {
                self.add_one(number, counts.map_or(1, |counts| counts[index]));
            }
        }
    }

    fn add_one(&mut self, number: f64, count: u64) {
        if number.is_nan() {
            self.nans += count;
        } else if number.is_infinite() {
            self.infinities += count;
        } else {
            if self.finite == 0 {
                self.origin = number;
            }
            let difference = number - self.origin;
            self.finite += count;
            self.zeros += u64::from(number == 0.0) * count;
            self.negatives += u64::from(number < 0.0) * count;
            self.sum += difference * count as f64;
            self.squares += difference * difference * count as f64;
            self.sizes += size_code(number) as f64 * count as f64;
        }
    }

    /// Adds all the numbers, several at a time, or none if any is not finite.
    #[inline(always)]
    fn add_finite<T: Copy>(&mut self, numbers: &[T], float: impl Fn(T) -> f64) -> bool {
        const LANES: usize = 4;
        let Some(first) = numbers.first() else { return true };
        let origin = if self.finite == 0 { float(*first) } else { self.origin };
        let (chunks, rest) = numbers.as_chunks::<LANES>();
        let [mut sums, mut squares] = [[0.0; LANES]; 2];
        let [mut zeros, mut negatives, mut sizes] = [[0; LANES]; 3];
        vectorized!(for chunk in chunks {
            for (lane, number) in chunk.map(&float).into_iter().enumerate() {
                sums[lane] += number - origin;
                squares[lane] += (number - origin) * (number - origin);
                zeros[lane] += u64::from(number == 0.0);
                negatives[lane] += u64::from(number < 0.0);
                sizes[lane] += size_code(number);
            }
        });
        let sum: f64 = sums.iter().sum();
        if !(sum + origin).is_finite() {
            return false;
        }
        self.origin = origin;
        self.finite += (chunks.len() * LANES) as u64;
        self.zeros += zeros.iter().sum::<u64>();
        self.negatives += negatives.iter().sum::<u64>();
        self.sum += sum;
        self.squares += squares.iter().sum::<f64>();
        self.sizes += sizes.iter().sum::<u64>() as f64;
        rest.iter().for_each(|number| self.add_one(float(*number), 1));
        true
    }
}
