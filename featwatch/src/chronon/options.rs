//! What an import is asked, and what it reports.

use serde::Serialize;

/// What to import, and what to do where it does not fit.
#[derive(Clone, Debug)]
pub struct ImportOptions {
    /// Chronon's Bigtable table, which is its `table_stats_dataset` followed by `_BATCH`.
    pub table: String,
    /// Leave out what the target would not keep, instead of stopping before the first write.
    pub partial: bool,
    /// Replace a value that differs in the target. By default it stays, as it was most likely written since.
    pub overwrite: bool,
}

/// What an import did with each value: a day's null counts, or a schema mapping.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ImportSummary {
    /// The monitored tables in the source.
    pub tables: usize,
    /// Written to the target.
    pub copied: u64,
    /// Already in the target.
    pub unchanged: u64,
    /// Left as the target has them, which is different.
    pub kept: u64,
    /// Outside what the target keeps.
    pub not_stored: u64,
    /// Rows that are neither null counts nor schema mappings, and were left out.
    pub other_rows: u64,
}
