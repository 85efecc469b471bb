//! Summing up a file's records, hour by hour, so that they are recognized in any other order, format or files.
//!
//! A record is its time, experiment, label and the names of its features. The sums are stored, so their recipe must
//! never change.

use std::collections::BTreeMap;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::segment::RecordRows;
use crate::storage::Share;

/// A file's shares, by hour.
pub(super) type Shares = BTreeMap<i64, Share>;

pub(super) fn add_shares(sum: &mut Shares, more: &Shares) {
    more.iter().for_each(|(hour, share)| sum.entry(*hour).or_default().add(share));
}

/// Hashes a set of features by their names, whichever bits they have in this ingest.
#[derive(Debug, Default)]
pub(super) struct FeatureHasher {
    features: usize,
    /// For each byte of a row, the hash of each of its values: the exclusive or of the hashes of its features.
    tables: Vec<[[u64; 256]; 8]>,
}

impl FeatureHasher {
    pub(super) fn new(names: &[String]) -> Self {
        let mut tables = vec![[[0; 256]; 8]; names.len().div_ceil(64)];
        for (feature, name) in names.iter().enumerate() {
            let table = &mut tables[feature / 64][feature / 8 % 8];
            let bit = 1 << (feature % 8);
            let hash = xxh3_64(name.as_bytes());
            (0..bit).for_each(|lower| table[bit | lower] = table[lower] ^ hash);
        }
        Self { features: names.len(), tables }
    }

    pub(super) fn features(&self) -> usize {
        self.features
    }

    #[inline]
    fn hash(&self, row: &[u64]) -> u64 {
        let mut hash = 0;
        for (word, tables) in row.iter().zip(&self.tables).filter(|(word, _)| **word != 0) {
            for (byte, table) in word.to_le_bytes().into_iter().zip(tables) {
                hash ^= table[usize::from(byte)];
            }
        }
        hash
    }

    /// Adds the rows of one experiment to their hour's share. `offsets` are their milliseconds within the hour, and
    /// `salt` stands for the values of their folders.
    pub(super) fn add(&self, share: &mut Share, experiment: &str, salt: u64, rows: &RecordRows, offsets: &[u32]) {
        let seed = xxh3_64_with_seed(experiment.as_bytes(), salt);
        for (index, (label, offset)) in rows.labels().iter().zip(offsets).enumerate() {
            let head = scramble(seed ^ (u64::from(*offset) << 2 | *label as u64));
            share.digest = share.digest.wrapping_add(scramble(head ^ self.hash(rows.row(index))));
        }
        share.records += rows.len() as u64;
        share.rows += rows.len() as u64;
        share.times.add_all(offsets);
    }
}

/// The last step of the generator SplitMix64.
#[inline]
fn scramble(mut bits: u64) -> u64 {
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}
