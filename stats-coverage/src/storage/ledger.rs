//! Where the records of one hour came from. Only writers read it.

use std::collections::BTreeMap;

use super::marks::FileId;
use crate::time_sample::TimeSample;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Ledger {
    /// One bit for each feature that the hour's records have named.
    pub named: Vec<u64>,
    pub shares: BTreeMap<FileId, Share>,
}

/// The records that one file has in one hour, summed up so that they are recognized in any other files.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Share {
    pub records: u64,
    /// A record of several experiments is a row in each.
    pub rows: u64,
    /// The sum of a hash of each row. It depends neither on their order, nor on how they are split into files.
    pub digest: u64,
    pub times: TimeSample,
}

impl Share {
    pub(crate) fn add(&mut self, other: &Self) {
        self.records += other.records;
        self.rows += other.rows;
        self.digest = self.digest.wrapping_add(other.digest);
        self.times.unite(&other.times);
    }

    /// Equal for the same records.
    pub(crate) fn identity(&self) -> (u64, u64) {
        (self.rows, self.digest)
    }
}
