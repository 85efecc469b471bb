//! How far a file had been read before an ingest, and how far afterwards.

use std::ops::RangeInclusive;

/// The start of a file that an earlier ingest has read.
pub(super) struct Resume {
    pub len: u64,
    pub hash: u128,
    /// The hours whose records are missing from the stream, and so are taken from that start again.
    pub gaps: Vec<RangeInclusive<i64>>,
}

/// How much of a file has been read.
pub(super) struct Consumed {
    pub len: u64,
    pub hash: u128,
    /// The number of an unfinished last line, which was left for the next ingest.
    pub waiting_line: Option<u64>,
}
