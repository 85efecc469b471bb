//! Counts the files that took more than the first step, by cause.

use std::collections::BTreeMap;

use stats_lake::files::Unreadable;

/// Why a file took more than the first step. A report lists the causes in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    /// The metadata lacks the counts or bounds of a column.
    MissingMetrics,
    /// The metadata has counts that cannot be right.
    DistrustedCounts,
    /// The metadata never counts the nulls of a list or map.
    Collections,
    /// Some of the file's rows are deleted.
    Deletes,
    /// Only the file's rows can tell their periods.
    NoTimePartition,
    /// A column was read because the footer lacks its statistics too.
    BareFooter,
    /// The file had to be read, but could not be.
    Unreadable(Unreadable),
}

/// For each cause, the number of files, and the alphabetically first column or file as an example.
#[derive(Debug, Default)]
pub(super) struct Causes(BTreeMap<Cause, (u64, String)>);

impl Causes {
    pub(super) fn note(&mut self, cause: Cause, example: &str) {
        let (files, first) = self.0.entry(cause).or_insert_with(|| (0, example.to_owned()));
        *files += 1;
        if example < first.as_str() {
            example.clone_into(first);
        }
    }

    /// Each cause with its files, such as "3 files", and its example.
    pub(super) fn iter(&self) -> impl Iterator<Item = (Cause, String, &str)> {
        self.0
            .iter()
            .map(|(cause, (files, example))| (*cause, stats_core::wording::counted(*files, "file"), example.as_str()))
    }
}
