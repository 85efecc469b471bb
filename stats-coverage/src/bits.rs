//! Bitmaps as slices of words, lowest bit first.

use std::ops::Range;

/// Compiles `$body` once per instruction set, and runs the best that this CPU has.
macro_rules! vectorized {
    ($body:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), _ => $body)
    };
}
pub(crate) use vectorized;

pub(crate) fn words_for(bits: usize) -> usize {
    bits.div_ceil(64)
}

#[inline(always)]
pub(crate) fn get(words: &[u64], bit: usize) -> bool {
    words.get(bit / 64).is_some_and(|word| word >> (bit % 64) & 1 == 1)
}

/// Sets a bit, growing the bitmap if needed.
pub(crate) fn insert(words: &mut Vec<u64>, bit: usize) {
    words.resize(words.len().max(bit / 64 + 1), 0);
    words[bit / 64] |= 1 << (bit % 64);
}

/// Sets every bit of `other`, growing the bitmap if needed.
pub(crate) fn unite(words: &mut Vec<u64>, other: &[u64]) {
    words.resize(words.len().max(other.len()), 0);
    words.iter_mut().zip(other).for_each(|(word, other)| *word |= other);
}

/// Clears every bit of `other`.
pub(crate) fn subtract(words: &mut [u64], other: &[u64]) {
    words.iter_mut().zip(other).for_each(|(word, other)| *word &= !other);
}

/// The positions of the set bits, ascending.
pub(crate) fn ones(words: &[u64]) -> impl Iterator<Item = usize> {
    words.iter().enumerate().flat_map(|(index, word)| {
        let nonzero = |word: u64| (word != 0).then_some(word);
        std::iter::successors(nonzero(*word), move |word| nonzero(word & (word - 1)))
            .map(move |word| index * 64 + word.trailing_zeros() as usize)
    })
}

pub(crate) fn count(words: &[u64]) -> u64 {
    vectorized!(count_inline(words.iter().copied()))
}

#[inline(always)]
pub(crate) fn count_inline(words: impl Iterator<Item = u64>) -> u64 {
    let mut ones = 0;
    for word in words {
        ones += u64::from(word.count_ones());
    }
    ones
}

pub(crate) fn count_range(words: &[u64], range: Range<usize>) -> u64 {
    let before = |bit: usize| words.get(bit / 64).map_or(0, |word| (word & low_mask(bit % 64)).count_ones());
    count(&words[range.start / 64..range.end / 64]) + u64::from(before(range.end)) - u64::from(before(range.start))
}

/// Clears what the last word holds beyond `len` bits.
pub(crate) fn clear_tail(words: &mut [u64], len: usize) {
    if let Some(last) = words.get_mut(len / 64) {
        *last &= low_mask(len % 64);
    }
}

/// A word with its lowest `bits` bits set, for `bits` below 64.
#[inline(always)]
pub(crate) fn low_mask(bits: usize) -> u64 {
    (1 << bits) - 1
}

/// The eight bytes from `at` as a little-endian word, with zeros past the end.
#[inline(always)]
pub(crate) fn load(bytes: &[u8], at: usize) -> u64 {
    #[cold]
    fn padded(rest: &[u8]) -> u64 {
        rest.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte))
    }
    let rest = bytes.get(at..).unwrap_or_default();
    rest.first_chunk().map_or_else(|| padded(rest), |word| u64::from_le_bytes(*word))
}

/// Turns 64 rows of 64 bits into 64 columns, or back.
pub(crate) fn transpose(block: &mut [u64; 64]) {
    #[inline(always)]
    fn swap_quadrants<const SIZE: usize>(block: &mut [u64; 64], mask: u64) {
        for square in block.chunks_exact_mut(2 * SIZE) {
            let (upper, lower) = square.split_at_mut(SIZE);
            for (upper, lower) in upper.iter_mut().zip(lower) {
                let differing = (*upper >> SIZE ^ *lower) & mask;
                *upper ^= differing << SIZE;
                *lower ^= differing;
            }
        }
    }
    vectorized!({
        swap_quadrants::<32>(block, 0x0000_0000_ffff_ffff);
        swap_quadrants::<16>(block, 0x0000_ffff_0000_ffff);
        swap_quadrants::<8>(block, 0x00ff_00ff_00ff_00ff);
        swap_quadrants::<4>(block, 0x0f0f_0f0f_0f0f_0f0f);
        swap_quadrants::<2>(block, 0x3333_3333_3333_3333);
        swap_quadrants::<1>(block, 0x5555_5555_5555_5555);
    })
}
