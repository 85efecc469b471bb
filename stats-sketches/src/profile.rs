//! A profile: adding values to it, merging it, and reading its figures.

use std::hash::Hash;

use datasketches::common::NonNanFloat;
use foldhash::HashMap;

use crate::condense::WeightedNumbers;
use crate::distinct::{Distinct, FITS_FLOAT, MAX_EXACT_SCALE};
use crate::distribution::CumulativeCounts;
use crate::frequent::FrequentValues;
use crate::ranks::{MAX_EXACT, Ranks};
use crate::simd::vectorized;
use crate::value::power_of_ten;
use crate::{Frequent, Value, ValueBatch, ValueKind};

/// A summary of the values of one column, without its nulls. Its size is bounded, however many values it is given.
///
/// It holds a sample of the numbers. Of a string it holds only part of a hash, unless it was made
/// [`with_frequent_values`](Self::with_frequent_values).
#[derive(Clone, Debug)]
pub struct Profile {
    pub(crate) kind: ValueKind,
    pub(crate) count: u64,
    pub(crate) nans: u64,
    /// The least and the greatest number.
    pub(crate) ends: Option<[Value<'static>; 2]>,
    pub(crate) distinct: Distinct,
    pub(crate) ranks: Ranks,
    pub(crate) frequent: Option<FrequentValues>,
}

impl Profile {
    /// The profile of no values.
    pub fn new(kind: ValueKind) -> Self {
        Self { kind, count: 0, nans: 0, ends: None, distinct: Distinct::new(), ranks: Ranks::EMPTY, frequent: None }
    }

    /// Keeps the commonest values too. A profile that already has values stays as it is.
    #[must_use]
    pub fn with_frequent_values(self) -> Self {
        if self.count == 0 { Self { frequent: Some(FrequentValues::new()), ..self } } else { self }
    }

    /// Gives up the commonest values.
    #[must_use]
    pub fn without_frequent_values(self) -> Self {
        Self { frequent: None, ..self }
    }

    /// Adds one value, unless it is [`Value::Null`] or [`Value::Other`].
    pub fn add<'a>(&mut self, value: impl Into<Value<'a>>) {
        let value = value.into();
        if matches!(value, Value::Null | Value::Other) {
            return;
        }
        self.count += 1;
        self.distinct.add(value);
        if let Some(frequent) = &mut self.frequent {
            frequent.add(self.kind, value, 1);
        }
        if let Some((number, float)) = value.as_number().zip(value.as_f64()) {
            match NonNanFloat::<f64>::new(float) {
                Ok(item) => {
                    self.ranks.add(item);
                    self.include([number; 2]);
                }
                Err(_) => self.nans += 1,
            }
        }
    }

    /// Adds each value once.
    pub fn add_batch(&mut self, batch: ValueBatch) {
        // Counting first keeps a column of few values exact, and leaves little for the sketches to do.
        if let ValueBatch::Floats(numbers) = batch
            && let Some((few, counts)) = count_few(numbers, f64::to_bits)
        {
            self.add_all(ValueBatch::Floats(&few), Some(&counts));
        } else if let ValueBatch::Decimals(numbers, scale) = batch
            && let Some((few, counts)) = count_few(numbers, |number| number)
        {
            self.add_all(ValueBatch::Decimals(&few, scale), Some(&counts));
        } else {
            self.add_all(batch, None);
        }
    }

    /// Adds each value as often as `counts` says.
    ///
    /// # Panics
    /// Unless there is one count for each value, and none is 0.
    pub fn add_counted(&mut self, batch: ValueBatch, counts: &[u64]) {
        assert!(counts.len() == batch.len() && !counts.contains(&0), "each value needs a count above 0");
        self.add_all(batch, Some(counts));
    }

