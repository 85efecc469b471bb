//! What the last check saw, so that the next judges what is new.

use stats_core::formats::ranges_digest;
use std::collections::BTreeMap;

use stats_core::{Column, Period};
use xxhash_rust::xxh3::xxh3_64;

use super::timeline::Timeline;

/// Older periods are not watched for changes, which bounds the record under any retention.
const WATCHED_PERIODS: usize = 3000;
const DELAYS_KEPT: usize = 15;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct CheckProgress {
    /// One per experiment of a stream; a table has one, without a name.
    pub(crate) series: BTreeMap<String, SeriesProgress>,
    /// A table's columns.
    pub(crate) columns: Vec<Column>,
    /// The schema changes that are still being reported.
    pub(crate) changes: Vec<ChangedColumn>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ChangedColumn {
    pub(crate) before: Column,
    /// Whether its field id now belongs to another of the earlier columns. That happens in a recreated table, and is
    /// not a rename.
    pub(crate) is_id_reused: bool,
    /// When the change was first seen.
    pub(crate) seen_at: i64,
    /// The newest period at that time.
    pub(crate) period: i64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct SeriesProgress {
    /// A digest of the columns. The digests of null counts can be compared only while it stays the same.
    pub(crate) columns_digest: u64,
    pub(crate) periods: Vec<SeenPeriod>,
    /// How long after their end the latest periods were first seen.
    pub(crate) delays: Vec<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SeenPeriod {
    pub(crate) start: i64,
    pub(crate) rows: Option<u64>,
    /// Digests of its null counts and its ranges.
    pub(crate) nulls: u32,
    pub(crate) ranges: Option<u32>,
    pub(crate) dropped: bool,
    pub(crate) open: bool,
}

impl SeenPeriod {
    fn of(period: &Period, open: bool) -> Self {
        // Each count is multiplied by an odd number of its own, and the products are added. That notices a change as
        // well as a hash would, and is several times cheaper.
        let mut factor = 0x9E37_79B9_7F4A_7C15_u64;
        let mut sum = 0_u64;
        for nulls in &period.nulls {
            sum = sum.wrapping_add(nulls.unwrap_or(u64::MAX).wrapping_mul(factor));
            factor = factor.wrapping_add(0xD1B5_4A32_D192_ED02).rotate_left(1) | 1;
        }
        let ranges = (!period.ranges.is_empty()).then(|| ranges_digest(&period.ranges) as u32);
        Self {
            start: period.start,
            rows: period.rows,
            nulls: (sum >> 32) as u32,
            ranges,
            dropped: period.dropped,
            open,
        }
    }

    fn has_same_figures(&self, other: &Self, same_columns: bool) -> bool {
        let same_ranges = self.ranges.zip(other.ranges).is_none_or(|(ours, theirs)| ours == theirs);
        self.rows == other.rows
            && self.dropped == other.dropped
            && (!same_columns || self.nulls == other.nulls && same_ranges)
    }
}

impl SeriesProgress {
    /// Marks the periods of `timeline` that are to be judged, and returns what the next check should know.
    pub(super) fn advance(last: Option<&Self>, timeline: &mut Timeline<'_>, columns: &[Column], now: i64) -> Self {
        let ids: Vec<u8> = columns.iter().flat_map(|column| column.id.to_le_bytes()).collect();
        let mut next = Self { columns_digest: xxh3_64(&ids), periods: Vec::new(), delays: Vec::new() };
        let same_columns = last.is_some_and(|last| last.columns_digest == next.columns_digest);
        next.delays.extend(last.iter().flat_map(|last| &last.delays));
        let newest = timeline.newest();
        let unwatched = timeline.points.len().saturating_sub(WATCHED_PERIODS);
        let mut follows_removal = false;
        for (index, point) in timeline.points.iter_mut().enumerate().skip(unwatched) {
            let mut seen = SeenPeriod::of(point.period, point.open);
            let is_newest = Some(index) == newest;
            let before = last.map(|last| last.find(seen.start));
            let is_unchanged = before.flatten().is_some_and(|before| before.has_same_figures(&seen, same_columns));
            // A period stays open after its end until something is collected, since its counts are still the partial
            // ones.
            seen.open |= is_newest && is_unchanged && before.flatten().is_some_and(|before| before.open);
            point.open = seen.open;
            let has_changed = match before {
                // A first check starts from the present, not from every incident of the past.
                None => false,
                Some(None) => true,
                Some(Some(before)) => !is_unchanged || before.open != seen.open,
            };
            point.judged = !seen.dropped && (is_newest || has_changed);
            point.follows_removal = follows_removal;
            follows_removal = seen.dropped && (follows_removal || has_changed);
            if is_newest && matches!(before, Some(None)) {
                next.delays.push(now - point.period.end());
            }
            next.periods.push(seen);
        }
        if last.is_none() && newest.is_some_and(|newest| timeline.points[newest].open) {
            let last_ended = timeline.points.iter_mut().rev().find(|point| !point.open && !point.period.dropped);
            last_ended.into_iter().for_each(|point| point.judged = true);
        }
        next.delays.drain(..next.delays.len().saturating_sub(DELAYS_KEPT));
        next
    }

    fn find(&self, start: i64) -> Option<&SeenPeriod> {
        self.periods.binary_search_by_key(&start, |seen| seen.start).ok().map(|index| &self.periods[index])
    }
}
