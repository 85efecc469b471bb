//! Seeded numbers of many shapes, and what is true of them.

use fastrand::Rng;
use stats_sketches::{Profile, Value, ValueBatch, ValueKind};

pub(crate) type Shape = fn(&mut Rng, usize) -> f64;

pub(crate) const SHAPES: [(&str, Shape); 11] = [
    ("uniform", |rng, _| rng.f64()),
    ("normal", |rng, _| normal(rng)),
    ("heavy tail", |rng, _| (3.0 * normal(rng)).exp()),
    ("mostly zero", |rng, _| if rng.f64() < 0.7 { 0.0 } else { normal(rng) }),
    ("ties", |rng, _| (normal(rng) * 150.0).round()),
    ("few", |rng, _| (-rng.f64().ln() * 3.0).floor()),
    ("two far clusters", |rng, _| normal(rng) + if rng.bool() { 1e12 } else { 0.0 }),
    ("rising", |_, index| 1.7e12 + index as f64),
    ("falling sawtooth", |_, index| -((index % 1000) as f64)),
    ("any bits", |rng, _| f64::from_bits(rng.u64(..f64::INFINITY.to_bits())) * if rng.bool() { 1.0 } else { -1.0 }),
    ("infinities", |rng, _| [f64::NEG_INFINITY, rng.f64(), f64::INFINITY, f64::INFINITY][rng.usize(..4)]),
];

pub(crate) fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}

pub(crate) fn draw(shape: Shape, seed: u64, count: usize) -> Vec<f64> {
    let mut rng = Rng::with_seed(seed);
    (0..count).map(|index| shape(&mut rng, index)).collect()
}

pub(crate) fn profile(numbers: &[f64]) -> Profile {
    let mut profile = Profile::new(ValueKind::Number);
    profile.add_batch(ValueBatch::Floats(numbers));
    profile
}

pub(crate) fn stored(profile: &Profile) -> Profile {
    Profile::decode(&profile.encode()).unwrap()
}

/// The merge of `periods` stored profiles, each of three batches.
pub(crate) fn merged(numbers: &[f64], periods: usize) -> Profile {
    let mut all = Profile::new(ValueKind::Number);
    for numbers in numbers.chunks(numbers.len().div_ceil(periods)) {
        let mut period = Profile::new(ValueKind::Number);
        numbers.chunks(numbers.len().div_ceil(3)).for_each(|batch| period.add_batch(ValueBatch::Floats(batch)));
        all.merge(&stored(&period));
    }
    all
}

pub(crate) fn words(counts: &[(&str, u64)]) -> Profile {
    let mut profile = Profile::new(ValueKind::Text).with_frequent_values();
    let (values, counts): (Vec<_>, Vec<_>) = counts.iter().map(|(word, count)| (Value::from(*word), *count)).unzip();
    profile.add_counted(ValueBatch::Values(&values), &counts);
    profile
}
