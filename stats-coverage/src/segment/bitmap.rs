//! One feature's bitmap in one segment, coded to be small and quick to read.
//!
//! Coding has two steps. A [`Marking`] describes the bitmap by marking as few records as possible. A [`Packing`] then
//! writes those marks as bytes.

use kvstore_api::Bytes;

use super::nonzero_bytes;
use super::positions::EliasFano;
use crate::bits::{self, count_inline, vectorized};
use crate::counts::FeatureId;

/// Which records are marked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Marking {
    /// Those that have the feature.
    Present,
    /// Those that lack it.
    Absent,
    /// Those at which a run starts or ends.
    Runs,
    /// Those in which it differs from another feature, which is never coded this way itself.
    DiffersFrom(FeatureId),
}

/// How the marks are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Packing {
    /// As a plain bitmap.
    Words,
    /// As a bitmap without its zero bytes.
    NonzeroBytes,
    /// As a list of this many positions.
    Positions(u32),
}

#[derive(Clone, Debug)]
pub(crate) struct CodedBitmap {
    pub marking: Marking,
    pub packing: Packing,
    pub bytes: Bytes,
}

impl CodedBitmap {
    /// Codes the first `records` bits of `bitmap`, whose other bits are clear.
    pub(super) fn encode(
        bitmap: &[u64],
        records: usize,
        leader: Option<(FeatureId, &[u64])>,
        scratch: &mut Vec<u64>,
    ) -> Self {
        let present = bits::count(bitmap) as usize;
        let mut options = vec![
            (present, Marking::Present),
            (records - present, Marking::Absent),
            (vectorized!(count_inline(run_edges(bitmap))) as usize + 1, Marking::Runs),
        ];
        if let Some((id, leader)) = leader {
            let differing = vectorized!(count_inline(bitmap.iter().zip(leader).map(|(a, b)| a ^ b)));
            // Reading a difference takes a second value, so it has to save more.
            options.push((differing as usize * 3 / 2, Marking::DiffersFrom(id)));
        }
        let (weight, marking) = options.into_iter().min_by_key(|(weight, _)| *weight).unwrap_or((0, Marking::Present));
        // With this many marks few bytes are zero, so no packing would save space.
        if weight > records / 7 {
            let words: Vec<[u8; 8]> = bitmap.iter().map(|word| word.to_le_bytes()).collect();
            return Self { marking: Marking::Present, packing: Packing::Words, bytes: words.into_flattened().into() };
        }

        scratch.clear();
        match marking {
            Marking::Present => scratch.extend(bitmap),
            Marking::Absent => scratch.extend(bitmap.iter().map(|word| !word)),
            Marking::Runs => {
                scratch.extend(bitmap.first().map(|word| word ^ word << 1).into_iter().chain(run_edges(bitmap)))
            }
            Marking::DiffersFrom(_) => {
                scratch.extend(bitmap.iter().zip(leader.map_or(bitmap, |(_, leader)| leader)).map(|(a, b)| a ^ b));
            }
        }
        bits::clear_tail(scratch, records);
        let count = bits::count(scratch) as usize;
        // Positions take less space, but decoding one takes as long as reading several bytes.
        if count > records / 64 {
            return Self { marking, packing: Packing::NonzeroBytes, bytes: nonzero_bytes::encode(scratch).into() };
        }
        Self {
            marking,
            packing: Packing::Positions(count as u32),
            bytes: EliasFano::new(count, records).encode(scratch).into(),
        }
    }

    pub(crate) fn leader(&self) -> Option<FeatureId> {
        if let Marking::DiffersFrom(leader) = self.marking { Some(leader) } else { None }
    }

    /// Writes the bitmap over `out`, which must hold the leader's if there is one. Bits past `records` are arbitrary.
    pub(super) fn decode(&self, records: usize, out: &mut [u64]) {
        match self.marking {
            Marking::Present | Marking::Runs => out.fill(0),
            Marking::Absent => out.fill(!0),
            Marking::DiffersFrom(_) => {}
        }
        match self.packing {
            Packing::Words => vectorized!(for (word, bytes) in out.iter_mut().zip(self.bytes.as_chunks().0) {
                *word ^= u64::from_le_bytes(*bytes);
            }),
            Packing::NonzeroBytes => nonzero_bytes::apply(&self.bytes, out),
            Packing::Positions(count) => vectorized!(EliasFano::new(count as usize, records).apply(&self.bytes, out)),
        }
        if self.marking == Marking::Runs {
            fill_runs(out);
        }
    }
}

/// For each word but the first, the bits that differ from the bit before them.
#[inline(always)]
fn run_edges(bitmap: &[u64]) -> impl Iterator<Item = u64> {
    bitmap.iter().zip(bitmap.get(1..).unwrap_or_default()).map(|(before, word)| word ^ (word << 1 | before >> 63))
}

/// Turns the edges of runs back into the runs. Each edge flips every later bit: first in its own word, then in the
/// following words.
fn fill_runs(edges: &mut [u64]) {
    vectorized!(for word in edges.iter_mut() {
        *word = [1, 2, 4, 8, 16, 32].into_iter().fold(*word, |word, shift| word ^ word << shift);
    });
    let mut carry = 0;
    for word in edges {
        let flips = (word.cast_signed() >> 63).cast_unsigned();
        *word ^= carry;
        carry ^= flips;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_coding_gives_back_its_bitmap() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut used = Vec::new();
        for _ in 0..2000 {
            let records = random.usize(1..3000);
            let rate = [0.002, 0.05, 0.5][random.usize(..3)];
            let mut leader = vec![0; bits::words_for(records)];
            let mut bitmap = vec![0; bits::words_for(records)];
            let kind = random.usize(..4);
            let mut in_run = false;
            for record in 0..records {
                let marked = random.f64() < rate;
                let leads = random.bool();
                in_run ^= marked;
                leader[record / 64] |= u64::from(leads) << (record % 64);
                bitmap[record / 64] |= u64::from([marked, !marked, in_run, leads ^ marked][kind]) << (record % 64);
            }
            let column = CodedBitmap::encode(&bitmap, records, Some((0, &leader)), &mut Vec::new());
            column.decode(records, &mut leader);
            bits::clear_tail(&mut leader, records);
            assert_eq!(leader, bitmap, "{column:?}");
            let coding = (column.marking, std::mem::discriminant(&column.packing));
            used.extend((!used.contains(&coding)).then_some(coding));
        }
        assert_eq!(used.len(), 4 * 2 + 1, "{used:?}");
    }
}
