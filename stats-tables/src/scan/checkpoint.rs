//! What a scan remembers, so that the next one reads only what has changed.
//!
//! Nothing here relies on the table's own history, so rollbacks and expired snapshots need no special care.

use std::collections::BTreeMap;

use stats_core::Grain;

use super::footprint::Footprint;
use crate::options::Depth;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Checkpoint {
    pub(super) settings: ScanSettings,
    /// The depth of the scan that made this checkpoint.
    pub(super) last_depth: Depth,
    /// No stored figure comes from a deeper scan than this.
    pub(super) deepest: Depth,
    pub(super) grain: Grain,
    /// For a table without a time column, where its one period was stored.
    pub(super) hour: i64,
    /// No file had a higher sequence number.
    pub(super) sequence_number: i64,
    /// Whether any data file had to be opened.
    pub(super) was_costly: bool,
    pub(super) groups: KnownGroups,
    pub(super) periods: BTreeMap<i64, PeriodState>,
}

/// Everything but the files that the figures depend on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct ScanSettings {
    /// A hash of what all columns depend on, such as the time column.
    pub(super) reading: u64,
    /// The finest grain for rows that no partition places.
    pub(super) row_grain: Grain,
    /// A hash of each column. They are sorted, because stored figures are found by id and not by position.
    pub(super) columns: Vec<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct PeriodState {
    /// The sum of a hash of each data file and its deletes.
    pub(super) files: u64,
    /// Whether deletes have removed all its rows, so that it is not stored.
    pub(super) is_empty: bool,
    /// All its files were read at least this deep. `None` if a file that was not read may have rows in it.
    pub(super) depth: Option<Depth>,
}

/// The identity and footprint of each group, in the table's order. Neighbours mostly have the same footprint, so it is
/// kept once for each run of them.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct KnownGroups(pub(super) Vec<(Footprint, Vec<u64>)>);

impl KnownGroups {
    pub(super) fn iter(&self) -> impl Iterator<Item = (u64, &Footprint)> {
        self.0.iter().flat_map(|(footprint, identities)| identities.iter().map(move |identity| (*identity, footprint)))
    }

    pub(super) fn len(&self) -> usize {
        self.0.iter().map(|(_, identities)| identities.len()).sum()
    }
}

impl FromIterator<(u64, Footprint)> for KnownGroups {
    fn from_iter<I: IntoIterator<Item = (u64, Footprint)>>(groups: I) -> Self {
        let mut runs = Vec::<(Footprint, Vec<_>)>::new();
        for (identity, footprint) in groups {
            match runs.last_mut() {
                Some((last, identities)) if *last == footprint => identities.push(identity),
                _ => runs.push((footprint, vec![identity])),
            }
        }
        Self(runs)
    }
}
