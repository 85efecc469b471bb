//! One feature's bitmap in one segment, in the smallest of a few codings that are all fast to read.

use kvstore_api::Bytes;
use serde::{Deserialize, Serialize};

use super::positions::Positions;
use crate::bits::{self, count_inline, vectorized};
use crate::counts::FeatureId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Coding {
    /// The bitmap itself.
    Raw,
    /// The records that have the feature.
    Present,
    /// The records that lack it.
    Absent,
    /// The records at which a run starts or ends.
    Runs,
    /// The records in which it differs from another feature, which is never coded this way itself.
    DiffersFrom(FeatureId),
}

#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub coding: Coding,
    /// How many positions `bytes` holds.
    pub positions: u32,
    pub bytes: Bytes,
}

impl Column {
    /// Codes the first `records` bits of `bitmap`, whose other bits are clear.
    pub(super) fn encode(
        bitmap: &[u64],
        records: usize,
        leader: Option<(FeatureId, &[u64])>,
        scratch: &mut Vec<u64>,
    ) -> Self {
        let present = bits::count(bitmap) as usize;
        let size = |positions| Positions::new(positions, records).bytes();
        let raw_bytes = records.div_ceil(8);
        // Costs are bytes, weighted for reading: raw words need no decoding, and a difference needs a second value.
        let mut options = vec![
            (raw_bytes * 2 / 3, Coding::Raw),
            (size(present), Coding::Present),
            (size(records - present), Coding::Absent),
            (size(vectorized!(count_inline(run_edges(bitmap))) as usize + 1), Coding::Runs),
        ];
        if let Some((id, leader)) = leader {
            let differing = vectorized!(count_inline(bitmap.iter().zip(leader).map(|(a, b)| a ^ b)));
            options.push((size(differing as usize) * 3 / 2, Coding::DiffersFrom(id)));
        }
        let coding = options.into_iter().min_by_key(|(cost, _)| *cost).map_or(Coding::Raw, |(_, coding)| coding);

        scratch.clear();
        match coding {
            Coding::Raw => {
                let words: Vec<[u8; 8]> = bitmap.iter().map(|word| word.to_le_bytes()).collect();
                return Self { coding, positions: 0, bytes: words.into_flattened().into() };
            }
            Coding::Present => scratch.extend(bitmap),
            Coding::Absent => scratch.extend(bitmap.iter().map(|word| !word)),
            Coding::Runs => {
                scratch.extend(bitmap.first().map(|word| word ^ word << 1).into_iter().chain(run_edges(bitmap)))
            }
            Coding::DiffersFrom(_) => {
                scratch.extend(bitmap.iter().zip(leader.map_or(bitmap, |(_, leader)| leader)).map(|(a, b)| a ^ b));
            }
        }
        bits::clear_tail(scratch, records);
        let positions = bits::count(scratch);
        let bytes = Positions::new(positions as usize, records).encode(scratch).into();
        Self { coding, positions: positions as u32, bytes }
    }

    pub(crate) fn leader(&self) -> Option<FeatureId> {
        if let Coding::DiffersFrom(leader) = self.coding { Some(leader) } else { None }
    }

    /// Writes the bitmap over `out`, which must hold the leader's if there is one. Bits past `records` are arbitrary.
    pub(super) fn decode(&self, records: usize, out: &mut [u64]) {
        match self.coding {
            Coding::Raw => {
                let (words, _) = self.bytes.as_chunks();
                return out.iter_mut().zip(words).for_each(|(word, bytes)| *word = u64::from_le_bytes(*bytes));
            }
            Coding::Present | Coding::Runs => out.fill(0),
            Coding::Absent => out.fill(!0),
            Coding::DiffersFrom(_) => {}
        }
        let pattern = if self.coding == Coding::Runs { !0 } else { 1 };
        vectorized!(Positions::new(self.positions as usize, records).apply(&self.bytes, pattern, out));
        if self.coding == Coding::Runs {
            // Each edge has flipped the rest of its own word; this carries the flips into the later words.
            let mut carry = 0;
            for word in out {
                let flips = (word.cast_signed() >> 63).cast_unsigned();
                *word ^= carry;
                carry ^= flips;
            }
        }
    }
}

/// For each word but the first, the bits that differ from the bit before them.
#[inline(always)]
fn run_edges(bitmap: &[u64]) -> impl Iterator<Item = u64> {
    bitmap.iter().zip(bitmap.get(1..).unwrap_or_default()).map(|(before, word)| word ^ (word << 1 | before >> 63))
}
