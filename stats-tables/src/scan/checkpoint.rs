//! Narrows a scan to what has changed since the last one.
//!
//! A period that only new [groups](super::Group) of data files touch is the stored one plus their files. One that a
//! removed group or a changed group of deletes touches is *dirty*, and is summed again from every group that touches
//! it. Nothing here relies on the table's history, so rollbacks and expired snapshots need no special care.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use stats_core::{Envelope, Grain};

use crate::timeline::Moment;

const ENVELOPE: Envelope = Envelope::binary("checkpoint", 2);

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Checkpoint {
    /// A hash of everything but the files that the figures depend on.
    pub(super) settings: u64,
    pub(super) grain: Grain,
    /// For a table without a time partition, where its one period was stored.
    pub(super) hour: i64,
    /// No file had a higher sequence number.
    pub(super) sequence_number: i64,
    /// Whether any file had to be opened.
    pub(super) was_costly: bool,
    pub(super) groups: Groups,
    pub(super) periods: BTreeMap<i64, PeriodState>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct PeriodState {
    /// The sum of a hash of each data file and its deletes.
    pub(super) files: u64,
    /// Whether deletes have removed all its rows, so that it is not stored.
    pub(super) is_empty: bool,
}

/// The periods that one group's files touch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Reach {
    /// The first and last period start, and the coarsest grain.
    pub(super) span: Option<(i64, i64, Grain)>,
    /// Whether it has data files that were placed by opening them, and so are missing from a survey's fingerprints.
    pub(super) has_unplaced_data: bool,
    /// Whether it has delete files without a time partition.
    pub(crate) deletes_anywhere: bool,
    /// The number of rows without a time, and the least of their values as it is spelled.
    pub(super) undated: Option<Box<(u64, String)>>,
}

impl Reach {
    pub(crate) fn include(&mut self, moment: Moment) {
        self.merge(&Self { span: Some((moment.millis, moment.millis, moment.grain)), ..Self::default() });
    }

    pub(super) fn include_undated(&mut self, rows: u64, value: &str) {
        let (total, example) = &mut **self.undated.get_or_insert_with(|| (0, value.to_owned()).into());
        *total = total.saturating_add(rows);
        if value < example.as_str() {
            value.clone_into(example);
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        let spans = self.span.into_iter().chain(other.span);
        self.span = spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1), a.2.max(b.2)));
        self.has_unplaced_data |= other.has_unplaced_data;
        self.deletes_anywhere |= other.deletes_anywhere;
        other.undated.as_deref().into_iter().for_each(|(rows, value)| self.include_undated(*rows, value));
    }
}

/// Each group's identity and reach. Neighbours mostly have the same reach, and share it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Groups(Vec<(Reach, Vec<[u8; 8]>)>);

impl Groups {
    pub(super) fn iter(&self) -> impl Iterator<Item = (u64, &Reach)> {
        self.0.iter().flat_map(|(reach, identities)| identities.iter().map(move |id| (u64::from_le_bytes(*id), reach)))
    }

    pub(super) fn len(&self) -> usize {
        self.0.iter().map(|(_, identities)| identities.len()).sum()
    }
}

impl FromIterator<(u64, Reach)> for Groups {
    fn from_iter<I: IntoIterator<Item = (u64, Reach)>>(groups: I) -> Self {
        let mut runs = Vec::<(Reach, Vec<_>)>::new();
        for (identity, reach) in groups {
            match runs.last_mut() {
                Some((last, identities)) if *last == reach => identities.push(identity.to_le_bytes()),
                _ => runs.push((reach, vec![identity.to_le_bytes()])),
            }
        }
        Self(runs)
    }
}

impl Checkpoint {
    /// `None` if it is damaged or in another format, which only costs a full scan.
    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        ENVELOPE.read(bytes).ok()
    }

    pub(super) fn encode(&self) -> Option<Vec<u8>> {
        Some(ENVELOPE.seal(self).into())
    }
}

/// Which files a scan adds up.
#[derive(Debug, Default)]
pub(crate) struct Selection<'a> {
    /// Without one, all.
    pub(super) previous: Option<&'a Checkpoint>,
    pub(super) dirty: BTreeSet<i64>,
    /// Whether even a period that has had no rows so far may have gained some from files that were there before.
    pub(super) all_dirty: bool,
    /// The dirty periods that turned out to have only gained files, which the sequence numbers tell apart.
    pub(super) grown: BTreeSet<i64>,
}

/// What a file means to its period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// The stored figures and fingerprint have it.
    Known,
    /// The stored figures have it, but the fingerprint is being summed again.
    Recounted,
    /// Its figures are needed.
    Needed,
}

impl Selection<'_> {
    /// Marks the periods that a group touches, which was removed or holds new deletes.
    pub(crate) fn invalidate(&mut self, reach: &Reach) {
        let Some(previous) = self.previous else { return };
        if reach.deletes_anywhere {
            self.all_dirty = true;
            self.dirty.extend(previous.periods.keys());
        } else if let Some((first, last, _)) = reach.span {
            self.dirty.extend(previous.periods.range(previous.grain.floor(first)..=last).map(|(start, _)| start));
        }
    }

    /// Whether a group that was there before touches a dirty period.
    pub(crate) fn needs(&self, reach: &Reach) -> bool {
        let overlaps = |(first, last, _)| self.dirty.range(self.period_of(first)..=last).next().is_some();
        self.all_dirty || reach.deletes_anywhere && !self.dirty.is_empty() || reach.span.is_some_and(overlaps)
    }

    pub(super) fn period_of(&self, millis: i64) -> i64 {
        self.previous.map_or(millis, |previous| previous.grain.floor(millis))
    }

    /// Whether the period's figures are the stored ones plus those of the files that this scan needs.
    pub(super) fn builds_on_stored(&self, start: i64) -> bool {
        self.previous.is_some_and(|previous| previous.periods.contains_key(&start))
            && (!self.dirty.contains(&start) || self.grown.contains(&start))
    }

    pub(super) fn is_old(&self, sequence_number: i64) -> bool {
        self.previous.is_some_and(|previous| sequence_number <= previous.sequence_number)
    }

    pub(super) fn role(&self, start: i64, sequence_number: i64, in_new_group: bool) -> Role {
        if self.grown.contains(&start) {
            if self.is_old(sequence_number) { Role::Recounted } else { Role::Needed }
        } else if in_new_group || !self.builds_on_stored(start) {
            Role::Needed
        } else {
            Role::Known
        }
    }
}