    fn add_all(&mut self, batch: ValueBatch, counts: Option<&[u64]>) {
        self.count += counts.map_or(batch.len() as u64, |counts| counts.iter().sum());
        if let Some(frequent) = &mut self.frequent {
            for (index, value) in batch.values().enumerate() {
                frequent.add(self.kind, value, counts.map_or(1, |counts| counts[index]));
            }
        }
        match batch {
            _ if batch.len() == 0 => {}
            ValueBatch::Floats(numbers) if !vectorized!(numbers.iter().fold(false, |any, it| any | it.is_nan())) => {
                self.include(vectorized!(ends(numbers)).map(|end| Value::Float(end + 0.0)));
                self.distinct.add_floats(numbers);
                self.ranks.add_batch(WeightedNumbers { numbers, counts });
            }
            ValueBatch::Decimals(unscaled, scale) => {
                let ends = vectorized!(ends(unscaled));
                let unit = power_of_ten(scale);
                self.include(ends.map(|end| Value::Decimal(end.into(), scale)));
                let mut numbers = vec![0.0; unscaled.len()];
                vectorized!(for (number, unscaled) in numbers.iter_mut().zip(unscaled) {
                    *number = *unscaled as f64 / unit;
                });
                if ends.iter().all(|end| end.unsigned_abs() < FITS_FLOAT) && scale <= MAX_EXACT_SCALE {
                    self.distinct.add_floats(&numbers);
                } else {
                    self.distinct.add_decimals(unscaled, scale);
                }
                self.ranks.add_batch(WeightedNumbers { numbers: &numbers, counts });
            }
            ValueBatch::Floats(numbers) => self.add_mixed(numbers.iter().map(|number| (*number).into()), counts),
            ValueBatch::Values(values) => self.add_mixed(values.iter().copied(), counts),
        }
    }

    /// Adds a batch that may hold NaNs, strings or numbers of several types to the distinct count and the ranks.
    fn add_mixed<'a>(&mut self, values: impl ExactSizeIterator<Item = Value<'a>> + Clone, counts: Option<&[u64]>) {
        self.distinct.add_values(values.clone());
        let mut numbers = Vec::new();
        let mut weights = Vec::new();
        for (index, value) in values.enumerate() {
            if matches!(value, Value::Bytes(_)) {
                continue;
            }
            let count = counts.map_or(1, |counts| counts[index]);
            let Some((number, float)) = value.as_number().zip(value.as_f64()) else {
                // A null or a nested value, which was counted with its batch but is no part of a profile.
                self.count -= count;
                continue;
            };
            if float.is_nan() {
                self.nans += count;
            } else {
                self.include([number; 2]);
                numbers.push(float);
                weights.push(count);
            }
        }
        self.ranks.add_batch(WeightedNumbers { numbers: &numbers, counts: Some(&weights) });
    }

    /// Widens the ends to take in these two numbers.
    #[inline(always)]
    fn include(&mut self, [min, max]: [Value<'static>; 2]) {
        let Some([least, greatest]) = &mut self.ends else {
            self.ends = Some([min, max]);
            return;
        };
        if min.order(least).is_lt() {
            *least = min;
        }
        if max.order(greatest).is_gt() {
            *greatest = max;
        }
    }

    /// Adds the values of another profile. Frequent values stay only if every side that has values keeps them.
    pub fn merge(&mut self, other: &Self) {
        if other.count == 0 {
            return;
        } else if self.count == 0 {
            return self.clone_from(other);
        }
        self.kind = self.kind.with(other.kind);
        self.count += other.count;
        self.nans += other.nans;
        other.ends.into_iter().for_each(|ends| self.include(ends));
        self.distinct.merge(&other.distinct);
        self.ranks.merge(&other.ranks);
        match (&mut self.frequent, &other.frequent) {
            (Some(ours), Some(theirs)) => ours.merge(theirs),
            _ => self.frequent = None,
        }
    }

    /// What the values mean.
    pub fn kind(&self) -> ValueKind {
        self.kind
    }

    /// The number of values, NaNs included.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The number of NaNs.
    pub fn nans(&self) -> u64 {
        self.nans
    }

    /// The number of distinct values, within [`DISTINCT_ERROR`](crate::DISTINCT_ERROR). All NaNs are one value, and so
    /// are both zeros.
    pub fn distinct(&self) -> u64 {
        self.distinct.estimate().min(self.count)
    }

    /// The least number, exactly.
    pub fn min(&self) -> Option<Value<'static>> {
        self.ordered_ends().map(|[min, _]| min)
    }

    /// The greatest number, exactly.
    pub fn max(&self) -> Option<Value<'static>> {
        self.ordered_ends().map(|[_, max]| max)
    }

    fn ordered_ends(&self) -> Option<[Value<'static>; 2]> {
        self.ends.filter(|_| self.kind != ValueKind::Mixed)
    }

    /// The least number that at least the share `rank` of the numbers do not exceed, with `rank` taken to within
    /// [`RANK_ERROR`](crate::RANK_ERROR). `None` without numbers, and for a rank outside 0 to 1.
    pub fn quantile(&self, rank: f64) -> Option<f64> {
        self.quantiles(&[rank])?.pop()
    }

    /// As [`Self::quantile`] for each rank, at little more than the cost of one.
    pub fn quantiles(&self, ranks: &[f64]) -> Option<Vec<f64>> {
        self.ordered_ends()?;
        let distribution = self.distribution();
        ranks.iter().map(|rank| self.quantile_in(&distribution, *rank)).collect()
    }

    pub(crate) fn quantile_in(&self, distribution: &CumulativeCounts, rank: f64) -> Option<f64> {
        match rank {
            0.0 => self.min()?.as_f64(),
            1.0 => self.max()?.as_f64(),
            0.0..1.0 => distribution.quantile(rank),
            _ => None,
        }
    }

    /// The share of the numbers that do not exceed `number`, within [`RANK_ERROR`](crate::RANK_ERROR).
    pub fn rank(&self, number: f64) -> Option<f64> {
        let distribution = self.distribution();
        let total = distribution.total();
        (total > 0 && !number.is_nan()).then(|| distribution.up_to(number) as f64 / total as f64)
    }

    /// The commonest values, commonest first, if they are kept.
    pub fn frequent_values(&self) -> Option<Vec<Frequent>> {
        self.frequent.as_ref().map(FrequentValues::list)
    }

    /// Whether the commonest values are kept.
    pub fn keeps_frequent_values(&self) -> bool {
        self.frequent.is_some()
    }

    pub(crate) fn distribution(&self) -> CumulativeCounts {
        let mut points = if self.kind == ValueKind::Mixed { Vec::new() } else { self.ranks.points() };
        (1..points.len()).for_each(|index| points[index].1 += points[index - 1].1);
        CumulativeCounts(points)
    }
}

