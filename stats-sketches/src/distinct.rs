//! Counts distinct values. A number is the same value in every type that can hold it.

use datasketches::error::Error;
use datasketches::hash::value::raw_bytes;
use datasketches::hll::{Coupon, HllSketch, HllType, HllUnion};

use crate::{Number, Value};

/// The relative error of a distinct count, however many profiles were merged: 3.5 standard errors, which about one
/// count in 2,000 exceeds.
pub const DISTINCT_ERROR: f64 = 0.02;

/// 2^15 registers have a standard error of 0.57%.
const LG_REGISTERS: u8 = 15;
/// Decimals of one scale that are smaller than this all have different `f64`s.
pub(crate) const FITS_FLOAT: u64 = 1 << 52;
/// 10^22 is the last power of ten that an `f64` holds exactly.
pub(crate) const MAX_EXACT_SCALE: u8 = 22;

#[derive(Clone, Debug)]
pub(crate) struct Distinct(HllSketch);

impl Distinct {
    pub(crate) fn new() -> Self {
        Self(HllSketch::new(LG_REGISTERS, HllType::Hll8).expect("the size is within the sketch's limits"))
    }

    /// None may be NaN.
    pub(crate) fn add_floats(&mut self, numbers: &[f64]) {
        self.0.update_with_coupons(numbers.iter().map(|number| float_coupon(*number)));
    }

    pub(crate) fn add_values<'a>(&mut self, values: impl Iterator<Item = Value<'a>>) {
        self.0.update_with_coupons(values.map(coupon));
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.0 = union(&[&self.0, &other.0]).to_sketch(HllType::Hll8);
    }

    pub(crate) fn estimate(&self) -> u64 {
        self.0.estimate().round() as u64
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        union(&[&self.0]).serialize(HllType::Hll4)
    }

    /// Also gives the bytes that follow.
    pub(crate) fn decode(bytes: &[u8]) -> Result<(Self, &[u8]), Error> {
        HllSketch::deserialize_frame(bytes).map(|(sketch, rest)| (Self(sketch), rest))
    }
}

fn union(sketches: &[&HllSketch]) -> HllUnion {
    let mut union = HllUnion::new(LG_REGISTERS).expect("the size is within the sketch's limits");
    sketches.iter().for_each(|sketch| union.update(sketch));
    union
}

#[inline(always)]
fn float_coupon(number: f64) -> Coupon {
    Coupon::from_value((number + 0.0).to_bits())
}

#[inline(always)]
fn coupon(value: Value) -> Coupon {
    match value {
        Value::Bytes(bytes) => Coupon::from_value(raw_bytes::from_slice(bytes)),
        Value::Number(Number::Float(number)) => float_coupon(if number.is_nan() { f64::NAN } else { number }),
        Value::Number(decimal) => match decimal.reduced() {
            Number::Decimal(unscaled, scale) if unscaled.unsigned_abs() >= FITS_FLOAT.into() => {
                Coupon::from_value((unscaled, scale))
            }
            number => float_coupon(number.as_f64()),
        },
    }
}
