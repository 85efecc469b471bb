//! Elias-Fano coding of a bitmap's set positions: their low bits side by side, then their high bits in unary.

use crate::bits::{self, low_mask};

/// The layout of `count` coded positions, each of which is below `universe`.
#[derive(Clone, Copy)]
pub(super) struct EliasFano {
    count: usize,
    universe: usize,
    low_bits: usize,
}

impl EliasFano {
    pub(super) fn new(count: usize, universe: usize) -> Self {
        Self { count, universe, low_bits: (universe / count.max(1)).max(1).ilog2() as usize }
    }

    fn low_bytes(self) -> usize {
        (self.count * self.low_bits).div_ceil(8)
    }

    fn bytes(self) -> usize {
        if self.count == 0 { 0 } else { self.low_bytes() + (self.count + (self.universe >> self.low_bits)).div_ceil(8) }
    }

    pub(super) fn encode(self, bitmap: &[u64]) -> Vec<u8> {
        let mut low = vec![0_u64; self.low_bytes() / 8 + 2];
        let mut high = vec![0_u64; (self.bytes() - self.low_bytes()) / 8 + 1];
        bits::ones(bitmap).enumerate().for_each(|(rank, position)| {
            let at = rank * self.low_bits;
            let shifted = u128::from(position as u64 & low_mask(self.low_bits)) << (at % 64);
            low[at / 64] |= shifted as u64;
            low[at / 64 + 1] |= (shifted >> 64) as u64;
            let at = (position >> self.low_bits) + rank;
            high[at / 64] |= 1 << (at % 64);
        });
        let mut bytes = Vec::with_capacity(self.bytes() + 16);
        for (words, end) in [(low, self.low_bytes()), (high, self.bytes())] {
            words.iter().for_each(|word| bytes.extend(word.to_le_bytes()));
            bytes.truncate(end);
        }
        bytes
    }

    /// Flips the bit of `bitmap` at each position.
    #[inline(always)]
    pub(super) fn apply(self, bytes: &[u8], bitmap: &mut [u64]) {
        let mask = low_mask(self.low_bits);
        let mut rank = 0;
        let mut low_at = 0;
        for (index, at) in (self.low_bytes()..bytes.len()).step_by(8).enumerate() {
            let mut high = bits::load(bytes, at);
            while high != 0 {
                let low = bits::load(bytes, low_at / 8) >> (low_at % 8) & mask;
                let position = (index * 64 + high.trailing_zeros() as usize - rank) << self.low_bits | low as usize;
                if let Some(word) = bitmap.get_mut(position / 64) {
                    *word ^= 1 << (position % 64);
                }
                high &= high - 1;
                rank += 1;
                low_at += self.low_bits;
            }
        }
    }
}
