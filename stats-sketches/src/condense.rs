//! Putting a large batch of numbers in order without sorting it, which would cost more than all else that a profile
//! does.
//!
//! The numbers are counted in buckets that keep their order. A bucket with few of them is *light*, and one member
//! stands for all. The members of a *heavy* bucket go through the same steps again. So a poor choice of buckets costs
//! time, but never accuracy.

use crate::simd::vectorized;

/// Up to this many numbers are simply sorted.
pub(crate) const SORTED_WHOLE: usize = 1024;
/// A bucket is light if it has at most one in this many of the batch. That bounds the error in any rank.
const LIGHT: u64 = 300;
/// Each doubling of the distance from the centre has 2^8 buckets.
const STEP_BITS: u32 = 8;
const BUCKETS: usize = 4096;
/// The bucket of the numbers that equal the centre.
const CENTRE: usize = BUCKETS / 2;
const SAMPLE: usize = 64;

/// A number and how many it stands for.
pub(crate) type WeightedPoint = (f64, u64);

/// Numbers other than NaN, and how often each occurs. Without counts, each occurs once.
#[derive(Clone, Copy)]
pub(crate) struct WeightedNumbers<'a> {
    pub(crate) numbers: &'a [f64],
    pub(crate) counts: Option<&'a [u64]>,
}

impl WeightedNumbers<'_> {
    #[inline(always)]
    fn count(self, index: usize) -> u64 {
        self.counts.map_or(1, |counts| counts[index])
    }

    /// Distinct points in rising order. They are exact for up to [`SORTED_WHOLE`] numbers.
    pub(crate) fn condense(self) -> Vec<WeightedPoint> {
        let total = self.counts.map_or(self.numbers.len() as u64, |counts| counts.iter().sum());
        self.points(total / LIGHT)
    }

    fn sorted(self) -> Vec<WeightedPoint> {
        let mut points: Vec<_> =
            self.numbers.iter().enumerate().map(|(index, number)| (number + 0.0, self.count(index))).collect();
        points.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        joined(points)
    }

    fn points(self, light: u64) -> Vec<WeightedPoint> {
        if self.numbers.len() <= SORTED_WHOLE {
            return self.sorted();
        }
        let scale = Scale::fit(self.numbers);
        let mut places = vec![0; self.numbers.len()];
        vectorized!(for (place, number) in places.iter_mut().zip(self.numbers) {
            *place = scale.bucket(*number);
        });
        let members = || places.iter().map(|place| usize::from(*place) % BUCKETS).zip(self.numbers).enumerate();
        let buckets = &mut vec![(0.0, 0); BUCKETS][..BUCKETS];
        for (index, (place, number)) in members() {
            buckets[place] = (*number, buckets[place].1 + self.count(index));
        }

        // A bucket is most often heavy with copies of one number, and those stay where they are.
        let mut heavy: [_; BUCKETS] = std::array::from_fn(|place| buckets[place].1 > light);
        heavy[CENTRE] = false;
        let mut leaving = Vec::new();
        if heavy.contains(&true) {
            leaving.resize(places.len(), 0);
            let mut count = 0;
            for (index, (place, number)) in members() {
                leaving[count] = index;
                count += usize::from(heavy[place] & (buckets[place].0.to_bits() != number.to_bits()));
            }
            leaving.truncate(count);
        }
        let (numbers, counts): (Vec<_>, Vec<_>) = leaving.iter().map(|at| (self.numbers[*at], self.count(*at))).unzip();
        leaving.iter().zip(&counts).for_each(|(at, count)| buckets[usize::from(places[*at])].1 -= count);
        let points = buckets.iter().filter(|(_, weight)| *weight > 0).map(|(number, weight)| (number + 0.0, *weight));
        let rest = WeightedNumbers { numbers: &numbers, counts: Some(&counts) };
        let shrunk = numbers.len() <= self.numbers.len() / 4 * 3;
        merged(points.collect(), &if shrunk { rest.points(light) } else { rest.sorted() })
    }
}

/// Two lists of distinct points in rising order, as one.
pub(crate) fn merged(mut points: Vec<WeightedPoint>, more: &[WeightedPoint]) -> Vec<WeightedPoint> {
    if more.is_empty() {
        return points;
    }
    points.extend_from_slice(more);
    points.sort_by(|a, b| a.0.total_cmp(&b.0));
    joined(points)
}

/// Makes one point of each run of equal ones.
pub(crate) fn joined(mut points: Vec<WeightedPoint>) -> Vec<WeightedPoint> {
    points.dedup_by(|next, kept| {
        let equal = next.0 == kept.0;
        kept.1 += if equal { next.1 } else { 0 };
        equal
    });
    points
}

/// Buckets that are narrow around the median and widen with the distance from it.
struct Scale {
    centre: f64,
    unit: f64,
}

impl Scale {
    fn fit(numbers: &[f64]) -> Self {
        let sample = numbers.iter().step_by((numbers.len() / SAMPLE) | 1).copied();
        let mut sample: Vec<_> = sample.filter(|number| number.is_finite()).collect();
        sample.sort_unstable_by(f64::total_cmp);
        let centre = sample.get(sample.len() / 2).copied().unwrap_or(0.0);
        let mut distances: Vec<_> = sample.iter().map(|number| (number - centre).abs()).collect();
        distances.retain(|distance| distance.is_normal());
        distances.sort_unstable_by(f64::total_cmp);
        Self { centre, unit: distances.get(distances.len() / 4).copied().unwrap_or(1.0) }
    }

    /// A number's bucket, which is never lower for a greater number. It uses the bits of a float as a cheap logarithm.
    #[inline(always)]
    fn bucket(&self, number: f64) -> u16 {
        let offset = number - self.centre;
        let bits = (offset.abs() + self.unit).to_bits() - self.unit.to_bits();
        let steps = (bits >> (f64::MANTISSA_DIGITS - 1 - STEP_BITS)) as u32 + u32::from(offset != 0.0);
        let steps = steps.min(CENTRE as u32 - 1);
        let centre = CENTRE as u32;
        (if offset < 0.0 { centre - steps } else { centre + steps }) as u16
    }
}
