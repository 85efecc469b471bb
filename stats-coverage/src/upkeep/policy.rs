//! Which segments and counters of a cell are worth merging.

use crate::segment::capacity;
use crate::storage::{Cell, StoredSegment};

/// How much rewriting a merge may cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effort {
    /// For an hour that is still receiving records: merge only many segments of a like size.
    Light,
    /// Merge unless a large segment would be rewritten for a few late records.
    Normal,
    /// Merge whatever fits together.
    Full,
}

/// The segments to merge into one next; none or at least two.
pub(crate) fn segments_to_merge(cell: &Cell, effort: Effort) -> Vec<StoredSegment> {
    let (fewest, max_imbalance) = match effort {
        Effort::Light => (8, 0.5),
        Effort::Normal => (2, 8.0),
        Effort::Full => (2, f64::INFINITY),
    };
    let mut segments = cell.segments.clone();
    segments.sort_by_key(StoredSegment::len);
    let (mut records, mut width, mut chosen) = (0, 0, 0);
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

const SMALL_RECORDS: f64 = 16_384.0;

pub(crate) fn should_merge_counters(cell: &Cell, effort: Effort) -> bool {
    cell.counters.len() >= if effort == Effort::Light { 8 } else { 2 }
}

pub(crate) fn is_tidy(cell: &Cell) -> bool {
    !should_merge_counters(cell, Effort::Normal) && segments_to_merge(cell, Effort::Normal).is_empty()
}
