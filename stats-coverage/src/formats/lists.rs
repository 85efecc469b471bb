//! A stream's list of feature names, and its lists of ingested files.

use kvstore_api::Bytes;
use serde::{Deserialize, Serialize};
use stats_core::{Envelope, Result};

use crate::storage::FileMark;

pub(crate) const FEATURES: Envelope = Envelope::checksummed("feature list", 1);
pub(crate) const FILES: Envelope = Envelope::checksummed("file list", 1);

/// The names in the order of their ids.
pub(crate) fn encode_features(names: &[String]) -> Bytes {
    FEATURES.seal(&names)
}

pub(crate) fn decode_features(bytes: &[u8]) -> Result<Vec<String>> {
    FEATURES.read(bytes)
}

#[derive(Serialize, Deserialize)]
struct FileMarkV1 {
    head: u64,
    len: u64,
    hash: u128,
    opening: Vec<u32>,
    /// The first and the last hour, as is each gap.
    hours: (i64, i64),
    gaps: Vec<(i64, i64)>,
    grown: bool,
}

pub(crate) fn encode_files(marks: &[FileMark]) -> Bytes {
    let stored = marks.iter().cloned().map(|FileMark { head, len, hash, opening, hours, gaps, grown }| {
        let gaps = gaps.into_iter().map(|gap| gap.into_inner()).collect();
        FileMarkV1 { head, len, hash, opening, hours: hours.into_inner(), gaps, grown }
    });
    FILES.seal(&stored.collect::<Vec<_>>())
}

pub(crate) fn decode_files(bytes: &[u8]) -> Result<Vec<FileMark>> {
    let span = |(first, last)| first..=last;
    let mark = |FileMarkV1 { head, len, hash, opening, hours, gaps, grown }| {
        let gaps = gaps.into_iter().map(span).collect();
        FileMark { head, len, hash, opening, hours: span(hours), gaps, grown }
    };
    Ok(FILES.read::<Vec<_>>(bytes)?.into_iter().map(mark).collect())
}