/// The distinct numbers and their counts, if there are few.
fn count_few<T: Copy, K: Eq + Hash>(numbers: &[T], key: impl Fn(T) -> K) -> Option<(Vec<T>, Vec<u64>)> {
    let mut places = HashMap::default();
    let mut few = Vec::new();
    let mut counts = Vec::new();
    places.reserve(numbers.len().min(MAX_EXACT + 1));
    for number in numbers {
        let place = *places.entry(key(*number)).or_insert(few.len());
        if place == MAX_EXACT {
            return None;
        } else if place == few.len() {
            few.push(*number);
            counts.push(0);
        }
        counts[place] += 1;
    }
    Some((few, counts))
}

/// The least and the greatest of `numbers`, which must not be empty or hold a NaN.
///
/// It keeps several running minima and maxima, so that no comparison has to wait for the one before it.
#[inline(always)]
fn ends<T: Copy + PartialOrd>(numbers: &[T]) -> [T; 2] {
    const LANES: usize = 8;
    let (lower, higher) = (|a: T, b: T| if a < b { a } else { b }, |a: T, b: T| if a > b { a } else { b });
    let mut mins = [numbers[0]; LANES];
    let mut maxes = [numbers[0]; LANES];
    let (chunks, rest) = numbers.as_chunks::<LANES>();
    for chunk in chunks {
        mins = std::array::from_fn(|lane| lower(mins[lane], chunk[lane]));
        maxes = std::array::from_fn(|lane| higher(maxes[lane], chunk[lane]));
    }
    [mins.iter().chain(rest).copied().fold(mins[0], lower), maxes.iter().chain(rest).copied().fold(maxes[0], higher)]
}
