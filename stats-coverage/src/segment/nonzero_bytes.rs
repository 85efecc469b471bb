//! A bitmap without its zero bytes. Each block of 64 bytes has a word that tells which of them are kept: first come
//! those words, then the kept bytes.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, mask8x64, u8x64, u64x8};

const BLOCK_WORDS: usize = 8;
const BLOCK_BYTES: usize = 8 * BLOCK_WORDS;

pub(super) fn encode(bitmap: &[u64]) -> Vec<u8> {
    let mut at = masks_len(bitmap);
    let mut packed = vec![0; at + 8 * bitmap.len() + BLOCK_BYTES];
    dispatch!(Level::new(), simd => for (index, words) in bitmap.chunks(BLOCK_WORDS).enumerate() {
        let block: u8x64<_> = u64x8::load_array(simd, padded(words)).bitcast();
        let kept = !block.simd_eq(0);
        packed[8 * index..][..8].copy_from_slice(&kept.to_bitmask().to_le_bytes());
        block.compress(kept).store_slice(&mut packed[at..][..BLOCK_BYTES]);
        at += kept.to_bitmask().count_ones() as usize;
    });
    packed.truncate(at);
    packed.shrink_to_fit();
    packed
}

/// XORs `bitmap` with the one in `packed`.
pub(super) fn apply(packed: &[u8], bitmap: &mut [u64]) {
    let (masks, mut bytes) = packed.split_at_checked(masks_len(bitmap)).unwrap_or_default();
    dispatch!(Level::new(), simd => for (words, mask) in bitmap.chunks_mut(BLOCK_WORDS).zip(masks.as_chunks().0) {
        let mask = u64::from_le_bytes(*mask);
        let block = u8x64::load_array(simd, padded(bytes)).expand(mask8x64::from_bitmask(simd, mask));
        let flipped: [u64; BLOCK_WORDS] = (u64x8::load_array(simd, padded(words)) ^ block.bitcast::<u64x8<_>>()).into();
        match words.first_chunk_mut() {
            Some(whole) => *whole = flipped,
            None => words.copy_from_slice(&flipped[..words.len()]),
        }
        bytes = bytes.get(mask.count_ones() as usize..).unwrap_or_default();
    });
}

fn masks_len(bitmap: &[u64]) -> usize {
    8 * bitmap.len().div_ceil(BLOCK_WORDS)
}

/// The first `N` items, with zeros past the end.
#[inline(always)]
fn padded<T: Copy + Default, const N: usize>(items: &[T]) -> [T; N] {
    items.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|at| items.get(at).copied().unwrap_or_default()))
}
