//! Finds the order of records, and the features that resemble each other, which make a segment small.
//! Both are guessed from a sample: a wrong guess costs space, never correctness.

use super::matrix::{FeatureBitmaps, RecordRows};
use crate::bits::{self, count_inline, vectorized};

const SAMPLE_RECORDS: usize = 1024;
const MAX_FAMILIES: usize = 256;
/// A segment gets one family for this many records. Comparing every feature with every family would not pay in a small
/// segment.
const RECORDS_PER_FAMILY: usize = 16;
/// How many features the records are sorted by. With two bits of label and 32 bits of record number, the sort key fills
/// a word.
const SORT_FEATURES: usize = 30;

/// Features that come and go together, as those of one upstream source do.
pub(super) struct FeatureFamily {
    /// The feature that the others are stored as differences from.
    pub leader: usize,
    pub followers: Vec<usize>,
    /// How many sampled records have the leader, or how many lack it, whichever is fewer.
    spread: u64,
}

/// Groups the features by how alike they are. A feature that nearly all or nearly no records have is in no family.
pub(super) fn families(rows: &RecordRows) -> Vec<FeatureFamily> {
    let size = rows.len().min(SAMPLE_RECORDS);
    let picks: Vec<u32> = (0..size).map(|pick| (pick * rows.len() / size) as u32).collect();
    let sample = FeatureBitmaps::gather(rows, &picks);
    let mut families: Vec<FeatureFamily> = Vec::new();
    for feature in 0..sample.features() {
        let column = sample.column(feature);
        let present = bits::count(column);
        let spread = present.min(size as u64 - present);
        if spread * 128 <= size as u64 {
            continue;
        }
        let like = vectorized!(find_like(&sample, &families, column, spread * 2 / 3));
        if let Some(like) = like {
            families[like].followers.push(feature);
        } else if families.len() < MAX_FAMILIES.min(rows.len().div_ceil(RECORDS_PER_FAMILY)) {
            families.push(FeatureFamily { leader: feature, followers: Vec::new(), spread });
        }
    }
    families
}

/// The family whose leader differs least from `column`, in at most `tolerance` records.
#[inline(always)]
fn find_like(sample: &FeatureBitmaps, families: &[FeatureFamily], column: &[u64], mut tolerance: u64) -> Option<usize> {
    let mut best = None;
    for (index, family) in families.iter().enumerate() {
        let differing = count_inline(sample.column(family.leader).iter().zip(column).map(|(a, b)| a ^ b));
        if differing <= tolerance {
            best = Some(index);
            tolerance = differing;
        }
    }
    best
}

/// The record numbers, sorted by label and then by the families' leaders, so that each leader's bitmap becomes a few
/// long runs.
pub(super) fn order(rows: &RecordRows, families: &[FeatureFamily]) -> Vec<u32> {
    let mut leading: Vec<&FeatureFamily> = families.iter().collect();
    leading.sort_by_key(|family| std::cmp::Reverse(family.spread * (1 + family.followers.len() as u64)));
    leading.truncate(SORT_FEATURES);
    // Lopsided features first: they split the records into the fewest pieces for those that follow.
    leading.sort_by_key(|family| family.spread);

    // For each byte of a row that holds leaders, the key bits that its 256 values stand for.
    let mut tables: Vec<(usize, [u32; 256])> = Vec::new();
    for (rank, family) in leading.iter().enumerate() {
        let byte = family.leader / 8;
        let at = tables.iter().position(|(other, _)| *other == byte).unwrap_or_else(|| {
            tables.push((byte, [0; 256]));
            tables.len() - 1
        });
        // A bit flips all the key bits after it too. That is Gray-code order, which halves the runs.
        let flipped = bits::low_mask(SORT_FEATURES - rank) as u32;
        for (value, key) in tables[at].1.iter_mut().enumerate() {
            *key ^= flipped * (value >> (family.leader % 8) & 1) as u32;
        }
    }
    let key = |(record, label): (usize, &crate::Label)| {
        let row = rows.row(record);
        let pattern =
            tables.iter().fold(0, |key, (byte, table)| key ^ table[(row[byte / 8] >> (byte % 8 * 8)) as u8 as usize]);
        (*label as u64) << 62 | u64::from(pattern) << 32 | record as u64
    };
    let mut keys: Vec<u64> = rows.labels().iter().enumerate().map(key).collect();
    keys.sort_unstable();
    keys.iter().map(|key| *key as u32).collect()
}
