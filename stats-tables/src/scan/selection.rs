//! Decides which files a scan must add up, given the last scan's checkpoint.
//!
//! A period that only new groups of data files touch is the stored period plus their files. A period is *dirty* if a
//! removed group or a new group of deletes touches it, or if it was read less deeply than is now asked. A dirty period
//! is added up again from every group that touches it.

use std::collections::BTreeSet;

use super::checkpoint::Checkpoint;
use super::footprint::{Footprint, Span};

#[derive(Debug, Default)]
pub(super) struct Selection<'a> {
    /// The checkpoint that the scan builds on. Without one, every file is needed.
    pub(super) previous: Option<&'a Checkpoint>,
    pub(super) dirty: BTreeSet<i64>,
    /// Whether every group must be read, because old files may now have live rows in periods that had none.
    pub(super) all_dirty: bool,
    /// The dirty periods that turned out to have only gained files. Sequence numbers tell their new files from the old.
    pub(super) grown: BTreeSet<i64>,
}

/// What a period needs of one of its files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Need {
    /// The stored figures and the period's fingerprint both include the file.
    Nothing,
    /// The stored figures include the file, but the period's fingerprint is being added up again.
    Fingerprint,
    /// Neither includes the file.
    Figures,
}

impl Selection<'_> {
    /// Makes dirty the periods that a group touches, because it was removed or holds new deletes.
    pub(super) fn invalidate(&mut self, footprint: &Footprint) {
        let Some(previous) = self.previous else { return };
        if footprint.deletes_anywhere {
            self.all_dirty = true;
            self.dirty.extend(previous.periods.keys());
        } else if let Some(Span { first, last, .. }) = footprint.span {
            self.dirty.extend(previous.periods.range(previous.grain.floor(first)..=last).map(|(start, _)| start));
        }
    }

    /// Whether a group that was there before touches a dirty period.
    pub(super) fn touches_dirty(&self, footprint: &Footprint) -> bool {
        let overlaps = |span: Span| self.dirty.range(self.period_of(span.first)..=span.last).next().is_some();
        self.all_dirty || footprint.deletes_anywhere && !self.dirty.is_empty() || footprint.span.is_some_and(overlaps)
    }

    pub(super) fn period_of(&self, millis: i64) -> i64 {
        self.previous.map_or(millis, |previous| previous.grain.floor(millis))
    }

    /// Whether the period's figures are the stored ones plus those of the files that this scan needs.
    pub(super) fn builds_on_stored(&self, start: i64) -> bool {
        self.previous.is_some_and(|previous| previous.periods.contains_key(&start))
            && (!self.dirty.contains(&start) || self.grown.contains(&start))
    }

    /// Whether the last scan may have seen a file with this sequence number.
    pub(super) fn is_old(&self, sequence_number: i64) -> bool {
        self.previous.is_some_and(|previous| sequence_number <= previous.sequence_number)
    }

    /// What the period at `start` needs of a file.
    pub(super) fn need(&self, start: i64, sequence_number: i64, in_new_group: bool) -> Need {
        if self.grown.contains(&start) {
            if self.is_old(sequence_number) { Need::Fingerprint } else { Need::Figures }
        } else if in_new_group || !self.builds_on_stored(start) {
            Need::Figures
        } else {
            Need::Nothing
        }
    }
}
