//! The distribution of a column's numbers: exact counts while few are distinct, then a KLL sketch.
//!
//! A large batch is not fed to the sketch number by number. It is put in order (`condense`), *thinned* to a few hundred
//! evenly spaced numbers, and merged in as a small sketch of its own.

use datasketches::common::NonNanFloat;
use datasketches::error::Error;
use datasketches::kll::KllSketch;

use crate::condense::{SORTED_WHOLE, WeightedNumbers, WeightedPoint, joined, merged};
use crate::images::KllLevels;

/// How far the true rank of a quantile may be from the rank asked for, however many profiles were merged.
pub const RANK_ERROR: f64 = 0.01;

/// Up to this many distinct numbers are counted exactly.
pub(crate) const MAX_EXACT: usize = 256;
/// With this `k`, merging adds less than 0.3% to the error of a rank.
const K: u16 = 1024;
/// A batch, and a sketch that is stored, is thinned to between half this many and this many items of one weight. That
/// moves a rank by at most 0.2%.
const THINNED: u64 = 512;

type Sketch = KllSketch<NonNanFloat<f64>>;

#[derive(Clone, Debug)]
pub(crate) enum Ranks {
    Exact(Vec<WeightedPoint>),
    Sketch(Box<Sketch>),
}

impl Ranks {
    pub(crate) const EMPTY: Self = Self::Exact(Vec::new());

    pub(crate) fn add(&mut self, number: NonNanFloat<f64>) {
        match self {
            Self::Sketch(sketch) => sketch.update(number),
            Self::Exact(points) => match points.binary_search_by(|point| point.0.total_cmp(&number)) {
                Ok(index) => points[index].1 += 1,
                Err(_) => self.add_points(&[(*number, 1)]),
            },
        }
    }

    pub(crate) fn add_batch(&mut self, batch: WeightedNumbers) {
        let points = batch.condense();
        if batch.numbers.len() <= SORTED_WHOLE { self.add_points(&points) } else { self.add_sketch(thinned(&points)) }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        match other {
            Self::Exact(points) => self.add_points(points),
            Self::Sketch(sketch) => self.add_sketch(Sketch::clone(sketch)),
        }
    }

    fn add_points(&mut self, more: &[WeightedPoint]) {
        match self {
            Self::Sketch(_) => self.add_sketch(thinned(more)),
            Self::Exact(points) => {
                let points = merged(std::mem::take(points), more);
                let few = points.len() <= MAX_EXACT;
                *self = if few { Self::Exact(points) } else { Self::Sketch(thinned(&points).into()) };
            }
        }
    }

    fn add_sketch(&mut self, mut more: Sketch) {
        match self {
            Self::Sketch(sketch) => sketch.merge(&more),
            Self::Exact(points) => {
                more.merge(&thinned(points));
                *self = Self::Sketch(more.into());
            }
        }
    }

    /// Distinct numbers in rising order, whose weights add up to all that were added.
    pub(crate) fn points(&self) -> Vec<WeightedPoint> {
        match self {
            Self::Exact(points) => points.clone(),
            Self::Sketch(sketch) => {
                joined(sketch.sorted_view().iter().map(|(item, weight)| (**item, weight)).collect())
            }
        }
    }

    /// The exact counts, or else the bytes of the sketch.
    pub(crate) fn encode(&self) -> (Option<Vec<WeightedPoint>>, Vec<u8>) {
        match self {
            Self::Exact(points) => (Some(points.clone()), Vec::new()),
            // Thinning what is thin already would only add to its error.
            Self::Sketch(sketch) if sketch.num_retained() as u64 <= THINNED + u64::from(u64::BITS) => {
                (None, sketch.serialize())
            }
            Self::Sketch(_) => (None, thinned(&self.points()).serialize()),
        }
    }

    /// Also gives the bytes that follow.
    pub(crate) fn decode(exact: Option<Vec<WeightedPoint>>, bytes: &[u8]) -> Result<(Self, &[u8]), Error> {
        match exact {
            Some(points) => Ok((Self::Exact(points), bytes)),
            None => Sketch::deserialize_frame(bytes).map(|(sketch, rest)| (Self::Sketch(seeded(sketch).into()), rest)),
        }
    }
}

/// Seeds the sketch's randomness from its contents. The same values then always give the same profile, while the errors
/// of different profiles stay independent.
fn seeded(sketch: Sketch) -> Sketch {
    let ends = [sketch.min_item(), sketch.max_item()].into_iter().flatten();
    let seed = ends.fold(sketch.total_weight(), |seed, end| seed.rotate_left(21) ^ end.to_bits());
    sketch.with_random_seed(seed)
}

/// The sketch of distinct points in rising order.
///
/// An item on level `h` of a KLL sketch weighs 2^h. The total weight is cut into equal stretches for the top level, and
/// one shorter stretch for each bit of the remainder. The number in the middle of a stretch is its item.
fn thinned(points: &[WeightedPoint]) -> Sketch {
    let total: u64 = points.iter().map(|point| point.1).sum();
    if total <= THINNED {
        let mut sketch = Sketch::new(K).expect("k is within the sketch's limits");
        let items =
            points.iter().filter_map(|(number, weight)| Some((NonNanFloat::<f64>::new(*number).ok()?, *weight)));
        items.for_each(|(item, weight)| sketch.update_with_weight(item, weight));
        return seeded(sketch);
    }
    let top = (total / THINNED).ilog2() + 1;
    let sizes: Vec<_> = (0..=top).map(|level| if level == top { total >> top } else { (total >> level) & 1 }).collect();
    let mut items = Vec::with_capacity(THINNED as usize);
    let mut start = 0;
    let mut index = 0;
    let mut passed = 0;
    for (level, size) in sizes.iter().enumerate() {
        for _ in 0..*size {
            while passed + points[index].1 <= start + (1 << level) / 2 {
                passed += points[index].1;
                index += 1;
            }
            items.push(points[index].0);
            start += 1 << level;
        }
    }
    let ends = [points[0].0, points[points.len() - 1].0];
    seeded(KllLevels { k: K, total, sizes: &sizes, ends, items: &items }.to_sketch())
}
