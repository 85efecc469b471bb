//! Which segments and counters of a bucket are worth merging.

use super::catalog::{HourBucket, SegmentRef};
use crate::segment::capacity;

/// How much rewriting a merge may cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MergeEffort {
    /// For an hour that is still receiving records: merge only many segments of a like size.
    Light,
    /// Merge unless a large segment would be rewritten for a few late records.
    Normal,
    /// Merge whatever fits together.
    Full,
}

/// The segments to merge next. There are either none or at least two.
pub(crate) fn segments_to_merge(bucket: &HourBucket, effort: MergeEffort) -> Vec<SegmentRef> {
    let (fewest, max_imbalance) = match effort {
        MergeEffort::Light => (8, 0.5),
        MergeEffort::Normal => (2, 8.0),
        MergeEffort::Full => (2, f64::INFINITY),
    };
    let mut segments = bucket.segments.clone();
    segments.sort_by_key(SegmentRef::len);
    let mut records = 0;
    let mut width = 0;
    let mut chosen = 0;
    for (index, segment) in segments.iter().enumerate() {
        width = segment.width.max(width);
        if records + segment.len() > capacity(width) {
            break;
        }
        // Small segments are cheap to rewrite, whatever they are merged with.
        if segment.len() as f64 <= (records as f64 * max_imbalance).max(SMALL_RECORDS) {
            chosen = index + 1;
        }
        records += segment.len();
    }
    segments.truncate(if chosen >= fewest { chosen } else { 0 });
    segments
}

/// A segment of up to this many records is small.
const SMALL_RECORDS: f64 = 16_384.0;

pub(crate) fn should_merge_counters(bucket: &HourBucket, effort: MergeEffort) -> bool {
    bucket.counters.len() >= if effort == MergeEffort::Light { 8 } else { 2 }
}

pub(crate) fn is_compacted(bucket: &HourBucket) -> bool {
    !should_merge_counters(bucket, MergeEffort::Normal) && segments_to_merge(bucket, MergeEffort::Normal).is_empty()
}
