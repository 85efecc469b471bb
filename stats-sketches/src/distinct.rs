//! Counting distinct values with an HLL sketch.
//!
//! A number counts as the same value in every type that can hold it, so a column keeps its count when its type is
//! widened. The library calls a value's hash a *coupon*.

use datasketches::error::Error;
use datasketches::hash::value::raw_bytes;
use datasketches::hll::{Coupon, HllSketch, HllType, HllUnion};

use crate::images::hll_with_registers;
use crate::simd::vectorized;
use crate::value::{Value, power_of_ten, without_trailing_zeros};

/// The relative error of a distinct count, however many profiles were merged: 3.5 standard errors, which about one
/// count in 2,000 exceeds.
pub const DISTINCT_ERROR: f64 = 0.02;

/// 2^15 registers have a standard error of 0.57%.
const LG_REGISTERS: u8 = 15;
const REGISTERS: usize = 1 << LG_REGISTERS;
/// Decimals of one scale that are smaller than this all have different `f64`s.
pub(crate) const FITS_FLOAT: u64 = 1 << 52;
/// 10^22 is the last power of ten that an `f64` holds exactly.
pub(crate) const MAX_EXACT_SCALE: u8 = 22;
/// The sketch keeps a set of hashes up to about this many, and registers from then on.
const MANY: usize = 3072;
/// The values that are hashed together, ahead of their updates.
const HASHED_AT_ONCE: usize = 256;

#[derive(Clone, Debug)]
pub(crate) struct Distinct {
    sketch: HllSketch,
    /// Whether the sketch has stopped keeping its estimate up to date.
    is_lazy: bool,
}

impl Distinct {
    pub(crate) fn new() -> Self {
        Self::of(HllSketch::new(LG_REGISTERS, HllType::Hll8).expect("the size is within the sketch's limits"))
    }

    fn of(sketch: HllSketch) -> Self {
        Self { sketch, is_lazy: false }
    }

    /// Adds numbers, none of which may be NaN. A long batch must have more than a few distinct ones, as it ends the
    /// exact counting of small sets.
    pub(crate) fn add_floats(&mut self, numbers: &[f64]) {
        let Some(first) = numbers.first().map(|first| float_coupon(*first)) else { return };
        if numbers.len() > MANY && !self.is_lazy {
            let mut registers = hll_with_registers(LG_REGISTERS);
            registers.update_with_coupon(first);
            self.sketch = union(&registers, &self.sketch);
            self.go_lazy();
        }
        let mut coupons = [first; HASHED_AT_ONCE];
        for numbers in numbers.chunks(HASHED_AT_ONCE) {
            vectorized!(for (coupon, number) in coupons.iter_mut().zip(numbers) {
                *coupon = float_coupon(*number);
            });
            self.sketch.update_with_coupons(coupons[..numbers.len()].iter().copied());
        }
    }

    #[inline]
    pub(crate) fn add(&mut self, value: Value<'_>) {
        if let Some(coupon) = coupon(value) {
            self.sketch.update_with_coupon(coupon);
            self.go_lazy_if_large();
        }
    }

    pub(crate) fn add_values<'a>(&mut self, values: impl ExactSizeIterator<Item = Value<'a>>) {
        self.add_each(values, coupon);
    }

    pub(crate) fn add_decimals(&mut self, unscaled: &[i64], scale: u8) {
        self.add_each(unscaled.iter(), |unscaled| Some(decimal_coupon((*unscaled).into(), scale)));
    }

    fn add_each<T>(&mut self, mut values: impl ExactSizeIterator<Item = T>, coupon: impl Fn(T) -> Option<Coupon>) {
        while values.len() > 0 {
            self.sketch.update_with_coupons(values.by_ref().take(MANY).filter_map(&coupon));
            self.go_lazy_if_large();
        }
    }

    #[inline]
    fn go_lazy_if_large(&mut self) {
        if !self.is_lazy && self.sketch.estimated_size() >= REGISTERS {
            self.go_lazy();
        }
    }

    /// Stops the sketch from keeping a running estimate, which costs a branch in every update. The result of a union
    /// computes its estimate only when asked, so the sketch is united with itself.
    fn go_lazy(&mut self) {
        *self = Self { sketch: union(&self.sketch, &self.sketch), is_lazy: true };
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.sketch = union(&self.sketch, &other.sketch);
    }

    pub(crate) fn estimate(&self) -> u64 {
        self.sketch.estimate().round() as u64
    }

    /// A byte for each register compresses as well as the packed forms, and merges many times faster.
    pub(crate) fn encode(&self) -> Vec<u8> {
        self.sketch.serialize()
    }

    /// Also gives the bytes that follow.
    pub(crate) fn decode(bytes: &[u8]) -> Result<(Self, &[u8]), Error> {
        HllSketch::deserialize_frame(bytes).map(|(sketch, rest)| (Self::of(sketch), rest))
    }
}

fn union(a: &HllSketch, b: &HllSketch) -> HllSketch {
    let mut union = HllUnion::new(LG_REGISTERS).expect("the size is within the sketch's limits");
    union.update(a);
    union.update(b);
    union.to_sketch(HllType::Hll8)
}

#[inline(always)]
fn float_coupon(number: f64) -> Coupon {
    Coupon::from_value((number + 0.0).to_bits())
}

#[inline(always)]
fn coupon(value: Value) -> Option<Coupon> {
    Some(match value {
        Value::Bytes(bytes) => Coupon::from_value(raw_bytes::from_slice(bytes)),
        Value::Float(number) => float_coupon(if number.is_nan() { f64::NAN } else { number }),
        Value::Integer(number) => decimal_coupon(number.into(), 0),
        Value::Decimal(unscaled, scale) => decimal_coupon(unscaled, scale),
        Value::Null | Value::Other => return None,
    })
}

/// A decimal hashes as the equal float, unless it is so long that its neighbours have the same float.
#[inline(always)]
fn decimal_coupon(unscaled: i128, scale: u8) -> Coupon {
    let (unscaled, scale) = without_trailing_zeros(unscaled, scale);
    if unscaled.unsigned_abs() >= FITS_FLOAT.into() {
        Coupon::from_value((unscaled, scale))
    } else {
        float_coupon(unscaled as f64 / power_of_ten(scale))
    }
}
