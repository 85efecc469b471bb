//! Why files took more than the first step. Each format puts that in its own words.

use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    MissingMetrics,
    DistrustedCounts,
    Collections,
    Deletes,
    NoTimePartition,
    /// A column was read because the footer lacks its statistics too.
    BareFooter,
    OtherFormat,
    /// The table's columns cannot be told in the file.
    UnknownColumns,
    /// The file is still being written.
    Unfinished,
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
