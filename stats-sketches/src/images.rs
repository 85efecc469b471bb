//! Sketches that are built from bytes, because the library has no quicker way to make them.
//!
//! All Apache DataSketches libraries share one documented binary format, and the library validates what it reads. The
//! tests compare these bytes with those that the library writes itself. `docs/speed.md` has what each one gains.

use datasketches::common::NonNanFloat;
use datasketches::hll::HllSketch;
use datasketches::kll::KllSketch;

/// An empty HLL sketch that already has its `2^lg_registers` one-byte registers.
///
/// A new sketch of the library's starts as a set of hashes, and changes to registers after some thousand values.
/// Growing that set only to give it up costs as much as ten thousand updates.
pub(crate) fn hll_with_registers(lg_registers: u8) -> HllSketch {
    HllSketch::deserialize(&hll_image(lg_registers)).expect("the image is that of an empty sketch")
}

fn hll_image(lg_registers: u8) -> Vec<u8> {
    const PREAMBLE_WORDS: u8 = 10;
    const VERSION: u8 = 1;
    const FAMILY: u8 = 7;
    const BYTE_REGISTERS: u8 = 0b1010;
    let registers = 1_usize << lg_registers;
    let mut image = vec![PREAMBLE_WORDS, VERSION, FAMILY, lg_registers, 0, 0, 0, BYTE_REGISTERS];
    // The estimate so far, the two parts of the sum of 2^-register, and how many registers are 0.
    image.extend([0.0, registers as f64, 0.0].into_iter().flat_map(f64::to_le_bytes));
    image.extend((registers as u32).to_le_bytes());
    image.resize(4 * usize::from(PREAMBLE_WORDS) + registers, 0);
    image
}

/// The contents of a KLL sketch. An item on level `h` stands for `2^h` values.
pub(crate) struct KllLevels<'a> {
    pub(crate) k: u16,
    /// How many values all items stand for.
    pub(crate) total: u64,
    /// How many items each level has, from level 0 up.
    pub(crate) sizes: &'a [u64],
    /// The least and the greatest value.
    pub(crate) ends: [f64; 2],
    /// The items of one level after another, each level in rising order.
    pub(crate) items: &'a [f64],
}

impl KllLevels<'_> {
    /// The sketch with exactly these levels. The library could only take the items one by one, with a merge for each.
    pub(crate) fn to_sketch(&self) -> KllSketch<NonNanFloat<f64>> {
        KllSketch::deserialize(&self.image()).expect("the levels add up to the total")
    }

    fn image(&self) -> Vec<u8> {
        const PREAMBLE_WORDS: u8 = 5;
        const VERSION: u8 = 1;
        const FAMILY: u8 = 15;
        const LEVEL_ZERO_SORTED: u8 = 2;
        const LEAST_CAPACITY: u8 = 8;
        let Self { k, total, sizes, ends, items } = *self;
        let mut image = vec![PREAMBLE_WORDS, VERSION, FAMILY, LEVEL_ZERO_SORTED];
        image.reserve(8 * (items.len() + sizes.len() + 4));
        image.extend(k.to_le_bytes().into_iter().chain([LEAST_CAPACITY, 0]).chain(total.to_le_bytes()));
        image.extend(k.to_le_bytes().into_iter().chain([sizes.len() as u8, 0]));
        // Each level has room for two thirds as many items as the one above, and they fill that room from its end.
        let room = |depth| (f64::from(k) * (2.0f64 / 3.0).powi(depth)).round().max(LEAST_CAPACITY.into()) as u32;
        let mut offset = (0..sizes.len() as i32).map(room).sum::<u32>() - items.len() as u32;
        for size in sizes {
            image.extend(offset.to_le_bytes());
            offset += *size as u32;
        }
        ends.iter().chain(items).for_each(|item| image.extend_from_slice(&item.to_le_bytes()));
        image
    }
}

#[cfg(test)]
mod tests {
    use datasketches::hll::HllType;

    use super::*;

    #[test]
    fn the_hll_image_gets_the_same_registers_as_a_new_sketch() {
        let mut ours = hll_with_registers(15);
        assert_eq!(ours.serialize()[8..], hll_image(15)[8..]);
        let mut theirs = HllSketch::new(15, HllType::Hll8).unwrap();
        for value in 0..20_000_u64 {
            ours.update(value);
            theirs.update(value);
        }
        let ours = ours.serialize();
        let theirs = theirs.serialize();
        // Only the running estimate, in bytes 8 to 16, depends on when the registers were made.
        assert_eq!(ours[..8], theirs[..8]);
        assert_eq!(ours[16..], theirs[16..]);
    }

    #[test]
    fn the_kll_image_is_what_the_library_writes_for_those_levels() {
        for top in [1, 2, 7, 20, 40] {
            let mut sizes = vec![1; top];
            sizes.push(300);
            let weights = sizes.iter().enumerate().flat_map(|(level, size)| vec![1_u64 << level; *size as usize]);
            let expected: Vec<_> = (0..).map(f64::from).zip(weights).collect();
            let items: Vec<_> = expected.iter().map(|(item, _)| *item).collect();
            let total = expected.iter().map(|(_, weight)| weight).sum();
            let levels =
                KllLevels { k: 1024, total, sizes: &sizes, ends: [0.0, items[items.len() - 1]], items: &items };

            let sketch = levels.to_sketch();
            assert_eq!(sketch.serialize(), levels.image(), "{top} levels");
            let found: Vec<_> = sketch.sorted_view().iter().map(|(item, weight)| (**item, weight)).collect();
            assert_eq!(found, expected, "{top} levels");
        }
    }
}
